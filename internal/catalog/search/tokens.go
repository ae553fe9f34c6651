package search

import (
	"iter"
	"strings"
	"unicode/utf8"
)

type tokenKind uint8

const (
	word     tokenKind = iota // letters only
	number                    // "16" or "1.5"
	code                      // a model or part number, such as "kx-tga820b" or "16-07"
	quantity                  // a number or a range with its unit, such as "24 v" or "0-10 bar"
)

// token is a piece of folded text. Documents and queries are split alike.
type token struct {
	kind tokenKind
	text string
	// attached says that no space stands between it and the token before, as in "wi-fi" and "8port".
	attached bool
	// measure is set for a quantity.
	measure measure
}

// maxCodeLength keeps a long run of words and dashes from being read again at each word.
const maxCodeLength = 128

// tokens splits folded text.
func tokens(text string) iter.Seq[token] {
	return func(yield func(token) bool) {
		for at, last := 0, -2; at < len(text); {
			r, size := utf8.DecodeRuneInString(text[at:])
			if !isLetter(r) && !isDigit(r) {
				at += size
				continue
			}
			t := nextToken(text, at)
			t.attached = at == last || at == last+1 && text[last] != ' '
			at += len(t.text)
			last = at
			if !yield(t) {
				return
			}
		}
	}
}

// nextToken reads the token that starts at a letter or digit.
func nextToken(text string, at int) token {
	rest := text[at:]
	if !isDigit(rune(rest[0])) {
		letters := leadingLetters(rest)
		if letters == "x" && at > 0 && isDigit(rune(text[at-1])) { // as in "8x10"
			return token{kind: word, text: letters}
		}
		if len(letters) < len(rest) && rest[len(letters)] != ' ' {
			if group := leadingGroup(rest); hasDigit(group) {
				return token{kind: code, text: group}
			}
		}
		return token{kind: word, text: letters}
	}
	isNegative := at > 0 && text[at-1] == '-' && (at == 1 || text[at-2] == ' ' || text[at-2] == '(')
	if m, length := parseMeasure(rest, isNegative); length > 0 && m.unit.Kind != "" {
		return token{kind: quantity, text: rest[:length], measure: m}
	}
	group, digits := leadingGroup(rest), leadingNumber(rest)
	after := strings.TrimPrefix(group[min(len(digits), len(group)):], "-")
	isCount := len(after) > 1 && leadingLetters(after) == after && digits[0] != '0' && len(digits) <= 5 // as in "8-port"
	isSide := len(after) > 1 && after[0] == 'x' && isDigit(rune(after[1])) && isSize(after[1:])
	if len(digits) >= len(group) || isCount || isSide {
		return token{kind: number, text: digits}
	}
	return token{kind: code, text: group}
}

// isSize reports whether text could be the rest of a size such as "10x20x5cm".
func isSize(text string) bool {
	rest := strings.TrimLeft(text, "0123456789.x")
	_, length := parseMeasure("1"+rest, false)
	return rest == "" || length == len(rest)+1
}

func leadingLetters(text string) string {
	plain := 0
	for plain < len(text) && text[plain]-'a' < 26 {
		plain++
	}
	if plain == len(text) || text[plain] < utf8.RuneSelf { // the commonest case, without decoding
		return text[:plain]
	}
	for i, r := range text {
		switch {
		case isUnspaced(r) && i == 0:
			return text[:utf8.RuneLen(r)]
		case !isLetter(r) || isUnspaced(r):
			return text[:i]
		}
	}
	return text
}

// leadingNumber returns the digits that start a text, with any fraction and thousands: "1,200.5" or "2,5".
func leadingNumber(text string) string {
	end := digitsEnd(text, 0)
	for isFraction := false; !isFraction && end > 0 && end+1 < len(text) && (text[end] == '.' || text[end] == ','); {
		next := digitsEnd(text, end+1)
		if next == end+1 || text[end] == ',' && next > end+4 {
			break
		}
		isFraction, end = text[end] == '.' || next < end+4, next
	}
	return text[:end]
}

func digitsEnd(text string, at int) int {
	for at < len(text) && isDigit(rune(text[at])) {
		at++
	}
	return at
}

// leadingGroup returns the letters and digits that start a text, with the punctuation that joins them.
// A slash beside a word or a quantity, as in "2000/vista" and "ac/12v", joins nothing.
func leadingGroup(text string) string {
	text = text[:min(len(text), maxCodeLength)]
	end, start := 0, 0
	for i, r := range text {
		switch {
		case isDigit(r) || isLetter(r) && !isUnspaced(r):
			end = i + utf8.RuneLen(r)
		case i != end || !strings.ContainsRune("-./_", r):
			return text[:end]
		case r == '/' && (isWord(text[start:i]) || startsWithWord(text[i+1:])):
			return text[:end]
		default:
			start = i + 1
		}
	}
	return text[:end]
}

func isWord(text string) bool { return len(text) > 2 && leadingLetters(text) == text }

func startsWithWord(text string) bool {
	if m, length := parseMeasure(text, false); length > 0 && m.unit.Kind != "" {
		return len(m.symbol) > 1 || m.symbol == "v"
	}
	letters := leadingLetters(text)
	return len(letters) > 3 && digitsEnd(text, len(letters)) == len(letters)
}

// numberKey is the same for "4" and "4.0", and for "2,5" and "2.5". "007" and "90.750" stay as written.
func numberKey(text string) string {
	if comma := strings.LastIndexByte(text, ','); comma >= 0 {
		if (digitsEnd(text, comma+1) != comma+4 || text[0] == '0') && !strings.Contains(text, ".") {
			text = text[:comma] + "." + text[comma+1:]
		}
		text = strings.ReplaceAll(text, ",", "")
	}
	if whole, fraction, _ := strings.Cut(text, "."); len(fraction) < 3 && strings.Trim(fraction, "0") == "" {
		return whole
	}
	return text
}

// key is what the token is indexed under, before any stemming.
func (t token) key() string {
	switch t.kind {
	case number:
		return numberKey(t.text)
	case code:
		return Squash(t.text)
	case quantity:
		return t.measure.key()
	}
	return t.text
}

// parts yields the keys of the pieces by which a code or a quantity is found too.
func (t token) parts(yield func(string) bool) {
	switch t.kind {
	case quantity:
		t.measure.parts(yield)
	case code:
		if m, length := parseMeasure(t.text, false); length == len(t.text) && m.isRange && !yield(m.key()) {
			return
		}
		for part := range strings.FieldsFuncSeq(t.text, func(r rune) bool { return !isLetter(r) && !isDigit(r) }) {
			if len(part) < len(t.text) && !yield(part) {
				return
			}
		}
		// "v8.0" and "1080p" are mostly their numbers.
		if bare := strings.TrimLeft(t.text, "v."); leadingNumber(bare) != "" &&
			len(bare)-len(leadingNumber(bare)) <= 1 {
			yield(numberKey(leadingNumber(bare)))
		}
	}
}
