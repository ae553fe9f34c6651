package metrics_test

import (
	"context"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"cairn/internal/access"
	"cairn/internal/metrics"
	"cairn/internal/problem"
	"cairn/internal/project"
)

func fixture(f *testing.F, name string) (*project.Project, *txtar.Archive) {
	f.Setenv("CAIRN_STATE_DIR", f.TempDir())
	archive, err := txtar.ParseFile("testdata/" + name)
	if err != nil {
		f.Fatal(err)
	}
	return openProject(f, archive), archive
}

// Whatever a model sends, it gets an answer or a problem that it can mend, never an internal failure.
func FuzzRequest(f *testing.F) {
	p, archive := fixture(f, "comparisons.txtar")
	for line := range strings.Lines(string(archive.Comment)) {
		if arguments, ok := strings.CutPrefix(line, "> {"); ok {
			f.Add("{" + arguments)
		}
	}
	f.Fuzz(func(t *testing.T, arguments string) {
		if got := run(t, p, "query_metric "+arguments); strings.Contains(strings.ToLower(got.failure), "internal") && !strings.Contains(strings.ToLower(arguments), "internal") {
			t.Errorf("%s gave %s", arguments, got.failure)
		}
	})
}

// A templated filter is refused, or is planned as one condition of one statement.
func FuzzTemplate(f *testing.F) {
	p, _ := fixture(f, "joins.txtar")
	service, _ := p.Metrics()
	grant, _ := p.Grant(access.Principal{Role: "analyst"})
	f.Add("{{ Dimension('region', entity_path=['order']) }} = 'east' -- or not")
	f.Add("{{ TimeDimension('metric_time', 'month').date_part('year') }} / 2 > {{ Metric('refunds', group_by=['order']) }}")
	f.Add("amount > 1) OR (true; SELECT 1")
	f.Fuzz(func(t *testing.T, where string) {
		request := metrics.Request{Explain: true, Metrics: []string{"revenue"}, Where: []string{where}}
		reply, err := service.Query(context.Background(), grant, request)
		if err != nil && !problem.Is(err) {
			t.Fatalf("%q gave %v", where, err)
		}
		if err == nil && !strings.Contains(reply.Answer.Provenance.SQL, "\nWHERE ") {
			t.Errorf("%q was dropped from %s", where, reply.Answer.Provenance.SQL)
		}
	})
}
