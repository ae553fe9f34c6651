// Package postgres is the engine for PostgreSQL. Each grant has a login, and a schema of the same
// name whose views are all that the login can read.
package postgres

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/stdlib"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/remote"
)

// SecretVariable names the secret from which each login's password is derived.
const SecretVariable = "CAIRN_WAREHOUSE_SECRET"

// New returns the project's PostgreSQL database. It does no I/O.
func New(c *config.Config, log *slog.Logger) *remote.Warehouse {
	e := &engine{config: c, secret: os.Getenv(SecretVariable)}
	e.project = sync.OnceValue(func() string {
		database := ""
		if settings, err := pgconn.ParseConfig(c.Warehouse.URL); err == nil { // Connect reports a bad url
			database = cmp.Or(settings.Database, settings.User)
		}
		return remote.Digest([]string{c.Name, database})
	})
	return remote.New(e, c, log, 30*time.Second)
}

type engine struct {
	config *config.Config
	secret string
	// project tells this project's logins from those of others, since a cluster's databases share them all.
	project func() string
}

func (e *engine) Dialect() *sqlgen.Dialect         { return sqlgen.Postgres }
func (e *engine) Login(grant *access.Grant) string { return remote.LoginName(grant, e.project()) }

func (e *engine) Relation(login string, table schema.Name) string {
	view := table.Schema + "__" + table.Table
	const longestName = 63
	// Names that the server would cut short, or that another table's could equal, get a digest.
	if len(view) > longestName || strings.Index(view, "__") != strings.LastIndex(view, "__") {
		view = strings.ToValidUTF8(view[:min(len(view), 40)], "") + "_" + remote.Digest(table)
	}
	return sqlgen.Postgres.Table(schema.Name{Schema: login, Table: view})
}

// password is empty without a secret. Then ~/.pgpass, a certificate or the like must do.
func (e *engine) password(login string) string {
	if e.secret == "" {
		return ""
	}
	return hex.EncodeToString(sign([]byte(e.secret), login))
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func (e *engine) Connect(login string) (*sql.DB, error) {
	settings, err := e.settings(login)
	if err != nil {
		return nil, fmt.Errorf("%w; correct url, or the PG variables of the environment", err)
	}
	return stdlib.OpenDB(*settings), nil
}

func (e *engine) settings(login string) (*pgx.ConnConfig, error) {
	own, err := pgconn.ParseConfig(e.config.Warehouse.URL)
	if err != nil {
		return nil, err
	}
	address := e.config.Warehouse.URL
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	set := func(key, value string) {
		separator := "?"
		if strings.Contains(address, "?") {
			separator = "&"
		}
		address += separator + key + "=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	}
	local := remote.IsLocal(own.Host) && !slices.ContainsFunc(own.Fallbacks, func(f *pgconn.FallbackConfig) bool { return !remote.IsLocal(f.Host) })
	if !local && !parsed.Query().Has("sslmode") && os.Getenv("PGSSLMODE") == "" {
		set("sslmode", "verify-full") // the usual default believes any server, and falls back to plain text
	}
	if login != "" {
		set("dbname", cmp.Or(own.Database, own.User))
		set("user", login)
		set("password", "") // so that ~/.pgpass is read for this login, and PGPASSWORD is not sent for it
	}
	settings, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, err
	}
	if login != "" {
		settings.Password = cmp.Or(e.password(login), settings.Password)
		settings.RuntimeParams["statement_timeout"] = fmt.Sprint(e.config.Limits.Seconds, "s")
	}
	maps.Copy(settings.RuntimeParams, map[string]string{
		"application_name": "cairn", "default_transaction_read_only": "on", "standard_conforming_strings": "on",
		"client_encoding": "UTF8", "TimeZone": e.config.Metrics.TimeZone, "DateStyle": "ISO",
		"jit": "off", // a barrier hides statistics, so joins are overestimated and compiled at a loss
	})
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, 10*time.Second)
	// One round trip, and one statement: queries seldom repeat, so there is nothing to prepare.
	settings.DefaultQueryExecMode = pgx.QueryExecModeExec
	settings.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: 2 * time.Second}
	}
	return settings, nil
}

// Tables reads the catalog, which needs no right to the tables themselves.
func (e *engine) Tables(ctx context.Context, own *sql.DB, inUse []schema.Name) ([]*schema.Table, error) {
	rows, err := remote.Texts(ctx, own, `
		SELECT n.nspname, c.relname, a.attname, CASE t.typtype WHEN 'e' THEN $1
			WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) ELSE format_type(t.oid, a.atttypmod) END
		FROM pg_class AS c
		JOIN pg_namespace AS n ON n.oid = c.relnamespace
		LEFT JOIN pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
			AND `+remote.InUse("lower(n.nspname)", "lower(c.relname)", inUse)+`
		LEFT JOIN pg_type AS t ON t.oid = a.atttypid
		WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
			AND n.nspname !~ '^(pg_|information_schema$|cairn_.*_[0-9a-f]{16}$)'
		ORDER BY a.attnum`, warehouse.Enum)
	return remote.Tables(rows), err
}

// DataVersion is the snapshot, which every commit changes. But a standby's lists no running transactions,
// and a foreign table changes with none.
func (e *engine) DataVersion(ctx context.Context, db *sql.DB) (version string, err error) {
	err = db.QueryRowContext(ctx, `SELECT CASE WHEN pg_is_in_recovery() OR EXISTS (SELECT FROM pg_foreign_table)
		THEN '' ELSE pg_current_snapshot()::text END`).Scan(&version)
	return version, err
}

func (e *engine) Classify(err error) (remote.Failure, string) {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		_, network := errors.AsType[net.Error](err)
		_, connecting := errors.AsType[*pgconn.ConnectError](err)
		if network || connecting || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, pgconn.ErrConnClosed) {
			return remote.Unreachable, ""
		}
		return remote.Internal, ""
	}
	switch code, class := failure.Code, failure.Code[:min(2, len(failure.Code))]; {
	case code == "57014":
		return remote.TooSlow, ""
	case class == "08", class == "57", code == "53300":
		return remote.Unreachable, ""
	case class == "28":
		return remote.Unauthenticated, ""
	case code == "42501":
		return remote.Denied, ""
	case code == "42P01", code == "3F000", code == "42703":
		return remote.Missing, ""
	case class == "22":
		// The value may be a hidden row's, if it is the view's own condition that failed.
		return remote.Mistake, "a value does not fit its type or operation (SQLSTATE " + code + ")"
	case class == "42", class == "0A", class == "21", class == "25", class == "54":
		return remote.Mistake, failure.Message
	}
	return remote.Internal, ""
}
