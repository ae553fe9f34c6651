// Package trino is the engine for Trino. Cairn signs in as the url's user and runs each grant's
// queries as a user of its own, whom the cluster's access-control rules confine.
package trino

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	client "github.com/trinodb/trino-go-client/trino"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/live"
)

// New returns the project's catalog on a Trino cluster. It does no I/O.
func New(c *config.Config, log *slog.Logger) *live.Store {
	e := &engine{config: c, cluster: sync.OnceValues(func() (*cluster, error) { return newCluster(c, os.Getenv) })}
	return live.New(e, c, log, 5*time.Minute)
}

type engine struct {
	config  *config.Config
	cluster func() (*cluster, error)
}

func (e *engine) Dialect() *sqlgen.Dialect { return sqlgen.Trino }

// Login changes with the grant's terms, so rules that are older than roles.toml do not know it.
func (e *engine) Login(grant *access.Grant) string {
	return live.LoginName(grant, e.config.Name, grant.Terms())
}

func (e *engine) Connect(login string) (*sql.DB, error) {
	c, err := e.cluster()
	if err != nil {
		return nil, err
	}
	settings := c.settings(login, e.config.Metrics.TimeZone)
	if login != "" { // the cluster then stops a query even if Cairn is killed
		settings.SessionProperties = map[string]string{"query_max_run_time": fmt.Sprint(e.config.Limits.Seconds, "s")}
	}
	connector, err := client.NewConnector(settings)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// session is a login's pool, since Trino has no snapshot that spans statements. It implements live.Session.
type session struct {
	*sql.DB
	cluster *cluster
	login   string
}

func (e *engine) Begin(_ context.Context, pool *sql.DB, login string) (live.Session, error) {
	c, err := e.cluster()
	return &session{pool, c, login}, err
}

func (s *session) Close()                                 {}
func (s *session) DataVersion() string                    { return "" }
func (s *session) IsIntact(context.Context) (bool, error) { return true, nil }

// VerifyTables finds nothing, as Trino's rules go by the names of tables.
func (s *session) VerifyTables(context.Context, *access.Scope) ([]string, error) { return nil, nil }

// Tables lists what the url's user may read.
func (s *session) Tables(ctx context.Context, inUse []schema.Name) ([]*schema.Table, error) {
	rows, err := live.Texts(ctx, s, `
		SELECT table_schema, table_name, '', '', 0 FROM information_schema.tables
		WHERE table_schema <> 'information_schema'
		UNION ALL SELECT table_schema, table_name, column_name, data_type, ordinal_position FROM information_schema.columns
		WHERE table_schema <> 'information_schema' AND `+warehouse.InUse(sqlgen.Standard, "table_schema", "table_name", inUse)+` ORDER BY 5`)
	return live.Tables(rows), err
}

func (s *session) Relations(_ context.Context, scope *access.Scope) (live.Relations, error) {
	relations := live.Relations{}
	for _, table := range scope.Tables {
		var own live.Projection
		for _, column := range table.Columns {
			value := sqlgen.Trino.Ident(column.Name)
			if column.Type == "real" { // its sum would be a real too; by way of text, 0.1 stays 0.1
				value = "CAST(CAST(" + value + " AS VARCHAR) AS DOUBLE)"
			}
			own.Add(column.Name, value)
		}
		guarded := selectAll(table)
		if table.Condition != "" {
			// Trino may test the query's conditions before the row filter, where an error would tell of
			// a hidden row. It moves none past a LIMIT.
			guarded += " LIMIT 1000000000000000000"
		}
		relations[table.Name] = live.Relation{Own: own.From(sqlgen.Trino.Table(table.Name)), Guarded: "(" + guarded + ")"}
	}
	return relations, nil
}

func (s *session) Guard(
	_ context.Context, scope *access.Scope, relations live.Relations, query sqltext.Expr, _ int,
) (string, error) {
	for i, token := range query {
		if live.IsName(token) && query.Is(i+1, "(") && (token.Name() == "version" || token.Name() == "current_groups") {
			return "", problem.Errorf("the function %s is not allowed; write the query without it", token.Name())
		}
	}
	return live.Relocate(query, scope, relations), nil
}

// selectAll stands for SELECT *, which Trino refuses when a column is denied.
func selectAll(table *access.Table) string {
	names := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		names[i] = sqlgen.Trino.Ident(column.Name)
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM " + sqlgen.Trino.Table(table.Name)
}

func (e *engine) Classify(err error) (live.Failure, string) {
	failure, ok := errors.AsType[*client.ErrTrino](err)
	if !ok {
		refusal, _ := errors.AsType[*client.ErrQueryFailed](err)
		_, network := errors.AsType[net.Error](err)
		switch status := cmp.Or(refusal, &client.ErrQueryFailed{}).StatusCode; {
		case status == http.StatusUnauthorized, status == http.StatusForbidden:
			return live.Unauthenticated, ""
		case network, status > http.StatusInternalServerError, status == http.StatusNotFound, status == http.StatusGone:
			return live.Unreachable, ""
		}
		return live.Internal, ""
	}
	switch failure.ErrorName {
	case "PERMISSION_DENIED":
		return live.Denied, ""
	case "CATALOG_NOT_FOUND", "SCHEMA_NOT_FOUND", "TABLE_NOT_FOUND", "COLUMN_NOT_FOUND", "MISSING_SCHEMA_NAME":
		return live.Missing, ""
	case "EXCEEDED_TIME_LIMIT":
		return live.TooSlow, ""
	case "SERVER_STARTING_UP", "SERVER_SHUTTING_DOWN", "NO_NODES_AVAILABLE", "REMOTE_HOST_GONE", "TOO_MANY_REQUESTS_FAILED":
		return live.Unreachable, ""
	}
	switch {
	case failure.ErrorType != "USER_ERROR":
		return live.Internal, ""
	case failure.ErrorLocation.LineNumber == 0:
		return live.MaybeHidden, "a value does not fit its type or operation (" + failure.ErrorName + ")"
	}
	_, message, _ := strings.Cut(failure.Message, ": ") // the place is in the SQL as it was rewritten
	return live.Mistake, cmp.Or(message, failure.Message)
}
