package catalog

import (
	"cmp"
	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"

	"cairn/internal/problem"
)

const maxSortKeys = 3

// match is a product that a search found, with what decides its place.
type match struct {
	keys    [maxSortKeys]int32
	score   float32
	product int32
	// hit is its place among the hits of the query.
	hit int32
}

// compareMatches orders by the keys, then by relevance, then by SKU. No two matches are equal.
func compareMatches(a, b match) int {
	switch {
	case a.keys != b.keys:
		return slices.Compare(a.keys[:], b.keys[:])
	case a.score != b.score:
		return cmp.Compare(b.score, a.score)
	}
	return cmp.Compare(a.product, b.product)
}

func firstMatches(matches []match, n int) []match {
	first := make([]match, 0, n+1)
	for _, m := range matches {
		first = keepBest(first, m, n, compareMatches)
	}
	return first
}

// keepBest adds an item to a sorted list, and keeps the first n.
func keepBest[T any](best []T, item T, n int, compare func(a, b T) int) []T {
	if len(best) == n && compare(item, best[n-1]) > 0 {
		return best
	}
	place, _ := slices.BinarySearchFunc(best, item, compare)
	best = slices.Insert(best, place, item)
	return best[:min(len(best), n)]
}

type sortKey struct {
	*column
	descending bool
}

func (f *fields) sortKeys(orderBy []string, problems *problem.List) (keys []sortKey) {
	for _, name := range orderBy {
		name, descending := strings.CutPrefix(strings.TrimSpace(name), "-")
		if c, err := f.column(name); err != nil {
			problems.Addf(problem.Place{}, "order_by: %v", err)
		} else {
			keys = append(keys, sortKey{c, descending})
		}
	}
	return keys
}

// rank returns the earliest place of any passing offer of a product. A missing value comes last.
func (key sortKey) rank(v *view, product int32, passing bitset) int32 {
	f, best := key.index, int32(math.MaxInt32)
	for offer := v.firstOffer[product]; offer < v.firstOffer[product+1]; offer++ {
		for _, id := range f.heldBy(offer) {
			if id < key.first || int(id-key.first) >= len(key.values) || !passing.has(offer) {
				continue
			}
			if key.descending && (!key.numeric || f.values[id].isNumber) {
				id = -id
			}
			best = min(best, id)
		}
	}
	return best
}

// cursor names the request and the last product shown. It holds no position, so pages neither skip
// nor repeat when products come and go, and nothing of the file, so it cannot tell of hidden rows.
func (r searchRequest) cursor(lastSKU string) string {
	asked := searchRequest{Query: r.Query, Filters: r.Filters, OrderBy: r.OrderBy}
	request, _ := json.Marshal(asked, json.Deterministic(true)) // it came from JSON
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(request)) + base64.RawURLEncoding.EncodeToString([]byte(lastSKU))
}

// remaining returns the matches that come after the request's cursor.
func (r searchRequest) remaining(v *view, matches []match) ([]match, error) {
	if r.Cursor == "" {
		return matches, nil
	}
	encoded, isOurs := strings.CutPrefix(r.Cursor, r.cursor(""))
	sku, err := base64.RawURLEncoding.DecodeString(encoded)
	if !isOurs || err != nil {
		return nil, problem.Errorf("the cursor is not from this search; send next_cursor unchanged with the same query, filters and order_by, or leave it out")
	}
	i := slices.IndexFunc(matches, func(m match) bool { return v.products[m.product].sku == string(sku) })
	if i < 0 {
		return nil, problem.Errorf("the catalog has changed since the cursor was given; leave it out to start again")
	}
	last := matches[i]
	return slices.DeleteFunc(matches, func(m match) bool { return compareMatches(m, last) <= 0 }), nil
}
