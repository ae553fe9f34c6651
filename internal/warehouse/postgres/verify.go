package postgres

import (
	"context"
	"database/sql"

	"cairn/internal/access"
	"cairn/internal/warehouse/remote"
)

// seal is SQL for the comment on the view c. It binds the terms that the view was made under, which
// come before it, to the view's definition and options, so that a change to either shows.
const seal = ` || ' ' || encode(sha256(convert_to(concat(c.reloptions, (SELECT ev_action FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '1')), 'UTF8')), 'hex')`

// faults takes the login and its terms. A role that the login can become counts as the login itself.
const faults = `
WITH selves AS (SELECT * FROM pg_roles WHERE pg_has_role(oid, 'MEMBER')),
schemas AS (
	SELECT oid, nspname, nspowner FROM pg_namespace AS n
	WHERE nspname !~ '^(pg_|information_schema$)' AND EXISTS (SELECT FROM selves WHERE has_schema_privilege(selves.oid, n.oid, 'USAGE'))
),
relations AS (
	SELECT c.oid, c.relowner, format('%I.%I', nspname, relname) AS name, nspname = $1 AND relkind = 'v' AS own,
		CASE WHEN nspname = $1 THEN obj_description(c.oid, 'pg_class') = $2::text` + seal + ` END AS sealed
	FROM pg_class AS c JOIN schemas ON schemas.oid = c.relnamespace
	WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
		AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
)
SELECT DISTINCT 1, 'connects as ' || session_user WHERE session_user <> $1
UNION SELECT 1, 'has the powers of ' || rolname FROM selves
	WHERE rolsuper OR rolbypassrls OR rolcreaterole OR rolreplication OR rolname ~ '^pg_'
UNION SELECT 2, 'has no views' WHERE NOT EXISTS (SELECT FROM relations WHERE own)
UNION SELECT 2, 'has views that are older than roles.toml or were changed' FROM relations WHERE own AND sealed IS NOT TRUE
UNION SELECT 3, 'can read ' || name FROM relations, selves WHERE NOT own AND has_any_column_privilege(selves.oid, relations.oid, 'SELECT')
UNION SELECT 4, 'can change ' || name FROM relations, selves
	WHERE relowner = selves.oid OR has_any_column_privilege(selves.oid, relations.oid, 'INSERT, UPDATE')
		OR has_table_privilege(selves.oid, relations.oid, 'DELETE, TRUNCATE, TRIGGER')
UNION SELECT 5, format('can run %I.%I with its owner''s rights', nspname, proname)
	FROM pg_proc AS p JOIN schemas ON schemas.oid = p.pronamespace, selves
	WHERE prosecdef AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype) AND has_function_privilege(selves.oid, p.oid, 'EXECUTE')
ORDER BY 1, 2 LIMIT 6`

// Verify asks the server, as the login, what the login can do. A view that is missing is no fault,
// since it opens nothing: a load may be replacing its table.
func (e *engine) Verify(ctx context.Context, db *sql.DB, login string, scope *access.Scope) ([]string, error) {
	rows, err := remote.Texts(ctx, db, faults, login, scope.Grant.Terms())
	var found []string
	for _, row := range rows {
		found = append(found, row[1])
	}
	return found, err
}
