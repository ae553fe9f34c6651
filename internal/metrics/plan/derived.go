package plan

import (
	"fmt"
	"slices"
	"strings"

	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
)

// longestInline bounds the tokens of an expression into which its inputs' expressions are written.
const longestInline = 200

// values computes some nodes side by side, in one step that has every group of any of them.
func (p planner) values(nodes []*query.Node) []value {
	var facts, others, order []*query.Node
	var collect func(*query.Node)
	collect = func(n *query.Node) {
		switch {
		case n.Fact != nil:
			facts, order = append(facts, n), append(order, n)
		case p.inlineSize(n) > longestInline:
			others, order = append(others, n), append(order, n)
		default:
			for _, input := range n.Inputs {
				collect(input)
			}
		}
	}
	for _, n := range nodes {
		collect(n)
	}
	known := p.facts(facts)
	for _, n := range others {
		known[n] = p.derive(n, p.seal(n.Name, p.values(n.Inputs)))
	}
	p.join(order, known)
	var evaluate func(*query.Node) value
	evaluate = func(n *query.Node) value {
		if v, ok := known[n]; ok {
			v.name = n.Name
			return v
		}
		inputs := make([]value, len(n.Inputs))
		for i, input := range n.Inputs {
			inputs[i] = evaluate(input)
		}
		return p.derive(n, inputs)
	}
	values := make([]value, len(nodes))
	for i, n := range nodes {
		values[i] = evaluate(n)
	}
	return values
}

// inlineSize is the size of a node's expression over its facts, when it can be computed after they
// are joined to others. That is so for arithmetic, which is NULL in the rows that only the others
// have. Anything else might make a number of nothing there, and counts as too large.
func (p planner) inlineSize(n *query.Node) int {
	const never = longestInline + 1
	if n.Fact != nil {
		return 1
	}
	if n.Share && p.query.MinimumGroupSize > 0 {
		return never
	}
	size, sizes := len(n.Expr), make([]int, len(n.Inputs))
	for i, input := range n.Inputs {
		sizes[i] = p.inlineSize(input)
		if input.Fact != nil && input.Fact.Measure.Fill != "" || n.Share && sizes[i] >= never {
			return never
		}
	}
	for i, token := range n.Expr {
		if input := n.Input(i); input >= 0 {
			size += min(sizes[input], never)
		} else if token.Kind != sqltext.Number && !n.Expr.Is(i, "+", "-", "*", "/", "(", ")", ",", "nullif", "abs") {
			return never
		}
	}
	return size
}

// seal moves values to a step that reads theirs, where an expression can see nothing but them and the groups.
func (p planner) seal(name string, values []value) []value {
	if !values[0].step.published && len(values) > 1 {
		values[0].step.name = name + "_inputs"
	}
	st := p.read(name, values[0].step)
	for i, v := range values {
		values[i] = p.carry(v, st)
	}
	return values
}

// derive computes a node from its inputs, which are of one step. It is shown where they all are.
func (p planner) derive(n *query.Node, inputs []value) value {
	v := value{step: inputs[0].step, name: n.Name}
	var shown []string
	for _, input := range inputs {
		if input.shown != "" && !slices.Contains(shown, input.shown) {
			shown = append(shown, input.shown)
		}
	}
	v.shown = strings.Join(shown, " AND ")
	if n.Share {
		return p.share(v, inputs[0].filled())
	}
	v.expr = n.Expr.Replace(func(i int) (string, bool) {
		if input := n.Input(i); input >= 0 {
			return inputs[input].filled(), true
		}
		return "", false
	}).Divide(p.Dialect.Divisor).Enclosed()
	return v
}

// share divides by the total over all groups: within each period, when time and something else are grouped.
func (p planner) share(v value, part string) value {
	periods := pick(v.step.groups, p.query.Groups, query.Column.IsTime)
	if len(periods) == len(v.step.groups) {
		periods = nil
	}
	v.expr = p.divide(part, "SUM("+part+")"+over(periods, nil))
	if v.shown != "" && periods != nil { // a period's shares would give away what its hidden cells add up to
		v.shown = "bool_and(" + v.shown + ")" + over(periods, nil)
	}
	return v
}

// join brings the values of some nodes into one step, on groups that match where both are NULL too.
func (p planner) join(nodes []*query.Node, values map[*query.Node]value) {
	var steps []*step
	for _, n := range nodes {
		if !slices.Contains(steps, values[n].step) {
			steps = append(steps, values[n].step)
		}
	}
	if len(steps) == 1 {
		return
	}
	sel := &sqlgen.Select{From: &sqlgen.Relation{Table: p.publish(steps[0])}}
	sides := make([][]string, len(p.query.Groups))
	groups := p.groupsOf(steps[0])
	for i, group := range groups {
		sides[i] = []string{group}
	}
	for _, st := range steps[1:] {
		next := sqlgen.Join{Kind: "FULL JOIN", Relation: &sqlgen.Relation{Table: p.publish(st)}, On: p.same(groups, p.groupsOf(st))}
		if len(groups) == 0 {
			next.Kind = "CROSS JOIN"
		}
		sel.Joins = append(sel.Joins, next)
		for i, group := range p.groupsOf(st) {
			sides[i] = append(sides[i], group)
			groups[i] = fmt.Sprintf("COALESCE(%s)", strings.Join(sides[i], ", "))
		}
	}
	joined := p.newStep("combined", sel, groups)
	for _, n := range nodes {
		v := p.carry(values[n], joined)
		if v.shown != "" {
			v.shown = "COALESCE(" + v.shown + ", FALSE)"
		}
		values[n] = v
	}
}
