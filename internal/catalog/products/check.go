package products

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"cairn/internal/plaintext"
)

// checkSKU reports a SKU that no tool would accept.
func (r *reader) checkSKU(row int, sku string) {
	if utf8.RuneCountInString(sku) > MaxSKULength {
		r.problems.Addf(r.at(row), "the SKU is longer than %d characters; shorten it", MaxSKULength)
	}
}

// checkVisibility reports a slip for public, which would hide the product with no word.
func (r *reader) checkVisibility(row int, visibility string) {
	if visibility != Public && strings.TrimFunc(width.Fold.String(visibility), unicode.IsPunct) == Public {
		r.problems.Addf(r.at(row), "the visibility %q is not quite public; write public, or another name",
			plaintext.Value(visibility))
	}
}

// checkCurrencies holds a product's variants to one currency, since its prices are shown as one range.
func (r *reader) checkCurrencies() {
	for _, product := range r.file.Rows {
		currency := product.Cells.Get(Currency)
		for _, variant := range product.Variants {
			own := variant.Cells.Get(Currency)
			currency = cmp.Or(currency, own)
			if own != "" && !strings.EqualFold(own, currency) {
				r.problems.Addf(r.at(variant.source),
					"the variant is priced in %s, and its product in %s; use one currency, or make it a product of its own",
					plaintext.Value(own), plaintext.Value(currency))
			}
		}
	}
}

// checkDecimalMarks keeps hidden rows from deciding what a price such as 1,800 means.
func (r *reader) checkDecimalMarks() {
	isPublic := make([]bool, len(r.sheet.Rows))
	for _, product := range r.file.Rows {
		isPublic[product.source] = product.Visibility == Public
		for _, variant := range product.Variants {
			isPublic[variant.source] = product.Visibility == Public && variant.Visibility == Public
		}
	}
	for _, index := range r.prices {
		r.problems.Add(r.atHeader(), r.sheet.CheckMark(index, func(row int) bool { return isPublic[row] }))
	}
}
