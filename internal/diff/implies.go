package diff

import (
	"cmp"
	"math/big"
	"slices"
	"strings"
	"time"

	"cairn/internal/sqltext"
)

// implies reports whether every row that passes the condition a must pass b, whatever the data. An empty condition
// passes all rows. It knows AND, OR, lists and bounds, and says false when in doubt.
func implies(a, b string) bool {
	x, errA := sqltext.Scan(cmp.Or(a, "TRUE"))
	y, errB := sqltext.Scan(cmp.Or(b, "TRUE"))
	return errA == nil && errB == nil && parse(x).implies(parse(y))
}

// condition is an AND of parts, an OR of parts, or one test.
type condition struct {
	all, any []condition
	// test is the text of a test, in one spelling.
	test string
	// For a test that compares a column with a value:
	column, operator string
	value            sqltext.Token
}

func parse(e sqltext.Expr) (c condition) {
	for e.Is(0, "(") && e.Skip(0) == len(e) && !e.OpensQuery(1) {
		e = e[1 : len(e)-1]
	}
	if parts := split(e, "or"); len(parts) > 1 {
		for _, part := range parts {
			c.any = append(c.any, parse(part))
		}
		return c
	}
	if parts := e.Conjuncts(); len(parts) > 1 {
		for _, part := range parts {
			c.all = append(c.all, parse(part))
		}
		return c
	}
	if len(e) < 3 || !e.IsName(0) {
		return condition{test: spell(e)}
	}
	column, list := spell(e[:1]), e[2:]
	if e.Is(1, "not") && e.Is(2, "in") {
		list = e[3:]
	}
	switch values := listOf(list); {
	case len(e) == 3 && isValue(e[2]) && e.Is(1, "=", "<>", "!=", "<", "<=", ">", ">="):
		return compare(column, strings.Replace(e[1].Text, "!=", "<>", 1), e[2])
	case values != nil && e.Is(1, "in"):
		for _, value := range values {
			c.any = append(c.any, compare(column, "=", value))
		}
	case values != nil && e.Is(1, "not") && e.Is(2, "in"):
		for _, value := range values {
			c.all = append(c.all, compare(column, "<>", value))
		}
	default:
		c.test = spell(e)
	}
	return c
}

func compare(column, operator string, value sqltext.Token) condition {
	test := column + " " + operator + " " + spell(sqltext.Expr{value})
	return condition{test: test, column: column, operator: operator, value: value}
}

// split cuts an expression at a keyword or symbol that stands outside all brackets.
func split(e sqltext.Expr, separator string) (parts []sqltext.Expr) {
	from := 0
	for i := 0; i < len(e); i = e.Skip(i) {
		if e.Is(i, separator) {
			parts, from = append(parts, e[from:i]), i+1
		}
	}
	return append(parts, e[from:])
}

// listOf returns the values of a list such as ('a', 'b'), or nil if it holds anything else.
func listOf(e sqltext.Expr) (values []sqltext.Token) {
	if !e.Is(0, "(") || e.Skip(0) != len(e) {
		return nil
	}
	for _, item := range split(e[1:len(e)-1], ",") {
		if len(item) != 1 || !isValue(item[0]) {
			return nil
		}
		values = append(values, item[0])
	}
	return values
}

func isValue(t sqltext.Token) bool {
	return t.Kind == sqltext.String || t.Kind == sqltext.Number || t.Kind == sqltext.Parameter
}

// spell writes an expression without its spacing, and with bare words in lower case.
func spell(e sqltext.Expr) string {
	words := make([]string, len(e))
	for i, token := range e {
		words[i] = token.Text
		if token.Kind == sqltext.Word || token.Kind == sqltext.Parameter {
			words[i] = strings.ToLower(token.Text)
		}
	}
	return strings.Join(words, " ")
}

func (a condition) implies(b condition) bool {
	switch {
	case b.all != nil:
		return !slices.ContainsFunc(b.all, func(part condition) bool { return !a.implies(part) })
	case a.any != nil:
		return !slices.ContainsFunc(a.any, func(part condition) bool { return !part.implies(b) })
	case a.all != nil && slices.ContainsFunc(a.all, func(part condition) bool { return part.implies(b) }):
		return true
	case b.any != nil:
		return slices.ContainsFunc(b.any, a.implies)
	case a.all != nil:
		return false
	}
	return a.test == b.test || a.test == "false" || b.test == "true" ||
		a.column != "" && a.column == b.column && a.isWithin(b)
}

// isWithin compares two bounds on one column, as x > 20 is within x >= 10.
func (a condition) isWithin(b condition) bool {
	order, ok := compareValues(a.value, b.value)
	if strings.HasPrefix(b.operator, "<") {
		order = -order
	}
	isBound := b.operator != "=" && b.operator != "<>" && a.operator != "<>"
	sameSide := a.operator == "=" || a.operator[0] == b.operator[0]
	// At the same value, a may include it only if b does.
	endFits := strings.Contains(b.operator, "=") || !strings.Contains(a.operator, "=")
	return ok && isBound && sameSide && (order > 0 || order == 0 && endFits)
}

// compareValues orders two numbers, or two dates. The order of other text depends on the warehouse.
func compareValues(a, b sqltext.Token) (order int, ok bool) {
	if a.Kind == sqltext.Number && b.Kind == sqltext.Number && !strings.ContainsAny(a.Text+b.Text, "eE") {
		x, okA := new(big.Rat).SetString(a.Text)
		y, okB := new(big.Rat).SetString(b.Text)
		if okA && okB {
			return x.Cmp(y), true
		}
	}
	x, errA := time.Parse("'2006-01-02'", a.Text)
	y, errB := time.Parse("'2006-01-02'", b.Text)
	return x.Compare(y), errA == nil && errB == nil
}
