package live

import (
	"strings"
	"testing"

	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

var relocations = map[string]string{
	"SELECT id FROM shop.orders":                            "SELECT id FROM view AS orders",
	`SELECT shop.orders.id FROM "SHOP" . orders WHERE TRUE`: "SELECT orders .id FROM view AS orders WHERE TRUE",
	"SELECT 'shop.orders' FROM shop.orders o, shop.other;":  "SELECT 'shop.orders' FROM view o, shop.other",
	"SELECT 1 /* pg_class */ FROM shop.orders AS o -- end":  "SELECT 1 FROM view AS o",
	"SELECT system FROM (SELECT 1 AS system) AS t":          "SELECT system FROM (SELECT 1 AS system) AS t",
	"SELECT 1) AS t, (SELECT 2":                             "closes nothing",
	"DELETE FROM shop.orders":                               "only one SELECT",
	"SELECT 1; SELECT 2":                                    "only one SELECT",
	`SELECT E'\'' FROM shop.orders`:                         "not plain",
	"SELECT {{ (SELECT 1 FROM pg_class) }}":                 "not plain",
	"SELECT $$a$$":                                          "has no place",
	`SELECT * FROM "PG_class"`:                              "not allowed",
	"SELECT CAST('{x}' AS _regclass)":                       "not allowed",
	"WITH SESSION query_max_run_time = '1d' SELECT 1":       "not allowed",
}

func relocated(sql string) (string, error) {
	query, err := scanSelect(sql)
	if err != nil {
		return err.Error(), err
	}
	scope := &access.Scope{Tables: []*access.Table{{Name: schema.Name{Schema: "shop", Table: "orders"}}}}
	return Relocate(query, scope, Relations{scope.Tables[0].Name: {Guarded: "view"}}), nil
}

func TestACallersSQLIsCheckedAndRelocated(t *testing.T) {
	for sql, want := range relocations {
		if got, _ := relocated(sql); !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
			t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		}
	}
}

// What is sent to the server must pass the same check, and name no table that was to be replaced.
func FuzzRelocate(f *testing.F) {
	for sql := range relocations {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		once, err := relocated(sql)
		if err != nil || len(once) > 10_000 {
			return
		}
		if twice, err := relocated(once); err != nil || strings.Count(twice, "view") != strings.Count(once, "view") {
			t.Errorf("%q became %q, and then %q", sql, once, twice)
		}
	})
}

func TestLoginNames(t *testing.T) {
	seen := map[string]bool{}
	for _, region := range [][]string{{"a b"}, {"a_b"}, {"A B"}, {"a", "b"}, {strings.Repeat("é", 90)}, {strings.Repeat("é", 91)}} {
		name := LoginName(&access.Grant{Role: "lead", Attributes: map[string][]string{"region": region}}, "project")
		if seen[name] || len(name) > 63 || sqlgen.Standard.Ident(name) != name {
			t.Errorf("%q has the login %s", region, name)
		}
		seen[name] = true
	}
}
