package query

import (
	"cmp"
	"encoding/json"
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

// term is a bound formula, or a part of one.
type term struct {
	expr *sqlgen.Expr
	// kind is schema.Other when it is not known.
	kind schema.Kind
	// time is set for a time and for any period of one. It is not yet truncated.
	time *sqlgen.Expr
	// grain is the time's own, and period what the name asked for.
	grain  calendar.Grain
	period Period
	// name and element are set for one of the model's fields. The name has no period.
	name    string
	element *model.Element
	// choices holds all the values that a text can have, when the formula lists them.
	choices        []any
	isEnum, failed bool
}

// standIn takes the place of a term that could not be bound.
var standIn = term{expr: sqlgen.Null, failed: true}

func number(e *sqlgen.Expr) term  { return term{expr: e, kind: schema.Decimal} }
func boolean(e *sqlgen.Expr) term { return term{expr: e, kind: schema.Boolean} }

func (t term) isNumber() bool { return t.kind.IsNumber() || t.kind == schema.Other }

// sortsByBytes reports whether the term is text, and not an enum with an order of its own.
func (t term) sortsByBytes() bool { return t.kind == schema.Text && !t.isEnum }

// column gives the model's field behind the term, with no period, or else the zero Column.
func (t term) column() Column {
	if e := cmp.Or(t.time, t.expr); e != nil {
		c, _ := e.Data().(Column)
		return c
	}
	return Column{}
}

// computed returns a term of the same kind with another expression.
func (t term) computed(e *sqlgen.Expr) term {
	out := term{expr: e, kind: t.kind, choices: t.choices, isEnum: t.isEnum, failed: t.failed}
	if t.kind.IsTime() {
		out.time, out.grain, out.period = e, cmp.Or(t.period.Grain, t.grain, calendar.Day), t.period
	}
	return out
}

// scope is where a formula is read: for each row of an origin, or with none for each group of the frame.
type scope struct {
	frame  *frame
	origin *origin
	// isPositive is true for a condition that only keeps the rows that pass it. isDirect is true for a value
	// whose missing rows are dropped or shown as missing. Only such a value may be read through a table
	// that the role sees in part, where hidden rows look missing.
	isPositive, isDirect bool
	// isSubject is true for what a filter tests.
	isSubject bool
}

// inner is the scope of an operand.
func (s scope) inner() scope { return scope{frame: s.frame, origin: s.origin} }

type termKey struct {
	name  string
	scope scope
}

// term binds a formula.
func (b *binder) term(n *formula.Node, s scope) term {
	if b.size++; b.size > maxSize {
		return b.tooLarge()
	}
	var t term
	switch {
	case n.Kind == formula.Literal, b.isText(n):
		t = literal(n.Value)
	case n.Kind <= formula.Quoted:
		t = b.named(n, s)
	case s.origin == nil:
		t = b.metricForm(n, s)
	default:
		t = b.dimensionForm(n, s)
	}
	if t.expr.Size() > maxSize {
		return b.tooLarge()
	}
	return t
}

func (b *binder) tooLarge() term {
	if b.size = maxSize + 1; b.err() == nil {
		b.fail(problem.Errorf("the formulas have more than %d parts when each defined name is written out; "+
			"ask for fewer, or use a name fewer times", maxSize))
	}
	return standIn
}

func literal(value any) term {
	t := term{expr: sqlgen.Literal(value)}
	switch value := value.(type) {
	case json.Number:
		if t.kind = schema.Integer; strings.ContainsAny(string(value), ".e") {
			t.kind = schema.Decimal
		}
	case string:
		t.kind, t.choices = schema.Text, []any{value}
	case bool:
		t.kind = schema.Boolean
	}
	return t
}

// named binds a name once for each scope.
func (b *binder) named(n *formula.Node, s scope) term {
	key := termKey{n.Text, s}
	if n.InFormula() { // there a count with no rows is 0, and a masked column is refused
		key.name = " " + key.name
	}
	if known, ok := s.frame.terms[key]; ok {
		return known
	}
	before := b.failures
	var t term
	if s.origin == nil {
		t = b.metricNamed(n, s.frame)
	} else {
		t = b.dimensionNamed(n, s)
	}
	if b.failures == before {
		if s.frame.terms == nil {
			s.frame.terms = map[termKey]term{}
		}
		s.frame.terms[key] = t
	}
	return t
}

func (b *binder) metricNamed(n *formula.Node, f *frame) term {
	name, comparison := b.splitComparison(n.Text)
	root, suffix := b.definition(n)
	switch {
	case b.level(n) == dimensionLevel:
		return b.failAt(n, b.notAMetric(n))
	case root != nil && suffix != comparison:
		return b.failf(n, "unknown metric %s; a metric may end in one of __%s", echo(n.Text), strings.Join(Comparisons, ", __"))
	}
	plain := func(f *frame) term {
		if root != nil {
			return b.term(root, scope{frame: f})
		}
		return b.modelMetric(n, name, f)
	}
	switch comparison {
	case "":
		return plain(f)
	case "share":
		return b.share(n, name, plain, f)
	}
	return b.compare(n, name, comparison, plain, f)
}

func (b *binder) dimensionNamed(n *formula.Node, s scope) term {
	if s.origin.keys != nil {
		if t, ok := b.keyNamed(n, s); ok {
			return t
		}
	}
	root, suffix := b.definition(n)
	switch {
	case b.level(n) == metricLevel:
		return b.failAt(n, b.notADimension(n))
	case root != nil && suffix != "":
		return b.periodOf(n, b.term(root, s), suffix)
	case root != nil:
		return b.term(root, s)
	case s.origin.keys != nil:
		return b.fixedByKeys(n, s)
	}
	c, err := b.requested(s.origin, n.Text)
	switch {
	case errors.Is(err, model.ErrHidden), err == nil && c.Value != nil && c.IsMasked() && n.InFormula():
		return b.failAt(n, Forbidden("see "+echo(n.Text)))
	case err == nil && s.origin.leavesScope(c.Field) && !s.isDirect:
		return b.failAt(n, countsOthers(n.Text))
	case err != nil && b.unresolved[n.Text]: // another table has reported it
		b.failures++
		return standIn
	case errors.Is(err, model.ErrUnknown):
		err = b.unreachable(s.origin, n)
	}
	if err != nil {
		b.unresolved[n.Text] = true
		return b.failAt(n, err)
	}
	return b.columnTerm(n, c, s.origin)
}

func (b *binder) columnTerm(n *formula.Node, c Column, o *origin) term {
	t := term{expr: sqlgen.Slot(c), name: n.Text, element: c.Element}
	if !c.IsTime() {
		if b.uses.add(t.name, target{o, c}); n.InFormula() {
			t.kind = b.kindOf(c.Value)
		} else {
			t.kind = c.Value.Column.Kind()
		}
		t.isEnum = c.isEnum()
		return t
	}
	period := c.Period
	if c.Period = (Period{}); period.Suffix() != "" {
		t.name, _ = b.splitPeriod(n.Text)
	}
	b.uses.add(t.name, target{o, c})
	t.time, t.grain = sqlgen.Slot(c), c.Element.Grain
	return b.withPeriod(n, t, period)
}

// periodOf applies the suffix of a defined name.
func (b *binder) periodOf(n *formula.Node, t term, suffix string) term {
	if _, known := b.splitPeriod(n.Text); t.failed {
		return t
	} else if known != suffix {
		return b.failf(n, "%s ends in an unknown grain; %s", echo(n.Text),
			problem.Suggest(suffix, slices.Concat(calendar.GrainNames[calendar.Day-1:], b.Customs())))
	} else if !t.kind.IsTime() && t.kind != schema.Other {
		return b.failf(n, "%s has a period, but its formula does not give a date; leave __%s out", echo(n.Text), echo(suffix))
	}
	if t.time == nil || t.period.Grain != 0 {
		t = t.computed(t.expr)
		t.time, t.grain = t.expr, cmp.Or(t.grain, calendar.Day)
	}
	period, err := b.period(n.Text, suffix, t.grain)
	if err != nil {
		return b.failAt(n, err)
	}
	return b.withPeriod(n, t, period)
}

// withPeriod reads a time as a period. With none, it is truncated to its own grain.
func (b *binder) withPeriod(n *formula.Node, t term, period Period) term {
	t.period, t.kind = period, schema.Timestamp
	switch {
	case period.Part != "":
		t.kind = schema.Integer
	case period.Custom != nil:
		if t.kind = period.Custom.Value.Value.Column.Kind(); t.kind.IsTime() {
			t.kind = schema.Other
		}
		isFiner := period.Custom.Time.Element.Grain < t.grain
		if isFiner && b.looksAtData() && !b.unit(t.grain).NestsIn(b.unitOf(period)) {
			return b.failAt(n, tooFine(n.Text, period.Suffix(), t.grain))
		}
	case period.Grain == 0:
		period.Grain = t.grain
	}
	if c := t.column(); c.Element != nil {
		c.Period = period
		t.expr = sqlgen.Slot(c)
	} else {
		t.expr = sqlgen.Slot(Truncated{Time: t.time, Period: period})
	}
	return t
}

// unitOf gives the periods that a Period divides time into. It is zero for the parts of a week or a day.
func (b *binder) unitOf(p Period) calendar.Unit {
	switch {
	case p.Custom != nil:
		periods, err := b.stats.Periods(b.ctx, p.Custom)
		if b.fail(err) {
			periods = &calendar.Periods{}
		}
		return calendar.Unit{Custom: periods}
	case partGrains[p.Part] >= calendar.Month:
		return b.unit(partGrains[p.Part])
	}
	return b.unit(p.Grain)
}

// groupTerm binds a dimension to group by. Only here may a row be repeated for the values on its many side.
func (b *binder) groupTerm(g group, s scope) term {
	t := b.term(g.node, scope{frame: s.frame, origin: s.origin, isDirect: true})
	if _, isLiteral := b.literal(g.node); isLiteral || t.expr.Op() == sqlgen.OpLiteral && !t.failed {
		return b.failf(g.node, "%s is the same for every row, so there is nothing to group by; leave it out", echo(g.name))
	}
	return t
}

// metricForm binds an operator or a function whose value is one for each group.
func (b *binder) metricForm(n *formula.Node, s scope) term {
	f := s.frame
	switch {
	case n.Is(formula.Aggregates...):
		return b.aggregate(n, f)
	case n.Is("where") && b.runsOn(n.Args[1]):
		return b.failf(n, "where takes all that follows it as its condition; put it in brackets, "+
			"as in (revenue where channel = 'web') / revenue")
	case n.Is("where"):
		conditions := b.conjuncts(n.Args[1])
		return b.term(n.Args[0], scope{frame: f.with(func(f *frame) { f.where = append(f.where, conditions...) })})
	case n.Is("per", "any"):
		return b.failAt(n, b.notAMetric(n))
	case n.Is("ever", "total", "rank", "ntile", "pareto", "rolling", "running") && f.trailing != nil:
		return b.failf(n, "%s cannot stand inside rolling or running; apply it outside, as in %s(rolling(revenue, 3))", n.Text, n.Text)
	case n.Is("ever"):
		return b.everOfGroups(n, f)
	case n.Is("total"):
		return b.total(n, f)
	case n.Is("rank", "ntile", "pareto"):
		return b.rankOfGroups(n, f)
	case n.Is("rolling", "running"):
		return b.trailing(n, f)
	}
	return b.operator(n, s)
}

// dimensionForm binds an operator or a function whose value is one for each row.
func (b *binder) dimensionForm(n *formula.Node, s scope) term {
	switch {
	case n.Is(formula.Aggregates...), n.Is("rolling", "running"):
		return b.failAt(n, b.notADimension(n))
	case n.Is("where"):
		value := b.term(n.Args[0], s.inner())
		return value.computed(sqlgen.Case(b.condition(n.Args[1], s.inner()).expr, value.expr))
	case n.Is("ever"):
		s.frame = s.frame.with(func(f *frame) { f.inherited = &inherited{} })
		return b.term(n.Args[0], s)
	case n.Is("per", "total"):
		return b.lookUp(n, b.per(n, s.frame.inherited), s)
	case n.Is("rank", "ntile", "pareto"):
		return b.rankOfRows(n, s)
	case n.Is("any"):
		return b.anyValue(n, s)
	}
	return b.operator(n, s)
}

// runsOn reports whether a condition ends in a literal with arithmetic on a metric after it, as in channel = 'web' / revenue.
func (b *binder) runsOn(condition *formula.Node) bool {
	for condition.Is("and", "or", "not", "=", "!=", "<", "<=", ">", ">=", "between") {
		condition = condition.Args[len(condition.Args)-1]
	}
	first := condition
	for first.Is("+", "-", "*", "/") {
		first = first.Args[0]
	}
	_, isLiteral := b.literal(first)
	return isLiteral && b.level(condition) == metricLevel
}

// conjuncts splits a "where" into its conditions, so that those on dates bound windows and offsets as filters do.
func (b *binder) conjuncts(n *formula.Node) (conditions []condition) {
	if root := b.unalias(n); root.Is("and") && len(root.Args) <= maxFilters {
		for _, arg := range root.Args {
			subject, test := b.asFilter(b.unalias(arg))
			conditions = append(conditions, condition{node: cmp.Or(subject, arg), test: test})
		}
		return conditions
	}
	subject, test := b.asFilter(b.unalias(n))
	return []condition{{node: cmp.Or(subject, n), test: test}}
}

// notAMetric words the error for a dimension that stands where a metric must.
func (b *binder) notAMetric(n *formula.Node) error {
	if !n.InFormula() {
		return problem.Errorf(`%s is a dimension, with a value for each row; put it in group_by, or define a metric of it, `+
			`as in {"define": {"x": "%s"}, "metrics": ["x"]}`, n, b.aggregateFor(n))
	}
	return problem.Errorf("%s is a dimension, with a value for each row, and a metric is needed here; aggregate it, "+
		"as in %s, or use it after where, as in revenue where %[1]s = ...", n, b.aggregateFor(n))
}

func (b *binder) aggregateFor(n *formula.Node) string {
	if b.allNamesakes(n.Text, func(f model.Field) bool { return f.Element.IsEntity() || !f.Value.Column.Kind().IsNumber() }) {
		return "count_distinct(" + n.String() + ")"
	}
	return "avg(" + n.String() + ")"
}

// notADimension words the error for a metric that stands where a dimension must.
func (b *binder) notADimension(n *formula.Node) error {
	key := b.someEntity()
	if !n.InFormula() {
		return problem.Errorf(`%s is a metric, with a value for each group; put it in metrics, or define its value for each `+
			`%s and group by that, as in {"define": {"x": "per(%[1]s, %[2]s)"}, "group_by": ["x"]}`, n, key)
	}
	return problem.Errorf("%s is a metric, with a value for each group, and a dimension is needed here; "+
		"write per(%[1]s, %s) for its value for each %[2]s, or total(%[1]s) for its value over all; "+
		"a threshold on groups goes in filters", n, key)
}
