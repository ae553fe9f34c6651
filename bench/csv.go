package main

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"cairn/internal/sqlgen"
)

const (
	csvRows = `SELECT i AS order_id, DATE '2024-01-01' + (hash(i) %% 900)::INT AS order_date, TIMESTAMP '2024-01-01' + to_seconds(i) AS paid_at,
		hash(i, 1) %% 100000 AS customer_id, ['EMEA', 'AMER', 'APAC'][1 + i %% 3] AS region, 'Trail product ' || hash(i, 2) %% 5000 AS product,
		1 + i %% 7 AS quantity, (hash(i, 3) %% 100000 / 100)::DECIMAL(9, 2) AS amount, ['shipped', 'delivered', 'cancelled'][1 + i %% 3] AS status
		FROM range(%d) AS t(i)`
	csvRowsPerMB = 11_500
)

// runCSV writes the project with cairn init, and then times a first start with an empty state folder.
func (b *bench) runCSV() {
	p := b.newWorkspace(b.folder())
	defer os.RemoveAll(p.dir)
	path := filepath.Join(p.dir, "sales.csv")
	db := must(sql.Open("duckdb", filepath.Join(p.state, "alone.duckdb")))
	defer db.Close()
	must(db.Exec(fmt.Sprintf("COPY (%s) TO %s", fmt.Sprintf(csvRows, b.csvMB*csvRowsPerMB), sqlgen.DuckDB.Literal(path))))

	began := time.Now()
	must(db.Exec(fmt.Sprintf("CREATE TABLE sales AS FROM read_csv(%s); CHECKPOINT", sqlgen.DuckDB.Literal(path))))
	alone := time.Since(began)
	var want float64
	check(db.QueryRow("SELECT sum(amount::DECIMAL(18, 2))::DOUBLE FROM sales").Scan(&want))

	began = time.Now()
	output(p.command("init", "sales.csv"))
	initialised := time.Since(began)
	cairn := b.connect(b.newWorkspace(p.dir).serve(analyst))
	defer cairn.stop()
	r := cairn.call("query_metric", `{"metrics":["total_amount"]}`)
	answered := time.Since(cairn.began)
	agree("total_amount", r.answer().Rows, [][]any{{want}})

	t := newTable(fmt.Sprintf("A CSV file of %d MB", must(os.Stat(path)).Size()/1e6), "", "Cairn", "DuckDB alone", "ratio", "target")
	t.add("cairn init", ms(initialised))
	t.add("exec to first answer", ms(answered), ms(alone), factor(ratio(answered, alone)), atMost(2, ratio(answered, alone)))
	t.add("peak memory", mb(cairn.peakMB()), "", "", target("< 2048 MB", cairn.peakMB() < 2048))
	t.print()
}
