package access

import (
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/schema"
)

func TestAnAttributeWithSeveralValues(t *testing.T) {
	const refused, lines = "refused", "(SELECT order_id FROM shop.lines WHERE "
	for condition, want := range map[string]string{
		"region = :x OR store = 1":         "((region = 'A' OR store = 1) OR (region = 'B' OR store = 1))",
		"region LIKE :x || '%'":            "(region LIKE 'A' || '%' OR region LIKE 'B' || '%')",
		"starts_with(region, :x)":          "(starts_with(region, 'A') OR starts_with(region, 'B'))",
		"region->>'a' = :x":                "(region->>'a' = 'A' OR region->>'a' = 'B')",
		"region <> :x":                     "(region <> 'A' AND region <> 'B')",
		"paid OR :x != region":             "(paid OR ('A' != region AND 'B' != region))",
		"region NOT IN ('C', :x) AND paid": "(region NOT IN ('C', 'A') AND region NOT IN ('C', 'B')) AND paid",
		"NOT region = :x":                  "NOT (region = 'A' OR region = 'B')",
		"NOT (region IN (:x))":             "NOT ((region IN ('A') OR region IN ('B')))",
		"(region = :x) IS FALSE":           "((region = 'A' OR region = 'B')) IS FALSE",
		"NOT contains(region, :x)":         "NOT (contains(region, 'A') OR contains(region, 'B'))",
		"lower(region) <> lower(:x)":       "(lower(region) <> lower('A') AND lower(region) <> lower('B'))",
		"region IS DISTINCT FROM :x::text": "(region IS DISTINCT FROM 'A'::text AND region IS DISTINCT FROM 'B'::text)",

		"CASE WHEN region = :x THEN FALSE ELSE paid END": "CASE WHEN (region = 'A' OR region = 'B') THEN FALSE ELSE paid END",
		"CASE WHEN paid THEN region END <> :x": "(CASE WHEN paid THEN region END <> 'A' AND " +
			"CASE WHEN paid THEN region END <> 'B')",
		"order_id NOT IN " + lines + "region = :x)": "order_id NOT IN " + lines + "(region = 'A' OR region = 'B'))",
		"NOT EXISTS " + lines + "region = :x)":      "NOT EXISTS " + lines + "(region = 'A' OR region = 'B'))",
		"order_id IN " + lines + "region <> :x)":    "order_id IN " + lines + "(region <> 'A' AND region <> 'B'))",

		"region <= :x":                                     refused,
		"region BETWEEN :x AND 'Z'":                        refused,
		"strpos(region, :x) = 0":                           refused,
		"contains(region, :x) = FALSE":                     refused,
		"nullif(region, :x) IS NOT NULL":                   refused,
		"CASE region WHEN :x THEN 0 ELSE 1 END = 1":        refused,
		"region <> ALL (ARRAY[:x])":                        refused,
		":x <> ANY (SELECT region FROM shop.lines)":        refused,
		"region NOT IN (SELECT :x)":                        refused,
		"region !~ :x":                                     refused,
		":x IN (SELECT region FROM lines WHERE :x <> 'C')": refused,
	} {
		rules := filtered(`"shop.orders" = "` + condition + `"`)
		if _, err := scopeOf(t, rules, with("r", "x", "A")); err != nil {
			t.Errorf("%s with one value: %v", condition, err)
		}
		got := refused
		if scope, err := scopeOf(t, rules, with("r", "x", "B", "A")); err == nil {
			got = scope.Tables[0].Condition
		} else if !strings.Contains(err.Error(), "several values") {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", condition, got, want)
		}
	}
}

func TestProvenanceDoesNotSayThatBarredValuesAreShown(t *testing.T) {
	rules, _ := load(t, filtered(`"shop.orders" = "region <> :x"`))
	if g, err := rules.Grant(with("r", "x", "A")); err != nil || g.RowFilter() != "own only" {
		t.Errorf("got %+v, %v", g, err)
	}
}

func TestTheTimeInQuotesIsASlip(t *testing.T) {
	for condition, isSlip := range map[string]bool{
		"placed < 'now'": true, "placed + 1 > 'Today'::date": true, "placed + 1 > TIMESTAMP 'now'": true,
		"region = 'now'": false, "placed < now()": false,
	} {
		if _, err := load(t, filtered(`"shop.orders" = "`+condition+`"`)); (err != nil) != isSlip {
			t.Errorf("%s: %v", condition, err)
		}
	}
}

// The terms and conditions are those that cairn grants of the first release printed for this file.
func TestAppliedGrantsHoldWhereTheyWereRight(t *testing.T) {
	rules, err := Load(filepath.Join("testdata", "first-release", FileName))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		caller               Principal
		terms, orders, lines string
		wasWrong             bool
	}{
		{caller: Principal{Role: "analyst"}, terms: "52dd8466abfc469be75252a41452d9f7"},
		{
			caller: rules.People["ana"], terms: "a04de5ad8f43509b6ae4f46ff80a9c1b",
			orders: "(region = 'R&D <east>' AND store <> 3 AND NOT paid OR region = 'Zürich' AND store <> 3 AND NOT paid)",
			lines: "(order_id IN (SELECT order_id FROM shop.orders WHERE region = 'R&D <east>' AND amount > 0) OR " +
				"order_id IN (SELECT order_id FROM shop.orders WHERE region = 'Zürich' AND amount > 0))",
		},
		{caller: rules.People["bo"], terms: "f5c78d05ae44b6d9e5ee8f996546b0b5", orders: "region NOT IN ('EMEA')"},
		{caller: rules.People["cy"], terms: "826683b8ff16ce7e9523311626473006", wasWrong: true},
	} {
		grant, err := rules.Grant(c.caller)
		if err != nil {
			t.Fatal(err)
		}
		if holds := grant.Terms() == c.terms; holds == c.wasWrong {
			t.Errorf("the applied grant of %+v holds: %t", c.caller, holds)
		}
		scope, err := grant.Scope(shop)
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range map[string]string{"shop.orders": c.orders, "shop.lines": c.lines} {
			if table := scope.Table(schema.ParseName(name)); want != "" && table.Condition != want {
				t.Errorf("got %s\nwant %s", table.Condition, want)
			}
		}
	}
}

func TestWhichScopesChangeWithoutTheirData(t *testing.T) {
	for condition, want := range map[string]bool{
		"region IN (:x)": false, "order_id IN (SELECT order_id FROM shop.lines WHERE region = :x)": false,
		"placed >= current_date": true, "may_see(region, :x)": true, "store IN (SELECT salary FROM hr.salaries)": true,
	} {
		scope, err := scopeOf(t, filtered(`"shop.orders" = "`+condition+`"`), with("r", "x", "A"))
		if err != nil {
			t.Fatal(err)
		}
		model := schema.Usage{Tables: []schema.Name{{Table: "orders"}, {Table: "lines"}}}
		if got := scope.CanChange(scope.Grant.Rules.Usage(model, true).RuleTables); got != want {
			t.Errorf("%s: got %t", condition, got)
		}
	}
}
