package plan

import (
	"fmt"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// moment is SQL for a wall-clock time, and the grain that it is known to be cut to, if any.
type moment struct {
	sql   string
	grain calendar.Grain
}

// wallClock reads a time dimension's value in the project's zone.
func (s *statement) wallClock(sql string, f model.Field) moment {
	switch f.Value.Column.Kind() {
	case schema.Date:
		return moment{sql, calendar.Day}
	case schema.Timestamp:
		return moment{sql: sql}
	case schema.Zoned:
		return moment{sql: fmt.Sprintf(s.Dialect.Local, sql, sqlgen.Standard.Literal(s.TimeZone))}
	}
	return moment{sql: "CAST(" + sql + " AS TIMESTAMP)"} // the session's zone is the project's
}

// cut gives the start of the period that holds a moment.
func (s *statement) cut(m moment, grain calendar.Grain) moment {
	if grain <= calendar.Microsecond || grain == m.grain || grain <= min(m.grain, calendar.Day) {
		return m
	}
	if grain == calendar.Week && s.WeekStart != time.Monday { // engines start their weeks on Monday
		days := calendar.Span{Count: int(8-s.WeekStart) % 7, Grain: calendar.Day}
		monday := moment{fmt.Sprintf(s.Dialect.Truncate, grain, s.add(m, days).sql), grain}
		return moment{s.add(monday, days.Times(-1)).sql, grain}
	}
	return moment{fmt.Sprintf(s.Dialect.Truncate, grain, m.sql), grain}
}

// add moves a moment by a standard span, clamped to the month's end.
func (s *statement) add(m moment, span calendar.Span) moment {
	span, sign := span.Basic(), "+"
	if span.Count < 0 {
		span, sign = span.Times(-1), "-"
	}
	return moment{fmt.Sprintf(s.Dialect.Add, m.sql, sign, span.Count, span.Grain), min(m.grain, span.Grain, calendar.Day)}
}

// clock reads the times of one block: any time dimension's, and metric_time's through a fact's shifts.
type clock struct {
	*joins
	fact *query.Fact
	// times holds metric_time at each depth of shifting: the output's first, the rows' own last.
	times   []moment
	customs map[string]*scan
}

// column cuts a moment as a column of the request does.
func (c *clock) column(m moment, column query.Column) string {
	if column.Element.Grain == calendar.Week && column.Grain != 0 { // a week counts in the month that it starts in
		m = c.cut(m, calendar.Week)
	}
	switch {
	case column.Custom != nil:
		return c.custom(m, column.Custom)
	case column.Part == "dow":
		return fmt.Sprintf(c.Dialect.DayOfWeek, m.sql)
	case column.Part == "doy":
		return fmt.Sprintf(c.Dialect.DayOfYear, m.sql)
	case column.Part != "":
		return fmt.Sprintf("EXTRACT(%s FROM %s)", column.Part, m.sql)
	}
	return c.cut(m, column.Grain).sql
}

// custom looks a moment up in the spine that holds a custom grain.
func (c *clock) custom(m moment, custom *model.Custom) string {
	day, table := c.cut(m, custom.Time.Element.Grain).sql, custom.Time.Value.Table
	key := table.Name.String() + day
	if c.customs[key] == nil {
		sc := c.scan(table, c.alias(table.Source.Name, ""))
		own := c.cut(c.wallClock(c.evaluate(sc, "moment", custom.Time.Value), custom.Time), custom.Time.Element.Grain)
		c.customs[key] = sc
		c.sel.Joins = append(c.sel.Joins, sqlgen.Join{Kind: "LEFT JOIN", Relation: sc.Relation, On: []string{own.sql + " = " + day}})
		c.requireKey(model.Hop{Matches: []model.Match{{Left: custom.Time, Right: custom.Time}}})
	}
	return c.evaluate(c.customs[key], custom.Name, custom.Value.Value)
}
