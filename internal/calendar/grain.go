// Package calendar does the arithmetic of dates: grains, periods and relative dates.
// Its times are wall-clock times, held as UTC.
package calendar

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Grain is a standard unit of time. A greater grain is coarser, and the zero grain is none.
type Grain int

// The standard grains.
const (
	Nanosecond Grain = iota + 1
	Microsecond
	Millisecond
	Second
	Minute
	Hour
	Day
	Week
	Month
	Quarter
	Year
)

// GrainNames lists the standard grains, the finest first.
var GrainNames = []string{"nanosecond", "microsecond", "millisecond", "second", "minute", "hour", "day", "week", "month", "quarter", "year"}

var durations = [...]time.Duration{
	Nanosecond: time.Nanosecond, Microsecond: time.Microsecond, Millisecond: time.Millisecond,
	Second: time.Second, Minute: time.Minute, Hour: time.Hour, Day: 24 * time.Hour,
}

// ParseGrain reads a grain's name, singular or plural. It returns 0 for any other word.
func ParseGrain(name string) Grain {
	return Grain(slices.Index(GrainNames, strings.TrimSuffix(strings.ToLower(name), "s")) + 1)
}

func (g Grain) String() string {
	if g == 0 {
		return ""
	}
	return GrainNames[g-1]
}

// Start returns the beginning of the period of this grain that holds t.
func (g Grain) Start(t time.Time, weekStart time.Weekday) time.Time {
	switch g {
	case Week:
		return t.Truncate(durations[Day]).AddDate(0, 0, -int(t.Weekday()-weekStart+7)%7)
	case Month, Quarter, Year:
		months := time.Month(Span{Count: 1, Grain: g}.Basic().Count)
		return time.Date(t.Year(), t.Month()-(t.Month()-1)%months, 1, 0, 0, 0, 0, time.UTC)
	}
	return t.Truncate(durations[g])
}

// Span is a length of time: a count of a standard grain, or of the custom grain that Custom names.
type Span struct {
	Count  int
	Grain  Grain
	Custom string
}

func (s Span) String() string {
	text := fmt.Sprintf("%d %s%s", s.Count, s.Grain, s.Custom)
	if s.Count != 1 {
		text += "s"
	}
	return text
}

// Basic restates weeks as days, and quarters and years as months.
func (s Span) Basic() Span {
	switch s.Grain {
	case Week:
		return Span{Count: 7 * s.Count, Grain: Day}
	case Quarter:
		return Span{Count: 3 * s.Count, Grain: Month}
	case Year:
		return Span{Count: 12 * s.Count, Grain: Month}
	}
	return s
}

// Times returns the span n times over. A negative span leads back.
func (s Span) Times(n int) Span {
	s.Count *= n
	return s
}

// After returns the time one standard span after t, clamped to the month's end as SQL does.
func (s Span) After(t time.Time) time.Time {
	switch s = s.Basic(); s.Grain {
	case Month:
		moved := t.AddDate(0, s.Count, 0)
		if moved.Day() != t.Day() {
			moved = moved.AddDate(0, 0, -moved.Day())
		}
		return moved
	case Day:
		return t.AddDate(0, 0, s.Count)
	}
	return t.Add(time.Duration(s.Count) * durations[s.Grain])
}

// Next returns the time one grain after t.
func (g Grain) Next(t time.Time) time.Time { return Span{Count: 1, Grain: g}.After(t) }
