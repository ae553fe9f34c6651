package query

import (
	"slices"

	"cairn/internal/metrics/formula"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// This file binds the forms that read across groups: totals, shares and ranks.

// withRows binds a metric that must supply its own rows. A total has none, so those of its input are added.
func (b *binder) withRows(n *formula.Node, f *frame) term {
	return b.ensureRows(n, func(f *frame) term { return b.term(n, scope{frame: f}) }, f)
}

func (b *binder) ensureRows(n *formula.Node, bind func(*frame) term, f *frame) term {
	t := bind(f)
	if t.failed || HasRows(t.expr) {
		return t
	}
	rows := bind(f.with(func(f *frame) { f.totalsHaveRows = true }))
	if !HasRows(rows.expr) && !rows.failed {
		return b.failf(n, "%s reads no metric, so it has no rows; use it in a formula with one", n)
	}
	return t.computed(sqlgen.Slot(&Derived{Name: "totals", Expr: t.expr, Rows: rows.expr}))
}

// over repeats a calculation on fewer groups for each row of the others.
func over(input *sqlgen.Expr, keep []int) *sqlgen.Expr {
	return distribute(input, func(input *sqlgen.Expr) *sqlgen.Expr { return sqlgen.Slot(&Total{Input: input, Keep: keep}) })
}

// addsNoRows reads a metric only for the rows that others have.
func (b *binder) addsNoRows(e *sqlgen.Expr, f *frame) *sqlgen.Expr {
	if len(f.groups) == 0 || len(Find[*Window](e)) > 0 || !HasRows(e) { // a rank must see the thresholds
		return e
	}
	all := make([]int, len(f.groups))
	for i := range all {
		all[i] = i
	}
	return over(e, all)
}

// everOfGroups computes a metric without the request's filters, for the groups that pass them.
func (b *binder) everOfGroups(n *formula.Node, f *frame) term {
	if f.totalsHaveRows {
		return b.term(n.Args[0], scope{frame: f})
	}
	t := b.withRows(n.Args[0], f.with(func(f *frame) { f.filters, f.inherited = nil, &inherited{} }))
	return t.computed(b.addsNoRows(t.expr, f))
}

// keptGroups finds the groups that a form names. Value is the metric whose table reads the names.
func (b *binder) keptGroups(n *formula.Node, names []*formula.Node, f *frame, value func() term) (keep []int, ok bool) {
	for _, name := range names {
		i := b.groupIndex(name, f, nil)
		if i < 0 {
			if rows := rowsOf(value().expr); len(rows) > 0 {
				i = b.groupIndex(name, f, b.originOf[rows[0]])
			}
		}
		if i < 0 {
			b.failName(name.Text, name.Errorf("%s has %s, which is not grouped; add it to group_by", n.Text, name))
			return nil, false
		}
		keep = append(keep, i)
	}
	slices.Sort(keep)
	return slices.Compact(keep), true
}

func (b *binder) total(n *formula.Node, f *frame) term {
	bind := func(f *frame) term { return b.term(n.Args[0], scope{frame: f}) }
	if f.totalsHaveRows {
		return bind(f)
	}
	keep, ok := b.keptGroups(n, n.Args[1:], f, func() (t term) {
		b.try(func() { t = bind(f.with(func(f *frame) { f.groups = nil })) })
		return t
	})
	if !ok {
		return standIn
	}
	return b.totalOf(n.Args[0], bind, f, keep)
}

// totalOf computes a metric afresh over only some of a frame's groups.
func (b *binder) totalOf(n *formula.Node, bind func(*frame) term, f *frame, keep []int) term {
	t := b.ensureRows(n, bind, f.with(func(kept *frame) {
		kept.groups = nil
		for _, i := range keep {
			kept.groups = append(kept.groups, f.groups[i])
		}
	}))
	if len(f.groups) == 0 || t.failed {
		return t
	}
	var parts term
	if b.MinimumGroupSize > 0 || !IsAdditive(t.expr) || !b.try(func() { parts = bind(f) }) || overlaps(parts.expr) {
		return t.computed(over(t.expr, keep))
	}
	// The two have the same arithmetic, so their calculations pair off in order.
	each, i := slices.Collect(parts.expr.Slots[Calc]()), -1
	return t.computed(t.expr.Fill(func(c Calc) *sqlgen.Expr {
		total := &Total{Input: sqlgen.Slot(c), Keep: keep}
		if i++; i < len(each) && isMeasure(c) && isMeasure(each[i]) {
			total.Parts = sqlgen.Slot(each[i])
		}
		return sqlgen.Slot(total)
	}))
}

func isMeasure(c Calc) bool {
	_, ok := c.(*Measure)
	return ok
}

// overlaps reports whether a row can count in several of an expression's groups.
func overlaps(e *sqlgen.Expr) bool {
	return slices.ContainsFunc(rowsOf(e), func(rows *Rows) bool {
		return slices.ContainsFunc(rows.Groups, func(g Group) bool {
			_, isMember := g.Value.Data().(*Member)
			return isMember
		})
	})
}

// share divides by the total over all groups: within each period, when time and something else are grouped.
func (b *binder) share(n *formula.Node, name string, bind func(*frame) term, f *frame) term {
	part := b.ensureRows(n, bind, f)
	switch {
	case part.failed:
		return standIn
	case f.trailing != nil:
		return b.failf(n, "a share cannot stand inside rolling or running; write rolling(%s, 3) / total(rolling(%[1]s, 3), PERIOD)", name)
	case !IsAdditive(part.expr) && b.looksAtData():
		return b.failf(n, `%s does not add up over groups, so it has no share of a total; use __share on a sum or a count, `+
			`or define a ratio to its overall value: "%[1]s / total(%[1]s)"`, name)
	}
	var periods []int
	if rows := rowsOf(part.expr); len(rows) > 0 {
		bound := b.bind(f, b.originOf[rows[0]])
		for i, t := range bound.terms {
			if t.time != nil {
				periods = append(periods, i)
			}
		}
		b.noteNarrowedShare(n, f, bound)
	}
	if len(periods) == len(f.groups) {
		periods = nil
	}
	if overlaps(part.expr) {
		return number(sqlgen.Divide(part.expr, b.totalOf(n, bind, f, periods).expr))
	}
	return number(sqlgen.Divide(part.expr, sqlgen.Slot(&Window{Func: WindowSum, Input: part.expr, Partition: groupValues(periods)})))
}

func groupValues(indexes []int) (values []*sqlgen.Expr) {
	for _, i := range indexes {
		values = append(values, sqlgen.Slot(GroupValue(i)))
	}
	return values
}

// window reads the operands of rank, ntile or pareto.
func (b *binder) window(n *formula.Node) (w *Window, value *formula.Node, within []*formula.Node) {
	w = &Window{Func: map[string]WindowFunc{"rank": Rank, "ntile": Ntile, "pareto": Pareto}[n.Text]}
	if value, within = n.Args[0], n.Args[1:]; value.Is("asc") {
		w.Ascending, value = true, value.Args[0]
	}
	if w.Func == Ntile {
		var ok bool
		if w.Parts, ok = b.wholeNumber(within[0], 1, 1_000_000); !ok {
			b.failf(within[0], "ntile takes the number of parts, as in %s", n.Example())
		}
		within = within[1:]
	}
	return w, value, within
}

// ordered completes a window with the value that it orders by.
func (b *binder) ordered(n *formula.Node, w *Window, value term) term {
	if w.Input = value.expr; value.failed {
		return standIn
	} else if value.sortsByBytes() {
		w.Input = sqlgen.ByBytes.Of(w.Input)
	}
	if w.Func != Pareto {
		return term{expr: sqlgen.Slot(w), kind: schema.Integer}
	} else if !value.isNumber() {
		return b.failf(n, "pareto adds values up, so it needs a number, as in %s", n.Example())
	}
	return number(sqlgen.Slot(w))
}

func (b *binder) rankOfGroups(n *formula.Node, f *frame) term {
	w, node, within := b.window(n)
	value := b.withRows(node, f)
	keep, ok := b.keptGroups(n, within, f, func() term { return value })
	if !ok {
		return standIn
	}
	w.Partition = groupValues(keep)
	return b.ordered(n, w, value)
}
