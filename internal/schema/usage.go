package schema

import "slices"

// Usage is what a project reads of its warehouse. It never changes once it is made, so a store may
// take the same pointer to mean the same usage. A nil Usage reads nothing.
type Usage struct {
	// Tables are patterns for the tables in use.
	Tables []Name
	// AllColumns are patterns for the tables in use of which any column may be read.
	AllColumns []Name
	// RuleTables are the tables in use that row conditions look in, and that the model does not read.
	RuleTables []Name
	// NoRows are the tables in use that rules name and nothing reads. Only their columns need be known.
	NoRows []Name
	// SQL is all the SQL of the model and the rules. It says which columns are in use.
	SQL []SQL
}

// SQL is an expression or a condition that a user wrote.
type SQL struct {
	// Table is a pattern for the table whose columns the text names. It is zero if that may be any table.
	Table Name
	Text  string
	// RowLevel marks the expression of a dimension, an entity or a measure, which a warehouse can compute as it is copied.
	RowLevel bool
	// Kind is Decimal for an expression that is added up, Timestamp for a time dimension's, and otherwise Other.
	Kind Kind
}

// UseAll returns the usage that reads every column of the tables that fit some patterns.
func UseAll(patterns ...Name) *Usage { return &Usage{Tables: patterns, AllColumns: patterns} }

// Patterns returns the patterns for the tables in use.
func (u *Usage) Patterns() []Name {
	if u == nil {
		return nil
	}
	return u.Tables
}

// Uses reports whether a table is in use.
func (u *Usage) Uses(table Name) bool { return slices.ContainsFunc(u.Patterns(), table.Matches) }

// Clock says how often the result of some SQL can change with no change in any table.
type Clock int

// The clocks, from the slowest. Daily SQL reads today's date, and Continuous SQL the time.
const (
	NoClock Clock = iota
	Daily
	Continuous
)
