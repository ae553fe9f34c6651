package plan

import (
	"fmt"
	"slices"
	"strings"

	"cairn/internal/sqlgen"
)

// step is a query block whose leading columns are the groups.
type step struct {
	*sqlgen.Select
	name string
	// groups are the groups' expressions within the block.
	groups []*sqlgen.Expr
	isCTE  bool
}

// value is one value for each row of a step, as an expression for that step's select list.
type value struct {
	step *step
	name string
	expr *sqlgen.Expr
	// shown is true where a minimum group size lets the value be seen. Under one, nil counts as false.
	shown *sqlgen.Expr
	// margin is how far the blur may have moved the value. It is nil for one that is not a blurred number.
	margin *sqlgen.Expr
}

// newStep starts a block with one expression for each of the groups.
func (p planner) newStep(name string, sel *sqlgen.Select, groups []*sqlgen.Expr) *step {
	for i, group := range groups {
		sel.Columns = append(sel.Columns, sqlgen.Output{Expr: group, Name: freeColumn(sel, p.groups[i])})
	}
	return &step{Select: sel, name: name, groups: groups}
}

// addCTE puts a step in the WITH clause, and returns its name there.
func (s *statement) addCTE(st *step) string {
	if steps := s.plan.Statement.Steps; !st.isCTE {
		st.name = unique(st.name, func(name string) bool { return steps[name] != nil || s.aliases[name] })
		st.isCTE, steps[st.name] = true, st.Select
	}
	return st.name
}

func (s *statement) relation(st *step) *sqlgen.Relation { return &sqlgen.Relation{Step: s.addCTE(st)} }

// once builds a step the first time that a key is asked for.
func (s *statement) once(key sqlgen.Key, build func() *step) *step {
	if s.shared[key] == nil {
		s.shared[key] = build()
	}
	return s.shared[key]
}

// export makes an expression a column of a step, and returns how a reader of the step names it.
func (s *statement) export(st *step, name string, e *sqlgen.Expr) *sqlgen.Expr {
	return sqlgen.Column(s.addCTE(st), addColumn(st.Select, name, e))
}

// read starts a step that reads another, with the same groups.
func (p planner) read(name string, from *step) *step {
	return p.newStep(name, &sqlgen.Select{From: p.relation(from)}, p.groupsOf(from))
}

// groupsOf names a step's groups for its readers.
func (s *statement) groupsOf(st *step) []*sqlgen.Expr { return groupsAs(st, s.addCTE(st)) }

func groupsAs(st *step, alias string) []*sqlgen.Expr {
	groups := make([]*sqlgen.Expr, len(st.groups))
	for i := range groups {
		groups[i] = sqlgen.Column(alias, st.Columns[i].Name)
	}
	return groups
}

// passThrough takes a value to a step that reads the value's own.
func (s *statement) passThrough(v value, to *step) value {
	v.expr = s.export(v.step, v.name, v.expr)
	if v.shown != nil {
		v.shown = s.export(v.step, v.name+"_shown", v.shown)
	}
	if v.margin != nil {
		v.margin = s.export(v.step, v.name+"_margin", v.margin)
	}
	v.step = to
	return v
}

// addColumn makes an expression a column of a block, unless it is one, and returns the column's name.
func addColumn(sel *sqlgen.Select, name string, e *sqlgen.Expr) string {
	if i := slices.IndexFunc(sel.Columns, func(c sqlgen.Output) bool { return c.Expr.Key() == e.Key() }); i >= 0 {
		return sel.Columns[i].Name
	}
	name = freeColumn(sel, name)
	sel.Columns = append(sel.Columns, sqlgen.Output{Expr: e, Name: name})
	return name
}

func freeColumn(sel *sqlgen.Select, name string) string {
	return unique(name, func(name string) bool {
		return slices.ContainsFunc(sel.Columns, func(c sqlgen.Output) bool { return strings.EqualFold(c.Name, name) })
	})
}

// maxNameLength keeps names apart on PostgreSQL, which cuts them at 63 bytes.
const maxNameLength = 56

func unique(name string, taken func(string) bool) string {
	name = strings.ToValidUTF8(name[max(0, len(name)-maxNameLength):], "")
	candidate := name
	for n := 2; taken(candidate); n++ {
		candidate = fmt.Sprintf("%s_%d", name, n)
	}
	return candidate
}

// same matches two lists of groups, NULLs included.
func same(left, right []*sqlgen.Expr) []*sqlgen.Expr {
	conditions := make([]*sqlgen.Expr, len(left))
	for i := range left {
		conditions[i] = sqlgen.Same.Of(left[i], right[i])
	}
	return conditions
}

// pick returns the items at some indexes.
func pick[T any](items []T, indexes []int) (picked []T) {
	for _, i := range indexes {
		picked = append(picked, items[i])
	}
	return picked
}

func equal(left, right *sqlgen.Expr) *sqlgen.Expr { return sqlgen.Infix(left, "=", right) }

func addJoin(sel *sqlgen.Select, kind sqlgen.JoinKind, relation *sqlgen.Relation, on ...*sqlgen.Expr) {
	if len(on) == 0 && kind == sqlgen.LeftJoin { // its one row may be missing
		on = []*sqlgen.Expr{sqlgen.True}
	}
	sel.Joins = append(sel.Joins, sqlgen.Join{Kind: kind, Relation: relation, On: on})
}

func contains(list []*sqlgen.Expr, e *sqlgen.Expr) bool {
	return slices.ContainsFunc(list, func(other *sqlgen.Expr) bool { return other.Key() == e.Key() })
}
