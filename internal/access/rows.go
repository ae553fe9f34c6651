package access

import (
	"slices"

	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
)

// condition returns the row filter's rule for a table. It is empty when the table is read whole.
func (g *Grant) condition(table schema.Name) rule {
	if g.role.filter != nil {
		for _, c := range g.role.filter.conditions {
			if table.Matches(c.table) {
				return c
			}
		}
	}
	return rule{}
}

// filterRows gives a table its condition, with the caller's attributes in place.
func (g *Grant) filterRows(table *Table, scope *Scope, schema *schema.Schema) error {
	r := g.condition(table.Name)
	condition := r.condition
	table.At = r.at
	if condition == nil {
		return nil
	}
	source, find := schema.Find(table.Name)[0], sqltext.In(schema)
	written, err := condition.Read(source, find)
	if err != nil {
		return err
	}
	text, err := g.bind(written)
	if err != nil {
		return err
	}
	bound, err := sqltext.Scan(text)
	if err != nil {
		return err
	}
	reading, err := bound.Read(source, find)
	if err != nil {
		return err
	}
	table.Condition, table.Pinned = reading.Relocate(sqlgen.Standard.Table).Conjunct(), g.pins(condition, source)
	table.Bound, table.Clock = reading, condition.Clock()
	if scope.Shows(written) && !slices.ContainsFunc(written.Tables, g.mayMissRows) {
		table.Recheck, table.Parent = reading, g.parent(written)
	}
	return nil
}

// parent reads a condition of the form: column IN (SELECT key FROM parent WHERE the parent's own condition).
func (g *Grant) parent(written *sqltext.Reading) *Parent {
	if len(written.Tables) == 0 || len(written.Columns) < 2 {
		return nil
	}
	e := written.Expr
	from := written.Tables[0]
	column := written.Columns[0]
	key := written.Columns[1]
	looksUpKey := column.From == 0 && e.Is(column.To, "in") && e.Is(column.To+2, "select") &&
		key.From == column.To+3 && key.Table == from.Table && from.From == key.To+1 && e.Is(from.To, "where")
	if !looksUpKey || !slices.EqualFunc(e[from.To+1:len(e)-1], g.condition(from.Table.Name).condition, sameToken) {
		return nil
	}
	return &Parent{from.Table.Name, column.Column.Name, key.Column.Name}
}

func sameToken(a, b sqltext.Token) bool {
	return a.Name() == b.Name() && max(a.Kind, sqltext.Quoted) == max(b.Kind, sqltext.Quoted)
}

// pins finds the parts of a condition that say column = value.
func (g *Grant) pins(condition sqltext.Expr, table *schema.Table) map[string][]string {
	pinned := map[string][]string{}
	for _, part := range condition.Conjuncts() {
		part = unqualified(part, sqltext.TableUse{Table: table})
		if len(part) == 3 && part.IsName(2) {
			part = sqltext.Expr{part[2], part[1], part[0]}
		}
		if len(part) < 3 {
			continue
		}
		column, ok := table.Column(part[0].Name())
		if !ok || !part.IsName(0) || !part.Is(1, "=", "in") {
			continue
		}
		var values []string
		for i, token := range part[2:] {
			switch token.Kind {
			case sqltext.Parameter:
				values = append(values, g.Attributes[token.Name()]...)
			case sqltext.String, sqltext.Number:
				values = append(values, token.Name())
			default:
				ok = ok && part.Is(i+2, "(", ",", ")")
			}
		}
		if ok {
			pinned[column.Name] = values
		}
	}
	return pinned
}

// mayMissRows reports whether a subquery might find fewer rows in the scope's table than in the warehouse's.
// It cannot when its own WHERE already says all that the table's condition says.
func (g *Grant) mayMissRows(use sqltext.TableUse) bool {
	condition := g.condition(use.Table.Name).condition
	if condition == nil {
		return false
	}
	return slices.ContainsFunc(condition.Conjuncts(), func(needed sqltext.Expr) bool {
		return !slices.ContainsFunc(use.Where.Conjuncts(), func(said sqltext.Expr) bool {
			return slices.EqualFunc(unqualified(needed, sqltext.TableUse{Table: use.Table}), unqualified(said, use), sameToken)
		})
	})
}

// unqualified drops a table's name, and its schema, from in front of its columns.
func unqualified(e sqltext.Expr, table sqltext.TableUse) (out sqltext.Expr) {
	for i := 0; i < len(e); i++ {
		if e.Is(i+1, ".") && (table.IsCalled(e[i].Name()) || e.Is(i+3, ".") && table.IsCalled(e[i+2].Name())) {
			i++
		} else {
			out = append(out, e[i])
		}
	}
	return out
}
