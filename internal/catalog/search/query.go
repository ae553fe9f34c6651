package search

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxNeeds is the number of bits in mark.met. Tokens past it are not read.
const maxNeeds = 32

// How far each kind of reading is trusted, where the token as it was typed has 1.
const (
	trustRewording  = 0.9 // a synonym, or one word written as two
	trustCompletion = 0.7
	trustCorrection = 0.6
	insideCode      = 0.8 // "fx820" and "dvpfx820r"
	nearPart        = 0.8 // one part of a code
	nearQuantity    = 0.6 // its number, with no unit or another
	nearWord        = 0.6 // "pro" for "professional"
	sameModel       = 0.55
	nearCode        = 0.3
)

// need is one token of a query, with all the ways in which a document can meet it.
type need struct {
	token
	// readings have the most trusted first.
	readings []reading
	// guess is the word that an unknown one was taken for, if any.
	guess string
	// holders is the number of documents that have its commonest reading.
	holders int
	isMet   bool
	rarity  float32
	// isKey marks the word that says most about what is wanted.
	isKey bool
}

// modelLength is the length of a key that looks like a model number, and 0 for such as "mp3" or "10100".
func modelLength(key string) float32 {
	if len(key) <= gramLength || !hasLetter(key) || !hasDigit(key) || key[0] == '#' {
		return 0
	}
	return float32(len(key))
}

// asModel marks the newest reading as one of a model number, if the key is one.
func (n *need) asModel(key string) {
	r := &n.readings[len(n.readings)-1]
	r.model = modelLength(key) * r.trust
}

// reading is one way to understand a need. Trust is 1 for the token as it was typed.
type reading struct {
	// terms must all be in one document.
	terms    []term
	postings []posting
	trust    float32
	// near marks what adds to a score and does not meet the need, as a code that is one digit away.
	near bool
	// model is how many characters of a model number it matches, times its trust.
	model float32
}

// phrase is the stems of some words in a row.
type phrase []string

func stemOf(t token) string {
	if t.kind == word {
		return stem(t.text)
	}
	return t.key()
}

func parseSynonyms(lists [][]string) (groups [][]phrase) {
	for _, list := range lists {
		var group []phrase
		for _, text := range list {
			var p phrase
			for t := range tokens(fold(text)) {
				p = append(p, stemOf(t))
			}
			if p != nil {
				group = append(group, p)
			}
		}
		groups = append(groups, group)
	}
	return groups
}

func (x *Index) parse(query string) []need {
	var needs []need
	for t := range tokens(fold(query)) {
		needs = append(needs, need{token: t})
	}
	needs = needs[:min(len(needs), 2*maxNeeds)]
	x.readTogether(needs)
	x.readSynonyms(needs)
	markKey(needs)
	if slices.ContainsFunc(needs, func(n need) bool { return !isFiller(n.text) }) {
		// "a" is no filler in "type a" or "usb-a", and those are read together.
		needs = slices.DeleteFunc(needs, func(n need) bool { return isFiller(n.text) && (n.readings == nil || !n.attached) })
	}
	var kept []need
	for _, n := range needs {
		if len(kept) == maxNeeds || slices.ContainsFunc(kept, func(other need) bool { return other.text == n.text }) {
			continue
		}
		x.read(&n, len(needs) > 2)
		slices.SortStableFunc(n.readings, func(a, b reading) int { return cmp.Compare(b.trust, a.trust) })
		for _, r := range n.readings {
			if !r.near {
				n.holders, n.isMet = max(n.holders, len(r.postings)), true
			}
		}
		n.rarity = x.rarity(n.holders)
		kept = append(kept, n)
	}
	// When nothing is a waterproof tent, a tent is nearer than anything else that is waterproof.
	if key := slices.IndexFunc(kept, func(n need) bool { return n.isKey }); key >= 0 && len(kept) <= maxShortQuery {
		for _, n := range kept {
			if n.kind == word {
				kept[key].rarity = max(kept[key].rarity, n.rarity)
			}
		}
	}
	return kept
}

// maxShortQuery is the number of needs up to which a query reads as a buyer's phrase.
const maxShortQuery = 3

// markKey marks the word that names the thing in a phrase, as "tent" in "light tent for two". A longer query
// is more likely a title, which starts with its brand.
func markKey(needs []need) {
	var words []*need
	count, isPast := 0, false
	for i := range needs {
		n := &needs[i]
		if isFiller(n.text) {
			isPast = isPast || words != nil && (n.text == "for" || n.text == "with" || n.text == "in")
			continue
		}
		if count++; n.kind == word && !isPast {
			words = append(words, n)
		}
	}
	switch {
	case words == nil:
	case count <= maxShortQuery:
		words[len(words)-1].isKey = true
	default:
		words[0].isKey = true
	}
}

// add gives a need the reading that a document holds all the terms, if any does.
func (x *Index) add(n *need, trust float32, near bool, terms ...term) bool {
	postings := x.postingsOf(terms[0])
	for _, t := range terms[1:] {
		postings = intersect(postings, x.postingsOf(t))
	}
	if len(postings) > 0 {
		n.readings = append(n.readings, reading{terms: terms, postings: postings, trust: trust, near: near})
	}
	return len(postings) > 0
}

// intersect returns the documents in both lists, each with its lesser weight.
func intersect(a, b []posting) (both []posting) {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0].document() < b[0].document():
			a = a[1:]
		case a[0].document() > b[0].document():
			b = b[1:]
		default:
			both, a, b = append(both, min(a[0], b[0])), a[1:], b[1:]
		}
	}
	return both
}

// readTogether lets neighbours be met by the one term that they spell: "rs 485" by RS485, "0 to 10" by 0-10.
func (x *Index) readTogether(needs []need) {
	for i, first := range needs {
		joined, isModel := Squash(first.text), first.kind == code || isAffix(first.token, maxPrefixLength)
		for j := i + 1; j < min(i+4, len(needs)); j++ {
			last := &needs[j]
			joined += Squash(last.text)
			isModel = isModel && (last.kind == code || last.kind == number || isAffix(last.token, maxSuffixLength))
			key := joined
			if first.kind == number && last.kind == number && (!hasLetter(key) || j == i+2 && needs[i+1].text == "to") {
				key = MeasureKey(first.text + "-" + last.text) // two numbers do not spell a third
			}
			for k := i; k <= j; k++ {
				if x.add(&needs[k], 1, false, x.terms[key]) && isModel {
					needs[k].asModel(key)
				}
			}
			if isModel && j == i+1 && first.kind == word && modelLength(key) > 0 {
				x.readLikeCodes(last, key, true)
			}
		}
	}
}

func (x *Index) readSynonyms(needs []need) {
	if x.synonyms == nil {
		return
	}
	stems := make(phrase, len(needs))
	for i, n := range needs {
		stems[i] = stemOf(n.token)
	}
	for _, group := range x.synonyms {
		for _, p := range group {
			for i := 0; i+len(p) <= len(needs); i++ {
				if slices.Equal(stems[i:i+len(p)], p) {
					x.readAs(needs[i:i+len(p)], group)
				}
			}
		}
	}
}

func (x *Index) readAs(needs []need, phrases []phrase) {
	for _, p := range phrases {
		terms := make([]term, len(p))
		for i, key := range p {
			terms[i] = cmp.Or(x.stems[key], x.terms[key])
		}
		for i := range needs {
			x.add(&needs[i], trustRewording, false, terms...)
		}
	}
}

// read finds the ways to meet one token by itself. Beside enough other tokens, looser ways are safe.
func (x *Index) read(n *need, isLoose bool) {
	key := n.key()
	isKnown := x.add(n, 1, false, x.known(key))
	switch n.kind {
	case word:
		if n.readings == nil {
			x.guessWord(n)
		} else if isLoose {
			x.readHalves(n)
		}
		for length := 3; isLoose && length <= len(key)-2 && len(key) <= 30; length++ {
			x.add(n, nearWord, true, x.terms[key[:length]])
		}
	case quantity:
		x.add(n, 1, false, x.terms[Squash(n.text)])              // it may be a model's name, as in "HP 50g"
		if m := n.measure; !isKnown && m.isRange && m.low == 0 { // sellers list a gauge of 0-10 bar as 10 bar
			if x.add(n, trustCompletion, false, x.terms[measure{low: m.high, unit: m.unit}.key()]) {
				n.guess = strconv.FormatFloat(m.high, 'f', -1, 64) + " " + m.symbol
			}
		}
		for part := range n.parts {
			x.add(n, nearQuantity, true, x.terms[part])
			break
		}
	case number:
		if len(key) > gramLength {
			x.readLikeCodes(n, key, isKnown)
		}
	case code:
		if isKnown {
			n.asModel(key)
		}
		x.readLikeCodes(n, key, isKnown)
		for part := range n.parts {
			if part[0] == '#' {
				x.add(n, 1, false, x.terms[part])
			} else {
				x.add(n, nearPart*min(1, float32(len(part)+1)/float32(len(key))), true, x.known(part))
			}
		}
	}
}

// readHalves reads a word as two that one document holds, as "opcua" for "OPC UA".
func (x *Index) readHalves(n *need) bool {
	for i := 2; i <= len(n.text)-2 && len(n.text) <= 30; i++ {
		if left := x.terms[n.text[:i]]; left != 0 && x.add(n, trustRewording, false, left, x.known(n.text[i:])) {
			return true
		}
	}
	return false
}

// guessWord takes a word that no document holds as two words, as the start of one, or as a slip.
func (x *Index) guessWord(n *need) {
	if x.readHalves(n) {
		return
	}
	if utf8.RuneCountInString(n.text) < 3 {
		return
	}
	holders := 0
	guess := func(words []string, trust float32) {
		for _, word := range words {
			if x.add(n, trust, false, x.terms[word]) && len(x.postingsOf(x.terms[word])) > holders {
				n.guess, holders = word, len(x.postingsOf(x.terms[word]))
			}
		}
	}
	guess(completions(x.spellings.words, n.text), trustCompletion)
	guess(x.spellings.corrections(n.text), trustCorrection)
}

// readLikeCodes lets a code be met by a longer one that holds it. Any other like it is only near.
func (x *Index) readLikeCodes(n *need, key string, isKnown bool) {
	if len(key) < gramLength {
		return
	}
	for _, like := range x.codes.like(key) {
		isInside := holdsWhole(like.key, key)
		isStart := !isKnown && !isInside && hasLetter(key) && strings.HasPrefix(like.key, key)
		isSame := holdsWhole(key, like.key) || isSameModel(key, like.key)
		trust := nearCode * like.share * like.share
		switch {
		case isInside || holdsWhole(key, like.key):
			trust = insideCode * (1 + like.share) / 2
		case isSame:
			trust = sameModel * (1 + like.share) / 2
		}
		x.add(n, trust, !isInside && !isStart, x.terms[like.key])
		if isInside || isSame {
			n.asModel(key)
		}
		if isStart && n.guess == "" {
			n.guess = like.key
		}
	}
}
