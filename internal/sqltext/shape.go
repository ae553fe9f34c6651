package sqltext

import (
	"slices"
	"strings"
)

// keywords are never columns unless they are quoted.
var keywords = strings.Fields(`all and any array as asc asymmetric between both case collate cross current_date
	current_time current_timestamp desc distinct else end except false for from full glob group having
	ilike in inner intersect is isnull join leading left like limit localtime localtimestamp natural not notnull null
	on or order outer right select similar some symmetric then to trailing true union using when where`)

// Is reports whether token i is one of these keywords or symbols.
func (e Expr) Is(i int, texts ...string) bool {
	return i >= 0 && i < len(e) && e[i].Kind <= Word &&
		slices.ContainsFunc(texts, func(text string) bool { return strings.EqualFold(text, e[i].Text) })
}

func (e Expr) has(i int, kinds ...Kind) bool {
	return i >= 0 && i < len(e) && slices.Contains(kinds, e[i].Kind)
}

// IsName reports whether token i starts the name of a column, as opposed to a keyword, function, type or unit.
func (e Expr) IsName(i int) bool {
	switch {
	case !e.has(i, Word, Quoted), e.Is(i-1, ".", "::", "as", "collate"), e.Is(i+1, "("):
		return false
	case e[i].Kind == Quoted:
		return true
	case e.Is(i, "interval"):
		return !e.has(i+1, String, Number)
	}
	return !e.Is(i, keywords...) &&
		!e.has(i+1, String, Parameter) && // DATE '2026-01-01', TIME ZONE 'UTC'
		!e.has(i-1, String, Number, Parameter) && // INTERVAL 3 DAY
		(!e.Is(i-1, ")") || !e.Is(i, "day", "days", "month", "months", "year", "years", "week", "hour", "minute", "second")) &&
		(!e.Is(i-2, "extract") || !e.Is(i+1, "from")) &&
		!e.isPhrase(i, "at", "time") && !e.isPhrase(i, "time", "zone") && !e.isPhrase(i, "double", "precision") &&
		!e.isPhrase(i, "order", "by") && !e.isPhrase(i, "group", "by") && !e.isPhrase(i, "partition", "by")
}

// isPhrase reports whether token i is one of two words that stand together.
func (e Expr) isPhrase(i int, first, second string) bool {
	return e.Is(i, first) && e.Is(i+1, second) || e.Is(i-1, first) && e.Is(i, second)
}

// caseDepth is 1 where token i opens a CASE, -1 where it closes one, and otherwise 0.
func (e Expr) caseDepth(i int) int {
	switch {
	case e.Is(i-1, ".", "as"): // any word can name a field
	case e.Is(i, "case"):
		return 1
	case e.Is(i, "end"):
		return -1
	}
	return 0
}

// Skip returns the index after token i, or after the whole bracket or CASE that it opens.
func (e Expr) Skip(start int) int {
	for i, brackets, cases := start, 0, 0; i < len(e); i++ {
		switch {
		case e.Is(i, "(", "["):
			brackets++
		case e.Is(i, ")", "]"):
			brackets--
		case brackets == 0:
			cases += e.caseDepth(i)
		}
		if brackets < 0 { // a CASE that is never closed ends with its bracket
			return max(i, start+1)
		} else if brackets == 0 && cases <= 0 {
			return i + 1
		}
	}
	return len(e)
}

// find returns the first of these keywords or symbols outside any bracket, or len(e).
func (e Expr) find(texts ...string) int {
	i := 0
	for i < len(e) && !e.Is(i, texts...) {
		i = e.Skip(i)
	}
	return i
}

// OpensQuery reports whether token i is the first of a subquery.
func (e Expr) OpensQuery(i int) bool {
	return e.Is(i-1, "(") && e.Is(i, "select", "from", "with", "values", "table", "pivot", "unpivot", "pivot_wider",
		"pivot_longer", "show", "describe", "desc", "summarize")
}

// Conjuncts splits the expression into the conditions that must all hold.
func (e Expr) Conjuncts() (parts []Expr) {
	if e.Is(0, "(") && e.Skip(0) == len(e) && !e.OpensQuery(1) {
		return e[1 : len(e)-1].Conjuncts()
	}
	if e.find("and") == len(e) || e.find("or") < len(e) {
		return []Expr{e}
	}
	for from := 0; from < len(e); {
		end := from + e[from:].find("and", "between")
		if !e.Is(end, "between") {
			parts = append(parts, e[from:end].Conjuncts()...)
		} else { // the first AND is its own
			end = min(len(e), end+e[end:].find("and")+1)
			end += e[end:].find("and")
			parts = append(parts, e[from:end])
		}
		from = end + 1
	}
	return parts
}

// Enclosed is the expression's text, in brackets unless it is a single operand.
func (e Expr) Enclosed() string {
	if !e.Is(0, "-", "+", "~", "@") && e.operand(0) == len(e) {
		return e.String()
	}
	return "(" + e.String() + ")"
}

// Conjunct is the expression's text, fit to be joined to others with AND.
func (e Expr) Conjunct() string {
	if e.find("or") < len(e) {
		return "(" + e.String() + ")"
	}
	return e.String()
}

// operand returns the index after the operand that starts at i: a value, a call or a bracket, with its casts.
func (e Expr) operand(i int) int {
	for e.Is(i, "-", "+", "~", "@") {
		i++
	}
	if e.Is(i, "not") {
		return i + 1
	}
	for more := true; more && !e.Is(i, ")", "]"); {
		isTypeName := e.has(i, Word) && !e.Is(i, keywords...)
		i = e.Skip(i)
		more = e.Is(i, "(", "[", ".", "::", "filter", "over", "precision") ||
			isTypeName && e.has(i, String) || // DOUBLE '4'
			e.has(i-1, Number) && e.has(i, Word) && !e[i].Spaced && !e.Is(i, keywords...) // 0x10 and 1.000_5
		if e.Is(i, ".", "::") {
			i++
		}
	}
	return i
}

// Replace returns the expression with some tokens replaced by the text that with gives for them.
func (e Expr) Replace(with func(i int) (text string, ok bool)) Expr {
	out := slices.Clone(e)
	for i := range out {
		if text, ok := with(i); ok {
			// The space keeps "a -" and "-1" from becoming a comment.
			out[i] = Token{Quoted, text, e[i].Spaced || strings.HasPrefix(text, "-")}
		}
	}
	return out
}
