package products

import (
	"context"
	"slices"
	"strings"

	"cairn/internal/config"
)

// aliases are the headers that commonly stand for each native column, the likeliest first.
// A header must match whole, so that "Cost price" and "Dealer price" are never the price.
var aliases = []struct{ field, headers string }{
	{SKU, `sku product_sku item_sku part_no part_number part_nr part_code item_no item_number item_code article_no
		article_number product_code product_code_sku product_no product_number stock_code catalog_number
		catalogue_number artikelnummer artikelnr art_nr référence referencia codice_articolo`},
	{Name, `name product_name item_name title product_title part_name designation bezeichnung artikelname produktname
		nom nombre nome naam product item`},
	{Description, `description product_description item_description long_description short_description beschreibung
		descripción descrizione descrição omschrijving`},
	{Category, `category product_category categories product_type product_group kategorie kategorien warengruppe
		catégorie categoría`},
	{Price, `price list_price retail_price selling_price sales_price unit_price regular_price msrp rrp preis listenpreis
		verkaufspreis regulärer_preis prix precio prezzo preço prijs`},
	{Currency, `currency currency_code währung devise moneda`},
	{InStock, `in_stock availability available stock_status stock on_hand qty_on_hand stock_qty stock_quantity qty
		quantity vorrätig lieferbar bestand lagerbestand`},
	{IPRating, `ip_rating ip_class schutzart`},
	{Protocols, `protocols protocol`},
	{URL, `url link product_url product_link product_page permalink`},
	{Image, `image image_url image_link photo photo_url picture bild`},
}

var (
	// looseSKUs identify a row of any table, so they stand for the SKU only in a file that is known to hold products.
	looseSKUs = "product_id item_id part_id code mpn model_number model reference ref id"

	specWords = newVocabulary(`brand manufacturer make model mpn gtin ean upc isbn barcode color colour size material
		weight length width height depth diameter thickness dimensions volume capacity voltage current power wattage
		frequency pressure temperature speed range resolution connector interface thread finish style pattern gender fit
		shape warranty activity features climate marke hersteller farbe größe gewicht länge breite höhe spannung
		leistung marque couleur taille poids marca talla peso`)
	confidentialWords = newVocabulary(`cost costs cogs margin margins markup profit purchase purchasing buy buying
		wholesale dealer trade net landed supplier vendor internal note notes comment comments remark remarks memo
		private confidential secret commission rebate discount price floor sales sold revenue manager owner ek einkauf
		einkaufspreis kosten marge lieferant intern notiz bemerkung achat coût fournisseur costo coste margen
		proveedor`)
)

// looksLikeSpec reports whether a header names something that sellers tell their buyers.
func looksLikeSpec(header string) bool {
	name, _, _ := strings.Cut(header, "(")
	words := wordsOf(name)
	qualifies := func(word string) bool {
		return specWords.has(word) || specQualifiers.has(word)
	}
	return specWords.hasAny(words) && !slices.ContainsFunc(words, func(w string) bool { return !qualifies(w) }) &&
		!strings.ContainsAny(header, "$€£%") && !looksConfidential(strings.TrimPrefix(header, name))
}

// specQualifiers may stand beside a spec's word. Any other word could change its meaning, as in "Current margin".
var specQualifiers = newVocabulary(`max min maximum minimum net gross total rated nominal operating supply input output
	product item cable screen outer inner general name type mm cm m kg g lb lbs oz in v a w hz bar l ml`)

// looksConfidential reports whether a header suggests a cost, a margin or an internal note.
func looksConfidential(header string) bool { return confidentialWords.hasAny(wordsOf(header)) }

// Mapped is one line of [catalog.columns].
type Mapped struct{ Name, Header string }

// Proposal is how a table that is no shop's export might be served.
type Proposal struct {
	// Columns holds what the table does not already name natively.
	Columns []Mapped
	// Others are the remaining headers, less those that look confidential.
	Others []string
	// IsWhole says that the table has a SKU and a name, natively or through Columns.
	IsWhole bool
}

// Propose maps the columns of a product file whose meaning its headers make plain. It returns nil for a shop's export.
func Propose(ctx context.Context, c *config.Config) (*Proposal, error) {
	r, err := newReader(ctx, c)
	if err != nil || r.format() != nil {
		return nil, err
	}
	p, found := &Proposal{}, map[string]bool{}
	for i, header := range r.sheet.Header {
		if t, isNative := parseTarget(header); isNative {
			r.used[i], found[t.field] = true, found[t.field] || t.visibility == ""
		}
	}
	propose := func(field, headers string) {
		i := findAlias(r.sheet.Header, headers, func(i int) bool { return !r.used[i] && r.suits(field, i) })
		if i >= 0 && !found[field] {
			r.used[i], found[field] = true, true
			p.Columns = append(p.Columns, Mapped{field, r.sheet.Header[i]})
		}
	}
	for _, a := range aliases {
		propose(a.field, a.headers)
	}
	propose(SKU, looseSKUs)
	if i := findAlias(r.sheet.Header, aliases[2].headers, func(int) bool { return true }); i >= 0 && !found[Name] {
		p.Columns = append(slices.DeleteFunc(p.Columns, func(m Mapped) bool { return m.Name == Description }),
			Mapped{Name, r.sheet.Header[i]})
		found[Name] = true
	}
	for i, header := range r.sheet.Header {
		switch {
		case r.used[i] || header == "" || slices.Contains(r.headers[i+1:], r.headers[i]) ||
			slices.Index(r.headers, r.headers[i]) != i:
		case looksLikeSpec(header):
			p.Columns = append(p.Columns, Mapped{Spec + header, header})
		case !looksConfidential(header):
			p.Others = append(p.Others, header)
		}
	}
	p.IsWhole = found[SKU] && found[Name]
	return p, nil
}

// suits reports whether a column's values can be those of a field.
func (r *reader) suits(field string, index int) bool {
	return field != InStock || !slices.ContainsFunc(r.distinctValues(index), func(value string) bool {
		_, ok := parseStock(value)
		return !ok && !isMissing(value)
	})
}

// findAlias returns the index of the header that is the first of the aliases, or -1. What is in brackets, such as
// the currency in "Price (EUR)", does not count unless it looks confidential.
func findAlias(header []string, aliases string, isFree func(index int) bool) int {
	keys := make([]string, len(header))
	for i, text := range header {
		name, rest, _ := strings.Cut(text, "(")
		if !looksConfidential(rest) {
			keys[i] = strings.Join(wordsOf(name), "")
		}
	}
	for alias := range strings.FieldsSeq(aliases) {
		key := strings.Join(wordsOf(alias), "")
		for i := range keys {
			if keys[i] == key && isFree(i) {
				return i
			}
		}
	}
	return -1
}

// IsExport reports whether a header is that of a shop's export or feed.
func IsExport(header []string) bool { return (&reader{headers: lowered(header)}).format() != nil }

// NamesProducts reports whether a header has a part number and a name, under their usual names.
func NamesProducts(header []string) bool {
	has := func(headers string) bool { return findAlias(header, headers, func(int) bool { return true }) >= 0 }
	return has(aliases[0].headers) && has(aliases[1].headers+" "+aliases[2].headers)
}
