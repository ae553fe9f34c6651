package access

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
)

// binder writes a condition with a caller's attributes in place.
type binder struct {
	written    *sqltext.Reading
	attributes map[string][]string
	// repeated lists the comparisons that are written once for each value of some attributes.
	repeated map[comparison][]string
	err      error
}

// bind returns a condition with literals in place of its attributes.
//
// Where values only add rows, the whole condition is repeated for each of them. A database server
// holds that text in the grants that were applied, so its form must not change.
func (g *Grant) bind(written *sqltext.Reading) (string, error) {
	b := &binder{written: written, attributes: g.Attributes, repeated: map[comparison][]string{}}
	e := written.Expr
	var outermost []string
	for _, name := range attributesOf(e) {
		if len(g.Attributes[name]) == 1 || onlyAdds(e, name) {
			outermost = append(outermost, name)
			continue
		}
		found, _ := comparisonsOf(e, name) // Grant has refused those that are in doubt
		for _, c := range found {
			b.repeated[c] = append(b.repeated[c], name)
		}
	}
	var clauses []string
	for _, picked := range b.combinations(map[string]string{}, outermost) {
		clauses = append(clauses, b.write(0, len(e), picked).Conjunct())
	}
	return strings.Join(clauses, " OR "), b.err
}

// combinations lists the ways to add one value of each named attribute to those picked already.
func (b *binder) combinations(picked map[string]string, names []string) (all []map[string]string) {
	if len(names) == 0 {
		return []map[string]string{picked}
	}
	for _, value := range b.attributes[names[0]] {
		picked = maps.Clone(picked)
		picked[names[0]] = value
		all = append(all, b.combinations(picked, names[1:])...)
	}
	return all
}

// write returns the tokens [from, to), with the picked values and all the values of each repeated comparison.
func (b *binder) write(from, to int, picked map[string]string) (out sqltext.Expr) {
	e := b.written.Expr
	for i := from; i < to; i++ {
		token := e[i]
		if c, ok := b.repeatedAt(i, picked); ok {
			var copies []string
			for _, more := range b.combinations(picked, b.repeated[c]) {
				copies = append(copies, b.write(c.from, c.to, more).String())
			}
			joint := " OR "
			if c.excludes {
				joint = " AND "
			}
			token.Kind, token.Text = sqltext.Quoted, "("+strings.Join(copies, joint)+")"
			i = c.to - 1
		} else if token.Kind == sqltext.Parameter {
			value, err := attributeValue(token.Name(), picked[token.Name()], comparedKind(b.written, i))
			if err != nil {
				b.err = err
			}
			token.Kind, token.Text = sqltext.Quoted, sqlgen.Standard.Literal(value)
			token.Spaced = token.Spaced || strings.HasPrefix(token.Text, "-") // or "a -" and "-1" would start a comment
		}
		out = append(out, token)
	}
	return out
}

// repeatedAt returns the comparison that starts at token i, if its values are yet to be picked.
func (b *binder) repeatedAt(i int, picked map[string]string) (comparison, bool) {
	for c, names := range b.repeated {
		if _, isPicked := picked[names[0]]; c.from == i && !isPicked {
			return c, true
		}
	}
	return comparison{}, false
}

// attributesOf lists a condition's attributes, in the order of their first use.
func attributesOf(e sqltext.Expr) (names []string) {
	for _, token := range e {
		if token.Kind == sqltext.Parameter && !slices.Contains(names, token.Name()) {
			names = append(names, token.Name())
		}
	}
	return names
}

// comparedKind is the kind of the column that the parameter at token i is compared with.
func comparedKind(reading *sqltext.Reading, i int) schema.Kind {
	e := reading.Expr
	compares := func(j int) bool { return e.Is(j, "=", "!=", "<>", "<", "<=", ">", ">=") }
	computes := func(j int) bool { return e.Is(j, "::", "+", "-", "*", "/", "%", "||") }
	for _, use := range reading.Columns {
		left := use.To == i-1 && compares(i-1) || use.To == i-2 && e.Is(i-2, "in") ||
			use.To == i-3 && e.Is(i-3, "not") && e.Is(i-2, "in")
		right := use.From == i+2 && compares(i+1)
		if left && !computes(use.From-1) && !computes(i+1) || right && !computes(use.To) && !computes(i-1) {
			return use.Column.Kind()
		}
	}
	return schema.Other
}

var (
	wholeNumber  = regexp.MustCompile(`^(0|-?[1-9]\d{0,37})$`)
	plainNumber  = regexp.MustCompile(`^-?\d{1,30}(\.\d{1,30})?$`)
	castToNumber = regexp.MustCompile(`(?i)^\s*[-+]?([\d_.]+(e[-+]?\d*)?|0[xb][\da-f_]+)\s*$`)
)

// attributeValue types an attribute for its column. Engines round when they cast text, so that
// "1.6" would match 2: a value that the column could not hold as it is written is refused.
func attributeValue(name, text string, kind schema.Kind) (value any, err error) {
	if text == anyValue {
		return nil, nil
	}
	var ok bool
	var want string
	switch kind {
	case schema.Integer:
		value = json.Number(text)
		ok = wholeNumber.MatchString(text)
		want = "a whole number"
	case schema.Decimal, schema.Float:
		value = json.Number(text)
		ok = plainNumber.MatchString(text)
		want = "a plain number"
	case schema.Boolean:
		value, err = strconv.ParseBool(text)
		ok, want = err == nil, "true or false"
	case schema.Date:
		value, err = time.Parse(time.DateOnly, text)
		ok, want = err == nil, "a date such as 2026-01-31"
	default:
		value, want = text, "text or a whole number"
		ok = kind == schema.Text || wholeNumber.MatchString(text) || !castToNumber.MatchString(text)
	}
	if !ok {
		return nil, problem.Errorf("the attribute %s is %q, but the row filter needs %s; correct the attribute",
			name, plaintext.Value(text), want)
	}
	return value, nil
}
