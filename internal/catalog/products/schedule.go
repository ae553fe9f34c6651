package products

import "time"

// hasPassed reports whether a time has come, and has the file read again when one that is still to come arrives.
func (r *reader) hasPassed(t time.Time) bool {
	if t.After(r.now) && (r.file.Expires.IsZero() || t.Before(r.file.Expires)) {
		r.file.Expires = t
	}
	return !t.After(r.now)
}

// parseTime reads a time by the first layout that fits, in the server's zone unless it names one.
// A date alone is the start of that day or, for the end of a period, the start of the next.
func (r *reader) parseTime(text string, isEnd bool, dateLayouts ...string) (time.Time, bool) {
	for _, date := range append(dateLayouts, time.DateOnly) {
		for _, clock := range []string{
			"", " 15:04:05", " 15:04", ", 3:04 PM", " 3:04 PM", ", 15:04",
			"T15:04:05Z07:00", "T15:04:05Z0700", "T15:04Z07:00", "T15:04Z0700", "T15:04:05", "T15:04",
		} {
			if t, err := time.ParseInLocation(date+clock, text, r.now.Location()); err == nil {
				if isEnd && clock == "" {
					t = t.AddDate(0, 0, 1)
				}
				return t, true
			}
		}
	}
	return time.Time{}, false
}

// isOnSale reports whether now lies between two times of a row, either of which may be empty.
func (r *reader) isOnSale(row int, start, end string) bool {
	passed := func(text string, isEnd bool) bool {
		t, ok := r.parseTime(text, isEnd)
		if !ok {
			r.problems.Addf(r.at(row), "a date of the sale cannot be read; write it as 2026-06-30 or 2026-06-30 23:59:59")
		}
		return r.hasPassed(t)
	}
	hasStarted, hasEnded := start == "" || passed(start, false), end != "" && passed(end, true)
	return hasStarted && !hasEnded
}
