package dbt

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

const (
	projectFile = "dbt_project.yml"
	largestFile = 64 << 20
)

// layout is where a project's definitions are.
type layout struct {
	// project is dbt_project.yml. It is nil for any other folder or file.
	project *node
	// roots are the model-paths, from which dbt_project.yml counts folders.
	roots       []string
	folders     []string
	definitions []string
	// sql maps each dbt model to its file.
	sql      map[string]string
	markdown []string

	skipped  []string
	visited  map[string]bool
	unlisted problem.List
}

// Watched returns the files and folders whose size or time changes whenever Load's result may.
func Watched(path string) ([]string, error) {
	l, err := survey(path)
	if err != nil {
		return nil, err
	}
	watched := slices.Concat(l.folders, l.definitions, l.markdown)
	for _, file := range l.sql {
		watched = append(watched, file)
	}
	if l.project != nil {
		watched = append(watched, l.project.at.File)
	}
	slices.Sort(watched)
	return slices.Compact(watched), nil
}

// survey finds the files of a folder, a dbt project or a single file.
func survey(path string) (*layout, error) {
	l := &layout{sql: map[string]string{}, visited: map[string]bool{}, skipped: []string{"target", "dbt_packages", "dbt_modules"}}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, problem.Place{File: path}.Errorf("cannot be read; set models to a folder of YAML, a dbt project or a semantic_manifest.json")
	case filepath.Base(path) == projectFile:
		path = filepath.Dir(path)
	case !info.IsDir():
		l.definitions = []string{path}
		return l, nil
	}
	l.roots = []string{path}
	if _, err := os.Stat(filepath.Join(path, projectFile)); err == nil {
		if err := l.readProject(path); err != nil {
			return nil, err
		}
	}
	for _, root := range l.roots {
		l.walk(root)
	}
	return l, l.unlisted.Err()
}

func (l *layout) readProject(dir string) error {
	documents, err := parseFile(filepath.Join(dir, projectFile))
	if err != nil {
		return err
	}
	if len(documents.children) != 1 || !documents.children[0].is(mapping) {
		return problem.Place{File: filepath.Join(dir, projectFile), Line: 1}.Errorf("is not a dbt project file; give it a name and model-paths, or remove it")
	}
	l.project, l.roots, l.folders = documents.children[0], nil, []string{dir}
	l.skipped = append(l.skipped, l.project.find("target-path").String(), l.project.find("packages-install-path").String())
	for _, root := range l.project.find("model-paths").items() {
		l.roots = append(l.roots, filepath.Join(dir, root.text))
	}
	if l.roots == nil {
		l.roots = []string{filepath.Join(dir, "models")}
	}
	return nil
}

// walk follows links, as dbt does, but enters no folder twice.
func (l *layout) walk(dir string) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil || l.visited[resolved] {
		return // dbt, too, passes over a model path that is not there
	}
	l.visited[resolved] = true
	l.folders = append(l.folders, dir)
	entries, err := os.ReadDir(dir)
	if err != nil {
		l.unlisted.Addf(problem.Place{File: dir}, "cannot be listed; check that it is a folder, and its permissions")
	}
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(dir, entry.Name())
		mode := entry.Type()
		if mode&os.ModeSymlink != 0 {
			if target, err := os.Stat(path); err == nil {
				mode = target.Mode()
			}
		}
		switch extension := strings.ToLower(filepath.Ext(name)); {
		case name[0] == '.' || name == projectFile:
		case mode.IsDir():
			if !slices.Contains(l.skipped, name) {
				l.walk(path)
			}
		case extension == ".yml", extension == ".yaml", name == "semantic_manifest.json":
			l.definitions = append(l.definitions, path)
		case extension == ".sql":
			l.sql[strings.ToLower(strings.TrimSuffix(name, filepath.Ext(name)))] = path
		case extension == ".md":
			l.markdown = append(l.markdown, path)
		}
	}
}

// parseFiles returns every document of the files, in order.
func parseFiles(files []string) ([]*node, problem.List) {
	parsed, failures := make([]*node, len(files)), make([]error, len(files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		group.Go(func() error {
			parsed[i], failures[i] = parseFile(file)
			return nil
		})
	}
	_ = group.Wait() // every failure is wanted, not only the first
	var documents []*node
	var problems problem.List
	for i, file := range files {
		documents = append(documents, parsed[i].items()...)
		problems.Add(problem.Place{File: file}, failures[i])
	}
	return documents, problems
}

func parseFile(file string) (*node, error) {
	text, err := plaintext.ReadFile(file, largestFile)
	if err != nil {
		return nil, err
	}
	if isManifest(file) {
		return parseManifest(file, text)
	}
	return parseYAML(file, text)
}

func isManifest(file string) bool { return strings.EqualFold(filepath.Ext(file), ".json") }
