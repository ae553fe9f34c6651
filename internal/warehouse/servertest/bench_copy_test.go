//go:build linux

package servertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

const factModel = `models:
  - name: sales
    semantic_model: true
    agg_time_dimension: sold
    columns:
      - { name: id, entity: { name: sale, type: primary } }
      - { name: customer, entity: foreign }
      - { name: sold, dimension: time, granularity: day }
      - { name: region, dimension: categorical }
      - { name: is_gift, dimension: categorical }
    metrics: [{ name: revenue, agg: sum, expr: amount }]`

// BenchmarkCopy runs cairn refresh on 10,000,000 rows of seven columns, all in use, and in turn psql's COPY of them to a file.
func BenchmarkCopy(b *testing.B) {
	s, binary := newServer(b, "postgres"), buildCairn(b)
	s.administer(`CREATE SCHEMA shop; CREATE UNLOGGED TABLE shop.sales AS SELECT i::bigint AS id, i %% 99991 AS customer,
		DATE '2023-01-01' + i / 10000 AS sold, (ARRAY['EMEA', 'APAC', 'Americas'])[i %% 3 + 1] AS region, i %% 7 = 0 AS is_gift,
		(i %% 100003 / 100.0)::numeric(12, 2) AS amount, TIMESTAMP '2023-01-01' + i * INTERVAL '9 s' AS loaded
		FROM generate_series(1, 10000000) AS i; VACUUM ANALYZE shop.sales`)
	defer func(was bool) { isCopied = was }(isCopied)
	isCopied = true
	dir := s.write("", map[string]string{"roles.toml": "tables = ['shop.sales']\n[roles.analyst]", "sales.yml": factModel})
	var cairn, copying []time.Duration
	var peakKB int64
	for b.Loop() {
		began := time.Now()
		psql(b, s.url, `\copy shop.sales TO '`+filepath.Join(b.TempDir(), "rows")+`'`)
		between := time.Now()
		refresh := exec.Command(binary, "refresh", "--project", dir)
		refresh.Env = append(os.Environ(), "CAIRN_STATE_DIR="+b.TempDir())
		if output, err := refresh.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, output)
		}
		copying, cairn = append(copying, between.Sub(began)), append(cairn, time.Since(between))
		peakKB = max(peakKB, refresh.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(cairn), "ms-cairn")
	b.ReportMetric(median(copying), "ms-psql")
	b.ReportMetric(float64(peakKB)/1024, "MB-peak")
}
