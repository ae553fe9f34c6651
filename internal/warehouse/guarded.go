package warehouse

import (
	"strings"
	"unicode/utf8"

	"cairn/internal/problem"
)

// The bounds on SQL that a caller wrote: its own length, and the text in its result.
const (
	GuardedLength = 64 << 10
	GuardedBytes  = 16 << 20
)

// ErrNotOneSelect refuses SQL that a caller wrote.
var ErrNotOneSelect error = problem.List{{Message: "only one SELECT statement is allowed; send a single query that reads"}}

// ErrNoTables refuses a query of a scope that holds nothing.
var ErrNoTables error = problem.List{{Message: "this role reads no tables; ask for a role that does"}}

// CheckGuardedText refuses a caller's SQL that no engine should be asked to parse.
func CheckGuardedText(sql string) error {
	switch {
	case len(sql) > GuardedLength:
		return problem.Errorf("the SQL is longer than %d KB; shorten it", GuardedLength>>10)
	case strings.ContainsRune(sql, 0) || !utf8.ValidString(sql):
		return problem.Errorf("the SQL holds a NUL or bytes that are not UTF-8; remove them")
	}
	return nil
}
