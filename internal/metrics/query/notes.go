package query

import (
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/plaintext"
)

// addNotes says what would otherwise mislead. An ordinary, complete answer gets no note.
func (b *binder) addNotes() error {
	for _, c := range b.Groups {
		b.noteCalendar(c.Grain)
	}
	for _, o := range b.Query.Metrics {
		if o.Metric.Caveat != "" {
			b.note("%s: %s", o.Metric.Name, plaintext.Line(o.Metric.Caveat))
		}
		for _, f := range o.Node.facts() {
			dated := f.Time != nil && (len(f.TimeGroups()) > 0 || f.Dates != calendar.Always) && len(f.Shifts) == 0
			if !dated && !f.Table.IsFiltered() {
				continue
			}
			coverage, err := b.Coverage(b.ctx, b.data, f, Latest)
			if err == nil && (!coverage.HasRows || dated && len(b.dates.Within(calendar.Set{coverage.Dates})) == 0) {
				coverage, err = b.Coverage(b.ctx, b.data, f, Exact) // a note that there are no rows must hold now
			}
			switch {
			case err != nil:
			case !coverage.HasRows && f.Table.IsFiltered():
				b.note("The role's row filter (%s) leaves no rows for %s.", b.RowFilter, o.Metric.Name)
			case dated && !coverage.Dates.IsEmpty():
				err = b.noteCoverage(o, f, coverage.Dates)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// noteCalendar points out a calendar year or quarter, where the project has one of its own.
func (b *binder) noteCalendar(grain calendar.Grain) {
	if grain < calendar.Quarter {
		return
	}
	for _, custom := range b.Customs() {
		if strings.Contains(custom, grain.String()) {
			b.note("This uses the calendar %s. For the fiscal one, use %s__%s.", grain, MetricTime, custom)
			return
		}
	}
}

// noteCoverage points out requested dates that the data does not reach, and periods that it covers in part.
func (b *binder) noteCoverage(o Output, f *Fact, covered calendar.Range) error {
	if len(b.dates.Within(calendar.Set{covered})) == 0 {
		b.note("The requested dates lie outside the data of %s, which covers %s.", o.dataOf(f), covered)
		return nil
	}
	last := covered.To.AddDate(0, 0, -1)
	first, err := b.periodAt(f, covered.From)
	if err != nil {
		return err
	}
	final, err := b.periodAt(f, last)
	asked := b.dates.Hull()
	first, final = first.Within(asked), final.Within(asked)
	switch {
	case f.Window != nil && f.Window.IsAllTime(): // a running total starts with the data
	case first.HasStart() && first.From.Before(covered.From) && b.dates.Holds(covered.From):
		b.note("The data of %s starts on %s, so %s is covered only in part.", o.dataOf(f), ValueText(covered.From), first)
	case asked.HasStart() && asked.From.Before(covered.From):
		b.note("The data of %s starts on %s; the requested dates before that have none.", o.dataOf(f), ValueText(covered.From))
	}
	ends := "The data of " + o.dataOf(f) + " ends on " + ValueText(last)
	switch {
	case slices.ContainsFunc(b.Notes, func(note string) bool { return strings.HasPrefix(note, ends) }):
	case final.HasEnd() && final.To.After(covered.To) && b.dates.Holds(last):
		b.note("%s, so %s is covered only in part.", ends, final)
	case asked.HasEnd() && asked.To.After(covered.To):
		b.note("%s; the requested dates after that have none.", ends)
	}
	return err
}

// dataOf names a fact's data: by its metric, and by its table too when the metric reads others.
func (o Output) dataOf(f *Fact) string {
	if slices.ContainsFunc(o.Node.facts(), func(other *Fact) bool { return other.Table.Source != f.Table.Source }) {
		return f.Table.Source.Name + " in " + o.Metric.Name
	}
	return o.Metric.Name
}
