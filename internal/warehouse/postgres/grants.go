package postgres

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"strings"

	"cairn/internal/access"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// minSecretLength keeps the passwords from being guessed through the verifiers that Grants prints.
const minSecretLength = 32

// opening takes the time zone, the project's mark and the logins that stay. No text of a user's
// stands between dollar signs: logins are letters, digits and underscores, and marks are digests.
const opening = `-- Made by cairn grants. Apply it as the owner of the tables, with the right to create roles:
--   cairn grants | psql -v ON_ERROR_STOP=1 DATABASE
-- It is one transaction, and can be applied again at any time.
BEGIN;
SET LOCAL client_min_messages = warning;
SET LOCAL standard_conforming_strings = on;
SET LOCAL client_encoding = 'UTF8';
SET LOCAL TimeZone = %[1]s;

-- Take every right from this project's logins, drop those that are no longer needed, and make the new ones.
DO $$
DECLARE
  wanted text[] := ARRAY[%[3]s]::text[];
  login record;
  parent text;
BEGIN
  FOR login IN SELECT * FROM pg_roles WHERE rolname = ANY (wanted) OR shobj_description(oid, 'pg_authid') = %[2]s LOOP
    IF login.rolsuper OR login.rolbypassrls OR login.rolreplication OR login.rolcreaterole THEN
      EXECUTE format('ALTER ROLE %%I NOSUPERUSER NOBYPASSRLS NOREPLICATION NOCREATEROLE', login.rolname);
    END IF;
    FOR parent IN SELECT roleid::regrole::text FROM pg_auth_members WHERE member = login.oid LOOP
      EXECUTE format('REVOKE %%s FROM %%I', parent, login.rolname);
    END LOOP;
    IF NOT pg_has_role(login.oid, 'USAGE') THEN
      EXECUTE format('GRANT %%I TO CURRENT_USER', login.rolname);
    END IF;
    EXECUTE format('REASSIGN OWNED BY %%1$I TO CURRENT_USER; DROP OWNED BY %%1$I; DROP SCHEMA IF EXISTS %%1$I CASCADE', login.rolname);
    IF login.rolname <> ALL (wanted) THEN
      EXECUTE format('DROP ROLE %%I', login.rolname);
    END IF;
  END LOOP;
  FOR login IN SELECT unnest(wanted) AS rolname LOOP
    IF to_regrole(login.rolname) IS NULL THEN
      EXECUTE format('CREATE ROLE %%I LOGIN', login.rolname);
    END IF;
    EXECUTE format('COMMENT ON ROLE %%I IS %%L', login.rolname, %[2]s);
    EXECUTE format('GRANT CONNECT ON DATABASE %%I TO %%I', current_database(), login.rolname);
  END LOOP;
END $$;
`

// closing takes a login and its terms.
const closing = `GRANT USAGE ON SCHEMA %[1]s TO %[1]s;
GRANT SELECT ON ALL TABLES IN SCHEMA %[1]s TO %[1]s;
DO $$
DECLARE c record;
BEGIN
  FOR c IN SELECT * FROM pg_class WHERE relnamespace = '%[1]s'::regnamespace LOOP
    EXECUTE format('COMMENT ON VIEW %%s IS %%L', c.oid::regclass, '%[2]s'%[3]s);
  END LOOP;
END $$;
`

// rowSecurityCheck takes the exempt tables as a JSON list, and the logins.
const rowSecurityCheck = `
-- Undo it all if a view gets round a table's own row-level security.
SET LOCAL cairn.exempt = %s;
DO $$
DECLARE open_tables text := (SELECT string_agg(DISTINCT n.nspname || '.' || c.relname, ', ') FROM ` + viewsTables + `
WHERE v.relnamespace = ANY (ARRAY[%s]::regnamespace[])
AND NOT current_setting('cairn.exempt')::jsonb ? (n.nspname || '.' || c.relname) AND ` + bypassed + `);
BEGIN
  IF open_tables IS NOT NULL THEN
    RAISE 'the views would bypass the row-level security of %%', open_tables USING HINT =
      'Apply this as a login that the policies bind, as FORCE ROW LEVEL SECURITY binds an owner. '
      'Or, ` + rowSecurityFix + `.';
  END IF;
END $$;
`

func (e *engine) Grants(known *schema.Schema, scopes []*access.Scope) (string, error) {
	if e.secret != "" && len(e.secret) < minSecretLength {
		return "", problem.Errorf("%s is shorter than %d characters; set it to the output of: openssl rand -hex 32",
			SecretVariable, minSecretLength)
	}
	var logins []string
	var body strings.Builder
	for _, scope := range scopes {
		login := e.Login(scope.Grant)
		logins = append(logins, sqlgen.Postgres.Literal(login))
		fmt.Fprintf(&body, "\n-- The role %q", scope.Grant.Role)
		if len(scope.Grant.Attributes) > 0 {
			fmt.Fprintf(&body, ", %q", scope.Grant.RowFilter())
		}
		fmt.Fprintf(&body, "\nALTER ROLE %s SET default_transaction_read_only = on;\n", login)
		if e.secret != "" {
			password := e.password(login)
			if !e.config.Warehouse.PlainPasswords {
				password = verifier(password, login)
			}
			fmt.Fprintf(&body, "ALTER ROLE %s PASSWORD '%s';\n", login, password)
		}
		fmt.Fprintf(&body, "CREATE SCHEMA %s;\n", login)
		for _, table := range scope.Tables {
			// The barrier keeps a query's own conditions, and their errors, away from the rows that are left out.
			fmt.Fprintf(&body, "CREATE VIEW %s WITH (security_barrier = %t) AS\n%s;\n",
				sqlgen.Postgres.Table(view(login, table.Name)), table.Condition != "", sqlgen.Postgres.Render(warehouse.Scoped(table)))
		}
		fmt.Fprintf(&body, closing, login, scope.Grant.Terms(), seal)
	}
	var exempt []string
	for _, table := range known.Tables {
		if e.mayBypass(table.Name) {
			exempt = append(exempt, table.Name.String())
		}
	}
	list, err := json.Marshal(exempt)
	if err != nil {
		return "", err
	}
	wanted := strings.Join(logins, ", ")
	fmt.Fprintf(&body, rowSecurityCheck, sqlgen.Postgres.Literal(string(list)), wanted)
	mark := sqlgen.Postgres.Literal("Cairn project " + e.project())
	zone := sqlgen.Postgres.Literal(e.config.Metrics.TimeZone)
	return fmt.Sprintf(opening, zone, mark, wanted) + body.String() + "\nCOMMIT;\n", nil
}

// verifier is what the server stores of a password (RFC 5803), so that the password itself is never printed.
func verifier(password, salt string) string {
	const iterations = 4096
	salted, _ := pbkdf2.Key(sha256.New, password, []byte(salt), iterations, sha256.Size) // these sizes are valid
	stored := sha256.Sum256(sign(salted, "Client Key"))
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s",
		iterations, encode([]byte(salt)), encode(stored[:]), encode(sign(salted, "Server Key")))
}
