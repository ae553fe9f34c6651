package postgres

import (
	"context"
	"strconv"
	"strings"

	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/live"
)

// userTables is a condition on the relation c and its schema n. It leaves out the schemas of Cairn's logins.
const userTables = `c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
	AND n.nspname !~ '^(pg_|information_schema$|cairn_.*_[0-9a-f]{16}$)'`

// columnType names the type of the attribute a. A domain is named by the type beneath it.
const columnType = `(
	WITH RECURSIVE chain(type, modifier, depth) AS (
		SELECT a.atttypid, a.atttypmod, 0
		UNION ALL SELECT typbasetype, typtypmod, depth + 1 FROM chain JOIN pg_type ON oid = type AND typtype = 'd'
	)
	SELECT CASE WHEN typtype = 'e' AND depth = 0 THEN '` + schema.Enum + `' ELSE format_type(type, modifier) END
	FROM chain JOIN pg_type ON oid = type AND typtype <> 'd')`

// Tables reads the catalog, which needs no right to the tables themselves.
func (s *session) Tables(ctx context.Context, inUse []schema.Name) ([]*schema.Table, error) {
	rows, err := live.Texts(ctx, s, `
		SELECT n.nspname, c.relname, a.attname, regexp_replace(`+columnType+`, '^money$', 'numeric')
		FROM pg_class AS c
		JOIN pg_namespace AS n ON n.oid = c.relnamespace
		LEFT JOIN pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
			AND `+warehouse.InUse(sqlgen.Standard, "lower(n.nspname)", "lower(c.relname)", inUse)+`
		WHERE `+userTables+` ORDER BY a.attnum`)
	return live.Tables(rows), err
}

// view names the view through which a login reads a table.
func view(login string, table schema.Name) schema.Name {
	if login == "" {
		return table
	}
	name := table.Schema + "__" + table.Table
	const maxNameLength = 63
	// Names that the server would cut short, or that another table's could equal, get a digest.
	if len(name) > maxNameLength || strings.Index(name, "__") != strings.LastIndex(name, "__") {
		name = strings.ToValidUTF8(name[:min(len(name), 40)], "") + "_" + live.Digest(table)
	}
	return schema.Name{Schema: login, Table: name}
}

// viewColumns takes the schemas and names of views, and of their tables. It gives a view's place in the
// list, and its columns with their types. Where the table's column is an enum that the login may name, it
// gives that name too.
const viewColumns = `
SELECT (place - 1)::text, a.attname, ` + columnType + `, (
	SELECT format('%I.%I', home.nspname, t.typname) FROM pg_class AS c
	JOIN pg_namespace AS n ON n.oid = c.relnamespace
	JOIN pg_attribute AS source ON source.attrelid = c.oid AND source.attname = a.attname
	JOIN pg_type AS t ON t.oid = source.atttypid AND t.typtype = 'e'
	JOIN pg_namespace AS home ON home.oid = t.typnamespace AND has_schema_privilege(home.oid, 'USAGE')
	WHERE (n.nspname, c.relname) = (table_schema, table_name))
FROM unnest($1::name[], $2::name[], $3::name[], $4::name[])
	WITH ORDINALITY AS wanted(view_schema, view_name, table_schema, table_name, place)
JOIN pg_namespace AS n ON n.nspname = view_schema
JOIN pg_class AS c ON c.relnamespace = n.oid AND c.relname = view_name
JOIN pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY place, a.attnum`

// Relations goes by the columns that each view has, which may be fewer than its table has now.
func (s *session) Relations(ctx context.Context, scope *access.Scope) (live.Relations, error) {
	var names [4][]string
	for _, table := range scope.Tables {
		v := view(s.login, table.Name)
		for i, part := range []string{v.Schema, v.Table, table.Name.Schema, table.Name.Table} {
			names[i] = append(names[i], part)
		}
	}
	rows, err := live.Texts(ctx, s, viewColumns, names[0], names[1], names[2], names[3])
	own, guarded := make([]live.Projection, len(scope.Tables)), make([]live.Projection, len(scope.Tables))
	for _, row := range rows {
		i, _ := strconv.Atoi(row[0])
		name, held, enumType := row[1], row[2], row[3]
		wanted, _ := scope.Tables[i].Column(name)
		value := asNumber(sqlgen.Postgres.Ident(name), held)
		callers := value
		if wanted.Type == schema.Enum && wanted.Mask == "" {
			if held != schema.Enum { // text would compare by the alphabet, so it is cast back or left out
				value = ""
				if enumType != "" {
					value = "CAST(" + callers + " AS " + enumType + ")"
				}
			}
			if scope.Tables[i].Condition != "" { // the type would confirm a guess at another row's label
				callers = "CAST(" + callers + " AS VARCHAR)"
			} else {
				callers = value
			}
		}
		own[i].Add(name, value)
		guarded[i].Add(name, callers)
	}
	relations := live.Relations{}
	for i, table := range scope.Tables {
		from := sqlgen.Postgres.Table(view(s.login, table.Name))
		relations[table.Name] = live.Relation{Own: own[i].From(from), Guarded: guarded[i].From(from)}
	}
	return relations, err
}

// asNumber casts the two types that do not add up as numbers should. A real goes by way of its text, so
// that 0.1 does not become 0.10000000149.
func asNumber(value, typeName string) string {
	switch typeName {
	case "real":
		return "CAST(CAST(" + value + " AS TEXT) AS DOUBLE PRECISION)"
	case "money":
		return "CAST(" + value + " AS NUMERIC)"
	}
	return value
}
