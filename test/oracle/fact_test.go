package oracle

import (
	"cmp"
	"math"
	"slices"
)

// fact is a measure, as one path from the request reads it.
type fact struct {
	evaluator
	*measure
	path    []step
	offsets []span
	// kept are the table's rows that pass every filter but those on metric_time.
	kept []sighting
	// days are those of the calendar, and data those from the table's first date to its last.
	days, data period
}

// sighting is a row under the groups that it counts in, and the days that put it there.
type sighting struct {
	row
	reading
	key key
}

func (e evaluator) newFact(m *measure, path []step) *fact {
	f := &fact{evaluator: e, measure: m, path: append(slices.Clip(path), step{filters: m.filters}), data: e.covered(m)}
	var filters []condition
	for _, s := range f.path {
		filters = append(filters, s.filters...)
		if s.offset.grain != "" {
			f.offsets = append(f.offsets, s.offset)
		}
	}
	f.days = f.calendarDays()
	for _, r := range e.rows[m.table] {
		s := sighting{row: r, reading: reading{r.day(m.time), r.day(m.time)}}
		if slices.ContainsFunc(filters, func(c condition) bool { return c.onRow != nil && !c.onRow(m.table, r, s.own) }) {
			continue
		}
		for i, g := range e.groups {
			if !g.isMetricTime() {
				s.key[i] = e.read(g.dimension, m.table, r, s.own)
			}
			if d, ok := s.key[i].(day); ok {
				s.key[i] = e.label(d, g.grain)
			}
		}
		f.kept = append(f.kept, s)
	}
	return f
}

// dated completes a key with the groups of metric_time.
func (f *fact) dated(k key, shown day) key {
	for i, g := range f.groups {
		if g.isMetricTime() {
			k[i] = f.label(shown, g.grain)
		}
	}
	return k
}

// timeOf leaves a key only the groups of metric_time.
func (f *fact) timeOf(k key) (period key) {
	for i, g := range f.groups {
		if g.isMetricTime() {
			period[i] = k[i]
		}
	}
	return period
}

// during returns the rows whose own date is in a period, as one reading shows them.
func (f *fact) during(p period, r reading) (seen []sighting) {
	for _, s := range f.kept {
		if p.holds(s.own) {
			seen = append(seen, sighting{s.row, r, f.dated(s.key, r.shown)})
		}
	}
	return seen
}

// sightings lists each row as often as the answer reads it.
func (f *fact) sightings() (seen []sighting) {
	if f.offsets != nil {
		for _, r := range f.readings(false) {
			seen = append(seen, f.during(period{r.own, r.own}, r)...)
		}
		return seen
	}
	for _, s := range f.kept {
		if !slices.ContainsFunc(f.path, func(on step) bool { return !passesDay(on.filters, s.own) }) {
			seen = append(seen, sighting{s.row, s.reading, f.dated(s.key, s.own)})
		}
	}
	return seen
}

func (f *fact) simple() series { return f.filled(f.measure, f.total(f.measure, f.sightings())) }

// total aggregates by group. With no groups there is always one value.
func (f *fact) total(m *measure, seen []sighting) map[key]any {
	values := map[key][]any{}
	if f.groups == nil {
		values[key{}] = nil
	}
	for _, s := range seen {
		if m.snapshot == "" || f.isSnapshot(s, seen) {
			values[s.key] = append(values[s.key], m.expr.value(s.row))
		}
	}
	cells := map[key]any{}
	for k, all := range values {
		cells[k] = m.aggregate(all)
	}
	return cells
}

// isSnapshot reports whether no row of the same period and entity is dated beyond this one.
// A date that several days of the period read counts once.
func (f *fact) isSnapshot(s sighting, seen []sighting) bool {
	beyond := map[string]int{"min": -1, "max": 1}[f.snapshot]
	return s.day(f.time) != noDay && !slices.ContainsFunc(seen, func(other sighting) bool {
		return other.day(f.time) != noDay && other.row[f.per] == s.row[f.per] &&
			cmp.Or(cmp.Compare(other.day(f.time), s.day(f.time)), cmp.Compare(other.shown, s.shown)) == beyond && f.timeOf(other.key) == f.timeOf(s.key)
	})
}

func (m *measure) aggregate(all []any) any {
	values := slices.DeleteFunc(slices.Clone(all), func(v any) bool { return v == nil })
	if m.agg == "sum_boolean" && len(all) > 0 {
		return float64(len(slices.DeleteFunc(values, func(v any) bool { return v == false })))
	}
	slices.SortFunc(values, order)
	n, sum := float64(len(values)), 0.0
	switch {
	case m.agg == "count":
		return n
	case m.agg == "count_distinct":
		return float64(len(slices.Compact(values)))
	case n == 0:
		return nil
	case m.agg == "min":
		return values[0]
	case m.agg == "max":
		return values[len(values)-1]
	case m.discrete:
		return values[max(0, int(math.Ceil(m.percentile*n))-1)]
	case m.agg == "median" || m.agg == "percentile":
		place := m.percentile * (n - 1)
		low := values[int(place)].(float64)
		high := values[int(math.Ceil(place))].(float64)
		return low + (high-low)*(place-math.Floor(place))
	}
	for _, v := range values {
		sum += v.(float64)
	}
	if m.agg == "average" {
		return sum / n
	}
	return sum
}

// outerFilters are those that apply before any offset, and are not the measure's own.
func (f *fact) outerFilters() (filters []condition) {
	for _, s := range f.path[:len(f.path)-1] {
		if s.offset.grain != "" {
			break
		}
		filters = append(filters, s.filters...)
	}
	return filters
}

// showsEmpty reports whether the filters on the other groups let through a row in which those are missing.
func (f *fact) showsEmpty() bool {
	return !slices.ContainsFunc(f.outerFilters(), func(c condition) bool {
		return c.dropsEmpty && !slices.ContainsFunc(c.reads, func(name string) bool {
			return !slices.ContainsFunc(f.groups, func(g group) bool { return g.name == name })
		})
	})
}

// filled keeps the periods of the calendar, and gives each a row, when the measure asks for that.
func (f *fact) filled(m *measure, cells map[key]any) series {
	if !m.fillsPeriods || f.timeGrains() == nil {
		return series{cells, m.fill}
	}
	isEmpty, kept, filters := map[key]bool{}, map[key]any{}, f.outerFilters()
	for d := f.days.first; d <= f.days.last; d++ {
		if passesDay(filters, d) {
			isEmpty[f.dated(key{}, d)] = true
		}
	}
	for k, value := range cells {
		if _, exists := isEmpty[f.timeOf(k)]; exists {
			kept[k], isEmpty[f.timeOf(k)] = value, false
		}
	}
	for k, empty := range isEmpty {
		if empty && f.showsEmpty() {
			kept[k] = nil
		}
	}
	return series{kept, m.fill}
}

// cumulative takes a value for each day from the rows in its window, then one for each group from its days.
func (f *fact) cumulative(m *metric) series {
	if f.timeGrains() == nil && !f.hasEnd() { // all time, as of the last day
		f.path = slices.Clone(f.path)
		if f.hasStart() {
			f.path[0].filters = nil
		}
		return f.simple()
	}
	readings := slices.DeleteFunc(f.readings(f.timeGrains() != nil), func(r reading) bool { return !f.days.holds(r.own) })
	if f.timeGrains() == nil {
		readings = readings[max(0, len(readings)-1):]
	}
	daily := map[key][]any{}
	for _, r := range readings {
		window := period{earliest, r.own}
		if m.window.count > 0 {
			window.first = r.own.plus(m.window.back()) + 1
		} else if m.window.grain != "" {
			window.first = f.period(r.own, m.window.grain).first
		}
		cells := f.total(f.measure, f.during(window, r))
		if len(cells) == 0 && f.fillsPeriods && f.timeGrains() != nil && f.showsEmpty() {
			cells[f.dated(key{}, r.shown)] = nil
		}
		for k, value := range cells {
			daily[k] = append(daily[k], or(value, f.fill))
		}
	}
	cells := f.total(f.measure, nil)
	for k, values := range daily {
		cells[k] = map[string]any{"first": values[0], "last": values[len(values)-1], "average": (&measure{agg: "average"}).aggregate(values)}[m.periodAgg]
	}
	return f.filled(f.measure, cells)
}

// conversions counts each event under the nearest base event before it.
func (f *fact) conversions(m *metric) series {
	instant := func(s sighting) int {
		if f.types[f.table][f.time] == "DATE" {
			return int(s.own) * 24 * 60
		}
		minute, _ := s.row["minute"].(int)
		return int(s.own)*24*60 + minute
	}
	bases := f.sightings()
	slices.SortFunc(bases, func(a, b sighting) int { return cmp.Or(instant(b)-instant(a), compareKeys(a.key, b.key)) })
	var seen []sighting
	for _, event := range (evaluator{f.world, &request{}}).newFact(m.events, nil).sightings() {
		same := func(base sighting, column string) bool {
			return column == "" || base.row[column] != nil && base.row[column] == event.row[column]
		}
		var nearest *sighting
		shown := map[day]bool{} // an offset may show one base event on several days
		for _, base := range bases {
			inTime := base.own != noDay && base.own <= event.own && (m.window.count == 0 || base.own > event.own.plus(m.window.back()))
			if !inTime || !same(base, "customer") || !same(base, m.constant) {
				continue
			}
			nearest = cmp.Or(nearest, &base)
			if instant(base) == instant(*nearest) && !shown[base.shown] {
				seen = append(seen, sighting{event.row, base.reading, base.key})
				shown[base.shown] = true
			}
		}
	}
	return f.filled(m.events, f.total(m.events, seen))
}
