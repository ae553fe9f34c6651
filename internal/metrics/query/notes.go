package query

import (
	"slices"
	"strings"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// addNotes says what would otherwise mislead. An ordinary, complete answer gets no note.
func (b *binder) addNotes() {
	var own []string
	for _, g := range b.query.Groups {
		b.noteCalendar(g.Grain)
	}
	for _, name := range b.query.Columns() {
		if root, _ := b.definition(formula.Reference(name)); root != nil {
			own = append(own, b.title(name))
		}
	}
	units := map[*formula.Node]Unit{}
	for i, o := range b.query.Metrics {
		b.query.Metrics[i].Unit = b.unitOfFormula(formula.Reference(o.Name), units)
		b.noteOutput(&b.query.Metrics[i])
	}
	for _, metric := range b.query.ModelMetrics {
		if metric.Caveat != "" {
			b.note("%s: %s", b.title(metric.Name), plaintext.Line(metric.Caveat))
		}
	}
	for _, member := range Find[*Member](b.query.Exprs()...) {
		b.note("The groups of %s overlap: a row counts under each value that it has, so they add up to more than the total.",
			b.title(member.Name))
	}
	if own != nil {
		b.note("Defined in this request, and not by the model: %s.", strings.Join(own, ", "))
	}
}

// noteCalendar points out a calendar year or quarter, where the project has one of its own.
func (b *binder) noteCalendar(grain calendar.Grain) {
	for _, custom := range b.Customs() {
		if grain >= calendar.Quarter && strings.Contains(custom, grain.String()) {
			b.note("This uses the calendar %s. For the fiscal one, use %s__%s.", grain, MetricTime, custom)
			return
		}
	}
}

func (b *binder) noteOutput(o *Output) {
	name, _ := b.splitComparison(o.Name)
	if o.Metric != nil {
		name = o.Metric.Name
	}
	name = b.title(name)
	origins := b.originsOf(o.Value)
	for _, origin := range origins {
		if !origin.table.IsFiltered() {
			continue
		}
		if !b.coverage(origin.table, origin.time, calendar.Set{calendar.Always}).HasRows {
			b.note("The role's row filter (%s) leaves no rows for %s.", b.RowFilter, name)
		}
	}
	for _, axis := range b.timeAxes(b.top, origins) {
		b.noteFilteredPeriods(axis)
		b.noteRepeatedHours(axis)
		for i, field := range axis.fields {
			data := name
			if len(origins) > 1 && slices.ContainsFunc(axis.fields, func(f model.Field) bool { return f.Value.Table != field.Value.Table }) {
				data = strings.ReplaceAll(field.Value.Table.Source.Name, "_", " ") + " in " + name
			} else if !axis.isOwn {
				data = b.title(axis.name)
			}
			if !slices.ContainsFunc(axis.fields[:i], func(f model.Field) bool { return f.Element == field.Element }) {
				b.noteCoverage(*o, data, axis, field)
			}
		}
		b.markCoverage(o, axis)
	}
}

// coverage looks at a table. If it seems to have no rows for some dates, that must hold now, so it looks again.
func (b *binder) coverage(table model.Table, field *model.Field, dates calendar.Set) Coverage {
	coverage, err := b.stats.Coverage(b.ctx, table, field, Latest)
	if err == nil && (!coverage.HasRows || field != nil && len(dates.Within(calendar.Set{coverage.Dates})) == 0) {
		coverage, err = b.stats.Coverage(b.ctx, table, field, Exact)
	}
	b.fail(err)
	return coverage
}

// periodAt returns the grouped period that holds a time, or else the filtered range.
func (axis *timeAxis) periodAt(t time.Time) calendar.Range {
	if len(axis.units) == 0 {
		return axis.dates.Hull()
	}
	period := axis.units[0].At(t)
	if custom := axis.units[0].Custom; custom != nil && custom.IsCutShort(custom.Index(t)) {
		period.To = period.From.AddDate(0, 0, int(custom.TypicalDays()))
	}
	return period.Within(axis.dates.Hull())
}

// markPartial tells a chart that a grouped period is not whole.
func (b *binder) markPartial(axis *timeAxis, t time.Time) {
	if len(axis.groups) == 0 {
		return
	}
	heading, label := &b.query.Groups[axis.groups[0]], b.label(axis.periods[0], t)
	if !slices.Contains(heading.Partial, label) {
		heading.Partial = append(heading.Partial, label)
	}
}

// noteCoverage points out requested dates that the data does not reach, and periods that it covers in part.
func (b *binder) noteCoverage(o Output, data string, axis *timeAxis, field model.Field) {
	covered := b.coverage(field.Value.Table, &field, axis.dates).Dates
	rows := slices.DeleteFunc(rowsOf(o.Value), func(rows *Rows) bool {
		return axis.isOwn && (rows.Time == nil || rows.Time.Element != field.Element)
	})
	if covered.IsEmpty() || strings.HasPrefix(o.Comparison, "prior") {
		return
	}
	asked, last := axis.dates.Hull(), covered.To.AddDate(0, 0, -1)
	if len(axis.groups) > 0 && axis.isOwn && asked.To.After(covered.To) && b.showsLaterRows(o, rows, covered) {
		b.notedEnds[data] = true
		b.query.Groups[axis.groups[0]].DataEnd = covered.To
		b.note("The data of %s ends on %s. Rows after that are filled in or read from earlier dates, and show nothing that happened.",
			data, ValueText(last))
	}
	if axis.isOwn && len(rows) > 0 && all(rows, func(rows *Rows) bool { return len(rows.Offsets) > 0 }) {
		return
	}
	first, final := axis.periodAt(covered.From), axis.periodAt(last)
	isOutside := len(axis.dates.Within(calendar.Set{covered})) == 0
	switch {
	case isOutside:
		b.note("The requested dates lie outside the data of %s, which covers %s.", data, covered)
		return
	case len(rows) > 0 && all(rows, func(rows *Rows) bool { return rows.Window != nil && rows.Window.IsAllTime() }):
	case first.HasStart() && first.From.Before(covered.From) && axis.dates.Holds(covered.From):
		b.markPartial(axis, covered.From)
		b.note("The data of %s starts on %s, so %s is covered only in part.", data, ValueText(covered.From), first)
	case asked.HasStart() && asked.From.Before(covered.From):
		b.note("The data of %s starts on %s; the requested dates before that have none.", data, ValueText(covered.From))
	}
	endsInside := final.HasEnd() && final.To.After(covered.To) && axis.dates.Holds(last)
	if !endsInside && (!asked.HasEnd() || !asked.To.After(covered.To)) {
		return
	}
	if complete, isKnown := b.completeUntil(axis.fields); isKnown && complete.After(covered.To) { // a sparse table
		last, final = complete.Add(-1), axis.periodAt(complete.Add(-1))
		covered.To, last = complete, calendar.Day.Start(last, 0)
		endsInside = final.HasEnd() && final.To.After(complete) && axis.dates.Holds(last)
	}
	if endsInside {
		b.markPartial(axis, last)
	}
	switch {
	case b.notedEnds[data], b.notedEnds[o.Name]:
	case endsInside:
		b.note("The data of %s ends on %s, so %s is covered only in part.", data, ValueText(last), final)
	case asked.HasEnd() && asked.To.After(covered.To):
		b.note("The data of %s ends on %s; the requested dates after that have none.", data, ValueText(last))
	}
}

// showsLaterRows reports whether a metric has rows for periods after the end of its data.
func (b *binder) showsLaterRows(o Output, rows []*Rows, covered calendar.Range) bool {
	isFilled := slices.ContainsFunc(Find[*Filled](o.Value), func(f *Filled) bool { return f.Trailing == nil })
	return slices.ContainsFunc(rows, func(rows *Rows) bool {
		switch {
		case len(rows.Offsets) > 0:
			return true
		case !isFilled && rows.Window == nil:
			return false
		case rows.Spine != nil:
			return b.coverage(rows.Spine.Value.Table, rows.Spine, calendar.Set{calendar.Always}).Dates.To.After(covered.To)
		}
		return rows.Series.To.After(covered.To)
	})
}

// noteFilteredPeriods points out the grouped periods that the request's own dates cover only in part.
func (b *binder) noteFilteredPeriods(axis *timeAxis) {
	if len(axis.units) == 0 || axis.units[0].Grain == axis.grain {
		return
	}
	var parts []string
	var seen []calendar.Range
	for _, r := range axis.dates {
		for _, t := range []time.Time{r.From, r.To.Add(-1)} {
			period := axis.units[0].At(t)
			kept := axis.dates.Within(calendar.Set{period})
			isOpen := t.Equal(calendar.Always.From) || !t.Before(calendar.Always.To.Add(-1))
			if !isOpen && !period.IsEmpty() && !slices.Equal(kept, calendar.Set{period}) && !slices.Contains(seen, period) {
				b.markPartial(axis, t)
				seen, parts = append(seen, period), append(parts, ValueText(b.label(axis.periods[0], t))+" holds only "+kept.String())
			}
		}
	}
	if parts != nil {
		b.note("The date filter cuts a %s short: %s.", strings.ReplaceAll(axis.periods[0].Suffix(), "_", " "), problem.Few(parts, 4))
	}
}

// noteRepeatedHours points out a row that holds two hours, as the clocks go back.
func (b *binder) noteRepeatedHours(axis *timeAxis) {
	if len(axis.units) == 0 || axis.units[0].Custom != nil || axis.units[0].Grain >= calendar.Day {
		return
	}
	for _, field := range axis.fields {
		if !isZoned(field) {
			continue
		}
		var times []string
		for _, r := range axis.dates.Within(calendar.Set{b.coverage(field.Value.Table, &field, axis.dates).Dates}) {
			for _, twice := range calendar.Repeated(r, b.Zone) {
				times = append(times, twice.String())
			}
		}
		if times != nil {
			b.note("Clocks went back, so these times came twice, and their rows hold both: %s.", problem.Few(times, 4))
		}
	}
}

// noteNarrowedShare points out that a share's total holds only what the filters keep.
func (b *binder) noteNarrowedShare(n *formula.Node, f *frame, bound *boundFrame) {
	var names []string
	for i, c := range f.filters {
		if c.sql != nil {
			names = append(names, "where")
		} else if bound.filterAt(i).time.time == nil || len(f.groups) == 0 {
			names = append(names, b.title(c.node.String()))
		}
	}
	if names != nil {
		b.note("%s is a share of only what the filters keep (%s), not of the whole.",
			b.title(n.String()), strings.Join(slices.Compact(names), ", "))
	}
}

// noteComparison records both sides' dates, and says where they were cut and which dates do not move.
func (b *binder) noteComparison(c *comparison, f *frame, axes []*timeAxis) {
	now, then := c.sides()
	if b.query.Comparisons == nil {
		b.query.Comparisons = map[string]Compared{}
	}
	b.query.Comparisons[c.node.Text] = Compared{now.String(), then.String()}
	data := b.title(c.metric)
	if !c.axis.isOwn {
		data = b.title(c.axis.name)
	}
	lastOf := func(end time.Time) string {
		if b.unit(calendar.Day).Starts(end) {
			return ValueText(end.AddDate(0, 0, -1))
		}
		return end.Format("2006-01-02T15:04")
	}
	asked, end := c.Dates.Hull(), c.Data.To
	isCut := len(c.pairs) > 0 && c.pairs[len(c.pairs)-1].Now.To.Equal(end) && c.axis.periodAt(end.Add(-1)).To.After(end) && asked.To.After(end)
	switch {
	case c.lastRow.IsEmpty():
	case isCut && (c.Grouped || asked.HasEnd()):
		b.notedEnds[data], b.notedEnds[c.node.Text] = true, true
		b.note("The data of %s ends on %s, so the earlier period stops at %s, to compare like with like.",
			data, lastOf(end), lastOf(c.pairs[len(c.pairs)-1].Then.To))
	case asked.To.After(end) && (len(c.pairs) == 0 || c.lastRow.To.After(calendar.Day.Period(end.Add(-1), 0).To)):
		b.note("The data of %s is complete only up to %s, so later dates are not compared.", data, lastOf(end))
	}
	for _, pair := range c.pairs {
		if pair.Then.From.Before(c.Data.From) && c.Data.From.Before(pair.Then.To) && (!c.Grouped || !c.Unit.Starts(c.Data.From)) {
			b.note("The data of %s starts on %s, so the earlier period for %s is covered only in part.",
				data, ValueText(c.Data.From), c.axis.periodAt(pair.Shift.After(c.Data.From)).Within(pair.Now))
		}
	}
	b.noteFixedDates(c, f, axes)
}

func (b *binder) noteFixedDates(c *comparison, f *frame, axes []*timeAxis) {
	var fixed []string
	for _, axis := range axes {
		if axis != c.axis {
			fixed = append(fixed, b.title(axis.name))
		}
	}
	for _, filter := range f.filters {
		if filter.node == nil || b.unalias(filter.node).Kind <= formula.Quoted && quantified(filter.test) == nil {
			continue
		}
		isTime := func(n *formula.Node) bool {
			base, _ := b.splitPeriod(n.Text)
			return base == MetricTime || b.allNamesakes(base, func(field model.Field) bool { return field.Element.Type == model.Time })
		}
		if slices.ContainsFunc(b.reads(filter.node).names, isTime) && !slices.Contains(c.axis.filters, filter) {
			fixed = append(fixed, b.title(filter.node.String()))
		}
	}
	if fixed != nil {
		b.note("The comparison moves %s back. The dates of %s stay as they are on both sides.",
			b.title(c.axis.name), strings.Join(fixed, ", "))
	}
}
