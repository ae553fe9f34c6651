// The page: an answer's title, facts, chart, notes, table and SQL.

const main = document.querySelector("main");

/** @type {(...texts: string[]) => HTMLElement} */
const notice = (...texts) =>
  element("div", { class: "notice", role: "note" }, ...texts.map((text) => element("p", {}, text)));

/** @type {(heading: string, ...more: HTMLElement[]) => HTMLElement} */
const header = (heading, ...more) => element("header", {}, element("h1", { tabindex: -1 }, heading), ...more);

/** @type {(heading: string, text: string, ...more: HTMLElement[]) => void} */
function showMessage(heading, text, ...more) {
  main.replaceChildren(header(heading, ...more), notice(capitalised(text)), toolbar());
}

/** @type {(sheet: Sheet) => string} */
function title({ metrics, groups }) {
  const midSentence = (label) => (/^.\P{Lu}*$/u.test(label) ? label.toLowerCase() : label);
  const list = (labels) => new Intl.ListFormat("en").format(labels.map(midSentence));
  const brief = ({ label, of }) => (metrics.some(({ name }) => name === of) ? label.split(", ").at(-1) : label);
  return capitalised([list(metrics.map(brief)), list(groups.map(({ label }) => label))].filter(Boolean).join(" by "));
}

/** @type {(name: string, columns?: Column[]) => string} */
function filterLabel(name, columns = []) {
  const words = name.replace(/^metric_time( dates)?$/, "dates").replace(/^metric_time__/, "").replace(/_+/g, " ");
  return columns.find((column) => column.name === name)?.label ?? capitalised(words);
}

/** The role, filters, formulas and freshness. @type {(provenance: any, columns?: Column[]) => HTMLElement} */
function facts({ role, filters, define, data_as_of: asOf } = {}, columns = []) {
  const ranking = ({ per, ...rest }) => `${filterText(rest)} per ${per.map((name) => filterLabel(name, columns)).join(", ")}`;
  const pairs = [
    ["Role", role],
    ...Object.entries(filters ?? {}).map(([name, value]) =>
      [filterLabel(name, columns), value?.per ? ranking(value) : filterText(value)]),
    ...Object.entries(define ?? {}).map(([name, formula]) => [filterLabel(name, columns), `= ${formula}`]),
    ["Data as of", asOf],
  ];
  return element("dl", { class: "facts" }, ...pairs.filter(([, text]) => text).map(([name, text]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, element("bdi", {}, text)))));
}

/** @type {(sheet: Sheet) => HTMLElement} */
function table({ allRows, columns }) {
  const cell = (row, column) => {
    const value = row[column.index];
    return element("td", { class: column.role + (value?.absent ? " muted" : ""), title: value?.digits ?? "" },
      cellText(value, column), isPartial(row, [column]) ? partialTag() : "");
  };
  const head = columns.map((column) => element("th", { scope: "col", class: column.role }, column.label));
  return element("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": "Table" }, element("table", {},
    element("thead", {}, element("tr", {}, ...head)),
    element("tbody", {}, ...allRows.map((row) => element("tr", {}, ...columns.map((column) => cell(row, column)))))));
}

/** @type {(provenance: any) => HTMLElement} */
function source({ sql, metric_time: dates, data_as_of: asOf }) {
  const remarks = [dates && `Dates are those of ${dates}.`, !asOf && "The data does not say when it was loaded."].filter(Boolean);
  return element("details", {}, element("summary", {}, "SQL"),
    ...remarks.map((text) => element("p", { class: "muted" }, text)),
    element("pre", { class: "scroll", tabindex: 0, role: "region", "aria-label": "SQL" }, sql));
}

/** @type {(sheet: Sheet) => string | undefined} */
function withheldNote({ allRows, rows, metrics }) {
  if (!allRows.some((row) => row.includes(withheld))) return;
  const size = metrics.find((metric) => metric.minimum_group_size).minimum_group_size.digits;
  return `Values that rest on fewer than ${size} people are withheld, to protect them. A larger value may be withheld ` +
    "too, so that a total does not give them away. They are not zero." +
    (rows.length < allRows.length ? " Rows that are wholly withheld are left out of the chart, with their names." : "");
}

/** @type {(reply: any) => void} */
function showReply(reply) {
  const { answer } = reply;
  if (!answer.answered) return showMessage("Not answered", answer.reason, facts(answer.provenance));
  const sheet = readSheet(reply);
  const { node, remark } = sheet.isExplanation ? waterfall(sheet, reply) : plot(sheet);
  const count = sheet.allRows.length;
  const cut = answer.truncated && `Cut off: the answer has more rows than these ${count}.`;
  const notes = [
    count === 0 && (sheet.metrics.some((metric) => metric.no_data) ? "No data." : "No rows match."),
    [cut, remark].filter(Boolean).join(" "),
    withheldNote(sheet),
    // The last note of a cut answer tells the model how to go on.
    ...(answer.notes ?? []).slice(0, answer.truncated ? -1 : undefined),
  ].filter(Boolean);
  main.replaceChildren(...[
    header(sheet.isExplanation ? "Where the change is" : title(sheet), facts(answer.provenance, sheet.columns)),
    node,
    notes.length > 0 && notice(...notes),
    toolbar(sheet),
    element("footer", {},
      element("details", node || count === 0 ? {} : { open: "" },
        element("summary", {}, `Table, ${count} ${count === 1 ? "row" : "rows"}`), table(sheet)),
      answer.provenance?.sql ? source(answer.provenance) : ""),
  ].filter(Boolean));
}

/** @type {(result: any) => string} */
const resultText = (result) => result.content?.find((block) => block.type === "text")?.text ?? "";

/** @type {(result: any) => void} */
function showResult(result) {
  const text = resultText(result);
  // The server's words say whether the request, the data or a limit stood in the way.
  if (result.isError) return showMessage("No answer", text);
  try {
    // The text has every digit; structuredContent has been through the host's floating point.
    showReply(parseExactly(text.startsWith("{") ? text : JSON.stringify(result.structuredContent)));
  } catch (error) {
    console.error(error);
    showMessage("Nothing to draw", "The host passed on no answer that this view can read.");
  }
}
