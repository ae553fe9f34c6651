// Package model is the semantic model, whatever file it came from, and a role's view of it.
// A Model never changes once it is loaded.
package model

import (
	"cairn/internal/calendar"
	"cairn/internal/problem"
	"cairn/internal/schema"
)

// Model is everything that a project defines. Names are lower case, and each list is in name order.
type Model struct {
	Sources      []*Source
	Metrics      []*Metric
	Spines       []*Spine
	SavedQueries []*SavedQuery
}

// Info is what any definition says about itself.
type Info struct {
	Name        string
	Label       string
	Description string
	At          problem.Place
	Meta
}

// Meta is what Cairn reads from dbt's config.meta.
type Meta struct {
	// Format is "percent", "currency", "integer", "decimal" or whatever else the project wrote.
	Format   string
	Currency string
	Caveat   string
	Synonyms []string
	// ValueSynonyms maps a dimension's value to its other names: "GB" to "UK" and "Britain".
	ValueSynonyms map[string][]string
}

// Source is a semantic model: one table, with its entities and dimensions.
type Source struct {
	Info
	// Table has no schema when neither dbt's profile nor its manifest gives one. Schemas then narrows the choice.
	Table   schema.Name
	Schemas SchemaRule
	// PrimaryEntity prefixes the dimensions of a source that has no primary key of its own.
	PrimaryEntity string
	// Time is the default dimension behind metric_time. It may be nil.
	Time       *Element
	Entities   []*Element
	Dimensions []*Element
}

// SchemaRule says in which schemas dbt may have built a table. In a name, * stands for any text.
type SchemaRule struct {
	// Allowed admits any schema when it is nil.
	Allowed, Denied []string
}

// ElementType tells entities and dimensions apart.
type ElementType string

// The types of entity, then those of dimension.
const (
	Primary     ElementType = "primary"
	Unique      ElementType = "unique"
	Natural     ElementType = "natural"
	Foreign     ElementType = "foreign"
	Categorical ElementType = "categorical"
	Time        ElementType = "time"
)

// Element is an entity or a dimension.
type Element struct {
	Info
	Type ElementType
	// Expr is SQL over the source's table. It is never empty.
	Expr string
	// Grain is set for a time dimension, and only for one.
	Grain     calendar.Grain
	Partition bool
	// ValidFrom and ValidTo mark the two ends of a validity window.
	ValidFrom, ValidTo bool
}

// Aggregation is how a measure's values are combined.
type Aggregation string

// The aggregations. A median is the continuous Percentile 0.5.
const (
	Sum           Aggregation = "sum"
	SumBoolean    Aggregation = "sum_boolean"
	Count         Aggregation = "count"
	CountDistinct Aggregation = "count_distinct"
	Average       Aggregation = "average"
	Min           Aggregation = "min"
	Max           Aggregation = "max"
	Percentile    Aggregation = "percentile"
)

// Measure aggregates an expression over one source's rows, with the settings that a metric gave it.
type Measure struct {
	Source *Source
	At     problem.Place
	Agg    Aggregation
	// Expr is SQL over the source's table. It is never empty.
	Expr                  string
	Percentile            float64
	Discrete, Approximate bool
	// Time is the dimension behind metric_time. It is nil when the source has none.
	Time        *Element
	NonAdditive *NonAdditive
	// Filters holds those of the measure input or, for a simple metric, of the metric too.
	Filters     []Filter
	JoinToSpine bool
	// Fill is the number that stands in for NULL, as SQL, or empty.
	Fill string
}

// NonAdditive keeps only the first or last rows in time, for each value of Per.
type NonAdditive struct {
	Dimension *Element
	Last      bool
	Per       []*Element
}

// Filter is a condition in MetricFlow's templated SQL.
type Filter struct {
	SQL string
	At  problem.Place
}

// MetricType says which of a metric's fields are set.
type MetricType string

// The types of metric.
const (
	Simple     MetricType = "simple"
	Ratio      MetricType = "ratio"
	Derived    MetricType = "derived"
	Cumulative MetricType = "cumulative"
	Conversion MetricType = "conversion"
)

// Metric is a number that can be asked for.
type Metric struct {
	Info
	Type MetricType
	// Private metrics only serve as inputs; dbt calls them hidden.
	Private bool
	// Grain is the metric's time_granularity, or 0.
	Grain calendar.Grain
	// Filters apply to every input, and to the base of a conversion. A simple metric's are in its Measure.
	Filters []Filter

	// Measure is that of a simple or cumulative metric, or the base of a conversion.
	Measure *Measure
	// Expr is a derived metric's SQL over the aliases of its Inputs.
	// A ratio has no Expr, and two Inputs: the numerator, then the denominator.
	Expr   string
	Inputs []Input
	Window *Window
	Funnel *Funnel
}

// Input is a metric as another metric reads it.
type Input struct {
	Metric *Metric
	// Alias is the metric's name unless the project gave another.
	Alias   string
	Filters []Filter
	// Offset has a Count of 0 when there is none. At most one of it and OffsetToGrain is set.
	Offset calendar.Span
	// OffsetToGrain is one standard or custom grain, with a Count of 1.
	OffsetToGrain calendar.Span
}

// Window is how far back a cumulative metric reads: a Span, to the start of a grain, or with neither, all time.
type Window struct {
	Span   calendar.Span
	ToDate calendar.Grain
	// PeriodAgg is "first", "last" or "average": which value stands for a longer period.
	PeriodAgg string
}

// IsAllTime reports whether the window reaches back to the first row.
func (w *Window) IsAllTime() bool { return w.Span.Count == 0 && w.ToDate == 0 }

// Funnel is what a conversion metric adds to its base measure.
type Funnel struct {
	Converted *Measure
	Entity    string
	// Within has a Count of 0 when there is no window.
	Within calendar.Span
	// Rate divides the conversions by the base; otherwise the metric counts them.
	Rate bool
	// Constants name a dimension or entity of the base, and one of the conversion that must equal it.
	Constants [][2]string
}

// Spine is a table with one row for each period of its grain.
type Spine struct {
	At    problem.Place
	Table schema.Name
	// Schemas is as for a Source.
	Schemas SchemaRule
	Column  string
	Grain   calendar.Grain
	// Custom maps each custom grain to the column that holds its values.
	Custom map[string]string
}

// SavedQuery is a named request. GroupBy and OrderBy are as the project wrote them, templates included.
type SavedQuery struct {
	Info
	Metrics, GroupBy, OrderBy []string
	Where                     []Filter
	Limit                     int
}
