package warehouse

import (
	"cmp"

	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// Scoped selects what a scope holds of a table, from the unfiltered warehouse.
func Scoped(table *access.Table) *sqlgen.Select {
	query := &sqlgen.Select{From: &sqlgen.Relation{Table: sqlgen.Standard.Table(table.Name)}}
	for _, column := range table.Columns {
		value := cmp.Or(column.Mask, sqlgen.Standard.Ident(column.Name))
		if column.Kind() == schema.Text && column.Mask != "" {
			value = "CAST(" + value + " AS VARCHAR)"
		}
		query.Columns = append(query.Columns, sqlgen.Output{Expr: value, Name: column.Name})
	}
	if table.Condition != "" {
		query.Where = []string{table.Condition}
	}
	return query
}
