package tool

import (
	"context"
	"math"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"cairn/internal/config"
	"cairn/internal/problem"
)

// maxWaiting bounds one caller's queue.
const maxWaiting = 256

// limiter bounds each caller's rate, and shares out the slots in which calls run.
type limiter struct {
	limits config.Limits
	slots  chan struct{}

	mu      sync.Mutex
	callers map[string]*caller
	swept   time.Time
}

type caller struct {
	rate *rate.Limiter
	// slots holds half of the whole, so that one caller always leaves room for the rest.
	slots chan struct{}
	calls int // running or waiting
	seen  time.Time
}

// callerKey tells callers apart: by name, or else by address. One IPv6 subscriber has a whole /64.
func callerKey(call Call) string {
	if !call.Principal.Anonymous {
		return "user " + call.Principal.User
	}
	if address, err := netip.ParseAddr(call.Address); err == nil && address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return call.Address
}

// limiterFor starts afresh when the limits have changed. Calls under way finish under the old ones.
func (r *Registry) limiterFor(limits config.Limits) *limiter {
	l := r.limiter.Load()
	if l == nil || l.limits != limits {
		r.limiter.CompareAndSwap(l, &limiter{limits: limits, slots: make(chan struct{}, limits.ConcurrentQueries), callers: map[string]*caller{}})
	}
	return r.limiter.Load()
}

// admit counts a call against its caller's rate. Unless that fails, release must follow.
func (l *limiter) admit(key string, now time.Time) (*caller, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sweep(now)
	c, perMinute := l.callers[key], l.limits.CallsPerMinute
	if c == nil {
		c = &caller{rate: rate.NewLimiter(rate.Limit(perMinute)/60, perMinute), slots: make(chan struct{}, max(1, cap(l.slots)/2))}
		l.callers[key] = c
	}
	c.seen = now
	if c.calls >= maxWaiting {
		return nil, problem.Errorf("you have %d calls under way, which is the limit; wait for their replies, then call again", c.calls)
	}
	if perMinute > 0 && !c.rate.AllowN(now, 1) {
		seconds := (1 - c.rate.TokensAt(now)) / float64(c.rate.Limit())
		return nil, problem.Errorf("the rate limit of %d calls a minute is reached; wait %.0f seconds, then call again", perMinute, math.Ceil(seconds))
	}
	c.calls++
	return c, nil
}

func (l *limiter) release(c *caller) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.calls--
}

// sweep forgets callers who have been quiet for a minute, by when their allowance is whole again.
func (l *limiter) sweep(now time.Time) {
	if now.Sub(l.swept) < time.Minute {
		return
	}
	l.swept = now
	for key, c := range l.callers {
		if c.calls == 0 && now.Sub(c.seen) > time.Minute {
			delete(l.callers, key)
		}
	}
}

// withSlots waits for one of the caller's slots and one of the whole, and holds both during work.
func (l *limiter) withSlots(ctx context.Context, c *caller, work func() (any, error)) (any, error) {
	for _, slots := range [...]chan struct{}{c.slots, l.slots} {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return work()
}
