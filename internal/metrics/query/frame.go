package query

import (
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/filter"
	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/sqlgen"
)

// frame is what a calculation is asked for. It is passed down, and each table binds it for itself.
type frame struct {
	groups  []group
	filters []condition
	// where holds the conditions of the enclosing "where" forms. They remove no group.
	where []condition
	// inherited holds the filters that a per or a rank of rows is computed under.
	inherited *inherited
	// trailing is set inside rolling and running.
	trailing *trailingFrame
	// totalsHaveRows binds each total as its input, to learn which groups there are.
	totalsHaveRows bool

	bound map[*origin]*boundFrame
	terms map[termKey]term
}

// with returns a changed copy of the frame.
func (f *frame) with(change func(*frame)) *frame {
	c := *f
	c.filters, c.where, c.bound, c.terms = slices.Clip(c.filters), slices.Clip(c.where), nil, nil
	change(&c)
	return &c
}

// newFrame makes a frame whose filters also reach inside per.
func newFrame(groups []group, filters []condition) *frame {
	return &frame{groups: groups, filters: filters, inherited: &inherited{filters: filters}}
}

// inherited is some filters, and each per that was computed under them.
type inherited struct {
	filters []condition
	pers    map[*formula.Node]*per
}

// group is a dimension to group by, under its name in the answer.
type group struct {
	name string
	node *formula.Node
}

// condition is a filter that is not yet bound to a table. It is templated SQL if that is set. Otherwise it
// puts a test or a set of dates to node, and with neither, node is the condition.
type condition struct {
	node  *formula.Node
	test  *filter.Condition
	dates *calendar.Set
	sql   *templated
	// depth counts the per forms that it nests.
	depth int
}

// templated is a condition in MetricFlow's templated SQL.
type templated struct {
	model.Filter
	isDefinition bool
	// ahead moves the time that the SQL reads, on the earlier side of a comparison.
	ahead calendar.Span
}

// boundFrame is a frame as one table reads it.
type boundFrame struct {
	groups  []Group
	terms   []term
	filters []boundFilter
	where   []boundFilter
}

// boundFilter is a condition on one table's rows.
type boundFilter struct {
	expr *sqlgen.Expr
	// index is the condition's place in the frame.
	index int
	// time is the dimension that the filter reads, and test the times that pass, when it is a set of dates.
	time term
	test *test
}

// bind looks a frame's names up from one origin.
func (b *binder) bind(f *frame, o *origin) *boundFrame {
	if known := f.bound[o]; known != nil {
		return known
	}
	before, s, bound := b.failures, scope{frame: f, origin: o}, &boundFrame{}
	for i, g := range f.groups {
		t := b.groupTerm(g, s)
		if f.trailing != nil && f.trailing.index == i {
			t = f.trailing.group(t)
		}
		bound.terms = append(bound.terms, t)
		bound.groups = append(bound.groups, Group{Name: g.name, Value: t.expr, IsText: t.sortsByBytes()})
	}
	bound.filters, bound.where = b.bindConditions(f.filters, s), b.bindConditions(f.where, s)
	if f == b.top && b.looksAtData() {
		b.checkDates(bound.filters)
	}
	if b.failures == before { // or whoever binds it next would not learn of the errors
		if f.bound == nil {
			f.bound = map[*origin]*boundFrame{}
		}
		f.bound[o] = bound
	}
	return bound
}

// rows starts the rows of an origin under a frame. With asFilters, the frame's "where" conditions filter them too.
func (b *binder) rows(f *frame, o *origin, asFilters bool) (*Rows, calendar.Set) {
	bound := b.bind(f, o)
	rows := &Rows{Table: o.table, Time: o.time, Groups: bound.groups}
	if o.keys != nil {
		rows.Keys = o.keys.rows
	}
	filters, dates := bound.filters, calendar.Set{calendar.Always}
	if asFilters {
		filters = slices.Concat(filters, bound.where)
	}
	for _, f := range filters {
		rows.Filters = append(rows.Filters, Filter{Condition: sqlgen.Condition(f.expr), Origin: FromRequest})
		if f.test != nil && f.time.column().IsMetricTime {
			dates, rows.NeedsDate = dates.Within(f.test.dates), rows.NeedsDate || !f.test.passesMissing
		}
	}
	rows.Dates, b.originOf[rows] = dates.Hull(), o
	return rows, dates
}

// whereOf joins a frame's "where" conditions, as one origin reads them. It is nil when there are none.
func (b *binder) whereOf(f *frame, o *origin) *sqlgen.Expr {
	var conditions []*sqlgen.Expr
	for _, c := range b.bind(f, o).where {
		conditions = append(conditions, sqlgen.Condition(c.expr))
	}
	return sqlgen.And(conditions...)
}

// narrowsJoin reports whether a condition reads a table whose key repeats.
func (b *binder) narrowsJoin(condition *sqlgen.Expr) bool {
	for c := range condition.Slots[Column]() {
		if len(c.Path) > 0 && b.looksAtData() {
			repeats, err := b.stats.KeyRepeats(b.ctx, c.Path[len(c.Path)-1])
			if b.fail(err); repeats {
				return true
			}
		}
	}
	return false
}

// rowsOf lists the rows that an expression aggregates itself: not those that its filters and groups look up.
func rowsOf(exprs ...*sqlgen.Expr) (all []*Rows) {
	Walk(func(node Node) bool {
		switch node := node.(type) {
		case *Conversion:
			all = append(all, node.Base)
		case *Measure:
			all = append(all, node.Rows)
		default:
			return true
		}
		return false
	}, exprs...)
	return all
}

// originsOf lists the distinct origins of the rows that an expression aggregates. Keys give those of their own inputs.
func (b *binder) originsOf(e *sqlgen.Expr) (origins []*origin) {
	for _, rows := range rowsOf(e) {
		more := []*origin{b.originOf[rows]}
		if rows.Keys != nil {
			more = more[0].keys.origins
		}
		for _, o := range more {
			if !slices.Contains(origins, o) {
				origins = append(origins, o)
			}
		}
	}
	return origins
}

// uses is what the first pass learns for the second: a name can mean several columns, one from each table.
type uses struct {
	columns map[string][]target
	// times lists the fields behind each metric_time, and grain is the coarsest that a metric declares.
	times []model.Field
	grain calendar.Grain
}

func newUses() *uses { return &uses{columns: map[string][]target{}} }

// target is a column, and the table that it was reached from.
type target struct {
	origin *origin
	column Column
}

func (u *uses) add(name string, t target) {
	if !slices.ContainsFunc(u.columns[name], func(other target) bool { return other.origin == t.origin }) {
		u.columns[name] = append(u.columns[name], t)
	}
}
