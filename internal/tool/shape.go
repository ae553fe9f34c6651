package tool

import (
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The kinds of shape are JSON Schema's types.
const (
	anything = ""
	text     = "string"
	integer  = "integer"
	number   = "number"
	boolean  = "boolean"
	array    = "array"
	object   = "object"
)

// shape is a Go type as JSON. Both a tool's schemas and its decoding are read from it.
type shape struct {
	kind    string
	item    *shape  // of a slice or a map
	fields  []field // of a struct
	doc     string
	pattern *regexp.Regexp

	min, max, maxLength, maxItems *float64
}

type field struct {
	*shape
	name              string
	index             []int
	optional, nilable bool
}

// shapeOf describes t. The structs that it lies within end the description of a recursive type.
func shapeOf(t reflect.Type, within []reflect.Type) *shape {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return shapeOf(t.Elem(), within)
	case t == reflect.TypeFor[jsonv1.Number]():
		return &shape{kind: number}
	case slices.Contains(within, t):
		return &shape{kind: object}
	case kind == reflect.Struct:
		if fields := fieldsOf(t, append(within, t)); fields != nil || !writesItself(t) {
			return &shape{kind: object, fields: fields}
		}
		return &shape{kind: anything}
	case kind == reflect.Interface || writesItself(t):
		return &shape{kind: anything}
	case kind == reflect.Map:
		return &shape{kind: object, item: shapeOf(t.Elem(), within)}
	case kind == reflect.Slice:
		return &shape{kind: array, item: shapeOf(t.Elem(), within)}
	case kind == reflect.String:
		return &shape{kind: text}
	case kind == reflect.Bool:
		return &shape{kind: boolean}
	case kind == reflect.Int || kind == reflect.Int64:
		return &shape{kind: integer}
	case kind == reflect.Float64:
		return &shape{kind: number}
	}
	panic(fmt.Sprintf("tool: %s has no JSON Schema", t))
}

func writesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) ||
		reflect.PointerTo(t).Implements(reflect.TypeFor[json.MarshalerTo]())
}

func fieldsOf(t reflect.Type, within []reflect.Type) []field {
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		s := shapeOf(f.Type, within)
		s.doc, s.maxItems = f.Tag.Get("doc"), tagNumber(f.Tag, "maxItems")
		scalar := s
		if s.item != nil {
			scalar = s.item
		}
		scalar.min, scalar.max, scalar.maxLength = tagNumber(f.Tag, "min"), tagNumber(f.Tag, "max"), tagNumber(f.Tag, "maxLength")
		if pattern := f.Tag.Get("pattern"); pattern != "" {
			scalar.pattern = regexp.MustCompile(pattern)
		}
		kind := f.Type.Kind()
		fields = append(fields, field{
			shape: s, name: name, index: f.Index, optional: strings.Contains(options, "omit"),
			nilable: kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map,
		})
	}
	return fields
}

func tagNumber(tag reflect.StructTag, key string) *float64 {
	written, ok := tag.Lookup(key)
	if !ok {
		return nil
	}
	value, err := strconv.ParseFloat(written, 64)
	if err != nil {
		panic(fmt.Sprintf("tool: the tag %s: %v", key, err))
	}
	return &value
}

// maxValueDepth is how many objects may nest in an argument of any type, as in {"not": {"any": {"gt": 1}}}.
const maxValueDepth = 3

// anyValue describes an argument of any type. Some hosts read an object with no additionalProperties as one with no
// keys, and others refuse references, so each level is written out.
func anyValue(depth int) map[string]any {
	scalars := []any{typed(text), typed(number), typed(boolean), typed("null")}
	choices := append(slices.Clone(scalars), map[string]any{"type": array, "items": anyOf(scalars...)})
	if depth > 0 {
		choices = append(choices, map[string]any{"type": object, "additionalProperties": anyValue(depth - 1)})
	}
	return anyOf(choices...)
}

// schema keeps to the part of JSON Schema that every host accepts: one type to a schema, items on
// every array, no references and no bare true. A reply's schema admits null wherever Go writes it.
func (s *shape) schema(reply bool) map[string]any {
	schema := typed(s.kind)
	switch {
	case s.kind == anything && !reply:
		schema = anyValue(maxValueDepth)
	case s.kind == anything:
		items := []any{typed(text), typed(number), typed(boolean), typed("null"), typed(object)}
		schema = anyOf(append(slices.Clone(items), map[string]any{"type": array, "items": anyOf(items...)})...)
	case s.kind == array:
		schema["items"] = s.item.schema(reply)
	case s.item == nil && s.kind == object:
		schema["properties"] = s.properties(reply)
	case s.item != nil && (s.item.kind != anything || !reply):
		schema["additionalProperties"] = s.item.schema(reply)
	}
	var required []string
	for _, f := range s.fields {
		if !f.optional {
			required = append(required, f.name)
		}
	}
	if required != nil {
		schema["required"] = required
	}
	bounds := map[string]*float64{"minimum": s.min, "maximum": s.max, "maxLength": s.maxLength, "maxItems": s.maxItems}
	if s.kind == object {
		bounds["maxProperties"], bounds["maxItems"] = s.maxItems, nil
	}
	for key, value := range bounds {
		if value != nil {
			schema[key] = *value
		}
	}
	if s.pattern != nil {
		schema["pattern"] = s.pattern.String()
	}
	return schema
}

func (s *shape) properties(reply bool) map[string]any {
	properties := map[string]any{}
	for _, f := range s.fields {
		schema := f.schema(reply)
		if reply && f.nilable && !f.optional && f.kind != anything {
			schema = anyOf(schema, typed("null"))
		}
		if f.doc != "" {
			schema["description"] = f.doc
		}
		properties[f.name] = schema
	}
	return properties
}

func typed(kind string) map[string]any { return map[string]any{"type": kind} }

func anyOf(schemas ...any) map[string]any { return map[string]any{"anyOf": schemas} }

// wanted words the shape for an error message.
func (s *shape) wanted() string {
	switch s.kind {
	case text:
		return "a string"
	case integer:
		return "a whole number"
	case number:
		return "a number"
	case boolean:
		return "true or false"
	case array:
		return "a list, each item " + s.item.wanted()
	case object:
		if s.fields != nil {
			return "an object with the keys " + strings.Join(s.names(), ", ")
		}
		return `an object, as in {"name": "value"}`
	}
	return "a value"
}

func (s *shape) names() []string {
	names := make([]string, len(s.fields))
	for i, f := range s.fields {
		names[i] = f.name
	}
	return names
}
