package telemetry

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"cairn/internal/audit"
	"cairn/internal/problem"
)

const (
	exportEvery = time.Second
	// mostPending bounds what a slow collector can cost. Further spans are dropped.
	mostPending = 4096
)

// Traces sends a span for each call to an OpenTelemetry collector, as OTLP/HTTP in JSON.
type Traces struct {
	url, service string
	header       http.Header
	client       http.Client
	log          *slog.Logger
	stop, done   chan struct{}

	mu      sync.Mutex
	pending []span
	dropped int
}

type span struct {
	TraceID    string      `json:"traceId"`
	SpanID     string      `json:"spanId"`
	Parent     string      `json:"parentSpanId,omitempty"`
	Name       string      `json:"name"`
	Kind       int         `json:"kind"`
	Start      int64       `json:"startTimeUnixNano,string"`
	End        int64       `json:"endTimeUnixNano,string"`
	Attributes []attribute `json:"attributes"`
	Status     struct {
		Code int `json:"code,omitempty"`
	} `json:"status"`
}

// OTLP's numbers for a server's span and for a failed one.
const kindServer, statusError = 2, 2

type attribute struct {
	Key   string            `json:"key"`
	Value map[string]string `json:"value"`
}

func text(key, value string) attribute {
	return attribute{key, map[string]string{"stringValue": value}}
}

// NewTraces starts exporting to a collector's base address. headers is written as OTEL_EXPORTER_OTLP_HEADERS is.
func NewTraces(endpoint, headers, service string, log *slog.Logger) (*Traces, error) {
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, problem.Errorf("the collector's address is not complete; write it as http://localhost:4318")
	}
	t := &Traces{
		url: strings.TrimSuffix(endpoint, "/") + "/v1/traces", service: service, header: http.Header{"Content-Type": {"application/json"}},
		client: http.Client{Timeout: 5 * time.Second}, log: log, stop: make(chan struct{}), done: make(chan struct{}),
	}
	for pair := range strings.FieldsFuncSeq(headers, func(r rune) bool { return r == ',' }) {
		name, escaped, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if !ok || err != nil {
			return nil, problem.Errorf("the collector's headers cannot be read; write them as name=value,name=value")
		}
		t.header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	go t.run()
	return t, nil
}

// Observe queues the span of a call, as a child of the caller's span if they named one.
func (t *Traces) Observe(e *audit.Entry) {
	if e.Unsampled {
		return
	}
	s := span{
		TraceID: e.TraceID, SpanID: audit.NewID(8), Parent: e.ParentSpan, Name: strings.TrimSpace("tools/call " + e.KnownTool()), Kind: kindServer,
		Start: e.Time.UnixNano(), End: e.Time.UnixNano() + int64(e.Milliseconds*1e6),
		Attributes: []attribute{
			text("mcp.method.name", "tools/call"), text("gen_ai.tool.name", e.KnownTool()),
			text("cairn.role", e.Role), text("cairn.outcome", string(e.Outcome)),
		},
	}
	if e.Outcome != audit.Answered && e.Outcome != audit.Declined {
		s.Status.Code = statusError
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.pending) < mostPending {
		t.pending = append(t.pending, s)
	} else {
		t.dropped++
	}
}

// Close sends what is pending.
func (t *Traces) Close() {
	close(t.stop)
	<-t.done
}

func (t *Traces) run() {
	defer close(t.done)
	for stopping := false; !stopping; {
		select {
		case <-time.After(exportEvery):
		case <-t.stop:
			stopping = true
		}
		t.mu.Lock()
		spans, dropped := t.pending, t.dropped
		t.pending, t.dropped = nil, 0
		t.mu.Unlock()
		if err := t.export(spans); err != nil {
			t.log.Warn("spans were lost", "spans", len(spans)+dropped, "error", err)
		} else if dropped > 0 {
			t.log.Warn("spans were lost", "spans", dropped, "error", "too many at once")
		}
	}
}

func (t *Traces) export(spans []span) error {
	if len(spans) == 0 {
		return nil
	}
	type object = map[string]any
	body, err := json.Marshal(object{"resourceSpans": []object{{
		"resource":   object{"attributes": []attribute{text("service.name", t.service)}},
		"scopeSpans": []object{{"scope": object{"name": "cairn"}, "spans": spans}},
	}}})
	if err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodPost, t.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = t.header.Clone()
	response, err := t.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the collector answered %s", response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
