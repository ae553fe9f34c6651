package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// condition is a filter of a definition or a request. It tests either metric_time or a row.
type condition struct {
	template string
	onDay    func(day) bool
	onRow    func(table string, r row, own day) bool
	// reads names the dimensions, when it reads nothing else. With dropsEmpty, it fails where they are all missing.
	reads      []string
	dropsEmpty bool
}

func (w *world) on(d dimension, test func(any) bool) condition {
	return condition{reads: []string{d.name}, dropsEmpty: !test(nil), onRow: func(table string, r row, own day) bool { return test(w.read(d, table, r, own)) }}
}

func templates(conditions []condition) (all []string) {
	for _, c := range conditions {
		all = append(all, c.template)
	}
	return all
}

// order compares two values of one column. A missing one is last.
func order(a, b any) int {
	switch {
	case a == b:
		return 0
	case a == nil:
		return 1
	case b == nil:
		return -1
	}
	if number, ok := a.(float64); ok {
		return cmp.Compare(number, b.(float64))
	}
	return cmp.Compare(a.(string), b.(string))
}

// someValue is one that the dimension has, or nil.
func (w *world) someValue(d dimension) any {
	if rows := w.rows[d.table]; rows != nil {
		return pick(w.random, rows...)[d.column]
	}
	return nil
}

func (w *world) someCategory(tables []string) dimension {
	return pick(w.random, slices.DeleteFunc(dimensionsOf(tables...), func(d dimension) bool { return d.isTime() || d.table == "" })...)
}

// someDefinitions returns the filters of a metric or an input: mostly none.
func (w *world) someDefinitions(tables []string) (filters []condition) {
	for w.oneIn(4) {
		filters = append(filters, w.someDefinition(tables))
	}
	return filters
}

func (w *world) someDefinition(tables []string) condition {
	simple := func() condition {
		d := w.someCategory(tables)
		value, equal := w.someValue(d), w.oneIn(3)
		c := w.on(d, func(v any) bool { return (v == value) == equal && (v != nil || value == nil) })
		operator := map[bool]string{true: "=", false: "<>"}[equal]
		if value == nil {
			operator = map[bool]string{true: "IS", false: "IS NOT"}[equal]
		}
		c.template = fmt.Sprintf("{{ Dimension('%s') }} %s %s", d.name, operator, literal(value))
		return c
	}
	switch kind := w.IntN(6); {
	case kind == 0:
		a, b := simple(), simple()
		return condition{
			template: a.template + " OR " + b.template, reads: slices.Concat(a.reads, b.reads), dropsEmpty: a.dropsEmpty && b.dropsEmpty,
			onRow: func(table string, r row, own day) bool { return a.onRow(table, r, own) || b.onRow(table, r, own) },
		}
	case kind == 1:
		from, grain := w.someDay(), pick(w.random, "day", "week", "month")
		return condition{
			template: fmt.Sprintf("{{ TimeDimension('metric_time', '%s') }} >= '%s'", grain, from),
			onDay:    func(d day) bool { return d != noDay && w.period(d, grain).first >= from },
		}
	case kind == 2 && w.metrics != nil && !slices.Contains(tables, "line"):
		if m := pick(w.random, w.metrics...); m.kind == "simple" {
			return w.byMetric(m)
		}
	}
	return simple()
}

// byMetric keeps the customers whose value of a metric, over all time, is above a number.
func (w *world) byMetric(m *metric) condition {
	customer, least := dimensionsOf()[0], float64(w.IntN(4))
	values := evaluator{w, &request{groups: []group{{dimension: customer}}}}.metric(m, nil)
	return condition{
		template: fmt.Sprintf("{{ Metric('%s', group_by=['customer']) }} > %v", m.name, least),
		onRow: func(_ string, r row, _ day) bool {
			_, known := values.cells[key{r["customer"]}]
			value, _ := values.at(key{r["customer"]}).(float64)
			return r["customer"] != nil && known && value > least
		},
	}
}

// someTest returns a value of the filter grammar, and what it keeps.
func (w *world) someTest(some func() any) (any, func(any) bool) {
	a, b := some(), some()
	text, isText := a.(string)
	switch kind := w.IntN(7); {
	case kind == 0:
		return []any{a, b}, func(v any) bool { return v == a || v == b }
	case kind <= 2:
		inner, test := w.someTest(some)
		if strings.Count(encode(inner), "{") > 5 { // with "not any" around it, one more would pass the limit on nesting
			return inner, test
		}
		return object{"not": inner}, func(v any) bool { return !test(v) }
	case kind == 3 && isText:
		part := strings.ToLower(text[1:3])
		return object{"contains": part}, func(v any) bool { return v != nil && strings.Contains(strings.ToLower(v.(string)), part) }
	case kind == 4 && isText:
		return strings.ToUpper(text), func(v any) bool { return v == a }
	case kind <= 5 && a != nil:
		operator := pick(w.random, "gt", "gte", "lt", "lte")
		passing := map[string][]int{"gt": {1}, "gte": {0, 1}, "lt": {-1}, "lte": {-1, 0}}[operator]
		return object{operator: a}, func(v any) bool { return v != nil && slices.Contains(passing, order(v, a)) }
	}
	return a, func(v any) bool { return v == a }
}

// dates is a filter on a time dimension.
type dates struct {
	// suffix follows the dimension's name.
	suffix string
	value  any
	holds  func(day) bool
	// step is the length of the one period that it names, if it does.
	step span
}

// somePeriod names a calendar period or a relative one.
func (w *world) somePeriod() (text string, p period, step span) {
	grain := pick(w.random, "day", "day", "month", "month", "quarter", "year")
	if !w.oneIn(4) {
		p = w.period(w.someDay(), grain)
		t := p.first.time()
		return map[string]string{
			"day": t.Format(time.DateOnly), "month": t.Format("2006-01"), "year": t.Format("2006"),
			"quarter": fmt.Sprintf("%d-Q%d", t.Year(), (t.Month()+2)/3),
		}[grain], p, span{}
	}
	grain = pick(w.random, grains...)
	now, count := w.period(today, grain), 1+w.IntN(2)
	switch kind := w.IntN(3); {
	case kind == 0:
		return "this " + grain, now, span{1, grain}
	case kind == 1 && grain != "day":
		return grain + " to date", period{now.first, today}, span{1, grain}
	}
	return fmt.Sprintf("last %d %ss", count, grain), period{now.first.plus(span{-count, grain}), now.first - 1}, span{count, grain}
}

func (w *world) someDates() dates {
	a, p, step := w.somePeriod()
	b, q, _ := w.somePeriod()
	if q.last < p.first {
		a, p, b, q = b, q, a, p
		return dates{value: object{"gte": a, "lte": b}, holds: period{p.first, q.last}.holds}
	}
	switch kind := w.IntN(10); {
	case kind == 0:
		return dates{value: []any{a, b}, holds: func(d day) bool { return p.holds(d) || q.holds(d) }}
	case kind == 1:
		return dates{value: object{"not": a}, holds: func(d day) bool { return !p.holds(d) }}
	case kind == 2:
		return dates{value: object{"gt": a}, holds: func(d day) bool { return d > p.last }}
	case kind == 3:
		return dates{value: object{"lt": a}, holds: func(d day) bool { return d != noDay && d < p.first }}
	case kind == 4:
		return dates{value: object{"not": object{"lt": a}}, holds: func(d day) bool { return d == noDay || d >= p.first }}
	case kind == 5:
		d := w.someDay()
		return dates{suffix: "__week", value: d.String(), holds: w.period(d, "week").holds}
	case kind <= 7 && w.hasSpine():
		d, grain := w.someDay(), pick(w.random, fiscalGrains...)
		return dates{"__" + grain, w.label(d, grain), w.period(d, grain).holds, span{1, grain}}
	}
	return dates{value: a, holds: p.holds, step: step}
}
