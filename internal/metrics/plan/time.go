package plan

import (
	"cmp"
	"strconv"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// timeExpr is a wall-clock time, and the grain that it is known to be truncated to, if any.
type timeExpr struct {
	expr  *sqlgen.Expr
	grain calendar.Grain
}

func timestamp(t time.Time) *sqlgen.Expr { return sqlgen.Cast(sqlgen.Literal(t), "TIMESTAMP") }

func inUTC(zoned *sqlgen.Expr) *sqlgen.Expr { return sqlgen.Local.Of(zoned, sqlgen.Literal("UTC")) }

// wallClock reads a time dimension's value in the project's zone.
func (s *statement) wallClock(e *sqlgen.Expr, f model.Field) timeExpr {
	switch f.Value.Column.Kind() {
	case schema.Date:
		return timeExpr{e, calendar.Day}
	case schema.Timestamp:
		return timeExpr{expr: e}
	case schema.Zoned:
		return timeExpr{expr: sqlgen.Local.Of(e, sqlgen.Literal(s.TimeZone))}
	}
	return timeExpr{expr: sqlgen.Cast(e, "TIMESTAMP")} // the session's zone is the project's
}

// truncate gives the start of the period that holds a time.
func (s *statement) truncate(t timeExpr, grain calendar.Grain) timeExpr {
	if grain <= calendar.Microsecond || grain == t.grain || grain <= min(t.grain, calendar.Day) {
		return t
	}
	unit := sqlgen.Raw(grain.String())
	if grain == calendar.Week && s.WeekStart != time.Monday { // engines start their weeks on Monday
		days := calendar.Span{Count: int(8-s.WeekStart) % 7, Grain: calendar.Day}
		monday := timeExpr{sqlgen.Truncate.Of(unit, add(t, days).expr), grain}
		return timeExpr{add(monday, days.Times(-1)).expr, grain}
	}
	return timeExpr{sqlgen.Truncate.Of(unit, t.expr), grain}
}

// add moves a time by a standard span, clamped to the month's end.
func add(t timeExpr, span calendar.Span) timeExpr {
	span, sign := span.Basic(), "+"
	if span.Count < 0 {
		span, sign = span.Times(-1), "-"
	}
	moved := sqlgen.Add.Of(t.expr, sqlgen.Raw(sign), sqlgen.Raw(strconv.Itoa(span.Count)), sqlgen.Raw(span.Grain.String()))
	return timeExpr{moved, min(t.grain, span.Grain, calendar.Day)}
}

// ownTime reads a time dimension of the rows, before any offset. Whoever reads it needs no finer grain than
// the one given, or the one that the column itself asks for.
func (f *factSelect) ownTime(c query.Column, needed calendar.Grain) timeExpr {
	if c.Value == nil { // a listing's metric_time is the spine's
		return f.times[0]
	}
	t := f.wallClock(f.field(c), c.Field)
	needed = cmp.Or(c.Resolution, max(c.Element.Grain, min(needed, calendar.Day)))
	return timeExpr{sqlgen.Either(t.expr, f.truncate(t, needed).expr), t.grain}
}

// rowTime is the rows' own metric_time, in full.
func (f *factSelect) rowTime() *sqlgen.Expr {
	if f.rows.Time.Value == nil {
		return f.times[0].expr
	}
	return f.wallClock(f.table.field(*f.rows.Time), *f.rows.Time).expr
}

// instant is the start of a row's period, on a clock that never goes back. Events are ordered by it.
func (f *factSelect) instant(field model.Field, grain calendar.Grain) *sqlgen.Expr {
	value := f.table.field(field)
	local := f.wallClock(value, field)
	if !isZoned(field) || grain >= calendar.Day {
		return f.truncate(local, grain).expr
	}
	if grain < calendar.Hour {
		return f.truncate(timeExpr{expr: inUTC(value)}, grain).expr
	}
	// Some zones are half an hour off UTC, so the hour starts where the wall clock says.
	return sqlgen.Infix(inUTC(value), "-", sqlgen.Infix(local.expr, "-", f.truncate(local, grain).expr))
}

// period reads a time as a grain, a custom grain's label or a date part.
func (f *factSelect) period(t timeExpr, p query.Period) *sqlgen.Expr {
	switch {
	case p.Custom != nil:
		return f.custom(t, p.Custom)
	case p.Part == "dow":
		return sqlgen.DayOfWeek.Of(t.expr)
	case p.Part == "doy":
		return sqlgen.DayOfYear.Of(t.expr)
	case p.Part != "":
		return sqlgen.Extract.Of(sqlgen.Raw(p.Part), t.expr)
	}
	return f.truncate(t, p.Grain).expr
}

// custom looks a time up in the spine that holds a custom grain.
func (f *factSelect) custom(t timeExpr, custom *model.Custom) *sqlgen.Expr {
	grain, table := custom.Time.Element.Grain, custom.Time.Value.Table
	day := f.truncate(t, grain).expr
	key := sqlgen.KeyOf(table.Name, day)
	if f.calendars[key] == nil {
		spine := scanTable(table, f.alias(table.Source.Name, ""))
		own := f.truncate(f.wallClock(spine.readField(custom.Time), custom.Time), grain)
		f.calendars[key] = spine
		f.joinCalendar(sqlgen.LeftJoin, spine.relation, equal(own.expr, day))
		f.requireKey(UniqueKey{Hop: model.Hop{Matches: []model.Match{{Left: custom.Time, Right: custom.Time}}}})
	}
	return f.calendars[key].read(custom.Name, custom.Value.Value)
}

// joinCalendar adds a join that only puts rows into periods.
func (f *factSelect) joinCalendar(kind sqlgen.JoinKind, relation *sqlgen.Relation, on ...*sqlgen.Expr) {
	f.scan.Calendar[relation.Name()] = true
	addJoin(f.sel, kind, relation, on...)
}
