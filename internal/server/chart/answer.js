// Reads an answer into a sheet: its rows, with every value that is not a real number marked as absent.

/**
 * @typedef {object} Sheet
 * @property {Column[]} columns The groups, then the metrics.
 * @property {Column[]} groups
 * @property {Column[]} metrics
 * @property {Cell[][]} allRows
 * @property {Cell[][]} rows All but the row that stands for those that are wholly withheld.
 * @property {any} provenance
 * @property {boolean} isExplanation
 */

/** @type {Absent} */
const withheld = { absent: "Withheld" };
/** @type {Absent} */
const noData = { absent: "No data" };

/** @type {(reply: any) => Sheet} */
function readSheet({ answer, drivers }) {
  const isExplanation = drivers !== undefined;
  const columns = answer.columns.map((name, index) => {
    const role = isExplanation && index >= answer.columns.indexOf("before") ? "metric" : "dimension";
    const fractional = answer.rows.some((row) => row[index]?.digits?.includes("."));
    const column = { label: filterLabel(name), role, ...answer.column_info?.[name], name, index, fractional };
    const isEffect = isExplanation && ["effect", "change", "mix", "rate"].includes(name);
    if (isEffect && column.format === "percent") column.format = "points";
    column.signed = isEffect || /^(change|growth)/.test(column.comparison);
    column.isEarlier = isExplanation ? name === "before" : /^prior/.test(column.comparison);
    if (isExplanation) column.no_data = column.incomplete = false; // those describe only one of the two periods
    return column;
  });
  const [metrics, groups] = [true, false].map((wanted) => columns.filter(({ role }) => (role === "metric") === wanted));
  const time = groups.find((column) => column.no_data_from);
  const isMark = (cell, metric) => metric.minimum_group_size && cell === `(under ${metric.minimum_group_size.digits})`;

  const allRows = answer.rows.map((row, r) => {
    const isFolded = metrics.length > 0 && row.every((cell) => isMark(cell, metrics[0]));
    return row.map((cell, i) => {
      if (isFolded || isMark(cell, columns[i])) return withheld;
      if (columns[i].role === "metric" && isUnloaded(cell, columns[i], time && row[time.index])) return noData;
      const margin = answer.margins?.[r]?.[i];
      return cell?.digits && numberOf(margin) ? { ...cell, margin } : cell;
    });
  });
  const rows = allRows.filter((row) => groups.length === 0 || row[0] !== withheld);
  return { columns, groups, metrics, allRows, rows, provenance: answer.provenance ?? {}, isExplanation };
}

/** @type {(cell: Cell, metric: Column, period: Cell | undefined) => boolean} */
function isUnloaded(cell, { no_data: hasNone, no_data_from: from }, period) {
  if (hasNone || !from || !period) return Boolean(hasNone);
  if (!Number.isNaN(instantOf(from))) return instantOf(period) >= instantOf(from);
  // The labels of a custom grain need not sort by date, so only a filled value is doubted.
  return !numberOf(cell) && naturally(period.digits ?? period, from.digits ?? from) >= 0;
}

/** Whether a row is of a period that is cut short. @type {(row: Cell[], columns: Column[]) => boolean} */
const isPartial = (row, columns) => columns.some(({ partial, index }) =>
  partial?.some((period) => JSON.stringify(period) === JSON.stringify(row[index])));

/** @type {() => HTMLElement} */
const partialTag = () => element("span", { class: "tag" }, "partial");
