// Package clickhouse reads ClickHouse for a copy, through its HTTP interface. A ClickHouse database is a
// schema to Cairn. It changes no setting, so a user with readonly = 1 will do.
package clickhouse

import (
	"cmp"
	"context"
	"database/sql/driver"
	"net"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"cairn/internal/config"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/sqlsource"
)

var lexical = sqlgen.Lexical{Quote: "`", Backslash: true, BackslashInNames: true, AlwaysQuote: true}

// Source reads a server as the url's user.
var Source = &sqlsource.Engine{
	Lexical:      lexical,
	Divisor:      "nullIf(toFloat64(%s), 0)",
	SumOfWhole:   "toString(sumOrNull(toInt256(%s)))", // a sum in the column's own type would wrap around
	SumOfDecimal: "toString(sumOrNull(%s))",
	Connect:      connect,
	Type:         copyType,
}

type conn struct{ *sqlsource.SQL }

func connect(ctx context.Context, c *config.Config, secrets *sqlsource.Secrets) (sqlsource.Conn, error) {
	address, err := sqlsource.ParseAddress(c, "tls", "ca")
	if err != nil {
		return nil, err
	}
	options := &clickhouse.Options{
		Protocol: clickhouse.HTTP, DialTimeout: time.Minute, ReadTimeout: time.Hour,
		Auth: clickhouse.Auth{
			Database: address.Database(), Username: cmp.Or(address.User.Username(), "default"),
			Password: secrets.Get("CLICKHOUSE_PASSWORD"),
		},
	}
	if options.TLS, err = address.TLS(); err != nil {
		return nil, err
	}
	port := "8443"
	if options.TLS == nil {
		port = "8123"
	}
	options.Addr = []string{net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port))}
	db, err := sqlsource.Open(noDeadline{ctx}, clickhouse.Connector(options))
	return conn{db}, err
}

// noDeadline hides a context's deadline, which the driver would send as a setting.
type noDeadline struct{ context.Context }

func (noDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

func (c conn) Query(ctx context.Context, query string, each func([]driver.Value) error) error {
	return c.SQL.Query(noDeadline{ctx}, query, func(row []driver.Value) error {
		for i, value := range row { // the driver gives pointers for LowCardinality(Nullable(T))
			if pointer := reflect.ValueOf(value); pointer.Kind() == reflect.Pointer {
				if row[i] = nil; !pointer.IsNil() {
					row[i] = pointer.Elem().Interface()
				}
			}
		}
		return each(row)
	})
}

func (c conn) Tables(ctx context.Context, inUse []schema.Name) ([]warehouse.SourceTable, error) {
	const own = "lower(database) NOT IN ('system', 'information_schema', '')"
	used := own + " AND " + warehouse.InUse(lexical, "lowerUTF8(database)", "lowerUTF8(table)", inUse)
	tables, err := sqlsource.Texts(ctx, c, `SELECT database, name, toString(uuid) || toString(metadata_modification_time),
		toString(ifNull(total_rows, 0)), '' FROM system.tables WHERE NOT startsWith(name, '.inner') AND `+own)
	if err != nil {
		return nil, err
	}
	// Every insert, mutation and merge renames a MergeTree's parts. A user who may not see them gets no versions.
	parts, _ := sqlsource.Texts(ctx, c, `SELECT database, table, toString(sum(cityHash64(name, hash_of_all_files))),
		toString(sum(data_uncompressed_bytes)) FROM system.parts WHERE active AND `+used+` GROUP BY database, table`)
	stored := map[[2]string][]string{}
	for _, row := range parts {
		stored[[2]string(row)] = row
	}
	for _, row := range tables {
		if found := stored[[2]string(row)]; found != nil {
			row[2], row[4] = row[2]+" "+found[2], found[3]
		} else {
			row[2] = ""
		}
	}
	columns, err := sqlsource.Texts(ctx, c,
		"SELECT database, table, name, type FROM system.columns WHERE default_kind <> 'EPHEMERAL' AND "+
			used+" ORDER BY position")
	return sqlsource.List(tables, columns, inUse), err
}

func (c conn) From(table schema.Name) (string, error) { return lexical.Table(table), nil }

func (c conn) TypeOf(ctx context.Context, expr, from string) (string, error) {
	row, err := sqlsource.FirstRow(ctx, c, "DESCRIBE (SELECT "+expr+" FROM "+from+")")
	if err != nil {
		return "", err
	}
	return row[1], nil
}

// wrapper matches a type that only says how another is stored.
var wrapper = regexp.MustCompile(`^(?:Nullable\(|LowCardinality\(|SimpleAggregateFunction\(\w+, )(.*)\)$`)

func copyType(sourceType string) sqlsource.Type {
	for wrapper.MatchString(sourceType) {
		sourceType = wrapper.ReplaceAllString(sourceType, "$1")
	}
	const text = "toString(%s)"
	switch name, _, _ := strings.Cut(sourceType, "("); name {
	case "Bool":
		return sqlsource.Type{Copy: "BOOLEAN"}
	case "Int8", "Int16", "Int32", "UInt8", "UInt16":
		return sqlsource.Type{Copy: "INTEGER", Format: "toInt64(%s)"}
	case "Int64", "UInt32":
		return sqlsource.Type{Copy: "BIGINT", Format: "toInt64(%s)"}
	case "UInt64":
		return sqlsource.Type{Copy: "UBIGINT"}
	case "Int128", "UInt128", "Int256", "UInt256":
		return sqlsource.Type{Copy: "HUGEINT", Format: text}
	case "Decimal":
		_, precision, scale := sqlsource.ParseType(sourceType)
		return sqlsource.Type{Copy: sqlsource.Decimal(precision, scale), Format: text}
	case "Float32", "Float64":
		return sqlsource.Type{Copy: "DOUBLE", Single: name == "Float32"}
	case "String", "FixedString", "UUID", "Enum8", "Enum16", "IPv4", "IPv6":
		return sqlsource.Type{Copy: "VARCHAR", Format: text}
	case "Date", "Date32":
		return sqlsource.Type{Copy: "DATE", Format: text}
	case "DateTime", "DateTime64": // each is an instant, whatever zone it is shown in
		return sqlsource.Type{Copy: "TIMESTAMPTZ", Format: "toString(%s, 'UTC')"}
	}
	return sqlsource.Type{}
}
