// Package live is the store that runs each role's queries on a database server.
//
// Each grant has a login of its own, which the server confines. A login is verified before it serves: the
// server must show that it gives the login no more than the grant's scope. One call's statements run in one
// session, which sees one snapshot where the engine has them. An Engine supplies what differs between servers.
package live

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"errors"
	"log/slog"
	"maps"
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
	"cairn/internal/warehouse"
)

// Store is a database server. It implements warehouse.Store.
type Store struct {
	engine Engine
	config *config.Config
	log    *slog.Logger
	// recheck is how long the schema, and a login's verification, are believed.
	recheck time.Duration

	reading *semaphore.Weighted
	version *version // guarded by reading

	mu     sync.Mutex
	logins map[string]*login
	// recent holds the logins that may keep idle connections, the last used at the end.
	recent []*login
}

// New returns a server's store. It does no I/O.
func New(engine Engine, c *config.Config, log *slog.Logger, recheck time.Duration) *Store {
	return &Store{
		engine: engine, config: c, log: log, recheck: recheck,
		reading: semaphore.NewWeighted(1), logins: map[string]*login{},
	}
}

// Dialect returns the engine's dialect.
func (s *Store) Dialect() *sqlgen.Dialect { return s.engine.Dialect() }

// Traits says that queries run on the server.
func (s *Store) Traits() warehouse.Traits {
	return warehouse.Traits{MutableData: true, FullScopes: true, CostlyQueries: true}
}

// Close closes every pool.
func (s *Store) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.logins {
		err = errors.Join(err, l.pool.Close())
	}
	return err
}

// Current returns the server's schema, as it was a short while ago at most.
func (s *Store) Current(ctx context.Context, usage *schema.Usage) (warehouse.Version, error) {
	inUse := usage.Patterns()
	if err := s.reading.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.reading.Release(1)
	if v := s.version; v != nil && time.Since(v.read) < s.recheck && slices.Equal(v.inUse, inUse) {
		return v, nil
	}
	own, err := s.login("")
	if err != nil {
		return nil, err
	}
	var tables []*schema.Table
	err = s.withSession(ctx, own, func(session Session) (err error) {
		tables, err = session.Tables(ctx, inUse)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, table := range tables {
		if !slices.ContainsFunc(inUse, table.Name.Matches) {
			table.Columns = nil
		}
	}
	known := schema.NewSchema(tables)
	s.version = &version{s, known, Digest(known.Tables), slices.Clone(inUse), time.Now(), nil}
	if usage != nil {
		s.version.ruleTables = usage.RuleTables
	}
	return s.version, nil
}

// withSession does some work in a session of its own. Its error is for the operator.
func (s *Store) withSession(ctx context.Context, l *login, work func(Session) error) error {
	session, err := s.engine.Begin(ctx, l.pool, l.name)
	if err == nil {
		defer session.Close()
		err = work(session)
	}
	if err != nil {
		return s.explainToOperator(ctx, l, err)
	}
	return nil
}

// version is one reading of the server's schema. It implements warehouse.Version and warehouse.Granter.
type version struct {
	store  *Store
	schema *schema.Schema
	id     string
	inUse  []schema.Name
	read   time.Time
	// ruleTables are those that only row conditions read.
	ruleTables []schema.Name
}

func (v *version) ID() string             { return v.id }
func (v *version) Schema() *schema.Schema { return v.schema }
func (v *version) Note() string           { return "" }

func (v *version) Whole(ctx context.Context) (warehouse.DB, error) {
	own, err := v.store.login("")
	if err != nil {
		return nil, err
	}
	db := &database{store: v.store, login: own, scope: access.Everything(v.schema), id: "whole " + v.id}
	err = v.store.withSession(ctx, own, func(session Session) (err error) {
		db.relations, err = session.Relations(ctx, db.scope)
		return err
	})
	if err != nil {
		return nil, err
	}
	return db, nil
}

func (v *version) Open(ctx context.Context, scope *access.Scope) (warehouse.DB, error) {
	if len(scope.Tables) == 0 {
		return &database{store: v.store, scope: scope, id: "nothing"}, nil
	}
	l, relations, err := v.store.verified(ctx, scope)
	if err != nil {
		return nil, err
	}
	id := l.name + " " + scope.Key
	if scope.CanChange(v.ruleTables) { // so nothing is cached past the minute, whatever cache_seconds is
		id += time.Now().UTC().Format(" 2006-01-02 15:04")
	}
	return &database{store: v.store, login: l, scope: scope, relations: relations, id: id}, nil
}

func (v *version) Grants(scopes []*access.Scope) (string, error) {
	byLogin := map[string]*access.Scope{}
	for _, scope := range scopes {
		if len(scope.Tables) > 0 {
			byLogin[v.store.engine.Login(scope.Grant)] = scope
		}
	}
	var distinct []*access.Scope
	for _, name := range slices.Sorted(maps.Keys(byLogin)) {
		distinct = append(distinct, byLogin[name])
	}
	return v.store.engine.Grants(v.schema, distinct)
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

// Digest is a short, stable name for a value that JSON can hold. The names of users' logins and
// views hold digests, so these options must keep giving the same bytes.
func Digest(value any) string {
	text, _ := json.Marshal(value, jsonv1.DefaultOptionsV1())
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// explainToOperator words a failure to reach or read the server, for whoever runs Cairn.
func (s *Store) explainToOperator(ctx context.Context, l *login, err error) error {
	if ctx.Err() != nil || problem.Is(err) {
		return cmp.Or(ctx.Err(), err)
	}
	fix := "check url, and that the server is running"
	if failure, _ := s.engine.Classify(err); failure == Unauthenticated || failure == Denied {
		fix = "check the url's login and its password"
		if l.name != "" {
			fix = "apply the output of cairn grants, with a [people] entry in roles.toml for each set of attributes, " +
				"and check the login's password"
		}
	}
	return s.config.File.At("warehouse", "url").Errorf("cannot read the warehouse as %s: %s; %s",
		cmp.Or(l.name, "the url's login"), strings.Join(strings.Fields(err.Error()), " "), fix)
}
