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

// fields indexes some of a view's cells for filters, ordering and facets.
type fields struct {
	columns []*column
	// values holds the values of every column in turn. A value's id is its place here, so within
	// a column ids are in the order of the values.
	values []value
	// held[starts[o]:starts[o+1]] are the ids of the values that the offer o holds.
	held, starts []int32
	counters     sync.Pool
	// texts indexes the fields that have no facet. It is large, and few searches need it.
	texts func() *fields
}

// textFields differ for nearly every product, so they have no facet.
var textFields = []string{products.SKU, products.Name, products.Description}

func isText(field string) bool { return slices.Contains(textFields, field) }

func hasFacet(field string) bool {
	return !isText(field) && field != products.URL && field != products.Image
}

type column struct {
	// name is the one that callers use: that of a spec lacks "spec:", unless a native field has it too.
	name, field string
	index       *fields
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
	// id is provisional, and count is the number of offers.
	id, count int32
	offers    []int32
}

// newFields indexes the fields that pass a test.
func newFields(v *view, includes func(field string) bool) *fields {
	f := &fields{starts: make([]int32, 1, len(v.offers)+1)}
	count := f.gather(v, includes)
	f.values = make([]value, 0, count)
	for _, c := range f.columns {
		c.readNumbers(v.decimalMark)
		slices.SortFunc(c.values, compareValues)
		c.first, f.values = int32(len(f.values)), append(f.values, c.values...)
		c.values = f.values[c.first:]
	}
	f.link()
	f.counters.New = func() any { return &counter{counts: make([]tally, count), touched: newBitset(count)} }
	return f
}

// gather lists the columns in the order of their fields, and each offer's values by provisional ids, which it counts.
func (f *fields) gather(v *view, includes func(field string) bool) (count int) {
	type gathering struct {
		column
		places map[string]int32
	}
	byField := map[string]*gathering{}
	open := func(field string) *gathering {
		g, ok := byField[field]
		if !ok && includes(field) {
			g = &gathering{column{name: field, field: field, index: f}, map[string]int32{}}
			if name := strings.TrimPrefix(field, products.Spec); !slices.Contains(products.Fields,
				strings.ToLower(name)) {
				g.name = name
			}
		}
		if !ok {
			byField[field] = g
		}
		return g
	}
	add := func(g *gathering, text string) {
		key := text
		if g.field == products.Protocols {
			key = search.Squash(text)
		}
		place, ok := g.places[key]
		if !ok {
			place = int32(len(g.values))
			g.places[key], g.values = place, append(g.values, value{text: text, id: int32(count)})
			count++
		}
		g.values[place].count++
		f.held = append(f.held, g.values[place].id)
	}
	for _, field := range products.Fields {
		open(field)
	}
	for _, o := range v.offers {
		if g := open(products.SKU); g != nil {
			add(g, o.sku)
			if p := &v.products[o.product]; p.hasVariants {
				add(g, p.sku)
			}
		}
		for cell := range o.cells.All {
			g := open(cell.Field)
			if g == nil {
				continue
			}
			for item := range strings.SplitSeq(cell.Text, products.Separator) {
				add(g, item)
				if cell.Field != products.Category {
					continue
				}
				// Filters compare no more of a path than is shown.
				for path := plaintext.Cut(item, plaintext.LongestValue); strings.Contains(path, subcategory); {
					path = path[:strings.LastIndex(path, subcategory)]
					add(g, path)
				}
			}
		}
		f.starts = append(f.starts, int32(len(f.held)))
	}
	for _, field := range slices.Sorted(maps.Keys(byField)) {
		if g := byField[field]; g != nil {
			f.columns = append(f.columns, new(g.column))
		}
	}
	return count
}

// link gives the values their final ids, and lays their offers end to end, where a range reads them in one sweep.
func (f *fields) link() {
	final, holders := make([]int32, len(f.values)), make([]int32, len(f.held))
	for id := range f.values {
		v := &f.values[id]
		final[v.id], v.offers, holders = int32(id), holders[:0:v.count], holders[v.count:]
	}
	for offer := range int32(len(f.starts) - 1) {
		ids := f.heldBy(offer)
		for i := range ids {
			ids[i] = final[ids[i]]
			f.values[ids[i]].offers = append(f.values[ids[i]].offers, offer)
		}
	}
}

// subcategory joins a category to the one within it. A product is in each category on that path.
const subcategory = " > "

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

func (f *fields) heldBy(offer int32) []int32 { return f.held[f.starts[offer]:f.starts[offer+1]] }

// column returns the column with a name. Case and punctuation are forgiven when one column matches.
func (f *fields) column(name string) (*column, error) {
	if i := slices.IndexFunc(f.columns, func(c *column) bool { return c.name == name || c.field == name }); i >= 0 {
		return f.columns[i], nil
	}
	squashed := search.Squash(name)
	if isText(squashed) {
		return f.texts().column(squashed)
	}
	names := slices.Clone(textFields)
	var alike []*column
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
	return nil, problem.Errorf("no product has a field or spec named %q; %s", plaintext.Value(name),
		problem.Suggest(name, names))
}
