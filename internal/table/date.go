package table

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The orders of a date's parts. A year in full that comes first needs no convention;
// yearFirst is for 26/01/31, and is never guessed.
const (
	dayFirst convention = iota
	monthFirst
	yearFirst
)

// dateTime is a date, perhaps with a time of day and an offset.
type dateTime struct {
	year, month, day int
	// clock is the time of day as SQL writes it, with its offset if zoned.
	clock string
	zoned bool
	// namedZone is true when the time had a zone's name, such as PST, which was dropped.
	namedZone bool
	// plain is true when it was written as SQL writes it.
	plain bool
}

func (m dateTime) String() string {
	return strings.TrimSpace(time.Date(m.year, time.Month(m.month),
		m.day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) + " " + m.clock)
}

// isPlainDate is a quick test for the commonest dates, 2026-01-28 and 2026-01-28 14:30:00. It leaves the last days
// of a month, and anything else, to parseDate.
func isPlainDate(text string) bool {
	if len(text) != len(time.DateOnly) && len(text) != len(time.DateTime) || text[4] != '-' || text[7] != '-' {
		return false
	}
	pair := func(at int, low, high byte) bool {
		tens, ones := text[at]-'0', text[at+1]-'0'
		return tens <= 9 && ones <= 9 && 10*tens+ones >= low && 10*tens+ones <= high
	}
	return pair(0, 1, 99) && pair(2, 0, 99) && pair(5, 1, 12) && pair(8, 1, 28) && (len(text) == len(time.DateOnly) ||
		text[10] == ' ' && text[13] == ':' && text[16] == ':' && pair(11, 0, 23) && pair(14, 0, 59) && pair(17, 0, 59))
}

// parseDate reads a date whose parts, where they could be taken either way, are in the given order.
func parseDate(text string, order convention) (m dateTime, ok bool) {
	if len(text) < len("1/2/26") || len(text) > 70 {
		return m, false
	}
	date, clock := text, ""
	if toHour, _, found := strings.Cut(text, ":"); found {
		start := strings.LastIndexAny(toHour, " T")
		if start < 0 {
			return m, false
		}
		date, clock = strings.TrimRight(text[:start], ", "), text[start+1:]
		if m.clock, m.zoned, ok = parseClock(clock); !ok {
			bare := zoneName.ReplaceAllString(clock, "")
			if m.clock, m.zoned, ok = parseClock(bare); !ok {
				return m, false
			}
			m.namedZone = true
		}
	}
	if len(date) == 10 && date[4] == '-' && date[7] == '-' {
		m.year, m.month, m.day = small(date[:4], 4), small(date[5:7], 2), small(date[8:], 2)
		m.plain = m.clock == clock && len(text) <= 11+len(clock)
	} else if !m.setDate(date, order) {
		return m, false
	}
	return m, m.year >= 1 && m.month >= 1 && m.month <= 12 && m.day >= 1 &&
		(m.day <= 28 || time.Date(m.year, time.Month(m.month), m.day, 0, 0, 0, 0, time.UTC).Day() == m.day)
}

func (m *dateTime) setDate(date string, order convention) bool {
	var parts, gaps [3]string
	rest := date
	if name, after, ok := strings.Cut(date, ", "); ok && date[0] > '9' && !strings.Contains(name, " ") &&
		monthNamed(name) == 0 {
		rest = after // a weekday
	}
	for i := range parts {
		end := 0
		for end < len(rest) && !isDateGap(rest[end]) {
			end++
		}
		next := end
		for next < len(rest) && isDateGap(rest[next]) {
			next++
		}
		parts[i], gaps[i], rest = rest[:end], rest[end:next], rest[next:]
	}
	a, b, c := parts[0], parts[1], parts[2]
	var year, month, day string
	switch {
	case rest != "" || c == "" || gaps[2] != "":
		return false
	case !isDigits(a):
		year, m.month, day = c, monthNamed(a), b
	case !isDigits(b) && len(a) == 4:
		year, m.month, day = a, monthNamed(b), c
	case !isDigits(b):
		year, m.month, day = c, monthNamed(b), a
	case gaps[0] != gaps[1] || gaps[0] == " " || gaps[0][0] == ',':
		return false
	case len(a) == 4, len(c) <= 2 && order == yearFirst:
		year, month, day = a, b, c
	case order == yearFirst:
		return false
	case len(c) == 2 && gaps[0] != "/" && len(a)+len(b) < 4: // 1.2.10 is a version
		return false
	case order == monthFirst:
		year, month, day = c, a, b
	default:
		year, month, day = c, b, a
	}
	if month != "" {
		m.month = small(month, 2)
	}
	m.year, m.day = small(year, 4), small(day, 2)
	if len(year) == 2 && m.year >= 0 {
		m.year = 1950 + (m.year+50)%100
	}
	return len(year) == 2 || len(year) == 4
}

func isDateGap(b byte) bool { return b == '-' || b == '/' || b == '.' || b == ' ' || b == ',' }

// small reads a number of at most so many digits, or returns -1.
func small(text string, digits int) (n int) {
	if text == "" || len(text) > digits {
		return -1
	}
	for _, digit := range []byte(text) {
		if digit-'0' > 9 {
			return -1
		}
		n = 10*n + int(digit-'0')
	}
	return n
}

// monthNamed reads an English month or its first letters, or returns 0.
func monthNamed(text string) int {
	for month := time.January; month <= time.December && len(text) >= 3; month++ {
		if name := month.String(); len(text) <= len(name) && strings.EqualFold(text, name[:len(text)]) {
			return int(month)
		}
	}
	return 0
}

// zoneName fits PST, CEST, Europe/Berlin and GMT+1. An abbreviation can mean several offsets, so none is worked out.
var zoneName = regexp.MustCompile(` \(?(?:[A-Z]{1,4}T|MSK|MES?Z|WIB|[A-Z]\w+(?:/[\w-]+)+|(?:GMT|UTC) ?[+-][\d:]{1,5})\)?$`)

var clockSpelling = strings.NewReplacer("A.M.", "AM", "P.M.", "PM", " ", "", "\u202f", "", "UTC", "Z", "GMT", "Z")

// parseClock reads a time of day, and writes it as SQL does.
func parseClock(text string) (clock string, zoned, ok bool) {
	if len(text) >= 8 && text[2] == ':' && text[5] == ':' && uint(small(text[:2], 2)) < 24 &&
		uint(small(text[3:5], 2)) < 60 && uint(small(text[6:8], 2)) < 60 {
		rest := text[8:]
		if len(rest) > 1 && rest[0] == '.' && isDigits(rest[1:2]) {
			_, rest = leadingDigits(rest[1:])
		}
		if rest == "" || rest == "Z" {
			return text, rest == "Z", true
		}
	}
	text = clockSpelling.Replace(strings.ToUpper(text))
	for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
		for _, layout := range []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"} {
			if t, err := time.Parse(layout+zone, text); err == nil && zone == "" {
				return t.Format("15:04:05.999999"), false, true
			} else if err == nil {
				return t.Format("15:04:05.999999-07:00"), true, true
			}
		}
	}
	return "", false, false
}

// serialTime is the time that a spreadsheet means by a count of days.
func serialTime(days float64) string {
	whole, part := math.Modf(days)
	t := time.Date(1899, 12, 30+int(whole),
		0, 0, 0, 0, time.UTC).Add(time.Duration(part * float64(24*time.Hour)).Round(time.Millisecond))
	return strings.TrimSuffix(t.Format("2006-01-02 15:04:05.999"), " 00:00:00")
}

// expandNumericDate rewrites a date that was saved as a number: 20260131, or a spreadsheet's 46053.
func expandNumericDate(text string) string {
	const year1970, year2100 = 25569, 73051
	if len(text) == 8 && isDigits(text) {
		return text[:4] + "-" + text[4:6] + "-" + text[6:]
	}
	if whole, rest := leadingDigits(text); len(whole) == 5 && (rest == "" || isDigits(rest[1:])) {
		if days, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64); err == nil && days >= year1970 &&
			days < year2100 {
			return serialTime(days)
		}
	}
	return text
}
