package products

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/html"

	"cairn/internal/plaintext"
	"cairn/internal/table"
)

// merchant reads a Google Merchant Center feed: an item for each product, or for each variant in an item group.
type merchant struct {
	*reader
	native *mapping

	id, group, title, description, kind, taxonomy, page, image column
	amount, salePrice, saleDates, availability                 column
	excluded, pause, expiry, details                           column
	specs                                                      []mapped
}

// merchantSpecs are the attributes that describe a product to a buyer. Costs and campaign labels are not among them.
var merchantSpecs = []string{
	"Brand", "GTIN", "MPN", "Condition", "Color", "Colour", "Size", "Material", "Pattern", "Gender", "Age group", "Multipack",
	"Product length", "Product width", "Product height", "Product weight", "Energy efficiency class",
}

// feedHeader is the same for "g:image_link" and "image link", and drops the parts in "product_detail(a:b:c)".
func feedHeader(header string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(header, "g:"), "(")
	return strings.TrimSpace(strings.ReplaceAll(name, "_", " "))
}

func (r *reader) isMerchant() bool {
	has := func(name string) bool {
		return slices.ContainsFunc(r.headers, func(header string) bool { return feedHeader(header) == name })
	}
	return has("id") && has("title") && !r.has(SKU) &&
		(has("image link") || has("availability") && (has("link") || has("condition")))
}

// attribute reads the columns of one attribute, which a feed may repeat, as a list with commas.
func (f *merchant) attribute(name string) column {
	var columns []column
	for i, header := range f.headers {
		if feedHeader(header) == name {
			columns, f.used[i] = append(columns, f.text(i)), true
		}
	}
	return func(row int) (text string) {
		for _, cell := range columns {
			text = strings.Trim(text+","+cell(row), ",")
		}
		return text
	}
}

func (r *reader) readMerchant() {
	r.file.Format = "a Google Merchant feed"
	f := &merchant{reader: r}
	for name, into := range map[string]*column{
		"id": &f.id, "item group id": &f.group, "title": &f.title, "description": &f.description, "product type": &f.kind,
		"google product category": &f.taxonomy, "link": &f.page, "image link": &f.image, "price": &f.amount,
		"sale price": &f.salePrice, "sale price effective date": &f.saleDates, "availability": &f.availability,
		"excluded destination": &f.excluded, "pause": &f.pause, "expiration date": &f.expiry, "product detail": &f.details,
	} {
		*into = f.attribute(name)
	}
	for _, name := range merchantSpecs {
		f.specs = append(f.specs, mapped{target{field: Spec + name}, f.attribute(strings.ToLower(name))})
	}
	f.native = r.mapping(false)
	var groups []string
	variants := map[string][]*Row{}
	for row := range r.sheet.Rows {
		item, group := f.readItem(row), f.group(row)
		f.native.publish(item, row, f.isPublished(row))
		switch {
		case item.SKU == "" || item.Cells.Get(Name) == "":
			r.problems.Addf(r.at(row), "the item lacks an id or a title; give it both")
		case group == "":
			r.file.Rows = append(r.file.Rows, item)
		case variants[group] == nil:
			groups = append(groups, group)
			fallthrough
		default:
			variants[group] = append(variants[group], item)
		}
	}
	for _, group := range groups {
		r.file.Rows = append(r.file.Rows, productOf(group, variants[group]))
	}
}

// productOf makes the product of an item group from what its public variants have in common.
func productOf(group string, variants []*Row) *Row {
	lead := variants[max(0, slices.IndexFunc(variants, func(v *Row) bool { return v.Visibility == Public }))]
	product := &Row{Handle: strings.Clone(group), Visibility: lead.Visibility, Variants: variants, source: lead.source}
	name, cells := strings.Fields(lead.Cells.Get(Name)), lead.Cells
	for _, variant := range variants {
		if variant.Visibility != lead.Visibility {
			continue
		}
		words := strings.Fields(variant.Cells.Get(Name))
		name = slices.DeleteFunc(name, func(word string) bool { return !slices.Contains(words, word) })
		cells.packed = cells.targets.keep(cells.packed, func(to *target) bool {
			return !strings.HasPrefix(to.field, Spec) || variant.Cells.Get(to.field) == lead.Cells.Get(to.field)
		})
	}
	product.Cells = cells
	product.drop(Price, InStock)
	product.put(Name, "", strings.Trim(strings.Join(name, " "), " -–,/|("))
	return product
}

func (f *merchant) readItem(row int) *Row {
	item := f.newRow(f.id(row), f.id(row))
	item.put(Name, "", plaintext.Line(html.UnescapeString(f.title(row))))
	item.put(Description, "", htmlText(f.description(row)))
	category := f.kind(row)
	if category == "" && strings.ContainsFunc(f.taxonomy(row), unicode.IsLetter) { // it may be a number in Google's list
		category = f.taxonomy(row)
	}
	item.put(Category, "", commaList(strings.ReplaceAll(category, ", ", `\, `)))
	written := f.amount(row)
	if start, end, _ := strings.Cut(f.saleDates(row), "/"); f.salePrice(row) != "" &&
		f.isOnSale(row, strings.TrimSpace(start), strings.TrimSpace(end)) {
		written = f.salePrice(row)
	}
	price, currency := f.feedPrice(row, written)
	item.put(Price, "", price)
	item.put(Currency, "", currency)
	if stock := f.availability(row); inStockWords.hasPhrase(stock) || soldOutWords.hasPhrase(stock) {
		item.put(InStock, "", strconv.FormatBool(inStockWords.hasPhrase(stock)))
	}
	item.put(URL, "", link(f.page(row)))
	item.put(Image, "", link(f.image(row)))
	for _, spec := range f.specs {
		item.put(spec.field, "", spec.text(row))
	}
	f.putDetails(item, f.details(row))
	f.native.fill(item, row)
	return item
}

// putDetails reads "section:name:value", joined by commas. A part with no colons goes on with the value before it.
func (f *merchant) putDetails(item *Row, text string) {
	field := ""
	for _, detail := range strings.SplitN(text, ",", maxFields) {
		if parts := strings.SplitN(detail, ":", 3); len(parts) == 3 && strings.Trim(parts[1], `" `) != "" {
			field = specField(strings.Trim(parts[1], `" `))
			item.put(field, "", strings.Trim(parts[2], `" `))
		} else if field != "" {
			item.put(field, "", item.Cells.Get(field)+","+strings.TrimRight(detail, `" `))
		}
	}
}

// feedPrice reads "15.00 USD". Feeds use a decimal point, unless the number itself shows a comma.
func (r *reader) feedPrice(row int, text string) (price, currency string) {
	if text == "" {
		return "", ""
	}
	amount := strings.TrimFunc(text, func(r rune) bool { return r < unicode.MaxASCII && unicode.IsLetter(r) || r == ' ' })
	currency = strings.ToUpper(strings.TrimSpace(strings.Replace(text, amount, "", 1)))
	number := table.Numbers([]string{amount}, cmp.Or(r.config.Catalog.DecimalMark, "."))[0]
	if value, err := number.Float64(); err != nil || value < 0 || value > maxPrice ||
		currency != "" && len(currency) != 3 {
		r.problems.Addf(r.at(row), "%q is no price; write one such as 15.00 USD", plaintext.Cut(text, 30))
	}
	return string(number), currency
}

// isPublished is false for an item that is paused, has expired, or is kept out of Google's free listings.
func (f *merchant) isPublished(row int) bool {
	excluded := strings.Join(wordsOf(f.excluded(row)), "_")
	if strings.EqualFold(f.pause(row), "all") || strings.Contains(excluded, "free_listings") ||
		strings.Contains(excluded, "surfaces_across") {
		return false
	}
	if f.expiry(row) == "" {
		return true
	}
	end, ok := f.parseTime(f.expiry(row), true)
	if !ok {
		f.problems.Addf(f.at(row), "the expiration date cannot be read; write it as 2026-06-30 or 2026-06-30T23:59+0100")
	}
	return !f.hasPassed(end)
}
