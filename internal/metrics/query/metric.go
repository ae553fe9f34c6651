package query

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/sqltext"
)

// deepestMetric bounds how far metrics may be defined by one another, through Metric() filters too.
const deepestMetric = 50

// expansion unfolds one metric's definition down to its facts. What it cannot look up is hidden.
type expansion struct {
	*Resolver
	grain calendar.Grain
	facts []*Fact
	// shared is common to an expansion and those of the metrics in its filters.
	shared *shared
}

type shared struct {
	count           int
	trail           []*model.Metric
	whole, filtered bool
}

// frame is what the metrics above pass down to their inputs.
type frame struct {
	filters []framed
	shifts  []*Shift
}

type framed struct {
	model.Filter
	origin Origin
	depth  int
	// trail leads to the metric that has the filter, which may name an input that it applies to.
	trail []*model.Metric
}

func (e *expansion) filtered(f frame, filters []model.Filter, origin Origin) frame {
	f.filters = slices.Clip(f.filters)
	for _, filter := range filters {
		f.filters = append(f.filters, framed{filter, origin, len(f.shifts), slices.Clip(e.shared.trail)})
	}
	return f
}

// expand unfolds a metric under some shifts. The error is model.ErrHidden or model.Broken.
func (r *Resolver) expand(metric *model.Metric, shifts ...*Shift) (*Node, []*Fact, error) {
	e := &expansion{Resolver: r, grain: defaultGrain(metric), shared: &shared{}}
	node, err := e.metric(metric, frame{shifts: shifts})
	if err == nil && e.shared.whole && e.shared.filtered { // one region's revenue over every region's spend
		err = model.ErrHidden
	}
	return node, e.facts, err
}

func defaultGrain(metric *model.Metric) calendar.Grain { return cmp.Or(metric.Grain, calendar.Day) }

// Status is nil for a metric that the role can ask for, and otherwise model.ErrHidden or model.Broken.
func (r *Resolver) Status(metric *model.Metric) error {
	status, known := r.status.Load(metric)
	if !known {
		_, _, status = r.expand(metric)
		r.status.Store(metric, status)
	}
	err, _ := status.(error)
	return err
}

// Visible lists the metrics that the role can ask for.
func (r *Resolver) Visible() []*model.Metric {
	return slices.DeleteFunc(slices.Clone(r.Metrics), func(m *model.Metric) bool { return m.Private || r.Status(m) != nil })
}

// factsOf returns a visible metric's facts, one for each table and date that it reads.
func (r *Resolver) factsOf(metric *model.Metric) (distinct []*Fact) {
	_, facts, _ := r.expand(metric)
	for _, f := range facts {
		if !slices.ContainsFunc(distinct, func(d *Fact) bool { return d.Table.Source == f.Table.Source && d.Measure.Time == f.Measure.Time }) {
			distinct = append(distinct, f)
		}
	}
	return distinct
}

func (e *expansion) metric(m *model.Metric, fr frame) (node *Node, err error) {
	trail := e.shared.trail
	e.shared.count++
	if slices.Contains(trail, m) {
		return nil, broken(m.At, "%s is defined through itself; break the cycle", m.Name)
	} else if len(trail) >= deepestMetric || e.shared.count > mostFacts {
		return nil, broken(trail[0].At, "%s unfolds to more than %d inputs or %d levels; simplify it", trail[0].Name, mostFacts, deepestMetric)
	}
	e.shared.trail = append(trail, m)
	defer func() { e.shared.trail = trail }()

	fr = e.filtered(fr, m.Filters, FromMetric)
	switch m.Type {
	case model.Simple, model.Cumulative:
		node = &Node{}
		node.Fact, err = e.fact(m.Measure, m.Window, fr)
	case model.Conversion:
		node, err = e.conversion(m, fr)
	default:
		node, err = e.derived(m, fr)
	}
	if err != nil {
		return nil, blame(m.At, err)
	}
	node.Name = m.Name
	return node, nil
}

func broken(at problem.Place, format string, args ...any) error {
	return model.Broken{At: at, Detail: problem.Errorf(format, args...)}
}

// blame turns a problem with a definition into model.Broken, so that a caller is not shown its detail.
func blame(at problem.Place, err error) error {
	if problem.Is(err) {
		return model.Broken{At: at, Detail: err}
	}
	return err
}

// formula is a node over two inputs, which the SQL calls by their names.
func formula(sql string, inputs ...*Node) *Node {
	expr, _ := sqltext.Scan(sql)
	return &Node{Expr: expr, Inputs: inputs}
}

func (e *expansion) derived(m *model.Metric, fr frame) (*Node, error) {
	node := &Node{}
	for _, input := range m.Inputs {
		below := e.filtered(fr, input.Filters, FromMetric)
		if span := cmp.Or(input.Offset, input.OffsetToGrain); span.Count != 0 {
			shift := &Shift{Span: span, ToStart: input.Offset.Count == 0}
			if span.Custom != "" {
				var err error
				if shift.Custom, err = e.Custom(span.Custom); err != nil {
					return nil, err
				}
			}
			below.shifts = append(slices.Clip(below.shifts), shift)
		}
		child, err := e.metric(input.Metric, below)
		if err != nil {
			return nil, err
		}
		child.Name = input.Alias
		node.Inputs = append(node.Inputs, child)
	}
	if m.Type == model.Ratio {
		return ratio(node.Inputs[0], node.Inputs[1]), nil
	}
	var err error
	if node.Expr, err = sqltext.Scan(m.Expr); err != nil {
		return nil, err
	}
	for i := range node.Expr {
		if node.Expr.OpensQuery(i) {
			return nil, problem.Errorf("the expr of %s has a subquery; a derived metric reads only its input metrics", m.Name)
		}
		if node.Expr.Is(i, "over") && e.MinimumGroupSize > 0 { // a window could show a hidden cell in the next row
			return nil, model.ErrHidden
		}
	}
	return node, nil
}

func ratio(numerator, denominator *Node) *Node {
	if numerator.Name == denominator.Name {
		denominator.Name += "_base"
	}
	quote := func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
	return formula(quote(numerator.Name)+" / "+quote(denominator.Name), numerator, denominator)
}

// fact reads a measure as one of the metric's facts.
func (e *expansion) fact(measure *model.Measure, window *model.Window, fr frame) (*Fact, error) {
	f, err := e.rows(measure, fr)
	if err != nil {
		return nil, err
	}
	f.Window = window
	if _, err := f.axis(); err != nil && (window != nil || len(f.Shifts) > 0) {
		return nil, err
	}
	if snapshot := measure.NonAdditive; snapshot != nil {
		for _, element := range append([]*model.Element{snapshot.Dimension}, snapshot.Per...) {
			field, err := e.Own(measure.Source, element)
			if err != nil {
				return nil, err
			}
			f.Snapshot = append(f.Snapshot, field)
		}
	}
	e.facts = append(e.facts, f)
	return f, e.protect(f, measure)
}

// rows binds a measure's expression, date and filters.
func (e *expansion) rows(measure *model.Measure, fr frame) (f *Fact, err error) {
	f = &Fact{Measure: measure, Shifts: fr.shifts, Dates: calendar.Always}
	if f.Value, err = e.Read(measure.Source, measure.Expr, measure.At); err != nil {
		return nil, err
	}
	f.Table = f.Value.Table
	e.shared.filtered = e.shared.filtered || f.Table.IsFiltered()
	e.shared.whole = e.shared.whole || !f.Table.IsFiltered()
	if measure.Time != nil {
		if moment, err := e.Own(measure.Source, measure.Time); err == nil {
			f.Time = &moment
		} else if !errors.Is(err, model.ErrHidden) {
			return nil, err
		}
	}
	for _, written := range e.filtered(fr, measure.Filters, FromMeasure).filters {
		trail := e.shared.trail
		e.shared.trail = written.trail
		filter, err := e.template(f, written.SQL, true)
		e.shared.trail = trail
		if err != nil {
			return nil, blame(written.At, err)
		}
		filter.Origin, filter.Depth = written.origin, written.depth
		f.Filters = append(f.Filters, filter)
	}
	return f, nil
}

// protect prepares a fact for a minimum group size, or hides it when one person's value could show.
func (r *Resolver) protect(f *Fact, measure *model.Measure) error {
	if r.MinimumGroupSize == 0 {
		return nil
	}
	person, err := r.Entity(f.Table.Source, r.Person)
	if err != nil || f.Window != nil || measure != nil && slices.Contains([]model.Aggregation{model.Min, model.Max, model.Percentile}, measure.Agg) {
		return model.ErrHidden
	}
	if _, err := r.uncut(f, person.Name, r.Entity); err != nil {
		return model.ErrHidden
	}
	f.Person = &person
	return nil
}

// conversion unfolds to the base, and to the events that follow it.
func (e *expansion) conversion(m *model.Metric, fr frame) (*Node, error) {
	base, err := e.fact(m.Measure, nil, fr)
	if err != nil {
		return nil, err
	}
	converted, err := e.fact(m.Measure, nil, fr)
	if err != nil {
		return nil, err
	}
	funnel := &Funnel{Within: m.Funnel.Within}
	if funnel.Events, err = e.rows(m.Funnel.Converted, frame{}); err != nil {
		return nil, err
	}
	for _, names := range append([][2]string{{m.Funnel.Entity, m.Funnel.Entity}}, m.Funnel.Constants...) {
		var pair [2]model.Field
		for i, side := range []*Fact{converted, funnel.Events} {
			if _, err := side.axis(); err != nil {
				return nil, err
			}
			if pair[i], err = e.property(side, names[i]); err != nil {
				return nil, err
			}
		}
		funnel.Keys = append(funnel.Keys, pair)
	}
	converted.Funnel, converted.Measure = funnel, m.Funnel.Converted
	if err := e.protect(converted, m.Funnel.Converted); err != nil {
		return nil, err
	}
	inputs := []*Node{{Name: "conversions", Fact: converted}, {Name: "base", Fact: base}}
	if m.Funnel.Rate {
		return ratio(inputs[0], inputs[1]), nil
	}
	return formula("conversions", inputs...), nil // the base's groups keep their rows
}

// property finds a conversion's entity or constant property: the source's own, or else by its path.
func (e *expansion) property(f *Fact, name string) (model.Field, error) {
	if element := f.Table.Source.Element(name); element != nil {
		return e.Own(f.Table.Source, element)
	}
	c, err := e.operand(f, name, true)
	return c.Field, err
}
