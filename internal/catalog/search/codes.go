package search

import (
	"cmp"
	"index/suffixarray"
	"slices"
	"strings"
)

const (
	// gramLength is how many characters in a row two codes must share to be compared.
	gramLength = 4
	// maxGramHolders bounds the codes that are compared for one run of characters.
	maxGramHolders = 64
)

// codes finds the model numbers in names, specs and descriptions that resemble another.
type codes struct {
	keys []string
	// text holds each key after a line break, and starts the place of each.
	text   *suffixarray.Index
	starts []int32
}

func newCodes(terms map[string]term) *codes {
	c := &codes{}
	for key := range terms {
		if len(key) >= gramLength && key[0] != '#' && hasDigit(key) {
			c.keys = append(c.keys, key)
		}
	}
	slices.Sort(c.keys)
	var text []byte
	for _, key := range c.keys {
		c.starts, text = append(c.starts, int32(len(text))), append(append(text, '\n'), key...)
	}
	c.text = suffixarray.New(text)
	return c
}

// likeness is a code, and the share of it and of another that they have in common.
type likeness struct {
	key   string
	share float32
}

// like returns the codes that are most like one, the likest first, and not that one itself.
func (c *codes) like(key string) (found []likeness) {
	var places []int
	gather := func(part string) {
		for _, at := range c.text.Lookup([]byte(part), maxGramHolders) {
			place, _ := slices.BinarySearch(c.starts, int32(at))
			places = append(places, place-1)
		}
	}
	gather(key)
	for i := 0; i+gramLength <= len(key) && i < 24; i++ {
		gather(key[i : i+gramLength])
	}
	slices.Sort(places)
	for _, place := range slices.Compact(places) {
		other := c.keys[place]
		if share := 2 * float32(commonLength(key, other)) / float32(len(key)+len(other)); other != key && share >= 0.5 {
			found = append(found, likeness{other, share})
		}
	}
	slices.SortStableFunc(found, func(a, b likeness) int { return cmp.Compare(b.share, a.share) })
	return found[:min(len(found), maxGuesses)]
}

// commonLength returns the length of the longest text that both hold.
func commonLength(a, b string) (length int) {
	for start := 0; start+length < len(a); start++ {
		for start+length < len(a) && strings.Contains(b, a[start:start+length+1]) {
			length++
		}
	}
	return length
}

// holdsWhole reports whether a code holds another without cutting a number in two: "fx820" is in "dvpfx820r",
// and not in "fx8200".
func holdsWhole(outer, inner string) bool {
	before, after, ok := strings.Cut(outer, inner)
	cuts := func(left, right string) bool {
		return left != "" && right != "" && isDigit(rune(left[len(left)-1])) && isDigit(rune(right[0]))
	}
	return ok && !cuts(before, inner) && !cuts(inner, after)
}

// isSameModel reports whether two codes differ only in the letters that end them, as a colour or a region does.
func isSameModel(a, b string) bool {
	a, b = strings.TrimRightFunc(a, isLetter), strings.TrimRightFunc(b, isLetter)
	return min(len(a), len(b)) >= gramLength && (holdsWhole(a, b) || holdsWhole(b, a))
}
