// Package snowflake reads one database of a Snowflake account for a copy.
package snowflake

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/snowflakedb/gosnowflake/v2"

	"cairn/internal/config"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/sqlsource"
)

var lexical = sqlgen.Lexical{Quote: `"`, Backslash: true, AlwaysQuote: true}

// Source reads a database as the url's user.
var Source = &sqlsource.Engine{
	Lexical:      lexical,
	Divisor:      "NULLIF(CAST(%s AS DOUBLE), 0)",
	SumOfWhole:   "CAST(SUM(%s) AS VARCHAR)",
	SumOfDecimal: "CAST(SUM(%s) AS VARCHAR)",
	Connect:      connect,
	Type:         copyType,
}

type conn struct {
	*sqlsource.SQL
	// asOf holds, for each table that keeps a history, the clause that reads it as of the listing.
	asOf map[schema.Name]string
	// collated is true if a column in use has a collation, which an expression could inherit.
	collated bool
}

func connect(ctx context.Context, c *config.Config, secrets *sqlsource.Secrets) (sqlsource.Conn, error) {
	confine()
	s, err := settings(c, secrets)
	if err != nil {
		return nil, err
	}
	ctx, s.Transporter = sqlsource.CancelAtBadCertificate(ctx, s.Transporter)
	db, err := sqlsource.Open(ctx, gosnowflake.NewConnector(gosnowflake.SnowflakeDriver{}, *s))
	return &conn{SQL: db, asOf: map[schema.Name]string{}}, err
}

// Tables takes the time of the snapshot after the versions, so that no version is newer than its rows.
func (c *conn) Tables(ctx context.Context, inUse []schema.Name) ([]warehouse.SourceTable, error) {
	const own = "table_schema <> 'INFORMATION_SCHEMA'"
	tables, err := sqlsource.Texts(ctx, c, `
		SELECT table_schema, table_name,
			IFF(table_type = 'BASE TABLE', CAST(DATE_PART(EPOCH_NANOSECOND, last_altered) AS VARCHAR), ''),
			CAST(row_count AS VARCHAR), CAST(bytes AS VARCHAR),
			IFF(table_type = 'BASE TABLE' AND retention_time > 0, 'kept', '')
		FROM information_schema.tables WHERE `+own)
	if err != nil {
		return nil, err
	}
	columns, err := sqlsource.Texts(ctx, c, `
		SELECT table_schema, table_name, column_name, data_type
				|| IFF(data_type = 'NUMBER', '(' || numeric_precision || ', ' || numeric_scale || ')', '')
				|| COALESCE(' COLLATE ' || collation_name, ''),
			CAST(DATE_PART(EPOCH_NANOSECOND, CURRENT_TIMESTAMP()) AS VARCHAR)
		FROM information_schema.columns WHERE `+own+` AND `+
		warehouse.InUse(lexical, "LOWER(table_schema)", "LOWER(table_name)", inUse)+` ORDER BY ordinal_position`)
	for _, row := range tables {
		if row[5] != "" && columns != nil {
			name := schema.Name{Schema: row[0], Table: row[1]}
			c.asOf[name] = fmt.Sprintf(" AT(TIMESTAMP => TO_TIMESTAMP_LTZ(%s, 9))", columns[0][4])
		}
	}
	c.collated = slices.ContainsFunc(columns, func(row []string) bool { return strings.Contains(row[3], " COLLATE ") })
	return sqlsource.List(tables, columns, inUse), err
}

func (c *conn) From(table schema.Name) (string, error) {
	return lexical.Table(table) + c.asOf[table], nil
}

func (c *conn) TypeOf(ctx context.Context, expr, from string) (string, error) {
	column, err := c.ColumnType(ctx, "SELECT "+expr+" FROM "+from+" LIMIT 0")
	if err != nil {
		return "", err
	}
	switch name := column.DatabaseTypeName(); {
	case name == "FIXED":
		precision, scale, _ := column.DecimalSize()
		return fmt.Sprintf("NUMBER(%d, %d)", precision, scale), nil
	case name != "TEXT" || !c.collated:
		return name, nil
	}
	row, err := sqlsource.FirstRow(ctx, c, "SELECT COLLATION(MAX("+expr+")) FROM "+from+" WHERE FALSE")
	if err != nil {
		return "", err
	}
	return "TEXT COLLATE " + row[0], nil
}

func copyType(sourceType string) (t sqlsource.Type) {
	const text, timestamp = "CAST(%s AS VARCHAR)", "'YYYY-MM-DD HH24:MI:SS.FF6'"
	sourceType, collation, _ := strings.Cut(sourceType, " COLLATE ")
	switch name, precision, scale := sqlsource.ParseType(sourceType); name {
	case "boolean":
		t.Copy = "BOOLEAN"
	case "number":
		t.Copy, t.Format = sqlsource.Decimal(precision, scale), text
		if scale == 0 && precision > 18 {
			t.Copy = "HUGEINT"
		} else if scale == 0 {
			t.Copy = "BIGINT"
		}
	case "float", "real":
		t.Copy = "DOUBLE"
	case "date":
		t.Copy, t.Format = "DATE", "TO_CHAR(%s, 'YYYY-MM-DD')"
	case "time":
		t.Copy, t.Format = "TIME", "TO_CHAR(%s, 'HH24:MI:SS.FF6')"
	case "timestamp_ntz": // in microseconds, since nanoseconds do not reach the year 9999
		t.Copy, t.Format = "TIMESTAMP", "TO_CHAR(%s, "+timestamp+")"
	case "timestamp_ltz", "timestamp_tz":
		t.Copy, t.Format = "TIMESTAMPTZ", "DATE_PART(EPOCH_MICROSECOND, %s)"
	case "binary":
		t.Copy, t.Format = "BLOB", "HEX_ENCODE(%s)"
	case "variant", "object", "array":
		t.Copy, t.Format = "VARCHAR", "TO_JSON(%s)"
	case "text":
		options := strings.Split(strings.ToLower(collation), "-")
		has := func(names ...string) bool {
			return slices.ContainsFunc(options, func(option string) bool { return slices.Contains(names, option) })
		}
		t.Copy, t.IgnoresCase, t.IgnoresAccents = "VARCHAR", has("ci", "upper", "lower"), has("ai")
		for _, trim := range []string{"trim", "ltrim", "rtrim"} {
			if has(trim) {
				t.Format = trim + "(%s)"
			}
		}
	}
	return t
}
