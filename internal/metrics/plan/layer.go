package plan

import (
	"cmp"
	"slices"

	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// maxInline bounds the size of an expression into which its inputs' own expressions are written.
const maxInline = 200

// layer is a step that has some calculations side by side. What it lacks, it reads from the layer below.
type layer struct {
	step  *step
	below *layer
	known map[sqlgen.Key]value
	// sources are the calculations that the rows come from.
	sources []query.Calc
}

// above starts a layer that reads this one.
func (p planner) above(l *layer, name string) *layer {
	return &layer{step: p.read(name, l.step), below: l, known: map[sqlgen.Key]value{}, sources: l.sources}
}

func (p planner) get(l *layer, c query.Calc) value {
	if i, ok := c.(query.GroupValue); ok {
		return value{step: l.step, expr: l.step.groups[i], shown: sqlgen.True}
	}
	v, ok := l.known[c.Key()]
	if !ok {
		v = p.passThrough(p.get(l.below, c), l.step)
		l.known[c.Key()] = v
	}
	return v
}

// evaluate computes an expression on a layer. It is shown where all of its inputs are. One that has no rows of
// its own is shown only in a row that has a shown cell, or it would give that row's labels away.
func (p planner) evaluate(l *layer, name string, e *sqlgen.Expr) value {
	var flags []*sqlgen.Expr
	v := value{step: l.step, name: name, expr: e.Fill(func(c query.Calc) *sqlgen.Expr {
		input := p.get(l, c)
		if shown := cmp.Or(input.shown, sqlgen.False); shown != sqlgen.True && !contains(flags, shown) {
			flags = append(flags, shown)
		}
		return input.expr
	})}
	if p.minimum == 0 {
		return v
	}
	if p.blurs && e != nil {
		v.margin = p.margin(l, e, v.expr)
	}
	if !query.HasRows(e) {
		var sources []*sqlgen.Expr
		for _, c := range l.sources {
			sources = append(sources, cmp.Or(p.get(l, c).shown, sqlgen.False))
		}
		flags = append(flags, sqlgen.Or(sources...))
	}
	v.shown = sqlgen.And(flags...)
	return v
}

// masked is the value where it may be seen, and NULL elsewhere.
func (v value) masked() *sqlgen.Expr {
	if v.shown == nil {
		return v.expr
	}
	return sqlgen.Case(v.shown, v.expr)
}

// value computes one expression by itself.
func (p planner) value(name string, e *sqlgen.Expr) value {
	return p.evaluate(p.layers([]*sqlgen.Expr{e}, nil), name, e)
}

// layers computes all that some expressions read, in a step that has every group of any of them, and keeps the
// rows that pass the thresholds. Totals and shares come before thresholds, and ranks after those that hold no rank.
func (p planner) layers(exprs, thresholds []*sqlgen.Expr) *layer {
	var sources []query.Calc
	var totals []*query.Total
	var windows []*query.Window
	seen := map[sqlgen.Key]bool{}
	var collect func(e *sqlgen.Expr)
	collect = func(e *sqlgen.Expr) {
		for c := range e.Slots[query.Calc]() {
			if seen[c.Key()] {
				continue
			}
			switch seen[c.Key()] = true; c := c.(type) {
			case query.GroupValue:
			case *query.Total:
				totals = append(totals, c)
			case *query.Window:
				for _, input := range append([]*sqlgen.Expr{c.Input}, c.Partition...) {
					collect(input)
				}
				windows = append(windows, c)
			default:
				sources = append(sources, c)
			}
		}
	}
	for _, e := range slices.Concat(exprs, thresholds) {
		collect(e)
	}
	l := p.addTotals(p.join(sources), totals)
	for _, isLate := range []bool{false, true} {
		for _, w := range windows {
			if holdsRank(sqlgen.Slot(w)) == isLate {
				l = p.addWindow(l, w)
			}
		}
		l = p.keep(l, slices.DeleteFunc(slices.Clone(thresholds), func(e *sqlgen.Expr) bool { return holdsRank(e) != isLate }))
	}
	if slices.ContainsFunc(exprs, func(e *sqlgen.Expr) bool { return e != nil && e.Size() > maxInline }) {
		l = p.above(l, "inputs")
	}
	return l
}

// holdsRank reports whether an expression ranks the groups that it is computed for.
func holdsRank(e *sqlgen.Expr) bool {
	for w := range e.Slots[*query.Window]() {
		if w.Func == query.Rank || w.Func == query.Ntile || holdsRank(w.Input) {
			return true
		}
	}
	return false
}

// keep applies some thresholds. A hidden cell passes none.
func (p planner) keep(l *layer, thresholds []*sqlgen.Expr) *layer {
	if len(thresholds) == 0 {
		return l
	}
	l = p.above(l, "kept")
	for _, threshold := range thresholds {
		v := p.evaluate(l, "kept", threshold)
		l.step.Where = append(l.step.Where, sqlgen.Conjuncts(sqlgen.And(v.expr, v.shown))...)
	}
	return l
}

// join brings some calculations into one step, on groups that match where both are NULL too.
func (p planner) join(sources []query.Calc) *layer {
	l := &layer{known: p.sources(sources), sources: sources}
	var steps []*step
	for _, c := range sources {
		if st := l.known[c.Key()].step; !slices.Contains(steps, st) {
			steps = append(steps, st)
		}
	}
	if len(steps) <= 1 {
		l.step = append(steps, &step{Select: &sqlgen.Select{}, name: "constants"})[0]
		return l
	}
	sel, groups := &sqlgen.Select{From: p.relation(steps[0])}, p.groupsOf(steps[0])
	sides := make([][]*sqlgen.Expr, len(groups))
	for i, st := range steps {
		if i > 0 {
			addJoin(sel, sqlgen.FullJoin, p.relation(st), same(groups, p.groupsOf(st))...)
		}
		for g, group := range p.groupsOf(st) {
			sides[g] = append(sides[g], group)
			groups[g] = sqlgen.Coalesce(sides[g]...)
		}
	}
	l.step = p.newStep("combined", sel, groups)
	for _, c := range sources {
		l.known[c.Key()] = p.passOptional(l.known[c.Key()], l.step)
	}
	return l
}

// passOptional is passThrough for a step whose row may be missing. Its cell is then not shown.
func (p planner) passOptional(v value, to *step) value {
	if v = p.passThrough(v, to); v.shown != nil {
		v.shown = sqlgen.IsTrue(v.shown)
	}
	return v
}

// sources computes the calculations that have rows of their own. Those that can share a step do.
func (p planner) sources(calcs []query.Calc) map[sqlgen.Key]value {
	known := map[sqlgen.Key]value{}
	var measures []*query.Measure
	var compares []*query.Compare
	for _, c := range calcs {
		if m, ok := c.(*query.Measure); ok && p.minimum == 0 {
			measures = append(measures, m)
		} else if compare, ok := c.(*query.Compare); ok {
			compares = append(compares, compare)
		} else {
			known[c.Key()] = p.single(c)
		}
	}
	for _, batch := range batches(measures, scanKey) {
		for i, v := range p.aggregate(batch) {
			known[batch[i].Key()] = v
		}
	}
	for _, batch := range batches(compares, func(c *query.Compare) sqlgen.Key { return c.Relabel.Key() }) {
		for i, v := range p.compare(batch) {
			known[batch[i].Key()] = v
		}
	}
	return known
}

// batches gathers the items that have the same key, in the order in which the keys first appear.
func batches[T any](items []T, key func(T) sqlgen.Key) (all [][]T) {
	index := map[sqlgen.Key]int{}
	for _, item := range items {
		k := key(item)
		if _, ok := index[k]; !ok {
			index[k], all = len(all), append(all, nil)
		}
		all[index[k]] = append(all[index[k]], item)
	}
	return all
}

// single computes a calculation that needs steps of its own, once for the whole statement.
func (p planner) single(c query.Calc) value {
	key := sqlgen.KeyOf(c, p.minimum)
	v, ok := p.values[key]
	if ok {
		return v
	}
	switch c := c.(type) {
	case *query.Derived:
		v = p.derived(c)
	case *query.Reaggregate:
		v = p.reaggregate(c)
	case *query.Filled:
		v = p.filled(c)
	default:
		v = p.reduce(c)
	}
	p.values[key] = v
	return v
}

// derived evaluates an expression in a step of its own, where it can see nothing but its inputs and the groups.
func (p planner) derived(d *query.Derived) value {
	l := p.layers([]*sqlgen.Expr{d.Expr, d.Rows}, nil)
	if !l.step.isCTE && len(l.sources) > 1 {
		l.step.name = d.Name + "_inputs"
	}
	l = p.above(l, d.Name)
	v := p.evaluate(l, d.Name, d.Expr)
	if d.Rows != nil && p.minimum > 0 {
		v.shown = sqlgen.And(v.shown, p.evaluate(l, d.Name, d.Rows).shown)
	}
	return v
}
