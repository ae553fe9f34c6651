package calendar

import (
	"slices"
	"time"
)

// Periods are those of a custom grain, such as fiscal quarters, in order. Values holds the label of each.
type Periods struct {
	Name   string
	Values []any
	Ranges []Range
	// Years are the fiscal years of the same calendar, where it has any.
	Years []Range
}

// Index finds the period that holds a time, or gives -1.
func (p *Periods) Index(t time.Time) int { return indexOf(p.Ranges, t) }

func indexOf(ranges []Range, t time.Time) int {
	i, found := slices.BinarySearchFunc(ranges, t, func(r Range, t time.Time) int {
		if r.Holds(t) {
			return 0
		}
		return r.From.Compare(t)
	})
	if !found {
		return -1
	}
	return i
}

// TypicalDays is the median length of a period. The first and last may be cut short by the ends of the calendar.
func (p *Periods) TypicalDays() float64 {
	lengths := []float64{0}
	for _, r := range p.Ranges {
		lengths = append(lengths, float64(r.To.Unix()-r.From.Unix())/secondsPerDay)
	}
	slices.Sort(lengths)
	return lengths[min(len(lengths)-1, (len(lengths)+2)/2)]
}

// AreYears reports whether the periods are about a year long.
func (p *Periods) AreYears() bool { return p.TypicalDays() >= 360 && p.TypicalDays() <= 372 }

// IsCutShort reports whether the calendar ends inside period i.
func (p *Periods) IsCutShort(i int) bool {
	return i >= 0 && i == len(p.Ranges)-1 && float64(p.Ranges[i].Days()) < 0.97*p.TypicalDays()-2
}

// yearBefore finds the period with the same number in the year before, or gives -1, as for a 53rd week.
func (p *Periods) yearBefore(i int) int {
	start := p.Ranges[i].From
	if year := indexOf(p.Years, start); year > 0 && p.Years[year-1].Days() >= 360 {
		first, earlierFirst := p.Index(p.Years[year].From), p.Index(p.Years[year-1].From)
		if first >= 0 && earlierFirst >= 0 && p.Ranges[first].From.Equal(p.Years[year].From) {
			if j := earlierFirst + i - first; j < first {
				return j
			}
			return -1
		}
	}
	// With no fiscal years to count in, a label that comes round again is the number. Otherwise the dates decide.
	for j := i - 1; j >= 0 && start.Sub(p.Ranges[j].From).Hours() <= 24*380; j-- {
		if p.Values[j] == p.Values[i] && start.Sub(p.Ranges[j].From).Hours() >= 24*350 {
			return j
		}
	}
	middle := start.Add(p.Ranges[i].To.Sub(start) / 2)
	if p.IsCutShort(i) {
		middle = start.Add(time.Duration(p.TypicalDays() * 12 * float64(time.Hour)))
	}
	if j := p.Index(middle.AddDate(0, 0, -364)); j < i {
		return j
	}
	return -1
}

// Unit divides time into periods: by a standard grain, or by a custom one. The zero Unit is none.
type Unit struct {
	Grain     Grain
	WeekStart time.Weekday
	Custom    *Periods
}

// IsZero reports whether there is no unit.
func (u Unit) IsZero() bool { return u.Grain == 0 && u.Custom == nil }

// At returns the period that holds a time. It is empty outside a custom calendar.
func (u Unit) At(t time.Time) Range {
	if u.Custom == nil {
		return u.Grain.Period(t, u.WeekStart)
	}
	if i := u.Custom.Index(t); i >= 0 {
		return u.Custom.Ranges[i]
	}
	return Range{}
}

// TypicalDays is about how long one period is.
func (u Unit) TypicalDays() float64 {
	if u.Custom != nil {
		return u.Custom.TypicalDays()
	}
	return u.Grain.Next(time.Time{}).Sub(time.Time{}).Hours() / 24
}

// Starts reports whether a period begins at t.
func (u Unit) Starts(t time.Time) bool { return u.At(t).From.Equal(t) }

// Touching lists the periods that hold some of a closed range, or reports false if there are more than limit.
func (u Unit) Touching(r Range, limit int) (periods []Range, ok bool) {
	if u.Custom != nil {
		for _, period := range u.Custom.Ranges {
			if !period.Within(r).IsEmpty() {
				periods = append(periods, period)
			}
		}
		return periods, len(periods) <= limit
	}
	for period := u.At(r.From); period.From.Before(r.To) && !r.IsEmpty(); period = u.At(period.To) {
		if periods = append(periods, period); len(periods) > limit {
			return nil, false
		}
	}
	return periods, true
}

// NestsIn reports whether each period lies within one period of a coarser unit, as months do in years and weeks do not.
func (u Unit) NestsIn(coarser Unit) bool {
	switch {
	case coarser.Custom != nil: // the calendar itself may start and end anywhere
		inner := coarser.Custom.Ranges[min(1, len(coarser.Custom.Ranges)):]
		return !slices.ContainsFunc(inner, func(r Range) bool { return !u.Starts(r.From) })
	case u.Custom != nil:
		return !slices.ContainsFunc(u.Custom.Ranges, func(r Range) bool { return r.To.After(coarser.At(r.From).To) })
	}
	return u.Grain == coarser.Grain || u.Grain < coarser.Grain && u.Grain != Week
}

// Ceil moves each end of the set on to the start of a period. A period's start is in the set just when
// all of the period is in the result.
func (s Set) Ceil(u Unit) Set {
	ceil := func(t time.Time) time.Time {
		if u.Starts(t) {
			return t
		}
		return u.At(t).To
	}
	ranges := slices.Clone(s)
	for i, r := range ranges {
		if r.HasStart() {
			ranges[i].From = ceil(r.From)
		}
		if r.HasEnd() {
			ranges[i].To = ceil(r.To)
		}
	}
	return NewSet(ranges...)
}

// Fits reports whether the set is made of whole periods.
func (s Set) Fits(u Unit) bool {
	return !slices.ContainsFunc(s, func(r Range) bool {
		return r.HasStart() && !u.Starts(r.From) || r.HasEnd() && !u.Starts(r.To)
	})
}
