// Package query turns a request into a resolved query on a role's view of the model, or into the
// problems that stand in its way, each with its fix.
package query

import (
	"fmt"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/sqltext"
)

// Request is what a caller asks for, through query_metric or cairn query.
type Request struct {
	Metrics, GroupBy, OrderBy []string
	// Filters holds values of the filter grammar, as decoded JSON.
	Filters map[string]any
	Limit   int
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
	// Groups are the leading columns of the answer, as its first fact reads them.
	Groups  []Column
	Metrics []Output
	// Listing is set in place of Metrics, when the query lists the values of its groups.
	Listing *Fact
	Order   []Order
	Limit   int
	// MinimumGroupSize is the fewest people that a shown cell may rest on, or 0.
	MinimumGroupSize int

	// Facts lists every fact that Metrics or Listing read.
	Facts []*Fact
	// Filters are the request's, as they were understood.
	Filters map[string]any
	Notes   []string
}

// Output is a metric's column of the answer.
type Output struct {
	Name   string
	Metric *model.Metric
	// Comparison is the suffix that the metric was asked with, such as "growth_yoy".
	Comparison string
	Node       *Node
	// Having keeps the groups whose value passes, and Rank the leading ones.
	Having func(value string) string
	Rank   *Rank
}

// Rank keeps the Count leading rows, for each value of the groups that Per indexes.
type Rank struct {
	Count  int
	Bottom bool
	Per    []int
}

// Order sorts by the column at an index of the answer.
type Order struct {
	Column     int
	Descending bool
}

// Node is one number for each group: a Fact's aggregate, an expression over other nodes, or a share.
type Node struct {
	// Name is what the parent's expression calls this node.
	Name   string
	Fact   *Fact
	Expr   sqltext.Expr
	Inputs []*Node
	// Share divides the one input by its total.
	Share bool
}

// Input returns the index of the input that token i of the node's expression names, or -1.
func (n *Node) Input(i int) int {
	if n.Expr[i].Kind != sqltext.Word && n.Expr[i].Kind != sqltext.Quoted || n.Expr.Is(i+1, "(") || n.Expr.Is(i-1, "as", "::") {
		return -1
	}
	return slices.IndexFunc(n.Inputs, func(input *Node) bool { return strings.EqualFold(input.Name, n.Expr[i].Name()) })
}

// Fact is one table's rows, aggregated by themselves.
type Fact struct {
	// Measure and Value are nil when the fact only lists values; so is Table.Source when those are all dates.
	Measure *model.Measure
	Table   model.Table
	Value   *model.Expression
	Groups  []Column
	Filters []Filter

	// FirstRows, if set, is how many of the table's rows a listing reads.
	FirstRows int
	// OneRow aggregates only the first row that passes the filters.
	OneRow bool

	// Time is the field behind metric_time, or nil. Dates holds the output times that the request can show.
	Time  *model.Field
	Dates calendar.Range
	// NeedsDate is true when the request's filters drop the rows that have no date.
	NeedsDate bool
	// Shifts lead from the output's time to the rows', the outermost first.
	Shifts []*Shift
	Window *model.Window
	// Grain is the finest at which the fact's time is read.
	Grain calendar.Grain
	// Spine has a row for each period. Without one, periods are generated over Series.
	Spine  *model.Field
	Series calendar.Range

	// Snapshot holds a non-additive measure's time dimension, then the entities that it is taken for.
	Snapshot []model.Field
	Funnel   *Funnel
	// Person is the entity that a minimum group size counts, when there is one.
	Person *model.Field
	// Keys and People are set where a distinct count of Value, and of Person, fits in bitmaps.
	Keys, People *Keys
}

// Shift is an offset in time.
type Shift struct {
	Span calendar.Span
	// ToStart reads the start of the current period of Span's grain.
	ToStart bool
	Custom  *model.Custom
	// Whole reads the whole earlier period. Otherwise each day reads the date one offset earlier.
	Whole bool
}

// Funnel makes a fact's rows the base events of a conversion, and its value that of the events that follow.
type Funnel struct {
	Events *Fact
	// Keys pairs each field of the base with the field of the event that must equal it.
	Keys   [][2]model.Field
	Within calendar.Span
}

// Column is a field as a request reads it: a time is cut to a Grain, a Custom grain or a Part.
type Column struct {
	model.Field
	// As is the column's name in the answer.
	As string
	// Axis marks the fact's metric_time, which shifts, windows and the spine act on.
	Axis bool
	// Depth counts the shifts between the time that is shown and the one that a group holds.
	Depth  int
	Grain  calendar.Grain
	Custom *model.Custom
	Part   string
}

// IsTime reports whether the column comes from a time dimension.
func (c Column) IsTime() bool { return c.Element.Type == model.Time }

// Key is the same for columns of one fact that hold the same values.
func (c Column) Key() string {
	key := c.Name + " " + c.Grain.String() + c.Part
	if c.Custom != nil {
		key += c.Custom.Name
	}
	return key
}

// Origin says who wrote a filter.
type Origin int

// The origins of a filter. A comparison's filters stop the earlier period where the data stops.
const (
	FromMeasure Origin = iota
	FromMetric
	FromRequest
	FromComparison
)

// Filter is a condition on a fact's rows.
type Filter struct {
	Origin Origin
	// Depth counts the fact's shifts that lie outside the filter, and so says which time it reads.
	Depth    int
	Operands []Operand
	// Write gives the condition's SQL, fit to be joined with AND, from its operands' SQL.
	Write func(operands []string) string
}

// Operand is a value that a filter reads. With neither Metric nor Related, it is the Column.
type Operand struct {
	Column Column
	// Metric is a query by one entity. The operand is its value for the entity in Column.
	Metric *Query
	// Related has one group. The operand is true when one of its rows has the entity in Column.
	Related *Fact
	// Subquery is SQL of the project's own, and stands in place of Column.
	Subquery *sqltext.Reading
}

// IsColumn reports whether the operand is no more than its column.
func (o Operand) IsColumn() bool { return o.Metric == nil && o.Related == nil && o.Subquery == nil }

// ReadsTime reports whether the filter reads metric_time.
func (f Filter) ReadsTime() bool {
	return slices.ContainsFunc(f.Operands, func(o Operand) bool { return o.Column.Axis })
}

// ReadsOnlyTime reports whether the filter reads nothing but metric_time.
func (f Filter) ReadsOnlyTime() bool {
	return f.ReadsTime() && !slices.ContainsFunc(f.Operands, func(o Operand) bool { return !o.Column.Axis })
}

// Key is the same for filters on one table that keep the same rows.
func (f Filter) Key() string {
	keys := make([]string, len(f.Operands))
	for i, o := range f.Operands {
		keys[i] = o.Column.Key()
		if !o.IsColumn() {
			keys[i] += fmt.Sprintf("%p%p%p", o.Metric, o.Related, o.Subquery)
		}
	}
	if f.ReadsTime() {
		return fmt.Sprint(f.Depth, f.Origin, f.Write(keys))
	}
	return f.Write(keys)
}

// TimeGroups lists the groups that cut metric_time.
func (f *Fact) TimeGroups() []Column {
	return slices.DeleteFunc(slices.Clone(f.Groups), func(c Column) bool { return !c.Axis })
}

// FillsPeriods reports whether every period gets a row, with or without data.
func (f *Fact) FillsPeriods() bool {
	return f.Measure != nil && f.Measure.JoinToSpine && f.Person == nil && len(f.TimeGroups()) > 0
}

// Inputs lists the facts whose rows the answer rests on, the events of conversions among them.
func (q *Query) Inputs() []*Fact {
	inputs := slices.Clone(q.Facts)
	for _, f := range q.Facts {
		if f.Funnel != nil {
			inputs = append(inputs, f.Funnel.Events)
		}
	}
	return inputs
}

// IsScoped reports whether the role's row filter bears on what the fact gives.
func (f *Fact) IsScoped() bool {
	reads := func(c Column) bool { return f.leavesScope(c.Field) }
	return f.Table.Table != nil && f.Table.IsFiltered() || slices.ContainsFunc(f.Groups, reads) ||
		slices.ContainsFunc(f.Filters, func(filter Filter) bool {
			return slices.ContainsFunc(filter.Operands, func(o Operand) bool { return reads(o.Column) || o.Related != nil && o.Related.IsScoped() })
		})
}
