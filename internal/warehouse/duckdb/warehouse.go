// Package duckdb is the embedded engine. DuckDB has no grants, so each role reads a file of its own:
// the source is copied once per version into a snapshot, and role files are cut from the snapshot.
package duckdb

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// format changes whenever this package would build another copy from the same source.
const format = 3

// Warehouse is a folder of table files or a DuckDB file.
type Warehouse struct {
	config    *config.Config
	log       *slog.Logger
	store     store
	pool      *pool
	summaries *summaries
	now       func() time.Time

	latest  atomic.Pointer[snapshot]
	flights singleflight.Group
	// queries counts those that are running, and lastQuery is when one last ended.
	queries, lastQuery atomic.Int64

	// Work that outlives a request runs under life, and Close waits for it.
	life  context.Context
	end   context.CancelFunc
	mu    sync.Mutex // orders the start of a task against Close
	tasks sync.WaitGroup
}

// New returns the project's warehouse, whose copies live under stateDir. It does no I/O.
func New(c *config.Config, stateDir string, log *slog.Logger) *Warehouse {
	w := &Warehouse{
		config: c, log: log, now: time.Now, pool: newPool(c),
		store: store{filepath.Join(stateDir, "copies"), int64(c.Limits.DiskMB) << 20},
	}
	w.life, w.end = context.WithCancel(context.Background())
	w.summaries = newSummaries(w)
	return w
}

// Dialect returns DuckDB's dialect.
func (w *Warehouse) Dialect() *sqlgen.Dialect { return sqlgen.DuckDB }

// Traits returns none, as a copy never changes.
func (w *Warehouse) Traits() warehouse.Traits { return warehouse.Traits{} }

// Close stops any build, and closes each database once its requests have ended.
func (w *Warehouse) Close() error {
	w.mu.Lock()
	w.end()
	w.mu.Unlock()
	w.tasks.Wait()
	w.pool.dropAhead()
	w.pool.retire(func(*instance) bool { return true })
	return nil
}

// Current returns a snapshot of the source as it is now. While nothing changes it only stats files.
func (w *Warehouse) Current(ctx context.Context, usage *schema.Usage) (warehouse.Version, error) {
	inUse := usage.Patterns()
	s := w.latest.Load()
	if s != nil && s.goodAt(w.now()) && slices.Equal(s.survey.inUse, inUse) && s.survey.holds() {
		return s, nil
	}
	return w.refresh(ctx, inUse)
}

func (w *Warehouse) refresh(ctx context.Context, inUse []schema.Name) (warehouse.Version, error) {
	c := w.config
	patterns := map[string]bool{} // a set, as their order and repeats mean nothing
	for _, name := range inUse {
		patterns[sqlgen.DuckDB.Table(name)] = true
	}
	family := digest(format, c.Warehouse.Files, c.Warehouse.Path, c.Warehouse.Reading, c.Metrics.TimeZone, c.Limits.CopyMinutes, patterns)
	for range 3 {
		survey, err := takeSurvey(c.Warehouse, inUse)
		if err != nil {
			return nil, err
		}
		s := w.find(family, survey)
		if s == nil || s.label.version != survey.version {
			// Only callers who saw the same version share a build, so that none gets older data than it saw.
			err = w.once(ctx, family+survey.version, func(ctx context.Context) error { return w.takeSnapshot(ctx, family, survey) })
			s = w.find(family, survey)
		}
		switch {
		case errors.Is(err, errHeld) && s != nil:
			s.note = fmt.Sprintf("The warehouse is being written to, so this answer comes from a copy made at %s.",
				s.label.expires.Add(-w.lifetime()).In(c.Metrics.Location).Format("2006-01-02 15:04:05 MST"))
			s.goodUntil = w.now().Add(min(time.Second, s.label.expires.Sub(w.now())))
		case errors.Is(err, errHeld):
			return nil, problem.Place{File: c.Warehouse.Path}.Errorf("%v, and there is no recent copy; try again when it has finished", err)
		case err != nil:
			return nil, err
		case s == nil || s.label.version != survey.version:
			continue
		}
		w.latest.Store(s)
		w.pool.retireDeleted()
		return s, nil
	}
	return nil, problem.Errorf("the warehouse changed each time that it was read; try again when its load has finished")
}

func (w *Warehouse) lifetime() time.Duration {
	return time.Duration(w.config.Limits.CopyMinutes) * time.Minute
}

// find returns the family's snapshot, of whatever version, unless it has expired.
func (w *Warehouse) find(family string, survey *survey) *snapshot {
	for _, l := range w.store.labels() {
		s := &snapshot{warehouse: w, label: l, name: l.String(), survey: survey, goodUntil: l.expires}
		if l.family != family || !s.goodAt(w.now()) {
			continue
		}
		var c contents
		if text, err := os.ReadFile(w.store.path(l, schemaFile)); err == nil && json.Unmarshal(text, &c) == nil {
			s.schema, s.hasClone = schema.NewSchema(c.Tables), c.HasClone
			return s
		}
	}
	return nil
}

// takeSnapshot publishes the surveyed version in place of the family's others. If the source
// changes meanwhile, it publishes nothing.
func (w *Warehouse) takeSnapshot(ctx context.Context, family string, survey *survey) error {
	return w.store.exclusively(ctx, family, func(work string) error {
		if s := w.find(family, survey); s != nil && s.label.version == survey.version {
			return nil // another process was first
		}
		draft := filepath.Join(work, "snapshot")
		if err := os.Mkdir(draft, 0o700); err != nil {
			return err
		}
		var c contents
		err := w.write(ctx, filepath.Join(draft, wholeFile), func(db *sql.DB) (err error) {
			c, err = w.copySource(ctx, db, survey, draft)
			return err
		})
		if !errors.Is(err, errHeld) && survey.isOutdated(w.config.Warehouse) {
			return nil
		}
		if err != nil {
			return err
		}
		return w.publish(draft, c, label{family, survey.version, w.now().Add(w.lifetime())})
	})
}

func (w *Warehouse) publish(draft string, c contents, l label) error {
	schema, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(draft, schemaFile), schema, 0o600); err != nil {
		return err
	}
	for _, older := range w.store.labels() {
		if older.family == l.family {
			w.store.remove(older)
		}
	}
	if err := w.store.makeRoom(sizeOf(filepath.Join(draft, wholeFile))+sizeOf(filepath.Join(draft, cloneFile)), l); err != nil {
		return err
	}
	return os.Rename(draft, w.store.path(l, ""))
}

// once runs work for all who ask with one key at one time. The work goes on when they give up,
// or a copy that takes longer than a call may would never be finished.
func (w *Warehouse) once(ctx context.Context, key string, work func(context.Context) error) error {
	done := w.flights.DoChan(key, func() (any, error) {
		if !w.begin() {
			return nil, errors.New("the warehouse is closed")
		}
		defer w.tasks.Done()
		err := work(w.life)
		if diskFull(err) {
			err = problem.Place{File: w.store.dir}.Errorf("the disk is full; free some space, or set CAIRN_STATE_DIR to a folder on another disk")
		}
		return nil, err
	})
	select {
	case result := <-done:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// begin counts a task that Close must wait for, unless the warehouse is closed already.
func (w *Warehouse) begin() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.life.Err() != nil {
		return false
	}
	w.tasks.Add(1)
	return true
}
