package servertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"cairn/internal/config"
)

// inexpressible lists, for each engine, the cases of MetricFlow's suite that it cannot answer, and why.
var inexpressible = map[string]map[string]string{
	"postgres": {
		"measure_aggregations/approximate_continuous_percentile_agg": "the reference is DuckDB's estimate, and PostgreSQL gives the exact percentile",
	},
}

// TestMetricFlowSuite runs MetricFlow's integration cases, where CAIRN_TEST_ACCEPTANCE names a folder that has them.
func TestMetricFlowSuite(t *testing.T) {
	s, acceptance := newServer(t), os.Getenv("CAIRN_TEST_ACCEPTANCE")
	if acceptance == "" {
		t.Skip("needs CAIRN_TEST_ACCEPTANCE")
	}
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	suite, binary := t.TempDir(), buildCairn(t)
	must(t, os.CopyFS(suite, os.DirFS(filepath.Join(acceptance, "metricflow"))))
	projects, _ := filepath.Glob(filepath.Join(suite, "*", config.FileName))
	s.loadProject(filepath.Dir(projects[0])) // they share their data
	var grants []string
	for _, project := range projects {
		grants = append(grants, s.point(filepath.Dir(project)))
	}
	s.apply(grants...)

	output, _ := exec.Command(filepath.Join(acceptance, "check-metricflow"), binary, "--suite", suite, "--only", os.Getenv("CAIRN_TEST_ONLY")).CombinedOutput()
	for _, failure := range regexp.MustCompile(`(?m)^FAIL (\S+): .*`).FindAllStringSubmatch(string(output), -1) {
		if reason := inexpressible[engine][failure[1]]; reason != "" {
			t.Logf("%s is not expressible: %s", failure[1], reason)
		} else {
			t.Error(failure[0])
		}
	}
	closing := regexp.MustCompile(`metricflow: [1-9]\d* passed.*`).Find(output)
	if t.Logf("%s", closing); closing == nil {
		t.Errorf("%s", output)
	}
}
