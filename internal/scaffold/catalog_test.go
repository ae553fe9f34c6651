package scaffold

import (
	"os"
	"strings"
	"testing"
)

func TestInitProposesAColumnMapping(t *testing.T) {
	enter(t, "parts.csv", "Part No.,Description,Cost price,List Price (EUR),Margin %,Internal note,Weight (kg),Brand,Bin,Stock,Status\n"+
		"P-1,Pump,7.77,100,92,ask first,2.5,Acme,R17,4,active\nP-2,Prototype,7.77,50,84,,1,Acme,R18,0,draft\n")
	initialise(t, "parts.csv")
	served := call(t, "", "search_products", "{}") + call(t, "", "get_product_spec", `{"sku": "P-1"}`)
	wantText(t, served, `"name":"Pump"`, `"price":100`, `"in_stock":true`, `"Weight (kg)":"2.5"`, `"Brand":"Acme"`)
	for _, secret := range []string{"7.77", "92", "ask first", "R17", "Prototype"} {
		if strings.Contains(served, secret) {
			t.Errorf("%s is served: %s", secret, served)
		}
	}
	written := string(must(os.ReadFile("cairn.toml")))
	wantText(t, written, `# "spec:Bin" = "Bin"`)
	if strings.Contains(written, "Cost") {
		t.Errorf("a cost is offered: %s", written)
	}
}

func TestInitAsksWhatAStatusMeans(t *testing.T) {
	enter(t, "products.csv", "sku,name,status\nA,a,1\nB,b,2\n")
	must(Write(t.Context(), ".", Options{Sources: []string{"products.csv"}}))
	wantText(t, string(must(os.ReadFile("cairn.toml"))), "[catalog.published_when]\n# status = [\"1\", \"2\"]")
}
