package dbt

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/problem"
)

const soundSource = `
semantic_models:
  - name: s
    model: ref('t')
    defaults: {agg_time_dimension: day}
    entities: [{name: e, type: primary}]
    dimensions: [{name: day, type: time, type_params: {time_granularity: day}}, {name: kind, type: categorical}]
    measures: [{name: amount, agg: sum, create_metric: true}]
`

// Each line with a comment has one problem, which says what the comment does, and no other line has any.
const faults = `
metrcs: [] # did you mean metric
metrics:
  - {name: a, filtr: x, type_params: {measure: amount}} # cannot have the key "filtr"; did you mean filter?
  - {name: b, type_params: {measure: amont}} # unknown measure "amont"; did you mean amount?
  - {name: b, type_params: {measure: amount}} # also defined at
  - {name: c, type: derived, expr: d, input_metrics: [d]}
  - {name: d, type: derived, expr: c, input_metrics: [c]} # c -> d -> c
  - {name: e, type: cumulative, input_metric: amount, window: seven days} # such as "7 days"
  - {name: f, type: cumulative, input_metric: amount, window: -1 days} # a count from 1
  - {name: g, type: cumulative, input_metric: amount, window: 1 day, grain_to_date: month} # keep one
  - {name: h, type: cumulative, input_metric: c} # name a simple one
  - {name: i, type: derived, expr: x, input_metrics: [{name: amount, offset_window: 1 term}]} # cannot use the grain "term"
  - {name: j, type: derived, expr: x, input_metrics: [amount, amount]} # give one an alias
  - {name: k, type: ratio, numerator: amount} # has no denominator
  - {name: l, type: ratio, numerator: amount, denominator: amount, fill_nulls_with: 0} # cannot have the key "fill_nulls_with"
  - {name: m, type_params: {measure: amount, window: 7 days}} # cannot have the key "window"
  - {name: n, type_params: {measure: amount, expr: amount * 2}} # move the expr
  - {name: o, type_params: {measure: {name: amount, fill_nulls_with: "0); --"}}} # write a number
  - {name: p, semantic_model: s, agg: percentile, percentile: 95} # a fraction
  - {name: q, semantic_model: s, agg: sum, percentile: 0.5} # cannot have the key "percentile"
  - {name: r, semantic_model: s, agg: sum, agg_time_dimension: kind} # kind is categorical
  - {name: s, semantic_model: s, agg: sum, filter: x, filter: y} # keep one
  - {name: t, semantic_model: s, agg: sum, filter: {x: y}} # a single value
  - {name: u, agg: sum} # does not say what it aggregates
  - {name: v, type: simpel, anything: 1} # did you mean simple?
  - {name: w__x, semantic_model: s, agg: sum} # cannot be a name
  - {name: y, type: conversion, base_metric: amount, conversion_metric: amount, entity: who} # has no entity "who"
  - {name: z, semantic_model: s, agg: sum, config: {enabled: maybe}} # true or false
  - {type: simple} # has no name
semantic_models:
  - {name: s1, model: orders} # write ref('name')
  - {name: s2, model: ref('t'), dimensions: [{name: x, type: categorical}]} # no entity to name them by
  - {name: s3, model: ref('t'), primary_entity: e, dimensions: [{name: x, type: time}]} # no granularity
  - {name: s4, model: ref('t'), entities: [{name: x, type: foreign}, {name: X, type: foreign}]} # also has a x
  - {name: s5, model: ref('t'), primary_entity: e, dimensions: [{name: x, type: time, granularity: day, is_end: true}]} # validity window
models:
  - {name: m1, semantik_model: true} # did you mean semantic_model?
  - {name: m2, columns: [{name: x, entity: primary}]} # add semantic_model: true
  - {name: m3, semantic_model: true, columns: [{name: x, dimensions: time}]} # did you mean dimension?
  - {name: m4, time_spine: {standard_granularity_column: x}} # has no grain
saved_queries:
  - {name: q, query_params: {metrics: [amounts]}} # unknown metric
`

func TestEveryProblemInOneRun(t *testing.T) {
	_, err := Load(folder(t, map[string]string{"a.yml": soundSource, "faults.yml": faults}), nil)
	list, _ := err.(problem.List) //nolint:errorlint // Load returns the list itself
	found := map[int][]string{}
	for _, p := range list {
		if filepath.Base(p.Place.File) != "faults.yml" || p.Place.Line == 0 || !strings.Contains(p.Message, "; ") {
			t.Errorf("no place or no fix: %s", p)
		}
		found[p.Place.Line] = append(found[p.Place.Line], p.Message)
	}
	for i, line := range strings.Split(faults, "\n") {
		_, want, faulty := strings.Cut(line, " # ")
		if got := found[i+1]; faulty != (len(got) == 1) || faulty && !strings.Contains(got[0], want) {
			t.Errorf("%s\ngot %q", line, got)
		}
	}
}

func TestFilesThatCannotBeRead(t *testing.T) {
	bomb, doubling := "a0: &a0 [x, x]\n", soundSource+"metrics:\n  - {name: m0, type_params: {measure: amount}}\n"
	for i := 1; i < 60; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		doubling += fmt.Sprintf("  - {name: m%d, type: ratio, numerator: m%d, denominator: m%[2]d}\n", i, i-1)
	}
	for _, c := range []struct{ name, text, want string }{
		{"a.yml", bomb, "anchors add more than the limit"},
		{"a.yml", doubling, "more than the limit of 1000 metrics"},
		{"a.yml", "filter: {{ Dimension('a__b') }}", "put it in quotes"},
		{"a.yml", "filter: !is_test", "put it in quotes"},
		{"a.yml", "a: &a [*a]", "nest deeper"},
		{"a.yml", "a: 1\nb: c: d\n", "a.yml:2: not valid YAML"},
		{"a.yml", "a: 1\nb: \xff\n", "a.yml:2: is not UTF-8"},
		{"a.yml", "version: 2", "holds no semantic model"},
		{"a.json", "{\n\"metrics\": [\n", "a.json:2: not valid JSON"},
		{"a.json", strings.Repeat("[", 5000), "nest deeper"},
		{"a.json", `{"nodes": {}}`, "use the semantic_manifest.json"},
	} {
		_, err := Load(filepath.Join(folder(t, map[string]string{c.name: c.text}), c.name), nil)
		if !problem.Is(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, file := range []string{"standalone/gym.yaml", "legacy/models/gym.yml", "latest/models/gym.yml", "semantic_manifest.json"} {
		text, _ := os.ReadFile(filepath.Join("testdata", file))
		f.Add(text)
	}
	f.Add([]byte(soundSource + "---" + faults))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, parse := range []func(string, []byte) (*node, error){parseYAML, parseManifest} {
			documents, err := parse("f", text)
			if err != nil {
				continue
			}
			m, err := newLoader(&layout{}, nil).load("f", documents.items())
			if err != nil {
				continue
			}
			for _, metric := range m.Metrics {
				if metric.Name == "" || (metric.Measure == nil) == (metric.Inputs == nil) || metric.Funnel != nil && metric.Funnel.Converted == nil {
					t.Errorf("incomplete: %+v", metric)
				}
				for _, input := range metric.Inputs {
					if input.Metric == nil {
						t.Errorf("%s has a missing input", metric.Name)
					}
				}
			}
		}
	})
}
