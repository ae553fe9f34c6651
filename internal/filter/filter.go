// Package filter reads the filter grammar that metrics and the catalog share.
package filter

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// The limits of one filter.
const (
	MostValues   = 1000
	deepestLevel = 8
)

// Condition is one filter's value. Every part that is set must hold.
type Condition struct {
	// Values passes what equals one of them. Each is a string, a json.Number, a bool, or nil for missing.
	Values []any
	Bounds []Bound
	// Contains passes text that holds it, in any letter case.
	Contains string
	// Not passes what its condition does not, missing values included.
	Not *Condition
	// Any passes a row when its condition holds for at least one related row.
	Any  *Condition
	Rank *Rank
}

// Bound is one end of a range. Op is ">", ">=", "<" or "<=", and Value a string or a json.Number.
type Bound struct {
	Op    string
	Value any
}

// Passes reports whether a value that compares to the bound's as order does (-1, 0 or 1) is within it.
func (b Bound) Passes(order int) bool {
	return order == 0 && len(b.Op) == 2 || order > 0 && b.Op[0] == '>' || order < 0 && b.Op[0] == '<'
}

// Rank keeps the leading groups by a metric, overall or for each value of Per.
type Rank struct {
	Count  int
	Bottom bool
	Per    []string
}

var (
	operators = []string{"gt", "gte", "lt", "lte", "contains", "not", "any", "top", "bottom", "per"}
	boundOps  = map[string]string{"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
)

// Parse reads the value that a request gives for the filter on name.
// The value is decoded JSON, with json.Number for numbers.
func Parse(name string, value any) (*Condition, error) {
	if text, ok := value.(string); ok && strings.IndexAny(text, "[{") == 0 { // hosts send structures as JSON text
		if decoded, ok := Decode(text); ok {
			value = decoded
		}
	}
	condition, err := parse(value, 1)
	if err != nil {
		return nil, problem.Errorf("filter on %s: %v", plaintext.Value(name), err)
	}
	return condition, nil
}

// Decode reads JSON text into the form that Parse takes.
func Decode(text string) (value any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	ok = json.Valid([]byte(text)) && decoder.Decode(&value) == nil
	return value, ok
}

// Text is a filter value as text.
func Text(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	return fmt.Sprint(value)
}

func parse(value any, level int) (*Condition, error) {
	if level > deepestLevel {
		return nil, fmt.Errorf("it is nested more than %d deep; simplify it", deepestLevel)
	}
	switch value := value.(type) {
	case map[string]any:
		return parseOperators(value, level)
	case []any:
		switch {
		case len(value) == 0:
			return nil, fmt.Errorf("an empty list matches nothing; give at least one value, or leave the filter out")
		case len(value) > MostValues:
			return nil, fmt.Errorf("%d values are more than the limit of %d; send fewer, or use a range", len(value), MostValues)
		case slices.ContainsFunc(value, isStructure):
			return nil, fmt.Errorf(`a list holds plain values, as in ["DE", "FR"]; write a range as {"gte": 1, "lte": 9}`)
		}
		return &Condition{Values: value}, nil
	}
	return &Condition{Values: []any{value}}, nil
}

func parseOperators(object map[string]any, level int) (c *Condition, err error) {
	if len(object) == 0 {
		return nil, fmt.Errorf(`{} says nothing; give a value, or leave the filter out`)
	}
	c = &Condition{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		switch operand := object[key]; key {
		case "gt", "gte", "lt", "lte":
			if _, isBool := operand.(bool); operand == nil || isBool || isStructure(operand) {
				return nil, fmt.Errorf(`%s takes one number, date or text, as in {"%[1]s": 100}`, key)
			}
			c.Bounds = append(c.Bounds, Bound{boundOps[key], operand})
		case "contains":
			if operand == nil || operand == "" || isStructure(operand) {
				return nil, fmt.Errorf(`contains takes one text, as in {"contains": "tent"}`)
			}
			c.Contains = Text(operand)
		case "not":
			c.Not, err = parse(operand, level+1)
		case "any":
			c.Any, err = parse(operand, level+1)
		case "top", "bottom", "per":
			c.Rank, err = parseRank(object, level)
		default:
			err = fmt.Errorf(`unknown operator %q; send a value, a list of values, or an object with gt, gte, lt, lte, contains or not%s`,
				plaintext.Cut(key, 40), hint(key))
		}
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func hint(key string) string {
	if nearest := problem.Nearest(key, operators, 1); nearest != nil {
		return "; did you mean " + nearest[0] + "?"
	}
	return ""
}

func parseRank(object map[string]any, level int) (*Rank, error) {
	top, bottom := object["top"], object["bottom"]
	rank, count := &Rank{Bottom: top == nil}, top
	if rank.Bottom {
		count = bottom
	}
	var err error
	if rank.Count, err = strconv.Atoi(Text(count)); err != nil || rank.Count < 1 || top != nil && bottom != nil || level > 1 {
		return nil, fmt.Errorf(`a ranking takes one whole number above 0, as in {"top": 3} or {"bottom": 3, "per": ["a dimension in group_by"]}`)
	}
	per, isList := object["per"].([]any)
	if !isList && object["per"] != nil {
		per = []any{object["per"]}
	}
	for _, name := range per {
		rank.Per = append(rank.Per, Text(name))
	}
	return rank, nil
}

func isStructure(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}
