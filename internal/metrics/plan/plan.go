// Package plan turns a query's calculations into a SQL tree. It reads no data and knows no engine, so the same
// query always gives the same plan.
//
// Each table is aggregated by itself, and only the results are joined, so that nothing can fan out. A step is a
// query block whose leading columns are the groups. A value is an expression in the select list of a step.
// A factSelect is a block over one table's rows, with the joins and periods that its expressions need.
package plan

import (
	"time"

	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// Options are the project's calendar.
type Options struct {
	TimeZone  string
	WeekStart time.Weekday
}

// Plan is a query's SQL. Its columns are the groups, the metrics and, under a minimum group size,
// one flag for each metric that is true where its cell may be shown. Under the blur, each metric's margin follows.
type Plan struct {
	Statement *sqlgen.Statement
	// Keys must not repeat, or the joins would count rows twice.
	Keys []UniqueKey
	// Scans and Shortcuts say what an accelerator may replace.
	Scans     []*Scan
	Shortcuts []Shortcut
	// Censuses has an entry for each blurred aggregate. A plan that has any is run through WithBlurKey.
	Censuses []Census
	keyStep  string
}

// Scan is a block of the statement that aggregates one table, and the tables that it joins to.
type Scan struct {
	Select *sqlgen.Select
	Rows   *query.Rows
	// Fixed holds the conditions that come from definitions. The others come from the request.
	Fixed map[sqlgen.Key]bool
	// Calendar holds the aliases of the joins that only put rows into periods.
	Calendar map[string]bool
	// Values gives the model's expression behind each value that the block reads.
	Values map[sqlgen.Key]*model.Expression
	// Disjoint is true when no distinct value is in two of the table's rows, so that distinct counts add up.
	Disjoint bool
}

// Shortcut is a simpler block that gives the same rows as a step, on a condition that only the data can show.
type Shortcut struct {
	Step string
	Scan *Scan
	// Unique, if set, is the condition: this join has one row for each key.
	Unique *model.Hop
	// Otherwise the condition is that every group has enough of Person. The block lacks the step's last
	// column, which says so.
	Person *sqlgen.Expr
}

// statement is the plan under construction.
type statement struct {
	Options
	plan Plan
	// blurs is true when the cells that a minimum group size protects are blurred too.
	blurs bool
	// aliases holds the names of tables in all blocks, which no step may take.
	aliases map[string]bool
	shared  map[sqlgen.Key]*step
	values  map[sqlgen.Key]value
	scans   map[sqlgen.Key]*aggregation
}

func newStatement(o Options) *statement {
	return &statement{
		Options: o, plan: Plan{Statement: &sqlgen.Statement{Steps: map[string]*sqlgen.Select{}}}, aliases: map[string]bool{},
		shared: map[sqlgen.Key]*step{}, values: map[sqlgen.Key]value{}, scans: map[sqlgen.Key]*aggregation{},
	}
}

func (s *statement) finish(last *sqlgen.Select) *Plan {
	s.plan.Statement.Select = last
	return &s.plan
}

// planner plans calculations that all have the same groups.
type planner struct {
	*statement
	groups []string
	// minimum is the minimum group size, or 0.
	minimum int
}

// Build plans a query.
func Build(q *query.Query, o Options) *Plan {
	p := planner{statement: newStatement(o), minimum: q.MinimumGroupSize}
	p.blurs = q.Blurs
	for _, g := range q.Groups {
		p.groups = append(p.groups, g.Name)
	}
	return p.finish(p.output(q))
}

// Probe plans a look at some rows: their groups, and then some expressions over their operands. The expressions
// may hold aggregates. With a sample size, only that many of the table's first rows are read.
// The caller may order, limit and filter the plan's last block.
func Probe(rows *query.Rows, sample int, o Options, columns ...*sqlgen.Expr) *Plan {
	s := newStatement(o)
	f := s.listing(rows, sample)
	for _, column := range columns {
		f.sel.Columns = append(f.sel.Columns, sqlgen.Output{Expr: f.value(column)})
	}
	return s.finish(f.sel)
}
