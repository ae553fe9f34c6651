// Package watch tells when files change. A Stamp is the state of one file, learnt without opening it.
// A Value is something loaded from files, which is loaded again when one of their stamps changes.
package watch

import (
	"slices"
	"sync"
	"time"
)

const (
	// Up to fewFiles are looked at on every Get, and more than that once in each slowInterval.
	fewFiles     = 64
	slowInterval = 250 * time.Millisecond
	// A file that is younger than clockTick could change again and keep its time.
	clockTick = 20 * time.Millisecond
	// A Load can fail for a cause outside its files, so it is tried again after retryAfter,
	// or later if trying would take more than one part in retryShare of the time.
	retryAfter = time.Second
	retryShare = 20
)

// Value is what Load gave for the files as they are now. It is safe for concurrent use.
type Value[T any] struct {
	// Paths lists the files and folders whose change calls for a new Load.
	Paths func() []string
	Load  func() (T, error)
	// Still is how long edited files must be left alone before they are read, lest half of one be taken for all.
	Still time.Duration

	mu      sync.Mutex
	paths   []string
	seen    []Stamp
	trusted bool
	checked time.Time
	retry   time.Time
	value   T
	err     error
}

// Files is the Paths of a list that never changes.
func Files(paths ...string) func() []string {
	return func() []string { return paths }
}

// Get loads anew if a file has changed. With an error, the value is the last good one, if any.
func (v *Value[T]) Get() (T, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	now := time.Now()
	if v.trusted && len(v.paths) > fewFiles && now.Sub(v.checked) < slowInterval {
		return v.value, v.err
	}
	v.checked = now
	if !v.trusted || v.err != nil && now.After(v.retry) || !slices.Equal(v.seen, look(v.paths)) {
		v.load(now)
	}
	return v.value, v.err
}

func (v *Value[T]) load(now time.Time) {
	edited := v.paths != nil
	v.paths = v.Paths()
	v.seen = look(v.paths)
	for edited && isYoung(v.seen, now, v.Still) {
		time.Sleep(v.Still / 4)
		now, v.seen = time.Now(), look(v.paths)
	}
	v.trusted = !isYoung(v.seen, now, clockTick)
	value, err := v.Load()
	if err == nil {
		v.value = value
	}
	v.err, v.retry = err, now.Add(max(retryAfter, retryShare*time.Since(now)))
}

func isYoung(files []Stamp, now time.Time, age time.Duration) bool {
	return slices.ContainsFunc(files, func(file Stamp) bool { return file.isYounger(age, now) })
}

// look stamps some files. A missing file is a state too, which Load reports.
func look(paths []string) []Stamp {
	stamps := make([]Stamp, len(paths))
	for i, path := range paths {
		stamps[i] = StampOf(path)
	}
	return stamps
}
