package dbt

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"cairn/internal/metrics/model"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/schema"
)

// pattern compiles an expression on first use, which keeps it out of start-up.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	referenceCall = pattern(`^(?:\{\{)?\s*(ref|source)\(\s*['"]([^'"]+)['"]\s*(?:,\s*['"]([^'"]+)['"]\s*)?` +
		`(?:,\s*(?:v|version)\s*=\s*['"]?([\w.]+)['"]?\s*)?\)\s*(?:\}\})?$`)
	namingMacro = pattern(`(?s)\{%-?\s*macro\s+(?:\w+__)?generate_(schema|alias)_name\s*\(.*?%\}(.*?)\{%-?\s*endmacro`)
	// forEnvironment is the body of a macro that only chooses dbt's other built-in rule.
	forEnvironment = pattern(`^\s*\{\{-?\s*generate_schema_name_for_env\([\w\s,=]*\)\s*-?\}\}\s*$`)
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

// naming is how a project names its tables.
type naming struct {
	// target is nil where there is no profile, or where targetErr says why it cannot be read.
	target    *Target
	targetErr error
	// ownSchemas and ownAliases are set where the project's macros replace dbt's rules.
	ownSchemas, ownAliases bool
	// forEnvironment is set where a custom schema holds only in the target prod, and there stands alone.
	forEnvironment bool
}

func (l *loader) readNaming() (n naming) {
	if l.project == nil {
		return n
	}
	n.target, n.targetErr = readTarget(l.dir, l.project)
	for _, file := range l.macros {
		text, err := plaintext.ReadFile(file, maxFileBytes)
		l.problems.Add(problem.Place{}, err)
		if !strings.Contains(string(text), "generate_") {
			continue
		}
		for _, macro := range namingMacro().FindAllStringSubmatch(jinjaComment().ReplaceAllString(string(text), ""),
			-1) {
			switch {
			case macro[1] == "alias":
				n.ownAliases = true
			case forEnvironment().MatchString(macro[2]):
				n.forEnvironment = true
			default:
				n.ownSchemas = true
			}
		}
	}
	return n
}

// readRelation returns the table behind model or node_relation.
func (l *loader) readRelation(f *fields) (schema.Name, model.SchemaRule) {
	n := f.need("model", "node_relation")
	if n == nil {
		return schema.Name{}, model.SchemaRule{}
	}
	if n.key == "node_relation" {
		relation := f.open(n, "node_relation")
		relation.accept("database", "relation_name")
		defer relation.done()
		table := schema.Name{Schema: f.text(relation.get("schema_name")), Table: f.text(relation.need("alias"))}
		return table, model.SchemaRule{}
	}
	switch r := parseReference(f.text(n)); {
	case r.function == "ref":
		return l.modelTable(f, r.model(), r.version)
	case r.function == "source" && r.second != "":
		return l.sourceTable(r.first, r.second), model.SchemaRule{}
	}
	f.problems.Addf(n.place(), "%s has the model %s; write ref('name') or source('name', 'table')", f.what,
		quote(n.text))
	return schema.Name{}, model.SchemaRule{}
}

// modelTable returns the table that dbt builds for a model. The profile and dbt's own rules come before
// the manifest, which any developer's run rewrites. Where neither tells, the table has a rule and no schema.
func (l *loader) modelTable(f *fields, name, version string) (schema.Name, model.SchemaRule) {
	n := l.naming()
	key, setting := l.modelSettings(name, version)
	jinja := template{l.project, n.target}
	alias, aliasErr := jinja.render(cmp.Or(setting("alias"), key))
	custom, customErr := jinja.render(setting("schema"))
	fixed, fixedErr := jinja.render(setting("target_schema"))
	base, baseErr := "", n.targetErr
	if n.target != nil {
		base, baseErr = n.target.Schema()
	}
	err := cmp.Or(baseErr, aliasErr, customErr, fixedErr)
	inPackage := l.hasPackages && l.resources[key].path == "" && l.resources[name].path == "" && l.models[name] == nil

	table := schema.Name{Schema: fixed, Table: alias}
	if fixed == "" && base != "" && !inPackage {
		table.Schema = n.schemaOf(base, custom)
	}
	if err == nil && table.Schema != "" && !n.ownSchemas && !n.ownAliases {
		return table, model.SchemaRule{}
	}
	if built := cmp.Or(l.built().byReference[key], l.built().byAlias[strings.ToLower(alias)]); built.Table != "" {
		return built, model.SchemaRule{}
	}
	var rule model.SchemaRule
	switch {
	case err != nil:
		f.problems.Addf(f.at, "the table of the dbt model %s is not known: %v; mend that, or run dbt parse", name, err)
	case table.Schema != "":
	case inPackage && base != "":
		rule.Allowed = []string{base, base + "_*"}
	case custom != "":
		rule.Allowed = []string{custom, cmp.Or(base, "*") + "_" + custom}
	default:
		rule.Denied = l.sourceSchemas(alias)
	}
	return table, rule
}

// schemaOf returns the schema of a model with a custom schema or none, or "" where only the project's macro knows.
func (n naming) schemaOf(base, custom string) string {
	switch custom = strings.TrimSpace(custom); {
	case custom == "", n.forEnvironment && n.target.Name != "prod":
		return base
	case n.forEnvironment:
		return custom
	case n.ownSchemas:
		return ""
	}
	return base + "_" + custom
}

// modelSettings returns the name of a model with its version, as in orders_v2, and its configuration.
func (l *loader) modelSettings(name, version string) (key string, setting func(string) string) {
	entry := l.models[name]
	versions := entry.find("versions").items()
	version = cmp.Or(version, entry.find("latest_version").String(), highestVersion(versions))
	if version == "" {
		return name, func(key string) string { return l.modelSetting(name, key) }
	}
	var own *node
	for _, v := range versions {
		if v.find("v").String() == version {
			own = v
		}
	}
	file := strings.ToLower(cmp.Or(own.find("defined_in").String(), versioned(name, version)))
	return versioned(name, version), func(key string) string {
		return cmp.Or(l.codeSettings(file)[key], own.find("config", key).String(), entry.find("config", key).String(),
			l.modelSetting(name, key), l.modelSetting(file, key))
	}
}

func versioned(name, version string) string {
	return name + "_v" + strings.ReplaceAll(version, ".", "_")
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

// sourceTable returns the table of a source. It has no schema where only dbt can work that out, and has not.
func (l *loader) sourceTable(source, table string) schema.Name {
	entry, identifier := l.dbtSources[strings.ToLower(source)], table
	for _, n := range entry.find("tables").items() {
		if strings.EqualFold(nameOf(n), table) {
			identifier = cmp.Or(n.find("identifier").String(), table)
			break
		}
	}
	jinja := template{l.project, l.naming().target}
	schemaName, schemaErr := jinja.render(cmp.Or(entry.find("schema").String(), source))
	identifier, tableErr := jinja.render(identifier)
	if schemaErr != nil || tableErr != nil {
		return cmp.Or(l.built().byReference[strings.ToLower(source+"."+table)],
			schema.Name{Table: cmp.Or(identifier, table)})
	}
	return schema.Name{Schema: schemaName, Table: identifier}
}

// sourceSchemas lists the schemas in which a table of this name is one of dbt's sources, and so no model.
func (l *loader) sourceSchemas(table string) []string {
	if l.sourcesNamed == nil {
		l.sourcesNamed = map[string][]string{}
		for source, entry := range l.dbtSources {
			for _, n := range entry.find("tables").items() {
				name := l.sourceTable(source, nameOf(n))
				key := strings.ToLower(name.Table)
				l.sourcesNamed[key] = append(l.sourcesNamed[key], name.Schema)
			}
		}
	}
	return l.sourcesNamed[strings.ToLower(table)]
}
