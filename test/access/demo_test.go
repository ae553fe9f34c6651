package access

import (
	"encoding/csv"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cairn/internal/demo"
	"cairn/test/harness"
)

const emea = "regional_lead region=EMEA"

// rows runs SQL on a principal's own database, and writes the result as a reply's gist is written.
func (s *shop) rows(who, sql string) (string, error) {
	db, _ := s.database(who)
	result, err := db.Query(s.t.Context(), sql, 0)
	if err != nil {
		return "", err
	}
	return gist(result.Values), nil
}

func TestTheDemoShop(t *testing.T) {
	s := &shop{t: t, dir: t.TempDir()}
	harness.Must(t, demo.Write(t.Context(), s.dir, demo.Options{Orders: 1500}))
	truth := func(sql string) string {
		rows, err := s.rows("analyst", sql)
		harness.Must(t, err)
		return rows
	}
	const (
		revenueByRegion = `{"metrics": ["net_revenue"], "group_by": ["order__region"]}`
		firstEmail      = `{"metrics": [], "group_by": ["customer__email"], "limit": 1}`
		revenueSQL      = "SELECT region, sum(net_amount) FROM shop.orders WHERE status <> 'cancelled' AND %s GROUP BY 1 ORDER BY 1"
	)
	everywhere := truth(fmt.Sprintf(revenueSQL, "TRUE"))
	inEMEA := truth(fmt.Sprintf(revenueSQL, "region = 'EMEA'"))
	expected := map[string]map[string]string{
		"analyst": {revenueByRegion: everywhere, firstEmail: truth("SELECT min(email) FROM shop.customers")},
		"finance": {revenueByRegion: everywhere, firstEmail: "(masked)"},
		"marketing": {
			`{"metrics": ["margin"]}`:                                  forbidden,
			`{"metrics": ["refunds"], "group_by": ["refund__reason"]}`: forbidden,
			`{"metrics": ["net_revenue"], "group_by": ["order"]}`:      "(under 10) (under 10)",
		},
		emea: {
			revenueByRegion: inEMEA, firstEmail: truth("SELECT min(email) FROM shop.customers WHERE region = 'EMEA'"),
			`{"metrics": ["orders"], "filters": {"order__region": "Americas"}}`: forbidden,
			`{"metrics": ["units_sold"]}`: truth(`SELECT sum(quantity) FROM shop.order_lines JOIN shop.orders USING (order_id)
				WHERE region = 'EMEA' AND status <> 'cancelled'`),
		},
		"support": {revenueByRegion: forbidden, `{"metrics": ["orders"]}`: "1500", `{"metrics": ["refund_rate"]}`: forbidden},
		"public":  {revenueByRegion: forbidden, firstEmail: forbidden},
		"partner": {revenueByRegion: forbidden, firstEmail: forbidden},
	}
	for who, cases := range expected {
		t.Run(who, func(t *testing.T) {
			h := s.as(who)
			expect(t, h, cases)
			for _, listed := range regexp.MustCompile(`\\n- (\w+):`).FindAllStringSubmatch(h("list_metrics", `{}`).text, -1) {
				shows(t, h.query(`{"metrics": ["`+listed[1]+`"], "group_by": ["metric_time__year"]}`), `"answered":true`)
			}
		})
	}

	t.Run("a server bound to the wrong principal would be caught", func(t *testing.T) {
		for who, cases := range expected {
			for _, wrong := range []string{"analyst", "finance", "regional_lead region=AMER"} {
				h, caught := s.as(wrong), false
				for arguments, want := range cases {
					caught = caught || !h.query(arguments).is(want)
				}
				if caught != (who != wrong) {
					t.Errorf("as %s, the tests of %s fail: %t", wrong, who, caught)
				}
			}
		}
	})

	t.Run("SQL sent straight to a lead's database finds no other region", func(t *testing.T) {
		for sql, want := range map[string]string{
			"SELECT region FROM shop.orders UNION SELECT region FROM shop.customers UNION SELECT region FROM shop.refunds": "EMEA",
			"SELECT count(*) FROM shop.order_lines": truth("SELECT count(*) FROM shop.order_lines JOIN shop.orders USING (order_id) WHERE region = 'EMEA'"),
			"SELECT count(*) FROM duckdb_tables()":  "6",
		} {
			if got, err := s.rows(emea, sql); got != want {
				t.Errorf("%s: got %s (%v), want %s", sql, got, err, want)
			}
		}
		if got, err := s.rows(emea, "FROM '"+s.dir+"/data/shop/orders.parquet'"); err == nil {
			t.Errorf("the source was read: %.100s", got)
		}
	})

	t.Run("each layer holds alone", func(t *testing.T) {
		for who, cases := range expected {
			expect(t, s.through(modelOnly, who), cases)
		}
		is(t, s.through(databaseOnly, emea).query(revenueByRegion), inEMEA)
		is(t, s.through(databaseOnly, "finance").query(firstEmail), "(masked)")
		is(t, s.through(databaseOnly, "support").query(revenueByRegion), "error: …")
		is(t, s.through(noLayer, emea).query(revenueByRegion), everywhere)
	})
}

func TestALeadsDatabaseHoldsNoOtherLabelOfAnEnum(t *testing.T) {
	s := newShop(t, roles, fewRows+";CREATE TYPE regions AS ENUM ('APAC', 'EMEA'); CREATE OR REPLACE TABLE orders AS SELECT * REPLACE (region::regions AS region) FROM orders")
	got, err := s.rows("lead region=EMEA", `SELECT data_type FROM duckdb_columns() UNION SELECT labels::TEXT FROM duckdb_types()
		UNION SELECT sql FROM duckdb_tables() UNION SELECT stats::TEXT FROM pragma_storage_info('orders') UNION SELECT region::TEXT FROM orders`)
	harness.Must(t, err)
	shows(t, reply{text: got}, "EMEA")
	omits(t, reply{text: got}, apacOnly...)
}

func TestEveryFormatHidesTheSameCells(t *testing.T) {
	s, binary := newShop(t, marketing, crowd), harness.Build(t)
	s.write("models/saved.yml", `saved_queries: [{ name: one_buyer, query_params: { metrics: [revenue], where: ["{{ Entity('customer') }} = 4711"] } }]`)
	printed := func(format string, more ...string) string {
		out, _ := exec.Command(binary, slices.Concat([]string{"query", "--project", s.dir, "--role", "marketing", "--format", format,
			"--metrics", "revenue,returns", "--group-by", "order__region"}, more)...).CombinedOutput()
		return string(out)
	}
	const want = "EMEA 1000 (under 10); (under 10) (under 10) (under 10)"
	served := s.as("marketing").query(`{"metrics": ["revenue", "returns"], "group_by": ["order__region"]}`)
	is(t, served, want)
	is(t, reply{text: `{"answer":` + printed("json") + `}`}, want)
	records, err := csv.NewReader(strings.NewReader(printed("csv"))).ReadAll()
	harness.Must(t, err)
	if gist(records[1:]) != want {
		t.Errorf("CSV: %q", records)
	}
	table := reply{text: printed("table")}
	omits(t, table, "AMER", "APAC", "800")
	if strings.Count(table.text, "(under 10)") != 4 {
		t.Errorf("table:\n%s", table.text)
	}
	shows(t, reply{text: printed("table", "--where", "{{ Dimension('order__region') }} = 'APAC'")}, "forbidden")
	saved := reply{text: printed("table", "--saved-query", "one_buyer")}
	shows(t, saved, "forbidden")
	omits(t, saved, "4711")
}
