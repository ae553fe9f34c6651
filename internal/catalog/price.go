package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cairn/internal/catalog/products"
	"cairn/internal/catalog/search"
	"cairn/internal/table"
)

// pricePhrase is a part of a query that limits the price, such as "under 60".
type pricePhrase struct {
	// text is the phrase as it was written, and rest the query without it.
	text, rest string
	// condition is the filter on price that it means.
	condition map[string]any
	// isMoney says that it names a currency, and so can mean nothing else.
	isMoney bool
}

// The words that bound a price, with the operator that each means.
var (
	priceWords = map[string]string{
		"under": "lt", "below": "lt", "less than": "lt", "cheaper than": "lt", "<": "lt",
		"up to": "lte", "at most": "lte", "no more than": "lte", "not more than": "lte", "not over": "lte", "<=": "lte",
		"max": "lte", "maximum": "lte", "budget": "lte", "or less": "lte", "or under": "lte", "or cheaper": "lte",
		"over": "gt", "above": "gt", "more than": "gt", ">": "gt",
		"at least": "gte", "no less than": "gte", "from": "gte", "min": "gte", "minimum": "gte", ">=": "gte", "or more": "gte",
	}
	// moneyOnlyWords mostly mean something else before a bare number, as in "Air Max 90".
	moneyOnlyWords = []string{"max", "maximum", "min", "minimum", "from", "budget"}
)

var pricePatterns = sync.OnceValue(func() []*regexp.Regexp {
	const (
		currency = `(?:[$€£¥]|(?:usd|eur|gbp|chf|cad|aud|dollars?|euros?|bucks|quid)\b)`
		amount   = `(` + currency + `? ?(\d(?:[\d.,]*\d)?)(k\b)?(?: ?` + currency + `)?)`
		start    = `(?i)(?:^|[ ,(])(?:(?:priced?|costing|for) )?`
		before   = `(no more than|not more than|no less than|not over|under|below|less than|cheaper than|up to|at most|maximum|max|` +
			`budget|over|above|more than|at least|from|minimum|min|[<>]=?)`
	)
	return []*regexp.Regexp{
		regexp.MustCompile(start + `(between |from |)` + amount + ` ?(?:and|to|-|–) ?` + amount),
		regexp.MustCompile(start + before + ` ?` + amount),
		regexp.MustCompile(start + `()` + amount + ` (or less|or under|or cheaper|or more)\b`),
	}
})

// mightLimitPrice spares most queries the patterns.
func mightLimitPrice(query string) bool {
	if !strings.ContainsAny(query, "0123456789") {
		return false
	}
	lower := strings.ToLower(query)
	for word := range priceWords {
		if strings.Contains(lower, word) {
			return true
		}
	}
	return strings.ContainsAny(query, "$€£¥") || strings.Contains(lower, "between") || strings.Contains(lower, " to ")
}

// findPricePhrase returns the first phrase of a query that limits the price, or nil.
func findPricePhrase(query, decimalMark string) *pricePhrase {
	if !mightLimitPrice(query) {
		return nil
	}
	for form, pattern := range pricePatterns() {
		for _, at := range pattern.FindAllStringIndex(query, -1) {
			text, after := query[at[0]:at[1]], query[at[1]:]
			parts := pattern.FindStringSubmatch(text)
			p := &pricePhrase{text: strings.Trim(text, " ,("), rest: strings.Trim(query[:at[0]]+after, " ,()")}
			amount := func(group int) json.Number {
				p.isMoney = p.isMoney || strings.TrimSpace(parts[group]) != parts[group+1]+parts[group+2]
				return parseAmount(parts[group+1], parts[group+2] != "", decimalMark)
			}
			word := strings.ToLower(strings.TrimSpace(parts[1]))
			switch form {
			case 0:
				p.condition = map[string]any{"gte": amount(2), "lte": amount(5)}
			case 1:
				p.condition = map[string]any{priceWords[word]: amount(2)}
			default:
				word = strings.ToLower(parts[5])
				p.condition = map[string]any{priceWords[word]: amount(2)}
			}
			if p.isSound() && (p.isMoney || word != "" && !slices.Contains(moneyOnlyWords, word) &&
				endsAmount(word, after)) {
				return p
			}
		}
	}
	return nil
}

// note tells the caller how the phrase was read.
func (p *pricePhrase) note() string {
	var bounds []string
	for _, op := range slices.Sorted(maps.Keys(p.condition)) {
		bounds = append(bounds, fmt.Sprintf("%q: %s", op, p.condition[op]))
	}
	return fmt.Sprintf(`%q was read as the filter {"price": {%s}}, in each product's own currency.`, p.text,
		strings.Join(bounds, ", "))
}

func (p *pricePhrase) isSound() bool {
	for _, amount := range p.condition {
		if amount == json.Number("") {
			return false
		}
	}
	return true
}

// endsAmount reports whether what follows a bare number leaves it a price. "Under 60 mm" and "up to 5 users" are not.
func endsAmount(word, after string) bool {
	next, _, _ := strings.Cut(strings.ToLower(strings.TrimLeft(after, " ,)?!.")), " ")
	switch {
	case after != "" && !strings.ContainsAny(after[:1], " ,)?!."), search.StartsWithUnit(after):
		return false
	case next == "" || after[0] != ' ':
		return true
	}
	isCounted := strings.HasSuffix(next, "s") ||
		slices.Contains([]string{"db", "rpm", "nm", "dpi", "%", "people"}, next)
	return slices.Contains([]string{"for", "with", "in", "and", "that", "please"}, next) ||
		priceWords[word] == "lt" && !isCounted
}

// parseAmount reads "1,500" and "59,90". It returns "" for what is no number.
func parseAmount(text string, inThousands bool, decimalMark string) json.Number {
	amount := table.Numbers([]string{text}, cmp.Or(decimalMark, "."))[0]
	if value, err := amount.Float64(); err == nil && inThousands {
		return json.Number(strconv.FormatFloat(math.Round(value*1e5)/100, 'f', -1, 64))
	}
	return amount
}

// pricePhraseIn returns the phrase of a query that limits the price, unless a product is so named, as "Over 50
// Cookbook".
func (v *view) pricePhraseIn(query string) *pricePhrase {
	p := findPricePhrase(query, v.decimalMark)
	if p == nil {
		return nil
	}
	if price, _ := v.fields().column(products.Price); len(price.values) == 0 {
		return nil
	}
	if p.isMoney {
		return p
	}
	found, phrase := v.find(query, nil), " "+strings.ToLower(p.text)+" "
	for _, m := range firstMatches(v.matches(found.Hits, nil), defaultLimit) {
		if strings.Contains(" "+strings.ToLower(v.products[m.product].cells.Get(products.Name))+" ", phrase) {
			return nil
		}
	}
	return p
}
