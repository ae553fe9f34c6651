package dbt

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

const ignoreFile = ".dbtignore"

// ignoreRule is one line of .dbtignore, which has the syntax of .gitignore.
type ignoreRule struct {
	paths   *regexp.Regexp
	negated bool
}

type ignoreRules []ignoreRule

var globPart = pattern(`\*\*/|/\*\*$|\*+|\?|\[!?\]?[^\]]*\]|\\.|.`)

func readIgnoreRules(dir string) (rules ignoreRules, err error) {
	file := filepath.Join(dir, ignoreFile)
	if _, err := os.Stat(file); os.IsNotExist(err) {
		return nil, nil
	}
	text, err := plaintext.ReadFile(file, maxFileBytes)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(string(text), "\n") {
		glob, negated := strings.CutPrefix(strings.TrimSpace(line), "!")
		if strings.Trim(glob, "/") == "" || glob[0] == '#' {
			continue
		}
		paths, err := regexp.Compile(globExpression(glob))
		if err != nil {
			return nil, problem.Place{File: file, Line: i + 1}.Errorf("%s is no pattern; mend its brackets",
				quote(glob))
		}
		rules = append(rules, ignoreRule{paths, negated})
	}
	return rules, nil
}

// globExpression matches the files that a pattern names, and those in the folders that it names.
func globExpression(glob string) string {
	glob, onlyFolders := strings.CutSuffix(glob, "/")
	start, end := "^", "(/|$)"
	if !strings.Contains(glob, "/") {
		start = "(^|/)"
	}
	if onlyFolders {
		end = "/"
	}
	return start + globPart().ReplaceAllStringFunc(strings.TrimPrefix(glob, "/"), func(part string) string {
		switch {
		case part == "**/":
			return "(.*/)?"
		case part == "/**":
			return "/.+"
		case part[0] == '*':
			return "[^/]*"
		case part == "?":
			return "[^/]"
		case part[0] == '[' && len(part) > 1:
			return strings.Replace(part, "[!", "[^", 1)
		}
		return regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
	}) + end
}

// ignores reports whether the last rule that matches a path within the project leaves it out.
func (rules ignoreRules) ignores(path string) bool {
	for _, rule := range slices.Backward(rules) {
		if rule.paths.MatchString(filepath.ToSlash(path)) {
			return !rule.negated
		}
	}
	return false
}
