package dbt

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/schema"
)

// pattern compiles an expression on first use, which keeps it out of start-up.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	referenceCall = pattern(`^(?:\{\{)?\s*(ref|source)\(\s*['"]([^'"]+)['"]\s*(?:,\s*['"]([^'"]+)['"]\s*)?(?:,\s*(?:v|version)\s*=\s*['"]?([\w.]+)['"]?\s*)?\)\s*(?:\}\})?$`)
	jinjaComment  = pattern(`(?s)\{#.*?#\}`)
	configCall    = pattern(`(?s)\{\{-?\s*config\s*\((.*?)\)\s*-?\}\}`)
	configSetting = pattern(`\b(alias|schema|enabled)\s*=\s*(?:['"]([^'"]*)['"]|(\w+))\s*(?:,|$)`)
)

// reference is a call of ref() or source(). Its function is empty for any other text.
type reference struct{ function, first, second, version string }

func parseReference(text string) reference {
	parts := referenceCall().FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return reference{}
	}
	return reference{parts[1], parts[2], parts[3], parts[4]}
}

// model returns the dbt model that a ref() names, after the package if there is one.
func (r reference) model() string {
	if r.function != "ref" {
		return ""
	}
	return strings.ToLower(cmp.Or(r.second, r.first))
}

// readRelation returns the table behind model or node_relation, and dbt's custom schema for it.
func (l *loader) readRelation(f *fields) (table schema.Name, customSchema string) {
	n := f.need("model", "node_relation")
	if n == nil {
		return table, ""
	}
	if n.key == "node_relation" {
		relation := f.open(n, "node_relation")
		relation.accept("database", "relation_name")
		defer relation.done()
		return schema.Name{Schema: f.text(relation.get("schema_name")), Table: f.text(relation.need("alias"))}, ""
	}
	switch r := parseReference(f.text(n)); {
	case r.function == "ref":
		return l.modelTable(r.model(), r.version)
	case r.function == "source" && r.second != "":
		return l.sourceTable(r.first, r.second), ""
	}
	f.problems.Addf(n.at, "%s has the model %s; write ref('name') or source('name', 'table')", f.what, quote(n.text))
	return table, ""
}

// modelTable returns the table that dbt builds for a model. Its schema depends on the profile.
func (l *loader) modelTable(name, version string) (table schema.Name, customSchema string) {
	entry := l.models[name]
	versions := entry.find("versions").items()
	if version == "" {
		version = cmp.Or(entry.find("latest_version").String(), highestVersion(versions))
	}
	table.Table = name
	alias := l.modelSetting(name, "alias")
	if version != "" {
		table.Table += "_v" + strings.ReplaceAll(version, ".", "_")
		alias = cmp.Or(l.modelSetting(table.Table, "alias"), alias)
	}
	for _, v := range versions {
		if v.find("v").String() == version {
			alias = cmp.Or(v.find("config", "alias").String(), alias)
		}
	}
	table.Table = cmp.Or(alias, table.Table)
	return table, l.modelSetting(name, "schema")
}

func highestVersion(versions []*node) string {
	highest, text := 0.0, ""
	for _, v := range versions {
		if number, _ := strconv.ParseFloat(v.find("v").String(), 64); number >= highest {
			highest, text = number, v.find("v").String()
		}
	}
	return text
}

func (l *loader) sourceTable(source, table string) schema.Name {
	entry := l.dbtSources[strings.ToLower(source)]
	for _, n := range entry.find("tables").items() {
		if strings.EqualFold(nameOf(n), table) {
			table = cmp.Or(n.find("identifier").String(), table)
			break
		}
	}
	schemaName := cmp.Or(entry.find("schema").String(), source)
	if strings.Contains(schemaName, "{{") {
		schemaName = "" // only dbt can work it out, so the table's name has to be enough
	}
	return schema.Name{Schema: schemaName, Table: table}
}

func (l *loader) modelDisabled(name string) bool {
	return name != "" && strings.EqualFold(l.modelSetting(name, "enabled"), "false")
}

// modelSetting returns a model's configuration as dbt ranks it: from its SQL, its YAML, or the project file.
func (l *loader) modelSetting(name, key string) string {
	if value := l.sqlSettings(name)[key]; value != "" {
		return value
	}
	file, entry := l.sql[name], l.models[name]
	if file == "" && entry != nil {
		file = entry.at.File
	}
	return cmp.Or(entry.find("config", key), l.inherited("models", file, name, key)).String()
}

// sqlSettings returns the plain values in the config() call of a model's SQL.
func (l *loader) sqlSettings(name string) map[string]string {
	settings, known := l.configs[name]
	if known || l.sql[name] == "" {
		return settings
	}
	text, err := plaintext.ReadFile(l.sql[name], largestFile)
	l.problems.Add(problem.Place{}, err)
	settings = map[string]string{}
	for _, call := range configCall().FindAllStringSubmatch(jinjaComment().ReplaceAllString(string(text), ""), -1) {
		for _, setting := range configSetting().FindAllStringSubmatch(call[1], -1) {
			settings[setting[1]] = setting[2] + setting[3]
		}
	}
	l.configs[name] = settings
	return settings
}

// setting returns a definition's own configuration, or else what the project file gives it.
func (l *loader) setting(section string, n *node, name, key string) *node {
	return cmp.Or(n.find(key), n.find("config", key), l.inherited(section, n.at.File, name, key))
}

// inherited returns the innermost value that a section of dbt_project.yml sets for a name in a file.
func (l *loader) inherited(section, file, name, key string) *node {
	level := l.project.find(section)
	if level == nil {
		return nil
	}
	steps := []string{l.project.find("name").String()}
	for _, root := range l.roots {
		if inside, err := filepath.Rel(root, filepath.Dir(file)); err == nil && filepath.IsLocal(inside) && inside != "." {
			steps = append(steps, strings.Split(filepath.ToSlash(inside), "/")...)
			break
		}
	}
	var value *node
	for _, step := range append(steps, name, "") {
		if own := cmp.Or(level.find("+"+key), level.find(key)); own.is(scalar) {
			value = own
		}
		level = level.find(step)
	}
	return value
}
