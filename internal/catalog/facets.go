package catalog

import (
	"cmp"
	"slices"
	"sort"

	"cairn/internal/catalog/products"
	"cairn/internal/plaintext"
)

// Facets are a guide to filters, and are kept small beside the products.
const (
	maxFacets           = 20
	maxFacetValues      = 8
	maxFacetValueLength = 80
)

type facet struct {
	Values map[string]int `json:"values,omitempty" doc:"The commonest values, each with its number of matching products."`
	More   int            `json:"more,omitzero" doc:"How many other values there are."`
	Min    *float64       `json:"min,omitempty"`
	Max    *float64       `json:"max,omitempty"`
	Unit   string         `json:"unit,omitempty"`
}

// counter counts the products that hold each value. It is reused, since it is as large as the index.
type counter struct {
	counts []tally
	// touched has a bit for each value that was counted, so that they can be read in order.
	touched bitset
	ids     []int32
}

type tally struct {
	products int32
	// last is the product counted last, plus one. Its other variants do not count again.
	last int32
}

// counted is a column with those of its values that some match holds, in order.
type counted struct {
	*column
	ids   []int32
	total int
}

// facets describes the matches by their passing offers. It also names the facets that it leaves out.
func (f *fields) facets(v *view, matches []match, passing bitset) (facets map[string]facet, omitted []string) {
	counter := f.counters.Get().(*counter)
	ids := counter.count(f, v, matches, passing)
	var columns []counted
	for rest, i := ids, 0; len(rest) > 0; i++ {
		c := counted{column: f.columns[i]}
		end, _ := slices.BinarySearch(rest, c.first+int32(len(c.values)))
		c.ids, rest = rest[:end], rest[end:]
		if end > 0 {
			for _, id := range c.ids {
				c.total += int(counter.counts[id].products)
			}
			columns = append(columns, c)
		}
	}
	slices.SortStableFunc(columns, func(a, b counted) int { return cmp.Compare(b.total, a.total) })
	facets = make(map[string]facet, len(columns))
	for _, c := range columns {
		if len(facets) < maxFacets || slices.Contains(products.Fields, c.field) {
			facets[c.name] = c.facet(f, counter.counts)
		} else {
			omitted = append(omitted, c.name)
		}
	}
	for _, id := range ids {
		counter.counts[id] = tally{}
	}
	f.counters.Put(counter)
	return facets, omitted
}

// count returns the ids that it counted, in order.
func (t *counter) count(f *fields, v *view, matches []match, passing bitset) []int32 {
	for _, m := range matches {
		for offer := v.firstOffer[m.product]; offer < v.firstOffer[m.product+1]; offer++ {
			if !passing.has(offer) {
				continue
			}
			for _, id := range f.heldBy(offer) {
				if c := &t.counts[id]; c.last != m.product+1 {
					c.products, c.last = c.products+1, m.product+1
					t.touched.add(id)
				}
			}
		}
	}
	t.ids = t.touched.drain(t.ids[:0])
	return t.ids
}

func (c counted) facet(f *fields, counts []tally) (described facet) {
	numbers := 0
	if c.numeric {
		numbers = sort.Search(len(c.ids), func(i int) bool { return !f.values[c.ids[i]].isNumber })
	}
	if numbers > 0 {
		described.Min, described.Max, described.Unit = &f.values[c.ids[0]].number, &f.values[c.ids[numbers-1]].number, c.unit()
		if c.field == products.Price || len(c.ids) > maxFacetValues {
			return described
		}
	}
	commonest := make([]int32, 0, maxFacetValues+1)
	for _, id := range c.ids {
		commonest = keepBest(commonest, id, maxFacetValues, func(a, b int32) int {
			return cmp.Or(cmp.Compare(counts[b].products, counts[a].products), cmp.Compare(a, b))
		})
	}
	described.Values = make(map[string]int, len(commonest))
	for _, id := range commonest {
		if text := f.values[id].text; plaintext.Cut(text, maxFacetValueLength) == text { // a cut one would not work as a filter
			described.Values[text] = int(counts[id].products)
		}
	}
	described.More = len(c.ids) - len(described.Values)
	return described
}
