package plan

import (
	"slices"

	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// cells is a calculation by its groups, with what a minimum group size needs to know of each cell.
type cells struct {
	value
	// people counts who contributes to the cell, and since is the time of its first row.
	people, since *sqlgen.Expr
	// each is what the rows add to the cells, as a reader of the step rows sees it.
	each contributions
	rows *step
}

// suppress computes a calculation, and marks the cells that may be shown.
func (p planner) suppress(c query.Calc) value {
	rows, counted := rowsOf(c), p.cells(c)
	if p.blurs {
		counted.value = p.blur(counted.value, counted.each, counted.rows)
	}
	if len(rows.Offsets) == 0 || len(rows.TimeGroups()) == 0 {
		v := p.passThrough(counted.value, p.read(counted.name, counted.step))
		if m, ok := c.(*query.Measure); ok && !p.blurs {
			p.offerSketch(m, counted.step)
		}
		return v
	}
	// An offset shows cells under a later period. One that is hidden in its own must not show there.
	own := p.cells(unshifted(c))
	var others []int
	for i, g := range rows.Groups {
		if !g.Column().IsMetricTime {
			others = append(others, i)
		}
	}
	since := p.export(own.step, "since", own.since)
	on := append(same(pick(p.groupsOf(counted.step), others), pick(p.groupsOf(own.step), others)),
		equal(since, p.export(counted.step, "since", counted.since)),
		sqlgen.Infix(p.export(own.step, "people", own.people), ">=", sqlgen.Literal(p.minimum)),
		sqlgen.Not(p.export(own.step, "shown", own.shown)))
	v := p.passThrough(counted.value, p.read(counted.name+"_checked", counted.step))
	addJoin(v.step.Select, sqlgen.LeftJoin, p.relation(own.step), on...)
	v.shown = sqlgen.And(v.shown, sqlgen.IsNull.Of(since))
	return v
}

// offerSketch adds a shortcut for when no cell is small: the plain aggregate.
func (p planner) offerSketch(m *query.Measure, exact *step) {
	f := p.open(m.Rows, m.Rows.Filters)
	plain, each := p.newStep(m.Name, f.sel, f.groups()), f.value(m.Value)
	plain.GroupBy = len(plain.groups)
	addColumn(f.sel, m.Name, reduce(m.Aggregate, each, nil))
	person := sqlgen.Case(contributes(m.Aggregate, each), f.table.field(*m.Rows.Person))
	if len(plain.Columns)+1 == len(exact.Columns) {
		p.plan.Shortcuts = append(p.plan.Shortcuts, Shortcut{Step: exact.name, Scan: f.scan, Person: person})
	}
}

func unshifted(c query.Calc) query.Calc {
	plain := *rowsOf(c)
	plain.Offsets, plain.Filters = nil, slices.Clone(plain.Filters)
	for i := range plain.Filters {
		plain.Filters[i].OffsetLevel = 0
	}
	over := func(m query.Measure) *query.Measure {
		m.Name, m.Rows = m.Name+"_unshifted", &plain
		return &m
	}
	switch c := c.(type) {
	case *query.Snapshot:
		s := *c
		s.Input = over(*c.Input)
		return &s
	case *query.Conversion:
		conversion := *c
		conversion.Base = &plain
		return &conversion
	}
	return over(*c.(*query.Measure))
}

// cells aggregates a calculation. A cell is shown when enough people contribute to it, unless it is the
// smallest such cell and the small ones together cover too few: the total would give those away.
func (p planner) cells(calc query.Calc) cells {
	r, k := p.contributions(calc), sqlgen.Literal(p.minimum)
	r.person = sqlgen.Case(contributes(r.Aggregate, r.value), r.person)
	r, all := p.store(r.name+"_rows", r)
	counted := p.newStep(r.name+"_cells", r.sel, r.groups)
	counted.GroupBy = len(r.groups)
	everyone := sqlgen.Aggregate(sqlgen.CountDistinct, r.person, nil)
	c := cells{
		people: p.export(counted, "people", everyone), each: r, rows: all,
		value: p.passThrough(value{step: counted, name: r.name, expr: reduce(r.Aggregate, r.value, nil)}, p.read(r.name, counted)),
	}
	isSmall := sqlgen.Infix(c.people, "<", k)
	if c.shown = sqlgen.Infix(c.people, ">=", k); len(r.groups) == 0 {
		return c
	}
	if r.time != nil {
		c.since = p.export(counted, "since", sqlgen.Aggregate(sqlgen.Min, r.time, nil))
	}
	small := &step{name: r.name + "_small", Select: &sqlgen.Select{From: p.relation(all), Where: []*sqlgen.Expr{isSmall}}}
	addJoin(small.Select, sqlgen.InnerJoin, p.relation(counted), same(r.groups, c.step.groups)...)
	hasAny := sqlgen.Infix(sqlgen.Aggregate(sqlgen.Count, sqlgen.One, nil), ">", sqlgen.Zero)
	exposed := p.export(small, "exposed", sqlgen.And(hasAny, sqlgen.Infix(everyone, "<", k)))
	addJoin(c.step.Select, sqlgen.CrossJoin, p.relation(small))
	place := sqlgen.Over(sqlgen.Call("ROW_NUMBER"), nil, slices.Concat([]*sqlgen.Expr{isSmall, c.people, c.expr}, c.step.groups))
	c.shown = sqlgen.And(c.shown, sqlgen.Not(sqlgen.And(exposed, equal(place, sqlgen.One))))
	return c
}

// contributes is true for a row that adds something to an aggregate.
func contributes(a query.Aggregate, each *sqlgen.Expr) *sqlgen.Expr {
	switch {
	case a.Counts():
		return sqlgen.IsNotNull.Of(each)
	case a.Func == model.SumBoolean:
		return sqlgen.Cast(each, "BOOLEAN")
	}
	return sqlgen.Infix(sqlgen.Cast(each, "DOUBLE PRECISION"), "<>", sqlgen.Zero)
}

// fold blanks the hidden cells, and folds the rows with no shown cell into one without labels.
// Only the first of the values are columns of the answer.
func (p planner) fold(values []value, columns int) []value {
	from := values[0].step
	var flags []*sqlgen.Expr
	for i := range values {
		if values[i].shown == nil {
			values[i].shown = sqlgen.False
		}
		if values[i] = p.passThrough(values[i], nil); i < columns {
			flags = append(flags, values[i].shown)
		}
	}
	hasShown, groups := sqlgen.Or(flags...), p.groupsOf(from)
	for i, group := range groups {
		groups[i] = sqlgen.Case(hasShown, group)
	}
	folded := p.newStep("folded", &sqlgen.Select{Distinct: true, From: p.relation(from)}, groups)
	shown := p.read("shown", folded)
	for i, v := range values {
		if i >= columns {
			v.shown = sqlgen.And(v.shown, hasShown)
		}
		if v.margin != nil {
			v.margin = sqlgen.Case(v.shown, v.margin)
		}
		values[i] = p.passThrough(value{folded, v.name, v.masked(), sqlgen.IsTrue(v.shown), v.margin}, shown)
	}
	return values
}
