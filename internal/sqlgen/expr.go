// Package sqlgen holds the SQL tree, and writes it as text for one engine.
//
// An Expr is an immutable expression. A slot is a leaf that stands for something which is not SQL yet, such as
// a dimension or a metric; the planner fills every slot before the tree is rendered. A Form is an operation
// that engines spell differently, and a Dialect says how one engine spells each. Render is the only function
// that turns a tree into text.
package sqlgen

import (
	"hash/maphash"
	"iter"
	"reflect"
	"slices"

	"cairn/internal/schema"
)

// Op is the kind of an expression's root.
type Op int

// The kinds of expression. Each has a constructor of about the same name.
const (
	OpColumn Op = iota
	OpLiteral
	OpParam
	OpSlot
	OpInfix
	OpCall
	OpForm
	OpAggregate
	OpWindow
	OpCase
	OpIn
	OpTemplate
	OpTable
	OpStep
	OpEither
)

// Key is equal for two things that mean the same. It is a hash under a seed that no caller knows.
type Key uint64

var seed = maphash.MakeSeed()

// Keyed is anything that has a Key.
type Keyed interface{ Key() Key }

// KeyOf combines values into one Key. Each is Keyed, a list of expressions, or comparable.
func KeyOf(parts ...any) Key {
	var h maphash.Hash
	h.SetSeed(seed)
	for _, part := range parts {
		maphash.WriteComparable(&h, reflect.TypeOf(part)) // or the text "1" would equal the number
		switch part := part.(type) {
		case Keyed:
			maphash.WriteComparable(&h, part.Key())
		case []*Expr:
			for _, e := range part {
				maphash.WriteComparable(&h, e.Key())
			}
		default:
			maphash.WriteComparable(&h, part)
		}
	}
	return Key(h.Sum64())
}

// KeyOfAll combines a list into one Key.
func KeyOfAll[T Keyed](items []T) Key {
	key := Key(len(items))
	for _, item := range items {
		key = KeyOf(key, item.Key())
	}
	return key
}

// Expr is an expression. Nothing changes one once it is made, so subtrees are shared freely. Nil is no expression.
type Expr struct {
	op   Op
	name string
	data any
	args []*Expr

	key      Key
	size     int
	hasSlots bool
}

func newExpr(op Op, name string, data any, args ...*Expr) *Expr {
	e := &Expr{op: op, name: name, data: data, args: args, size: 1, hasSlots: op == OpSlot}
	e.key = KeyOf(op, name, data, args)
	for _, arg := range args {
		if arg != nil {
			e.size = min(e.size+arg.size, 1<<30)
			e.hasSlots = e.hasSlots || arg.hasSlots
		}
	}
	return e
}

// Key is equal for expressions of the same structure.
func (e *Expr) Key() Key {
	if e == nil {
		return 0
	}
	return e.key
}

// Op is the kind of the expression's root.
func (e *Expr) Op() Op { return e.op }

// Name is the root's column, operator, function, form or step.
func (e *Expr) Name() string { return e.name }

// Arg returns an operand of the root. An aggregate's are its value and its filter, which may be nil.
func (e *Expr) Arg(i int) *Expr { return e.args[i] }

// Data is a literal's value, a column's table alias, a slot's content, or else nil.
func (e *Expr) Data() any {
	if e.op > OpSlot {
		return nil
	}
	return e.data
}

// Size counts the nodes that the expression's text will have, a shared subtree each time that it is used.
func (e *Expr) Size() int { return e.size }

// Is reports whether the root is this operator, function or form.
func (e *Expr) Is(name string) bool { return e != nil && e.op > OpSlot && e.name == name }

// Rewrite returns the expression with some subtrees replaced. Where replace gives nil, the operands are tried.
func (e *Expr) Rewrite(replace func(*Expr) *Expr) *Expr {
	if e == nil {
		return nil
	}
	if other := replace(e); other != nil {
		return other
	}
	var changed []*Expr
	for i, arg := range e.args {
		if other := arg.Rewrite(replace); other != arg {
			if changed == nil {
				changed = slices.Clone(e.args)
			}
			changed[i] = other
		}
	}
	if changed == nil {
		return e
	}
	return newExpr(e.op, e.name, e.data, changed...)
}

// Fill replaces each slot with what with gives for its content.
func (e *Expr) Fill[T Keyed](with func(T) *Expr) *Expr {
	return e.Rewrite(func(e *Expr) *Expr {
		switch {
		case !e.hasSlots:
			return e
		case e.op == OpSlot:
			return with(e.data.(T))
		}
		return nil
	})
}

// Has reports whether any node of the expression passes a test.
func (e *Expr) Has(test func(*Expr) bool) bool {
	return e != nil && (test(e) || slices.ContainsFunc(e.args, func(arg *Expr) bool { return arg.Has(test) }))
}

// Slots yields the content of each slot that is a T.
func (e *Expr) Slots[T any]() iter.Seq[T] {
	return func(yield func(T) bool) {
		if e == nil || !e.hasSlots {
			return
		}
		e.Has(func(e *Expr) bool {
			content, ok := e.data.(T)
			return ok && e.op == OpSlot && !yield(content)
		})
	}
}

// Column reads a column. The table's alias may be empty.
func Column(table, name string) *Expr { return newExpr(OpColumn, name, table) }

// Literal is a value that belongs to the query's shape.
func Literal(value any) *Expr { return newExpr(OpLiteral, "", value) }

// Param is a value from a request. It can be rendered as a parameter, so that one statement serves many values.
func Param(value any) *Expr { return newExpr(OpParam, "", value) }

// Slot stands for something that the planner will turn into SQL.
func Slot(content Keyed) *Expr { return newExpr(OpSlot, "", content) }

// The constants that many queries need.
var (
	Null  = Literal(nil)
	True  = Literal(true)
	False = Literal(false)
	Zero  = Literal(0)
	One   = Literal(1)
)

// Infix applies an arithmetic or comparison operator. Use Divide for "/".
func Infix(left *Expr, operator string, right *Expr) *Expr {
	return newExpr(OpInfix, operator, nil, left, right)
}

// Call applies a function that every engine has under this name.
func Call(name string, args ...*Expr) *Expr { return newExpr(OpCall, name, nil, args...) }

// Of applies the form.
func (f Form) Of(args ...*Expr) *Expr { return newExpr(OpForm, string(f), nil, args...) }

// Aggregate applies an aggregate function to the rows that pass a filter, which may be nil.
// The function is one that every engine has, or a Form with further operands.
func Aggregate(function Form, value, filter *Expr, more ...*Expr) *Expr {
	return newExpr(OpAggregate, string(function), nil, append([]*Expr{value, filter}, more...)...)
}

// Over applies a function over a window. Order may hold Descending expressions.
func Over(function *Expr, partition, order []*Expr) *Expr {
	return newExpr(OpWindow, "", len(partition), slices.Concat([]*Expr{function}, partition, order)...)
}

// Case takes conditions and values in turn, and may end with a value for all other rows.
func Case(parts ...*Expr) *Expr {
	parts = slices.Clone(parts)
	for i := 0; i+1 < len(parts); i += 2 {
		parts[i] = Condition(parts[i])
	}
	return newExpr(OpCase, "", nil, parts...)
}

// In is true when a value equals one of a list.
func In(value *Expr, list ...*Expr) *Expr {
	if len(list) == 1 && list[0].op != OpStep {
		return Infix(value, "=", list[0])
	}
	return newExpr(OpIn, "", nil, append([]*Expr{value}, list...)...)
}

// FromStep is a subquery that reads one column of a step.
func FromStep(step, column string) *Expr { return newExpr(OpStep, step, column) }

// TableName is a warehouse table in a Template's FROM clause, under an alias that may be empty.
// The renderer gives it the name that the role's database uses.
func TableName(table schema.Name, alias string) *Expr { return newExpr(OpTable, alias, table) }

// Either is value, which is how it is rendered. It tells an optimizer that the query would give the same rows
// with coarse in its place, as a filter on whole days does with the day in place of the time.
func Either(value, coarse *Expr) *Expr {
	if value.key == coarse.key {
		return value
	}
	return newExpr(OpEither, "", nil, value, coarse)
}

// Precedence says how tightly an expression holds together. An operand is put in brackets when it is too low.
type Precedence int

// The levels of precedence.
const (
	AnyText Precedence = iota
	Conjunct
	negation
	comparison
	addition
	multiplication
	Operand
)

// Template is SQL that someone else wrote, with a NUL where each of the operands goes.
func Template(text string, precedence Precedence, args ...*Expr) *Expr {
	return newExpr(OpTemplate, text, precedence, args...)
}

// Raw is text of Cairn's own that stands as one operand, such as a keyword.
func Raw(text string) *Expr { return Template(text, Operand) }
