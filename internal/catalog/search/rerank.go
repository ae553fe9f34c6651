package search

import (
	"iter"
	"math"
	"math/bits"
	"slices"
)

// maxReranked is how many of the best candidates get a closer look.
// Fewer do for a word or two, whose matches differ little.
const maxReranked, maxRerankedForFew = 30, 12

// What a closer look can add to a score, in which all the query's words in a name count about 1.
const (
	likeTrigrams  = 0.5
	coversName    = 0.2
	keepsOrder    = 0.1
	hasFigures    = 0.15
	hasKeyWord    = 0.15
	isNoAccessory = 0.25
)

// A near match stays in the result when its score is this share of the best, and of the best full match's.
const closeToBest, closeToFull = 0.6, 0.7

// rerank adds to the scores of the best candidates by how their names compare with the query.
// It never lowers one, so they stay ahead of the rest.
func (x *Index) rerank(query string, needs []need, candidates []candidate, passes Filter) {
	if len(candidates) < 2 {
		return
	}
	count := maxReranked
	if len(needs) <= 2 {
		count = maxRerankedForFew
	}
	best := make([]*candidate, 0, count+1)
	for i := range candidates {
		c := &candidates[i]
		if len(best) == count && compareCandidates(c, best[count-1]) > 0 || !passes(c.product, -1) {
			continue
		}
		place, _ := slices.BinarySearchFunc(best, c, compareCandidates)
		best = slices.Insert(best, place, c)[:min(len(best)+1, count)]
	}
	r := x.newReranker(query, needs)
	var top, topFull float32
	for _, c := range best {
		c.score += r.bonus(c)
		if top = max(top, c.score); bits.OnesCount32(c.met) == len(needs) {
			topFull = max(topFull, c.score)
		}
	}
	for _, c := range best {
		c.isClose = (len(needs) >= minLongQuery || len(needs) > maxShortQuery && topFull == 0) &&
			c.score >= max(closeToBest*top, closeToFull*topFull)
	}
}

func compareCandidates(a, b *candidate) int {
	switch {
	case a.sku != b.sku:
		return int(b.sku) - int(a.sku)
	case a.score > b.score:
		return -1
	case a.score < b.score:
		return 1
	}
	return int(a.product - b.product)
}

// reranker compares names with one query.
type reranker struct {
	*Index
	// meets holds the needs that each term of a reading meets.
	meets map[term]uint32
	// all has a bit for each need, figures for those that are not words, and key for the key word.
	all, figures, key uint32
	inQuery, inName   gramSet
	scratch           []uint16
	length            float32
}

func (x *Index) newReranker(query string, needs []need) *reranker {
	r := &reranker{Index: x, meets: map[term]uint32{}, all: 1<<len(needs) - 1}
	for i, n := range needs {
		for _, reading := range n.readings {
			for _, t := range reading.terms {
				if !reading.near || reading.trust >= nearQuantity {
					r.meets[t] |= 1 << i
				}
			}
		}
		if n.kind != word {
			r.figures |= 1 << i
		}
		if n.isKey {
			r.key = 1 << i
		}
	}
	for _, gram := range appendTrigrams(nil, fold(query)) {
		if r.inQuery.add(gram) {
			r.length += x.trigrams[gram] * x.trigrams[gram]
		}
	}
	return r
}

func (r *reranker) bonus(c *candidate) float32 {
	name := fold(r.name(c.product))
	var whole, covered float32
	var before, paired, inName uint32
	for t := range tokens(name) {
		if t.text == "for" && inName == 0 && whole > 0 {
			return 0 // "case for X" is not X
		}
		if isFiller(t.text) {
			continue
		}
		own := r.terms[t.key()]
		meets, rarity := r.meets[own], r.rarity(len(r.postingsOf(own)))
		for part := range t.parts {
			meets |= r.meets[r.terms[part]]
		}
		if whole += rarity; meets != 0 {
			covered += rarity
		}
		before, paired, inName = meets, paired|before<<1&meets, inName|meets
	}
	return isNoAccessory + likeTrigrams*r.cosine(name) + coversName*covered/max(whole, tiny) +
		keepsOrder*share(paired, r.all>>1) +
		hasFigures*share(r.figures&(c.met|inName), r.figures) + hasKeyWord*share(r.key&c.met, r.key)
}

// share divides the number of needs in one set by that in another.
func share(part, whole uint32) float32 {
	return float32(bits.OnesCount32(part)) / float32(max(bits.OnesCount32(whole), 1))
}

// cosine compares the trigrams of a name with the query's, each by its rarity.
func (r *reranker) cosine(name string) float32 {
	r.scratch = appendTrigrams(r.scratch[:0], name)
	var shared, length float32
	for _, gram := range r.scratch {
		if r.inName.add(gram) {
			square := r.trigrams[gram] * r.trigrams[gram]
			if length += square; r.inQuery.has(gram) {
				shared += square
			}
		}
	}
	for _, gram := range r.scratch {
		r.inName[gram/64] = 0
	}
	return shared / float32(math.Sqrt(float64(max(length*r.length, tiny))))
}

// gramSet has a bit for each hash of a trigram.
type gramSet [1 << 16 / 64]uint64

func (s *gramSet) has(gram uint16) bool { return s[gram/64]&(1<<(gram%64)) != 0 }

// add reports whether the trigram is new.
func (s *gramSet) add(gram uint16) bool {
	isNew := !s.has(gram)
	s[gram/64] |= 1 << (gram % 64)
	return isNew
}

// trigrams holds the rarity among names of each hash of three characters in a row.
type trigrams [1 << 16]float32

func newTrigrams(documents iter.Seq[Document], count int) *trigrams {
	t, lastName, name := &trigrams{}, make([]int32, len(trigrams{})), int32(0)
	var grams []uint16
	for d := range documents {
		grams, name = appendTrigrams(grams[:0], fold(d.Name)), name+1
		for _, gram := range grams {
			if lastName[gram] != name {
				lastName[gram] = name
				t[gram]++
			}
		}
	}
	for i, holders := range t {
		t[i] = float32(math.Log(1 + float64(count)/float64(holders+1)))
	}
	return t
}

// appendTrigrams lists the trigrams of the words of folded text. Punctuation within a word
// is dropped, so that "kx-tg820" and "kxtg820" have the same.
func appendTrigrams(grams []uint16, text string) []uint16 {
	first, second := ' ', ' '
	next := func(r rune) {
		if second != ' ' {
			grams = append(grams, uint16((uint32(first)*1_000_003+uint32(second)*1009+uint32(r))*2654435761>>16))
		}
		first, second = second, r
	}
	for _, r := range text {
		if isLetter(r) || isDigit(r) || r == ' ' {
			next(r)
		}
	}
	next(' ')
	return grams
}
