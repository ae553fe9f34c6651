package demo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/metrics/dbt"
	"cairn/internal/problem"
	"cairn/internal/warehouse/local"
)

func write(t testing.TB, o Options) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "ana's shop")
	if err := Write(t.Context(), dir, o); err != nil {
		t.Fatal(err)
	}
	return dir
}

// reader answers single-value queries over a shop's files.
func reader(t *testing.T, dir string) func(string) string {
	db, err := local.Memory()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	files, _ := filepath.Glob(filepath.Join(dir, "data", "shop", "*.parquet"))
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".parquet")
		if _, err := db.Exec(fmt.Sprintf("CREATE TABLE %s AS FROM read_parquet(?)", name), file); err != nil {
			t.Fatal(err)
		}
	}
	return func(query string) (value string) {
		if err := db.QueryRow("SELECT (" + query + ")::VARCHAR").Scan(&value); err != nil {
			t.Fatal(query, err)
		}
		return value
	}
}

func TestTheShopHangsTogether(t *testing.T) {
	dir := write(t, Options{})
	if _, err := dbt.Load(filepath.Join(dir, "models"), nil); err != nil {
		t.Error(err)
	}
	value := reader(t, dir)
	for query, want := range map[string]string{
		"SELECT [count(*), count(DISTINCT order_id), count(DISTINCT region), count(DISTINCT country)] FROM orders":                                                           "[15000, 15000, 3, 10]",
		"SELECT [min(order_date), max(order_date)] FROM orders":                                                                                                              "[2024-02-01, 2026-06-30]",
		"SELECT typeof(any_value(net_amount)) FROM orders":                                                                                                                   "DECIMAL(12,2)",
		"SELECT count(*) FROM orders ANTI JOIN customers USING (customer_id, region, country)":                                                                               "0",
		"SELECT count(*) - count(DISTINCT customer_id) FROM customers":                                                                                                       "0",
		"SELECT count(*) FROM orders JOIN customers USING (customer_id) WHERE order_date < signup_date":                                                                      "0",
		"SELECT count(*) FROM orders ANTI JOIN (SELECT order_id, sum(net_amount) AS net_amount FROM order_lines GROUP BY 1) USING (order_id, net_amount)":                    "0",
		"SELECT count(*) FROM order_lines WHERE net_amount <> quantity * unit_price - discount":                                                                              "0",
		"SELECT count(*) FROM orders JOIN (SELECT order_id, sum(amount) AS paid FROM refunds GROUP BY 1) USING (order_id) WHERE paid > gross_amount OR status = 'cancelled'": "0",
		"SELECT count(*) FROM (FROM orders QUALIFY is_first_order <> (order_id = min(order_id) OVER (PARTITION BY customer_id)))":                                            "0",
		"SELECT count(*) FROM (FROM orders QUALIFY order_date < lag(order_date) OVER (ORDER BY rowid))":                                                                      "0",
		"SELECT count(*) > count(DISTINCT order_id) AND count(reason) < count(*) FROM refunds":                                                                               "true",
		"SELECT count(*) FILTER (order_date BETWEEN '2025-06-01' AND '2025-06-30') > 1.5 * count(*) FILTER (order_date BETWEEN '2025-01-01' AND '2025-01-31') FROM orders":   "true",
		"SELECT list(fiscal_quarter ORDER BY date_day) FROM calendar WHERE date_day IN ('2025-01-31', '2025-02-01', '2025-05-01')":                                           "[2025-Q4, 2026-Q1, 2026-Q2]",
	} {
		if got := value(query); got != want {
			t.Errorf("%s\ngot %s, want %s", query, got, want)
		}
	}
}

func TestTheSeedDecidesTheRows(t *testing.T) {
	digest := func(seed int64) string {
		return reader(t, write(t, Options{Orders: 500, Seed: seed}))(
			"[(SELECT sum(hash(t)) FROM orders t), (SELECT sum(hash(t)) FROM order_lines t), (SELECT sum(hash(t)) FROM refunds t), (SELECT sum(hash(t)) FROM customers t)]")
	}
	if a, b, other := digest(7), digest(7), digest(-8); a != b || a == other {
		t.Errorf("seed 7 gave %s and %s, and seed -8 gave %s", a, b, other)
	}
}

func TestOneOrderIsAShop(t *testing.T) {
	if got := reader(t, write(t, Options{Orders: 1}))("SELECT count(*) FROM orders JOIN customers USING (customer_id)"); got != "1" {
		t.Errorf("got %s orders", got)
	}
}

func TestARefusalChangesNothing(t *testing.T) {
	dir := t.TempDir()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if Write(cancelled, dir, Options{}) == nil || !problem.Is(Write(t.Context(), dir, Options{Orders: -1})) {
		t.Error("a cancelled run or a negative size was accepted")
	}
	own := filepath.Join(dir, "roles.toml")
	if err := os.WriteFile(own, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Write(t.Context(), dir, Options{}); err == nil || !strings.Contains(err.Error(), "already holds roles.toml") {
		t.Errorf("got %v", err)
	}
	entries, _ := os.ReadDir(dir)
	if text, _ := os.ReadFile(own); string(text) != "mine" || len(entries) != 1 || IsIn(dir) {
		t.Errorf("the folder now holds %v, and roles.toml says %q", entries, text)
	}
}

func BenchmarkWrite(b *testing.B) {
	for _, orders := range []int{DefaultOrders, 1_000_000} {
		b.Run(fmt.Sprint(orders), func(b *testing.B) {
			for b.Loop() {
				write(b, Options{Orders: orders})
			}
		})
	}
}
