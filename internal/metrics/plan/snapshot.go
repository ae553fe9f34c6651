package plan

import (
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// contributions is a select with no columns yet, and what each of its rows adds to a calculation.
type contributions struct {
	name string
	query.Aggregate
	sel    *sqlgen.Select
	groups []*sqlgen.Expr
	value  *sqlgen.Expr
	// person and time are set under a minimum group size: whose row it is, and its own time if it is grouped by one.
	person, time *sqlgen.Expr
}

// reduce computes a calculation from the rows that count toward it, one by one.
func (p planner) reduce(c query.Calc) value {
	if p.minimum > 0 {
		return p.suppress(c)
	}
	r := p.contributions(c)
	st := p.newStep(r.name, r.sel, r.groups)
	st.GroupBy = len(r.groups)
	v := value{step: st, name: r.name, expr: reduce(r.Aggregate, r.value, nil)}
	if conversion, ok := c.(*query.Conversion); ok {
		return p.offerJoin(conversion, v)
	}
	return v
}

// rowsOf gives the rows whose groups a calculation has.
func rowsOf(c query.Calc) *query.Rows {
	switch c := c.(type) {
	case *query.Measure:
		return c.Rows
	case *query.Snapshot:
		return c.Input.Rows
	case *query.Conversion:
		return c.Base
	}
	panic("a calculation that the planner does not know")
}

func (p planner) contributions(c query.Calc) contributions {
	rows := rowsOf(c)
	f := p.open(rows, rows.Filters)
	r := contributions{sel: f.sel, groups: f.groups()}
	if rows.Person != nil {
		r.person = f.table.field(*rows.Person)
		if len(rows.TimeGroups()) > 0 {
			r.time = f.rowTime()
		}
	}
	measured := func(m *query.Measure) contributions {
		r.name, r.Aggregate, r.value = m.Name, m.Aggregate, f.value(m.Value)
		return r
	}
	switch c := c.(type) {
	case *query.Snapshot:
		return p.snapshot(c, f, measured(c.Input))
	case *query.Conversion:
		return p.converted(c, f, r)
	}
	return measured(c.(*query.Measure))
}

// store makes the rows a step, and returns them as a reader of that step sees them.
func (p planner) store(name string, r contributions) (contributions, *step) {
	st := p.newStep(name, r.sel, r.groups)
	keep := func(name string, e *sqlgen.Expr) *sqlgen.Expr {
		if e == nil {
			return nil
		}
		return p.export(st, name, e)
	}
	r.sel, r.groups = &sqlgen.Select{From: p.relation(st)}, p.groupsOf(st)
	r.value, r.person, r.time = keep("amount", r.value), keep("person", r.person), keep("moment", r.time)
	return r, st
}

// snapshot keeps the first or last rows in time of each period.
func (p planner) snapshot(s *query.Snapshot, f *factSelect, r contributions) contributions {
	var partition []*sqlgen.Expr
	for i, g := range f.rows.Groups {
		if c := g.Column(); c.IsMetricTime || c.Element != nil && c.Name == s.Time.Name {
			partition = append(partition, r.groups[i])
		}
	}
	for _, entity := range s.Per {
		partition = append(partition, f.field(entity))
	}
	edge := "MIN"
	if s.Last {
		edge = "MAX"
	}
	isEdge := func(e *sqlgen.Expr, partition []*sqlgen.Expr) *sqlgen.Expr {
		return equal(e, sqlgen.Over(sqlgen.Call(edge, e), partition, nil))
	}
	when := f.instant(s.Time.Field, s.Time.Element.Grain)
	kept, st := p.store(r.name+"_rows", r)
	kept.sel.Where = []*sqlgen.Expr{p.export(st, "is_snapshot", isEdge(when, partition))}
	if len(f.rows.Offsets) > 0 { // several days of a period may read the snapshot's date
		shown := f.truncate(f.times[0], f.rows.Grain).expr
		kept.sel.Where = append(kept.sel.Where, p.export(st, "is_once", isEdge(shown, append(partition, when))))
	}
	return kept
}
