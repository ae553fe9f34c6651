package servertest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"cairn/internal/access"
	"cairn/internal/metrics"
	"cairn/internal/project"
)

var salesFiles = map[string]string{
	"roles.toml": `tables = ["shop.sales"]
[row_filters.region]
"shop.sales" = "region = :region"
[roles.analyst]
[roles.regional_lead]
row_filter = "region"
[people."emea@example.com"]
role = "regional_lead"
region = "EMEA"`,
	"sales.yml": `models:
  - name: sales
    semantic_model: true
    agg_time_dimension: sold
    columns:
      - { name: id, entity: { name: sale, type: primary } }
      - { name: sold, dimension: time, granularity: day }
    metrics:
      - { name: sales, type: simple, agg: count, expr: id }`,
}

// Batch n holds 4 sales of March n, 2 of them in EMEA. Theirs are loaded the next day, and the others a day later.
const batchesSQL = `CREATE SCHEMA shop;
CREATE TABLE shop.batches AS SELECT batch, batch * 4 + i AS id, if(i < 2, 'EMEA', 'APAC') AS region, make_date(2026, 3, batch) AS sold,
	make_timestamp(2026, 3, batch + 1 + i // 2, 2, 0, 0.123956) AS loaded FROM range(1, 4) AS b(batch), range(4) AS t(i)`

// serve serves a project's files, with a line added to [warehouse].
func (s *server) serve(setting string, files map[string]string) *project.Project {
	dir := s.write(setting, files)
	s.apply(s.point(dir))
	return openProject(s, dir)
}

func (s *server) write(setting string, files map[string]string) string {
	s.Setenv("CAIRN_STATE_DIR", s.TempDir())
	dir := s.TempDir()
	settings := "name = 'sales'\n[metrics]\nmodels = '.'\n[warehouse]\nloaded_at = 'loaded'\n" + setting + "\n" + s.section()
	must(s, os.WriteFile(filepath.Join(dir, "cairn.toml"), []byte(settings), 0o600))
	for name, text := range files {
		must(s, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

// loadBatches makes shop.sales hold the first batches, with a type for the time of loading.
func (s *server) loadBatches(batches int, loaded string) {
	s.administer("CREATE OR REPLACE VIEW shop.sales AS SELECT id, region, sold, CAST(loaded AS %s) AS loaded FROM shop.batches WHERE batch <= %d", loaded, batches)
}

// administer runs SQL as the owner of the tables. On Trino it must be one statement.
func (s *server) administer(script string, args ...any) {
	if engine == "postgres" {
		psql(s, s.url, fmt.Sprintf(script, args...))
	} else {
		s.exec(fmt.Sprintf(script, args...))
	}
}

// countSales gives "COUNT as of TIME", and the notes.
func countSales(t *testing.T, p *project.Project, who access.Principal, dates string) (string, []string) {
	t.Helper()
	result := call(t, p, who, fmt.Sprintf(`{"metrics": ["sales"], "filters": {"metric_time": %q}}`, dates))
	var reply struct{ Answer *metrics.Answer }
	if json.Unmarshal([]byte(result.Text), &reply) != nil || reply.Answer == nil {
		t.Fatal(result.Text)
	}
	asOf := "nothing"
	if known := reply.Answer.Provenance.DataAsOf; known != nil {
		asOf = *known
	}
	return fmt.Sprint(reply.Answer.Rows[0][0], " as of ", asOf), reply.Answer.Notes
}

var analyst = access.Principal{Role: "analyst"}

func TestDataAsOfFollowsEveryLoad(t *testing.T) {
	for loaded, hour := range map[string]int{"TIMESTAMP(6)": 2, "DATE": 0, "VARCHAR": 2, "TIMESTAMP(6) WITH TIME ZONE": 2} {
		t.Run(loaded, func(t *testing.T) {
			s := newLiveServer(t)
			s.load(batchesSQL)
			s.loadBatches(1, loaded)
			p := s.serve("", salesFiles)
			for _, batches := range []int{1, 2, 3, 2, 0, 1} {
				s.loadBatches(batches, loaded)
				for halves, who := range map[int]access.Principal{1: emea, 2: analyst} {
					want := fmt.Sprintf("%d as of 2026-03-%02d %02d:00:00", 2*halves*batches, batches+halves, hour)
					if batches == 0 {
						want = "0 as of nothing"
					}
					got, notes := countSales(t, p, who, "2026-03")
					end := batches
					if batches < 3 { // too few days to be a daily table, so it is complete up to the day of its load
						end += halves - 1
					}
					if got != want || batches > 0 && !strings.Contains(fmt.Sprint(notes), fmt.Sprintf("ends on 2026-03-%02d", end)) {
						t.Errorf("%s, %d batches: got %s %q, want %s", who.Role, batches, got, notes, want)
					}
				}
			}
		})
	}
}

func TestNotesFollowATableThatIsRebuiltShorter(t *testing.T) {
	s := newLiveServer(t)
	s.load(batchesSQL)
	s.loadBatches(3, "DATE")
	p := s.serve("", salesFiles)
	countSales(t, p, analyst, "2026-03")
	s.administer("CREATE OR REPLACE VIEW shop.sales AS SELECT id, region, CAST(sold - INTERVAL '1' DAY AS DATE) AS sold, " +
		"DATE '2026-04-01' AS loaded FROM shop.batches")
	if got, notes := countSales(t, p, analyst, "2026-03"); got != "8 as of 2026-04-01 00:00:00" || !strings.Contains(fmt.Sprint(notes), "ends on 2026-03-02") {
		t.Errorf("got %s %q", got, notes)
	}
}

func TestAnAnswerIsKeptForItsLifetimeWithItsOwnDataAsOf(t *testing.T) {
	const first, second = "4 as of 2026-03-03 02:00:00", "8 as of 2026-03-04 02:00:00"
	for setting, again := range map[string]string{"cache_seconds = 3600": first, "cache_seconds = 1": second} {
		t.Run(setting, func(t *testing.T) {
			s := newLiveServer(t)
			s.load(batchesSQL)
			s.loadBatches(1, "TIMESTAMP")
			p := s.serve(setting, salesFiles)
			expect := func(dates, want string) {
				t.Helper()
				if got, _ := countSales(t, p, analyst, dates); got != want {
					t.Errorf("%s: got %s, want %s", dates, got, want)
				}
			}
			expect("2026-03", first)
			s.loadBatches(2, "TIMESTAMP")
			expect("2026", second)
			time.Sleep(1100 * time.Millisecond)
			expect("2026-03", again)
		})
	}
}

// Such a commit changes neither end of PostgreSQL's snapshot.
func TestDataAsOfFollowsALoadThatCommitsBetweenOthers(t *testing.T) {
	s := newLiveServer(t, "postgres")
	s.load(batchesSQL)
	s.administer("CREATE TABLE shop.sales AS SELECT id, region, sold, loaded FROM shop.batches WHERE batch = 1")
	p := s.serve("", salesFiles)
	var commits []func() error
	for batch := 3; batch > 1; batch-- {
		load, err := s.admin.BeginTx(t.Context(), nil)
		must(t, err)
		_, err = load.Exec("INSERT INTO shop.sales SELECT id, region, sold, loaded FROM shop.batches WHERE batch = $1", batch)
		must(t, err)
		commits = append(commits, load.Commit)
	}
	s.exec("CREATE TABLE shop.other ()")
	before, _ := countSales(t, p, analyst, "2026")
	must(t, commits[1]())
	if after, _ := countSales(t, p, analyst, "2026"); before != "4 as of 2026-03-03 02:00:00" || after != "8 as of 2026-03-04 02:00:00" {
		t.Errorf("got %s, and then %s", before, after)
	}
}

func TestDataAsOfFollowsAForeignTable(t *testing.T) {
	s := newLiveServer(t, "postgres")
	file, err := os.CreateTemp("", "sales")
	must(t, err)
	defer os.Remove(file.Name())
	defer file.Close()
	must(t, file.Chmod(0o644))
	s.administer("CREATE SCHEMA shop")
	s.exec(fmt.Sprintf(`CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
		CREATE FOREIGN TABLE shop.sales (id INTEGER, region TEXT, sold DATE, loaded TIMESTAMP) SERVER files OPTIONS (filename '%s', format 'csv');
		GRANT SELECT ON shop.sales TO %s`, file.Name(), s.texts("SELECT current_database()")[0][0]))
	p := s.serve("", salesFiles)
	for day := 1; day <= 3; day++ {
		_, err := fmt.Fprintf(file, "%d,EMEA,2026-03-01,2026-03-%02[1]d 02:00\n", day)
		must(t, err)
		if got, _ := countSales(t, p, analyst, "2026"); got != fmt.Sprintf("%d as of 2026-03-%02[1]d 02:00:00", day) {
			t.Errorf("day %d: got %s", day, got)
		}
	}
}

// manySales takes a count and a type of time, and makes 1,000 sales a day from 2025-01-01, each loaded a day later.
const manySales = `SELECT i AS id, 'EMEA' AS region, CAST(DATE '2025-01-01' + i / 1000 AS %[2]s) AS sold,
	CAST(DATE '2025-01-02' + i / 1000 AS %[2]s) AS loaded FROM generate_series(0, %[1]d - 1) AS i`

func TestRequestsForADayDoNotScanTheTable(t *testing.T) {
	const rows, requests = 120_000, 60
	for _, c := range []struct {
		time             string
		written, rebuilt bool
	}{{"DATE", false, false}, {"DATE", true, false}, {"TIMESTAMP", true, false}, {"TIMESTAMPTZ", true, false}, {"TIMESTAMPTZ", true, true}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			s := newLiveServer(t, "postgres")
			s.administer("CREATE SCHEMA shop; CREATE TABLE shop.sales AS "+manySales+"; CREATE INDEX ON shop.sales (sold); ANALYZE shop.sales", rows, c.time)
			if c.written {
				s.administer("CREATE INDEX ON shop.sales (loaded)")
			}
			p, want := s.serve("", salesFiles), "1000 as of 2025-05-01 00:00:00"
			for i := range requests {
				if c.rebuilt && i == 1 {
					s.administer("UPDATE shop.sales SET loaded = '2025-06-01'; VACUUM ANALYZE shop.sales")
					want = "1000 as of 2025-06-01 00:00:00"
				}
				if c.written {
					s.exec("SELECT pg_current_xact_id()")
				}
				if got, _ := countSales(t, p, emea, fmt.Sprintf("2025-02-%02d", i%28+1)); got != want {
					t.Fatal(got)
				}
			}
			must(t, p.Close())
			s.awaitRows(0, "SELECT usename FROM pg_stat_activity WHERE application_name = 'cairn' AND datname = current_database()") // each reports as it ends
			read, err := strconv.Atoi(s.texts("SELECT CAST(seq_tup_read + idx_tup_fetch AS TEXT) FROM pg_stat_user_tables WHERE relname = 'sales'")[0][0])
			if err != nil || read < rows || read > rows*requests/3 { // the server's own upkeep is a write too
				t.Errorf("%d rows were read: %v", read, err)
			}
		})
	}
}

func TestDataAsOfFollowsATableThatWasLoadedInOneGo(t *testing.T) {
	s := newLiveServer(t)
	s.load("CREATE SCHEMA shop; CREATE TABLE shop.ids AS SELECT i AS id FROM range(130000) AS t(i)")
	const view = `CREATE OR REPLACE VIEW shop.sales AS SELECT id, 'EMEA' AS region, DATE '2026-03-01' AS sold,
		CASE WHEN id < 120000 THEN DATE '2026-04-%02d' ELSE DATE '2026-05-01' END AS loaded FROM shop.ids WHERE id < %d`
	s.administer(view, 2, 120_000)
	p := s.serve("", salesFiles)
	for _, step := range []struct {
		day, rows int
		asOf      string
	}{{2, 120_000, "04-02"}, {2, 110_000, "04-02"}, {3, 120_000, "04-03"}, {1, 120_000, "04-01"}, {1, 130_000, "05-01"}, {1, 120_000, "04-01"}} {
		s.administer(view, step.day, step.rows)
		if got, notes := countSales(t, p, analyst, "2026"); got != fmt.Sprintf("%d as of 2026-%s 00:00:00", step.rows, step.asOf) {
			t.Errorf("%v: got %s %q", step, got, notes)
		}
	}
}

func TestAHugeSlowTableIsNotCheckedOnEveryRequestAndTheAnswerSaysSo(t *testing.T) {
	s := newLiveServer(t, "postgres")
	const view = "CREATE OR REPLACE VIEW shop.sales AS " + manySales + " WHERE (SELECT pg_sleep(%[3]v)) IS NOT NULL"
	s.administer("CREATE SCHEMA shop;"+view, 101_000, "DATE", 0)
	p := s.serve("", salesFiles)
	for _, step := range []struct {
		rows    int
		seconds float64
		want    string
		lags    bool
	}{
		{101_000, 0, "101000 as of 2025-04-12 00:00:00", false},
		{102_000, 0, "102000 as of 2025-04-13 00:00:00", false},
		{103_000, 1.1, "103000 as of 2025-04-14 00:00:00", false},
		{104_000, 0, "104000 as of 2025-04-14 00:00:00", true},
	} {
		s.administer(view, step.rows, "DATE", step.seconds)
		got, notes := countSales(t, p, analyst, "2025")
		if lags := slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, "data_as_of") }); got != step.want || lags != step.lags {
			t.Errorf("got %s %q, want %s", got, notes, step.want)
		}
	}
}
