// Package bigquery reads one BigQuery project for a copy, through the REST API. A dataset is a schema to Cairn.
package bigquery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	api "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"

	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/sqlsource"
)

var lexical = sqlgen.Lexical{Quote: "`", Backslash: true, BackslashInNames: true, AlwaysQuote: true}

// Source reads a project with a service account, or with Google's default credentials.
var Source = &sqlsource.Engine{
	Lexical:      lexical,
	Divisor:      "NULLIF(CAST(%s AS FLOAT64), 0)",
	SumOfWhole:   "CAST(SUM(CAST(%s AS BIGNUMERIC)) AS STRING)",
	SumOfDecimal: "CAST(SUM(CAST(%s AS BIGNUMERIC)) AS STRING)",
	LoginVariables: []string{"BIGQUERY_KEYFILE", "BIGQUERY_KEYFILE_JSON",
		"GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"},
	Connect: connect,
	Type:    copyType,
}

// Tables uses the calls that cost nothing. It takes the time of the snapshot after the versions, so that no
// version is newer than its rows.
func (c *conn) Tables(ctx context.Context, inUse []schema.Name) (tables []warehouse.SourceTable, err error) {
	names, err := c.tableNames(ctx, inUse)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		table := warehouse.SourceTable{Name: name}
		if slices.ContainsFunc(inUse, name.Matches) {
			if err := c.describe(ctx, &table); err != nil {
				return nil, err
			}
		}
		tables = append(tables, table)
	}
	if len(c.stored) > 0 {
		now, err := sqlsource.FirstRow(ctx, c, "SELECT UNIX_MICROS(CURRENT_TIMESTAMP())")
		if err != nil {
			return nil, err
		}
		c.asOf = " FOR SYSTEM_TIME AS OF TIMESTAMP_MICROS(" + now[0] + ")"
	}
	return tables, nil
}

// tableNames lists the datasets that patterns name, and those whose names start with the url's, as dbt's do.
func (c *conn) tableNames(ctx context.Context, inUse []schema.Name) (names []schema.Name, err error) {
	var datasets []string
	err = retry(ctx, func() error {
		datasets = nil
		return c.service.Datasets.List(c.project).Pages(ctx, func(page *api.DatasetList) error {
			for _, dataset := range page.Datasets {
				datasets = append(datasets, dataset.DatasetReference.DatasetId)
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	for _, dataset := range datasets {
		isNamed := slices.ContainsFunc(inUse, func(n schema.Name) bool { return strings.EqualFold(n.Schema, dataset) })
		if !isNamed && !strings.HasPrefix(dataset, c.dataset) {
			continue
		}
		before := len(names)
		err := retry(ctx, func() error {
			names = names[:before]
			return c.service.Tables.List(c.project, dataset).MaxResults(1000).Pages(ctx, func(page *api.TableList) error {
				for _, table := range page.Tables {
					names = append(names, schema.Name{Schema: dataset, Table: table.TableReference.TableId})
				}
				return nil
			})
		})
		if err != nil && (isNamed || !hasReason(err, "accessDenied")) {
			return nil, err
		}
	}
	return names, nil
}

func (c *conn) describe(ctx context.Context, table *warehouse.SourceTable) error {
	var found *api.Table
	err := retry(ctx, func() (err error) {
		found, err = c.service.Tables.Get(c.project, table.Name.Schema, table.Name.Table).Context(ctx).Do()
		return err
	})
	if err != nil {
		return err
	}
	table.Rows, table.Bytes = int64(found.NumRows), found.NumBytes
	if found.Type == "TABLE" {
		c.stored[table.Name] = true
		if found.StreamingBuffer == nil { // whose rows do not count as a change yet
			table.Version = fmt.Sprint(found.CreationTime, " ", found.LastModifiedTime)
		}
	}
	for _, field := range cmp.Or(found.Schema, &api.TableSchema{}).Fields {
		table.Columns = append(table.Columns, warehouse.SourceColumn{Name: field.Name, SourceType: sourceType(field)})
	}
	return nil
}

func (c *conn) From(table schema.Name) (string, error) {
	from := lexical.Ident(c.project) + "." + lexical.Table(table)
	if c.stored[table] {
		from += c.asOf
	}
	return from, nil
}

func (c *conn) TypeOf(ctx context.Context, expr, from string) (name string, err error) {
	err = c.run(ctx, "SELECT "+expr+" FROM "+from+" LIMIT 0", func(page *api.GetQueryResultsResponse) error {
		if page.Schema == nil || len(page.Schema.Fields) == 0 {
			return errors.New("the result has no columns")
		}
		name = sourceType(page.Schema.Fields[0])
		return nil
	})
	return name, err
}

func sourceType(field *api.TableFieldSchema) string {
	switch {
	case field.Mode == "REPEATED":
		return "ARRAY<" + field.Type + ">"
	case field.Collation != "":
		return field.Type + " COLLATE " + field.Collation
	}
	return field.Type
}

func copyType(sourceType string) sqlsource.Type {
	const text = "CAST(%s AS STRING)"
	switch name, collation, _ := strings.Cut(sourceType, " COLLATE "); name {
	case "BOOLEAN", "BOOL":
		return sqlsource.Type{Copy: "BOOLEAN"}
	case "INTEGER", "INT64":
		return sqlsource.Type{Copy: "BIGINT"}
	case "FLOAT", "FLOAT64":
		return sqlsource.Type{Copy: "DOUBLE"}
	case "NUMERIC", "BIGNUMERIC":
		return sqlsource.Type{Copy: "DECIMAL", Format: text}
	case "STRING":
		return sqlsource.Type{Copy: "VARCHAR", IgnoresCase: strings.HasSuffix(collation, ":ci")}
	case "JSON":
		return sqlsource.Type{Copy: "VARCHAR", Format: "IF(%s IS NULL, NULL, TO_JSON_STRING(%s))"}
	case "BYTES":
		return sqlsource.Type{Copy: "BLOB", Format: "TO_HEX(%s)"}
	case "DATE", "TIME":
		return sqlsource.Type{Copy: name}
	case "DATETIME":
		return sqlsource.Type{Copy: "TIMESTAMP", Format: text}
	case "TIMESTAMP":
		return sqlsource.Type{Copy: "TIMESTAMPTZ", Format: "UNIX_MICROS(%s)"}
	}
	return sqlsource.Type{}
}

// hasReason reports whether the API refused a call for one of these reasons.
func hasReason(err error, reasons ...string) bool {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	return ok && slices.ContainsFunc(refusal.Errors, func(item googleapi.ErrorItem) bool {
		return slices.Contains(reasons, item.Reason)
	})
}

func isPassing(err error) bool {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	return hasReason(err, "rateLimitExceeded", "backendError") ||
		ok && (refusal.Code == http.StatusTooManyRequests || refusal.Code >= http.StatusInternalServerError)
}
