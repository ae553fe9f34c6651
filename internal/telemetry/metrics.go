// Package telemetry reports calls to Prometheus and to OpenTelemetry. It sees audit entries, and
// passes on only their tool, role, outcome and timing: no person, argument, SQL or data.
//
// Both formats are written here, since their libraries would slow every start for what few turn on.
package telemetry

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"

	"cairn/internal/audit"
)

// bounds are those of the duration histogram, in seconds.
var bounds = [...]float64{0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60}

// Metrics counts calls, and serves the counts in Prometheus's text format. The zero value is ready.
type Metrics struct {
	mu     sync.Mutex
	series map[string]*histogram // by labels
}

type histogram struct {
	within  [len(bounds)]int
	count   int
	seconds float64
}

// Observe counts a call.
func (m *Metrics) Observe(e *audit.Entry) {
	labels := fmt.Sprintf("tool=%q,outcome=%q", e.KnownTool(), e.Outcome)
	seconds := e.Milliseconds / 1000
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.series == nil {
		m.series = map[string]*histogram{}
	}
	h := m.series[labels]
	if h == nil {
		h = new(histogram)
		m.series[labels] = h
	}
	h.count++
	h.seconds += seconds
	for i, bound := range bounds {
		if seconds <= bound {
			h.within[i]++
		}
	}
}

func (m *Metrics) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	var page bytes.Buffer
	m.writeCalls(&page)
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	writeGauge(&page, "go_goroutines", "Goroutines that exist.", runtime.NumGoroutine())
	writeGauge(&page, "go_memstats_heap_alloc_bytes", "Bytes of the Go heap in use.", int(heap[0].Value.Uint64()))
	writeGauge(&page, "go_gc_heap_live_bytes", "Bytes of the Go heap that the last collection kept.", int(heap[1].Value.Uint64()))
	if descriptors, err := os.ReadDir("/dev/fd"); err == nil {
		writeGauge(&page, "process_open_fds", "Open file descriptors.", len(descriptors))
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = page.WriteTo(w) // a scraper that has gone needs no reply
}

func (m *Metrics) writeCalls(page *bytes.Buffer) {
	const name = "cairn_call_duration_seconds"
	fmt.Fprintf(page, "# HELP %s Calls and refusals, by tool and outcome.\n# TYPE %[1]s histogram\n", name)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, labels := range slices.Sorted(maps.Keys(m.series)) {
		h := m.series[labels]
		for i, bound := range bounds {
			fmt.Fprintf(page, "%s_bucket{%s,le=\"%g\"} %d\n", name, labels, bound, h.within[i])
		}
		fmt.Fprintf(page, "%s_bucket{%s,le=\"+Inf\"} %d\n%[1]s_count{%[2]s} %[3]d\n%[1]s_sum{%[2]s} %[4]g\n", name, labels, h.count, h.seconds)
	}
}

func writeGauge(page *bytes.Buffer, name, help string, value int) {
	fmt.Fprintf(page, "# HELP %s %s\n# TYPE %[1]s gauge\n%[1]s %[3]d\n", name, help, value)
}
