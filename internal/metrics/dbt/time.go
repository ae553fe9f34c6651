package dbt

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/schema"
)

const (
	// conventionalSpine is the model that dbt takes for a daily spine when none is declared.
	conventionalSpine = "metricflow_time_spine"
	maxWindow         = 100_000
)

// grain reads a standard grain, or returns 0 for nil.
func (r *report) grain(n *node) calendar.Grain { return r.unit(n, r.word(n), nil).Grain }

// unit reads a word of n as one standard or custom grain, in the singular or the plural.
func (r *report) unit(n *node, word string, custom map[string]*model.Spine) calendar.Span {
	if word == "" {
		return calendar.Span{}
	}
	if grain := calendar.ParseGrain(word); grain != 0 {
		return calendar.Span{Count: 1, Grain: grain}
	}
	for _, name := range []string{word, strings.TrimSuffix(word, "s")} {
		if custom[name] != nil {
			return calendar.Span{Count: 1, Custom: name}
		}
	}
	grains := slices.AppendSeq(slices.Clone(calendar.GrainNames), maps.Keys(custom))
	r.problems.Addf(n.place(), "%s cannot use the grain %s; %s", keyOf(n), quote(word), problem.Suggest(word, grains))
	return calendar.Span{}
}

// span reads "7 days", or a manifest's count and granularity.
func (r *report) span(n *node, custom map[string]*model.Spine) calendar.Span {
	if n == nil {
		return calendar.Span{}
	}
	text := n.text
	if n.is(mapping) {
		f := r.open(n, n.key)
		text = r.text(f.get("count")) + " " + r.text(f.get("granularity"))
		f.done()
	}
	if words := strings.Fields(strings.ToLower(text)); len(words) == 2 {
		if count, err := strconv.Atoi(words[0]); err == nil && count >= 1 && count <= maxWindow {
			return r.unit(n, words[1], custom).Times(count)
		}
	}
	r.problems.Addf(n.place(), `%s cannot be %s; write a count from 1 to %d and a grain, such as "7 days"`, n.key,
		quote(text), maxWindow)
	return calendar.Span{}
}

// readConfiguration reads the time spines of standalone YAML or of a manifest.
func (l *loader) readConfiguration(n *node) {
	f := l.open(n, "project_configuration")
	defer f.done()
	f.accept("metadata", "dsi_package_version")
	for _, n := range f.get("time_spines").items() {
		spine := l.open(n, "a time spine")
		table, _ := l.readRelation(spine)
		column := l.open(spine.need("primary_column"), "primary_column")
		if column.entries != nil {
			l.addSpine(spine, &model.Spine{Table: table, Column: l.text(column.need("name")),
				Grain: l.grain(column.need("time_granularity"))})
			column.done()
		}
	}
	for _, n := range f.get("time_spine_table_configurations").items() {
		spine := l.open(n, "a time spine")
		table := schema.ParseName(l.text(spine.need("location")))
		l.addSpine(spine, &model.Spine{Table: table, Column: l.text(spine.need("column_name")),
			Grain: l.grain(spine.need("grain"))})
	}
}

// readModelSpine reads a dbt model that has the key time_spine.
func (l *loader) readModelSpine(n *node) {
	f := l.open(n.find("time_spine"), "the time spine "+nameOf(n))
	s := &model.Spine{Column: l.text(f.need("standard_granularity_column"))}
	s.Table, s.Schemas = l.modelTable(f, nameOf(n), "")
	var grain *node
	for _, column := range n.find("columns").items() {
		if strings.EqualFold(nameOf(column), s.Column) {
			grain = column.find("granularity")
		}
	}
	s.Grain = l.grain(grain)
	if grain.blank() && s.Column != "" {
		l.problems.Addf(f.at, "%s has no grain; list %s under columns, with granularity: day or another", f.what,
			s.Column)
	}
	l.addSpine(f, s)
}

// addSpine reads a spine's custom grains, and keeps it. The old and new keys may both declare one table.
func (l *loader) addSpine(f *fields, s *model.Spine) {
	defer f.done()
	s.At, s.Custom = f.at, map[string]string{}
	same := func(other *model.Spine) bool {
		return other.Table.Matches(s.Table) && strings.EqualFold(other.Column, s.Column) && other.Grain == s.Grain
	}
	if i := slices.IndexFunc(l.spines, same); i >= 0 {
		s = l.spines[i]
	} else {
		l.spines = append(l.spines, s)
	}
	for _, n := range f.get("custom_granularities").items() {
		custom := f.openOr(n, "a custom granularity", "name")
		name := l.name(custom.need("name"))
		if other := l.customGrains[name]; calendar.ParseGrain(name) != 0 || other != nil && other != s {
			l.problems.Addf(n.place(), "there is already a grain called %s; choose another name", name)
		}
		s.Custom[name] = cmp.Or(l.text(custom.get("column_name")), name)
		l.customGrains[name] = s
		custom.done()
	}
}

func (l *loader) resolveSpines() {
	exists := l.resources[conventionalSpine].path != "" || l.models[conventionalSpine] != nil
	hasDaily := slices.ContainsFunc(l.spines, func(s *model.Spine) bool { return s.Grain <= calendar.Day })
	if exists && !hasDaily && !l.excludes(conventionalSpine) && !l.modelDisabled(conventionalSpine) {
		s := &model.Spine{At: problem.Place{File: l.resources[conventionalSpine].path, Line: 1}, Column: "date_day",
			Grain: calendar.Day}
		if entry := l.models[conventionalSpine]; entry != nil {
			s.At = entry.place()
		}
		s.Table, s.Schemas = l.modelTable(&fields{report: &l.report, at: s.At}, conventionalSpine, "")
		l.spines = append(l.spines, s)
	}
	slices.SortStableFunc(l.spines, func(a, b *model.Spine) int { return cmp.Compare(a.Table.String(), b.Table.String()) })
}
