package query

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

var aggregations = map[string]model.Aggregation{
	"sum": model.Sum, "avg": model.Average, "min": model.Min, "max": model.Max, "count": model.Count,
	"count_distinct": model.CountDistinct, "median": model.Percentile, "percentile": model.Percentile, "stddev": StdDev,
}

// aggregate makes a metric of a dimension.
func (b *binder) aggregate(n *formula.Node, f *frame) term {
	arg, a := n.Args[0], Aggregate{Func: aggregations[n.Text]}
	if b.level(arg) == metricLevel {
		return b.aggregateOfMetric(n, f)
	}
	if n.Is("median") {
		a.Percentile = 0.5
	} else if n.Is("percentile") {
		value, _ := b.literal(n.Args[1])
		number, _ := value.(json.Number)
		var err error
		if a.Percentile, err = number.Float64(); err != nil || a.Percentile < 0 || a.Percentile > 1 {
			return b.failf(n.Args[1], "percentile takes a fraction from 0 to 1, as in percentile(%s, 0.9)", arg)
		}
	}
	o := b.originFor(n, f)
	if o == nil {
		return standIn
	}
	if o.keys != nil && f.trailing != nil {
		return b.failf(n, "rolling and running cannot read an aggregate of per values; "+
			"for a moving average of days, write rolling(revenue, 7) / 7")
	}
	value := b.term(arg, scope{frame: f, origin: o})
	m, t := &Measure{Name: n.Text, Aggregate: a, Value: value.expr, AdHoc: true}, number(nil)
	where := b.whereOf(f, o)
	switch {
	case value.failed:
		return standIn
	case value.kind == schema.Boolean && n.Is("count"):
		m.Value, m.Where = sqlgen.One, sqlgen.Condition(value.expr)
	case value.kind == schema.Boolean && !n.Is("count_distinct"):
		m.Value = sqlgen.Cast(value.expr, "INTEGER")
	case n.Is("min", "max") && value.sortsByBytes():
		m.Value, t = sqlgen.ByBytes.Of(value.expr), value
	case n.Is("min", "max"):
		t = value
	case !a.Counts() && !value.isNumber():
		return b.failf(arg, "%s is %s, and %s needs a number; %s", arg, describeKind(value.kind), n.Text, numberAdvice(value))
	}
	asFilters := where != nil && b.narrowsJoin(where)
	rows, dates := b.rows(f, o, asFilters)
	if m.Rows = rows; !asFilters {
		m.Where = sqlgen.And(m.Where, where)
	}
	b.countInput(rows)
	b.resolveTimeline(rows, dates, false)
	if a.Counts() {
		return term{expr: sqlgen.Coalesce(sqlgen.Slot(m), sqlgen.Zero), kind: schema.Integer}
	}
	return t.computed(sqlgen.Slot(m))
}

// aggregateOfMetric takes SQL's sum(revenue) for revenue, where that is already a sum.
func (b *binder) aggregateOfMetric(n *formula.Node, f *frame) term {
	t := b.term(n.Args[0], scope{frame: f})
	if t.failed || n.Is("sum") && IsAdditive(t.expr) {
		return t
	}
	return b.failf(n, "%s is already a metric, so %s needs to know what to take it for; write %[2]s(per(%[1]s, %[3]s)) "+
		"for each %[3]s, name another key, or use %[1]s as it is", n.Args[0], n.Text, b.someEntity())
}

// someEntity names a key for an example: the person where there is one.
func (r *Resolver) someEntity() string {
	if r.Person != "" && len(r.FieldsNamed(r.Person)) > 0 {
		return r.Person
	}
	for _, metric := range r.Visible() {
		for _, d := range r.Dimensions(metric, maxSuggested) {
			if d.Element.IsEntity() {
				return d.Name
			}
		}
	}
	return MetricTime + "__day"
}

// originFor finds the rows that an aggregate reads: the keys of its per values, or else the coarsest table
// that reaches all of its names. It is nil after an error.
func (b *binder) originFor(n *formula.Node, f *frame) (o *origin) {
	read := b.reads(n.Args[0])
	if read.isKeyed() && b.try(func() { o = b.keyOrigin(n, read.pers, f) }) && o != nil {
		return o
	}
	names := b.needs(read)
	if len(names) == 0 {
		return b.onlyTable(n)
	}
	source := b.coarsest(n, names)
	if source == nil {
		return nil
	}
	framed := b.framedNames(f)
	if !b.reachesAll(source, framed) {
		if n.Is("count_distinct") && b.try(func() { o = b.originOn(n, b.coarsest(n, slices.Concat(names, framed))) }) {
			return o
		}
		// A condition beside per values may still be one that their keys fix.
		if len(read.pers) > 0 && b.try(func() {
			if o = b.keyOrigin(n, read.pers, f); o != nil {
				b.term(n.Args[0], scope{frame: f, origin: o})
			}
		}) && o != nil {
			return o
		}
	}
	return b.originOn(n, source)
}

func (b *binder) originOn(n *formula.Node, source *model.Source) *origin {
	if source == nil {
		return nil
	}
	o, err := b.origin(source, source.Time)
	if errors.Is(err, model.ErrHidden) {
		err = Forbidden("see the rows that " + n.String() + " reads")
	}
	if err != nil {
		b.failAt(n, err)
	}
	return o
}

// onlyTable is the table of count(*), which has one reading only where the role's metrics all read one table.
func (b *binder) onlyTable(n *formula.Node) *origin {
	var origins []*origin
	var forms []string
	for _, metric := range b.Visible() {
		for _, o := range b.unfold(metric).origins {
			if slices.ContainsFunc(origins, func(other *origin) bool { return other.table.Source == o.table.Source }) {
				continue
			}
			if origins = append(origins, o); o.table.Source.Key() != nil {
				forms = append(forms, "count("+o.table.Source.Key().Name+")")
			}
		}
	}
	if len(origins) == 1 {
		return b.originOn(n, origins[0].table.Source)
	}
	b.failf(n, "%s does not say which rows it reads; use a metric from list_metrics, or name the rows by their key, as in %s",
		n, cmp.Or(problem.Few(forms, 8), "count(order)"))
	return nil
}

// framedNames lists the model's names that a frame's groups and filters need.
func (b *binder) framedNames(f *frame) []*formula.Node {
	var nodes []*formula.Node
	for _, g := range f.groups {
		nodes = append(nodes, g.node)
	}
	for _, c := range slices.Concat(f.filters, f.where) {
		if c.node != nil && quantified(c.test) == nil {
			nodes = append(nodes, c.node)
		}
	}
	return b.needs(b.reads(nodes...))
}

// elementsFrom lists what a name can mean from a source, whatever the role may see.
func (r *Resolver) elementsFrom(source *model.Source, name string) []*model.Element {
	base, _ := r.splitPeriod(name)
	if base == MetricTime && source.Time != nil {
		return []*model.Element{nil}
	}
	if found := r.ElementsFrom(source, base); len(found) > 0 {
		return found
	}
	return r.ElementsFrom(source, name)
}

func (r *Resolver) reachesAll(source *model.Source, names []*formula.Node) bool {
	return !slices.ContainsFunc(names, func(n *formula.Node) bool { return len(r.elementsFrom(source, n.Text)) == 0 })
}

// coarsest finds the one table that reaches all the names by joins to the one side, and leads to no other
// that does. The choice is the model's, so that a formula means the same for every role.
func (b *binder) coarsest(n *formula.Node, names []*formula.Node) *model.Source {
	var candidates []*model.Source
	for _, name := range names {
		base, _ := b.splitPeriod(name.Text)
		if base == MetricTime {
			continue
		}
		sources := slices.Concat(b.Reaching(base), b.Reaching(name.Text))
		if !slices.ContainsFunc(sources[:min(len(sources), maxRoots)], func(s *model.Source) bool { return b.reachesAll(s, []*formula.Node{name}) }) {
			b.failAt(name, b.notReached(name))
			return nil
		}
		if candidates == nil {
			candidates = sources[:min(len(sources), maxRoots)]
		}
	}
	if candidates == nil {
		b.failf(n, "%s does not say which table it reads; name the date itself in place of metric_time", n)
		return nil
	}
	var reaching []*model.Source
	for _, source := range candidates {
		if !slices.Contains(reaching, source) && b.reachesAll(source, names) {
			reaching = append(reaching, source)
		}
	}
	coarsest := slices.DeleteFunc(slices.Clone(reaching), func(source *model.Source) bool {
		return slices.ContainsFunc(reaching, func(other *model.Source) bool { return b.isCoarser(other, source, names) })
	})
	switch {
	case len(coarsest) == 0:
		b.failf(n, "no table has one row for all the names in %s; aggregate those of one table at a time, "+
			"or bring one side over with per, as in per(sum(quantity), %s)", n, b.someEntity())
	case len(coarsest) == 1 || b.isOneToOne(coarsest):
		return coarsest[0]
	default:
		b.failAt(n, b.ambiguousTable(n, coarsest, names[0]))
	}
	return nil
}

// isCoarser reports whether a table leads to another, and reads the same dimensions through it.
func (b *binder) isCoarser(coarse, fine *model.Source, names []*formula.Node) bool {
	return b.Leads(fine, coarse) && !b.Leads(coarse, fine) && !slices.ContainsFunc(names, func(n *formula.Node) bool {
		there := b.elementsFrom(coarse, n.Text)[0]
		return there != nil && !there.IsEntity() && !slices.Contains(b.elementsFrom(fine, n.Text), there)
	})
}

func (b *binder) isOneToOne(sources []*model.Source) bool {
	return !slices.ContainsFunc(sources[1:], func(s *model.Source) bool { return !b.Leads(s, sources[0]) || !b.Leads(sources[0], s) })
}

func (b *binder) ambiguousTable(n *formula.Node, sources []*model.Source, name *formula.Node) error {
	var options []string
	for _, source := range sources {
		if _, err := b.Table(source); err == nil && source.Prefix() != "" {
			options = append(options, source.Prefix()+"__"+strings.TrimPrefix(name.Text, source.Prefix()+"__"))
		}
	}
	return problem.Errorf("%s could read the rows of several tables; say which with its entity in front, as in %s",
		n, cmp.Or(problem.Few(options, 6), "order__"+name.Text))
}

// notReached words the error for a name that no table has.
func (b *binder) notReached(n *formula.Node) error {
	if b.level(n) == metricLevel {
		return b.notADimension(n)
	}
	var known []string
	for _, metric := range b.Visible() {
		if len(known) < maxSuggested {
			for _, d := range b.Dimensions(metric, maxSuggested) {
				known = append(known, d.Name)
			}
		}
	}
	for _, name := range known {
		if _, last, _ := strings.CutLast(name, "__"); problem.Nearest(n.Text, []string{last}, 1) != nil && problem.Nearest(n.Text, known, 1) == nil {
			return problem.Errorf("unknown dimension %s; did you mean %s?", echo(n.Text), name)
		}
	}
	return problem.Errorf("unknown dimension %s; %s", echo(n.Text), problem.Suggest(n.Text, known))
}
