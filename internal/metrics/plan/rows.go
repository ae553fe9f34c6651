package plan

import (
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// rows is a select with no columns yet, and what each of its rows holds.
type rows struct {
	sel    *sqlgen.Select
	groups []string
	value  string
	// person and moment are set under a minimum group size: whose row it is, and its own time if it has one.
	person, moment string
}

// rows returns the rows that count toward a fact, one by one.
func (p planner) rows(node *query.Node) rows {
	f := node.Fact
	b := p.open(f, f.Filters, false)
	r := rows{sel: b.sel, groups: b.groups()}
	if f.Person != nil {
		r.person = b.field(*f.Person)
		if len(f.TimeGroups()) > 0 {
			r.moment = b.ownTime(*f.Time).sql
		}
	}
	b.steer()
	if f.Funnel != nil {
		return p.converted(node, b, r)
	}
	r.value = b.measured(node)
	if f.Snapshot != nil {
		return p.snapshot(node, b, r)
	}
	if f.OneRow {
		r.sel.Limit = 1
		r, _ = p.store(node.Name+"_row", r)
	}
	return r
}

// store makes the rows a step, and returns them as a reader of that step sees them.
func (p planner) store(name string, r rows) (rows, *step) {
	st := p.newStep(name, r.sel, r.groups)
	stored := rows{sel: &sqlgen.Select{From: &sqlgen.Relation{Table: p.publish(st)}}, groups: p.groupsOf(st)}
	keep := func(name, expr string) string {
		if expr == "" {
			return ""
		}
		return p.export(st, name, expr)
	}
	stored.value, stored.person, stored.moment = keep("amount", r.value), keep("person", r.person), keep("moment", r.moment)
	return stored, st
}

// snapshot keeps the first or last rows in time of each period, as a non-additive measure asks:
// a month's balance is that of one day, not the sum of thirty.
func (p planner) snapshot(node *query.Node, b *block, r rows) rows {
	f, dimension := node.Fact, node.Fact.Snapshot[0]
	partition := pick(r.groups, f.Groups, func(c query.Column) bool { return c.Axis || c.Name == dimension.Name })
	for _, entity := range f.Snapshot[1:] {
		partition = append(partition, b.field(entity))
	}
	edge, when := "MIN(", p.cut(b.time(dimension), dimension.Element.Grain).sql
	if f.Measure.NonAdditive.Last {
		edge = "MAX("
	}
	kept, st := p.store(node.Name+"_rows", r)
	kept.sel.Where = []string{p.export(st, "is_snapshot", when+" = "+edge+when+")"+over(partition, nil))}
	if len(f.Shifts) > 0 { // several days of a period may read the snapshot's date
		shown := p.cut(b.times[0], f.Grain).sql
		kept.sel.Where = append(kept.sel.Where, p.export(st, "is_once", shown+" = "+edge+shown+")"+over(append(partition, when), nil)))
	}
	return kept
}
