package catalog

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const parts = `sku,name,description
16-07,Hinge,
16-070,Long hinge,
07-16,Latch,
AB.0707-60,Bracket,
AB.0707-61,Wide bracket,
AB-12-13,Clamp,
X1,Screws for 16-07 and AB.0707-60,Fits 16-07. Fits AB.0707-60.
007,Key,
7,Lock,
90.750,Rail,
PRO-100,Drill,
1000,Bolt,
C1,Pro cable 1000 mm,
`

func TestPartNumbersComeFirst(t *testing.T) {
	s := open(t, parts, "")
	for query, want := range map[string]string{
		"16-07": "16-07", "1607": "16-07", "16 07": "16-07", "16-7": "16-07", "16.070": "16-070",
		"AB.0707-60": "AB.0707-60", "ab070760": "AB.0707-60", "AB707-60": "AB.0707-60", "ab 0707 61": "AB.0707-61",
		"AB.07": "AB.0707-60", "AB.707": "AB.0707-60", "0707-61": "AB.0707-61", "datasheet for AB.0707-61": "AB.0707-61",
		"007": "007", "7": "7", "90.750": "90.750", "90750": "90.750", "PRO": "PRO-100", "pro": "C1", "cable 1000": "C1",
	} {
		if got := s.search(fmt.Sprintf(`{"query": %q}`, query)).skus(); len(got) == 0 || got[0] != want {
			t.Errorf("%q found %q, want %s first", query, got, want)
		}
	}
}

func TestCodesGetNoTypoTolerance(t *testing.T) {
	s := open(t, parts, "")
	for _, query := range []string{"AB.0707-62", "ab070762", "16-08", "AB-12-12", "90.751", "PRO-101"} {
		s.finds(fmt.Sprintf(`{"query": %q}`, query), "")
	}
	s.finds(`{"query": "AB.0707-61"}`, "AB.0707-61")
	holds(t, s.call("search_products", `{"query": "bracket AB.0707-62"}`), "The first lacks: ab.0707-62.")
}

func TestWords(t *testing.T) {
	s := open(t, `sku,name,category,description,protocols
A,Alpine Dome Tent,Tents,Sleeps two.,
B,Tent Pegs,Accessories,,
C,Groundsheet,Accessories,Goes under a tent.,
D,Milk Chocolate,Food,,
E,Chocolate Milk,Food,,
F,Café Crème,Food,,
G,Charger 24V,Power,With an RS-485 port.,OPC UA
H,Running Batteries,Power,,
I,防水テント,Tents,,
`, "")
	for query, want := range map[string]string{
		"tents": "A B I C", "chocolate milk": "E D", "milk chocolate": "D E", "cafe creme": "F", "run battery": "H",
		"chocolat": "D E", "chcoolate": "D E", "grondshet": "C", "ground sheet": "C", "grounds": "C", "the pegs for a tent": "B",
		"24 v": "G", "rs485": "G", "rs 485": "G", "opcua": "G", "テント": "I", "!!!": "", "xylophone": "",
	} {
		s.finds(fmt.Sprintf(`{"query": %q}`, query), want)
	}
	holds(t, s.call("search_products", `{"query": "cheap alpine tent"}`), `"total":1`, `"missing_words":["cheap"]`, "No product mentions: cheap.", "these match the most")
}

func TestFiltersAgreeWithTheFile(t *testing.T) {
	s := demo(t)
	rows, err := csv.NewReader(strings.NewReader(read(t, s.path))).ReadAll()
	must(t, err)
	type row = func(string) string
	number := func(text string) float64 { n, _ := strconv.ParseFloat(text, 64); return n }
	for filters, passes := range map[string]func(row) bool{
		`{"price": {"gt": 104, "lte": 198}}`:          func(r row) bool { return number(r("price")) > 104 && number(r("price")) <= 198 },
		`{"price": 329}`:                              func(r row) bool { return r("price") == "329.00" },
		`{"Range (mm)": {"gte": "800"}}`:              func(r row) bool { return number(r("spec:Range (mm)")) >= 800 },
		`{"range_mm": {"not": {"lt": 800}}}`:          func(r row) bool { return r("spec:Range (mm)") == "" || number(r("spec:Range (mm)")) >= 800 },
		`{"spec:Connector": [null, "m8"]}`:            func(r row) bool { return r("spec:Connector") == "" || r("spec:Connector") == "M8" },
		`{"protocols": "opc-ua", "bridge": true}`:     func(r row) bool { return strings.Contains(r("protocols"), "OPC UA") },
		`{"protocols": {"any": {"contains": "bus"}}}`: func(r row) bool { return strings.Contains(r("protocols"), "Modbus") },
		`{"category": "Sensors", "in_stock": false}`:  func(r row) bool { return strings.HasPrefix(r("category"), "Sensors") && r("in_stock") == "false" },
		`{"category": ["flow", "Gateways"]}`:          func(r row) bool { return r("category") == "Sensors > Flow" || r("category") == "Gateways" },
		`{"ip_rating": {"gte": "IP68"}}`:              func(r row) bool { return r("ip_rating") == "IP68" || r("ip_rating") == "IP69K" },
		`{"name": {"contains": "WIRELESS"}}`:          func(r row) bool { return strings.Contains(r("name"), "Wireless") },
	} {
		var want []string
		housings := map[string]int{}
		for _, cells := range rows[1:] {
			if r := func(name string) string { return cells[slices.Index(rows[0], name)] }; r("visibility") == "public" && passes(r) {
				want = append(want, r("sku"))
				housings[r("spec:Housing")]++
			}
		}
		slices.Sort(want)
		page := s.search(`{"limit": 50, "filters": ` + filters + `}`)
		if want == nil || page.Total != len(want) || !slices.Equal(page.skus(), want) {
			t.Errorf("%s found %d: %v, want %v", filters, page.Total, page.skus(), want)
		}
		delete(housings, "")
		if fmt.Sprint(page.Facets["Housing"].Values) != fmt.Sprint(housings) {
			t.Errorf("%s has the facet %v, want %v", filters, page.Facets["Housing"], housings)
		}
	}
}

func TestBadFiltersSayHowToMendThem(t *testing.T) {
	s := demo(t)
	s.refuses("search_products", `{"filters": {"Housng": "x", "Connector": "M13", "price": {"gt": "cheap"}, "in_stock": "maybe"}, "order_by": "cost"}`,
		"did you mean Housing?", "M12, M8, RJ45, Terminals", `"cheap" is not a number`, "neither true nor false", `order_by: no product has a field or spec named "cost"`)
	s.refuses("search_products", `{"filters": {"Housing": {"gt": 3}, "price": {"top": 3}}}`, "cannot be read as numbers", "use order_by")
	s.refuses("search_products", `{"limit": 51}`, "at most 50")
}

func TestSpecsWithUnits(t *testing.T) {
	s := open(t, "sku;name;spec:Length;spec:Mixed;spec:Torn;spec:Code\nA;a;2,5 m;2 m;1,800;007\nB;b;10 m;300 mm;950;7\nC;c;on request;;;\nD;d;0,75m;;;\n", "")
	s.finds(`{"filters": {"Length": {"gt": 1}}, "order_by": ["-Length"]}`, "B A")
	s.finds(`{"filters": {"Length": {"lte": "2.5 m"}}, "order_by": ["Length"]}`, "D A")
	s.finds(`{"filters": {"Length": ["2,5 m", "on request"]}}`, "A C")
	s.finds(`{"order_by": ["-Length"]}`, "B A D C")
	s.finds(`{"filters": {"Code": "007"}}`, "A")
	s.refuses("search_products", `{"filters": {"Length": {"gt": "5 kg"}, "Mixed": {"gt": 1}, "Torn": {"gt": 1}}}`,
		"this field's unit (m)", "several units (m, mm)", "Torn: its values")
	holds(t, s.call("search_products", `{}`), `"min":0.75,"max":10,"unit":"m"`)
}

func TestAnEmptyResultSaysWhatToRelax(t *testing.T) {
	s := demo(t)
	page := s.search(`{"query": "gateway", "filters": {"price": {"lt": 10}, "in_stock": true}}`)
	withoutPrice := s.search(`{"query": "gateway", "filters": {"in_stock": true}}`).Total
	holds(t, strings.Join(page.Notes, " "), fmt.Sprintf("Without the filter on price, the total would be %d.", withoutPrice), "Without the query, the total would be 2.")
	lacks(t, strings.Join(page.Notes, " "), "in_stock")
}

func TestPagesNeitherSkipNorRepeat(t *testing.T) {
	s := demo(t)
	for _, request := range []string{`"query": ""`, `"query": "sensor"`, `"order_by": ["ip_rating", "-price"]`, `"order_by": "-Range (mm)"`} {
		var got []string
		for cursor := new(""); cursor != nil; {
			page := s.search(fmt.Sprintf(`{%s, "limit": 7, "cursor": %q}`, request, *cursor))
			got, cursor = append(got, page.skus()...), page.NextCursor
		}
		whole := s.search(`{` + request + `, "limit": 50}`)
		if len(got) != whole.Total || !slices.Equal(got[:len(whole.Products)], whole.skus()) {
			t.Errorf("%s: pages gave %v, want %v", request, got, whole.skus())
		}
	}
	s = open(t, "sku,name\nB,b\nC,c\nD,d\n", "")
	next := fmt.Sprintf(`"cursor": %q}`, *s.search(`{"limit": 2}`).NextCursor)
	s.refuses("search_products", `{"query": "c", `+next, "not from this search")
	must(t, os.WriteFile(s.path, []byte("sku,name\nA,a\nB,b\nC,c\nD,d\n"), 0o600))
	s.finds(`{`+next, "D")
	must(t, os.WriteFile(s.path, []byte("sku,name\nD,d\n"), 0o600))
	s.refuses("search_products", `{`+next, "has changed")
}

func TestFiltersHoldForOneVariant(t *testing.T) {
	s := open(t, read(t, "testdata/shopify-older.csv"), "")
	s.finds(`{"filters": {"Size": "M", "in_stock": true}}`, "")
	s.finds(`{"filters": {"Size": "S", "Colour": "Blue"}}`, "")
	holds(t, s.call("search_products", `{"filters": {"Size": ["M", "L"], "in_stock": true}}`),
		`"price":44.00,"currency"`, `"variant_skus":["trail-shirt-l-blue"]`, `"Colour":{"values":{"Blue":1}}`)
	holds(t, s.call("search_products", `{"query": "shirt"}`), `"price":40.00,"price_max":44.00`, `"Colour":{"values":{"Blue":1,"Red":1}}`)
}

func TestRepliesKeepToTheLimit(t *testing.T) {
	var file strings.Builder
	file.WriteString("sku,name,variant_of,spec:Note\n")
	for i := range 400 {
		fmt.Fprintf(&file, "P%d,%s,,\nV%[1]d,,P0,%[3]s%[1]d\n", i, strings.Repeat("long ", 100), strings.Repeat("x", 200))
	}
	s := open(t, file.String(), "[limits]\nreply_bytes = 9000\n")
	for reply, note := range map[string]string{s.call("search_products", `{"limit": 50}`): "The page was cut", s.spec("P0"): "of 400 variants"} {
		holds(t, reply, note)
		if len(reply) > 9000 {
			t.Errorf("a reply has %d bytes", len(reply))
		}
	}
}

func FuzzSearch(f *testing.F) {
	f.Add("AB.0707-60 sensro", "Range (mm)", `{"gte": "2,5 m"}`)
	f.Add("4-20mA ™ 防水 0", "protocols", `{"not": [null, "io link"]}`)
	s := demo(f)
	f.Fuzz(func(t *testing.T, query, name, condition string) {
		s.t = t
		result := s.raw("search_products", fmt.Sprintf(`{"query": %q, "filters": {%q: %s}, "order_by": [%[2]q]}`, query, name, condition))
		lacks(t, result.Text, "internal error")
		lacks(t, s.raw("get_product_spec", fmt.Sprintf(`{"sku": %q}`, query)).Text, "internal error")
	})
}
