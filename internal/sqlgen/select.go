package sqlgen

import (
	"iter"
	"slices"

	"cairn/internal/schema"
)

// Statement is a query and the named steps that it may read. Only the steps that it does read are rendered.
// Once a statement is built nobody changes it: a rewrite makes a new one.
type Statement struct {
	Steps  map[string]*Select
	Select *Select
}

// Select is one query block.
type Select struct {
	Distinct bool
	Columns  []Output
	From     *Relation
	Joins    []Join
	Where    []*Expr
	// GroupBy counts the leading columns that are grouped.
	GroupBy       int
	Having        *Expr
	OrderBy       []*Expr
	Limit, Offset int
	// Fenced adds OFFSET 0, which keeps an optimizer from merging the block with the query around it.
	Fenced bool
}

// Output is a column of a query. Its name may be empty.
type Output struct {
	Expr *Expr
	Name string
}

// Relation is what a query reads. The first of its sources that is set counts.
type Relation struct {
	Select *Select
	// Step names an entry of the WITH clause.
	Step string
	// Rows are written out, under the names in Columns.
	Rows    [][]*Expr
	Columns []string
	// Item is a whole FROM item, such as a Series.
	Item  *Expr
	Table schema.Name

	Alias string
}

// JoinKind is the SQL keyword of a join.
type JoinKind string

// The kinds of join.
const (
	InnerJoin JoinKind = "JOIN"
	LeftJoin  JoinKind = "LEFT JOIN"
	FullJoin  JoinKind = "FULL JOIN"
	CrossJoin JoinKind = "CROSS JOIN"
)

// Join adds a relation to a query. With no conditions it is a cross join.
type Join struct {
	Kind     JoinKind
	Relation *Relation
	On       []*Expr
}

// Name is what the query's expressions call the relation.
func (r *Relation) Name() string {
	if r.Alias == "" {
		return r.Step
	}
	return r.Alias
}

// Relations yields what the block reads directly.
func (s *Select) Relations() iter.Seq[*Relation] {
	return func(yield func(*Relation) bool) {
		if s.From != nil && !yield(s.From) {
			return
		}
		for _, join := range s.Joins {
			if !yield(join.Relation) {
				return
			}
		}
	}
}

// Rewritten returns a copy of the block, with Expr.Rewrite applied to each of its own expressions.
func (s *Select) Rewritten(replace func(*Expr) *Expr) *Select {
	all := func(exprs []*Expr) []*Expr {
		exprs = slices.Clone(exprs)
		for i, e := range exprs {
			exprs[i] = e.Rewrite(replace)
		}
		return exprs
	}
	c := *s
	c.Columns, c.Joins = slices.Clone(s.Columns), slices.Clone(s.Joins)
	for i := range c.Columns {
		c.Columns[i].Expr = c.Columns[i].Expr.Rewrite(replace)
	}
	for i := range c.Joins {
		c.Joins[i].On = all(c.Joins[i].On)
	}
	c.Where, c.OrderBy, c.Having = all(s.Where), all(s.OrderBy), s.Having.Rewrite(replace)
	return &c
}

// Walk visits the block, and each block nested in it.
func (s *Select) Walk(visit func(*Select)) {
	visit(s)
	for r := range s.Relations() {
		if r.Select != nil {
			r.Select.Walk(visit)
		}
	}
}

// StepsRead lists the steps that the block reads directly, with repeats.
func (s *Select) StepsRead() (steps []string) {
	note := func(e *Expr) bool {
		if e.op == OpStep {
			steps = append(steps, e.name)
		}
		return false
	}
	s.Walk(func(s *Select) {
		for r := range s.Relations() {
			if r.Select == nil && r.Step != "" {
				steps = append(steps, r.Step)
			}
		}
		for _, column := range s.Columns {
			column.Expr.Has(note)
		}
		for _, condition := range s.Where {
			condition.Has(note)
		}
	})
	return steps
}

// StepsInOrder names the steps that the statement reads, each after those that it reads itself.
func (s *Statement) StepsInOrder() (order []string) {
	seen := map[string]bool{}
	var visit func(*Select)
	visit = func(block *Select) {
		for _, name := range block.StepsRead() {
			if !seen[name] {
				seen[name] = true
				visit(s.Steps[name])
				order = append(order, name)
			}
		}
	}
	if len(s.Steps) > 0 {
		visit(s.Select)
	}
	return order
}
