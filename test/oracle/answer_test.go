package oracle

import (
	"cmp"
	"maps"
	"slices"
)

// key holds a row's groups.
type key [5]any

func compareKeys(a, b key) int { return slices.CompareFunc(a[:], b[:], order) }

// series has a metric's value for each of its groups.
type series struct {
	cells map[key]any
	fill  any
}

func (s series) at(k key) any { return or(s.cells[k], s.fill) }

// combine has a value for each group that either side has.
func combine(a, b series, f func(a, b any) any) series {
	cells := map[key]any{}
	for _, side := range []series{a, b} {
		for k := range side.cells {
			cells[k] = f(a.at(k), b.at(k))
		}
	}
	return series{cells: cells}
}

// evaluator answers one request by looking at every row for every day.
type evaluator struct {
	*world
	*request
}

// answer gives the rows that Cairn should.
func (e evaluator) answer() [][]any {
	var columns []series
	present := map[key]any{}
	for _, o := range e.outputs {
		s := e.output(o)
		columns = append(columns, s)
		maps.Copy(present, s.cells)
	}
	keys := slices.SortedFunc(maps.Keys(present), compareKeys)
	for i, o := range e.outputs {
		keys = slices.DeleteFunc(keys, func(k key) bool { return o.threshold != nil && !o.threshold(columns[i].at(k)) })
	}
	passing := slices.Clone(keys)
	for i, o := range e.outputs {
		keys = slices.DeleteFunc(keys, func(k key) bool { return o.rank != 0 && !o.leads(k, passing, columns[i]) })
	}
	var rows [][]any
	for _, k := range keys {
		values := slices.Clone(k[:len(e.groups)])
		for _, s := range columns {
			values = append(values, s.at(k))
		}
		rows = append(rows, values)
	}
	slices.SortStableFunc(rows, func(a, b []any) int {
		for _, s := range e.sorting {
			if c := directed(a[s.column], b[s.column], s.sign); c != 0 {
				return c
			}
		}
		return 0
	})
	return rows[:min(len(rows), cmp.Or(e.limit, len(rows)))]
}

// directed keeps missing values last in both directions.
func directed(a, b any, sign int) int {
	if a == nil || b == nil {
		return order(a, b)
	}
	return sign * order(a, b)
}

// leads reports whether few enough rows are ahead of one. Ties go to the group that sorts first.
func (o output) leads(k key, all []key, s series) bool {
	room := max(o.rank, -o.rank)
	for _, other := range all {
		if slices.Equal(other[:o.per], k[:o.per]) && cmp.Or(directed(s.at(other), s.at(k), -o.rank), compareKeys(other, k)) < 0 {
			room--
			if room == 0 {
				return false
			}
		}
	}
	return s.at(k) != nil
}

func (e evaluator) output(o output) series {
	path := []step{{filters: e.filters}}
	if o.comparison == "share" {
		return e.share(e.metric(o.metric, path))
	}
	return e.metric(o.metric, path)
}

func (e evaluator) share(s series) series {
	hasOthers := slices.ContainsFunc(e.groups, func(g group) bool { return g.grain == "" })
	periodOf := func(k key) key {
		for i, g := range e.groups {
			if g.grain == "" || !hasOthers {
				k[i] = nil
			}
		}
		return k
	}
	totals, cells := map[key]float64{}, map[key]any{}
	for k := range s.cells {
		totals[periodOf(k)] += or(s.at(k), 0.0).(float64)
	}
	for k := range s.cells {
		cells[k] = divide(s.at(k), totals[periodOf(k)])
	}
	return series{cells: cells}
}

// periodGrain is the finest grain at which metric_time is grouped, if any.
func (e evaluator) periodGrain() string {
	if all := e.timeGrains(); all != nil && !isPart(all[0]) {
		return all[0]
	}
	return ""
}

// metric evaluates a metric that the request reaches along a path.
func (e evaluator) metric(m *metric, path []step) series {
	if m.kind == "simple" {
		return e.newFact(m.measure, path).simple()
	}
	path = append(slices.Clip(path), step{filters: m.filters})
	switch m.kind {
	case "cumulative":
		return e.newFact(m.measure, path).cumulative(m)
	case "conversion":
		base := e.newFact(m.measure, path)
		return combine(base.conversions(m), base.simple(), func(converted, all any) any {
			if m.isRate {
				return divide(converted, all)
			}
			return converted
		})
	}
	var inputs [2]series
	for i, in := range m.inputs {
		inputs[i] = e.metric(in.metric, append(slices.Clip(path), step{filters: in.filters}, step{offset: in.offset}))
	}
	return combine(inputs[0], inputs[1], m.formula.value)
}
