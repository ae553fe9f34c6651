package servertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cairn/internal/config"
)

// knownDifference says why a line of the suite's report is expected, or is empty.
func knownDifference(line string) string {
	switch {
	case line == "FAIL dimensions/distinct_values_query_with_metric_filter: 5 rows, want 4",
		line == "FAIL metrics/cumulative_time_offset_metric_with_time_constraint: 4 rows, want 3":
		return "it differs in the same way on DuckDB; see docs/metrics.md"
	case engine == "postgres" && strings.HasPrefix(line, "FAIL measure_aggregations/approximate_continuous_percentile_agg: row "):
		return "the reference is DuckDB's estimate, and PostgreSQL gives the exact percentile"
	}
	return ""
}

// TestMetricFlowSuite runs MetricFlow's integration cases, where CAIRN_TEST_ACCEPTANCE names a folder that has them.
func TestMetricFlowSuite(t *testing.T) {
	s, acceptance := newServer(t, "postgres", "trino"), os.Getenv("CAIRN_TEST_ACCEPTANCE")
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

	output, _ := exec.Command(filepath.Join(acceptance, "check-metricflow"), binary, "--suite", suite).CombinedOutput()
	for _, line := range regexp.MustCompile(`(?m)^FAIL .*`).FindAllString(string(output), -1) {
		if reason := knownDifference(line); reason != "" {
			t.Logf("known: %s (%s)", line, reason)
		} else {
			t.Error(line)
		}
	}
	closing := regexp.MustCompile(`metricflow: [1-9]\d* passed.*`).Find(output)
	t.Logf("%s", closing)
	if closing == nil {
		t.Errorf("%s", output)
	}
}
