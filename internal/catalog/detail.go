package catalog

import (
	"cmp"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"fmt"
	"iter"
	"slices"
	"strings"

	"cairn/internal/catalog/products"
	"cairn/internal/jsonopt"
	"cairn/internal/plaintext"
	"cairn/internal/tool"
)

const (
	maxDescriptionLength = 4000
	maxItems             = 50
)

var detailSpec = tool.Spec{
	Name: "get_product_spec", Title: "Get a product's specification",
	Description: "Gives one product in full, by its SKU or that of a variant: description, price, stock, protocols, specs and variants.",
}

// skuArgument is a SKU as every tool takes it. Its length is products.MaxSKULength.
type skuArgument struct {
	SKU string `json:"sku" maxLength:"128" pattern:"^[^\\x00-\\x1f\\x7f]+$" doc:"As search_products gives it."`
}

// summary is what both a page and a specification say of a product.
type summary struct {
	SKU      string       `json:"sku"`
	Name     string       `json:"name"`
	Category *string      `json:"category"`
	Price    *json.Number `json:"price" doc:"With variants, the lowest."`
	PriceMax json.Number  `json:"price_max,omitzero" doc:"The highest, where variants differ."`
	Currency *string      `json:"currency"`
	InStock  *bool        `json:"in_stock" doc:"With variants, whether any is. Null when the catalog does not say."`
	URL      string       `json:"url,omitempty" doc:"The product's page."`
	Image    string       `json:"image,omitempty"`
}

type detailReply struct {
	productDetail
	encoded
}

type productDetail struct {
	summary
	Description string            `json:"description"`
	IPRating    *string           `json:"ip_rating"`
	Protocols   []string          `json:"protocols"`
	Bridge      bool              `json:"bridge,omitzero" doc:"Whether it translates between its protocols."`
	Specs       map[string]string `json:"specs"`
	VariantOf   string            `json:"variant_of,omitempty" doc:"The SKU of the product, when this is one of its variants."`
	Variants    []variantDetail   `json:"variants,omitempty"`
	Notes       []string          `json:"notes,omitempty"`
}

type variantDetail struct {
	SKU     string            `json:"sku"`
	Price   *json.Number      `json:"price"`
	InStock *bool             `json:"in_stock"`
	Specs   map[string]string `json:"specs" doc:"Those in which it differs from the product."`
}

// encoded is a reply's JSON, kept from when its size was checked.
type encoded struct{ text []byte }

// MarshalJSON returns the text that encode made.
func (e *encoded) MarshalJSON() ([]byte, error) { return e.text, nil }

func (e *encoded) encode(fields any) (err error) {
	e.text, err = jsonv2.Marshal(fields, jsonopt.Stable)
	return err
}

func (c *Catalog) detail(v *view, r skuArgument) (*detailReply, error) {
	o, err := v.lookup(r.SKU)
	if err != nil {
		return nil, err
	}
	cells := slices.Collect(o.cells.All)
	reply := &detailReply{
		summary:     v.summarise(o, nil),
		Description: plaintext.Cut(o.cells.Get(products.Description), maxDescriptionLength),
		IPRating:    orNull(shown(o.cells.Get(products.IPRating))),
		Protocols:   shownItems(o.cells.Get(products.Protocols)),
		Bridge:      o.cells.Get(products.Bridge) == "true",
		Specs:       specs(cells, nil),
	}
	p := &v.products[o.product]
	if o.sku != p.sku {
		reply.VariantOf = p.sku
	}
	for variant := range v.passingVariants(p, nil) {
		s := v.summarise(variant, nil)
		reply.Variants = append(reply.Variants,
			variantDetail{s.SKU, s.Price, s.InStock, specs(slices.Collect(variant.cells.All), p.cells)})
	}
	return reply, c.fitDetail(reply, cells)
}

// fitDetail encodes the reply, with fewer variants and then fewer specs if need be.
func (c *Catalog) fitDetail(reply *detailReply, cells []products.Cell) error {
	allVariants, allSpecs := len(reply.Variants), len(reply.Specs)
	for {
		err := reply.encode(&reply.productDetail)
		if err != nil || len(reply.text) <= c.config.Limits.ReplyBytes || len(cells) == 0 {
			return err
		}
		if len(reply.Variants) > 0 {
			reply.Variants = reply.Variants[:len(reply.Variants)*3/4]
		} else {
			cells = cells[:len(cells)*3/4]
			reply.Specs = specs(cells, nil)
		}
		reply.Notes = []string{fmt.Sprintf("The reply was cut to %d of %d variants and %d of %d specs; search_products filters on all of them.",
			len(reply.Variants), allVariants, len(reply.Specs), allSpecs)}
	}
}

// summarise describes an offer or, when it is a product with variants, those of them that pass.
func (v *view) summarise(o *offer, passing bitset) summary {
	s := summary{
		SKU: o.sku, Name: shown(cmp.Or(o.cells.Get(products.Name), o.sku)),
		Category: orNull(shown(o.cells.Get(products.Category))), Currency: orNull(shown(o.cells.Get(products.Currency))),
		URL: o.cells.Get(products.URL), Image: o.cells.Get(products.Image),
	}
	if p := &v.products[o.product]; p == o && p.hasVariants {
		for variant := range v.passingVariants(p, passing) {
			s.include(variant.cells)
		}
	} else {
		s.include(o.cells)
	}
	return s
}

func (s *summary) include(cells *products.Cells) {
	if stock := cells.Get(products.InStock); stock != "" && (s.InStock == nil || !*s.InStock) {
		s.InStock = new(stock == "true")
	}
	switch price := json.Number(cells.Get(products.Price)); {
	case price == "":
	case s.Price == nil:
		s.Price = &price
	case isLess(price, *s.Price):
		s.Price, s.PriceMax = &price, cmp.Or(s.PriceMax, *s.Price)
	case isLess(cmp.Or(s.PriceMax, *s.Price), price):
		s.PriceMax = price
	}
}

func isLess(a, b json.Number) bool {
	x, _ := a.Float64() // prices were checked when they were read
	y, _ := b.Float64()
	return x < y
}

func (v *view) passingVariants(p *offer, passing bitset) iter.Seq[*offer] {
	return func(yield func(*offer) bool) {
		for i := v.firstOffer[p.product]; p.hasVariants && i < v.firstOffer[p.product+1]; i++ {
			if passing.has(i) && !yield(v.offers[i]) {
				return
			}
		}
	}
}

// specs returns the specs among the cells, but for those that are inherited.
func specs(cells []products.Cell, inherited *products.Cells) map[string]string {
	found := map[string]string{}
	for _, cell := range cells {
		if name, isSpec := strings.CutPrefix(cell.Field, products.Spec); isSpec &&
			inherited.Get(cell.Field) != cell.Text {
			found[name] = shown(cell.Text)
		}
	}
	return found
}

func shown(cell string) string { return plaintext.Cut(products.Show(cell), plaintext.LongestValue) }

func shownItems(cell string) []string {
	items := products.Items(cell)
	items = items[:min(len(items), maxItems)]
	for i := range items {
		items[i] = shown(items[i])
	}
	return items
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
