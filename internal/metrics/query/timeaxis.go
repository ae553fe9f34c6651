package query

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/filter"
	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// timeAxis is one time dimension that a frame groups into periods or filters, as a metric's tables read it.
type timeAxis struct {
	// name has no period. isOwn is true for the metric's own time.
	name  string
	isOwn bool
	// fields holds the dimension once for each table, and grain is the coarsest that it has in any.
	fields []model.Field
	grain  calendar.Grain

	// groups holds the indexes of the groups that are its periods, the finest first. The next two match it.
	groups  []int
	periods []Period
	units   []calendar.Unit

	// filters are those that choose its dates, and named the units in which they do so.
	filters []condition
	named   []calendar.Unit
	dates   calendar.Set
}

// timeAxes finds the time dimensions of a frame. Weekdays, days of the month and hours choose no dates here:
// they are read from each period's own rows.
func (b *binder) timeAxes(f *frame, origins []*origin) (axes []*timeAxis) {
	var bound []*boundFrame
	for _, o := range origins {
		var one *boundFrame
		if b.try(func() { one = b.bind(f, o) }) {
			bound = append(bound, one)
		}
	}
	if bound == nil {
		return nil
	}
	byKey := map[sqlgen.Key]*timeAxis{}
	axisOf := func(termIn func(*boundFrame) term) *timeAxis {
		axis, key := &timeAxis{name: termIn(bound[0]).name, isOwn: true, dates: calendar.Set{calendar.Always}}, sqlgen.Key(0)
		for _, one := range bound {
			c := termIn(one).column()
			if !c.IsTime() || c.Value == nil {
				return nil
			}
			key, axis.isOwn, axis.grain = sqlgen.KeyOf(key, c), axis.isOwn && c.IsMetricTime, max(axis.grain, c.Element.Grain)
			axis.fields = append(axis.fields, model.Field{Name: c.Name, Element: c.Element, Value: c.Value})
		}
		if byKey[key] == nil {
			byKey[key], axes = axis, append(axes, axis)
		}
		return byKey[key]
	}
	for i, t := range bound[0].terms {
		period := t.period
		if period.Suffix() == "" {
			period.Grain = t.grain
		}
		if t.time == nil || b.unitOf(period).IsZero() {
			continue
		}
		if axis := axisOf(func(one *boundFrame) term { return one.terms[i] }); axis != nil {
			axis.addGroup(i, period, b.unitOf(period))
		}
	}
	for i, c := range f.filters {
		first := bound[0].filterAt(i)
		if first.time.time == nil || first.test == nil && b.unitOf(first.time.period).IsZero() {
			continue
		}
		if axis := axisOf(func(one *boundFrame) term { return one.filterAt(i).time }); axis != nil {
			b.addFilter(axis, c, first)
		}
	}
	return axes
}

func (a *timeAxis) addGroup(index int, period Period, unit calendar.Unit) {
	// Of two periods of one length, the one with a date as its label comes first.
	isFiner := func(other calendar.Unit) bool {
		return unit.TypicalDays() < other.TypicalDays()*0.95 || unit == other && period.Grain != 0
	}
	at := slices.IndexFunc(a.units, isFiner)
	if at < 0 {
		at = len(a.units)
	}
	a.groups, a.periods, a.units = slices.Insert(a.groups, at, index), slices.Insert(a.periods, at, period), slices.Insert(a.units, at, unit)
}

func (b *binder) addFilter(axis *timeAxis, c condition, bound boundFilter) {
	axis.filters = append(axis.filters, c)
	if bound.test != nil {
		axis.dates, axis.named = axis.dates.Within(bound.test.dates), append(axis.named, bound.test.units...)
		return
	}
	// A year, quarter or month by its number stands for the dates that have it, over the years with data.
	data, complete := b.extent(axis)
	years := calendar.Range{From: calendar.Year.Start(complete.AddDate(-100, 0, 0), 0), To: calendar.Year.Period(complete, 0).To}
	if data.From.After(years.From) {
		years.From = calendar.Year.Start(data.From, 0)
	}
	periods, _ := b.unitOf(bound.time.period).Touching(years, maxSeries)
	periods = slices.DeleteFunc(periods, func(period calendar.Range) bool {
		return !passesNumber(c.test, b.label(bound.time.period, period.From).(int64))
	})
	axis.dates = axis.dates.Within(calendar.NewSet(periods...))
}

// passesNumber reports whether a whole number passes a filter.
func passesNumber(c *filter.Condition, number int64) bool {
	order := func(value any) int {
		other, _ := strconv.ParseFloat(filter.Text(value), 64)
		return cmp.Compare(float64(number), other)
	}
	return (c.Values == nil || slices.ContainsFunc(c.Values, func(value any) bool { return value != nil && order(value) == 0 })) &&
		!slices.ContainsFunc(c.Bounds, func(bound filter.Bound) bool { return !bound.Passes(order(bound.Value)) }) &&
		(c.Any == nil || passesNumber(c.Any, number)) && (c.Not == nil || !passesNumber(c.Not, number))
}

// label is the value that a group has for the period that starts at t.
func (b *binder) label(p Period, t time.Time) any {
	switch {
	case p.Custom != nil:
		periods := b.unitOf(p).Custom
		if i := periods.Index(t); i >= 0 {
			return periods.Values[i]
		}
		return nil
	case p.Part == "year":
		return int64(t.Year())
	case p.Part == "quarter":
		return int64(t.Month()+2) / 3
	case p.Part == "month":
		return int64(t.Month())
	}
	return p.Grain.Start(t, b.WeekStart)
}

// withDates returns the frame with other dates on one axis. A per is computed over them too, if the
// request filters that axis. Templated SQL that reads metric_time reads it some way ahead.
func (f *frame) withDates(axis *timeAxis, dates calendar.Set, ahead calendar.Span) *frame {
	replace := func(filters []condition, always bool) (out []condition) {
		for _, c := range filters {
			if slices.Contains(axis.filters, c) {
				always = true
				continue
			}
			if c.sql != nil && axis.isOwn {
				c.sql = &templated{c.sql.Filter, c.sql.isDefinition, ahead}
			}
			out = append(out, c)
		}
		if always {
			out = append(out, condition{node: formula.Reference(axis.name), dates: &dates})
		}
		return out
	}
	return f.with(func(moved *frame) {
		moved.filters, moved.inherited = replace(f.filters, true), &inherited{filters: replace(f.inherited.filters, false)}
		if last := len(moved.inherited.filters) - 1; last >= 0 && moved.inherited.filters[last].dates == &dates {
			moved.filters[len(moved.filters)-1] = moved.inherited.filters[last]
		}
	})
}

// extent gives the dates that an axis has rows for, and the moment up to which its data is complete.
func (b *binder) extent(axis *timeAxis) (data calendar.Range, complete time.Time) {
	var covered []calendar.Range
	for _, field := range axis.fields {
		coverage, err := b.stats.Coverage(b.ctx, field.Value.Table, &field, Latest)
		b.fail(err)
		covered = append(covered, coverage.Dates)
	}
	complete, _ = b.completeUntil(axis.fields)
	return calendar.NewSet(covered...).Hull(), complete
}

// completeUntil finds the one moment up to which some tables' data is complete. It is never in the future.
// A table with rows on nearly every day ends at its last row. A sparse one says nothing by its last event:
// it ends with the other tables, or else when it was loaded. With no such sign, isKnown is false.
func (b *binder) completeUntil(fields []model.Field) (moment time.Time, isKnown bool) {
	var dense, loaded []time.Time
	grain := calendar.Hour
	for _, field := range fields {
		last, err := b.stats.LastTimes(b.ctx, field, calendar.Hour.Period(b.now, 0).To)
		b.fail(err)
		coverage, err := b.stats.Coverage(b.ctx, field.Value.Table, &field, Latest)
		b.fail(err)
		unit := b.unit(max(calendar.Day, field.Element.Grain))
		isMidnight := func(t time.Time) bool { return b.unit(calendar.Day).Starts(t) }
		hasHours := field.Value.Column.Kind() != schema.Date && unit.Grain == calendar.Day && !all(last, isMidnight)
		if !hasHours {
			grain = max(grain, unit.Grain)
		}
		if run := denseRun(last, unit); run != nil {
			dense = append(dense, b.endOfRun(run, unit, hasHours, coverage.LoadedAt))
		} else if !coverage.LoadedAt.IsZero() {
			if loaded = append(loaded, coverage.LoadedAt); len(last) > 0 && !hasHours && unit.At(last[0]).To.After(coverage.LoadedAt) {
				loaded[len(loaded)-1] = unit.At(last[0]).To
			}
		}
	}
	ends := dense
	if dense == nil {
		ends = loaded
	}
	return grain.Start(slices.MinFunc(append(ends, b.now), time.Time.Compare), b.WeekStart), len(ends) > 0
}

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// A table is dense when its last days with rows are at least this share of the days that they span.
// One that is filled on weekdays only still is.
const (
	denseShare = 0.6
	denseDays  = 28
	// maxStrays is how many last days may be ignored as mistyped, when they lie more than strayGap periods after the rest.
	maxStrays = 2
	strayGap  = 31
)

// denseRun returns the last times of a table's dense stretch, the latest first, or nil for a sparse table.
func denseRun(last []time.Time, unit calendar.Unit) []time.Time {
	periods := func(later, earlier time.Time) float64 {
		return float64(unit.At(later).From.Unix()-unit.At(earlier).From.Unix()) / 86400 / unit.TypicalDays()
	}
	for skip := 0; skip <= maxStrays && skip+1 < len(last); skip++ {
		run := last[skip:min(len(last), skip+denseDays)]
		isApart := skip == 0 || periods(last[skip-1], run[0]) > strayGap && len(run) == denseDays
		if isApart && float64(len(run)) >= denseShare*(periods(run[0], run[len(run)-1])+1) && len(run) > 2 {
			return run
		}
	}
	return nil
}

// endOfRun is the end of the last day, or of its last hour if the day looks unfinished: it is today, or it was
// loaded before it was over, or its rows stop earlier than those of the days before.
func (b *binder) endOfRun(run []time.Time, unit calendar.Unit, hasHours bool, loadedAt time.Time) time.Time {
	day := unit.At(run[0])
	stopsEarly := all(run[1:], func(t time.Time) bool { return t.Hour() > run[0].Hour() })
	if hasHours && (stopsEarly || day.Holds(b.now) || day.Holds(loadedAt) && loadedAt.After(run[0].Add(time.Minute))) {
		return calendar.Hour.Period(run[0], 0).To
	}
	return day.To
}
