package local

import (
	"cmp"
	"container/list"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"cairn/internal/sqlgen"
)

const (
	// rollupRows is the size past which reading a rollup saves too little.
	rollupRows = 300_000
	// rollupCount bounds the rollups that are remembered, built or not.
	rollupCount = 4096
)

var errTooLarge = errors.New("it is too large")

// rollups keeps the results of SELECTs in the instances' memory, within one budget. Each has a catalog
// of its own, since any change to a catalog has the statements that read it planned anew at every run.
type rollups struct {
	warehouse *Warehouse
	budget    int64

	mu      sync.Mutex
	byKey   map[rollupKey]*list.Element
	recent  list.List // of *rollup, the last used first
	queue   []*rollup
	working chan struct{} // closed when the queue is done; nil while idle
	wake    chan struct{} // wakes the worker
	serial  int
}

type rollupKey struct {
	instance *instance
	sql      string
}

// rollup has a relation once it is built. One that is done and has none was not worth it.
type rollup struct {
	rollupKey
	sizeChecks []string
	relation   string
	bytes      int64
	users      int
	*buildJob  // nil until it is queued
}

func newRollups(w *Warehouse) *rollups {
	return &rollups{warehouse: w, budget: w.pool.half / 4, byKey: map[rollupKey]*list.Element{}, wake: make(chan struct{}, 1)}
}

// hold keeps a rollup from being dropped until it is released, and returns its relation if it has one.
func (all *rollups) hold(in *instance, sql string, sizeChecks func() []string) (*rollup, string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := rollupKey{in, sql}
	element := all.byKey[key]
	if element == nil {
		element = all.recent.PushFront(&rollup{rollupKey: key, sizeChecks: sizeChecks()})
		all.byKey[key] = element
	}
	all.recent.MoveToFront(element)
	s := element.Value.(*rollup)
	s.users++
	if s.buildJob != nil && s.relation == "" {
		all.await(s)
	}
	return s, s.relation
}

// release ends a request's holds, and schedules the rollups that it did not find. took is how long it ran.
func (all *rollups) release(held []*rollup, took time.Duration) {
	if len(held) == 0 {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range held {
		s.users--
		if s.buildJob == nil {
			all.enqueue(s, took)
		}
	}
}

func (all *rollups) build(ctx context.Context, s *rollup, relation string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(all.warehouse.config.Limits.Seconds)*time.Second)
	defer cancel()
	return all.using(s.instance, func(in *instance) error {
		for _, check := range s.sizeChecks {
			if err := in.reader.QueryRowContext(ctx, check).Scan(new(any)); !errors.Is(err, sql.ErrNoRows) {
				return cmp.Or(err, errTooLarge)
			}
		}
		all.warehouse.pool.trim(in)
		defer all.warehouse.pool.trim(in)
		var rows int64
		before, err := in.tableBytes(ctx)
		if err != nil {
			return err
		}
		err = all.warehouse.pool.run(ctx, in, func() error {
			return in.admin.QueryRowContext(ctx, fmt.Sprintf("USE %s; ATTACH IF NOT EXISTS ':memory:' AS %s; CREATE TABLE %s AS FROM query(%s) LIMIT %d",
				readCatalog, catalogOf(relation), relation, sqlgen.DuckDB.Literal(s.sql), rollupRows+1)).Scan(&rows)
		})
		after, unknown := in.tableBytes(ctx)
		if err = errors.Join(err, unknown); err == nil && (rows > rollupRows || after-before > all.budget) {
			err = errTooLarge
		}
		if err != nil {
			return errors.Join(err, in.drop(relation))
		}
		all.mu.Lock()
		defer all.mu.Unlock()
		s.relation, s.bytes = relation, max(0, after-before)
		return nil
	})
}

// trim forgets the rollups of closed instances, and drops the least recently used that do not fit.
func (all *rollups) trim() {
	var dropped []*rollup
	all.mu.Lock()
	var count, bytes int64
	for _, element := range all.byKey { // those in use must stay, so they count first
		if s := element.Value.(*rollup); s.users > 0 {
			count, bytes = count+1, bytes+s.bytes
		}
	}
	for element := all.recent.Front(); element != nil; {
		s, next := element.Value.(*rollup), element.Next()
		switch {
		case s.users > 0:
		case count < rollupCount && bytes+s.bytes <= all.budget && !s.instance.retired.Load():
			count, bytes = count+1, bytes+s.bytes
		default:
			all.recent.Remove(element)
			delete(all.byKey, s.rollupKey)
			dropped = append(dropped, s)
		}
		element = next
	}
	all.mu.Unlock()
	for _, s := range dropped {
		if s.relation != "" {
			_ = all.using(s.instance, func(in *instance) error { return in.drop(s.relation) }) // a closed instance has dropped it
		}
	}
}

// using runs work on an instance, unless it has been retired.
func (all *rollups) using(wanted *instance, work func(*instance) error) error {
	in := all.warehouse.pool.acquire(wanted.id)
	if in != nil {
		defer all.warehouse.pool.release(in)
	}
	if in != wanted {
		return errors.New("its database is closed")
	}
	return work(in)
}

// tableBytes measures all the instance's rollups, in memory or spilled.
func (in *instance) tableBytes(ctx context.Context) (bytes int64, err error) {
	err = in.admin.QueryRowContext(ctx, `SELECT memory_usage_bytes + temporary_storage_bytes
		FROM duckdb_memory() WHERE tag = 'IN_MEMORY_TABLE'`).Scan(&bytes)
	return bytes, err
}

func catalogOf(relation string) string {
	catalog, _, _ := strings.Cut(relation, ".")
	return catalog
}

func (in *instance) drop(relation string) error {
	_, err := in.admin.Exec("DETACH DATABASE IF EXISTS " + catalogOf(relation))
	return err
}
