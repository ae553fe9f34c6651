package postgres

import (
	"context"
	"fmt"
	"slices"

	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/sqltext"
	"cairn/internal/warehouse/live"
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
		AND (proname = 'dblink_connect_u' -- which signs in as anyone
			OR NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e'))
ORDER BY 1, 2 LIMIT 6`

// Verify asks the server, as the login, what the login can do. A view that is missing is no fault,
// since it opens nothing: a load may be replacing its table.
func (s *session) Verify(ctx context.Context, scope *access.Scope) ([]string, error) {
	rows, err := live.Texts(ctx, s, faults, s.login, scope.Grant.Terms())
	var found []string
	for _, row := range rows {
		found = append(found, row[1])
	}
	return found, err
}

// viewsTables is a FROM clause of the views v, and the tables c in the schemas n that they read.
const viewsTables = `pg_class AS v
JOIN pg_rewrite AS r ON r.ev_class = v.oid
JOIN pg_class AS c ON c.oid <> v.oid AND c.oid = ANY (ARRAY(
	SELECT refobjid FROM pg_depend WHERE (classid, objid, refclassid) = ('pg_rewrite'::regclass, r.oid, 'pg_class'::regclass)))
JOIN pg_namespace AS n ON n.oid = c.relnamespace`

// bypassed is true if the view v gets rows of the table c that its policies keep from other logins.
// A view reads with the rights of its owner.
const bypassed = `c.relrowsecurity AND (
	pg_has_role(v.relowner, c.relowner, 'USAGE') AND NOT c.relforcerowsecurity
	OR EXISTS (SELECT FROM pg_roles WHERE oid = v.relowner AND (rolsuper OR rolbypassrls))
	OR EXISTS (SELECT FROM pg_policy, unnest(polroles) AS named WHERE polrelid = c.oid AND polpermissive
		AND polcmd IN ('r', '*') AND CASE WHEN named <> 0 THEN pg_has_role(v.relowner, named, 'USAGE') END))`

const rowSecurityFix = "to let roles.toml alone decide, list the table in bypass_row_security under [warehouse]"

// VerifyTables finds a view that has followed its table to another name, as when a load swaps a new table
// in, and a view that gets round a table's row-level security.
func (s *session) VerifyTables(ctx context.Context, scope *access.Scope) (faults []string, err error) {
	rows, err := live.Texts(ctx, s, `SELECT v.relname, n.nspname, c.relname, (`+bypassed+`)::text
		FROM `+viewsTables+` WHERE v.relnamespace = to_regnamespace($1) ORDER BY 1, 2, 3`, s.login)
	byView := map[string]*access.Table{}
	for _, table := range scope.Tables {
		byView[view(s.login, table.Name).Table] = table
	}
	for _, row := range rows {
		table, read := byView[row[0]], schema.Name{Schema: row[1], Table: row[2]}
		switch {
		case table == nil: // no query names it
		case read != table.Name && !conditionReads(table, read):
			faults = append(faults, fmt.Sprintf("reads %s in its view of %s, since a table was renamed", read, table.Name))
		case row[3] == "true" && !s.engine.mayBypass(read):
			faults = append(faults, fmt.Sprintf("bypasses the row-level security of %s (%s)", read, rowSecurityFix))
		}
	}
	return slices.Compact(faults), err
}

func conditionReads(table *access.Table, other schema.Name) bool {
	condition, _ := sqltext.Scan(table.Condition)
	return slices.ContainsFunc(condition.Tables(), other.Matches)
}

func (e *engine) mayBypass(table schema.Name) bool {
	return slices.ContainsFunc(e.config.Warehouse.BypassRowSecurity, func(pattern string) bool {
		return table.Matches(schema.ParseName(pattern))
	})
}
