package access

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqltext"
)

// Scope is a grant laid over a warehouse: the rows and columns that its database holds.
type Scope struct {
	// Key is the same for scopes that hold the same rows and columns of a warehouse.
	Key string
	// Tables lists the readable tables in use, in name order.
	Tables []*Table
	// Whole is true when the grant allows every row and column of every table in use.
	Whole bool
	// Grant is what the scope was made from. A database server knows it by a login of its own.
	Grant *Grant

	byName map[schema.Name]*Table
}

// Table is a readable table, as a scope holds it.
type Table struct {
	Name schema.Name
	// Columns leaves out the denied ones.
	Columns []Column
	Denied  []string `json:"-"`
	// Computed lists the copy's computed columns that read only what the scope shows in full.
	Computed []schema.Computed
	// Condition is SQL over the unfiltered warehouse, for a query FROM this table with no alias.
	// Attributes are already in it as literals. It is empty when the table is read whole.
	Condition string
	// Bound is what Condition reads, and Clock whether that includes the date or the time.
	Bound *sqltext.Reading `json:"-"`
	Clock schema.Clock     `json:"-"`
	// At is where the condition was written.
	At problem.Place `json:"-"`
	// Recheck is the condition, when it gives the same rows on the scope's own tables. Otherwise it
	// is nil, and the condition is left to the database.
	Recheck *sqltext.Reading `json:"-"`
	// Parent is set when Recheck keeps exactly the rows that join to the scope's rows of another table.
	Parent *Parent `json:"-"`
	// SortBy, if set, is the column whose order makes time filters cheap. It is only a hint.
	SortBy string `json:"-"`
	// Pinned holds the only values that the condition lets a column have.
	Pinned map[string][]string `json:"-"`
}

// Parent is a join from a table's Column to another's Key.
type Parent struct {
	Table       schema.Name
	Column, Key string
}

// Column is a column that a scope holds.
type Column struct {
	schema.Column
	// Mask is the SQL that stands in for the column's values, or empty.
	Mask string
}

// Table returns a readable table by its name in the warehouse's schema, or nil.
func (s *Scope) Table(name schema.Name) *Table { return s.byName[name] }

// Column returns a column that is not denied.
func (t *Table) Column(name string) (Column, bool) {
	i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
	if i < 0 {
		return Column{}, false
	}
	return t.Columns[i], true
}

// Narrow returns the scope with only the columns to keep, and with at least one of each table.
func (s *Scope) Narrow(keep func(table schema.Name, column string) bool) *Scope {
	narrow := &Scope{Whole: s.Whole, Grant: s.Grant, byName: map[schema.Name]*Table{}}
	for _, table := range s.Tables {
		kept := *table
		kept.Columns = slices.DeleteFunc(slices.Clone(table.Columns), func(c Column) bool { return !keep(table.Name, c.Name) })
		if len(kept.Columns) == 0 {
			kept.Columns = table.Columns[:1]
		}
		narrow.Tables, narrow.byName[table.Name] = append(narrow.Tables, &kept), &kept
	}
	narrow.Key = digest(narrow.Tables)
	return narrow
}

// CanChange reports whether the rows that the scope allows can change while the model's tables do not: a
// condition reads the clock or a rule table, or calls a function that might.
func (s *Scope) CanChange(ruleTables []schema.Name) bool {
	isRuleTable := func(use sqltext.TableUse) bool { return slices.ContainsFunc(ruleTables, use.Table.Name.Matches) }
	return slices.ContainsFunc(s.Tables, func(t *Table) bool {
		return t.Bound != nil &&
			(t.Clock != schema.NoClock || slices.ContainsFunc(t.Bound.Tables, isRuleTable) || t.Bound.Expr.Calls() != nil)
	})
}

// Shows reports whether the scope holds all that was read, unmasked.
func (s *Scope) Shows(reading *sqltext.Reading) bool {
	for _, use := range reading.Columns {
		table := s.Table(use.Table.Name)
		if table == nil {
			return false
		}
		if column, ok := table.Column(use.Column.Name); !ok || column.Mask != "" {
			return false
		}
	}
	return !slices.ContainsFunc(reading.Tables, func(use sqltext.TableUse) bool { return s.Table(use.Table.Name) == nil })
}

// showsAllOf reports whether the scope shows all that the warehouse read to compute an expression. A subquery
// there saw every row, so its tables must be unfiltered.
func (s *Scope) showsAllOf(sql string, home *schema.Table, tables *schema.Schema) bool {
	if s.Whole {
		return true
	}
	expr, err := sqltext.Scan(sql)
	if err != nil {
		return false
	}
	reading, err := expr.Read(home, sqltext.In(tables))
	if err != nil || !s.Shows(reading) ||
		slices.ContainsFunc(reading.Tables, func(use sqltext.TableUse) bool { return s.Table(use.Table.Name).Condition != "" }) {
		return false
	}
	// Other warehouses quote, escape and comment in ways of their own, which could hide a name from the scan.
	// In such text, a hidden column's name counts wherever it stands.
	if !strings.ContainsAny(sql, "`\\#\"") && !slices.ContainsFunc([]string{"//", "/*", "--", "'''"}, func(mark string) bool {
		return strings.Contains(sql, mark)
	}) {
		return true
	}
	for _, use := range append(reading.Tables, sqltext.TableUse{Table: home}) {
		for _, column := range use.Table.Columns {
			if shown, ok := s.Table(use.Table.Name).Column(column.Name); (!ok || shown.Mask != "") && mentions(sql, column.Name) {
				return false
			}
		}
	}
	return true
}

// mentions reports whether a name stands in some text, other than as a part of a longer word.
func mentions(text, name string) bool {
	return regexp.MustCompile(`(?i)(^|[^\pL_])` + regexp.QuoteMeta(name) + `($|[^\pL\d_])`).MatchString(text)
}

// Check finds the rules that name a table or column that the warehouse lacks.
func (r *Rules) Check(schema *schema.Schema) error {
	var problems problem.List
	find := sqltext.In(schema)
	for _, named := range r.named {
		if named.table.Table == "*" && len(schema.Find(named.table)) > 0 {
			continue
		}
		table, err := find(named.table)
		problems.Add(named.at, err)
		if err != nil {
			continue
		}
		for _, name := range named.columns {
			if _, ok := table.Column(name); !ok {
				problems.Addf(named.at, "%s has no column %s; %s", table.Name, name, problem.Suggest(name, table.ColumnNames()))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.filters)) {
		for _, c := range r.filters[name].conditions {
			if table, err := find(c.table); err == nil {
				reading, err := c.condition.Read(table, find)
				if err == nil {
					err = cmp.Or(reading.Missing(table), frozenClock(reading))
				}
				problems.Add(c.at, err)
			}
		}
	}
	return problems.Err()
}

// Scope lays the grant over a warehouse. Any slip in the rules refuses it.
func (g *Grant) Scope(tables *schema.Schema) (*Scope, error) {
	if err := g.Rules.Check(tables); err != nil {
		return nil, err
	}
	scope := &Scope{Whole: true, Grant: g, byName: map[schema.Name]*Table{}}
	for _, source := range tables.Tables {
		if len(source.Columns) == 0 {
			continue
		}
		table := g.columnsOf(source)
		if !g.mayRead(source.Name) || len(table.Columns) == 0 {
			scope.Whole = false
			continue
		}
		scope.Tables, scope.byName[table.Name] = append(scope.Tables, table), table
		scope.Whole = scope.Whole && g.condition(table.Name).condition == nil && len(table.Columns) == len(source.Columns) &&
			!slices.ContainsFunc(table.Columns, func(c Column) bool { return c.Mask != "" })
	}
	for _, table := range scope.Tables {
		if err := g.filterRows(table, scope, tables); err != nil {
			return nil, err
		}
	}
	for _, table := range scope.Tables {
		source := tables.Find(table.Name)[0]
		for _, computed := range source.Computed {
			if computed.Problem == "" && scope.showsAllOf(computed.Expr, source, tables) {
				table.Computed = append(table.Computed, computed)
			}
		}
	}
	scope.Key = digest(scope.Tables)
	return scope, nil
}

// mayRead is the decision on a table: it must be listed and, under a row filter, named by it.
func (g *Grant) mayRead(table schema.Name) bool {
	names := func(r rule) bool { return table.Matches(r.table) }
	filter := g.role.filter
	return slices.ContainsFunc(g.tables, names) &&
		(filter == nil || slices.ContainsFunc(filter.conditions, names) || slices.ContainsFunc(filter.unfiltered, names))
}

func (g *Grant) columnsOf(source *schema.Table) *Table {
	table := &Table{Name: source.Name}
	for _, column := range source.Columns {
		names := func(r rule) bool {
			return source.Name.Matches(r.table) && slices.ContainsFunc(r.columns, func(c string) bool { return strings.EqualFold(c, column.Name) })
		}
		mask := ""
		switch {
		case slices.ContainsFunc(g.role.deny, names) || !g.role.allowsColumn(source, column.Name):
			table.Denied = append(table.Denied, column.Name)
			continue
		case !slices.ContainsFunc(g.role.mask, names):
		case column.Kind() == schema.Text:
			mask = g.Rules.mask
		case column.Kind() == schema.Other: // the name of a nested type may list an ENUM's labels
			mask = "CAST(NULL AS VARCHAR)"
		default:
			mask = "CAST(NULL AS " + column.Type + ")"
		}
		table.Columns = append(table.Columns, Column{column, mask})
	}
	return table
}

// Everything is the scope of no role, for checking a model against the whole warehouse.
func Everything(tables *schema.Schema) *Scope {
	scope, _ := (&Grant{Rules: &Rules{}, role: &role{}, tables: []rule{{table: schema.Name{Table: "*"}}}}).Scope(tables)
	return scope
}
