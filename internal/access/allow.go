package access

import (
	"slices"
	"strings"

	"cairn/internal/problem"
	"cairn/internal/schema"
)

// metricList is a role's metrics key: the only metrics that it may use.
type metricList struct {
	at problem.Place
	// patterns are in lower case, and * in one stands for any text.
	patterns []string
}

// readAllowLists reads a role's columns and metrics keys.
func (l *loader) readAllowLists(name string, entry roleEntry, r *role) {
	r.columns = l.readColumns(entry.Columns, "roles", name, "columns")
	for _, t := range r.tables {
		if t.table.Table == "*" && r.columns != nil {
			l.problems.Addf(l.file.At("roles", name, "columns"), "role %s has columns, so %s would open tomorrow's view "+
				"of the other columns; list the role's tables by name", name, t.table)
		}
	}
	if entry.Metrics == nil {
		return
	}
	r.metrics, r.guardedSQL = &metricList{at: l.file.At("roles", name, "metrics")}, false
	for _, pattern := range *entry.Metrics {
		r.metrics.patterns = append(r.metrics.patterns, strings.ToLower(pattern))
	}
	if entry.GuardedSQL != nil && *entry.GuardedSQL {
		l.problems.Addf(l.file.At("roles", name, "guarded_sql"),
			"a caller's own SQL could compute any metric; remove guarded_sql or metrics")
	}
}

// allowsColumn is false for a column that the role's columns key leaves out of a table that it names.
func (r *role) allowsColumn(table *schema.Table, column string) bool {
	// Letter case is forgiven, except that "email" must not open an "Email" that is added beside it.
	names := func(listed string) bool {
		return listed == column || strings.EqualFold(listed, column) && !slices.Contains(table.ColumnNames(), listed)
	}
	return !slices.ContainsFunc(r.columns, func(list rule) bool {
		return table.Name.Matches(list.table) && !slices.ContainsFunc(list.columns, names)
	})
}

// AllowsMetric reports whether the role's metrics key admits a metric. With no such key it admits all.
// The metric is still hidden if it reads anything that the role may not.
func (g *Grant) AllowsMetric(name string) bool {
	if !g.LimitsMetrics {
		return true
	}
	name = strings.ToLower(name)
	return slices.ContainsFunc(g.role.metrics.patterns, func(pattern string) bool { return matches(pattern, name) })
}

// MetricPatterns returns the role's metrics key, if it has one.
func (g *Grant) MetricPatterns() []string {
	if !g.LimitsMetrics {
		return nil
	}
	return g.role.metrics.patterns
}

// ListsColumns reports whether a column that is added to a table would be closed to the role.
func (g *Grant) ListsColumns(table schema.Name) bool {
	return slices.ContainsFunc(g.role.columns, func(list rule) bool { return table.Matches(list.table) })
}

// OpenSchemas lists the schemas in which a new table would be open to the role.
func (g *Grant) OpenSchemas() (schemas []string) {
	for _, r := range g.tables {
		if r.table.Table == "*" && g.mayRead(r.table) {
			schemas = append(schemas, strings.ToLower(r.table.Schema))
		}
	}
	return schemas
}

// CheckMetrics finds the entries of roles' metrics keys that match none of the model's metrics.
func (r *Rules) CheckMetrics(names []string) error {
	var problems problem.List
	for _, role := range r.Roles() {
		list := r.roles[role].metrics
		if list == nil {
			continue
		}
		for _, pattern := range list.patterns {
			if !slices.ContainsFunc(names, func(name string) bool { return matches(pattern, name) }) {
				problems.Addf(list.at, "no metric matches %q; %s", pattern, problem.Suggest(pattern, names))
			}
		}
	}
	return problems.Err()
}

// matches reports whether a name fits a pattern in which * stands for any text, and nothing else is special.
func matches(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == name
	}
	rest, ok := strings.CutPrefix(name, parts[0])
	for i := 1; ok && i < len(parts)-1; i++ {
		_, rest, ok = strings.Cut(rest, parts[i])
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

// WrittenCondition returns the role's row condition on a table, with its attributes by name, or "" if it has none.
func (g *Grant) WrittenCondition(table schema.Name) string {
	if condition := g.condition(table).condition; condition != nil {
		return condition.String()
	}
	return ""
}
