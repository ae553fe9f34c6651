package local

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// lull is how long no query must have run before a summary is built that nobody waits for.
	lull = 5 * time.Millisecond
	// longestWait bounds how long a summary waits for a lull, and a request for a summary.
	longestWait = 2 * time.Second
)

// buildingSummary admits one build at a time in the process.
var buildingSummary = make(chan struct{}, 1)

// turn is a summary's place in the queue. The mutex of summaries guards it.
type turn struct {
	queued time.Time
	// done is closed when the build has ended.
	done chan struct{}
	// Until due, waiting for the build is likely to be quicker than doing the same work beside it.
	// It is set when the build starts or is first waited for, to patience from then.
	due      time.Time
	patience time.Duration
}

func (t *turn) hurry() {
	if t.due.IsZero() {
		t.due = time.Now().Add(t.patience)
	}
}

// enqueue has a summary built that a request, which took so long, asked for in vain.
func (all *summaries) enqueue(s *summary, took time.Duration) {
	s.turn = &turn{queued: time.Now(), done: make(chan struct{}), patience: min(2*took+lull, longestWait)}
	all.queue = append(all.queue, s)
	if all.working == nil && all.warehouse.begin() {
		all.working = make(chan struct{})
		go all.work(all.warehouse.life)
	}
}

// await brings a summary to the head of the queue, and waits for it while that is likely to pay.
func (all *summaries) await(s *summary) {
	s.hurry()
	left := time.Until(s.due)
	all.mu.Unlock()
	defer all.mu.Lock()
	select {
	case all.hurried <- struct{}{}:
	default:
	}
	select {
	case <-s.done:
	case <-time.After(left):
	}
}

// WaitForSummaries returns when the summaries that closed databases asked for are built or given up.
func (w *Warehouse) WaitForSummaries() {
	w.summaries.mu.Lock()
	working := w.summaries.working
	w.summaries.mu.Unlock()
	if working != nil {
		<-working
	}
}

func (all *summaries) work(ctx context.Context) {
	defer all.warehouse.tasks.Done()
	for s, relation := all.next(ctx); s != nil; s, relation = all.next(ctx) {
		select {
		case buildingSummary <- struct{}{}:
			if err := all.build(ctx, s, relation); err != nil {
				all.warehouse.log.Debug("gave up a summary", "sql", s.sql, "error", err)
			}
			close(s.done)
			all.trim()
			<-buildingSummary
		case <-ctx.Done():
		}
	}
}

// next waits for a summary's turn, and takes it off the queue with a name for it. When there is none, the work ends.
func (all *summaries) next(ctx context.Context) (*summary, string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for {
		all.queue = slices.DeleteFunc(all.queue, func(s *summary) bool {
			return ctx.Err() != nil || all.byKey[s.summaryKey] == nil || all.byKey[s.summaryKey].Value != s
		})
		if len(all.queue) == 0 {
			close(all.working)
			all.working = nil
			return nil, ""
		}
		i := slices.IndexFunc(all.queue, func(s *summary) bool { return !s.due.IsZero() })
		if waited := time.Since(all.queue[0].queued); i >= 0 || waited > longestWait || waited > lull && all.warehouse.isQuiet() {
			s := all.queue[max(i, 0)]
			all.queue = slices.Delete(all.queue, max(i, 0), max(i, 0)+1)
			s.hurry()
			all.serial++
			return s, fmt.Sprintf("cairn_summary_%d.main.summary", all.serial)
		}
		all.mu.Unlock()
		select {
		case <-all.hurried:
		case <-time.After(lull):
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
	return w.queries.Load() == 0 && time.Since(time.Unix(0, w.lastQuery.Load())) > lull
}
