package tool

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"cairn/internal/audit"
)

// tracer does nothing until the program sets OpenTelemetry's global provider.
var (
	tracer     = otel.Tracer("cairn")
	serverSpan = trace.WithSpanKind(trace.SpanKindServer)
)

// startSpan puts the call's span in the context, as a child of the caller's if they named one.
// The entry gets a trace id even when nothing is traced.
func startSpan(ctx context.Context, traceParent string, entry *audit.Entry) (context.Context, trace.Span) {
	if traceParent != "" {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceParent})
	}
	ctx, span := tracer.Start(ctx, "tools/call", serverSpan)
	if id := span.SpanContext().TraceID(); id.IsValid() {
		entry.TraceID = id.String()
	} else {
		entry.TraceID = randomID(len(id))
	}
	return ctx, span
}

// endSpan records the tool, the role and the outcome. A span holds no person, argument or data.
func endSpan(span trace.Span, entry *audit.Entry) {
	if !span.IsRecording() {
		return
	}
	span.SetName(strings.TrimSpace("tools/call " + entry.KnownTool()))
	span.SetAttributes(
		attribute.String("mcp.method.name", "tools/call"), attribute.String("gen_ai.tool.name", entry.KnownTool()),
		attribute.String("cairn.role", entry.Role), attribute.String("cairn.outcome", string(entry.Outcome)),
	)
	if entry.Outcome != audit.Answered && entry.Outcome != audit.Declined {
		span.SetStatus(codes.Error, "")
	}
	span.End()
}

// randomID returns that many random bytes, in hexadecimal.
func randomID(bytes int) string {
	id := make([]byte, bytes)
	rand.Read(id)
	return hex.EncodeToString(id)
}
