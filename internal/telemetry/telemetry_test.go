package telemetry

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"cairn/internal/audit"
)

const trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"

var calls = []audit.Entry{
	{
		Time: time.Unix(1, 0), Milliseconds: 2, Tool: "query_metric", Outcome: audit.Answered, Trace: audit.Continue("00-" + trace + "-" + parent + "-01"),
		User: "secret", SQL: "secret", Arguments: []byte(`"secret"`), Attributes: map[string][]string{"region": {"secret"}},
	},
	{Milliseconds: 250, Tool: "query_metric", Outcome: audit.Answered, Trace: audit.Continue("00-" + trace + "-" + parent + "-00")},
	{Time: time.Unix(2, 0), Tool: "secret", UnknownTool: true, Outcome: audit.Invalid, Reason: "secret", Trace: audit.Continue("")},
}

func expect(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Fatalf("want %s and no secret in\n%s", want, got)
		}
	}
}

func TestMetrics(t *testing.T) {
	var metrics Metrics
	for _, call := range calls {
		metrics.Observe(&call)
	}
	page := httptest.NewRecorder()
	metrics.ServeHTTP(page, nil)
	const labels = `{tool="query_metric",outcome="answered"`
	expect(t, page.Body.String(), labels+`,le="0.001"} 0`, labels+`,le="0.005"} 1`, labels+`,le="+Inf"} 2`, "_sum"+labels+"} 0.252", `_count{tool="",outcome="error"} 1`)
}

func TestTraces(t *testing.T) {
	received := make(chan string, len(calls))
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- r.URL.Path + " " + r.Header.Get("Team") + " " + string(body)
	}))
	defer collector.Close()
	traces, err := NewTraces(collector.URL, "team=a%20b", "shop", slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	for _, call := range calls {
		traces.Observe(&call)
	}
	traces.Close()
	close(received)
	var exports strings.Builder
	for export := range received {
		exports.WriteString(export)
	}
	got := exports.String()
	expect(t, got, "/v1/traces a b ", `"traceId":"`+trace, `"parentSpanId":"`+parent, `"startTimeUnixNano":"1000000000","endTimeUnixNano":"1002000000"`, `"status":{"code":2}`)
	if strings.Count(got, `"spanId"`) != 2 {
		t.Errorf("the unsampled call was sent, or another was not:\n%s", got)
	}
}
