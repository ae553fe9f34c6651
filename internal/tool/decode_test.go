package tool

import (
	"context"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"cairn/internal/access"
	"cairn/internal/problem"
)

type request struct {
	Metrics []string          `json:"metrics" doc:"Names." maxItems:"3" maxLength:"10"`
	GroupBy []string          `json:"group_by,omitempty"`
	Filters map[string]any    `json:"filters,omitempty" maxItems:"2"`
	Define  map[string]string `json:"define,omitempty" maxItems:"2" maxLength:"9"`
	Limit   *int              `json:"limit,omitempty" min:"1" max:"50"`
	Items   []item            `json:"items,omitempty"`
}

type item struct {
	SKU      string `json:"sku" pattern:"^[0-9A-Z.]+$"`
	Quantity int    `json:"quantity"`
}

func decoded(arguments string) (string, []string, error) {
	var in request
	ignored, err := decode(jsontext.Value(arguments), shapeOf(reflect.TypeFor[request](), nil), reflect.ValueOf(&in).Elem())
	text, _ := encode(in)
	return string(text), ignored, err
}

func TestWhatModelsSendIsUnderstood(t *testing.T) {
	for sent, want := range map[string]string{
		`{"metrics":"a"}`: `{"metrics":["a"]}`,
		`{"metrics":[],"define":"{\"a\":\"b / c\",\"n\":1.50}"}`:             `{"metrics":[],"define":{"a":"b / c","n":"1.50"}}`,
		`{"metrics":[],"group_by":null,"filters":"","limit":"null"}`:         `{"metrics":[]}`,
		`{"metrics":"[\"a\",\"b\"]","limit":"5","filters":[]}`:               `{"metrics":["a","b"],"limit":5}`,
		`{"metrics":"2026","limit":5.0}`:                                     `{"metrics":["2026"],"limit":5}`,
		`"{\"metrics\":[\"a\"]}"`:                                            `{"metrics":["a"]}`,
		`{"metrics":["a"],"filters":"{\"n\":{\"gt\":9007199254740993.01}}"}`: `{"metrics":["a"],"filters":{"n":{"gt":9007199254740993.01}}}`,
		`{"metrics":["a"],"filters":{"c":null}}`:                             `{"metrics":["a"],"filters":{"c":null}}`,
		`{"metrics":["a"],"items":{"sku":90.750,"quantity":"2"}}`:            `{"metrics":["a"],"items":[{"sku":"90.750","quantity":2}]}`,
	} {
		if got, _, err := decoded(sent); got != want || err != nil {
			t.Errorf("%s\n got %s, %v\nwant %s", sent, got, err, want)
		}
	}
	if _, ignored, err := decoded(`{"metrics":["a"],"role":"finance","toolCallId":1}`); err != nil || strings.Join(ignored, " ") != "role toolCallId" {
		t.Errorf("ignored %v, %v", ignored, err)
	}
}

func TestSlipsGetTheirFix(t *testing.T) {
	for sent, want := range map[string]string{
		``: "metrics is missing; send a list, each item a string",
		`{"metrics":[],"define":{"a":"1234567890","b":{}}}`: "define.a is too long; send at most 9 characters\ndefine.b has the wrong type; send a string",
		`{"metrics":[],"filters":{"a":1,"a":2}}`:            `the key "a" is repeated; send it once, with all its values or conditions`,
		`{"metric":"a"}`:                                    "metric is not an argument; send it as metrics",
		`{"metrics":[],"filter":{"a":1}}`:                   "filter is not an argument; send it as filters",
		`{"metrics":[],"groupBy":["a"]}`:                    "groupBy is not an argument; send it as group_by",
		`{"metrics":[],"where":"a = 1"}`:                    "where is not an argument; send it as filters",
		`{"metrics":"['a']"}`:                               "metrics has the wrong type; send a list, each item a string",
		`{"metrics":[null]}`:                                "metrics[0] has the wrong type; send a string",
		`{"metrics":[1,2,3,4],"limit":51}`:                  "metrics has 4 items; send at most 3\nlimit is too large; send at most 50",
		`{"metrics":["12345678901"]}`:                       "metrics[0] is too long; send at most 10 characters",
		`{"metrics":[],"limit":1.5}`:                        "limit is 1.5; send a whole number of at most 15 digits",
		`{"metrics":[],"filters":"a = 1"}`:                  `filters has the wrong type; send an object, as in {"name": "value"}`,
		`{"metrics":[],"items":[{"sku":"a"}]}`:              "items[0].sku is \"a\"; send a string that matches ^[0-9A-Z.]+$\nitems[0].quantity is missing; send a whole number",
		`{} {}`:                                             "the arguments are not JSON; send an object with the keys metrics, group_by, filters, define, limit, items",
		`{"metrics":[],"filters":{"a":` + strings.Repeat("[", 17) + strings.Repeat("]", 17) + `}}`: "filters.a is nested more than 16 deep; flatten it",
		strings.Repeat("[", 300_000): "the arguments are over the limit of 256 KB; ask for less in one call",
	} {
		if _, _, err := decoded(sent); !problem.Is(err) || err.Error() != want {
			t.Errorf("%.80s\n got %v\nwant %s", sent, err, want)
		}
	}
}

type table struct {
	Rows   [][]any        `json:"rows"`
	Meta   map[string]any `json:"meta"`
	Next   *table         `json:"next"`
	Amount jsonv1.Number  `json:"amount,omitzero"`
}

func TestSchemasAreHostSafeAndTrue(t *testing.T) {
	tool := New(Spec{}, func(context.Context, *access.Grant, request) (table, error) { return table{}, nil })
	fits := func(schema map[string]any, instance string) bool {
		text, _ := encode(schema)
		for _, unsafe := range []string{`"type":[`, `:true`, `"$`, `:{}`} {
			if strings.Contains(strings.ReplaceAll(string(text), `"properties":{}`, ""), unsafe) {
				t.Errorf("%s holds %s", text, unsafe)
			}
		}
		var parsed jsonschema.Schema
		var value any
		if json.Unmarshal(text, &parsed) != nil || json.Unmarshal([]byte(instance), &value) != nil {
			t.Fatal(instance)
		}
		resolved, err := parsed.Resolve(nil)
		return err == nil && resolved.Validate(value) == nil
	}
	empty, _ := encode(table{})
	full, _ := encode(table{Rows: [][]any{{nil, 1, "a", true, []any{1}}}, Meta: map[string]any{"a": map[string]any{}}, Next: &table{}, Amount: "1.5"})
	if !fits(tool.OutputSchema(), string(empty)) || !fits(tool.OutputSchema(), string(full)) || fits(tool.OutputSchema(), `{"rows":[]}`) {
		t.Error("the output schema is not that of the type")
	}
	if !fits(tool.InputSchema(), `{"metrics":["a"],"role":"x"}`) || fits(tool.InputSchema(), `{"metrics":[],"limit":0}`) {
		t.Error("the input schema is not that of the type")
	}
	const nested = `{"metrics":[],"filters":{"a":{"not":{"any":{"gt":1}}},"b":["x",null]},"define":{"c":"a / b"}}`
	if !fits(tool.InputSchema(), nested) || fits(tool.InputSchema(), `{"metrics":[],"define":{"a":"","b":"","c":""}}`) {
		t.Error("the input schema does not describe its maps")
	}
	if text, _ := encode(tool.InputSchema()); strings.Contains(string(text), `{"type":"object"}`) || strings.Count(string(text), "maxItems") != 1 {
		t.Errorf("an object names no keys, or maxItems is on one: %s", text)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"metrics":"[\"a\"]","limit":"1e1","filters":{"a":[{"b":null}]},"items":"{\"sku\":1,\"quantity\":2}"}`)
	f.Fuzz(func(t *testing.T, arguments string) {
		once, _, err := decoded(arguments)
		if err != nil {
			if !problem.Is(err) || len([]rune(explain(err))) >= maxErrorLength {
				t.Fatal(err)
			}
			return
		}
		if twice, _, err := decoded(once); twice != once || err != nil {
			t.Errorf("%s became %s, %v", once, twice, err)
		}
	})
}
