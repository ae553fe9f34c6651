package query

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/filter"
	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

// dateFilter reads a filter on a time as a set of times, so that it reaches the scan as plain ranges.
type dateFilter struct {
	*binder
	name string
	// grain is the one that the filter names, and finest the one of the data.
	grain, finest calendar.Grain
	custom        *model.Custom
	// units has the unit of each period that was named, and meanings the dates of each relative one.
	units    []calendar.Unit
	meanings []string
	instants []instantBound
}

// instantBound is one end of a range, as an instant in UTC.
type instantBound struct {
	operator string
	instant  time.Time
}

func (b *binder) dateTest(subject *formula.Node, c *filter.Condition, t term) (*test, error) {
	d := &dateFilter{binder: b, name: subject.String(), custom: t.period.Custom, finest: t.grain}
	for _, target := range b.uses.columns[t.name] {
		d.finest = max(d.finest, target.column.Element.Grain)
	}
	d.grain = max(d.finest, t.period.Grain)
	dates, err := d.set(c)
	if err != nil {
		return nil, err
	}
	if d.meanings != nil && !subject.InFormula() {
		b.query.Filters[subject.Text+" dates"] = strings.Join(d.meanings, "; ")
	}
	result := &test{isDates: true, dates: dates, passesMissing: passesMissing(c)}
	if c.Not == nil && (len(c.Bounds) < 2 || d.custom != nil) { // a range between two bounds has a length of its own
		result.units = d.units
	}
	if t.period.Grain == calendar.Week {
		result.units = append(result.units, b.unit(calendar.Week))
	}
	if c.Not == nil && c.Any == nil {
		result.instants = d.instants
	}
	return result, nil
}

// checkDates refuses filters on one time that no date passes together.
func (b *binder) checkDates(filters []boundFilter) {
	passing := map[sqlgen.Key]calendar.Set{}
	for _, f := range filters {
		if f.test == nil || f.test.passesMissing || !f.time.column().IsMetricTime || b.top.filters[f.index].dates != nil && len(f.test.dates) == 0 {
			continue
		}
		dates, seen := passing[f.time.time.Key()]
		if !seen {
			dates = calendar.Set{calendar.Always}
		}
		if passing[f.time.time.Key()] = dates.Within(f.test.dates); len(passing[f.time.time.Key()]) == 0 {
			b.fail(problem.Errorf("no date passes the filter on %s and the other date filters; "+
				"send one period, or a range whose start is before its end", b.top.filters[f.index].node))
			return
		}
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
				more, err := d.period(filter.Text(value), "")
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
	ranges, err := d.period(text, bound.Op)
	if err != nil {
		return nil, err
	}
	if len(ranges) == 1 {
		passing := calendar.NewSet(d.exactly(text, bound.Op, boundRange(bound.Op, ranges[0])))
		if d.custom == nil {
			return passing, nil
		}
		periods, err := d.stats.Periods(d.ctx, d.custom)
		if err != nil {
			return nil, err
		}
		return passing.Within(calendar.NewSet(periods.Ranges...)), nil
	}
	// The value comes round again, as a quarter's number does, so values are compared rather than dates.
	periods, err := d.stats.Periods(d.ctx, d.custom)
	if err != nil {
		return nil, err
	}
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
	return calendar.NewSet(ranges...), nil
}

// exactly keeps a bound that is an instant exact where its wall-clock time comes twice. The range then
// takes in both passes, and the instant decides between them.
func (d *dateFilter) exactly(text, operator string, r calendar.Range) calendar.Range {
	instant, grain := calendar.ParseInstant(text)
	wall := calendar.WallClock(instant, d.Zone)
	if grain == 0 || d.finest >= calendar.Day {
		return r
	}
	for _, twice := range calendar.Repeated(calendar.Range{From: wall, To: wall.Add(1)}, d.Zone) {
		end := boundRange(operator, calendar.Range{From: instant, To: max(grain, d.grain).Next(instant)})
		if r = r.Hull(twice); end.HasStart() {
			d.instants = append(d.instants, instantBound{">=", end.From})
		} else {
			d.instants = append(d.instants, instantBound{"<", end.To})
		}
	}
	return r
}

// parse reads a period, or an instant as the project's clocks show it. On data with no hours, the ends of a day
// in any zone mean that day: clients write dates so.
func (d *dateFilter) parse(text, operator string) (time.Time, calendar.Grain) {
	start, grain := calendar.ParsePeriod(text)
	if instant, written := calendar.ParseInstant(text); written != 0 {
		start, grain = calendar.WallClock(instant, d.Zone), written
	}
	if clock := wholeDay.FindStringSubmatch(text); d.finest >= calendar.Day && clock != nil && grain != 0 &&
		(clock[2] == "00:00:00" || operator == "<=" || operator == ">") {
		return calendar.ParsePeriod(clock[1])
	}
	return start, grain
}

var wholeDay = regexp.MustCompile(`^\s*(\d{4}-\d\d-\d\d)[T ](00:00:00|23:59:59)(?:\.0+|\.9+)?(?:[^.\d]|$)`)

// period gives the times that one value means. The operator is empty unless the value is a bound.
func (d *dateFilter) period(text, operator string) ([]calendar.Range, error) {
	if relative, ok := calendar.ParseRelative(text); ok {
		dates, err := d.relative(text, relative)
		d.meanings = append(d.meanings, fmt.Sprintf("%s: %s", echo(text), dates))
		return []calendar.Range{dates}, err
	}
	if d.custom != nil {
		return d.customPeriod(text)
	}
	start, grain := d.parse(text, operator)
	switch {
	case grain == 0:
		return nil, d.notAPeriod(text)
	case grain >= d.grain:
	case grain <= calendar.Day && (d.grain == calendar.Week || d.grain.Start(start, d.WeekStart).Equal(start)):
		grain = d.grain // answers show a period as its first day
	case operator == "" || grain < d.finest:
		return nil, problem.Errorf("%q is shorter than a %s, the grain of %s; send a whole %[2]s%[4]s",
			echo(text), d.grain, echo(d.name), d.finer())
	}
	d.noteCalendar(grain)
	return []calendar.Range{grain.Period(start, d.WeekStart)}, nil
}

func (d *dateFilter) finer() string {
	if base, _ := d.splitPeriod(d.name); d.finest < d.grain {
		return ", or filter on " + echo(base)
	}
	return ""
}

func (d *dateFilter) notAPeriod(text string) error {
	hint := ""
	if customs := d.Customs(); customs != nil {
		hint = "; for a fiscal period filter on " + MetricTime + "__" + strings.Join(customs, " or "+MetricTime+"__")
	}
	return problem.Errorf(`%s takes a period, and %q is not one; send 2025, "2026-Q2", "2026-06", "2026-06-01", "last month", "last 30 days", `+
		`"year to date", or a range as {"gte": "2026-01", "lte": "2026-03"}%s`, echo(d.name), echo(text), hint)
}

func (d *dateFilter) customPeriod(text string) (ranges []calendar.Range, err error) {
	periods, err := d.stats.Periods(d.ctx, d.custom)
	if err != nil {
		return nil, err
	}
	var known []string
	for i, value := range periods.Values {
		known = append(known, ValueText(value))
		if strings.EqualFold(known[i], strings.TrimSpace(text)) {
			ranges = append(ranges, periods.Ranges[i])
		}
	}
	if ranges != nil {
		d.units = append(d.units, calendar.Unit{Custom: periods})
		return ranges, nil
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if len(known) > FewValues {
		known = append(problem.Nearest(text, known, 8), known[0]+" to "+known[len(known)-1])
	}
	return nil, problem.Errorf("%s has no value %q; use one of: %s", echo(d.name), echo(text), strings.Join(known, ", "))
}

func (d *dateFilter) relative(text string, relative calendar.Relative) (dates calendar.Range, err error) {
	grain := calendar.ParseGrain(relative.Unit)
	switch {
	case grain < calendar.Minute:
		dates, err = d.relativeCustom(text, relative)
	case d.custom != nil:
		return dates, problem.Errorf(`%q is a calendar period, and %s is not; send "this %s" or "last %[3]s", or filter on %s`,
			echo(text), echo(d.name), d.custom.Name, MetricTime)
	case grain < d.finest:
		return dates, problem.Errorf("%q does not fit the data, which has one date for each %s; send whole %[2]ss", echo(text), d.finest)
	default:
		dates = relative.In(grain, d.now, d.WeekStart)
		d.units = append(d.units, d.unit(grain))
		d.query.ReadsClock = d.query.ReadsClock || grain < calendar.Hour
		d.noteCalendar(grain)
	}
	if last := d.finest.Period(dates.To.Add(-1), d.WeekStart); err == nil && relative.ToDate && last.To.After(dates.To) {
		d.note("The data has one date for each %s, so %q takes in all of %s.", d.finest, echo(text), last)
	}
	return dates, err
}

func (d *dateFilter) relativeCustom(text string, relative calendar.Relative) (dates calendar.Range, err error) {
	for _, name := range d.Customs() {
		if relative.Unit != name && relative.Unit != name+"s" {
			continue
		}
		custom, _ := d.Custom(name)
		periods, err := d.stats.Periods(d.ctx, custom)
		if err != nil {
			return dates, err
		}
		dates, ok := relative.Among(periods.Ranges, d.now)
		if !ok {
			return dates, problem.Errorf("%q lies outside the project's calendar, which covers %s, and today is %s; "+
				"name the period by its value on %s__%s",
				echo(text), calendar.NewSet(periods.Ranges...).Hull(), d.now.Format(time.DateOnly), MetricTime, name)
		}
		d.units = append(d.units, calendar.Unit{Custom: periods})
		return dates, nil
	}
	return dates, d.notAPeriod(text)
}

// timeBounds reads MetricFlow's inclusive time bounds, widened to whole periods of the finest
// grain at which metric_time is grouped, or else of the data's.
func (b *binder) timeBounds() *calendar.Set {
	var grain, grouped calendar.Grain
	for _, target := range b.uses.columns[MetricTime] {
		grain = max(grain, target.column.Element.Grain)
	}
	for _, g := range b.readGroups() {
		if base, suffix := b.splitPeriod(g.name); base == MetricTime && calendar.ParseGrain(suffix) != 0 {
			grouped = min(cmp.Or(grouped, calendar.Year), calendar.ParseGrain(suffix))
		}
	}
	grain = cmp.Or(max(grain, grouped), calendar.Day)
	dates := calendar.Always
	for _, bound := range []struct{ op, text string }{{">=", b.request.Start}, {"<=", b.request.End}} {
		moment, written := (&dateFilter{binder: b, finest: grain}).parse(bound.text, bound.op)
		if written != 0 {
			period := written.Period(moment, b.WeekStart)
			period = grain.Period(period.From, b.WeekStart).Hull(grain.Period(period.To.Add(-1), b.WeekStart))
			dates = dates.Within(boundRange(bound.op, period))
		} else if bound.text != "" {
			b.fail(problem.Errorf("the time bound %q is not a time; write 2026-06-01 or 2026-06-01T10:00:00", echo(bound.text)))
		}
	}
	if dates.IsEmpty() {
		b.fail(problem.Errorf("the start time is after the end time; swap them"))
	}
	b.query.Filters["time range"] = dates.String()
	return new(calendar.NewSet(dates))
}
