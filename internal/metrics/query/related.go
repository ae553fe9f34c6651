package query

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"cairn/internal/filter"
	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// maxRoots bounds the tables that are tried as the start of a listing or an aggregate, or as the many side of an "any".
const maxRoots = 100

// manySide is a table with several rows for each of another's, and the entity that ties them, as each side reads it.
type manySide struct {
	origin   *origin
	one, tie Column
}

// findManySide finds the rows that have some names: an order's lines, for a product's category.
// The error is model.ErrUnknown when there are none.
func (r *Resolver) findManySide(o *origin, names []*formula.Node) (best manySide, err error) {
	if o.table.Source == nil || len(names) == 0 {
		return best, model.ErrUnknown
	}
	base, _ := r.splitPeriod(names[0].Text)
	sources := r.Reaching(base)
	var lowest int
	var rivals []string
	for _, source := range sources[:min(len(sources), maxRoots)] {
		many, err := r.origin(source, nil)
		hops := 0
		for i := 0; err == nil && i < len(names); i++ {
			var c Column
			c, err = r.requested(many, names[i].Text)
			hops += len(c.Path)
		}
		if err != nil {
			continue
		}
		for _, entity := range o.table.Source.Entities {
			one, err := r.Own(o.table.Source, entity)
			tie, failure := r.Entity(source, entity.Name)
			if err != nil || failure != nil {
				continue
			}
			cost := hops + len(tie.Path)
			if entity.Type == model.Foreign { // the table's own key is the closest tie
				cost += model.MaxPath * 2
			}
			if rivals == nil || cost < lowest {
				best, lowest, rivals = manySide{many, Column{Field: one}, Column{Field: tie}}, cost, nil
			}
			if cost == lowest {
				rivals = append(rivals, source.Name+" by "+entity.Name)
			}
		}
	}
	switch len(rivals) {
	case 0:
		return best, model.ErrUnknown
	case 1:
		return best, nil
	}
	return best, problem.Errorf(`"any" on %s is ambiguous, as it could look through %s; `+
		`put the entity of the rows that you mean in front of the name`, names[0], problem.Few(rivals, 4))
}

// manySideOf is findManySide for a dimension. It reports false when the rows have a single value of it themselves,
// and when it is unknown: binding it plainly then gives the value or the error.
func (b *binder) manySideOf(n *formula.Node, s scope) (side manySide, ok bool) {
	names, o := b.needs(b.reads(n)), s.origin
	if o.keys != nil {
		return side, false
	}
	isDirect := all(names, func(name *formula.Node) bool {
		_, err := b.requested(o, name.Text)
		return !errors.Is(err, model.ErrUnknown)
	})
	tie := ""
	if !isDirect {
		var err error
		if side, err = b.findManySide(o, names); err != nil {
			if problem.Is(err) {
				b.failAt(n, err)
			}
			return side, false
		}
		tie = side.one.Element.Name
	}
	if b.anyTies[n.String()] == nil {
		b.anyTies[n.String()] = map[string]string{}
	}
	b.anyTies[n.String()][tie] = b.owner
	return side, !isDirect
}

// checkAnyReadings refuses an "any" that keeps whole orders for one metric, and single lines for another.
func (b *binder) checkAnyReadings() {
	for _, name := range slices.Sorted(maps.Keys(b.anyTies)) {
		ties := slices.Sorted(maps.Keys(b.anyTies[name]))
		if len(ties) < 2 {
			continue
		}
		tie := ties[len(ties)-1]
		b.fail(problem.Errorf(`"any" on %s would keep each %s for %s, but other rows for %s, so their numbers would not belong together; `+
			`choose the %[2]s for all of them, as in {"define": {"chosen": "per(count(%[1]s = VALUE), %[2]s) > 0"}, `+
			`"filters": {"chosen": true}}, with = 0 for none`, name, tie, b.anyTies[name][tie], b.anyTies[name][ties[0]]))
	}
}

// scope reads the many side's rows. The request's filters are not theirs.
func (m manySide) scope(s scope) scope {
	return scope{frame: &frame{inherited: s.frame.inherited}, origin: m.origin, isPositive: true}
}

func (m manySide) related(filter *sqlgen.Expr, more ...Group) Related {
	rows := &Rows{Table: m.origin.table, Groups: append([]Group{{Name: m.tie.Element.Name, Value: sqlgen.Slot(m.tie)}}, more...)}
	if filter != nil {
		rows.Filters = []Filter{{Condition: sqlgen.Condition(filter), Origin: FromRequest}}
	}
	return Related{Entity: m.one, Many: rows}
}

// quantified returns the inner condition of {"any": ...} or {"not": {"any": ...}}, or else nil.
func quantified(c *filter.Condition) *filter.Condition {
	if c == nil || c.Values != nil || c.Bounds != nil || c.Contains != "" || c.Rank != nil || (c.Any == nil) == (c.Not == nil) {
		return nil
	}
	if c.Not != nil {
		return c.Not.Any
	}
	return c.Any
}

// filterOnMany binds a filter that says "any", or whose subject is an any that is not grouped.
func (b *binder) filterOnMany(subject *formula.Node, c *filter.Condition, s scope) (f boundFilter, ok bool) {
	inner, isNegated := quantified(c), c.Not != nil
	if root := b.unalias(subject); root.Is("any") && b.groupedAs(root, s.frame) == "" {
		if subject = root.Args[0]; inner == nil && isNegated && isEmpty(&filter.Condition{Values: c.Values, Bounds: c.Bounds, Contains: c.Contains}) {
			inner = c.Not
		} else if inner == nil {
			inner, isNegated = c, false
		}
		if len(inner.Values) == 1 && inner.Values[0] == false && b.unalias(subject).Kind > formula.Quoted {
			inner, isNegated = &filter.Condition{Values: []any{true}}, !isNegated
		}
		if _, isMany := b.manySideOf(subject, s); !isMany {
			return b.filterOn(subject, c, s), true
		}
	}
	if inner == nil {
		return f, false
	}
	side, ok := b.manySideOf(subject, s)
	if !ok {
		return f, false
	}
	f.expr = b.anyRow(subject, side, b.filterOn(subject, inner, side.scope(s)).expr, s.isPositive && !isNegated, s)
	if isNegated {
		f.expr = sqlgen.Not(f.expr)
	}
	return f, true
}

// anyRow is true for the rows with a match on their many side. Where it is negated, the rows there that the
// role may not see would look like no match.
func (b *binder) anyRow(n *formula.Node, side manySide, match *sqlgen.Expr, isPositive bool, s scope) *sqlgen.Expr {
	seesPart := side.origin.table.IsFiltered() || crossesFilter(side.tie.Field) ||
		slices.ContainsFunc(slices.Collect(match.Slots[Column]()), func(c Column) bool { return crossesFilter(c.Field) })
	if !isPositive && seesPart && !s.origin.table.IsFiltered() {
		b.fail(countsOthers(n.String()))
	}
	return sqlgen.Slot(new(side.related(match)))
}

// mergeRelated adds a filter on the many side to an earlier one on the same rows, if there is one.
func mergeRelated(earlier []boundFilter, f boundFilter) bool {
	added, ok := f.expr.Data().(*Related)
	for i := 0; ok && i < len(earlier); i++ {
		other, isRelated := earlier[i].expr.Data().(*Related)
		if isRelated && other.Entity.Key() == added.Entity.Key() && other.Many.UnfilteredKey() == added.Many.UnfilteredKey() {
			both := *other.Many
			both.Filters = slices.Concat(both.Filters, added.Many.Filters)
			earlier[i].expr = sqlgen.Slot(&Related{Entity: other.Entity, Many: &both})
			return true
		}
	}
	return false
}

// groupedAs gives the name under which a frame groups by a formula, or nothing.
func (b *binder) groupedAs(root *formula.Node, f *frame) string {
	if i := slices.IndexFunc(f.groups, func(g group) bool { return b.unalias(g.node) == root }); i >= 0 {
		return f.groups[i].name
	}
	return ""
}

// anyValue binds any(D): a group for each value on the many side, or where it is not grouped, a condition.
func (b *binder) anyValue(n *formula.Node, s scope) term {
	side, isMany := b.manySideOf(n.Args[0], s)
	if !isMany {
		return b.term(n.Args[0], s)
	}
	name, there := b.groupedAs(n, s.frame), side.scope(s)
	there.isDirect, there.isPositive = true, name == ""
	value := b.term(n.Args[0], there)
	switch {
	case value.failed:
		return standIn
	case name != "":
		member := &Member{Name: name, Related: side.related(nil, Group{"value", value.expr, value.sortsByBytes()})}
		t := value.computed(sqlgen.Slot(member))
		if t.time = nil; value.time == nil {
			t.name, t.element = value.name, value.element
		}
		return t
	case value.kind == schema.Boolean:
		return boolean(sqlgen.IsTrue(b.anyRow(n, side, value.expr, s.isPositive, s)))
	}
	return b.failf(n, "%s has several values for a row, so it can be a group or be compared with a value in quotes, and no more; "+
		"put its name in group_by, or write any(%s = 'value')", n, cmp.Or(value.name, n.Args[0].String()))
}
