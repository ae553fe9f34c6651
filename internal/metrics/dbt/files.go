package dbt

import (
	"cmp"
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
	projectFile  = "dbt_project.yml"
	maxFileBytes = 64 << 20
)

// layout is where a project's definitions are.
type layout struct {
	// project is the dbt_project.yml in dir. It is nil for any other folder or file.
	project        *node
	dir, targetDir string
	hasPackages    bool
	// roots are the model-paths and their like, from which dbt_project.yml counts folders.
	roots       []resource
	folders     []string
	definitions []string
	// resources holds the file of each model, seed and snapshot, and ignored those that .dbtignore leaves out.
	resources        map[string]resource
	ignored          map[string]bool
	markdown, macros []string

	ignore   ignoreRules
	skipped  []string
	visited  map[string]bool
	unlisted problem.List
}

// resource is a file or folder, with the section of dbt_project.yml that configures it, such as "seeds".
type resource struct{ section, path string }

// Watched returns the files and folders whose size or time changes whenever Load's result may.
func Watched(path string) ([]string, error) {
	l, err := findFiles(path)
	if err != nil {
		return nil, err
	}
	watched := slices.Concat(l.folders, l.definitions, l.markdown, l.macros)
	for _, r := range l.resources {
		if r.section != "seeds" {
			watched = append(watched, r.path)
		}
	}
	if l.project != nil {
		watched = append(watched, l.project.place().File, filepath.Join(l.dir, ignoreFile),
			filepath.Join(l.targetDir, fullManifest), filepath.Join(l.targetDir, semanticManifest))
		watched = append(watched, profilePaths(l.dir)...)
	}
	slices.Sort(watched)
	return slices.Compact(watched), nil
}

// findFiles finds the files of a folder, a dbt project or a single file.
func findFiles(path string) (*layout, error) {
	l := &layout{
		resources: map[string]resource{}, ignored: map[string]bool{}, visited: map[string]bool{},
		skipped: []string{"target", "dbt_packages", "dbt_modules"},
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, problem.Place{File: path}.Errorf(
			"cannot be read; set models to a folder of YAML, a dbt project or a semantic_manifest.json")
	case filepath.Base(path) == projectFile:
		path = filepath.Dir(path)
	case !info.IsDir():
		l.definitions = []string{path}
		return l, nil
	}
	l.dir, l.roots = path, []resource{{"models", path}}
	if _, err := os.Stat(filepath.Join(path, projectFile)); err == nil {
		if err := l.readProject(); err != nil {
			return nil, err
		}
	}
	for _, root := range l.roots {
		l.walk(root.section, root.path)
	}
	return l, l.unlisted.Err()
}

func readProjectFile(dir string) (*node, error) {
	file := filepath.Join(dir, projectFile)
	documents, err := parseFile(file)
	if err != nil {
		return nil, err
	}
	if len(documents.children) != 1 || !documents.children[0].is(mapping) {
		return nil, problem.Place{File: file, Line: 1}.Errorf(
			"is not a dbt project file; give it a name and model-paths, or remove it")
	}
	return documents.children[0], nil
}

func (l *layout) readProject() (err error) {
	if l.project, err = readProjectFile(l.dir); err != nil {
		return err
	}
	target := cmp.Or(flagVariable("TARGET_PATH"), l.project.find("target-path").String(), "target")
	packages := cmp.Or(l.project.find("packages-install-path").String(), "dbt_packages")
	installed, _ := os.ReadDir(within(l.dir, packages)) // most projects have none
	l.targetDir, l.hasPackages, l.skipped = within(l.dir, target), len(installed) > 0, append(l.skipped, target,
		packages)
	l.roots, l.folders = nil, []string{l.dir}
	for _, kind := range []string{"model", "seed", "snapshot", "macro"} {
		paths := l.project.find(kind + "-paths").items()
		if paths == nil {
			paths = []*node{{text: kind + "s"}}
		}
		for _, path := range paths {
			l.roots = append(l.roots, resource{kind + "s", filepath.Join(l.dir, path.text)})
		}
	}
	l.ignore, err = readIgnoreRules(l.dir)
	return err
}

// walk follows links, as dbt does, but enters no folder twice.
func (l *layout) walk(section, dir string) {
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
		name, mode := entry.Name(), entry.Type()
		path := filepath.Join(dir, name)
		if mode&os.ModeSymlink != 0 {
			if target, err := os.Stat(path); err == nil {
				mode = target.Mode()
			}
		}
		switch {
		case name[0] == '.' || name == projectFile:
		case !mode.IsDir():
			l.addFile(section, path)
		case !slices.Contains(l.skipped, name):
			l.walk(section, path)
		}
	}
}

func (l *layout) addFile(section, path string) {
	name := strings.ToLower(filepath.Base(path))
	extension := filepath.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	isResource := extension == ".sql" || extension == ".py" && l.project != nil ||
		extension == ".csv" && section == "seeds"
	inside, _ := filepath.Rel(l.dir, path) // the path was made from that folder
	switch {
	case l.ignore.ignores(inside):
		l.ignored[stem] = l.ignored[stem] || isResource && section != "macros"
	case section == "macros":
		if extension == ".sql" {
			l.macros = append(l.macros, path)
		}
	case extension == ".yml", extension == ".yaml", name == semanticManifest:
		l.definitions = append(l.definitions, path)
	case isResource:
		l.resources[stem] = resource{section, path}
	case extension == ".md":
		l.markdown = append(l.markdown, path)
	}
}

// bytes adds up the sizes of the files that hold definitions.
func (l *layout) bytes() (total int64) {
	for _, file := range l.definitions {
		if info, err := os.Stat(file); err == nil { // parsing reports any other
			total += info.Size()
		}
	}
	return total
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
	text, err := plaintext.ReadFile(file, maxFileBytes)
	if err != nil {
		return nil, err
	}
	if isManifest(file) {
		return parseManifest(file, text)
	}
	return parseYAML(file, text)
}

func isManifest(file string) bool { return strings.EqualFold(filepath.Ext(file), ".json") }
