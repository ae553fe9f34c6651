package audit

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"
)

// No rate limit bounds refusals, so only a caller's first ones in each window get a line each.
const (
	maxRefusalLines = 60
	floodWindow     = time.Minute
)

// flood counts the refusals of one window. Callers with no name count as one, since addresses are cheap.
type flood struct {
	window  *time.Timer
	written map[string]int // by user
	counted map[refusals]int
}

// refusals is what one counting line stands for.
type refusals struct {
	user    string
	outcome Outcome
}

// absorb reports whether the entry was counted instead of being written.
func (l *Log) absorb(e *Entry) bool {
	if e.Outcome != Refused && e.Outcome != Limited {
		return false
	}
	if l.flood.window == nil {
		l.flood.written, l.flood.counted = map[string]int{}, map[refusals]int{}
		l.flood.window = time.AfterFunc(floodWindow, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			_ = l.writeCounts() // no reply waits on it, and the next call reports a broken log
		})
	}
	if l.flood.written[e.User] < maxRefusalLines {
		l.flood.written[e.User]++
		return false
	}
	l.flood.counted[refusals{e.User, e.Outcome}]++
	return true
}

// writeCounts ends the window.
func (l *Log) writeCounts() (err error) {
	if l.flood.window != nil {
		l.flood.window.Stop()
	}
	byUser := func(a, b refusals) int { return cmp.Or(cmp.Compare(a.user, b.user), cmp.Compare(a.outcome, b.outcome)) }
	for _, r := range slices.SortedFunc(maps.Keys(l.flood.counted), byUser) {
		err = errors.Join(err, l.write(Entry{
			Time: time.Now(), User: r.user, Outcome: r.outcome, Reason: "more in one minute", Count: l.flood.counted[r],
		}))
	}
	l.flood = flood{}
	return err
}
