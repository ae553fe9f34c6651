package query

import (
	"slices"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

// Rows are the rows of one table that pass some filters, each under its groups.
type Rows struct {
	// Table is empty when the rows are Keys, and for a listing of dates alone.
	Table model.Table
	Keys  *Keys
	// Time is the field behind metric_time, or nil.
	Time    *model.Field
	Groups  []Group
	Filters []Filter
	// Person is the entity that a minimum group size counts, when there is one.
	Person *model.Field
	Timeline
}

// Timeline says which rows each period of metric_time reads, and where the periods come from.
type Timeline struct {
	// Dates holds the times that the answer can show. NeedsDate is true when rows with no date are dropped.
	Dates     calendar.Range
	NeedsDate bool
	// Offsets lead from the answer's time to the rows', the outermost first.
	Offsets []Offset
	// Window, if set, has each period read the rows of those before it too.
	Window *model.Window
	// Grain is the finest at which the time is read.
	Grain calendar.Grain
	// Spine has a row for each period. Without one, periods are generated over Series.
	Spine  *model.Field
	Series calendar.Range
}

// Offset is one of dbt's offsets in time.
type Offset struct {
	Span calendar.Span
	// ToStart reads the start of the current period of Span's grain.
	ToStart bool
	Custom  *model.Custom
	// ReadsWholePeriod is false when each day reads the date one offset earlier.
	ReadsWholePeriod bool
}

// ReadsSpine reports whether the offset goes from each period shown back to the one that it reads,
// rather than from each row forward.
func (o Offset) ReadsSpine() bool {
	return o.ToStart || !o.ReadsWholePeriod && o.Span.Basic().Grain == calendar.Month
}

// Keys are rows that no table has: one for each group of some calculations.
type Keys struct {
	Inputs []*sqlgen.Expr
	// Names and IsEntity describe each of the groups.
	Names    []string
	IsEntity []bool
}

// Group is one of the values that rows are grouped by.
type Group struct {
	Name   string
	Value  *sqlgen.Expr
	IsText bool
}

// Key is equal for groups of the same values.
func (g Group) Key() sqlgen.Key { return g.Value.Key() }

// Column gives the group's column, or the zero Column when it is computed.
func (g Group) Column() Column {
	c, _ := g.Value.Data().(Column)
	return c
}

func (g Group) overlapsInTime() bool {
	_, ok := g.Value.Data().(*Trailing)
	return ok
}

// Origin says who wrote a filter.
type Origin int

// The origins of a filter.
const (
	FromMeasure Origin = iota
	FromMetric
	FromRequest
)

// Filter is a condition on rows.
type Filter struct {
	Condition *sqlgen.Expr
	Origin    Origin
	// OffsetLevel counts the offsets that lie outside the filter, and so says which time it reads.
	OffsetLevel int
	// NarrowsJoin is true when the filter reads a table whose key repeats. It may be what makes that key unique.
	NarrowsJoin bool
}

// Key is equal for filters on one table that keep the same rows.
func (f Filter) Key() sqlgen.Key {
	if f.ReadsTime() {
		return sqlgen.KeyOf(f.Condition, f.Origin, f.OffsetLevel)
	}
	return f.Condition.Key()
}

// ReadsTime reports whether the filter reads metric_time.
func (f Filter) ReadsTime() bool {
	for c := range f.Condition.Slots[Column]() {
		if c.IsMetricTime {
			return true
		}
	}
	return false
}

// ReadsOnlyTime reports whether the filter reads nothing but metric_time.
func (f Filter) ReadsOnlyTime() bool {
	for operand := range f.Condition.Slots[Operand]() {
		if c, _ := operand.(Column); !c.IsMetricTime {
			return false
		}
	}
	return f.ReadsTime()
}

// Key is equal for the same rows under the same groups.
func (r *Rows) Key() sqlgen.Key { return sqlgen.KeyOf(r.UnfilteredKey(), sqlgen.KeyOfAll(r.Filters)) }

// UnfilteredKey is equal for rows that differ only in their filters.
func (r *Rows) UnfilteredKey() sqlgen.Key {
	var time *model.Element
	if r.Time != nil {
		time = r.Time.Element
	}
	key := sqlgen.KeyOf(r.Table.Source, time, sqlgen.KeyOfAll(r.Groups), r.Window, r.Person != nil)
	for _, o := range r.Offsets {
		key = sqlgen.KeyOf(key, o.Span, o.ToStart, o.ReadsWholePeriod)
	}
	if r.Keys != nil {
		key = sqlgen.KeyOf(key, r.Keys.Inputs)
	}
	return key
}

func (r *Rows) children() (children []*sqlgen.Expr) {
	if r.Keys != nil {
		children = slices.Clone(r.Keys.Inputs)
	}
	for _, g := range r.Groups {
		children = append(children, g.Value)
	}
	for _, f := range r.Filters {
		children = append(children, f.Condition)
	}
	return children
}

// TimeGroups lists the groups that divide metric_time.
func (r *Rows) TimeGroups() (columns []Column) {
	for _, g := range r.Groups {
		if g.Column().IsMetricTime {
			columns = append(columns, g.Column())
		}
	}
	return columns
}

// Operand is a value for each row.
type Operand interface {
	Node
	isOperand()
}

type operand struct{}

func (operand) isOperand()               {}
func (operand) children() []*sqlgen.Expr { return nil }

// Period is how a time is read: truncated to a Grain, as a Custom grain's label, or as a date Part.
// The zero Period leaves it as it is.
type Period struct {
	Grain  calendar.Grain
	Custom *model.Custom
	Part   string
}

// Suffix is the period as the end of a name spells it.
func (p Period) Suffix() string {
	switch {
	case p.Custom != nil:
		return p.Custom.Name
	case p.Part != "":
		return partPrefix + p.Part
	}
	return p.Grain.String()
}

// Column is a field of the model.
type Column struct {
	operand
	model.Field
	Period
	// IsMetricTime marks the time that offsets, windows and the spine act on.
	IsMetricTime bool
	// OffsetLevel, in a group, counts the offsets between the time that is shown and the one that the group holds.
	OffsetLevel int
	// Resolution, in a filter on dates, is the coarsest grain at which the filter's bounds still fall between periods.
	Resolution calendar.Grain
	// InUTC reads an instant as it is, rather than as the project's clocks show it.
	InUTC bool
	// Ahead moves the time before it is read.
	Ahead calendar.Span
	// Via, on Keys, is the entity of the table that the field's path starts from.
	Via *KeyJoin
}

// KeyJoin leads from one of the Keys to the table that it identifies.
type KeyJoin struct {
	Index int
	// From is the field that the key's values come from.
	From, Entity model.Field
}

// IsTime reports whether the column comes from a time dimension.
func (c Column) IsTime() bool { return c.Element != nil && c.Element.Type == model.Time }

// Key is equal for columns of the same rows that hold the same values.
func (c Column) Key() sqlgen.Key {
	via := -1
	if c.Via != nil {
		via = c.Via.Index
	}
	return sqlgen.KeyOf(c.Name, c.Value, len(c.Path), c.Suffix(), c.OffsetLevel, c.Resolution, c.InUTC, c.Ahead, via)
}

// Expression is SQL of the model's over the rows' own table: what a measure aggregates.
type Expression struct {
	operand
	Name string
	*model.Expression
	At problem.Place
}

// Key identifies the operand.
func (e Expression) Key() sqlgen.Key { return sqlgen.KeyOf(e.Expression) }

// Truncated reads a computed time as a period.
type Truncated struct {
	operand
	Time *sqlgen.Expr
	Period
}

// Key identifies the operand.
func (t Truncated) Key() sqlgen.Key          { return sqlgen.KeyOf(t.Time, t.Suffix()) }
func (t Truncated) children() []*sqlgen.Expr { return exprs(t.Time) }

// KeyValue is the value of one of the Keys.
type KeyValue struct {
	operand
	Index int
}

// Key identifies the operand.
func (k KeyValue) Key() sqlgen.Key { return sqlgen.KeyOf(k.Index) }

// Lookup is the value that a calculation has for the row's keys.
type Lookup struct {
	operand
	// Input is grouped by as many groups as there are keys.
	Input *sqlgen.Expr
	Keys  []LookupKey
	// AdHoc is true for a caller's formula, as opposed to Metric() in a filter.
	AdHoc bool
}

// LookupKey is a value of the row that must equal a group of the input. Two NULLs match, unless it is an entity.
type LookupKey struct {
	Name     string
	Value    *sqlgen.Expr
	IsEntity bool
}

// Key identifies the operand.
func (l *Lookup) Key() sqlgen.Key { return sqlgen.KeyOf(l.children()) }

func (l *Lookup) children() []*sqlgen.Expr {
	children := exprs(l.Input)
	for _, key := range l.Keys {
		children = append(children, key.Value)
	}
	return children
}

// Related is true for a row that has any of some rows on its many side. Those are grouped by the entity that ties them.
type Related struct {
	operand
	Entity Column
	Many   *Rows
}

// Key identifies the operand.
func (r *Related) Key() sqlgen.Key          { return sqlgen.KeyOf(r.children()) }
func (r *Related) children() []*sqlgen.Expr { return exprs(sqlgen.Slot(r.Entity), sqlgen.Slot(r.Many)) }

// Member repeats a row for each distinct value on its many side, so it may only be read where it is also a group.
// The rows there are grouped by the entity that ties them, and by the value. Name tells two choices apart.
type Member struct {
	Related
	Name string
}

// Key identifies the operand.
func (m *Member) Key() sqlgen.Key { return sqlgen.KeyOf(&m.Related, m.Name) }

// Trailing is a group that repeats a row for each period whose window holds its time.
type Trailing struct {
	operand
	Time *sqlgen.Expr
	// Spans lists the periods and their windows, where a custom grain is involved.
	Spans []LabelledRange
	// Otherwise the periods are those of Grain in Shown. Each window starts Back periods before its own,
	// or at the start of ToDate, or with neither at the start of Shown.
	Grain  calendar.Grain
	Shown  calendar.Range
	Back   *int
	ToDate calendar.Grain
}

// LabelledRange is the window of one period.
type LabelledRange struct {
	Label any
	calendar.Range
}

// Key identifies the operand.
func (t *Trailing) Key() sqlgen.Key          { return sqlgen.KeyOf(t.Time, t.PeriodsKey()) }
func (t *Trailing) children() []*sqlgen.Expr { return exprs(t.Time) }

// PeriodsKey is equal for the same periods with the same windows.
func (t *Trailing) PeriodsKey() sqlgen.Key {
	key := sqlgen.KeyOf(t.Grain, t.Shown, t.ToDate)
	if t.Back != nil {
		key = sqlgen.KeyOf(key, *t.Back)
	}
	for _, span := range t.Spans {
		key = sqlgen.KeyOf(key, span)
	}
	return key
}

// Within gives the condition under which a time lies in a set.
func Within(value *sqlgen.Expr, dates calendar.Set) *sqlgen.Expr {
	bound := func(operator string, t time.Time, isClosed bool) *sqlgen.Expr {
		if !isClosed {
			return nil
		}
		return sqlgen.Infix(value, operator, sqlgen.Bound.Of(sqlgen.Param(t)))
	}
	options := make([]*sqlgen.Expr, len(dates))
	for i, r := range dates {
		if options[i] = sqlgen.And(bound(">=", r.From, r.HasStart()), bound("<", r.To, r.HasEnd())); options[i] == nil {
			options[i] = sqlgen.IsNotNull.Of(value)
		}
	}
	return sqlgen.Or(options...)
}
