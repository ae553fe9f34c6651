package audit

import (
	"errors"
	"maps"
	"slices"
	"time"
)

// Anyone can be refused at any rate, so only the first refusals of a minute get a line each.
const (
	refusalsInFull = 60
	floodWindow    = time.Minute
)

// flood counts the refusals of callers whom nobody has identified.
type flood struct {
	window *time.Timer
	seen   int
	counts map[Outcome]int
}

// absorb reports whether the entry was counted instead of being written.
func (l *Log) absorb(e *Entry) bool {
	if e.User != "" || e.Address == "" || e.Outcome != Refused && e.Outcome != Limited {
		return false
	}
	if l.flood.window == nil {
		l.flood.counts = map[Outcome]int{}
		l.flood.window = time.AfterFunc(floodWindow, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			_ = l.writeCounts() // no reply waits on it, and the next call reports a broken log
		})
	}
	l.flood.seen++
	if l.flood.seen <= refusalsInFull {
		return false
	}
	l.flood.counts[e.Outcome]++
	return true
}

func (l *Log) writeCounts() (err error) {
	if l.flood.window != nil {
		l.flood.window.Stop()
	}
	for _, outcome := range slices.Sorted(maps.Keys(l.flood.counts)) {
		err = errors.Join(err, l.write(Entry{Time: time.Now(), Outcome: outcome, Reason: "more anonymous requests in one minute", Count: l.flood.counts[outcome]}))
	}
	l.flood = flood{}
	return err
}
