package dbt

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
)

var (
	jinjaExpression = pattern(`(?s)\{\{-?\s*(.*?)\s*-?\}\}`)
	jinjaLookup     = pattern(`^(env_var|var)\(\s*['"]([^'"]+)['"]\s*` +
		`(,\s*(?:default\s*=\s*)?(?:'([^']*)'|"([^"]*)"|(\d+))\s*)?\)$`)
	jinjaFilter = pattern(`(?s)^(.*?)\s*\|\s*(\w+)$`)

	errJinja = errors.New("it uses Jinja that only dbt can evaluate")
)

// template evaluates the Jinja that names are commonly made of: env_var(), var() and the target's
// settings, with simple filters. The zero template knows only env_var().
type template struct {
	project *node
	target  *Target
}

func isTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%")
}

// render replaces each {{ expression }}. Its error never quotes the text, which may be a secret.
func (t template) render(text string) (result string, err error) {
	if !isTemplate(text) {
		return text, nil
	}
	if strings.Contains(text, "{%") {
		return "", errJinja
	}
	result = jinjaExpression().ReplaceAllStringFunc(text, func(call string) string {
		value, failure := t.evaluate(jinjaExpression().FindStringSubmatch(call)[1])
		err = cmp.Or(err, failure)
		return value
	})
	if err == nil && isTemplate(result) {
		err = errJinja
	}
	return result, err
}

func (t template) evaluate(expression string) (string, error) {
	if parts := jinjaFilter().FindStringSubmatch(expression); parts != nil {
		value, err := t.evaluate(parts[1])
		switch parts[2] {
		case "lower":
			return strings.ToLower(value), err
		case "upper":
			return strings.ToUpper(value), err
		case "trim":
			return strings.TrimSpace(value), err
		case "int", "string", "as_number", "as_text", "as_bool", "as_native":
			return value, err
		}
		return "", errJinja
	}
	if parts := jinjaLookup().FindStringSubmatch(expression); parts != nil {
		return t.lookup(parts[1], parts[2], parts[4]+parts[5]+parts[6], parts[3] != "")
	}
	switch {
	case t.target != nil && expression == "target.name":
		return t.target.Name, nil
	case t.target != nil && expression == "target.schema":
		return t.target.Schema()
	}
	return "", errJinja
}

func (t template) lookup(function, name, fallback string, hasFallback bool) (string, error) {
	value, isSet := os.LookupEnv(name)
	if function == "var" {
		vars := t.project.find("vars")
		n := cmp.Or(vars.find(t.project.find("name").String(), name), vars.find(name))
		value, isSet = n.String(), n.is(scalar)
	}
	switch {
	case isSet:
		return value, nil
	case hasFallback:
		return fallback, nil
	case function == "var":
		return "", fmt.Errorf("%s has no var %s", projectFile, name)
	}
	return "", fmt.Errorf("the environment variable %s is not set", name)
}
