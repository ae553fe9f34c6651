package query

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/filter"
	"cairn/internal/metrics/formula"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// operator binds what means the same for metrics and for dimensions. It checks the kinds of the operands, so
// that a mistake is reported at its place rather than by the engine.
func (b *binder) operator(n *formula.Node, s scope) term {
	if subject, test := b.asFilter(n); test != nil {
		return boolean(sqlgen.IsTrue(b.filterOn(subject, test, s).expr))
	}
	switch {
	case n.Is("and", "or"):
		parts := make([]*sqlgen.Expr, len(n.Args))
		for i, arg := range n.Args {
			parts[i] = b.condition(arg, s).expr
		}
		if n.Is("or") {
			return boolean(sqlgen.IsTrue(sqlgen.Or(parts...)))
		}
		return boolean(sqlgen.IsTrue(sqlgen.And(parts...)))
	case n.Is("not"):
		return boolean(sqlgen.Not(b.condition(n.Args[0], s.inner()).expr))
	case n.Is("case"):
		return b.caseOf(n, s.inner())
	}
	args := make([]term, len(n.Args))
	for i, arg := range n.Args {
		if i > 0 && n.Is("=", "!=", "in") && args[0].kind == schema.Text && b.isBareWord(arg) {
			return b.failf(arg, "%s is not the name of a dimension; put a text in quotes, as in '%[1]s'", arg)
		}
		if args[i] = asText(b.term(arg, s.inner())); args[i].failed {
			return standIn
		}
	}
	switch {
	case n.Is("=", "!=", "<", "<=", ">", ">=", "in", "between"):
		return b.comparison(n, args)
	case n.Is("coalesce", "nullif"):
		t, values := b.alike(n, n.Args, args)
		return t.computed(compute(n.Text, values))
	case n.Is("contains"):
		return b.failf(n, "contains takes a dimension and a text in quotes, as in %s", n.Example())
	case n.Is("split_part"):
		return b.splitPart(n, args)
	case n.Is("+", "-") && (args[0].kind.IsTime() || args[1].kind.IsTime()):
		return b.dateArithmetic(n, args[0], args[1])
	}
	return b.arithmetic(n, args)
}

// isBareWord reports whether a name means nothing, and could be a text that lacks its quotes.
func (b *binder) isBareWord(n *formula.Node) bool {
	asQuoted := formula.Node{Kind: formula.Quoted, Text: n.Text}
	return n.Kind == formula.Name && !strings.Contains(n.Text, "__") && b.isText(&asQuoted)
}

// asText makes plain text of an enum, which functions of text do not take.
func asText(t term) term {
	if t.isEnum {
		return term{expr: sqlgen.Cast(t.expr, "VARCHAR"), kind: schema.Text}
	}
	return t
}

// condition binds a formula that must be true or false.
func (b *binder) condition(n *formula.Node, s scope) term {
	s.isDirect = s.isPositive
	t := b.term(n, s)
	if t.kind != schema.Boolean && t.kind != schema.Other {
		return b.failf(n, "%s is not a condition; compare it with something, as in %[1]s > 0 or %[1]s = 'text'", n)
	}
	return t
}

// compute applies an operator or function that every engine has to some numbers.
func compute(name string, args []*sqlgen.Expr) *sqlgen.Expr {
	switch name {
	case "/":
		return sqlgen.Divide(args[0], args[1])
	case "+", "-", "*":
		return sqlgen.Infix(args[0], name, args[1])
	case "negate":
		return sqlgen.Negate.Of(args[0])
	case "nullif":
		// DuckDB writes the first operand twice. Doing so here makes nested ones count towards the limit of size.
		if args[0].Has(func(e *sqlgen.Expr) bool { return e.Is("NULLIF") }) {
			return sqlgen.Case(sqlgen.Infix(args[0], "=", args[1]), sqlgen.Null, args[0])
		}
		return sqlgen.Call("NULLIF", args...)
	case "coalesce":
		return sqlgen.Coalesce(args...)
	}
	return sqlgen.Call(name, args...)
}

func (b *binder) arithmetic(n *formula.Node, args []term) term {
	values, kind := make([]*sqlgen.Expr, len(args)), schema.Integer
	for i, t := range args {
		switch {
		case t.kind == schema.Boolean:
			t = term{expr: sqlgen.Cast(t.expr, "INTEGER"), kind: schema.Integer}
		case !t.isNumber():
			return b.failf(n.Args[i], "%s is %s, and %s needs a number; %s", n.Args[i], describeKind(t.kind), n.Text, numberAdvice(t))
		case t.expr == sqlgen.Null || t.expr.Key() == sqlgen.Null.Key():
			t.expr = sqlgen.Cast(t.expr, "INTEGER")
		case t.kind == schema.Integer && n.Is("+", "-", "*") && t.expr.Op() != sqlgen.OpInfix && i == 0:
			t.expr = sqlgen.Widen.Of(t.expr) // or two 32-bit columns could overflow
		}
		if values[i] = t.expr; t.kind != schema.Integer || n.Is("/") {
			kind = schema.Decimal
		}
	}
	if !n.Is("round") {
		return term{expr: compute(n.Text, values), kind: kind}
	}
	places, ok := 0, true
	if len(args) > 1 {
		places, ok = b.wholeNumber(n.Args[1], -18, 18)
	}
	if !ok {
		return b.failf(n.Args[1], "round takes a whole number of decimal places, as in %s", n.Example())
	}
	return term{expr: sqlgen.Round.Of(values[0], sqlgen.Literal(places)), kind: kind}
}

func numberAdvice(t term) string {
	if t.kind.IsTime() {
		return "subtract another date from it to count days"
	}
	return "compare it instead, as in avg(channel = 'web')"
}

func describeKind(kind schema.Kind) string {
	switch {
	case kind.IsTime():
		return "a date"
	case kind == schema.Text:
		return "text"
	case kind == schema.Boolean:
		return "a condition"
	}
	return "a number"
}

// wholeNumber reads a literal that must be a whole number within bounds.
func (b *binder) wholeNumber(n *formula.Node, lowest, highest int) (int, bool) {
	value, _ := b.literal(n)
	text, _ := value.(json.Number)
	count, err := strconv.Atoi(string(text))
	return count, err == nil && count >= lowest && count <= highest
}

// alike checks that some terms are of one kind, and returns a term of that kind with their expressions.
// Beside a date, a text in quotes is read as one.
func (b *binder) alike(n *formula.Node, nodes []*formula.Node, terms []term) (common term, values []*sqlgen.Expr) {
	hasTime := slices.ContainsFunc(terms, func(t term) bool { return t.kind.IsTime() })
	listsAll := true
	var choices []any
	for i, t := range terms {
		if text, isText := t.expr.Data().(string); hasTime && isText && t.expr.Op() == sqlgen.OpLiteral {
			if start, grain := calendar.ParsePeriod(text); grain != 0 {
				t = term{expr: sqlgen.Literal(start), kind: schema.Date}
			}
		}
		switch {
		case t.failed:
			return standIn, exprs(sqlgen.Null, sqlgen.Null)
		case t.kind == schema.Other:
		case common.kind == schema.Other:
			common = t
		case describeKind(t.kind) != describeKind(common.kind):
			b.failf(nodes[i], "%s is %s, and what stands beside it in %s is %s; give them one kind",
				nodes[i], describeKind(t.kind), n.Text, describeKind(common.kind))
			return standIn, exprs(sqlgen.Null, sqlgen.Null)
		case t.kind != common.kind && t.kind.IsNumber():
			common.kind = schema.Decimal
		case t.period != common.period:
			common.period, common.grain = Period{}, min(common.grain, t.grain)
		}
		listsAll = listsAll && (t.choices != nil || t.expr.Key() == sqlgen.Null.Key())
		values, choices = append(values, t.expr), append(choices, t.choices...)
	}
	if common.choices = nil; listsAll {
		common.choices = choices
	}
	return common, values
}

// comparison compares values that are not literals.
func (b *binder) comparison(n *formula.Node, args []term) term {
	common, values := b.alike(n, n.Args, args)
	if common.failed {
		return standIn
	}
	if common.kind == schema.Text && !n.Is("=", "!=", "in") {
		values[0] = sqlgen.ByBytes.Of(values[0])
	}
	switch n.Text {
	case "!=":
		return boolean(sqlgen.Not(sqlgen.Infix(values[0], "=", values[1])))
	case "in":
		return boolean(sqlgen.IsTrue(sqlgen.In(values[0], values[1:]...)))
	case "between":
		return boolean(sqlgen.IsTrue(sqlgen.And(sqlgen.Infix(values[0], ">=", values[1]), sqlgen.Infix(values[0], "<=", values[2]))))
	}
	return boolean(sqlgen.IsTrue(sqlgen.Infix(values[0], n.Text, values[1])))
}

func (b *binder) caseOf(n *formula.Node, s scope) term {
	parts := make([]*sqlgen.Expr, len(n.Args))
	var nodes []*formula.Node
	var results []term
	var places []int
	for i, arg := range n.Args {
		if i%2 == 0 && i+1 < len(n.Args) {
			parts[i] = b.condition(arg, s).expr
		} else {
			nodes, results, places = append(nodes, arg), append(results, asText(b.term(arg, s))), append(places, i)
		}
	}
	common, values := b.alike(n, nodes, results)
	if common.failed {
		return standIn
	}
	for i, place := range places {
		parts[place] = values[i]
	}
	return common.computed(sqlgen.Case(parts...))
}

func (b *binder) splitPart(n *formula.Node, args []term) term {
	separator, _ := b.literal(n.Args[1])
	text, _ := separator.(string)
	place, ok := b.wholeNumber(n.Args[2], 1, 1000)
	if !ok || text == "" || args[0].kind != schema.Text && args[0].kind != schema.Other {
		return b.failf(n, "split_part takes a text, a separator in quotes and a place from 1 on, as in %s", n.Example())
	}
	return term{expr: sqlgen.SplitPart.Of(args[0].expr, sqlgen.Literal(text), sqlgen.Literal(place)), kind: schema.Text}
}

// maxDaysAdded keeps a date in every engine's range. A date that is moved further is null.
const maxDaysAdded = 100_000

// dateArithmetic counts the days or periods between two dates, or moves a date by some days.
func (b *binder) dateArithmetic(n *formula.Node, left, right term) term {
	if n.Is("+") && right.kind.IsTime() {
		left, right = right, left
	}
	switch {
	case left.kind.IsTime() && right.isNumber():
		days := sqlgen.Cast(right.expr, "INTEGER")
		if count, ok := right.expr.Data().(json.Number); !ok || len(count) > 4 || strings.Contains(string(count), "e") {
			size := sqlgen.Call("abs", sqlgen.Cast(right.expr, "DOUBLE PRECISION"))
			days = sqlgen.Case(sqlgen.Infix(size, "<=", sqlgen.Literal(maxDaysAdded)), days)
		}
		if n.Is("-") {
			days = sqlgen.Negate.Of(days)
		}
		left.period = Period{}
		return left.computed(sqlgen.AddDays.Of(left.expr, days))
	case left.expr.Key() == sqlgen.Null.Key():
		return term{expr: sqlgen.Cast(sqlgen.Null, "INTEGER"), kind: schema.Integer}
	case n.Is("+"):
		return b.failf(n, "only a number of days can be added to a date; to count the days between two, subtract them")
	}
	common, values := b.alike(n, n.Args, []term{left, right})
	if common.failed {
		return standIn
	}
	grain := cmp.Or(max(left.period.Grain, right.period.Grain), calendar.Day)
	if grain == calendar.Day {
		return term{expr: sqlgen.DaysBetween.Of(values[1], values[0]), kind: schema.Integer}
	}
	return term{expr: sqlgen.Infix(b.periodNumber(values[0], grain), "-", b.periodNumber(values[1], grain)), kind: schema.Integer}
}

// periodNumber numbers the periods of a grain consecutively.
func (b *binder) periodNumber(t *sqlgen.Expr, grain calendar.Grain) *sqlgen.Expr {
	part := func(name string) *sqlgen.Expr { return sqlgen.Extract.Of(sqlgen.Raw(name), t) }
	if grain >= calendar.Month {
		perYear := 12 / calendar.Span{Count: 1, Grain: grain}.Basic().Count
		if perYear == 1 {
			return part("year")
		}
		return sqlgen.Infix(sqlgen.Infix(part("year"), "*", sqlgen.Literal(perYear)), "+", part(grain.String()))
	}
	epoch := calendar.Week.Start(time.Date(2000, 1, 8, 0, 0, 0, 0, time.UTC), b.WeekStart)
	seconds := sqlgen.SecondsBetween.Of(sqlgen.Cast(sqlgen.Literal(epoch), "TIMESTAMP"), sqlgen.Cast(t, "TIMESTAMP"))
	length := json.Number(filter.Text(grain.Next(epoch).Sub(epoch).Seconds()))
	return sqlgen.Cast(sqlgen.Call("floor", sqlgen.Divide(seconds, sqlgen.Literal(length))), "BIGINT")
}
