package access

import (
	"slices"
	"strings"

	"cairn/internal/problem"
	"cairn/internal/sqltext"
)

// frozenClock finds a word for the time in quotes, as in ends > 'now'. PostgreSQL reads it once, when
// the role's view is made, so access would never end.
func frozenClock(reading *sqltext.Reading) error {
	e := reading.Expr
	for i, token := range e {
		word := strings.ToLower(strings.TrimSpace(token.Name()))
		if token.Kind != sqltext.String || !slices.Contains([]string{"now", "today", "tomorrow", "yesterday"}, word) {
			continue
		}
		isTime := func(j int) bool { return e.Is(j, "date", "time", "timestamp", "timestamptz", "zone") }
		isBound := e.Is(i-1, "between") || e.Is(i+1, "between") || e.Is(i-1, "and") && e.Is(i-3, "between")
		if isTime(i-1) || e.Is(i+1, "::", "as") && isTime(i+2) || isBound || comparedKind(reading, i).IsTime() {
			return problem.Errorf("%s would be read once, and then stay the same; write now() or current_date", token.Text)
		}
	}
	return nil
}
