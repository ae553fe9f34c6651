package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cairn/internal/catalog/products"
	"cairn/internal/catalog/search"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// view is the catalog as one set of visibilities sees it. It is made from the rows and cells that
// they may see and from nothing else, so no reply drawn from it can depend on a hidden product.
type view struct {
	// products are in SKU order, and offers in the order of their products.
	products []product
	offers   []offer
	// offers[firstOffer[p]:firstOffer[p+1]] are those of the product p.
	firstOffer []int32
	bySKU      map[string]*offer
	// byLowerSKU holds nil where SKUs differ in case alone.
	byLowerSKU  map[string]*offer
	decimalMark string

	// The indexes are built on first use, since a lookup needs none of them.
	words      func() *search.Index
	fields     func() *fields
	protocols  func() map[string]*protocol
	startWords sync.Once
}

// product is what a search finds.
type product struct {
	offer
	hasVariants bool
}

// offer is what a buyer can order: a variant, or a product that has none.
type offer struct {
	sku     string
	cells   products.Cells
	row     *products.Row
	product int32
}

func newView(file *products.File, visibilities []string, synonyms [][]string) *view {
	visible := func(rows []*products.Row) []*products.Row {
		return slices.DeleteFunc(slices.Clone(rows), func(r *products.Row) bool { return !slices.Contains(visibilities, r.Visibility) })
	}
	rows := visible(file.Rows)
	var everyRow []*products.Row
	for _, row := range rows {
		everyRow = append(append(everyRow, row), visible(row.Variants)...)
	}
	skus := assignSKUs(everyRow)

	v := &view{products: make([]product, len(rows)), offers: make([]offer, 0, len(everyRow)), firstOffer: make([]int32, len(rows)+1)}
	for i, row := range rows {
		v.products[i].offer = offer{sku: skus[row], cells: row.CellsFor(visibilities), row: row}
	}
	slices.SortFunc(v.products, func(a, b product) int { return strings.Compare(a.sku, b.sku) })
	for i := range v.products {
		p := &v.products[i]
		p.product = int32(i)
		for _, variant := range visible(p.row.Variants) {
			p.hasVariants = true
			v.offers = append(v.offers, offer{skus[variant], p.cells.With(variant.CellsFor(visibilities)...), variant, p.product})
		}
		if !p.hasVariants {
			v.offers = append(v.offers, p.offer)
		}
		v.firstOffer[i+1] = int32(len(v.offers))
	}
	v.decimalMark = file.DecimalMark
	v.indexSKUs()
	v.words = sync.OnceValue(func() *search.Index { return search.New(v.documents, synonyms) })
	v.fields = sync.OnceValue(func() *fields { return newFields(v, file.DecimalMark) })
	v.protocols = sync.OnceValue(func() map[string]*protocol { return indexProtocols(v) })
	return v
}

// assignSKUs gives each row a SKU of its own: the one that it has, if it is the first to have it,
// and else its handle. Only visible rows take part, since a renamed one would give its twin away.
func assignSKUs(rows []*products.Row) map[*products.Row]string {
	skus := make(map[*products.Row]string, len(rows))
	uses := make(map[string]int, len(rows))
	for _, row := range rows {
		if row.SKU != "" && uses[row.SKU] == 0 {
			skus[row], uses[row.SKU] = row.SKU, 1
		}
	}
	for _, row := range rows {
		if skus[row] != "" {
			continue
		}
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

func (v *view) indexSKUs() {
	v.bySKU = make(map[string]*offer, len(v.offers))
	v.byLowerSKU = make(map[string]*offer, len(v.offers))
	add := func(o *offer) {
		lower := strings.ToLower(o.sku)
		_, isShared := v.byLowerSKU[lower]
		v.bySKU[o.sku], v.byLowerSKU[lower] = o, o
		if isShared {
			v.byLowerSKU[lower] = nil
		}
	}
	for i := range v.products {
		p := &v.products[i]
		add(&p.offer)
		for variant := range v.passingVariants(p, nil) {
			add(variant)
		}
	}
}

// lookup returns the product or variant with a SKU. Only letter case is forgiven: 90.750 is not 907.50.
func (v *view) lookup(sku string) (*offer, error) {
	if o := v.bySKU[sku]; o != nil {
		return o, nil
	}
	sku = plaintext.Line(sku)
	if o := cmp.Or(v.bySKU[sku], v.byLowerSKU[strings.ToLower(sku)]); o != nil {
		return o, nil
	}
	found := v.find(sku, nil)
	if len(found.Hits) == 0 || found.Partial {
		return nil, problem.Errorf("no product has the SKU %q; search_products finds products by name or by part of a SKU", sku)
	}
	var nearest []string
	for _, m := range firstMatches(v.matches(found.Hits, nil), 3) {
		nearest = append(nearest, v.products[m.product].sku)
	}
	return nil, problem.Errorf("no product has the SKU %q; the nearest are: %s", sku, strings.Join(nearest, ", "))
}
