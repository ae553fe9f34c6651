// Package telemetry reports calls to Prometheus and to OpenTelemetry. Both get a call's tool, outcome and timing,
// and traces also its role. Neither gets a person, an argument or data.
package telemetry

import (
	"net/http"
	"regexp"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"cairn/internal/audit"
)

// Metrics counts calls, and serves the counts to Prometheus along with the process's own figures.
type Metrics struct {
	http.Handler
	calls *prometheus.HistogramVec
}

// NewMetrics returns metrics in a registry of their own.
func NewMetrics() *Metrics {
	calls := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "cairn_call_duration_seconds", Help: "Calls and refusals, by tool and outcome.",
		Buckets: []float64{0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60},
	}, []string{"tool", "outcome"})
	liveHeap := collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/heap/live:bytes$`)}
	registry := prometheus.NewRegistry()
	registry.MustRegister(calls,
		collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(liveHeap)),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &Metrics{promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), calls}
}

// Observe counts a call.
func (m *Metrics) Observe(e *audit.Entry) {
	m.calls.WithLabelValues(e.KnownTool(), string(e.Outcome)).Observe(e.Milliseconds / 1000)
}
