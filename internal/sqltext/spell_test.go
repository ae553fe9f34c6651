package sqltext

import (
	"strings"
	"testing"

	"cairn/internal/sqlgen"
)

func TestAnExpressionIsSpelledForAnEngineOrRefused(t *testing.T) {
	mysql := sqlgen.Lexical{Quote: "`", Backslash: true, AlwaysQuote: true}
	for sql, want := range map[string]string{
		"`net amount` + \"a`b\" -- it's": "`net amount` + `a``b`",
		"`it's \"x\"`":                   "`it's \"x\"`",
		`concat('it''s', '\\d', '')`:     `concat('it\'s', '\\d', '')`,
		`replace(a, '''', '')`:           `replace(a, '\'', '')`,
		`concat('\', ', salary, ', '\')`: "two ways", // the engine would read salary
		`'a\''b' || salary`:              "two ways",
		`r'a'' || salary || ''b'`:        "two ways",
		`'''a'''`:                        "two ways",
		`a # ' \n + salary -- '`:         "two ways",
		`2026_sales`:                     "two ways",
	} {
		expr, err := Scan(sql)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		got, err := expr.Spell(mysql)
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %s, %v\nwant %s", sql, got, err, want)
		}
	}
}
