package sqlgen

import (
	"slices"
	"strconv"
	"strings"
)

// Statement is a query and the named steps that it reads, in the order of their use.
type Statement struct {
	Steps  []Step
	Select *Select
}

// Step is a named query: an entry of a WITH clause.
type Step struct {
	Name   string
	Select *Select
}

// Select is one query block. Expressions are SQL text, already in the engine's dialect.
type Select struct {
	Distinct bool
	Columns  []Output
	From     *Relation
	Joins    []Join
	Where    []string
	// GroupBy counts the leading columns that are grouped.
	GroupBy int
	Having  string
	OrderBy []string
	Limit   int
}

// Output is a column of a query.
type Output struct {
	Expr, Name string
}

// Relation is what a query reads: the Select if there is one, else the Table, which is SQL text.
type Relation struct {
	Table  string
	Select *Select
	Alias  string
}

// Join adds a relation to a query. Kind is "JOIN", "LEFT JOIN", "FULL JOIN" or "CROSS JOIN".
type Join struct {
	Kind     string
	Relation *Relation
	On       []string
}

func (s Statement) String() string {
	var b strings.Builder
	opening := "WITH "
	for _, step := range s.Steps {
		b.WriteString(opening + Standard.Ident(step.Name) + " AS (\n  ")
		step.Select.write(&b, "\n  ")
		b.WriteString("\n)")
		opening = ",\n"
	}
	if len(s.Steps) > 0 {
		b.WriteByte('\n')
	}
	s.Select.write(&b, "\n")
	return b.String()
}

func (s *Select) String() string { return Statement{Select: s}.String() }

// write indents as it goes, since indenting finished text would change literals that span lines.
func (s *Select) write(b *strings.Builder, newline string) {
	b.WriteString("SELECT")
	if s.Distinct {
		b.WriteString(" DISTINCT")
	}
	if len(s.Columns) == 0 { // only its rows are read
		b.WriteString(" 1 AS one")
	}
	gap := " "
	if len(s.Columns) > 1 {
		gap = newline + "  "
	}
	for i, column := range s.Columns {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteString(gap + column.Expr)
		if name := Standard.Ident(column.Name); column.Name != "" && column.Expr != name {
			b.WriteString(" AS " + name)
		}
	}
	if s.From != nil {
		b.WriteString(newline + "FROM ")
		s.From.write(b, newline)
	}
	for _, join := range s.Joins {
		b.WriteString(newline + join.Kind + " ")
		join.Relation.write(b, newline)
		clause(b, " ON ", join.On, newline+"  AND ")
	}
	clause(b, newline+"WHERE ", s.Where, newline+"  AND ")
	var positions []string
	for i, column := range s.Columns[:s.GroupBy] { // each expression once, since DuckDB's optimizer can fail on a repeat
		if !slices.ContainsFunc(s.Columns[:i], func(earlier Output) bool { return earlier.Expr == column.Expr }) {
			positions = append(positions, strconv.Itoa(i+1))
		}
	}
	clause(b, newline+"GROUP BY ", positions, ", ")
	if s.Having != "" {
		b.WriteString(newline + "HAVING " + s.Having)
	}
	clause(b, newline+"ORDER BY ", s.OrderBy, ", ")
	if s.Limit > 0 {
		b.WriteString(newline + "LIMIT " + strconv.Itoa(s.Limit))
	}
}

func (r *Relation) write(b *strings.Builder, newline string) {
	if r.Select == nil {
		b.WriteString(r.Table)
	} else {
		b.WriteString("(" + newline + "  ")
		r.Select.write(b, newline+"  ")
		b.WriteString(newline + ")")
	}
	if alias := Standard.Ident(r.Alias); r.Alias != "" && (r.Select != nil || alias != r.Table) {
		b.WriteString(" AS " + alias)
	}
}

func clause(b *strings.Builder, keyword string, items []string, separator string) {
	if len(items) > 0 {
		b.WriteString(keyword + strings.Join(items, separator))
	}
}

// Or joins conditions of which one must hold, in a form that is fit to be joined with AND.
func Or(conditions []string) string {
	switch len(conditions) {
	case 0:
		return "FALSE"
	case 1:
		return conditions[0]
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}
