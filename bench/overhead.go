package main

import (
	"bufio"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	_ "github.com/duckdb/duckdb-go/v2" // the same engine as in the binary

	"cairn/internal/sqlgen"
)

// idleDuckDB is a process that only holds a database open, and runs the line that it is sent.
func idleDuckDB(path string) {
	db := must(sql.Open("duckdb", path+"?access_mode=read_only"))
	defer db.Close()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(countRows(db, lines.Text()))
	}
}

func countRows(db *sql.DB, query string) (count int) {
	rows := must(db.Query(query))
	defer rows.Close()
	for rows.Next() {
		count++
	}
	check(rows.Err())
	return count
}

func (b *bench) runOverhead() {
	for _, orders := range sizes(b.orders, 15_000, 1_000_000) {
		b.overhead(b.shop(orders))
	}
}

func (b *bench) overhead(s *shop) {
	path := filepath.Join(b.folder(), "straight.duckdb")
	db := must(sql.Open("duckdb", path))
	must(db.Exec("CREATE SCHEMA shop"))
	for _, file := range must(filepath.Glob(filepath.Join(s.dir, "data", "shop", "*.parquet"))) {
		must(db.Exec(fmt.Sprintf("CREATE TABLE shop.%s AS FROM %s", strings.TrimSuffix(filepath.Base(file), ".parquet"), sqlgen.DuckDB.Literal(file))))
	}
	check(db.Close())
	t := newTable(fmt.Sprintf("%d orders, analyst", s.orders), "", "Cairn", "DuckDB alone", "Cairn adds", "target")
	start, _ := b.timeStart(func() *exec.Cmd { return s.serve(analyst) }, b.question(shapes[0], 0).forCairn())
	t.add("exec to tools/list", ms(start.listed))
	t.add("exec to first answer", ms(start.answered))

	cairn := b.connect(s.serve(analyst))
	defer cairn.stop()
	idle := b.pipe(exec.Command(must(os.Executable()), "-idle-duckdb", path))
	defer idle.stop()
	idle.send(strings.Join(strings.Fields(cairn.send(b.question(shapes[0], 0).forCairn()).answer().Provenance.SQL), " "))
	cairn.settle()
	ours, theirs := cairn.residentMB(), idle.residentMB()
	t.add("idle memory, after one query", mb(ours), mb(theirs), mb(ours-theirs), target("< 60 MB", ours-theirs < 60))
	t.add("list_metrics", ms(cairn.repeat(toolCall("list_metrics", "{}"), 10*b.requests)))

	db = must(sql.Open("duckdb", path+"?access_mode=read_only"))
	defer db.Close()
	for _, shape := range shapes {
		b.warm(cairn, shape, question.forCairn)
		ours, answers := b.ask(cairn, shape, question.forCairn)
		cairn.settle()
		var straight times
		for _, a := range answers {
			began := time.Now()
			count := countRows(db, a.Provenance.SQL)
			straight = append(straight, time.Since(began))
			if count != len(a.Rows) {
				check(fmt.Errorf("the SQL of %s gives %d rows, and its answer has %d", shape.name, count, len(a.Rows)))
			}
		}
		added := ours - straight.median()
		t.add(shape.name, ms(ours), ms(straight.median()), ms(added), target("< 1 ms", added < time.Millisecond))
	}
	t.print()
}

func (b *bench) runFeatures() {
	for _, orders := range sizes(b.orders, 1_000_000) {
		b.features(b.shop(orders))
	}
}

func (b *bench) features(s *shop) {
	t := newTable(fmt.Sprintf("%d orders: new requests", s.orders), "", "first", "p50", "rows", "first/plain", "p50/plain", "target")
	// measure gives each shape a process of its own, so that its first request is one.
	measure := func(r role, name, request string) (cells []string, first, median time.Duration) {
		cairn, shape := b.connect(s.serve(r)), shape{name, request}
		defer cairn.stop()
		cairn.settle()
		first = cairn.send(b.question(shape, warmUps+b.requests).forCairn()).took
		b.warm(cairn, shape, question.forCairn)
		median, answers := b.ask(cairn, shape, question.forCairn)
		return []string{name, ms(first), ms(median), fmt.Sprint(len(answers[0].Rows))}, first, median
	}
	const monthly = `"metrics":[%q],"group_by":["metric_time__month","order__region"]`
	cells, plainFirst, plain := measure(analyst, "plain, by month and region", fmt.Sprintf(monthly, "net_revenue"))
	t.add(cells...)
	for _, suffix := range []string{"__prior_period", "__prior_year", "__change_pop", "__growth_yoy", "__share"} {
		cells, first, median := measure(analyst, suffix, fmt.Sprintf(monthly, "net_revenue"+suffix))
		t.add(append(cells, factor(ratio(first, plainFirst)), factor(ratio(median, plain)), atMost(2, ratio(median, plain)))...)
	}
	for _, c := range []struct {
		role
		shape
	}{
		{analyst, shape{"cumulative", `"metrics":["trailing_30_day_revenue"],"group_by":["metric_time__month"]`}},
		{analyst, shape{"conversion", `"metrics":["signup_conversion_rate"],"group_by":["metric_time__month"]`}},
		{marketing, shape{"suppressed", fmt.Sprintf(monthly, "net_revenue")}},
		{analyst, shape{"a long reply", `"metrics":["net_revenue"],"group_by":["metric_time__day","order__country"],"limit":1000`}},
	} {
		cells, _, _ := measure(c.role, c.shape.name, c.request)
		t.add(cells...)
	}
	cairn := b.connect(s.serve(analyst))
	describe := toolCall("describe_metric", `{"metric":"net_revenue"}`)
	defer cairn.stop()
	cairn.settle()
	t.add("describe_metric", ms(cairn.send(describe).took), ms(cairn.repeat(describe, b.requests)))
	t.print()
}
