package scaffold

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"cairn/internal/metrics/model"
)

// quote writes a string as both TOML and YAML read it.
func quote(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case unicode.IsPrint(r):
			quoted.WriteRune(r)
		default:
			fmt.Fprintf(&quoted, `\U%08X`, r)
		}
	}
	return `"` + quoted.String() + `"`
}

func quoteAll[T any](items []T) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = quote(fmt.Sprint(item))
	}
	if len(quoted) > 4 {
		return "[\n  " + strings.Join(quoted, ",\n  ") + ",\n]"
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// scalar writes a YAML string, in quotes only where it needs them.
func scalar(text string) string {
	plain := text != "" && text[0] >= 'A' && !slices.Contains([]string{"null", "true", "false"}, strings.ToLower(text)) && !strings.HasSuffix(text, " ")
	if plain && !strings.ContainsFunc(text, func(r rune) bool {
		return !strings.ContainsRune("_ .", r) && !unicode.In(r, unicode.Letter, unicode.Digit)
	}) {
		return text
	}
	return quote(text)
}

// lines gathers a file's text.
type lines struct{ strings.Builder }

func (l *lines) addf(format string, args ...any) { fmt.Fprintf(l, format+"\n", args...) }

// set writes a TOML key, unless its value is empty.
func (l *lines) set(key, value string) {
	if value != "" {
		l.addf("%s = %s", key, quote(value))
	}
}

func (d *draft) configText() string {
	var l lines
	reading := func() {
		r := d.options.Reading
		l.set("encoding", r.Encoding)
		l.set("date_order", r.DateOrder)
		l.set("decimal_mark", r.DecimalMark)
		l.set("sheet", r.Sheet)
		if r.TextColumns != nil {
			l.addf("text_columns = %s", quoteAll(r.TextColumns))
		}
	}
	l.addf("# Paths are relative to this file. After a change, run: cairn check")
	l.set("name", filepath.Base(d.dir))
	if d.models != "" {
		l.addf("\n[warehouse]")
		switch {
		case d.url != "":
			l.addf("engine = \"postgres\"\nurl = %s  # the password comes from PGPASSWORD or ~/.pgpass", quote(d.url))
		case d.database != "":
			l.set("path", d.relative(d.database))
		default:
			l.addf("files = %s  # each file is a table; only those in roles.toml or a model are read", quote(d.relative(d.files)))
			reading()
		}
		if d.loadedAt != nil {
			l.addf("loaded_at = %s  # tells how fresh an answer is", quoteAll(d.loadedAt))
		}
		l.addf("\n[metrics]")
		l.set("models", d.relative(d.models))
		l.addf(`week_start = "monday"
time_zone = "UTC"  # in which timestamps with an offset fall into days
context = ""  # house rules for the assistant, such as "Revenue means net revenue."`)
	}
	if d.products != "" {
		l.addf("\n[catalog]")
		l.set("products", d.relative(d.products))
		reading()
		l.addf(`# currency = "EUR"  # of prices whose row names none`)
	}
	return l.String()
}

func (d *draft) rolesText() string {
	var l lines
	l.addf("# Who may see what. Whatever is not granted here is denied.\n\n[roles.analyst]")
	if d.granted != nil {
		l.addf("description = \"Sees every row and column of these tables.\"\ntables = %s", quoteAll(d.granted))
	}
	if d.products != "" {
		l.addf(`# catalog = ["public", "internal"]  # would add the products that are not published`)
	}
	if len(d.personal) > 0 {
		l.addf("\n# These columns look personal. To hide their values from this role, uncomment:\n# [roles.analyst.mask]")
	}
	for _, name := range d.granted {
		if columns := d.personal[name]; columns != nil {
			l.addf("# %s = %s", quote(name.String()), strings.ReplaceAll(quoteAll(columns), "\n", "\n# "))
		}
	}
	l.addf("\n# A caller who names no role gets this one.\n[roles.public]")
	if d.products != "" {
		l.set("description", "Sees the public products, and no table.")
	} else {
		l.set("description", "Sees no table.")
	}
	l.addf("tables = []")
	return l.String()
}

func (m *semanticModel) text() string {
	var l lines
	l.addf("# A first guess, in dbt's format. The assistant chooses by names and descriptions, so make them yours.")
	l.addf("semantic_models:\n  - name: %s", scalar(m.id))
	l.addf("    node_relation: { schema_name: %s, alias: %s }", scalar(m.name.Schema), scalar(m.name.Table))
	if m.time != "" {
		l.addf("    defaults: { agg_time_dimension: %s }  # the date behind metric_time", scalar(m.time))
	}
	if m.key == nil {
		l.addf("    primary_entity: %s  # no column identifies a row", scalar(m.entity))
	}
	section := func(heading string, elements []element) {
		if elements != nil {
			l.addf("\n    %s", heading)
		}
		for _, e := range elements {
			fields := fmt.Sprintf("name: %s, type: %s", scalar(e.name), e.kind)
			if e.column.sql() != e.name {
				fields += ", expr: " + scalar(e.column.sql())
			}
			if e.kind == string(model.Time) {
				fields += ", type_params: { time_granularity: day }"
			}
			l.addf("      - { %s }", fields)
		}
	}
	section("entities:  # tables join where they share one", m.entities)
	section(fmt.Sprintf("dimensions:  # to group and filter by, as %s__NAME", m.entity), m.dimensions)
	l.addf("\n    measures:")
	for _, e := range m.measures {
		expr := "1"
		if e.column != nil {
			expr = e.column.sql()
		}
		l.addf("      - { name: %s, agg: %s, expr: %s }", scalar(e.name), e.kind, scalar(expr))
	}
	l.addf("\nmetrics:")
	for _, e := range m.measures {
		l.addf("  - name: %s\n    label: %s\n    description: %s\n    type: simple\n    type_params: { measure: %[1]s }",
			scalar(e.name), scalar(label(e.name)), scalar(e.description))
		if e.guard != "" {
			l.addf(`    hidden: true
  - name: %s
    label: %s
    description: %s
    type: derived
    type_params:
      expr: CASE WHEN currencies = 1 THEN amount END
      metrics: [{ name: %s, alias: amount }, { name: %s, alias: currencies }]
    config: { meta: { caveat: "It is empty where currencies would be mixed; group or filter by currency." } }`,
				scalar(e.guard), scalar(label(e.guard)), scalar(e.description), scalar(e.name), scalar(m.currencies))
		}
	}
	return l.String()
}
