package scaffold

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"cairn/internal/project"
)

// BenchmarkInit sets up and checks a million order lines, as cairn init does. It reports that time as a multiple of
// the time to read and check them afresh.
func BenchmarkInit(b *testing.B) {
	var text strings.Builder
	text.WriteString("order_id,order_date,region,sku,quantity,unit_price,order_total\n")
	for i := range 1_000_000 {
		order := i / 2
		fmt.Fprintf(&text, "%d,2026-%02d-%02d,R%d,S%d,%d,%d.50,%d.25\n", order, 1+order%12, 1+order%28, order%5, i%5000, 1+i%4, i%90, order%700)
	}
	check := func() {
		p := must(project.Open(".", project.Options{Log: slog.New(slog.DiscardHandler)}))
		defer p.Close()
		must(p.Check(b.Context()))
	}
	var reading time.Duration
	for b.Loop() {
		b.StopTimer()
		b.Setenv("CAIRN_STATE_DIR", b.TempDir())
		b.Chdir(b.TempDir())
		must(0, os.WriteFile("orders.csv", []byte(text.String()), 0o600))
		b.StartTimer()
		must(Write(b.Context(), ".", Options{Sources: []string{"orders.csv"}, Log: slog.Default()}))
		check()
		b.StopTimer()
		b.Setenv("CAIRN_STATE_DIR", b.TempDir())
		start := time.Now()
		check()
		reading += time.Since(start)
		b.StartTimer()
	}
	b.ReportMetric(b.Elapsed().Seconds()/reading.Seconds(), "x-reading")
}
