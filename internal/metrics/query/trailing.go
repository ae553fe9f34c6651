package query

import (
	"cmp"
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/filter"
	"cairn/internal/metrics/formula"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

// The limits of rolling and running: the periods in one window, and those that are listed one by one.
const (
	maxWindow       = 10_000
	maxListedPeriod = 5000
)

// trailingFrame has the group at an index read each period's whole window.
type trailingFrame struct {
	index   int
	periods Trailing
	node    *formula.Node
}

func (t *trailingFrame) group(period term) term {
	if period.failed {
		return period
	}
	own := t.periods
	own.Time = period.time
	if c := period.column(); c.Element.Grain == calendar.Week { // a week counts where it starts
		c.Grain = calendar.Week
		own.Time = sqlgen.Slot(c)
	} else if c.Element.Grain < calendar.Day && period.period.Grain >= calendar.Day {
		c.Resolution = calendar.Day
		own.Time = sqlgen.Slot(c)
	}
	period.expr = sqlgen.Slot(&own)
	return period
}

// checkTrailing refuses, inside rolling or running, a metric that has its own rules of time.
func (u *unfolding) checkTrailing(name string, isPlain bool) {
	if t := u.frame.trailing; t != nil && !isPlain {
		u.failf(t.node, "%s already reads other periods, so %s cannot be applied to it; apply it to a plain sum, count or ratio",
			name, t.node.Text)
	}
}

// trailing binds rolling and running: a metric computed afresh over each period's window.
func (b *binder) trailing(n *formula.Node, f *frame) term {
	plain := b.withRows(n.Args[0], f)
	if plain.failed || !b.looksAtData() || b.err() != nil {
		return plain
	}
	axes := slices.DeleteFunc(b.timeAxes(f, b.originsOf(plain.expr)), func(a *timeAxis) bool { return len(a.groups) == 0 })
	if len(axes) != 1 || len(axes[0].groups) != 1 || axes[0].periods[0].Part != "" {
		return b.failf(n, "%s needs exactly one period in group_by; group by one, such as metric_time__month", n.Text)
	}
	axis := axes[0]
	start, err := b.windowStart(n, axis)
	if err != nil {
		return b.failAt(n, err)
	}
	periods, read, err := b.trailingPeriods(axis, start)
	if err != nil {
		return b.failAt(n, err)
	}
	if read == nil { // there is no period to show
		return plain
	}
	inner := f.withDates(axis, read, calendar.Span{})
	inner.inherited, inner.trailing = f.inherited, &trailingFrame{axis.groups[0], periods, n}
	t := b.term(n.Args[0], scope{frame: inner})
	if len(f.groups) > 1 {
		return t
	}
	return t.computed(distribute(t.expr, func(input *sqlgen.Expr) *sqlgen.Expr {
		return sqlgen.Slot(&Filled{Input: input, Trailing: &periods})
	}))
}

// windowStart says where each period's window begins: some periods back, or at the start of a longer period.
// With neither it begins with the first period shown.
type windowStart struct {
	back   *int
	toDate calendar.Unit
}

func (b *binder) windowStart(n *formula.Node, axis *timeAxis) (start windowStart, err error) {
	if n.Is("rolling") {
		count, ok := b.wholeNumber(n.Args[1], 1, maxWindow)
		if !ok {
			return start, problem.Errorf("rolling takes a number of periods from 1 to %d, as in rolling(%s, 3)", maxWindow, n.Args[0])
		}
		return windowStart{back: new(count - 1)}, nil
	} else if len(n.Args) == 1 {
		return start, nil
	}
	name := normal(cmp.Or(n.Args[1].Text, filter.Text(n.Args[1].Value)))
	period := Period{Grain: calendar.ParseGrain(name)}
	if period.Grain == 0 {
		if period.Custom, err = b.Custom(name); err != nil {
			return start, problem.Errorf("running starts anew with a grain, and %q is not one; %s", echo(name),
				problem.Suggest(name, slices.Concat(calendar.GrainNames[calendar.Day-1:], b.Customs())))
		}
	}
	if start.toDate = b.unitOf(period); !axis.units[0].NestsIn(start.toDate) {
		return start, problem.Errorf("a %s does not lie within one %s, so running cannot start anew there; group by a period that does, "+
			"such as %s__day", axis.periods[0].Suffix(), name, axis.name)
	}
	return start, nil
}

// trailingPeriods lists the periods to show, and gives the dates that their windows read.
// Periods after the end of the data are left out, since their windows would only drain.
func (b *binder) trailingPeriods(axis *timeAxis, start windowStart) (t Trailing, read calendar.Set, err error) {
	unit, asked := axis.units[0], axis.dates.Hull()
	data, complete := b.extent(axis)
	shown := calendar.Range{From: asked.From, To: data.To}
	if isStray := data.To.After(b.now.AddDate(10, 0, 0)); isStray || asked.HasEnd() && complete.After(data.To) {
		shown.To = complete
	}
	if shown = shown.Within(asked); !asked.HasStart() {
		shown.From = cmp.Or(unit.At(data.From).From, data.From)
	}
	if data.IsEmpty() || shown.IsEmpty() {
		return t, nil, nil
	}
	from := func(period calendar.Range) calendar.Range {
		switch {
		case !start.toDate.IsZero():
			period.From = cmp.Or(start.toDate.At(period.From).From, period.From)
		case start.back == nil:
			period.From = shown.From
		case unit.Custom != nil:
			period.From = unit.Custom.Ranges[max(0, unit.Custom.Index(period.From)-*start.back)].From
		default:
			period.From = calendar.Span{Count: -*start.back, Grain: unit.Grain}.After(period.From)
		}
		return period
	}
	if unit.Custom == nil && start.toDate.Custom == nil && len(axis.dates) == 1 {
		first := unit.At(shown.From)
		if float64(shown.To.Unix()-first.From.Unix())/float64(max(1, first.To.Unix()-first.From.Unix())) > maxSeries {
			return t, nil, tooManyPeriods(axis, maxSeries)
		}
		t = Trailing{Grain: unit.Grain, Shown: calendar.Range{From: first.From, To: shown.To}, Back: start.back, ToDate: start.toDate.Grain}
		return t, calendar.NewSet(calendar.Range{From: from(first).From, To: asked.To}), nil
	}
	for _, part := range axis.dates.Within(calendar.Set{shown}) {
		periods, ok := unit.Touching(part, maxListedPeriod-len(t.Spans))
		if !ok {
			return t, nil, tooManyPeriods(axis, maxListedPeriod)
		}
		for _, period := range periods {
			span := LabelledRange{b.label(axis.periods[0], period.From), from(period)}
			if i := slices.IndexFunc(t.Spans, func(other LabelledRange) bool { return other.Label == span.Label }); i < 0 {
				t.Spans = append(t.Spans, span)
			} else if t.Spans[i] != span {
				return t, nil, problem.Errorf("several periods are called %s, so they have no order; filter on one year", ValueText(span.Label))
			}
		}
	}
	if t.Spans == nil {
		return t, nil, nil
	}
	return t, calendar.NewSet(calendar.Range{From: t.Spans[0].From, To: asked.To}), nil
}

func tooManyPeriods(axis *timeAxis, limit int) error {
	return problem.Errorf("it would need more than %d periods; group more coarsely, or filter on %s with a shorter range", limit, axis.name)
}
