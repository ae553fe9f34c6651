// Package frugal keeps the heap small while a large file is loaded.
//
// By default Go lets garbage grow as large as the live data. A load makes much of both, so its peak
// would be twice what it needs.
package frugal

import (
	"runtime/debug"
	"sync"
)

const (
	// minBytes is the size of input from which the memory saved is worth the collector's extra work.
	minBytes = 32 << 20
	// gcPercent is how much garbage a load may leave, in percent of the live heap.
	gcPercent = 15
)

// loads counts the large loads that are running, and holds the setting to go back to.
var loads struct {
	sync.Mutex
	count, usualPercent int
}

// Begin has garbage collected sooner, if the input is large, until the function that it returns is called.
func Begin(inputBytes int64) (end func()) {
	if inputBytes < minBytes {
		return func() {}
	}
	loads.Lock()
	defer loads.Unlock()
	if loads.count++; loads.count == 1 {
		loads.usualPercent = debug.SetGCPercent(gcPercent)
	}
	return func() {
		loads.Lock()
		defer loads.Unlock()
		if loads.count--; loads.count == 0 {
			debug.SetGCPercent(loads.usualPercent)
		}
	}
}
