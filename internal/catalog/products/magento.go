package products

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/html"

	"cairn/internal/plaintext"
)

// magento reads Magento 2's product export. A product has one row for its defaults, and may have one for
// each store view. A configurable product lists its variations, which are products with rows of their own.
type magento struct {
	*reader
	native *mapping

	sku, storeView, name, summary, description, categories, websites column
	online, visibility, amount, special, specialFrom, specialTo      column
	weight, inStock, manageStock, defaultManageStock                 column
	attributes, variations, image                                    column
	// unserved holds the additional attributes that were left out.
	unserved map[string]bool
	// dateOrders returns the ways in which the file's dates, which follow the admin's locale, can be read.
	dateOrders func() [][]string
}

func (r *reader) isMagento() bool {
	return r.has("sku") && (r.has("product_online") ||
		r.has("attribute_set_code", "store_view_code") && r.has("product_type"))
}

func (r *reader) readMagento() {
	r.file.Format = "a Magento export"
	m := &magento{
		reader: r, unserved: map[string]bool{}, sku: r.exported("sku"), storeView: r.exported("store_view_code"),
		name: r.exported("name"), summary: r.exported("short_description"), description: r.exported("description"),
		categories: r.exported("categories"), websites: r.exported("product_websites"),
		online: r.coded("product_online"), visibility: r.coded("visibility"),
		amount: r.price(r.take("price")), special: r.price(r.take("special_price")),
		specialFrom: r.exported("special_price_from_date"), specialTo: r.exported("special_price_to_date"),
		weight: r.exported("weight"), inStock: r.coded("is_in_stock"), manageStock: r.coded("manage_stock"),
		defaultManageStock: r.coded("use_config_manage_stock"), attributes: r.exported("additional_attributes"),
		variations: r.exported("configurable_variations"), image: r.exported("base_image"),
	}
	m.dateOrders = sync.OnceValue(m.inferDateOrders)
	m.native = r.mapping(r.has("product_online"))
	m.readRows()
	r.file.Unserved = slices.Sorted(maps.Keys(m.unserved))
}

func (m *magento) readRows() {
	var skus []string
	rowOf, isOff := map[string]int{}, map[string]bool{}
	for row := range m.sheet.Rows {
		sku := m.sku(row)
		first, isKnown := rowOf[sku]
		switch {
		case sku == "":
			continue // more options or images of the row above
		case !isKnown:
			skus, rowOf[sku] = append(skus, sku), row
		case m.storeView(row) == "" && m.storeView(first) != "":
			rowOf[sku] = row
		}
		isOff[sku] = isOff[sku] || m.online(row) != "" && m.online(row) != "1"
	}
	isEnabled := func(row int) bool {
		return !isOff[m.sku(row)] && (m.online(row) == "1" || !m.has("product_online")) &&
			(m.websites(row) != "" || !m.has("product_websites")) && m.native.isPublished(row)
	}
	// A variation belongs to the first product that lists it and is shown. Otherwise it stands alone.
	variants, isVariant := map[string][]*Row{}, map[string]bool{}
	for _, sku := range skus {
		if row := rowOf[sku]; m.variations(row) == "" || !isEnabled(row) || !m.isListed(row) {
			continue
		}
		for variation := range strings.SplitSeq(m.variations(rowOf[sku]), "|") {
			options := parsePairs(variation)
			child := valueOf(options, "sku")
			row, isKnown := rowOf[child]
			if !isKnown || isVariant[child] || m.variations(row) != "" {
				continue
			}
			variant := m.readRow(row, options)
			if !isEnabled(row) {
				variant.Visibility = Internal
			}
			variants[sku], isVariant[child] = append(variants[sku], variant), true
		}
	}
	for _, sku := range slices.DeleteFunc(skus, func(sku string) bool { return isVariant[sku] }) {
		row := rowOf[sku]
		product := m.readRow(row, nil)
		m.native.keep(product, row, isEnabled(row) && m.isListed(row))
		for _, variant := range variants[sku] {
			product.adopt(variant)
		}
	}
}

// isListed reports whether the shop shows a product by itself, in its catalog or its search.
func (m *magento) isListed(row int) bool {
	switch strings.ToLower(m.visibility(row)) {
	case "catalog, search", "catalog,search", "catalog", "search", "2", "3", "4", Public:
		return true
	case "":
		return !m.has("visibility")
	case "not visible individually", "1", Internal:
	default:
		m.problems.Addf(m.at(row), `the visibility %q is not one of Magento's, such as "Catalog, Search"; `+
			"set your admin account's locale to English, and export again", plaintext.Value(m.visibility(row)))
	}
	return false
}

// readRow reads a product, or a variation with the options that its product lists for it.
func (m *magento) readRow(row int, options []Cell) *Row {
	product := m.newRow(m.sku(row), "")
	product.put(Name, "", plaintext.Line(html.UnescapeString(m.name(row))))
	product.put(Description, "", htmlText(strings.TrimSpace(m.summary(row)+" "+m.description(row))))
	product.put(Category, "", magentoCategories(m.categories(row)))
	product.put(Price, "", m.priceNow(row))
	if m.manageStock(row) == "0" && m.defaultManageStock(row) == "0" {
		product.put(InStock, "", "true")
	} else if stock := m.inStock(row); stock != "" {
		product.put(InStock, "", strconv.FormatBool(stock == "1"))
	}
	product.put(Image, "", link(m.image(row)))
	if strings.Trim(m.weight(row), "0.") != "" {
		product.put(Spec+"Weight", "", m.weight(row))
	}
	// The export does not say which attributes the shop shows, and cost is among them.
	for _, a := range parsePairs(m.attributes(row)) {
		if looksLikeSpec(a.Field) || slices.Contains(m.config.Catalog.Attributes, a.Field) {
			product.put(specField(a.Field), "", list(strings.Split(htmlText(a.Text), "|")))
		} else if valueOf(options, a.Field) == "" {
			m.unserved[plaintext.Value(a.Field)] = true
		}
	}
	for _, option := range options {
		if option.Field != "sku" && option.Field != "price" && option.Field != "image" &&
			!looksConfidential(option.Field) {
			product.put(specField(option.Field), "", option.Text)
		}
	}
	m.native.fill(product, row)
	return product
}

var pairStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|,)\s*([A-Za-z]\w*)=`) })

// parsePairs reads "color=Red,size=M". A value may hold commas, and may be in quotes.
func parsePairs(text string) (pairs []Cell) {
	starts := append(pairStart().FindAllStringSubmatchIndex(text, maxFields), []int{len(text)})
	for i, at := range starts[:len(starts)-1] {
		value := text[at[1]:starts[i+1][0]]
		if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
			value = strings.NewReplacer(`"|"`, "|", `""`, `"`).Replace(value[1 : len(value)-1])
		}
		pairs = append(pairs, Cell{text[at[2]:at[3]], value})
	}
	return pairs
}

func valueOf(pairs []Cell, name string) string {
	if i := slices.IndexFunc(pairs, func(pair Cell) bool { return pair.Field == name }); i >= 0 {
		return pairs[i].Text
	}
	return ""
}

// magentoCategories reads "Default Category/Gear/Bags,Default Category/Sale". Buyers never see a path's root.
func magentoCategories(text string) string {
	var paths []string
	for path := range strings.SplitSeq(strings.ReplaceAll(text, ", ", "\x00"), ",") {
		steps := strings.Split(strings.ReplaceAll(path, `\/`, "\x01"), "/")
		if len(steps) > 1 || steps[0] == "Default Category" {
			steps = steps[1:]
		}
		paths = append(paths, strings.NewReplacer("\x00", ", ", "\x01", "/").Replace(strings.Join(steps, " > ")))
	}
	return list(paths)
}

// priceNow is the special price between its dates, and else the regular one.
func (m *magento) priceNow(row int) string {
	if m.special(row) == "" {
		return m.amount(row)
	}
	passed := func(text string, isEnd bool) bool {
		var times []time.Time
		for _, layouts := range m.dateOrders() {
			if t, ok := m.parseTime(strings.TrimSuffix(text, " 00:00:00"), isEnd, layouts...); ok {
				times = append(times, t)
			}
		}
		if times == nil || len(times) > 1 && !times[0].Equal(times[1]) &&
			(times[0].After(m.now) || times[1].After(m.now)) {
			m.problems.Addf(m.at(row), `the special price's date %q is not clear; write it as 2026-06-30, `+
				`or set date_order = "mdy" or "dmy" under [catalog]`, plaintext.Cut(text, 40))
			return false
		}
		return m.hasPassed(times[0])
	}
	from, to := m.specialFrom(row), m.specialTo(row)
	hasStarted, hasEnded := from == "" || passed(from, false), to != "" && passed(to, true)
	if hasStarted && !hasEnded {
		return m.special(row)
	}
	return m.amount(row)
}

// inferDateOrders returns the layouts of the order that is set, or else of each order that fits every date.
func (m *magento) inferDateOrders() (orders [][]string) {
	layouts := map[string][]string{
		"mdy": {"1/2/06", "1/2/2006"}, "dmy": {"2/1/06", "2/1/2006", "2.1.06", "2.1.2006"}, "ymd": {"06/1/2",
			"2006/1/2"},
	}
	for order := range strings.FieldsSeq(cmp.Or(m.config.Catalog.DateOrder, "mdy dmy")) {
		fits := true
		for _, header := range []string{"special_price_from_date", "special_price_to_date", "created_at",
			"updated_at"} {
			text := m.text(m.find(header))
			for row := 0; fits && m.config.Catalog.DateOrder == "" && row < len(m.sheet.Rows); row++ {
				date, _, _ := strings.Cut(strings.Replace(text(row), ",", " ", 1), " ")
				_, ok := m.parseTime(date, false, layouts[order]...)
				fits = ok || date == ""
			}
		}
		if fits {
			orders = append(orders, layouts[order])
		}
	}
	return orders
}
