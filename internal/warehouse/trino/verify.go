package trino

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/warehouse/live"
)

// Verify asks the cluster, as the login, what it can see, and which filters and masks it applies.
func (s *session) Verify(ctx context.Context, scope *access.Scope) ([]string, error) {
	c := s.cluster
	var faults []string
	catalogs, err := live.Texts(ctx, s, "SHOW CATALOGS")
	if err != nil {
		return nil, err
	}
	for _, row := range catalogs {
		if !strings.EqualFold(row[0], c.catalog) {
			faults = append(faults, "can use the catalog "+row[0])
		}
	}
	if faults != nil {
		return faults, nil
	}
	columns, err := live.Texts(ctx, s, `SELECT table_schema, table_name, column_name, data_type
		FROM information_schema.columns WHERE table_schema <> 'information_schema' ORDER BY 1, 2`)
	if err != nil {
		return nil, err
	}
	var restricted []*access.Table
	for _, seen := range live.Tables(columns) {
		table := scope.Table(seen.Name)
		if table == nil {
			faults = append(faults, "can read "+seen.Name.String())
			continue
		}
		for _, column := range seen.Columns {
			if _, ok := table.Column(column.Name); !ok {
				faults = append(faults, "can read "+seen.Name.String()+"."+column.Name)
			}
		}
	}
	if len(columns) == 0 {
		faults = append(faults, "has no rules, or only those of an older roles.toml")
	}
	for _, table := range scope.Tables {
		if len(expressions(table)) > 0 {
			restricted = append(restricted, table)
		}
	}
	if faults != nil || restricted == nil {
		return faults, nil
	}
	return c.verifyExpressions(ctx, s.login, restricted)
}

// expressions maps each masked column of a table to its mask, and the empty name to its row filter.
func expressions(table *access.Table) map[string]string {
	found := map[string]string{}
	if table.Condition != "" {
		found[""] = table.Condition
	}
	for _, column := range table.Columns {
		switch {
		case column.Mask == "":
		case column.Kind() == schema.Text: // a mask must have its column's type
			found[column.Name] = "CAST(" + column.Mask + " AS " + column.Type + ")"
		default:
			found[column.Name] = "CAST(NULL AS " + column.Type + ")"
		}
	}
	return found
}

// verifyExpressions plans a query of each table, which reads no rows, and compares the filters and
// masks in the cluster's record of it with the scope's.
func (c *cluster) verifyExpressions(ctx context.Context, login string, tables []*access.Table) (faults []string, err error) {
	probes := make([]string, len(tables))
	for i, table := range tables {
		probes[i] = "SELECT 1 FROM (" + selectAll(table) + ") WHERE FALSE"
	}
	id, _, err := c.run(ctx, login, strings.Join(probes, " UNION ALL "))
	if err != nil {
		return nil, err
	}
	var record struct {
		ReferencedTables []struct {
			Catalog, Schema, Table, Authorization string
			Filters                               []string
			Columns                               []struct{ Column, Mask string }
		}
	}
	if _, err := c.fetch(ctx, login, http.MethodGet, c.address+"/v1/query/"+url.PathEscape(id), "", &record); err != nil {
		return nil, err
	}
	for _, table := range tables {
		applied := map[string]string{}
		for _, use := range record.ReferencedTables {
			if use.Authorization == login && table.Name == (schema.Name{Schema: use.Schema, Table: use.Table}) {
				applied[""] = strings.Join(use.Filters, " AND ")
				for _, column := range use.Columns {
					applied[column.Column] = column.Mask
				}
			}
		}
		var got, want []string
		for name, expression := range expressions(table) {
			got = append(got, cmp.Or(applied[name], "missing"))
			want = append(want, expression)
		}
		if same, err := c.sameExpressions(ctx, login, got, want); err != nil {
			return nil, err
		} else if !same {
			faults = append(faults, "reads "+table.Name.String()+" without the row filter or masks of roles.toml")
		}
	}
	return faults, nil
}

// sameExpressions has the cluster print both lists, since it records an expression in its own spelling.
func (c *cluster) sameExpressions(ctx context.Context, login string, a, b []string) (bool, error) {
	var printed []string
	for _, list := range [][]string{a, b} {
		_, prepared, err := c.run(ctx, login, "PREPARE comparison FROM SELECT "+strings.Join(list, ", "))
		if err != nil {
			return false, err
		}
		printed = append(printed, prepared)
	}
	return printed[0] == printed[1] && !slices.Contains(printed, ""), nil
}
