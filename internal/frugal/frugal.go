// Package frugal keeps the heap small while a large file is loaded.
//
// By default Go lets garbage grow as large as the live data. A load makes much of both, so its peak would be
// twice what it needs. A load's budget is the heap that it should stay within. Near it, garbage is collected sooner.
package frugal

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// minBytes is the size of input from which the memory saved is worth the collector's extra work.
	minBytes = 32 << 20
	// budgetRatio is the budget for each byte of input.
	budgetRatio = 6
	// minPercent is the least garbage, in percent of the live heap, that a load may leave. Less would stall it.
	minPercent = 10
)

// loads counts the large loads that are running, and holds the setting to go back to.
var loads struct {
	sync.Mutex
	count, usualPercent int
}

// Begin paces the garbage collector for an input of some size, until the function that it returns is called.
func Begin(inputBytes int64) (end func()) {
	if inputBytes < minBytes {
		return func() {}
	}
	loads.Lock()
	defer loads.Unlock()
	if loads.count++; loads.count == 1 {
		loads.usualPercent = debug.SetGCPercent(minPercent)
	}
	usual, done := loads.usualPercent, make(chan struct{})
	var pacer sync.WaitGroup
	pacer.Go(func() { pace(budgetRatio*inputBytes, usual, done) })
	return func() {
		close(done)
		pacer.Wait()
		loads.Lock()
		defer loads.Unlock()
		if loads.count--; loads.count == 0 {
			runtime.GC() // or the next collection would wait for twice what the load held at its peak
			debug.SetGCPercent(usual)
		}
	}
}

// pace lets garbage fill what the live heap leaves of the budget. A memory limit would stall a load that needs more.
func pace(budget int64, usualPercent int, done <-chan struct{}) {
	live, last := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 0
	for ticks := time.Tick(20 * time.Millisecond); ; {
		metrics.Read(live)
		room := 100*budget/max(int64(live[0].Value.Uint64()), 1) - 100
		if percent := min(max(int(room), minPercent), usualPercent); percent != last {
			debug.SetGCPercent(percent)
			last = percent
		}
		select {
		case <-done:
			return
		case <-ticks:
		}
	}
}
