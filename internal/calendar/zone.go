package calendar

import (
	"regexp"
	"strings"
	"time"
)

// WallClock gives the time that a zone's clocks show at an instant.
func WallClock(instant time.Time, zone *time.Location) time.Time {
	_, offset := instant.In(zone).Zone()
	return instant.Add(time.Duration(offset) * time.Second).UTC()
}

var offsetSuffix = regexp.MustCompile(`^(.{10}[T ]\d[\d:.]*) ?(Z|UTC|[-+]\d\d(?::?\d\d)?)$`)

// ParseInstant reads a time that ends in Z or an offset, such as 2026-06-01T10:00:00Z.
// The grain is that of its last part, and 0 for any other text.
func ParseInstant(text string) (time.Time, Grain) {
	m := offsetSuffix.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if m == nil {
		return time.Time{}, 0
	}
	t, grain := ParsePeriod(m[1])
	if m[2] == "Z" || m[2] == "UTC" {
		return t, grain
	}
	zoned, err := time.Parse("-0700", (strings.ReplaceAll(m[2], ":", "") + "00")[:5])
	if err != nil {
		return time.Time{}, 0
	}
	_, offset := zoned.Zone()
	return t.Add(-time.Duration(offset) * time.Second), grain
}

// Repeated lists the wall-clock times that come twice in a closed range, as a zone's clocks go back.
func Repeated(r Range, zone *time.Location) (repeated []Range) {
	for t := r.From.AddDate(0, 0, -2); t.Before(r.To.AddDate(0, 0, 2)); {
		_, change := t.In(zone).ZoneBounds()
		if change.IsZero() {
			break
		}
		twice := Range{WallClock(change, zone), WallClock(change.Add(-1), zone).Add(1)}
		if !twice.Within(r).IsEmpty() {
			repeated = append(repeated, twice)
		}
		t = change
	}
	return repeated
}
