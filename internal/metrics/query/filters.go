package query

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/filter"
	"cairn/internal/metrics/formula"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// bindConditions binds some filters to a scope's rows. Several "any" filters on one table hold for one row of it.
func (b *binder) bindConditions(conditions []condition, s scope) (bound []boundFilter) {
	s.isPositive = true
	for i, c := range conditions {
		var f boundFilter
		switch keys := s.origin.keys; {
		case keys != nil && c.depth < keys.depth && slices.Contains(s.frame.inherited.filters, c): // the keys already passed it
			continue
		case c.sql != nil:
			f.expr = b.bindTemplated(c.sql, s.origin)
		case c.dates != nil:
			s := s
			s.isDirect, s.isSubject = true, true
			if f.time = b.term(c.node, s); f.time.failed {
				continue
			}
			f.test = &test{dates: *c.dates, isDates: true}
			f.expr = f.test.apply(b, f.time)
		case c.test != nil:
			f = b.filterOn(c.node, c.test, s)
			if !c.node.InFormula() && b.looksAtData() {
				b.query.Filters[c.node.Text] = understood(c.test)
			}
		default:
			f.expr = b.condition(c.node, s).expr
		}
		if f.index = i; c.test == nil || c.node.InFormula() || !mergeRelated(bound, f) {
			bound = append(bound, f)
		}
	}
	return bound
}

// filterAt gives what the frame's filter at an index was bound to.
func (f *boundFrame) filterAt(index int) boundFilter {
	if i := slices.IndexFunc(f.filters, func(one boundFilter) bool { return one.index == index }); i >= 0 {
		return f.filters[i]
	}
	return boundFilter{}
}

// filterOn binds a filter of the grammar, whether it was sent as one or as a comparison with literals.
func (b *binder) filterOn(subject *formula.Node, c *filter.Condition, s scope) boundFilter {
	if s.origin != nil {
		if f, ok := b.filterOnMany(subject, c, s); ok {
			return f
		}
	}
	keepsTrue := len(c.Values) == 1 && c.Values[0] == true
	s.isDirect, s.isPositive, s.isSubject = s.isPositive && !passesMissing(c), s.isPositive && keepsTrue, true
	t := b.term(subject, s)
	if t.failed || t.element != nil && b.fail(forbidsValues(t.name, t.column(), c)) {
		return boundFilter{expr: sqlgen.True}
	}
	passes := b.test(subject, c, t, s)
	f := boundFilter{expr: passes.apply(b, t), time: t}
	if passes.isDates {
		f.test = passes
	}
	return f
}

// passesMissing reports whether a condition holds for a missing value.
func passesMissing(c *filter.Condition) bool {
	return c.Bounds == nil && c.Contains == "" && (c.Values == nil || slices.Contains(c.Values, nil)) &&
		(c.Not == nil || !passesMissing(c.Not)) && (c.Any == nil || passesMissing(c.Any))
}

// test is a filter whose values are understood. It is a predicate, or else a set of dates.
type test struct {
	predicate predicate

	isDates       bool
	dates         calendar.Set
	passesMissing bool
	// units are those in which the dates were named.
	units []calendar.Unit
	// instants narrows the dates where a wall-clock time comes twice.
	instants []instantBound
}

var passesAll = &test{predicate: func(*sqlgen.Expr) *sqlgen.Expr { return sqlgen.True }}

type testKey struct {
	condition *filter.Condition
	grain     calendar.Grain
	kind      schema.Kind
}

// test checks a filter's values against the kind of its subject, and against the role's data.
func (b *binder) test(subject *formula.Node, c *filter.Condition, t term, s scope) *test {
	key := testKey{c, t.grain, t.kind}
	if known := b.tests[key]; known != nil {
		return known
	} else if !b.looksAtData() || c == unreadable || t.failed {
		return passesAll
	}
	name, result := subject.String(), &test{}
	var err error
	switch {
	case c.Rank != nil:
		err = problem.Errorf(`top and bottom rank by a metric, and %s is a dimension; `+
			`filter on the metric, as in {"METRIC": {"top": 3}}`, name)
	case t.time != nil && t.period.Part == "":
		result, err = b.dateTest(subject, c, t)
	default:
		var d domain
		if d, err = b.domainOf(name, t, s); err == nil {
			result.predicate, err = compile(c, d)
		}
	}
	if err != nil {
		b.failAt(subject, err)
		return passesAll
	}
	b.tests[key] = result
	return result
}

// domainOf says what a term can be compared with.
func (b *binder) domainOf(name string, t term, s scope) (domain, error) {
	switch {
	case t.element != nil && t.time == nil:
		return b.knownValues(name, t)
	case t.kind == schema.Boolean:
		return truths{name}, nil
	case t.kind != schema.Text:
		return numbers{name}, nil
	case t.choices != nil:
		return knownValues{binder: b, name: name, sources: []valueSource{{list: NewValueList(t.choices, schema.Text, false)}}}, nil
	case s.origin == nil:
		return texts{}, nil
	}
	rows := &Rows{Table: s.origin.table, Time: s.origin.time, Groups: []Group{{Name: "value", Value: t.expr, IsText: true}}}
	if s.origin.keys != nil {
		rows.Keys = s.origin.keys.rows
	}
	list, err := b.stats.Values(b.ctx, withValue(rows))
	return knownValues{binder: b, name: name, sources: []valueSource{{rows, list}}}, err
}

// apply puts the test to a term.
func (t *test) apply(b *binder, subject term) *sqlgen.Expr {
	if !t.isDates {
		return t.predicate(subject.expr)
	}
	value, dates, c := subject.time, t.dates, subject.column()
	if subject.grain > calendar.Day { // a week counts where it starts
		dates = dates.Ceil(b.unit(subject.grain))
	}
	if c.Element != nil {
		for grain := calendar.Day; subject.grain <= calendar.Day && grain >= calendar.Microsecond && c.Resolution == 0; grain-- {
			if dates.Fits(b.unit(grain)) {
				c.Resolution = grain
			}
		}
		value = sqlgen.Slot(c)
	}
	within := Within(value, dates)
	for _, bound := range t.instants {
		if c.InUTC = true; isZoned(c.Field) {
			within = sqlgen.And(within, sqlgen.Infix(sqlgen.Slot(c), bound.operator, sqlgen.Param(bound.instant)))
		}
	}
	if t.passesMissing {
		return sqlgen.Or(within, sqlgen.IsNull.Of(value))
	}
	return within
}

// numbers is the domain of a metric, a date part or a computed number.
type numbers struct{ name string }

func (n numbers) parse(value any) (any, error) {
	if text := strings.TrimSpace(filter.Text(value)); sqlgen.IsNumber(text) {
		return json.Number(text), nil
	}
	return nil, problem.Errorf("%s is a number, and %q is not; send a plain number, such as 1000 or 0.05",
		echo(n.name), echo(filter.Text(value)))
}

func (n numbers) equal(values []any) (_ predicate, err error) {
	parsed := make([]any, len(values))
	for i, value := range values {
		if value != nil && err == nil {
			parsed[i], err = n.parse(value)
		}
	}
	return oneOf(parsed), err
}

func (n numbers) bound(bound filter.Bound) (predicate, error) {
	value, err := n.parse(bound.Value)
	return compared(bound.Op, value), err
}

func (n numbers) contains(string) (predicate, error) {
	return nil, problem.Errorf(`contains is for text, and %s is not text; send a value, or a range such as {"gte": 1}`, echo(n.name))
}

// truths is the domain of a condition.
type truths struct{ name string }

func (t truths) equal(values []any) (predicate, error) {
	parsed := make([]any, len(values))
	for i, value := range values {
		truth, ok := map[string]any{"true": true, "1": true, "false": false, "0": false}[normal(filter.Text(value))]
		if parsed[i] = truth; !ok && value != nil {
			return t.contains("")
		}
	}
	if len(parsed) == 1 && parsed[0] == true {
		return func(value *sqlgen.Expr) *sqlgen.Expr { return value }, nil
	}
	return oneOf(parsed), nil
}

func (t truths) bound(filter.Bound) (predicate, error) { return t.contains("") }

func (t truths) contains(string) (predicate, error) {
	return nil, problem.Errorf("%s is a condition; send true or false", echo(t.name))
}

// texts is the domain of a metric whose value is text.
type texts struct{}

func (texts) equal(values []any) (predicate, error) {
	values = slices.Clone(values)
	for i, value := range values {
		if value != nil {
			values[i] = filter.Text(value)
		}
	}
	return oneOf(values), nil
}

func (texts) bound(bound filter.Bound) (predicate, error) {
	return func(value *sqlgen.Expr) *sqlgen.Expr {
		return compared(bound.Op, filter.Text(cmp.Or(bound.Value, any(""))))(sqlgen.ByBytes.Of(value))
	}, nil
}

func (texts) contains(text string) (predicate, error) {
	return func(value *sqlgen.Expr) *sqlgen.Expr {
		return like(sqlgen.Call("lower", value), "%"+escapeLike(strings.ToLower(text))+"%")
	}, nil
}
