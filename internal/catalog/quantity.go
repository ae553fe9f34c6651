package catalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cairn/internal/catalog/products"
	"cairn/internal/catalog/units"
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
	texts, written := make([]string, len(c.values)), make([]string, len(c.values))
	named, uses, count := units.InName(c.name), map[string]int{}, 0
	if _, ok := units.Find(named); !ok {
		named = ""
	}
	for i, v := range c.values {
		if number, unit, ok := splitQuantity(v.text); ok {
			texts[i], written[i] = number, cmp.Or(unit, named)
			uses[written[i]] += int(v.count)
			count++
		}
	}
	c.units = slices.SortedFunc(maps.Keys(uses), func(a, b string) int { return cmp.Or(uses[b]-uses[a], strings.Compare(a, b)) })
	if i := slices.Index(c.units, named); i > 0 {
		c.units[0], c.units[i] = named, c.units[0]
	}
	c.isUnitNamed = named != "" && c.unit() == named
	if count == 0 || 2*count < len(c.values) || slices.ContainsFunc(c.units, func(unit string) bool {
		_, ok := c.convert(1, unit)
		return !ok
	}) {
		return
	}
	for i, number := range table.Numbers(texts, decimalMark) {
		if v := &c.values[i]; number != "" {
			c.numeric = true
			v.setNumber(number)
			v.number, _ = c.convert(v.number, written[i])
		}
	}
}

// convert returns a number that has a unit in the column's own unit, if the two are of one kind.
func (c *column) convert(number float64, unit string) (float64, bool) {
	if unit == c.unit() {
		return number, true
	}
	from, isKnown := units.Find(unit)
	to, _ := units.Find(c.unit())
	if !isKnown || from.Kind != to.Kind {
		return 0, false
	}
	return from.Convert(number, to), true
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

// number reads a filter's value as a number of a numeric column. It may carry any unit of the column's
// kind, and must carry one where the column's values have several.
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
	if written, unit, ok := splitQuantity(text); ok && unit != "" {
		number, err := table.Numbers([]string{written}, ".")[0].Float64()
		number, ok = c.convert(number, unit)
		return number, ok && err == nil
	}
	number, err := json.Number(strings.TrimSpace(text)).Float64()
	return number, err == nil && !math.IsNaN(number) && (len(c.units) <= 1 || c.isUnitNamed)
}
