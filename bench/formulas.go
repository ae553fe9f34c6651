package main

import (
	"database/sql"
	"encoding/json/v2"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"cairn/internal/sqlgen"
)

// analystRequest is a line of requests.jsonl: the arguments of query_metric, and SQL that gives the same rows.
type analystRequest struct {
	ID      string         `json:"id"`
	Request map[string]any `json:"request"`
	SQL     string         `json:"sql"`
}

// withExtraRows asks for more rows than the request does, so that no cache has the answer.
func (r analystRequest) withExtraRows(extra int) string {
	request := maps.Clone(r.Request)
	if limit, ok := request["limit"].(float64); ok {
		request["limit"] = int(limit) + extra
	} else {
		request["limit"] = 500 + extra
	}
	return string(must(json.Marshal(request, json.Deterministic(true))))
}

// tpch copies the project, and gives it generated data. The database has the same rows as DuckDB's own tables.
func (b *bench) tpch() (workspace, *sql.DB) {
	w := b.newWorkspace(b.folder())
	check(os.CopyFS(w.dir, os.DirFS(b.analyst)))
	write(w.dir, "cairn.toml", w.settings()+noRateLimit)
	data := filepath.Join(w.dir, "data")
	check(os.RemoveAll(data))
	check(os.Mkdir(data, 0o700))
	db := must(sql.Open("duckdb", filepath.Join(b.folder(), "tpch.duckdb")+"?autoinstall_known_extensions=false"))
	must(db.Exec(fmt.Sprintf("CALL dbgen(sf = %g); CHECKPOINT", b.scale)))
	for table := range strings.FieldsSeq("customer lineitem nation orders part partsupp region supplier") {
		must(db.Exec("COPY " + table + " TO " + sqlgen.DuckDB.Literal(filepath.Join(data, table+".parquet"))))
	}
	output(w.command("call", "list_metrics", "--role", analyst.name)) // builds the role's database
	return w, db
}

func (b *bench) runFormulas() {
	if b.analyst == "" {
		fmt.Println("Skipped: -analyst names no folder.")
		return
	}
	w, db := b.tpch()
	defer db.Close()
	cairn := b.connect(w.serve(analyst))
	defer cairn.stop()
	t := newTable(fmt.Sprintf("TPC-H at scale %g", b.scale), "", "Cairn, first", "Cairn", "its own SQL", "Cairn/SQL", "target")
	var ratios []float64
	var differing []string
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(w.dir, "requests.jsonl"))))) {
		var r analystRequest
		check(json.Unmarshal([]byte(line), &r))
		first := cairn.call("query_metric", r.withExtraRows(0))
		if ours, theirs := first.answer().Rows, readRows(db, r.SQL); len(ours) < 500 && !sameTotals(ours, theirs) {
			differing = append(differing, r.ID)
		}
		var ours, theirs times
		for trial := range b.trials {
			again := cairn.call("query_metric", r.withExtraRows(1+trial))
			again.answer()
			began := time.Now()
			countRows(db, r.SQL)
			ours, theirs = append(ours, again.took), append(theirs, time.Since(began))
		}
		slower := ratio(ours.median(), theirs.median())
		ratios = append(ratios, slower)
		t.add(r.ID, ms(first.took), ms(ours.median()), ms(theirs.median()), factor(slower), atMost(2, slower))
	}
	t.add("geometric mean", "", "", "", factor(geometricMean(ratios)), atMost(1, geometricMean(ratios)))
	t.add("worst", "", "", "", factor(slices.Max(ratios)), atMost(2, slices.Max(ratios)))
	t.print()
	if differing != nil {
		check(fmt.Errorf("the answers to %s differ from their SQL", strings.Join(differing, ", ")))
	}
}

func readRows(db *sql.DB, query string) (all [][]any) {
	rows := must(db.Query(query))
	defer rows.Close()
	for rows.Next() {
		cells := make([]any, len(must(rows.Columns())))
		targets := make([]any, len(cells))
		for i := range cells {
			targets[i] = &cells[i]
		}
		check(rows.Scan(targets...))
		all = append(all, cells)
	}
	check(rows.Err())
	return all
}

// sameTotals reports whether two answers have as many rows, and numbers that add up alike.
func sameTotals(ours, theirs [][]any) bool {
	total := func(rows [][]any) (sum float64) {
		for _, cell := range slices.Concat(rows...) {
			number, _ := strconv.ParseFloat(fmt.Sprint(cell), 64) // any other cell adds 0
			sum += math.Abs(number)
		}
		return sum
	}
	return len(ours) == len(theirs) && math.Abs(total(ours)-total(theirs)) <= 1e-9*total(theirs)
}
