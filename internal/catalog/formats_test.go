package catalog

import (
	"fmt"
	"strings"
	"testing"

	"cairn/internal/problem"
)

// withColumn is a file in which the product A has the first value, and B the second.
func withColumn(header, first, second string) string {
	return fmt.Sprintf("sku,name,%s\nA,a,%s\nB,b,%s\n", header, first, second)
}

func TestAStatusColumnHidesDrafts(t *testing.T) {
	for _, c := range [][3]string{
		{"status", "active", "draft"}, {"Product Status", "Published", "Archived"}, {"published", "true", "false"},
		{"is_active", "1", "0"}, {"Active (0/1)", "1", "0"}, {"Product Visible?", "Y", "N"}, {"hidden", "", "x"}, {"isDraft", "no", "yes"},
		{"Veröffentlicht", "1", "-1"}, {"Sichtbarkeit im Katalog", "catalog", "hidden"}, {"Artikelstatus", "aktiv", "Entwurf"},
		{"phase", "live", "draft"}, {"spec:Status", "active", "draft"}, {"Publié", "oui", "non"}, {"State", "Sold out", "Not published"},
	} {
		s := open(t, withColumn(c[0], c[1], c[2]), "")
		if public, internal := s.search(`{}`).skus(), s.as("internal").search(`{}`).skus(); fmt.Sprint(public, internal) != "[A] [B]" {
			t.Errorf("%q: the public sees %v, and internal roles %v", c, public, internal)
		}
	}
	for _, mapping := range []string{`"spec:Phase" = "Active"`, `in_stock = "Active"`, ""} {
		open(t, "No,Title,Active\nA,a,yes\nB,b,no\n", "[catalog.columns]\nsku = 'No'\nname = 'Title'\n"+mapping).finds(`{}`, "A")
	}
	open(t, "sku,name,visibility,status\nA,a,public,NRND\nB,b,public,draft\n", "").finds(`{}`, "A")
	lacks(t, open(t, "sku,name,variant_of,status\nA,a,,active\nA1,,A,\nA2,,A,draft\n", "").spec("A"), "A2")
	open(t, "ID,Type,SKU,Name,Regular price,Status\n1,simple,A,a,1,publish\n2,simple,B,b,1,private\n", "").finds(`{}`, "A")
}

func TestAnUnclearStatusStopsTheFile(t *testing.T) {
	for _, c := range [][3]string{
		{"status", "1", "2"}, {"status", "active", "NRND"}, {"published", "true", ""}, {"published_at", "2020-01-01", ""},
		{"do_not_publish", "0", "1"}, {"No publish", "0", "1"}, {"Show on web", "Y", "N"}, {"Approval status", "A", "P"},
		{"Zveřejněno", "1", "-1"}, {"Δημοσιευμένο", "1", "0"}, {"step", "shipping", "draft"},
	} {
		file := withColumn(c[0], c[1], c[2])
		if _, err := try(t, "products.csv", file, ""); !problem.Is(err) || !strings.Contains(err.Error(), "[catalog.published_when]") {
			t.Errorf("%q gave %v", c, err)
		}
		open(t, file, fmt.Sprintf("[catalog.published_when]\n%q = [%q]", c[0], c[1])).finds(`{}`, "A")
		open(t, file, fmt.Sprintf("[catalog.published_when]\n%q = ['*']", c[0])).finds(`{}`, "A B")
	}
	for _, file := range []string{
		"ID,Tip,sku,name,Publicat\n1,simple,A,a,1\n2,simple,B,b,0\n",
		"ID,Typ,SKU,Name,Veröffentlicht,Übergeordnet\n1,variable,A,a,0,\n2,variation,B,b,1,A\n",
	} {
		_, err := try(t, "products.csv", file, "")
		holds(t, fmt.Sprint(err), "products.csv:1: looks like a WooCommerce export with translated headers")
	}
}

func TestOtherColumnsAreNoStatus(t *testing.T) {
	for _, c := range [][3]string{
		{"Tax status", "taxable", "none"}, {"featured", "1", "0"}, {"spec:Status LED", "yes", "no"}, {"spec:Published", "1999", "2004"},
		{"spec:Hinge", "hidden", "surface"}, {"Internal note", "ask Sales", "secret"}, {"category", "Draft", "Bottled"},
		{"Active ingredient", "zinc", "iron"}, {"stock_status", "instock", "outofstock"},
	} {
		open(t, withColumn(c[0], c[1], c[2]), "").finds(`{}`, "A B")
	}
}

func TestMagento(t *testing.T) {
	const patterns = "url_pattern = 'https://shop.example.com/{url_key}.html'\nimage_pattern = 'https://shop.example.com/media/{base_image}'\n"
	s := open(t, read(t, "testdata/magento.csv"), patterns)
	s.finds(`{}`, "BAG CAP TEE")
	s.as("internal").finds(`{}`, "NOWHERE OFF PART VIEW")
	s.finds(`{"filters": {"category": "Hats, Caps", "size": "M", "material": "wool", "in_stock": true}}`, "TEE")
	holds(t, s.spec("TEE"), `"name":"Trail Tee"`, `"price":20.000000,"price_max":22.000000`, "Soft & light.", "Men > Tops")
	holds(t, s.spec("TEE-S"), `"url":"https://shop.example.com/trail-tee.html","image":"https://shop.example.com/media/t/e/tee%20s.jpg"`)
	holds(t, s.spec("BAG"), `"price":32.000000`, `"in_stock":true`)
	holds(t, s.spec("CAP"), `"price":9.000000`)
	lacks(t, s.as("public+internal").spec("TEE"), "7.77", "ACME9", "rolled")
	lacks(t, s.spec("TEE"), "TEE-L")
	holds(t, open(t, read(t, "testdata/magento.csv"), "attributes = ['sleeve']").spec("TEE"), `"sleeve":"Short, rolled"`)

	open(t, "SKU,Name,Product Online,Visibility\nA,a,1,Catalog\nB,b,2,Catalog\n", "").finds(`{}`, "A")

	const unclear = "sku,name,product_online,price,special_price,special_price_to_date\nA,a,1,9,5,1/2/60\n"
	_, err := try(t, "products.csv", unclear, "")
	holds(t, fmt.Sprint(err), `products.csv:2: the special price's date "1/2/60" is not clear`)
	holds(t, open(t, unclear, "date_order = 'dmy'").spec("A"), `"price":5,`)
	_, err = try(t, "products.csv", "sku,name,product_online,visibility\nA,a,1,Katalog\n", "")
	holds(t, fmt.Sprint(err), `products.csv:2: the visibility "Katalog" is not one of Magento's`)
}

func TestGoogleMerchantFeeds(t *testing.T) {
	s, err := try(t, "feed.xml", read(t, "testdata/merchant.xml"), "")
	must(t, err)
	s.finds(`{}`, "J")
	s.finds(`{"filters": {"Color": "Red", "in_stock": true}}`, "")
	holds(t, s.spec("J"), `"name":"Rain jacket","category":"Clothes > Jackets","price":70.00,"price_max":1200.00,"currency":"EUR"`,
		`"url":"https://shop.example.com/j?c=red&s=1"`, `"description":"Dry inside."`, `"specs":{"Brand":"Acme"}`, `"Layers":"3, bonded"`)
	lacks(t, s.spec("J"), "7.77", "4.95", "rototype", "J-X")

	s, err = try(t, "feed.txt", "id\ttitle\timage link\tprice\tavailability\texcluded_destination\tcustom_label_0\n"+
		"A\ta\thttps://shop.example.com/a.jpg\t4,20 RON\tpreorder\tDisplay_ads\tlow margin\nB\tb\t\t1 RON\tin stock\tShopping_ads,Free_listings\t\n", "")
	must(t, err)
	s.finds(`{}`, "A")
	holds(t, s.spec("A"), `"price":4.20,"currency":"RON","in_stock":false,"image":"https://shop.example.com/a.jpg"`, `"specs":{}`)

	_, err = try(t, "feed.xml", "<rss>\n<item><id>A</id>\n</rss>", "")
	holds(t, fmt.Sprint(err), "feed.xml:2: is not valid XML")
}

func TestShopifyStockThatNeverRunsOut(t *testing.T) {
	for _, header := range []string{
		"Handle,Title,Variant Price,Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy\n",
		"URL handle,Title,Price,Inventory tracker,Inventory quantity,Continue selling when out of stock\n",
	} {
		s := open(t, header+"gone,a,1,shopify,0,deny\nuntracked,b,1,,0,deny\noversold,c,1,shopify,-2,CONTINUE\n", "")
		s.finds(`{"filters": {"in_stock": true}}`, "oversold untracked")
	}
}

func TestOnlyWebLinksAreServed(t *testing.T) {
	const file = "sku,name,url,image\nA/1 #,a,,javascript:alert(1)\nB,b,HTTP://shop.example.com/b c,//shop.example.com/b.jpg\n" +
		"C,c,https://me:secret@shop.example.com/,\"data:image/png;base64,AA\"\n"
	s := open(t, file, "")
	holds(t, s.spec("B"), `"url":"http://shop.example.com/b%20c"`)
	lacks(t, s.call("search_products", `{}`), "javascript", "b.jpg", "secret", "data:", `"url":{`)
	holds(t, open(t, file, "url_pattern = 'https://shop.example.com/p?id={sku}'").spec("A/1 #"), `"url":"https://shop.example.com/p?id=A%2F1%20%23"`)
	for pattern, want := range map[string]string{
		"https://{sku}.example.com/": "must start with a web address", "https://example.com{sku}": "must start with a web address",
		"ftp://example.com/{sku}": "must start with a web address", "https://example.com/{nme}": "did you mean name?",
	} {
		_, err := try(t, "products.csv", file, "url_pattern = '"+pattern+"'")
		holds(t, fmt.Sprint(err), "cairn.toml:3", want)
	}
}
