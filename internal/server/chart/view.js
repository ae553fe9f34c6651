// The page, and its side of the MCP Apps protocol: JSON-RPC with the host over postMessage.

const main = document.querySelector("main");

/** @type {(...texts: string[]) => HTMLElement} */
const notice = (...texts) => element("div", { class: "notice", role: "note" }, ...texts.map((text) => element("p", {}, text)));

/** @type {(heading: string, text: string, ...more: HTMLElement[]) => void} */
function showMessage(heading, text, ...more) {
  main.replaceChildren(element("header", {}, element("h1", {}, heading), ...more), notice(text));
}

/** @type {(text: string) => string} */
const capitalised = (text) => text.replace(/^./, (letter) => letter.toUpperCase());

/** @type {(columns: Column[]) => string} */
function title(columns) {
  const midSentence = ({ label }) => (/^.\P{Lu}*$/u.test(label) ? label.toLowerCase() : label);
  const list = (isMetric) => new Intl.ListFormat("en").format(columns.filter((column) => (column.role === "metric") === isMetric).map(midSentence));
  return capitalised([list(true), list(false)].filter(Boolean).join(" by "));
}

/** The role, filters and freshness. @type {(provenance: any) => HTMLElement} */
function facts({ role, filters, data_as_of: asOf }) {
  const pairs = [
    ["Role", role],
    ...Object.entries(filters ?? {}).map(([name, value]) => [capitalised(name.replace(/^metric_time$/, "dates").replace(/^metric_time__/, "").replace(/_+/g, " ")), filterText(value)]),
    ["Data as of", asOf],
  ];
  return element("dl", { class: "facts" }, ...pairs.filter(([, text]) => text).map(([name, text]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, element("bdi", {}, text)))));
}

/** @type {(rows: Cell[][], columns: Column[]) => HTMLElement} */
function table(rows, columns) {
  const cell = (value, column) => element("td", { class: isSuppressed(value) ? `${column.role} muted` : column.role, title: value?.digits ?? "" }, cellText(value, column));
  return element("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": "Table" }, element("table", {},
    element("thead", {}, element("tr", {}, ...columns.map((column) => element("th", { scope: "col", class: column.role }, column.label)))),
    element("tbody", {}, ...rows.map((row) => element("tr", {}, ...columns.map((column) => cell(row[column.index], column)))))));
}

/** @type {(provenance: any) => HTMLElement} */
function source({ sql, metric_time: dates, data_as_of: asOf }) {
  const remarks = [dates && `Dates are those of ${dates}.`, !asOf && "The data does not say when it was loaded."].filter(Boolean);
  return element("details", {}, element("summary", {}, "SQL"),
    ...remarks.map((text) => element("p", { class: "muted" }, text)),
    element("pre", { class: "scroll", tabindex: 0, role: "region", "aria-label": "SQL" }, sql));
}

/** @type {(answer: any) => void} */
function showAnswer(answer) {
  const { rows, provenance } = answer;
  if (!answer.answered) return showMessage("Not answered", answer.reason, facts(provenance));
  const columns = answer.columns.map((name, index) => ({
    label: name, role: "dimension", ...answer.column_info?.[name], index, fractional: rows.some((row) => row[index]?.digits?.includes(".")),
  }));
  const { node, remark } = plot(rows, columns);
  const suppressed = rows.flat().find(isSuppressed);
  const notes = [
    rows.length === 0 && "No rows match.",
    answer.truncated && `Cut off: there are more rows than these ${rows.length}.`,
    suppressed && `${suppressed} marks values that are hidden to protect small groups. They are not zero.`,
    remark,
    ...answer.notes,
  ].filter(Boolean);
  main.replaceChildren(...[
    element("header", {}, element("h1", {}, title(columns)), facts(provenance)),
    node,
    notes.length > 0 && notice(...notes),
    element("footer", {},
      element("details", node || rows.length === 0 ? {} : { open: "" }, element("summary", {}, `Table, ${rows.length} ${rows.length === 1 ? "row" : "rows"}`), table(rows, columns)),
      source(provenance)),
  ].filter(Boolean));
}

/** @type {(result: any) => void} */
function showResult(result) {
  const text = result.content?.find((block) => block.type === "text")?.text ?? "";
  if (result.isError) return showMessage("The request needs a change", text);
  try {
    // The text has every digit; structuredContent has been through the host's floating point.
    showAnswer(parseExactly(text.startsWith("{") ? text : JSON.stringify(result.structuredContent)).answer);
  } catch {
    showMessage("Nothing to draw", "The host passed on no answer that this view can read.");
  }
}

/** @type {(context?: {theme?: string, locale?: string, styles?: {variables?: Record<string, string>}}) => void} */
function adopt(context = {}) {
  const { style } = document.documentElement;
  if (context.theme) style.colorScheme = context.theme;
  for (const [name, value] of Object.entries(context.styles?.variables ?? {})) style.setProperty(name, value ?? "");
  try {
    locale = Intl.getCanonicalLocales(context.locale ?? locale)[0];
  } catch {
    // The browser's own locale will do.
  }
}

/** @type {(message: object) => void} */
const send = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

addEventListener("message", ({ source: sender, data }) => {
  if (sender !== parent || data?.jsonrpc !== "2.0") return;
  const { id, method, params, result } = data;
  if (result && id === "initialize") {
    adopt(result.hostContext);
    send({ method: "ui/notifications/initialized", params: {} });
    new ResizeObserver(() => send({ method: "ui/notifications/size-changed", params: { height: Math.ceil(main.getBoundingClientRect().height) } })).observe(main);
  } else if (method === "ui/notifications/tool-result") {
    showResult(params);
  } else if (method === "ui/notifications/tool-cancelled") {
    showMessage("Cancelled", params?.reason ?? "The call was cancelled before it was answered.");
  } else if (method === "ui/notifications/host-context-changed") {
    adopt(params);
  } else if (method && id !== undefined) {
    send(["ping", "ui/resource-teardown"].includes(method) ? { id, result: {} } : { id, error: { code: -32601, message: "Method not found" } });
  }
});

send({ id: "initialize", method: "ui/initialize", params: { appInfo: { name: "cairn-chart", version: "1" }, appCapabilities: {}, protocolVersion: "2026-01-26" } });
