package query

import (
	"cmp"
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
)

// maxSeries bounds the periods that are generated where no time spine has them.
const maxSeries = 500_000

// resolveTimeline decides how finely the time of new rows is read, how their offsets and window apply,
// and where their periods come from. Dates are those that the frame's filters on metric_time let through.
func (b *binder) resolveTimeline(rows *Rows, dates calendar.Set, joinsToSpine bool) {
	if rows.Time == nil {
		return
	}
	isKnown := func(field model.Field) bool { return field.Element == rows.Time.Element }
	if rows.Time.Value != nil && !slices.ContainsFunc(b.uses.times, isKnown) {
		b.uses.times = append(b.uses.times, *rows.Time)
	}
	if rows.Grain = rows.Time.Element.Grain; !b.looksAtData() || b.err() != nil {
		return
	}
	b.fail(b.resolveWindow(rows))
	rows.Grain = b.fineness(rows, dates)
	needsSpine := rows.Window != nil || fillsPeriods(rows, joinsToSpine) || rows.Time.Value == nil
	for i := range rows.Offsets {
		b.fail(b.resolveOffset(rows, &rows.Offsets[i]))
		needsSpine = needsSpine || rows.Offsets[i].ReadsSpine()
	}
	if needsSpine && b.err() == nil {
		b.fail(b.resolveSpine(rows))
	}
}

func (b *binder) resolveWindow(rows *Rows) error {
	switch {
	case rows.Window == nil, len(rows.TimeGroups()) > 0, rows.Dates.HasEnd():
	case rows.Window.IsAllTime() && len(rows.Offsets) == 0:
		// The running total as of the last day is the plain total, whenever the range starts.
		hasStart := rows.Dates.HasStart()
		rows.Window, rows.Dates = nil, calendar.Always
		rows.Filters = slices.DeleteFunc(rows.Filters, func(f Filter) bool {
			return f.Origin == FromRequest && hasStart && f.ReadsOnlyTime()
		})
	default:
		return b.needsPeriod(rows, "runs over time")
	}
	return nil
}

func (b *binder) needsPeriod(rows *Rows, because string) error {
	return problem.Errorf(`%s %s, so it needs a period; group by a grain such as metric_time__%s, `+
		`or filter on metric_time, as in {"metric_time": "last month"}`, b.owner, because, max(calendar.Day, rows.Time.Element.Grain))
}

// fineness is the finest grain at which the request reads the rows' time.
func (b *binder) fineness(rows *Rows, dates calendar.Set) calendar.Grain {
	own := rows.Time.Element.Grain
	if rows.Window != nil {
		return own
	}
	grain := calendar.Day
	for _, e := range rows.children() {
		for c := range e.Slots[Column]() {
			if c.IsMetricTime && c.Suffix() != "" {
				grain = min(grain, c.Fineness())
			}
		}
	}
	for _, offset := range rows.Offsets {
		grain = min(grain, cmp.Or(offset.Span.Grain, calendar.Day))
	}
	for grain > own && !dates.Fits(b.unit(grain)) {
		grain--
	}
	return max(grain, own)
}

func (r *Resolver) unit(grain calendar.Grain) calendar.Unit {
	return calendar.Unit{Grain: grain, WeekStart: r.WeekStart}
}

func (b *binder) resolveOffset(rows *Rows, offset *Offset) error {
	groups, own, span := rows.TimeGroups(), rows.Time.Element.Grain, offset.Span.Basic()
	isUnbounded := !rows.Dates.HasEnd() && !slices.ContainsFunc(rows.Filters, Filter.ReadsTime)
	if len(groups) == 0 && !rows.Dates.HasStart() && (offset.ToStart || isUnbounded) {
		return b.needsPeriod(rows, "reads an earlier period")
	}
	if offset.ToStart && slices.ContainsFunc(groups, func(c Column) bool { return c.Part != "" }) &&
		!slices.ContainsFunc(groups, func(c Column) bool { return c.Grain == rows.Grain }) {
		return problem.Errorf("%s reads the start of a period, which a date part does not have; "+
			"group by a grain such as metric_time__day", b.owner)
	}
	unit := calendar.Span{Count: 1, Grain: own}.Basic()
	fitsData := span.Grain >= own
	if own > calendar.Day {
		fitsData = span.Grain == unit.Grain && span.Count%unit.Count == 0
	}
	if offset.Custom == nil && !fitsData {
		return problem.Errorf("%s looks back %s, but its data has one date for each %s; use whole %[3]ss", b.owner, offset.Span, own)
	}
	// Months and custom periods differ in length, so only groups of whole ones can read the whole earlier one.
	offset.ReadsWholePeriod = !slices.ContainsFunc(groups, func(c Column) bool {
		return c.Custom == nil && max(c.Grain, partGrains[c.Part]) < calendar.Month
	})
	if len(groups) == 0 { // day by day, a range would count 28 February for each of March's last days
		offset.ReadsWholePeriod = rows.Dates.To.After(calendar.Day.Next(rows.Dates.From))
	}
	return nil
}

// resolveSpine finds the periods: those of the time spine, run on to the ends of the data where it is shorter.
// With no spine they span the filtered range, and where that is open, the dates with data.
func (b *binder) resolveSpine(rows *Rows) error {
	spine, hasSpine := b.Spine(rows.Grain)
	if hasSpine && rows.Time.Value == nil { // a listing of dates
		rows.Spine = &spine
		return nil
	}
	times := b.uses.times
	if hasSpine {
		times = []model.Field{spine, *rows.Time}
	}
	covered := make([]calendar.Range, len(times))
	for i, field := range times {
		coverage, err := b.stats.Coverage(b.ctx, field.Value.Table, &field, Exact)
		if err != nil {
			return err
		}
		covered[i] = coverage.Dates
	}
	if rows.Series = calendar.NewSet(covered...).Hull(); hasSpine {
		return b.extendSpine(rows, spine, covered[0], covered[1])
	}
	start := rows.Dates.From
	for _, offset := range rows.Offsets {
		if start = offset.Span.Times(-1).After(start); !rows.Series.IsEmpty() {
			rows.Series.To = offset.Span.After(rows.Series.To)
		}
	}
	if rows.Dates.HasStart() {
		rows.Series.From = start
	}
	if rows.Dates.HasEnd() {
		rows.Series.To = rows.Dates.To
	}
	if rows.Time.Value == nil && (!rows.Series.HasStart() || rows.Series.IsEmpty()) {
		return problem.Errorf("the project has no time spine to list dates from; " +
			"filter on metric_time with a start and an end, or add a metric")
	}
	return b.checkSeries(rows)
}

// extendSpine uses the spine's own table if it spans the data. A series that would be too long is no loss
// where the spine has all the dates that the request reads.
func (b *binder) extendSpine(rows *Rows, spine model.Field, spanned, data calendar.Range) (err error) {
	read := rows.Dates
	if len(rows.Offsets) > 0 {
		read.From = calendar.Always.From
	}
	if !data.IsEmpty() && data.Within(spanned) != data {
		rows.Series = rows.Series.Within(read)
		needed := data.Within(read)
		if err = b.checkSeries(rows); err == nil || !needed.IsEmpty() && needed.Within(spanned) != needed {
			return err
		}
	}
	rows.Spine, rows.Series = &spine, calendar.Range{}
	return nil
}

func (b *binder) checkSeries(rows *Rows) error {
	if !rows.Series.HasStart() || rows.Series.IsEmpty() {
		rows.Series = rows.Grain.Period(calendar.Day.Start(b.now, b.WeekStart), b.WeekStart)
	}
	rows.Series.From = rows.Grain.Start(rows.Series.From, b.WeekStart)
	step := rows.Grain.Next(rows.Series.From).Sub(rows.Series.From).Seconds()
	if float64(rows.Series.To.Unix()-rows.Series.From.Unix())/step > maxSeries {
		return problem.Errorf("%s would need more than %d periods of one %s; filter on metric_time with a shorter range",
			b.owner, maxSeries, rows.Grain)
	}
	return nil
}
