// Package access turns roles.toml and a caller's identity into what that caller may see.
package access

import "cairn/internal/sqlgen"

// Principal is who is calling, as the door established it. It never comes from a tool argument.
type Principal struct {
	User string
	// Role may be empty, which means the role "public".
	Role       string
	Attributes map[string][]string
}

// Grant is what one principal may see. It never changes: changed rules give a new Grant.
type Grant struct {
	// Role names the role in provenance and refusals. Nothing is decided by it.
	Role string
	// Attributes holds only those that the role's row filter uses.
	Attributes map[string][]string
	// Catalog lists the visibilities of the products that the role sees.
	Catalog          []string
	GuardedSQL       bool
	MinimumGroupSize int
	// Key is the same for two grants only when their role, attributes and rules all are.
	Key string
}

// Scope is a grant laid over a warehouse: the rows and columns that its database holds.
type Scope struct {
	// Key is the same for scopes that hold the same rows and columns of a warehouse.
	Key string
	// Tables lists the readable tables in use, in name order.
	Tables []*Table
	// Whole is true when the scope holds every row and column of every table in use.
	Whole bool
}

// Table is a readable table, as a scope holds it.
type Table struct {
	Name sqlgen.Name
	// Columns leaves out the denied ones.
	Columns []Column
	// Condition is SQL over the unfiltered warehouse, for a query FROM this table with no alias.
	// Attributes are already in it as literals. It is empty when the table is read whole.
	Condition string
}

// Column is a column that a scope holds.
type Column struct {
	sqlgen.Column
	// Mask is the SQL that stands in for the column's values, or empty.
	Mask string
}
