package dbt

import (
	"reflect"
	"strings"
	"testing"
)

func TestChunksGiveWhatTheWholeFileGives(t *testing.T) {
	model := generated(1)["s0.yml"]
	for _, c := range []struct {
		text       string
		standAlone bool
	}{
		{model, true},
		{strings.ReplaceAll(model, "\n", "\r\n"), true},
		{"---\n" + model + "---\n" + model + "version: 2", true},
		{"a: # list\n# note\n- 1\n\n- |\n  - text\n-\n  b: [2]\n- &x 3\nc:\n  d:\n  - 4\n  - 5\n", true},
		{"a:\n  - &x 1\n  - *x\n", false},
		{"a:\n  - \"one\n  - two\"\n  - 3\n", false},
	} {
		chunks := splitYAML([]byte(c.text), 1)
		whole, err := parseYAML("a.yml", []byte(c.text))
		got := parseChunks("a.yml", chunks)
		if err != nil || len(chunks) < 2 || (got != nil) != c.standAlone || got != nil && !reflect.DeepEqual(got, whole) {
			t.Errorf("%q in %d chunks: %v, parsed %v", c.text, len(chunks), err, got != nil)
		}
	}
}
