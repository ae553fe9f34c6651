package search

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

// fold removes what a buyer does not type: capitals, accents and apostrophes. All dashes become one.
func fold(text string) string {
	if isPlain(text) {
		return strings.ToLower(text)
	}
	text = strings.ReplaceAll(norm.NFKD.String(strings.ReplaceAll(text, "™", " ")), "ß", "ss")
	return strings.Map(func(r rune) rune {
		if r == '\'' || r == '’' || r >= '\u0300' && r <= '\u036f' {
			return -1
		}
		switch {
		case r >= '‐' && r <= '―' || r == '−':
			return '-'
		case r == '”':
			return '"'
		case r == '×':
			return 'x'
		}
		return unicode.ToLower(r)
	}, text)
}

// isPlain reports whether text is ASCII with no apostrophe.
func isPlain(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf || text[i] == '\'' {
			return false
		}
	}
	return true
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

func stem(word string) string {
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}

func isLetter(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsMark(r))
}

// isUnspaced reports whether a letter is of a script that is written without spaces. Each is then a word.
func isUnspaced(r rune) bool {
	return r >= '\u0e00' && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

func hasLetter(text string) bool { return strings.ContainsFunc(text, isLetter) }

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

func hasDigit(text string) bool { return strings.ContainsFunc(text, isDigit) }

// isFiller reports whether a word of a question says nothing about the product.
func isFiller(word string) bool {
	switch word {
	case "a", "an", "and", "any", "are", "do", "for", "from", "have", "i", "in", "is", "me", "my", "need",
		"of", "on", "or", "some", "that", "the", "to", "want", "what", "which", "with", "you", "by", "x":
		return true
	}
	return false
}
