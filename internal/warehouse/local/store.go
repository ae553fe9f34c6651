// Package local is the store that runs queries in the embedded DuckDB, on copies of any source.
//
// DuckDB has no grants, so each role reads a file of its own. A snapshot is a private copy of the tables
// in use, with a manifest that says what it holds and when it was taken. A role file holds one scope's rows
// and columns of a snapshot, and never changes. An instance is an engine with one role file open. A rule
// table is a table that only row conditions read; when a snapshot's may be out of date, a small second
// snapshot holds a newer one.
package local

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// Store copies a source, and gives each role a database. It implements warehouse.Store and warehouse.Copier.
type Store struct {
	source  warehouse.Source
	config  *config.Config
	log     *slog.Logger
	folder  folder
	pool    *pool
	rollups *rollups
	now     func() time.Time
	// maxWait is how long a call waits for a new snapshot when the last one could answer.
	maxWait time.Duration

	// data follows the tables in use, and rules the rule tables alone.
	data, rules series
	// queries counts those that are running, and lastQuery is when one last ended.
	queries, lastQuery atomic.Int64

	// Work that outlives a request runs under life, and Close waits for it.
	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup
	mu    sync.Mutex // guards jobs, and orders the start of a task against Close
	jobs  map[string]*job
}

// Warehouse is the name by which the rollups know their store.
type Warehouse = Store

// New returns a store whose copies of a source live under stateDir. It does no I/O, and closes the source with itself.
func New(source warehouse.Source, c *config.Config, stateDir string, log *slog.Logger) *Store {
	w := &Store{
		source: source, config: c, log: log, now: time.Now, maxWait: 5 * time.Second, pool: newPool(c),
		folder: folder{dir: filepath.Join(stateDir, "copies"), maxBytes: int64(c.Limits.DiskMB) << 20},
		jobs:   map[string]*job{},
	}
	w.data.lifetime = time.Duration(c.Limits.CopyMinutes) * time.Minute
	w.rules.lifetime, w.rules.isRules = w.data.lifetime, true
	if source.IsRemote() {
		w.rules.lifetime = maxRuleAge
	}
	w.life, w.end = context.WithCancel(context.Background())
	w.rollups = newRollups(w)
	return w
}

// Dialect returns DuckDB's dialect.
func (w *Store) Dialect() *sqlgen.Dialect { return sqlgen.DuckDB }

// Traits returns none, as a copy never changes.
func (w *Store) Traits() warehouse.Traits { return warehouse.Traits{} }

// Current returns a snapshot of the source. While nothing changes it only stats files.
func (w *Store) Current(ctx context.Context, usage *schema.Usage) (warehouse.Version, error) {
	if usage == nil {
		usage = &schema.Usage{}
	}
	s, err := w.follow(ctx, &w.data, usage)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// WaitLonger implements warehouse.Copier.
func (w *Store) WaitLonger() {
	w.maxWait = max(w.maxWait, time.Duration(w.config.Limits.Seconds)*time.Second/2)
}

// IsReady implements warehouse.Copier.
func (w *Store) IsReady(usage *schema.Usage) bool {
	if !w.source.IsRemote() {
		return true
	}
	s := w.last(&w.data, usage)
	return s != nil && !s.isDue(w.data.lifetime) && (len(usage.RuleTables) == 0 || !s.isDue(maxRuleAge))
}

// CopiedAt returns when the source was as the snapshot in use has it. It is zero before the first call.
func (w *Store) CopiedAt() time.Time {
	if s := w.data.latest.Load(); s != nil {
		return s.CopiedAt
	}
	return time.Time{}
}

// Close stops any build, and closes each database once its requests have ended.
func (w *Store) Close() error {
	w.mu.Lock()
	w.end()
	w.mu.Unlock()
	w.tasks.Wait()
	w.pool.dropAhead()
	w.pool.retire(func(*instance) bool { return true })
	return w.source.Close()
}

// job is work that all who need it at one time share. It goes on when they give up, or a copy that
// takes longer than a call may would never be finished.
type job struct {
	started time.Time
	done    chan struct{}

	// The work sets these. Others read them once done is closed.
	err error
	// file is the role file that was opened.
	file string
	// retryAt is the time until which a failure stands, so that no call makes the same attempt again.
	retryAt time.Time
}

// start returns the job of this key that is running or has just failed, or else starts one.
func (w *Store) start(key string, work func(context.Context, *job) error) *job {
	w.mu.Lock()
	defer w.mu.Unlock()
	if j := w.jobs[key]; j != nil && (!j.isDone() || j.stands(w.now())) {
		return j
	}
	j := &job{started: time.Now(), done: make(chan struct{})}
	if w.life.Err() != nil {
		j.err = errors.New("the warehouse is closed")
		close(j.done)
		return j
	}
	w.jobs[key] = j
	w.tasks.Go(func() {
		j.err = w.explainFullDisk(work(w.life, j))
		w.mu.Lock()
		defer w.mu.Unlock()
		if j.retryAt.IsZero() {
			delete(w.jobs, key)
		}
		close(j.done)
	})
	return j
}

func (j *job) isDone() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// stands reports whether a failure is too recent to try again. It is not if the clock was put back.
func (j *job) stands(now time.Time) bool {
	return now.Before(j.retryAt) && j.retryAt.Sub(now) <= remoteRetry
}

// wait returns the job's error, or the context's.
func (j *job) wait(ctx context.Context) error {
	select {
	case <-j.done:
	case <-ctx.Done():
		if !j.isDone() {
			return ctx.Err()
		}
	}
	return j.err
}

func (w *Store) explainFullDisk(err error) error {
	if diskFull(err) {
		return problem.Place{File: w.folder.dir}.Errorf("the disk is full; " +
			"free some space, or set CAIRN_STATE_DIR to a folder on another disk")
	}
	return err
}

// begin counts a task that Close must wait for, unless the store is closed already.
func (w *Store) begin() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.life.Err() != nil {
		return false
	}
	w.tasks.Add(1)
	return true
}
