package query

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/filter"
	"cairn/internal/metrics/model"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// knownValues is the domain of a dimension: the values that the role's rows have, from any of the facts.
type knownValues struct {
	*binder
	name    string
	targets []target
	lists   []*valueList
}

func (b *binder) knownValues(name string, targets []target) (knownValues, error) {
	known := knownValues{binder: b, name: name}
	for _, t := range targets {
		list, err := b.rememberValues(b.ctx, b.data, t)
		if err != nil {
			return known, err
		}
		if !slices.Contains(known.lists, list) {
			known.targets = append(known.targets, t)
			known.lists = append(known.lists, list)
		}
	}
	return known, nil
}

// means reports whether a caller's text stands for a value: in any letter case, or as a synonym.
func means(text, value string, element *model.Element) bool {
	for meant, synonyms := range element.ValueSynonyms {
		if strings.EqualFold(meant, value) && (model.Meta{Synonyms: synonyms}).IsAlsoCalled(text) {
			return true
		}
	}
	return strings.EqualFold(strings.TrimSpace(text), plaintext.Value(value))
}

func (k knownValues) equal(values []any) (predicate, error) {
	var all []any
	var problems problem.List
	lists, err := k.including(values)
	if err != nil {
		return nil, err
	}
	for i, value := range values {
		if value == nil {
			all = append(all, nil)
			continue
		}
		matches := k.match(lists, value)
		if len(matches) == 0 || slices.ContainsFunc(matches, func(m any) bool { return ValueText(m) != ValueText(matches[0]) }) {
			if len(problems) < 10 {
				problems.Add(problem.Place{}, k.unknownValue(filter.Text(value), matches))
			}
			continue
		}
		all = append(all, matches...)
		if k.lists[0].kind != schema.Boolean && !k.lists[0].kind.IsNumber() {
			values[i] = ValueText(matches[0])
		}
	}
	return oneOf(all), problems.Err()
}

// including returns lists that hold each of these values, if the role's rows do. What is remembered
// may be only the start of a long list, or a little old.
func (k knownValues) including(values []any) ([]*valueList, error) {
	lists := slices.Clip(k.lists)
	for i, list := range k.lists {
		var tests []predicate
		for _, value := range values {
			if value != nil && (list.partial || k.data.IsLive()) && !slices.ContainsFunc(k.match(k.lists, value), sameText(value)) {
				tests = append(tests, k.resembles(list.kind, filter.Text(value)))
			}
		}
		if tests == nil {
			continue
		}
		found, err := k.listValues(k.ctx, k.data, k.targets[i], mostRemembered, func(value string) string {
			options := make([]string, len(tests))
			for i, test := range tests {
				options[i] = test(value)
			}
			return sqlgen.Or(options)
		})
		if err != nil {
			return nil, err
		}
		lists = append(lists, found)
	}
	return lists, nil
}

func sameText(value any) func(any) bool {
	return func(known any) bool { return ValueText(known) == filter.Text(value) }
}

// resembles passes at least the values that a caller's text could mean.
func (k knownValues) resembles(kind schema.Kind, text string) predicate {
	if kind.IsNumber() && sqlgen.IsNumber(text) {
		return compared("=", json.Number(text))
	}
	spellings := []any{strings.ToLower(strings.TrimSpace(text))}
	for meant := range k.targets[0].column.Element.ValueSynonyms {
		if means(text, meant, k.targets[0].column.Element) {
			spellings = append(spellings, strings.ToLower(meant))
		}
	}
	// Cleaning may have taken characters from anywhere in a value, and cutting from its end.
	var characters []string
	for _, r := range plaintext.Cut(strings.TrimSuffix(text, "…"), 60) {
		if r != ' ' && r != '…' {
			characters = append(characters, escapeLike(string(r)))
		}
	}
	pattern := "%" + strings.Join(characters, "%") + "%"
	return func(value string) string {
		value = "CAST(" + value + " AS VARCHAR)"
		return "(" + oneOf(spellings)("lower(trim("+value+"))") + " OR " + like(value, pattern) + " AND " + fmt.Sprintf(k.Dialect.Unusual, value) + ")"
	}
}

func escapeLike(text string) string {
	return strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(text)
}

func like(value, pattern string) string {
	return value + " LIKE " + sqlgen.Standard.Literal(pattern) + " ESCAPE '!'"
}

// match finds the values that a caller's value means: those shown exactly so, or else in another
// letter case, or else by a synonym.
func (k knownValues) match(lists []*valueList, value any) (matches []any) {
	collect := func(value any) {
		for _, list := range lists {
			for _, known := range list.byText[list.key(value)] {
				if !slices.Contains(matches, known) {
					matches = append(matches, known)
				}
			}
		}
	}
	collect(value)
	if slices.ContainsFunc(matches, sameText(value)) {
		return slices.DeleteFunc(matches, func(m any) bool { return !sameText(value)(m) })
	}
	element := k.targets[0].column.Element
	for _, meant := range slices.Sorted(maps.Keys(element.ValueSynonyms)) {
		if matches == nil && means(filter.Text(value), meant, element) {
			collect(meant)
		}
	}
	return matches
}

func (k knownValues) texts() (texts []string) {
	for _, list := range k.lists {
		for _, value := range list.values {
			texts = append(texts, ValueText(value))
		}
	}
	if len(k.lists) > 1 {
		slices.Sort(texts)
	}
	return slices.Compact(texts)
}

func (k knownValues) unknownValue(text string, rivals []any) error {
	opening := fmt.Sprintf("%s has no value %q", shown(k.name), shown(text))
	texts := k.texts()
	if len(rivals) > 0 {
		texts = nil
		for _, rival := range rivals {
			texts = append(texts, ValueText(rival))
		}
	}
	nearest := problem.Nearest(text, texts, 8)
	switch {
	case len(texts) == 0:
		return problem.Errorf("%s, nor any other; leave the filter out", opening)
	case len(texts) <= FewValues:
		return problem.Errorf("%s; use one of: %s", opening, strings.Join(texts, ", "))
	case nearest != nil:
		return problem.Errorf(`%s; the nearest are: %s; or match part of a value with {"contains": "text"}`, opening, strings.Join(nearest, ", "))
	}
	return problem.Errorf(`%s; its values are such as %s; match part of one with {"contains": "text"}`, opening, problem.Few(texts, 5))
}

func (k knownValues) isEnum() bool {
	column := k.targets[0].column.Value.Column
	return column.Type == schema.Enum && column.Mask == ""
}

func (k knownValues) bound(bound filter.Bound) (predicate, error) {
	text := filter.Text(bound.Value)
	switch kind := k.lists[0].kind; {
	case k.isEnum(): // the bound must be a label that the role's rows have, since the server refuses any that is no label
		label := []any{bound.Value}
		_, err := k.equal(label)
		return compared(bound.Op, label[0]), err
	case kind.IsNumber():
		return numbers{k.name}.bound(bound)
	case kind == schema.Text:
		return func(value string) string { return compared(bound.Op, text)(fmt.Sprintf(k.Dialect.Sort, value)) }, nil
	case kind.IsTime():
		if start, grain := calendar.ParsePeriod(text); grain != 0 {
			return k.within(calendar.NewSet(boundRange(bound.Op, grain.Period(start, k.WeekStart)))), nil
		}
		return nil, problem.Errorf(`%s holds dates, and %q is not one; send a date such as "2026-06-01"`, shown(k.name), shown(text))
	}
	return nil, problem.Errorf("%s has no order, so a range means nothing; send a value or a list of values", shown(k.name))
}

func (k knownValues) contains(text string) (predicate, error) {
	if k.lists[0].kind != schema.Text && !k.isEnum() {
		return numbers{k.name}.contains(text)
	}
	test := func(value string) string {
		if k.isEnum() {
			value = "CAST(" + value + " AS VARCHAR)"
		}
		return like("lower("+value+")", "%"+escapeLike(strings.ToLower(text))+"%")
	}
	var matches []any
	var texts []string
	complete := true
	for i, list := range k.lists {
		if list.partial || k.data.IsLive() {
			var err error
			if list, err = k.listValues(k.ctx, k.data, k.targets[i], mostRemembered, test); err != nil {
				return nil, err
			}
		}
		for _, value := range list.values {
			if raw := filter.Text(value); strings.Contains(strings.ToLower(raw+"\x00"+plaintext.Clean(raw)), strings.ToLower(text)) {
				matches, texts = append(matches, value), append(texts, ValueText(value))
			}
		}
		complete = complete && !list.partial
	}
	if matches == nil {
		return nil, k.unknownValue("containing "+text, nil)
	}
	texts = slices.Compact(slices.Sorted(slices.Values(texts)))
	count := fmt.Sprint(len(texts))
	if !complete {
		count = "over " + count
	}
	k.note("%q matched %s of the values of %s: %s.", shown(text), count, shown(k.name), problem.Few(texts, 10))
	switch {
	case len(matches) <= FewValues, k.Query.MinimumGroupSize > 0 && complete: // values that too few hold are unknown, and match nothing
		return oneOf(matches), nil
	case k.Query.MinimumGroupSize > 0:
		return nil, problem.Errorf("%q matches more than %d values of %s; send a longer text", shown(text), mostRemembered, shown(k.name))
	}
	return test, nil
}
