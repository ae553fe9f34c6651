package dbt

import (
	"cmp"
	"path/filepath"
	"strings"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

var (
	jinjaComment  = pattern(`(?s)\{#.*?#\}`)
	configCall    = pattern(`(?s)\{\{-?\s*config\s*\((.*?)\)\s*-?\}\}|dbt\.config\(([^)]*)\)`)
	configSetting = pattern(`(?:^|[,{])\s*['"]?(alias|schema|target_schema|enabled)['"]?\s*[=:]\s*` +
		`(?:(?:'([^']*)'|"([^"]*)")\s*(?:[,}]|$)|((?:\([^()]*\)|[^,}])+))`)
)

func (l *loader) modelDisabled(name string) bool {
	if name == "" {
		return false
	}
	isIgnored := l.ignored[name] && l.resources[name].path == ""
	return isIgnored || strings.EqualFold(l.modelSetting(name, "enabled"), "false")
}

// modelSetting returns a model's configuration as dbt ranks it: from its code, its YAML, or the project file.
// A value that is computed comes as a template.
func (l *loader) modelSetting(name, key string) string {
	if value, ok := l.codeSettings(name)[key]; ok {
		return value
	}
	entry, r := l.models[name], l.resources[name]
	if r.path == "" && entry != nil {
		r = resource{l.sections[name], entry.place().File}
	}
	return cmp.Or(entry.find("config", key), l.inherited(cmp.Or(r.section, "models"), r.path, name, key)).String()
}

// codeSettings returns the values in the config() call of a model's SQL or Python.
func (l *loader) codeSettings(name string) map[string]string {
	settings, known := l.configs[name]
	r := l.resources[name]
	if known || r.path == "" || r.section == "seeds" {
		return settings
	}
	text, err := plaintext.ReadFile(r.path, maxFileBytes)
	l.problems.Add(problem.Place{}, err)
	settings = map[string]string{}
	for _, call := range configCall().FindAllStringSubmatch(jinjaComment().ReplaceAllString(string(text), ""), -1) {
		for rest := call[1] + call[2]; ; {
			setting := configSetting().FindStringSubmatch(rest)
			if setting == nil {
				break
			}
			_, rest, _ = strings.Cut(rest, setting[0]) // the comma that ends one setting also starts the next
			settings[setting[1]] = setting[2] + setting[3] + expressionText(setting[4])
		}
	}
	l.configs[name] = settings
	return settings
}

// expressionText writes a setting that is not a string as YAML would hold it.
func expressionText(expression string) string {
	switch expression = strings.TrimSpace(expression); strings.ToLower(expression) {
	case "", "none":
		return ""
	case "true", "false":
		return expression
	}
	return "{{ " + expression + " }}"
}

// setting returns a definition's own configuration, or else what the project file gives it.
func (l *loader) setting(section string, n *node, name, key string) *node {
	return cmp.Or(n.find(key), n.find("config", key), l.inherited(section, n.place().File, name, key))
}

// inherited returns the innermost value that a section of dbt_project.yml sets for a name in a file.
func (l *loader) inherited(section, file, name, key string) *node {
	level := l.project.find(section)
	if level == nil {
		return nil
	}
	steps := []string{l.project.find("name").String()}
	for _, root := range l.roots {
		if inside, err := filepath.Rel(root.path, filepath.Dir(file)); err == nil && filepath.IsLocal(inside) &&
			inside != "." {
			steps = append(steps, strings.Split(filepath.ToSlash(inside), "/")...)
			break
		}
	}
	var value *node
	for _, step := range append(steps, name, "") {
		if own := cmp.Or(level.find("+"+key), level.find(key)); own.is(scalar) || own.is(null) {
			value = own
		}
		level = level.find(step)
	}
	return value
}
