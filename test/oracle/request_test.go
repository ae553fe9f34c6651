package oracle

import (
	"slices"
	"strings"
)

// group is a dimension or, with none, metric_time. Times have a grain or a date part.
type group struct {
	dimension
	grain string
}

func (g group) isMetricTime() bool { return g.name == "" }

func (g group) String() string {
	if g.isMetricTime() {
		return "metric_time__" + g.grain
	}
	return strings.TrimSuffix(g.name+"__"+g.grain, "__")
}

// output is a requested metric.
type output struct {
	*metric
	comparison string
	threshold  func(any) bool
	// rank keeps that many of the top rows, or of the bottom ones when negative, for each value of the first per groups.
	rank, per int
}

func (o output) String() string { return strings.TrimSuffix(o.name+"__"+o.comparison, "__") }

type sorting struct{ column, sign int }

// request is a call of query_metric, as its arguments and as their meaning.
type request struct {
	arguments object
	outputs   []output
	groups    []group
	filters   []condition
	// dates is the filter on metric_time, and hull the first and last day that it keeps.
	dates   dates
	hull    period
	sorting []sorting
	limit   int
}

// timeGrains lists the grains and parts at which metric_time is grouped, the finest grain first.
func (q *request) timeGrains() (all []string) {
	for _, g := range q.groups {
		if g.isMetricTime() {
			all = append(all, g.grain)
		}
	}
	return all
}

func (q *request) hasStart() bool { return q.hull.first > earliest }
func (q *request) hasEnd() bool   { return q.hull.last < latest }

func (w *world) someGrain() string {
	if w.hasSpine() && w.oneIn(4) {
		return pick(w.random, fiscalGrains...)
	}
	return pick(w.random, "day", "week", "week", "month", "month", "quarter", "year")
}

func (w *world) somePart() string {
	return "extract_" + pick(w.random, "year", "quarter", "month", "day", "dow", "doy")
}

func (w *world) newRequest() *request {
	q, filters := &request{hull: period{earliest, latest}}, object{}
	var metrics []*metric
	for _, i := range w.Perm(len(w.metrics))[:pick(w.random, 1, 1, 1, 2, 2, 3)] {
		metrics = append(metrics, w.metrics[i])
	}
	w.addGroups(q, tablesOf(metrics...))
	w.addDates(q, filters)
	w.addFilters(q, filters, tablesOf(metrics...))

	var columns []string
	for _, g := range q.groups {
		columns = append(columns, g.String())
	}
	for _, m := range metrics {
		o := output{metric: m}
		if m.isSum() && w.oneIn(5) { // comparisons over time are held to laws instead
			o.comparison = "share"
		}
		if n := len(q.groups); n > 0 && w.oneIn(10) {
			o.rank, o.per = 1+w.IntN(3), w.IntN(n)
			rank := object{pick(w.random, "top", "bottom"): o.rank}
			if rank["bottom"] != nil {
				o.rank = -o.rank
			}
			filters[o.String()] = rank
			if o.per > 0 {
				rank["per"] = columns[:o.per]
			}
		} else if w.oneIn(10) {
			filters[o.String()], o.threshold = w.someTest(func() any { return w.orNull(float64(w.IntN(5))) })
		}
		q.outputs, columns = append(q.outputs, o), append(columns, o.String())
	}
	var orderBy []string
	for _, i := range w.Perm(len(columns)) {
		if sign := pick(w.random, "", "-"); w.oneIn(5) {
			q.sorting = append(q.sorting, sorting{i, 1 - 2*len(sign)})
			orderBy = append(orderBy, sign+columns[i])
		}
	}
	q.arguments = object{"metrics": columns[len(q.groups):], "group_by": columns[:len(q.groups)], "filters": filters, "order_by": orderBy}
	if w.oneIn(8) {
		q.limit = 1 + w.IntN(8)
		q.arguments["limit"] = q.limit
	}
	return q
}

func (w *world) addGroups(q *request, tables []string) {
	if !w.oneIn(3) {
		grain := w.someGrain()
		q.groups = []group{{grain: grain}}
		if grain != "year" && !isFiscal(grain) && w.oneIn(10) {
			q.groups = append(q.groups, group{grain: "year"})
		}
	}
	if w.oneIn(10) {
		q.groups = append(q.groups, group{grain: w.somePart()})
	}
	all := dimensionsOf(tables...)
	for _, i := range w.Perm(len(all))[:pick(w.random, 0, 0, 1, 1, 2)] {
		g := group{dimension: all[i]}
		if g.isTime() {
			g.grain = pick(w.random, w.someGrain(), w.somePart())
		}
		q.groups = slices.Insert(q.groups, w.IntN(len(q.groups)+1), g)
	}
}

func (w *world) addDates(q *request, filters object) {
	if w.oneIn(3) && (q.timeGrains() != nil || w.oneIn(2)) {
		return
	}
	q.dates = w.someDates()
	filters["metric_time"+q.dates.suffix] = q.dates.value
	q.filters = append(q.filters, condition{onDay: q.dates.holds})
	for !q.dates.holds(q.hull.first) {
		q.hull.first++
	}
	for !q.dates.holds(q.hull.last) {
		q.hull.last--
	}
	if part := w.somePart(); w.oneIn(12) {
		value, test := w.someTest(func() any { return w.label(w.someDay(), part) })
		filters["metric_time__"+part] = value
		q.filters = append(q.filters, condition{onDay: func(d day) bool { return test(w.label(d, part)) }})
	}
}

func (w *world) addFilters(q *request, filters object, tables []string) {
	for _, d := range dimensionsOf(tables...) {
		switch {
		case d.table == "" || !w.oneIn(10):
		case d.isTime():
			dates := w.someDates()
			filters[d.name+dates.suffix] = dates.value
			q.filters = append(q.filters, condition{onRow: func(table string, r row, own day) bool {
				value, _ := w.read(d, table, r, own).(day)
				return dates.holds(value)
			}})
		default:
			value, test := w.someTest(func() any { return w.someValue(d) })
			filters[d.name], q.filters = value, append(q.filters, w.on(d, test))
		}
	}
	if slices.ContainsFunc(tables, func(table string) bool { return table != "sale" }) || !w.oneIn(5) {
		return
	}
	d := dimension{"line__channel", "line", "channel"}
	value, test := w.someTest(func() any { return w.someValue(d) })
	wanted := !w.oneIn(3)
	filters[d.name] = (object{"any": value})
	if !wanted {
		filters[d.name] = object{"not": filters[d.name]}
	}
	q.filters = append(q.filters, condition{onRow: func(_ string, sale row, _ day) bool {
		return wanted == slices.ContainsFunc(w.rows["line"], func(line row) bool { return line["sale"] == sale["sale"] && test(line[d.column]) })
	}})
}

// isSum reports whether a metric's values over groups add up to its total.
func (m *metric) isSum() bool {
	return m.kind == "simple" && m.measure.snapshot == "" && or(m.measure.fill, 0.0) == 0.0 &&
		slices.Contains([]string{"sum", "count", "sum_boolean"}, m.measure.agg)
}
