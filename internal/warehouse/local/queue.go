package local

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// idleDelay is how long no query must have run before a rollup is built that nobody waits for.
	idleDelay = 5 * time.Millisecond
	// maxWait bounds how long a rollup waits for an idle moment, and a request for a rollup.
	maxWait = 2 * time.Second
)

// buildingRollup admits one build at a time in the process.
var buildingRollup = make(chan struct{}, 1)

// buildJob is a rollup's place in the queue. The mutex of rollups guards it.
type buildJob struct {
	queued time.Time
	// done is closed when the build has ended.
	done chan struct{}
	// Until due, waiting for the build is likely to be quicker than doing the same work beside it.
	// It is set when the build starts or is first waited for, to waitFor from then.
	due     time.Time
	waitFor time.Duration
}

func (t *buildJob) startDeadline() {
	if t.due.IsZero() {
		t.due = time.Now().Add(t.waitFor)
	}
}

// enqueue schedules a rollup that a request wanted but did not find. took is how long that request ran.
// Later requests wait up to twice as long for the build.
func (all *rollups) enqueue(s *rollup, took time.Duration) {
	s.buildJob = &buildJob{queued: time.Now(), done: make(chan struct{}), waitFor: min(2*took+idleDelay, maxWait)}
	all.queue = append(all.queue, s)
	if all.working == nil && all.warehouse.begin() {
		all.working = make(chan struct{})
		go all.work(all.warehouse.life)
	}
}

// await brings a rollup to the head of the queue, and waits for it while that is likely to pay.
func (all *rollups) await(s *rollup) {
	s.startDeadline()
	left := time.Until(s.due)
	all.mu.Unlock()
	defer all.mu.Lock()
	select {
	case all.wake <- struct{}{}:
	default:
	}
	select {
	case <-s.done:
	case <-time.After(left):
	}
}

// WaitForRollups returns when the rollups that closed databases asked for are built or given up.
func (w *Warehouse) WaitForRollups() {
	w.rollups.mu.Lock()
	working := w.rollups.working
	w.rollups.mu.Unlock()
	if working != nil {
		<-working
	}
}

func (all *rollups) work(ctx context.Context) {
	defer all.warehouse.tasks.Done()
	for s, relation := all.next(ctx); s != nil; s, relation = all.next(ctx) {
		select {
		case buildingRollup <- struct{}{}:
			if err := all.build(ctx, s, relation); err != nil {
				all.warehouse.log.Debug("gave up a rollup", "sql", s.sql, "error", err)
			}
			close(s.done)
			all.trim()
			<-buildingRollup
		case <-ctx.Done():
		}
	}
}

// next waits for a rollup's buildJob, and takes it off the queue with a name for it. When there is none, the work ends.
func (all *rollups) next(ctx context.Context) (*rollup, string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for {
		all.queue = slices.DeleteFunc(all.queue, func(s *rollup) bool {
			return ctx.Err() != nil || all.byKey[s.rollupKey] == nil || all.byKey[s.rollupKey].Value != s
		})
		if len(all.queue) == 0 {
			close(all.working)
			all.working = nil
			return nil, ""
		}
		i := slices.IndexFunc(all.queue, func(s *rollup) bool { return !s.due.IsZero() })
		if waited := time.Since(all.queue[0].queued); i >= 0 || waited > maxWait || waited > idleDelay && all.warehouse.isQuiet() {
			s := all.queue[max(i, 0)]
			all.queue = slices.Delete(all.queue, max(i, 0), max(i, 0)+1)
			s.startDeadline()
			all.serial++
			return s, fmt.Sprintf("cairn_rollup_%d.main.rollup", all.serial)
		}
		all.mu.Unlock()
		select {
		case <-all.wake:
		case <-time.After(idleDelay):
		case <-ctx.Done():
		}
		all.mu.Lock()
	}
}

// querying notes that a query on a role's tables runs until the returned function is called.
func (w *Warehouse) querying() (done func()) {
	w.queries.Add(1)
	return func() {
		w.lastQuery.Store(time.Now().UnixNano())
		w.queries.Add(-1)
	}
}

func (w *Warehouse) isQuiet() bool {
	return w.queries.Load() == 0 && time.Since(time.Unix(0, w.lastQuery.Load())) > idleDelay
}
