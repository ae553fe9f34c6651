package catalog

import (
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cairn/internal/catalog/products"
	"cairn/internal/filter"
	"cairn/internal/table"
)

// A number and its unit, as in "2,5 m" or "40 m3/h". Digits that start with 0, or are as long as a barcode, are a code.
var quantity = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([-+−]?(?:[1-9][\d.,]{0,10}|0?[.,]\d{1,12}|0))\s*((?:[^\d.,](?:\D|m[23]){0,15})?)$`)
})

func splitQuantity(text string) (number, unit string, ok bool) {
	parts := quantity().FindStringSubmatch(text)
	if parts == nil {
		return "", "", false
	}
	return parts[1], parts[2], true
}

// readNumbers decides from the values that the view holds whether a column is numeric.
func (c *column) readNumbers(decimalMark string) {
	if c.field == products.Price {
		c.numeric = true
		for i := range c.values {
			c.values[i].setNumber(json.Number(c.values[i].text))
		}
	}
	if !strings.HasPrefix(c.field, products.Spec) {
		return
	}
	texts, units, count := make([]string, len(c.values)), map[string]bool{}, 0
	for i, v := range c.values {
		if number, unit, ok := splitQuantity(v.text); ok {
			texts[i], units[unit] = number, true
			count++
		}
	}
	c.units = slices.Sorted(maps.Keys(units))
	if len(c.units) != 1 || 2*count < len(c.values) {
		return
	}
	for i, number := range table.Numbers(texts, decimalMark) {
		if number != "" {
			c.numeric = true
			c.values[i].setNumber(number)
		}
	}
}

func (v *value) setNumber(number json.Number) {
	v.number, _ = number.Float64() // the table reader has checked it
	v.isNumber = true
}

func (c *column) unit() string {
	if len(c.units) == 0 {
		return ""
	}
	return c.units[0]
}

// number reads a filter's value as a number of a numeric column. It may carry the column's own unit.
func (c *column) number(given any) (float64, bool) {
	if !c.numeric || given == nil {
		return 0, false
	}
	text := filter.Text(given)
	if _, isText := given.(string); isText && c.field != products.Price {
		if i := slices.IndexFunc(c.values, func(v value) bool { return v.text == text }); i >= 0 {
			return c.values[i].number, c.values[i].isNumber // as a facet showed it, such as "2,5 m"
		}
	}
	number, err := json.Number(strings.TrimSpace(strings.TrimSuffix(text, c.unit()))).Float64()
	return number, err == nil && !math.IsNaN(number)
}
