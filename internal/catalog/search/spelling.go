package search

import (
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"cairn/internal/problem"
)

// maxGuesses bounds the completions, and the corrections, that stand in for one unknown word.
const maxGuesses = 20

// reading is one way to understand a word of a query. Trust is 1 for the word as it was typed.
type reading struct {
	*term
	trust float32
}

// known returns the term of a word, in any of its forms, or nil.
func (x *Index) known(word string) *term {
	if t := x.words[word]; t != nil {
		return t
	}
	return x.stems[stem(word)]
}

// readings understands a word as it stands or, when no document holds it, as the start of a word
// or a slip for one. The best come first. Numbers and codes are never corrected.
func (x *Index) readings(word string) []reading {
	if t := x.known(word); t != nil {
		return []reading{{t, 1}}
	}
	length := utf8.RuneCountInString(word)
	if length < 3 || isDigit(rune(word[0])) {
		return nil
	}
	var guesses []reading
	first, _ := slices.BinarySearch(x.spellings, word)
	for _, spelling := range x.spellings[first:min(first+maxGuesses, len(x.spellings))] {
		if strings.HasPrefix(spelling, word) {
			guesses = append(guesses, reading{x.words[spelling], 0.8})
		}
	}
	if length < 4 || hasDigit(word) {
		return guesses
	}
	corrections := x.corrections(word, 1)
	if corrections == nil && length >= 8 {
		corrections = x.corrections(word, 2)
	}
	return append(guesses, corrections...)
}

func (x *Index) corrections(word string, slips int) (found []reading) {
	letters := letterSet(word)
	for i, others := range x.letters {
		// One slip adds at most one letter, and takes at most one away.
		if bits.OnesCount32(others&^letters) > slips || bits.OnesCount32(letters&^others) > slips || others&digitBit != 0 {
			continue
		}
		spelling := x.spellings[i]
		longer := utf8.RuneCountInString(spelling) - utf8.RuneCountInString(word)
		if max(longer, -longer) <= slips && problem.Distance(word, spelling) <= slips {
			found = append(found, reading{x.words[spelling], 0.7})
			if len(found) == maxGuesses {
				break
			}
		}
	}
	return found
}

// halves splits a word that no document holds into two that some do, as "opcua" into "opc" and "ua".
func (x *Index) halves(word string) []string {
	for i := 2; i <= len(word)-2; i++ {
		splitsNumber := isDigit(rune(word[i-1])) && isDigit(rune(word[i]))
		if !splitsNumber && x.words[word[:i]] != nil && x.words[word[i:]] != nil {
			return []string{word[:i], word[i:]}
		}
	}
	return nil
}

const digitBit = 1 << 31

// letterSet has a bit for each letter of a word, which rules out most words at once.
func letterSet(word string) (set uint32) {
	for _, r := range word {
		if isDigit(r) {
			set |= digitBit
		} else {
			set |= 1 << (r % 31)
		}
	}
	return set
}
