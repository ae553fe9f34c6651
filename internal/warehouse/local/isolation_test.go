package local

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

func TestAFilteredDatabaseHoldsNothingElse(t *testing.T) { holdsNothingElse(t, newShop(t)) }

func holdsNothingElse(t *testing.T, s *shop) {
	for query, want := range map[string]string{
		"SELECT region, count(*), min(email), max(email) FROM shop.orders GROUP BY 1":                 "EMEA 1000 (masked) (masked)",
		"SELECT count(*), max(order_id % 3) FROM shop.lines":                                          "2000 0",
		"SELECT route, stops FROM shop.orders LIMIT 1":                                                "{ENUM('x'): 1, via: [EMEA]} {EMEA: 1}",
		"SELECT string_agg(table_name, ' ' ORDER BY table_name) FROM duckdb_tables()":                 "lines orders",
		"SELECT count(*) FROM duckdb_columns() WHERE data_type LIKE '%APAC%' OR column_name = 'card'": "0",
		"SELECT count(*) FROM duckdb_types() WHERE NOT internal":                                      "0",
	} {
		s.expect("lead", "EMEA", query, want)
	}
	db := s.open("lead", "EMEA")
	file, err := os.ReadFile(db.(*database).instance().path)
	must(t, err)
	for word, want := range map[string]bool{"EMEA": true, "APAC": false, "AMER": false, "payroll": false} {
		if bytes.Contains(file, []byte(word)) != want {
			t.Errorf("the role's file holds %s: %v", word, !want)
		}
	}
	whole := sqlgen.DuckDB.Literal(s.files("*/" + wholeFile)[0])
	for _, query := range []string{
		"ATTACH " + whole + " AS other (READ_ONLY)",
		"SELECT size FROM read_blob(" + whole + ")",
		"SELECT * FROM read_text(" + sqlgen.DuckDB.Literal(os.Args[0]) + ")",
		"COPY shop.orders TO " + sqlgen.DuckDB.Literal(filepath.Join(s.dir, "out.csv")),
		"SET enable_external_access = true",
		"SET memory_limit = '1TB'",
		"DELETE FROM shop.orders",
		"CREATE TEMP TABLE orders AS SELECT 1",
		"CREATE TEMP MACRO sum(x) AS 0; SELECT 1",
	} {
		if rows, err := db.Query(t.Context(), query, 0); err == nil {
			t.Errorf("%s gave %v", query, rows.Values)
		}
	}
	s.expect("lead", "APAC", "SELECT sum(id) FROM shop.orders", "1499500")
}

func TestTheOrderOfRowsTellsNothingHidden(t *testing.T) {
	order := func(change string) string {
		s := newShop(t)
		s.change("UPDATE shop.orders SET id = id // 30;" + change)
		scope := s.scope("lead", "APAC")
		scope.Table(schema.Name{Schema: "shop", Table: "orders"}).SortBy = "region"
		db, err := s.source().Open(t.Context(), scope)
		must(t, err)
		defer db.Close()
		return show(db.Query(t.Context(), "SELECT count(*), list(amount), (SELECT list(id) FROM shop.lines) FROM shop.orders", 0))
	}
	if got := order(""); !strings.HasPrefix(got, "1000 ") || got != order("UPDATE shop.orders SET email = md5(email), card = md5(card); INSERT INTO shop.orders (id) FROM range(50000)") {
		t.Errorf("it differs from %.200s", got)
	}
}

func TestARolesFileIsSorted(t *testing.T) {
	for _, amount := range []string{"amount", "-amount", "nullif(amount, 7.25)"} {
		s := newShop(t)
		s.change("UPDATE shop.orders SET amount = " + amount)
		scope := s.scope("lead", "EMEA")
		orders := scope.Table(schema.Name{Schema: "shop", Table: "orders"})
		orders.SortBy, orders.Condition = "amount", ""
		db, err := s.source().Open(t.Context(), scope)
		must(t, err)
		defer db.Close()
		if got := show(db.Query(t.Context(), "SELECT count(*), list(amount) = list(amount ORDER BY amount) FROM shop.orders", 0)); got != "3000 true" {
			t.Errorf("by %s: %s", amount, got)
		}
	}
}

func TestAnUnrestrictedRoleNeedsNoSecondCopy(t *testing.T) {
	s := newShop(t)
	s.expect("analyst", "", "SELECT count(*), (SELECT count(*) FROM duckdb_tables()) FROM shop.orders", "3000 2")
	if files := s.files("*/*.duckdb"); len(files) != 1 {
		t.Errorf("copies: %v", files)
	}
	schema := s.source().Schema()
	if got := strings.Join(schema.Names(), " "); got != "shop.lines shop.order_lines shop.orders shop.payroll" || schema.Tables[3].Columns != nil {
		t.Errorf("schema: %s, with %v", got, schema.Tables[3])
	}
}

func TestAFailingConditionTellsNoValue(t *testing.T) {
	s := newShop(t)
	_, err := s.source().Open(t.Context(), s.scope("broken", ""))
	if !problem.Is(err) || strings.Contains(err.Error(), "card") || !strings.Contains(err.Error(), "shop.orders") {
		t.Errorf("got %v", err)
	}
}

func TestAConditionCannotReadOtherFiles(t *testing.T) {
	s := newShop(t)
	scope := s.scope("lead", "EMEA")
	scope.Tables[0].Condition = "EXISTS (FROM read_text(" + sqlgen.DuckDB.Literal(filepath.Join(s.dir, "roles.toml")) + "))"
	if _, err := s.source().Open(t.Context(), scope); !strings.Contains(fmt.Sprint(err), "Permission") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheOwnerCanReadTheCopies(t *testing.T) {
	s := newClonedShop(t)
	s.open("lead", "EMEA")
	must(t, filepath.WalkDir(s.folder.dir, func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is %v", path, info.Mode())
		}
		return err
	}))
}

func TestValues(t *testing.T) {
	db := newShop(t).open("analyst", "")
	for expression, want := range map[string]any{
		"CAST(9007199254740993.01 AS DECIMAL(20, 2))":      json.Number("9007199254740993.01"),
		"CAST(18446744073709551615 AS UBIGINT)":            json.Number("18446744073709551615"),
		"CAST(5 AS HUGEINT)":                               int64(5),
		"CAST(-5 AS TINYINT)":                              int64(-5),
		"CAST(0.1 AS FLOAT)":                               0.1,
		"NULL":                                             nil,
		"DATE '2026-06-01'":                                time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC),
		"TIMESTAMPTZ '2026-06-01 23:30:00Z'":               time.Date(2026, 6, 2, 8, 30, 0, 0, time.UTC),
		"CAST(TIMESTAMPTZ '2026-06-01 23:30:00Z' AS DATE)": time.Date(2026, 6, 2, 0, 0, 0, 0, time.UTC),
		"TIME '10:30:00'":                                  "10:30:00",
		"INTERVAL 3 DAY":                                   "3 days",
		"[1.50, NULL]":                                     "[1.5, NULL]",
		`JSON '{"a":[1]}'`:                                 `{"a":[1]}`,
		"UUID '00000000-0000-0000-0000-00000000000a'":      "00000000-0000-0000-0000-00000000000a",
	} {
		rows, err := db.Query(t.Context(), "SELECT "+expression, 0)
		must(t, err)
		if !reflect.DeepEqual(rows.Values[0][0], want) {
			t.Errorf("%s = %#v, want %#v", expression, rows.Values[0][0], want)
		}
	}
	for limit, more := range map[int]bool{0: false, 2: true, 3: false} {
		if rows, err := db.Query(t.Context(), "FROM range(3)", limit); err != nil || rows.More != more {
			t.Errorf("limit %d: %v, %v", limit, rows, err)
		}
	}
}

func TestCancellingStopsTheEngine(t *testing.T) {
	db := newShop(t).open("analyst", "")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := db.Query(ctx, "SELECT max(hash(i)) FROM range(1000000000000000) AS t(i)", 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	if got := show(db.Query(t.Context(), "SELECT 1", 0)); got != "1" {
		t.Errorf("the next query gave %s", got)
	}
}

func TestAPathThatAURLOrSQLWouldMisread(t *testing.T) {
	for _, s := range []*shop{newShop(t), newClonedShop(t)} {
		dir := filepath.Join(t.TempDir(), "a?b#c'd%")
		must(t, os.Rename(s.dir, dir))
		openShop(t, dir).expect("lead", "EMEA", "SELECT count(*) FROM shop.lines", "2000")
	}
}
