package dbt

import (
	"cmp"
	"os"
	"path/filepath"

	"cairn/internal/problem"
)

const profilesFile = "profiles.yml"

// Target is the output in profiles.yml that dbt would build a project with.
type Target struct {
	// Name is the output's key, such as prod, and At its place.
	Name string
	At   problem.Place
	// Output holds every setting, passwords included, as a string, a []any or a map[string]any.
	// Calls of env_var() are replaced. A value that cannot be worked out stays as it was written.
	Output map[string]any
}

// Text returns the first of the settings that the output has, or "". The error says why its value is not known.
func (t *Target) Text(keys ...string) (string, error) {
	for _, key := range keys {
		if text, _ := t.Output[key].(string); isTemplate(text) {
			_, err := template{}.render(text)
			return "", t.At.Errorf("%s of the target %s is not known: %v", key, t.Name, err)
		} else if text != "" {
			return text, nil
		}
	}
	return "", nil
}

// Schema returns the schema of the models that set none of their own.
func (t *Target) Schema() (string, error) {
	name, err := t.Text("schema", "dataset")
	switch {
	case name != "" || err != nil:
		return name, err
	case t.Output["type"] == "duckdb":
		return "main", nil
	}
	return "", t.At.Errorf("the target %s has no schema; add one", t.Name)
}

// ReadTarget returns the target of the dbt project in a folder. It returns nil when there is no
// profiles.yml, or that file lacks the project's profile. DBT_PROFILE and DBT_TARGET choose as they do in dbt.
func ReadTarget(dir string) (*Target, error) {
	project, err := readProjectFile(dir)
	if err != nil {
		return nil, err
	}
	return readTarget(dir, project)
}

func readTarget(dir string, project *node) (*Target, error) {
	profile, err := readProfile(dir, project)
	if profile == nil {
		return nil, err
	}
	name, err := template{}.render(cmp.Or(flagVariable("TARGET"), profile.find("target").String(), "default"))
	if err != nil {
		return nil, profile.place().Errorf("the target of the profile %s is not known: %v", profile.key, err)
	}
	outputs := profile.find("outputs")
	output := outputs.find(name)
	if !output.is(mapping) {
		return nil, profile.place().Errorf("the profile %s has no target %s; %s",
			profile.key, quote(name), problem.Suggest(name, outputs.keys()))
	}
	return &Target{Name: name, At: output.place(), Output: rendered(output).(map[string]any)}, nil
}

// readProfile returns the project's entry in the first profiles.yml that exists, or nil.
func readProfile(dir string, project *node) (*node, error) {
	name, err := template{}.render(cmp.Or(flagVariable("PROFILE"), project.find("profile").String()))
	if err != nil {
		return nil, project.find("profile").place().Errorf("the profile is not known: %v", err)
	}
	for _, file := range profilePaths(dir) {
		if _, err := os.Stat(file); err != nil || name == "" {
			continue
		}
		documents, err := parseFile(file)
		if err != nil || len(documents.children) == 0 {
			return nil, err
		}
		return documents.children[0].find(name), nil
	}
	return nil, nil
}

// profilePaths lists where dbt looks for profiles.yml when it is run in the project's folder.
func profilePaths(dir string) []string {
	if chosen := flagVariable("PROFILES_DIR"); chosen != "" {
		return []string{filepath.Join(within(dir, chosen), profilesFile)}
	}
	paths := []string{filepath.Join(dir, profilesFile)}
	if home, err := os.UserHomeDir(); err == nil {
		paths = append(paths, filepath.Join(home, ".dbt", profilesFile))
	}
	return paths
}

// flagVariable returns the environment variable that stands for one of dbt's flags, under either of its prefixes.
func flagVariable(name string) string {
	return cmp.Or(os.Getenv("DBT_ENGINE_"+name), os.Getenv("DBT_"+name))
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func rendered(n *node) any {
	switch n.kind {
	case mapping:
		values := map[string]any{}
		for _, child := range n.children {
			values[child.key] = rendered(child)
		}
		return values
	case sequence:
		var values []any
		for _, child := range n.children {
			values = append(values, rendered(child))
		}
		return values
	}
	if text, err := (template{}).render(n.text); err == nil {
		return text
	}
	return n.text
}
