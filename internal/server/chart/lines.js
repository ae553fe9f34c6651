// Lines over time. A series is one group's rows, and a trace one metric of a series.

const maxLines = 8;

/** @typedef {{key: string, text: string, at: number, row: Cell[], partial: boolean, follows: boolean}} Period */
/** @typedef {{name: string, colour: number, metric: Column, cells: (Cell | undefined)[]}} Trace */

/** Lead is the metric that says which series are the largest. @type {(sheet: Sheet, time: Column, lead: Column) => Chart} */
function lineChart(sheet, time, lead) {
  const others = sheet.groups.filter((column) => column !== time);
  const rows = sheet.rows.filter((row) => row[time.index] !== null);
  const periods = periodsIn(rows, time);
  const all = [...Map.groupBy(rows, (row) => groupKey(row, others))]
    .map(([key, own]) => ({ key, own, name: groupText(own[0], others), size: sizeOf(own, lead) }))
    .sort((a, b) => b.size - a.size || naturally(a.key, b.key));
  // Colours go by name, so that the order of the rows cannot change them.
  const series = all.slice(0, maxLines).sort((a, b) => naturally(a.key, b.key));
  const remark = [
    all.length > maxLines && `The chart shows the ${maxLines} largest of ${all.length} lines. ` +
      `Only in the table: ${few(all.slice(maxLines).map(({ name }) => name))}.`,
    rows.length < sheet.rows.length && "Rows with no period are only in the table.",
  ].filter(Boolean).join(" ");

  const draw = (panel) => lines(sheet, time, periods, series.flatMap(({ own, name }, s) => {
    const byPeriod = new Map(own.map((row) => [groupKey(row, [time]), row]));
    return panel.map((metric, m) => ({
      name: [name, panel.length > 1 && (name && m === 0 ? "" : name ? metric.label.split(", ").at(-1) : metric.label)]
        .filter(Boolean).join(", "),
      colour: series.length > 1 ? s : metricColour(metric, m),
      metric,
      cells: periods.map(({ key }) => byPeriod.get(key)?.[metric.index]),
    }));
  }));
  return { draw, remark };
}

/** A period follows when none is skipped before it. @type {(rows: Cell[][], time: Column) => Period[]} */
function periodsIn(rows, time) {
  const distinct = [...new Map(rows.map((row) => [groupKey(row, [time]), row]))];
  const periods = distinct.map(([key, row]) =>
    ({ key, row, text: groupText(row, [time]), at: instantOf(row[time.index]), partial: isPartial(row, [time]) }));
  const isDated = periods.every(({ at }) => !Number.isNaN(at));
  const days = { hour: 1 / 24, day: 1, week: 7, month: 31, quarter: 92, year: 366 }[time.grain];
  return periods.sort((a, b) => (isDated ? a.at - b.at : naturally(a.text, b.text))).map((period, i) => ({
    ...period,
    at: isDated ? period.at : i,
    follows: i > 0 && !(isDated && period.at - periods[i - 1].at > 1.5 * days * 864e5),
  }));
}

/** Round values that span a range. @type {(low: number, high: number) => number[]} */
function ticks(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = [1, 2, 2.5, 5, 10].find((factor) => (high - low) / (factor * power) <= 5) * power;
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/**
 * An absent value breaks its line. A stretch to or from a partial period is dotted, and its point hollow.
 * @type {(trace: Trace, periods: Period[], x: (i: number) => number, y: (value: number) => number) => HTMLElement}
 */
function drawTrace({ cells, colour, metric }, periods, x, y) {
  const values = cells.map(numberOf);
  const isJoined = (i) => periods[i]?.follows && values[i] !== undefined && values[i - 1] !== undefined;
  const point = (i, shift = 0) => `${x(i).toFixed(1)} ${y(values[i] + shift).toFixed(1)}`;
  const paths = { margin: "", whole: "", partial: "" };
  const dots = [];
  periods.forEach(({ partial }, i) => {
    if (values[i] === undefined) return;
    const isDotted = isJoined(i) && (partial || periods[i - 1].partial);
    paths.whole += (isJoined(i) && !isDotted ? "L" : "M") + point(i);
    if (isDotted) paths.partial += `M${point(i - 1)}L${point(i)}`;
    if (cells[i].margin) paths.margin += `M${point(i, -cells[i].margin.value)}L${point(i, cells[i].margin.value)}`;
    if (partial || (!isJoined(i) && !isJoined(i + 1))) {
      dots.push(element("circle", { class: partial ? "partial" : "", cx: x(i), cy: y(values[i]), r: partial ? 3.5 : 2.5 }));
    }
  });
  return element("g", { class: metric.isEarlier ? "earlier" : "", style: `color: var(--series-${colour})` },
    ...Object.entries(paths).filter(([, d]) => d).map(([kind, d]) => element("path", { class: kind, d })), ...dots);
}

/**
 * Shades and names each run of periods that are partial, withheld or without data.
 * @type {(periods: Period[], traces: Trace[], x: (i: number) => number, box: Record<string, number>) => HTMLElement[]}
 */
function drawBands(periods, traces, x, box) {
  const own = traces.filter(({ metric }) => metric === traces[0].metric);
  const wordAt = (i) => {
    const cells = own.map((trace) => trace.cells[i]).filter(Boolean);
    if (cells.length > 0 && cells.every((cell) => cell.absent)) return cells[0].absent.toLowerCase();
    return periods[i].partial ? "partial" : "";
  };
  const edge = (i, side) => (periods[i + side] ? (x(i) + x(i + side)) / 2 : x(i) + 5 * side);
  const runs = [];
  periods.forEach((_, i) => {
    const word = wordAt(i);
    if (word && runs.at(-1)?.word === word && runs.at(-1).last === i - 1) runs.at(-1).last = i;
    else if (word) runs.push({ word, first: i, last: i });
  });
  let free = Infinity;
  return runs.reverse().flatMap(({ word, first, last }) => {
    const [from, to, half] = [edge(first, -1), edge(last, 1), 3.2 * word.length];
    const centre = Math.min((from + to) / 2, box.right + 6 - half, free - half);
    const band = element("rect", { x: from, width: Math.max(2, to - from - 1), y: box.top, height: box.bottom - box.top });
    if (centre + half < from - 30) return [band];
    free = centre - half - 6;
    return [band, element("text", { class: "band", x: centre, y: box.top - 6, "text-anchor": "middle" }, word)];
  });
}

/**
 * Hovering moves the readout. A tap, a click or an arrow key picks a period, and shows what can be done with it.
 * @type {(sheet: Sheet, time: Column, periods: Period[], traces: Trace[]) => HTMLElement}
 */
function lines(sheet, time, periods, traces) {
  const [{ metric }] = traces;
  const levels = ticks(...extent(traces.flatMap(({ cells }) => cells)));
  const box = { left: 12 + 7 * Math.max(...levels.map((level) => tickText(level, metric).length)), top: 20, bottom: 196 };
  const x = (i) => box.left + ((box.right - box.left) * (periods[i].at - periods[0].at)) / (periods.at(-1).at - periods[0].at);
  const y = (value) => box.bottom - ((box.bottom - box.top) * (value - levels[0])) / (levels.at(-1) - levels[0]);

  const readout = element("div", { class: "readout", "aria-hidden": "true" });
  const actions = element("div", { class: "actions" });
  const marker = element("g");
  const svg = element("svg", { "aria-hidden": "true" });
  const slider = element("div", {
    role: "slider", tabindex: 0, "aria-valuemin": 0, "aria-valuemax": periods.length - 1,
    "aria-label": `${metric.label}, a line chart from ${periods[0].text} to ${periods.at(-1).text}`,
  }, svg);
  const hasValue = (i) => traces.some((trace) => trace.metric === metric && numberOf(trace.cells[i]) !== undefined);
  let picked = Math.max(0, periods.findLastIndex((_, i) => hasValue(i)));

  /** @type {(i: number) => void} */
  function read(i) {
    const { text, partial } = periods[i];
    const texts = traces.map((trace) => cellText(trace.cells[i], trace.metric));
    readout.replaceChildren(element("span", { class: "muted" }, text, partial ? partialTag() : ""), ...traces.map((trace, t) =>
      element("span", {}, swatch(trace.colour, trace.metric), element("bdi", {}, trace.name), " ", element("b", {}, texts[t]))));
    const spoken = traces.map(({ name }, t) => `${name} ${texts[t]}`.trim()).join(", ");
    slider.setAttribute("aria-valuenow", String(i));
    slider.setAttribute("aria-valuetext", `${text}${partial ? ", partial" : ""}: ${spoken}`);
    const dots = traces.filter(({ cells }) => numberOf(cells[i]) !== undefined).map(({ cells, colour }) => element("circle", {
      class: partial ? "partial" : "", cx: x(i), cy: y(cells[i].value), r: 4, style: `color: var(--series-${colour})`,
    }));
    marker.replaceChildren(
      element("line", { class: "strong", x1: x(i), x2: x(i), y1: box.top, y2: box.bottom, "stroke-dasharray": "2 3" }), ...dots);
  }

  /** @type {(i: number) => void} */
  function pick(i) {
    read((picked = Math.max(0, Math.min(periods.length - 1, i))));
    const { row } = periods[picked];
    const panel = traces.map((trace) => trace.metric);
    const offered = [...narrowButtons(sheet, row, [time]), ...whyButtons(sheet, row, [time], panel)];
    actions.replaceChildren(...(hasValue(picked) ? offered : []));
  }

  function draw() {
    box.right = slider.clientWidth - 6;
    const grid = levels.flatMap((level) => [
      element("line", { class: level === 0 ? "strong" : "", x1: box.left, x2: box.right, y1: y(level), y2: y(level) }),
      element("text", { x: box.left - 8, y: y(level) + 4, "text-anchor": "end" }, tickText(level, metric)),
    ]);
    let free = 0;
    const labels = periods.flatMap(({ text }, i) => {
      const half = 3.4 * text.length;
      const centre = Math.min(Math.max(x(i), half), box.right + 16 - half);
      if (centre - half < free || x(i) - centre > 12) return [];
      free = centre + half + 22;
      return [element("text", { x: centre, y: box.bottom + 19, "text-anchor": "middle" }, text)];
    });
    const drawn = traces.map((trace) => drawTrace(trace, periods, x, y));
    svg.replaceChildren(...drawBands(periods, traces, x, box), ...grid, ...labels, ...drawn.reverse(), marker);
    read(picked);
  }

  /** @type {(event: PointerEvent) => number} */
  function nearest(event) {
    const at = event.clientX - slider.getBoundingClientRect().left;
    return periods.reduce((best, _, i) => (Math.abs(x(i) - at) < Math.abs(x(best) - at) ? i : best), 0);
  }

  slider.addEventListener("pointerdown", (event) => pick(nearest(event)));
  slider.addEventListener("pointermove", (event) => (event.buttons ? pick : read)(nearest(event)));
  slider.addEventListener("pointerleave", () => read(picked));
  slider.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, Home: -Infinity, End: Infinity, Enter: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    pick(picked + step);
  });
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(slider);
  return element("div", { class: "lines" }, readout, slider, actions);
}
