package remote

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"cairn/internal/access"
	"cairn/internal/problem"
)

// login is one identity on the server, and its pool.
type login struct {
	name string
	db   *sql.DB

	// verifying guards the rest, which tells what was last found true.
	verifying  *semaphore.Weighted
	terms      string
	verifiedAt time.Time
}

// login returns an identity's pool, and shares out the idle connections: three for each query that
// may run at once, among the logins that were used last.
func (w *Warehouse) login(name string) (*login, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	running := w.config.Limits.ConcurrentQueries
	l := w.logins[name]
	if l == nil {
		db, err := w.engine.Connect(name)
		if err != nil {
			return nil, w.config.File.At("warehouse", "url").Errorf("%v", err)
		}
		db.SetMaxOpenConns(running)
		db.SetConnMaxIdleTime(5 * time.Minute)
		l = &login{name: name, db: db, verifying: semaphore.NewWeighted(1)}
		w.logins[name] = l
	}
	if i := slices.Index(w.recent, l); i >= 0 {
		w.recent = append(slices.Delete(w.recent, i, i+1), l)
		return l, nil
	}
	idle := 3 * running
	w.recent = append(w.recent, l)
	if len(w.recent) > idle {
		w.recent[0].db.SetMaxIdleConns(0)
		w.recent = slices.Delete(w.recent, 0, 1)
	}
	for _, other := range w.recent {
		other.db.SetMaxIdleConns(idle / len(w.recent))
	}
	return l, nil
}

// forget closes the pool of a login that never served, so that unknown grants hold nothing.
func (w *Warehouse) forget(l *login) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.logins, l.name)
	w.recent = slices.DeleteFunc(w.recent, func(other *login) bool { return other == l })
	l.db.Close()
}

func (w *Warehouse) knows(l *login) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logins[l.name] == l
}

// verified returns the scope's login, once the server has shown that it gives it no more than the scope.
func (w *Warehouse) verified(ctx context.Context, scope *access.Scope) (*login, error) {
	l, err := w.login(w.engine.Login(scope.Grant))
	if err != nil {
		return nil, err
	}
	if err := l.verifying.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.verifying.Release(1)
	if !w.knows(l) { // the caller before this one had it forgotten
		return w.verified(ctx, scope)
	}
	terms := scope.Grant.Terms() + scope.Key
	if l.terms == terms && time.Since(l.verifiedAt) < w.recheck {
		return l, nil
	}
	faults, err := w.engine.Verify(ctx, l.db, l.name, scope)
	if err == nil && len(faults) == 0 {
		l.terms, l.verifiedAt = terms, time.Now()
		return l, nil
	}
	if l.verifiedAt.IsZero() {
		defer w.forget(l)
	}
	l.terms = ""
	if err != nil {
		return nil, w.explainToOperator(ctx, l, err)
	}
	return nil, problem.Errorf("the login %s of the role %s is refused, as it %s; apply the output of cairn grants, and revoke any right that remains",
		l.name, scope.Grant.Role, problem.Few(faults, 5))
}
