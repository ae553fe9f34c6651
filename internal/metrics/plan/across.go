package plan

import (
	"slices"

	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// addTotals puts beside each row the calculations that have fewer groups.
func (p planner) addTotals(l *layer, totals []*query.Total) *layer {
	var summed []*query.Total
	// joined holds the step that stands for each join. A step can be in the FROM clause only once.
	joined, inUse := map[sqlgen.Key]*step{}, map[*step]bool{l.step: true}
	for _, t := range totals {
		if t.Parts != nil && slices.ContainsFunc(l.sources, func(c query.Calc) bool { return sqlgen.Slot(c).Key() == t.Parts.Key() }) {
			summed = append(summed, t)
			continue
		}
		if len(joined) == 0 {
			l = p.above(l, "with_totals")
		}
		coarse := planner{p.statement, pick(p.groups, t.Keep), p.minimum}
		v, groups := coarse.value("total", t.Input), pick(l.step.groups, t.Keep)
		key := sqlgen.KeyOf(groups, v.step)
		if joined[key] == nil {
			st := v.step
			if inUse[st] { // as for an "ever" with no filters to lift, or for two choices of one "any"
				st = coarse.read("total", st)
			}
			joined[key], inUse[st] = st, true
			addJoin(l.step.Select, sqlgen.LeftJoin, p.relation(st), same(groups, p.groupsOf(st))...)
		}
		if joined[key] != v.step {
			v = p.passThrough(v, joined[key])
		}
		l.known[t.Key()] = p.passOptional(v, l.step)
	}
	for _, t := range summed { // the rows already hold its parts
		sum := sqlgen.Over(sqlgen.Call("SUM", p.evaluate(l, "", t.Parts).expr), pick(l.step.groups, t.Keep), nil)
		l.known[t.Key()] = value{step: l.step, name: "total", expr: sum}
	}
	return l
}

// addWindow computes a window function. Windows do not nest, so one that reads another gets a layer of its own.
func (p planner) addWindow(l *layer, w *query.Window) *layer {
	isWindow := func(e *sqlgen.Expr) bool { return e.Op() == sqlgen.OpWindow }
	if slices.ContainsFunc(append([]*sqlgen.Expr{w.Input}, w.Partition...), func(e *sqlgen.Expr) bool {
		return p.evaluate(l, "", e).expr.Has(isWindow)
	}) {
		l = p.above(l, "windowed")
	}
	v := p.evaluate(l, "place", w.Input)
	var partition []*sqlgen.Expr
	for _, e := range w.Partition {
		partition = append(partition, p.evaluate(l, "", e).expr)
	}
	input := v.masked()
	order := append([]*sqlgen.Expr{input}, l.step.groups...)
	if !w.Ascending {
		order[0] = sqlgen.Descending.Of(input)
	}
	sum := sqlgen.Call("SUM", v.expr)
	switch w.Func {
	case query.WindowSum:
		v.name, v.expr = "total", sqlgen.Over(sum, partition, nil)
		if v.margin != nil {
			v.margin = sqlgen.Over(sqlgen.Call("SUM", v.margin), partition, nil)
		}
		if v.shown != nil && partition != nil { // a period's shares would give away what its hidden cells add up to
			v.shown = sqlgen.Over(sqlgen.Call("bool_and", v.shown), partition, nil)
		}
	case query.Pareto:
		v.expr = sqlgen.Divide(sqlgen.Over(sum, partition, order), sqlgen.Over(sum, partition, nil))
	case query.Rank:
		v.expr = sqlgen.Over(sqlgen.Call("ROW_NUMBER"), partition, order)
	case query.Ntile:
		v.expr = sqlgen.Over(sqlgen.Call("NTILE", sqlgen.Literal(w.Parts)), append(partition, sqlgen.IsNull.Of(input)), order)
	}
	if w.Func != query.WindowSum {
		v.expr, v.margin = sqlgen.Case(sqlgen.IsNotNull.Of(input), v.expr), nil
	}
	l.known[w.Key()] = v
	return l
}

// reaggregate takes the first, the last or the average of the values of some finer groups.
func (p planner) reaggregate(r *query.Reaggregate) value {
	fine := planner{p.statement, slices.Concat(p.groups, r.Finer), p.minimum}.value(r.Name, r.Input)
	groups, each := p.groupsOf(fine.step), p.export(fine.step, r.Name, fine.expr)
	order, groups := groups[len(groups)-1], groups[:len(p.groups)]
	v := value{name: r.Name, step: p.newStep(r.Name+"_"+r.Take, &sqlgen.Select{From: p.relation(fine.step)}, groups)}
	switch r.Take {
	case "average":
		v.step.GroupBy, v.expr = len(groups), average(each, nil)
		return v
	case "last":
		order = sqlgen.Descending.Of(order)
	}
	v.step.Distinct, v.expr = true, sqlgen.Over(sqlgen.Call("FIRST_VALUE", each), groups, []*sqlgen.Expr{order})
	return p.passThrough(v, p.read(r.Name, v.step))
}
