package main

import (
	"bufio"
	"strings"
	"testing"

	"cairn/internal/table"
)

func TestAskUser(t *testing.T) {
	pick := []table.Choice{{Key: "combine", Value: "yes"}, {Key: "combine", Value: "no"}}
	for _, c := range []struct {
		choices     []table.Choice
		typed, want string
	}{
		{pick, "7\nx\n2\n", "no"},
		{pick, "\n1\n", ""},
		{pick, "", ""},
		{[]table.Choice{{Key: "year"}}, " 2026 \n", "2026"},
	} {
		var shown strings.Builder
		choice, ok := askUser(t.Context(), &shown, bufio.NewScanner(strings.NewReader(c.typed)), table.Question{Cause: "why", Choices: c.choices})
		if choice.Value != c.want || ok != (c.want != "") || !strings.Contains(shown.String(), c.choices[0].Flag()) {
			t.Errorf("%q gave %v after: %s", c.typed, choice, &shown)
		}
	}
}
