// Package search ranks products for a buyer's query: part numbers first, then words.
//
// A document is the text of a product, or what one of its variants adds to that. Text is split into
// tokens: words, numbers, codes and quantities. A term is what a token is indexed under, and its postings
// list the documents that hold it. Each token of a query is a need, and a reading is one way to meet it.
// A search tallies the postings of every reading, and then looks closely at the names of the best few.
//
// An index is built once from all that a caller may see, and never changes. So nothing else can show in a score.
package search

import (
	"iter"
	"math"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Document is what can be searched of a product, or of a variant of the product before it.
type Document struct {
	IsVariant      bool
	Codes          []string
	Name, Category string
	Specs          []string
	Description    string
}

// What a term weighs in each part of a document, where fullWeight is 1. It weighs more in a short name.
const (
	fullWeight    = 100
	inCategory    = 45
	inSpecs       = 70
	inDescription = 40
)

func inName(words int) int { return fullWeight * 110 / (100 + 2*min(words, 30)) }

// posting holds a document in its upper 24 bits, which the limit on a file's cells leaves room for, and a weight.
type posting uint32

func (p posting) document() int32 { return int32(p >> 8) }
func (p posting) weight() float32 { return float32(p&0xff) / fullWeight }

// term is a place in Index.starts. The zero term has no postings.
type term int32

// Index answers queries. It is safe for concurrent use.
type Index struct {
	// product holds the product of each document, and first the first document of each product, and then their end.
	product, first []int32
	name           func(product int32) string
	// postings[starts[t]:starts[t+1]] are those of the term t, in order.
	postings []posting
	starts   []int32
	// terms leads from each key in the documents, and stems from the stem of each word.
	terms, stems map[string]term

	skus      *skus
	spellings *spellings
	codes     *codes
	trigrams  *trigrams
	synonyms  [][]phrase
	tallies   sync.Pool
}

// Source is what to index.
type Source struct {
	// Documents yields Count documents, and is read more than once.
	Documents iter.Seq[Document]
	Count     int
	// Name returns the name of a product, which is known by its place among the documents that are no variants.
	Name func(product int32) string
	// Synonyms holds lists of phrases that mean the same.
	Synonyms [][]string
}

// New indexes the documents.
func New(source Source) *Index {
	documents, count := source.Documents, source.Count
	x := &Index{
		terms: map[string]term{}, stems: map[string]term{},
		product: make([]int32, 0, count), first: make([]int32, 0, count+1), name: source.Name,
	}
	var group sync.WaitGroup
	group.Go(func() { x.skus, x.trigrams = newSKUs(documents, count), newTrigrams(documents, count) })
	b := builder{Index: x, counts: []int32{0}, lastAt: []int32{0}, ends: make([]int32, 0, count)}
	for d := range documents {
		b.addDocument(d)
	}
	b.first = append(b.first, int32(len(b.product)))
	b.invert()
	x.spellings, x.codes, x.synonyms = newSpellings(x.terms), newCodes(x.terms), parseSynonyms(source.Synonyms)
	x.tallies.New = func() any { return &tally{marks: make([]mark, len(x.product))} }
	group.Wait()
	return x
}

// builder lists the terms of each document in turn, and then inverts the list.
type builder struct {
	*Index
	// held has a term and its weight for each posting, and ends the end of each document's.
	held    []term
	weights []uint8
	ends    []int32
	// counts has each term's number of postings, and lastAt one more than its last place in held.
	counts, lastAt []int32
	// productStart and productEnd bound the terms of the current product's own document in held.
	productStart, productEnd int32
}

func (b *builder) addDocument(d Document) {
	if !d.IsVariant {
		b.first = append(b.first, int32(len(b.product)))
		b.productStart, b.productEnd = int32(len(b.held)), int32(len(b.held))
	}
	b.product = append(b.product, int32(len(b.first)-1))
	b.add(d.Name, inName(strings.Count(d.Name, " ")+1))
	b.add(d.Category, inCategory)
	for _, spec := range d.Specs {
		b.add(spec, inSpecs)
	}
	b.add(d.Description, inDescription)
	b.ends = append(b.ends, int32(len(b.held)))
	if !d.IsVariant {
		b.productEnd = int32(len(b.held))
	}
}

func (b *builder) add(text string, weight int) {
	var earlier, before token
	for t := range tokens(fold(text)) {
		b.post(t.key(), weight)
		for part := range t.parts {
			b.post(part, weight)
		}
		// "wi-fi" is also found as "wifi", "RS 485" as "RS485", and "KX TG820 B" as "KXTG820B".
		isSuffix := before.kind != word && isAffix(t, maxSuffixLength)
		if isSuffix || isAffix(before, maxPrefixLength) && t.kind != word ||
			t.attached && t.kind == word && t.text[0] < utf8.RuneSelf {
			b.post(Squash(before.text+t.text), weight)
		}
		if isSuffix && isAffix(earlier, maxPrefixLength) {
			b.post(Squash(earlier.text+before.text+t.text), weight)
		}
		earlier, before = before, t
	}
}

// The lengths of the words that may start and end a model number.
const maxPrefixLength, maxSuffixLength = 4, 2

// isAffix reports whether a token is a word that is short enough to be part of the model number beside it.
func isAffix(t token, maxLength int) bool {
	return t.kind == word && t.text != "" && len(t.text) <= maxLength && !isFiller(t.text)
}

func (b *builder) post(key string, weight int) {
	t, start := b.term(key), int32(0)
	if len(b.ends) > 0 {
		start = b.ends[len(b.ends)-1]
	}
	switch at := b.lastAt[t] - 1; {
	case at >= start && weight == inCategory && b.weights[at] > inCategory && b.weights[at] <= uint8(inName(0)):
		// A tent among Tents comes before a tent peg.
		b.weights[at] += inCategory
	case at >= start:
		b.weights[at] = max(b.weights[at], uint8(weight))
	case at >= b.productStart && at < b.productEnd: // a variant holds only what its product does not
	default:
		b.held, b.weights = append(b.held, t), append(b.weights, uint8(weight))
		b.counts[t]++
		b.lastAt[t] = int32(len(b.held))
	}
}

func (b *builder) term(key string) term {
	t := b.terms[key]
	if t != 0 {
		return t
	}
	key = strings.Clone(key) // so that it does not keep its whole text alive
	root := ""
	if !hasDigit(key) {
		root = stem(key)
		t = b.stems[root]
	}
	if t == 0 {
		t = term(len(b.counts))
		b.counts, b.lastAt = append(b.counts, 0), append(b.lastAt, 0)
	}
	b.terms[key] = t
	if root != "" {
		b.stems[root] = t
	}
	return t
}

func (b *builder) invert() {
	b.starts = make([]int32, len(b.counts)+1)
	for t, count := range b.counts {
		b.starts[t+1] = b.starts[t] + count
	}
	b.postings = make([]posting, len(b.held))
	next, at := slices.Clone(b.starts), int32(0)
	for document, end := range b.ends {
		for ; at < end; at++ {
			b.postings[next[b.held[at]]] = posting(document)<<8 | posting(b.weights[at])
			next[b.held[at]]++
		}
	}
}

func (x *Index) postingsOf(t term) []posting { return x.postings[x.starts[t]:x.starts[t+1]] }

// known returns the term of a key or, for a word, of any of its forms.
func (x *Index) known(key string) term {
	if t := x.terms[key]; t != 0 || hasDigit(key) {
		return t
	}
	return x.stems[stem(key)]
}

// rarity is the inverse document frequency of what n documents hold. It is steeper than BM25's,
// since one rare word of a title says more than several common ones.
func (x *Index) rarity(n int) float32 {
	return float32(math.Pow(math.Log(1+float64(len(x.product))/(float64(n)+0.5)), 1.6))
}
