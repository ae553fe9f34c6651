package golden

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

type cellKind int

// Rows sort by their text before their numbers, since only text is the same on both sides exactly.
const (
	nullCell cellKind = iota
	textCell
	numberCell
)

// cell is a value in the one form that an engine's and a reply's values share.
type cell struct {
	kind   cellKind
	text   string
	number float64
	// margin is the ± of a blurred number.
	margin float64
}

const timeLayout = "2006-01-02T15:04:05.999999999"

func cellOf(value any) cell {
	switch v := value.(type) {
	case nil:
		return cell{}
	case int:
		return cell{kind: numberCell, number: float64(v)}
	case int64:
		return cell{kind: numberCell, number: float64(v)}
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return cell{} // a reply has null for a division by zero
		}
		return cell{kind: numberCell, number: v}
	case json.Number:
		number, _ := v.Float64()
		return cellOf(number)
	case time.Time:
		return cellOf(v.Format(timeLayout))
	}
	return cell{kind: textCell, text: strings.TrimSuffix(fmt.Sprint(value), "T00:00:00")}
}

func (c cell) compare(other cell) int {
	return cmp.Or(cmp.Compare(c.kind, other.kind), cmp.Compare(c.text, other.text), cmp.Compare(c.number, other.number))
}

func (c cell) String() string {
	return [...]string{nullCell: "null", textCell: c.text, numberCell: strconv.FormatFloat(c.number, 'f', -1, 64)}[c.kind]
}

// column is one column's cells, in the order of the rows.
type column []cell

func (c column) hasNumbers() bool {
	return slices.ContainsFunc(c, func(v cell) bool { return v.kind == numberCell })
}

// spelling is another way to write a column's values. It gives nil for a value that has no such form.
type spelling struct {
	// grain ends the name of a column that may be written this way.
	grain string
	spell func(cell) any
}

// period spells the first day of a period of so many months, or any day for 0.
func period(months int, spell func(time.Time) any) func(cell) any {
	return func(c cell) any {
		day, err := time.Parse(time.DateOnly, c.text)
		if err != nil || months > 0 && (day.Day() != 1 || int(day.Month()-1)%months != 0) {
			return nil
		}
		return spell(day)
	}
}

// ordinal spells the numbers from 1 to most.
func ordinal(most float64, spell func(int) any) func(cell) any {
	return func(c cell) any {
		if c.number < 1 || c.number > most || c.number != math.Trunc(c.number) {
			return nil
		}
		return spell(int(c.number))
	}
}

func quarterOf(day time.Time) int { return int(day.Month()+2) / 3 }

var spellings = []spelling{
	{"year", period(12, func(d time.Time) any { return d.Year() })},
	{"year", period(12, func(d time.Time) any { return d.Format("2006") })},
	{"quarter", period(3, func(d time.Time) any { return quarterOf(d) })},
	{"quarter", period(3, func(d time.Time) any { return fmt.Sprintf("%d-Q%d", d.Year(), quarterOf(d)) })},
	{"month", period(1, func(d time.Time) any { return int(d.Month()) })},
	{"month", period(1, func(d time.Time) any { return d.Format("2006-01") })},
	{"month", period(1, func(d time.Time) any { return d.Month().String() })},
	{"week", period(0, func(d time.Time) any { _, week := d.ISOWeek(); return week })},
	{"extract_month", ordinal(12, func(n int) any { return time.Month(n).String() })},
	{"extract_dow", ordinal(7, func(n int) any { return time.Weekday(n % 7).String() })},
	{"extract_year", ordinal(9999, func(n int) any { return fmt.Sprintf("%04d-01-01", n) })},
}

// readings returns a reply's column as it is, and in each other spelling that its name allows:
// the first of January is the year 2026 in metric_time__year, but not in metric_time__month.
func (c column) readings(name string) []column {
	readings := []column{c}
	parts := strings.Split(strings.ToLower(name), "__")
next:
	for _, s := range spellings {
		if s.grain != parts[len(parts)-1] {
			continue
		}
		respelled := make(column, len(c))
		for i, value := range c {
			respelled[i] = cellOf(s.spell(value))
			if respelled[i].kind == nullCell && value.kind != nullCell {
				continue next
			}
		}
		readings = append(readings, respelled)
	}
	return readings
}
