package scaffold

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/metrics"
	"cairn/internal/project"
	"cairn/internal/tool"
	"cairn/internal/warehouse/local"
)

const (
	sales = "Order ID,Order Date,Customer ID,Region,Unit Price,Amount,Year\n" +
		"1,2026-01-15,7,EMEA,5.00,10.10,2026\n2,2026-02-03,7,AMER,1.00,20.20,2026\n3,2026-02-04,8,EMEA,3.00,30.30,2026\n"
	customers = "id,name,contact,segment\n7,Alder,alder@example.com,Club\n8,Birch,birch@example.com,Retail\n"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// enter makes an empty folder the working one, and writes pairs of a name and a content in it.
func enter(t *testing.T, files ...string) {
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		must(0, os.MkdirAll(filepath.Dir(files[i]), 0o700))
		must(0, os.WriteFile(files[i], []byte(files[i+1]), 0o600))
	}
}

func call(t *testing.T, role, name, arguments string) string {
	p := must(project.Open(".", project.Options{Log: slog.New(slog.DiscardHandler)}))
	defer p.Close()
	must(p.Check(t.Context()))
	return must(p.Registry.Call(t.Context(), tool.Call{Principal: access.Principal{Role: role}, Tool: name, Arguments: []byte(arguments)})).Text
}

func wantRows(t *testing.T, metric, groupBy, want string) {
	t.Helper()
	text := call(t, "analyst", "query_metric", fmt.Sprintf(`{"metrics": %s, "group_by": %q}`, quoteAll(strings.Split(metric, ",")), groupBy))
	var reply metrics.Reply
	if json.Unmarshal([]byte(text), &reply) != nil || fmt.Sprint(reply.Answer.Rows) != want {
		t.Errorf("%s by %s: %s, want %s", metric, groupBy, text, want)
	}
}

func initialise(t *testing.T, sources ...string) *Report {
	return must(Write(t.Context(), ".", Options{Sources: sources, Log: slog.Default()}))
}

// said is all that a report tells the user.
func said(r *Report) string { return fmt.Sprint(r.Tables, r.Findings) }

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in: %s", part, text)
		}
	}
}

func TestFilesBecomeJoinedModels(t *testing.T) {
	enter(t, "sales.csv", sales, "customers.csv", customers, "other.csv", "not asked for")
	report := initialise(t, "sales.csv", "customers.csv")
	wantText(t, said(report), "customer_id to customers", "look personal: name, contact")
	wantRows(t, report.Metric, report.GroupBy, "[[2026-01-01 10.1] [2026-02-01 50.5]]")
	wantRows(t, "total_amount", "customer__segment", "[[Club 30.3] [Retail 30.3]]")
	wantRows(t, "sale_count", "metric_time__month", "[[2026-01-01 1] [2026-02-01 2]]")
	wantRows(t, "average_unit_price", "sale__year", "[[2026 3]]")
	wantText(t, call(t, "", "query_metric", `{"metrics": ["total_amount"]}`), "forbidden")
	if list := call(t, "analyst", "list_metrics", "{}"); strings.Contains(list, "contact") {
		t.Error(list)
	}
	roles := strings.NewReplacer("# [roles", "[roles", `# "`, `"`).Replace(string(must(os.ReadFile("roles.toml"))))
	must(0, os.WriteFile("roles.toml", []byte(roles), 0o600))
	wantRows(t, "customer_count", "customer__segment", "[[Club 1] [Retail 1]]")
}

func TestKeysAndJoinsAreVerifiedOnEveryRow(t *testing.T) {
	var repeated strings.Builder
	for i := range sampleRows + 1 {
		fmt.Fprintf(&repeated, "%d,Club\n", i%sampleRows)
	}
	for content, finding := range map[string]string{
		"id,segment\n" + repeated.String(): "customers: 10001 rows [",
		"id,segment\n1,Club\n8,Retail\n":   "sales.customer_id is not joined to customers: 2 of its 3 values are not there",
		"id,segment\n7,Club\n":             "joins to customers, but for 1 row",
	} {
		enter(t, "data/sales.csv", sales, "data/customers.csv", content)
		wantText(t, said(initialise(t, "data")), finding)
		wantRows(t, "total_amount", "sale__region", "[[AMER 20.2] [EMEA 40.4]]")
	}
}

func TestTheKeyNeedNotComeFirst(t *testing.T) {
	enter(t, "sales.csv", "Amount,Customer ID,Order ID\n5,7,1\n6,8,2\n")
	wantText(t, said(initialise(t, "sales.csv")), "sales: 2 rows, one for each order_id")
}

func TestAColumnJoinsToTheTableThatItNames(t *testing.T) {
	enter(t, "sales.csv", sales, "customers.csv", customers, "loyalty.csv", "customer_id,tier\n7,Gold\n8,Gold\n9,Iron\n")
	wantText(t, said(initialise(t, "sales.csv", "loyalty.csv", "customers.csv")), "[Joins customer_id to customers]")
}

func TestCurrenciesAreNotAddedTogether(t *testing.T) {
	enter(t, "sales.csv", "Region,Currency,Amount\n"+strings.Repeat("EMEA,EUR,1\n", sampleRows)+"EMEA,GBP,7\nAMER,USD,5\n")
	report := initialise(t, "sales.csv")
	wantRows(t, report.Metric, report.GroupBy, fmt.Sprintf("[[EUR %d] [GBP 7] [USD 5]]", sampleRows))
	wantRows(t, "total_amount", "sale__region", "[[AMER 5] [EMEA <nil>]]")
}

func TestOddNames(t *testing.T) {
	enter(t, "a/Q1 sales.v2.csv", "null,order,2026,Größe,metric_time,?,total_,On\nx,y,1,2,z,w,3,q\n", "b/it's.csv", "it,no\n1,2\n")
	initialise(t, "a/Q1 sales.v2.csv", "b/it's.csv")
	wantRows(t, "total_größe", "q1_sales_v2__null", "[[x 2]]")
}

func TestDatabaseWithAndWithoutDbt(t *testing.T) {
	build := func(files ...string) {
		enter(t, append(files, "shop/dbt_project.yml", "name: shop")...)
		db := must(local.Memory())
		defer db.Close()
		must(db.Exec(`ATTACH 'shop/dev.duckdb'; CREATE TABLE dev.stg_orders AS SELECT 1 AS amount;
			CREATE TABLE dev.fct_orders AS SELECT uuid() AS id, 'web' AS "Sales Channel", 2.5 AS "Net: Amount", [1] AS list, now() AS _loaded_at FROM range(4)`))
	}
	for _, source := range []string{"shop/dev.duckdb", "shop"} {
		build()
		wantText(t, said(initialise(t, source)), "staging data: 1 table", "one for each id")
		wantRows(t, "total_net_amount", "order__sales_channel", "[[web 10]]")
		wantText(t, string(must(os.ReadFile("cairn.toml"))), `loaded_at = ["_loaded_at"]`, `path = "shop/dev.duckdb"`)
	}
	build("shop/models/orders.yml", `models:
  - name: fct_orders
    semantic_model: true
    columns: [{name: id, entity: {name: order, type: primary}}, {name: channel, dimension: {type: categorical, expr: '"Sales Channel"'}}]
    metrics: [{name: orders, agg: count, expr: id}]`)
	wantRows(t, initialise(t, "shop").Metric, "order__channel", "[[web 4]]")
}

func TestProductFiles(t *testing.T) {
	enter(t, "export.csv", "Handle,Title,Variant SKU,Variant Price,Status\ntent,Tent,T-1,5,active\nstove,Stove,S-1,6,draft\n", "sales.csv", sales)
	initialise(t, "export.csv", "sales.csv")
	wantText(t, call(t, "", "search_products", "{}"), `"total":1`, "Tent")
	wantRows(t, "sale_count", "sale__region", "[[AMER 1] [EMEA 2]]")

	const products = "sku,name,price\nT-1,Tent,5\n"
	enter(t, "products.csv", products)
	report := initialise(t, "products.csv")
	if !report.HasCatalog {
		t.Error("a lone product file is a catalog")
	}
	wantText(t, strings.Join(report.Findings, "\n"), "Every product is public.")
	enter(t, "products.csv", products, "lines.csv", "sku,quantity\nT-1,2\nT-1,3\n")
	if initialise(t, "products.csv", "lines.csv").HasCatalog {
		t.Error("a table among tables must not become public")
	}
	wantRows(t, "total_quantity", "product__name", "[[Tent 5]]")
}

func TestARefusalLeavesNothing(t *testing.T) {
	enter(t, "sales.csv", "Day;Amount;City\n01/02/2026;1,800;K\xf6ln\n")
	o := Options{Sources: []string{"sales.csv"}, Log: slog.Default()}
	for _, step := range []struct {
		flag string
		next config.Reading
	}{
		{"--encoding NAME", config.Reading{Encoding: "windows-1252"}},
		{"--date-order dmy", config.Reading{Encoding: "windows-1252", DateOrder: "dmy"}},
		{"--decimal-mark ,", config.Reading{Encoding: "windows-1252", DateOrder: "dmy", DecimalMark: ","}},
	} {
		_, err := Write(t.Context(), ".", o)
		wantText(t, fmt.Sprint(err), "sales.csv:2:", step.flag)
		if len(must(os.ReadDir("."))) != 1 {
			t.Fatal(os.ReadDir("."))
		}
		o.Reading = step.next
	}
	must(Write(t.Context(), ".", o))
	wantRows(t, "total_amount", "sale__day", "[[2026-02-01 1.8]]")
}

func TestRefusals(t *testing.T) {
	for source, want := range map[string]string{
		"postgres://cairn:hunter2@127.0.0.1/shop": "set PGPASSWORD",
		"products.csv": "--decimal-mark",
		"missing.csv":  "cannot be found",
		"old.xls":      "save it as .csv",
	} {
		enter(t, "old.xls", "x", "products.csv", "sku;name;price\nT-1;Tent;1,800\n")
		_, err := Write(t.Context(), ".", Options{Sources: []string{source}})
		wantText(t, fmt.Sprint(err), want)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Error(err)
		}
	}
	for _, mine := range []string{"roles.toml", "semantic/mine.yml"} {
		enter(t, "sales.csv", sales, mine, "mine")
		_, err := Write(t.Context(), ".", Options{Sources: []string{"sales.csv"}})
		wantText(t, fmt.Sprint(err), "replaces nothing")
		if string(must(os.ReadFile(mine))) != "mine" || len(must(os.ReadDir("."))) != 2 {
			t.Error(mine, "was touched")
		}
	}
}
