// Package schema names the tables, columns and kinds of type in a warehouse. It imports nothing of Cairn's.
package schema

import (
	"path"
	"slices"
	"strings"
)

// Name is a table's name. Names compare without regard to letter case.
type Name struct {
	Schema, Table string
}

// ParseName reads "schema.table". A database in front is dropped, and a lone table has no schema.
func ParseName(text string) Name {
	parts := strings.Split(strings.ReplaceAll(text, `"`, ""), ".")
	if len(parts) == 1 {
		return Name{Table: parts[0]}
	}
	return Name{parts[len(parts)-2], parts[len(parts)-1]}
}

func (n Name) String() string {
	return strings.TrimPrefix(n.Schema+"."+n.Table, ".")
}

// Matches reports whether the table n fits a pattern, in which an empty schema or "*" stands for any.
func (n Name) Matches(pattern Name) bool {
	fits := func(part, want string) bool { return want == "" || want == "*" || strings.EqualFold(part, want) }
	return fits(n.Schema, pattern.Schema) && fits(n.Table, pattern.Table)
}

// Kind is what Cairn needs to know of a column's type.
type Kind int

// The kinds of column. Zoned is a timestamp with a time zone.
const (
	Other Kind = iota
	Text
	Boolean
	Integer
	Decimal
	Float
	Date
	Timestamp
	Zoned
)

// Enum is the type of a column on PostgreSQL whose labels have an order of their own. Its kind is Text, but
// it takes no collation, and is cast before a function of text is applied to it.
const Enum = "enum"

var typePatterns = [...][]string{
	Text:      {"varchar*", "text", "char*", "bpchar", "enum*", "name", "citext"},
	Boolean:   {"bool*"},
	Integer:   {"*int", "*integer", "int[248]"},
	Decimal:   {"decimal*", "numeric*"},
	Float:     {"double*", "float*", "real"},
	Date:      {"date"},
	Timestamp: {"timestamp*"},
}

// KindOf classifies a type, as any of the engines names it.
func KindOf(typeName string) Kind {
	name := strings.ToLower(typeName)
	switch {
	case strings.HasSuffix(name, "]"), name == "point":
		return Other
	case name == "timestamptz", strings.HasPrefix(name, "timestamp") && strings.HasSuffix(name, "with time zone"):
		return Zoned
	}
	name, _, _ = strings.Cut(name, "(")
	for kind, patterns := range typePatterns {
		if slices.ContainsFunc(patterns, func(p string) bool { ok, _ := path.Match(p, name); return ok }) {
			return Kind(kind)
		}
	}
	return Other
}

// IsNumber reports whether the kind holds numbers.
func (k Kind) IsNumber() bool { return k >= Integer && k <= Float }

// IsTime reports whether the kind holds dates or timestamps.
func (k Kind) IsTime() bool { return k >= Date }

// Column is a column of a table or a result. Type is the engine's own name for its type.
type Column struct {
	Name, Type string
}

// Kind classifies the column's type.
func (c Column) Kind() Kind { return KindOf(c.Type) }

// Table is a table or view of the warehouse. Columns is empty for a table that is not in use.
type Table struct {
	Name    Name
	Columns []Column
	// Computed lists the model's expressions that the warehouse computed as the table was copied.
	Computed []Computed
}

// Computed is a column of a copy that holds the value of an expression.
type Computed struct {
	Column
	// Expr is the text that the model has. Access is decided from the columns that it reads.
	Expr string
	// Problem says why the warehouse cannot compute it. Then there is no column.
	Problem string
}

// Column finds a column by its name.
func (t *Table) Column(name string) (Column, bool) {
	for _, column := range t.Columns {
		if strings.EqualFold(column.Name, name) {
			return column, true
		}
	}
	return Column{}, false
}

// ColumnNames lists the table's columns.
func (t *Table) ColumnNames() []string {
	names := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		names[i] = column.Name
	}
	return names
}

// Schema is every table of a warehouse.
type Schema struct {
	Tables []*Table
	byName map[string][]*Table
}

// NewSchema indexes tables, and puts them in name order.
func NewSchema(tables []*Table) *Schema {
	slices.SortFunc(tables, func(a, b *Table) int { return strings.Compare(a.Name.String(), b.Name.String()) })
	s := &Schema{tables, map[string][]*Table{}}
	for _, table := range tables {
		key := strings.ToLower(table.Name.Table)
		s.byName[key] = append(s.byName[key], table)
	}
	return s
}

// Find returns the tables that fit a pattern.
func (s *Schema) Find(pattern Name) []*Table {
	candidates := s.Tables
	if pattern.Table != "*" {
		candidates = s.byName[strings.ToLower(pattern.Table)]
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(t *Table) bool { return !t.Name.Matches(pattern) })
}

// Names lists the tables as "schema.table".
func (s *Schema) Names() []string {
	names := make([]string, len(s.Tables))
	for i, table := range s.Tables {
		names[i] = table.Name.String()
	}
	return names
}
