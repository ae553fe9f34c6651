package table

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

var benchRows = flag.Int("rows", 1_000_000, "rows of the benchmark's CSV file; 11600000 make 1 GB")

// BenchmarkLoad reports Load's time as a multiple of DuckDB's own read_csv, each into a database file.
func BenchmarkLoad(b *testing.B) {
	for name, options := range map[string]string{"clean": "", "european": ", DELIMITER ';', DATEFORMAT '%d.%m.%Y'"} {
		b.Run(name, func(b *testing.B) {
			dir := b.TempDir()
			path := filepath.Join(dir, "sales.csv")
			conn := must(database().Conn(b.Context()))
			defer conn.Close()
			run := func(format string, args ...any) { must(conn.ExecContext(b.Context(), fmt.Sprintf(format, args...))) }
			run(`SET memory_limit = '1GB'; COPY (SELECT i AS order_id, DATE '2024-01-01' + CAST(hash(i) %% 900 AS INT) AS order_date,
				TIMESTAMP '2024-01-01' + to_seconds(i) AS paid_at, hash(i, 1) %% 100000 AS customer_id, ['EMEA', 'AMER', 'APAC'][1 + i %% 3] AS region,
				'Trail product ' || hash(i, 2) %% 5000 AS product, 1 + i %% 7 AS quantity, CAST(hash(i, 3) %% 100000 / 100 AS DECIMAL(9, 2)) AS amount,
				['shipped', 'delivered', 'cancelled'][1 + i %% 3] AS status FROM range(%d) t(i)) TO %s (HEADER%s)`, *benchRows, sqlgen.DuckDB.Literal(path), options)
			run("ATTACH %s AS bench; USE bench", sqlgen.DuckDB.Literal(filepath.Join(dir, "bench.duckdb")))
			defer run("USE memory; DETACH bench")
			b.SetBytes(must(os.Stat(path)).Size())
			var alone time.Duration
			for b.Loop() {
				must(0, Load(b.Context(), conn, path, schema.Name{Table: "ours"}, Options{TempDir: dir}))
				b.StopTimer()
				start := time.Now()
				run("CREATE TABLE theirs AS FROM read_csv(%s)", sqlgen.DuckDB.Literal(path))
				alone += time.Since(start)
				run("DROP TABLE ours; DROP TABLE theirs")
				b.StartTimer()
			}
			b.ReportMetric(b.Elapsed().Seconds()/alone.Seconds(), "x-duckdb")
		})
	}
}
