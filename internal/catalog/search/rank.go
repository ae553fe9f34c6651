package search

import (
	"math/bits"
	"strings"
	"unicode"
)

const (
	// maxNeeds is the number of bits in mark.met. Words past it are not read.
	maxNeeds = 32
	// minPartLength is the length from which a text may match the inside of a part number.
	minPartLength = 4
	// Each step in how well a part number matches outweighs any words, and so does a whole name.
	codeStep  = 1 << 14
	wholeName = codeStep / 2
)

// Hit is a document that matches. A higher score is a better match.
type Hit struct {
	Document int32
	Score    float32
}

// Result is the answer to a query.
type Result struct {
	// Hits are in no order.
	Hits []Hit
	// Partial says that no document has all the words, and the hits are those that have most.
	Partial bool
	// Unknown lists the words that no document has.
	Unknown []string
}

// tally gathers the evidence for one query. It is reused, since it is as large as the index.
type tally struct {
	marks   []mark
	touched []int32
}

type mark struct {
	score float32
	// met has a bit for each need that the document meets.
	met uint32
	// code is how well one of its part numbers matches. A partial match counts only after words.
	code          uint8
	partial, seen bool
}

func (t *tally) mark(document int32) *mark {
	m := &t.marks[document]
	if !m.seen {
		m.seen, t.touched = true, append(t.touched, document)
	}
	return m
}

func (m *mark) meet(need uint32, score float32) {
	if m.met&need == 0 {
		m.met |= need
		m.score += score
	}
}

// Find returns the documents that match a query.
func (x *Index) Find(query string) Result {
	t := x.tallies.Get().(*tally)
	defer func() {
		for _, document := range t.touched {
			t.marks[document] = mark{}
		}
		t.touched = t.touched[:0]
		x.tallies.Put(t)
	}()
	var result Result
	var strict uint32
	needs := x.parse(query)
	for i, n := range needs {
		if !x.tallyNeed(t, n, 1<<i) {
			result.Unknown = append(result.Unknown, n.word)
		}
		if n.strict {
			strict |= 1 << i
		}
	}
	for _, document := range x.names[Squash(query)] {
		t.mark(document).score += wholeName
	}
	x.tallyCode(t, strings.TrimSpace(query))

	most, hasCode := (len(needs)+1)/2, false
	for _, document := range t.touched {
		m := &t.marks[document]
		if m.met&strict == strict {
			most = max(most, bits.OnesCount32(m.met))
		}
		hasCode = hasCode || m.code > 0
	}
	if hasCode || len(needs) == 0 { // near matches would only bury it
		most = max(len(needs), 1)
	}
	for _, document := range t.touched {
		if m := &t.marks[document]; m.code > 0 || m.partial || m.met&strict == strict && bits.OnesCount32(m.met) >= most {
			result.Hits = append(result.Hits, Hit{document, m.score + float32(m.code)*codeStep})
		}
	}
	result.Partial = most < len(needs) && result.Hits != nil
	return result
}

// tallyNeed marks the documents that meet a need, and reports whether there are any.
func (x *Index) tallyNeed(t *tally, n need, bit uint32) bool {
	holders := 0
	for _, r := range n.readings {
		holders += len(r.postings)
	}
	rarity := x.rarity(holders)
	if n.code != "" {
		isNumber := !strings.ContainsFunc(n.code, func(r rune) bool { return !isDigit(r) })
		x.codes.find(n.code, inside, func(document int32, match uint8) {
			holders++
			m := t.mark(document)
			m.meet(bit, rarity*float32(match))
			if match >= butForZeros && !isNumber { // as in "datasheet for AB-12", but not in "cable 1000"
				m.code = max(m.code, atStart)
			}
		})
	}
	for _, r := range n.readings {
		for _, p := range r.postings {
			t.mark(p.document).meet(bit, p.weight*r.trust*rarity)
		}
	}
	return holders > 0
}

// tallyCode marks the documents that have the whole query as a part number, or as part of one.
func (x *Index) tallyCode(t *tally, query string) {
	isProse := !hasDigit(query) && strings.ContainsFunc(query, unicode.IsLower) && !strings.ContainsAny(query, "-_./")
	var worst uint8 = inside
	if length := len(Squash(query)); length < 2 {
		worst = butForZeros
	} else if length < minPartLength || isProse {
		worst = atStart
	}
	x.codes.find(query, worst, func(document int32, match uint8) {
		if m := t.mark(document); isProse && match < butForZeros {
			m.partial = true // "pro" is a word before it is the start of PRO-100
		} else {
			m.code = max(m.code, match)
		}
	})
}
