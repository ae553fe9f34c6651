package dbt

import (
	"cmp"
	"strconv"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/sqlgen"
)

var plainNumber = pattern(`^-?\d{1,38}(\.\d{1,38})?$`)

func (l *loader) readMeasure(d *definition[*model.Measure]) *model.Measure {
	f := d.open(d.node, "measure")
	defer f.done()
	info := l.readInfo(f, nil)
	f.flag(f.get("create_metric"))
	f.accept("create_metric_display_name")
	owner := l.sources.live[d.owner]
	if owner == nil {
		f.acceptRest()
		return nil
	}
	return readAggregation(f, owner.value, info.Name)
}

// readAggregation reads the keys that a measure shares with a simple metric that has no measure.
func readAggregation(f *fields, s *model.Source, name string) *model.Measure {
	m := &model.Measure{Source: s, At: f.at, Expr: cmp.Or(f.text(f.get("expr")), sqlgen.Standard.Ident(name))}
	m.Time = cmp.Or(f.timeDimension(s, f.get("agg_time_dimension")), s.Time)
	m.Agg = model.Aggregation(f.choice(f.need("agg"), "sum", "sum_boolean", "count", "count_distinct", "average", "min",
		"max", "median", "percentile"))
	f.flatten("agg_params")
	if m.Agg == model.Percentile || m.Agg == "median" {
		readPercentile(f, m)
	}
	if n := f.get("non_additive_dimension"); n != nil {
		m.NonAdditive = readNonAdditive(f.open(n, "non_additive_dimension"), s)
	}
	return m
}

func readPercentile(f *fields, m *model.Measure) {
	kind := f.choice(f.get("percentile_type"), "continuous", "discrete", "approximate", "approximate_continuous",
		"approximate_discrete")
	m.Discrete = f.flag(f.get("use_discrete_percentile")) || strings.HasSuffix(kind, "discrete")
	m.Approximate = f.flag(f.get("use_approximate_percentile")) || strings.HasPrefix(kind, "approximate")
	n := f.get("percentile")
	fraction, err := strconv.ParseFloat(f.text(n), 64)
	switch {
	case m.Agg != model.Percentile:
		if n != nil && fraction != 0.5 {
			f.problems.Addf(n.place(), "a median is the percentile 0.5; remove this line, or use agg: percentile")
		}
		fraction = 0.5
	case n == nil:
		f.need("percentile")
	case err != nil || !(fraction >= 0 && fraction <= 1):
		f.problems.Addf(n.place(), "percentile cannot be %s; write a fraction from 0 to 1, such as 0.95", quote(n.text))
	}
	m.Agg, m.Percentile = model.Percentile, fraction
}

func readNonAdditive(f *fields, s *model.Source) *model.NonAdditive {
	defer f.done()
	rule := &model.NonAdditive{
		Dimension: f.timeDimension(s, f.need("name")),
		Last:      f.choice(f.get("window_choice", "window_agg"), "min", "max") == "max",
	}
	for _, n := range f.get("window_groupings", "group_by").items() {
		rule.Per = append(rule.Per, f.element(s, n, "entity or dimension", s.Entities, s.Dimensions))
	}
	return rule
}

// readSettings returns a copy of m, which other metrics share, with what its reader adds to it.
func readSettings(f *fields, shared *model.Measure) *model.Measure {
	var m model.Measure
	if shared != nil {
		m = *shared
	}
	m.Filters = f.addFilters(m.Filters, f.get("filter"))
	m.JoinToSpine = f.flag(f.get("join_to_timespine")) || m.JoinToSpine
	if n := f.get("fill_nulls_with"); n != nil {
		m.Fill = f.text(n)
		if !plainNumber().MatchString(m.Fill) {
			f.problems.Addf(n.place(), "fill_nulls_with cannot be %s; write a number, such as 0", quote(m.Fill))
		}
	}
	if shared == nil {
		return nil
	}
	return &m
}

// readMeasureInput reads a metric's use of a measure.
func (l *loader) readMeasureInput(outer *fields, n *node) *model.Measure {
	f := outer.openOr(n, outer.what, "name")
	defer f.done()
	f.accept("alias")
	if d := l.measures.find(l, f, f.need("name")); d != nil {
		return readSettings(f, d.value)
	}
	return readSettings(f, nil)
}

// readEvents reads the input of a cumulative or conversion metric: a measure, or a simple metric.
func (l *loader) readEvents(outer *fields, measureKey string, metricKeys ...string) *model.Measure {
	var m *model.Measure
	switch measure, metric := outer.get(measureKey), outer.get(metricKeys...); {
	case measure == nil && metric == nil:
		outer.problems.Addf(outer.at, "%s has no input; add %s or %s", outer.what, metricKeys[0], measureKey)
	case measure == nil:
		m = l.readSimpleInput(outer.openOr(metric, outer.what, "name"))
	case metric != nil && !isManifest(metric.place().File): // a manifest adds a metric that repeats the measure
		outer.problems.Addf(metric.place(), "%s has both %s and %s; keep one", outer.what, measureKey, metric.key)
	default:
		m = l.readMeasureInput(outer, measure)
	}
	if m != nil && m.Time == nil {
		outer.problems.Addf(outer.at, "%s needs a time dimension; give semantic model %s an agg_time_dimension",
			outer.what, m.Source.Name)
	}
	return m
}

func (l *loader) readSimpleInput(f *fields) *model.Measure {
	defer f.done()
	f.accept("alias")
	input := l.input(f, f.need("name"))
	if input == nil {
		return readSettings(f, nil)
	}
	if input.Type != model.Simple && input.Type != "" {
		f.problems.Addf(f.at, "%s reads %s, a %s metric; name a simple one", f.what, input.Name, input.Type)
	}
	return readSettings(f, input.Measure)
}
