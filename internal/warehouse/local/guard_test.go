package local

import (
	"context"
	"strings"
	"testing"
	"time"

	"cairn/internal/problem"
)

var guardedAnswers = map[string]string{
	"SELECT count(*) FROM shop.orders; -- all of them":                                                   "1000",
	"from SHOP.Orders select max(id)":                                                                    "2997",
	"SELECT id FROM shop.orders ORDER BY id DESC":                                                        "2997] [2994",
	"WITH a AS (FROM shop.lines), b AS (FROM a) SELECT count(*) FROM b JOIN shop.orders USING (id)":      "1000",
	"WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 4) SELECT sum(i) FROM n": "10",
	"SELECT 'it''s; fine' UNION ALL VALUES ('b')":                                                        "it's; fine] [b",
	"SELECT lpad('7', 3, '0'), printf('%.2f', 1.5), format('{:,}', 1000)":                                "007 1.50 1,000",
	"PIVOT (SELECT region FROM shop.orders) ON region IN ('EMEA', 'APAC') USING count(*)":                "1000 0",
}

var guardedRefusals = map[string]string{
	"":                                "only one SELECT",
	"SELECT 1; SELECT 2":              "only one SELECT",
	"CREATE TEMP TABLE t AS SELECT 1": "only one SELECT",
	"SET memory_limit = '1TB'":        "only one SELECT",
	"EXPLAIN SELECT 1":                "only one SELECT",
	"PRAGMA database_list":            "only one SELECT",
	"WITH d AS (DELETE FROM shop.orders RETURNING id) FROM d": "only one SELECT",
	"SELECT 1\x00":                                    "NUL",
	"SELECT FROM WHERE":                               "syntax error",
	"SELECT card FROM shop.orders":                    `"card"`,
	"SELECT CAST(region AS INTEGER) FROM shop.orders": "'EMEA'",
	"FROM shop.order":                                 "did you mean shop.orders?",
	"FROM shop.payroll":                               "there is no table",
	"FROM 'roles.toml'":                               "there is no table",
	"FROM duckdb_databases":                           "there is no table",
	"FROM information_schema.tables":                  "there is no table",
	"FROM cairn_copy.shop.orders":                     "there is no table",
	"FROM memory.main.rollup_1":                       "there is no table",
	"FROM memory.rollup_1":                            "there is no table",
	"WITH duckdb_databases AS (FROM duckdb_databases) FROM duckdb_databases":                   "there is no table",
	"WITH a AS (FROM duckdb_databases), duckdb_databases AS (SELECT 1) FROM a":                 "there is no table",
	"FROM duckdb_databases, (WITH duckdb_databases AS (SELECT 1) SELECT 1)":                    "there is no table",
	"WITH RECURSIVE pg_settings AS (FROM pg_settings UNION FROM pg_settings) FROM pg_settings": "there is no table",
	"FROM read_text('roles.toml')":                                            "table functions",
	"SELECT (SELECT path FROM duckdb_databases())":                            "table functions",
	"FROM shop.orders, LATERAL query('SELECT 1')":                             "table functions",
	"DESCRIBE shop.orders":                                                    "table functions",
	"SHOW ALL TABLES":                                                         "table functions",
	"SELECT current_setting('temp_directory')":                                "not allowed",
	"SELECT ('temp_directory').current_setting()":                             "not allowed",
	`SELECT system.main."Current_Setting"('x')`:                               "not allowed",
	"SELECT current_catalog":                                                  "not allowed",
	"SELECT setseed(0.5)":                                                     "not allowed",
	"SELECT repeat('x', 2000000000)":                                          "not allowed",
	"SELECT lpad('x', id * 1000000, 'y') FROM shop.orders":                    "constant width",
	"SELECT lpad('x', 1_000_000, 'y')":                                        "constant width",
	"SELECT printf('%999999999d', 1)":                                         "constant width",
	"SELECT string_agg(a.email) FROM shop.orders AS a, shop.lines":            "16 MB",
	"SELECT " + strings.Repeat("(", 20000) + "1" + strings.Repeat(")", 20000): "",
	"SELECT 1" + strings.Repeat("+1", 20000):                                  "",
	"SELECT 1" + strings.Repeat(" ", 70000):                                   "longer than",
}

func TestGuarded(t *testing.T) {
	s := newShop(t)
	db := s.open("lead", "EMEA")
	for query, want := range guardedAnswers {
		if got := show(db.Guarded(t.Context(), query, 2)); got != want {
			t.Errorf("%s\n got %s\nwant %s", query, got, want)
		}
	}
	for query, want := range guardedRefusals {
		if _, err := db.Guarded(t.Context(), query, 2); !problem.Is(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), s.dir) {
			t.Errorf("%.100s\n got %.300v\nwant %s", query, err, want)
		}
	}
}

func TestGuardedNeverReadsPastItsLimit(t *testing.T) {
	db := newShop(t).open("analyst", "")
	rows, err := db.Guarded(t.Context(), "SELECT a.id FROM shop.lines AS a, shop.lines AS b, shop.lines AS c", 5)
	if err != nil || len(rows.Values) != 5 || !rows.More {
		t.Errorf("got %v, %v", rows, err)
	}
}

func FuzzGuarded(f *testing.F) {
	for query := range guardedAnswers {
		f.Add(query)
	}
	f.Add("SELECT current_setting('temp_directory') FROM duckdb_databases()")
	s := newShop(f)
	db := s.open("lead", "EMEA")
	f.Fuzz(func(t *testing.T, query string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if got := show(db.Guarded(ctx, query, 10)); strings.Contains(got, s.dir) || strings.Contains(got, "person1@") {
			t.Errorf("%s gave %s", query, got)
		}
	})
}
