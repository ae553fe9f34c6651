package oracle

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

type object = map[string]any

// measure aggregates a table's rows.
type measure struct {
	table, time, agg string
	expr             expression
	percentile       float64
	discrete         bool
	// snapshot is "min" or "max" for a non-additive measure, which per may take for each value of an entity.
	snapshot, per string
	filters       []condition
	fillsPeriods  bool
	fill          any
}

// expression is the same value of a row, in SQL and in Go.
type expression struct {
	sql   string
	value func(row) any
}

func column(name string) expression { return expression{name, func(r row) any { return r[name] }} }

// metric is one of any type. Its definition is what the model's file says of it.
type metric struct {
	name, kind string
	definition object
	filters    []condition
	// parts are the metrics that the definition names.
	parts []*metric
	// measure is that of a simple or cumulative metric, and the base of a conversion.
	measure *measure
	// window is that of a cumulative metric or a conversion. With no count, it is a grain to date.
	window    span
	periodAgg string
	events    *measure
	constant  string
	isRate    bool
	inputs    []input
	formula   formula
}

type input struct {
	metric  *metric
	filters []condition
	// offset has no count when it reads the start of its grain.
	offset span
}

// formula is the same function of the inputs a and b, in SQL and in Go.
type formula struct {
	sql   string
	value func(a, b any) any
}

func arithmetic(f func(a, b float64) any) func(a, b any) any {
	return func(a, b any) any {
		if a == nil || b == nil {
			return nil
		}
		return f(a.(float64), b.(float64))
	}
}

func or(value, otherwise any) any {
	if value == nil {
		return otherwise
	}
	return value
}

var (
	minus  = arithmetic(func(a, b float64) any { return a - b })
	divide = arithmetic(func(a, b float64) any {
		if b == 0 {
			return nil
		}
		return a / b
	})
	formulas = []formula{
		{"a - b", minus},
		{"a / b", divide},
		{"b", func(_, b any) any { return b }},
		{"a + 2 * b + 1", arithmetic(func(a, b float64) any { return a + 2*b + 1 })},
		{"coalesce(a, 0) - coalesce(b, 0)", func(a, b any) any { return minus(or(a, 0.0), or(b, 0.0)) }},
		{"CASE WHEN a > b THEN a ELSE 1 END", func(a, b any) any {
			if a != nil && b != nil && a.(float64) > b.(float64) {
				return a
			}
			return 1.0
		}},
	}
)

// leaves lists the metrics at the bottom of a metric.
func (m *metric) leaves() (leaves []*metric) {
	if m.measure != nil {
		return []*metric{m}
	}
	for _, in := range m.inputs {
		leaves = append(leaves, in.metric.leaves()...)
	}
	return leaves
}

func tablesOf(metrics ...*metric) (tables []string) {
	for _, m := range metrics {
		for _, leaf := range m.leaves() {
			tables = append(tables, leaf.measure.table)
		}
	}
	return tables
}

func (w *world) addMetrics() {
	add := func(m *metric) {
		m.name = fmt.Sprint(m.kind, "_", len(w.metrics))
		if m.kind != "simple" {
			m.filters = w.someDefinitions(tablesOf(m))
		}
		m.definition = object{"name": m.name, "type": m.kind, "type_params": m.definition, "filter": templates(m.filters)}
		w.metrics = append(w.metrics, m)
	}
	for _, agg := range []string{"sum", "sum", "count", "count", "count_distinct", "sum_boolean", "average", "min", "max", "median", "percentile"} {
		add(w.newSimple(agg))
	}
	simple := slices.Clone(w.metrics)
	for range 5 {
		add(w.newCumulative(pick(w.random, simple...)))
	}
	for range 2 {
		base := w.newSimple("count")
		if w.oneIn(2) {
			base = w.newSignUps()
		}
		events := w.newSimple(pick(w.random, "count", "count_distinct", "count_distinct", "sum", "average"))
		if base.measure.table != "line" && events.measure.table != "line" && base.measure.snapshot+events.measure.snapshot == "" {
			add(base)
			add(events)
			add(w.newConversion(base, events))
		}
	}
	for range 2 { // the second round nests the first
		below := slices.Clone(w.metrics)
		for range 6 {
			add(w.newDerived(pick(w.random, below...), pick(w.random, below...)))
		}
	}
}

func (w *world) newSimple(agg string) *metric {
	r := w.random
	m := &measure{table: pick(r, "sale", "sale", "visit", "line"), time: pick(r, "happened", "happened", "happened", "settled"), agg: agg, percentile: 0.5}
	m.expr = pick(r, column("amount"), column("amount"), column("size"),
		expression{"amount - size", func(r row) any { return minus(r["amount"], r["size"]) }})
	switch agg {
	case "sum_boolean":
		m.expr = column("flag")
	case "count":
		m.expr = pick(r, m.expr, column("channel"), expression{"1", func(row) any { return 1.0 }})
	case "count_distinct":
		m.expr = pick(r, m.expr, column("channel"), column("size"), column(m.table))
		if m.table != "line" && r.oneIn(3) {
			m.expr = column("customer")
		}
	}
	m.filters = w.someDefinitions([]string{m.table})
	params := object{"semantic_model": m.table + "s", "agg": agg, "expr": m.expr.sql, "agg_time_dimension": m.time}
	if agg == "percentile" {
		m.percentile, m.discrete = pick(r, 0, 0.25, 0.75, 1), r.oneIn(2)
		params["agg_params"] = object{"percentile": m.percentile, "use_discrete_percentile": m.discrete}
	}
	if r.oneIn(6) {
		m.snapshot, m.per = pick(r, "min", "max"), pick(r, "", "customer")
		rule := object{"name": m.time, "window_choice": m.snapshot}
		params["non_additive_dimension"] = rule
		if m.table == "line" {
			m.per = ""
		} else if m.per != "" {
			rule["window_groupings"] = []string{m.per}
		}
	}
	m.fillsPeriods, m.fill = r.oneIn(5), pick[any](r, nil, nil, nil, nil, 0.0, 7.0)
	return &metric{kind: "simple", measure: m, filters: m.filters, definition: object{
		"metric_aggregation_params": params, "join_to_timespine": m.fillsPeriods, "fill_nulls_with": m.fill,
	}}
}

// newSignUps is a base with one row for each customer.
func (w *world) newSignUps() *metric {
	m := &measure{table: "customer", time: "joined", agg: "count", expr: column("customer"), filters: w.someDefinitions([]string{"customer"})}
	return &metric{kind: "simple", measure: m, filters: m.filters, definition: object{
		"metric_aggregation_params": object{"semantic_model": "customers", "agg": m.agg, "expr": m.expr.sql, "agg_time_dimension": m.time},
	}}
}

func (w *world) someSpan() span {
	return pick(w.random, span{1, "day"}, span{5, "day"}, span{30, "day"}, span{1, "week"}, span{2, "week"},
		span{1, "month"}, span{1, "month"}, span{2, "month"}, span{1, "quarter"}, span{1, "year"})
}

func (w *world) newCumulative(of *metric) *metric {
	m := &metric{kind: "cumulative", parts: []*metric{of}, measure: of.measure, periodAgg: pick(w.random, "first", "last", "average")}
	if m.periodAgg == "average" && m.measure.agg == "average" { // a sum of quotients would round, and break ties
		m.periodAgg = "last"
	}
	params := object{"metric": of.name, "period_agg": m.periodAgg}
	switch w.IntN(3) {
	case 0:
		m.window = w.someSpan()
		params["window"] = m.window.String()
	case 1:
		m.window.grain = pick(w.random, grains[1:]...)
		params["grain_to_date"] = m.window.grain
	}
	m.definition = object{"cumulative_type_params": params}
	return m
}

func (w *world) newConversion(base, events *metric) *metric {
	m := &metric{kind: "conversion", parts: []*metric{base, events}, measure: base.measure, events: events.measure, isRate: w.oneIn(2), constant: pick(w.random, "", "", "channel")}
	if m.measure.table == "customer" {
		m.constant = ""
	}
	params := object{"base_metric": base.name, "conversion_metric": events.name, "entity": "customer"}
	if !m.isRate {
		params["calculation"] = "conversions"
	}
	if !w.oneIn(3) {
		m.window = w.someSpan()
		params["window"] = m.window.String()
	}
	if m.constant != "" {
		params["constant_properties"] = []object{{"base_property": m.constant, "conversion_property": m.constant}}
	}
	m.definition = object{"conversion_type_params": params}
	return m
}

func (w *world) newDerived(a, b *metric) *metric {
	m := &metric{kind: pick(w.random, "ratio", "derived", "derived", "derived"), parts: []*metric{a, b}, formula: pick(w.random, formulas...)}
	var written []object
	for i, of := range []*metric{a, b} {
		in := input{metric: of, filters: w.someDefinitions(tablesOf(of))}
		text := object{"name": of.name, "alias": "ab"[i : i+1], "filter": templates(in.filters)}
		if m.kind == "derived" && i == 1 && !w.oneIn(4) {
			in.offset = w.someSpan()
			if w.hasSpine() && w.oneIn(4) {
				in.offset = span{1 + w.IntN(2), pick(w.random, fiscalGrains...)}
			}
			if in.offset.grain != "day" && w.oneIn(4) {
				in.offset.count, text["offset_to_grain"] = 0, in.offset.grain
			} else {
				text["offset_window"] = in.offset.String()
			}
		}
		m.inputs, written = append(m.inputs, in), append(written, text)
	}
	m.definition = (object{"expr": m.formula.sql, "metrics": written})
	if m.kind == "ratio" {
		m.formula = formula{value: divide}
		m.definition = object{"numerator": written[0], "denominator": written[1]}
	}
	return m
}

// model writes the semantic model as YAML documents, each in its JSON form.
func (w *world) model() string {
	var documents []string
	add := func(kind string, body object) { documents = append(documents, encode(object{kind: body})) }
	relation := func(table string) object { return object{"schema_name": "main", "alias": table + "s"} }
	for _, table := range []string{"country", "customer", "plan", "sale", "visit", "line"} {
		source := object{"name": table + "s", "node_relation": relation(table)}
		var entities, dimensions []object
		for _, name := range []string{"country", "customer", "sale", "visit", "line", "region", "segment", "tier", "channel", "size", "joined", "happened", "settled", "starts", "ends"} {
			switch kind := w.types[table][name]; {
			case kind == "":
			case name == table:
				entities = append(entities, object{"name": name, "type": "primary"})
			case w.types[name] != nil && table == "plan":
				entities = append(entities, object{"name": name, "type": "natural"})
			case w.types[name] != nil:
				entities = append(entities, object{"name": name, "type": "foreign"})
			case kind == "DATE" || strings.HasPrefix(kind, "TIME"):
				dimensions = append(dimensions, object{"name": name, "type": "time", "type_params": object{
					"time_granularity": "day", "validity_params": object{"is_start": name == "starts", "is_end": name == "ends"},
				}})
			default:
				dimensions = append(dimensions, object{"name": name, "type": "categorical"})
			}
		}
		source["entities"], source["dimensions"] = entities, dimensions
		add("semantic_model", source)
	}
	for _, m := range w.metrics {
		add("metric", m.definition)
	}
	if w.hasSpine() {
		add("project_configuration", object{"time_spines": []object{{
			"node_relation": relation("spine"), "primary_column": object{"name": "day", "time_granularity": "day"},
			"custom_granularities": []object{{"name": "fiscal_year"}, {"name": "fiscal_quarter"}, {"name": "fiscal_month"}},
		}}})
	}
	return strings.Join(documents, "\n---\n") + "\n"
}

func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSpace(text.String())
}
