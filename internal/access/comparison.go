package access

import (
	"slices"
	"strings"

	"cairn/internal/sqltext"
)

// comparison is the part of a condition that tests an attribute, such as region <> :barred.
// Only within one can an attribute have several values.
type comparison struct {
	// from and to bound its tokens.
	from, to int
	// excludes is true if it must hold for every value. Otherwise it must hold for any.
	excludes bool
}

// operators maps each operator that has one meaning for several values to whether it excludes.
var operators = map[string]bool{
	"=": false, "= =": false, "in": false, "like": false, "ilike": false, "is not distinct from": false,
	"<>": true, "!=": true, "not in": true, "not like": true, "not ilike": true, "is distinct from": true,
}

var (
	operatorWords = strings.Fields("= <> != < <= > >= in like ilike is not distinct from between")
	// conversions give the same value in another spelling.
	conversions = []string{"lower", "upper", "trim", "ltrim", "rtrim", "date", "cast", "try_cast"}
	// matchers are the functions that say whether one argument matches another.
	matchers = strings.Fields(`contains list_contains array_contains list_has array_has starts_with prefix
		ends_with suffix regexp_matches regexp_like`)
	// separators stand between one comparison and the next.
	separators = strings.Fields(`and or , when then else select from where on having join group order limit
		union intersect except as`)
	joinKinds = []string{"inner", "left", "right", "full", "cross"}
)

// comparisonAt finds the comparison that tests the attribute at token i. It gives false for any other
// use, such as amount <= :limit, where several values could mean any of them or all.
func comparisonAt(e sqltext.Expr, i int) (comparison, bool) {
	from, to := operandAt(e, i)
	if e.Is(from-1, "(", ",") && e.Is(to, ")", ",") {
		open := opening(e, from)
		if e.Is(open-1, matchers...) {
			call := comparison{from: open - 1, to: e.Skip(open)}
			return call, startsPredicate(e, call.from) && endsPredicate(e, call.to)
		}
		if !e.Is(open-1, "in") || e.OpensQuery(open+1) {
			return comparison{}, false
		}
		from, to = open, e.Skip(open)
	}
	c := comparison{from: from, to: to}
	for !startsPredicate(e, c.from) {
		c.from = previous(e, c.from)
	}
	for !endsPredicate(e, c.to) {
		c.to = e.Skip(c.to)
	}

	// The predicate must be the operand, one operator and something else, in either order.
	var words []string
	first, last := -1, -1
	for j := c.from; j < c.to; j = e.Skip(j) {
		if e.Is(j, operatorWords...) && !e.Is(j-1, "->", "#") { // as in data->>'region'
			if words = append(words, e[j].Name()); first < 0 {
				first = j
			}
			last = j
		}
	}
	excludes, known := operators[strings.Join(words, " ")]
	isWholeSide := c.from == from && first == to || last+1 == from && c.to == to
	// :a = ALL (...) and :a <> ANY (...) turn the operator's meaning around.
	isTurned := excludes && e.Is(last+1, "any", "some") || !excludes && e.Is(last+1, "all")
	c.excludes = excludes
	return c, known && isWholeSide && !isTurned
}

// operandAt bounds the attribute at token i, with the conversions and the fixed text around it.
func operandAt(e sqltext.Expr, i int) (from, to int) {
	isText := func(j int) bool { return j >= 0 && j < len(e) && e[j].Kind == sqltext.String }
	for from, to = i, i+1; ; {
		switch {
		case e.Is(to, "::") && e.Is(to+2, "("):
			to = e.Skip(to + 2)
		case e.Is(to, "::") && to+1 < len(e), e.Is(to, "||", "escape") && isText(to+1):
			to += 2
		case e.Is(from-1, "||") && isText(from-2):
			from -= 2
		case e.Is(from-1, "(") && e.Is(from-2, conversions...) && e.Is(to, ")", "as"):
			from, to = from-2, e.Skip(from-1)
		case e.Is(from-1, "(") && e.Is(to, ")") && (from == 1 || e.Is(from-2, "(", "=", "<>", "!=", "like", "ilike")):
			from, to = from-1, to+1
		default:
			return from, to
		}
	}
}

// startsPredicate reports whether nothing before token i belongs to the same comparison.
func startsPredicate(e sqltext.Expr, i int) bool {
	if e.Is(i-1, "not") { // as opposed to the NOT of NOT IN
		return startsPredicate(e, i-1)
	}
	return i <= 0 || e.Is(i-1, "(", "[", "case") || e.Is(i-1, separators...) && !e.Is(i-2, "distinct")
}

// endsPredicate reports whether token i belongs to no comparison that began before it.
func endsPredicate(e sqltext.Expr, i int) bool {
	return i >= len(e) || e.Is(i, ")", "]", "end") || e.Is(i, separators...) && !e.Is(i-1, "distinct") ||
		e.Is(i, joinKinds...) && !e.Is(i+1, "(")
}

// previous steps back over one token, or over the whole bracket or CASE that ends before i.
func previous(e sqltext.Expr, i int) int {
	if e.Is(i-1, ")", "]", "end") {
		for j := i - 2; j >= 0; j-- {
			if e.Is(j, "(", "[", "case") && e.Skip(j) == i {
				return j
			}
		}
	}
	return i - 1
}

// opening returns the bracket in which token i stands, or -1.
func opening(e sqltext.Expr, i int) int {
	for i > 0 && !e.Is(i-1, "(", "[") {
		i = previous(e, i)
	}
	return i - 1
}

// usesOf lists the tokens that are an attribute.
func usesOf(e sqltext.Expr, attribute string) (uses []int) {
	for i, token := range e {
		if token.Kind == sqltext.Parameter && token.Name() == attribute {
			uses = append(uses, i)
		}
	}
	return uses
}

// comparisonsOf finds an attribute's comparisons. It gives false if the condition has no sure meaning
// for several values.
func comparisonsOf(e sqltext.Expr, attribute string) (found []comparison, ok bool) {
	for _, i := range usesOf(e, attribute) {
		c, ok := comparisonAt(e, i)
		nests := func(other comparison) bool { return other != c && other.from < c.to && c.from < other.to }
		if !ok || slices.ContainsFunc(found, nests) {
			return nil, false
		}
		found = append(found, c)
	}
	return slices.Compact(found), true
}

// onlyAdds reports whether each further value of an attribute only adds the rows that it would give alone.
// Then the condition for several values is the union of the conditions for each.
func onlyAdds(e sqltext.Expr, attribute string) bool {
	lacks := func(part sqltext.Expr) bool { return usesOf(part, attribute) == nil }
	takes := func(part sqltext.Expr) bool { return !onlyAdds(part, attribute) }
	if lacks(e) {
		return true
	}
	if e.Is(0, "(") && e.Skip(0) == len(e) && !e.OpensQuery(1) {
		return onlyAdds(e[1:len(e)-1], attribute)
	}
	if parts := splitBefore(e, "or"); len(parts) > 1 {
		return !slices.ContainsFunc(parts, func(part sqltext.Expr) bool { return takes(after(part, "or")) })
	}
	if parts := e.Conjuncts(); len(parts) > 1 {
		parts = slices.DeleteFunc(parts, lacks)
		return len(parts) == 1 && onlyAdds(parts[0], attribute)
	}
	if found, _ := comparisonsOf(e, attribute); slices.Equal(found, []comparison{{from: 0, to: len(e)}}) {
		return true
	}

	// What is left is EXISTS (SELECT ...), or a value that is IN or equal to such a subquery.
	open := previous(e, len(e))
	if !e.OpensQuery(open+1) || !e.Is(open-1, "exists", "in", "=") || !lacks(e[:open]) {
		return false
	}
	mayNegate := e.Is(0, "not") || len(splitBefore(e[:open-1], "not", "is", "=", "<>", "!=", "<", ">")) > 1
	if mayNegate || e.Is(open-1, "exists") && open > 1 {
		return false
	}
	for _, query := range splitBefore(e[open+1:len(e)-1], "union") {
		clauses := splitBefore(query, "from", "join", "on", "where")
		isPlain := len(splitBefore(query, "left", "right", "full", "anti", "asof", "group", "having", "qualify",
			"limit", "offset", "fetch", "except", "intersect")) == 1
		mayAggregate := slices.ContainsFunc(clauses[0], func(t sqltext.Token) bool { return t.Text == "(" })
		clauses = slices.DeleteFunc(clauses, lacks)
		if len(clauses) > 0 && (!isPlain || mayAggregate || len(clauses) > 1 ||
			!clauses[0].Is(0, "on", "where") || takes(clauses[0][1:])) {
			return false
		}
	}
	return true
}

// splitBefore cuts an expression in front of each of these words that stands outside any bracket.
func splitBefore(e sqltext.Expr, words ...string) (parts []sqltext.Expr) {
	from := 0
	for i := 0; i < len(e); i = e.Skip(i) {
		if i > 0 && e.Is(i, words...) && !e.Is(i-1, "distinct") {
			parts, from = append(parts, e[from:i]), i
		}
	}
	return append(parts, e[from:])
}

// after drops a leading word.
func after(e sqltext.Expr, word string) sqltext.Expr {
	if e.Is(0, word) {
		return e[1:]
	}
	return e
}
