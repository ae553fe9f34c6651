package query

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
)

const (
	// maxMetricDepth bounds how far metrics may be defined by one another, through Metric() filters too.
	maxMetricDepth = 50
	// maxInline bounds the size of a derived metric that is written out wherever it is read.
	maxInline = 200
)

// unfolding turns one metric's definition into calculations. What it cannot look up is hidden.
// Its errors are the definition's: model.ErrHidden or model.Broken. Those of the frame go to the binder.
type unfolding struct {
	*binder
	frame *frame
	// grain is what a filter's metric_time is truncated to.
	grain calendar.Grain
	// inFilter is true inside Metric(), whose values only choose rows and are never shown.
	inFilter bool
	// entity is then the name of the one group.
	entity string
	count  *int
}

// lineage is what the metrics above pass down to their inputs.
type lineage struct {
	metrics []*model.Metric
	filters []inheritedFilter
	offsets []Offset
}

type inheritedFilter struct {
	model.Filter
	origin      Origin
	offsetLevel int
	// metrics leads to the metric that has the filter, which may name an input that it applies to.
	metrics []*model.Metric
}

func (l lineage) filtered(filters []model.Filter, origin Origin) lineage {
	l.filters = slices.Clip(l.filters)
	for _, filter := range filters {
		l.filters = append(l.filters, inheritedFilter{filter, origin, len(l.offsets), l.metrics})
	}
	return l
}

// unfolded is what is known of a metric without any request.
type unfolded struct {
	err     error
	origins []*origin
}

func (r *Resolver) unfold(metric *model.Metric) *unfolded {
	if known, ok := r.unfolded.Load(metric); ok {
		return known.(*unfolded)
	}
	b := (&Bound{resolver: r, uses: newUses()}).newBinder()
	t, err := b.unfoldIn(metric, newFrame(nil, nil))
	if err == nil && (mixesScopes(t.expr) || r.checkPrivacy(exprs(t.expr)) != nil) {
		err = model.ErrHidden
	}
	u := &unfolded{err: err}
	if err == nil {
		u.origins = b.originsOf(t.expr)
	}
	r.unfolded.Store(metric, u)
	return u
}

// Status is nil for a metric that the role can ask for, and otherwise model.ErrHidden or model.Broken.
func (r *Resolver) Status(metric *model.Metric) error {
	if r.AllowsMetric != nil && !r.AllowsMetric(metric.Name) {
		return model.ErrHidden
	}
	return r.unfold(metric).err
}

// Visible lists the metrics that the role can ask for.
func (r *Resolver) Visible() []*model.Metric {
	return slices.DeleteFunc(slices.Clone(r.Metrics), func(m *model.Metric) bool { return m.Private || r.Status(m) != nil })
}

func (b *binder) unfoldIn(metric *model.Metric, f *frame) (term, error) {
	u := &unfolding{binder: b, frame: f, grain: declaredGrain(metric), count: new(0)}
	b.uses.grain = max(b.uses.grain, u.grain)
	return u.metric(metric, lineage{})
}

func declaredGrain(metric *model.Metric) calendar.Grain { return cmp.Or(metric.Grain, calendar.Day) }

// modelMetric binds one of the model's metrics. In a formula, a count with no rows is 0.
func (b *binder) modelMetric(n *formula.Node, name string, f *frame) term {
	metric, err := b.FindMetric(name)
	if err != nil {
		return b.failAt(n, b.offerFormula(name, err))
	}
	t, err := b.unfoldIn(metric, f)
	if errors.Is(err, model.ErrHidden) {
		err = Forbidden("see " + echo(name))
	}
	if err != nil {
		return b.failAt(n, err)
	}
	if !slices.Contains(b.query.ModelMetrics, metric) {
		b.query.ModelMetrics = append(b.query.ModelMetrics, metric)
	}
	if metric.Type == model.Simple && n.InFormula() && aggregateOf(metric.Measure).Counts() && metric.Measure.Fill == "" {
		t.expr = sqlgen.Coalesce(t.expr, sqlgen.Zero)
	}
	return t
}

func (u *unfolding) metric(m *model.Metric, l lineage) (t term, err error) {
	*u.count++
	if slices.Contains(l.metrics, m) {
		return t, broken(m.At, "%s is defined through itself; break the cycle", m.Name)
	} else if len(l.metrics) >= maxMetricDepth || *u.count > maxInputs {
		return t, broken(l.metrics[0].At, "%s unfolds to more than %d inputs or %d levels; simplify it",
			l.metrics[0].Name, maxInputs, maxMetricDepth)
	}
	l.metrics = append(slices.Clip(l.metrics), m)
	switch l = l.filtered(m.Filters, FromMetric); m.Type {
	case model.Simple, model.Cumulative:
		t, err = u.measure(m.Name, m.Measure, m.Window, l)
	case model.Conversion:
		t, err = u.conversion(m, l)
	default:
		t, err = u.derived(m, l)
	}
	return t, blame(m.At, err)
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

func (u *unfolding) derived(m *model.Metric, l lineage) (term, error) {
	inputs := make([]term, len(m.Inputs))
	var all []*sqlgen.Expr
	for i, input := range m.Inputs {
		below := l.filtered(input.Filters, FromMetric)
		var err error
		if span := cmp.Or(input.Offset, input.OffsetToGrain); span.Count != 0 {
			offset := Offset{Span: span, ToStart: input.Offset.Count == 0}
			if span.Custom != "" {
				if offset.Custom, err = u.Custom(span.Custom); err != nil {
					return term{}, err
				}
			}
			below.offsets = append(slices.Clip(below.offsets), offset)
		}
		if inputs[i], err = u.metric(input.Metric, below); err != nil {
			return term{}, err
		}
		all = append(all, inputs[i].expr)
	}
	if m.Type == model.Ratio {
		return derivedTerm(m.Name, number(sqlgen.Divide(all[0], all[1])), all), nil
	}
	byAlias := func(name string) (term, bool) {
		i := slices.IndexFunc(m.Inputs, func(input model.Input) bool { return strings.EqualFold(input.Alias, name) })
		return inputs[max(i, 0)], i >= 0
	}
	if parsed, err := formula.Parse(m.Name, m.Expr); err == nil {
		if t, ok := arithmetic(parsed, byAlias); ok {
			return derivedTerm(m.Name, t, all), nil
		}
	}
	t, err := u.opaque(m, byAlias)
	return derivedTerm(m.Name, t, all), err
}

// derivedTerm leaves arithmetic that is NULL for missing inputs to be done last. Anything else might make a
// number of nothing in the rows of other metrics, so it is computed on the rows of its own inputs.
func derivedTerm(name string, t term, inputs []*sqlgen.Expr) term {
	if t.expr == nil {
		return t
	}
	isUnread := func(input *sqlgen.Expr) bool {
		return !t.expr.Has(func(e *sqlgen.Expr) bool { return e.Key() == input.Key() })
	}
	if !isStrict(t.expr) || t.expr.Size() > maxInline || slices.ContainsFunc(inputs, isUnread) {
		t.expr = sqlgen.Slot(&Derived{Name: name, Expr: t.expr, Rows: sqlgen.Coalesce(inputs...)})
	}
	return t
}

// arithmetic builds a derived metric whose expression means the same in a formula as in any engine's SQL.
func arithmetic(n *formula.Node, input func(string) (term, bool)) (term, bool) {
	_, isNumber := n.Value.(json.Number)
	switch {
	case n.Kind == formula.Name || n.Kind == formula.Quoted:
		return input(n.Text)
	case isNumber:
		return number(sqlgen.Literal(n.Value)), true
	case !n.Is("+", "-", "*", "/", "negate", "abs", "coalesce", "nullif"):
		return term{}, false
	}
	args := make([]*sqlgen.Expr, len(n.Args))
	for i, arg := range n.Args {
		t, ok := arithmetic(arg, input)
		if !ok || !t.isNumber() {
			return term{}, false
		}
		args[i] = t.expr
	}
	return number(compute(n.Text, args)), true
}

// opaque keeps a derived metric's expression as the warehouse's own SQL.
func (u *unfolding) opaque(m *model.Metric, input func(string) (term, bool)) (term, error) {
	e, err := sqltext.Scan(m.Expr)
	if err != nil {
		return term{}, err
	}
	for i := range e {
		if e.OpensQuery(i) {
			return term{}, problem.Errorf("the expr of %s has a subquery; a derived metric reads only its input metrics", m.Name)
		}
		if e.Is(i, "over") && u.MinimumGroupSize > 0 { // a window could show a hidden cell in the next row
			return term{}, model.ErrHidden
		}
	}
	return term{expr: e.Tree(func(i int) (*sqlgen.Expr, int) {
		isName := (e[i].Kind == sqltext.Word || e[i].Kind == sqltext.Quoted) && !e.Is(i+1, "(") && !e.Is(i-1, "as", "::")
		if t, ok := input(e[i].Name()); ok && isName {
			return t.expr, i + 1
		}
		return nil, 0
	})}, nil
}

func aggregateOf(m *model.Measure) Aggregate {
	return Aggregate{Func: m.Agg, Percentile: m.Percentile, Discrete: m.Discrete, Approximate: m.Approximate}
}

// measure unfolds a simple or a cumulative metric.
func (u *unfolding) measure(name string, m *model.Measure, window *model.Window, l lineage) (term, error) {
	o, err := u.origin(m.Source, m.Time)
	if err != nil {
		return term{}, err
	}
	if _, err := o.metricTime(); err != nil && (window != nil || len(l.offsets) > 0) {
		return term{}, err
	}
	if u.inFilter {
		if len(l.offsets) > 0 || window != nil && !window.IsAllTime() {
			return term{}, errNotForFilter
		}
		window = nil
	}
	isPlain := window == nil && len(l.offsets) == 0 && m.NonAdditive == nil
	u.checkTrailing(name, isPlain)
	where := u.whereOf(u.frame, o)
	asFilters := where != nil && (!isPlain || u.MinimumGroupSize > 0 || u.narrowsJoin(where))
	rows, err := u.timedRows(o, m, window, l, asFilters)
	if err != nil {
		return term{}, err
	}
	measure, t, err := u.aggregate(name, m, rows)
	if err != nil {
		return term{}, err
	}
	if !asFilters {
		measure.Where = where
	}
	if t.expr, err = u.overTime(measure, m); err != nil || !asFilters {
		return t, err
	}
	return u.keepGroups(t, func(all *unfolding) (term, error) { return all.measure(name, m, window, l) })
}

// keepGroups gives a calculation that "where" has filtered the groups that it would have without.
func (u *unfolding) keepGroups(t term, again func(*unfolding) (term, error)) (term, error) {
	if u.MinimumGroupSize > 0 || len(u.frame.groups) == 0 {
		return t, nil
	}
	all := *u
	all.frame = u.frame.with(func(f *frame) { f.where = nil })
	var whole term
	var err error
	if u.try(func() { whole, err = again(&all) }) && err == nil && !u.readsRepeatingKey(whole.expr) {
		t.expr = t.expr.Fill(func(c Calc) *sqlgen.Expr {
			return sqlgen.Slot(&Derived{Name: "kept", Expr: sqlgen.Slot(c), Rows: whole.expr})
		})
	}
	return t, err
}

// readsRepeatingKey reports whether some rows are grouped through a table whose key repeats.
func (b *binder) readsRepeatingKey(e *sqlgen.Expr) bool {
	return slices.ContainsFunc(rowsOf(e), func(rows *Rows) bool {
		return slices.ContainsFunc(rows.Groups, func(g Group) bool { return b.narrowsJoin(g.Value) })
	})
}

// aggregate binds a measure's own expression. The term has its kind, and no expression yet.
func (u *unfolding) aggregate(name string, m *model.Measure, rows *Rows) (*Measure, term, error) {
	value, err := u.Read(m.Source, m.Expr, m.At)
	if err != nil {
		return nil, term{}, err
	}
	measure := &Measure{Name: name, Rows: rows, Aggregate: aggregateOf(m)}
	measure.Value = sqlgen.Slot(Expression{Name: name, Expression: value, At: m.At})
	if tokens := value.Reading.Expr; len(tokens) == 1 && tokens[0].Kind == sqltext.Number {
		measure.Value = sqlgen.Raw(tokens[0].Text)
	}
	t := term{kind: schema.Decimal}
	if m.Agg == model.Min || m.Agg == model.Max || m.Discrete {
		t.kind = u.kindOf(value)
	}
	return measure, t, nil
}

// timedRows binds the frame and the definition's filters to a measure's table.
func (u *unfolding) timedRows(o *origin, m *model.Measure, window *model.Window, l lineage, asFilters bool) (*Rows, error) {
	rows, dates := u.rows(u.frame, o, asFilters)
	if u.entity != "" {
		entity, err := u.operand(o, u.entity, true)
		if err != nil {
			return nil, err
		} else if !entity.Element.IsEntity() {
			return nil, errNotForFilter
		}
		rows.Groups = []Group{{Name: entity.Element.Name, Value: sqlgen.Slot(entity)}}
	}
	var own []Filter
	for _, written := range l.filtered(m.Filters, FromMeasure).filters {
		condition, err := u.template(o, written.SQL, true, written.metrics)
		if err != nil {
			return nil, blame(written.At, err)
		}
		own = append(own, Filter{condition, written.origin, written.offsetLevel, u.narrowsJoin(condition)})
	}
	rows.Filters, rows.Offsets, rows.Window = append(own, rows.Filters...), slices.Clone(l.offsets), window
	if !u.inFilter {
		var err error
		if rows.Person, err = u.person(o); err != nil {
			return nil, err
		}
	}
	u.countInput(rows)
	u.resolveTimeline(rows, dates, m.JoinToSpine)
	return rows, nil
}

// countInput keeps a request within the limit on its work.
func (b *binder) countInput(rows *Rows) {
	if b.inputs[rows] = true; len(b.inputs) > maxInputs && b.top != nil {
		b.size = maxSize + 1
		b.fail(problem.Errorf("the metrics read more than %d inputs in all; ask for fewer at a time", maxInputs))
	}
}

// overTime adds to a measure what its definition says of time: a snapshot, the value that stands for a
// longer period, a row for every period, and the number in place of NULL.
func (u *unfolding) overTime(measure *Measure, m *model.Measure) (*sqlgen.Expr, error) {
	shown := measure.Rows
	isCoarse := shown.Window != nil && len(shown.TimeGroups()) > 0 &&
		!slices.ContainsFunc(shown.TimeGroups(), func(c Column) bool { return c.Grain == shown.Grain })
	var finer []string
	if isCoarse {
		measure.Rows, finer = u.byOwnGrain(shown)
	}
	value := sqlgen.Slot(measure)
	if snapshot := m.NonAdditive; snapshot != nil {
		var columns []Column
		for _, element := range append([]*model.Element{snapshot.Dimension}, snapshot.Per...) {
			field, err := u.Own(m.Source, element)
			if err != nil {
				return nil, err
			}
			columns = append(columns, Column{Field: field})
		}
		value = sqlgen.Slot(&Snapshot{Input: measure, Time: columns[0], Per: columns[1:], Last: snapshot.Last})
	}
	if isCoarse {
		daily := u.filled(value, measure.Rows, m, true)
		value = sqlgen.Slot(&Reaggregate{Name: measure.Name, Input: daily, Finer: finer, Take: shown.Window.PeriodAgg})
	}
	return u.filled(value, shown, m, false), nil
}

// byOwnGrain groups rows by the data's own grain too, once at each level of offset: several days may read one,
// whose value must not be added up.
func (u *unfolding) byOwnGrain(rows *Rows) (fine *Rows, names []string) {
	fine = new(*rows)
	fine.Groups, u.originOf[fine] = slices.Clip(rows.Groups), u.originOf[rows]
	for level := range len(rows.Offsets) + 1 {
		name := strings.TrimSuffix(fmt.Sprint("running_", rows.Grain, "_", level), "_0")
		column := Column{Field: *rows.Time, IsMetricTime: true, Grain: rows.Grain, OffsetLevel: level}
		fine.Groups, names = append(fine.Groups, Group{Name: name, Value: sqlgen.Slot(column)}), append(names, name)
	}
	return fine, names
}

// filled applies join_to_timespine and fill_nulls_with.
func (u *unfolding) filled(value *sqlgen.Expr, rows *Rows, m *model.Measure, throughOffsets bool) *sqlgen.Expr {
	if fillsPeriods(rows, m.JoinToSpine) {
		value = sqlgen.Slot(&Filled{Input: value, Rows: rows, ThroughOffsets: throughOffsets})
	}
	if m.Fill != "" {
		value = sqlgen.Coalesce(value, sqlgen.Literal(json.Number(m.Fill)))
	}
	return value
}

func fillsPeriods(rows *Rows, joinsToSpine bool) bool {
	return joinsToSpine && rows.Person == nil && len(rows.TimeGroups()) > 0
}

// conversion unfolds to the base, and to the events that follow it.
func (u *unfolding) conversion(m *model.Metric, l lineage) (term, error) {
	u.checkTrailing(m.Name, false)
	base, err := u.measure("base", m.Measure, nil, l)
	if err != nil {
		return term{}, err
	}
	converted := m.Funnel.Converted
	var origins [2]*origin
	for i, side := range []*model.Measure{m.Measure, converted} {
		if origins[i], err = u.origin(side.Source, side.Time); err == nil {
			_, err = origins[i].metricTime()
		}
		if err != nil {
			return term{}, err
		}
	}
	c := &Conversion{Within: m.Funnel.Within}
	baseMeasure := *m.Measure
	baseMeasure.JoinToSpine = converted.JoinToSpine
	if c.Base, err = u.timedRows(origins[0], &baseMeasure, nil, l, true); err != nil {
		return term{}, err
	}
	unframed := &unfolding{binder: u.binder, frame: newFrame(nil, nil), grain: u.grain, inFilter: true, count: u.count}
	events, err := unframed.timedRows(origins[1], converted, nil, lineage{metrics: l.metrics}, true)
	if err == nil {
		c.Events, _, err = u.aggregate("conversions", converted, events)
	}
	for _, names := range append([][2]string{{m.Funnel.Entity, m.Funnel.Entity}}, m.Funnel.Constants...) {
		var pair [2]Column
		for i := range pair {
			if err == nil {
				pair[i], err = u.property(origins[i], names[i])
			}
		}
		c.Match = append(c.Match, pair)
	}
	if err != nil {
		return term{}, err
	}
	value := u.filled(sqlgen.Slot(c), c.Base, converted, false)
	inputs := exprs(value, base.expr) // the base's groups keep their rows
	if m.Funnel.Rate {
		value = sqlgen.Divide(value, base.expr)
	}
	return derivedTerm(m.Name, number(value), inputs), nil
}

// property finds a conversion's entity or constant property: the source's own, or else by its path.
func (u *unfolding) property(o *origin, name string) (Column, error) {
	if element := o.table.Source.Element(name); element != nil {
		field, err := u.Own(o.table.Source, element)
		return Column{Field: field}, err
	}
	c, err := u.operand(o, name, true)
	return Column{Field: c.Field}, err
}
