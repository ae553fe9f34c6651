package trino

import (
	"context"
	"strings"

	client "github.com/trinodb/trino-go-client/trino"

	"cairn/internal/config"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/sqlsource"
)

// Source reads a catalog for a copy, as the url's user.
var Source = &sqlsource.Engine{
	Lexical:      sqlgen.Standard,
	Divisor:      sqlgen.Trino.Format(sqlgen.Divisor),
	SumOfWhole:   "CAST(sum(CAST(%s AS DECIMAL(38, 0))) AS VARCHAR)",
	SumOfDecimal: "CAST(sum(%s) AS VARCHAR)",
	Connect:      connect,
	Type:         copyType,
}

type conn struct {
	*sqlsource.SQL
	cluster *cluster
}

func connect(ctx context.Context, c *config.Config, secrets *sqlsource.Secrets) (sqlsource.Conn, error) {
	cluster, err := newCluster(c, func(variable string) string { return secrets.Get(variable) })
	if err != nil {
		return nil, err
	}
	connector, err := client.NewConnector(cluster.settings("", c.Metrics.TimeZone))
	if err != nil {
		return nil, err
	}
	db, err := sqlsource.Open(ctx, connector)
	return conn{db, cluster}, err
}

func (c conn) Close() error {
	defer c.cluster.transport.CloseIdleConnections()
	return c.SQL.Close()
}

func (c conn) Tables(ctx context.Context, inUse []schema.Name) ([]warehouse.SourceTable, error) {
	tables, err := sqlsource.Texts(ctx, c, `SELECT table_schema, table_name, '', '', ''
		FROM information_schema.tables WHERE table_schema <> 'information_schema'`)
	if err != nil {
		return nil, err
	}
	columns, err := sqlsource.Texts(ctx, c, `SELECT table_schema, table_name, column_name, data_type
		FROM information_schema.columns WHERE table_schema <> 'information_schema' AND `+
		warehouse.InUse(sqlgen.Standard, "table_schema", "table_name", inUse)+` ORDER BY ordinal_position`)
	list := sqlsource.List(tables, columns, inUse)
	for i, table := range list {
		if table.Columns == nil {
			continue
		}
		// The last row of the statistics has the count of rows. Not every connector has them.
		if stats, _ := sqlsource.Texts(ctx, c, "SHOW STATS FOR "+sqlgen.Trino.Table(table.Name)); stats != nil {
			const rowCount = 4
			list[i].Rows = sqlsource.Estimate(stats[len(stats)-1][rowCount])
		}
	}
	return list, err
}

func (c conn) From(table schema.Name) (string, error) { return sqlgen.Trino.Table(table), nil }

func (c conn) TypeOf(ctx context.Context, expr, from string) (string, error) {
	row, err := sqlsource.FirstRow(ctx, c, "SELECT typeof((SELECT "+expr+" FROM "+from+" WHERE FALSE))")
	if err != nil {
		return "", err
	}
	return row[0], nil
}

func copyType(sourceType string) sqlsource.Type {
	const text = "CAST(%s AS VARCHAR)"
	switch name, precision, scale := sqlsource.ParseType(sourceType); name {
	case "boolean", "tinyint", "smallint", "integer", "bigint", "double", "varchar":
		return sqlsource.Type{Copy: strings.ToUpper(name)}
	case "real":
		return sqlsource.Type{Copy: "DOUBLE", Single: true}
	case "decimal":
		return sqlsource.Type{Copy: sqlsource.Decimal(precision, scale)}
	case "char": // its padding means nothing to the server
		return sqlsource.Type{Copy: "VARCHAR", Format: "rtrim(" + text + ", ' ')"}
	case "uuid", "ipaddress", "unknown":
		return sqlsource.Type{Copy: "VARCHAR", Format: text}
	case "json":
		return sqlsource.Type{Copy: "VARCHAR", Format: "json_format(%s)"}
	case "varbinary":
		return sqlsource.Type{Copy: "BLOB", Format: "to_hex(%s)"}
	case "date", "time":
		return sqlsource.Type{Copy: strings.ToUpper(name), Format: text}
	case "timestamp":
		if precision > 6 {
			return sqlsource.Type{Copy: "TIMESTAMP_NS", Format: text}
		}
		return sqlsource.Type{Copy: "TIMESTAMP", Format: text}
	case "timestamp with time zone":
		return sqlsource.Type{Copy: "TIMESTAMPTZ", Format: "CAST(CAST(%s AT TIME ZONE 'UTC' AS TIMESTAMP(9)) AS VARCHAR)"}
	}
	return sqlsource.Type{}
}
