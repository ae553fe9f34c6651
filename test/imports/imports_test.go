// Package imports holds the rules for which package may import which.
package imports

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// graph maps each package of the module to what its code, not its tests, imports. The module's own are without "cairn/".
func graph(t *testing.T) map[string][]string {
	t.Helper()
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "cairn/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	imports := map[string][]string{}
	for line := range strings.Lines(string(listed)) {
		names := strings.Fields(line)
		for i := range names {
			names[i] = strings.TrimPrefix(names[i], "cairn/")
		}
		imports[names[0]] = names[1:]
	}
	return imports
}

// isDriver reports whether a package speaks to one kind of source. The others beneath warehouse are shared by all.
func isDriver(name string) bool {
	rest, ok := strings.CutPrefix(name, "internal/warehouse/")
	return ok && !slices.Contains([]string{"local", "live", "sqlsource"}, rest) && !strings.HasSuffix(rest, "test")
}

func TestOnlyProjectImportsADriver(t *testing.T) {
	imports := graph(t)
	for name, imported := range imports {
		isTestHelper := strings.HasPrefix(name, "test/") || strings.HasSuffix(name, "test")
		for _, other := range imported {
			if isDriver(other) && name != "internal/project" && !isTestHelper {
				t.Errorf("%s imports the driver %s", name, other)
			}
		}
		if isDriver(name) && !slices.Contains(imports["internal/project"], name) {
			t.Errorf("project does not import %s; list it among the drivers, or among the shared packages", name)
		}
	}
	if !isDriver("internal/warehouse/postgres") || imports["internal/warehouse/postgres"] == nil {
		t.Error("no driver was found")
	}
}

// Binding and planning reach no database, and planning cannot even wait for one.
func TestTheCompilerRunsNothing(t *testing.T) {
	imports := graph(t)
	for name, barred := range map[string][]string{
		"internal/metrics/formula": {"internal/warehouse", "internal/metrics/", "internal/sqlgen"},
		"internal/metrics/query":   {"internal/warehouse", "internal/metrics/plan", "internal/metrics/stats"},
		"internal/metrics/plan":    {"internal/warehouse", "internal/metrics/stats", "context"},
		"internal/sqlgen":          {"internal/warehouse", "internal/metrics"},
	} {
		if imports[name] == nil {
			t.Errorf("there is no package %s", name)
		}
		for _, other := range imports[name] {
			if slices.ContainsFunc(barred, func(prefix string) bool { return strings.HasPrefix(other, prefix) }) {
				t.Errorf("%s imports %s", name, other)
			}
		}
	}
}

func TestOnlyTheServiceAppliesSpeedRules(t *testing.T) {
	for name, imported := range graph(t) {
		if slices.Contains(imported, "internal/metrics/accel") != (name == "internal/metrics") {
			t.Errorf("%s: internal/metrics must import accel, and no other package may", name)
		}
	}
}
