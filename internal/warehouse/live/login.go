package live

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"cairn/internal/access"
	"cairn/internal/problem"
)

// applyAgain is the fix that a caller is told.
const applyAgain = "an administrator must apply the output of cairn grants again"

// login is one identity on the server, and its pool.
type login struct {
	name string
	pool *sql.DB

	// verifying lets one caller verify at a time, and guards hasServed.
	verifying    *semaphore.Weighted
	hasServed    bool
	verification atomic.Pointer[verification]
}

// verification is what the server last showed of a login.
type verification struct {
	// terms names the rules and the scope that the login was compared with.
	terms     string
	at        time.Time
	relations Relations
	// dataVersion is the last one in which the login's tables were verified.
	dataVersion string
}

// login returns an identity's pool, and shares out the idle connections: three for each query that
// may run at once, among the logins that were used last.
func (s *Store) login(name string) (*login, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	running := s.config.Limits.ConcurrentQueries
	l := s.logins[name]
	if l == nil {
		db, err := s.engine.Connect(name)
		if err != nil {
			return nil, s.config.File.At("warehouse", "url").Errorf("%v", err)
		}
		db.SetMaxOpenConns(running)
		db.SetConnMaxIdleTime(5 * time.Minute)
		l = &login{name: name, pool: db, verifying: semaphore.NewWeighted(1)}
		s.logins[name] = l
	}
	if i := slices.Index(s.recent, l); i >= 0 {
		s.recent = append(slices.Delete(s.recent, i, i+1), l)
		return l, nil
	}
	idle := 3 * running
	s.recent = append(s.recent, l)
	if len(s.recent) > idle {
		s.recent[0].pool.SetMaxIdleConns(0)
		s.recent = slices.Delete(s.recent, 0, 1)
	}
	for _, other := range s.recent {
		other.pool.SetMaxIdleConns(idle / len(s.recent))
	}
	return l, nil
}

// forget closes the pool of a login that never served, so that unknown grants hold nothing.
func (s *Store) forget(l *login) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.logins, l.name)
	s.recent = slices.DeleteFunc(s.recent, func(other *login) bool { return other == l })
	l.pool.Close()
}

func (s *Store) knows(l *login) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logins[l.name] == l
}

// verified returns the scope's login, once the server has shown that it gives it no more than the scope.
func (s *Store) verified(ctx context.Context, scope *access.Scope) (*login, Relations, error) {
	l, err := s.login(s.engine.Login(scope.Grant))
	if err != nil {
		return nil, nil, err
	}
	if err := l.verifying.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	defer l.verifying.Release(1)
	if !s.knows(l) { // the caller before this one had it forgotten
		return s.verified(ctx, scope)
	}
	terms := scope.Grant.Terms() + scope.Key
	if known := l.verification.Load(); known != nil && known.terms == terms && time.Since(known.at) < s.recheck {
		return l, known.relations, nil
	}
	found := &verification{terms: terms, at: time.Now()}
	err = s.withSession(ctx, l, func(session Session) error {
		faults, err := session.Verify(ctx, scope)
		if err == nil && faults == nil {
			faults, err = session.VerifyTables(ctx, scope)
		}
		if err != nil || faults != nil {
			return cmp.Or(err, refusal(l, scope, faults))
		}
		found.dataVersion = session.DataVersion()
		found.relations, err = session.Relations(ctx, scope)
		return err
	})
	if err != nil {
		l.verification.Store(nil)
		if !l.hasServed {
			s.forget(l)
		}
		return nil, nil, err
	}
	l.hasServed = true
	l.verification.Store(found)
	return l, found.relations, nil
}

// verifyTables refuses a session in which the login's tables are not those that were verified. Its error is for a caller.
func (s *Store) verifyTables(ctx context.Context, session Session, l *login, scope *access.Scope) error {
	known, version := l.verification.Load(), session.DataVersion()
	if l.name == "" || known != nil && version != "" && known.dataVersion == version {
		return nil
	}
	faults, err := session.VerifyTables(ctx, scope)
	switch {
	case err != nil:
		return err
	case faults != nil:
		s.log.Error("the project cannot be served", "error", refusal(l, scope, faults))
		return problem.Errorf("a table has changed since this role was given it; %s", applyAgain)
	case known != nil:
		renewed := *known
		renewed.dataVersion = version
		l.verification.CompareAndSwap(known, &renewed)
	}
	return nil
}

func refusal(l *login, scope *access.Scope, faults []string) error {
	return problem.Errorf("the login %s of the role %s is refused, as it %s; "+
		"apply the output of cairn grants, and revoke any right that remains", l.name, scope.Grant.Role, problem.Few(faults, 5))
}
