package search

import (
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"cairn/internal/problem"
)

// maxGuesses bounds the completions, and the corrections, that stand in for one token.
const maxGuesses = 20

// spellings finds the words that an unknown one may stand for.
type spellings struct {
	// words are in order, and letters holds the letterSet of each.
	words   []string
	letters []uint32
}

func newSpellings(terms map[string]term) *spellings {
	s := &spellings{}
	for key := range terms {
		if !hasDigit(key) {
			s.words = append(s.words, key)
		}
	}
	slices.Sort(s.words)
	s.letters = make([]uint32, len(s.words))
	for i, word := range s.words {
		s.letters[i] = letterSet(word)
	}
	return s
}

// completions returns some of the words that start with a text, from a list that is in order.
func completions(words []string, start string) []string {
	first, _ := slices.BinarySearch(words, start)
	last := first
	for last < min(first+maxGuesses, len(words)) && strings.HasPrefix(words[last], start) {
		last++
	}
	return words[first:last]
}

// corrections returns the words within one slip of a word of four letters, or else within two of one of eight.
func (s *spellings) corrections(word string) (found []string) {
	length, letters := utf8.RuneCountInString(word), letterSet(word)
	for slips := 1; found == nil && slips <= min(length/4, 2); slips++ {
		for i, others := range s.letters {
			// One slip adds at most one letter, and takes at most one away.
			if bits.OnesCount32(others&^letters) > slips || bits.OnesCount32(letters&^others) > slips {
				continue
			}
			longer := utf8.RuneCountInString(s.words[i]) - length
			if max(longer, -longer) <= slips && problem.Distance(word, s.words[i]) <= slips {
				if found = append(found, s.words[i]); len(found) == maxGuesses {
					break
				}
			}
		}
	}
	return found
}

// letterSet has a bit for each letter of a word, which rules out most words at once.
func letterSet(word string) (set uint32) {
	for _, r := range word {
		set |= 1 << (r % 31)
	}
	return set
}
