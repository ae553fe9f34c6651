// The three charts. Each metric has a panel and a scale of its own, and every scale includes zero.

const maxBars = 24;
const maxLines = 8;

/** @typedef {{node?: HTMLElement, remark?: string}} Plot With no node, the table shows the answer best. */

/** Chooses a chart from the answer's shape. @type {(rows: Cell[][], columns: Column[]) => Plot} */
function plot(rows, columns) {
  const metrics = columns.filter((column) => column.role === "metric");
  const groups = columns.filter((column) => column.role !== "metric");
  if (rows.length === 0 || metrics.length === 0) return {};
  if (groups.length === 0) return rows.length === 1 ? { node: numbers(rows[0], metrics) } : {};
  if (rows.length === 1) return { node: element("div", {}, element("p", {}, groupText(rows[0], groups)), numbers(rows[0], metrics)) };

  const drawable = metrics.filter((metric) => rows.some((row) => numberOf(row[metric.index]) !== undefined));
  if (drawable.length === 0) return {};
  const panels = (draw) => element("div", { class: "panels" }, ...drawable.map((metric) => element("section", {}, metrics.length > 1 ? element("h2", {}, metric.label) : "", draw(metric))));
  const periodsOf = (column) => new Set(rows.map((row) => cellText(row[column.index], column))).size;
  const time = groups.filter((column) => column.role === "time").sort((a, b) => periodsOf(b) - periodsOf(a))[0];
  if (time && periodsOf(time) > 2) {
    const timeline = arrange(rows, time, groups.filter((column) => column !== time));
    if (timeline.series.length > maxLines) return { remark: `${timeline.series.length} lines are too many to draw; the table has them all.` };
    if (timeline.periods.length > 1) return { node: panels((metric) => lines(timeline, metric)), remark: timeline.remark };
  }
  return {
    node: panels((metric) => bars(rows.slice(0, maxBars), groups, metric)),
    remark: rows.length > maxBars ? `The chart shows the first ${maxBars} of ${rows.length} rows; the table has them all.` : undefined,
  };
}

/** @type {(row: Cell[], metrics: Column[]) => HTMLElement} */
function numbers(row, metrics) {
  return element("dl", { class: "numbers" }, ...metrics.map((metric) => element("div", {},
    element("dt", {}, metric.label),
    element("dd", { class: isSuppressed(row[metric.index]) ? "muted" : "" }, cellText(row[metric.index], metric)))));
}

/** @type {(rows: Cell[][], metric: Column) => [number, number]} */
function extent(rows, metric) {
  const values = rows.map((row) => numberOf(row[metric.index]) ?? 0);
  const low = values.reduce((a, b) => Math.min(a, b), 0);
  const high = values.reduce((a, b) => Math.max(a, b), 0);
  return [low, high === low ? 1 : high];
}

/** @type {(rows: Cell[][], groups: Column[], metric: Column) => HTMLElement} */
function bars(rows, groups, metric) {
  const [low, high] = extent(rows, metric);
  const percent = (value) => `${(100 * value) / (high - low)}%`;
  return element("div", { class: "bars" }, ...rows.flatMap((row) => {
    const label = groupText(row, groups);
    const value = numberOf(row[metric.index]);
    const track = element("div", { class: "track" });
    if (value) {
      const bar = track.appendChild(element("div", { class: value < 0 ? "bar negative" : "bar" }));
      Object.assign(bar.style, { left: percent(Math.min(0, value) - low), width: `max(1px, ${percent(Math.abs(value))})` });
    }
    return [
      element("bdi", { class: "label", title: label }, label),
      track,
      element("span", { class: value === undefined ? "value muted" : "value" }, cellText(row[metric.index], metric)),
    ];
  }));
}

/** @typedef {{text: string, at: number, follows: boolean}} Period It follows when no period is skipped before it. */
/** @typedef {{periods: Period[], series: {name: string, rows: Map<string, Cell[]>}[], rows: Cell[][], remark?: string}} Timeline */

/** Sorts rows into periods and series. @type {(allRows: Cell[][], time: Column, others: Column[]) => Timeline} */
function arrange(allRows, time, others) {
  const rows = allRows.filter((row) => row[time.index] !== null && !isSuppressed(row[time.index]));
  const cells = new Map(rows.map((row) => [cellText(row[time.index], time), row[time.index]]));
  const dated = [...cells.values()].every((cell) => !Number.isNaN(instantOf(cell)));
  const periods = [...cells]
    .sort(([a, x], [b, y]) => (dated ? instantOf(x) - instantOf(y) : a.localeCompare(b, "en", { numeric: true })))
    .map(([text, cell], i) => ({ text, at: dated ? instantOf(cell) : i, follows: true }));
  const days = { hour: 1 / 24, day: 1, week: 7, month: 31, quarter: 92, year: 366 }[time.grain];
  periods.forEach((period, i) => (period.follows = i > 0 && !(dated && period.at - periods[i - 1].at > 1.5 * days * 864e5)));

  const series = new Map();
  for (const row of rows) {
    const key = JSON.stringify(others.map((column) => row[column.index]));
    if (!series.has(key)) series.set(key, { name: groupText(row, others), rows: new Map() });
    series.get(key).rows.set(cellText(row[time.index], time), row);
  }
  const remark = rows.length < allRows.length ? "Rows with no period are only in the table." : undefined;
  return { periods, series: [...series.values()], rows, remark };
}

/** Round values that span a range. @type {(low: number, high: number) => number[]} */
function ticks(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = [1, 2, 2.5, 5, 10].find((factor) => (high - low) / (factor * power) <= 5) * power;
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** Lines over time. The pointer and the arrow keys move a readout. @type {(timeline: Timeline, metric: Column) => HTMLElement} */
function lines({ periods, series, rows }, metric) {
  const levels = ticks(...extent(rows, metric));
  const box = { left: 12 + 7 * Math.max(...levels.map((level) => tickText(level, metric).length)), top: 8, bottom: 196, right: 0 };
  const x = (period) => box.left + ((box.right - box.left) * (period.at - periods[0].at)) / (periods.at(-1).at - periods[0].at);
  const y = (value) => box.bottom - ((box.bottom - box.top) * (value - levels[0])) / (levels.at(-1) - levels[0]);
  const cellAt = (line, period) => line.rows.get(period?.text)?.[metric.index];
  const colour = (i) => `color: var(--series-${i})`;

  const readout = element("div", { class: "readout", "aria-hidden": "true" });
  const marker = element("g");
  const svg = element("svg", { "aria-hidden": "true" });
  const slider = element("div", {
    role: "slider", tabindex: 0, "aria-valuemin": 0, "aria-valuemax": periods.length - 1,
    "aria-label": `${metric.label}, a line chart from ${periods[0].text} to ${periods.at(-1).text}`,
  }, svg);
  let chosen = periods.length - 1;

  /** @type {(index: number) => void} */
  function choose(index) {
    const period = periods[(chosen = Math.max(0, Math.min(periods.length - 1, index)))];
    const texts = series.map((line) => cellText(cellAt(line, period), metric));
    readout.replaceChildren(element("span", { class: "muted" }, period.text), ...series.map((line, i) =>
      element("span", {}, element("span", { class: "swatch", style: colour(i) }), element("bdi", {}, line.name), " ", element("b", {}, texts[i]))));
    slider.setAttribute("aria-valuenow", String(chosen));
    slider.setAttribute("aria-valuetext", `${period.text}: ${series.map((line, i) => `${line.name} ${texts[i]}`.trim()).join(", ")}`);
    marker.replaceChildren(element("line", { class: "strong", x1: x(period), x2: x(period), y1: box.top, y2: box.bottom, "stroke-dasharray": "2 3" }));
    series.forEach((line, i) => {
      const value = numberOf(cellAt(line, period));
      if (value !== undefined) marker.append(element("circle", { cx: x(period), cy: y(value), r: 4, style: colour(i) }));
    });
  }

  /** A missing or suppressed value breaks its line, and is never drawn as zero. @type {(line: Timeline["series"][0], i: number) => HTMLElement} */
  function trace(line, i) {
    const values = periods.map((period) => numberOf(cellAt(line, period)));
    const joined = (j) => periods[j]?.follows && values[j] !== undefined && values[j - 1] !== undefined;
    const group = element("g", { style: colour(i) });
    let path = "";
    periods.forEach((period, j) => {
      if (values[j] === undefined) return;
      path += `${joined(j) ? "L" : "M"}${x(period).toFixed(1)} ${y(values[j]).toFixed(1)}`;
      if (!joined(j) && !joined(j + 1)) group.append(element("circle", { cx: x(period), cy: y(values[j]), r: 2.5 }));
    });
    group.append(element("path", { d: path }));
    return group;
  }

  function draw() {
    box.right = slider.clientWidth - 6;
    const grid = levels.flatMap((level) => [
      element("line", { class: level === 0 ? "strong" : "", x1: box.left, x2: box.right, y1: y(level), y2: y(level) }),
      element("text", { x: box.left - 8, y: y(level) + 4, "text-anchor": "end" }, tickText(level, metric)),
    ]);
    let free = 0;
    const labels = periods.flatMap((period) => {
      const half = 3.4 * period.text.length;
      const centre = Math.min(Math.max(x(period), half), box.right + 16 - half);
      if (centre - half < free || x(period) - centre > 12) return [];
      free = centre + half + 22;
      return [element("text", { x: centre, y: box.bottom + 19, "text-anchor": "middle" }, period.text)];
    });
    svg.replaceChildren(...grid, ...labels, ...series.map(trace), marker);
    choose(chosen);
  }

  slider.addEventListener("pointermove", (event) => {
    const distance = (period) => Math.abs(x(period) - (event.clientX - slider.getBoundingClientRect().left));
    choose(periods.reduce((best, period, i) => (distance(period) < distance(periods[best]) ? i : best), 0));
  });
  slider.addEventListener("keydown", (event) => {
    const next = { ArrowLeft: chosen - 1, ArrowDown: chosen - 1, ArrowRight: chosen + 1, ArrowUp: chosen + 1, Home: 0, End: Infinity }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    choose(next);
  });
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(slider);
  return element("div", { class: "lines" }, readout, slider);
}
