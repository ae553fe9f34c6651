package local

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"cairn/internal/config"
	"cairn/internal/problem"
)

func TestACallersSQLKeepsToTheMemoryLimit(t *testing.T) {
	db := newShop(t).restart(func(c *config.Config) { c.Limits.MemoryMB = 128 }).open("analyst", "")
	// Each level makes the text a hundred times longer, and the engine counts none of it.
	text := "id || 'a'"
	for range 3 {
		text = fmt.Sprintf("replace(%s, 'a', '%s')", text, strings.Repeat("a", 100))
	}
	_, err := db.Guarded(t.Context(), "SELECT sum(length("+text+")) FROM shop.orders", 10)
	if !problem.Is(err) || !strings.Contains(err.Error(), "more memory") {
		t.Errorf("3 GB of text gave %v", err)
	}
	// These 2,700,000 groups outgrow a call's share, and fit the reserve by spilling.
	const large = "SELECT count(*) FROM (SELECT DISTINCT a.id, b.id FROM shop.orders AS a, shop.orders AS b WHERE b.id < 900)"
	if got := show(db.Guarded(t.Context(), large, 10)); got != "2700000" {
		t.Error(got)
	}
}

func TestAWorkerGivesTheValuesThatTheEngineDoes(t *testing.T) {
	db := newShop(t).open("analyst", "")
	const query = `SELECT NULL AS a, '' AS b, 0 AS c, false AS d, 9007199254740993.01 AS e, 'inf'::DOUBLE AS f, DATE '0001-01-01' AS g,
		TIMESTAMPTZ '2026-01-01 10:00:00.123456+00' AS h, [1, NULL] AS i, 2::HUGEINT ** 100 AS j FROM shop.orders LIMIT 2`
	want, err := db.Query(t.Context(), query, 1)
	must(t, err)
	for range 2 { // a new worker, and then one that waited
		if got, err := db.Guarded(t.Context(), query, 1); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, %v\nwant %v", got, err, want)
		}
	}
}
