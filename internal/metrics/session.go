package metrics

import (
	"context"
	"fmt"
	"time"

	"cairn/internal/access"
	"cairn/internal/metrics/plan"
	"cairn/internal/metrics/query"
	"cairn/internal/problem"
	"cairn/internal/warehouse"
)

// hintLifetime is how long value lists and date ranges of a database server are trusted.
const hintLifetime = time.Minute

// session is one call's hold on a role's view and database. Nothing below it knows of other roles.
type session struct {
	*Service
	*view
	db    warehouse.DB
	grant *access.Grant
	today time.Time
	// notices say what is not as new as it should be.
	notices []string
	state   string
}

// IsLive reports whether the data can change under one database. A copy's never does.
func (s *session) IsLive() bool { return s.warehouse.Traits().MutableData }

// lifetime is how long a reply may be given again.
func (s *session) lifetime() time.Duration {
	if s.IsLive() {
		return time.Duration(s.config.Warehouse.CacheSeconds) * time.Second
	}
	return forever
}

// keep holds a value for this view of this database alone, so it can neither cross grants nor outlive data or rules.
func (s *session) keep(ctx context.Context, key string, lifetime time.Duration, compute func(context.Context) (any, int, error)) (any, error) {
	return s.cache.Get(ctx, fmt.Sprint(s.view.serial, s.db.ID(), "\x00", key), lifetime, compute)
}

// Remember keeps a hint.
func (s *session) Remember(ctx context.Context, key string, compute func(context.Context) (any, int, error)) (any, error) {
	return s.keep(ctx, key, max(s.lifetime(), hintLifetime), compute)
}

// State is the version of the data as this call first found it.
func (s *session) State(ctx context.Context) (state string, err error) {
	if s.state == "" {
		s.state, err = s.db.DataVersion(ctx)
	}
	return s.state, err
}

func (s *session) planOptions() plan.Options {
	return plan.Options{Dialect: s.Dialect, Relation: s.db.Relation, TimeZone: s.config.Metrics.Location.String(), WeekStart: s.WeekStart}
}

// Run answers a query that the resolver asks for itself.
func (s *session) Run(ctx context.Context, q *query.Query) (*warehouse.Rows, error) {
	p, err := s.plan(ctx, q)
	if err != nil {
		return nil, err
	}
	return s.db.Query(ctx, p.SQL, 0)
}

// plan gives a query's SQL, once it is known that none of its joins would count a row twice.
func (s *session) plan(ctx context.Context, q *query.Query) (plan.Plan, error) {
	p, err := plan.Build(q, s.planOptions())
	if err != nil {
		return p, err
	}
	return p, s.checkKeys(ctx, p.Keys)
}

func (s *session) checkKeys(ctx context.Context, keys []plan.Key) error {
	for _, key := range keys {
		if err := s.checkKey(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) checkKey(ctx context.Context, key plan.Key) error {
	version, err := s.db.DataVersion(ctx)
	if err != nil {
		return err
	}
	repeats, err := s.keep(ctx, version+key.SQL, forever, func(ctx context.Context) (any, int, error) {
		if indexed, ok := s.db.(warehouse.Indexed); ok && key.Column != "" {
			if unique, err := indexed.HasUniqueIndex(ctx, key.Table, key.Column); unique || err != nil {
				return false, 0, err
			}
		}
		for _, sql := range []string{key.Doubt, key.SQL} {
			if sql == "" {
				continue
			}
			if rows, err := s.db.Query(ctx, sql, 1); err != nil || len(rows.Values) == 0 {
				return false, 0, err
			}
		}
		return true, 0, nil
	})
	if err == nil && repeats.(bool) {
		return problem.Errorf("%s", key.Problem)
	}
	return err
}
