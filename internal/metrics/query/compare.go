package query

import (
	"math"
	"slices"
	"strings"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/sqltext"
)

// Comparisons lists the suffixes that any metric may have.
var Comparisons = []string{"prior_period", "prior_year", "change_pop", "change_yoy", "growth_pop", "growth_yoy", "share"}

// compare builds a requested metric. A comparison is a derived metric over an offset of its
// metric; the offset's length waits until the request's groups and dates are known.
func (b *binder) compare(o Output) (*Node, error) {
	unfold := func(name string, shifts ...*Shift) (*Node, error) {
		node, facts, err := b.expand(o.Metric, shifts...)
		if err != nil {
			return nil, err
		}
		node.Name, b.Facts = name, append(b.Facts, facts...)
		return node, nil
	}
	kind, _, _ := strings.Cut(o.Comparison, "_")
	if kind != "" && kind != "share" && slices.ContainsFunc(b.factsOf(o.Metric), func(f *Fact) bool { return f.Measure.Time == nil }) {
		return nil, problem.Errorf("%s has no date, so it cannot be compared over time; ask for it by itself", o.Metric.Name)
	}
	if kind == "prior" {
		return unfold(o.Name, &Shift{})
	}
	current, err := unfold(o.Metric.Name)
	if err != nil || kind == "" {
		return current, err
	}
	if kind == "share" {
		if !current.isAdditive() {
			return nil, problem.Errorf("%s does not add up over groups, so it has no share of a total; use __share on a sum or a count", o.Metric.Name)
		}
		return &Node{Name: o.Name, Inputs: []*Node{current}, Share: true}, nil
	}
	earlier, err := unfold(o.Metric.Name+"_before", &Shift{})
	if err != nil {
		return nil, err
	}
	sql := map[string]string{"change": `"now" - "then"`, "growth": `("now" - "then") / abs("then")`}[kind]
	node := formula(strings.NewReplacer("now", current.Name, "then", earlier.Name).Replace(sql), current, earlier)
	node.Name = o.Name
	return node, nil
}

// isAdditive reports whether the node's values over groups add up to its total.
func (n *Node) isAdditive() bool {
	if f := n.Fact; f != nil {
		return f.Window == nil && f.Snapshot == nil && (f.Measure.Fill == "" || f.Measure.Fill == "0") &&
			slices.Contains([]model.Aggregation{model.Sum, model.SumBoolean, model.Count}, f.Measure.Agg)
	}
	for i, token := range n.Expr {
		scales := token.Kind == sqltext.Number && (n.Expr.Is(i-1, "*", "/") || n.Expr.Is(i+1, "*"))
		isNumber := func(j int) bool { return j >= 0 && j < len(n.Expr) && n.Expr[j].Kind == sqltext.Number }
		byNumber := n.Expr.Is(i, "*", "/") && isNumber(i+1) || n.Expr.Is(i, "*") && isNumber(i-1)
		orZero := n.Expr.Is(i, "coalesce") || n.Expr.Is(i, ",") && n.Expr[i+1].Text == "0" || token.Text == "0" && n.Expr.Is(i-1, ",")
		if input := n.Input(i); input >= 0 && !n.Inputs[input].isAdditive() ||
			input < 0 && !scales && !byNumber && !orZero && !n.Expr.Is(i, "+", "-", "(", ")") {
			return false
		}
	}
	return true
}

// bindComparisons gives each comparison its offset, and stops the earlier period where the data stops.
func (b *binder) bindComparisons() error {
	for _, o := range b.Query.Metrics {
		if o.Comparison == "" || o.Comparison == "share" {
			continue
		}
		earlier := o.Node
		if !strings.HasPrefix(o.Comparison, "prior") {
			earlier = o.Node.Inputs[1]
		}
		for _, f := range earlier.facts() {
			coverage, err := b.Coverage(b.ctx, b.data, f, Exact)
			if err == nil && f.Shifts[0].Span.Count == 0 {
				err = b.offset(o, f, coverage.Dates)
			}
			if err == nil && !coverage.Dates.IsEmpty() {
				err = b.likeForLike(o, f, coverage.Dates)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// period returns the length of the finest periods that a fact is grouped by, or none.
func (b *binder) period(f *Fact) (finest calendar.Span, err error) {
	shortest := math.Inf(1)
	for _, c := range f.TimeGroups() {
		span := calendar.Span{Count: 1, Grain: c.Grain}
		days := c.Grain.Next(time.Time{}).Sub(time.Time{}).Hours() / 24
		if c.Custom != nil {
			periods, err := b.Periods(b.ctx, b.data, c.Custom)
			if err != nil {
				return finest, err
			}
			span.Custom, days = c.Custom.Name, periods.typicalDays()
		}
		if c.Part == "" && days < shortest {
			finest, shortest = span, days
		}
	}
	return finest, nil
}

// offset settles how far back a comparison looks: one grouped period, or else the filtered range.
func (b *binder) offset(o Output, f *Fact, covered calendar.Range) error {
	span, err := b.period(f)
	if err != nil {
		return err
	}
	dates := b.dates.Hull()
	yearly := strings.HasSuffix(o.Comparison, "year") || strings.HasSuffix(o.Comparison, "yoy")
	if !dates.HasEnd() {
		dates.To = covered.To
	}
	switch {
	case span.Count != 0:
	case !dates.HasStart() || dates.IsEmpty() || !yearly && len(b.dates) > 1:
		return problem.Errorf(`%s needs one period to compare; group by a grain such as metric_time__month, or filter on metric_time, as in {"metric_time": "last month"}`, o.Name)
	case b.step.Custom != "":
		periods, err := b.customPeriods(b.step.Custom)
		if err != nil {
			return err
		}
		span = calendar.Span{Custom: b.step.Custom}
		for _, period := range periods.Ranges {
			if !period.Within(dates).IsEmpty() {
				span.Count++
			}
		}
	case b.step.Count != 0 && dates.To.Before(b.step.After(dates.From)): // "month to date" looks back a month
		span = b.step
	case b.step.Grain == calendar.Day || b.step.Grain == calendar.Week:
		span = calendar.Span{Count: dates.Days(), Grain: calendar.Day}
	default:
		span = dates.Length()
	}
	shift := f.Shifts[0]
	if span.Custom != "" {
		periods, err := b.customPeriods(span.Custom)
		if err != nil {
			return err
		}
		if yearly {
			span.Count = max(1, int(math.Round(365.25/periods.typicalDays())))
		}
		if months := periods.months(); months > 0 {
			shift.Span = calendar.Span{Count: months * span.Count, Grain: calendar.Month}
			return nil
		}
		shift.Span = span
		shift.Custom, err = b.Custom(span.Custom)
		return err
	}
	shift.Span = span
	if yearly {
		shift.Span = calendar.Span{Count: 1, Grain: calendar.Year}
		if f.Time.Element.Grain == calendar.Week {
			shift.Span = calendar.Span{Count: 52, Grain: calendar.Week}
		}
	}
	return nil
}

func (b *binder) customPeriods(name string) (Periods, error) {
	custom, err := b.Custom(name)
	if err != nil {
		return Periods{}, err
	}
	return b.Periods(b.ctx, b.data, custom)
}

// whole leaves out the first and last periods where there are others, since the spine may cut them short.
func (p Periods) whole() []calendar.Range {
	if len(p.Ranges) > 2 {
		return p.Ranges[1 : len(p.Ranges)-1]
	}
	return p.Ranges
}

func (p Periods) typicalDays() float64 {
	ranges := p.whole()
	return max(1, float64(calendar.NewSet(ranges...).Hull().Days())/float64(max(1, len(ranges))))
}

// months is the length of the periods, when they are all the same number of calendar months, or else 0.
func (p Periods) months() (months int) {
	for _, period := range p.whole() {
		length := period.Length()
		if length.Grain != calendar.Month || months != 0 && months != length.Count {
			return 0
		}
		months = length.Count
	}
	return months
}

// periodAt returns the grouped period that holds a time, or else the filtered range.
func (b *binder) periodAt(f *Fact, t time.Time) (calendar.Range, error) {
	span, err := b.period(f)
	switch {
	case span.Grain != 0:
		return span.Grain.Period(t, b.WeekStart), nil
	case span.Custom != "":
		periods, err := b.customPeriods(span.Custom)
		i := slices.IndexFunc(periods.Ranges, func(r calendar.Range) bool { return r.Holds(t) })
		if i < 0 {
			return calendar.Range{}, err
		}
		period := periods.Ranges[i]
		if months := periods.months(); months > 0 && i > 0 { // the spine may end before its last period does
			period.To = calendar.Span{Count: months, Grain: calendar.Month}.After(period.From)
		}
		return period, nil
	}
	return b.dates.Hull(), err
}

// likeForLike keeps the earlier period from running past the point at which the current one's data ends.
func (b *binder) likeForLike(o Output, f *Fact, covered calendar.Range) error {
	axis, _ := f.axis()
	stop := func(depth int, end time.Time) {
		filter := onColumn(axis, compared("<", end))
		filter.Origin, filter.Depth = FromComparison, depth
		f.Filters = append(f.Filters, filter)
	}
	shift, last := f.Shifts[0], covered.To.AddDate(0, 0, -1)
	if shift.Custom == nil {
		before := shift.Span.After(covered.From)
		first, err := b.periodAt(f, before)
		if err != nil {
			return err
		}
		first = first.Within(b.dates.Hull())
		if first.From.Before(before) && before.Before(first.To) && before.Before(covered.To) {
			b.note("The data of %s starts on %s, so the earlier period for %s is covered only in part.", o.dataOf(f), ValueText(covered.From), first)
		}
	}
	if !b.dates.Hull().To.After(covered.To) {
		return nil
	}
	stop(0, covered.To)
	period, err := b.periodAt(f, last)
	period = period.Within(b.dates.Hull())
	if err != nil || !period.Holds(last) || !period.To.After(covered.To) {
		return err
	}
	until := "the same point"
	if shift.Custom == nil {
		end := shift.Span.Times(-1).After(last)
		if f.Time.Element.Grain > calendar.Day {
			end = shift.Span.Times(-1).After(covered.To).AddDate(0, 0, -1)
		}
		stop(1, calendar.Day.Next(end))
		until = ValueText(end)
	}
	b.note("The data of %s ends on %s, so the earlier period stops at %s, to compare like with like.", o.dataOf(f), ValueText(last), until)
	return nil
}
