package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"cairn/internal/catalog/products"
	"cairn/internal/catalog/search"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// fields indexes a view's cells for filters, ordering and facets.
type fields struct {
	columns []*column
	// values holds the values of every column in turn. A value's id is its place here, so within
	// a column ids are in the order of the values.
	values []value
	// held[starts[o]:starts[o+1]] are the ids of the values that the offer o holds, in order.
	held, starts []int32
	// faceted is the first id that belongs to no facet.
	faceted  int32
	counters sync.Pool
}

type column struct {
	// name is the one that callers use: that of a spec lacks "spec:", unless a native field has it too.
	name, field string
	values      []value
	first       int32
	// numeric columns hold mostly numbers, in units of one kind. Each value's number is in the first of the units.
	numeric bool
	units   []string
	// isUnitNamed says that the column's name gives its unit, as in "Length (m)".
	isUnitNamed bool
}

type value struct {
	text     string
	number   float64
	isNumber bool
	offers   []int32
}

func newFields(v *view, decimalMark string) *fields {
	f := &fields{columns: gatherColumns(v), starts: make([]int32, len(v.offers)+1)}
	size := 0
	for _, c := range f.columns {
		size += len(c.values)
	}
	f.values = make([]value, 0, size)
	for _, c := range f.columns {
		c.readNumbers(decimalMark)
		slices.SortFunc(c.values, compareValues)
		c.first = int32(len(f.values))
		f.values = append(f.values, c.values...)
		if c.hasFacet() {
			f.faceted = int32(len(f.values))
		}
		c.values = f.values[c.first:]
	}
	f.link()
	f.counters.New = func() any { return &counter{counts: make([]count, f.faceted), touched: newBitset(int(f.faceted))} }
	return f
}

// link lists the values of each offer. It also lays the offers of all values end to end, where a range reads them in one sweep.
func (f *fields) link() {
	for _, value := range f.values {
		for _, offer := range value.offers {
			f.starts[offer+1]++
		}
	}
	for offer := range len(f.starts) - 1 {
		f.starts[offer+1] += f.starts[offer]
	}
	f.held = make([]int32, f.starts[len(f.starts)-1])
	next, holders := slices.Clone(f.starts), make([]int32, 0, len(f.held))
	for id, value := range f.values {
		holders = append(holders, value.offers...)
		f.values[id].offers = holders[len(holders)-len(value.offers):]
		for _, offer := range value.offers {
			f.held[next[offer]] = int32(id)
			next[offer]++
		}
	}
}

// gatherColumns returns the native columns and the specs that some offer has, those with facets first.
func gatherColumns(v *view) []*column {
	type gathering struct {
		*column
		places map[string]int
	}
	byField := map[string]gathering{}
	open := func(field string) gathering {
		g, ok := byField[field]
		if !ok {
			g = gathering{&column{name: field, field: field}, map[string]int{}}
			if name := strings.TrimPrefix(field, products.Spec); !slices.Contains(products.Fields, strings.ToLower(name)) {
				g.name = name
			}
			byField[field] = g
		}
		return g
	}
	add := func(field, text string, offer int) {
		g, key := open(field), text
		if field == products.Protocols {
			key = search.Squash(text)
		}
		place, ok := g.places[key]
		if !ok {
			place = len(g.values)
			g.places[key], g.values = place, append(g.values, value{text: text})
		}
		g.values[place].offers = append(g.values[place].offers, int32(offer))
	}
	for _, field := range products.Fields {
		if field != products.URL && field != products.Image {
			open(field)
		}
	}
	for i, o := range v.offers {
		add(products.SKU, o.sku, i)
		if p := &v.products[o.product]; p.hasVariants {
			add(products.SKU, p.sku, i)
		}
		for _, cell := range o.cells {
			if cell.Field == products.URL || cell.Field == products.Image {
				continue
			}
			for item := range strings.SplitSeq(cell.Text, products.Separator) {
				add(cell.Field, item, i)
				if cell.Field != products.Category {
					continue
				}
				// Filters compare no more of a path than is shown.
				for path := plaintext.Cut(item, plaintext.LongestValue); strings.Contains(path, subcategory); {
					path = path[:strings.LastIndex(path, subcategory)]
					add(cell.Field, path, i)
				}
			}
		}
	}
	var faceted, plain []*column
	for _, field := range slices.Sorted(maps.Keys(byField)) {
		if c := byField[field].column; c.hasFacet() {
			faceted = append(faceted, c)
		} else {
			plain = append(plain, c)
		}
	}
	return append(faceted, plain...)
}

// subcategory joins a category to the one within it. A product is in each category on that path.
const subcategory = " > "

func (c *column) hasFacet() bool {
	return c.field != products.SKU && c.field != products.Name && c.field != products.Description
}

func (c *column) isFlag() bool { return c.field == products.InStock || c.field == products.Bridge }

// compareValues puts numbers in order, and then text in any letter case.
func compareValues(a, b value) int {
	switch {
	case a.isNumber && b.isNumber:
		return cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.text, b.text))
	case a.isNumber:
		return -1
	case b.isNumber:
		return 1
	}
	return cmp.Or(compareText(a.text, b.text), strings.Compare(a.text, b.text))
}

// compareText ignores the case of ASCII letters, with no copy of either text.
func compareText(a, b string) int {
	lower := func(c byte) byte {
		if c >= 'A' && c <= 'Z' {
			return c + 'a' - 'A'
		}
		return c
	}
	for i := range min(len(a), len(b)) {
		if order := cmp.Compare(lower(a[i]), lower(b[i])); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

func (f *fields) heldBy(offer int32) []int32 { return f.held[f.starts[offer]:f.starts[offer+1]] }

// column returns the column with a name. Case and punctuation are forgiven when one column matches.
func (f *fields) column(name string) (*column, error) {
	if i := slices.IndexFunc(f.columns, func(c *column) bool { return c.name == name || c.field == name }); i >= 0 {
		return f.columns[i], nil
	}
	var names []string
	var alike []*column
	squashed := search.Squash(name)
	for _, c := range f.columns {
		if search.Squash(c.name) == squashed || search.Squash(c.field) == squashed {
			alike = append(alike, c)
		}
		if len(c.values) > 0 {
			names = append(names, c.name)
		}
	}
	if len(alike) == 1 {
		return alike[0], nil
	}
	return nil, problem.Errorf("no product has a field or spec named %q; %s", plaintext.Value(name), problem.Suggest(name, names))
}
