package local

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
)

func TestOneShapeOfSmallQueryIsPreparedOnceForAllItsValues(t *testing.T) {
	s := newShop(t)
	const rollup = `SELECT DATE '2026-01-01' + i::INTEGER AS d, ['a', 'b''s'][1 + i % 2] AS kind, i AS n FROM range(10) AS t(i)`
	s.summarize("EMEA", rollup)
	relation, _ := s.summarize("EMEA", rollup)
	db := s.open("lead", "EMEA").(*database)
	for _, c := range []struct{ from, first, second, want string }{
		{"2026-01-01", "a", "c", "20"}, {"2026-01-07", "c", "b's", "16"}, {"2026-01-07", "a", "b's", "30"},
	} {
		query := fmt.Sprintf("SELECT sum(n) FROM %s WHERE d >= $1::DATE AND kind IN ($2, $3)", relation)
		rows, err := db.instance().small.query(t.Context(), query, []any{c.from, c.first, c.second})
		must(t, err)
		if got := show(db.reader().Read(rows, 0)); got != c.want {
			t.Errorf("%s gave %s, want %s", query, got, c.want)
		}
	}
	if prepared := db.instance().small.prepared; len(prepared) != 1 || slices.Contains(slices.Collect(maps.Values(prepared)), nil) {
		t.Errorf("prepared %v", prepared)
	}
	s.expect("lead", "EMEA", "SELECT current_setting('enable_optimizer')", "true")
}

// Run with the optimizer off, this window would add up 90,000,000,000 numbers.
func TestAWindowOnARollupReadsItOnce(t *testing.T) {
	s := newShop(t)
	const rollup = "FROM range(300000) AS t(n)"
	s.summarize("EMEA", rollup)
	relation, _ := s.summarize("EMEA", rollup)
	db := s.open("lead", "EMEA").(*database)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	rows, err := db.instance().small.query(ctx, "SELECT max(total) FROM (SELECT sum(n) over() AS total FROM "+relation+")", nil)
	must(t, err)
	if got := show(db.reader().Read(rows, 0)); got != "44999850000" {
		t.Errorf("got %s", got)
	}
}

func TestPreparedStatementsAreBounded(t *testing.T) {
	db := newShop(t).open("lead", "EMEA").(*database)
	for n := range 2 * (maxPrepared + 20) {
		i := n / 2
		if got := show(db.QueryRollups(t.Context(), fmt.Sprint("SELECT 1 + ", i), nil, 0, nil)); got != fmt.Sprint(1+i) {
			t.Fatalf("got %s for 1 + %d", got, i)
		}
	}
	if prepared := db.instance().small.prepared; len(prepared) != maxPrepared {
		t.Errorf("%d statements", len(prepared))
	}
}
