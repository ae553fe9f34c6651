// Package harness runs the real binary on a small project whose answers are known by arithmetic.
package harness

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	_ "cairn" // so that go test runs again when the product has changed
)

// Regions is the number of regions, and so of the distinct grants of the role lead.
const Regions = 50

// Roles is the project's roles.toml.
const Roles = `tables = ["main.sales"]
[row_filters.own_region]
"main.sales" = "region = :region"
[roles.analyst]
[roles.lead]
row_filter = "own_region"
`

// Model is the project's semantic model.
const Model = `semantic_model:
  name: sales
  node_relation: {schema_name: main, alias: sales}
  defaults: {agg_time_dimension: day}
  entities: [{name: sale, type: primary, expr: id}]
  dimensions:
    - {name: day, type: time, type_params: {time_granularity: day}}
    - {name: region, type: categorical}
  measures: [{name: revenue, agg: sum, expr: amount, create_metric: true}]
`

// Build compiles the binary, unless CAIRN_BINARY names one, such as a build with the race detector.
func Build(t testing.TB) string {
	binary := cmp.Or(os.Getenv("CAIRN_BINARY"), filepath.Join(t.TempDir(), "cairn.exe"))
	if os.Getenv("CAIRN_BINARY") == "" {
		if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "cairn/cmd/cairn").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	return binary
}

// Project is a project folder, a state folder, and the binary that serves them.
type Project struct {
	Binary, Dir, State string
	t                  testing.TB
	rows               int
}

// Sales returns a project with that many sales in each region.
func Sales(t testing.TB, binary string, rows int, settings string) *Project {
	p := &Project{Binary: binary, Dir: t.TempDir(), State: t.TempDir(), t: t, rows: rows}
	p.Configure(settings)
	p.Write("roles.toml", Roles)
	p.Write("models/sales.yaml", Model)
	p.Load(0)
	return p
}

// Configure writes cairn.toml, with the settings at its end.
func (p *Project) Configure(settings string) {
	p.Write("cairn.toml", "[warehouse]\nfiles = 'data'\n[metrics]\nmodels = 'models'\n[limits]\ncalls_per_minute = 0\n"+settings)
}

// For returns the same project, reporting to another test.
func (p *Project) For(t testing.TB) *Project {
	same := *p
	same.t = t
	return &same
}

// Write replaces a file of the project in one step.
func (p *Project) Write(name, text string) {
	draft, path := filepath.Join(p.Dir, "draft"), filepath.Join(p.Dir, name)
	Must(p.t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(p.t, os.WriteFile(draft, []byte(text), 0o600))
	Must(p.t, os.Rename(draft, path))
}

// Load replaces the data with another version, in which every total differs.
func (p *Project) Load(version int) {
	text := bytes.NewBufferString("id,day,region,amount\n")
	for i := range p.rows * Regions {
		region := i % Regions
		fmt.Fprintf(text, "%d,2026-01-%02d,%s,%d\n", i, 1+i%28, Region(region), version*Regions+region+1)
	}
	p.Write("data/sales.csv", text.String())
}

// Region names a region.
func Region(n int) string { return fmt.Sprint("R", n) }

// Revenue is the arguments of the query whose rows Want gives.
const Revenue = `{"metrics":["revenue"],"group_by":["sale__region"]}`

// Want returns the JSON of the rows that a region's lead gets for Revenue.
func (p *Project) Want(version, region int) string {
	return fmt.Sprintf(`"rows":[[%q,%d]]`, Region(region), p.rows*(version*Regions+region+1))
}

// Command runs a program with the project and its state folder in the environment.
func (p *Project) Command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(p.t.Context(), program, args...)
	command.Env = append(os.Environ(), "CAIRN_PROJECT="+p.Dir, "CAIRN_STATE_DIR="+p.State)
	return command
}

// Run returns the standard output of a program that must succeed.
func (p *Project) Run(program string, args ...string) string {
	var stderr bytes.Buffer
	command := p.Command(program, args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s%s", command, err, out, &stderr)
	}
	return string(out)
}

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
