package calendar

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Range is the times from From up to, but not including, To.
type Range struct {
	From, To time.Time
}

// Always holds every time. A range that is open at one end has that end of Always.
var Always = Range{time.Time{}, time.Date(20000, 1, 1, 0, 0, 0, 0, time.UTC)}

// HasStart reports whether the range is closed at its beginning.
func (r Range) HasStart() bool { return r.From.After(Always.From) }

// HasEnd reports whether the range is closed at its end.
func (r Range) HasEnd() bool { return r.To.Before(Always.To) }

// IsEmpty reports whether the range holds no time.
func (r Range) IsEmpty() bool { return !r.From.Before(r.To) }

// Holds reports whether t is within the range.
func (r Range) Holds(t time.Time) bool { return !t.Before(r.From) && t.Before(r.To) }

// Within returns the part of r that other also holds.
func (r Range) Within(other Range) Range {
	if other.From.After(r.From) {
		r.From = other.From
	}
	if other.To.Before(r.To) {
		r.To = other.To
	}
	return r
}

// Hull returns the smallest range that holds both.
func (r Range) Hull(other Range) Range {
	if other.From.Before(r.From) {
		r.From = other.From
	}
	if other.To.After(r.To) {
		r.To = other.To
	}
	return r
}

const secondsPerDay = 24 * 60 * 60

// Days counts the whole days in a closed range.
func (r Range) Days() int { return int((r.To.Unix() - r.From.Unix()) / secondsPerDay) }

// Length measures a closed range in whole months if it can, or else in days, or else in seconds.
func (r Range) Length() Span {
	fits := func(g Grain) bool { return g.Start(r.From, 0).Equal(r.From) && g.Start(r.To, 0).Equal(r.To) }
	switch {
	case fits(Month):
		return Span{Count: 12*(r.To.Year()-r.From.Year()) + int(r.To.Month()-r.From.Month()), Grain: Month}
	case fits(Day):
		return Span{Count: r.Days(), Grain: Day}
	}
	return Span{Count: max(1, int(r.To.Unix()-r.From.Unix())), Grain: Second}
}

// String gives the first and last day, or for parts of days the first and last second.
func (r Range) String() string {
	layout, step := time.DateOnly, durations[Day]
	if !r.From.Equal(r.From.Truncate(step)) || !r.To.Equal(r.To.Truncate(step)) {
		layout, step = "2006-01-02T15:04:05", time.Second
	}
	first, last := r.From.Format(layout), r.To.Add(-step).Format(layout)
	switch {
	case !r.HasStart():
		return "up to " + last
	case !r.HasEnd():
		return "from " + first
	case first == last:
		return first
	}
	return first + " to " + last
}

// Set is some ranges, in order, none of which touch.
type Set []Range

// NewSet joins the ranges that touch, and drops the empty ones.
func NewSet(ranges ...Range) (set Set) {
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return a.From.Compare(b.From) }) {
		switch last := len(set) - 1; {
		case r.IsEmpty():
		case last >= 0 && !r.From.After(set[last].To):
			set[last] = set[last].Hull(r)
		default:
			set = append(set, r)
		}
	}
	return set
}

// Complement returns the times that the set does not hold.
func (s Set) Complement() Set {
	gaps := []Range{Always}
	for _, r := range s {
		gaps[len(gaps)-1].To = r.From
		gaps = append(gaps, Range{r.To, Always.To})
	}
	return NewSet(gaps...)
}

// Within returns the times that both sets hold.
func (s Set) Within(other Set) Set {
	return NewSet(slices.Concat(s.Complement(), other.Complement())...).Complement()
}

// Holds reports whether t is within the set.
func (s Set) Holds(t time.Time) bool {
	return slices.ContainsFunc(s, func(r Range) bool { return r.Holds(t) })
}

// Hull returns the smallest range that holds the set.
func (s Set) Hull() Range {
	if len(s) == 0 {
		return Range{}
	}
	return Range{s[0].From, s[len(s)-1].To}
}

func (s Set) String() string {
	var texts []string
	for _, r := range s[:min(len(s), 6)] {
		texts = append(texts, r.String())
	}
	if len(s) > len(texts) {
		texts = append(texts, "and so on to "+s[len(s)-1].String())
	}
	return strings.Join(texts, ", ")
}

// Period returns the period of this grain that holds t.
func (g Grain) Period(t time.Time, weekStart time.Weekday) Range {
	start := g.Start(t, weekStart)
	return Range{start, g.Next(start)}
}

var (
	quarter = regexp.MustCompile(`^(?:(\d{4})[- ]?Q([1-4])|Q([1-4])[- ](\d{4}))$`)
	layouts = []struct {
		text  string
		grain Grain
	}{
		{"2006", Year}, {"2006-1", Month}, {"January 2006", Month}, {"Jan 2006", Month}, {"2006-1-2", Day},
		{"2006-01-02T15", Hour}, {"2006-01-02T15:04", Minute}, {"2006-01-02T15:04:05", Second},
	}
)

// ParsePeriod reads a period such as 2026, 2026-Q2, 2026-06, 2026-06-01 or 2026-06-01T10:00.
// It returns the period's start and grain; the grain is 0 for any other text.
func ParsePeriod(text string) (time.Time, Grain) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if m := quarter.FindStringSubmatch(text); m != nil {
		number, _ := strconv.Atoi(m[2] + m[3])
		year, grain := ParsePeriod(m[1] + m[4])
		return year.AddDate(0, 3*(number-1), 0), min(grain*Quarter, Quarter)
	}
	if len(text) > len(time.DateOnly) && text[len(time.DateOnly)] == ' ' {
		text = strings.Replace(text, " ", "T", 1)
	}
	for _, layout := range layouts {
		t, err := time.Parse(layout.text, text)
		if err != nil || t.Year() < 1000 {
			continue
		}
		grain := layout.grain
		for !grain.Start(t, time.Monday).Equal(t) { // a fraction of a second
			grain--
		}
		return t, grain
	}
	return time.Time{}, 0
}
