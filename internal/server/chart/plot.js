// Chooses a chart from an answer's shape. A panel holds the metrics that share a scale. Every scale includes zero.

/** @typedef {{node?: HTMLElement, remark?: string}} Plot With no node, the table shows the answer best. */

/** @type {(sheet: Sheet) => Plot} */
function plot(sheet) {
  const { rows, groups, metrics } = sheet;
  if (rows.length === 0 || metrics.length === 0) return {};
  if (rows.length === 1) return { node: numbers(sheet) };
  const panels = panelsOf(sheet);
  if (panels.length === 0 || groups.length === 0) return {};

  const periodsOf = (column) => new Set(rows.map((row) => groupKey(row, [column]))).size;
  const [time] = groups.filter((column) => column.role === "time").sort((a, b) => periodsOf(b) - periodsOf(a));
  const isTimeline = time && !time.ranked && !time.per && periodsOf(time) > 2;
  const { draw, remark } = isTimeline ? lineChart(sheet, time, panels[0][0]) : barChart(sheet, panels[0][0]);
  const sections = panels.map((panel) => element("section", {},
    metrics.length > 1 && panel.length === 1 ? element("h2", {}, panel[0].label) : "", draw(panel)));
  return { node: element("div", { class: "panels" }, ...sections), remark };
}

/** @type {(sheet: Sheet) => Column[][]} */
function panelsOf({ rows, metrics, groups }) {
  const isDrawn = (metric) => metric.format !== "rank" && rows.some((row) => numberOf(row[metric.index]) !== undefined);
  // Where colour tells groups apart, it cannot tell formulas apart too.
  const scaleOf = ({ name, of, scale, isEarlier }) => (groups.length === 1 && scale) || (isEarlier ? of : name);
  return [...Map.groupBy(metrics.filter(isDrawn), scaleOf).values()]
    .flatMap((panel) => (panel.length > maxLines ? panel.map((metric) => [metric]) : [panel]))
    .map((panel) => panel.sort((a, b) => a.isEarlier - b.isEarlier));
}

/** @type {(sheet: Sheet) => HTMLElement} */
function numbers(sheet) {
  const { rows: [row], groups, metrics } = sheet;
  const figures = metrics.map((metric) => element("div", {},
    element("dt", {}, metric.label, metric.incomplete ? partialTag() : ""),
    element("dd", { class: row[metric.index]?.absent ? "muted" : "" }, cellText(row[metric.index], metric))));
  return element("div", {},
    groups.length > 0 ? element("p", {}, groupText(row, groups), isPartial(row, groups) ? partialTag() : "") : "",
    element("dl", { class: "numbers" }, ...figures),
    element("div", { class: "actions" }, ...whyButtons(sheet, row, groups, metrics)));
}

/** The range of some cells, with their margins and zero. @type {(cells: Cell[]) => [number, number]} */
function extent(cells) {
  let [low, high] = [0, 0];
  for (const cell of cells) {
    const [value, margin] = [numberOf(cell) ?? 0, numberOf(cell?.margin) ?? 0];
    [low, high] = [Math.min(low, value - margin), Math.max(high, value + margin)];
  }
  return [low, high === low ? 1 : high];
}

/** @type {(rows: Cell[][], panel: Column[]) => Cell[]} */
const cellsOf = (rows, panel) => rows.flatMap((row) => panel.map((metric) => row[metric.index]));

/** @type {(rows: Cell[][], metric: Column) => number} */
const sizeOf = (rows, metric) => rows.reduce((sum, row) => sum + Math.abs(numberOf(row[metric.index]) ?? 0), 0);

/** The colour of one of a panel's metrics. @type {(metric: Column, i: number) => number} */
const metricColour = (metric, i) => (metric.isEarlier && i > 0 ? 7 - (metric.comparison === "prior_period") * 4 : i);

/** @type {(colour: number, metric: Column) => HTMLElement} */
const swatch = (colour, { isEarlier }) =>
  element("span", { class: isEarlier ? "swatch earlier" : "swatch", style: `color: var(--series-${colour})` });
