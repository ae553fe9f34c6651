package postgres

import (
	"context"
	"fmt"
	"strings"

	"cairn/internal/access"
	"cairn/internal/problem"
	"cairn/internal/sqltext"
	"cairn/internal/warehouse/live"
)

// The server marks the functions that depend on nothing but their arguments. These depend only on
// the clock, the zone or the locale besides, and are allowed too.
const harmless = `age array_to_string concat concat_ws date date_add date_bin date_part date_subtract date_trunc extract format
	json_agg json_build_array json_build_object jsonb_agg jsonb_build_array jsonb_build_object length make_timestamptz now numeric
	overlaps random row_to_json time timestamp timestamptz timezone to_char to_date to_json to_jsonb to_number to_timestamp text name`

// unsafeFunctions takes the names that are called, those that follow a dot, and the harmless ones.
// A function of one argument can be called as if it were that argument's column.
const unsafeFunctions = `
SELECT DISTINCT lower(proname) FROM pg_proc
WHERE (lower(proname) = ANY ($1::text[]) OR lower(proname) = ANY ($2::text[]) AND pronargs > 0 AND pronargs - pronargdefaults <= 1)
	AND (proretset OR pronamespace <> 'pg_catalog'::regnamespace OR provolatile <> 'i' AND proname <> ALL ($3::text[]))
ORDER BY 1`

func (s *session) Guard(
	ctx context.Context, scope *access.Scope, relations live.Relations, query sqltext.Expr, limit int,
) (string, error) {
	called, dotted := []string{}, []string{}
	for i, token := range query {
		switch {
		case !live.IsName(token):
		case s.login != "" && token.Name() == s.login:
			return "", problem.Errorf("the schema %s is not allowed; name each table by its own schema", s.login)
		case query.Is(i+1, "("):
			called = append(called, token.Name())
		case query.Is(i-1, "."):
			dotted = append(dotted, token.Name())
		}
	}
	unsafe, err := live.Texts(ctx, s, unsafeFunctions, called, dotted, strings.Fields(harmless))
	if err != nil {
		return "", err
	}
	if len(unsafe) > 0 {
		return "", problem.Errorf("the function %s is not allowed; write the query without it", unsafe[0][0])
	}
	text := query.String()
	if s.login != "" {
		text = live.Relocate(query, scope, relations)
	}
	// The server takes nothing but a query that reads as a subquery.
	text = "SELECT * FROM (" + text + ") AS result"
	if limit > 0 {
		text += fmt.Sprint(" LIMIT ", limit+1)
	}
	return text, nil
}
