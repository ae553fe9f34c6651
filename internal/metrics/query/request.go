package query

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/filter"
	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// bindRequest builds the query: its frame, then what it shows, keeps and sorts by.
func (b *binder) bindRequest() {
	filters, thresholds := b.readFilters()
	b.top = newFrame(b.readGroups(), filters)
	for _, g := range b.top.groups {
		b.query.Groups = append(b.query.Groups, Heading{Name: g.name})
	}
	if len(b.request.Metrics) == 0 {
		b.bindListing()
	} else {
		b.bindMetrics()
	}
	b.describeGroups()
	for _, t := range thresholds {
		b.bindThreshold(t.node, t.test)
	}
	b.bindOrder()
	if b.err() == nil {
		b.checkAnyReadings()
		b.fail(b.checkPrivacy(b.query.Exprs()))
	}
	if len(b.request.Define) > 0 {
		b.query.Formulas = b.defined.texts
	}
}

// readGroups gives a time with no period the coarsest grain that it has in any table.
func (b *binder) readGroups() (groups []group) {
	for _, written := range b.request.GroupBy {
		name, grain := normal(written), calendar.Grain(0)
		for _, t := range b.uses.columns[name] {
			if t.column.IsTime() && t.column.Suffix() == "" {
				grain = max(grain, t.column.Element.Grain)
			}
		}
		if name == MetricTime && grain != 0 {
			grain = b.defaultGrain()
		}
		if grain != 0 {
			name += "__" + grain.String()
		}
		if !slices.ContainsFunc(groups, func(g group) bool { return g.name == name }) {
			groups = append(groups, group{name, formula.Reference(name)})
		}
	}
	return groups
}

// defaultGrain is what metric_time is truncated to when the request does not say.
func (b *binder) defaultGrain() calendar.Grain {
	grain := cmp.Or(b.uses.grain, calendar.Day)
	for _, field := range b.uses.times {
		grain = max(grain, field.Element.Grain)
	}
	return grain
}

// readFilters parts the filters on rows from the thresholds on metrics.
func (b *binder) readFilters() (filters, thresholds []condition) {
	for _, written := range slices.Sorted(maps.Keys(b.request.Filters)) {
		name := normal(written)
		test, err := filter.Parse(name, b.request.Filters[written])
		c := condition{node: formula.Reference(name), test: test}
		switch isMetric := b.filtersMetric(name); {
		case b.fail(err) && !isMetric: // its name is still looked up, since it may be forbidden
			filters = append(filters, condition{node: c.node, test: unreadable})
		case err != nil:
		case isMetric:
			thresholds = append(thresholds, c)
		default:
			c.depth = b.depth(c.node, dimensionLevel)
			filters = append(filters, c)
		}
	}
	for _, sql := range b.request.Where {
		filters = append(filters, condition{sql: &templated{SQL: sql}})
	}
	for _, definition := range b.request.Definitions {
		filters = append(filters, condition{sql: &templated{Filter: definition, isDefinition: true}})
	}
	if len(b.request.Where) > 0 && !b.GuardedSQL {
		b.fail(Forbidden("send SQL in a filter"))
	}
	for _, c := range filters {
		if written, _ := b.query.Filters["where"].([]string); c.sql != nil {
			b.query.Filters["where"] = append(written, c.sql.SQL)
		}
	}
	if b.request.Start+b.request.End != "" {
		filters = append(filters, condition{node: formula.Reference(MetricTime), dates: b.timeBounds()})
	}
	return filters, thresholds
}

// unreadable stands for a filter whose value could not be read.
var unreadable = &filter.Condition{Values: []any{}}

// filtersMetric reports whether a filter's name means a metric. A name that is also a dimension's does only
// when that metric is shown.
func (b *binder) filtersMetric(name string) bool {
	switch b.level(formula.Reference(name)) {
	case metricLevel:
		return true
	case eitherLevel:
		base, _ := b.splitComparison(name)
		return b.defined.nodes[base] != nil || slices.ContainsFunc(b.request.Metrics, func(shown string) bool {
			return b.sameMetric(normal(shown), name)
		})
	}
	return false
}

func (b *binder) sameMetric(x, y string) bool {
	x, xSuffix := b.splitComparison(x)
	y, ySuffix := b.splitComparison(y)
	meant := b.MetricsCalled(y)
	return xSuffix == ySuffix &&
		(x == y || slices.ContainsFunc(b.MetricsCalled(x), func(m *model.Metric) bool { return slices.Contains(meant, m) }))
}

func (b *binder) bindMetrics() {
	for _, written := range b.request.Metrics {
		name := normal(written)
		if slices.ContainsFunc(b.query.Metrics, func(o Output) bool { return o.Name == name }) {
			continue
		}
		if slices.ContainsFunc(b.top.groups, func(g group) bool { return g.name == name }) && b.defined.nodes[name] == nil {
			b.fail(problem.Errorf("%s is both a metric and a group here; write the group with its entity in front, "+
				"as in entity__%[1]s", name))
		}
		base, comparison := b.splitComparison(name)
		output := Output{Name: name, Comparison: comparison, Value: b.metricOf(formula.Reference(name)).expr}
		if b.defined.nodes[base] == nil {
			output.Metric, _ = b.FindMetric(base)
		}
		b.query.Metrics = append(b.query.Metrics, output)
	}
	first := &b.query.Metrics[0]
	if !slices.ContainsFunc(b.query.Metrics, func(o Output) bool { return HasRows(o.Value) }) && b.err() == nil {
		b.owner = first.Name
		first.Value = b.withRows(formula.Reference(first.Name), b.top).expr
	}
}

// metricOf binds a name that stands in the request itself.
func (b *binder) metricOf(n *formula.Node) term {
	b.owner = echo(n.Text)
	t := b.term(n, scope{frame: b.top})
	b.checkScopes(n.Text, t.expr)
	return t
}

// describeGroups says what each group is, as the first table reads it.
func (b *binder) describeGroups() {
	for i, t := range b.groupTerms() {
		heading := &b.query.Groups[i]
		heading.IsTime, heading.Period = t.time != nil, t.period
		if base, _ := b.splitPeriod(heading.Name); b.defined.nodes[base] == nil {
			heading.Element = t.element
		}
	}
}

// sample is a table that binds the request's own frame, or nil.
func (b *binder) sample() *origin {
	for _, rows := range append(rowsOf(b.query.Exprs()...), b.query.Listing) {
		if o := b.originOf[rows]; o != nil && b.top.bound[o] != nil {
			return o
		}
	}
	for _, rows := range rowsOf(b.query.Exprs()...) { // only changed frames were bound
		if o := b.originOf[rows]; b.try(func() { b.bind(b.top, o) }) {
			return o
		}
	}
	return nil
}

func (b *binder) groupTerms() []term {
	if o := b.sample(); o != nil {
		return b.bind(b.top, o).terms
	}
	return nil
}

// groupIndex finds the group of a frame that a name means, or gives -1. A time with no period means any period of it.
func (b *binder) groupIndex(n *formula.Node, f *frame, o *origin) int {
	if i := slices.IndexFunc(f.groups, func(g group) bool { return g.name == n.Text }); i >= 0 && n.Kind <= formula.Quoted {
		return i
	}
	var wanted term
	var terms []term
	plain := f.with(func(f *frame) { f.filters, f.where, f.trailing = nil, nil, nil })
	if o == nil || !b.try(func() {
		wanted, terms = b.groupTerm(group{n.Text, n}, scope{frame: plain, origin: o}), b.bind(plain, o).terms
	}) {
		return -1
	}
	if i := slices.IndexFunc(terms, func(t term) bool { return t.expr.Key() == wanted.expr.Key() }); i >= 0 {
		return i
	}
	_, suffix := b.splitPeriod(n.Text)
	return slices.IndexFunc(terms, func(t term) bool { return suffix == "" && t.time != nil && t.time.Key() == wanted.time.Key() })
}

// bindThreshold keeps the groups whose value of a metric passes, or the leading ones.
func (b *binder) bindThreshold(n *formula.Node, c *filter.Condition) {
	if b.query.Listing != nil || len(b.request.Metrics) == 0 {
		b.metricOf(n) // it may be forbidden
		b.fail(problem.Errorf("the filter on %s needs a metric in the request; add it to metrics", echo(n.Text)))
		return
	}
	value := b.shownOr(n)
	b.query.Filters[n.Text] = understood(c)
	if rest := (filter.Condition{Values: c.Values, Bounds: c.Bounds, Contains: c.Contains, Not: c.Not, Any: c.Any}); !isEmpty(&rest) {
		passes := b.test(n, &rest, value, scope{frame: b.top})
		b.query.Thresholds = append(b.query.Thresholds, sqlgen.Condition(passes.apply(b, value)))
	}
	if c.Rank == nil {
		return
	}
	rank := &Window{Func: Rank, Input: value.expr, Ascending: c.Rank.Bottom}
	for _, name := range c.Rank.Per {
		i := b.groupIndex(formula.Reference(normal(name)), b.top, b.sample())
		if i < 0 {
			b.failName(normal(name), problem.Errorf("per has %s, which is not grouped; add it to group_by", echo(name)))
			return
		}
		rank.Partition = append(rank.Partition, sqlgen.Slot(GroupValue(i)))
	}
	if len(b.top.groups) <= len(rank.Partition) && b.err() == nil {
		b.fail(problem.Errorf("the ranking by %s has nothing to rank; add the dimension to rank to group_by, "+
			"beside any that per names", echo(n.Text)))
	}
	b.query.Ranking = rank
	b.query.Thresholds = append(b.query.Thresholds, sqlgen.Infix(sqlgen.Slot(rank), "<=", sqlgen.Literal(c.Rank.Count)))
}

func isEmpty(c *filter.Condition) bool {
	return c.Values == nil && c.Bounds == nil && c.Contains == "" && c.Not == nil && c.Any == nil && c.Rank == nil
}

// shownOr binds a metric, with the value of its column if it has one.
func (b *binder) shownOr(n *formula.Node) term {
	t := b.metricOf(n)
	if i := b.outputIndex(n.Text); i >= 0 {
		t.expr = b.query.Metrics[i].Value
	}
	return t
}

func (b *binder) outputIndex(name string) int {
	return slices.IndexFunc(b.query.Metrics, func(o Output) bool { return b.sameMetric(o.Name, name) })
}

// failName files a problem about a name, unless the name is hidden: then the request is forbidden.
func (b *binder) failName(name string, err error) {
	if o := b.sample(); o != nil && o.keys == nil {
		if _, failure := b.requested(o, name); errors.Is(failure, model.ErrHidden) {
			err = Forbidden("see " + echo(name))
		}
	}
	b.fail(err)
}

// sortName reads an entry of order_by.
func sortName(written string) (name string, descending bool) {
	name, descending = strings.CutPrefix(normal(written), "-")
	name, spelled := strings.CutSuffix(strings.TrimSuffix(name, " asc"), " desc")
	return name, descending || spelled
}

// bindOrder sorts as asked, and then by the groups, so that ties always fall the same way.
func (b *binder) bindOrder() {
	complete := b.err() == nil
	for _, written := range b.request.OrderBy {
		name, descending := sortName(written)
		n, order := formula.Reference(name), Order{Descending: descending}
		if order.Column = b.groupIndex(n, b.top, b.sample()); b.outputIndex(name) >= 0 {
			order.Column = len(b.top.groups) + b.outputIndex(name)
		}
		switch columns := b.query.Columns(); {
		case order.Column >= 0:
		case b.isMetric(name) && len(b.query.Metrics) > 0:
			order.Hidden = b.addsNoRows(b.metricOf(n).expr, b.top)
		case complete:
			b.failName(name, problem.Errorf("order_by has %q, which is not a column of this request, nor a metric; "+
				"use one of: %s, with a minus in front for descending, as in \"-%s\"",
				echo(written), strings.Join(columns, ", "), columns[len(columns)-1]))
		default:
			b.failName(name, nil)
		}
		b.query.Order = append(b.query.Order, order)
	}
	for i := range b.top.groups {
		if !slices.ContainsFunc(b.query.Order, func(o Order) bool { return o.Column == i }) {
			b.query.Order = append(b.query.Order, Order{Column: i})
		}
	}
}

// isMetric reports whether a name can be read as a metric.
func (b *binder) isMetric(name string) bool {
	base, _ := b.splitComparison(name)
	return len(b.MetricsCalled(base)) > 0 || b.defined.nodes[base] != nil && b.level(b.defined.nodes[base]) != dimensionLevel
}

// kindOf finds the kind of an expression of the model's. That of a computed one is asked of the engine.
func (b *binder) kindOf(e *model.Expression) schema.Kind {
	if e.Column.Name != "" || !b.looksAtData() {
		return e.Column.Kind()
	}
	kind, _ := b.stats.Kind(b.ctx, e) // an expression that does not run is reported when the query fails
	return kind
}
