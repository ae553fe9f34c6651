package accel

import (
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/metrics/plan"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// preAggregate sums a table's rows by day before they are put into periods. It applies where rows meet a
// calendar, as in a window, and where days are truncated to longer periods.
func (r *run) preAggregate(scan *plan.Scan) *sqlgen.Select {
	rows := scan.Rows
	repeatsRows := rows.Window != nil || slices.ContainsFunc(rows.Groups, func(g query.Group) bool {
		_, isTrailing := g.Value.Data().(*query.Trailing)
		return isTrailing
	})
	truncates := slices.ContainsFunc(rows.Groups, func(g query.Group) bool {
		c := g.Column()
		return c.IsTime() && c.Grain != c.Element.Grain && c.Element.Grain >= calendar.Day
	})
	if rows.Keys != nil || !repeatsRows && !truncates && len(rows.Offsets) == 0 {
		return nil
	}
	s := newSplit(scan, func(*sqlgen.Expr) bool { return true })
	switch {
	case s == nil || s.distinct != nil && !repeatsRows:
		return nil
	case rows.Window != nil && rows.Window.IsAllTime():
		s.countFirstSeen()
	}
	return s.outer
}

// countFirstSeen makes a distinct count over all time a running sum of the values that each day sees for the
// first time. That spares pairing every day with every earlier row. Each other key must be a group as it stands,
// or a value could be first seen twice in one group.
func (s *split) countFirstSeen() {
	if len(s.distinct) != 1 || len(s.parts) > 0 {
		return
	}
	var day, value *sqlgen.Output
	var others []sqlgen.Output
	for i, key := range s.keys {
		name := sqlgen.Column(alias, key.Name)
		reads := func(e *sqlgen.Expr) bool { return e.Has(func(e *sqlgen.Expr) bool { return e.Key() == name.Key() }) }
		isGroup := slices.ContainsFunc(s.outer.Columns[:s.outer.GroupBy], func(c sqlgen.Output) bool {
			return c.Expr.Key() == name.Key() || c.Expr.Key() == sqlgen.ByBytes.Of(name).Key()
		})
		isJoined := slices.ContainsFunc(s.outer.Joins, func(join sqlgen.Join) bool { return slices.ContainsFunc(join.On, reads) })
		isCounted := key.Expr.Key() == s.distinct[0].Key()
		switch {
		case slices.ContainsFunc(s.outer.Where, reads), isGroup == (isJoined || isCounted), isJoined && (isCounted || day != nil):
			return
		case isJoined:
			day = &s.keys[i]
		case isCounted:
			value = &s.keys[i]
		default:
			others = append(others, key)
		}
	}
	if day == nil || value == nil {
		return
	}
	firsts := *s.inner
	firsts.Columns = slices.Concat(others, []sqlgen.Output{*value, {Expr: sqlgen.Aggregate(sqlgen.Min, day.Expr, nil), Name: day.Name}})
	firsts.GroupBy = len(others) + 1
	*s.inner = sqlgen.Select{From: &sqlgen.Relation{Select: &firsts, Alias: "first_seen"}, GroupBy: len(others) + 1}
	for _, key := range append(others, *day) {
		s.inner.Columns = append(s.inner.Columns, sqlgen.Output{Expr: sqlgen.Column("", key.Name), Name: key.Name})
	}
	s.inner.Columns = append(s.inner.Columns, sqlgen.Output{Expr: sqlgen.Aggregate(sqlgen.Count, sqlgen.Column("", value.Name), nil), Name: value.Name})
	s.outer = s.outer.Rewritten(func(e *sqlgen.Expr) *sqlgen.Expr {
		if e.Op() != sqlgen.OpAggregate {
			return nil
		}
		return sqlgen.Coalesce(sqlgen.Aggregate(sqlgen.Sum, e.Arg(0), nil), sqlgen.Zero)
	})
}
