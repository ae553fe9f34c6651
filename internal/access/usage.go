package access

import (
	"maps"
	"slices"

	"cairn/internal/schema"
)

// Usage adds what the rules read to what a model does. With granted, every column of every table that some
// role may read is in use too.
func (r *Rules) Usage(model schema.Usage, granted bool) *schema.Usage {
	u := &schema.Usage{Tables: slices.Clone(model.Tables), SQL: slices.Clone(model.SQL)}
	isIn := func(patterns []schema.Name, name schema.Name) bool {
		return slices.ContainsFunc(patterns, func(other schema.Name) bool {
			return name.Matches(other) || other.Matches(name)
		})
	}
	// A rule is checked against the columns of the table that it names, whether or not its rows are read.
	var checked []schema.Name
	for _, named := range r.named {
		if granted {
			u.AllColumns = append(u.AllColumns, named.table)
		} else if named.columns != nil {
			checked = append(checked, named.table)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.filters)) {
		for _, c := range r.filters[name].conditions {
			checked, u.SQL = append(checked, c.table), append(u.SQL, schema.SQL{Table: c.table, Text: c.condition.String()})
			for _, table := range c.condition.Tables() {
				if !isIn(model.Tables, table) && !slices.Contains(u.RuleTables, table) {
					u.RuleTables = append(u.RuleTables, table)
				}
			}
		}
	}
	u.Tables = slices.Concat(u.Tables, u.AllColumns, u.RuleTables)
	u.NoRows = slices.DeleteFunc(checked, func(name schema.Name) bool { return isIn(u.Tables, name) })
	u.Tables = append(u.Tables, u.NoRows...)
	return u
}
