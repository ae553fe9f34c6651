package query

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
)

func (b *binder) bindMetrics(request Request) {
	b.grain = calendar.Day
	if len(request.Metrics) == 0 {
		b.fail(b.bindListing(request))
		return
	}
	b.grain = 0
	for _, name := range request.Metrics {
		base, comparison := b.splitComparison(normal(name))
		metric, err := b.FindMetric(base)
		if b.fail(err) || slices.ContainsFunc(b.Query.Metrics, func(o Output) bool { return o.Name == normal(name) }) {
			continue
		}
		output := Output{Name: normal(name), Metric: metric, Comparison: comparison}
		if output.Node, err = b.compare(output); errors.Is(err, model.ErrHidden) {
			err = Forbidden("see " + shown(name))
		}
		if !b.fail(err) {
			b.Query.Metrics, b.grain = append(b.Query.Metrics, output), max(b.grain, defaultGrain(metric))
		}
		if len(b.Facts) > mostFacts {
			b.fail(problem.Errorf("the metrics read more than %d inputs in all; ask for fewer at a time", mostFacts))
			b.Facts = nil
			return
		}
	}
	for _, f := range b.Facts {
		if f.Time != nil {
			b.grain = max(b.grain, f.Time.Element.Grain)
		}
	}
}

// columns resolves a name from each fact.
func (b *binder) columns(name string) ([]Column, error) {
	columns := make([]Column, len(b.Facts))
	var failure error
	for i, f := range b.Facts {
		var err error
		if columns[i], err = b.requested(f, name); errors.Is(err, model.ErrHidden) {
			return nil, Forbidden("see " + shown(name))
		}
		if errors.Is(err, model.ErrUnknown) && failure == nil {
			err = b.unreachable(f, name)
		}
		failure = cmp.Or(failure, err)
	}
	if base, _ := b.splitGrain(name); (failure != nil || len(b.Facts) == 0) && b.HidesAll(base) {
		return nil, Forbidden("see " + shown(name))
	}
	return columns, failure
}

func (b *binder) bindGroups(names []string) {
	for _, name := range names {
		name = normal(name)
		columns, err := b.columns(name)
		if b.fail(err) || len(columns) == 0 {
			continue
		}
		grain, first := calendar.Grain(0), columns[0]
		if first.IsTime() && first.Grain == 0 && first.Custom == nil && first.Part == "" {
			for _, c := range columns {
				grain = max(grain, c.Element.Grain)
			}
			if name == MetricTime {
				grain = b.grain
			}
			name += "__" + grain.String()
		}
		if slices.ContainsFunc(b.Groups, func(c Column) bool { return c.As == name }) {
			continue
		}
		if slices.ContainsFunc(b.Query.Metrics, func(o Output) bool { return o.Name == name }) {
			b.fail(problem.Errorf("%s is both a metric and a group here; write the group with its entity in front, as in entity__%[1]s", name))
		}
		for i, f := range b.Facts {
			columns[i].As, columns[i].Grain = name, cmp.Or(grain, columns[i].Grain)
			f.Groups = append(f.Groups, columns[i])
		}
		b.Groups = b.Facts[0].Groups
	}
}

// find returns the index of the answer's column that a name means, or -1.
func (b *binder) find(name string) int {
	name = normal(name)
	if i := slices.Index(b.Columns(), name); i >= 0 {
		return i
	}
	base, comparison := b.splitComparison(name)
	for i, o := range b.Query.Metrics {
		if o.Comparison == comparison && slices.Contains(b.MetricsCalled(base), o.Metric) {
			return len(b.Groups) + i
		}
	}
	if len(b.Facts) == 0 {
		return -1
	}
	c, err := b.requested(b.Facts[0], name)
	uncut := c.Grain == 0 && c.Custom == nil && c.Part == ""
	return slices.IndexFunc(b.Groups, func(g Column) bool { return err == nil && (g.Key() == c.Key() || uncut && g.Name == c.Name) })
}

// Columns names the answer's columns: the groups, then the metrics.
func (q *Query) Columns() (names []string) {
	for _, c := range q.Groups {
		names = append(names, c.As)
	}
	for _, o := range q.Metrics {
		names = append(names, o.Name)
	}
	return names
}

// bindOrder sorts as asked, and then by the groups, so that ties always fall the same way.
func (b *binder) bindOrder(names []string) {
	complete := b.err() == nil
	for _, written := range names {
		name, descending := strings.CutPrefix(normal(written), "-")
		name, spelled := strings.CutSuffix(strings.TrimSuffix(name, " asc"), " desc")
		column := b.find(name)
		if column >= 0 {
			b.Order = append(b.Order, Order{column, descending || spelled})
		} else if err := b.hides(name); err != nil {
			b.fail(err)
		} else if columns := b.Columns(); complete {
			b.fail(problem.Errorf("order_by has %q, which is not a column of this request; use one of: %s, with a minus in front for descending, as in \"-%s\"",
				shown(written), strings.Join(columns, ", "), columns[len(columns)-1]))
		}
	}
	for i := range b.Groups {
		if !slices.ContainsFunc(b.Order, func(o Order) bool { return o.Column == i }) {
			b.Order = append(b.Order, Order{Column: i})
		}
	}
}

// hides returns Forbidden when a name is that of a hidden metric or dimension.
func (b *binder) hides(name string) error {
	base, _ := b.splitComparison(name)
	_, err := b.columns(name)
	if len(b.MetricsCalled(base)) > 0 {
		_, err = b.FindMetric(base)
	}
	if _, forbidden := errors.AsType[Forbidden](err); forbidden {
		return err
	}
	return nil
}

func (n *Node) facts() (facts []*Fact) {
	if n.Fact != nil {
		return []*Fact{n.Fact}
	}
	for _, input := range n.Inputs {
		facts = append(facts, input.facts()...)
	}
	return facts
}
