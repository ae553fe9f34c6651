package dbt

import (
	"cmp"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
)

// maxMetricSize bounds a metric's inputs and theirs, which can double with every level.
const maxMetricSize = 1000

func (l *loader) readMetric(d *definition[*model.Metric]) *model.Metric {
	d.size = 1
	if d.proxy {
		return l.readProxy(d)
	}
	l.reading = append(l.reading, d.name)
	defer func() { l.reading = l.reading[:len(l.reading)-1] }()

	f := d.open(d.node, "metric")
	defer f.done()
	m := &model.Metric{Info: l.readInfo(f, nil), Type: model.Simple}
	f.flatten("type_params")
	f.accept("input_measures") // a manifest's list of the measures that the other keys name
	if n := f.get("type"); n != nil {
		m.Type = model.MetricType(f.choice(n, "simple", "ratio", "derived", "cumulative", "conversion"))
	}
	m.Private = f.flag(f.get("hidden", "is_private"))
	m.Grain = f.grain(f.get("time_granularity"))
	if m.Type != model.Simple {
		m.Filters = f.addFilters(nil, f.get("filter"))
	}
	switch m.Type {
	case model.Simple:
		m.Measure = readSettings(f, l.readSimple(f, d))
	case model.Ratio:
		l.readRatio(f, m)
	case model.Derived:
		l.readDerived(f, m)
	case model.Cumulative:
		l.readCumulative(f, m)
	case model.Conversion:
		l.readConversion(f, m)
	default:
		f.acceptRest()
	}
	if d.size > maxMetricSize {
		f.problems.Addf(f.at, "%s is built from more than the limit of %d metrics; use fewer inputs or levels", f.what,
			maxMetricSize)
		d.size = 1
	}
	return m
}

func (l *loader) readProxy(d *definition[*model.Metric]) *model.Metric {
	info := l.readInfo(d.open(d.node, "measure"), nil)
	info.Label = cmp.Or(d.node.find("create_metric_display_name").String(), info.Label)
	return &model.Metric{Info: info, Type: model.Simple, Measure: l.measures.live[d.name].value}
}

// readSimple returns the measure that a simple metric names, or the one that it spells out.
func (l *loader) readSimple(f *fields, d *definition[*model.Metric]) *model.Measure {
	if n := f.get("measure"); n != nil {
		m := l.readMeasureInput(f, n)
		if expr := f.get("expr"); isManifest(f.at.File) {
			f.accept("metric_aggregation_params") // with expr, a restatement of the measure
		} else if text := f.text(expr); m != nil && expr != nil && text != m.Expr &&
			!strings.EqualFold(text, cmp.Or(n.find("name"), n).text) {
			f.problems.Addf(expr.place(), "%s has both a measure and an expr; move the expr to the measure, or remove it", f.what)
		}
		return m
	}
	f.flatten("metric_aggregation_params")
	owner := l.sources.live[d.owner]
	if n := f.get("semantic_model"); n != nil {
		owner = l.sources.find(l, f, n)
	} else if d.owner == "" {
		f.problems.Addf(f.at, "%s does not say what it aggregates; give it a measure, or a semantic_model and an agg, or another type", f.what)
	}
	if owner == nil {
		f.accept("expr", "agg", "agg_params", "agg_time_dimension", "non_additive_dimension", "percentile",
			"percentile_type")
		return nil
	}
	return readAggregation(f, owner.value, d.name)
}

func (l *loader) readRatio(f *fields, m *model.Metric) {
	for _, key := range []string{"numerator", "denominator"} {
		if n := f.need(key); n != nil {
			m.Inputs = append(m.Inputs, l.readInput(f, n))
		}
	}
	if len(m.Inputs) == 2 && m.Inputs[0].Alias == m.Inputs[1].Alias {
		m.Inputs[1].Alias += "_denominator"
	}
}

func (l *loader) readDerived(f *fields, m *model.Metric) {
	m.Expr = f.text(f.need("expr"))
	taken := map[string]bool{}
	for _, n := range f.need("input_metrics", "metrics").items() {
		input := l.readInput(f, n)
		if taken[input.Alias] {
			f.problems.Addf(n.place(), "%s has two inputs called %s; give one an alias", f.what, input.Alias)
		}
		taken[input.Alias] = true
		m.Inputs = append(m.Inputs, input)
	}
}

func (l *loader) readInput(outer *fields, n *node) model.Input {
	f := outer.openOr(n, outer.what, "name")
	defer f.done()
	name := f.need("name")
	offset := f.get("offset_window")
	toGrain := f.get("offset_to_grain")
	if offset != nil && toGrain != nil {
		f.problems.Addf(toGrain.place(), "%s has both offset_window and offset_to_grain on one input; keep one", f.what)
	}
	return model.Input{
		Metric:        l.input(f, name),
		Alias:         cmp.Or(f.word(f.get("alias")), f.word(name)),
		Filters:       f.addFilters(nil, f.get("filter")),
		Offset:        f.span(offset, l.customGrains),
		OffsetToGrain: f.unit(toGrain, f.word(toGrain), l.customGrains),
	}
}

// input reads the metric that n names, as an input of the one being read. It may return nil.
func (l *loader) input(f *fields, n *node) *model.Metric {
	d := l.metrics.find(l, f, n)
	switch {
	case d == nil:
		return nil
	case d.started && !d.finished:
		cycle := l.reading[slices.Index(l.reading, d.name):]
		f.problems.Addf(n.place(), "%s reads itself: %s -> %s; remove one of these inputs", f.what,
			strings.Join(cycle, " -> "), d.name)
		return nil
	case len(l.reading) > maxMetricSize:
		f.problems.Addf(n.place(), "%s is nested deeper than the limit of %d metrics; use fewer levels", f.what,
			maxMetricSize)
		return nil
	}
	m := d.read(l.readMetric)
	f.dropped = f.dropped || d.dropped
	l.metrics.live[l.reading[len(l.reading)-1]].size += d.size
	return m
}

func (l *loader) readCumulative(f *fields, m *model.Metric) {
	f.flatten("cumulative_type_params")
	m.Measure = l.readEvents(f, "measure", "input_metric", "metric")
	window, toDate := f.get("window"), f.get("grain_to_date")
	if window != nil && toDate != nil {
		f.problems.Addf(toDate.place(), "%s has both window and grain_to_date; keep one", f.what)
	}
	m.Window = &model.Window{
		Span:      f.span(window, nil),
		ToDate:    f.grain(toDate),
		PeriodAgg: cmp.Or(f.choice(f.get("period_agg"), "first", "last", "average"), "first"),
	}
}

func (l *loader) readConversion(f *fields, m *model.Metric) {
	f.flatten("conversion_type_params")
	m.Measure = l.readEvents(f, "base_measure", "base_metric")
	entity := f.need("entity")
	m.Funnel = &model.Funnel{
		Converted: l.readEvents(f, "conversion_measure", "conversion_metric"),
		Entity:    f.word(entity),
		Within:    f.span(f.get("window"), nil),
		Rate:      f.choice(f.get("calculation"), "conversion_rate", "conversions") != "conversions",
	}
	sides := [2]*model.Measure{m.Measure, m.Funnel.Converted}
	for _, side := range sides {
		if side != nil {
			f.element(side.Source, entity, "entity", side.Source.Entities)
		}
	}
	for _, n := range f.get("constant_properties").items() {
		property := f.open(n, "a constant property")
		var pair [2]string
		for i, key := range []string{"base_property", "conversion_property"} {
			name := property.need(key)
			pair[i] = f.word(name)
			if sides[i] != nil {
				f.element(sides[i].Source, name, "entity or dimension", sides[i].Source.Entities,
					sides[i].Source.Dimensions)
			}
		}
		property.done()
		m.Funnel.Constants = append(m.Funnel.Constants, pair)
	}
}
