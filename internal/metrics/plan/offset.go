package plan

import (
	"fmt"
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// shift leads from the rows' own time out to the output's, one offset at a time. Rows are moved
// before they are grouped, so that any aggregate of them is right at any grain.
func (c *clock) shift(own moment, shifts []*query.Shift) {
	c.times = []moment{own}
	for _, shift := range slices.Backward(shifts) {
		c.times = slices.Insert(c.times, 0, c.later(c.times[0], shift))
	}
	if slices.ContainsFunc(shifts, func(s *query.Shift) bool { return s.ToStart }) {
		c.keepFirstDays()
	}
}

// later returns the output time that reads a moment.
func (c *clock) later(m moment, shift *query.Shift) moment {
	join := func(relation *sqlgen.Relation, on ...string) {
		c.sel.Joins = append(c.sel.Joins, sqlgen.Join{Kind: "JOIN", Relation: relation, On: on})
	}
	if shift.Custom == nil && !shift.ReadsSpine() {
		return c.add(m, shift.Span)
	}
	read := c.cut(m, c.fact.Grain).sql
	if shift.Custom == nil {
		spine, output := c.spine()
		earlier := c.add(output, shift.Span.Times(-1))
		if shift.ToStart {
			earlier = c.cut(output, shift.Span.Grain)
		}
		join(spine, earlier.sql+" = "+read)
		return output
	}
	periods := &sqlgen.Relation{Table: c.customPeriods(shift.Custom, shift.Span.Count), Alias: c.alias("period", "")}
	at := func(column string) string { return sqlgen.Standard.Ident(periods.Alias) + "." + column }
	if shift.ToStart {
		join(periods, at("starts")+" = "+read)
		spine, output := c.spine()
		join(spine, output.sql+" >= "+at("starts"), output.sql+" < "+at("ends"))
		return output
	}
	moved := fmt.Sprintf(c.Dialect.AddDays, m.sql, fmt.Sprintf(c.Dialect.DaysBetween, at("starts"), at("later_starts")))
	on := []string{m.sql + " >= " + at("starts"), m.sql + " < " + at("ends"), at("later_starts") + " IS NOT NULL"}
	if shift.Whole { // a longer period's last days count on the shorter one's last
		moved = "LEAST(" + moved + ", " + c.add(moment{sql: at("later_ends")}, calendar.Span{Count: -1, Grain: calendar.Day}).sql + ")"
	} else {
		on = append(on, moved+" < "+at("later_ends"))
	}
	join(periods, on...)
	return moment{moved, min(m.grain, calendar.Day)}
}

// customPeriods lists a custom grain's periods, each with the one that comes count periods later.
func (s *statement) customPeriods(custom *model.Custom, count int) string {
	return s.once(fmt.Sprint(custom.Name, count), func() *step {
		days := &step{Select: &sqlgen.Select{}, name: custom.Name + "_days"}
		j := s.joins(days.Select, custom.Time.Value.Table)
		day, period := j.time(custom.Time), j.field(custom.Value)
		start := s.export(days, "moment", day.sql)
		opens := s.export(days, "opens", period+" IS DISTINCT FROM LAG("+period+")"+over(nil, []string{day.sql}))
		last := moment{sql: s.export(days, "last_moment", "MAX("+day.sql+")"+over(nil, nil))}
		ahead := func(n int) string { return fmt.Sprintf("LEAD(%s, %d)", start, n) + over(nil, []string{start}) }
		orEnd := func(sql string) string {
			return "COALESCE(" + sql + ", " + s.add(last, calendar.Span{Count: 1, Grain: custom.Time.Element.Grain}).sql + ")"
		}
		return &step{name: custom.Name + "_periods", Select: &sqlgen.Select{
			Columns: []sqlgen.Output{
				{Expr: start, Name: "starts"}, {Expr: orEnd(ahead(1)), Name: "ends"},
				{Expr: ahead(count), Name: "later_starts"}, {Expr: orEnd(ahead(count + 1)), Name: "later_ends"},
			},
			From: &sqlgen.Relation{Table: s.publish(days)}, Where: []string{opens},
		}}
	})
}

// keepFirstDays lets only the first day of each group read the start of its period. Otherwise a
// week would add that start up seven times.
func (c *clock) keepFirstDays() {
	output, groups := c.times[0], c.fact.TimeGroups()
	var firsts []string
	for _, group := range groups {
		switch {
		case group.Grain == c.fact.Grain:
			return
		case group.Custom != nil:
			firsts = append(firsts, output.sql+" IN (SELECT starts FROM "+c.customPeriods(group.Custom, 1)+")")
		case group.Grain != 0:
			firsts = append(firsts, c.cut(output, group.Grain).sql+" = "+output.sql)
		}
	}
	if len(groups) == 0 {
		firsts = []string{output.sql + " = " + sqlgen.Standard.Literal(c.fact.Dates.From)}
	}
	c.sel.Where = append(c.sel.Where, sqlgen.Or(firsts))
}

// readDates bounds the rows' own times that the output's dates can read. It is a little wide: the
// exact test is on the shifted time, and this one lets the scan skip the rest.
func (s *statement) readDates(f *query.Fact) calendar.Range {
	dates := f.Dates
	back := func(from, to calendar.Span) {
		if dates.HasStart() {
			dates.From = from.Times(-1).After(dates.From)
		}
		if dates.HasEnd() {
			dates.To = to.Times(-1).After(dates.To)
		}
	}
	for _, shift := range f.Shifts {
		switch {
		case shift.Custom != nil:
			dates.From = calendar.Always.From
		case shift.ToStart:
			dates.From = shift.Span.Grain.Start(dates.From, s.WeekStart)
		default:
			back(shift.Span, shift.Span)
			if shift.Span.Grain >= calendar.Month { // a month's last days are clamped
				back(calendar.Span{}, calendar.Span{Count: -4, Grain: calendar.Day})
			}
		}
	}
	switch w := f.Window; {
	case w == nil:
	case w.Span.Grain != 0:
		back(w.Span, calendar.Span{})
	case w.ToDate != 0:
		dates.From = w.ToDate.Start(dates.From, s.WeekStart)
	default:
		dates.From = calendar.Always.From
	}
	if f.Time.Value.Column.Kind() == schema.Zoned {
		back(calendar.Span{Count: 2, Grain: calendar.Day}, calendar.Span{Count: -2, Grain: calendar.Day})
		dates.From, dates.To = calendar.Day.Start(dates.From, s.WeekStart), calendar.Day.Start(dates.To, s.WeekStart) // see Dialect.UntypedDays
	}
	return dates
}
