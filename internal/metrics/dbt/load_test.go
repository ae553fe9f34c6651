package dbt

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"cairn/internal/metrics/model"
)

func folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func mustLoad(t testing.TB, path string, exclude ...string) *model.Model {
	t.Helper()
	m, err := Load(path, exclude)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func sqlOf(filters []model.Filter) (texts []string) {
	for _, f := range filters {
		texts = append(texts, f.SQL)
	}
	return texts
}

func measureText(m *model.Measure) string {
	text := fmt.Sprintf("%s(%s) of %s by %s where %v", m.Agg, m.Expr, m.Source.Table.Table, m.Time.Name, sqlOf(m.Filters))
	if m.Agg == model.Percentile {
		text += fmt.Sprintf(" at %v discrete=%v approximate=%v", m.Percentile, m.Discrete, m.Approximate)
	}
	if m.JoinToSpine || m.Fill != "" {
		text += fmt.Sprintf(" spine=%v fill=%s", m.JoinToSpine, m.Fill)
	}
	if rule := m.NonAdditive; rule != nil {
		text += fmt.Sprintf(" last=%v %s per %s", rule.Last, rule.Dimension.Name, rule.Per[0].Name)
	}
	return text
}

// outline words everything in a model that decides a number.
func outline(m *model.Model) (lines []string) {
	for _, s := range m.Sources {
		for _, e := range slices.Concat(s.Entities, s.Dimensions) {
			lines = append(lines, fmt.Sprint(s.Name, ".", e.Name, " ", e.Type, " ", strings.Trim(e.Expr, `"`), " ", e.Grain, " ", e.Partition))
		}
	}
	for _, s := range m.Spines {
		lines = append(lines, fmt.Sprint("spine ", s.Table.Table, ".", s.Column, " ", s.Grain, " ", s.Custom))
	}
	for _, metric := range m.Metrics {
		line := fmt.Sprint(metric.Name, " ", metric.Type, " ", metric.Grain, sqlOf(metric.Filters), " ", metric.Expr)
		if metric.Measure != nil {
			line += measureText(metric.Measure)
		}
		var inputs []string
		for _, in := range metric.Inputs {
			text := fmt.Sprintf(" (%s=%s %v", in.Alias, in.Metric.Name, sqlOf(in.Filters))
			if in.Offset.Count > 0 {
				text += " back " + in.Offset.String()
			}
			inputs = append(inputs, text+")")
		}
		line += strings.Join(inputs, "")
		if w := metric.Window; w != nil {
			line += fmt.Sprint(" over ", w.Span, " ", w.ToDate, w.PeriodAgg)
		}
		if f := metric.Funnel; f != nil {
			line += fmt.Sprint(" to ", measureText(f.Converted), " ", f.Entity, " ", f.Within, f.Rate, f.Constants)
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func TestEveryShapeGivesOneModel(t *testing.T) {
	want := []string{
		"visits.member foreign member  false",
		"visits.visit primary id  false",
		"visits.club categorical club  false",
		"visits.day time day day true",
		"spine days.day day map[term:term_name]",
		"growth derived [] visits - before (visits=visits []) (before=visits [] back 2 terms)",
		"long_stay simple month [] percentile(minutes) of visits by day where [a b] at 0.9 discrete=true approximate=false spine=true fill=0 last=true day per member",
		"returns conversion [] count(id) of visits by day where [] to count(id) of visits by day where [] member 1 month false [[club club]]",
		"share ratio [] (visits=visits [e]) (visits_denominator=visits [])",
		"visits simple [] count(id) of visits by day where []",
		"weekly cumulative [c] count(id) of visits by day where [d] over 7 days last",
	}
	for _, shape := range []string{"standalone", "standalone/gym.yaml", "legacy", "latest", "latest/dbt_project.yml", "semantic_manifest.json"} {
		if got := outline(mustLoad(t, filepath.Join("testdata", shape))); !slices.Equal(got, want) {
			t.Errorf("%s gave\n%s", shape, strings.Join(got, "\n"))
		}
	}
}

func source(name, table string) string {
	return fmt.Sprintf("  - {name: %s, model: %q}\n", name, table)
}

func TestADbtProjectNamesItsTables(t *testing.T) {
	dir := folder(t, map[string]string{
		"dbt_project.yml": "name: p\nmodel-paths: [src]\nmodels: {p: {marts: {+schema: marts}, old: {+enabled: false}}}\nsemantic-models: {p: {draft: {+enabled: false}}}",
		"src/all.yml": "semantic_models:\n" + source("a", "ref('plain')") + source("b", `ref("p", "renamed")`) + source("c", "{{ ref('in_sql') }}") +
			source("d", "source('crm', 'people')") + source("e", "ref('versioned')") + source("f", "ref('versioned', v=1)") + source("g", "ref('retired')") + `
models:
  - {name: renamed, config: {alias: other}}
  - {name: versioned, versions: [{v: 1, config: {alias: first}}, {v: 10}, {v: 2}]}
sources:
  - {name: crm, schema: raw, tables: [{name: people, identifier: tbl_people}]}`,
		"src/marts/in_sql.sql":          "{# {{ config(enabled=false) }} #}{{ config(materialized='table', alias = 'real') }} select 1",
		"src/old/retired.sql":           "select 1",
		"src/metricflow_time_spine.sql": "select 1",
		"src/draft/x.yml":               "semantic_models: [{name: unfinished}]",
		"src/.hidden/x.yml":             "{", "src/target/x.yml": "{", "src/dbt_packages/x.yml": "{", "models/x.yml": "{",
	})
	m := mustLoad(t, dir)
	var got []string
	for _, s := range m.Sources {
		got = append(got, s.Table.String()+"@"+strings.Join(s.Schemas.Allowed, ","))
	}
	if want := []string{"plain@", "other@", "real@marts,*_marts", "raw.tbl_people@", "versioned_v10@", "first@"}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if len(m.Spines) != 1 || m.Spines[0].Column != "date_day" {
		t.Errorf("the conventional spine is missing: %v", m.Spines)
	}
	watched, _ := Watched(dir)
	for name, want := range map[string]bool{"dbt_project.yml": true, "src/draft": true, "src/all.yml": true, "src/marts/in_sql.sql": true, "src/target": false} {
		if slices.Contains(watched, filepath.Join(dir, name)) != want {
			t.Errorf("%s: watched should be %v", name, want)
		}
	}
}

func TestAnchorsMetaAndWindowsText(t *testing.T) {
	text := `
shared: &money {agg: sum, expr: a, config: {meta: {format: Currency, currency: EUR, synonyms: [sales], caveat: Late., owner: {team: x}}}}
models:
  - name: t
    semantic_model: true
    primary_entity: row
    columns:
      - {name: Home Country, quote: true, description: '{{ doc("home") }}', meta: {synonyms: {NO: [Norway]}},
         dimension: {name: country, type: categorical, config: {meta: {value_synonyms: {GB: UK}}}}}
    metrics:
      - {<<: *money, name: total, expr: b, hidden: yes}
saved_queries:
  - {name: q, exports: [{name: x}], query_params: {metrics: [Total], group_by: [g], where: w, limit: 3}}
`
	m := mustLoad(t, folder(t, map[string]string{
		"a.yml": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "empty.yml": "", "docs.md": "{% docs home %}\nWhere they live.\n{% enddocs %}",
	}))
	total := m.Metrics[0]
	country := m.Sources[0].Dimensions[0]
	q := m.SavedQueries[0]
	got := []any{total.Measure.Expr, total.Private, total.At.Line, total.Meta, country.Expr, country.Description, country.ValueSynonyms, q.Metrics, q.Limit}
	want := []any{
		"b", true, 11, model.Meta{Format: "currency", Currency: "EUR", Caveat: "Late.", Synonyms: []string{"sales"}},
		`"Home Country"`, "Where they live.", map[string][]string{"NO": {"Norway"}, "GB": {"UK"}}, []string{"total"}, 3,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestExcludeDropsWhatDependsOnIt(t *testing.T) {
	dir := folder(t, map[string]string{"a.yml": `
semantic_models:
  - {name: good, model: ref('g'), measures: [{name: kept, agg: sum, create_metric: true}, {name: spare, agg: sum, create_metric: true}]}
  - {name: bad, model: ref('junk'), nonsense: 1, measures: [{name: lost, agg: nope}]}
metrics:
  - {name: on_bad, type_params: {measure: lost}}
  - {name: above, type: derived, expr: x, input_metrics: [kept, on_bad, missing]}
  - {name: broken, type: what}
  - {name: resting, type: what, config: {enabled: false}}
  - {name: on_resting, type: ratio, numerator: resting, denominator: kept}
saved_queries:
  - {name: q, query_params: {metrics: [above]}}
`})
	for _, name := range []string{"bad", "JUNK"} {
		if m := mustLoad(t, dir, name, "broken", "spare"); len(m.Sources) != 1 || len(m.Metrics) != 1 || m.Metrics[0].Name != "kept" || m.SavedQueries != nil {
			t.Errorf("without %s: %+v", name, m)
		}
	}
	if _, err := Load(dir, []string{"bad", "brokn"}); err == nil || !strings.Contains(err.Error(), `exclude names "brokn", which is no model, semantic model or metric here; did you mean broken?`) {
		t.Errorf("got %v", err)
	}
}
