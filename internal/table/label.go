package table

import (
	"slices"
	"strings"
)

// labelKind says how strongly a cell's text suggests a total.
type labelKind uint8

const (
	noLabel labelKind = iota
	// weakLabel could also be a name: "EMEA Total", "Total Gym", "All".
	weakLabel
	// resultLabel is a line of an account that is worked out from its totals: "Gross Profit".
	resultLabel
	// plainLabel is the word alone: "Total".
	plainLabel
	// qualifiedLabel says what it is the total of: "Total: Account", "Total (3 regions)", "Total for Alder".
	qualifiedLabel
)

var (
	totalWords = strings.Fields(`total totals subtotal subtotals sub-total sum summe gesamt gesamtsumme gesamtergebnis
		zwischensumme insgesamt totaal subtotaal totale totalt summa totales totaux sous-total razem celkem toplam yhteensä
		合計 合计 总计 小計 小计 총계 합계 итого всего`)
	totalPhrases = []string{"grand total", "grand totals", "sub total", "total général", "total general", "total geral"}
	// weakWords count only at the start of a cell.
	weakWords   = strings.Fields("all overall average avg mean ergebnis")
	resultWords = strings.Fields("gross net operating ebitda ebit profit opening closing beginning ending")
	resultNouns = strings.Fields("profit income loss earnings margin result ebitda ebit assets balance")
)

// fingerprints marks a few bits of each word above, whatever its case. It rules out nearly all cells at once.
var fingerprints = func() (marked [1 << 15]bool) {
	for _, word := range slices.Concat(totalWords, weakWords, resultWords, []string{"grand", "sub"}) {
		upper, first := strings.ToUpper(word), len(string([]rune(word)[0]))
		for _, written := range []string{word, upper, upper[:first] + word[first:]} {
			marked[fingerprint(written)] = true
		}
	}
	return marked
}()

func fingerprint(word string) int {
	n := len(word)
	return int(word[0]&31)<<10 | int(word[n-1]&31)<<5 | (int(word[n/2])+n)&31
}

func mayBeLabel(word string) bool { return word != "" && fingerprints[fingerprint(word)] }

func kindOfLabel(cell string) labelKind {
	if len(cell) > 100 {
		return noLabel
	}
	end := 0
	for end < len(cell) && (cell[end] > ':' || cell[end] != ' ' && cell[end] != ':' && cell[end] != '(') {
		end++
	}
	first, last := cell[:end], ""
	if end < len(cell) {
		last = strings.TrimSuffix(cell[strings.LastIndexByte(cell, ' ')+1:], ":")
	}
	if !mayBeLabel(first) && !mayBeLabel(last) {
		return noLabel
	}
	has := func(words []string, word string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return len(w) == len(word) && strings.EqualFold(w, word) })
	}
	whole := strings.TrimRight(cell, ": ")
	switch rest := strings.TrimSpace(cell[end:]); {
	case has(totalWords, whole) || has(totalPhrases, whole):
		return plainLabel
	case has(totalWords, first) && rest != "" &&
		(strings.ContainsRune(":(-", rune(rest[0])) || strings.HasPrefix(rest, "for ")):
		return qualifiedLabel
	case has(totalWords, first) || has(totalWords, last) || has(weakWords, first):
		return weakLabel
	case has(resultWords, first) && slices.ContainsFunc(Words(cell), func(word string) bool {
		return has(resultNouns, word)
	}):
		return resultLabel
	}
	return noLabel
}
