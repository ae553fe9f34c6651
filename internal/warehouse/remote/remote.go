// Package remote is what the database servers share: a login and a pool for each grant, verified
// before it serves, over database/sql. An Engine supplies what differs.
package remote

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
	"cairn/internal/warehouse"
)

// Engine is one kind of database server.
type Engine interface {
	Dialect() *sqlgen.Dialect
	// Connect returns a pool for a login, without connecting yet. The empty login is that of the url.
	Connect(login string) (*sql.DB, error)
	// Tables lists every table, with the columns of at least those in use.
	Tables(ctx context.Context, own *sql.DB, inUse []schema.Name) ([]*schema.Table, error)
	// Login names a grant's identity on the server.
	Login(grant *access.Grant) string
	// Relation is the SQL name under which a login reads a table of its scope.
	Relation(login string, table schema.Name) string
	// Verify lists the ways in which the login's rights differ from the scope, each as what the login does or can do.
	Verify(ctx context.Context, db *sql.DB, login string, scope *access.Scope) ([]string, error)
	// DataVersion gives text that changes whenever the server's data does, or none when the server cannot tell.
	DataVersion(ctx context.Context, db *sql.DB) (string, error)
	// Guard finishes the check of a caller's SELECT, and returns SQL for it that needs at most limit rows read.
	Guard(ctx context.Context, db *sql.DB, login string, scope *access.Scope, query sqltext.Expr, limit int) (string, error)
	// Classify says what an error of the driver means. The message is for a Mistake.
	Classify(err error) (failure Failure, message string)
	// Grants writes what the server's administrator applies, for scopes with distinct logins.
	Grants(schema *schema.Schema, scopes []*access.Scope) (string, error)
}

// Failure is what an error of a driver means.
type Failure int

// The failures. The message of a Mistake, which is in the SQL, quotes no row that the login may not see.
const (
	Internal Failure = iota
	Unreachable
	Unauthenticated
	Denied
	Missing
	TooSlow
	Mistake
	// MaybeHidden is a Mistake met at a row that the login may not see, for all that is known. Guard's SQL never meets one.
	MaybeHidden
)

// Warehouse is a database server. It implements warehouse.Store.
type Warehouse struct {
	engine Engine
	config *config.Config
	log    *slog.Logger
	// recheck is how long the schema, and a login's verification, are believed.
	recheck time.Duration

	reading *semaphore.Weighted
	source  *source // guarded by reading

	mu     sync.Mutex
	logins map[string]*login
	// recent holds the logins that may keep idle connections, the last used at the end.
	recent []*login
}

// New returns a server's warehouse. It does no I/O.
func New(engine Engine, c *config.Config, log *slog.Logger, recheck time.Duration) *Warehouse {
	return &Warehouse{engine: engine, config: c, log: log, recheck: recheck, reading: semaphore.NewWeighted(1), logins: map[string]*login{}}
}

// Dialect returns the engine's dialect.
func (w *Warehouse) Dialect() *sqlgen.Dialect { return w.engine.Dialect() }

// Traits says that queries run on the server.
func (w *Warehouse) Traits() warehouse.Traits {
	return warehouse.Traits{MutableData: true, FullScopes: true, CostlyQueries: true}
}

// Close closes every pool.
func (w *Warehouse) Close() (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range w.logins {
		err = errors.Join(err, l.db.Close())
	}
	return err
}

// Current returns the server's schema, as it was a short while ago at most.
func (w *Warehouse) Current(ctx context.Context, usage *schema.Usage) (warehouse.Version, error) {
	inUse := usage.Patterns()
	if err := w.reading.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer w.reading.Release(1)
	if s := w.source; s != nil && time.Since(s.read) < w.recheck && slices.Equal(s.inUse, inUse) {
		return s, nil
	}
	own, err := w.login("")
	if err != nil {
		return nil, err
	}
	tables, err := w.engine.Tables(ctx, own.db, inUse)
	if err != nil {
		return nil, w.explainToOperator(ctx, own, err)
	}
	for _, table := range tables {
		if !slices.ContainsFunc(inUse, table.Name.Matches) {
			table.Columns = nil
		}
	}
	known := schema.NewSchema(tables)
	w.source = &source{w, known, Digest(known.Tables), slices.Clone(inUse), time.Now()}
	return w.source, nil
}

// source implements warehouse.Version and warehouse.Granter.
type source struct {
	warehouse *Warehouse
	schema    *schema.Schema
	version   string
	inUse     []schema.Name
	read      time.Time
}

func (s *source) ID() string             { return s.version }
func (s *source) Schema() *schema.Schema { return s.schema }
func (s *source) Note() string           { return "" }

func (s *source) Whole(context.Context) (warehouse.DB, error) {
	own, err := s.warehouse.login("")
	if err != nil {
		return nil, err
	}
	return &database{s.warehouse, own, access.Everything(s.schema), "whole " + s.version}, nil
}

func (s *source) Open(ctx context.Context, scope *access.Scope) (warehouse.DB, error) {
	w := s.warehouse
	if len(scope.Tables) == 0 {
		return &database{warehouse: w, scope: scope, id: "nothing"}, nil
	}
	l, err := w.verified(ctx, scope)
	if err != nil {
		return nil, err
	}
	return &database{w, l, scope, l.name + " " + scope.Key}, nil
}

func (s *source) Grants(scopes []*access.Scope) (string, error) {
	w, byLogin := s.warehouse, map[string]*access.Scope{}
	for _, scope := range scopes {
		if len(scope.Tables) > 0 {
			byLogin[w.engine.Login(scope.Grant)] = scope
		}
	}
	var distinct []*access.Scope
	for _, name := range slices.Sorted(maps.Keys(byLogin)) {
		distinct = append(distinct, byLogin[name])
	}
	return w.engine.Grants(s.schema, distinct)
}

// LoginName names a grant's identity: readable, within any server's limit on length, and distinct
// for each role, set of attributes and whatever else is given.
func LoginName(grant *access.Grant, distinctBy ...string) string {
	words := []string{"cairn", grant.Role}
	for _, name := range slices.Sorted(maps.Keys(grant.Attributes)) {
		words = append(words, grant.Attributes[name]...)
	}
	readable := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(strings.Join(words, "_")))
	return readable[:min(len(readable), 44)] + "_" + Digest([]any{grant.Role, grant.Attributes, distinctBy})
}

// Digest is a short, stable name for a value that JSON can hold.
func Digest(value any) string {
	text, _ := json.Marshal(value)
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// IsLocal reports whether a host is this machine, where a connection needs no TLS.
func IsLocal(host string) bool {
	return host == "localhost" || strings.HasPrefix(host, "/") || net.ParseIP(host).IsLoopback()
}

// explainToOperator words a failure to reach or read the server, for whoever runs Cairn.
func (w *Warehouse) explainToOperator(ctx context.Context, l *login, err error) error {
	if ctx.Err() != nil || problem.Is(err) {
		return cmp.Or(ctx.Err(), err)
	}
	fix := "check url, and that the server is running"
	if failure, _ := w.engine.Classify(err); failure == Unauthenticated || failure == Denied {
		fix = "check the url's login and its password"
		if l.name != "" {
			fix = "apply the output of cairn grants, with a [people] entry in roles.toml for each set of attributes, and check the login's password"
		}
	}
	return w.config.File.At("warehouse", "url").Errorf("cannot read the warehouse as %s: %s; %s",
		cmp.Or(l.name, "the url's login"), strings.Join(strings.Fields(err.Error()), " "), fix)
}
