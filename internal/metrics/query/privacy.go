package query

import (
	"slices"

	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
)

// This file decides what a role with a minimum group size may ask. Both lists name what is allowed, so a
// form or a node that is added later is refused until someone has worked out how to protect it.

// errUnprotected refuses what could show one person's value.
const errUnprotected = Forbidden("use that in a formula: under a minimum group size a formula may hold only " +
	"arithmetic on the model's metrics, where with conditions on plain dimensions, total, and rank of groups")

// checkFormula is the decision on a caller's formula, whether or not the request uses it.
func (b *binder) checkFormula(n *formula.Node, at level) error {
	if b.MinimumGroupSize == 0 || n.Kind < formula.Operator {
		return nil
	}
	isCondition := n.Is("=", "!=", "<", "<=", ">", ">=", "and", "or", "not", "in", "between", "is-null", "contains")
	isArithmetic := n.Is("+", "-", "*", "/", "negate", "case", "coalesce", "nullif", "abs", "round", "floor", "ceil")
	if !isCondition && (at == dimensionLevel || !isArithmetic && !n.Is("where", "total", "rank", "asc")) {
		return errUnprotected
	}
	for i, arg := range n.Args {
		if i > 0 && n.Is("where", "total", "rank") {
			at = dimensionLevel
		}
		if err := b.checkFormula(arg, at); err != nil {
			return err
		}
	}
	return nil
}

// checkPrivacy is the decision on what will be computed.
func (r *Resolver) checkPrivacy(exprs []*sqlgen.Expr) (err error) {
	if r.MinimumGroupSize == 0 {
		return nil
	}
	if r.Blurs && slices.ContainsFunc(exprs, hasLargeMargin) {
		return Forbidden("use a formula this long, since its numbers are blurred; use fewer metrics in one formula")
	}
	Walk(func(node Node) bool {
		allowed, looksInside := protection(node)
		if !allowed {
			err = errUnprotected
		}
		return looksInside && err == nil
	}, exprs...)
	return err
}

// hasLargeMargin reports whether the SQL of a margin would be too long. It repeats the formula for each input.
func hasLargeMargin(e *sqlgen.Expr) bool {
	return e != nil && e.Size()*len(Find[*Measure](e)) > maxSize
}

// protection says whether the planner can hide the small cells of a node, and whether that also depends on its parts.
func protection(node Node) (allowed, looksInside bool) {
	countsPeople := func(rows *Rows, a Aggregate) bool {
		// A minimum, a maximum or a percentile is one person's value, and so is each step of a running total.
		blends := []model.Aggregation{model.Sum, model.SumBoolean, model.Count, model.CountDistinct, model.Average}
		return rows.Person != nil && rows.Window == nil && slices.Contains(blends, a.Func)
	}
	switch node := node.(type) {
	case *Measure:
		return !node.AdHoc && node.Where == nil && countsPeople(node.Rows, node.Aggregate), true
	case *Conversion:
		allowed, _ = protection(node.Base)
		return allowed && countsPeople(node.Base, node.Events.Aggregate), false
	case *Snapshot, *Derived, *Total, *Compare, GroupValue: // each is shown where all of its inputs are
		return true, true
	case *Window:
		return node.Func == Rank || node.Func == WindowSum, true
	case *Rows:
		for _, e := range node.children() {
			for operand := range e.Slots[Operand]() {
				if ok, _ := protection(operand); !ok {
					return false, false
				}
			}
		}
		return node.Keys == nil, false
	case Column, Expression, *Related: // these only choose and group rows
		return true, false
	case *Lookup:
		return !node.AdHoc, false
	}
	return false, false
}

// person finds the entity that a minimum group size counts. Rows with no single path to it are hidden.
func (r *Resolver) person(o *origin) (*model.Field, error) {
	if r.MinimumGroupSize == 0 {
		return nil, nil
	}
	c, err := r.field(o, r.Person, r.Entity)
	if err != nil {
		return nil, model.ErrHidden
	}
	return &c.Field, nil
}

// identifies reports whether a field reads the key of the entity that a minimum group size counts.
func (r *Resolver) identifies(field model.Field) bool {
	if r.MinimumGroupSize == 0 || field.Value == nil {
		return false
	}
	source := field.Value.Table.Source
	key := slices.IndexFunc(source.Entities, func(e *model.Element) bool { return e.Name == r.Person })
	if key < 0 {
		return false
	}
	person, err := r.Own(source, source.Entities[key])
	isUnread := func(needed sqltext.ColumnUse) bool {
		return !slices.ContainsFunc(field.Value.Reading.Columns, func(read sqltext.ColumnUse) bool { return read.Column == needed.Column })
	}
	return err == nil && !slices.ContainsFunc(person.Value.Reading.Columns, isUnread)
}
