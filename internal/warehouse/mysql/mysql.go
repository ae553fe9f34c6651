// Package mysql reads MySQL for a copy. A MySQL database is a schema to Cairn.
package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"cairn/internal/config"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/sqlsource"
)

var lexical = sqlgen.Lexical{Quote: "`", Backslash: true, AlwaysQuote: true}

// Source reads a server as the url's login.
var Source = &sqlsource.Engine{
	Lexical:      lexical,
	Divisor:      "NULLIF(CAST(%s AS DOUBLE), 0)", // 1 / 3 would be 0.3333
	SumOfWhole:   "SUM(%s)",
	SumOfDecimal: "SUM(%s)",
	Connect:      connect,
	Type:         copyType,
}

// conn is one transaction, so all its InnoDB tables come from one snapshot.
type conn struct {
	*sqlsource.SQL
	// unknownZone is the project's time zone, if the server does not know it.
	unknownZone string
	// zoned holds, for each table's SQL name, its columns of the type TIMESTAMP in lower case.
	zoned map[string][]string
}

func connect(ctx context.Context, c *config.Config, secrets *sqlsource.Secrets) (sqlsource.Conn, error) {
	address, err := sqlsource.ParseAddress(c, "tls", "ca")
	if err != nil {
		return nil, err
	}
	settings := mysql.NewConfig()
	settings.Net, settings.Addr = "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "3306"))
	settings.User, settings.Passwd = address.User.Username(), secrets.Get("MYSQL_PWD")
	settings.DBName = address.Database()
	settings.Timeout, settings.Logger = 10*time.Second, &mysql.NopLogger{}
	if settings.TLS, err = address.TLS(); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(settings)
	if err != nil {
		return nil, err
	}
	db, err := sqlsource.Open(ctx, connector,
		"SET NAMES utf8mb4",
		// A server's own settings could cut a table short, or change what a backslash means.
		`SET time_zone = '+00:00', sql_select_limit = 18446744073709551615, net_write_timeout = 600,
			sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '')`,
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
		"START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
	if err != nil {
		return nil, err
	}
	opened := &conn{SQL: db, zoned: map[string][]string{}}
	zone := c.Metrics.Location.String()
	if zone != "UTC" && db.Exec(ctx, "SET time_zone = "+lexical.Literal(zone)) != nil {
		opened.unknownZone = zone
	}
	return opened, nil
}

// Tables gives no versions, since MySQL's time of the last update is cached, and only to the second.
func (c *conn) Tables(ctx context.Context, inUse []schema.Name) ([]warehouse.SourceTable, error) {
	const own = "table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"
	tables, err := sqlsource.Texts(ctx, c,
		"SELECT table_schema, table_name, '', table_rows, data_length FROM information_schema.tables WHERE "+own)
	if err != nil {
		return nil, err
	}
	columns, err := sqlsource.Texts(ctx, c, `
		SELECT table_schema, table_name, column_name, CONCAT_WS(' collate ',
			IF(data_type IN ('enum', 'set'), data_type, column_type), collation_name)
		FROM information_schema.columns WHERE `+own+` AND FIND_IN_SET('select', privileges) AND `+
		warehouse.InUse(lexical, "LOWER(table_schema)", "LOWER(table_name)", inUse)+` ORDER BY ordinal_position`)
	for _, row := range columns {
		if from := lexical.Table(schema.Name{Schema: row[0], Table: row[1]}); strings.HasPrefix(row[3], "timestamp") {
			c.zoned[from] = append(c.zoned[from], strings.ToLower(row[2]))
		}
	}
	return sqlsource.List(tables, columns, inUse), err
}

func (c *conn) From(table schema.Name) (string, error) { return lexical.Table(table), nil }

func (c *conn) TypeOf(ctx context.Context, expr, from string) (string, error) {
	tokens, _ := sqltext.Scan(strings.ReplaceAll(expr, `\'`, "''"))
	for i, token := range tokens {
		if c.unknownZone != "" && tokens.IsName(i) && slices.Contains(c.zoned[from], token.Name()) {
			return "", fmt.Errorf("it reads the TIMESTAMP %s, and the server does not know the time zone %s "+
				"(mysql_tzinfo_to_sql loads the zones)", token.Name(), c.unknownZone)
		}
	}
	query := "SELECT " + expr + " FROM " + from + " WHERE FALSE"
	column, err := c.ColumnType(ctx, query)
	if err != nil {
		return "", err
	}
	name := strings.ToLower(column.DatabaseTypeName())
	if base, unsigned := strings.CutPrefix(name, "unsigned "); unsigned {
		return base + " unsigned", nil
	}
	if copyType(name).Copy != "VARCHAR" {
		return name, nil
	}
	row, err := sqlsource.FirstRow(ctx, c, "SELECT COLLATION(("+query+"))")
	if err != nil {
		return "", err
	}
	return name + " collate " + row[0], nil
}

func (c *conn) Query(ctx context.Context, query string, each func([]driver.Value) error) error {
	const definitionChanged = 1412
	err := c.SQL.Query(ctx, query, each)
	if failure, ok := errors.AsType[*mysql.MySQLError](err); ok && failure.Number == definitionChanged {
		return fmt.Errorf("a table was replaced while the warehouse was read: %w", warehouse.ErrBusy)
	}
	return err
}

// orNull reads a zero date, which MySQL itself takes for NULL, as NULL.
const orNull = "IF(CAST(%s AS CHAR) LIKE '0000-00-00%', NULL, "

func copyType(sourceType string) (t sqlsource.Type) {
	sourceType, collation, _ := strings.Cut(sourceType, " collate ")
	name, precision, scale := sqlsource.ParseType(sourceType)
	name, _, unsigned := strings.Cut(name, " unsigned")
	switch name {
	case "tinyint", "smallint", "mediumint", "int", "year":
		t.Copy, t.Format = "INTEGER", "%s + 0" // which drops the padding of ZEROFILL
		if unsigned {
			t.Copy = "BIGINT"
		}
	case "bigint", "bit":
		t.Copy, t.Format = "BIGINT", "%s + 0"
		if unsigned || name == "bit" {
			t.Copy = "UBIGINT"
		}
	case "decimal":
		t.Copy = sqlsource.Decimal(precision, scale)
	case "float": // whose own text has only six digits
		t.Copy, t.Format, t.Single = "DOUBLE", "CAST(%s AS DOUBLE)", true
	case "double":
		t.Copy = "DOUBLE"
	case "date":
		t.Copy, t.Format = "DATE", orNull+"%s)"
	case "datetime":
		t.Copy, t.Format = "TIMESTAMP", orNull+"%s)"
	case "timestamp": // by way of its number, since an hour of the session's zone can come twice
		t.Copy = "TIMESTAMPTZ"
		t.Format = orNull + "TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP(%s) * 1000000 MICROSECOND)"
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		t.Copy, t.Format = "BLOB", "HEX(%s)"
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext", "enum", "set", "json", "null",
		"time": // which is a duration, of up to 838 hours
		t.Copy = "VARCHAR"
		t.IgnoresCase = strings.HasSuffix(collation, "_ci")
		t.IgnoresAccents = strings.Contains(collation, "_ai_") || t.IgnoresCase && !strings.Contains(collation, "_as_")
		// All but the collations of Unicode 9.0 ignore trailing spaces.
		if strings.Contains(collation, "_") && !strings.Contains(collation, "_0900_") &&
			!strings.Contains(collation, "nopad") {
			t.Format = "RTRIM(%s)"
		}
	}
	return t
}
