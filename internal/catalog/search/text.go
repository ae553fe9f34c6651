package search

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

// fold removes what a buyer does not type: capitals, accents and apostrophes.
func fold(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		text = strings.ReplaceAll(norm.NFKD.String(strings.ReplaceAll(text, "™", " ")), "ß", "ss")
	}
	return strings.Map(func(r rune) rune {
		if r == '\'' || r == '’' || r >= '\u0300' && r <= '\u036f' {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}

// Squash reduces a code or a name to its letters and digits, so that "OPC UA" equals "opc-ua".
// A plus sign stays, since PoE+ is not PoE.
func Squash(text string) string {
	return strings.Map(func(r rune) rune {
		if isLetter(r) || isDigit(r) || r == '+' {
			return r
		}
		return -1
	}, fold(text))
}

// withoutZeros is Squash without the zeros that lead each number: "AB.0707-60" gives "ab70760".
func withoutZeros(code string) string {
	var kept []byte
	inNumber := false
	for i := range len(code) {
		digit := isDigit(rune(code[i]))
		if code[i] == '0' && !inNumber && i+1 < len(code) && isDigit(rune(code[i+1])) {
			continue
		}
		kept, inNumber = append(kept, code[i]), digit
	}
	return Squash(string(kept))
}

// appendWords splits folded text at punctuation, and between a number and its unit. "m12" and "1.5"
// stay whole. In scripts that are written without spaces, each character is a word.
func appendWords(words []string, text string) []string {
	start, onlyNumber := -1, false
	end := func(at int) {
		if start >= 0 {
			words = append(words, text[start:at])
		}
		start = -1
	}
	for i, r := range text {
		switch {
		case r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai):
			end(i)
			words = append(words, string(r))
		case isLetter(r) || isDigit(r):
			if onlyNumber && !isDigit(r) {
				end(i)
			}
			if start < 0 {
				start, onlyNumber = i, isDigit(r)
			}
		case r == '.' && onlyNumber && i+1 < len(text) && isDigit(rune(text[i+1])):
		default:
			end(i)
		}
	}
	end(len(text))
	return words
}

func stem(word string) string {
	if hasDigit(word) {
		return word
	}
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}

func isLetter(r rune) bool { return unicode.IsLetter(r) || r > unicode.MaxLatin1 && unicode.IsMark(r) }

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

func hasDigit(text string) bool { return strings.ContainsFunc(text, isDigit) }

// isFiller reports whether a word of a question says nothing about the product.
func isFiller(word string) bool {
	switch word {
	case "a", "an", "and", "any", "are", "do", "for", "from", "have", "i", "in", "is", "me", "my", "need",
		"of", "on", "or", "some", "that", "the", "to", "want", "what", "which", "with", "you":
		return true
	}
	return false
}
