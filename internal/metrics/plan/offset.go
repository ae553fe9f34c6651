package plan

import (
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// This file plans dbt's offsets and cumulative windows, which MetricFlow defines day by day.

// shift leads from the rows' own time out to the answer's, one offset at a time. Rows are moved
// before they are grouped, so that any aggregate of them is right at any grain.
func (f *factSelect) shift(own timeExpr, offsets []query.Offset) {
	f.times = []timeExpr{own}
	for _, offset := range slices.Backward(offsets) {
		f.times = slices.Insert(f.times, 0, f.later(f.times[0], offset))
	}
	if slices.ContainsFunc(offsets, func(o query.Offset) bool { return o.ToStart }) {
		f.keepFirstDays()
	}
}

// later returns the time in the answer that reads a row's time.
func (f *factSelect) later(t timeExpr, offset query.Offset) timeExpr {
	if offset.Custom == nil && !offset.ReadsSpine() {
		return add(t, offset.Span)
	}
	read := f.truncate(t, f.rows.Grain).expr
	if offset.Custom == nil {
		spine, shown := f.spine()
		earlier := add(shown, offset.Span.Times(-1))
		if offset.ToStart {
			earlier = f.truncate(shown, offset.Span.Grain)
		}
		f.joinCalendar(sqlgen.InnerJoin, spine, equal(earlier.expr, read))
		return shown
	}
	periods := &sqlgen.Relation{Step: f.customPeriods(offset.Custom, offset.Span.Count), Alias: f.alias("period", "")}
	at := func(column string) *sqlgen.Expr { return sqlgen.Column(periods.Alias, column) }
	inPeriod := func(e *sqlgen.Expr) []*sqlgen.Expr {
		return []*sqlgen.Expr{sqlgen.Infix(e, ">=", at("starts")), sqlgen.Infix(e, "<", at("ends"))}
	}
	if offset.ToStart {
		f.joinCalendar(sqlgen.InnerJoin, periods, equal(at("starts"), read))
		spine, shown := f.spine()
		f.joinCalendar(sqlgen.InnerJoin, spine, inPeriod(shown.expr)...)
		return shown
	}
	moved := sqlgen.AddDays.Of(t.expr, sqlgen.DaysBetween.Of(at("starts"), at("later_starts")))
	on := append(inPeriod(t.expr), sqlgen.IsNotNull.Of(at("later_starts")))
	if offset.ReadsWholePeriod { // a longer period's last days count on the shorter one's last
		moved = sqlgen.Call("LEAST", moved, add(timeExpr{expr: at("later_ends")}, calendar.Span{Count: -1, Grain: calendar.Day}).expr)
	} else {
		on = append(on, sqlgen.Infix(moved, "<", at("later_ends")))
	}
	f.joinCalendar(sqlgen.InnerJoin, periods, on...)
	return timeExpr{moved, min(t.grain, calendar.Day)}
}

// customPeriods lists a custom grain's periods, each with the one that comes count periods later.
func (s *statement) customPeriods(custom *model.Custom, count int) string {
	return s.addCTE(s.once(sqlgen.KeyOf("periods", custom.Name, count), func() *step {
		table := scanTable(custom.Time.Value.Table, custom.Time.Value.Table.Source.Name)
		days := &step{Select: &sqlgen.Select{From: table.relation}, name: custom.Name + "_days"}
		day, label := s.wallClock(table.readField(custom.Time), custom.Time).expr, table.readField(custom.Value)
		start := s.export(days, "moment", day)
		opens := s.export(days, "opens", sqlgen.Differs.Of(label, sqlgen.Over(sqlgen.Call("LAG", label), nil, []*sqlgen.Expr{day})))
		last := timeExpr{expr: s.export(days, "last_moment", sqlgen.Over(sqlgen.Call("MAX", day), nil, nil))}
		ahead := func(n int) *sqlgen.Expr {
			return sqlgen.Over(sqlgen.Call("LEAD", start, sqlgen.Literal(n)), nil, []*sqlgen.Expr{start})
		}
		end := add(last, calendar.Span{Count: 1, Grain: custom.Time.Element.Grain}).expr
		return &step{name: custom.Name + "_periods", Select: &sqlgen.Select{
			Columns: []sqlgen.Output{
				{Expr: start, Name: "starts"}, {Expr: sqlgen.Coalesce(ahead(1), end), Name: "ends"},
				{Expr: ahead(count), Name: "later_starts"}, {Expr: sqlgen.Coalesce(ahead(count+1), end), Name: "later_ends"},
			},
			From: s.relation(days), Where: []*sqlgen.Expr{opens},
		}}
	}))
}

// keepFirstDays lets only the first day of each group read the start of its period. Otherwise a
// week would add that start up seven times.
func (f *factSelect) keepFirstDays() {
	shown, groups := f.times[0], f.rows.TimeGroups()
	var firsts []*sqlgen.Expr
	for _, group := range groups {
		switch {
		case group.Grain == f.rows.Grain:
			return
		case group.Custom != nil:
			firsts = append(firsts, sqlgen.In(shown.expr, sqlgen.FromStep(f.customPeriods(group.Custom, 1), "starts")))
		case group.Grain != 0:
			firsts = append(firsts, equal(f.truncate(shown, group.Grain).expr, shown.expr))
		}
	}
	if len(groups) == 0 {
		firsts = append(firsts, equal(shown.expr, sqlgen.Literal(f.rows.Dates.From)))
	}
	f.where(sqlgen.Or(firsts...))
}

// accumulate joins each period of the spine to the rows in its window, and then applies the offsets.
func (f *factSelect) accumulate() {
	rows, window := f.rows, f.rows.Window
	own := f.truncate(f.ownTime(query.Column{Field: *rows.Time}, rows.Grain), rows.Grain).expr
	spine, period := f.spine()
	var on []*sqlgen.Expr
	end := period
	if window.Span.Count != 0 && window.Span.Grain < calendar.Day && isZoned(*rows.Time) { // hours count as they pass
		zoned := sqlgen.Zoned.Of(period.expr, sqlgen.Literal(f.TimeZone))
		own, end = f.instant(*rows.Time, rows.Grain), timeExpr{expr: inUTC(zoned)}
		on = append(on, equal(sqlgen.Local.Of(zoned, sqlgen.Literal(f.TimeZone)), period.expr)) // not an hour that was skipped
	}
	on = append(on, sqlgen.Infix(own, "<=", end.expr))
	if window.Span.Count != 0 {
		on = append(on, sqlgen.Infix(own, ">", add(end, window.Span.Times(-1)).expr))
	}
	if window.ToDate != 0 {
		on = append(on, sqlgen.Infix(own, ">=", f.truncate(period, window.ToDate).expr))
	}
	f.joinCalendar(sqlgen.InnerJoin, spine, on...)
	if f.shift(period, rows.Offsets); len(rows.TimeGroups()) > 0 {
		return
	}
	// A filtered range has the value of its last day, and of the last day that this one reads.
	last := f.periods(rows, rows.Offsets, everyFilter)
	day := &step{Select: last.sel, name: "as_of"}
	for level := range len(rows.Offsets) + 1 {
		column := addColumn(day.Select, "moment", sqlgen.Aggregate(sqlgen.Max, last.times[level].expr, nil))
		f.where(equal(f.times[level].expr, sqlgen.FromStep(f.addCTE(day), column)))
	}
}

// readDates bounds the rows' own times that the answer's dates can read. It is a little wide: the
// exact test is on the moved time, and this one lets the scan skip the rest.
func (s *statement) readDates(rows *query.Rows) calendar.Range {
	dates := rows.Dates
	back := func(from, to calendar.Span) {
		if dates.HasStart() {
			dates.From = from.Times(-1).After(dates.From)
		}
		if dates.HasEnd() {
			dates.To = to.Times(-1).After(dates.To)
		}
	}
	for _, offset := range rows.Offsets {
		switch {
		case offset.Custom != nil:
			dates.From = calendar.Always.From
		case offset.ToStart:
			dates.From = offset.Span.Grain.Start(dates.From, s.WeekStart)
		default:
			back(offset.Span, offset.Span)
			if offset.Span.Grain >= calendar.Month { // a month's last days are clamped
				back(calendar.Span{}, calendar.Span{Count: -4, Grain: calendar.Day})
			}
		}
	}
	switch w := rows.Window; {
	case w == nil:
	case w.Span.Grain != 0:
		back(w.Span, calendar.Span{})
	case w.ToDate != 0:
		dates.From = w.ToDate.Start(dates.From, s.WeekStart)
	default:
		dates.From = calendar.Always.From
	}
	if isZoned(*rows.Time) { // the bounds are compared with instants, and are whole days so that they reach an index
		back(calendar.Span{Count: 2, Grain: calendar.Day}, calendar.Span{Count: -2, Grain: calendar.Day})
		dates.From, dates.To = calendar.Day.Start(dates.From, s.WeekStart), calendar.Day.Start(dates.To, s.WeekStart)
	}
	if grain := rows.Time.Element.Grain; grain > calendar.Day { // a row may be dated anywhere in its period
		back(calendar.Span{Count: 1, Grain: grain}, calendar.Span{Count: -1, Grain: grain})
	}
	return dates
}
