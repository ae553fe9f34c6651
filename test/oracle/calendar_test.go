package oracle

import (
	"fmt"
	"strings"
	"time"
)

// day counts days from 1970.
type day int

const (
	secondsPerDay = 24 * 60 * 60
	// noDay is a missing date, and earliest and latest bound every date that an answer can show.
	noDay    day = 0
	earliest day = 16801 // 2016-01-01
	latest   day = 22280 // 2031-01-01
)

func date(year int, month time.Month, number int) day {
	return day(time.Date(year, month, number, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

func (d day) time() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }
func (d day) String() string  { return d.time().Format(time.DateOnly) }

// plusMonths stops at the month's end.
func (d day) plusMonths(n int) day {
	year, month, number := d.time().Date()
	return min(date(year, month+time.Month(n), number), date(year, month+time.Month(n+1), 0))
}

// span is a number of periods of a grain.
type span struct {
	count int
	grain string
}

var (
	grains       = []string{"day", "week", "month", "quarter", "year"}
	fiscalGrains = []string{"fiscal_month", "fiscal_quarter", "fiscal_year"}
	daysIn       = map[string]int{"day": 1, "week": 7}
	monthsIn     = map[string]int{"month": 1, "quarter": 3, "year": 12}
)

func (s span) String() string { return fmt.Sprint(s.count, " ", s.grain) }
func (s span) back() span     { return span{-s.count, s.grain} }

func (d day) plus(s span) day {
	if months := monthsIn[s.grain]; months > 0 {
		return d.plusMonths(s.count * months)
	}
	return d + day(s.count*daysIn[s.grain])
}

func isFiscal(grain string) bool { return strings.HasPrefix(grain, "fiscal_") }
func isPart(grain string) bool   { return strings.HasPrefix(grain, "extract_") }

// fiscalMonths is the length of a fiscal grain in fiscal months.
func fiscalMonths(grain string) int { return monthsIn[strings.TrimPrefix(grain, "fiscal_")] }

// period includes both of its ends.
type period struct{ first, last day }

func (p period) holds(d day) bool { return p.first <= d && d <= p.last }
func (p period) days() int        { return int(p.last-p.first) + 1 }

// calendar is a project's weeks and, if it has a time spine, three fiscal years.
type calendar struct {
	weekStart time.Weekday
	// starts has the first day of each fiscal month, then the day after the spine.
	starts []day
	// byWeeks is true for fiscal months of 4, 4 and 5 weeks.
	byWeeks bool
}

func newCalendar(r random) calendar {
	c := calendar{weekStart: pick(r, time.Monday, time.Monday, time.Sunday, time.Saturday, time.Wednesday)}
	if r.oneIn(3) {
		return c
	}
	c.byWeeks = r.oneIn(2)
	c.starts = []day{date(2022, time.Month(7+r.IntN(6)), 1)}
	longYear := r.IntN(3)
	for i := range 36 {
		length := span{1, "month"}
		if c.byWeeks {
			length = span{4 + i%3/2, "week"}
			if i == 12*longYear+11 {
				length.count++
			}
		}
		c.starts = append(c.starts, c.starts[i].plus(length))
	}
	return c
}

func (c calendar) hasSpine() bool { return c.starts != nil }
func (c calendar) spine() period  { return period{c.starts[0], c.starts[36] - 1} }

// fiscalIndex numbers the periods of a fiscal grain from 0. It is -1 outside the spine.
func (c calendar) fiscalIndex(d day, grain string) int {
	for i, start := range c.starts[:36] {
		if start <= d && d < c.starts[i+1] {
			return i / fiscalMonths(grain)
		}
	}
	return -1
}

// fiscalPeriod holds no day when the spine has no such period.
func (c calendar) fiscalPeriod(index int, grain string) period {
	n := fiscalMonths(grain)
	if index < 0 || index >= 36/n {
		return period{noDay, noDay - 1}
	}
	return period{c.starts[index*n], c.starts[(index+1)*n] - 1}
}

// period returns the period of a grain that holds a day.
func (c calendar) period(d day, grain string) period {
	first := d
	switch year, month, _ := d.time().Date(); {
	case isFiscal(grain):
		return c.fiscalPeriod(c.fiscalIndex(d, grain), grain)
	case grain == "week":
		for first.time().Weekday() != c.weekStart {
			first--
		}
	case grain != "day":
		first = date(year, month-(month-1)%time.Month(monthsIn[grain]), 1)
	}
	return period{first, first.plus(span{1, grain}) - 1}
}

// label is what an answer shows for a day, at a grain or as a date part.
func (c calendar) label(d day, grain string) any {
	t := d.time()
	switch {
	case d == noDay, isFiscal(grain) && !c.spine().holds(d):
		return nil
	case grain == "fiscal_year":
		return float64(2023 + c.fiscalIndex(d, grain))
	case grain == "fiscal_quarter":
		return fmt.Sprintf("%v-Q%d", c.label(d, "fiscal_year"), 1+c.fiscalIndex(d, grain)%4)
	case grain == "fiscal_month":
		return fmt.Sprintf("%v-P%02d", c.label(d, "fiscal_year"), 1+c.fiscalIndex(d, grain)%12)
	case isPart(grain):
		return float64(map[string]int{
			"extract_year": t.Year(), "extract_quarter": (int(t.Month()) + 2) / 3, "extract_month": int(t.Month()),
			"extract_day": t.Day(), "extract_dow": (int(t.Weekday())+6)%7 + 1, "extract_doy": t.YearDay(),
		}[grain])
	}
	return c.period(d, grain).first.String()
}
