package access

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/schema"
)

func grantOf(t *testing.T, role string) *Grant {
	t.Helper()
	path := filepath.Join(t.TempDir(), FileName)
	if err := os.WriteFile(path, []byte("tables = ['shop.orders', 'shop.people']\n[roles.r]\n"+role), 0o600); err != nil {
		t.Fatal(err)
	}
	rules, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	grant, err := rules.Grant(Principal{Role: "r"})
	if err != nil {
		t.Fatal(err)
	}
	return grant
}

func TestOnlyListedColumnsAreRead(t *testing.T) {
	text := func(names ...string) (columns []schema.Column) {
		for _, name := range names {
			columns = append(columns, schema.Column{Name: name, Type: "VARCHAR"})
		}
		return columns
	}
	tables := schema.NewSchema([]*schema.Table{
		{Name: schema.ParseName("shop.orders"), Columns: text("id", "note")},
		{Name: schema.ParseName("shop.people"), Columns: text("id", "city", "City", "added_later")},
	})
	for role, want := range map[string]string{
		`columns = { "SHOP.People" = ["ID", "city"] }`:                                        "orders.id orders.note people.id people.city",
		`columns = { "shop.people" = [] }`:                                                    "orders.id orders.note",
		"columns = { 'shop.people' = ['id', 'city'] }\ndeny = { 'shop.people' = ['id'] }":     "orders.id orders.note people.city",
		"columns = { 'shop.people' = ['id'] }\nmask = { 'shop.people' = ['added_later'] }":    "orders.id orders.note people.id",
		`columns = { "shop.people" = ["id", "city"], "Shop.people" = ["id", "added_later"] }`: "orders.id orders.note people.id",
	} {
		scope, err := grantOf(t, role).Scope(tables)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, table := range scope.Tables {
			for _, column := range table.Columns {
				got = append(got, table.Name.Table+"."+column.Name)
			}
		}
		if strings.Join(got, " ") != want || scope.Whole {
			t.Errorf("%s: %v", role, got)
		}
	}
	if _, err := grantOf(t, `columns = { "shop.people" = ["citty"] }`).Scope(tables); err == nil || !strings.Contains(err.Error(), "has no column citty") {
		t.Errorf("a missing column gave %v", err)
	}
}

func TestOnlyListedMetricsAreAllowed(t *testing.T) {
	g := grantOf(t, `metrics = ["Orders", "refund_*", "*_net_*_eur", "a*a", "c?"]`)
	for name, want := range map[string]bool{
		"orders": true, "orders_kept": false, "refund_": true, "refund_rate": true, "net_refund_rate": false,
		"x_net_sales_eur": true, "x_net_eur": false, "a": false, "aa": true, "cx": false,
	} {
		if g.AllowsMetric(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
	if none, all := grantOf(t, "metrics = []"), grantOf(t, ""); none.AllowsMetric("orders") || !all.AllowsMetric("orders") ||
		g.GuardedSQL || none.GuardedSQL || !none.LimitsMetrics || all.LimitsMetrics || none.Key == all.Key || none.Key == g.Key {
		t.Errorf("%+v\n%+v", none, all)
	}
	err := grantOf(t, `metrics = ["ordres", "rev*"]`).Rules.CheckMetrics([]string{"orders", "revenue"})
	if err == nil || !strings.HasSuffix(err.Error(), `roles.toml:3: no metric matches "ordres"; did you mean orders?`) {
		t.Error(err)
	}
}

// A server's logins are named by their terms, which must change with the columns and with nothing else new.
func TestTermsFollowColumnsButNotMetrics(t *testing.T) {
	terms := func(role string) string { return grantOf(t, role).Terms() }
	one, two := terms(`columns = { "shop.people" = ["id"] }`), terms(`columns = { "shop.people" = ["id", "city"] }`)
	if terms("") != terms(`metrics = ["orders"]`) || one == two || one == terms("") || one == terms(`deny = { "shop.people" = ["id"] }`) {
		t.Error("the terms do not follow the rules on columns")
	}
}

func TestAllowListsThatCouldNotHold(t *testing.T) {
	for role, want := range map[string]string{
		"tables = ['shop.*']\ncolumns = { 'shop.people' = ['id'] }": "list the role's tables by name",
		"columns = { 'shop.*' = ['id'] }":                           "name each table",
		"metrics = ['orders']\nguarded_sql = true":                  "remove guarded_sql or metrics",
	} {
		if _, err := load(t, "[roles.r]\n"+role); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", role, err)
		}
	}
}
