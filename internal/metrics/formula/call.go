package formula

import (
	"maps"
	"slices"
	"strings"

	"cairn/internal/problem"
)

// aliases maps other engines' names for a function to ours.
var aliases = map[string]string{
	"average": "avg", "mean": "avg", "ifnull": "coalesce", "nvl": "coalesce", "ceiling": "ceil", "countd": "count_distinct",
	"distinctcount": "count_distinct", "count_if": "count", "countif": "count", "stddev_samp": "stddev", "stdev": "stddev",
	"quantile_cont": "percentile", "percentile_cont": "percentile",
}

const (
	datePartAdvice = "a date takes its period as a suffix; write order_date__year or order_date__month, " +
		"and for a number order_date__extract_month"
	dateMathAdvice = "subtract one date from another to count days, as in ship_date - order_date > 7, " +
		"or periods, as in ship_date__month - order_date__month"
	earlierAdvice = "an earlier value is a suffix; write revenue__prior_period or revenue__prior_year"
	castAdvice    = "a formula needs no casts, since / never truncates and a condition counts as 1 or 0; leave it out"
	likeAdvice    = "write contains(name, 'text') to match part of a text"
	todayAdvice   = "compare a date with a period in quotes, as in order_date = 'last 30 days' or order_date < 'today'"
	caseAdvice    = "a text in quotes finds a dimension's value in any letter case; leave it out"
	powerAdvice   = "a formula has no powers; multiply, as in price * price"
	quoteAdvice   = "write text in straight quotes, as in 'web'"
	queryAdvice   = "a formula is not a query; write one expression, such as sum(price * quantity), " +
		"and put the rest in group_by and filters"
)

// habits says what to write in place of a word or symbol from SQL.
var habits = map[string]string{
	"year": datePartAdvice, "quarter": datePartAdvice, "month": datePartAdvice, "week": datePartAdvice, "day": datePartAdvice,
	"extract": datePartAdvice, "date_part": datePartAdvice, "date_trunc": datePartAdvice, "strftime": datePartAdvice,
	"datediff": dateMathAdvice, "date_diff": dateMathAdvice, "dateadd": dateMathAdvice, "date_add": dateMathAdvice,
	"interval": dateMathAdvice, "lag": earlierAdvice, "lead": earlierAdvice,
	"cast": castAdvice, "try_cast": castAdvice, "::": castAdvice, "like": likeAdvice, "ilike": likeAdvice,
	"now": todayAdvice, "today": todayAdvice, "select": queryAdvice, "from": queryAdvice, "group": queryAdvice,
	"current_date": todayAdvice, "current_timestamp": todayAdvice, "lower": caseAdvice, "upper": caseAdvice,
	"^": powerAdvice, "power": powerAdvice, "pow": powerAdvice, "‘": quoteAdvice, "“": quoteAdvice,
	";": queryAdvice, "{": "a formula has no templates; write the name alone, as in revenue / orders",
	"having":     "put a threshold in filters, as in {\"orders\": {\"gt\": 100}}",
	"as":         "the name is the formula's key in define; leave out as and what follows",
	"||":         "texts cannot be joined; group by both, or for conditions write or",
	"%":          "write a share as a fraction, such as 0.1, and a remainder as a - floor(a / b) * b",
	"dense_rank": "places are never shared; write rank(revenue)",
	"greatest":   "write case when a > b then a else b end",
	"least":      "write case when a < b then a else b end",
}

// call reads a function's operands, after its opening bracket.
func (p *parser) call(name token) *Node {
	function := name.text
	if alias := aliases[function]; alias != "" {
		function = alias
	}
	signature, known := functions[function]
	isWindow := function == "row_number"
	switch {
	case function == "if" || function == "iif" || function == "iff":
		signature.min, signature.max, signature.example = 2, 3, "case when a > 1 then 'many' else 'few' end"
	case known || isWindow:
	case habits[function] != "":
		return p.fail(name.from, "%s", habits[function])
	default:
		return p.fail(name.from, "there is no function %.40s; %s", function,
			problem.Suggest(function, slices.Collect(maps.Keys(functions))))
	}
	var args []*Node
	switch {
	case function == "count" && p.take("distinct") != "":
		function, args = "count_distinct", []*Node{p.formula()}
	case function == "count" && p.take("*") != "":
		args = []*Node{p.literal(name.from, true)}
	case !p.isNext(")"):
		args = p.list(p.sortKey)
	}
	if t := p.peek(); known && t.kind == wordToken && habits[t.text] == "" {
		return p.fail(t.from, `"," or ")" should come here; write it as in %s`, signature.example)
	}
	p.expect(")")
	n := p.node(Call, function, name.from, args...)
	switch {
	case p.take("filter") != "":
		p.expect("(")
		p.expect("where")
		condition := p.formula()
		p.expect(")")
		return p.operator("where", p.checked(n, signature), condition)
	case p.isNext("over") || isWindow:
		return p.window(n)
	case p.isNext("within"):
		return p.fail(name.from, "write a percentile as percentile(price, 0.9)")
	case !known:
		n.Kind, n.Text = Operator, "case"
	}
	return p.checked(n, signature)
}

func (p *parser) checked(n *Node, s signature) *Node {
	if len(n.Args) < s.min || len(n.Args) > s.max {
		return p.fail(n.from, "%s cannot take %d operands; write it as in %s", n.Text, len(n.Args), s.example)
	}
	for i, arg := range n.Args {
		if arg.Is("asc") && (i > 0 || !n.Is("rank", "ntile", "pareto")) {
			return p.fail(arg.from, "only the first operand of rank, ntile or pareto takes asc; write it as in %s", s.example)
		}
	}
	return n
}

// sortKey reads an operand, with the direction that may follow it.
func (p *parser) sortKey() *Node {
	n := p.formula()
	if p.take("asc", "desc") == "asc" {
		return p.operator("asc", n)
	}
	return n
}

// window reads SQL's OVER clause. It takes row_number and ntile, which mean what rank and ntile do here.
func (p *parser) window(n *Node) *Node {
	var within, order []*Node
	p.expect("over")
	p.expect("(")
	if p.take("partition") != "" {
		p.expect("by")
		within = p.list(p.sum)
	}
	if p.take("order") != "" {
		p.expect("by")
		order = p.list(func() *Node {
			key := p.sum()
			if p.take("asc", "desc") == "desc" {
				return key
			}
			return p.operator("asc", key)
		})
	}
	hasFrame := p.isNext("rows", "range")
	if !hasFrame {
		p.expect(")")
	}
	ours := func(function string, args ...[]*Node) string {
		var texts []string
		for _, arg := range slices.Concat(args...) {
			if arg.Is("asc") {
				texts = append(texts, arg.Args[0].String()+" asc")
			} else {
				texts = append(texts, arg.String())
			}
		}
		return function + "(" + strings.Join(texts, ", ") + ")"
	}
	metric := n.Args
	if n.Is("sum") && len(metric) == 1 && (metric[0].Kind == Name || metric[0].Is(Aggregates...)) {
		n = metric[0]
	}
	switch metric = []*Node{n}; {
	case n.Is("row_number", "ntile") && len(order) == 1 && !hasFrame:
		function := map[string]string{"row_number": "rank", "ntile": "ntile"}[n.Text]
		return p.checked(p.node(Call, function, n.from, slices.Concat(order, n.Args, within)...), functions[function])
	case n.Is("rank", "row_number", "ntile"):
		return p.fail(n.from, "a formula has no OVER, and places are never shared; write %s",
			ours("rank", order[:min(1, len(order))], within))
	case hasFrame:
		return p.fail(n.from, "a formula has no OVER; group by a period, and write rolling(%s, 3) for it and the 2 before", n)
	case order != nil:
		return p.fail(n.from, "a formula has no OVER; group by a period, and write %s", ours("running", metric))
	}
	return p.fail(n.from, "a formula has no OVER; write %s", ours("total", metric, within))
}
