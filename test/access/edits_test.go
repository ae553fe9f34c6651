package access

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/test/harness"
)

const revenueOfAll = `{"metrics": ["revenue"]}`

func TestTheNextCallObeysAnEditedRule(t *testing.T) {
	s := newShop(t, everyTable+"[roles.ana]", fewRows)
	h := s.as("ana region=EMEA")
	for _, step := range []struct{ name, roles, revenue, sql string }{
		{"at first", "[roles.ana]", "3205", "4245"},
		{"a row filter", "[roles.ana]\nrow_filter = 'f'\n[row_filters.f]\n'main.orders' = 'store = 10'", "3005", "4005"},
		{"one of the same length", "[roles.ana]\nrow_filter = 'f'\n[row_filters.f]\n'main.orders' = 'store < 10'", "200", "240"},
		{"one with an attribute", "[roles.ana]\nrow_filter = 'f'\n[row_filters.f]\n'main.orders' = 'region = :region'", "205", "245"},
		{"an attribute that the caller lacks", "[roles.ana]\nrow_filter = 'f'\n[row_filters.f]\n'main.orders' = 'store = :store'", "error: …", "error: …"},
		{"a mask", "[roles.ana]\nmask = { 'main.orders' = ['amount'] }", forbidden, "null"},
		{"a denial", "[roles.ana]\ndeny = { 'main.orders' = ['amount'] }", forbidden, "error: …"},
		{"a minimum", "[roles.ana]\nminimum_group_size = 3", "(under 3)", forbidden},
		{"a broken file", "[roles.ana", "error: roles.toml was changed…", "error: roles.toml was changed…"},
		{"a missing column", "[roles.ana]\ndeny = { 'main.orders' = ['amout'] }", "error: …", "error: …"},
		{"the role is gone", "[roles.bo]", "error: …", "error: …"},
		{"mended", "[roles.ana]", "3205", "4245"},
	} {
		t.Run(step.name, func(t *testing.T) {
			s.write("roles.toml", everyTable+step.roles)
			is(t, h.query(revenueOfAll), step.revenue)
			is(t, h.sql("SELECT sum(amount) FROM orders"), step.sql)
		})
	}
	harness.Must(t, os.Remove(filepath.Join(s.dir, "roles.toml")))
	is(t, h.query(revenueOfAll), "error: …")
}

func TestEditsToTheModel(t *testing.T) {
	s := newShop(t, roles, fewRows)
	h := s.as("analyst")
	is(t, h.query(revenueOfAll), "3205")
	s.write("models/model.yml", strings.ReplaceAll(model, "!= 'cancelled'", "== 'cancelled'"))
	is(t, h.query(revenueOfAll), "1040")
	s.write("models/more.yml", "metrics: [{ name: twice, type: derived, expr: 2 * revenue, input_metrics: [revenue] }]")
	is(t, h.query(`{"metrics": ["twice"]}`), "2080")

	s.write("models/model.yml", "models: [")
	shows(t, h.query(revenueOfAll), `"rows":[[1040`, "the last good ones")
	s.write("roles.toml", everyTable+"[roles.analyst]\ndeny = { 'main.orders' = ['amount'] }")
	is(t, h.query(revenueOfAll), forbidden) // the last good model, but never the last rules

	s.write("models/model.yml", strings.Replace(model, "revenue, agg: sum, expr: amount", "revenue, agg: sum, expr: store", 1))
	is(t, h.query(revenueOfAll), "22")
	omits(t, h.query(revenueOfAll), "the last good ones")
}

func TestEditsToTheSettings(t *testing.T) {
	s := newShop(t, roles+"[roles.few]\nminimum_group_size = 3\nexact = true", fewRows)
	h, few := s.as("analyst"), s.as("few")
	is(t, few.query(`{"metrics": ["orders"]}`), "(under 3)")
	s.write("cairn.toml", strings.Replace(settings, `"customer"`, `"order"`, 1))
	is(t, few.query(`{"metrics": ["orders"]}`), "5")

	is(t, h.sql("SELECT 1"), "1")
	s.write("cairn.toml", strings.Replace(settings, "sql = true", "exclude = ['refund_rate']\ncontext = 'Money is in euros.'", 1))
	is(t, h.sql("SELECT 1"), "error: the project no longer offers run_sql…")
	shows(t, h("list_metrics", `{}`), "Money is in euros.")
	omits(t, h("list_metrics", `{}`), "refund_rate")

	s.write("cairn.toml", settings+"sqll = false")
	is(t, h.query(revenueOfAll), "error: cairn.toml was changed…")
	s.write("cairn.toml", settings)
	is(t, h.query(revenueOfAll), "3205")
}

func TestARowThatMovesOutOfSightIsGoneAtOnce(t *testing.T) {
	s := newShop(t, roles, fewRows)
	lead := s.as("lead region=EMEA")
	shows(t, lead("list_metrics", `{}`), "Kiosk")
	is(t, lead.query(revenueOfAll), "205")
	s.change("UPDATE orders SET region = 'APAC' WHERE channel = 'Kiosk'")
	omits(t, lead("list_metrics", `{}`), "Kiosk", "Torn")
	is(t, lead.query(revenueOfAll), "200")
}
