package sources

import (
	"fmt"
	"os"
	"testing"
	"time"

	"cairn/internal/watch"
)

// Each region's amount is a power of ten, so a total shows whose rows it has.
const regions = header + "1,2026-01-05,north,1\n2,2026-01-05,south,10\n3,2026-01-05,west,100\n4,2026-01-05,,1000\n"

func TestSeveralValuesAreAllKeptOrAllBarred(t *testing.T) {
	s := newShop(t, onFiles, analyst)
	s.write("data/orders.csv", regions)
	s.write("data/bans.csv", "person,region\nnorth,west\nsouth,north\n")
	for condition, want := range map[string]string{
		"region = :a":                            "11",
		"region <> :a":                           "100",
		"region NOT IN (:a) OR region IS NULL":   "1100",
		"NOT (region IN (:a))":                   "100",
		"region IS DISTINCT FROM :a":             "1100",
		"upper(region) NOT LIKE upper(:a)":       "100",
		"region = :a AND region <> :a OR id = 3": "100",
		"region NOT IN (SELECT region FROM main.bans WHERE person = :a)":                        "10",
		"NOT EXISTS (SELECT 1 FROM main.bans b WHERE b.region = orders.region AND person = :a)": "1010",
		"region > :a": refused,
	} {
		s.write("roles.toml", filtered(condition))
		t.Log(condition)
		s.expect(want, "north", "south")
	}
}

// grants lets ana see the north until a time, the south for long, and the west from that time on.
func grants(at time.Time) string {
	return fmt.Sprintf(`CREATE TABLE orders AS FROM read_csv('$DIR/orders.csv');
		CREATE TABLE grants AS SELECT 'ana' AS person, * FROM (VALUES
			('north', now() - INTERVAL 1 DAY, make_timestamptz(%d)),
			('south', now() - INTERVAL 1 DAY, now() + INTERVAL 1 DAY),
			('west', make_timestamptz(%[1]d), now() + INTERVAL 1 DAY)) AS t(region, starts, ends);
		CREATE VIEW active AS FROM grants WHERE now() BETWEEN starts AND ends;
		CREATE MACRO is_on(a, b) AS current_timestamp BETWEEN a AND b`, at.UnixMicro())
}

func TestAccessStartsAndEndsWithTheClock(t *testing.T) {
	for name, condition := range map[string]string{
		"condition": "region IN (SELECT region FROM main.grants WHERE person = :a AND now() BETWEEN starts AND ends)",
		"macro":     "region IN (SELECT region FROM main.grants WHERE person = :a AND is_on(starts, ends))",
		"view":      "region IN (SELECT region FROM main.active WHERE person = :a)",
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, onDatabase, filtered(condition))
			s.write("orders.csv", regions)
			at := time.Now().Add(3 * time.Second)
			s.sql(grants(at))
			for range 2 {
				if got := s.total("ana"); got != "11" && time.Now().Before(at) {
					t.Errorf("before, the revenue is %s", got)
				}
			}
			time.Sleep(time.Until(at))
			s.expect("110", "ana")
			s.open = nil // another process
			s.expect("110", "ana")
		})
	}
}

func TestARuleTableIsNeverOutOfDate(t *testing.T) {
	s := newShop(t, onFiles, filtered("region IN (SELECT region FROM main.grants WHERE person = :a)"))
	s.write("data/orders.csv", regions)
	s.write("data/grants.csv", "person,region\nana,north\nana,south\n")
	s.expect("11", "ana")

	// While the orders are being written their last copy answers, under the grants as they are now.
	orders := s.startWriting("data/orders.csv")
	s.write("data/grants.csv", "person,region\nana,south\n")
	s.expect("10", "ana")
	s.startWriting("data/grants.csv")
	s.expect(refused, "ana")
	s.expect("1111")
	s.must(orders.Close())
}

// startWriting empties a file, and leaves it open with its header in it.
func (s *shop) startWriting(name string) *os.File {
	file, err := os.Create(s.path(name))
	s.must(err)
	s.Cleanup(func() { file.Close() })
	if open, _ := watch.HasWriter(file.Name()); !open {
		s.Skip("this system cannot tell who is writing a file")
	}
	_, err = file.WriteString(header)
	s.must(err)
	return file
}
