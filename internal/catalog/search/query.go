package search

import (
	"slices"
	"strings"
)

// need is one word of a query, with all the ways in which a document can meet it.
type need struct {
	word     string
	readings []reading
	// code is the word with its neighbouring punctuation, when that may be part of a part number.
	code string
	// strict needs hold a digit. A product without one is another product, not a near match.
	strict bool
}

func (x *Index) parse(query string) []need {
	var needs []need
	for chunk := range strings.FieldsSeq(fold(query)) {
		needs = append(needs, x.parseChunk(chunk)...)
	}
	for i := 1; i < len(needs); i++ { // "rs 485" also finds "RS485"
		if t := x.words[needs[i-1].word+needs[i].word]; t != nil {
			needs[i-1].readings = append(needs[i-1].readings, reading{t, 1})
			needs[i].readings = append(needs[i].readings, reading{t, 1})
		}
	}
	if slices.ContainsFunc(needs, func(n need) bool { return !isFiller(n.word) }) {
		needs = slices.DeleteFunc(needs, func(n need) bool { return isFiller(n.word) })
	}
	return needs[:min(len(needs), maxNeeds)]
}

// parseChunk reads what stands between two spaces.
func (x *Index) parseChunk(chunk string) (needs []need) {
	words := appendWords(nil, chunk)
	model := need{strict: hasDigit(chunk)}
	if (model.strict || len(words) > 1) && len(Squash(chunk)) >= minPartLength {
		model.code = chunk
	}
	joined := strings.Join(words, "")
	isQuantity := len(words) == 2 && isDigit(rune(joined[0])) && !hasDigit(words[1])
	if model.strict && len(words) > 1 && !isQuantity && (len(words) > 2 || isDigit(rune(joined[0])) || x.words[joined] != nil) {
		words = []string{joined} // the parts of "16-07", found apart, are not that code
	}
	for _, word := range words {
		model.word, model.readings = word, x.readings(word)
		var halves []string
		if model.readings == nil {
			halves = x.halves(word)
		}
		if halves == nil {
			needs = append(needs, model)
		}
		for _, half := range halves {
			model.word, model.readings = half, x.readings(half)
			needs = append(needs, model)
		}
	}
	return needs
}
