package catalog

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/problem"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse/local"
)

func TestValuesAreKeptAsWritten(t *testing.T) {
	s := open(t, "sku;name;price;cost;brand\n007;Key\u202e\u0007;4,20;7,77;Acme\n90.750;Rail;1.800,00;7,77;Acme\n", `currency = "EUR"`)
	holds(t, s.spec("007"), `"sku":"007","name":"Key"`, `"price":4.20,"currency":"EUR"`)
	holds(t, s.spec("90.750"), `"sku":"90.750"`, `"price":1800.00`)
	lacks(t, s.spec("007")+s.call("search_products", `{}`), "77", "Acme")
	s.refuses("get_product_spec", `{"sku": "7"}`, "the nearest are: 007")
	line, err := s.catalog.Describe()
	must(t, err)
	holds(t, line, "never served: cost, brand")

	const torn = "sku;name;price\nA;a;1,800\n"
	holds(t, open(t, torn, `decimal_mark = "."`).spec("A"), `"price":1800,`)
	holds(t, open(t, torn+"B;b;4,20\n", "").spec("A"), `"price":1.800,`)
}

func TestBadFilesAreReportedWithTheirLines(t *testing.T) {
	for _, c := range []struct{ csv, settings, want string }{
		{"sku;name;price\nA;a;1,800\n", "", `products.csv:2: "1,800" in price is ambiguous`},
		{"sku,name,price\nA,\"two\nlines\",1\nB,b,ask\n", "", `products.csv:4: "ask" in price is not a number`},
		{"sku,name,price\nA,a,-1\n", "", "products.csv:2: -1 in price is no price"},
		{"sku,name,in_stock\nA,a,soon\n", "", `products.csv:2: "soon" in in_stock`},
		{"sku,name,Visibility\nA,a,public\nB,b,\n", "", "products.csv:3: visibility is empty"},
		{"sku,name,visibility\nA,a,Public.\n", "", `products.csv:2: the visibility "public." is not quite public`},
		{"sku,name,currency,variant_of\nA,a,EUR,\nB,,USD,A\n", "", "products.csv:3: the variant is priced in USD, and its product in EUR"},
		{"sku,name,visiblity\nA,a,partner\n", "", `products.csv:1: the column "visiblity" would be ignored`},
		{"sku,name,visibility,Visibility\nA,a,public,partner\n", "", "products.csv:1: "},
		{"sku,name\nA,a\nA,b\n", "", `products.csv:3: the SKU "A" is also on line 2`},
		{"sku,name,price\n,a,1\nB,,1\n", "", "products.csv:2: sku is empty"},
		{"sku,name\n" + strings.Repeat("x", 129) + ",a\n", "", "products.csv:2: the SKU is longer"},
		{"sku,name,variant_of\nA,a,Z\n", "", `products.csv:2: variant_of is "Z"`},
		{"Part,Title\nA,a\n", "", "products.csv:1: needs the columns sku and name"},
		{"Part,name\nA,a\n", "[catalog.columns]\nsku = 'Prat'", `cairn.toml:4: the product file has no column "Prat"; did you mean Part?`},
		{"sku,name\nA,a\n", "[catalog.columns]\nprize = 'name'", "did you mean price?"},
		{"sku,name,visibility\nA,a,partner\n", "[catalog.columns]\nvisibility = ''", "cannot be left out"},
		{"sku,name\nA,a\n", "quote_url = 'javascript:alert(1)'", "cairn.toml:3: quote_url"},
		{"ID,Type,Name,Regular price,Parent\n1,variation,a,1,id:9\n", "", `products.csv:2: the parent "id:9"`},
		{"Handle,Title,Variant Price\na,,1\n", "", "products.csv:2: no row with this handle has a title"},
	} {
		if _, err := try(t, "products.csv", c.csv, c.settings); !problem.Is(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gave %v, want %s", c.csv, err, c.want)
		}
	}
}

func TestColumnMapping(t *testing.T) {
	s := open(t, "Part No,Title,List,price,Dealer,Kg,Who,description\nA-1,Pump,100,7.77,80,2.5,Public,do not sell\nA-2,Valve,50,7.77,40,1,partner,\n", `
[catalog.columns]
sku = "part no"
name = "Title"
price = "List"
"price@partner" = "Dealer"
"spec:Weight (kg)" = "Kg"
visibility = "Who"
description = ""`)
	holds(t, s.spec("A-1"), `"name":"Pump"`, `"price":100`, `"description":""`, `"specs":{"Weight (kg)":"2.5"}`)
	holds(t, s.as("public+partner").spec("a-1"), `"price":80`)
	s.finds(`{}`, "A-1")
}

func TestOtherFormats(t *testing.T) {
	db, err := local.Memory()
	must(t, err)
	defer db.Close()
	parquet := filepath.Join(t.TempDir(), "p.parquet")
	_, err = db.Exec(`COPY (SELECT '007' AS sku, 'Key' AS name, 4.25 AS price, true AS in_stock, ['A', 'B'] AS protocols, 3 AS "spec:Pins", 7.77 AS cost) TO ` + sqlgen.Standard.Literal(parquet))
	must(t, err)
	for name, content := range map[string]string{
		"p.parquet": read(t, parquet),
		"p.xlsx":    read(t, "testdata/native.xlsx"),
		"p.json":    `[{"sku": "007", "name": "Key", "price": 4.25, "in_stock": true, "protocols": ["A", "B"], "specs": {"Pins": 3}, "cost": 7.77}]`,
	} {
		s, err := try(t, name, content, "")
		must(t, err)
		const want = `{"sku":"007","name":"Key","category":null,"price":4.25,"currency":null,"in_stock":true,"description":"","ip_rating":null,"protocols":["A","B"],"specs":{"Pins":"3"}}`
		if got := s.spec("007"); got != want {
			t.Errorf("%s gave %s", name, got)
		}
	}
}

func TestShopify(t *testing.T) {
	s := open(t, read(t, "testdata/shopify-older.csv"), "")
	s.finds(`{}`, "MUG spork tall-mug trail-shirt")
	s.finds(`{"query": "MUG", "limit": 2}`, "MUG tall-mug")
	s.finds(`{"query": "4006381333931"}`, "trail-shirt")
	s.finds(`{"query": "ts-m-red"}`, "trail-shirt")
	holds(t, s.spec("MUG"), `"name":"Camp Mug"`) // the draft with this SKU does not take it
	holds(t, s.spec("trail-shirt"), `"description":"Dries fast & packs small. Merino Flat seams"`, `"Tags":"summer, wool"`,
		`{"sku":"0042","price":40.00,"in_stock":true,`, `{"sku":"TS M RED","price":42.00,"in_stock":false,`, `"Size":"L","Weight (g)":"170"}}]}`)
	holds(t, s.spec("TS M RED"), `"price":42.00,"currency"`, `"variant_of":"trail-shirt"`)
	lacks(t, s.spec("MUG")+s.spec("trail-shirt"), "7.77", "Default Title", "jpg")
	s.as("internal").finds(`{}`, "MUG ST-1 ST-2")

	s = open(t, read(t, "testdata/shopify-newer.csv"), "")
	s.finds(`{"filters": {"Volume": {"gt": 10}, "category": "Bags"}}`, "dry-bag")
	holds(t, s.spec("dry-bag"), `"price":15.00,"price_max":25.00`, "Keeps water out.")
	holds(t, s.as("public+partner").spec("dry-bag"), `"price":11.00,"price_max":25.00`)
	s.as("internal").finds(`{}`, "NB-1")
}

func TestWooCommerce(t *testing.T) {
	s := open(t, read(t, "testdata/woocommerce.csv"), "")
	s.finds(`{}`, "007 90.750 hoodie")
	s.finds(`{"filters": {"category": "Gifts, small"}}`, "hoodie")
	s.finds(`{"filters": {"category": "Clothing", "Weight (lbs)": {"lt": 1}}}`, "90.750")
	s.finds(`{"filters": {"Color": "Blue", "in_stock": true}}`, "")
	holds(t, s.spec("hoodie"), `"price":42,"price_max":47`, `"description":"Warm. Thick cotton."`, `{"sku":"id:12","price":47,"in_stock":false`)
	holds(t, s.spec("90.750"), `"name":"Cap & Badge"`, `"price":18,`)
	holds(t, s.spec("007"), `"price":55,`)
	lacks(t, s.spec("hoodie")+s.spec("90.750")+s.call("search_products", `{}`), "7.77", "ecret", "old")
	s.as("internal").finds(`{}`, "draft hidden private")
	holds(t, s.as("public+internal").spec("hoodie"), "hoodie-gold")
}

func TestWooCommerceSavedByAnotherProgram(t *testing.T) {
	const header = "ID,Type,Name,Published,In stock?,Regular price,Weight （kg）,Attribute 1 name,Attribute 1 value(s),Attribute 1 visible\n"
	for _, flags := range [][2]string{{"1.0", "0.0"}, {"TRUE", "FALSE"}} {
		s := open(t, header+fmt.Sprintf("7.0,simple,Belt,%s,%[1]s,5,2,Supplier,Acme,%s\n", flags[0], flags[1]), "")
		holds(t, s.spec("id:7"), `"in_stock":true`, `"specs":{"Weight （kg）":"2"}`)
		holds(t, s.as("public+internal").spec("id:7"), "Acme")
	}
}

func TestAChangedFileIsPickedUp(t *testing.T) {
	s := open(t, "sku,name,visibility\nA,a,public\nB,b,public\n", "")
	s.finds(`{}`, "A B")
	must(t, os.WriteFile(s.path, []byte("sku,name,visibility\nA,a,public\nSECRET,b,partner\nSECRET,c,partner\n"), 0o600))
	result := s.raw("search_products", `{}`)
	lacks(t, result.Text, "SECRET", "products.csv")
	if !result.IsError {
		t.Errorf("a broken file was served: %s", result.Text)
	}
	holds(t, s.log.String(), "products.csv:4")
	must(t, os.WriteFile(s.path, []byte("sku,name,visibility\nA,a,public\nB,b,partner\n"), 0o600))
	s.finds(`{}`, "A")
}

func FuzzProductFile(f *testing.F) {
	for _, name := range []string{"shopify-older", "shopify-newer", "woocommerce", "magento"} {
		f.Add(read(f, "testdata/"+name+".csv"))
	}
	f.Add("sku,name,variant_of,price@x,protocols,spec:L\nA,a,,1,x|y,2 m\nB,,A,2,,\n")
	f.Fuzz(func(t *testing.T, content string) {
		s, err := try(t, "products.csv", content, "")
		if err != nil {
			if !problem.Is(err) {
				t.Fatal(err)
			}
			return
		}
		for _, sku := range s.search(`{}`).skus() {
			arguments, _ := json.Marshal(map[string]string{"sku": sku})
			s.call("get_product_spec", string(arguments))
		}
	})
}
