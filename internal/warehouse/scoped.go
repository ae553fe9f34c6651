package warehouse

import (
	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// Scoped selects what a scope holds of a table, from the unfiltered warehouse.
func Scoped(table *access.Table) *sqlgen.Select {
	query := &sqlgen.Select{From: &sqlgen.Relation{Table: table.Name}}
	for _, column := range table.Columns {
		value := sqlgen.Column("", column.Name)
		if column.Mask != "" {
			if value = sqlgen.Raw(column.Mask); column.Kind() == schema.Text {
				value = sqlgen.Cast(value, "VARCHAR")
			}
		}
		query.Columns = append(query.Columns, sqlgen.Output{Expr: value, Name: column.Name})
	}
	if table.Condition != "" {
		query.Where = []*sqlgen.Expr{sqlgen.Raw(table.Condition)}
	}
	return query
}
