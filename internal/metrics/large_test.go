package metrics_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"cairn/internal/access"
	"cairn/internal/metrics"
)

// largeProject has five metrics for each model, and each model joins to the eight after it.
func largeProject(models int) *txtar.Archive {
	var model, data strings.Builder
	model.WriteString("models:\n")
	for i := range models {
		fmt.Fprintf(&model, "  - name: t%d\n    semantic_model: true\n    agg_time_dimension: day\n    columns:\n", i)
		fmt.Fprintf(&model, "      - {name: id, entity: {type: primary, name: e%d}}\n      - {name: day, granularity: day, dimension: time}\n", i)
		fmt.Fprintf(&model, "      - {name: kind, dimension: {type: categorical, name: kind%d}}\n    derived_semantics:\n      entities:\n", i)
		for j := 1; j <= 8; j++ {
			fmt.Fprintf(&model, "        - {name: e%d, type: foreign, expr: id}\n", i+j)
		}
		model.WriteString("    metrics:\n")
		for j := range 5 {
			fmt.Fprintf(&model, "      - {name: m%d_%d, agg: sum, expr: id, description: %s}\n", i, j, strings.Repeat("A number that matters. ", 6))
		}
		fmt.Fprintf(&data, "CREATE VIEW t%d AS SELECT i::INTEGER AS id, DATE '2026-01-01' AS day, repeat('k', 99) || i AS kind FROM range(%d) AS t(i);\n", i, max(2, 2000*(1-i)))
	}
	return &txtar.Archive{Files: []txtar.File{{Name: "model.yml", Data: []byte(model.String())}, {Name: "data.sql", Data: []byte(data.String())}}}
}

func TestRepliesKeepToTheirSizeAndSayWhereTheyWereCut(t *testing.T) {
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	p := openProject(t, largeProject(200))
	for call, want := range map[string]string{
		"list_metrics {}":                                    "of 1000 metrics. Call list_metrics with search",
		`list_metrics {"search": "m199_4"}`:                  "- m199_4: ",
		`describe_metric {"metric": "m0_0"}`:                 "The list was cut at",
		`{"metrics": ["m0_0"], "group_by": ["kind0"]}`:       "The answer was cut after row",
		`{"metrics": ["m0_0"], "group_by": ["e0"]}`:          "The answer was cut after row 1000",
		`{"metrics": ["m0_0"], "group_by": ["kind199"]}`:     "kind199 is ambiguous",
		`{"metrics": ["m199_0"], "group_by": ["e0__kind0"]}`: "use a metric that has it: m0_0",
	} {
		if got := run(t, p, call).text; len(got) > 50_000 || !strings.Contains(got, want) {
			t.Errorf("%s gave %d bytes, want %q in\n%.300s ... %s", call, len(got), want, got, got[max(0, len(got)-600):])
		}
	}
}

// BenchmarkResolveAndRender times a request over two facts and two joins, up to its SQL.
func BenchmarkResolveAndRender(b *testing.B) {
	for _, models := range []int{200, 2000} {
		b.Run(fmt.Sprint(models, " models"), func(b *testing.B) {
			b.Setenv("CAIRN_STATE_DIR", b.TempDir())
			p := openProject(b, largeProject(models))
			service, _ := p.Metrics()
			grant, _ := p.Grant(access.Principal{Role: "analyst"})
			request := metrics.Request{Explain: true,
				Metrics: []string{"m10_0", "m11_1"}, GroupBy: []string{"e12__e20__kind20", "metric_time__month"}, Filters: map[string]any{"metric_time": "2026"}}
			ask := func() {
				if _, err := service.Query(b.Context(), grant, request); err != nil {
					b.Fatal(err)
				}
			}
			for ask(); b.Loop(); {
				ask()
			}
		})
	}
}
