// How values read. Text from an answer reaches the page only through element(), as text nodes.

/** @typedef {{digits: string, value: number, margin?: Exact}} Exact A number with every digit that the server sent. */
/** @typedef {{absent: string}} Absent A value that must not be read as a number, with the word for why. */
/** @typedef {Exact | Absent | string | boolean | null} Cell */
/** @typedef {Record<string, any> & {name: string, index: number, label: string, role: string}} Column See ColumnInfo. */

/** The host's locale. @type {string | undefined} */
let locale;

/** @type {(tag: string, attributes?: Record<string, string | number>, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, attributes = {}, ...children) {
  const drawn = ["svg", "g", "path", "line", "circle", "rect", "text"].includes(tag);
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

/** @type {Map<string, Intl.NumberFormat>} */
const formats = new Map();

/** @type {(number: number | string, column: Column, options: Intl.NumberFormatOptions) => string} */
function numberText(number, column, options) {
  if (["percent", "points"].includes(column.format)) options.style = "percent";
  if (column.format === "currency" && /^[a-z]{3}$/i.test(column.currency ?? "")) {
    Object.assign(options, { style: "currency", currency: column.currency });
  }
  if (column.signed) options.signDisplay = "exceptZero";
  const key = locale + JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat(locale, options));
  if (column.format !== "points") return formats.get(key).format(number);
  const parts = formats.get(key).formatToParts(number).filter(({ type }) => type !== "percentSign");
  return `${parts.map(({ value }) => value).join("").trim()} pts`;
}

/** @type {(value: number, column: Column) => string} */
const tickText = (value, column) => numberText(value, column, { notation: "compact", maximumSignificantDigits: 4 });

/** @type {(cell: Cell | undefined, column: Column) => string} */
function cellText(cell, column) {
  if (cell === null || cell === undefined) return column.role === "metric" ? "–" : "(missing)";
  if (typeof cell !== "object") return column.role === "time" ? periodText(String(cell), column.grain) : String(cell);
  if (cell.absent || column.role !== "metric") return cell.absent ?? cell.digits;
  if (cell.margin) { // a blurred number gains no digits that it cannot claim
    const text = ({ digits }, unit) => numberText(digits, unit, { maximumSignificantDigits: 15 });
    return `${text(cell, column)} ± ${text(cell.margin, { ...column, signed: false })}`;
  }
  const shown = Math.abs(cell.value) * (["percent", "points"].includes(column.format) ? 100 : 1);
  if (shown > 0 && shown < (column.format ? 0.01 : 1)) {
    return numberText(cell.digits, column, { maximumSignificantDigits: 3 });
  }
  if (column.format === "currency" && column.currency) return numberText(cell.digits, column, {});
  const whole = ["integer", "rank"].includes(column.format) || (!column.format && !column.fractional);
  return numberText(cell.digits, column, { minimumFractionDigits: whole ? 0 : 2, maximumFractionDigits: 2 });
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
const groupText = (row, groups) => groups.map((column) => cellText(row[column.index], column)).join(" · ");

/** Tells groups apart that read alike. @type {(row: Cell[], groups: Column[]) => string} */
const groupKey = (row, groups) => JSON.stringify(groups.map((column) => row[column.index]));

/** @type {(a: string, b: string) => number} */
const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** @type {(text: string) => string} */
const capitalised = (text) => text.replace(/^./, (letter) => letter.toUpperCase());

/** @type {(names: string[]) => string} */
const few = (names) => names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");

/** @type {(text: string, act: () => void) => HTMLElement} */
function button(text, act) {
  const node = element("button", { type: "button" }, text);
  node.addEventListener("click", act);
  return node;
}

/** A filter's value, in words. @type {(value: any) => string} */
function filterText(value) {
  if (Array.isArray(value)) return value.map(filterText).join(", ");
  if (value === null) return "missing";
  if (typeof value !== "object") return String(value);
  const words = new Map([["gte", "from"], ["lte", "to"], ["gt", "above"], ["lt", "below"]]);
  return value.digits ?? Object.entries(value).map(([key, operand]) => `${words.get(key) ?? key} ${filterText(operand)}`).join(" ");
}
