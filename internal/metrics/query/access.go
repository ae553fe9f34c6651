package query

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"cairn/internal/filter"
	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/sqlgen"
)

// screen refuses what no mending of the rest of the request would make allowed, used or not.
func (b *binder) screen() {
	for _, name := range b.request.GroupBy {
		b.screenName(normal(name), dimensionLevel)
	}
	for _, written := range b.request.OrderBy {
		name, _ := sortName(written)
		b.screenName(name, eitherLevel)
	}
	for _, name := range b.request.Metrics {
		b.screenName(normal(name), metricLevel)
	}
	for _, written := range slices.Sorted(maps.Keys(b.request.Filters)) {
		name := normal(written)
		test, _ := filter.Parse(name, b.request.Filters[written])
		if b.filtersMetric(name) {
			b.screenName(name, metricLevel)
		} else {
			b.screenName(name, dimensionLevel)
			b.screenTest(name, test)
		}
		for i := 0; test != nil && test.Rank != nil && i < len(test.Rank.Per); i++ {
			b.screenName(normal(test.Rank.Per[i]), dimensionLevel)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.defined.nodes)) {
		b.screenFormula(name, b.defined.nodes[name])
	}
}

func (b *binder) screenName(name string, at level) {
	metric, _ := b.splitComparison(name)
	dimension, _ := b.splitPeriod(name)
	if b.defined.nodes[metric] != nil || b.defined.nodes[dimension] != nil {
		return
	}
	_, err := b.findCalled(metric)
	_, isForbidden := errors.AsType[Forbidden](err)
	isMetric, isDimension := len(b.MetricsCalled(metric)) > 0, b.HasElement(dimension)
	hidesDimension := b.HidesAll(dimension) || b.allNamesakes(dimension, b.identifies)
	switch {
	case isMetric && (at == metricLevel || !isDimension):
	case isDimension && (at == dimensionLevel || !isMetric):
		isForbidden = hidesDimension
	default:
		isForbidden = isForbidden && hidesDimension
	}
	if isForbidden {
		b.fail(Forbidden("see " + echo(name)))
	}
}

// allNamesakes reports whether the role sees some fields that end as a name does, and all of them pass a test.
func (r *Resolver) allNamesakes(name string, test func(model.Field) bool) bool {
	fields := r.FieldsNamed(name)
	return len(fields) > 0 && !slices.ContainsFunc(fields, func(field model.Field) bool { return !test(field) })
}

// screenTest refuses a filter that is forbidden whichever table the name turns out to be read from.
func (b *binder) screenTest(name string, test *filter.Condition) {
	var refusal error
	if b.defined.nodes[name] == nil && b.allNamesakes(name, func(field model.Field) bool {
		refusal = forbidsValues(name, Column{Field: field}, test)
		return refusal != nil
	}) {
		b.fail(refusal)
	}
}

func (b *binder) screenFormula(name string, root *formula.Node) {
	if b.defined.isSound {
		b.fail(b.checkFormula(root, b.level(root)))
	}
	for n := range root.All() {
		if n.Is(formula.Aggregates...) && b.AllowsMetric != nil {
			b.fail(Forbidden("aggregate in a formula, since it may use only some of the metrics"))
		}
		if n.Kind <= formula.Quoted {
			b.screenName(n.Text, eitherLevel)
			if len(b.MetricsCalled(n.Text)) == 0 {
				b.screenTest(n.Text, nil) // a masked column
			}
		}
		if subject, test := b.asFilter(n); test != nil && subject.Kind <= formula.Quoted {
			b.screenTest(subject.Text, test)
		}
	}
	if b.defined.isSound && b.level(root) != dimensionLevel && b.hasRowFilter() {
		// Only a refusal counts here: the formula may need the request's groups, and its problems are reported there.
		scratch := (&Bound{resolver: b.Resolver, defined: b.defined, uses: newUses()}).newBinder()
		scratch.top = newFrame(nil, nil)
		scratch.metricOf(formula.Reference(name))
		b.fail(scratch.refusal)
	}
}

func (r *Resolver) hasRowFilter() bool { return r.RowFilter != "" }

// forbidsValues decides from the rules alone whether the role may not filter a column so.
func forbidsValues(name string, column Column, c *filter.Condition) error {
	if column.Value == nil {
		return nil
	}
	if column.IsMasked() {
		return Forbidden("filter on " + echo(name))
	}
	pinned := column.Value.Table.Pinned[column.Value.Column.Name]
	if c != nil && pinned != nil && !column.IsTime() && asksForOthers(c, pinned, column.Element) {
		return Forbidden("see other values of " + echo(name) + " than " + echo(strings.Join(pinned, ", ")))
	}
	return nil
}

func asksForOthers(c *filter.Condition, pinned []string, element *model.Element) bool {
	among := func(values []any) func(string) bool {
		return func(own string) bool {
			return slices.ContainsFunc(values, func(v any) bool { return v != nil && means(filter.Text(v), own, element) })
		}
	}
	for _, value := range c.Values {
		if value != nil && !slices.ContainsFunc(pinned, among([]any{value})) {
			return true
		}
	}
	return c.Any != nil && asksForOthers(c.Any, pinned, element) ||
		c.Not != nil && !slices.ContainsFunc(pinned, func(own string) bool { return !among(c.Not.Values)(own) })
}

// countsOthers refuses a condition that would pass the rows whose joined row the role may not see.
func countsOthers(name string) error {
	return Forbidden("filter on what " + echo(name) + " is not, or on its being missing, " +
		"since rows outside its own would count; name the values to keep")
}

// mixesScopes reports whether an expression aggregates both a table that the role sees in part and one
// that it sees whole, as one region's revenue over every region's spend would.
func mixesScopes(e *sqlgen.Expr) bool {
	var whole, filtered bool
	Walk(func(node Node) bool {
		switch node := node.(type) {
		case *Related, *Member: // the many side only chooses rows, and has rules of its own
			return false
		case *Rows:
			if node.Table.Table != nil {
				filtered, whole = filtered || node.Table.IsFiltered(), whole || !node.Table.IsFiltered()
			}
		}
		return true
	}, e)
	return whole && filtered
}

func (b *binder) checkScopes(name string, e *sqlgen.Expr) {
	if b.hasRowFilter() && mixesScopes(e) {
		b.fail(Forbidden("see " + echo(name) + ", which would mix its own rows with a table that holds everyone's"))
	}
}

// IsScoped reports whether the role's row filter bears on what a query gives.
func (q *Query) IsScoped() (scoped bool) {
	Walk(func(node Node) bool {
		switch node := node.(type) {
		case *Rows:
			scoped = scoped || node.Table.Table != nil && node.Table.IsFiltered()
		case Column:
			scoped = scoped || crossesFilter(node.Field) || node.Via != nil && node.Via.Entity.Value.Table.IsFiltered()
		}
		return !scoped
	}, q.Exprs()...)
	return scoped
}
