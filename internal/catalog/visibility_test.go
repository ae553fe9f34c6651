package catalog

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestColumnsForOneVisibility(t *testing.T) {
	s := open(t, "sku,name,price@Partner,price,spec:Manual@partner,visibility\nA,a,80,100,wiring guide,public\nB,b,,90,,public\nC,c,5,6,,partner\n", "")
	s.finds(`{"order_by": ["price"]}`, "B A")
	s.finds(`{"filters": {"price": {"lt": 85}}}`, "")
	s.finds(`{"query": "wiring"}`, "")
	s.refuses("search_products", `{"filters": {"Manual": null, "price@partner": 80}}`, `named "Manual"`, `named "price@partner"`)
	lacks(t, s.spec("A")+s.call("search_products", `{}`), "80", "Manual")

	partner := s.as("public+partner")
	partner.finds(`{"order_by": ["price"]}`, "C A B")
	partner.finds(`{"query": "wiring", "filters": {"price": 80}}`, "A")
	holds(t, partner.call("search_products", `{}`), `"price":{"min":5,"max":90}`)
	s.as("none").finds(`{}`, "")

	for visibilities, want := range map[string]string{
		"public": "2 of 3 products (hidden: 1 partner)", "partner public": "3 of 3 products, with price@partner, spec:Manual@partner",
	} {
		if got, err := s.catalog.Check(strings.Fields(visibilities)); got != want || err != nil {
			t.Errorf("%s is said to see %q, %v", visibilities, got, err)
		}
	}
}

func TestAHiddenPriceDoesNotDecideAPublicOne(t *testing.T) {
	const public, hidden = "sku,name,price,visibility\nA,a,12.500,public\n", "B,b,\"4,20\",partner\n"
	holds(t, open(t, public, "").spec("A"), `"price":12.500,`)
	_, err := try(t, "products.csv", public+hidden, "")
	holds(t, fmt.Sprint(err), `products.csv:2: "12.500" in price is ambiguous, and only rows that are not public settle it; set decimal_mark = ","`)
	for _, file := range []string{public, public + hidden} {
		holds(t, open(t, file, `decimal_mark = ","`).spec("A"), `"price":12500,`)
	}
}

func TestRolesCallAtOnce(t *testing.T) {
	s := demo(t)
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() {
			role, total := "public", `"total":0`
			if i%2 == 0 {
				role, total = "public+partner", `"total":1`
			}
			holds(t, s.as(role).raw("search_products", `{"query": "coriolis"}`).Text, total)
		})
	}
	group.Wait()
}

// Hidden rows share SKUs' shapes, words, values and protocols with the public ones, and add their
// own: near spellings, other units, text among numbers, and bridges.
func TestHiddenProductsChangeNoReply(t *testing.T) {
	const header = "sku,name,description,category,price,in_stock,protocols,bridge,spec:Length,spec:Secret,price@partner,variant_of,visibility\n"
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		// pick draws from the words before the bar or, for a hidden row or a request, from all of them.
		pick := func(words string, all bool) string {
			if !all {
				words, _, _ = strings.Cut(words, " |")
			}
			choices := strings.Fields(strings.ReplaceAll(words, " |", ""))
			return strings.Trim(choices[random.IntN(len(choices))], "_")
		}
		const words, categories = "pump valve steel brass sensor cable | pumps valce stealth censor prototype", "Pumps Valves | pumps Prototypes"
		const protocols, lengths = "OPC-UA MQTT HART | opcua Zigbee", "1m 2m 15m _ | 300mm long 1.500m"
		sku := func() string { return fmt.Sprintf("%s-%d", pick("AB ab A0B", true), random.IntN(40)) }
		var public, all, parents []string
		for taken := map[string]bool{}; len(all) < 60; {
			hidden, code, parent := len(all) > 0 && random.IntN(2) == 0, sku(), ""
			if taken[code] {
				continue
			}
			taken[code] = true
			if len(parents) > 0 && random.IntN(4) == 0 {
				parent = parents[random.IntN(len(parents))]
			} else if !hidden {
				parents = append(parents, code)
			}
			row := func(partnerPrice, visibility string) string {
				return strings.Join([]string{code, "%s", partnerPrice, parent, visibility}, ",") + "\n"
			}
			cells := fmt.Sprintf("%s %s,%s,%s,%d,%s,%s|%s,%s,%s,%s", pick(words, hidden), pick(words, hidden), pick(words, hidden), pick(categories, hidden),
				random.IntN(100), pick("yes no", true), pick(protocols, hidden), pick(protocols, hidden), pick("yes no", true), pick(lengths, hidden), pick("_ | x", hidden))
			if hidden {
				all = slices.Insert(all, random.IntN(len(all)+1), fmt.Sprintf(row("1", pick("partner internal", true)), cells))
			} else {
				all = append(all, fmt.Sprintf(row("1", "public"), cells))
				public = append(public, fmt.Sprintf(row("", "public"), cells))
			}
		}
		without := open(t, header+strings.Join(public, ""), quoting)
		with := open(t, header+strings.Join(all, ""), quoting)
		partner, differences := with.as("public+partner"), 0
		for range 100 {
			filter := fmt.Sprintf(pick(`_ _ "price":{"lt":50} "category":%[1]q "protocols":{"not":%[2]q} "Length":{"gt":1} "Length":%[3]q "Secret":null "Secre":1`, true)+"%.0[4]s",
				pick(categories, true), pick(protocols, true), pick(lengths, true), "")
			query := []string{"", sku(), sku()[:3], pick(words, true), pick(words, true) + " " + pick(words, true), "prototyp"}[random.IntN(6)]
			for name, arguments := range map[string]string{
				"search_products":       fmt.Sprintf(`{"query": %q, "filters": {%s}, "order_by": [%s], "limit": 4}`, query, filter, pick(`_ _ "-price" "Length"`, true)),
				"get_product_spec":      fmt.Sprintf(`{"sku": %q}`, sku()),
				"check_compatibility":   fmt.Sprintf(`{"sku": %q, "protocol": %q}`, sku(), pick(protocols, true)),
				"prepare_quote_request": fmt.Sprintf(`{"items": [{"sku": %q, "quantity": 1}]}`, sku()),
			} {
				if partner.raw(name, arguments) != with.raw(name, arguments) {
					differences++
				}
				want, got := without.raw(name, arguments), with.raw(name, arguments)
				lacks(t, got.Text, "not JSON", "internal error")
				if got != want {
					t.Fatalf("seed %d: %s %s\nwithout hidden products: %s\nwith them: %s", seed, name, arguments, want.Text, got.Text)
				}
			}
		}
		if differences < 100 {
			t.Errorf("seed %d: the hidden products changed only %d replies to a partner, so the requests prove little", seed, differences)
		}
	}
}
