package sqltext

import (
	"strings"

	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

// Spell writes the expression with an engine's quotes. It refuses what that engine would split into other
// tokens, since the engine could then read a column that Read did not find.
func (e Expr) Spell(l sqlgen.Lexical) (string, error) {
	if l == sqlgen.Standard {
		return e.String(), nil
	}
	var refusal error
	refuse := func(token Token, fix string) {
		refusal = problem.Errorf("the SQL at %.20q can be read in two ways; %s", token.Text, fix)
	}
	spelled := e.Replace(func(i int) (string, bool) {
		switch token := e[i]; {
		case token.Kind == Quoted:
			return l.Ident(strings.ReplaceAll(token.Text[1:len(token.Text)-1], `""`, `"`)), true
		case token.Kind == String && l.Backslash:
			body := token.Text[1 : len(token.Text)-1]
			isRaw := !token.Spaced && e.Is(i-1, "r", "br", "rb")
			if token.Text[0] != '\'' || isRaw && strings.Contains(body, "'") || escapesQuote(token.Text) ||
				l.Quote == "`" && strings.HasPrefix(body, "''") && strings.HasSuffix(body, "''") && len(body) > 2 {
				refuse(token, "put text in one pair of single quotes, and write a quote inside it as ''")
			}
			return "'" + strings.ReplaceAll(body, "''", `\'`) + "'", true
		case e.Is(i, "#", "//", `\`):
			refuse(token, "start a comment with --")
		case token.Kind == Word && !token.Spaced && e.has(i-1, Number) && len(token.Text) > 2:
			refuse(e[i-1], "put a name that starts with a digit in quotes")
		}
		return "", false
	})
	return spelled.String(), refusal
}

// escapesQuote reports whether a backslash in a string takes a quote with it.
func escapesQuote(text string) bool {
	return strings.Contains(strings.ReplaceAll(text, `\\`, ""), `\'`)
}
