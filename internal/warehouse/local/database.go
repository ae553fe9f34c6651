package local

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	engine "github.com/duckdb/duckdb-go/v2"

	"cairn/internal/access"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// database is one request's hold on a role's file. It implements warehouse.DB and warehouse.RollupStore.
type database struct {
	warehouse *Store
	scope     *access.Scope
	opened    time.Time
	closed    sync.Once

	mu       sync.Mutex
	snapshot *snapshot
	// held ends with the instance in use. Any before it turned out to be damaged.
	held    []*instance
	rollups []*rollup
}

// connect takes hold of the scope's instance. Its caller has d to itself.
func (d *database) connect(ctx context.Context) error {
	in, err := d.snapshot.acquire(ctx, d.scope)
	for tries := 0; damaged(err) && tries < 3; tries++ {
		if !errors.Is(err, errChanged) { // otherwise only its links are void, and its role files may still answer
			d.snapshot.discard()
		}
		var fresh *snapshot
		if fresh, err = d.snapshot.replace(ctx); err == nil {
			d.snapshot = fresh
			in, err = fresh.acquire(ctx, d.scope)
		}
	}
	if errors.Is(err, errChanged) {
		return warehouse.ErrNotReady
	} else if err == nil {
		d.held = append(d.held, in)
	}
	return err
}

func (d *database) instance() *instance {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.held[len(d.held)-1]
}

func (d *database) isMacro(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.snapshot.isMacro(name)
}

// repair has a damaged file built again, and moves on to the new one.
func (d *database) repair(ctx context.Context, broken *instance, cause error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.warehouse.log.Warn("rebuilding a damaged copy", "file", broken.path, "error", cause)
	d.warehouse.pool.retire(func(in *instance) bool {
		if in == broken { // only the first request to notice finds it, so a new file is never removed
			_ = os.Remove(in.path)
		}
		return in == broken
	})
	if err := d.connect(ctx); err != nil {
		return errors.New("cannot rebuild a damaged copy: " + err.Error()) // not a problem that a caller may read
	}
	return nil
}

func (d *database) ID() string                        { return d.instance().id }
func (d *database) Relation(table schema.Name) string { return sqlgen.DuckDB.Table(table) }

// DataVersion is constant, since a copy never changes.
func (d *database) DataVersion(context.Context) (string, error) { return "", nil }

func (d *database) Query(ctx context.Context, sql string, limit int) (*warehouse.Rows, error) {
	return d.read(ctx, func(in *instance) (result *warehouse.Rows, err error) {
		err = d.warehouse.pool.run(ctx, in, func() error {
			rows, err := in.reader.QueryContext(ctx, sql)
			if err == nil {
				result, err = d.reader().Read(rows, limit)
			}
			return err
		})
		return result, err
	})
}

func (d *database) QueryRollups(ctx context.Context, sql string, params []any, limit int, literal func() string) (*warehouse.Rows, error) {
	rows, err := d.instance().small.query(ctx, sql, params)
	if err == nil {
		var result *warehouse.Rows
		if result, err = d.reader().Read(rows, limit); err == nil {
			return result, nil
		}
	}
	d.warehouse.log.Debug("a query on rollups needs the whole engine", "sql", sql, "error", err)
	return d.Query(ctx, literal(), limit)
}

// Trim gives the engine's free memory back to the system.
func (d *database) Trim() { d.warehouse.pool.trim(d.instance()) }

func (d *database) reader() warehouse.Reader {
	return warehouse.Reader{Zone: d.warehouse.config.Metrics.Location, Convert: convert}
}

// read runs a query, again after a repair if the file is damaged.
func (d *database) read(ctx context.Context, run func(*instance) (*warehouse.Rows, error)) (result *warehouse.Rows, err error) {
	defer d.warehouse.querying()()
	in := d.instance()
	if result, err = run(in); damaged(err) {
		if err = d.repair(ctx, in, err); err == nil {
			result, err = run(d.instance())
		}
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case failed(err, engine.ErrorTypeOutOfMemory):
		return nil, problem.Errorf("the query needs more memory than this server allows; ask for fewer groups or a shorter period")
	}
	return result, err
}

func (d *database) Rollup(sql string, sizeChecks func() []string) (string, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s, relation := d.warehouse.rollups.hold(d.held[len(d.held)-1], sql, sizeChecks)
	d.rollups = append(d.rollups, s)
	return relation, relation != ""
}

func (d *database) Close() {
	d.closed.Do(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.warehouse.rollups.release(d.rollups, time.Since(d.opened))
		for _, in := range d.held {
			d.warehouse.pool.release(in)
		}
	})
}
