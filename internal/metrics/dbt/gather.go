package dbt

import (
	"cmp"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
)

// gather files the definitions of every document by name, less those excluded or disabled.
func (l *loader) gather(documents []*node) {
	var models, sources, metrics, saved, configurations []*node
	for _, document := range documents {
		if !document.is(mapping) {
			continue
		}
		f := l.open(document, "a file")
		models = append(models, f.get("models").items()...)
		sources = append(sources, f.get("semantic_models", "semantic_model").items()...)
		metrics = append(metrics, f.get("metrics", "metric").items()...)
		saved = append(saved, f.get("saved_queries", "saved_query").items()...)
		configurations = append(configurations, f.get("project_configuration").items()...)
		f.doneShared()
		for _, section := range []string{"models", "seeds", "snapshots"} {
			for _, n := range document.find(section).items() {
				l.models[nameOf(n)], l.sections[nameOf(n)] = n, section
			}
		}
		for _, n := range document.find("sources").items() {
			l.dbtSources[nameOf(n)] = n
		}
	}
	for name := range l.resources {
		l.excludes(name)
	}
	for _, n := range models {
		l.gatherModel(n)
	}
	for _, n := range sources {
		l.gatherSource(n)
	}
	for _, n := range metrics {
		l.gatherMetric(n, "", false)
	}
	l.gatherProxies()
	for _, n := range saved {
		l.saved.add(l, &definition[*model.SavedQuery]{name: nameOf(n), node: n}, l.excludes(nameOf(n)) ||
			l.disabled("saved-queries", n))
	}
	for _, n := range configurations {
		l.readConfiguration(n)
	}
	l.resolveSpines()
}

// gatherModel takes what is semantic in one of dbt's own models.
func (l *loader) gatherModel(n *node) {
	name, semantic := nameOf(n), n.find("semantic_model")
	gone := l.excludes(name) || l.modelDisabled(name)
	if !gone && !n.find("time_spine").blank() {
		l.readModelSpine(n)
	}
	if semantic.blank() && !semantic.is(mapping) {
		if !gone {
			l.checkPlainModel(n)
		}
		for _, metric := range n.find("metrics").items() {
			l.gatherMetric(metric, "", true)
		}
		return
	}
	source := cmp.Or(nameOf(semantic), name)
	gone = l.excludes(source) || gone || isFalse(semantic) ||
		isFalse(l.setting("semantic-models", semantic, source, "enabled"))
	l.sources.add(l, &definition[*model.Source]{name: source, node: n}, gone)
	for _, metric := range n.find("metrics").items() {
		l.gatherMetric(metric, source, gone)
	}
}

// checkPlainModel refuses semantic keys on a model that has no semantic model to hold them.
func (l *loader) checkPlainModel(n *node) {
	f := l.open(n, "model "+nameOf(n))
	f.accept("semantic_model", "time_spine")
	orphans := []*node{f.get("metrics"), f.get("derived_semantics"), f.get("agg_time_dimension"),
		f.get("primary_entity")}
	for _, column := range n.find("columns").items() {
		orphans = append(orphans, column.find("entity"), column.find("dimension"))
	}
	if orphan := cmp.Or(orphans...); orphan != nil {
		l.problems.Addf(orphan.place(), "%s has %s but no semantic model; add semantic_model: true to it", f.what,
			orphan.key)
	}
	f.doneShared()
}

func (l *loader) gatherSource(n *node) {
	name, dbtModel := nameOf(n), parseReference(n.find("model").String()).model()
	gone := l.excludes(name, dbtModel, n.find("node_relation", "alias").String()) ||
		l.disabled("semantic-models", n) || l.modelDisabled(dbtModel)
	l.sources.add(l, &definition[*model.Source]{name: name, node: n}, gone)
	for _, measure := range n.find("measures").items() {
		l.measures.add(l, &definition[*model.Measure]{name: nameOf(measure), node: measure, owner: name}, gone)
		if wantsMetric(measure) && (l.excludes(nameOf(measure)) || gone) {
			l.metrics.gone[nameOf(measure)] = true
		}
	}
}

func (l *loader) gatherMetric(n *node, owner string, gone bool) {
	gone = l.excludes(nameOf(n)) || gone || l.disabled("metrics", n)
	l.metrics.add(l, &definition[*model.Metric]{name: nameOf(n), node: n, owner: owner}, gone)
}

// gatherProxies adds a metric for each measure with create_metric. One that the project writes
// out under the same name takes its place, as in a manifest, which holds both.
func (l *loader) gatherProxies() {
	for name, measure := range l.measures.live {
		if wantsMetric(measure.node) && l.metrics.live[name] == nil && !l.metrics.gone[name] {
			l.metrics.add(l, &definition[*model.Metric]{name: name, node: measure.node, proxy: true}, false)
		}
	}
}

func wantsMetric(measure *node) bool {
	return slices.Contains(trueWords, strings.ToLower(measure.find("create_metric").String()))
}

func (l *loader) disabled(section string, n *node) bool {
	return isFalse(l.setting(section, n, nameOf(n), "enabled"))
}
