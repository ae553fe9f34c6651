package plan

import (
	"slices"
	"strconv"

	"cairn/internal/calendar"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// series starts a block with one row for each period of a grain in a range, and gives that period's start.
func (s *statement) series(grain calendar.Grain, r calendar.Range) (*sqlgen.Select, timeExpr) {
	unit := calendar.Span{Count: 1, Grain: grain}.Basic()
	item := sqlgen.Series.Of(timestamp(r.From), timestamp(grain.Start(r.To.Add(-1), s.WeekStart)),
		sqlgen.Raw(strconv.Itoa(unit.Count)), sqlgen.Raw(unit.Grain.String()))
	return &sqlgen.Select{From: &sqlgen.Relation{Item: item}}, timeExpr{sqlgen.Column("series", "moment"), grain}
}

// spine returns a relation with one row for each period of the rows' grain, and that period's start.
func (f *factSelect) spine() (*sqlgen.Relation, timeExpr) {
	line := f.rows.Timeline
	st := f.once(sqlgen.KeyOf("spine", line.Grain, line.Series, line.Spine != nil), func() *step {
		sel, start := f.series(line.Grain, line.Series)
		if line.Spine != nil {
			table := scanTable(line.Spine.Value.Table, line.Spine.Value.Table.Source.Name)
			sel = &sqlgen.Select{Distinct: true, From: table.relation}
			start = f.truncate(f.wallClock(table.readField(*line.Spine), *line.Spine), line.Grain)
		}
		addColumn(sel, "moment", start.expr)
		return &step{Select: sel, name: line.Grain.String() + "s"}
	})
	relation := &sqlgen.Relation{Step: f.addCTE(st), Alias: f.alias("spine", "")}
	return relation, timeExpr{sqlgen.Column(relation.Alias, "moment"), line.Grain}
}

// periods starts a block on the spine alone, moved by some offsets, with those of the rows' filters that read only time.
func (s *statement) periods(rows *query.Rows, offsets []query.Offset, keep func(query.Filter) bool) *factSelect {
	f := s.newSelect(&query.Rows{Time: rows.Time, Groups: rows.Groups, Timeline: rows.Timeline})
	var start timeExpr
	f.sel.From, start = f.spine()
	f.shift(start, offsets)
	for _, filter := range rows.Filters {
		if filter.ReadsOnlyTime() && keep(filter) {
			f.where(f.condition(filter))
		}
	}
	return f
}

func everyFilter(query.Filter) bool { return true }

// isOnAnswer reports whether a filter applies to the periods that are shown.
func isOnAnswer(filter query.Filter) bool {
	return filter.Origin != query.FromMeasure && filter.OffsetLevel == 0
}

// filled gives every period a row. The other groups are NULL in the new rows.
func (p planner) filled(c *query.Filled) value {
	v := p.value("filled", c.Input)
	if m, ok := c.Input.Data().(*query.Measure); ok {
		v.name = m.Name
	}
	groups := p.groupsOf(v.step)
	var periods *step
	var on []*sqlgen.Expr
	if c.Trailing != nil {
		periods = p.trailingPeriods(c.Trailing)
		on, groups[0] = append(on, equal(p.groupsOf(periods)[0], groups[0])), p.groupsOf(periods)[0]
	} else {
		f := p.periods(c.Rows, nil, isOnAnswer)
		if c.ThroughOffsets {
			f = p.periods(c.Rows, c.Rows.Offsets, everyFilter)
		}
		f.sel.Distinct, periods = true, &step{Select: f.sel, name: "periods"}
		for i, g := range c.Rows.Groups {
			if g.Column().IsMetricTime {
				period := p.export(periods, g.Name, f.group(g))
				on, groups[i] = append(on, equal(period, groups[i])), period
			}
		}
	}
	st := p.newStep(v.name+"_filled", &sqlgen.Select{From: p.relation(periods)}, groups)
	addJoin(st.Select, sqlgen.LeftJoin, p.relation(v.step), on...)
	if c.Trailing == nil {
		st.Where = filtersOnGroups(c.Rows, groups)
	}
	return p.passThrough(v, st)
}

// filtersOnGroups puts the filters that read only groups to those groups, so that they hold for new rows too.
func filtersOnGroups(rows *query.Rows, groups []*sqlgen.Expr) (conditions []*sqlgen.Expr) {
	for _, filter := range rows.Filters {
		isOnGroups := isOnAnswer(filter) && !filter.ReadsOnlyTime()
		condition := filter.Condition.Fill(func(operand query.Operand) *sqlgen.Expr {
			key := sqlgen.Slot(operand).Key()
			i := slices.IndexFunc(rows.Groups, func(g query.Group) bool { return g.Key() == key })
			isOnGroups = isOnGroups && i >= 0
			return groups[max(i, 0)]
		})
		if isOnGroups {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

// trailingPeriods lists the periods of rolling or running, each with the start and end of its window.
func (s *statement) trailingPeriods(t *query.Trailing) *step {
	return s.once(sqlgen.KeyOf("trailing", t.PeriodsKey()), func() *step {
		sel, period := s.series(t.Grain, t.Shown)
		label, starts, ends := period.expr, timestamp(t.Shown.From), add(period, calendar.Span{Count: 1, Grain: t.Grain}).expr
		switch {
		case t.Spans != nil:
			listed := &sqlgen.Relation{Alias: "listed", Columns: []string{"label", "starts", "ends"}}
			for _, span := range t.Spans {
				listed.Rows = append(listed.Rows, []*sqlgen.Expr{sqlgen.Literal(span.Label), timestamp(span.From), timestamp(span.To)})
			}
			sel = &sqlgen.Select{From: listed}
			label, starts, ends = sqlgen.Column("listed", "label"), sqlgen.Column("listed", "starts"), sqlgen.Column("listed", "ends")
		case t.Back != nil:
			starts = add(period, calendar.Span{Count: -*t.Back, Grain: t.Grain}).expr
		case t.ToDate != 0:
			starts = s.truncate(period, t.ToDate).expr
		}
		sel.Columns = []sqlgen.Output{{Expr: label, Name: "label"}, {Expr: starts, Name: "starts"}, {Expr: ends, Name: "ends"}}
		return &step{Select: sel, name: "windows", groups: []*sqlgen.Expr{label}}
	})
}

// trailing repeats each row for the periods whose windows hold it, and gives their label.
func (f *factSelect) trailing(t *query.Trailing) *sqlgen.Expr {
	st, time := f.trailingPeriods(t), f.value(t.Time)
	alias := f.joinStep(t.Key(), sqlgen.InnerJoin, st, func(alias string) []*sqlgen.Expr {
		f.scan.Calendar[alias] = true
		return []*sqlgen.Expr{
			sqlgen.Infix(time, ">=", sqlgen.Column(alias, "starts")), sqlgen.Infix(time, "<", sqlgen.Column(alias, "ends")),
		}
	})
	return sqlgen.Column(alias, "label")
}
