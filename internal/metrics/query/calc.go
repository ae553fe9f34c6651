package query

import (
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/sqlgen"
)

// Node is what a slot holds: a Calc, an Operand or Rows.
type Node interface {
	sqlgen.Keyed
	children() []*sqlgen.Expr
}

// Walk visits each distinct node under some expressions. It goes no deeper where visit returns false.
func Walk(visit func(Node) bool, exprs ...*sqlgen.Expr) {
	seen := map[sqlgen.Key]bool{}
	var walk func([]*sqlgen.Expr)
	walk = func(exprs []*sqlgen.Expr) {
		for _, e := range exprs {
			for node := range e.Slots[Node]() {
				if key := node.Key(); !seen[key] {
					if seen[key] = true; visit(node) {
						walk(node.children())
					}
				}
			}
		}
	}
	walk(exprs)
}

// Find lists the distinct nodes of one type under some expressions, at any depth.
func Find[T Node](exprs ...*sqlgen.Expr) (found []T) {
	Walk(func(node Node) bool {
		if match, ok := node.(T); ok {
			found = append(found, match)
		}
		return true
	}, exprs...)
	return found
}

// Calc is one value for each group. A group for which it has no row reads NULL.
type Calc interface {
	Node
	isCalc()
}

type calc struct{}

func (calc) isCalc() {}

func exprs(list ...*sqlgen.Expr) []*sqlgen.Expr { return list }

// The aggregations that only formulas have. EachRow takes rows that are already one to a group.
const (
	StdDev  model.Aggregation = "stddev"
	EachRow model.Aggregation = "each row"
)

// Aggregate is how values are combined.
type Aggregate struct {
	Func                  model.Aggregation
	Percentile            float64
	Discrete, Approximate bool
}

// Counts reports whether the aggregate of no rows is 0.
func (a Aggregate) Counts() bool { return a.Func == model.Count || a.Func == model.CountDistinct }

// Measure aggregates a value over some rows.
type Measure struct {
	calc
	Name string
	Rows *Rows
	Aggregate
	Value *sqlgen.Expr
	// Where, if set, leaves rows out of the aggregate, but removes no group.
	Where *sqlgen.Expr
	// AdHoc is true for a caller's aggregate, as opposed to a measure of the model.
	AdHoc bool
}

// Key identifies the calculation.
func (m *Measure) Key() sqlgen.Key          { return sqlgen.KeyOf(m.Rows, m.Aggregate, m.Value, m.Where) }
func (m *Measure) children() []*sqlgen.Expr { return exprs(sqlgen.Slot(m.Rows), m.Value, m.Where) }

// Snapshot aggregates only the first or last rows in time of each period, for each value of Per:
// a month's balance is that of one day, not the sum of thirty.
type Snapshot struct {
	calc
	Input *Measure
	Time  Column
	Per   []Column
	Last  bool
}

// Key identifies the calculation.
func (s *Snapshot) Key() sqlgen.Key {
	return sqlgen.KeyOf(s.Input, s.Time, sqlgen.KeyOfAll(s.Per), s.Last)
}
func (s *Snapshot) children() []*sqlgen.Expr { return exprs(sqlgen.Slot(s.Input), sqlgen.Slot(s.Time)) }

// Conversion aggregates the events that follow a base event, each once, in the groups of the nearest one before it.
type Conversion struct {
	calc
	Base   *Rows
	Events *Measure
	// Match pairs each column of the base with the column of the event that must equal it. The entity comes first.
	Match  [][2]Column
	Within calendar.Span
}

// Key identifies the calculation.
func (c *Conversion) Key() sqlgen.Key { return sqlgen.KeyOf(c.children(), c.Within) }

func (c *Conversion) children() []*sqlgen.Expr {
	children := exprs(sqlgen.Slot(c.Base), sqlgen.Slot(c.Events))
	for _, pair := range c.Match {
		children = append(children, sqlgen.Slot(pair[0]), sqlgen.Slot(pair[1]))
	}
	return children
}

// Reaggregate computes its input for finer groups, then takes the "first", "last" or "average" of those.
// It gives a cumulative metric's value for a period that is longer than the data's grain.
type Reaggregate struct {
	calc
	Name  string
	Input *sqlgen.Expr
	// Finer names the groups that follow the query's own. The last of them orders the values.
	Finer []string
	Take  string
}

// Key identifies the calculation.
func (r *Reaggregate) Key() sqlgen.Key          { return sqlgen.KeyOf(r.Input, r.Take) }
func (r *Reaggregate) children() []*sqlgen.Expr { return exprs(r.Input) }

// Filled gives its input a row for every period, with NULL in the other groups. The periods are those of
// Trailing if it is set, and otherwise those of the time spine that pass the filters of Rows.
type Filled struct {
	calc
	Input    *sqlgen.Expr
	Rows     *Rows
	Trailing *Trailing
	// ThroughOffsets takes only the periods that read one of the spine's, and that pass every filter on time.
	ThroughOffsets bool
}

// Key identifies the calculation.
func (f *Filled) Key() sqlgen.Key          { return sqlgen.KeyOf(f.Input, f.ThroughOffsets) }
func (f *Filled) children() []*sqlgen.Expr { return exprs(f.Input) }

// Derived is an expression that is computed only for the groups of its own inputs, and those of Rows.
// Other arithmetic is computed after all of a request's calculations are joined.
type Derived struct {
	calc
	Name       string
	Expr, Rows *sqlgen.Expr
}

// Key identifies the calculation.
func (d *Derived) Key() sqlgen.Key          { return sqlgen.KeyOf(d.Expr, d.Rows) }
func (d *Derived) children() []*sqlgen.Expr { return exprs(d.Expr, d.Rows) }

// Total is a calculation over only some of the groups, repeated for the others. It adds no rows.
type Total struct {
	calc
	Input *sqlgen.Expr
	// Keep holds the indexes of the groups that the input has.
	Keep []int
	// Parts, if set, is the same measure under all the groups, and adds up to the total.
	Parts *sqlgen.Expr
}

// Key identifies the calculation.
func (t *Total) Key() sqlgen.Key {
	key := t.Input.Key()
	for _, i := range t.Keep {
		key = sqlgen.KeyOf(key, i)
	}
	return sqlgen.KeyOf(key)
}
func (t *Total) children() []*sqlgen.Expr { return exprs(t.Input) }

// Compare is a calculation over earlier dates, shown under the periods that are compared with them.
type Compare struct {
	calc
	Input   *sqlgen.Expr
	Relabel *Relabel
	// Plain, under a minimum group size, is the same calculation over the request's own dates.
	// A cell that is hidden there stays hidden here.
	Plain *sqlgen.Expr
}

// Key identifies the calculation.
func (c *Compare) Key() sqlgen.Key          { return sqlgen.KeyOf(c.Input, c.Relabel.Key()) }
func (c *Compare) children() []*sqlgen.Expr { return exprs(c.Input, c.Plain) }

// Relabel leads from the periods of the earlier dates to those of the request.
type Relabel struct {
	// Groups holds the indexes of the groups that are periods, the finest first, and Periods what each of them is.
	Groups  []int
	Periods []Period
	// Pairs is used when the finest period is a standard grain.
	Pairs []calendar.Pair
	// Labels is used otherwise. Each row has the earlier value of each of the Groups, and then the later.
	Labels [][]any
}

// Key identifies the mapping.
func (r *Relabel) Key() sqlgen.Key {
	key := sqlgen.KeyOf(r.Groups[0], len(r.Groups))
	for _, pair := range r.Pairs {
		key = sqlgen.KeyOf(key, pair)
	}
	return key
}

// WindowFunc is what a Window computes.
type WindowFunc int

// The window functions. Each but WindowSum goes from the largest value down, and gives NULL for NULL.
const (
	WindowSum WindowFunc = iota
	Pareto
	Rank
	Ntile
)

// Window computes a value for each group from those of the other groups in its partition.
// Ties go to the group that sorts first.
type Window struct {
	calc
	Func      WindowFunc
	Input     *sqlgen.Expr
	Partition []*sqlgen.Expr
	Ascending bool
	// Parts is the n of an Ntile.
	Parts int
}

// Key identifies the calculation.
func (w *Window) Key() sqlgen.Key {
	return sqlgen.KeyOf(w.Func, w.Input, w.Partition, w.Ascending, w.Parts)
}
func (w *Window) children() []*sqlgen.Expr { return append(exprs(w.Input), w.Partition...) }

// GroupValue is the value of the group at an index.
type GroupValue int

func (GroupValue) isCalc() {}

// Key identifies the calculation.
func (g GroupValue) Key() sqlgen.Key        { return sqlgen.KeyOf(int(g)) }
func (GroupValue) children() []*sqlgen.Expr { return nil }

// HasRows reports whether an expression reads a calculation that has rows of its own.
func HasRows(e *sqlgen.Expr) bool {
	for c := range e.Slots[Calc]() {
		switch c := c.(type) {
		case *Total, GroupValue:
		case *Window:
			if HasRows(c.Input) {
				return true
			}
		default:
			return true
		}
	}
	return false
}

// isStrict reports whether an expression is NULL in a row that none of its calculations has.
func isStrict(e *sqlgen.Expr) bool {
	switch {
	case e.Op() == sqlgen.OpSlot:
		_, isTotal := e.Data().(*Total)
		_, isGroup := e.Data().(GroupValue)
		return !isTotal && !isGroup
	case e.Is("+"), e.Is("-"), e.Is("*"), e.Is("/"):
		return isStrict(e.Arg(0)) || isStrict(e.Arg(1))
	case e.Is("abs"), e.Is("NULLIF"), e.Is(string(sqlgen.Negate)), e.Is(string(sqlgen.Divisor)):
		return isStrict(e.Arg(0))
	}
	return false
}

// IsAdditive reports whether an expression's values over groups add up to its total.
func IsAdditive(e *sqlgen.Expr) bool {
	isConstant := func(e *sqlgen.Expr) bool {
		return !e.Has(func(e *sqlgen.Expr) bool { return e.Op() == sqlgen.OpSlot })
	}
	switch {
	case e.Is("+"), e.Is("-"):
		return IsAdditive(e.Arg(0)) && IsAdditive(e.Arg(1))
	case e.Is("*"):
		return IsAdditive(e.Arg(0)) && isConstant(e.Arg(1)) || isConstant(e.Arg(0)) && IsAdditive(e.Arg(1))
	case e.Is("/"):
		return IsAdditive(e.Arg(0)) && isConstant(e.Arg(1))
	case e.Is(string(sqlgen.Negate)), e.Is(string(sqlgen.Widen)):
		return IsAdditive(e.Arg(0))
	case e.Is("COALESCE"):
		return IsAdditive(e.Arg(0)) && e.Arg(1).Op() != sqlgen.OpSlot && ValueText(e.Arg(1).Data()) == "0"
	}
	switch c := e.Data().(type) {
	case *Measure:
		sums := []model.Aggregation{model.Sum, model.SumBoolean, model.Count}
		overlaps := slices.ContainsFunc(c.Rows.Groups, Group.overlapsInTime)
		return slices.Contains(sums, c.Func) && c.Rows.Window == nil && !overlaps
	case *Conversion:
		return IsAdditive(sqlgen.Slot(c.Events))
	case *Filled:
		return IsAdditive(c.Input)
	case *Derived:
		return IsAdditive(c.Expr)
	case *Compare:
		return IsAdditive(c.Input)
	}
	return false
}

// distribute wraps each calculation that an expression reads, so that its arithmetic is done last and a
// missing count still reads 0. An expression that reads across groups is wrapped whole.
func distribute(e *sqlgen.Expr, wrap func(input *sqlgen.Expr) *sqlgen.Expr) *sqlgen.Expr {
	for c := range e.Slots[Calc]() {
		switch c.(type) {
		case *Total, *Window, GroupValue:
			return wrap(sqlgen.Slot(&Derived{Name: "derived", Expr: e}))
		}
	}
	return e.Fill(func(c Calc) *sqlgen.Expr { return wrap(sqlgen.Slot(c)) })
}
