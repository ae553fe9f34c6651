// Package sqltext reads the SQL expressions that users write, just far enough to know what they
// read and to put them into a query safely. It does not translate between dialects.
package sqltext

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"cairn/internal/problem"
)

// The limits of one expression.
const (
	longestExpression = 100_000
	deepestNesting    = 100
)

// Kind is a token's sort.
type Kind int

// The kinds of token. A Parameter is :name, and a Template is {{ ... }}.
const (
	Symbol Kind = iota
	Word
	Quoted
	String
	Number
	Parameter
	Template
)

// Token is one piece of an expression.
type Token struct {
	Kind Kind
	Text string
	// Spaced is true when white space or a comment came before it.
	Spaced bool
}

// Expr is one SQL expression with balanced brackets and no comments.
type Expr []Token

var (
	numberPattern = regexp.MustCompile(`^(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?`)
	pairs         = []string{"::", "//", "<=", ">=", "<>", "!=", "||", "->", "**"}
)

// Scan splits one expression into tokens.
func Scan(sql string) (Expr, error) {
	if len(sql) > longestExpression {
		return nil, problem.Errorf("the SQL is longer than the limit of %d characters; move some of it into a table or view", longestExpression)
	}
	var expr Expr
	var open []byte
	for spaced, cases := false, 0; sql != ""; {
		if n := blank(sql); n > 0 {
			sql, spaced = sql[n:], true
			continue
		}
		kind, n := next(sql)
		if kind == Parameter && expr.endsOperand(spaced) { // {'key':name} and list[1:name] read a column
			kind, n = Symbol, 1
		}
		switch c := sql[0]; {
		case n <= 0:
			return nil, problem.Errorf("the SQL that starts %.20q is never closed; close it", sql)
		case c == ';' || c == '$' || c == 0:
			return nil, problem.Errorf("%q has no place in an expression; write one SQL expression, with text in single quotes", c)
		case c == '(' || c == '[':
			open = append(open, c)
		case c == ')' || c == ']':
			if len(open) == 0 || (open[len(open)-1] == '(') != (c == ')') {
				return nil, problem.Errorf("the SQL has a %q that closes nothing; balance its brackets", c)
			}
			open = open[:len(open)-1]
		}
		text := sql[:n]
		if sql[0] == '`' { // the quotes of MySQL, BigQuery and others
			text = `"` + strings.NewReplacer("``", "`", `"`, `""`).Replace(text[1:n-1]) + `"`
		}
		expr = append(expr, Token{kind, text, spaced && len(expr) > 0})
		sql, spaced = sql[n:], false
		cases = max(0, cases+expr.caseDepth(len(expr)-1))
		if len(open)+cases > deepestNesting {
			return nil, problem.Errorf("the SQL nests deeper than the limit of %d; simplify it", deepestNesting)
		}
	}
	if len(open) > 0 {
		return nil, problem.Errorf("the SQL has a %q that is never closed; balance its brackets", open[0])
	}
	if len(expr) == 0 {
		return nil, problem.Errorf("the SQL is empty; write an expression")
	}
	return expr, nil
}

// endsOperand reports whether the last token ends a value, so that no parameter can follow it.
func (e Expr) endsOperand(spaced bool) bool {
	last := len(e) - 1
	return e.has(last, Quoted, String, Number) || e.Is(last, ")", "]") || e.has(last, Word) && !spaced
}

// wideSpace measures a character outside ASCII that DuckDB reads as a space.
func wideSpace(sql string) int {
	if r, n := utf8.DecodeRuneInString(sql); r >= '\u2000' && r <= '\u200f' || strings.ContainsRune("\u00a0\u202f\u205f\u2060\u3000\ufeff", r) {
		return n
	}
	return 0
}

// blank measures the white space or comment at the start of sql.
func blank(sql string) int {
	switch {
	case strings.IndexByte(" \t\r\n\f\v", sql[0]) >= 0:
		return 1
	case sql[0] >= utf8.RuneSelf:
		return wideSpace(sql)
	case strings.HasPrefix(sql, "--"):
		if end := strings.IndexAny(sql, "\r\n"); end >= 0 {
			return end
		}
		return len(sql)
	case strings.HasPrefix(sql, "/*"):
		return through(sql, "*/")
	}
	return 0
}

// next measures the token at the start of sql. A length of 0 means that it is never closed.
func next(sql string) (Kind, int) {
	switch c := sql[0]; {
	case c == '\'':
		return String, quotedLength(sql, 0, false)
	case c == '"', c == '`':
		return Quoted, quotedLength(sql, 0, false)
	case c|0x20 == 'e' && strings.HasPrefix(sql[1:], "'"):
		return String, quotedLength(sql, 1, true)
	case strings.HasPrefix(sql, "/*"):
		return Symbol, 0
	case strings.HasPrefix(sql, "{{"):
		return Template, through(sql, "}}")
	case wordLength(sql) > 0:
		return Word, wordLength(sql)
	case c == ':' && wordLength(sql[1:]) > 0:
		return Parameter, 1 + wordLength(sql[1:])
	case c == '.' || c >= '0' && c <= '9':
		if n := len(numberPattern.FindString(sql)); n > 0 {
			return Number, n
		}
	}
	for _, pair := range pairs {
		if strings.HasPrefix(sql, pair) && !strings.HasPrefix(sql[1:], "/*") {
			return Symbol, 2
		}
	}
	return Symbol, 1
}

func through(sql, end string) int {
	if i := strings.Index(sql[2:], end); i >= 0 {
		return 2 + i + len(end)
	}
	return 0
}

func wordLength(sql string) int {
	for i := range len(sql) {
		c := sql[i]
		letter := c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf && wideSpace(sql[i:]) == 0
		if !letter && (i == 0 || c != '$' && (c < '0' || c > '9')) {
			return i
		}
	}
	return len(sql)
}

func quotedLength(sql string, start int, backslashEscapes bool) int {
	for i := start + 1; i < len(sql) && sql[i] != 0; i++ {
		switch {
		case backslashEscapes && sql[i] == '\\', sql[i] == sql[start] && i+1 < len(sql) && sql[i+1] == sql[start]:
			i++
		case sql[i] == sql[start]:
			return i + 1
		}
	}
	return 0
}

func (e Expr) String() string {
	var b strings.Builder
	for _, token := range e {
		if token.Spaced && b.Len() > 0 {
			b.WriteByte(' ')
		}
		b.WriteString(token.Text)
	}
	return b.String()
}

// Name is the name that a word, a quoted name or a parameter spells, in lower case,
// or the text that a plain string holds.
func (t Token) Name() string {
	switch {
	case t.Kind == Quoted:
		return strings.ToLower(strings.ReplaceAll(t.Text[1:len(t.Text)-1], `""`, `"`))
	case t.Kind == String && t.Text[0] == '\'':
		return strings.ReplaceAll(t.Text[1:len(t.Text)-1], "''", "'")
	}
	return strings.ToLower(strings.TrimPrefix(t.Text, ":"))
}
