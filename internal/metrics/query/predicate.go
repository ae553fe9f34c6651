package query

import (
	"strings"

	"cairn/internal/filter"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

// predicate writes a condition on a value, fit to be joined with AND.
type predicate func(value string) string

// domain knows what one kind of column can be compared with.
type domain interface {
	// equal may put in place of each value what it was understood to be.
	equal(values []any) (predicate, error)
	bound(filter.Bound) (predicate, error)
	contains(text string) (predicate, error)
}

// compile joins the parts of a condition, which must all hold. "any" of a single value is that value.
func compile(c *filter.Condition, d domain) (predicate, error) {
	var parts []predicate
	var problems problem.List
	var failure error
	add := func(part predicate, err error) {
		parts = append(parts, part)
		if err != nil && !problem.Is(err) {
			failure = err
		}
		problems.Add(problem.Place{}, err)
	}
	if c.Values != nil {
		add(d.equal(c.Values))
	}
	for _, bound := range c.Bounds {
		add(d.bound(bound))
	}
	if c.Contains != "" {
		add(d.contains(c.Contains))
	}
	if c.Any != nil {
		add(compile(c.Any, d))
	}
	if c.Not != nil {
		inner, err := compile(c.Not, d)
		add(func(value string) string { return not(inner(value)) }, err)
	}
	if failure != nil {
		return nil, failure
	}
	return func(value string) string {
		texts := make([]string, len(parts))
		for i, part := range parts {
			texts[i] = part(value)
		}
		return strings.Join(texts, " AND ")
	}, problems.Err()
}

// not is the complement, missing values included.
func not(condition string) string { return "NOT COALESCE(" + condition + ", FALSE)" }

// oneOf passes the values, of which nil is the missing one.
func oneOf(values []any) predicate {
	var literals []string
	for _, value := range values {
		if value != nil {
			literals = append(literals, sqlgen.Standard.Literal(value))
		}
	}
	return func(value string) string {
		var options []string
		if len(literals) == 1 {
			options = append(options, value+" = "+literals[0])
		} else if len(literals) > 1 {
			options = append(options, value+" IN ("+strings.Join(literals, ", ")+")")
		}
		if len(literals) < len(values) {
			options = append(options, value+" IS NULL")
		}
		return sqlgen.Or(options)
	}
}

func compared(op string, with any) predicate {
	return func(value string) string { return value + " " + op + " " + sqlgen.Standard.Literal(with) }
}

// understood writes a condition back in the filter grammar.
func understood(c *filter.Condition) any {
	if len(c.Values) == 1 {
		return c.Values[0]
	} else if c.Values != nil {
		return c.Values
	}
	object := map[string]any{}
	for _, bound := range c.Bounds {
		object[map[string]string{">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}[bound.Op]] = bound.Value
	}
	if c.Contains != "" {
		object["contains"] = c.Contains
	}
	if c.Not != nil {
		object["not"] = understood(c.Not)
	}
	if c.Any != nil {
		object["any"] = understood(c.Any)
	}
	if c.Rank != nil {
		object[map[bool]string{false: "top", true: "bottom"}[c.Rank.Bottom]] = c.Rank.Count
		if c.Rank.Per != nil {
			object["per"] = c.Rank.Per
		}
	}
	return object
}
