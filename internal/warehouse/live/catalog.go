package live

import (
	"context"
	"strings"

	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// Projection is a select list that casts some of a table's columns.
type Projection struct {
	items   []string
	changed bool
}

// Add gives a column a value. An empty value leaves the column out.
func (p *Projection) Add(column, value string) {
	name := sqlgen.Standard.Ident(column)
	switch value {
	case name:
		p.items = append(p.items, name)
		return
	case "":
	default:
		p.items = append(p.items, value+" AS "+name)
	}
	p.changed = true
}

// From returns a subquery, or the table itself if no column is changed.
func (p *Projection) From(table string) string {
	if !p.changed {
		return table
	}
	return "(SELECT " + strings.Join(p.items, ", ") + " FROM " + table + ")"
}

// Texts runs a query whose columns are all text. A NULL becomes the empty text.
func Texts(ctx context.Context, db Querier, query string, args ...any) ([][]string, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	return warehouse.Texts(rows)
}

// Tables gathers rows of schema, table, column and type, in which a table's columns come in order.
// A row with no column only names its table.
func Tables(rows [][]string) (tables []*schema.Table) {
	byName := map[schema.Name]*schema.Table{}
	for _, row := range rows {
		name := schema.Name{Schema: row[0], Table: row[1]}
		if byName[name] == nil {
			byName[name] = &schema.Table{Name: name}
			tables = append(tables, byName[name])
		}
		if row[2] != "" {
			byName[name].Columns = append(byName[name].Columns, schema.Column{Name: row[2], Type: row[3]})
		}
	}
	return tables
}
