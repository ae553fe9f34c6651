package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"cairn/internal/catalog/products"
	"cairn/internal/catalog/search"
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
		} else if passing, err := f.passing(c, condition); err != nil {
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
		test, err := c.within(condition.Bounds)
		if err != nil {
			return nil, err
		}
		part := strings.ToLower(condition.Contains)
		passing = f.holding(c, func(v *value) bool { return test(v) && (part == "" || strings.Contains(strings.ToLower(v.text), part)) })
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

// holding returns the offers that hold a value of the column which passes the test.
func (f *fields) holding(c *column, test func(*value) bool) bitset {
	set := newBitset(len(f.starts))
	for i := range c.values {
		if v := &c.values[i]; test(v) {
			for _, offer := range v.offers {
				set.add(offer)
			}
		}
	}
	return set
}

func (f *fields) equalToAny(c *column, wanted []any) (bitset, error) {
	numbers, isFound := map[float64]bool{}, map[string]bool{}
	var texts []string
	for _, given := range wanted {
		if number, ok := c.number(given); ok {
			numbers[number] = true
		} else if given != nil {
			texts = append(texts, filter.Text(given))
			isFound[c.key(filter.Text(given))] = false
		}
	}
	isWanted := func(text string) bool {
		key := c.key(text)
		_, ok := isFound[key]
		if ok {
			isFound[key] = true
		}
		return ok
	}
	passing := f.holding(c, func(v *value) bool {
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
		passing = passing.invert().and(f.holding(c, func(*value) bool { return true })).invert()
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

func (c *column) unknownValue(text string) error {
	if c.isFlag() {
		return problem.Errorf("%q is neither true nor false; send one of those", plaintext.Value(text))
	}
	if !c.hasFacet() {
		return problem.Errorf(`no product has the value %q; send it as the query, or use {"contains": "..."}`, plaintext.Value(text))
	}
	known := make([]string, len(c.values))
	for i, v := range c.values {
		known[i] = plaintext.Cut(v.text, longestFacetValue)
	}
	if len(known) > 20 {
		if nearest := problem.Nearest(text, known, 5); nearest != nil {
			return problem.Errorf("no product has the value %q; the nearest are: %s", plaintext.Value(text), strings.Join(nearest, ", "))
		}
	}
	return problem.Errorf("no product has the value %q; the values are: %s", plaintext.Value(text), cmp.Or(problem.Few(known, 20), "(none)"))
}

// within returns the test for a range: of numbers in a numeric column, and else of text, as for IP67.
func (c *column) within(bounds []filter.Bound) (func(*value) bool, error) {
	numbers, texts := make([]float64, len(bounds)), make([]string, len(bounds))
	for i, bound := range bounds {
		var isNumber bool
		texts[i] = filter.Text(bound.Value)
		numbers[i], isNumber = c.number(bound.Value)
		_, _, isQuantity := splitQuantity(texts[i])
		switch {
		case c.numeric && !isNumber:
			return nil, problem.Errorf(`%q is not a number in this field's unit (%s); send a plain number, as in {"gte": 2.5}`, plaintext.Value(texts[i]), cmp.Or(c.unit(), "none"))
		case !c.numeric && isQuantity && len(c.units) > 1:
			return nil, problem.Errorf("its values are in several units (%s), so a range would mislead; list the values that are wanted", problem.Few(c.units, 8))
		case !c.numeric && isQuantity && len(c.values) > 0:
			return nil, problem.Errorf(`its values, such as %q, cannot be read as numbers; list those that are wanted, or use {"contains": "..."}`, plaintext.Value(c.values[0].text))
		}
	}
	return func(v *value) bool {
		for i, bound := range bounds {
			if c.numeric && (!v.isNumber || !bound.Passes(cmp.Compare(v.number, numbers[i]))) || !c.numeric && !bound.Passes(compareText(v.text, texts[i])) {
				return false
			}
		}
		return true
	}, nil
}
