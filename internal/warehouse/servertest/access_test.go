package servertest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/warehouse/postgres"
)

var (
	orders = schema.Name{Schema: "shop", Table: "orders"}
	lines  = schema.Name{Schema: "shop", Table: "lines"}
)

func TestRawSQLAsARegionalLeadFindsNoOtherRegion(t *testing.T) {
	s := newShop(t)
	db, analyst := s.open("lead", "EMEA"), s.open("analyst", "")
	for query, want := range map[string]string{
		"SELECT region, count(*), max(email), max(amount) FROM " + db.Relation(orders) + " GROUP BY 1": "EMEA 100 (masked) <nil>",
		"SELECT count(*) FROM " + db.Relation(lines) + " WHERE CAST(code AS INTEGER) = 7":              "200",
		"SELECT count(*), max(code) FROM " + db.Relation(lines):                                        "200 7",
	} {
		if got := show(db.Query(t.Context(), query, 0)); got != want {
			t.Errorf("%s\n got %s\nwant %s", query, got, want)
		}
	}
	refused := []string{"SELECT card FROM shop.orders", "SELECT card FROM " + db.Relation(orders), "SELECT * FROM shop.payroll",
		"DELETE FROM " + db.Relation(lines), "CREATE TABLE shop.mine AS SELECT 1 AS x", "SELECT * FROM system.runtime.queries"}
	if engine == "postgres" {
		refused = append(refused, "SELECT region FROM shop.orders", "SELECT region FROM "+analyst.Relation(orders),
			"SELECT set_config('role', '"+login(analyst)+"', false)", "CREATE TEMP TABLE mine AS SELECT 1", "SELECT 1; SELECT 2")
	}
	for _, query := range refused {
		if rows, err := db.Query(t.Context(), query, 0); err == nil {
			t.Errorf("%s gave %v", query, rows.Values)
		}
	}
	other := s.open("lead", "O'Hare $$")
	if got := show(other.Query(t.Context(), "SELECT min(id) FROM "+other.Relation(orders), 0)); got != "2" || other.ID() == db.ID() {
		t.Errorf("another lead, %s, got %s", other.ID(), got)
	}
	if got := show(analyst.Query(t.Context(), "SELECT sum(amount), max(card) FROM "+analyst.Relation(orders), 0)); got != "44925 card99" {
		t.Errorf("the analyst got %s", got)
	}
	if _, err := s.open("public", "").Query(t.Context(), "SELECT 1", 0); !problem.Is(err) {
		t.Errorf("a role with no tables got %v", err)
	}
}

func (s *shop) expectRefusal(roles, region, want string) {
	s.Helper()
	s.restart(roles)
	if _, err := s.try("lead", region); !problem.Is(err) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "cairn grants") {
		s.Errorf("got %v, want %q", err, want)
	}
}

func TestRulesMustBeAppliedBeforeTheyAreServed(t *testing.T) {
	s := newShop(t)
	s.expectRefusal(shopRoles, "APAC", "")
	s.restart(shopRoles + "[roles.unrelated]\n")
	s.open("lead", "EMEA")

	tighter := strings.Replace(shopRoles, "id != -1", "id < 30", 1)
	s.expectRefusal(tighter, "EMEA", "")
	s.apply(s.grants())
	s.apply(s.grants())
	db := s.open("lead", "EMEA")
	if got := show(db.Query(t.Context(), "SELECT count(*) FROM "+db.Relation(orders), 0)); got != "10" {
		t.Errorf("got %s", got)
	}

	s.restart(strings.Replace(tighter, `region = "EMEA"`, `region = "APAC"`, 1))
	s.apply(s.grants())
	s.open("lead", "APAC")
	if rows, err := db.Query(t.Context(), "SELECT id FROM "+db.Relation(orders), 0); err == nil {
		t.Errorf("a login that nobody needs any more read %d rows", len(rows.Values))
	}
}

func TestAPostgresLoginThatCanReadMoreIsRefused(t *testing.T) {
	s := newShop(t, "postgres")
	db := s.open("lead", "EMEA")
	names := strings.NewReplacer("LEAD", login(db), "ANALYST", login(s.open("analyst", "")), "VIEW_NAME", db.Relation(lines))
	for _, c := range []struct{ slip, want, undo string }{
		{"GRANT USAGE ON SCHEMA shop TO LEAD; GRANT SELECT (card) ON shop.orders TO LEAD", "can read shop.orders", ""},
		{"GRANT ANALYST TO LEAD", "can read cairn_analyst", ""},
		{"GRANT pg_read_all_data TO LEAD", "powers of pg_read_all_data", ""},
		{"ALTER ROLE LEAD SUPERUSER", "powers of", "ALTER ROLE LEAD NOSUPERUSER"},
		{"CREATE OR REPLACE VIEW VIEW_NAME WITH (security_barrier) AS SELECT * FROM shop.lines", "were changed", ""},
		{"ALTER VIEW VIEW_NAME SET (security_barrier = false)", "were changed", ""},
		{"ALTER VIEW VIEW_NAME OWNER TO LEAD", "can change", ""},
		{"CREATE VIEW public.everything AS SELECT * FROM shop.orders; GRANT SELECT ON everything TO PUBLIC", "can read public.everything", "DROP VIEW everything"},
		{"CREATE FUNCTION peek() RETURNS text SECURITY DEFINER RETURN (SELECT pay FROM shop.payroll)", "can run public.peek", "DROP FUNCTION peek"},
	} {
		s.exec(names.Replace(c.slip))
		s.expectRefusal(shopRoles, "EMEA", c.want)
		s.exec(names.Replace(c.undo))
		s.apply(s.grants())
		s.open("lead", "EMEA")
	}
}

func TestATrinoUserThatCanReadMoreIsRefused(t *testing.T) {
	s := newShop(t, "trino")
	grants := s.grants()
	for _, c := range [][3]string{
		{`"allow": false`, `"allow": true`, "can read shop.orders.card"},
		{`"table": "lines"`, `"table": "lines|payroll"`, "can read shop.payroll"},
		{`region = 'EMEA')`, `region = 'EMEA' OR TRUE)`, "reads shop.lines without"},
		{`CAST('(masked)' AS varchar)`, `email`, "reads shop.orders without"},
		{`"allow": "none"`, `"allow": "read-only"`, "can use the catalog system"},
	} {
		s.apply(strings.ReplaceAll(grants, c[0], c[1]))
		s.expectRefusal(shopRoles, "EMEA", c[2])
	}
}

func TestPostgresTypesAndNewColumns(t *testing.T) {
	s := newShop(t, "postgres")
	psql(t, s.url, `CREATE TYPE area AS ENUM ('EMEA', 'APAC', 'O''Hare $$'); CREATE DOMAIN money2 AS numeric(12, 2);
		ALTER TABLE shop.orders ADD COLUMN home area DEFAULT 'EMEA', ADD COLUMN "Paid" money2 DEFAULT 1.5`)
	s.restart(shopRoles)
	db := s.open("lead", "EMEA")
	query := `SELECT pg_typeof(home)::text, "Paid" FROM ` + db.Relation(orders) + " LIMIT 1"
	if got := show(db.Query(t.Context(), query, 0)); !strings.Contains(got, "cairn grants") {
		t.Errorf("before the grants were applied again: %s", got)
	}
	s.apply(s.grants())
	if got := show(db.Query(t.Context(), query, 0)); got != "area 1.5" {
		t.Errorf("got %s", got)
	}
	// In a caller's SQL, the label of another region looks like no label at all.
	const labels = "SELECT count(*) FROM shop.orders WHERE home IN ('APAC', 'Atlantis')"
	if got := show(s.open("lead", "EMEA").Guarded(t.Context(), labels, 0)); got != "0" {
		t.Errorf("got %s", got)
	}
	if _, err := db.Guarded(t.Context(), "SELECT home FROM "+db.Relation(orders), 0); !problem.Is(err) {
		t.Errorf("naming the view gave %v", err)
	}
	if column, _ := s.source().Schema().Find(orders)[0].Column("paid"); column.Kind() != schema.Decimal {
		t.Errorf("a domain is %v", column)
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	s := newShop(t)
	variables := []string{"PGPASSWORD", postgres.SecretVariable}
	if engine == "trino" {
		variables = []string{"TRINO_PASSWORD"}
	}
	for _, variable := range variables {
		right := os.Getenv(variable)
		s.restart(shopRoles)
		shown := s.grants()
		t.Setenv(variable, "wrong"+right)
		s.restart(shopRoles)
		_, err := s.warehouse.Current(t.Context(), nil)
		if err == nil {
			_, err = s.try("lead", "EMEA")
		}
		shown += fmt.Sprint(err) + s.log.String()
		if !problem.Is(err) || !strings.Contains(err.Error(), "password") || strings.Contains(shown, right) {
			t.Errorf("with a wrong %s: %v", variable, err)
		}
		t.Setenv(variable, right)
	}
	s.url = strings.NewReplacer("sslrootcert=", "sslrootcert=&application_name=", "ca=", "tls=").Replace(s.url)
	s.restart(shopRoles)
	if _, err := s.warehouse.Current(t.Context(), nil); !problem.Is(err) || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("a server that nobody vouches for gave %v", err)
	}
}

func TestGuarded(t *testing.T) {
	db := newShop(t).open("lead", "EMEA")
	for query, want := range map[string]string{
		"SELECT * FROM shop.orders ORDER BY id DESC;":                                                                               "297 EMEA <nil> (masked)] [294 EMEA <nil> (masked)",
		`SELECT max(shop.orders.id), min(orders.id), lower(max(region)) FROM SHOP."orders" -- all`:                                  "297 0 emea",
		"WITH orders AS (SELECT id FROM shop.orders o WHERE o.id > 0) SELECT count(*) FROM orders JOIN shop.lines ON id = order_id": "198",
		"SELECT count(*) FROM shop.lines WHERE CAST(code AS INTEGER) = 7":                                                           "200",
		"SELECT count(*) FROM shop.lines WHERE 1 / (order_id - 1) >= 0":                                                             "198",
		"SELECT date_trunc('month', DATE '2026-06-15') = DATE '2026-06-01', round(1.25, 1), coalesce(NULL, 'a')":                    "true 1.3 a",
	} {
		if got := show(db.Guarded(t.Context(), query, 2)); got != want {
			t.Errorf("%s\n got %s\nwant %s", query, got, want)
		}
	}
	refusals := map[string]string{
		"SELECT 1; SELECT 2":                                             "only one SELECT",
		"EXPLAIN SELECT * FROM shop.lines":                               "only one SELECT",
		"SELECT FROM WHERE":                                              "correct the SQL",
		"SELECT card FROM shop.orders":                                   "is not there",
		"SELECT nothing FROM shop.orders":                                "is not there",
		"SELECT * FROM shop.payroll":                                     "is not there",
		"SELECT * FROM shop.nothing":                                     "is not there",
		"SELECT * FROM lake.shop.lines":                                  "",
		"SELECT CAST(region AS INTEGER) FROM shop.orders":                "does not fit",
		"SELECT reltuples FROM pg_class":                                 "not allowed",
		`SELECT * FROM U&"\0070g_class"`:                                 "not plain",
		"SELECT * FROM information_schema.tables":                        "not allowed",
		"SELECT * FROM system.runtime.nodes":                             "not allowed",
		`SELECT "$path" FROM shop.lines`:                                 "not allowed",
		"SELECT * FROM TABLE(sequence(1, 3))":                            "not allowed",
		"SELECT version()":                                               "not allowed",
		"SELECT CAST('shop.payroll' AS regclass)":                        "not allowed",
		"WITH d AS (DELETE FROM shop.lines RETURNING 1) SELECT * FROM d": "correct the SQL",
	}
	if engine == "postgres" {
		for _, query := range []string{
			"SELECT set_config('default_transaction_read_only', 'off', false)", "SELECT t.current_setting FROM lower('port') AS t",
			"SELECT query_to_xml('SELECT 1', true, true, '')", "SELECT * FROM generate_series(1, 3)", "SELECT lo_create(0)",
		} {
			refusals[query] = "not allowed"
		}
	}
	for query, want := range refusals {
		if _, err := db.Guarded(t.Context(), query, 2); !problem.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", query, err, want)
		}
	}
}
