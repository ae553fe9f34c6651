package access

import (
	"fmt"
	"strings"
	"testing"
)

const marketing = everyTable + "[roles.marketing]\nminimum_group_size = 10\nexact = true\n"

// 50 people in EMEA, 40 in AMER and 3 in APAC each order once for 10, in January and again in February.
// One of them returns an order. 20 people in EMEA and 4 in AMER get a refund of 1.
const crowd = `
INSERT INTO customers (customer_id, region, segment)
  SELECT i, CASE WHEN i < 50 THEN 'EMEA' WHEN i < 90 THEN 'AMER' ELSE 'APAC' END, if(i < 2, 'Cavers', 'Hikers') FROM range(93) AS t(i);
INSERT INTO orders (order_id, customer_id, region, channel, day, returned)
  SELECT customer_id + 100 * month, customer_id, region, if(customer_id % 2 = 0, 'Webshop', 'Kiosk'), make_date(2026, 1 + month, 28), customer_id + month = 0
  FROM customers, range(2) AS t(month);
INSERT INTO refunds (refund_id, order_id) SELECT i, i FROM range(30, 54) AS t(i);
INSERT INTO lines (line_id, order_id, product_id, quantity) SELECT i, if(i < 50, i, 50), i // 50, 1 FROM range(80) AS t(i);
INSERT INTO products VALUES (0, 'Tents'), (1, 'Kayaks');
INSERT INTO spend (spend_id, amount) VALUES (1, 5)`

// under writes a suppressed cell as a question mark.
func under(cases map[string]string) map[string]string {
	for arguments, want := range cases {
		cases[arguments] = strings.ReplaceAll(want, "?", "(under 10)")
	}
	return cases
}

func TestMinimumGroupSize(t *testing.T) {
	h := newShop(t, marketing, crowd).onAnyEngine().as("marketing")
	const byRegion = `"group_by": ["order__region"]`

	t.Run("the total less the shown rows does not give a small group", func(t *testing.T) {
		expect(t, h, under(map[string]string{
			`{"metrics": ["revenue"]}`:                                                       "1860",
			`{"metrics": ["revenue"], ` + byRegion + `}`:                                     "EMEA 1000; ? ?",
			`{"metrics": ["revenue"], "group_by": ["order__channel"]}`:                       "Kiosk 920; Webshop 940",
			`{"metrics": ["revenue"], "filters": {"region": {"gt": "AMER", "lt": "EMEA"}}}`:  "?",
			`{"metrics": ["revenue"], ` + byRegion + `, "filters": {"region": {"lt": "B"}}}`: "? ?",
		}))
	})

	t.Run("only those who add something are counted", func(t *testing.T) {
		expect(t, h, under(map[string]string{
			`{"metrics": ["orders", "returned_amount", "returns"]}`:     "186 ? ?",
			`{"metrics": ["units"], "group_by": ["product__category"]}`: "? ?", // one person's 30 kayaks
		}))
	})

	t.Run("ordering, limits, thresholds, ranks and shares come after", func(t *testing.T) {
		expect(t, h, under(map[string]string{
			`{"metrics": ["revenue"], ` + byRegion + `, "order_by": ["revenue"], "limit": 1}`:   "EMEA 1000",
			`{"metrics": ["revenue"], ` + byRegion + `, "filters": {"revenue": {"lt": 900}}}`:   "",
			`{"metrics": ["revenue"], ` + byRegion + `, "filters": {"revenue": {"not": 60}}}`:   "EMEA 1000",
			`{"metrics": ["revenue"], ` + byRegion + `, "filters": {"revenue": null}}`:          "",
			`{"metrics": ["revenue"], ` + byRegion + `, "filters": {"revenue": {"bottom": 2}}}`: "EMEA 1000",
			`{"metrics": ["revenue__share"], ` + byRegion + `}`:                                 fmt.Sprint("EMEA ", 1000.0/1860, "; ? ?"),
		}))
		shows(t, h.query(`{"metrics": ["revenue"], `+byRegion+`}`), ": 2 rows")
	})

	t.Run("a cell that is hidden in its own month is hidden as the month before", func(t *testing.T) {
		for _, metric := range []string{"revenue__prior_period", "revenue_before"} {
			got := h.query(`{"metrics": ["revenue", "` + metric + `"], "group_by": ["metric_time__month", "order__region"], "filters": {"region": ["EMEA", "AMER"]}}`)
			shows(t, got, `["2026-02-01","AMER",400,400]`)
			omits(t, h.query(`{"metrics": ["`+metric+`"], "group_by": ["metric_time__month", "order__region"]}`), "APAC", `",30]`)
		}
	})

	t.Run("each type of metric is protected or hidden", func(t *testing.T) {
		for _, metric := range everyMetric {
			got := h.query(`{"metrics": ["` + metric + `"], "group_by": ["metric_time__month"], "filters": {"customer__segment": {"lt": "D"}}}`)
			if inputsOf[metric] == nil && metric != "spender_conversion" {
				is(t, got, "forbidden: the marketing role may not see "+metric)
				omits(t, h("list_metrics", `{}`), "- "+metric+":")
			} else if got.String() != "" {
				is(t, got, "(under 10) (under 10)")
			}
		}
		is(t, h.query(`{"metrics": ["conversion", "closing_amount", "average_order", "buyers"]}`), "1 930 10 93")
	})

	t.Run("a value that too few hold is unknown", func(t *testing.T) {
		const request = `{"metrics": ["orders"], "filters": {"customer__segment": %q}}`
		is(t, h.query(fmt.Sprintf(request, "Cavers")), strings.ReplaceAll(h.query(fmt.Sprintf(request, "Covers")).String(), "Covers", "Cavers"))
		for _, got := range []reply{
			h("list_metrics", `{}`),
			h("describe_metric", `{"metric": "units"}`),
			h.query(`{"metrics": [], "group_by": ["customer__segment"]}`),
			h.query(`{"metrics": ["orders"], "filters": {"customer__segment": "Caver"}}`),
			h.query(`{"metrics": ["orders"], "filters": {"customer__segment": {"contains": "ers"}}}`),
		} {
			shows(t, got, "Hikers")
			omits(t, got, "Cavers", "APAC", "Kayaks")
		}
	})

	t.Run("the person's key can be neither grouped nor filtered", func(t *testing.T) {
		expect(t, h, map[string]string{
			`{"metrics": ["orders"], "group_by": ["customer"]}`:                       forbidden,
			`{"metrics": ["units"], "group_by": ["order__customer"]}`:                 forbidden,
			`{"metrics": [], "group_by": ["customer"]}`:                               forbidden,
			`{"metrics": ["orders"], "filters": {"customer": {"not": 1}}}`:            forbidden,
			`{"metrics": ["signups"], "filters": {"customer": {"any": {"gte": 50}}}}`: forbidden,
		})
	})
}

func TestEachMetricIsSuppressedAsIfAlone(t *testing.T) {
	h := newShop(t, marketing, `
		INSERT INTO orders (order_id, customer_id, region) SELECT i, i, ['AMER', 'APAC', 'EMEA'][1 + i // 50] FROM range(150) AS t(i);
		INSERT INTO refunds (refund_id, order_id) SELECT i, i FROM range(150) AS t(i) WHERE i % 50 < [30, 4, 20][1 + i // 50]`).onAnyEngine().as("marketing")
	expect(t, h, under(map[string]string{
		`{"metrics": ["refunds"], "group_by": ["order__region"]}`:                                           "AMER 30; ? ?",
		`{"metrics": ["orders", "refunds"], "group_by": ["order__region"]}`:                                 "AMER 50 30; APAC 50 ?; EMEA 50 ?",
		`{"metrics": ["revenue", "refund_rate", "revenue_kept"], "group_by": ["order__region"]}`:            "AMER 500 0.06 470; APAC 500 ? ?; EMEA 500 ? ?",
		`{"metrics": ["orders", "refunds"], "group_by": ["order__region"], "order_by": ["refunds"]}`:        "AMER 50 30; APAC 50 ?; EMEA 50 ?",
		`{"metrics": ["orders", "refunds"], "group_by": ["order__region"], "order_by": ["-refunds"]}`:       "AMER 50 30; APAC 50 ?; EMEA 50 ?",
		`{"metrics": ["orders", "refunds"], "group_by": ["region"], "filters": {"refunds": {"bottom": 1}}}`: "AMER 50 30",
	}))
}

// The small cell is in January. Its cover is February's, which March would show as the month before.
func TestACoverStaysHiddenUnderAnOffset(t *testing.T) {
	h := newShop(t, marketing, `INSERT INTO orders (order_id, customer_id, day)
		SELECT 100 * month + i, i, make_date(2025, month, 28) FROM range(1, 6) AS m(month), range(50) AS t(i) WHERE i < [3, 20, 30, 40, 50][month]`).onAnyEngine().as("marketing")
	expect(t, h, under(map[string]string{
		`{"metrics": ["orders", "orders__prior_period", "orders__change_pop"], "group_by": ["metric_time__month"]}`: "2025-03-01 30 ? ?; 2025-04-01 40 30 10; 2025-05-01 50 40 10; ? ? ? ?",
	}))
}

// Of 30,000 orders, the first half are by Webshop. Kiosk has 5 people among the first and 5 among the last,
// Agent has 10 among the last, and Barter has 9.
func TestAValueIsKnownWhereverItsPeopleAre(t *testing.T) {
	h := newShop(t, marketing, `INSERT INTO orders (order_id, customer_id, channel) SELECT i, i, CASE
		WHEN i < 5 OR i >= 29995 THEN 'Kiosk' WHEN i < 15000 THEN 'Webshop' WHEN i < 15010 THEN 'Agent' WHEN i < 15019 THEN 'Barter' END FROM range(30000) AS t(i)`).as("marketing")
	got := h.query(`{"metrics": ["orders"], "filters": {"order__channel": "Post"}}`)
	if !strings.HasSuffix(got.text, "use one of: Agent, Kiosk, Webshop") {
		t.Error(got.text)
	}
}

func TestAMinimumNeedsSomeoneToCount(t *testing.T) {
	for _, entity := range []string{"", "custmer"} {
		s := newShop(t, marketing, crowd)
		s.write("cairn.toml", strings.Replace(settings, `"customer"`, `"`+entity+`"`, 1))
		is(t, s.as("marketing").query(`{"metrics": ["orders"]}`), "error: …")
	}
}
