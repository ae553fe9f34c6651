package scaffold

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"cairn/internal/config"
	"cairn/internal/metrics/model"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/table"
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
	if line := strings.Join(quoted, ", "); len(quoted) <= 4 || len(line) <= 70 {
		return "[" + line + "]"
	}
	return "[\n  " + strings.Join(quoted, ",\n  ") + ",\n]"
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

// list writes a TOML key, unless its list is empty, with a comment that says what it does.
func (l *lines) list(key string, values []string, comment string) {
	if len(values) > 0 {
		l.addf("%s = %s%s", key, quoteAll(values), strings.TrimSuffix("  # "+comment, "  # "))
	}
}

func (l *lines) reading(r config.Reading) {
	l.set("encoding", r.Encoding)
	l.set("date_order", r.DateOrder)
	l.set("decimal_mark", r.DecimalMark)
	l.set("sheet", r.Sheet)
	l.list("text_columns", r.TextColumns, "")
	l.list("skip_rows", r.SkipRows, "")
	l.list("keep_rows", r.KeepRows, "")
}

func (d *draft) configText() string {
	var l lines
	l.addf("# Paths are relative to this file. After a change, run: cairn check")
	l.set("name", filepath.Base(d.dir))
	if d.models != "" {
		d.writeWarehouse(&l)
	}
	d.writeCatalog(&l)
	return l.String()
}

func (d *draft) writeWarehouse(l *lines) {
	l.addf("\n[warehouse]")
	switch {
	case d.url != "":
		d.addServer(l)
	case d.database != "":
		l.set("path", d.relative(d.database))
	default:
		l.addf("files = %s  # only the tables in roles.toml or a model are read", quote(d.relative(d.files)))
		if d.existing != nil {
			l.reading(d.options.Reading)
		}
	}
	l.list("loaded_at", d.loadedAt, "tells how fresh an answer is")
	d.writeSections(l)
	l.addf("\n[metrics]")
	l.set("models", d.relative(d.models))
	l.addf(`week_start = "monday"
time_zone = "UTC"  # in which timestamps with an offset fall into days
context = ""  # house rules for the assistant, such as "Revenue means net revenue."`)
}

func (d *draft) writeCatalog(l *lines) {
	if d.products != "" {
		l.addf("\n[catalog]")
		l.set("products", d.relative(d.products))
		l.reading(d.options.Reading)
		l.addf(`# currency = "EUR"  # of prices whose row names none`)
	}
}

func (d *draft) writeSections(l *lines) {
	for _, p := range d.plans {
		if (p.old == nil || !p.old.isDeclared) && (p.parts == nil || d.needsSection(p)) {
			p.write(l)
		}
	}
}

func (p *plan) write(l *lines) {
	l.addf("\n[warehouse.tables.%s]", tomlKey(p.section()))
	comment := ""
	if strings.Contains(p.Files[0], table.PeriodMark) {
		comment = table.PeriodMark + " is any date or number, so the next download joins the table"
	}
	l.list("files", p.Files, comment)
	l.list("sheets", p.Sheets, "")
	if p.Part > 0 {
		l.addf("part = %d  # of the tables that stand one below another", p.Part)
	}
	l.reading(p.Reading)
	if p.summary != nil && len(p.summary.Totals) > 0 {
		l.addf("# Left out as totals: %s", problem.Few(p.totals(), 4))
		if p.KeepRows == nil {
			l.addf("keep_rows = []  # to count such a row, name one of its cells here")
		}
	}
	l.list("key", p.Key, "a record that several files hold counts once, from the newest")
	l.list("single_currency", p.SingleCurrency, "the model adds up all rows, so a second currency is refused")
	l.set("file_column", p.FileColumn)
	l.list("date_columns", p.DateColumns, "")
	if p.LocalTimes {
		l.addf("local_times = true  # a time with an offset stays on its own day")
	}
	l.set("heading_column", p.HeadingColumn)
	l.list("fill_down", p.FillDown, "an empty cell repeats the one above")
	if u := p.Unpivot; u != nil {
		l.addf("unpivot.period = %s  # each column that is named after one becomes rows", quote(u.Period))
		l.set("unpivot.value", u.Value)
		l.list("unpivot.keep", u.Keep, "the other columns are left out")
		if u.Year != 0 {
			l.addf("unpivot.year = %d", u.Year)
		}
	}
	if parent := p.Parent; parent != nil {
		l.addf("parent.table = %s  # has one row for each key", quote(parent.Table))
		l.set("parent.key", parent.Key)
		l.list("parent.amounts", parent.Amounts, "count once, and are not on the lines")
		l.list("parent.columns", parent.Columns, "are filled in on every line too")
	}
	if p.Lookups != nil {
		l.addf("lookups = [")
		for _, lookup := range p.Lookups {
			l.addf("  { from = %s, table = %s, key = %s, columns = %s },",
				quote(lookup.From), quote(lookup.Table), quote(lookup.Key), quoteAll(lookup.Columns))
		}
		l.addf("]")
	}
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

func (e element) text() string {
	fields := fmt.Sprintf("name: %s, type: %s", scalar(e.name), e.kind)
	if e.column.sql() != e.name {
		fields += ", expr: " + scalar(e.column.sql())
	}
	if e.kind == model.Time {
		fields += ", type_params: { time_granularity: " + cmp.Or(e.column.Grain, table.Day) + " }"
	}
	return "{ " + fields + " }"
}

func (m *semanticModel) text() string {
	var l lines
	l.addf("# A first guess, in dbt's format. The assistant chooses by names and descriptions, so make them yours.")
	for _, reason := range slices.Sorted(maps.Keys(m.omitted)) {
		l.addf("# Left out (%s): %s", reason, plaintext.Line(strings.Join(m.omitted[reason], ", ")))
	}
	l.addf("semantic_models:\n  - name: %s", scalar(m.id))
	l.addf("    node_relation: { schema_name: %s, alias: %s }", scalar(m.name.Schema), scalar(m.name.Table))
	if time := m.dimensionOf(m.time); time != "" {
		l.addf("    defaults: { agg_time_dimension: %s }  # the date behind metric_time", scalar(time))
	}
	if m.key == nil {
		l.addf("    primary_entity: %s  # no column identifies a row", scalar(m.entity))
	}
	section := func(heading string, elements []element) {
		if elements != nil {
			l.addf("\n    %s", heading)
		}
		for _, e := range elements {
			l.addf("      - %s", e.text())
		}
	}
	section("entities:  # tables join where they share one", m.entities)
	section(fmt.Sprintf("dimensions:  # to group and filter by, as %s__NAME", m.entity), m.dimensions)
	l.addf("\n    measures:")
	for _, e := range m.metrics {
		if e.numerator == nil {
			l.addf("      - { name: %s, agg: %s, expr: %s }", scalar(cmp.Or(e.mixed, e.name)), e.agg, scalar(e.expr))
		}
	}
	l.addf("\nmetrics:")
	for _, e := range m.metrics {
		e.write(&l)
	}
	return l.String()
}

func (e *metric) write(l *lines) {
	start := func(name string, kind model.MetricType) {
		l.addf("  - name: %s\n    label: %s\n    description: %s\n    type: %s", scalar(name), scalar(label(name)), scalar(e.description), kind)
	}
	derived := func(expr string, inputs ...string) {
		start(e.name, model.Derived)
		l.addf("    type_params:\n      expr: %s\n      metrics: [{ name: %s, alias: %s }, { name: %s, alias: %s }]",
			expr, scalar(inputs[0]), inputs[1], scalar(inputs[2]), inputs[3])
	}
	switch {
	case e.numerator != nil && e.scale == 1:
		start(e.name, model.Ratio)
		l.addf("    type_params: { numerator: %s, denominator: %s }", scalar(e.numerator.name), scalar(e.denominator.name))
		if e.isPercent {
			l.addf("    config: { meta: { format: percent } }")
		}
	case e.numerator != nil:
		derived(fmt.Sprint(e.scale, " * numerator / denominator"), e.numerator.name, "numerator", e.denominator.name, "denominator")
	default:
		start(cmp.Or(e.mixed, e.name), model.Simple)
		l.addf("    type_params: { measure: %s }", scalar(cmp.Or(e.mixed, e.name)))
	}
	if e.guard != nil {
		l.addf("    hidden: true")
		derived("CASE WHEN kinds <= 1 THEN amount END", e.mixed, "amount", e.guard.count.name, "kinds")
		caveat := fmt.Sprintf("It is empty where %s would be mixed; group or filter by %s.", e.guard.what, e.guard.column.id)
		l.addf("    config: { meta: { caveat: %s } }", quote(caveat))
	}
}
