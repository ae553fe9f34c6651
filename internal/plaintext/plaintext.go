// Package plaintext keeps text from users' files and data harmless to whoever reads it next.
package plaintext

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// LongestValue is the number of characters at which Value cuts.
const LongestValue = 300

// Clean removes control, bidirectional and invisible characters. Line breaks and tabs become spaces.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r >= ' ' && r <= '~':
			return r
		case r == '\n' || r == '\t' || r == '\r' || r == '\u2028' || r == '\u2029':
			return ' '
		case r == '\u200c' || r == '\u200d': // Persian and emoji are spelled with these joiners
			return r
		case unicode.In(r, unicode.Cc, unicode.Cf), r >= 0xE0000 && r <= 0xE0FFF:
			return -1
		}
		return r
	}, text)
}

// Cut shortens text to n characters, and marks the cut.
func Cut(text string, n int) string {
	if len(text) <= n || utf8.RuneCountInString(text) <= n {
		return text
	}
	return string([]rune(text)[:n-1]) + "…"
}

// Value is how a value from the data is shown.
func Value(text string) string {
	return Cut(Clean(text), LongestValue)
}

// Line is how a description is shown: clean, and on one line.
func Line(text string) string {
	return strings.Join(strings.Fields(Clean(text)), " ")
}
