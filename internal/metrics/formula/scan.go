package formula

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken tokenKind = iota
	symbolToken
	wordToken
	quotedToken
	textToken
	numberToken
)

// token is one piece of a formula. Its text is in lower case for a word, and without quotes for text.
type token struct {
	kind     tokenKind
	text     string
	from, to int
}

var (
	numberPattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)
	// symbols maps each spelling of an operator to the one that the parser knows. Longer ones come first.
	symbols = [][2]string{
		{"<=", "<="}, {">=", ">="}, {"<>", "!="}, {"!=", "!="}, {"==", "="}, {"&&", "and"}, {"||", "||"}, {"::", "::"},
	}
)

func (s *source) scan() ([]token, error) {
	var tokens []token
	for at := 0; at < len(s.text); {
		rest := s.text[at:]
		r, size := utf8.DecodeRuneInString(rest)
		t := token{kind: symbolToken, text: rest[:size], from: at}
		switch {
		case unicode.IsSpace(r):
			at += size
			continue
		case strings.HasPrefix(rest, "--"), strings.HasPrefix(rest, "/*"):
			return nil, s.errorf(at, "a formula has no comments; remove it")
		case r == '\'' || r == '"' || r == '`':
			if t.text, size = unquote(rest); size == 0 {
				return nil, s.errorf(at, "the quote is never closed; write text as 'web', and an apostrophe in it as ''")
			}
			if t.kind = quotedToken; r == '\'' {
				t.kind = textToken
			}
		case isLetter(r):
			size = len(rest) - len(strings.TrimLeftFunc(rest, func(r rune) bool {
				return isLetter(r) || unicode.IsDigit(r) || r == '.'
			}))
			t.kind, t.text = wordToken, strings.ReplaceAll(strings.ToLower(rest[:size]), ".", "__")
		case (r == '.' || r >= '0' && r <= '9') && numberPattern.MatchString(rest):
			t.kind, t.text = numberToken, numberPattern.FindString(rest)
			size = len(t.text)
		default:
			for _, pair := range symbols {
				if strings.HasPrefix(rest, pair[0]) {
					t.text, size = pair[1], len(pair[0])
				}
			}
		}
		at += size
		t.to = at
		tokens = append(tokens, t)
	}
	return append(tokens, token{from: len(s.text), to: len(s.text)}), nil
}

func isLetter(r rune) bool { return unicode.IsLetter(r) || r == '_' }

// unquote reads the quoted text at the start of s. Its size is 0 if the quote is never closed.
func unquote(s string) (text string, size int) {
	quote := s[:1]
	for i := 1; i < len(s); i++ {
		if s[i] != s[0] {
			continue
		}
		if !strings.HasPrefix(s[i+1:], quote) {
			return strings.ReplaceAll(s[1:i], quote+quote, quote), i + 1
		}
		i++
	}
	return "", 0
}
