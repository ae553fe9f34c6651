package telemetry

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel"

	"cairn/internal/access"
	"cairn/internal/audit"
	"cairn/internal/tool"
)

func expect(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Fatalf("want %s and no secret in\n%s", want, got)
		}
	}
}

func TestMetrics(t *testing.T) {
	metrics := NewMetrics()
	metrics.Observe(&audit.Entry{Milliseconds: 2, Tool: "query_metric", Outcome: audit.Answered, User: "secret"})
	metrics.Observe(&audit.Entry{Milliseconds: 250, Tool: "query_metric", Outcome: audit.Answered})
	metrics.Observe(&audit.Entry{Tool: "secret", UnknownTool: true, Outcome: audit.Invalid})
	page := httptest.NewRecorder()
	metrics.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	const labels = `{outcome="answered",tool="query_metric"`
	expect(t, page.Body.String(), "cairn_call_duration_seconds_bucket"+labels+`,le="0.001"} 0`, labels+`,le="0.005"} 1`,
		labels+`,le="+Inf"} 2`, "_sum"+labels+"} 0.252", `_count{outcome="error",tool=""} 1`,
		"\ngo_goroutines ", "\ngo_memstats_heap_alloc_bytes ", "\ngo_gc_heap_live_bytes ", "\nprocess_open_fds ")
}

// export runs work with traces on, and returns what a collector received. The collector's URL is in the named
// variable, or else is passed as the flag's value.
func export(t *testing.T, variable string, work func()) string {
	var mu sync.Mutex
	var received strings.Builder
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		received.WriteString(strings.Join([]string{r.URL.Path, r.Header.Get("Content-Type"), r.Header.Get("Team"), string(body)}, " "))
	}))
	flag := collector.URL
	if variable != "" {
		t.Setenv(variable, flag)
		flag = ""
	}
	stop, err := StartTraces(t.Context(), flag, "cairn shop", slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	work()
	stop()
	collector.Close()
	return received.String()
}

func TestTraces(t *testing.T) {
	const trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	query := func(ctx context.Context) {
		_, span := otel.Tracer("cairn").Start(ctx, "query")
		span.End()
	}
	registry, err := tool.NewRegistry(tool.Options{
		Grant: func(access.Principal) (*access.Grant, error) { return &access.Grant{}, nil }, Log: slog.New(slog.DiscardHandler),
	}, tool.New(tool.Spec{Name: "ask"}, func(ctx context.Context, _ *access.Grant, _ struct{}) (struct{}, error) {
		query(ctx)
		return struct{}{}, nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "team=a%20b")
	got := export(t, "", func() {
		for _, call := range []tool.Call{
			{Tool: "ask", TraceParent: "00-" + trace + "-" + parent + "-01", Arguments: []byte(`{"secret":1}`)},
			{Tool: "ask", TraceParent: "00-" + trace + "-" + parent + "-00"}, // not sampled
			{Tool: "secret"},
		} {
			call.Principal = access.Principal{User: "secret", Role: "clerk"}
			_, _ = registry.Call(t.Context(), call)
		}
	})
	got = strings.ToLower(got) // OTLP allows ids in either case
	expect(t, got, "/v1/traces application/json a b ", `"cairn shop"`, `"tools/call ask"`, `"clerk"`, `"parentspanid":"`+parent, `"code":2`)
	if strings.Count(got, `"spanid"`) != 3 || strings.Count(got, trace) != 2 {
		t.Errorf("want a call and its query in the caller's trace, and the unknown tool in another:\n%s", got)
	}

	t.Setenv("OTEL_SERVICE_NAME", "renamed")
	work := func() { query(t.Context()) }
	expect(t, export(t, "OTEL_EXPORTER_OTLP_ENDPOINT", work), "/v1/traces application/x-protobuf", "renamed", "query")
	for _, off := range [][2]string{{"OTEL_SDK_DISABLED", "true"}, {"OTEL_TRACES_EXPORTER", "none"}, {"OTEL_TRACES_SAMPLER", "always_off"}} {
		t.Run(off[0], func(t *testing.T) {
			t.Setenv(off[0], off[1])
			if got := export(t, "", work); got != "" {
				t.Error(got)
			}
		})
	}
}
