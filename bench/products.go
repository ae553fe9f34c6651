package main

import (
	"encoding/csv"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// A distributor's vocabulary: a few hundred common words, and a long tail of brands, ranges and rare terms.
var (
	departments = map[string]string{
		"Sensors":     "proximity sensor,pressure transmitter,temperature probe,flow meter,level switch,rotary encoder,light barrier,load cell,humidity sensor,vibration monitor",
		"Fasteners":   "hex bolt,machine screw,lock nut,flat washer,blind rivet,threaded rod,wall anchor,hose clamp,cable tie,retaining ring",
		"Power tools": "hammer drill,angle grinder,circular saw,impact wrench,orbital sander,heat gun,jigsaw,plunge router,nail gun,bench grinder",
		"Hand tools":  "torque wrench,screwdriver set,cutting pliers,socket set,claw hammer,utility knife,tape measure,spirit level,pipe cutter,crimping tool",
		"Electrical":  "circuit breaker,contactor,terminal block,power supply,safety relay,junction box,extension cord,push button,transformer,fuse holder",
		"Pneumatics":  "air cylinder,solenoid valve,pressure regulator,quick coupling,vacuum gripper,air filter,silencer,manifold,tubing,compressor",
		"Plumbing":    "ball valve,check valve,circulation pump,elbow fitting,water filter,expansion tank,drain trap,mixer tap,gasket,strainer",
		"Safety":      "work gloves,safety goggles,hard hat,ear defenders,respirator,harness,work boots,warning vest,fire extinguisher,first aid kit",
		"Motion":      "ball bearing,timing belt,stepper motor,gearbox,linear rail,shaft coupling,roller chain,sprocket,servo drive,castor wheel",
		"Lighting":    "floodlight,work lamp,signal tower,emergency light,head torch,ceiling panel,inspection lamp,beacon,lantern,light strip",
		"Storage":     "shelving unit,tool cabinet,storage bin,workbench,pallet truck,ladder,trolley,locker,drawer organiser,transport case",
		"Networking":  "ethernet switch,patch cable,edge gateway,wireless router,media converter,antenna,rack enclosure,signal isolator,data logger,touch panel",
	}
	qualities = strings.Fields(`compact heavy-duty waterproof cordless adjustable insulated magnetic digital portable modular reinforced lightweight
		precision industrial hygienic flexible foldable rechargeable sealed shielded slim universal ergonomic automatic miniature rugged silent telescopic`)
	materials = strings.Fields("steel stainless aluminium brass copper nylon rubber ceramic titanium polycarbonate carbon bronze")
	colours   = strings.Fields("black white grey red blue green yellow orange silver")
	places    = strings.Fields(`workshops warehouses kitchens laboratories shipyards farms mines breweries garages hospitals tunnels greenhouses
		foundries dairies sawmills rooftops vehicles factories schools harbours`)
	virtues = strings.Split(`resists corrosion and oil,installs in minutes without tools,needs no maintenance,withstands frost and heat,reduces noise and vibration,`+
		`saves energy in continuous use,ships with mounting hardware,meets current safety standards,cleans easily,lasts for years outdoors,fits most existing systems`, ",")
	syllables = strings.Fields("al bar cor dex el fen gar hol in jor kel lum mar nor os pra quin ros sil tor ul ven wex yar zen tri mo ka li su da re")
)

// item is a generated product, under the names that both servers index.
type item struct {
	SKU         string  `json:"sku"`
	Name        string  `json:"name"`
	Description string  `json:"description"`
	Category    string  `json:"category"`
	Price       float64 `json:"price"`
	InStock     bool    `json:"in_stock"`
	Brand       string  `json:"Brand"`
	Material    string  `json:"Material"`
	Colour      string  `json:"Colour"`
	Length      int     `json:"Length"`
	ID          int     `json:"id"`

	series, kind string
}

func pick(random *rand.Rand, words []string) string { return words[random.IntN(len(words))] }

func title(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// coined returns a source of invented words, some common and most rare.
func coined(random *rand.Rand, count, length int) func() string {
	words := make([]string, count)
	for i := range words {
		for range length {
			words[i] += pick(random, syllables)
		}
	}
	zipf := rand.NewZipf(random, 1.1, 20, uint64(count-1))
	return func() string { return words[zipf.Uint64()] }
}

func generateProducts(random *rand.Rand, count int) []item {
	brand := coined(random, 20+count/200, 2)
	series := coined(random, 100+count/5, 3)
	term := coined(random, 200+count/3, 4)
	categories := slices.Sorted(maps.Keys(departments))
	items, taken := make([]item, count), map[string]bool{"": true}
	for i := range items {
		p := &items[i]
		p.ID, p.Brand, p.series, p.Category = i, title(brand()), title(series()), pick(random, categories)
		p.kind, p.Material, p.Colour = pick(random, strings.Split(departments[p.Category], ",")), pick(random, materials), pick(random, colours)
		p.Price, p.InStock, p.Length = float64(100+random.IntN(90_000))/100, random.IntN(5) > 0, 10*(1+random.IntN(120))
		for taken[p.SKU] {
			form := pick(random, []string{"%s-%04d-%02d", "%s.%04d-%02d", "%s%04d%02d", "%s-%04d/%02d"})
			p.SKU = fmt.Sprintf(form, strings.ToUpper(p.Brand[:2]+p.kind[:1]), random.IntN(10_000), random.IntN(100))
		}
		taken[p.SKU] = true
		p.Name = fmt.Sprintf("%s %s %s %s, %d mm", p.Brand, p.series, pick(random, qualities), p.kind, p.Length)
		p.Description = fmt.Sprintf("A %s %s made of %s, for %s and %s. It %s, and %s. Built with %s technology and a %s finish in %s.",
			pick(random, qualities), p.kind, p.Material, pick(random, places), pick(random, places), pick(random, virtues), pick(random, virtues), term(), term(), p.Colour)
	}
	return items
}

func productsCSV(items []item) string {
	var text strings.Builder
	rows := [][]string{{"sku", "name", "description", "category", "price", "in_stock", "spec:Brand", "spec:Material", "spec:Colour", "spec:Length"}}
	for _, p := range items {
		rows = append(rows, []string{p.SKU, p.Name, p.Description, p.Category, fmt.Sprintf("%.2f", p.Price), fmt.Sprint(p.InStock), p.Brand, p.Material, p.Colour, fmt.Sprint(p.Length)})
	}
	check(csv.NewWriter(&text).WriteAll(rows))
	return text.String()
}

// queryKind is a way in which a buyer looks for a product.
type queryKind struct {
	name string
	text func(p item) string
	// filtered queries also ask for the product's stock level, and for no more than its price.
	filtered bool
	// broad queries want any product of the kind.
	broad bool
}

var queryKinds = []queryKind{
	{name: "part number", text: func(p item) string { return p.SKU }},
	{name: "without punctuation", text: func(p item) string {
		return strings.ToLower(strings.NewReplacer("-", "", ".", "", "/", "").Replace(p.SKU))
	}},
	{name: "start of a part number", text: func(p item) string { return p.SKU[:len(p.SKU)-1] }},
	{name: "words", text: func(p item) string { return strings.ToLower(p.Brand + " " + p.series + " " + p.kind) }},
	{name: "plural", text: func(p item) string {
		return strings.ToLower(p.series + " " + strings.TrimSuffix(p.kind, "s") + "s " + p.Colour)
	}},
	{name: "typo", text: func(p item) string {
		return strings.ToLower(p.series[:3] + p.series[4:5] + p.series[3:4] + p.series[5:] + " " + p.kind + " " + p.Material)
	}},
	{name: "words and filters", text: func(p item) string { return p.Brand + " " + p.kind + " " + p.Material }, filtered: true},
	{name: "broad", text: func(p item) string { return p.kind }, broad: true},
}
