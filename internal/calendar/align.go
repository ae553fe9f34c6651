package calendar

import (
	"errors"
	"time"
)

// maxYears bounds how far back from the end of the data periods are paired.
const maxYears = 300

// ErrNoPeriod says that a comparison has neither a grouped period nor one filtered range.
var ErrNoPeriod = errors.New("no period to compare")

// Comparison asks for the dates to compare some others with.
type Comparison struct {
	// Dates are those that the request's filters let through.
	Dates Set
	// Unit is the finest grouped period if Grouped, and otherwise the unit in which the filter named its dates, if any.
	Unit    Unit
	Grouped bool
	// Yearly looks a year back. Otherwise the comparison looks back one grouped period, or the length of the range.
	Yearly bool
	// Data runs from the first row to the moment up to which the data is complete.
	Data Range
}

// Pair is some dates, and the earlier ones that they are compared with.
type Pair struct {
	Now, Then Range
	// Shift leads from the start of a period in Then to that of its period in Now. It is zero for a custom unit.
	Shift Span
}

// Align pairs the dates with earlier ones. Dates after the end of the data have no pair, so an unfinished
// period is cut on both sides. Grouped months and longer periods, and custom ones, each get a pair of their own.
func (c Comparison) Align() ([]Pair, error) {
	hull, known := c.Dates.Hull(), Range{Always.From, c.Data.To}
	if !hull.HasEnd() {
		hull.To = c.Data.To
	}
	back := 1
	switch {
	case c.Grouped:
		known.From = c.Data.To.AddDate(-maxYears, 0, 0)
		if c.Data.From.After(known.From) {
			known.From = c.Data.From
		}
		if first := c.Unit.At(known.From); !first.IsEmpty() {
			known.From = first.From
		}
	case !hull.HasStart() || !c.Yearly && len(c.Dates) > 1:
		return nil, ErrNoPeriod
	case !c.Yearly && !c.Unit.IsZero():
		periods, ok := c.Unit.Touching(hull, 1<<17)
		if back = len(periods); !ok {
			c.Unit = Unit{}
		}
	}
	var pairs []Pair
	for _, now := range c.Dates.Within(Set{known}) {
		pairs = append(pairs, c.pair(now, c.step(hull, back), back)...)
	}
	return pairs, nil
}

// step is how far back a standard unit looks.
func (c Comparison) step(hull Range, back int) Span {
	switch {
	case c.Yearly && c.Unit.Grain == Week:
		return Span{Count: 52, Grain: Week}.Basic()
	case c.Yearly:
		return Span{Count: 1, Grain: Year}.Basic()
	case c.Unit.Grain != 0:
		return Span{Count: back, Grain: c.Unit.Grain}.Basic()
	}
	return hull.Length()
}

func (c Comparison) pair(now Range, step Span, back int) (pairs []Pair) {
	switch {
	case c.Unit.Custom != nil:
		periods, _ := c.Unit.Touching(now, len(c.Unit.Custom.Ranges))
		for _, period := range periods {
			if then, ok := c.customThen(now.Within(period), back); ok {
				pairs = append(pairs, Pair{Now: now.Within(period), Then: then})
			}
		}
	case c.Grouped && c.Unit.Grain >= Month:
		periods, _ := c.Unit.Touching(now, 13*maxYears)
		for _, period := range periods {
			pairs = append(pairs, Pair{now.Within(period), now.Within(period).back(step), step})
		}
	case c.Grouped && step.Grain == Month:
		return sameDaysLastYear(now)
	default:
		pairs = []Pair{{now, now.back(step), step}}
	}
	return pairs
}

// customThen finds the earlier dates for all or part of one custom period.
func (c Comparison) customThen(now Range, back int) (then Range, ok bool) {
	p := c.Unit.Custom
	i := p.Index(now.From)
	j := i - back
	if c.Yearly {
		j = p.yearBefore(i)
	}
	if j < 0 {
		return then, false
	}
	period, earlier := p.Ranges[i], p.Ranges[j]
	if now == period && !p.IsCutShort(i) {
		return earlier, true
	}
	then = now.back(Range{earlier.From, period.From}.Length()).Within(earlier)
	return then, !then.IsEmpty()
}

// sameDaysLastYear splits a range where leap days change the distance to the same date a year before.
// 29 February reads the 28th.
func sameDaysLastYear(now Range) (pairs []Pair) {
	for from := now.From; from.Before(now.To); {
		day := Day.Start(from, 0)
		shift := Span{Count: Range{Span{Count: -1, Grain: Year}.After(day), day}.Days(), Grain: Day}
		end := time.Date(day.Year(), time.February, 29, 0, 0, 0, 0, time.UTC)
		if !end.After(day) {
			end = time.Date(day.Year(), time.March, 1, 0, 0, 0, 0, time.UTC)
		}
		if !end.After(day) {
			end = time.Date(day.Year()+1, time.February, 29, 0, 0, 0, 0, time.UTC)
		}
		piece := now.Within(Range{from, end})
		if last := len(pairs) - 1; last >= 0 && pairs[last].Shift == shift {
			piece, pairs = piece.Hull(pairs[last].Now), pairs[:last]
		}
		pairs, from = append(pairs, Pair{piece, piece.back(shift), shift}), end
	}
	return pairs
}

// back moves a range by a span. A range that ends with a whole month gives one that does too, so that
// February reads all of January, while 1 to 28 March reads 1 to 28 February.
func (r Range) back(span Span) Range {
	span = span.Basic().Times(-1)
	then := Range{span.After(r.From), span.After(r.To)}
	lastDay := Day.Start(r.To.Add(-1), 0)
	lastMonth := Month.Period(lastDay, 0)
	if span.Grain != Month || r.Within(lastMonth) == lastMonth {
		return then
	}
	day := span.After(lastDay)
	if then.To = day.Add(r.To.Sub(lastDay)); day.Day() != lastDay.Day() {
		then.To = Day.Next(day)
	}
	return then
}
