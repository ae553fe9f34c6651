package sqltext

import (
	"slices"
	"strings"

	"cairn/internal/schema"
)

// Calls lists the words that a bracket follows, in lower case. Some are keywords, and the rest functions.
func (e Expr) Calls() (names []schema.Name) {
	for i, token := range e {
		if !e.has(i, Word, Quoted) || !e.Is(i+1, "(") || e.Is(i, keywords...) {
			continue
		}
		name := schema.Name{Table: token.Name()}
		if e.Is(i-1, ".") && e.has(i-2, Word, Quoted) {
			name.Schema = e[i-2].Name()
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// The ways to read the clock. The words need no brackets.
var (
	dateWords     = []string{"current_date"}
	dateFunctions = []string{"today", "curdate", "utc_date"}
	timeWords     = strings.Fields("current_timestamp current_time localtimestamp localtime")
	timeFunctions = strings.Fields(`now age ago get_current_timestamp get_current_time transaction_timestamp
		statement_timestamp clock_timestamp current_localtimestamp current_localtime current_datetime utc_timestamp
		sysdate getdate`)
)

// Clock says whether the expression reads today's date or the time.
func (e Expr) Clock() (clock schema.Clock) {
	for i, token := range e {
		if !e.has(i, Word, Quoted) {
			continue
		}
		is := func(words, functions []string) bool {
			return slices.Contains(words, token.Name()) || e.Is(i+1, "(") && slices.Contains(functions, token.Name())
		}
		if is(timeWords, timeFunctions) {
			return schema.Continuous
		} else if is(dateWords, dateFunctions) {
			clock = schema.Daily
		}
	}
	return clock
}
