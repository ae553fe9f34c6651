package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/sqlsource"
)

// Source reads PostgreSQL for a copy, as the url's login.
var Source = &sqlsource.Engine{
	Lexical:        sqlgen.Standard,
	Divisor:        sqlgen.Postgres.Format(sqlgen.Divisor),
	SumOfWhole:     "sum(CAST(%s AS NUMERIC))",
	SumOfDecimal:   "sum(CAST(%s AS NUMERIC))",
	LoginVariables: []string{"PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE", "PGOPTIONS"},
	Connect:        connect,
	Type:           copyType,
}

// conn is one transaction, so all its tables come from one snapshot.
type conn struct {
	*session
	pool *sql.DB
	// bypassed holds the tables whose row-level security does not bind the login.
	bypassed map[schema.Name]bool
}

func connect(ctx context.Context, c *config.Config, secrets *sqlsource.Secrets) (sqlsource.Conn, error) {
	e := &engine{config: c}
	settings, err := e.settings("")
	if err != nil {
		return nil, err
	}
	settings.Password = cmp.Or(secrets.Get("PGPASSWORD"), settings.Password)
	pool := stdlib.OpenDB(*settings)
	s, err := e.begin(ctx, pool, "")
	if err != nil {
		_ = pool.Close()
		return nil, err
	}
	return &conn{s, pool, map[schema.Name]bool{}}, nil
}

func (c *conn) Close() error {
	c.session.Close()
	return c.pool.Close()
}

// readable is a condition on the relation c and its schema n.
const readable = userTables + ` AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')`

// blindCollation gives " COLLATE name" for a collation under which unlike text can be equal, or else NULL.
const blindCollation = `(SELECT format(' COLLATE %s', oid::regcollation) FROM pg_collation
	WHERE NOT collisdeterministic AND oid = `

// Tables gives a stored table the snapshot as its version, since the server's counts of changes lag behind them.
func (c *conn) Tables(ctx context.Context, inUse []schema.Name) ([]warehouse.SourceTable, error) {
	snapshot, _, _ := strings.Cut(c.version, " ")
	used := warehouse.InUse(sqlgen.Standard, "lower(n.nspname)", "lower(c.relname)", inUse)
	tables, err := sqlsource.Texts(ctx, c, `
		SELECT n.nspname, c.relname, CASE WHEN c.relkind IN ('r', 'p', 'm') AND NOT c.relrowsecurity
				THEN nullif(`+sqlgen.Standard.Literal(snapshot)+`, '')
					|| ' ' || extract(epoch FROM pg_postmaster_start_time()) END,
			size.tuples, size.bytes, c.relrowsecurity AND NOT row_security_active(c.oid)
		FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace, LATERAL (
			SELECT sum(greatest(reltuples, 0)::float8) AS tuples,
				sum(relpages::float8) * current_setting('block_size')::int AS bytes
			FROM pg_class WHERE relkind <> 'p' AND `+used+` AND oid = ANY (ARRAY(
				WITH RECURSIVE parts(id) AS (SELECT c.oid UNION SELECT inhrelid FROM pg_inherits, parts WHERE inhparent = id)
				TABLE parts))) AS size
		WHERE `+readable)
	if err != nil {
		return nil, err
	}
	for _, row := range tables {
		c.bypassed[schema.Name{Schema: row[0], Table: row[1]}] = row[5] == "true"
	}
	columns, err := sqlsource.Texts(ctx, c, `
		SELECT n.nspname, c.relname, a.attname, concat(`+columnType+`, `+blindCollation+`a.attcollation))
		FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
		JOIN pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
		WHERE `+readable+` AND `+used+` AND has_column_privilege(c.oid, a.attnum, 'SELECT') ORDER BY a.attnum`)
	for i := 0; i < len(columns) && err == nil; i++ {
		columns[i][3], err = c.probeCollation(ctx, columns[i][3])
	}
	return sqlsource.List(tables, columns, inUse), err
}

// probeCollation replaces the collation that a type may end with by what it ignores.
func (c *conn) probeCollation(ctx context.Context, sourceType string) (string, error) {
	name, collation, found := strings.Cut(sourceType, " COLLATE ")
	if !found {
		return name, nil
	}
	row, err := sqlsource.FirstRow(ctx, c, fmt.Sprintf(`SELECT concat(CASE WHEN 'a' = 'A' COLLATE %s THEN ' nocase' END,
		CASE WHEN 'a' = 'á' COLLATE %[1]s THEN ' noaccent' END)`, collation))
	if err != nil {
		return "", err
	}
	return name + row[0], nil
}

func (c *conn) From(table schema.Name) (string, error) {
	if c.bypassed[table] && !c.engine.mayBypass(table) {
		return "", problem.Errorf("the url's login bypasses the row-level security of %s; "+
			"use a login that its policies bind, or, %s",
			table, rowSecurityFix)
	}
	return sqlgen.Postgres.Table(table), nil
}

func (c *conn) TypeOf(ctx context.Context, expr, from string) (sourceType string, err error) {
	if _, err := c.script(ctx, "SAVEPOINT describing"); err != nil {
		return "", err
	}
	defer func() {
		_, undone := c.script(ctx, "ROLLBACK TO describing; RELEASE describing")
		err = cmp.Or(err, undone)
	}()
	query := "SELECT " + expr + " AS value FROM " + from + " LIMIT 0"
	statement, err := c.prepare(ctx, query)
	if err != nil {
		return "", err
	}
	field := statement.Fields[0]
	row, err := sqlsource.FirstRow(ctx, c, fmt.Sprintf(`
		SELECT %s, (SELECT typcollation <> 0 FROM pg_type WHERE oid = atttypid)
		FROM (SELECT %d::oid AS atttypid, %d AS atttypmod) AS a`, columnType, field.DataTypeOID, field.TypeModifier))
	if err != nil {
		return "", err
	}
	if sourceType = row[0]; row[1] == "true" {
		row, err = sqlsource.FirstRow(ctx, c, "SELECT "+blindCollation+"pg_collation_for(("+query+"))::regcollation)")
		if err != nil {
			return "", err
		}
		sourceType += row[0]
	}
	return c.probeCollation(ctx, sourceType)
}

func (c *conn) prepare(ctx context.Context, query string) (statement *pgconn.StatementDescription, err error) {
	err = c.raw(func(conn *pgconn.PgConn) error {
		statement, err = conn.Prepare(ctx, "", query, nil)
		return err
	})
	return statement, err
}

// Query takes numbers and times in binary, which spares both sides from formatting them.
func (c *conn) Query(ctx context.Context, query string, each func([]driver.Value) error) error {
	statement, err := c.prepare(ctx, query)
	if err != nil {
		return err
	}
	formats, decode := make([]int16, len(statement.Fields)), make([]func([]byte) driver.Value, len(statement.Fields))
	for i, field := range statement.Fields {
		if decode[i] = decoders[field.DataTypeOID]; decode[i] != nil {
			formats[i] = pgtype.BinaryFormatCode
		}
	}
	err = c.raw(func(conn *pgconn.PgConn) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		result, row := conn.ExecPrepared(ctx, "", nil, nil, formats), make([]driver.Value, len(formats))
		for result.NextRow() {
			for i, value := range result.Values() {
				switch {
				case value == nil:
					row[i] = nil
				case decode[i] != nil:
					row[i] = decode[i](value)
				default:
					row[i] = value
				}
			}
			if err := each(row); err != nil {
				cancel() // or closing the result would read the rest of it
				_, _ = result.Close()
				return err
			}
		}
		_, err := result.Close()
		return err
	})
	if err != nil {
		return err
	}
	intact, err := c.IsIntact(ctx)
	if err == nil && !intact {
		return fmt.Errorf("a table was replaced while the warehouse was read: %w", warehouse.ErrBusy)
	}
	return err
}

// epoch is the time from which PostgreSQL counts, 2000-01-01, in Unix seconds.
const epoch = 946684800

// The times that stand for -infinity and infinity. They keep their place in any order or range.
var (
	firstTime = time.Date(1, 1, 2, 0, 0, 0, 0, time.UTC)
	lastTime  = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
)

var decoders = map[uint32]func([]byte) driver.Value{
	pgtype.BoolOID:        func(b []byte) driver.Value { return b[0] == 1 },
	pgtype.Int2OID:        func(b []byte) driver.Value { return int64(int16(binary.BigEndian.Uint16(b))) },
	pgtype.Int4OID:        func(b []byte) driver.Value { return int64(int32(binary.BigEndian.Uint32(b))) },
	pgtype.Int8OID:        func(b []byte) driver.Value { return int64(binary.BigEndian.Uint64(b)) },
	pgtype.Float8OID:      func(b []byte) driver.Value { return math.Float64frombits(binary.BigEndian.Uint64(b)) },
	pgtype.DateOID:        decodeDate,
	pgtype.TimestampOID:   decodeTimestamp,
	pgtype.TimestamptzOID: decodeTimestamp,
}

func decodeDate(b []byte) driver.Value {
	switch days := int32(binary.BigEndian.Uint32(b)); days {
	case math.MinInt32:
		return firstTime
	case math.MaxInt32:
		return lastTime
	default:
		return time.Unix(epoch+int64(days)*24*60*60, 0).UTC()
	}
}

func decodeTimestamp(b []byte) driver.Value {
	switch micros := int64(binary.BigEndian.Uint64(b)); micros {
	case math.MinInt64:
		return firstTime
	case math.MaxInt64:
		return lastTime
	default:
		return time.Unix(epoch+micros/1e6, micros%1e6*1000).UTC()
	}
}

func copyType(sourceType string) (t sqlsource.Type) {
	sourceType, t.IgnoresAccents = strings.CutSuffix(sourceType, " noaccent")
	sourceType, t.IgnoresCase = strings.CutSuffix(sourceType, " nocase")
	name, precision, scale := sqlsource.ParseType(sourceType)
	switch name[strings.LastIndex(name, ".")+1:] { // an extension's type may come with its schema
	case "boolean", "smallint", "integer", "bigint", "date":
		t.Copy = strings.ToUpper(name)
	case "numeric":
		t.Copy = sqlsource.Decimal(precision, scale)
	case "money":
		t.Copy, t.Format = "DECIMAL", "CAST(%s AS NUMERIC)"
	case "real", "double precision":
		t.Copy = "DOUBLE" // a real arrives as its shortest text
	case "time without time zone":
		t.Copy = "TIME"
	case "timestamp without time zone":
		t.Copy = "TIMESTAMP"
	case "timestamp with time zone":
		t.Copy = "TIMESTAMPTZ"
	case "bytea":
		t.Copy, t.Format = "BLOB", "encode(%s, 'hex')"
	case "character", "bpchar": // its padding means nothing to the server
		t.Copy, t.Format = "VARCHAR", "CAST(%s AS TEXT)"
	case "citext":
		t.Copy, t.IgnoresCase = "VARCHAR", true
	case "text", "character varying", "name", `"char"`, schema.Enum,
		"uuid", "json", "jsonb", "inet", "cidr", "macaddr", "ltree":
		t.Copy = "VARCHAR"
	}
	return t
}
