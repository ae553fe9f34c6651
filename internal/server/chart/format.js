// How values read. Text from an answer reaches the page only through element(), as text nodes.

/** @typedef {{digits: string, value: number}} Exact A number with every digit that the server sent. */
/** @typedef {Exact | string | boolean | null} Cell */
/** @typedef {{index: number, label: string, role: string, format?: string, currency?: string, grain?: string, fractional: boolean}} Column */

/** The host's locale. @type {string | undefined} */
let locale;

/** @type {(tag: string, attributes?: Record<string, string | number>, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, attributes = {}, ...children) {
  const drawn = ["svg", "g", "path", "line", "circle", "text"].includes(tag);
  const node = document.createElementNS(drawn ? "http://www.w3.org/2000/svg" : "http://www.w3.org/1999/xhtml", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/** Parses JSON without rounding its numbers to floating point. @type {(json: string) => any} */
function parseExactly(json) {
  return JSON.parse(json, (_, value, context) => (typeof value === "number" ? { digits: context?.source ?? String(value), value } : value));
}

/** @type {(cell: Cell | undefined) => number | undefined} */
const numberOf = (cell) => cell?.value;

/** @type {(cell: Cell) => boolean} */
const isSuppressed = (cell) => typeof cell === "string" && /^\(under \d+\)$/.test(cell);

/** @type {Map<string, Intl.NumberFormat>} */
const formats = new Map();

/** @type {(column: Column, options: Intl.NumberFormatOptions) => Intl.NumberFormat} */
function numberFormat(column, options) {
  if (column.format === "percent") options.style = "percent";
  if (column.format === "currency" && /^[a-z]{3}$/i.test(column.currency ?? "")) Object.assign(options, { style: "currency", currency: column.currency });
  const key = locale + JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat(locale, options));
  return formats.get(key);
}

/** @type {(value: number, column: Column) => string} */
const tickText = (value, column) => numberFormat(column, { notation: "compact", maximumSignificantDigits: 4 }).format(value);

/** @type {(cell: Cell | undefined, column: Column) => string} */
function cellText(cell, column) {
  if (cell === null || cell === undefined) return column.role === "metric" ? "–" : "(missing)";
  if (typeof cell !== "object") return column.role === "time" ? periodText(String(cell), column.grain) : String(cell);
  if (column.role !== "metric") return cell.digits;
  const shown = Math.abs(cell.value) * (column.format === "percent" ? 100 : 1);
  if (shown > 0 && shown < (column.format ? 0.01 : 1)) return numberFormat(column, { maximumSignificantDigits: 3 }).format(cell.digits);
  const whole = column.format === "integer" || (!column.format && !column.fractional);
  const options = column.format === "currency" && column.currency ? {} : { minimumFractionDigits: whole ? 0 : 2, maximumFractionDigits: 2 };
  return numberFormat(column, options).format(cell.digits);
}

/** A period's start in milliseconds, or NaN for a custom one such as 2026-Q1. @type {(cell: Cell) => number} */
function instantOf(cell) {
  if (typeof cell !== "string" || !/^\d{4}-\d\d-\d\d(T[\d:.]+)?$/.test(cell)) return NaN;
  return Date.parse(cell.includes("T") ? cell + "Z" : cell);
}

/** @type {(text: string, grain?: string) => string} */
function periodText(text, grain) {
  const date = new Date(instantOf(text));
  if (Number.isNaN(date.getTime())) return text;
  if (text.includes("T")) return text.replace("T", " ");
  if (grain === "year") return text.slice(0, 4);
  if (grain === "quarter") return `Q${Math.floor(date.getUTCMonth() / 3) + 1} ${text.slice(0, 4)}`;
  return date.toLocaleDateString(locale, { timeZone: "UTC", calendar: "gregory", year: "numeric", month: "short", day: grain === "month" ? undefined : "numeric" });
}

/** @type {(row: Cell[], groups: Column[]) => string} */
function groupText(row, groups) {
  const texts = groups.map((column) => cellText(row[column.index], column));
  return texts.length > 0 && texts.every(isSuppressed) ? texts[0] : texts.join(" · ");
}

/** A filter's value, in words. @type {(value: any) => string} */
function filterText(value) {
  if (Array.isArray(value)) return value.map(filterText).join(", ");
  if (value === null) return "missing";
  if (typeof value !== "object") return String(value);
  const words = new Map([["gte", "from"], ["lte", "to"], ["gt", "above"], ["lt", "below"]]);
  return value.digits ?? Object.entries(value).map(([key, operand]) => `${words.get(key) ?? key} ${filterText(operand)}`).join(" ");
}
