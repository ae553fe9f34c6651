package table

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The lengths of a period, from the shortest.
const (
	Day     = "day"
	Month   = "month"
	Quarter = "quarter"
	Year    = "year"
)

const monthPattern = `jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|` +
	`sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?`

// period is a month, a quarter or a year. The year is 0 for a month that names none.
type period struct {
	year, month int
	grain       string
}

func (p period) String() string { return fmt.Sprintf("%04d-%02d-01", p.year, p.month) }

// findPeriod finds a month, a quarter or a year among the words of a text, and returns the other words.
func findPeriod(text string) (p period, rest string, ok bool) {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" _-/.,'()", r) })
	year := func(word string) int {
		if n := small(word, 4); n >= 1900 && n < 2200 {
			return n
		}
		return 0
	}
	within := func(word string) period {
		switch n := small(word, 2); {
		case n >= 1 && n <= 12:
			return period{month: n, grain: Month}
		case len(word) == 2 && word[0]|' ' == 'q' && word[1] >= '1' && word[1] <= '4':
			return period{month: 3*int(word[1]-'1') + 1, grain: Quarter}
		}
		return period{month: monthNamed(word), grain: Month}
	}
	without := func(i, n int) string { return strings.Join(append(words[:i:i], words[i+n:]...), " ") }
	for i := range len(words) - 1 {
		a, b := words[i], words[i+1]
		if p = within(b); year(a) > 0 && p.month > 0 {
			p.year = year(a)
			return p, without(i, 2), true
		}
		p = within(a)
		p.year = year(b)
		// Mar-26 is how a spreadsheet shows a month, while Mar 26 is a day.
		if len(b) == 2 && isDigits(b) && !isDigits(a) && (strings.Contains(text, "-"+b) || strings.Contains(text, "'"+b)) {
			p.year = 2000 + small(b, 2)
		}
		if p.month > 0 && p.year > 0 {
			return p, without(i, 2), true
		}
	}
	for i, word := range words {
		if p = within(word); p.month > 0 && !isDigits(word) {
			return p, without(i, 1), true
		} else if year(word) > 0 {
			return period{year(word), 1, Year}, without(i, 1), true
		}
	}
	return period{}, "", false
}

// expandPeriod rewrites what only a declared date column holds: a month, a quarter, a run of digits from 202603 to
// 20260315143000, or seconds since 1970. Any other text has no grain.
func expandPeriod(text string) (date, grain string) {
	if !isDigits(text) || len(text) < len("202603") {
		if p, rest, ok := findPeriod(text); ok && rest == "" && p.year > 0 && p.grain != Year &&
			(!isNumber(text) || text[0] == '0') {
			return p.String(), p.grain
		}
		return text, ""
	}
	const layout = "20060102150405"
	if t, err := time.Parse(layout[:min(len(text), len(layout))], text); err == nil && t.Year() >= 1970 &&
		t.Year() < 2100 {
		switch len(text) {
		case len("200601"):
			return t.Format(time.DateOnly), Month
		case len("20060102"):
			return t.Format(time.DateOnly), Day
		}
		return t.Format(time.DateTime), Day
	}
	if seconds, _ := strconv.ParseInt(text, 10, 64); len(text) == 10 && text[0] == '1' {
		return time.Unix(seconds, 0).UTC().Format(time.RFC3339), Day
	}
	return text, ""
}

// PeriodMark stands in a pattern for the part of a name that changes from one download to the next.
const PeriodMark = "{period}"

const periodPattern = `(?:[\s_.,()-]|\d|` + monthPattern + `|(?:q|w|fy)\d|\d[tz]|to)*`

var periodWord = regexp.MustCompile(`(?i)^` + periodPattern + `$`)

// IsPeriod reports whether PeriodMark stands for the text.
func IsPeriod(text string) bool { return periodWord.MatchString(text) }

// Matcher returns a test of whether a name fits one of the patterns. Letter case does not count.
func Matcher(patterns ...string) func(name string) bool {
	if len(patterns) == 0 {
		return func(string) bool { return false }
	}
	marks := strings.NewReplacer(`\*`, `.*`, regexp.QuoteMeta(PeriodMark), periodPattern)
	var choices []string
	for _, pattern := range patterns {
		choices = append(choices, marks.Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\ufffd"))))
	}
	return regexp.MustCompile(`(?is)^(?:` + strings.Join(choices, "|") + `)$`).MatchString
}
