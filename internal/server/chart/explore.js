// Moving from one answer to the next. Each move is an ordinary tool call through the host, so it has the person's role,
// limits and audit. The trail holds the calls that led here, and going back makes no new one.

/** @typedef {{tool?: string, input?: Record<string, any>, result: any}} Step */

/** @type {Step[]} */
let trail = [];

const grains = ["day", "week", "month", "quarter", "year"];

/** @type {() => Step} */
const current = () => trail.at(-1);

/** @type {(tool: string) => boolean} */
const canCall = (tool) => Boolean(allowed.serverTools && tools[tool] && current().input);

/** @type {(step: Step) => void} */
function begin({ input, result }) {
  const decoded = (value) => { // some hosts send structures as JSON text
    try {
      return /^\s*[[{]/.test(value) && typeof value === "string" ? JSON.parse(value) : value;
    } catch {
      return value;
    }
  };
  input &&= Object.fromEntries(Object.entries(input).map(([name, value]) => [name, decoded(value)]));
  trail = [{ tool: input?.period ? "explain_change" : "query_metric", input, result }];
  showResult(result);
}

/** @type {(tool: string, input: object) => Promise<void>} */
async function go(tool, input) {
  if (main.ariaBusy === "true") return;
  main.ariaBusy = "true";
  const from = trail;
  const failed = ({ message }) => ({ isError: true, content: [{ type: "text", text: `The host did not make the call: ${message}` }] });
  input = JSON.parse(JSON.stringify(input)); // without its undefined members
  const result = await request("tools/call", { name: tools[tool], arguments: input }).catch(failed);
  main.ariaBusy = "false";
  if (trail === from) arrive([...trail, { tool, input, result }]);
}

/** Shows the last of some steps, and tells the host's model of it. @type {(steps: Step[]) => void} */
function arrive(steps) {
  trail = steps;
  const { tool, input, result } = current();
  showResult(result);
  main.querySelector("h1").focus();
  if (!allowed.updateModelContext) return;
  const text = `In the chart, the person is now looking at ${tools[tool]} ${JSON.stringify(input)}. It gave: ${resultText(result)}`;
  request("ui/update-model-context", { content: [{ type: "text", text }] }).catch(console.error);
}

/** @type {(sheet?: Sheet) => HTMLElement} */
function toolbar(sheet) {
  return element("div", { class: "actions" },
    ...(trail.length > 1 ? [button("Back", () => arrive(trail.slice(0, -1)))] : []),
    ...(sheet ? grainControls(sheet) : []),
    ...(sheet?.allRows.length > 0 ? copyControls(sheet) : []));
}

/** @type {(time: Column, grain: string) => string} */
const atGrain = ({ name, grain: now }, grain) => name.slice(0, -now.length) + grain;

/** The grains that a time's data has. @type {(time: Column) => string[]} */
const grainsOf = (time) => grains.slice(Math.max(0, grains.indexOf(time.finest_grain)));

/** @type {(column: Column) => boolean} */
const isPeriod = ({ role, name, grain }) => role === "time" && name.endsWith(`__${grain}`) && !grain.startsWith("extract_");

/** @type {(sheet: Sheet) => HTMLElement[]} */
function grainControls({ groups, isExplanation }) {
  const [time, second] = groups.filter(isPeriod);
  if (!time || second || isExplanation || !canCall("query_metric")) return [];
  const options = [...new Set([...grainsOf(time), time.grain])].map((grain) =>
    element("option", { value: grain, ...(grain === time.grain && { selected: "" }) }, `By ${grain.replaceAll("_", " ")}`));
  const select = element("select", { "aria-label": "Grain" }, ...options);
  select.addEventListener("change", () => {
    const { input } = current();
    const renamed = (name) => (name === time.name ? atGrain(time, select.value) : name);
    const filters = Object.entries(input.filters ?? {}).map(([name, value]) =>
      [name, value?.per ? { ...value, per: [value.per].flat().map(renamed) } : value]);
    // A ranking keeps its order and its limit. On a timeline, a limit would count other periods than were meant.
    const order = [input.order_by ?? []].flat().filter((name) => !name.includes(time.name));
    go("query_metric", {
      ...input, group_by: groups.map(({ name }) => renamed(name)), filters: Object.fromEntries(filters), offset: undefined,
      order_by: time.ranked ? order : undefined, limit: time.ranked ? input.limit : undefined,
    });
  });
  return [select];
}

/** The filter that keeps a cell's group. @type {(cell: Cell, column: Column) => any} */
function filterFor(cell, { role, grain }) {
  if (role === "time" && !Number.isNaN(instantOf(cell))) {
    const quarter = `${cell.slice(0, 4)}-Q${Math.ceil(cell.slice(5, 7) / 3)}`;
    return { year: Number(cell.slice(0, 4)), quarter, month: cell.slice(0, 7) }[grain] ?? cell;
  }
  if (cell?.digits) return String(cell.value) === cell.digits ? cell.value : cell.digits;
  return typeof cell === "string" && /^[[{]/.test(cell) ? [cell] : cell; // bare, it would be read as JSON
}

/**
 * The request's filters, narrowed to some of a row's groups. Those on metrics go, since they chose among other groups.
 * @type {(sheet: Sheet, row: Cell[], picked: Column[]) => Record<string, any>}
 */
function filtersFor({ metrics }, row, picked) {
  const isOnMetric = ([name, value]) => value?.top || value?.bottom || metrics.some((metric) => metric.name === name);
  return Object.fromEntries([
    ...Object.entries(current().input.filters ?? {}).filter((entry) => !isOnMetric(entry)),
    ...picked.map((column) => [column.name, filterFor(row[column.index], column)]),
  ]);
}

/**
 * A period opens into finer ones, and any other group into its months.
 * @type {(sheet: Sheet, row: Cell[], picked: Column[]) => HTMLElement[]}
 */
function narrowButtons(sheet, row, picked) {
  if (!canCall("query_metric") || sheet.isExplanation) return [];
  const groups = sheet.groups.filter((column) => !picked.includes(column)).map(({ name }) => name);
  const time = picked.findLast(isPeriod);
  if (time) {
    const finer = ["month", "week"].includes(time.grain) || time.grain.endsWith("month") ? "day" : "month";
    const canOpen = grainsOf(time).includes(finer) && !["day", "hour", "minute", "second"].includes(time.grain);
    groups.unshift(canOpen ? atGrain(time, finer) : time.name);
  } else if (sheet.provenance.metric_time) {
    groups.unshift("metric_time__month");
  }
  const { metrics, define } = current().input;
  const input = { metrics, define, group_by: groups, filters: filtersFor(sheet, row, picked) };
  return [button(`Narrow to ${groupText(row, picked)}`, () => go("query_metric", input))];
}

/** @type {(sheet: Sheet, row: Cell[], picked: Column[], panel: Column[]) => HTMLElement[]} */
function whyButtons(sheet, row, picked, panel) {
  if (!canCall("explain_change") || sheet.isExplanation) return [];
  const { define = {} } = current().input;
  const metric = panel[0].of ?? panel[0].name;
  const time = picked.find(({ name, grain }) => name === `metric_time__${grain}` && grains.includes(grain));
  const { metric_time: dates, ...filters } = filtersFor(sheet, row, picked.filter((column) => column !== time));
  let period = time ? filterFor(row[time.index], time) : dates;
  if (time?.grain === "week" && period) {
    period = { gte: period, lte: new Date(instantOf(period) + 6 * 864e5).toISOString().slice(0, 10) };
  }
  // A filter on other periods would leave nothing to compare with. A period from the chart takes its place.
  const periods = Object.keys(filters).filter((name) => /^metric_time__(?!extract_(dow|day|hour))/.test(name));
  if (!time && periods.length > 0) return [];
  for (const name of periods) delete filters[name];
  const usesFormula = [metric, ...Object.keys(filters)].some((name) => Object.hasOwn(define, name.split("__")[0]));
  if (!period || usesFormula || numberOf(row[panel[0].index]) === undefined && sheet.groups.length === picked.length) return [];
  const against = panel.some(({ comparison }) => /year|yoy/.test(comparison)) ? "prior_year" : undefined;
  const label = time ? `Why did ${groupText(row, [time])} change?` : "Why did it change?";
  return [button(label, () => go("explain_change", { metric, period, against, filters }))];
}

/** @type {(driver: {filters: Record<string, Cell>}) => HTMLElement[]} */
function driverButtons(driver) {
  if (!canCall("query_metric")) return [];
  const { metric, filters } = current().input;
  const own = JSON.parse(JSON.stringify(driver.filters, (_, value) => (value?.digits ? filterFor(value, {}) : value)));
  const input = { metrics: [metric], group_by: ["metric_time__month"], filters: { ...filters, ...own } };
  return [button("Show by month", () => go("query_metric", input))];
}
