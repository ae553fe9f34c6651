package calendar

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Relative is a period that is counted from today, in units of a standard or custom grain.
type Relative struct {
	// Unit is the grain's name as written, with underscores for spaces. It may be plural.
	Unit string
	// First counts periods from the current one, which is 0; Count periods start there.
	First, Count int
	// ToDate ends the range with today.
	ToDate bool
}

var (
	counted    = regexp.MustCompile(`^(this|current|last|previous|past|next) (?:(\d{1,4}) )?([a-z][a-z0-9_ ]*)$`)
	shorthands = map[string]string{
		"today": "this day", "yesterday": "last day", "tomorrow": "next day",
		"ytd": "year to date", "qtd": "quarter to date", "mtd": "month to date", "wtd": "week to date",
	}
)

// ParseRelative reads "yesterday", "this month", "last 30 days", "year to date" and the like.
// "last" means whole periods before the current one.
func ParseRelative(text string) (r Relative, ok bool) {
	text = strings.Join(strings.Fields(strings.NewReplacer("_", " ", "-", " ").Replace(strings.ToLower(text))), " ")
	if long, ok := shorthands[text]; ok {
		text = long
	}
	text, r.ToDate = strings.CutSuffix(text, " to date")
	if r.ToDate && !counted.MatchString(text) {
		text = "this " + text
	}
	m := counted.FindStringSubmatch(text)
	if m == nil {
		return r, false
	}
	r.Unit, r.Count = strings.ReplaceAll(m[3], " ", "_"), 1
	if m[2] != "" {
		r.Count, _ = strconv.Atoi(m[2])
	}
	switch m[1] {
	case "this", "current":
		return r, m[2] == ""
	case "next":
		r.First = 1
	default:
		r.First = -r.Count
	}
	return r, r.Count > 0 && !r.ToDate
}

// In gives the dates that the period comes to, in a standard grain.
func (r Relative) In(grain Grain, today time.Time, weekStart time.Weekday) Range {
	from := Span{Count: r.First, Grain: grain}.After(grain.Start(today, weekStart))
	return r.cut(Range{from, Span{Count: r.Count, Grain: grain}.After(from)}, today)
}

// Among gives the dates that the period comes to, among the consecutive periods of a custom grain.
func (r Relative) Among(periods []Range, today time.Time) (Range, bool) {
	for i, period := range periods {
		if first := i + r.First; period.Holds(today) && first >= 0 && first+r.Count <= len(periods) {
			return r.cut(Range{periods[first].From, periods[first+r.Count-1].To}, today), true
		}
	}
	return Range{}, false
}

func (r Relative) cut(dates Range, today time.Time) Range {
	if r.ToDate {
		dates = dates.Within(Range{dates.From, Day.Period(today, 0).To})
	}
	return dates
}
