package catalog

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"

	"cairn/internal/catalog/products"
	"cairn/internal/catalog/search"
	"cairn/internal/catalog/units"
	"cairn/internal/filter"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// selection is one filter, with the offers that pass it. Filters are met by offers and not by
// products, so that a size and a stock level hold for the same variant.
type selection struct {
	*column
	passing bitset
}

func passingAll(selections []selection) (passing bitset) {
	for _, s := range selections {
		passing = passing.and(s.passing)
	}
	return passing
}

func (f *fields) selections(filters map[string]any, problems *problem.List) (selections []selection) {
	for _, name := range slices.Sorted(maps.Keys(filters)) {
		c, unknown := f.column(name)
		condition, malformed := filter.Parse(name, filters[name])
		if err := cmp.Or(unknown, malformed); err != nil {
			problems.Add(problem.Place{}, err)
		} else if passing, err := c.index.passing(c, condition); err != nil {
			problems.Addf(problem.Place{}, "filter on %s: %v", c.name, err)
		} else {
			selections = append(selections, selection{c, passing})
		}
	}
	return selections
}

func (f *fields) passing(c *column, condition *filter.Condition) (passing bitset, err error) {
	if condition.Rank != nil {
		return nil, problem.Errorf(`top and bottom do not apply to products; use order_by, as in ["-price"], with a limit`)
	}
	if condition.Values != nil {
		return f.equalToAny(c, condition.Values)
	}
	if condition.Bounds != nil || condition.Contains != "" {
		values, err := c.within(condition.Bounds)
		if err != nil {
			return nil, err
		}
		part := strings.ToLower(condition.Contains)
		passing = f.holding(values, func(v *value) bool { return part == "" || strings.Contains(strings.ToLower(v.text), part) })
	}
	if condition.Not != nil {
		excluded, err := f.passing(c, condition.Not)
		if err != nil {
			return nil, err
		}
		passing = passing.and(excluded.invert())
	}
	if condition.Any != nil { // a list already passes when any of its items does
		included, err := f.passing(c, condition.Any)
		if err != nil {
			return nil, err
		}
		passing = passing.and(included)
	}
	return passing, nil
}

// holding returns the offers that hold one of the values which passes the test.
func (f *fields) holding(values []value, test func(*value) bool) bitset {
	set := newBitset(len(f.starts))
	for i := range values {
		if v := &values[i]; test(v) {
			for _, offer := range v.offers {
				set.add(offer)
			}
		}
	}
	return set
}

func (f *fields) equalToAny(c *column, wanted []any) (bitset, error) {
	numbers, isFound := map[float64]bool{}, map[string]bool{}
	// measures leads from a range or a quantity, however it is written, to the key of the text that asked for it.
	measures := map[string]string{}
	var texts []string
	for _, given := range wanted {
		if number, ok := c.number(given); ok {
			numbers[number] = true
		} else if given != nil {
			texts = append(texts, filter.Text(given))
			isFound[c.key(filter.Text(given))] = false
			if measure := c.measureKey(filter.Text(given)); measure != "" {
				measures[measure] = c.key(filter.Text(given))
			}
		}
	}
	isWanted := func(text string) bool {
		key := c.key(text)
		if _, ok := isFound[key]; !ok && len(measures) > 0 {
			key = cmp.Or(measures[c.measureKey(text)], key)
		}
		_, ok := isFound[key]
		if ok {
			isFound[key] = true
		}
		return ok
	}
	passing := f.holding(c.values, func(v *value) bool {
		if v.isNumber || texts == nil {
			return v.isNumber && numbers[v.number]
		}
		last := strings.LastIndex(v.text, subcategory)
		return isWanted(v.text) || c.field == products.Category && last >= 0 && isWanted(v.text[last+len(subcategory):])
	})
	for _, text := range texts {
		if key := c.key(text); !isFound[key] && (!c.isFlag() || key != "true" && key != "false") {
			return nil, c.unknownValue(text)
		}
	}
	if slices.Contains(wanted, nil) {
		passing = passing.invert().and(f.holding(c.values, func(*value) bool { return true })).invert()
	}
	return passing, nil
}

// key is the same for texts that a filter takes as equal. A value that was shown cut still matches.
func (c *column) key(text string) string {
	if c.field == products.Protocols || c.field == products.IPRating {
		return search.Squash(text)
	}
	return strings.ToLower(plaintext.Cut(strings.TrimSpace(text), plaintext.LongestValue))
}

// measureKey is the same for equal quantities and ranges of a spec, and "" for any other text.
func (c *column) measureKey(text string) string {
	if !strings.HasPrefix(c.field, products.Spec) {
		return ""
	}
	return cmp.Or(search.MeasureKey(text+" "+units.InName(c.name)), search.MeasureKey(text))
}

func (c *column) unknownValue(text string) error {
	if c.isFlag() {
		return problem.Errorf("%q is neither true nor false; send one of those", plaintext.Value(text))
	}
	if isText(c.field) {
		return problem.Errorf(`no product has the value %q; send it as the query, or use {"contains": "..."}`,
			plaintext.Value(text))
	}
	known := make([]string, len(c.values))
	for i, v := range c.values {
		known[i] = plaintext.Cut(v.text, maxFacetValueLength)
	}
	if len(known) > 20 {
		if nearest := problem.Nearest(text, known, 5); nearest != nil {
			return problem.Errorf("no product has the value %q; the nearest are: %s", plaintext.Value(text),
				strings.Join(nearest, ", "))
		}
	}
	return problem.Errorf("no product has the value %q; the values are: %s", plaintext.Value(text),
		cmp.Or(problem.Few(known, 20), "(none)"))
}

// within returns the values in a range: of numbers in a numeric column, and else of text, as for IP67.
func (c *column) within(bounds []filter.Bound) ([]value, error) {
	values := c.values
	if c.numeric && bounds != nil {
		values = values[:sort.Search(len(values), func(i int) bool { return !values[i].isNumber })]
	}
	for _, bound := range bounds {
		compare, err := c.comparison(bound.Value)
		if err != nil {
			return nil, err
		}
		passes := func(i int) bool { return bound.Passes(compare(&values[i])) }
		if bound.Op[0] == '>' {
			values = values[sort.Search(len(values), passes):]
		} else {
			values = values[:sort.Search(len(values), func(i int) bool { return !passes(i) })]
		}
	}
	return values, nil
}

// comparison returns how the column's values compare to the end of a range.
func (c *column) comparison(end any) (func(*value) int, error) {
	text := filter.Text(end)
	if number, ok := c.number(end); ok {
		return func(v *value) int { return cmp.Compare(v.number, number) }, nil
	}
	switch _, _, isQuantity := splitQuantity(text); {
	case c.numeric && len(c.units) > 1 && !c.isUnitNamed:
		return nil, problem.Errorf(`its values are in several units (%s); send the number with one, as in {"gte": "2.5 %s"}`,
			problem.Few(c.units, 8), c.unit())
	case c.numeric:
		return nil, problem.Errorf(`%q is not a number in this field's unit (%s); send a plain number, as in {"gte": 2.5}`,
			plaintext.Value(text), cmp.Or(c.unit(), "none"))
	case !isQuantity && end == text || len(c.values) == 0:
		return func(v *value) int { return compareText(v.text, text) }, nil
	case len(c.units) > 1:
		return nil, problem.Errorf("its values are in several units (%s), so a range would mislead; list the values that are wanted", problem.Few(c.units, 8))
	}
	return nil, problem.Errorf(`its values, such as %q, cannot be read as numbers; list those that are wanted, or use {"contains": "..."}`, plaintext.Value(c.values[0].text))
}
