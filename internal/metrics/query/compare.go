package query

import (
	"errors"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// Comparisons lists the suffixes that any metric may have.
var Comparisons = []string{"prior_period", "prior_year", "change_pop", "change_yoy", "growth_pop", "growth_yoy", "share"}

// comparison is one metric against itself over earlier dates.
type comparison struct {
	node *formula.Node
	// metric is its name with no suffix.
	metric string
	axis   *timeAxis
	calendar.Comparison
	pairs []calendar.Pair
	// lastRow is the end of the last day with any row, which may lie after the data is complete.
	lastRow calendar.Range
}

// compare binds a comparison: the same request over other dates, shown beside this one's periods.
func (b *binder) compare(n *formula.Node, name, suffix string, bind func(*frame) term, f *frame) term {
	kind, _, _ := strings.Cut(suffix, "_")
	now := b.ensureRows(n, bind, f)
	switch {
	case now.failed || !b.looksAtData():
		return now
	case f.trailing != nil:
		return b.failf(n, `a comparison cannot stand inside rolling or running; define x as "rolling(%s, 3)", and ask for x__%s`, name, suffix)
	case kind != "prior" && !now.isNumber():
		return b.failf(n, "%s is %s, so it has no %s; ask for %[1]s__prior_period or %[1]s__prior_year beside it",
			name, describeKind(now.kind), kind)
	case b.problems != nil:
		return now
	}
	c := &comparison{node: n, metric: name, Yearly: strings.HasSuffix(suffix, "year") || strings.HasSuffix(suffix, "yoy")}
	if err := b.align(c, f, now.expr); err != nil {
		return b.failAt(n, err)
	}
	if len(c.pairs) == 0 { // nothing can be compared, but the rows are still shown
		return now.computed(sqlgen.Case(sqlgen.False, now.expr))
	}
	then, err := b.earlier(c, bind, f, now.expr)
	if err != nil || then.failed {
		return b.failAt(n, err)
	}
	if kind == "prior" {
		if c.Grouped && !isStrict(then.expr) { // a count or a fill must not make 0 of a period with no data
			then.expr = b.onlyComparable(c, then.expr)
		}
		return then.computed(then.expr)
	}
	if c.Dates.Hull().To.After(c.Data.To) && (c.lastRow.To.After(calendar.Day.Period(c.Data.To.Add(-1), 0).To) || !isPlain(now.expr) || c.cutsDay()) {
		now = b.ensureRows(n, bind, f.withDates(c.axis, c.Dates.Within(calendar.Set{{To: c.Data.To}}), calendar.Span{}))
	}
	return b.difference(c, kind, now.expr, then.expr)
}

func (c *comparison) cutsDay() bool { return !calendar.Day.Start(c.Data.To, 0).Equal(c.Data.To) }

// difference computes a change or a growth. For an additive metric, a group that has rows on one side
// only counts as 0 on the other, so that the changes of groups add up.
func (b *binder) difference(c *comparison, kind string, now, then *sqlgen.Expr) term {
	change := sqlgen.Infix(now, "-", then)
	if IsAdditive(now) {
		orZero := func(e *sqlgen.Expr) *sqlgen.Expr {
			return e.Rewrite(func(e *sqlgen.Expr) *sqlgen.Expr {
				if e.Is("COALESCE") {
					return e
				} else if e.Op() == sqlgen.OpSlot {
					return sqlgen.Coalesce(e, sqlgen.Zero)
				}
				return nil
			})
		}
		now, then = orZero(now), orZero(then)
		change = sqlgen.Infix(now, "-", then)
	}
	if kind == "growth" {
		change = sqlgen.Divide(change, sqlgen.Call("abs", then))
	}
	if !isStrict(now) || !isStrict(then) {
		change = b.onlyComparable(c, change)
	}
	return number(change)
}

// isPlain reports whether an expression reads only the rows of the dates that it is asked for.
func isPlain(e *sqlgen.Expr) (plain bool) {
	plain = true
	Walk(func(node Node) bool {
		switch node := node.(type) {
		case *Measure:
			plain = plain && node.Rows.Window == nil && len(node.Rows.Offsets) == 0 &&
				!slices.ContainsFunc(node.Rows.Groups, Group.overlapsInTime)
			return false
		case *Derived, *Total, *Window, GroupValue:
			return true
		}
		plain = false
		return false
	}, e)
	return plain
}

// align chooses the time to compare along, and pairs its periods.
func (b *binder) align(c *comparison, f *frame, now *sqlgen.Expr) error {
	origins := b.originsOf(now)
	axes := b.timeAxes(f, origins)
	if c.axis = chooseAxis(axes); c.axis == nil {
		return b.needsOnePeriod(c, axes, origins)
	}
	axis := c.axis
	if slices.ContainsFunc(axis.fields, func(f model.Field) bool { return f.Value != nil && f.IsMasked() }) {
		return Forbidden("see " + c.node.String()) // a comparison filters on its dates
	}
	for i, unit := range axis.units[min(1, len(axis.units)):] {
		if !axis.units[0].NestsIn(unit) && (axis.grain != calendar.Week || axis.units[0].Grain != calendar.Week) {
			return problem.Errorf("%s compares periods, and a %s does not lie within one %s; group by only one of them",
				c.node, axis.periods[0].Suffix(), axis.periods[i+1].Suffix())
		}
	}
	c.Dates, c.Grouped, c.Unit = axis.dates, len(axis.groups) > 0, b.stepOf(axis, c.Yearly)
	c.lastRow, c.Data.To = b.extent(axis)
	if c.Data.From = c.lastRow.From; !isPlain(now) { // a window or an offset reads whole periods of the data's grain
		c.Data.To = axis.grain.Start(c.Data.To, b.WeekStart)
	}
	if _, isKnown := b.completeUntil(axis.fields); !isKnown && c.Grouped && !c.Dates.Hull().HasEnd() {
		// Nothing says that the data goes on, so no period is added to those of the plain metric.
		if last := c.Unit.At(c.lastRow.To.Add(-1)); !last.IsEmpty() && last.To.Before(c.Data.To) {
			c.Data.To = last.To
		}
	}
	var err error
	if c.pairs, err = c.Align(); errors.Is(err, calendar.ErrNoPeriod) {
		return b.needsOnePeriod(c, nil, origins)
	}
	if c.lastRow.IsEmpty() {
		c.pairs = nil
	}
	nowDates, thenDates := c.sides()
	if b.MinimumGroupSize > 0 && !c.Grouped && len(nowDates.Within(thenDates)) > 0 {
		return problem.Errorf("under a minimum group size, %s cannot compare %s with %s, since the two overlap; "+
			"filter on a year or less, or group by %s__year", c.node, nowDates, thenDates, axis.name)
	}
	b.noteComparison(c, f, axes)
	return nil
}

// chooseAxis takes the grouped time, or else the filtered one, and among several the metric's own. The own
// time also wins when it is filtered to a year or less: cohorts by sign-up date are compared on their orders.
func chooseAxis(axes []*timeAxis) *timeAxis {
	var grouped, filtered []*timeAxis
	for _, axis := range axes {
		hull := axis.dates.Hull()
		switch {
		case axis.isOwn && (len(axis.groups) > 0 || hull.HasStart() && hull.HasEnd() && hull.Days() <= 371):
			return axis
		case len(axis.groups) > 0:
			grouped = append(grouped, axis)
		case hull.HasStart():
			filtered = append(filtered, axis)
		}
	}
	if grouped == nil {
		grouped = filtered
	}
	if i := slices.IndexFunc(grouped, func(axis *timeAxis) bool { return axis.isOwn }); i >= 0 || len(grouped) == 1 {
		return grouped[max(i, 0)]
	}
	return nil
}

// stepOf is the unit that a comparison steps back in: the finest grouped one, or else the finest in which a
// filter names the dates, if they start with one of its periods.
func (b *binder) stepOf(axis *timeAxis, yearly bool) (step calendar.Unit) {
	if len(axis.groups) > 0 {
		return axis.units[0]
	}
	for _, unit := range axis.named {
		if unit.Starts(axis.dates.Hull().From) && (step.IsZero() || unit.TypicalDays() < step.TypicalDays()) {
			step = unit
		}
	}
	if step.IsZero() && yearly && axis.grain == calendar.Week && !axis.dates.Fits(b.unit(calendar.Month)) {
		step = b.unit(calendar.Week)
	}
	return step
}

func (b *binder) needsOnePeriod(c *comparison, axes []*timeAxis, origins []*origin) error {
	if len(axes) > 1 {
		return problem.Errorf("%s could compare along %s or %s; group or filter by only one of them", c.node, axes[0].name, axes[1].name)
	}
	name := MetricTime
	switch {
	case c.axis != nil:
		name = c.axis.name
	case slices.ContainsFunc(origins, func(o *origin) bool { return o.hidesTime }):
		return Forbidden("see " + c.node.String())
	case slices.ContainsFunc(origins, func(o *origin) bool { return o.time == nil }):
		return problem.Errorf("%s has no date, so it cannot be compared over time; ask for it by itself, "+
			"or group by a date that it reaches", c.metric)
	}
	return problem.Errorf(`%s needs one period to compare; group by a grain such as %s__month, `+
		`or filter on %[2]s, as in {"%[2]s": "last month"}`, c.node, name)
}

// sides gives all the dates that are compared, and all that they are compared with.
func (c *comparison) sides() (now, then calendar.Set) {
	var nows, thens []calendar.Range
	for _, pair := range c.pairs {
		nows, thens = append(nows, pair.Now), append(thens, pair.Then)
	}
	return calendar.NewSet(nows...), calendar.NewSet(thens...)
}

// earlier computes the metric over the earlier dates, under the labels of the periods that they stand beside.
func (b *binder) earlier(c *comparison, bind func(*frame) term, f *frame, plain *sqlgen.Expr) (term, error) {
	_, dates := c.sides()
	ahead := c.pairs[0].Shift
	if c.Unit.Custom == nil && c.Yearly && c.Unit.Grain != calendar.Week {
		ahead = calendar.Span{Count: 1, Grain: calendar.Year}
	}
	if ahead.Count == 0 && slices.ContainsFunc(f.filters, func(c condition) bool { return c.sql != nil && strings.Contains(c.sql.SQL, MetricTime) }) {
		return term{}, problem.Errorf("%s compares fiscal periods, so SQL on metric_time cannot be moved back with them; "+
			"give the dates with --filter or --start-time", c.node)
	}
	t := b.ensureRows(c.node, bind, f.withDates(c.axis, dates, ahead))
	if !c.Grouped || t.failed {
		return t, nil
	}
	relabel, err := b.relabel(c)
	if b.MinimumGroupSize == 0 {
		plain = nil
	}
	t.expr = distribute(t.expr, func(input *sqlgen.Expr) *sqlgen.Expr {
		return sqlgen.Slot(&Compare{Input: input, Relabel: relabel, Plain: plain})
	})
	return t, err
}

func (b *binder) relabel(c *comparison) (*Relabel, error) {
	r := &Relabel{Groups: c.axis.groups, Periods: c.axis.periods, Pairs: c.pairs}
	if r.Periods[0].Grain != 0 {
		return r, nil
	}
	width := len(r.Groups)
	for _, pair := range c.pairs {
		row := slices.Concat(b.labels(c.axis, pair.Then), b.labels(c.axis, pair.Now))
		i := slices.IndexFunc(r.Labels, func(other []any) bool {
			return slices.Equal(other[:width], row[:width]) || slices.Equal(other[width:], row[width:])
		})
		if i < 0 {
			r.Labels = append(r.Labels, row)
		} else if !slices.Equal(r.Labels[i], row) {
			return nil, problem.Errorf("%s has no one earlier period for %s, which comes round in several years; "+
				"group by its year too, or filter on one year", c.node, ValueText(row[width]))
		}
	}
	return r, nil
}

func (b *binder) labels(axis *timeAxis, period calendar.Range) (labels []any) {
	for _, p := range axis.periods {
		labels = append(labels, b.label(p, period.From))
	}
	return labels
}

// onlyComparable keeps a value to the periods that have data on both sides.
func (b *binder) onlyComparable(c *comparison, value *sqlgen.Expr) *sqlgen.Expr {
	var dates []calendar.Range
	var options []*sqlgen.Expr
	for _, pair := range c.pairs {
		if !pair.Then.To.After(c.Data.From) {
			continue
		}
		if first := pair.Shift.After(c.Data.From); pair.Shift.Count != 0 && first.After(pair.Now.From) {
			pair.Now.From = first
		}
		if !c.Grouped {
			return value
		}
		dates = append(dates, calendar.Range{From: c.Unit.At(pair.Now.From).From, To: pair.Now.To})
		var same []*sqlgen.Expr
		for i, label := range b.labels(c.axis, pair.Now) {
			same = append(same, sqlgen.Infix(sqlgen.Slot(GroupValue(c.axis.groups[i])), "=", sqlgen.Literal(label)))
		}
		if option := sqlgen.And(same...); c.axis.periods[0].Grain == 0 && !slices.ContainsFunc(options, sameExpr(option)) {
			options = append(options, option)
		}
	}
	compared := calendar.NewSet(dates...)
	switch {
	case c.Grouped && len(c.Dates.Within(compared.Complement())) == 0:
		return value
	case options == nil && dates != nil:
		return sqlgen.Case(Within(sqlgen.Slot(GroupValue(c.axis.groups[0])), calendar.Set{compared.Hull()}), value)
	}
	return sqlgen.Case(sqlgen.Or(options...), value)
}

func sameExpr(e *sqlgen.Expr) func(*sqlgen.Expr) bool {
	return func(other *sqlgen.Expr) bool { return other.Key() == e.Key() }
}

// isZoned reports whether a field holds instants.
func isZoned(field model.Field) bool {
	return field.Value != nil && field.Value.Column.Kind() == schema.Zoned
}
