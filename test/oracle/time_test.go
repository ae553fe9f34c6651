package oracle

import "slices"

// step lies on the way from a request to a table's rows: some filters, or an offset.
type step struct {
	filters []condition
	offset  span
}

// reading says that the answer's day shown reads the table's day own.
type reading struct{ shown, own day }

// covered runs from a measure's first date with data to its last.
func (w *world) covered(m *measure) period {
	p := period{latest, earliest}
	for _, r := range w.rows[m.table] {
		if d := r.day(m.time); d != noDay {
			p = period{min(p.first, d), max(p.last, d)}
		}
	}
	return p
}

// calendarDays are the days that exist for windows and filled periods: the spine's and the data's, or with no spine the
// filtered range and, where that is open, the dates with data and as far as the offsets carry them.
// When that leaves none, there is today.
func (f *fact) calendarDays() period {
	if f.hasSpine() {
		return period{min(f.spine().first, f.data.first), max(f.spine().last, f.data.last)}
	}
	p := period{latest, earliest}
	for _, o := range f.outputs {
		for _, leaf := range o.leaves() {
			c := f.covered(leaf.measure)
			p = period{min(p.first, c.first), max(p.last, c.last)}
		}
	}
	hasData, start := p.days() > 0, f.hull.first
	for _, offset := range f.offsets {
		offset.count = max(1, offset.count)
		start = start.plus(offset.back())
		if hasData {
			p.last = (p.last + 1).plus(offset) - 1
		}
	}
	if f.hasStart() {
		p.first = start
	}
	if f.hasEnd() {
		p.last = f.hull.last
	}
	if p.days() <= 0 {
		return period{today, today}
	}
	return p
}

// readings lists, in order, each day that the answer can show with each day that it reads.
// An offset to a grain's start is read from a group's first day alone, unless each day has a value of its own.
func (f *fact) readings(daily bool) (all []reading) {
	for shown := f.hull.first; shown <= f.hull.last; shown++ {
		if !daily && slices.ContainsFunc(f.offsets, func(s span) bool { return s.count == 0 }) && !f.opensGroup(shown) {
			continue
		}
		days := []day{shown}
		for _, s := range f.path {
			var next []day
			for _, d := range days {
				if s.offset.grain != "" {
					next = append(next, f.earlier(d, s)...)
				} else if passesDay(s.filters, d) {
					next = append(next, d)
				}
			}
			days = next
		}
		for _, own := range days {
			all = append(all, reading{shown, own})
		}
	}
	return all
}

func passesDay(filters []condition, d day) bool {
	return !slices.ContainsFunc(filters, func(c condition) bool { return c.onDay != nil && !c.onDay(d) })
}

// opensGroup reports whether a day is the first of its group, or with no time group of the filtered range.
func (f *fact) opensGroup(d day) bool {
	grains := f.timeGrains()
	return grains == nil && d == f.hull.first || slices.ContainsFunc(grains, func(g string) bool { return !isPart(g) && f.period(d, g).first == d })
}

// readsWhole reports whether the answer's rows span whole periods, of which no day is read twice or left out.
func (f *fact) readsWhole() bool {
	if f.timeGrains() == nil {
		return f.hull.days() > 1
	}
	return !slices.ContainsFunc(f.timeGrains(), func(g string) bool {
		return slices.Contains([]string{"day", "week", "extract_day", "extract_dow", "extract_doy"}, g)
	})
}

// earlier gives the days that one day reads through an offset.
func (f *fact) earlier(d day, s step) (days []day) {
	read := f.readBy(d, s.offset)
	for d := read.first; d <= read.last; d++ {
		days = append(days, d)
	}
	return days
}

func (f *fact) readBy(d day, offset span) period {
	none := period{latest, earliest}
	one := func(d day) period { return period{d, d} }
	var now, then period
	switch {
	case daysIn[offset.grain] > 0 && offset.count > 0:
		return one(d.plus(offset.back()))
	case isFiscal(offset.grain) && offset.count > 0:
		now = f.period(d, offset.grain)
		then = f.fiscalPeriod(f.fiscalIndex(d, offset.grain)-offset.count, offset.grain)
	case offset.count > 0 && f.readsWhole():
		now, then = f.period(d, "month"), f.period(d.plus(offset.back()), "month")
	case !f.days.holds(d):
		return none
	case offset.count == 0:
		return one(f.period(d, offset.grain).first)
	default:
		return one(d.plus(offset.back()))
	}
	// Days match by their number in the period, and the last takes what is left of a longer one.
	read := one(then.first + d - now.first)
	if d == now.last && f.readsWhole() {
		read.last = then.last
	}
	return period{read.first, min(read.last, then.last)}
}
