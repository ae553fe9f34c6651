package metrics

import (
	"context"
	"runtime/debug"
	"time"

	"cairn/internal/access"
	"cairn/internal/metrics/plan"
)

// lull is how long the service must have had no call before it works ahead.
const lull = 100 * time.Millisecond

// Prepare builds a grant's database. On a copy it then uses the lulls between calls to look up
// what first requests would otherwise wait for: keys, dates and values. Those requests report any failure.
func (s *Service) Prepare(ctx context.Context, grant *access.Grant) {
	session, err := s.begin(ctx, grant)
	if err != nil {
		return
	}
	defer session.db.Close()
	seen := int64(-1)
	quiet := func() bool {
		for ctx.Err() == nil && (s.running.Load() > 0 || s.calls.Load() != seen) {
			seen = s.calls.Load()
			time.Sleep(lull)
		}
		return ctx.Err() == nil
	}
	if s.warehouse.Traits().CostlyQueries || !quiet() {
		return
	}
	defer debug.FreeOSMemory()
	if db, ok := session.db.(interface{ Trim() }); ok {
		defer db.Trim()
	}
	metrics := session.Visible()
	metrics = metrics[:min(len(metrics), detailedMetrics)]
	for _, m := range metrics {
		if quiet() {
			_, _, _ = session.MetricCoverage(ctx, session, m)
		}
		dimensions := session.Dimensions(m, mostValueLists)
		for _, c := range dimensions {
			for _, hop := range c.Path {
				if quiet() {
					_ = session.checkKeys(ctx, plan.KeysOf(hop, session.planOptions()))
				}
			}
			if quiet() {
				_, _ = session.FewValuesOf(ctx, session, m, c)
			}
		}
	}
}
