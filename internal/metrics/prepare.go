package metrics

import (
	"context"
	"runtime/debug"
	"time"

	"cairn/internal/access"
	"cairn/internal/metrics/plan"
)

// idleDelay is how long the service must have had no call before it works ahead.
const idleDelay = 100 * time.Millisecond

// Prepare builds a grant's database. On a copy it then uses the idle time between calls to look up
// what first requests would otherwise wait for: keys, dates and values. Those requests report any failure.
func (s *Service) Prepare(ctx context.Context, grant *access.Grant) {
	session, err := s.openSession(ctx, grant)
	if err != nil {
		return
	}
	defer session.close()
	seen := int64(-1)
	isIdle := func() bool {
		for ctx.Err() == nil && (s.running.Load() > 0 || s.calls.Load() != seen) {
			seen = s.calls.Load()
			time.Sleep(idleDelay)
		}
		return ctx.Err() == nil
	}
	if s.warehouse.Traits().CostlyQueries || !isIdle() {
		return
	}
	defer debug.FreeOSMemory()
	if db, ok := session.stats.DB.(interface{ Trim() }); ok {
		defer db.Trim()
	}
	metrics := session.resolver.Visible()
	for _, m := range metrics[:min(len(metrics), detailedMetrics)] {
		if isIdle() {
			_, _ = session.datesOf(ctx, m)
		}
		for _, field := range session.resolver.Times(m) {
			if isIdle() {
				_, _ = session.stats.LastTimes(ctx, field, session.now.Truncate(time.Hour).Add(time.Hour))
			}
		}
		for _, d := range session.resolver.Dimensions(m, maxValueLists) {
			for _, hop := range d.Path {
				if isIdle() {
					_ = session.stats.CheckKeys(ctx, []plan.UniqueKey{{Hop: hop}})
				}
			}
			if isIdle() {
				_, _ = session.stats.FewValues(ctx, session.resolver.ValuesOf(m, d.Column))
			}
		}
	}
}
