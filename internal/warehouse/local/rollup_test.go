package local

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"cairn/internal/warehouse"
)

// summarize is a request that asks for a rollup, and the wait for whatever it queued.
func (s *shop) summarize(region, query string, sizeChecks ...string) (relation string, ok bool) {
	db := s.open("lead", region)
	relation, ok = db.(warehouse.RollupStore).Rollup(query, func() []string { return sizeChecks })
	db.Close()
	s.WaitForRollups()
	return relation, ok
}

func TestARollupIsBuiltAfterTheRequestThatAsked(t *testing.T) {
	s := newShop(t)
	const query = "SELECT region, sum(id) AS total FROM shop.orders GROUP BY 1"
	db := s.open("lead", "EMEA")
	for range 2 {
		if _, ok := db.(warehouse.RollupStore).Rollup(query, noChecks); ok {
			t.Error("built while the request ran")
		}
		s.WaitForRollups()
	}
	db.Close()
	s.WaitForRollups()
	relation, _ := s.summarize("EMEA", query)
	s.expect("lead", "EMEA", "FROM "+relation, "EMEA "+emeaSum)
	if _, err := s.open("lead", "EMEA").Guarded(t.Context(), "FROM "+relation, 0); err == nil {
		t.Error("a caller's SQL read it")
	}
	if _, ok := s.summarize("APAC", query); ok {
		t.Error("another grant was offered it")
	}
	s.change(addOrder)
	if _, ok := s.summarize("EMEA", query); ok {
		t.Error("it outlived its data")
	}
}

func TestARollupThatIsNotWorthItIsTriedOnce(t *testing.T) {
	s := newShop(t)
	s.rollups.budget = 8 << 20
	queries := []string{"FROM range(300001)", "SELECT md5(i::VARCHAR) || i FROM range(290000) AS t(i)", "SELECT error('no')"}
	for _, query := range append(queries, queries...) {
		if _, ok := s.summarize("EMEA", query); ok {
			t.Errorf("kept %s", query)
		}
	}
	if s.rollups.serial != len(queries) {
		t.Errorf("%d builds", s.rollups.serial)
	}
	s.expect("lead", "EMEA", "SELECT count(*) FROM duckdb_databases() WHERE database_name LIKE 'cairn_rollup%'", "0")
}

func TestARollupInDoubtIsNotBuilt(t *testing.T) {
	s := newShop(t)
	for id, want := range map[int]bool{3: false, 4: true} {
		query, check := fmt.Sprint("SELECT ", id), fmt.Sprint("SELECT 1 FROM shop.orders WHERE id = ", id)
		s.summarize("EMEA", query, "SELECT 1 WHERE false", check)
		if _, ok := s.summarize("EMEA", query); ok != want {
			t.Errorf("%s: built: %v", check, ok)
		}
	}
}

func TestWhileQueriesRunARollupThatIsWaitedForGoesFirst(t *testing.T) {
	s := newShop(t)
	done := s.querying()
	first := s.open("lead", "EMEA").(*database)
	first.Rollup("SELECT 1", noChecks)
	first.Rollup("SELECT 2", noChecks)
	first.opened = first.opened.Add(-time.Hour)
	first.Close()
	if relation, _ := s.open("lead", "EMEA").(*database).Rollup("SELECT 2", noChecks); catalogOf(relation) != "cairn_rollup_1" {
		t.Errorf("it is %q", relation)
	}
	done()
	s.WaitForRollups()
	if _, ok := s.summarize("EMEA", "SELECT 1"); !ok {
		t.Error("the other was never built")
	}
}

func TestRollupsShareOneBudget(t *testing.T) {
	s := newShop(t)
	query := func(i int) string { return fmt.Sprintf("SELECT hash(i + %d) FROM range(200000) AS t(i)", i) }
	s.summarize("EMEA", query(0))
	s.rollups.budget = s.rollups.recent.Front().Value.(*rollup).bytes * 7 / 2
	reading := s.open("lead", "EMEA")
	held, _ := reading.(warehouse.RollupStore).Rollup(query(0), noChecks)
	for i := 1; i <= 4; i++ {
		s.summarize("APAC", query(i))
	}
	if got := show(reading.Query(t.Context(), "SELECT count(*) FROM "+held, 0)); got != "200000" {
		t.Errorf("a rollup in use gave %s", got)
	}
	s.expect("lead", "APAC", "SELECT count(*) FROM duckdb_databases() WHERE database_name LIKE 'cairn_rollup%'", "2")
	if _, ok := s.summarize("APAC", query(4)); !ok {
		t.Error("the newest was dropped")
	}
}

func TestCloseDoesNotWaitForARollup(t *testing.T) {
	s := newShop(t)
	db := s.open("lead", "EMEA")
	db.(warehouse.RollupStore).Rollup("SELECT max(hash(i)) FROM range(1000000000000000) AS t(i)", noChecks)
	db.Close()
	for len(buildingRollup) == 0 {
		runtime.Gosched()
	}
	must(t, s.Close())
	if len(buildingRollup) > 0 {
		t.Error("the build is still running")
	}
}

func noChecks() []string { return nil }
