package local

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"cairn/internal/warehouse"
)

// summarize is a request that asks for a summary, and the wait for whatever it queued.
func (s *shop) summarize(region, query string, doubts ...string) (relation string, ok bool) {
	db := s.open("lead", region)
	relation, ok = db.(warehouse.Summarizer).Summary(query, doubts...)
	db.Close()
	s.WaitForSummaries()
	return relation, ok
}

func TestASummaryIsBuiltAfterTheRequestThatAsked(t *testing.T) {
	s := newShop(t)
	const query = "SELECT region, sum(id) AS total FROM shop.orders GROUP BY 1"
	db := s.open("lead", "EMEA")
	for range 2 {
		if _, ok := db.(warehouse.Summarizer).Summary(query); ok {
			t.Error("built while the request ran")
		}
		s.WaitForSummaries()
	}
	db.Close()
	s.WaitForSummaries()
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

func TestASummaryThatIsNotWorthItIsTriedOnce(t *testing.T) {
	s := newShop(t)
	s.summaries.budget = 8 << 20
	queries := []string{"FROM range(300001)", "SELECT md5(i::VARCHAR) || i FROM range(290000) AS t(i)", "SELECT error('no')"}
	for _, query := range append(queries, queries...) {
		if _, ok := s.summarize("EMEA", query); ok {
			t.Errorf("kept %s", query)
		}
	}
	if s.summaries.serial != len(queries) {
		t.Errorf("%d builds", s.summaries.serial)
	}
	s.expect("lead", "EMEA", "SELECT count(*) FROM duckdb_databases() WHERE database_name LIKE 'cairn_summary%'", "0")
}

func TestASummaryInDoubtIsNotBuilt(t *testing.T) {
	s := newShop(t)
	for id, want := range map[int]bool{3: false, 4: true} {
		query, doubt := fmt.Sprint("SELECT ", id), fmt.Sprint("SELECT 1 FROM shop.orders WHERE id = ", id)
		s.summarize("EMEA", query, "SELECT 1 WHERE false", doubt)
		if _, ok := s.summarize("EMEA", query); ok != want {
			t.Errorf("%s: built: %v", doubt, ok)
		}
	}
}

func TestWhileQueriesRunASummaryThatIsWaitedForGoesFirst(t *testing.T) {
	s := newShop(t)
	done := s.querying()
	first := s.open("lead", "EMEA").(*database)
	first.Summary("SELECT 1")
	first.Summary("SELECT 2")
	first.opened = first.opened.Add(-time.Hour)
	first.Close()
	if relation, _ := s.open("lead", "EMEA").(*database).Summary("SELECT 2"); catalogOf(relation) != "cairn_summary_1" {
		t.Errorf("it is %q", relation)
	}
	done()
	s.WaitForSummaries()
	if _, ok := s.summarize("EMEA", "SELECT 1"); !ok {
		t.Error("the other was never built")
	}
}

func TestSummariesShareOneBudget(t *testing.T) {
	s := newShop(t)
	query := func(i int) string { return fmt.Sprintf("SELECT hash(i + %d) FROM range(200000) AS t(i)", i) }
	s.summarize("EMEA", query(0))
	s.summaries.budget = s.summaries.recent.Front().Value.(*summary).bytes * 7 / 2
	reading := s.open("lead", "EMEA")
	held, _ := reading.(warehouse.Summarizer).Summary(query(0))
	for i := 1; i <= 4; i++ {
		s.summarize("APAC", query(i))
	}
	if got := show(reading.Query(t.Context(), "SELECT count(*) FROM "+held, 0)); got != "200000" {
		t.Errorf("a summary in use gave %s", got)
	}
	s.expect("lead", "APAC", "SELECT count(*) FROM duckdb_databases() WHERE database_name LIKE 'cairn_summary%'", "2")
	if _, ok := s.summarize("APAC", query(4)); !ok {
		t.Error("the newest was dropped")
	}
}

func TestCloseDoesNotWaitForASummary(t *testing.T) {
	s := newShop(t)
	db := s.open("lead", "EMEA")
	db.(warehouse.Summarizer).Summary("SELECT max(hash(i)) FROM range(1000000000000000) AS t(i)")
	db.Close()
	for len(buildingSummary) == 0 {
		runtime.Gosched()
	}
	must(t, s.Close())
	if len(buildingSummary) > 0 {
		t.Error("the build is still running")
	}
}
