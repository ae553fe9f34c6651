package metrics

import (
	"maps"
	"slices"
	"sync"
	"time"

	"cairn/internal/metrics/plan"
	"cairn/internal/sqlgen"
)

// This file declines a caller who keeps probing. The blur hides one subtraction, but the mean of many would not be
// hidden. Two cells of one measure are near when they come from different requests and differ by a person or two.
// That is judged from who is in them, so it does not matter how either request was spelled.

const (
	// maxNearBuckets is the most buckets of people in which two near cells differ.
	maxNearBuckets = 2
	// In one probingWindow a caller gets maxSameDifference near cells that single out the same people,
	// and maxNearAnswers answers whose new cells are mostly near ones.
	maxSameDifference = 3
	maxNearAnswers    = 30
	probingWindow     = time.Hour
	probingPause      = 15 * time.Minute
	// maxRememberedCells bounds the fingerprints of all callers together, at about 300 bytes each.
	maxRememberedCells = 100_000
)

const probingReason = "declined for 15 minutes: several of your requests cover nearly the same people, and their " +
	"differences could give away one person's value. After that, ask about groups that differ by more than a few people."

// fingerprint stands for who adds what to one cell. See plan.Census.
type fingerprint struct {
	measure, request sqlgen.Key
	buckets          [plan.CensusBuckets]int64
}

// bands divides the buckets into more parts than near cells can differ in, so near cells share one.
func (f *fingerprint) bands() (bands []sqlgen.Key) {
	var sums [maxNearBuckets + 1]int64
	for i, hashes := range f.buckets {
		sums[i%len(sums)] += hashes
	}
	for _, sum := range sums {
		if sum != 0 {
			bands = append(bands, f.measure+sqlgen.Key(sum))
		}
	}
	return bands
}

// differences gives a number for each bucket that differs. It is the same whenever the same people make the difference.
func (f *fingerprint) differences(other *fingerprint) (differences []int64) {
	for i := range f.buckets {
		if d := f.buckets[i] - other.buckets[i]; d != 0 {
			differences = append(differences, max(d, -d))
		}
	}
	return differences
}

// history is what one caller was answered in the current window.
type history struct {
	ends, pausedUntil time.Time
	cells             map[sqlgen.Key][]*fingerprint // by band
	cellCount         int
	differences       map[int64]int
	nearAnswers       int
}

// probingGuard holds the history of each caller.
type probingGuard struct {
	mutex   sync.Mutex
	callers map[string]*history
}

// admit reports whether a caller may have an answer that was computed from these cells.
func (g *probingGuard) admit(caller string, cells []fingerprint, now time.Time) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	h := g.historyOf(caller, now)
	if now.Before(h.pausedUntil) {
		return false
	}
	if !h.add(cells) {
		h.pausedUntil = now.Add(probingPause)
		return false
	}
	return true
}

// historyOf also forgets the windows that have ended, and the cells of the largest history when there are too many.
func (g *probingGuard) historyOf(caller string, now time.Time) *history {
	maps.DeleteFunc(g.callers, func(_ string, h *history) bool { return now.After(h.ends) && now.After(h.pausedUntil) })
	if g.callers == nil {
		g.callers = map[string]*history{}
	}
	if g.callers[caller] == nil {
		g.callers[caller] = &history{
			ends: now.Add(probingWindow), cells: map[sqlgen.Key][]*fingerprint{}, differences: map[int64]int{},
		}
	}
	total, largest := 0, g.callers[caller]
	for _, h := range g.callers {
		if total += h.cellCount; h.cellCount > largest.cellCount {
			largest = h
		}
	}
	if total > maxRememberedCells {
		largest.cells, largest.cellCount = map[sqlgen.Key][]*fingerprint{}, 0
	}
	return g.callers[caller]
}

// add remembers an answer's cells. It stops, and returns false, at the first that is one too many.
func (h *history) add(cells []fingerprint) bool {
	added, near := 0, 0
	for _, cell := range cells {
		differences, isKnown := h.compare(&cell)
		if isKnown {
			continue
		}
		if slices.ContainsFunc(differences, func(d int64) bool { return h.differences[d] >= maxSameDifference }) ||
			differences != nil && h.nearAnswers >= maxNearAnswers {
			return false
		}
		for _, d := range differences {
			h.differences[d]++
		}
		for _, band := range cell.bands() {
			h.cells[band] = append(h.cells[band], &cell)
		}
		h.cellCount++
		if added++; differences != nil {
			near++
		}
	}
	if 2*near > added {
		h.nearAnswers++
	}
	return true
}

// compare gives the distinct differences between a cell and those near it, unless the cell itself is known.
func (h *history) compare(cell *fingerprint) (differences []int64, isKnown bool) {
	for _, band := range cell.bands() {
		for _, earlier := range h.cells[band] {
			found := cell.differences(earlier)
			if found == nil {
				return nil, true
			} else if len(found) <= maxNearBuckets && earlier.request != cell.request {
				differences = append(differences, found...)
			}
		}
	}
	slices.Sort(differences)
	return slices.Compact(differences), false
}
