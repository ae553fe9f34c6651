package model

import (
	"iter"
	"slices"
	"strings"

	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/sqltext"
)

// allSQL yields the SQL that the model runs on tables, each with its source. A filter has none.
func (g *Graph) allSQL() iter.Seq2[*Source, string] {
	return func(yield func(*Source, string) bool) {
		var filters []Filter
		for _, source := range slices.Concat(g.Sources, g.spines) {
			for _, element := range append(source.Elements(), source.Time) {
				if element != nil && !yield(source, element.Expr) {
					return
				}
			}
		}
		for _, metric := range g.Metrics {
			filters = append(filters, metric.Filters...)
			for _, input := range metric.Inputs {
				filters = append(filters, input.Filters...)
			}
			for _, measure := range metric.Measures() {
				filters = append(filters, measure.Filters...)
				if !yield(measure.Source, measure.Expr) {
					return
				}
			}
		}
		for _, saved := range g.SavedQueries {
			filters = append(filters, saved.Where...)
		}
		for _, filter := range filters {
			if !yield(nil, filter.SQL) {
				return
			}
		}
	}
}

// InUse lists the tables that the model reads.
func (g *Graph) InUse() (tables []schema.Name) {
	for _, source := range slices.Concat(g.Sources, g.spines) {
		tables = append(tables, source.Table)
	}
	for _, sql := range g.allSQL() {
		if strings.Contains(sql, "(") {
			expr, _ := sqltext.Scan(sql)
			tables = append(tables, expr.Tables()...)
		}
	}
	return tables
}

// Usage says what the model reads of the warehouse.
func (g *Graph) Usage() schema.Usage {
	usage := schema.Usage{Tables: g.InUse()}
	type expression struct {
		source *Source
		sql    string
	}
	kinds := map[expression]schema.Kind{}
	for _, source := range g.Sources {
		for _, dimension := range source.Dimensions {
			if dimension.Type == Time {
				kinds[expression{source, dimension.Expr}] = schema.Timestamp
			}
		}
	}
	for _, metric := range g.Metrics {
		for _, measure := range metric.Measures() {
			if measure.Agg == Sum || measure.Agg == Average || measure.Agg == Percentile {
				kinds[expression{measure.Source, measure.Expr}] = schema.Decimal
			}
		}
	}
	seen := map[expression]bool{}
	for source, sql := range g.allSQL() {
		if key := (expression{source, sql}); !seen[key] {
			text := schema.SQL{Text: sql, RowLevel: source != nil, Kind: kinds[key]}
			if source != nil {
				text.Table = source.Table
			}
			seen[key], usage.SQL = true, append(usage.SQL, text)
		}
	}
	return usage
}

// ScopeInUse is the role's scope, less the columns that neither the model, the row conditions nor
// some further SQL can read. It errs toward keeping: any word that could be a column counts as one.
func (v *View) ScopeInUse(further []string) *access.Scope {
	type use struct {
		table  schema.Name
		column string
	}
	used, anyTable, find := map[use]bool{}, &schema.Table{}, sqltext.In(v.schema)
	note := func(home *schema.Table, sql string) {
		used[use{home.Name, strings.ToLower(sql)}] = true // a bare name needs no quotes, whatever it holds
		expr, _ := sqltext.Scan(sql)
		reading, _ := expr.Read(home, find)
		for _, read := range reading.Columns {
			used[use{read.Table.Name, strings.ToLower(read.Column.Name)}] = true
		}
		for _, read := range append(reading.Tables, sqltext.TableUse{Table: home}) {
			for _, token := range expr {
				used[use{read.Table.Name, token.Name()}] = true
			}
		}
	}
	for source, sql := range v.allSQL() {
		if source == nil {
			note(anyTable, sql)
		} else if table, err := v.Table(source); err == nil {
			note(table.whole, sql)
		}
	}
	for _, sql := range further {
		note(anyTable, sql)
	}
	for _, table := range v.scope.Tables {
		if table.Recheck != nil {
			note(v.schema.Find(table.Name)[0], table.Condition)
		}
	}
	return v.scope.Narrow(func(table schema.Name, column string) bool {
		column = strings.ToLower(column)
		return used[use{table, column}] || used[use{anyTable.Name, column}]
	})
}
