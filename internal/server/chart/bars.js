// Bars: a row for each group, in sections where there are two kinds of group. A waterfall is bars that float.

const maxBars = 24;

/** @typedef {{draw: (panel: Column[]) => HTMLElement, remark?: string}} Chart */

/** Lead is the metric that says which rows are the largest. @type {(sheet: Sheet, lead: Column) => Chart} */
function barChart(sheet, lead) {
  const { rows, groups, metrics } = sheet;
  const isRanked = groups.some((column) => column.ranked);
  const outer = isRanked ? groups.filter((column) => !column.ranked) : groups.slice(0, Math.min(1, groups.length - 1));
  const inner = groups.filter((column) => !outer.includes(column));
  const by = metrics.find((metric) => metric.order);
  const standing = (row) => (numberOf(row[by.index]) ?? NaN) * (by.order === "ascending" ? 1 : -1);
  const isCut = rows.length > maxBars;

  const sections = [...Map.groupBy(rows, (row) => groupKey(row, outer)).values()];
  for (const section of sections) {
    if (by) section.sort((a, b) => isNaN(standing(a)) - isNaN(standing(b)) || standing(a) - standing(b) || 0);
    else if (isCut && !isRanked) section.sort((a, b) => sizeOf([b], lead) - sizeOf([a], lead));
  }
  // Each section gets its first row before any gets its second, so that none drops out whole.
  const kept = new Set(sections.flatMap((section) => section.map((row, place) => ({ row, place })))
    .sort((a, b) => a.place - b.place || sizeOf([b.row], lead) - sizeOf([a.row], lead))
    .slice(0, maxBars).map(({ row }) => row));
  const left = sections.flat().filter((row) => !kept.has(row));
  if (!isRanked) left.sort((a, b) => sizeOf([b], lead) - sizeOf([a], lead));
  const each = outer.length > 0 ? `, taken in turn from each ${outer.map(({ label }) => label).join(" and ")}` : "";
  const remark = `The chart shows the ${isRanked ? `first ${maxBars}` : `${maxBars} largest`} of the ${rows.length} rows` +
    `${each}. Only in the table: ${few(left.map((row) => groupText(row, groups)))}.`;

  // A later page does not say how many rows of a section, or how many ties, came before it.
  const rankOf = (row, section) => by && !Number(current().input?.offset) && !isNaN(standing(row)) &&
    element("span", { class: "rank" }, `${section.findIndex((other) => standing(other) === standing(row)) + 1}.`);

  const draw = (panel) => {
    const scale = extent(cellsOf([...kept], panel));
    const line = (row, section) => {
      const partial = isPartial(row, groups);
      const label = [rankOf(row, section) || "", element("bdi", {}, groupText(row, inner)), partial ? partialTag() : ""];
      const tracks = panel.flatMap((metric, i) => track(row[metric.index], metric, scale, {
        partial: partial || metric.incomplete, colour: panel.length > 1 ? metricColour(metric, i) : undefined,
      }));
      return barRow(label, tracks, [...narrowButtons(sheet, row, groups), ...whyButtons(sheet, row, groups, panel)]);
    };
    const lines = sections.filter(([first]) => kept.has(first)).flatMap((section) => [
      outer.length > 0 ? element("bdi", { class: "heading" }, groupText(section[0], outer)) : "",
      ...section.filter((row) => kept.has(row)).map((row) => line(row, section)),
    ]);
    return element("div", {}, legend(panel), element("div", { class: "bars" }, ...lines));
  };
  return { draw, remark: isCut ? remark : undefined };
}

/** @type {(panel: Column[]) => HTMLElement | string} */
function legend(panel) {
  if (panel.length === 1 && !panel[0].incomplete) return "";
  return element("div", { class: "readout" }, ...panel.map((metric, i) => element("span", {},
    swatch(metricColour(metric, i), {}), metric.label, metric.incomplete ? partialTag() : "")));
}

/**
 * A bar and its value. The bar starts at from.
 * @type {(cell: Cell, metric: Column, scale: number[], look?: {from?: number, partial?: boolean, colour?: number}) => HTMLElement[]}
 */
function track(cell, metric, [low, high], { from = 0, partial, colour } = {}) {
  const node = element("span", { class: "track" });
  const percent = (size) => `${(100 * size) / (high - low)}%`;
  const span = (kind, a, b) => node.appendChild(element("span", {
    class: kind, style: `left: ${percent(Math.min(a, b) - low)}; width: max(1px, ${percent(Math.abs(a - b))})`,
  }));
  const value = numberOf(cell);
  if (low < 0) span("zero", 0, 0);
  if (value) {
    const kinds = ["bar", value < 0 && "negative", metric.isEarlier && "earlier", partial && "partial"];
    const bar = span(kinds.filter(Boolean).join(" "), from, from + value);
    if (colour !== undefined) bar.style.color = `var(--series-${colour})`;
  }
  if (cell?.margin) span("whisker", from + value - cell.margin.value, from + value + cell.margin.value);
  const isFaint = value === undefined || metric.isEarlier;
  return [node, element("span", { class: isFaint ? "value muted" : "value" }, cellText(cell, metric))];
}

/** A row that shows its actions when pressed. @type {(label: any[], tracks: Node[], actions: Node[]) => HTMLElement} */
function barRow(label, tracks, actions) {
  const content = [element("span", { class: "label" }, ...label), ...tracks];
  if (actions.length === 0) return element("div", { class: "row" }, ...content);
  const row = element("button", { type: "button", class: "row", "aria-pressed": "false" }, ...content);
  row.addEventListener("click", () => {
    const before = row.parentNode.querySelector("[aria-pressed=true]");
    before?.setAttribute("aria-pressed", "false");
    before?.nextSibling.remove();
    if (before === row) return;
    row.setAttribute("aria-pressed", "true");
    row.after(element("div", { class: "actions" }, ...actions));
  });
  return row;
}

/** Each group's effect starts where the last one ended. @type {(sheet: Sheet, reply: any) => Plot} */
function waterfall(sheet, { text, drivers }) {
  const column = (wanted) => sheet.metrics.find(({ name }) => name === wanted);
  const effect = column("effect");
  const addsUp = effect && sheet.rows.some((row) => numberOf(row[effect.index]) !== undefined);
  const sides = [column("after"), column("before")];
  const chart = addsUp || sheet.groups.length === 0 ? undefined : barChart(sheet, sides[0]);
  const found = (drivers ?? []).map((driver) => {
    const where = Object.entries(driver.filters).map(([name, value]) => `${filterLabel(name, sheet.columns)} ${filterText(value)}`);
    const moved = `${cellText(driver.before, sides[1])} to ${cellText(driver.after, sides[0])}`;
    return element("div", { class: "actions" },
      element("span", {}, element("b", {}, where.join(", ")), `: from ${moved}`), ...driverButtons(driver));
  });
  const figure = addsUp ? steps(sheet, effect) : (chart?.draw(sides) ?? "");
  const node = element("div", { class: "explanation" }, element("p", {}, text), ...found, figure);
  return { node, remark: chart?.remark };
}

/** @type {(sheet: Sheet, effect: Column) => HTMLElement} */
function steps({ allRows: rows, groups }, effect) {
  const levels = [0];
  for (const row of rows) levels.push(levels.at(-1) + (numberOf(row[effect.index]) ?? 0));
  const scale = extent(levels.map((value, i) => ({ value, margin: rows[i - 1]?.[effect.index]?.margin })));
  const lines = rows.map((row, i) => barRow(
    [element("bdi", {}, groupText(row, groups))], track(row[effect.index], effect, scale, { from: levels[i] }), []));
  const cells = cellsOf(rows, [effect]);
  if (!cells.includes(withheld)) {
    const value = Number(levels.at(-1).toPrecision(15));
    const label = cells.some((cell) => cell?.margin) ? "Whole change, about" : "Whole change";
    lines.push(barRow([label], track({ value, digits: String(value) }, effect, scale), []));
    lines.at(-1).classList.add("total");
  }
  const heading = ["Effect", ...groups.map(({ label }) => label)].join(" by ");
  return element("section", {}, element("h2", {}, heading), element("div", { class: "bars" }, ...lines));
}
