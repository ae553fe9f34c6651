// Package postgres is the engine for PostgreSQL. Each grant has a login, and a schema of the same
// name whose views are all that the login can read.
package postgres

import (
	"cmp"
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
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/live"
)

// SecretVariable names the secret from which each login's password is derived.
const SecretVariable = "CAIRN_WAREHOUSE_SECRET"

// New returns the project's PostgreSQL database. It does no I/O.
func New(c *config.Config, log *slog.Logger) *live.Store {
	e := &engine{config: c, secret: os.Getenv(SecretVariable)}
	e.project = sync.OnceValue(func() string {
		database := ""
		if settings, err := pgconn.ParseConfig(c.Warehouse.URL); err == nil { // Connect reports a bad url
			database = cmp.Or(settings.Database, settings.User)
		}
		return live.Digest([]string{c.Name, database})
	})
	return live.New(e, c, log, 30*time.Second)
}

type engine struct {
	config *config.Config
	secret string
	// project tells this project's logins from those of others, since a cluster's databases share them all.
	project func() string
}

func (e *engine) Dialect() *sqlgen.Dialect         { return sqlgen.Postgres }
func (e *engine) Login(grant *access.Grant) string { return live.LoginName(grant, e.project()) }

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
	local := warehouse.IsLocal(own.Host) &&
		!slices.ContainsFunc(own.Fallbacks, func(f *pgconn.FallbackConfig) bool { return !warehouse.IsLocal(f.Host) })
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
	}
	maps.Copy(settings.RuntimeParams, map[string]string{ // PgBouncer takes these five, and no others
		"application_name": "cairn", "standard_conforming_strings": "on",
		"client_encoding": "UTF8", "TimeZone": e.config.Metrics.TimeZone, "DateStyle": "ISO",
	})
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, 10*time.Second)
	// One round trip, and one statement: queries seldom repeat, so there is nothing to prepare.
	settings.DefaultQueryExecMode = pgx.QueryExecModeExec
	settings.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: 2 * time.Second}
	}
	return settings, nil
}

func (e *engine) Classify(err error) (live.Failure, string) {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		_, network := errors.AsType[net.Error](err)
		_, connecting := errors.AsType[*pgconn.ConnectError](err)
		lost := []error{io.ErrUnexpectedEOF, driver.ErrBadConn, sql.ErrConnDone, pgconn.ErrConnClosed}
		if network || connecting || slices.ContainsFunc(lost, func(target error) bool { return errors.Is(err, target) }) {
			return live.Unreachable, ""
		}
		return live.Internal, ""
	}
	switch code, class := failure.Code, failure.Code[:min(2, len(failure.Code))]; {
	case code == "57014":
		return live.TooSlow, ""
	case class == "08", class == "57", code == "53300":
		return live.Unreachable, ""
	case class == "28":
		return live.Unauthenticated, ""
	case code == "42501":
		return live.Denied, ""
	case code == "42P01", code == "3F000", code == "42703":
		return live.Missing, ""
	case class == "22":
		// The value may be a hidden row's, if it is the view's own condition that failed.
		return live.Mistake, "a value does not fit its type or operation (SQLSTATE " + code + ")"
	case class == "42", class == "0A", class == "21", class == "25", class == "54":
		return live.Mistake, failure.Message
	}
	return live.Internal, ""
}
