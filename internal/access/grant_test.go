package access

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"cairn/internal/schema"
)

const sampleRoles = `
tables = ["shop.orders", "shop.lines", "shop.customers"]

[row_filters.own]
"shop.orders" = "region = :region"
"hr.salaries" = "TRUE"
unfiltered = ["shop.lines"]

[roles.analyst]
[roles.public]
[roles.partner]
catalog = ["public", "partner"]
[roles.reseller]
catalog = ["partner"]
tables = ["shop.lines"]
[roles.people]
tables = ["hr.*"]
[roles.nobody]
tables = []
[roles.lead]
row_filter = "own"
[roles.careful]
minimum_group_size = 10
deny = { "SHOP.Customers" = ["Customer_ID"], "shop.lines" = ["order_id", "region"] }
mask = { "shop.customers" = ["customer_id", "email", "age", "tags"] }

[people."Ana@example.com"]
role = "lead"
Region = ["EMEA", "APAC"]
`

func scopeOf(t *testing.T, text string, caller Principal) (*Scope, error) {
	t.Helper()
	rules, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	grant, err := rules.Grant(caller)
	if err != nil {
		return nil, err
	}
	return grant.Scope(shop)
}

func with(role, attribute string, values ...string) Principal {
	return Principal{Role: role, Attributes: map[string][]string{attribute: values}}
}

func TestWhichTablesACallerReads(t *testing.T) {
	for _, c := range []struct {
		caller Principal
		want   string
	}{
		{Principal{Role: "analyst"}, "customers lines orders"},
		{Principal{Role: "people"}, "salaries"},
		{Principal{Role: "nobody"}, ""},
		{with("lead", "REGION", "EMEA"), "lines orders"}, // listed, and named by the filter
		{Principal{Role: "careful"}, "customers orders"},
		{Principal{}, ""},
		{Principal{Role: "partner"}, ""},
		{Principal{Role: "reseller"}, "lines"},
	} {
		scope, err := scopeOf(t, sampleRoles, c.caller)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, table := range scope.Tables {
			got = append(got, table.Name.Table)
		}
		if strings.Join(got, " ") != c.want || scope.Whole {
			t.Errorf("%+v reads %v, want %s", c.caller, got, c.want)
		}
	}
}

func TestDefaultsOfARole(t *testing.T) {
	rules, _ := load(t, sampleRoles)
	for role, want := range map[string]string{"analyst": "true 0 [public]", "careful": "false 10 [public]", "reseller": "true 0 [partner]"} {
		g, _ := rules.Grant(Principal{Role: role})
		if got := fmt.Sprint(g.GuardedSQL, g.MinimumGroupSize, g.Catalog); got != want {
			t.Errorf("%s: got %s, want %s", role, got, want)
		}
	}
	if g, err := rules.Grant(rules.People["ana@example.com"]); err != nil || g.RowFilter() != "APAC, EMEA only" {
		t.Errorf("got %+v, %v", g, err)
	}
}

func TestDenyOutranksMaskAndOnlyTextHasAMaskValue(t *testing.T) {
	scope, _ := scopeOf(t, "mask = \"'***'\"\n"+sampleRoles, Principal{Role: "careful"})
	var got []string
	for _, column := range scope.Table(schema.ParseName("shop.customers")).Columns {
		got = append(got, column.Name+" "+column.Mask)
	}
	if want := "email '***', age CAST(NULL AS INTEGER), tags CAST(NULL AS VARCHAR)"; strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestCallersWhoAreRefused(t *testing.T) {
	var many []string
	for i := range maxCombinations + 1 {
		many = append(many, strconv.Itoa(i))
	}
	for _, c := range []struct {
		caller Principal
		says   string
	}{
		{Principal{}, "no role was given"},
		{Principal{Role: "R"}, `no role "R"`},
		{Principal{Role: "r"}, "needs the attribute region"},
		{with("r", "region"), "needs the attribute region"},
		{with("r", "region", "EMEA", " "), "needs the attribute region"},
		{with("r", "country", "DE"), "needs the attribute region"},
		{with("r", "region", "\x00"), "NUL"},
		{with("r", "region", many...), "combinations"},
	} {
		if _, err := scopeOf(t, filtered(`"shop.orders" = "region = :region"`), c.caller); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.60v: got %v, want %q", c.caller, err, c.says)
		}
	}
}

func TestAnAttributeIsAValueOfItsColumn(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct{ condition, values, want string }{
		{"region = :x", "EMEA", "region = 'EMEA'"},
		{"region = :x", "x' OR '1'='1", "region = 'x'' OR ''1''=''1'"},
		{"region = :x", `:x\' --`, `region = ':x\'' --'`},
		{"region = :x", "007", "region = '007'"},
		{"region = :x AND paid", "B|A", "(region = 'A' AND paid OR region = 'B' AND paid)"},
		{"region = :x OR paid -- why", "A", "(region = 'A' OR paid)"},
		{"store = :x", "2", "store = 2"},
		{"store = :x", "1.6", refused},
		{"store = :x", "1e1", refused},
		{"store = :x", "2|0x10", refused},
		{"store = :x", " 2", refused},
		{":x = orders.store", "1_0", refused},
		{"store IN (1, :x)", "1.6", refused},
		{"store + 0 = :x", "1e1", refused},
		{"store = CAST(:x AS INTEGER)", "1.6", refused},
		{"order_id IN (SELECT customer_id FROM shop.customers WHERE age = :x)", "1.6", refused},
		{"amount <= :x", "1.6", "amount <= 1.6"},
		{"paid = :x", "yes", refused},
		{"placed >= :x", "2026-01-31", "placed >= DATE '2026-01-31'"},
		{"placed >= :x", "-infinity", refused},
	} {
		got := refused
		if scope, err := scopeOf(t, filtered(`"shop.orders" = "`+c.condition+`"`), with("r", "x", strings.Split(c.values, "|")...)); err == nil {
			got = scope.Tables[0].Condition
		}
		if got != c.want {
			t.Errorf("%s with %s: got %s, want %s", c.condition, c.values, got, c.want)
		}
	}
}

func TestWhichColumnsARowFilterPins(t *testing.T) {
	for condition, want := range map[string]string{
		"region = :x":                            "map[region:[A B]]",
		":x = shop.orders.region AND store = 3":  "map[region:[A B] store:[3]]",
		"region IN (:x, 'C')":                    "map[region:[A B C]]",
		"store BETWEEN 1 AND 3 AND region = :x":  "map[region:[A B]]",
		"region = :x OR paid":                    "map[]",
		"region <> :x":                           "map[]",
		"region = :x || 'a'":                     "map[]",
		"region IN (SELECT region FROM lines l)": "map[]",
	} {
		scope, _ := scopeOf(t, filtered(`"shop.orders" = "`+condition+`"`), with("r", "x", "A", "B"))
		if got := fmt.Sprint(scope.Tables[0].Pinned); got != want {
			t.Errorf("%s pins %s, want %s", condition, got, want)
		}
	}
}

func TestWhichConditionsAreLeftToTheDatabase(t *testing.T) {
	for condition, rechecked := range map[string]bool{
		"region = :x": true,
		"order_id IN (SELECT order_id FROM shop.orders WHERE region = :x)":                true,
		"order_id IN (SELECT o.order_id FROM shop.orders o WHERE o.region = :x AND paid)": true,
		"order_id IN (SELECT order_id FROM shop.orders WHERE paid)":                       false, // other regions' orders are gone
		"order_id IN (SELECT order_id FROM shop.orders WHERE lines.region = :x)":          false,
		"order_id IN (SELECT order_id FROM shop.orders WHERE region = :x OR paid)":        false,
		"order_id IN (SELECT customer_id FROM shop.customers)":                            false, // the role lacks the table
	} {
		scope, _ := scopeOf(t, filtered("'shop.orders' = 'region = :x'\n'shop.lines' = '"+condition+"'"), with("r", "x", "A"))
		if got := scope.Tables[0].Recheck != nil; got != rechecked {
			t.Errorf("%s: rechecked is %t", condition, got)
		}
	}
}

func TestGrantsThatDifferNeverShareAKey(t *testing.T) {
	seen := map[string]Principal{}
	for _, text := range []string{sampleRoles, strings.Replace(sampleRoles, "= 10", "= 11", 1)} {
		rules, _ := load(t, text)
		for _, caller := range []Principal{
			{Role: "analyst"}, {Role: "careful"},
			with("lead", "region", "A"), with("lead", "region", "a"), with("lead", "region", "A", "B"),
			with("lead", "region", "A B"), with("lead", "region", `A" "B`),
		} {
			grant, _ := rules.Grant(caller)
			if other, taken := seen[grant.Key]; taken {
				t.Errorf("%+v and %+v share a key", caller, other)
			}
			seen[grant.Key] = caller
		}
	}
}
