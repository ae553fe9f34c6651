package scaffold

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/table"
)

func put(name, text string) { must(0, os.WriteFile(name, []byte(text), 0o600)) }

func read(name string) string { return string(must(os.ReadFile(name))) }

func TestASecondRunAddsAndKeepsEdits(t *testing.T) {
	enter(t, "sales.csv", sales, "customers.csv", customers, "bad.csv", "Day,Amount\n01/02/2026,1\n")
	initialise(t, "sales.csv")
	files := []string{"cairn.toml", "roles.toml", "semantic/sales.yml"}
	put(files[2], strings.ReplaceAll(read(files[2]), "total_amount", "takings"))
	before := map[string]string{}
	for _, name := range files {
		put(name, "# mine\n"+read(name))
		before[name] = read(name)
	}
	if _, err := Write(t.Context(), ".", Options{Sources: []string{"customers.csv", "bad.csv"}}); err == nil || initialise(t, "sales.csv").Files != nil {
		t.Error("a bad file was taken, or an old one was taken for new")
	}
	for _, name := range files {
		if read(name) != before[name] {
			t.Errorf("%s changed:\n%s", name, read(name))
		}
	}
	initialise(t, "sales.csv", "customers.csv")
	wantRows(t, "takings", "customer__segment", "[[Club 30.3] [Retail 30.3]]")
	for _, name := range files {
		for line := range strings.Lines(before[name]) {
			if !strings.Contains(read(name), line) && line != "tables = [\"main.sales\"]\n" {
				t.Errorf("%s lost %q", name, line)
			}
		}
	}
}

func TestLaterLinesTakeTheirOrdersDate(t *testing.T) {
	enter(t, "orders.csv", "order_id,order_date\n1,2026-01-05\n2,2026-02-05\n",
		"order_lines.csv", "order_id,sku,amount\n1,A,100\n1,B,50\n2,B,30\n")
	initialise(t, "orders.csv")
	report := initialise(t, "order_lines.csv")
	wantRows(t, report.Metric, report.GroupBy, "[[2026-01-01 150] [2026-02-01 30]]")
}

func TestTablesJoinACatalog(t *testing.T) {
	enter(t, "products.csv", "sku,name,price\nT-1,Tent,5\n", "sales.csv", sales)
	initialise(t, "products.csv")
	initialise(t, "sales.csv")
	wantRows(t, "total_amount", "sale__region", "[[AMER 20.2] [EMEA 40.4]]")
	wantText(t, call(t, "", "search_products", "{}"), "Tent")
	wantText(t, call(t, "", "query_metric", `{"metrics": ["total_amount"]}`), "forbidden")
}

// The first release wrote this project, and summed the last row of ads.csv.
func TestAProjectOfTheFirstRelease(t *testing.T) {
	project := must(filepath.Abs("testdata/first-release"))
	enter(t)
	must(0, os.CopyFS(".", os.DirFS(project)))
	wantRows(t, "total_cost", "ad__month", "[[2026-01 230.75] [2026-02 70]]")
	put("sales_2026_02.csv", "Order ID,Order Date,Customer ID,Amount\n2,2026-01-20,8,20.00\n3,2026-02-01,7,5.00\n")
	wantRows(t, "total_amount", "sales_2026_01__order_date__month", "[[2026-01-01 30]]")
	initialise(t, "sales_2026_02.csv")
	wantRows(t, "total_amount", "sales_2026_01__order_date__month", "[[2026-01-01 30] [2026-02-01 5]]")
}

func TestWhatTheDataCannotDecideIsAsked(t *testing.T) {
	const twoLines = "Order ID,Date,Item,Amount\n1,2026-01-01,a,7\n1,2026-01-01,b,7\n2,2026-01-02,a,5\n"
	for _, c := range []struct {
		files      []string
		flag       string
		choice     int
		typed      string
		wantTotals string
	}{
		{[]string{"north.csv", "Date,Amount\n2026-01-01,1\n", "south.csv", "Date,Amount\n2026-01-02,2\n"}, "--combine yes", 0, "", "total_amount  3}"},
		{[]string{"s1.csv", "ID,Date,Amount\n1,2026-01-01,1\n", "s2.csv", "ID,Date,Amount\n1,2026-01-01,2\n"}, "--overlap all", 1, "", "total_amount  3}"},
		{[]string{"s.csv", twoLines}, "--per-order Amount", 0, "", "total_amount  12}"},
		{[]string{"s.csv", twoLines}, "--per-line Amount", 1, "", "total_amount  19}"},
		{[]string{"s.csv", "Team,Dec,Jan\nA,1,2\n"}, "--year YEAR", 0, "2025", "from 2025-12-01 to 2026-01-01"},
		{[]string{"s.csv", "Day,Amount\n01/02/2026,1\n"}, "--date-order mdy", 1, "", "from 2026-01-02"},
		{[]string{"s.csv", "City,Amount\n\xcc\xee\xf1\xea\xe2\xe0,1\n"}, "--encoding NAME", 0, "windows-1251", "total_amount  1}"},
	} {
		enter(t, c.files...)
		o := Options{Sources: []string{"."}, Log: slog.Default()}
		_, err := Write(t.Context(), ".", o)
		wantText(t, fmt.Sprint(err), c.flag)
		o.Ask = func(q table.Question) (table.Choice, bool) {
			choice := q.Choices[c.choice]
			choice.Value += c.typed
			return choice, true
		}
		wantText(t, said(must(Write(t.Context(), ".", o))), c.wantTotals)
	}
}
