package query

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/filter"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

// dateFilter reads a filter on a time dimension as a set of times, so that it reaches the scan as plain ranges.
type dateFilter struct {
	*binder
	name string
	// grain is the one that the filter names, and finest the one of the data.
	grain, finest calendar.Grain
	custom        *model.Custom
	// steps has the length of each period that was named, and meanings the dates of each relative one.
	steps    []calendar.Span
	meanings []string
}

func (b *binder) timeTest(name string, c *filter.Condition, targets []target) (predicate, error) {
	d := &dateFilter{binder: b, name: name, custom: targets[0].column.Custom}
	for _, t := range targets {
		d.finest = max(d.finest, t.column.Element.Grain)
		d.grain = max(d.finest, t.column.Grain)
	}
	dates, err := d.set(c)
	if err != nil {
		return nil, err
	}
	if d.meanings != nil {
		b.Filters[name+" dates"] = strings.Join(d.meanings, "; ")
	}
	if !slices.ContainsFunc(targets, func(t target) bool { return !t.column.Axis || t.through != nil }) {
		b.needsDate = b.needsDate || !passesMissing(c)
		narrower := b.dates.Within(dates)
		if slices.Equal(narrower, dates) && len(d.steps) > 0 && c.Not == nil && (len(c.Bounds) < 2 || d.steps[0].Custom != "") {
			b.step = d.steps[0] // a range between two bounds has a length of its own
		} else if !slices.Equal(narrower, b.dates) {
			b.step = calendar.Span{}
		}
		b.dates = narrower
		if len(narrower) == 0 {
			return nil, problem.Errorf("no date passes the filter on %s and the other date filters; send one period, or a range whose start is before its end", shown(name))
		}
	}
	if passesMissing(c) {
		return func(value string) string { return sqlgen.Or([]string{b.within(dates)(value), value + " IS NULL"}) }, nil
	}
	return b.within(dates), nil
}

// Bounds gives the conditions under which a time lies in a range.
func Bounds(dialect *sqlgen.Dialect, value string, r calendar.Range) (conditions []string) {
	if r.HasStart() {
		conditions = append(conditions, value+" >= "+dialect.Bound(r.From))
	}
	if r.HasEnd() {
		conditions = append(conditions, value+" < "+dialect.Bound(r.To))
	}
	return conditions
}

func (b *binder) within(dates calendar.Set) predicate {
	return func(value string) string {
		var options []string
		for _, r := range dates {
			options = append(options, cmp.Or(strings.Join(Bounds(b.Dialect, value, r), " AND "), value+" IS NOT NULL"))
		}
		return sqlgen.Or(options)
	}
}

func (d *dateFilter) set(c *filter.Condition) (calendar.Set, error) {
	dates := calendar.Set{calendar.Always}
	if c.Contains != "" {
		return nil, d.notAPeriod("contains " + c.Contains)
	}
	if c.Values != nil {
		var ranges []calendar.Range
		for _, value := range c.Values {
			if value != nil {
				more, err := d.period(filter.Text(value), false)
				if err != nil {
					return nil, err
				}
				ranges = append(ranges, more...)
			}
		}
		dates = calendar.NewSet(ranges...)
	}
	for _, bound := range c.Bounds {
		passing, err := d.bound(bound)
		if err != nil {
			return nil, err
		}
		dates = dates.Within(passing)
	}
	for _, inner := range []*filter.Condition{c.Any, c.Not} {
		if inner == nil {
			continue
		}
		more, err := d.set(inner)
		if err != nil {
			return nil, err
		} else if inner == c.Not {
			more = more.Complement()
		}
		dates = dates.Within(more)
	}
	return dates, nil
}

// boundRange is what lies on one side of a period: "lte" includes all of it, and "gt" starts after it.
func boundRange(op string, period calendar.Range) calendar.Range {
	r := calendar.Always
	switch op {
	case ">":
		r.From = period.To
	case ">=":
		r.From = period.From
	case "<":
		r.To = period.From
	default:
		r.To = period.To
	}
	return r
}

func (d *dateFilter) bound(bound filter.Bound) (calendar.Set, error) {
	text := filter.Text(bound.Value)
	ranges, err := d.period(text, true)
	if err != nil {
		return nil, err
	}
	if len(ranges) == 1 {
		passing := calendar.NewSet(boundRange(bound.Op, ranges[0]))
		if d.custom == nil {
			return passing, nil
		}
		periods, err := d.Periods(d.ctx, d.data, d.custom)
		return passing.Within(calendar.NewSet(periods.Ranges...)), err
	}
	// The value comes round again, as a quarter's number does, so values are compared rather than dates.
	periods, err := d.Periods(d.ctx, d.data, d.custom)
	ranges = nil
	for i, value := range periods.Values {
		order := strings.Compare(ValueText(value), text)
		if number, ok := value.(int64); ok {
			limit, _ := strconv.ParseInt(text, 10, 64)
			order = cmp.Compare(number, limit)
		}
		if bound.Passes(order) {
			ranges = append(ranges, periods.Ranges[i])
		}
	}
	return calendar.NewSet(ranges...), err
}

// period gives the times that one value means.
func (d *dateFilter) period(text string, isBound bool) ([]calendar.Range, error) {
	if relative, ok := calendar.ParseRelative(text); ok {
		dates, err := d.relative(text, relative)
		d.meanings = append(d.meanings, fmt.Sprintf("%s: %s", shown(text), dates))
		return []calendar.Range{dates}, err
	}
	if d.custom != nil {
		return d.customPeriod(text)
	}
	start, grain := calendar.ParsePeriod(text)
	switch {
	case grain == 0:
		return nil, d.notAPeriod(text)
	case grain >= d.grain:
	case grain <= calendar.Day && (d.grain == calendar.Week || d.grain.Start(start, d.WeekStart).Equal(start)):
		grain = d.grain // answers show a period as its first day
	case !isBound || grain < d.finest:
		return nil, problem.Errorf("%q is shorter than a %s, the grain of %s; send a whole %[2]s%[4]s", shown(text), d.grain, shown(d.name), d.finer())
	}
	d.noteCalendar(grain)
	return []calendar.Range{grain.Period(start, d.WeekStart)}, nil
}

func (d *dateFilter) finer() string {
	if base, _ := d.splitGrain(d.name); d.finest < d.grain {
		return ", or filter on " + shown(base)
	}
	return ""
}

func (d *dateFilter) notAPeriod(text string) error {
	hint := ""
	if customs := d.Customs(); customs != nil {
		hint = "; for a fiscal period filter on " + MetricTime + "__" + strings.Join(customs, " or "+MetricTime+"__")
	}
	return problem.Errorf(`%s takes a period, and %q is not one; send 2025, "2026-Q2", "2026-06", "2026-06-01", "last month", "last 30 days", `+
		`"year to date", or a range as {"gte": "2026-01", "lte": "2026-03"}%s`, shown(d.name), shown(text), hint)
}

func (d *dateFilter) customPeriod(text string) (ranges []calendar.Range, err error) {
	periods, err := d.Periods(d.ctx, d.data, d.custom)
	var known []string
	for i, value := range periods.Values {
		known = append(known, ValueText(value))
		if strings.EqualFold(known[i], strings.TrimSpace(text)) {
			ranges = append(ranges, periods.Ranges[i])
		}
	}
	if ranges != nil || err != nil {
		d.steps = append(d.steps, calendar.Span{Count: 1, Custom: d.custom.Name})
		return ranges, err
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if len(known) > FewValues {
		known = append(problem.Nearest(text, known, 8), known[0]+" to "+known[len(known)-1])
	}
	return nil, problem.Errorf("%s has no value %q; use one of: %s", shown(d.name), shown(text), strings.Join(known, ", "))
}

func (d *dateFilter) relative(text string, relative calendar.Relative) (dates calendar.Range, err error) {
	if grain := calendar.ParseGrain(relative.Unit); grain >= calendar.Day {
		if d.custom != nil {
			return dates, problem.Errorf(`%q is a calendar period, and %s is not; send "this %s" or "last %[3]s", or filter on %s`,
				shown(text), shown(d.name), d.custom.Name, MetricTime)
		}
		dates = relative.In(grain, d.today, d.WeekStart)
		if grain < d.finest || !d.finest.Start(dates.From, d.WeekStart).Equal(dates.From) {
			return dates, problem.Errorf("%q does not fit the data, which has one date for each %s; send whole %[2]ss", shown(text), d.finest)
		}
		d.steps = append(d.steps, calendar.Span{Count: relative.Count, Grain: grain})
		d.noteCalendar(grain)
		return dates, nil
	}
	for _, name := range d.Customs() {
		if relative.Unit != name && relative.Unit != name+"s" {
			continue
		}
		custom, _ := d.Custom(name)
		periods, err := d.Periods(d.ctx, d.data, custom)
		dates, ok := relative.Among(periods.Ranges, d.today)
		if err == nil && !ok {
			err = problem.Errorf("%q lies outside the project's calendar, which covers %s, and today is %s; name the period by its value on %s__%s",
				shown(text), calendar.NewSet(periods.Ranges...).Hull(), ValueText(d.today), MetricTime, name)
		}
		d.steps = append(d.steps, calendar.Span{Count: relative.Count, Custom: name})
		return dates, err
	}
	return dates, d.notAPeriod(text)
}

// bindBounds applies MetricFlow's inclusive time bounds, widened to whole periods of the finest
// grain at which metric_time is grouped, or else of the data's.
func (b *binder) bindBounds(start, end string) error {
	if start+end == "" {
		return nil
	}
	columns, err := b.columns(MetricTime)
	if err != nil || len(columns) == 0 {
		return err
	}
	var grain, grouped calendar.Grain
	for _, c := range columns {
		grain = max(grain, c.Element.Grain)
	}
	for _, c := range b.Groups {
		if strings.HasPrefix(c.As, MetricTime+"__") && c.Grain != 0 {
			grouped = min(cmp.Or(grouped, c.Grain), c.Grain)
		}
	}
	grain = max(grain, grouped)
	dates := calendar.Always
	for _, bound := range []struct{ op, text string }{{">=", start}, {"<=", end}} {
		moment, written := calendar.ParsePeriod(strings.TrimSuffix(bound.text, "Z"))
		if written != 0 {
			period := written.Period(moment, b.WeekStart)
			period = grain.Period(period.From, b.WeekStart).Hull(grain.Period(period.To.Add(-1), b.WeekStart))
			dates = dates.Within(boundRange(bound.op, period))
		} else if bound.text != "" {
			return problem.Errorf("the time bound %q is not a time; write 2026-06-01 or 2026-06-01T10:00:00", shown(bound.text))
		}
	}
	b.dates = b.dates.Within(calendar.NewSet(dates))
	if len(b.dates) == 0 {
		return problem.Errorf("the start time is after the end time; swap them")
	}
	b.Filters["time range"], b.needsDate = dates.String(), true
	for i, f := range b.Facts {
		f.Filters = append(f.Filters, onColumn(columns[i], b.within(calendar.Set{dates})))
	}
	return nil
}
