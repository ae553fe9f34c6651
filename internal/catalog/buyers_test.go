package catalog

import (
	"fmt"
	"strings"
	"testing"
)

// findsEach checks what each query finds, in order. With a "?" at its end, the first product must lack some word.
func (s shop) findsEach(cases map[string]string) {
	s.t.Helper()
	for query, want := range cases {
		page := s.search(fmt.Sprintf(`{"query": %q}`, query))
		got := strings.Join(page.skus(), " ")
		if got != "" && page.Products[0].MissingWords != nil {
			got = page.Products[0].SKU + "?"
		}
		if got != want {
			s.t.Errorf("%q found %q, want %q", query, got, want)
		}
	}
}

func TestModelNumbersInNamesAndDescriptions(t *testing.T) {
	open(t, `sku,name,description
QA,Aurel DVP-FX820/R portable DVD player,
QB,Aurel DVP-FX830 portable DVD player,
QC,Aurel belt-drive turntable,Model PSLX350H. Two speeds.
QD,Carrying case for Aurel PS-LX350H,
QE,Norden KX TG820 B cordless phone,
QF,Norden KX TG820 S cordless phone,
`, "").findsEach(map[string]string{
		"dvpfx820r": "QA", "DVP FX820 R": "QA", "fx820": "QA", "dvp-fx820": "QA", "aurel ps-lx350h turntable": "QC",
		"PS LX350H": "QC QD", "kxtg820s": "QF", "KX-TG820/B": "QE", "DVP-FX821": "", "dvpfx8200": "",
		"Aurel 8\" widescreen DVD player DVPFX820/W white": "QA?", "norden phone kxtg820sna": "QF?",
	})
}

func TestQuantities(t *testing.T) {
	open(t, `sku,name,spec:Supply,spec:Length (m),spec:Range [bar],spec:Ambient
FAN-A,Cabinet fan 230V,,,,-20...+70 °C
FAN-B,Cabinet fan,48 V DC,,,-40°C to 85°C
CAB-A,Sensor cable,,"2,5",,
CAB-B,Sensor cable,,10,,
CAB-C,"Patch cable, 250 cm, 10 pin",,,,
PT-A,Pressure sensor 4–20 mA,,,0-10,
PT-B,Pressure sensor 0...10 V,,,0 to 100,
TV-A,"Monitor 24""",,,,
PIPE,Elbow 1/2 in,,,,
`, "").findsEach(map[string]string{
		"48V fan": "FAN-B", "fan 48VDC": "FAN-B", "48 volts": "FAN-B", "fan 230 v": "FAN-A", "12v elbow": "PIPE?", "12 V": "",
		"10m cable": "CAB-B", "sensor cable 2500mm": "CAB-A", "2.5 m patch": "CAB-C", "24 inch monitor": "TV-A", `0.5" elbow`: "PIPE",
		"0-10 bar": "PT-A", "0…10bar": "PT-A", "0 — 1 MPa": "PT-A", "sensor 0 to 100 bar": "PT-B", "0-10V": "PT-B", "0-100": "PT-B",
		"4-20mA": "PT-A", "4 mA to 20 mA": "PT-A", "-40..85°C": "FAN-B", "fan -20 to 70 °C": "FAN-A", "2 in elbow": "PIPE?",
		"0-230 V": "FAN-A",
	})
}

func TestFiltersConvertUnits(t *testing.T) {
	s := open(t, "sku,name,spec:Length (m),spec:Weight,spec:Range,spec:Limit\nA,a,0.3,900 g,0-10 bar,100 °C\nB,b,2,1.5 kg,0…16 bar,20 °C\nC,c,50 cm,2 lb,,\n", "")
	for filters, want := range map[string]string{
		`"Length (m)": "300 mm"`: "A", `"Length (m)": {"gt": "1 ft"}`: "B C", `"Length (m)": {"lte": 0.5}`: "A C",
		`"Weight": {"gt": "0.9 kg"}`: "B C", `"Weight": "1500g"`: "B", `"Range": "0 to 1.6 MPa"`: "B", `"Limit": {"gte": "212 °F"}`: "A",
	} {
		s.finds(`{"filters": {`+filters+`}}`, want)
	}
	s.finds(`{"order_by": ["Weight"]}`, "A C B")
	s.refuses("search_products", `{"filters": {"Weight": {"gt": 1}, "Length (m)": {"gt": "2 kg"}}}`, "send the number with one", "unit (m)")
}

func TestAPricePhraseBecomesAFilter(t *testing.T) {
	s := open(t, "sku,name,price\nRACE,Race helmet,1200\nCITY,City helmet,60\nKID,Child helmet,19.90\nBOOK,Fit over 50,12\nSHOE,Air Max 90,130\nBOLT,Bolt 60 mm,70\n", "")
	for query, want := range map[string]string{
		"helmet under 60": "KID", "Helmets up to $60": "CITY KID", "under €20 helmet": "KID", "helmet over 1,000": "RACE", "helmet <= 19,90": "KID",
		"helmet between 50 and 100": "CITY", "helmet $50-$100": "CITY", "helmet 60 euros or less": "CITY KID", "helmet above 1.1k": "RACE",
		"under 15": "BOOK", "helmet max 20 EUR": "KID", "helmet below 61 for the city": "CITY",
		"fit over 50": "BOOK", "air max 90": "SHOE", "bolt under 60 mm": "BOLT",
	} {
		s.finds(fmt.Sprintf(`{"query": %q, "order_by": ["sku"]}`, query), want)
	}
	holds(t, s.call("search_products", `{"query": "helmet under 60"}`), `"total":1`, `"query_filters":{"price":{"lt":60}}`, `\"under 60\" was read as`)
	holds(t, s.call("search_products", `{"query": "helmet under 5"}`), "Without the filter on price, the total would be 3.")
}

func TestWordsHoldForOneVariantFirst(t *testing.T) {
	var file strings.Builder
	file.WriteString("sku,name,description,variant_of,in_stock,spec:Colour,spec:Size\n")
	for i := range 2 * 30 { // more than get a closer look
		fmt.Fprintf(&file, "A%d,Jacket,,,,Red|Blue,\nA%[1]d-1,,,A%[1]d,yes,Red,S\nA%[1]d-2,,,A%[1]d,yes,Blue,XL\n", i)
	}
	file.WriteString("Z,Long winter jacket,,,,,\nZ-1,,,Z,no,Red,XL\nZ-2,,With a fleece lining.,Z,yes,Blue,S\n")
	s := open(t, file.String(), "")
	page := s.search(`{"query": "red xl jacket"}`)
	if first := page.Products[0]; first.BestVariant != "Z-1" || first.MissingWords != nil || page.Products[1].MissingWords == nil {
		t.Errorf("got %+v", page.Products[:2])
	}
	s.findsEach(map[string]string{"fleece": "Z", "red fleece": "Z?"})
	if first := s.search(`{"query": "red xl winter", "filters": {"in_stock": true}}`).Products[0]; first.MissingWords == nil {
		t.Errorf("a variant that is out of stock met the words: %+v", first)
	}
}

func TestSynonyms(t *testing.T) {
	const file = "sku,name\nA,Leather sofa\nB,Couch cover\nC,Flat screen television\nD,Screen cleaner\n"
	open(t, file, `synonyms = [["sofa", "couch"], ["TV", "telly", "flat screen"]]`).findsEach(map[string]string{
		"leather couches": "A", "sofa": "A B", "couch": "B A", "telly": "C",
	})
	_, err := try(t, "products.csv", file, `synonyms = [["sofa, couch"]]`)
	holds(t, fmt.Sprint(err), "cairn.toml:3: each list of synonyms needs two or more")
}

func TestNearMatchesAreFewAndSaySo(t *testing.T) {
	s := open(t, "sku,name,category\nA,Dome tent,Tents\nB,Tunnel tent,Tents\nC,Waterproof jacket,Clothes\nD,Tentacle toy,Toys\nE,Chain lock,Locks\n", "")
	s.findsEach(map[string]string{
		"waterproof tent": "A?", "sturdy weatherproof lock": "E?", "dome tent 2026": "A?",
		"quantum xylophone": "", "intention content": "", "rock concert": "", "chain of custody paperwork template": "",
	})
	open(t, "sku,name,description,spec:Ports\nA,Switch,Safe near food.,8\nB,Switch,,4\n", "").findsEach(map[string]string{
		"dog food": "", "8-port switch": "A",
	})
	holds(t, s.call("search_products", `{"query": "tent"}`), `"total":2`, `"category":{"values":{"Tents":2}}`)
	holds(t, s.call("search_products", `{"query": "dome tent"}`), `"total":1`)
	holds(t, s.call("search_products", `{"query": "tunel tent"}`), "No product mentions tunel, so it was read as tunnel.")
}
