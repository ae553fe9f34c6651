package search

import (
	"math"
	"math/bits"
	"slices"
	"strings"
	"unicode"
)

const (
	// minPartLength is the length from which a text may match the inside of a part number.
	minPartLength = 4
	// skuStep is what each step in how well a part number matches adds to a score. It outweighs any words.
	skuStep = 100
	// minLongQuery is the number of needs from which a query is more likely a pasted title than a list of demands.
	minLongQuery = 5
	// hasModel is what the best match of a model number adds to a score, if it is of minModelLength characters or more.
	hasModel, minModelLength = 0.8, 7
	// nearCover is the share of the best product's cover that keeps another in the result, when none has every word.
	nearCover = 0.8
	// maxRareHolders is the number of documents up to which a word of a long query is looked for everywhere.
	maxRareHolders = 1000
	// tiny keeps a divisor above zero.
	tiny = 1e-6
)

// Hit is a product that matches. A higher score is a better match.
type Hit struct {
	Product int32
	// Variant is the place, among the product's, of the one that matches best, or -1 when none stands out.
	Variant int32
	Score   float32
	// met has a bit for each need that it meets.
	met uint32
}

// Result is the answer to a query.
type Result struct {
	// Hits are in no order.
	Hits []Hit
	// Partial says that no product has all the words, and the hits are those that come nearest.
	Partial bool
	// Unknown lists the words that no product has.
	Unknown []string
	// Guesses pairs each word that was taken for another with that other.
	Guesses [][2]string
	needs   []need
}

// Missing lists the words of the query that a hit lacks.
func (r *Result) Missing(h Hit) (words []string) {
	for i, n := range r.needs {
		if h.met&(1<<i) == 0 {
			words = append(words, n.text)
		}
	}
	return words
}

// Filter reports whether a variant of a product, or for -1 any of it, passes the caller's filters. Products that
// fail are still hits. They only give up their claim to a closer look.
type Filter func(product, variant int32) bool

// tally gathers the evidence for one query. It is reused, since it is as large as the index.
type tally struct {
	marks      []mark
	touched    []int32
	candidates []candidate
	postings   []posting
}

// mark is the evidence for one document.
type mark struct {
	// score weighs each need by where it was found, and cover does not.
	score, cover float32
	// met has a bit for each need that it meets.
	met uint32
	// model is the length of the longest model number that it shares with the query, less where they differ.
	model float32
	// last is one more than the last need that was scored, so that only the best reading counts.
	last uint8
	// sku is how well one of its part numbers matches. One that a plain word only starts counts after words.
	sku             uint8
	startsSKU, seen bool
}

// candidate is a product, with the evidence for it and for its best variant.
type candidate struct {
	mark
	product, variant int32
	// across has the needs that any of its variants meets.
	across uint32
	// isClose says that a closer look put it near the best.
	isClose bool
}

func (t *tally) mark(document int32) *mark {
	m := &t.marks[document]
	if !m.seen {
		m.seen, t.touched = true, append(t.touched, document)
	}
	return m
}

func (m *mark) add(need int, near bool, cover, weight float32) {
	if !near {
		m.met |= 1 << need
	}
	if m.last != uint8(need+1) {
		m.last, m.cover, m.score = uint8(need+1), m.cover+cover, m.score+cover*weight
	}
}

// Find returns the products that match a query.
func (x *Index) Find(query string, passes Filter) Result {
	t := x.tallies.Get().(*tally)
	defer x.tallies.Put(t)
	defer t.clear()
	result := Result{needs: x.parse(query)}
	all := uint32(1)<<len(result.needs) - 1
	var candidates []candidate
	var hasFull bool
	// A query is first tried on just the products that have its rarer words, as a full match must.
	isUnknown := func(n need) bool { return n.kind == word && !n.isMet }
	for narrow := len(result.needs) > 1 && !slices.ContainsFunc(result.needs, isUnknown); ; narrow = false {
		x.tally(t, strings.TrimSpace(query), result.needs, narrow)
		if candidates, hasFull = x.candidates(t, result.needs, passes); hasFull || !narrow {
			break
		}
		t.clear()
	}
	var total float32
	for _, n := range result.needs {
		total += n.rarity
	}
	var bestCover, bestModel float32
	for _, c := range candidates {
		bestCover, bestModel = max(bestCover, c.cover), max(bestModel, c.model)
	}
	for i := range candidates {
		c := &candidates[i]
		part := c.model / max(bestModel, minModelLength)
		c.score = c.score/max(total, tiny) + hasModel*part*part
	}
	x.rerank(query, result.needs, candidates, passes)
	result.Hits = make([]Hit, 0, len(candidates))
	for _, c := range candidates {
		if c.sku > 0 || c.startsSKU || c.across == all || c.isClose || !hasFull && c.cover >= nearCover*bestCover {
			if c.across == all && c.met != all { // words that hold for one variant come first
				c.score -= skuStep / 2
			}
			result.Hits = append(result.Hits, Hit{c.product, c.variant, c.score + float32(c.sku)*skuStep, c.met})
		}
	}
	result.Partial = !hasFull && len(result.Hits) > 0
	result.listUnknown()
	return result
}

// listUnknown lists the words that no product has, and apart from those the ones whose guess found a hit.
func (r *Result) listUnknown() {
	var met uint32
	for _, h := range r.Hits {
		met |= h.met
	}
	for i, n := range r.needs {
		switch {
		case n.guess != "" && met&(1<<i) != 0:
			r.Guesses = append(r.Guesses, [2]string{n.text, n.guess})
		case n.guess != "" || !n.isMet:
			r.Unknown = append(r.Unknown, n.text)
		}
	}
}

func (t *tally) clear() {
	for _, document := range t.touched {
		t.marks[document] = mark{}
	}
	t.touched = t.touched[:0]
}

// tally marks the documents that have something of the query. If narrow, it looks for the commoner
// words only in the products that the rest of the query has marked.
func (x *Index) tally(t *tally, query string, needs []need, narrow bool) {
	x.tallySKU(t, query, 1<<len(needs)-1)
	var common []int
	fewest := math.MaxInt
	for _, n := range needs {
		fewest = min(fewest, n.holders)
	}
	if len(needs) >= minLongQuery { // its near matches count too, and may lack the rarest
		fewest = max(fewest, maxRareHolders)
	}
	for i := range needs {
		if n := &needs[i]; narrow && n.kind == word && n.holders > fewest {
			common = append(common, i)
		} else {
			x.tallyNeed(t, n, i, nil)
		}
	}
	if common == nil {
		return
	}
	within := make([]int32, len(t.touched))
	for i, document := range t.touched {
		within[i] = x.product[document]
	}
	slices.Sort(within)
	within = slices.Compact(within)
	for _, i := range common {
		x.tallyNeed(t, &needs[i], i, within)
	}
}

// tallyNeed marks the documents that meet a need or come near it, within some products or for nil in all.
func (x *Index) tallyNeed(t *tally, n *need, index int, within []int32) {
	if n.kind != word && len(n.text) >= minPartLength && !strings.Contains(n.text, " ") {
		x.skus.find(n.text, inside, func(document int32, match uint8) {
			n.isMet = true
			m := t.mark(document)
			m.add(index, false, n.rarity, float32(match)/asWritten)
			if match >= butForZeros && n.kind == code { // as in "datasheet for AB-12", but not in "cable 1000"
				m.sku = max(m.sku, atStart)
			}
		})
	}
	for _, r := range n.readings {
		cover, postings := r.trust*n.rarity, r.postings
		if r.near {
			cover = r.trust * min(n.rarity, x.rarity(len(postings)))
		}
		if within != nil {
			t.postings = x.appendWithin(t.postings[:0], postings, within)
			postings = t.postings
		}
		for _, p := range postings {
			m := t.mark(p.document())
			if r.model > 0 { // a model number names the product wherever it stands
				m.model, p = max(m.model, r.model), max(p, p&^0xff|inSpecs)
			}
			m.add(index, r.near, cover, p.weight())
		}
	}
}

// appendWithin appends the postings that belong to some products, which are in order.
func (x *Index) appendWithin(kept, postings []posting, products []int32) []posting {
	for _, product := range products {
		first, end := posting(x.first[product])<<8, posting(x.first[product+1])<<8
		step := 1
		for step < len(postings) && postings[step] < first { // the next is mostly near
			step *= 2
		}
		skipped, _ := slices.BinarySearch(postings[:min(step, len(postings))], first)
		for postings = postings[skipped:]; len(postings) > 0 && postings[0] < end; postings = postings[1:] {
			kept = append(kept, postings[0])
		}
	}
	return kept
}

// tallySKU marks the documents that have the whole query as a part number, or as part of one.
func (x *Index) tallySKU(t *tally, query string, all uint32) {
	isProse := !hasDigit(query) && strings.ContainsFunc(query, unicode.IsLower) && !strings.ContainsAny(query, "-_./")
	var worst uint8 = inside
	if length := len(Squash(query)); length < 2 {
		worst = butForZeros
	} else if length < minPartLength || isProse {
		worst = atStart
	}
	x.skus.find(query, worst, func(document int32, match uint8) {
		m := t.mark(document)
		m.met = all
		if isProse && match < butForZeros {
			m.startsSKU = true // "pro" is a word before it is the start of PRO-100
		} else {
			m.sku = max(m.sku, match)
		}
	})
}

// candidates returns the products worth ranking, and reports whether any has all the words or the part number.
func (x *Index) candidates(t *tally, needs []need, passes Filter) (found []candidate, hasFull bool) {
	all := uint32(1)<<len(needs) - 1
	hasVariants := len(x.product) >= len(x.first)
	if hasVariants {
		for _, document := range t.touched { // it grows, but only by products, which need nothing more
			t.mark(x.first[x.product[document]])
		}
	}
	// One word of many may be chance. It is enough only as a code, as the word that names the thing, or as one of two,
	// and then not in a description alone.
	var telling, enough uint32
	for i, n := range needs {
		if n.kind == word || n.kind == code {
			telling |= 1 << i
		}
		if n.guess == "" && (n.kind == code ||
			n.kind == word && (len(needs) <= 2 || n.isKey && len(needs) <= maxShortQuery || i == len(needs)-1)) {
			enough |= 1 << i
		}
	}
	found, hasSKU := t.candidates[:0], false
	for _, document := range t.touched {
		c := candidate{mark: t.marks[document], product: document, variant: -1}
		if c.across = c.met; hasVariants {
			if c.product = x.product[document]; x.first[c.product] != document {
				continue
			}
			x.includeVariants(t, &c, passes)
		}
		isFull := c.sku > 0 || c.across == all && all != 0
		hasFull, hasSKU = hasFull || isFull, hasSKU || c.sku > 0
		isProminent := c.score > c.cover*(inDescription+1)/fullWeight
		resembles := c.met&enough != 0 && isProminent || c.met&telling != 0 && bits.OnesCount32(c.met) > 1
		if isFull || c.startsSKU || resembles && (!hasFull || len(needs) >= minLongQuery) {
			found = append(found, c)
		}
	}
	t.candidates = found
	if !hasFull || len(needs) >= minLongQuery && !hasSKU {
		return found, hasFull
	}
	kept := found[:0]
	for _, c := range found {
		if c.sku > 0 || c.startsSKU || c.across == all {
			kept = append(kept, c)
		}
	}
	return kept, true
}

// includeVariants adds to a product's evidence that of the variant which meets most.
func (x *Index) includeVariants(t *tally, c *candidate, passes Filter) {
	own, first := c.mark, x.first[c.product]
	for document := first + 1; document < x.first[c.product+1]; document++ {
		m := t.marks[document]
		c.across, c.sku, c.startsSKU = c.across|m.met, max(c.sku, m.sku), c.startsSKU || m.startsSKU
		c.model = max(c.model, m.model)
		gain := bits.OnesCount32(own.met|m.met) - bits.OnesCount32(c.met)
		score := own.score + m.score + float32(m.sku)/skuStep
		if m.seen && (gain > 0 || gain == 0 && score > c.score) && passes(c.product, document-first-1) {
			c.met, c.score, c.cover, c.variant = own.met|m.met, score, own.cover+m.cover, document-first-1
		}
	}
}
