package products

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"cairn/internal/table"
)

// wordsOf splits a header or a value into lower-case words with no accents: "Veröffentlicht?" is veroffentlicht.
func wordsOf(text string) []string {
	words := table.Words(strings.Map(func(r rune) rune {
		if r >= '\u0300' && r <= '\u036f' {
			return -1
		}
		return r
	}, norm.NFKD.String(text)))
	return slices.DeleteFunc(words, func(word string) bool { return !strings.ContainsFunc(word, unicode.IsLetter) })
}

// vocabulary tests for words as wordsOf gives them. In a phrase, the words are joined by "_".
type vocabulary func() map[string]bool

func newVocabulary(words string) vocabulary {
	return sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		for word := range strings.FieldsSeq(words) {
			set[strings.Join(wordsOf(word), "_")] = true
		}
		return set
	})
}

func (v vocabulary) has(word string) bool { return v()[word] }

func (v vocabulary) hasAny(words []string) bool { return slices.ContainsFunc(words, v.has) }

func (v vocabulary) hasPhrase(text string) bool { return v.has(strings.Join(wordsOf(text), "_")) }

var (
	yesWords = newVocabulary("true t yes y x wahr ja vrai oui sí sim tak да 是")
	noWords  = newVocabulary("false f no n falsch nein faux non nee nej não nie нет 否")

	inStockWords = newVocabulary(`in_stock instock available limited_availability auf_lager lieferbar en_stock`)
	soldOutWords = newVocabulary(`out_of_stock outofstock sold_out backorder on_backorder onbackorder preorder pre_order
		unavailable ausverkauft`)
)

// parseFlag reads true and false, yes and no, or 1 and 0.
func parseFlag(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "":
		return false, false
	case "1", "1.0", "true", "yes":
		return true, true
	case "0", "0.0", "false", "no":
		return false, true
	}
	value = yesWords.hasPhrase(text)
	return value, (value || noWords.hasPhrase(text)) && !strings.ContainsFunc(text, unicode.IsDigit)
}

// parseStock reads a flag, a quantity, or words such as "out of stock".
func parseStock(text string) (inStock, ok bool) {
	if text != "" && text[0] <= '9' {
		count, err := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64)
		return count > 0, err == nil
	}
	if value, ok := parseFlag(text); ok {
		return value, true
	}
	inStock = inStockWords.hasPhrase(text)
	return inStock, inStock || soldOutWords.hasPhrase(text)
}

// isMissing reports whether a cell says that there is no value.
func isMissing(text string) bool {
	return slices.Contains([]string{"", "-", "--", "–", "—", "n/a", "#n/a", "na", "n.a.", "nan", "null", "none", `\n`},
		strings.ToLower(text))
}
