package query

import (
	"cairn/internal/filter"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

// predicate puts a condition to a value.
type predicate func(value *sqlgen.Expr) *sqlgen.Expr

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
		add(func(value *sqlgen.Expr) *sqlgen.Expr { return sqlgen.Not(inner(value)) }, err)
	}
	if failure != nil {
		return nil, failure
	}
	return func(value *sqlgen.Expr) *sqlgen.Expr {
		conditions := make([]*sqlgen.Expr, len(parts))
		for i, part := range parts {
			conditions[i] = part(value)
		}
		return sqlgen.And(conditions...)
	}, problems.Err()
}

// oneOf passes the values, of which nil is the missing one.
func oneOf(values []any) predicate {
	var params []*sqlgen.Expr
	for _, value := range values {
		if value != nil {
			params = append(params, sqlgen.Param(value))
		}
	}
	return func(value *sqlgen.Expr) *sqlgen.Expr {
		var options []*sqlgen.Expr
		if len(params) > 0 {
			options = append(options, sqlgen.In(value, params...))
		}
		if len(params) < len(values) {
			options = append(options, sqlgen.IsNull.Of(value))
		}
		return sqlgen.Or(options...)
	}
}

func compared(operator string, with any) predicate {
	return func(value *sqlgen.Expr) *sqlgen.Expr { return sqlgen.Infix(value, operator, sqlgen.Param(with)) }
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
