package sqlgen

import (
	"slices"
	"strconv"
)

// And joins conditions that must all hold. It skips nil ones, and is nil when there are none.
func And(conditions ...*Expr) *Expr { return connect("AND", conditions) }

// Or joins conditions of which one must hold. It is false when there are none.
func Or(conditions ...*Expr) *Expr {
	if len(conditions) == 0 {
		return False
	}
	return connect("OR", conditions)
}

func connect(operator string, conditions []*Expr) *Expr {
	var parts []*Expr
	for _, condition := range conditions {
		if condition.Is(operator) {
			parts = append(parts, condition.args...)
		} else if condition != nil {
			parts = append(parts, condition)
		}
	}
	switch len(parts) {
	case 0:
		return nil
	case 1:
		return parts[0]
	}
	return newExpr(OpInfix, operator, nil, parts...)
}

// Conjuncts splits a condition into those that must all hold.
func Conjuncts(condition *Expr) []*Expr {
	if condition.Is("AND") {
		return slices.Clone(condition.args)
	} else if condition == nil {
		return nil
	}
	return []*Expr{condition}
}

// IsTrue is a condition that is never NULL: it is false where the other is not true.
func IsTrue(condition *Expr) *Expr {
	if neverNull(condition) {
		return condition
	}
	return isTrue.Of(Condition(condition))
}

func neverNull(e *Expr) bool {
	if e.Is("AND") || e.Is("OR") || e.Is(string(not)) {
		return !slices.ContainsFunc(e.args, func(arg *Expr) bool { return !neverNull(arg) })
	}
	return e.Is(string(isTrue)) || e.Is(string(IsNull)) || e.Is(string(IsNotNull))
}

// Not is the complement of a condition. It is true where the condition is NULL.
func Not(condition *Expr) *Expr { return not.Of(IsTrue(condition)) }

// Condition simplifies an expression for a place where NULL counts as false, so that engines can push it to a scan.
func Condition(e *Expr) *Expr {
	switch {
	case e.Is(string(isTrue)):
		return e.args[0]
	case e.Is("AND"), e.Is("OR"):
		parts := make([]*Expr, len(e.args))
		for i, arg := range e.args {
			parts[i] = Condition(arg)
		}
		return connect(e.name, parts)
	}
	return e
}

// Coalesce gives the first value that is not NULL.
func Coalesce(values ...*Expr) *Expr {
	if len(values) == 1 {
		return values[0]
	}
	return Call("COALESCE", values...)
}

// Divide neither truncates nor fails: it gives NULL where the divisor is zero.
func Divide(dividend, divisor *Expr) *Expr { return Infix(dividend, "/", Divisor.Of(divisor)) }

// Fraction writes a number from 0 to 1 as an exact decimal.
func Fraction(value float64) *Expr { return Raw(strconv.FormatFloat(value, 'f', -1, 64)) }

// Cast converts a value to a type that every engine has.
func Cast(value *Expr, typeName string) *Expr { return cast.Of(value, Raw(typeName)) }

// IsNumeric reports whether an expression gives a number, rather than a text, a date or a truth value.
// A function or a template is taken to give one. For a slot, isNumber decides.
func (e *Expr) IsNumeric[T Keyed](isNumber func(T) bool) bool {
	numeric := func(arg *Expr) bool { return arg.IsNumeric(isNumber) }
	switch {
	case e.op == OpSlot:
		return isNumber(e.data.(T))
	case e.op == OpLiteral, e.op == OpParam:
		_, isText := e.data.(string)
		return !isText && IsNumber(Standard.Literal(e.data))
	case e.op == OpTemplate:
		return true
	case e.op == OpCase, e.Is("COALESCE"), e.Is("NULLIF"):
		return slices.ContainsFunc(e.args, numeric)
	}
	return e.precedence() > comparison && !e.Is(string(isTrue))
}
