// Package telemetry reports calls to Prometheus and to OpenTelemetry. Both get a call's tool, outcome and timing,
// and traces also its role. Neither gets a person, an argument or data.
package telemetry

import (
	"net/http"
	"regexp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"cairn/internal/audit"
)

// Metrics counts calls, and serves the counts to Prometheus along with the process's own figures.
type Metrics struct {
	http.Handler
	calls    *prometheus.HistogramVec
	registry *prometheus.Registry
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
	return &Metrics{promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), calls, registry}
}

// WatchCopy reports the age of the warehouse's copy. There is none while copiedAt gives the zero time.
func (m *Metrics) WatchCopy(copiedAt func() time.Time) {
	age := prometheus.NewDesc("cairn_copy_age_seconds", "The age of the copy of the warehouse that answered last.", nil, nil)
	m.registry.MustRegister(prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		if at := copiedAt(); !at.IsZero() {
			metrics <- prometheus.MustNewConstMetric(age, prometheus.GaugeValue, time.Since(at).Seconds())
		}
	}))
}

// Observe counts a call.
func (m *Metrics) Observe(e *audit.Entry) {
	m.calls.WithLabelValues(e.KnownTool(), string(e.Outcome)).Observe(e.Milliseconds / 1000)
}
