// Package dbt reads semantic models and metrics in any of dbt's formats: MetricFlow's standalone
// YAML, dbt's YAML before and since 1.12, and semantic_manifest.json.
//
// A dbt model is a table that dbt builds, and a semantic model says what one table's columns mean.
// A target is the entry of profiles.yml that gives the warehouse and schema to build in. A definition
// is anything with a name: a semantic model, measure, metric or saved query.
//
// Files become trees of nodes, definitions are gathered from the trees, and then each definition
// is read by one function, whichever format it came in.
package dbt

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"cairn/internal/frugal"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
)

// maxSuggestions bounds the search for near names, each of which reads every name in the project.
const maxSuggestions = 50

// loader holds one run of Load.
type loader struct {
	*layout
	report

	// excluded says of each name in exclude whether anything had it.
	excluded map[string]bool
	// names holds whatever exclude could have named.
	names map[string]bool
	// models and dbtSources are dbt's own entries, by name.
	models, dbtSources map[string]*node
	// sections says of each of the models whether it is listed under models, seeds or snapshots.
	sections map[string]string
	// sourcesNamed lists the schemas of dbt's sources, by table name.
	sourcesNamed map[string][]string
	// naming and built are read when a table is first named by ref() or source().
	naming func() naming
	built  func() builtTables
	// configs and docs hold what was read from SQL and Markdown files.
	configs map[string]map[string]string
	docs    map[string]string
	// docBytes counts the text that doc() calls have added.
	docBytes int
	// incomplete is set when a file did not parse, and may have held any name.
	incomplete  bool
	suggestions int

	sources  index[*model.Source]
	measures index[*model.Measure]
	metrics  index[*model.Metric]
	saved    index[*model.SavedQuery]
	spines   []*model.Spine
	// customGrains maps each custom grain to its spine.
	customGrains map[string]*model.Spine
	// reading is the chain of metrics that are being read.
	reading []string
}

// NoModels is the problem with a project that is sound but has no semantic layer yet.
const NoModels = "holds no semantic model; define one, or set models to the folder that has them"

// Load reads a folder of YAML, a dbt project, or one YAML or manifest file. It leaves out the dbt
// models, semantic models, metrics and saved queries that exclude names, and whatever reads them.
// The error lists every problem. Tables, SQL and filter templates are left for the caller to check.
func Load(path string, exclude []string) (*model.Model, error) {
	files, err := findFiles(path)
	if err != nil {
		return nil, err
	}
	defer frugal.Begin(files.bytes())()
	documents, problems := parseFiles(files.definitions)
	l := newLoader(files, exclude)
	l.problems, l.incomplete = problems, problems != nil
	return l.load(path, documents)
}

func newLoader(files *layout, exclude []string) *loader {
	l := &loader{
		layout: files, customGrains: map[string]*model.Spine{}, excluded: map[string]bool{}, names: map[string]bool{},
		models: map[string]*node{}, dbtSources: map[string]*node{}, configs: map[string]map[string]string{},
		sources: newIndex[*model.Source]("semantic model"), measures: newIndex[*model.Measure]("measure"),
		metrics: newIndex[*model.Metric]("metric"), saved: newIndex[*model.SavedQuery]("saved query"),
	}
	l.sections, l.naming = map[string]string{}, sync.OnceValue(l.readNaming)
	l.built = sync.OnceValue(func() builtTables {
		if l.project == nil {
			return builtTables{}
		}
		built, err := readBuiltTables(l.targetDir, l.project.find("name").String())
		l.problems.Add(problem.Place{}, err)
		return built
	})
	for _, name := range exclude {
		l.excluded[strings.ToLower(name)] = false
	}
	return l
}

func (l *loader) load(path string, documents []*node) (*model.Model, error) {
	l.gather(documents)
	m := &model.Model{Sources: l.sources.readAll(l, l.readSource), Spines: l.spines}
	l.measures.readAll(l, l.readMeasure)
	m.Metrics = l.metrics.readAll(l, l.readMetric)
	m.SavedQueries = l.saved.readAll(l, l.readSavedQuery)

	at := problem.Place{File: path}
	for _, name := range slices.Sorted(maps.Keys(l.excluded)) {
		if !l.excluded[name] && !l.incomplete {
			l.problems.Addf(at, "exclude names %s, which is no model, semantic model or metric here; %s", quote(name),
				suggest(l, name, l.names))
		}
	}
	if len(m.Sources) == 0 && l.problems == nil {
		l.problems.Addf(at, NoModels)
	}
	slices.SortStableFunc(l.problems, func(a, b problem.Problem) int {
		return cmp.Or(cmp.Compare(a.Place.File, b.Place.File), cmp.Compare(a.Place.Line, b.Place.Line))
	})
	if err := l.problems.Err(); err != nil {
		return nil, err
	}
	return m, nil
}

// excludes reports whether exclude has any of the names of one definition.
func (l *loader) excludes(names ...string) bool {
	found := false
	for _, name := range names {
		name = strings.ToLower(name)
		if name == "" || len(l.excluded) == 0 {
			continue
		}
		l.names[name] = true
		if _, ok := l.excluded[name]; ok {
			l.excluded[name], found = true, true
		}
	}
	return found
}

func suggest[T any](l *loader, name string, candidates map[string]T) string {
	l.suggestions++
	if l.suggestions > maxSuggestions {
		return "correct the name"
	}
	return problem.Suggest(name, slices.Collect(maps.Keys(candidates)))
}
