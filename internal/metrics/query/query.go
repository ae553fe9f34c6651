// Package query turns a request into a tree of calculations on a role's view of the model, or into the
// problems that stand in its way, each with its fix.
//
// A Calc is a number for each group, such as a Measure. Rows are the rows of one table that a Measure reads,
// and an Operand is a value for each of them, such as a Column. Arithmetic over either is a sqlgen.Expr whose
// slots hold them. A frame is what a calculation is asked for: its groups and filters. An origin is the table
// that a name is looked up from. Every node is bound when it is made, and nobody changes it afterwards.
package query

import (
	"time"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/sqlgen"
)

// Request is what a caller asks for, through query_metric or cairn query.
type Request struct {
	Metrics, GroupBy, OrderBy []string
	// Define maps the caller's own names to their formulas.
	Define map[string]string
	// Filters holds values of the filter grammar, as decoded JSON.
	Filters       map[string]any
	Limit, Offset int
	// Where holds MetricFlow's templated SQL, and Start and End its inclusive time bounds.
	Where      []string
	Start, End string
	// Definitions holds templated SQL that the project wrote, and so needs no right to SQL.
	Definitions []model.Filter
}

// Forbidden is a request for something that the role may not have. It completes "the role may not".
type Forbidden string

func (f Forbidden) Error() string { return "may not " + string(f) }

// Query is a resolved request. All that it names is visible to the role, and fit to be planned.
type Query struct {
	Groups  []Heading
	Metrics []Output
	// Listing is set in place of Metrics, when the query lists the values of its groups.
	Listing *Rows
	// Thresholds are conditions over calculations. A row must pass them all.
	Thresholds    []*sqlgen.Expr
	Order         []Order
	Limit, Offset int
	// Ranking is the rank that a top or bottom filter among the Thresholds keeps rows by, or nil.
	Ranking *Window
	// MinimumGroupSize is the fewest people that a shown cell may rest on, or 0.
	MinimumGroupSize int
	// Blurs is true when the shown cells are blurred.
	Blurs bool

	// ModelMetrics lists the model's metrics that the request reads.
	ModelMetrics []*model.Metric
	// Filters are the request's as they were understood, and Formulas those that it defined.
	Filters  map[string]any
	Formulas map[string]string
	Notes    []string
	// Comparisons gives the dates on both sides of each comparison.
	Comparisons map[string]Compared
	// ReadsClock is true when the answer depends on the minute, and so must not be remembered.
	ReadsClock bool
}

// Compared is the dates of one comparison, as provenance shows them.
type Compared struct {
	Dates   string `json:"dates"`
	Against string `json:"against"`
}

// Heading describes one of the answer's groups.
type Heading struct {
	Name string
	// Element is nil for a dimension that the caller defined.
	Element *model.Element
	IsTime  bool
	Period
	// Partial holds the label of each period that the data or the filters cover only in part.
	// No period that starts at DataEnd or later has data yet.
	Partial []any
	DataEnd time.Time
	// Finest is the finest grain that the data has, or 0.
	Finest calendar.Grain
}

// Output is a metric's column of the answer.
type Output struct {
	Name string
	// Metric is nil for a formula of the caller's.
	Metric *model.Metric
	// Comparison is the suffix that the metric was asked with, such as "growth_yoy".
	Comparison string
	Value      *sqlgen.Expr
	Display
}

// Order sorts by the answer's column at an index, or else by a Hidden metric.
type Order struct {
	Column     int
	Hidden     *sqlgen.Expr
	Descending bool
}

// Columns names the answer's columns: the groups, then the metrics.
func (q *Query) Columns() (names []string) {
	for _, g := range q.Groups {
		names = append(names, g.Name)
	}
	for _, o := range q.Metrics {
		names = append(names, o.Name)
	}
	return names
}

// Inputs lists the rows of tables that the answer is computed from, but not those that only a filter looks in.
func (q *Query) Inputs() (inputs []*Rows) {
	Walk(func(node Node) bool {
		switch node := node.(type) {
		case *Lookup:
			return node.AdHoc
		case *Related, *Member:
			return false
		case *Rows:
			if node.Keys == nil {
				inputs = append(inputs, node)
			}
		}
		return true
	}, q.Exprs()...)
	return inputs
}

// Exprs lists all that the query computes.
func (q *Query) Exprs() (exprs []*sqlgen.Expr) {
	for _, o := range q.Metrics {
		exprs = append(exprs, o.Value)
	}
	for _, o := range q.Order {
		exprs = append(exprs, o.Hidden)
	}
	if q.Listing != nil {
		exprs = append(exprs, sqlgen.Slot(q.Listing))
	}
	return append(exprs, q.Thresholds...)
}
