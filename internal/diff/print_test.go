package diff

import (
	"strings"
	"testing"
)

func TestMarkdownFitsACommentAndKeepsTextAsText(t *testing.T) {
	r := &Report{Widened: true}
	for range 5000 {
		r.Access = append(r.Access, Access{Role: "narrowed", Changes: []Change{{Effect: Loses, Kind: tables, Names: []string{"main.t"}}}})
	}
	r.Access = append(r.Access, Access{Role: "a`\n# @team <b>", Widened: true, Changes: []Change{{Effect: Gains, Kind: tables}}})
	text := r.Markdown()
	if len(text) > 65_536 || !strings.HasPrefix(text, "**Access widens.**") || !strings.Contains(text, "does not fit") ||
		!strings.Contains(text, "- role `` a` # @team <b> ``\n") {
		t.Errorf("%d bytes: %.300s", len(text), text)
	}
}
