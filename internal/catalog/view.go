package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"cairn/internal/catalog/products"
	"cairn/internal/catalog/search"
	"cairn/internal/frugal"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// view is the catalog as one set of visibilities sees it. It is built from the rows and cells that
// they see and from nothing else, so no reply can depend on a hidden product.
type view struct {
	// products are in SKU order.
	products []offer
	offers   []*offer
	// offers[firstOffer[p]:firstOffer[p+1]] are those of the product p.
	firstOffer []int32
	// bySKU holds every product and variant, in the order of their SKUs in lower case.
	bySKU       []*offer
	decimalMark string

	// The indexes are built on first use, since a lookup needs none of them.
	words      func() *search.Index
	fields     func() *fields
	protocols  func() map[string]*protocol
	startWords sync.Once
}

// offer is what a buyer can order: a variant, or a product that has none. A product with variants has this form too.
type offer struct {
	sku         string
	cells       *products.Cells
	row         *products.Row
	product     int32
	hasVariants bool
}

func newView(file *products.File, visibilities []string, synonyms [][]string) *view {
	defer frugal.Begin(file.Bytes)()
	visible := func(rows []*products.Row) []*products.Row {
		return slices.DeleteFunc(slices.Clone(rows), func(r *products.Row) bool {
			return !slices.Contains(visibilities, r.Visibility)
		})
	}
	rows := visible(file.Rows)
	var renamed map[*products.Row]string
	if !file.HasUniqueSKUs {
		var everyRow []*products.Row
		for _, row := range rows {
			everyRow = append(append(everyRow, row), visible(row.Variants)...)
		}
		renamed = assignSKUs(everyRow)
	}
	skuOf := func(row *products.Row) string { return cmp.Or(renamed[row], row.SKU) }
	slices.SortFunc(rows, func(a, b *products.Row) int { return strings.Compare(skuOf(a), skuOf(b)) })

	v := &view{
		products: make([]offer, len(rows)), offers: make([]*offer, 0, len(rows)), bySKU: make([]*offer, 0, len(rows)),
		firstOffer: make([]int32, len(rows)+1), decimalMark: file.DecimalMark,
	}
	for i, row := range rows {
		p := &v.products[i]
		*p = offer{sku: skuOf(row), cells: row.CellsFor(visibilities), row: row, product: int32(i)}
		for _, variant := range visible(row.Variants) {
			o := &offer{sku: skuOf(variant), cells: p.cells.With(variant.CellsFor(visibilities)), row: variant,
				product: p.product}
			p.hasVariants, v.offers, v.bySKU = true, append(v.offers, o), append(v.bySKU, o)
		}
		if !p.hasVariants {
			v.offers = append(v.offers, p)
		}
		v.bySKU, v.firstOffer[i+1] = append(v.bySKU, p), int32(len(v.offers))
	}
	slices.SortFunc(v.bySKU, func(a, b *offer) int { return compareText(a.sku, b.sku) })
	v.words = onFirstUse(file, func() *search.Index {
		return search.New(search.Source{
			Documents: v.documents, Count: len(v.bySKU), Synonyms: synonyms,
			Name: func(product int32) string { return v.products[product].cells.Get(products.Name) },
		})
	})
	v.fields = onFirstUse(file, func() *fields {
		f := newFields(v, hasFacet)
		f.texts = onFirstUse(file, func() *fields { return newFields(v, isText) })
		return f
	})
	v.protocols = onFirstUse(file, func() map[string]*protocol { return indexProtocols(v) })
	return v
}

func onFirstUse[T any](file *products.File, build func() T) func() T {
	return sync.OnceValue(func() T {
		defer frugal.Begin(file.Bytes)()
		return build()
	})
}

// assignSKUs gives a SKU to each row that has none or is not the first to have its own: its handle.
// Only visible rows take part, since a renamed one would give its twin away.
func assignSKUs(rows []*products.Row) map[*products.Row]string {
	var unnamed []*products.Row
	uses := make(map[string]int, len(rows))
	for _, row := range rows {
		if row.SKU != "" && uses[row.SKU] == 0 {
			uses[row.SKU] = 1
		} else {
			unnamed = append(unnamed, row)
		}
	}
	skus := make(map[*products.Row]string, len(unnamed))
	for _, row := range unnamed {
		handle := plaintext.Cut(row.Handle, products.MaxSKULength-10)
		sku := handle
		for uses[sku] > 0 {
			uses[handle]++
			sku = fmt.Sprintf("%s-%d", handle, uses[handle])
		}
		skus[row], uses[sku] = sku, 1
	}
	return skus
}

// compareText ignores letter case, with no copy of either text.
func compareText(a, b string) int {
	for a != "" && b != "" {
		x, xSize := utf8.DecodeRuneInString(a)
		y, ySize := utf8.DecodeRuneInString(b)
		if x != y && unicode.ToLower(x) != unicode.ToLower(y) {
			return cmp.Compare(unicode.ToLower(x), unicode.ToLower(y))
		}
		a, b = a[xSize:], b[ySize:]
	}
	return cmp.Compare(len(a), len(b))
}

// withSKU returns the offer whose SKU is as written, or else the only one that differs in letter case, or nil.
func (v *view) withSKU(sku string) *offer {
	first, _ := slices.BinarySearchFunc(v.bySKU, sku, func(o *offer, sku string) int { return compareText(o.sku, sku) })
	last := first
	for ; last < len(v.bySKU) && compareText(v.bySKU[last].sku, sku) == 0; last++ {
		if v.bySKU[last].sku == sku {
			return v.bySKU[last]
		}
	}
	if last == first+1 {
		return v.bySKU[first]
	}
	return nil
}

// lookup returns the product or variant with a SKU. Only letter case is forgiven: 90.750 is not 907.50.
func (v *view) lookup(sku string) (*offer, error) {
	if o := v.withSKU(sku); o != nil {
		return o, nil
	}
	sku = plaintext.Line(sku)
	if o := v.withSKU(sku); o != nil {
		return o, nil
	}
	found := v.find(sku, nil)
	if sku == "" || len(found.Hits) == 0 || found.Partial {
		return nil, problem.Errorf("no product has the SKU %q; search_products finds products by name or by part of a SKU", sku)
	}
	var nearest []string
	for _, m := range firstMatches(v.matches(found.Hits, nil), 3) {
		nearest = append(nearest, v.products[m.product].sku)
	}
	return nil, problem.Errorf("no product has the SKU %q; the nearest are: %s", sku, strings.Join(nearest, ", "))
}
