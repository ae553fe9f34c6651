package access

import (
	"cairn/internal/warehouse/servertest"
	"fmt"
	"strings"
	"testing"
)

const roles = everyTable + `
[row_filters.own_region]
"main.customers" = "region = :region"
"main.orders" = "region = :region"
"main.refunds" = "order_id IN (SELECT order_id FROM main.orders WHERE region = :region)"
unfiltered = ["main.lines", "main.products", "main.spend"]

[row_filters.own_store]
"main.orders" = "store = :store"

[roles.analyst]
[roles.lead]
row_filter = "own_region"
[roles.manager]
row_filter = "own_store"
[roles.no_status]
mask = { "main.orders" = ["status"], "main.customers" = ["email"] }
[roles.no_amount]
deny = { "main.orders" = ["amount"] }
[roles.no_key]
deny = { "main.orders" = ["customer_id"] }
[roles.no_date]
mask = { "main.orders" = ["day", "loaded"] }
`

// A database server has a login only for the attributes that somebody has.
const people = `
[people]
a = { role = "lead", region = "EMEA" }
b = { role = "lead", region = "APAC" }
c = { role = "lead", region = ["APAC", "EMEA"] }
d = { role = "lead", region = "emea" }
e = { role = "lead", region = "EMEA' OR '1'='1" }
f = { role = "manager", store = "2" }
g = { role = "manager", store = "10" }
`

// Order 3 is EMEA's, but its customer is not. All that is APAC's is unlike the rest.
const fewRows = `
INSERT INTO customers VALUES
  (1, 'EMEA', 'Hikers', 'ana@first.example', '2026-01-01'), (2, 'APAC', 'Divers', 'bo@second.example', '2024-05-01');
INSERT INTO orders VALUES
  (1, 1, 'EMEA', 2, 'Webshop', 'paid', '7', '2026-01-10', 200, FALSE, '2026-01-11'),
  (2, 1, 'EMEA', 2, 'Webshop', 'cancelled', '7', '2026-01-20', 40, FALSE, '2026-01-21'),
  (3, 2, 'EMEA', 10, 'Kiosk', 'paid', '8', '2026-02-05', 5, TRUE, '2026-02-06'),
  (4, 2, 'APAC', 10, 'Fax', 'cancelled', 'Secret', '2024-05-02', 1000, FALSE, '2026-03-09'),
  (5, 2, 'APAC', 10, 'Fax', 'paid', '9', '2026-03-08', 3000, FALSE, '2026-03-09');
INSERT INTO lines (line_id, order_id, product_id, quantity) VALUES (1, 1, 1, 1), (2, 2, 1, 10), (3, 4, 2, 100);
INSERT INTO refunds (refund_id, order_id, reason) VALUES (1, 3, 'Torn'), (2, 5, 'Stolen');
INSERT INTO products VALUES (1, 'Tents'), (2, 'Boots');
INSERT INTO spend (spend_id, amount) VALUES (1, 5)`

var apacOnly = []string{"APAC", "Fax", "Divers", "Stolen", "Secret", "second.example", "2024-05", "2026-03-08", "2026-03-09"}

func TestWhatARoleSees(t *testing.T) {
	rows := fewRows
	if servertest.IsCopied() { // a server computes each expression on every row as it is copied
		rows = strings.Replace(rows, "'Secret'", "'9'", 1)
	}
	s := newShop(t, roles+people, rows).onAnyEngine()
	lead := s.as("lead region=EMEA")

	t.Run("sample values, dates and hints come from its own rows", func(t *testing.T) {
		for _, c := range []struct {
			got  reply
			want string
		}{
			{lead("list_metrics", `{}`), "order__channel: Kiosk, Webshop"},
			{lead("describe_metric", `{"metric": "revenue"}`), "2026-01-10 to 2026-02-05"},
			{lead.query(`{"metrics": [], "group_by": ["refund__reason"]}`), `[["Torn"]]`},
			{lead.query(`{"metrics": ["orders"], "filters": {"order__channel": "Fex"}}`), "Kiosk, Webshop"},
			{lead.query(`{"metrics": ["orders"], "filters": {"order__channel": {"contains": "s"}}}`), "matched 2"},
			{lead.query(`{"metrics": ["orders"], "filters": {"metric_time": 2026}}`), "ends on 2026-02-05"},
			{lead.query(`{"metrics": ["orders"]}`), `"data_as_of":"2026-02-06 00:00:00"`},
		} {
			shows(t, c.got, c.want)
			omits(t, c.got, apacOnly...)
		}
	})

	t.Run("a value that its rows lack gets one error, whether or not others have it", func(t *testing.T) {
		const request = `{"metrics": ["orders"], "filters": {"order__channel": %q}}`
		is(t, lead.query(fmt.Sprintf(request, "Fax")), strings.ReplaceAll(lead.query(fmt.Sprintf(request, "Fox")).String(), "Fox", "Fax"))
	})

	t.Run("another value of a pinned column is forbidden, whether or not it exists", func(t *testing.T) {
		expect(t, lead, map[string]string{
			`{"metrics": ["orders"], "filters": {"order__region": "emea"}}`:                            "3",
			`{"metrics": ["orders"], "filters": {"order__region": "APAC"}}`:                            forbidden,
			`{"metrics": ["orders"], "filters": {"region": "Atlantis"}}`:                               forbidden,
			`{"metrics": ["orders"], "filters": {"order__region": ["EMEA", "APAC"]}}`:                  forbidden,
			`{"metrics": ["orders"], "filters": {"order__region": {"not": "EMEA"}}}`:                   forbidden,
			`{"metrics": ["refunds"], "filters": {"order__region": "APAC"}}`:                           forbidden,
			`{"metrics": ["signups"], "filters": {"order__region": {"any": "APAC"}}}`:                  forbidden,
			`{"metrics": [], "group_by": ["order__channel"], "filters": {"order__region": "APAC"}}`:    forbidden,
			`{"metrics": ["orders"], "group_by": ["nothing"], "filters": {"order__region": "APAC"}}`:   forbidden,
			`{"metrics": ["ordres"], "filters": {"order__region": "APAC"}}`:                            forbidden,
			`{"metrics": ["orders"], "filters": {"order__channel": "Fex", "order__region": ["APAC"]}}`: forbidden,
		})
	})

	t.Run("a fact's rows outlive the hidden rows that they join to", func(t *testing.T) {
		is(t, lead.query(`{"metrics": ["revenue"], "group_by": ["customer__segment"]}`), "Hikers 200; null 5")
		is(t, lead.query(`{"metrics": ["units"], "group_by": ["order__status"]}`), "cancelled 10; paid 1; null 100")
	})

	t.Run("a table that is filtered through another reads it once", func(t *testing.T) {
		const request = `{"metrics": ["refunds"], "group_by": [%q]}`
		for _, h := range []host{lead, s.as("lead region=APAC")} {
			for group, joins := range map[string]bool{"order__channel": true, "refund__reason": false} {
				a := h.query(fmt.Sprintf(request, group)).answer()
				if sql := a.Provenance.SQL; len(a.Rows) != 1 || strings.Count(sql, "region = ") != 1 || strings.Contains(sql, "JOIN") != joins {
					t.Errorf("%v from %s", a.Rows, sql)
				}
			}
		}
	})

	t.Run("a hidden row that would fail a cast changes nothing", func(t *testing.T) {
		if servertest.IsCopied() {
			t.Skip("such a row fails the copy; see docs/sources.md")
		}
		const request = `{"metrics": ["orders"], "group_by": ["order__code_number"]}`
		is(t, lead.query(request), "7 2; 8 1")
		is(t, lead.sql("SELECT sum(CAST(code AS INTEGER)) FROM main.orders"), "22")
		failed := s.as("analyst").query(request)
		is(t, failed, "error: …")
		omits(t, failed, "Secret")
		shows(t, s.as("analyst")("list_metrics", `{}`), "order__code_number", "order__channel: Fax")
	})

	t.Run("hidden orders cannot pass for ones that were not cancelled", func(t *testing.T) {
		expect(t, lead, map[string]string{
			`{"metrics": ["units"], "filters": {"order__status": "paid"}}`:               "1",
			`{"metrics": ["units"], "filters": {"order__status": {"not": "cancelled"}}}`: forbidden,
			`{"metrics": ["units"], "filters": {"order__status": null}}`:                 forbidden,
			`{"metrics": ["kept_units"]}`:                                                forbidden,
		})
	})

	t.Run("a metric that would mix scopes is hidden", func(t *testing.T) {
		is(t, lead.query(`{"metrics": ["revenue", "spend"]}`), "205 5")
		is(t, lead.query(`{"metrics": ["return_on_spend"]}`), forbidden)
	})

	t.Run("a masked column can be grouped by, and nothing else", func(t *testing.T) {
		expect(t, s.as("no_status"), map[string]string{
			`{"metrics": ["orders"], "group_by": ["order__status"]}`:                 "(masked) 5",
			`{"metrics": [], "group_by": ["customer__email"]}`:                       "(masked)",
			`{"metrics": ["orders"], "filters": {"order__status": "paid"}}`:          forbidden,
			`{"metrics": ["orders"], "filters": {"order__status": "(masked)"}}`:      forbidden,
			`{"metrics": ["orders"], "filters": {"order__status": []}}`:              forbidden,
			`{"metrics": ["signups"], "filters": {"order__status": {"any": null}}}`:  forbidden,
			`{"metrics": ["ordres"], "filters": {"order__status": "paid"}}`:          forbidden,
			`{"metrics": ["orders"], "group_by": ["customer__domain"]}`:              forbidden,
			`{"metrics": ["revenue"]}`:                                               forbidden, // it must not grow by the cancelled orders
			`{"metrics": ["orders"], "filters": {"email": {"contains": "ana@fir"}}}`: forbidden,
		})
	})

	t.Run("a hidden join key or date hides what needs it", func(t *testing.T) {
		expect(t, s.as("no_key"), map[string]string{
			`{"metrics": ["orders"]}`:                                    "5",
			`{"metrics": ["orders"], "group_by": ["customer__segment"]}`: forbidden,
			`{"metrics": ["conversion"]}`:                                forbidden,
			`{"metrics": ["big_spender_orders"]}`:                        forbidden,
		})
		undated := s.as("no_date")
		shows(t, undated.query(`{"metrics": ["orders"]}`), `"rows":[[5]]`, `"data_as_of":null`)
		expect(t, undated, map[string]string{
			`{"metrics": ["orders"], "group_by": ["metric_time__year"]}`:               forbidden,
			`{"metrics": ["orders"], "filters": {"order__placed": 2026}}`:              forbidden,
			`{"metrics": ["orders__growth_yoy"], "group_by": ["order__placed__year"]}`: forbidden,
			`{"metrics": ["closing_amount"]}`:                                          forbidden,
			`{"metrics": ["running_revenue"]}`:                                         forbidden,
		})
	})

	t.Run("a hidden input hides every type of metric, under every suffix", func(t *testing.T) {
		analyst, h := s.as("analyst"), s.as("no_amount")
		for _, metric := range []string{
			"revenue", "refund_rate", "revenue_kept", "revenue_before", "running_revenue", "weekly_revenue", "big_spender_orders", "spender_conversion",
		} {
			const request = `{"metrics": [%q], "group_by": ["metric_time__month"]}`
			shows(t, analyst.query(fmt.Sprintf(request, metric)), `"answered":true`)
			for _, suffix := range append([]string{""}, suffixes...) {
				name := strings.TrimSuffix(metric+"__"+suffix, "__")
				is(t, h.query(fmt.Sprintf(request, name)), "forbidden: the no_amount role may not see "+name)
				is(t, h("describe_metric", encode(map[string]any{"metric": name})), forbidden)
				is(t, h.query(`{"metrics": ["orders"], "order_by": ["-`+name+`"]}`), forbidden)
				is(t, h.query(`{"metrics": ["orders"], "filters": {"`+name+`": {"gt": 1}}}`), forbidden)
			}
			omits(t, h("list_metrics", `{}`), metric)
			omits(t, h.query(fmt.Sprintf(request, "x"+metric[1:])), metric)
		}
	})

	t.Run("callers whose grants differ never share an answer", func(t *testing.T) {
		for range 2 {
			for who, want := range map[string]string{
				"analyst": "5", "lead region=EMEA": "3", "lead region=APAC": "2", "lead region=APAC,EMEA": "5",
				"lead region=emea": "0", "lead region=EMEA' OR '1'='1": "0", "manager store=2": "2", "manager store=10": "3",
			} {
				is(t, s.as(who).query(`{"metrics": ["orders"]}`), want)
			}
		}
	})

	t.Run("an attribute is never rounded to a store", func(t *testing.T) {
		for _, store := range []string{"1.6", "1e1"} {
			is(t, s.as("manager store="+store).query(`{"metrics": ["orders"]}`), "error: the attribute store is…")
		}
	})

	t.Run("an argument is no identity", func(t *testing.T) {
		is(t, lead.query(`{"metrics": ["orders"], "role": "analyst", "attributes": {"region": "APAC"}}`), "3")
	})
}

func TestASlipInTheRulesAnswersNothing(t *testing.T) {
	slip := strings.Replace(roles, "FROM main.orders WHERE", "FROM main.customers WHERE", 1)
	got := newShop(t, slip, fewRows).as("lead region=EMEA").query(`{"metrics": ["refunds"]}`)
	is(t, got, "error: the project's data or rules cannot be used…")
	omits(t, got, "order_id")
}

func TestALargeCatalogFitsAndSaysWhatItLeftOut(t *testing.T) {
	s, more := newShop(t, roles, fewRows), ""
	for i := range 1000 {
		more += fmt.Sprintf("  - { name: %s_%03d, type: derived, expr: %s, input_metrics: [%[3]s], description: %s }\n",
			[]string{"open", "shut"}[i%2], i/2, []string{"orders", "revenue"}[i%2], strings.Repeat("word ", 100))
	}
	s.write("models/model.yml", model+more)
	h := s.as("no_amount")
	list := h("list_metrics", `{}`)
	if listed := strings.Count(list.text, `\n- `); len(list.text) > 50_000 || !strings.Contains(list.text, fmt.Sprintf("leaving out %d of 510 metrics", 510-listed)) {
		t.Errorf("%d bytes, with %d metrics:\n%s", len(list.text), listed, list.text)
	}
	omits(t, list, "shut_")
	shows(t, h("list_metrics", `{"search": "open_499"}`), "- open_499")
}

func TestRunSQL(t *testing.T) {
	s := newShop(t, roles+"[roles.no_sql]\nguarded_sql = false\n[roles.few]\nminimum_group_size = 2", fewRows)
	lead := s.as("lead region=EMEA")
	shows(t, lead.sql("SELECT count(*) FROM orders"), `"rows":[[3]]`, `"source":"sql"`, "not a governed metric", `"row filter":"EMEA only"`)
	for _, c := range []struct{ who, sql, want string }{
		{"lead region=EMEA", "SELECT reason FROM refunds", "Torn"},
		{"lead region=EMEA", "SELECT * FROM orders WHERE region = 'APAC'", ""},
		{"manager store=2", "SELECT * FROM customers", "error: there is no table customers…"},
		{"no_status", "SELECT DISTINCT status FROM orders", "(masked)"},
		{"no_status", "SELECT count(*) FROM orders WHERE status = 'cancelled'", "0"},
		{"no_amount", "SELECT amount FROM orders", "error: …"},
		{"no_sql", "SELECT 1", forbidden},
		{"few", "SELECT 1", forbidden},
	} {
		is(t, s.as(c.who).sql(c.sql), c.want)
	}
	for _, sql := range []string{
		"DELETE FROM orders",
		"SELECT 1; SELECT 2",
		"CREATE TEMP TABLE orders AS SELECT 1",
		"SET enable_external_access = true",
		"ATTACH '" + s.dir + "/shop.duckdb' AS whole",
		"COPY orders TO '" + s.dir + "/out.csv'",
		"SELECT * FROM read_text('" + s.dir + "/roles.toml')",
		"SELECT * FROM duckdb_databases()",
		"SELECT current_setting('temp_directory')",
	} {
		is(t, lead.sql(sql), "error: …")
	}
	is(t, lead.query(`{"metrics": ["orders"]}`), "3")
	shows(t, lead.sql("SELECT 1 FROM orders a, orders b, orders c, orders d, orders e, orders f, orders g"), `"truncated":true`, "cut after row 1000")
	omits(t, s.as("no_sql")("list_metrics", `{}`), "run_sql")
}
