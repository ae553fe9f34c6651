package metrics

import (
	"context"
	"errors"
	"math"
	"time"

	"cairn/internal/access"
	"cairn/internal/metrics/plan"
	"cairn/internal/metrics/query"
	"cairn/internal/metrics/stats"
	"cairn/internal/tool"
	"cairn/internal/warehouse"
)

// hintLifetime is how long value lists and date ranges of a database server are trusted.
const hintLifetime = time.Minute

// session is one call's hold on a role's view and database. Nothing below it knows of other roles.
type session struct {
	service  *Service
	resolver *query.Resolver
	scope    *access.Scope
	grant    *access.Grant
	stats    *stats.Stats
	// now is the project's wall-clock time.
	now time.Time
	// notices say what is not as new as it should be.
	notices []string
}

// cacheOwner names one view of one database. It is part of every cache key, so nothing that is
// remembered can cross grants, or outlive the data or the rules.
type cacheOwner struct {
	view     int64
	database string
}

func (s *Service) newSession(v *view, grant *access.Grant, db warehouse.DB, now time.Time) *session {
	return &session{service: s, resolver: v.resolver, scope: v.scope, grant: grant, now: now, stats: &stats.Stats{
		DB: db, Dialect: s.warehouse.Dialect(), View: v.resolver.View, LoadedAt: s.config.Warehouse.LoadedAtColumns(),
		Options:          plan.Options{TimeZone: s.config.Metrics.Location.String(), WeekStart: s.config.Metrics.FirstWeekday},
		MinimumGroupSize: grant.MinimumGroupSize, Cache: s.cache, Owner: cacheOwner{v.serial, db.ID()},
		Lifetime: max(s.replyLifetime(), hintLifetime), IsMutable: s.warehouse.Traits().MutableData,
	}}
}

func (s *session) close() { s.stats.DB.Close() }

// replyLifetime is how long a reply may be given again.
func (s *Service) replyLifetime() time.Duration {
	if s.warehouse.Traits().MutableData {
		return time.Duration(s.config.Warehouse.CacheSeconds) * time.Second
	}
	return forever
}

// work is what one call does in its session.
type work func(context.Context, *session) (*Reply, error)

// withSession does a tool call's work in a session of its own. With a key, the reply is remembered under it.
func (s *Service) withSession(ctx context.Context, grant *access.Grant, key string, do work) (*Reply, error) {
	s.calls.Add(1)
	s.running.Add(1)
	defer s.running.Add(-1)
	session, err := s.openSession(ctx, grant)
	if err != nil {
		return nil, err
	}
	defer session.close()
	reply, err := session.reply(ctx, key, do)
	// A remembered reply counts too, since it may have been computed for another caller.
	if err == nil && reply.fingerprints != nil && !s.probing.admit(tool.Caller(ctx), reply.fingerprints, time.Now()) {
		return decline(grant.Role, probingReason), nil
	}
	return reply, err
}

// replyKey holds the hour, since relative dates and the end of the data move with it.
type replyKey struct {
	owner   any
	hour    int64
	notices [2]string
	request string
}

func (s *session) reply(ctx context.Context, key string, do work) (*Reply, error) {
	compute := func(ctx context.Context) (*Reply, int, error) {
		reply, err := do(ctx, s)
		if refusal, ok := errors.AsType[query.Forbidden](err); ok {
			reply, err = forbidden(s.grant.Role, refusal), nil
		}
		if err == nil {
			reply.encoded, err = reply.MarshalJSON()
		}
		if err != nil {
			return nil, 0, err
		} else if reply.readsClock {
			return reply, math.MaxInt32, nil // too large to be kept
		}
		return reply, 4*len(reply.encoded) + 100*len(reply.fingerprints) + len(key), nil
	}
	lifetime := s.service.replyLifetime()
	if key == "" || lifetime == 0 {
		reply, _, err := compute(ctx)
		return reply, err
	}
	full := replyKey{owner: s.stats.Owner, hour: s.now.Unix() / 3600, request: key}
	copy(full.notices[:], s.notices)
	return s.service.cache.Get(ctx, full, lifetime, compute)
}
