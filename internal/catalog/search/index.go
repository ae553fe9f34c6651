// Package search ranks products for a buyer's query: part numbers first, then words.
//
// An index is built once from all that a caller may see, and never changes. So nothing else can
// show in a score, and a word's weight in each document is known before any query.
package search

import (
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
)

// Document is what can be searched of one product.
type Document struct {
	Codes          []string
	Name, Category string
	Specs          []string
	Description    string
}

// What a word counts for in each part of a document. It counts for more in a short name.
const (
	inName        = 4
	inCategory    = 1.5
	inSpecs       = 1
	inDescription = 0.5
)

// Index answers queries. It is safe for concurrent use.
type Index struct {
	size  int
	codes *codes
	// stems holds the terms, and words leads to them from each spelling in the documents.
	stems, words map[string]*term
	// spellings holds the keys of words, in order, and letters the letterSet of each.
	spellings []string
	letters   []uint32
	// names lists the documents under each squashed name.
	names   map[string][]int32
	tallies sync.Pool
}

// term lists the documents that hold one stem, in order.
type term struct {
	postings []posting
	// lastPart keeps a word that is repeated in one part of a document from counting twice.
	lastPart int
}

type posting struct {
	document int32
	weight   float32
}

// New indexes the documents. A Hit names one by its place among them.
func New(documents []Document) *Index {
	x := &Index{size: len(documents), stems: map[string]*term{}, words: map[string]*term{}, names: map[string][]int32{}}
	x.tallies.New = func() any { return &tally{marks: make([]mark, len(documents))} }
	var group sync.WaitGroup
	group.Go(func() { x.codes = newCodes(documents) })
	b := builder{Index: x}
	for i, d := range documents {
		b.document = int32(i)
		b.add(d.Name, inName+inName/float32(2+strings.Count(d.Name, " ")))
		b.add(d.Category, inCategory)
		b.add(strings.Join(d.Specs, " "), inSpecs)
		b.add(d.Description, inDescription)
		name := Squash(d.Name)
		x.names[name] = append(x.names[name], b.document)
	}
	x.spellings = slices.Sorted(maps.Keys(x.words))
	for _, spelling := range x.spellings {
		x.letters = append(x.letters, letterSet(spelling))
	}
	group.Wait()
	return x
}

type builder struct {
	*Index
	document int32
	part     int
	scratch  []string
}

func (b *builder) add(text string, weight float32) {
	b.part++
	for chunk := range strings.FieldsSeq(fold(text)) {
		b.scratch = appendWords(b.scratch[:0], chunk)
		if len(b.scratch) > 1 { // "RS-485" is also found as "RS485"
			b.scratch = append(b.scratch, strings.Join(b.scratch, ""))
		}
		for _, word := range b.scratch {
			b.post(b.term(word), weight)
		}
	}
}

func (b *builder) term(word string) *term {
	t := b.words[word]
	if t == nil {
		word = strings.Clone(word) // so that it does not keep its whole text alive
		root := stem(word)
		t = b.stems[root]
		if t == nil {
			t = &term{}
			b.stems[root] = t
		}
		b.words[word] = t
	}
	return t
}

func (b *builder) post(t *term, weight float32) {
	switch last := len(t.postings) - 1; {
	case last < 0 || t.postings[last].document != b.document:
		t.postings = append(t.postings, posting{b.document, weight})
	case t.lastPart != b.part && weight == inCategory: // a tent among Tents comes before a tent peg
		t.postings[last].weight += weight
	}
	t.lastPart = b.part
}

// rarity is the inverse document frequency of what n documents hold.
func (x *Index) rarity(n int) float32 {
	return float32(math.Log(1 + float64(x.size)/float64(max(n, 1))))
}
