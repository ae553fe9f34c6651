package live

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"cairn/internal/access"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
	"cairn/internal/warehouse"
)

// maxAttempts bounds the runs of one statement, while loads keep replacing its tables.
const maxAttempts = 4

// database is a verified login, for the length of one call. It implements warehouse.DB.
type database struct {
	store *Store
	// login is nil for a scope with no tables.
	login     *login
	scope     *access.Scope
	relations Relations
	id        string

	mu sync.Mutex
	// session begins with the first statement.
	session Session
}

func (d *database) ID() string { return d.id }

func (d *database) Relation(table schema.Name) string {
	return cmp.Or(d.relations[table].Own, sqlgen.Standard.Table(table))
}

func (d *database) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.session != nil {
		go d.session.Close() // the caller need not wait for a round trip
		d.session = nil
	}
}

// use does some work in the call's session. A failure ends the session, and the next work begins another.
func (d *database) use(ctx context.Context, work func(Session) error) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.session == nil {
		session, err := d.store.engine.Begin(ctx, d.login.pool, d.login.name)
		if err != nil {
			return err
		}
		d.session = session
		if err := d.store.verifyTables(ctx, session, d.login, d.scope); err != nil {
			d.endSession()
			return err
		}
	}
	// The url's login is held for as long as a command runs, and its locks would hold up loads.
	if err = work(d.session); err != nil || d.login.name == "" {
		d.endSession()
	}
	return err
}

func (d *database) endSession() {
	d.session.Close()
	d.session = nil
}

func (d *database) DataVersion(ctx context.Context) (version string, err error) {
	if d.login == nil {
		return "", nil
	}
	err = d.use(ctx, func(s Session) error {
		version = s.DataVersion()
		return nil
	})
	return cmp.Or(version, rand.Text()), d.explain(ctx, err)
}

// HasUniqueIndex implements warehouse.Indexed, for an engine whose sessions do.
func (d *database) HasUniqueIndex(ctx context.Context, table schema.Name, column string) (found bool, err error) {
	err = d.use(ctx, func(s Session) (err error) {
		if indexed, ok := s.(warehouse.Indexed); ok {
			found, err = indexed.HasUniqueIndex(ctx, table, column)
		}
		return err
	})
	return found, d.explain(ctx, err)
}

func (d *database) Query(ctx context.Context, sql string, limit int) (*warehouse.Rows, error) {
	if d.login == nil {
		return nil, warehouse.ErrNoTables
	}
	rows, err := d.read(ctx, sql, limit, 0)
	if failure, _ := d.store.engine.Classify(err); failure == MaybeHidden && !d.scope.Whole {
		// A hidden row must not change the reply, so the query is run again in the slower way.
		if query, unreadable := sqltext.Scan(sql); unreadable == nil {
			rows, err = d.guarded(ctx, query, limit, 0)
		}
	}
	return rows, d.explain(ctx, err)
}

func (d *database) Guarded(ctx context.Context, sql string, limit int) (*warehouse.Rows, error) {
	if d.login == nil {
		return nil, warehouse.ErrNoTables
	}
	query, err := scanSelect(sql)
	if err != nil {
		return nil, err
	}
	rows, err := d.guarded(ctx, query, limit, warehouse.GuardedBytes)
	if err == nil || ctx.Err() != nil || problem.Is(err) {
		return rows, d.explain(ctx, err)
	}
	switch failure, message := d.store.engine.Classify(err); failure {
	case Mistake, MaybeHidden:
		return nil, problem.Errorf("%s; correct the SQL", message)
	case Denied, Missing: // in one wording, which does not tell whether the thing exists
		names := make([]string, len(d.scope.Tables))
		for i, table := range d.scope.Tables {
			names[i] = table.Name.String()
		}
		return nil, problem.Errorf("the SQL names a table or column that is not there; use the columns of: %s",
			problem.Few(names, 20))
	}
	return nil, d.explain(ctx, err)
}

func (d *database) guarded(ctx context.Context, query sqltext.Expr, limit, maxBytes int) (*warehouse.Rows, error) {
	var sql string
	err := d.use(ctx, func(s Session) (err error) {
		sql, err = s.Guard(ctx, d.scope, d.relations, query, limit)
		return err
	})
	if err != nil {
		return nil, err
	}
	return d.read(ctx, sql, limit, maxBytes)
}

var errReplaced = problem.Errorf("a table is being replaced by a load; try again in a moment")

// read runs a statement, and runs it again in a new session if a load replaced one of its tables.
func (d *database) read(ctx context.Context, sql string, limit, maxBytes int) (result *warehouse.Rows, err error) {
	reader := warehouse.Reader{Zone: d.store.config.Metrics.Location, Convert: convert, MaxBytes: maxBytes}
	for range maxAttempts {
		replaced := false
		err = d.use(ctx, func(s Session) error {
			rows, err := s.QueryContext(ctx, sql)
			if err == nil {
				result, err = reader.Read(rows, limit)
			}
			if err = cmp.Or(ctx.Err(), err); err != nil { // a driver may take a cancelled query's last page for its end
				return err
			}
			intact, err := s.IsIntact(ctx)
			if replaced = err == nil && !intact; replaced {
				return errReplaced
			}
			return err
		})
		if !replaced {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

// explain words a failure for a caller, who learns nothing of the server. The rest goes to the log.
func (d *database) explain(ctx context.Context, err error) error {
	if err == nil || problem.Is(err) {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var message string
	switch failure, _ := d.store.engine.Classify(err); {
	case failure == Unreachable:
		message = "the database is not answering; try again in a moment"
	case failure == TooSlow:
		message = "the database stopped the query for taking too long; ask for a shorter period or fewer groups"
	case d.login.name != "" && (failure == Denied || failure == Missing || failure == Unauthenticated):
		message = "the database does not give this role all that the query reads; " + applyAgain
		d.login.verification.Store(nil) // the views may have other columns by the next call
	default:
		return err
	}
	d.store.log.Error("a query failed", "login", d.login.name, "error", err)
	return problem.Errorf("%s", message)
}

func convert(value any, column schema.Column) any {
	switch v := value.(type) {
	case int64, bool:
		return value
	case string:
		if len(v) == 0 || v[0] > '9' || column.Type != "NUMERIC" && column.Type != "DECIMAL" || v == "-Infinity" {
			return value
		}
		if strings.Contains(v, ".") {
			v = strings.TrimSuffix(strings.TrimRight(v, "0"), ".")
		}
		return json.Number(v)
	case float64:
		if column.Type == "FLOAT4" {
			return warehouse.Widen(float32(v))
		}
		return value
	case time.Time:
		if column.Kind().IsTime() {
			return value
		}
		return v.Format("15:04:05.999999999")
	case []byte:
		if strings.HasPrefix(column.Type, "JSON") || column.Type == "XML" {
			return string(v)
		}
		return fmt.Sprintf(`\x%x`, v)
	}
	return fmt.Sprint(value)
}
