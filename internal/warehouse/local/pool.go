package local

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	engine "github.com/duckdb/duckdb-go/v2"
	"golang.org/x/sync/semaphore"

	"cairn/internal/config"
	"cairn/internal/watch"
)

// lockDown leaves an instance no way to another file, and no setting to change but its memory and its optimizer.
const lockDown = `SET enable_external_access = false; SET allowed_configs = ['memory_limit', 'enable_optimizer']; SET lock_configuration = true`

// minShare is the least memory in which an instance is worth keeping open.
const minShare = 16 << 20

// instance is an engine with one role's file attached, read-only.
type instance struct {
	id, path string
	// reader runs SELECTs, and admin runs Cairn's own upkeep.
	reader, admin *sql.DB
	small         smallQueries
	// retired is true once the instance has left the pool.
	retired atomic.Bool

	// The pool's mutex guards the rest.
	users    int
	lastUsed time.Time
	memory   int64
	// borrowing is true while the instance has the pool's reserve.
	borrowing bool
}

// pool bounds the open instances, and their memory as a total. They share half of it equally.
// The other half is a reserve, lent to one at a time: a build, or a query that its share could not hold.
type pool struct {
	config  *config.Config
	half    int64
	reserve *semaphore.Weighted
	ahead   atomic.Pointer[starting]
	idle    idleWorkers

	mu        sync.Mutex
	instances map[string]*instance
}

func newPool(c *config.Config) *pool {
	return &pool{config: c, half: int64(c.Limits.MemoryMB) << 19, reserve: semaphore.NewWeighted(1), instances: map[string]*instance{}}
}

// acquire returns an open instance, which stays open until it is released, or else nil.
func (p *pool) acquire(id string) *instance {
	p.mu.Lock()
	defer p.mu.Unlock()
	in := p.instances[id]
	if in != nil {
		in.users++
		in.lastUsed = time.Now()
	}
	return in
}

func (p *pool) release(in *instance) {
	p.mu.Lock()
	in.users--
	last := in.users == 0 && in.retired.Load()
	p.mu.Unlock()
	if last {
		p.close(in)
	}
}

// open adds an instance for a file, in place of the least recently used if there are too many.
func (p *pool) open(id, path string) error {
	if in := p.acquire(id); in != nil {
		p.release(in)
		return nil
	}
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	admin, connector, err := p.start(path + ".spill" + rand.Text())
	if err != nil {
		return err
	}
	if _, err := admin.Exec(attachCopy(path) + lockDown); err != nil {
		return errors.Join(errDamaged, err, admin.Close())
	}
	in := &instance{id: id, path: path, admin: admin, reader: sql.OpenDB(selectConnector{connector}), memory: p.half, lastUsed: time.Now()}
	in.small = smallQueries{db: sql.OpenDB(literalConnector{selectConnector{connector}}), prepared: map[string]*sql.Stmt{}}
	in.reader.SetMaxIdleConns(p.config.Limits.ConcurrentQueries)
	in.small.db.SetMaxIdleConns(p.config.Limits.ConcurrentQueries)

	p.mu.Lock()
	others := slices.SortedFunc(maps.Values(p.instances), func(a, b *instance) int { return a.lastUsed.Compare(b.lastUsed) })
	p.instances[id] = in
	p.mu.Unlock()
	surplus := others[:max(0, len(others)+1-max(2, int(p.half/minShare)))]
	p.retire(func(in *instance) bool { return slices.Contains(surplus, in) })
	return nil
}

// retire takes the chosen instances out of the pool. Each closes when its last user is done.
func (p *pool) retire(chosen func(*instance) bool) {
	var idle []*instance
	p.mu.Lock()
	for id, in := range p.instances {
		if chosen(in) {
			in.retired.Store(true)
			delete(p.instances, id)
			if in.users == 0 {
				idle = append(idle, in)
			}
		}
	}
	for _, in := range p.instances {
		p.allot(in)
	}
	p.mu.Unlock()
	for _, in := range idle {
		p.close(in)
	}
}

// retireDeleted lets go of deleted files, whose disk space is not free while they are open.
func (p *pool) retireDeleted() {
	p.retire(func(in *instance) bool { return !watch.StampOf(in.path).Exists() })
}

// allot sets an instance's memory limit to its due. A running query can keep the limit from
// falling; then the instance's next query tries again.
func (p *pool) allot(in *instance) {
	due := p.half / int64(max(1, len(p.instances)))
	if in.borrowing {
		due += p.half
	}
	if due != in.memory {
		if _, err := in.admin.Exec(fmt.Sprintf("SET memory_limit = '%dB'", due)); err == nil {
			in.memory = due
		}
	}
}

// trim sets an instance's memory limit anew, at which DuckDB has its allocator return what is free.
func (p *pool) trim(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	in.memory = 0
	p.allot(in)
}

// run runs a query on an instance, and again with the reserve if it runs out of memory.
func (p *pool) run(ctx context.Context, in *instance, query func() error) error {
	adjust := func(change func()) {
		p.mu.Lock()
		defer p.mu.Unlock()
		change()
		p.allot(in)
	}
	adjust(func() {})
	if err := query(); !failed(err, engine.ErrorTypeOutOfMemory) {
		return err
	}
	if err := p.reserve.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.reserve.Release(1)
	adjust(func() { in.borrowing = true })
	defer adjust(func() { in.borrowing = false })
	return query()
}

func (p *pool) close(in *instance) {
	p.idle.stop(in)
	in.reader.Close()
	in.small.db.Close()
	in.admin.Close()
}
