package servertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"cairn/internal/problem"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

func TestValuesAndTheDialect(t *testing.T) {
	s := newShop(t)
	db := s.open("analyst", "")
	f := func(form sqlgen.Form, operands ...any) string {
		var args []*sqlgen.Expr
		for _, operand := range operands {
			args = append(args, sqlgen.Raw(fmt.Sprint(operand)))
		}
		return strings.TrimPrefix(s.warehouse.Dialect().Render(&sqlgen.Select{Columns: []sqlgen.Output{{Expr: form.Of(args...)}}}), "SELECT ")
	}
	at := func(text string) time.Time { moment, _ := time.Parse(time.DateTime, text); return moment }
	const zoned, four = "CAST('2026-06-01 23:30:00 +00:00' AS TIMESTAMP WITH TIME ZONE)", " FROM (VALUES (1), (2), (NULL), (4), (10)) AS t(x)"
	for expression, want := range map[string]any{
		"CAST('9007199254740993.010' AS DECIMAL(20, 3))":                json.Number("9007199254740993.01"),
		"CAST(100 AS DECIMAL(5, 2))":                                    json.Number("100"),
		"CAST(0.1 AS REAL)":                                             0.1,
		"CAST(NULL AS INTEGER)":                                         nil,
		"'it''s \\'":                                                    `it's \`,
		"TIMESTAMP '2026-06-01 10:00:00'":                               at("2026-06-01 10:00:00"),
		zoned:                                                           at("2026-06-02 08:30:00"),
		"CAST(TIMESTAMP '2026-06-01 10:00:00' AS TIME)":                 "10:00:00",
		f(sqlgen.Local, zoned, "'America/New_York'"):                    at("2026-06-01 19:30:00"),
		f(sqlgen.Truncate, "week", "DATE '2026-06-07'"):                 at("2026-06-01 00:00:00"),
		f(sqlgen.Add, "DATE '2026-03-31'", "-", 1, "month"):             at("2026-02-28 00:00:00"),
		f(sqlgen.Add, "DATE '2026-03-31'", "+", 2, "hour"):              at("2026-03-31 02:00:00"),
		f(sqlgen.AddDays, "DATE '2026-03-31'", "(1 + 1)"):               at("2026-04-02 00:00:00"),
		f(sqlgen.DaysBetween, "DATE '2026-03-30'", "DATE '2026-04-02'"): int64(3),
		f(sqlgen.SplitPart, "'a b'", "' '", 3):                          "",
		"CAST(" + f(sqlgen.Round, "CAST(2.25 AS DOUBLE PRECISION)", 1) + " AS DOUBLE PRECISION)": 2.3,
		f(sqlgen.DayOfWeek, "DATE '2026-06-07'"):                                                 int64(7),
		f(sqlgen.DayOfYear, "DATE '2026-02-01'"):                                                 int64(32),
		"1 / " + f(sqlgen.Divisor, "4"):                                                          0.25,
		"1 / " + f(sqlgen.Divisor, "0"):                                                          nil,
		f(sqlgen.Same, "CAST(NULL AS INTEGER)", "CAST(NULL AS INTEGER)"):                         true,
		f(sqlgen.Continuous, "x", 0.5) + four:                                                    3.0,
		f(sqlgen.Continuous, "x", 0.5) + four + " WHERE x > 10":                                  nil,
		f(sqlgen.Discrete, "x", 0.5) + four:                                                      int64(2),
		"count(DISTINCT moment) FROM " + f(sqlgen.Series, "TIMESTAMP '2024-01-01 00:00:00'", "TIMESTAMP '2026-01-01 00:00:00'", 1, "hour"): int64(731*24 + 1),
	} {
		if rows, err := db.Query(t.Context(), "SELECT "+expression, 0); err != nil || !reflect.DeepEqual(rows.Values[0][0], want) {
			t.Errorf("%s\n got %s\nwant %#v", expression, show(rows, err), want)
		}
	}
	if rows, err := db.Query(t.Context(), "SELECT id FROM "+db.Relation(orders)+" WHERE id < 0", 0); err != nil || len(rows.Columns) != 1 {
		t.Errorf("an empty result: %v, %v", rows, err)
	}
}

// endless is a query that takes hours.
func endless(table string) string {
	return "SELECT max(a.id * b.id + c.id * d.id + e.id) AS endless FROM " + strings.ReplaceAll("T a, T b, T c, T d, T e", "T", table)
}

// awaitRunning waits until so many endless queries run on the server.
func (s *server) awaitRunning(want int) {
	s.Helper()
	query := "SELECT query FROM pg_stat_activity WHERE state = 'active' AND backend_type = 'client backend' AND query LIKE 'SELECT max%'"
	if engine == "trino" {
		query = "SELECT query FROM system.runtime.queries WHERE state = 'RUNNING' AND query LIKE 'SELECT max%'"
	}
	s.awaitRows(want, query)
}

func (s *server) awaitRows(want int, query string) {
	s.Helper()
	for deadline := time.Now().Add(20 * time.Second); len(s.texts(query)) != want; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("there were never %d rows in %s", want, query)
		}
	}
}

func TestCancellingStopsTheQueryOnTheServer(t *testing.T) {
	s := newShop(t)
	db := s.open("analyst", "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { _, err := db.Query(ctx, endless(db.Relation(orders)), 0); ended <- err }()
	s.awaitRunning(1)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	s.awaitRunning(0)
	if rows, err := db.Guarded(t.Context(), "SELECT a.id AS endless FROM shop.orders a, shop.orders b, shop.orders c, shop.orders d", 3); err != nil || !rows.More {
		t.Errorf("the next query gave %v, %v", rows, err)
	}
}

func TestARestartCostsOneClearError(t *testing.T) {
	s := newShop(t)
	control := func(verb string) { must(t, exec.Command("sh", "-c", os.Getenv("CAIRN_TEST_CONTROL")+" "+verb).Run()) }
	db := s.open("analyst", "")
	ended := make(chan error, 1)
	go func() { _, err := db.Query(t.Context(), endless(db.Relation(orders)), 0); ended <- err }()
	s.awaitRunning(1)
	s.open("lead", "EMEA")
	control("stop")
	_, whileDown := db.Query(t.Context(), "SELECT 1", 0)
	control("start")
	for _, err := range []error{<-ended, whileDown} {
		if !problem.Is(err) || !strings.Contains(err.Error(), "not answering") {
			t.Errorf("got %v", err)
		}
	}
	for _, db := range []warehouse.DB{db, s.open("lead", "EMEA")} {
		if got := show(db.Query(t.Context(), "SELECT 1", 0)); got != "1" {
			t.Errorf("afterwards: %s", got)
		}
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	s, roles := newShop(t, "postgres"), shopRoles
	for i := range 40 {
		roles += fmt.Sprintf("[people.p%d]\nrole = 'lead'\nregion = 'r%[1]d'\n", i)
	}
	s.restart(roles)
	s.apply(s.grants())
	before := len(s.texts("SELECT usename FROM pg_stat_activity WHERE application_name = 'cairn'"))
	for i := range 40 {
		s.open("lead", fmt.Sprint("r", i))
	}
	// The last to be closed may still be listed.
	if open := len(s.texts("SELECT usename FROM pg_stat_activity WHERE application_name = 'cairn'")) - before; open > 25 {
		t.Errorf("%d connections", open)
	}
}
