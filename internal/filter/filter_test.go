package filter

import (
	"strings"
	"testing"

	"cairn/internal/problem"
)

func TestMistakesNameTheirFix(t *testing.T) {
	for text, want := range map[string]string{
		`[]`: "give at least one value", `{}`: "give a value", `[[1]]`: "a list holds plain values",
		`{"gte": null}`: "gte takes one number", `{"contain": "x"}`: "did you mean contains?",
		`{"top": 0}`: "a ranking takes", `{"top": 1, "bottom": 1}`: "a ranking takes", `{"not": {"top": 1}}`: "a ranking takes",
		strings.Repeat(`{"not":`, 9) + "1" + strings.Repeat("}", 9): "nested more than 8 deep",
		"[" + strings.Repeat("1,", MostValues) + "1]":               "more than the limit of 1000",
	} {
		value, _ := Decode(text)
		if _, err := Parse("size", value); !problem.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %v, want %q", text, err, want)
		}
	}
}

func TestStructuresSentAsTextAreUnderstood(t *testing.T) {
	if c, err := Parse("size", `{"gt": 2}`); err != nil || len(c.Bounds) != 1 || c.Bounds[0].Passes(0) || !c.Bounds[0].Passes(1) {
		t.Errorf("got %+v, %v", c, err)
	}
	if c, err := Parse("name", "[sic] tent"); err != nil || c.Values[0] != "[sic] tent" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"not": ["a", null], "gte": 1, "any": {"contains": "x"}, "top": 3, "per": "b"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := Parse("name", text); (c == nil) != problem.Is(err) {
			t.Errorf("%q gave %v and %v", text, c, err)
		}
	})
}
