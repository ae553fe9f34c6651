// Package formula parses the formulas that callers send in define, and the arithmetic of derived metrics.
//
// A formula becomes a tree of Nodes. The tree holds only names, literals and the operators and functions
// listed here, so no text of a formula can reach SQL. The parser knows nothing of a model: package query
// gives the names their meaning. Habits from SQL that have one reading are accepted, and the others get an
// error that shows Cairn's own form.
package formula

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// The limits of one formula.
const (
	MaxLength = 10_000
	MaxDepth  = 100
)

// Kind is a node's sort.
type Kind int

// The kinds of node.
const (
	// Name is a metric, a dimension, an entity or a defined name.
	Name Kind = iota
	// Quoted stood in double quotes. It is a name if there is one such, and otherwise text.
	Quoted
	// Literal has a Value: a json.Number, a string, a bool or nil.
	Literal
	// Operator is one of + - * / = != < <= > >= and or not negate in between is-null where case asc.
	Operator
	// Call is a function.
	Call
)

// Node is a part of a formula.
type Node struct {
	Kind Kind
	// Text is the name, operator or function, in lower case.
	Text  string
	Value any
	Args  []*Node

	source   *source
	from, to int
}

// source is a whole formula, and the name that it defines.
type source struct{ name, text string }

// Reference makes a node for a name that stands outside any formula.
func Reference(name string) *Node { return &Node{Kind: Name, Text: name} }

// Is reports whether the node is one of these operators or functions.
func (n *Node) Is(texts ...string) bool { return n.Kind >= Operator && slices.Contains(texts, n.Text) }

// InFormula reports whether the node was parsed from a formula.
func (n *Node) InFormula() bool { return n.source != nil }

// String gives the node as it was written, cut to a length that an error can repeat.
func (n *Node) String() string {
	text := n.Text
	if n.source != nil {
		text = n.source.text[n.from:n.to]
	}
	return plaintext.Cut(plaintext.Line(text), 160)
}

// Errorf returns a problem that points at the node.
func (n *Node) Errorf(format string, args ...any) error {
	if n.source == nil {
		return problem.Errorf(format, args...)
	}
	return n.source.errorf(n.from, format, args...)
}

func (s *source) errorf(at int, format string, args ...any) error {
	place := "at its end"
	if rest := plaintext.Line(s.text[at:]); rest != "" {
		place = fmt.Sprintf("at character %d (%s)", 1+len([]rune(s.text[:at])), plaintext.Cut(rest, 30))
	}
	return problem.Errorf("in the formula of %s, %s: %s", s.name, place, fmt.Sprintf(format, args...))
}

// All yields the node and every node under it.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.walk(yield) }
}

func (n *Node) walk(yield func(*Node) bool) bool {
	return yield(n) && !slices.ContainsFunc(n.Args, func(arg *Node) bool { return !arg.walk(yield) })
}

// signature is how a function is called.
type signature struct {
	min, max int
	example  string
}

const many = 100

var functions = map[string]signature{
	"coalesce":       {2, many, "coalesce(refunds, 0)"},
	"nullif":         {2, 2, "nullif(refunds, 0)"},
	"abs":            {1, 1, "abs(margin)"},
	"round":          {1, 2, "round(margin, 2)"},
	"floor":          {1, 1, "floor(price / 10) * 10"},
	"ceil":           {1, 1, "ceil(price / 10) * 10"},
	"contains":       {2, 2, "contains(product__name, 'tent')"},
	"split_part":     {3, 3, "split_part(product__name, ' ', 1)"},
	"sum":            {1, 1, "sum(price * quantity)"},
	"avg":            {1, 1, "avg(price)"},
	"min":            {1, 1, "min(order_date)"},
	"max":            {1, 1, "max(order_date)"},
	"count":          {1, 1, "count(order)"},
	"count_distinct": {1, 1, "count_distinct(customer)"},
	"median":         {1, 1, "median(price)"},
	"stddev":         {1, 1, "stddev(price)"},
	"percentile":     {2, 2, "percentile(price, 0.9)"},
	"per":            {2, 11, "per(revenue, customer)"},
	"ever":           {1, 1, "ever(per(min(order_date), customer))"},
	"total":          {1, 21, "total(revenue, region)"},
	"rank":           {1, 21, "rank(revenue, region)"},
	"ntile":          {2, 22, "ntile(revenue, 4)"},
	"pareto":         {1, 21, "pareto(revenue)"},
	"rolling":        {2, 2, "rolling(revenue, 3)"},
	"running":        {1, 2, "running(revenue, 'year')"},
	"any":            {1, 1, "any(product__category)"},
}

// Aggregates are the functions that make a metric of a dimension.
var Aggregates = strings.Fields("sum avg min max count count_distinct median stddev percentile")

// Example shows a right call of the node's function.
func (n *Node) Example() string { return functions[n.Text].example }

// IsKeyword reports whether a word cannot be a defined name.
func IsKeyword(word string) bool { return slices.Contains(keywords, word) }

var keywords = strings.Fields("and or not in between is null true false case when then else end where asc desc")
