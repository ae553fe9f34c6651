package duckdb

import (
	"fmt"
	"testing"
)

func TestOneShapeOfSmallQueryIsPreparedOnceForAllItsValues(t *testing.T) {
	s := newShop(t)
	const summary = `SELECT DATE '2026-01-01' + i::INTEGER AS d, ['a', 'b''s'][1 + i % 2] AS kind, i AS n FROM range(10) AS t(i)`
	s.summarize("EMEA", summary)
	relation, _ := s.summarize("EMEA", summary)
	db := s.open("lead", "EMEA").(*database)
	for _, c := range []struct{ from, kinds, want string }{
		{"2026-01-01", "'a', 'c'", "20"}, {"2026-01-07", "'c', 'b''s'", "16"}, {"2026-01-07", "'a', 'b''s'", "30"},
	} {
		query := fmt.Sprintf("SELECT sum(n) FROM %s WHERE d >= DATE '%s' AND kind IN (%s)", relation, c.from, c.kinds)
		rows, err := db.instance().small.query(t.Context(), query)
		must(t, err)
		if got := show(db.reader(0).Read(rows, 0)); got != c.want {
			t.Errorf("%s gave %s, want %s", query, got, c.want)
		}
	}
	if prepared := db.instance().small.prepared; len(prepared) != 1 {
		t.Errorf("prepared %v", prepared)
	}
	s.expect("lead", "EMEA", "SELECT current_setting('enable_optimizer')", "true")
}
