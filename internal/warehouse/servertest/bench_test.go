package servertest

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"cairn/internal/access"
	"cairn/internal/schema"
)

// A shape's request takes a day of the month, so that no two are the same, and its SQL takes the same.
type shape struct{ name, request, sql string }

var shapes = []shape{
	{
		"one day",
		`{"metrics": ["net_revenue"], "filters": {"metric_time": "2026-03-%02d"}}`,
		`SELECT sum(net_amount) FROM shop.orders WHERE status <> 'cancelled' AND order_date = DATE '2026-03-%02d'`,
	},
	{
		"by month",
		`{"metrics": ["net_revenue"], "group_by": ["metric_time__month"], "filters": {"metric_time": {"gte": "2026-01-%02d"}}}`,
		`SELECT date_trunc('month', CAST(order_date AS TIMESTAMP)), sum(net_amount) FROM shop.orders
			WHERE status <> 'cancelled' AND order_date >= DATE '2026-01-%02d' GROUP BY 1 ORDER BY 1`,
	},
	{
		"by one dimension",
		`{"metrics": ["net_revenue"], "group_by": ["order__country"], "filters": {"metric_time": {"gte": "2025-01-%02d"}}}`,
		`SELECT country, sum(net_amount) FROM shop.orders WHERE status <> 'cancelled' AND order_date >= DATE '2025-01-%02d' GROUP BY 1 ORDER BY 1`,
	},
	{
		"through a join",
		`{"metrics": ["net_revenue"], "group_by": ["customer__segment"], "filters": {"metric_time": {"gte": "2026-01-%02d"}}}`,
		`SELECT segment, sum(net_amount) FROM shop.orders o LEFT JOIN shop.customers c USING (customer_id)
			WHERE status <> 'cancelled' AND order_date >= DATE '2026-01-%02d' GROUP BY 1 ORDER BY 1`,
	},
	{
		"lines of filtered orders",
		`{"metrics": ["line_revenue"], "group_by": ["product__category"], "filters": {"metric_time": {"gte": "2026-01-%02d"}}}`,
		`SELECT category, sum(l.net_amount) FROM shop.order_lines l JOIN shop.orders o USING (order_id) LEFT JOIN shop.products p USING (product_id)
			WHERE status <> 'cancelled' AND l.order_date >= DATE '2026-01-%02d' GROUP BY 1 ORDER BY 1`,
	},
	{
		"ratio of two facts",
		`{"metrics": ["refund_rate"], "group_by": ["order__country"], "filters": {"metric_time": {"gte": "2026-01-%02d"}}}`,
		`SELECT country, refunded / gross FROM (SELECT country, sum(gross_amount) AS gross FROM shop.orders
				WHERE status <> 'cancelled' AND order_date >= DATE '2026-01-%02[1]d' GROUP BY 1) g
			FULL JOIN (SELECT o.country, sum(amount) AS refunded FROM shop.refunds r LEFT JOIN shop.orders o USING (order_id)
				WHERE r.order_date >= DATE '2026-01-%02[1]d' GROUP BY 1) r USING (country) ORDER BY 1`,
	},
	{
		"distinct count",
		`{"metrics": ["buying_customers"], "group_by": ["order__channel"], "filters": {"metric_time": {"gte": "2026-01-%02d"}}}`,
		`SELECT channel, count(DISTINCT customer_id) FROM shop.orders WHERE status <> 'cancelled' AND order_date >= DATE '2026-01-%02d' GROUP BY 1 ORDER BY 1`,
	},
}

// BenchmarkServer sends each request through Cairn, and in turn its hand-written SQL under the same
// login, on the demo at 1,000,000 orders. It reports the two medians.
func BenchmarkServer(b *testing.B) {
	s, dir := newLiveServer(b), writeDemo(b, 1_000_000)
	s.loadProject(dir)
	if engine == "postgres" {
		psql(b, s.url, `CREATE INDEX ON shop.orders (order_date); CREATE INDEX ON shop.order_lines (order_date);
			ALTER TABLE shop.orders ADD PRIMARY KEY (order_id); ALTER TABLE shop.customers ADD PRIMARY KEY (customer_id); ANALYZE`)
	}
	s.apply(s.point(dir))
	p := openProject(b, dir)
	measure := func(name string, who access.Principal, shape shape, before func()) {
		grant, err := p.Grant(who)
		must(b, err)
		state := p.Acquire()
		defer state.Release()
		source, err := state.Version(b.Context())
		must(b, err)
		scope, err := grant.Scope(source.Schema())
		must(b, err)
		db, err := source.Open(b.Context(), scope)
		must(b, err)
		sql := regexp.MustCompile(`shop\.\w+`).ReplaceAllStringFunc(shape.sql, func(name string) string { return db.Relation(schema.ParseName(name)) })
		b.Run(who.Role+"/"+name, func(b *testing.B) {
			var through, straight []time.Duration
			for day := 0; b.Loop(); day++ {
				before()
				began := time.Now()
				if result := call(b, p, who, fmt.Sprintf(shape.request, day%28+1)); result.IsError {
					b.Fatal(result.Text)
				}
				between := time.Now()
				_, err := db.Query(b.Context(), fmt.Sprintf(sql, day%28+1), 0)
				must(b, err)
				db.Close()
				through = append(through, between.Sub(began))
				straight = append(straight, time.Since(between))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(through), "ms-cairn")
			b.ReportMetric(median(straight), "ms-sql")
		})
	}
	for _, who := range []access.Principal{analyst, emea} {
		for _, shape := range shapes {
			measure(shape.name, who, shape, func() {})
		}
	}
	if engine == "postgres" { // after any write, a request looks for newly loaded rows
		write := func() { s.exec("SELECT pg_current_xact_id()") }
		for _, name := range []string{"after a write", "after a write, with an index"} {
			measure(name, analyst, shapes[0], write)
			measure(name, emea, shapes[0], write)
			psql(b, s.url, "CREATE INDEX IF NOT EXISTS loaded ON shop.orders (_loaded_at)")
		}
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}
