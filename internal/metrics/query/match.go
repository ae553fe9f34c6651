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

// knownValues is the domain of a dimension: the values that the role's rows have, from any of the tables that read it.
type knownValues struct {
	*binder
	name string
	// element is nil for a dimension that the caller defined.
	element *model.Element
	isEnum  bool
	sources []valueSource
}

// valueSource is a remembered list, and the rows to look in for more. Those are nil when there are no more.
type valueSource struct {
	rows *Rows
	list *ValueList
}

func (b *binder) knownValues(name string, t term) (knownValues, error) {
	known := knownValues{binder: b, name: name, element: t.element, isEnum: t.isEnum}
	for _, target := range b.uses.columns[t.name] {
		rows := b.valuesOf(target)
		if rows == nil || slices.ContainsFunc(known.sources, func(s valueSource) bool { return s.rows.Key() == rows.Key() }) {
			continue
		}
		list, err := b.stats.Values(b.ctx, rows)
		if err != nil {
			return known, err
		}
		known.sources = append(known.sources, valueSource{rows, list})
	}
	if known.sources == nil { // nobody can be counted, so no value is known
		known.sources = []valueSource{{list: NewValueList(nil, t.kind, false)}}
	}
	return known, nil
}

func (k knownValues) kind() schema.Kind { return k.sources[0].list.kind }

func (k knownValues) lists() (lists []*ValueList) {
	for _, source := range k.sources {
		lists = append(lists, source.list)
	}
	return lists
}

// mayLack reports whether a remembered list may be only the start of a long one, or a little old.
func (k knownValues) mayLack(source valueSource) bool {
	return source.rows != nil && (source.list.isPartial || k.stats.CanChange())
}

func (k knownValues) synonyms() map[string][]string {
	if k.element == nil {
		return nil
	}
	return k.element.ValueSynonyms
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
		if k.kind() != schema.Boolean && !k.kind().IsNumber() {
			values[i] = ValueText(matches[0])
		}
	}
	return oneOf(all), problems.Err()
}

// including returns lists that hold each of these values, if the role's rows do.
func (k knownValues) including(values []any) ([]*ValueList, error) {
	remembered := k.lists()
	lists := slices.Clip(remembered)
	for _, source := range k.sources {
		var tests []predicate
		for _, value := range values {
			if value != nil && k.mayLack(source) && !slices.ContainsFunc(k.match(remembered, value), sameText(value)) {
				tests = append(tests, k.resembles(source.list.kind, filter.Text(value)))
			}
		}
		if tests == nil {
			continue
		}
		found, err := k.stats.FreshValues(k.ctx, withValue(source.rows, func(value *sqlgen.Expr) *sqlgen.Expr {
			options := make([]*sqlgen.Expr, len(tests))
			for i, test := range tests {
				options[i] = test(value)
			}
			return sqlgen.Or(options...)
		}))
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
	for meant := range k.synonyms() {
		if means(text, meant, k.element) {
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
	return func(value *sqlgen.Expr) *sqlgen.Expr {
		value = sqlgen.Cast(value, "VARCHAR")
		plain := sqlgen.Call("lower", sqlgen.Call("trim", value))
		return sqlgen.Or(oneOf(spellings)(plain), sqlgen.And(like(value, pattern), sqlgen.Unusual.Of(value)))
	}
}

func escapeLike(text string) string {
	return strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(text)
}

func like(value *sqlgen.Expr, pattern string) *sqlgen.Expr {
	return sqlgen.Like.Of(value, sqlgen.Literal(pattern))
}

// match finds the values that a caller's value means: those shown exactly so, or else in another
// letter case, or else by a synonym.
func (k knownValues) match(lists []*ValueList, value any) (matches []any) {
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
	for _, meant := range slices.Sorted(maps.Keys(k.synonyms())) {
		if matches == nil && means(filter.Text(value), meant, k.element) {
			collect(meant)
		}
	}
	return matches
}

func (k knownValues) texts() (texts []string) {
	for _, list := range k.lists() {
		for _, value := range list.Values {
			texts = append(texts, ValueText(value))
		}
	}
	if len(k.sources) > 1 || k.element == nil {
		slices.Sort(texts)
	}
	return slices.Compact(texts)
}

func (k knownValues) unknownValue(text string, rivals []any) error {
	opening := fmt.Sprintf("%s has no value %q", echo(k.name), echo(text))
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

func (k knownValues) bound(bound filter.Bound) (predicate, error) {
	text := filter.Text(bound.Value)
	switch kind := k.kind(); {
	case k.isEnum: // the bound must be a label that the role's rows have, since the server refuses any that is no label
		label := []any{bound.Value}
		_, err := k.equal(label)
		return compared(bound.Op, label[0]), err
	case kind.IsNumber():
		return numbers{k.name}.bound(bound)
	case kind == schema.Text:
		return texts{}.bound(bound)
	case kind.IsTime():
		if start, grain := calendar.ParsePeriod(text); grain != 0 {
			dates := calendar.NewSet(boundRange(bound.Op, grain.Period(start, k.WeekStart)))
			return func(value *sqlgen.Expr) *sqlgen.Expr { return Within(value, dates) }, nil
		}
		return nil, problem.Errorf(`%s holds dates, and %q is not one; send a date such as "2026-06-01"`, echo(k.name), echo(text))
	}
	return nil, problem.Errorf("%s has no order, so a range means nothing; send a value or a list of values", echo(k.name))
}

func (k knownValues) contains(text string) (predicate, error) {
	if k.kind() != schema.Text && !k.isEnum {
		return numbers{k.name}.contains(text)
	}
	test, _ := texts{}.contains(text)
	if plain := test; k.isEnum {
		test = func(value *sqlgen.Expr) *sqlgen.Expr { return plain(sqlgen.Cast(value, "VARCHAR")) }
	}
	var matches []any
	var shown []string
	complete := true
	for _, source := range k.sources {
		list := source.list
		if k.mayLack(source) {
			var err error
			if list, err = k.stats.FreshValues(k.ctx, withValue(source.rows, test)); err != nil {
				return nil, err
			}
		}
		for _, value := range list.Values {
			if raw := filter.Text(value); strings.Contains(strings.ToLower(raw+"\x00"+plaintext.Clean(raw)), strings.ToLower(text)) {
				matches, shown = append(matches, value), append(shown, ValueText(value))
			}
		}
		complete = complete && !list.isPartial
	}
	if matches == nil {
		return nil, k.unknownValue("containing "+text, nil)
	}
	shown = slices.Compact(slices.Sorted(slices.Values(shown)))
	count := fmt.Sprint(len(shown))
	if !complete {
		count = "over " + count
	}
	k.note("%q matched %s of the values of %s: %s.", echo(text), count, echo(k.title(k.name)), problem.Few(shown, 10))
	switch {
	case len(matches) <= FewValues, k.MinimumGroupSize > 0 && complete: // values that too few hold are unknown, and match nothing
		return oneOf(matches), nil
	case k.MinimumGroupSize > 0:
		return nil, problem.Errorf("%q matches more than %d values of %s; send a longer text", echo(text), MaxValues, echo(k.name))
	}
	return test, nil
}
