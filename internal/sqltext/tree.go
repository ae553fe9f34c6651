package sqltext

import (
	"slices"
	"strings"

	"cairn/internal/sqlgen"
)

// Substitute gives what stands in for the tokens from i up to end, or nil to keep token i as it is written.
type Substitute func(i int) (operand *sqlgen.Expr, end int)

// Tree puts the expression into a SQL tree, with some of its tokens substituted. Its "/" then neither truncates
// nor fails on zero, unless the end of the divisor is in doubt.
func (e Expr) Tree(substitute Substitute) *sqlgen.Expr {
	return e.tree(0, len(e), substitute, true)
}

// Tree puts the expression into a SQL tree, in which each table gets the name that the role's database has for it.
func (r *Reading) Tree() *sqlgen.Expr { return r.shortened().Tree(r.tableAt) }

// Condition is Tree for a row condition, which must mean just what it does in the database itself.
func (r *Reading) Condition() *sqlgen.Expr {
	return r.shortened().tree(0, len(r.Expr), r.tableAt, false)
}

// shortened leaves columns no more than their table's name in front of them.
func (r *Reading) shortened() Expr {
	out := slices.Clone(r.Expr)
	for _, use := range r.Columns {
		for i := use.From; i < use.To-3; i++ {
			out[i].Text = ""
		}
	}
	return out
}

func (r *Reading) tableAt(i int) (*sqlgen.Expr, int) {
	for _, use := range r.Tables {
		if use.From != i {
			continue
		}
		end := use.To
		if use.Alias != "" {
			if end++; r.Expr.Is(use.To, "as") {
				end++
			}
		}
		return sqlgen.TableName(use.Table.Name, use.Alias), end
	}
	return nil, 0
}

func (e Expr) tree(from, to int, substitute Substitute, guardsDivisors bool) *sqlgen.Expr {
	var text strings.Builder
	var args []*sqlgen.Expr
	for i := from; i < to; i++ {
		if e[i].Spaced && i > from {
			text.WriteByte(' ')
		}
		if operand, end := substitute(i); operand != nil {
			if i == from && end == to {
				return operand
			}
			text.WriteByte(0)
			args, i = append(args, operand), end-1
			continue
		}
		text.WriteString(e[i].Text)
		if end := e.divisorEnd(i); guardsDivisors && end > 0 && end <= to {
			text.WriteString(" \x00")
			args, i = append(args, sqlgen.Divisor.Of(e.tree(i+1, end, substitute, true))), end-1
		}
	}
	precedence, part := sqlgen.Conjunct, e[from:to]
	switch {
	case !part.Is(0, "-", "+", "~", "@") && part.operand(0) == len(part):
		precedence = sqlgen.Operand
	case part.find("or") < len(part):
		precedence = sqlgen.AnyText
	}
	return sqlgen.Template(text.String(), precedence, args...)
}

// divisorEnd returns the index after the right side of the "/" at i. It is 0 for any other token, for an
// interval, and where what follows might still belong to the divisor.
func (e Expr) divisorEnd(i int) int {
	if !e.Is(i, "/") || i+1 == len(e) || e.Is(i+1, ")", "]", "interval") {
		return 0
	}
	end := e.operand(i + 1)
	for e.Is(end, "^", "**") { // these bind more tightly than "/"
		end = e.operand(end + 1)
	}
	if end < len(e) && e[end].Kind != Symbol && !e.Is(end, keywords...) {
		return 0
	}
	return min(end, len(e))
}

// Divide wraps the right side of each "/" in a format such as "NULLIF(%s, 0)". It is Tree's guard for SQL
// that goes to a source as text.
func (e Expr) Divide(format string) (out Expr) {
	before, after, _ := strings.Cut(format, "%s")
	closings := map[int]int{}
	for i, token := range e {
		out = append(out, token)
		if end := e.divisorEnd(i); end > 0 {
			out = append(out, Token{Symbol, before, true})
			closings[end-1]++
		}
		for range closings[i] {
			out = append(out, Token{Symbol, after, false})
		}
	}
	return out
}
