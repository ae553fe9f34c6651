package tool

import (
	"bytes"
	"cmp"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"cairn/internal/jsonopt"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// The limits on one call's arguments.
const (
	maxArgumentBytes = 256 << 10
	maxArgumentDepth = 16
)

// decoder fills a Go value from what a model or a host really sends, which is often not quite the schema.
type decoder struct {
	problems problem.List
	ignored  []string
}

func decode(arguments jsontext.Value, s *shape, target reflect.Value) (ignored []string, err error) {
	if len(arguments) > maxArgumentBytes {
		return nil, problem.Errorf("the arguments are over the limit of %d KB; ask for less in one call", maxArgumentBytes>>10)
	}
	value, err := parse(arguments)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		key := plaintext.Value(syntax.JSONPointer.LastToken())
		return nil, problem.Errorf("the key %q is repeated; send it once, with all its values or conditions", key)
	} else if err != nil && len(bytes.TrimSpace(arguments)) > 0 {
		return nil, problem.Errorf("the arguments are not JSON; send %s", s.wanted())
	}
	if absent(value, s) {
		value = map[string]any{}
	}
	var d decoder
	d.fill(target, s, value, "")
	return d.ignored, d.problems.Err()
}

// parse reads one JSON value, keeping every digit of its numbers. A repeated key is an error, since one of its
// values would be dropped.
func parse(source []byte) (value any, err error) {
	err = json.Unmarshal(source, &value, jsonopt.ExactNumbers, jsontext.AllowInvalidUTF8(true))
	return value, err
}

// absent reports whether a value is one of the ways in which models leave an argument out.
func absent(value any, s *shape) bool {
	return value == nil || s.kind != text && s.kind != anything && (value == "" || value == "null")
}

func (d *decoder) complain(path, format string, args ...any) {
	d.problems.Addf(problem.Place{}, "%s %s", cmp.Or(path, "the request"), fmt.Sprintf(format, args...))
}

func (d *decoder) fill(target reflect.Value, s *shape, value any, path string) {
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	if s.kind == anything {
		if tooDeep(value, maxArgumentDepth) {
			d.complain(path, "is nested more than %d deep; flatten it", maxArgumentDepth)
		} else if value != nil {
			target.Set(reflect.ValueOf(value))
		}
		return
	}
	switch value := understand(value, s).(type) {
	case string:
		d.fillText(target, s, value, path)
	case jsonv1.Number:
		d.fillNumber(target, s, value, path)
	case bool:
		target.SetBool(value)
	case []any:
		d.fillList(target, s, value, path)
	case map[string]any:
		if s.item == nil {
			d.fillStruct(target, s, value, path)
		} else {
			d.fillMap(target, s, value, path)
		}
	default:
		d.complain(path, "has the wrong type; send %s", s.wanted())
	}
}

// understand returns the value as the kind that s wants, or nil when it cannot be read as that.
func understand(value any, s *shape) any {
	if written, ok := value.(string); ok && s.kind != text {
		parsed, err := parse([]byte(written))
		_, isList := parsed.([]any)
		switch {
		case err == nil && (isList || s.kind != array):
			value = parsed
		case strings.HasPrefix(written, "["): // a broken list is not a lone string
			return nil
		}
	}
	var fits bool
	switch given := value.(type) {
	case string:
		fits = s.kind == text
	case jsonv1.Number:
		if s.kind == text {
			return given.String()
		}
		fits = s.kind == integer || s.kind == number
	case bool:
		fits = s.kind == boolean
	case []any:
		if s.kind == object && len(given) == 0 {
			return map[string]any{}
		}
		fits = s.kind == array
	case map[string]any:
		fits = s.kind == object
	}
	switch {
	case fits:
		return value
	case s.kind == array && value != nil:
		return []any{value}
	}
	return nil
}

func (d *decoder) fillText(target reflect.Value, s *shape, value, path string) {
	switch {
	case s.maxLength != nil && float64(utf8.RuneCountInString(value)) > *s.maxLength:
		d.complain(path, "is too long; send at most %.0f characters", *s.maxLength)
	case s.pattern != nil && !s.pattern.MatchString(value):
		d.complain(path, "is %q; send a string that matches %s", plaintext.Cut(value, 60), s.pattern)
	}
	target.SetString(value)
}

func (d *decoder) fillNumber(target reflect.Value, s *shape, written jsonv1.Number, path string) {
	value, err := written.Float64()
	switch {
	case s.min != nil && value < *s.min:
		d.complain(path, "is too small; send at least %s", strconv.FormatFloat(*s.min, 'f', -1, 64))
	case s.max != nil && value > *s.max:
		d.complain(path, "is too large; send at most %s", strconv.FormatFloat(*s.max, 'f', -1, 64))
	case err != nil || s.kind == integer && (value != math.Trunc(value) || math.Abs(value) >= 1<<53):
		d.complain(path, "is %s; send %s of at most 15 digits", plaintext.Cut(written.String(), 30), s.wanted())
	case s.kind == integer:
		target.SetInt(int64(value))
	case target.Kind() == reflect.String:
		target.SetString(written.String())
	default:
		target.SetFloat(value)
	}
}

func (d *decoder) fillList(target reflect.Value, s *shape, items []any, path string) {
	if s.maxItems != nil && float64(len(items)) > *s.maxItems {
		d.complain(path, "has %d items; send at most %.0f", len(items), *s.maxItems)
		return
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		d.fill(target.Index(i), s.item, item, path+"["+strconv.Itoa(i)+"]")
	}
}

func (d *decoder) fillMap(target reflect.Value, s *shape, members map[string]any, path string) {
	if s.maxItems != nil && float64(len(members)) > *s.maxItems {
		d.complain(path, "has %d keys; send at most %.0f", len(members), *s.maxItems)
		return
	}
	target.Set(reflect.MakeMapWithSize(target.Type(), len(members)))
	for _, key := range slices.Sorted(maps.Keys(members)) {
		item := reflect.New(target.Type().Elem()).Elem()
		d.fill(item, s.item, members[key], join(path, key))
		target.SetMapIndex(reflect.ValueOf(key), item)
	}
}

func (d *decoder) fillStruct(target reflect.Value, s *shape, members map[string]any, path string) {
	var missing []field
	for _, f := range s.fields {
		if value := members[f.name]; !absent(value, f.shape) {
			d.fill(target.FieldByIndex(f.index), f.shape, value, join(path, f.name))
		} else if !f.optional {
			missing = append(missing, f)
		}
		delete(members, f.name)
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		name := meant(key, s.names())
		if name == "" || isEmpty(members[key]) {
			d.ignored = append(d.ignored, join(path, key))
			continue
		}
		d.complain(join(path, key), "is not an argument; send it as %s", name)
		missing = slices.DeleteFunc(missing, func(f field) bool { return f.name == name })
	}
	for _, f := range missing {
		d.complain(join(path, f.name), "is missing; send %s", f.wanted())
	}
}

// isEmpty reports whether a value asks for nothing.
func isEmpty(value any) bool {
	list, isList := value.([]any)
	members, isObject := value.(map[string]any)
	return isList && len(list) == 0 || isObject && len(members) == 0 || value == nil || value == ""
}

func tooDeep(value any, levels int) bool {
	switch value := value.(type) {
	case []any:
		return levels == 0 || slices.ContainsFunc(value, func(item any) bool { return tooDeep(item, levels-1) })
	case map[string]any:
		return tooDeep(slices.Collect(maps.Values(value)), levels)
	}
	return false
}

func join(path, key string) string {
	key = plaintext.Cut(key, 100)
	if path == "" {
		return key
	}
	return path + "." + key
}
