package local

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	engine "github.com/duckdb/duckdb-go/v2"

	"cairn/internal/problem"
	"cairn/internal/warehouse"
	"cairn/internal/worker"
)

// A caller's own SQL runs in a worker process. DuckDB does not count a value against its memory limit while it
// computes that value, so only a limit on the whole process can hold it.
const (
	// workerOverhead is what a worker may use besides its engine's limit: the engine itself, and a result.
	workerOverhead = 96 << 20
	// Starting a worker takes longer than most queries, so a few wait for the next query on their file.
	maxIdleWorkers = 4
	maxWorkerIdle  = 5 * time.Minute
)

func init() { worker.Serve(new(sqlWorker).answer) }

// registerValues tells gob the types of a result's values that it does not know.
var registerValues = sync.OnceFunc(func() {
	gob.Register(json.Number(""))
	gob.Register(time.Time{})
})

// workerRequest is one query. All but SQL and Limit are the same for every request to one worker.
type workerRequest struct {
	// Options opens the engine, and Spill is its folder for what does not fit in memory.
	Options, Path, Zone string
	Spill               string
	SpillKB             int
	SQL                 string
	Limit               int
}

// workerReply has the rows or, in a form that gob can carry, an error.
type workerReply struct {
	Rows     *warehouse.Rows
	Engine   *engine.Error
	Problems problem.List
	Damaged  bool
	Other    string
}

// sqlWorker is the worker's side: one engine, with one role's file attached.
type sqlWorker struct {
	reader *sql.DB
	zone   *time.Location
}

func (w *sqlWorker) answer(request workerRequest) (reply workerReply) {
	registerValues()
	var err error
	reply.Rows, err = w.query(request)
	reply.Damaged = errors.Is(err, errDamaged)
	if err != nil && !errors.As(err, &reply.Engine) && !errors.As(err, &reply.Problems) {
		reply.Other = err.Error()
	}
	return reply
}

func (w *sqlWorker) query(request workerRequest) (*warehouse.Rows, error) {
	if w.reader == nil {
		if err := w.open(request); err != nil {
			return nil, err
		}
	}
	rows, err := w.reader.Query(request.SQL)
	if err != nil {
		return nil, err
	}
	return warehouse.Reader{Zone: w.zone, Convert: convert, MaxBytes: warehouse.GuardedBytes}.Read(rows, request.Limit)
}

func (w *sqlWorker) open(request workerRequest) (err error) {
	if w.zone, err = time.LoadLocation(request.Zone); err != nil {
		return err
	}
	connector, err := engine.NewConnector(request.Options, nil)
	if err != nil {
		return err
	}
	admin := sql.OpenDB(connector)
	if _, err := admin.Exec(engineSettings(request.Spill, request.SpillKB, request.Zone)); err != nil {
		return err
	}
	if _, err := admin.Exec(attachCopy(request.Path) + lockDown); err != nil {
		return errors.Join(errDamaged, err)
	}
	w.reader = sql.OpenDB(selectConnector{connector})
	return nil
}

func (r workerReply) err() error {
	switch {
	case r.Damaged:
		return fmt.Errorf("%w: a worker cannot open it", errDamaged)
	case r.Engine != nil:
		return r.Engine
	case r.Problems != nil:
		return r.Problems
	case r.Other != "":
		return errors.New(r.Other)
	}
	return nil
}

// runUntrusted runs a caller's SQL on an instance's file, in a worker. The first try has a share of memory that
// every call could have at once, and does not spill. A query that needs more runs again with the pool's reserve.
func (p *pool) runUntrusted(ctx context.Context, in *instance, query string, limit int) (*warehouse.Rows, error) {
	request := workerRequest{Path: in.path, Zone: p.config.Metrics.TimeZone, SQL: query, Limit: limit}
	share := max(minShare, p.half/int64(p.config.Limits.ConcurrentQueries))
	rows, process, err := p.callWorker(ctx, p.idle.take(in), share, request)
	if !failed(err, engine.ErrorTypeOutOfMemory) && !damaged(err) {
		p.idle.put(in, process)
		return rows, err
	}
	if stopWorker(process); damaged(err) {
		return nil, err
	}
	if err := p.reserve.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.reserve.Release(1)
	request.Spill, request.SpillKB = in.path+".spill"+rand.Text(), p.spillKB()
	defer os.RemoveAll(request.Spill)
	rows, process, err = p.callWorker(ctx, nil, share+p.half, request)
	stopWorker(process)
	return rows, err
}

// callWorker sends a request to a worker, which it starts if process is nil. It returns the worker if that still runs.
func (p *pool) callWorker(
	ctx context.Context, process *worker.Process, memory int64, request workerRequest,
) (_ *warehouse.Rows, _ *worker.Process, err error) {
	registerValues()
	if process == nil {
		if process, err = worker.Start(memory + workerOverhead); err != nil {
			return nil, nil, err
		}
	}
	threads := min(int64(threads(p.config)), memory/minShare)
	request.Options = fmt.Sprintf("%s&threads=%d&memory_limit=%dB", options, threads, memory)
	reply, err := process.Call[workerReply](ctx, request)
	if errors.Is(err, worker.ErrMemory) {
		return nil, nil, &engine.Error{Type: engine.ErrorTypeOutOfMemory, Msg: err.Error()}
	} else if err != nil {
		return nil, nil, err
	}
	return reply.Rows, process, reply.err()
}

func stopWorker(process *worker.Process) {
	if process != nil {
		process.Stop()
	}
}

// idleWorkers holds the workers that wait for another query. Each serves only the instance that it first served.
type idleWorkers struct {
	mu  sync.Mutex
	all []*idleWorker // the oldest first
}

type idleWorker struct {
	in      *instance
	process *worker.Process
	expiry  *time.Timer
}

// take returns nil if no worker waits for the instance.
func (w *idleWorkers) take(in *instance) *worker.Process {
	return w.remove(func(idle *idleWorker) bool { return idle.in == in })
}

// put keeps a worker, which may be nil, in place of the oldest if there are too many.
func (w *idleWorkers) put(in *instance, process *worker.Process) {
	if process == nil {
		return
	}
	idle := &idleWorker{in: in, process: process}
	w.mu.Lock()
	idle.expiry = time.AfterFunc(maxWorkerIdle, func() {
		stopWorker(w.remove(func(other *idleWorker) bool { return other == idle }))
	})
	w.all = append(w.all, idle)
	w.mu.Unlock()
	stopWorker(w.remove(func(*idleWorker) bool { return len(w.all) > maxIdleWorkers }))
}

// stop ends the workers of an instance that closes.
func (w *idleWorkers) stop(in *instance) {
	for process := w.take(in); process != nil; process = w.take(in) {
		process.Stop()
	}
}

// remove takes out the oldest worker that is chosen, or returns nil.
func (w *idleWorkers) remove(chosen func(*idleWorker) bool) *worker.Process {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.all, chosen)
	if i < 0 {
		return nil
	}
	idle := w.all[i]
	idle.expiry.Stop()
	w.all = slices.Delete(w.all, i, i+1)
	return idle.process
}
