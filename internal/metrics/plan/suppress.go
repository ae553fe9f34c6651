package plan

import (
	"fmt"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// cells is a fact by its groups, with what a minimum group size needs to know of each cell.
type cells struct {
	value
	// people counts who contributes to the cell, and since is the time of its first row.
	people, since string
}

// suppress computes a fact, and marks the cells that may be shown.
func (p planner) suppress(node *query.Node) value {
	if p.isAggregate(node.Fact) {
		return p.sketch(node)
	}
	f, c := node.Fact, p.cells(node)
	if !showsLater(f) {
		return c.value
	}
	own := p.cells(unshifted(node))
	isOther := func(c query.Column) bool { return !c.Axis }
	since := p.export(own.step, "since", own.since)
	on := append(p.same(pick(p.groupsOf(c.step), f.Groups, isOther), pick(p.groupsOf(own.step), f.Groups, isOther)),
		since+" = "+p.export(c.step, "since", c.since),
		fmt.Sprintf("%s >= %d", p.export(own.step, "people", own.people), p.query.MinimumGroupSize),
		"NOT "+p.export(own.step, "shown", own.shown))
	v := p.carry(c.value, p.read(node.Name+"_checked", c.step))
	v.step.Joins = []sqlgen.Join{{Kind: "LEFT JOIN", Relation: &sqlgen.Relation{Table: p.publish(own.step)}, On: on}}
	v.shown += " AND " + since + " IS NULL"
	return v
}

// showsLater reports whether a fact shows cells under a later period. One that is hidden in its own must not show there.
func showsLater(f *query.Fact) bool { return len(f.Shifts) > 0 && len(f.TimeGroups()) > 0 }

func unshifted(node *query.Node) *query.Node {
	plain := *node.Fact
	plain.Shifts, plain.Filters = nil, nil
	for _, filter := range node.Fact.Filters {
		filter.Depth = 0
		if filter.Origin != query.FromComparison {
			plain.Filters = append(plain.Filters, filter)
		}
	}
	return &query.Node{Name: node.Name + "_unshifted", Fact: &plain}
}

// cells aggregates a fact. A cell is shown when enough people contribute to it, unless it is the
// smallest such cell and the small ones together cover too few: the total would give those away.
func (p planner) cells(node *query.Node) cells {
	f, k := node.Fact, p.query.MinimumGroupSize
	r := p.rows(node)
	r.person = "CASE WHEN " + contributes(f.Measure, r.value) + " THEN " + r.person + " END"
	r, all := p.store(node.Name+"_rows", r)
	counted := p.newStep(node.Name+"_cells", r.sel, r.groups)
	counted.GroupBy = len(r.groups)
	people := p.export(counted, "people", p.countDistinct(r.person, f.People))
	c := cells{people: people, value: p.carry(
		value{step: counted, name: node.Name, expr: p.reduceAll(f, r.value), fill: f.Measure.Fill}, p.read(node.Name, counted))}
	small := fmt.Sprintf("%s < %d", people, k)
	c.shown = fmt.Sprintf("%s >= %d", people, k)
	if len(r.groups) == 0 {
		return c
	}
	if r.moment != "" {
		c.since = p.export(counted, "since", "MIN("+r.moment+")")
	}
	cover := &step{name: node.Name + "_small", Select: &sqlgen.Select{
		From:  &sqlgen.Relation{Table: p.publish(all)},
		Joins: []sqlgen.Join{{Kind: "JOIN", Relation: &sqlgen.Relation{Table: p.publish(counted)}, On: p.same(r.groups, c.step.groups)}},
		Where: []string{small},
	}}
	exposed := p.export(cover, "exposed", fmt.Sprintf("COUNT(*) > 0 AND COUNT(DISTINCT %s) < %d", r.person, k))
	c.step.Joins = []sqlgen.Join{{Kind: "CROSS JOIN", Relation: &sqlgen.Relation{Table: p.publish(cover)}}}
	c.shown += fmt.Sprintf(" AND NOT (%s AND ROW_NUMBER()%s = 1)", exposed, over(nil, slices.Concat([]string{small, people, c.expr}, c.step.groups)))
	return c
}

// contributes is true for a row that adds something to a measure.
func contributes(m *model.Measure, each string) string {
	switch m.Agg {
	case model.Count, model.CountDistinct:
		return each + " IS NOT NULL"
	case model.SumBoolean:
		return "CAST(" + each + " AS BOOLEAN)"
	}
	return "CAST(" + each + " AS DOUBLE PRECISION) <> 0"
}

// fold blanks the hidden cells, and folds the rows with no shown cell into one without labels.
func (p planner) fold(values []value) []value {
	from := values[0].step
	var flags []string
	for i, v := range values {
		v.expr, v.fill = v.filled(), ""
		values[i] = p.carry(v, nil)
		flags = append(flags, values[i].shown)
	}
	groups := p.groupsOf(from)
	for i, group := range groups {
		groups[i] = "CASE WHEN " + strings.Join(flags, " OR ") + " THEN " + group + " END"
	}
	folded := p.newStep("folded", &sqlgen.Select{Distinct: true, From: &sqlgen.Relation{Table: p.publish(from)}}, groups)
	for i, v := range values {
		values[i].step = folded
		values[i].expr = "CASE WHEN " + v.shown + " THEN " + v.expr + " END"
	}
	return p.seal("shown", values)
}
