package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Two shops list the same electronics, each in its own way. One shop's listings are the catalog, and the
// other's titles are the queries. Models come in families that differ by a digit, a size or a colour.

// device is a kind of product. Alternatives are split by "|", and lists by ",".
type device struct{ names, sizes, features string }

var (
	devices = []device{
		{"lcd tv|lcd hdtv|flat panel television", "22 in,26 in,32 in,40 in,46 in,52 in",
			"1080p,720p,widescreen,120hz,hdmi,atsc tuner"},
		{"digital camera|compact camera", "8 mp,10 mp,12 mp,14 mp",
			"optical zoom,image stabilization,face detection,wide angle"},
		{"camcorder|video camera", "30 gb,60 gb,120 gb", "high definition,optical zoom,night mode,touch screen"},
		{"external hard drive|portable hdd", "320 gb,500 gb,750 gb,1 tb,2 tb",
			"usb 2.0,usb 3.0,firewire,esata,7200 rpm,backup software"},
		{"memory card|flash card", "2 gb,4 gb,8 gb,16 gb,32 gb", "sdhc,microsd,class 4,class 10,with adapter"},
		{"ethernet switch|network switch", "5 port,8 port,16 port,24 port",
			"gigabit,10/100,managed,unmanaged,rack mount,poe"},
		{"wireless router|wi-fi router", "150 mbps,300 mbps,450 mbps", "dual-band,802.11n,gigabit,with antenna"},
		{"headphones|stereo headset", "30 mm,40 mm,50 mm", "noise canceling,over-ear,in-ear,foldable,bluetooth"},
		{"av receiver|home theater receiver", "500 w,630 w,770 w",
			"5.1 channel,7.1 channel,hdmi,ipod ready,dolby digital"},
		{"hdmi cable|hdmi cord", "3 ft,6 ft,10 ft,15 ft,25 ft", "gold plated,high speed,male to male,shielded"},
		{"cordless phone|cordless telephone", "2 handset,3 handset,4 handset",
			"dect 6.0,caller id,answering system,speakerphone"},
		{"gps navigator|portable gps", "3.5 in,4.3 in,5 in", "text to speech,bluetooth,traffic,lifetime maps"},
		{"microwave oven|microwave", "900 w,1100 w,1200 w", "countertop,over-the-range,sensor cooking,turntable"},
		{"toner cartridge|laser toner", "1500 page,2500 page,6000 page",
			"high yield,standard yield,genuine,remanufactured"},
		{"optical mouse|mouse", "3 button,5 button", "wireless,usb,ergonomic,notebook,scroll wheel"},
	}
	accessories = strings.Split("replacement battery,carrying case,ac adapter,remote control,wall mount,screen protector", ",")
	finishes    = [][2]string{{"black", "b"}, {"black", "bk"}, {"silver", "s"}, {"white", "w"}, {"red", "r"},
		{"blue", "l"}}
	unitNames = map[string][]string{
		"in": {`"`, " inch", "-inch", "in", ""}, "ft": {"ft", " feet", "-foot", " ft."}, "w": {"w", " watt", "-watt",
			" watts"},
		"mp": {"mp", " megapixel", " mp"},
	}
	puffs = strings.Split("new,retail,free shipping,1 year warranty,2 pack,energy star,factory sealed,for home and office", ",")
)

// gadget is one product, before either shop has described it.
type gadget struct {
	brand, series, size, colour string
	kind                        device
	// model is its number in parts: letters, figures and any suffix.
	model    []string
	features []string
}

func capitals(random *rand.Rand, n int) (text string) {
	for range n {
		text += string(rune('a' + random.IntN(26)))
	}
	return text
}

func generateGadgets(random *rand.Rand, count int) (gadgets []gadget) {
	brand, series, taken := coined(random, 10+count/100, 2), coined(random, 20+count/10, 2), map[string]bool{}
	for len(gadgets) < count {
		g := gadget{brand: brand(), series: series(), kind: devices[random.IntN(len(devices))]}
		prefix, line, figure := capitals(random, 2+random.IntN(2)), capitals(random,
			random.IntN(3)), 10+random.IntN(4000)
		for range 1 + random.IntN(5) {
			figure += []int{1, 5, 10, 100}[random.IntN(4)]
			features := strings.Split(g.kind.features, ",")
			random.Shuffle(len(features), func(i, j int) { features[i], features[j] = features[j], features[i] })
			g.size, g.features = pick(random, strings.Split(g.kind.sizes, ",")), features[:3]
			colours := 1 + random.IntN(2)*random.IntN(3)
			for _, i := range random.Perm(len(finishes))[:colours] {
				g.colour, g.model = finishes[i][0], []string{prefix, fmt.Sprint(line, figure)}
				if colours > 1 || random.IntN(3) == 0 {
					g.model = append(g.model, finishes[i][1])
				}
				if key := strings.Join(g.model, ""); !taken[key] {
					taken[key], gadgets = true, append(gadgets, g)
				}
			}
		}
	}
	return gadgets[:count]
}

// modelNumber writes the model with a shop's own punctuation, and at times without its suffix.
func (g gadget) modelNumber(random *rand.Rand, isCareless bool) string {
	text := g.model[0] + pick(random, []string{"", "", "", "-", "-", " "}) + g.model[1]
	if len(g.model) > 2 && (!isCareless || random.IntN(5) > 0) {
		text += pick(random, []string{"", "", "-", "/", " "}) + g.model[2]
	}
	if isCareless && random.IntN(8) == 0 {
		text += pick(random, []string{"a", "-us", "/xaa", "na"}) // a region's
	}
	return strings.ToUpper(text)
}

// title keeps each fact by chance, in one of its wordings.
func (g gadget) title(random *rand.Rand, model string) string {
	amount, unit, _ := strings.Cut(g.size, " ")
	size := amount + pick(random, append([]string{unit, " " + unit, "-" + unit}, unitNames[unit]...))
	sometimes := func(percent int, text string) string {
		if random.IntN(100) < percent {
			return text
		}
		return ""
	}
	middle := []string{sometimes(55, g.series), sometimes(75, size), sometimes(40, g.features[0]),
		sometimes(30, g.features[1])}
	if random.IntN(3) == 0 {
		slices.Reverse(middle)
	}
	words := slices.Concat([]string{sometimes(92, g.brand)}, middle, []string{
		pick(random, strings.Split(g.kind.names, "|")), sometimes(60, g.colour), sometimes(20, pick(random, puffs)),
	})
	words = slices.Insert(words, []int{1, 2, len(words)}[random.IntN(3)], model)
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// generateListings returns a catalog of electronics and accessories for them, and another shop's titles.
func generateListings(random *rand.Rand, count, queries int) labelledSet {
	set := labelledSet{name: "generated electronics", rows: [][]string{{"sku", "name", "description", "spec:Brand"}}}
	add := func(name, description, brand string) string {
		// The SKU is all letters, so that no title holds it by chance.
		sku := "QZ" + strings.Map(func(digit rune) rune { return digit - '0' + 'B' }, fmt.Sprint(10000+len(set.rows)))
		set.rows = append(set.rows, []string{sku, name, description, brand})
		return sku
	}
	for _, g := range generateGadgets(random, count) {
		inName, description := g.modelNumber(random, false), ""
		if random.IntN(2) == 0 {
			description = fmt.Sprintf("%s. Features %s. Finished in %s.", g.title(random, inName),
				strings.Join(g.features, ", "), g.colour)
			inName = pick(random, []string{inName, inName, ""})
		}
		sku := add(g.title(random, inName), description, pick(random, []string{g.brand, ""}))
		if random.IntN(8) == 0 {
			add(fmt.Sprintf("%s for %s %s %s", pick(random, accessories), g.brand, g.series,
				g.modelNumber(random, false)), "", "")
		}
		if random.IntN(count) < queries {
			model := pick(random, []string{"", "x", "x", "x", "x"})
			if model != "" {
				model = g.modelNumber(random, true)
			}
			set.queries = append(set.queries, labelledQuery{g.title(random, model), []string{sku}})
		}
	}
	return set
}
