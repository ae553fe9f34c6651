package query

import (
	"cmp"
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/problem"
)

// longestSeries bounds the periods that are generated for a project with no time spine.
const longestSeries = 500_000

// settleTime decides, for each fact, how finely its time is read, how its offsets and window apply,
// and where its periods come from.
func (b *binder) settleTime() error {
	for _, f := range b.Facts {
		if f.Time == nil {
			continue
		}
		f.Dates, f.NeedsDate = b.dates.Hull(), b.needsDate
		if err := b.settleWindow(f); err != nil {
			return err
		}
		f.Grain = b.fineness(f)
		needsSpine := f.Window != nil || f.FillsPeriods() || f == b.Listing
		for _, shift := range f.Shifts {
			if err := b.settleShift(f, shift); err != nil {
				return err
			}
			needsSpine = needsSpine || shift.ReadsSpine()
		}
		if spine, ok := b.Spine(f.Grain); ok {
			f.Spine = &spine
		} else if needsSpine {
			if err := b.settleSeries(f); err != nil {
				return err
			}
		}
	}
	return nil
}

// ReadsSpine reports whether the shift goes from each output period back to the one that it reads,
// rather than from each row forward.
func (s *Shift) ReadsSpine() bool {
	return s.ToStart || !s.Whole && s.Span.Basic().Grain == calendar.Month
}

func (b *binder) settleWindow(f *Fact) error {
	switch {
	case f.Window == nil, len(f.TimeGroups()) > 0, f.Dates.HasEnd():
	case f.Window.IsAllTime() && len(f.Shifts) == 0:
		// The running total as of the last day is the plain total, whenever the range starts.
		f.Window, f.Dates = nil, calendar.Always
		f.Filters = slices.DeleteFunc(f.Filters, func(filter Filter) bool {
			return filter.Origin == FromRequest && b.dates.Hull().HasStart() && filter.ReadsOnlyTime()
		})
	default:
		return b.needsPeriod(f, "runs over time")
	}
	return nil
}

func (b *binder) needsPeriod(f *Fact, because string) error {
	return problem.Errorf(`%s %s, so it needs a period; group by a grain such as metric_time__%s, or filter on metric_time, as in {"metric_time": "last month"}`,
		b.owner(f), because, max(calendar.Day, f.Time.Element.Grain))
}

// fineness is the finest grain at which the request reads a fact's time.
func (b *binder) fineness(f *Fact) calendar.Grain {
	own := f.Time.Element.Grain
	if f.Window != nil {
		return own
	}
	grain := calendar.Day
	columns := f.TimeGroups()
	for _, filter := range f.Filters {
		for _, operand := range filter.Operands {
			if operand.Column.Axis && operand.Column.Key() != (Column{Field: *f.Time}).Key() {
				columns = append(columns, operand.Column)
			}
		}
	}
	for _, c := range columns {
		grain = min(grain, c.fineness())
	}
	for _, shift := range f.Shifts {
		grain = min(grain, cmp.Or(shift.Span.Grain, calendar.Day))
	}
	for grain > own && !b.fits(grain) {
		grain--
	}
	return max(grain, own)
}

// fits reports whether the filtered dates are whole periods of a grain.
func (b *binder) fits(grain calendar.Grain) bool {
	return !slices.ContainsFunc(b.dates, func(r calendar.Range) bool {
		return r.HasStart() && !grain.Start(r.From, b.WeekStart).Equal(r.From) || r.HasEnd() && !grain.Start(r.To, b.WeekStart).Equal(r.To)
	})
}

func (b *binder) settleShift(f *Fact, shift *Shift) error {
	groups, own, span := f.TimeGroups(), f.Time.Element.Grain, shift.Span.Basic()
	if len(groups) == 0 && !f.Dates.HasStart() && (shift.ToStart || !f.Dates.HasEnd() && !slices.ContainsFunc(f.Filters, Filter.ReadsTime)) {
		return b.needsPeriod(f, "reads an earlier period")
	}
	if shift.ToStart && slices.ContainsFunc(groups, func(c Column) bool { return c.Part != "" }) &&
		!slices.ContainsFunc(groups, func(c Column) bool { return c.Grain == f.Grain }) {
		return problem.Errorf("%s reads the start of a period, which a date part does not have; group by a grain such as metric_time__day", b.owner(f))
	}
	unit := calendar.Span{Count: 1, Grain: own}.Basic()
	if shift.Custom == nil && (span.Grain < own && own <= calendar.Day || own > calendar.Day && (span.Grain != unit.Grain || span.Count%unit.Count != 0)) {
		return problem.Errorf("%s looks back %s, but its data has one date for each %s; use whole %[3]ss", b.owner(f), shift.Span, own)
	}
	// Months and custom periods differ in length, so only groups of whole ones can read the whole earlier one.
	shift.Whole = !slices.ContainsFunc(groups, func(c Column) bool { return c.Custom == nil && max(c.Grain, partGrains[c.Part]) < calendar.Month })
	if len(groups) == 0 { // day by day, a range would count 28 February for each of March's last days
		shift.Whole = f.Dates.To.After(calendar.Day.Next(f.Dates.From))
	}
	return nil
}

// settleSeries spans the periods of a project with no time spine: the filtered range, and where
// that is open, the dates with data.
func (b *binder) settleSeries(f *Fact) error {
	var covered []calendar.Range
	for _, other := range b.Facts {
		if other.Measure != nil && other.Time != nil {
			coverage, err := b.Coverage(b.ctx, b.data, other, Exact)
			if err != nil {
				return err
			}
			covered = append(covered, coverage.Dates)
		}
	}
	f.Series = calendar.NewSet(covered...).Hull()
	start := f.Dates.From
	for _, shift := range f.Shifts {
		start = shift.Span.Times(-1).After(start)
		if !f.Series.IsEmpty() {
			f.Series.To = shift.Span.After(f.Series.To)
		}
	}
	if f.Dates.HasStart() {
		f.Series.From = start
	}
	if f.Dates.HasEnd() {
		f.Series.To = f.Dates.To
	}
	if !f.Series.HasStart() || f.Series.IsEmpty() {
		if f == b.Listing {
			return problem.Errorf("the project has no time spine to list dates from; filter on metric_time with a start and an end, or add a metric")
		}
		f.Series = f.Grain.Period(b.today, b.WeekStart)
	}
	f.Series.From = f.Grain.Start(f.Series.From, b.WeekStart)
	if step := f.Grain.Next(f.Series.From).Sub(f.Series.From).Seconds(); float64(f.Series.To.Unix()-f.Series.From.Unix())/step > longestSeries {
		return problem.Errorf("%s would need more than %d periods of one %s; filter on metric_time with a shorter range", b.owner(f), longestSeries, f.Grain)
	}
	return nil
}
