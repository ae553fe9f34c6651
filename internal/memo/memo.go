// Package memo remembers computed values, within a bound in bytes.
package memo

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// entryBytes is about what an entry and a short key take. Count a long key in its value's size.
const entryBytes = 300

// Cache drops what was used least recently. It is safe for concurrent use.
type Cache struct {
	mu          sync.Mutex
	entries     map[any]*entry
	recent      list.List // of *entry, the most recent first
	size, limit int
}

type entry struct {
	key      any
	done     chan struct{}
	value    any
	size     int
	computed time.Time
	// place is nil until the value is ready, and stays so when it could not be computed.
	place *list.Element
}

// New returns a cache of at most limit bytes.
func New(limit int) *Cache {
	return &Cache{entries: map[any]*entry{}, limit: limit}
}

// Get returns the value for a key, if it is no older than maxAge, or else computes it.
// Callers that ask at the same time share one computation. Errors are neither kept nor shared,
// since one caller's cancellation is nothing to the others.
// A value of more than half the cache's size is returned, but not kept.
func (c *Cache) Get[K comparable, V any](ctx context.Context, key K, maxAge time.Duration,
	compute func(context.Context) (value V, size int, err error),
) (V, error) {
	value, err := c.get(ctx, key, maxAge, func(ctx context.Context) (any, int, error) { return compute(ctx) })
	typed, _ := value.(V) // after an error there may be none
	return typed, err
}

func (c *Cache) get(ctx context.Context, key any, maxAge time.Duration, compute func(context.Context) (any, int, error)) (any, error) {
	for {
		c.mu.Lock()
		e := c.entries[key]
		if e != nil && e.place != nil && time.Since(e.computed) > maxAge {
			c.drop(e)
			e = nil
		}
		if e == nil {
			e = &entry{key: key, done: make(chan struct{}), computed: time.Now()}
			c.entries[key] = e
			c.mu.Unlock()
			return c.fill(ctx, e, compute)
		}
		if e.place != nil {
			c.recent.MoveToFront(e.place)
			c.mu.Unlock()
			return e.value, nil
		}
		c.mu.Unlock()
		select {
		case <-e.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *Cache) fill(ctx context.Context, e *entry, compute func(context.Context) (any, int, error)) (any, error) {
	keep := false
	defer func() { // also when compute panics
		c.mu.Lock()
		defer c.mu.Unlock()
		close(e.done)
		if !keep {
			delete(c.entries, e.key)
			return
		}
		e.place, c.size = c.recent.PushFront(e), c.size+e.size
		for c.size > c.limit {
			c.drop(c.recent.Back().Value.(*entry))
		}
	}()
	value, size, err := compute(ctx)
	e.value, e.size = value, size+entryBytes
	keep = err == nil && e.size <= c.limit/2
	return value, err
}

// Clear forgets all but the values that are being computed.
func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.recent.Len() > 0 {
		c.drop(c.recent.Back().Value.(*entry))
	}
}

func (c *Cache) drop(e *entry) {
	delete(c.entries, e.key)
	c.recent.Remove(e.place)
	c.size -= e.size
}
