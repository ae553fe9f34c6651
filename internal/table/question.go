package table

import (
	"fmt"
	"strings"

	"cairn/internal/config"
	"cairn/internal/problem"
)

// Question is a refusal that a setting resolves.
type Question struct {
	Place   problem.Place
	Cause   string
	Choices []Choice
}

// Choice is one answer to a Question. Meaning is worded to stand before "set", as in "for 2026-02-01".
// An empty Value is for the user to supply.
type Choice struct {
	Meaning, Key, Value string
}

// Flag writes the choice as an argument of cairn init.
func (c Choice) Flag() string {
	value := c.Value
	if value == "" {
		value = map[bool]string{true: "YEAR", false: "NAME"}[c.Key == "year"]
	} else if strings.ContainsAny(value, " '\"$&()*;<>|`\\#!?") {
		value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	return "--" + strings.ReplaceAll(c.Key, "_", "-") + " " + value
}

// String words the choice for those who have a project, and for those who are making one.
func (c Choice) String() string {
	written := fmt.Sprintf("%q", c.Value)
	switch {
	case c.Value == "":
		written = `"NAME"`
	case strings.HasSuffix(c.Key, "s"):
		written = "[" + written + "]"
	}
	return fmt.Sprintf("%s set %s = %s in %s (cairn init %s)", c.Meaning, c.Key, written, config.FileName, c.Flag())
}

// ask refuses the file at a line, and names the settings that would let it be read.
func (f *file) ask(line int, cause string, choices ...Choice) error {
	if f.onQuestion != nil {
		f.onQuestion(Question{f.at(line), cause, choices})
	}
	fixes := make([]string, len(choices))
	for i, choice := range choices {
		fixes[i] = choice.String()
	}
	return f.at(line).Errorf("%s; %s", cause, strings.Join(fixes, ", and "))
}
