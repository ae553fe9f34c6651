package formula

import (
	"encoding/json"
	"slices"
	"strings"
)

// maxChain is the longest run of + and - that stays one chain. A longer one is split in halves, since
// engines limit how deeply an expression nests.
const maxChain = 32

// Parse reads the formula that defines a name. The error is a problem that points at the place.
func Parse(name, text string) (*Node, error) {
	s := &source{name, text}
	if len(text) > MaxLength {
		return nil, s.errorf(0, "it is longer than the limit of %d characters; split it into several names", MaxLength)
	}
	tokens, err := s.scan()
	if err != nil {
		return nil, err
	}
	p := &parser{source: s, tokens: tokens}
	n := p.formula()
	if p.peek().kind != endToken {
		p.unexpected("an operator or the end")
	}
	return n, p.err
}

// parser reads by precedence: where, or, and, not, comparisons, + and -, * and /, a sign, and then an operand.
// After an error it sees only the end, so that every loop stops.
type parser struct {
	source    *source
	tokens    []token
	at, depth int
	err       error
}

func (p *parser) peek() token { return p.tokens[p.at] }

func (p *parser) isNext(texts ...string) bool {
	t := p.peek()
	return (t.kind == symbolToken || t.kind == wordToken) && slices.Contains(texts, t.text)
}

// take moves past the next token if it is one of these, and returns its text.
func (p *parser) take(texts ...string) string {
	if !p.isNext(texts...) {
		return ""
	}
	p.at++
	return p.tokens[p.at-1].text
}

func (p *parser) expect(text string) {
	if p.take(text) == "" {
		p.unexpected(`"` + text + `"`)
	}
}

func (p *parser) fail(at int, format string, args ...any) *Node {
	if p.err == nil {
		p.err = p.source.errorf(at, format, args...)
	}
	p.at = len(p.tokens) - 1
	return &Node{Kind: Literal, source: p.source, from: at, to: at}
}

func (p *parser) unexpected(wanted string) *Node {
	t := p.peek()
	if advice := habits[t.text]; advice != "" && t.kind <= wordToken {
		return p.fail(t.from, "%s", advice)
	}
	return p.fail(t.from, "%s should come here; a formula looks like revenue / orders, "+
		"or revenue where channel = 'web'", wanted)
}

// node makes a node that runs from a place to the last token taken.
func (p *parser) node(kind Kind, text string, from int, args ...*Node) *Node {
	to := max(from, p.tokens[max(0, p.at-1)].to)
	return &Node{Kind: kind, Text: text, Args: args, source: p.source, from: from, to: to}
}

func (p *parser) operator(text string, args ...*Node) *Node {
	return p.node(Operator, text, args[0].from, args...)
}

// deeper counts one level of nesting, until the returned function is called.
func (p *parser) deeper() func() {
	if p.depth++; p.depth > MaxDepth {
		p.fail(p.peek().from, "it nests deeper than the limit of %d; split it into several names", MaxDepth)
	}
	return func() { p.depth-- }
}

func (p *parser) formula() *Node {
	defer p.deeper()()
	n := p.logic("or")
	for p.take("where") != "" {
		defer p.deeper()()
		n = p.operator("where", n, p.logic("or"))
	}
	return n
}

func (p *parser) logic(word string) *Node {
	next := p.negation
	if word == "or" {
		next = func() *Node { return p.logic("and") }
	}
	args := []*Node{next()}
	for p.take(word) != "" {
		args = append(args, next())
	}
	if len(args) == 1 {
		return args[0]
	}
	return p.operator(word, args...)
}

func (p *parser) negation() *Node {
	from := p.peek().from
	if p.take("not", "!") == "" {
		return p.comparison()
	}
	defer p.deeper()()
	return p.node(Operator, "not", from, p.negation())
}

func (p *parser) comparison() *Node {
	left := p.sum()
	if op := p.take("=", "!=", "<", "<=", ">", ">="); op != "" {
		n := p.operator(op, left, p.sum())
		if p.isNext("<", "<=", ">", ">=") {
			return p.fail(p.peek().from, "comparisons do not chain; write %s and %s %s ...", n, n.Args[1], p.peek().text)
		}
		return n
	}
	isTest := p.take("is") != ""
	negated := p.take("not") != ""
	var n *Node
	switch {
	case isTest && p.take("null") != "":
		n = p.operator("is-null", left)
	case isTest && p.isNext("true", "false"):
		n = p.operator("=", left, p.operand())
	case isTest:
		return p.unexpected(`"null"`)
	case p.take("between") != "":
		low := p.sum()
		p.expect("and")
		n = p.operator("between", left, low, p.sum())
	case p.take("in") != "":
		closing := map[string]string{"(": ")", "[": "]"}[p.take("(", "[")]
		if closing == "" {
			return p.unexpected("a list such as ('a', 'b')")
		}
		args := append([]*Node{left}, p.list(p.sum)...)
		p.expect(closing)
		n = p.operator("in", args...)
	case negated:
		return p.unexpected(`"in" or "between"`)
	default:
		return left
	}
	if negated {
		return p.operator("not", n)
	}
	return n
}

func (p *parser) list(item func() *Node) []*Node {
	items := []*Node{item()}
	for p.take(",") != "" {
		items = append(items, item())
	}
	return items
}

func (p *parser) sum() *Node {
	terms, signs := []*Node{p.product()}, []string{"+"}
	for p.isNext("+", "-") {
		signs = append(signs, p.take("+", "-"))
		terms = append(terms, p.product())
	}
	return chain(terms, signs)
}

// chain adds terms up, each with its sign. The first sign is +.
func chain(terms []*Node, signs []string) *Node {
	join := func(left *Node, sign string, right *Node) *Node {
		return &Node{Kind: Operator, Text: sign, Args: []*Node{left, right},
			source: left.source, from: left.from, to: max(left.from, right.to)}
	}
	if half := len(terms) / 2; len(terms) > maxChain {
		later := slices.Clone(signs[half:])
		for i, sign := range later { // a - b + c is a - (b - c)
			if later[i] = "+"; sign != signs[half] {
				later[i] = "-"
			}
		}
		return join(chain(terms[:half], signs[:half]), signs[half], chain(terms[half:], later))
	}
	n := terms[0]
	for i, term := range terms[1:] {
		n = join(n, signs[i+1], term)
	}
	return n
}

func (p *parser) product() *Node {
	n := p.signed()
	for p.isNext("*", "/") {
		defer p.deeper()()
		n = p.operator(p.take("*", "/"), n, p.signed())
	}
	return n
}

func (p *parser) signed() *Node {
	from := p.peek().from
	sign := p.take("-", "+")
	if sign == "" {
		return p.operand()
	}
	defer p.deeper()()
	n := p.signed()
	if number, ok := n.Value.(json.Number); sign == "-" && ok && number[0] != '-' {
		return p.literal(from, "-"+number)
	} else if sign == "-" {
		return p.node(Operator, "negate", from, n)
	}
	return n
}

func (p *parser) literal(from int, value any) *Node {
	n := p.node(Literal, "", from)
	n.Value = value
	return n
}

func (p *parser) operand() *Node {
	t := p.peek()
	switch {
	case p.take("(") != "":
		n := p.formula()
		p.expect(")")
		n.from, n.to = t.from, max(t.from, p.tokens[max(0, p.at-1)].to)
		return n
	case p.take("case") != "":
		return p.caseOf(t.from)
	case p.take("null") != "":
		return p.literal(t.from, nil)
	case p.take("true", "false") != "":
		return p.literal(t.from, t.text == "true")
	case t.kind <= symbolToken, t.kind == wordToken && (IsKeyword(t.text) || t.text == "select"):
		return p.unexpected("a name, a number or a text in single quotes")
	}
	p.at++
	switch {
	case t.kind == numberToken:
		return p.number(t)
	case t.kind == textToken:
		return p.literal(t.from, t.text)
	case t.kind == quotedToken:
		n := p.node(Quoted, strings.ToLower(t.text), t.from)
		n.Value = t.text
		return n
	case p.take("(") != "":
		return p.call(t)
	case (t.text == "date" || t.text == "timestamp") && p.peek().kind == textToken:
		return p.operand()
	case t.text == "interval" && p.peek().kind >= textToken, t.text == "current_date", t.text == "current_timestamp":
		return p.fail(t.from, "%s", habits[t.text])
	}
	return p.node(Name, t.text, t.from)
}

func (p *parser) number(t token) *Node {
	digits, exponent, _ := strings.Cut(strings.ToLower(t.text), "e")
	if len(digits) > 30 || len(strings.TrimLeft(exponent, "+-")) > 2 {
		return p.fail(t.from, "the number has too many digits; use at most 30")
	}
	whole, fraction, _ := strings.Cut(digits, ".")
	text := strings.TrimLeft(whole, "0")
	if text == "" {
		text = "0"
	}
	if fraction != "" {
		text += "." + fraction
	}
	if exponent != "" {
		text += "e" + exponent
	}
	return p.literal(t.from, json.Number(text))
}

// caseOf reads conditions and values in turn, and then perhaps a value for the other rows.
func (p *parser) caseOf(from int) *Node {
	var subject *Node
	if !p.isNext("when") {
		subject = p.formula()
		for n := range subject.All() { // each "when" repeats the subject, so nested ones would multiply
			if n.Is("case") {
				return p.fail(n.from, "a case cannot be the subject of another; give it a name of its own in define")
			}
		}
	}
	var args []*Node
	for p.expect("when"); p.err == nil; {
		test := p.formula()
		if subject != nil {
			test = p.node(Operator, "=", test.from, subject, test)
		}
		p.expect("then")
		if args = append(args, test, p.formula()); p.take("when") == "" {
			break
		}
	}
	if p.take("else") != "" {
		args = append(args, p.formula())
	}
	p.expect("end")
	return p.node(Operator, "case", from, args...)
}
