// Copies rows for a spreadsheet: numbers with all their digits, and text marked so that it stays text.

/** @typedef {{text: string, isText: boolean}} Field */

/** A blurred metric gains a column for its margins. @type {(sheet: Sheet) => Field[][]} */
function fieldsOf({ allRows, columns }) {
  const field = (cell, { role }) => {
    // A spreadsheet would round a long id.
    if (cell?.digits) return { text: cell.digits, isText: role !== "metric" && cell.digits.length > 15 };
    const isDate = role === "time" && !Number.isNaN(instantOf(cell));
    return { text: cell?.absent ?? String(cell ?? ""), isText: typeof cell === "string" && !isDate };
  };
  const parts = columns.flatMap((column) => [
    { label: column.label, read: (row) => field(row[column.index], column) },
    allRows.some((row) => row[column.index]?.margin) &&
      { label: `${column.label} ±`, read: (row) => field(row[column.index]?.margin, column) },
    column.partial && { label: "Partial period", read: (row) => field(isPartial(row, [column]), column) },
  ]).filter(Boolean);
  return [parts.map(({ label }) => ({ text: label, isText: true })), ...allRows.map((row) => parts.map(({ read }) => read(row)))];
}

/** An apostrophe guards what could be read as a formula, a number or a date. @type {(field: Field) => string} */
function plainField({ text, isText }) {
  const guarded = isText && /^\s*([-=+@'.(\p{Sc}\d]|(true|false)\s*$|\p{L}{3,9}[- ]?\d+$)/iu.test(text) ? `'${text}` : text;
  return /["\t\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

/** Excel and LibreOffice each have a mark for text. A formula is guarded besides. @type {(field: Field) => HTMLElement} */
function htmlField({ text, isText }) {
  if (!isText) return element("td", {}, text);
  return element("td", { style: 'mso-number-format:"\\@"', sdnum: "1033;0;@" }, /^\s*[-=+@]/.test(text) ? `'${text}` : text);
}

/** @type {(sheet: Sheet) => HTMLElement[]} */
function copyControls(sheet) {
  const status = element("span", { class: "muted", role: "status" });
  const copy = () => {
    const fields = fieldsOf(sheet);
    const plain = fields.map((row) => row.map(plainField).join("\t")).join("\n");
    const html = element("table", {}, ...fields.map((row) => element("tr", {}, ...row.map(htmlField)))).outerHTML;
    document.oncopy = (event) => {
      event.clipboardData.setData("text/plain", plain);
      event.clipboardData.setData("text/html", html);
      event.preventDefault();
    };
    // Unlike navigator.clipboard, this needs no permission from the host.
    const isCopied = document.execCommand("copy");
    document.oncopy = null;
    const area = element("textarea", { readonly: "", "aria-label": "Rows" }, plain);
    status.replaceChildren(...(isCopied ? ["Copied."] : ["The browser would not copy. Copy from here:", area]));
    area.select();
  };
  return [button("Copy rows", copy), status];
}
