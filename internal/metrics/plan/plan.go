// Package plan turns a resolved query into SQL. Each fact is aggregated by itself, and only the
// results are joined, so that nothing can fan out.
package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cairn/internal/metrics/query"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// Options say where and how a plan runs.
type Options struct {
	Dialect *sqlgen.Dialect
	// Relation gives the name under which the role's database holds a table.
	Relation  func(schema.Name) string
	TimeZone  string
	WeekStart time.Weekday
	// Summary, when set, gives a table that holds a query's result, if there is one. The plan then
	// sums its facts by the fields that the request reads, before any of the request's filters.
	// A doubt returns a row if the result would be too large to keep.
	Summary func(sql string, doubts ...string) (relation string, ok bool)
	// Tuned lets the plan use what is faster on the embedded engine, and harder to read: bitmaps and row ids.
	Tuned bool
	// Sketches has a minimum group size checked by a lower bound on each cell's people. That shows all the
	// cells of a metric, as an exact count would, or else none of them.
	Sketches bool
	// IsUnique, when set, runs a key's check, so that a conversion may rely on it.
	IsUnique func(Key) bool
	// Count, when set, runs a query that counts rows, so that large joins can be steered. It gives 0 if it fails.
	Count func(sql string) int64
}

// Plan is a query's SQL. Its columns are the groups, the metrics and, under a minimum group size,
// one flag for each metric that is true where its cell may be shown.
type Plan struct {
	SQL string
	// Keys must find no repeat, or the joins would count rows twice.
	Keys []Key
	// Missing counts the facts that could be read from a summary, but have none yet.
	Missing int
	// Small is true when every fact is read from a summary, and joined to no spine.
	Small bool
	// Sketched is true when a metric with no shown cell must be planned again, without Sketches.
	Sketched bool
}

// statement is the plan under construction.
type statement struct {
	Options
	Plan
	minimum   int
	steps     []sqlgen.Step
	names     map[string]bool
	shared    map[string]string
	soleBases map[*query.Funnel]bool
	problems  problem.List
}

// planner plans one query of a statement: the request's own, or one that a filter reads.
type planner struct {
	*statement
	query *query.Query
}

// Build plans a query. An error says what the engine cannot compute.
func Build(q *query.Query, o Options) (Plan, error) {
	s := &statement{Options: o, minimum: q.MinimumGroupSize, names: map[string]bool{}, shared: map[string]string{}, soleBases: map[*query.Funnel]bool{}}
	last := planner{s, q}.output()
	s.SQL = sqlgen.Statement{Steps: s.steps, Select: last.Select}.String()
	s.Small = !slices.ContainsFunc(q.Facts, func(f *query.Fact) bool {
		return f.Measure == nil || !s.canStore(f) || f.Window != nil || slices.ContainsFunc(f.Shifts, func(s *query.Shift) bool { return s.Custom != nil || s.ReadsSpine() })
	})
	return s.Plan, s.problems.Err()
}

// step is a query block whose leading columns are the request's groups.
type step struct {
	*sqlgen.Select
	name      string
	groups    []string
	published bool
}

// value is one number for each row of a step, as SQL for that step's select list.
type value struct {
	step       *step
	name, expr string
	// fill stands in for NULL, even in rows that only other steps have.
	fill string
	// shown is true where a minimum group size lets the value be seen. It is empty when there is none.
	shown string
}

func (v value) filled() string {
	if v.fill == "" {
		return v.expr
	}
	return "COALESCE(" + v.expr + ", " + v.fill + ")"
}

// newStep starts a block with one expression for each of the query's groups.
func (p planner) newStep(name string, sel *sqlgen.Select, groups []string) *step {
	for i, group := range groups {
		sel.Columns = append(sel.Columns, sqlgen.Output{Expr: group, Name: p.query.Groups[i].As})
	}
	return &step{Select: sel, name: name, groups: groups}
}

// publish puts a step in the WITH clause, and returns its name there as SQL.
func (s *statement) publish(st *step) string {
	if !st.published {
		st.name = unique(st.name, func(name string) bool { return s.names[name] })
		st.published = true
		s.names[st.name] = true
		s.steps = append(s.steps, sqlgen.Step{Name: st.name, Select: st.Select})
	}
	return sqlgen.Standard.Ident(st.name)
}

// once publishes the step that build makes, the first time that a key is asked for.
func (s *statement) once(key string, build func() *step) string {
	if s.shared[key] == "" {
		s.shared[key] = s.publish(build())
	}
	return s.shared[key]
}

// export makes an expression a column of a step, and returns how a reader of the step names it.
func (s *statement) export(st *step, name, expr string) string {
	return s.publish(st) + "." + sqlgen.Standard.Ident(add(st.Select, name, expr))
}

// read starts a step that reads another, with the same groups.
func (p planner) read(name string, from *step) *step {
	return p.newStep(name, &sqlgen.Select{From: &sqlgen.Relation{Table: p.publish(from)}}, p.groupsOf(from))
}

// groupsOf names a step's groups for its readers.
func (p planner) groupsOf(st *step) []string {
	groups := make([]string, len(st.groups))
	for i := range groups {
		groups[i] = p.publish(st) + "." + sqlgen.Standard.Ident(st.Columns[i].Name)
	}
	return groups
}

// carry takes a value to a step that reads the value's own.
func (p planner) carry(v value, to *step) value {
	v.expr = p.export(v.step, v.name, v.expr)
	if v.shown != "" {
		v.shown = p.export(v.step, v.name+"_shown", v.shown)
	}
	v.step = to
	return v
}

// add makes an expression a column of a block, unless it is one, and returns the column's name.
func add(sel *sqlgen.Select, name, expr string) string {
	if i := slices.IndexFunc(sel.Columns, func(c sqlgen.Output) bool { return c.Expr == expr }); i >= 0 {
		return sel.Columns[i].Name
	}
	name = unique(name, func(name string) bool {
		return slices.ContainsFunc(sel.Columns, func(c sqlgen.Output) bool { return strings.EqualFold(c.Name, name) })
	})
	sel.Columns = append(sel.Columns, sqlgen.Output{Expr: expr, Name: name})
	return name
}

// longestName keeps names apart on PostgreSQL, which cuts them at 63 bytes.
const longestName = 56

func unique(name string, taken func(string) bool) string {
	name = strings.ToValidUTF8(name[max(0, len(name)-longestName):], "")
	candidate := name
	for n := 2; taken(candidate); n++ {
		candidate = fmt.Sprintf("%s_%d", name, n)
	}
	return candidate
}

// over writes a window.
func over(partition, order []string) string {
	var clauses []string
	if len(partition) > 0 {
		clauses = append(clauses, "PARTITION BY "+strings.Join(partition, ", "))
	}
	if len(order) > 0 {
		clauses = append(clauses, "ORDER BY "+strings.Join(order, ", "))
	}
	return " OVER (" + strings.Join(clauses, " ") + ")"
}

// same matches two lists of groups, NULLs included.
func (s *statement) same(left, right []string) []string {
	conditions := make([]string, len(left))
	for i := range left {
		conditions[i] = fmt.Sprintf(s.Dialect.Same, left[i], right[i])
	}
	return conditions
}

// pick returns the items whose group passes a test.
func pick(items []string, groups []query.Column, test func(query.Column) bool) (picked []string) {
	for i, group := range groups {
		if test(group) {
			picked = append(picked, items[i])
		}
	}
	return picked
}
