package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"cairn/internal/problem"
)

// flushTimeout bounds how long a collector that is away can delay the exit.
const flushTimeout = 5 * time.Second

// StartTraces sets OpenTelemetry's global provider, if collector or the standard OTEL_ variables ask for traces.
// collector is the base URL of an OTLP/HTTP endpoint. stop sends the spans that are pending.
func StartTraces(ctx context.Context, collector, service string, log *slog.Logger) (stop func(), err error) {
	stop = func() {}
	exporter := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER"))
	asked := cmp.Or(collector, exporter, exporterSetting("ENDPOINT")) != ""
	if !asked || exporter == "none" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return stop, nil
	}
	protocol := exporterSetting("PROTOCOL")
	if exporter != "" && exporter != "otlp" || protocol == "grpc" {
		// These are often set for every program on a machine, so they must not stop this one.
		log.Warn("traces are sent only as OTLP over HTTP; set OTEL_TRACES_EXPORTER=otlp and " +
			"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, or use --otlp")
		if collector == "" {
			return stop, nil
		}
		protocol = ""
	}
	var options []otlptracehttp.Option
	var batching []sdktrace.BatchSpanProcessorOption
	if collector != "" {
		if u, err := url.Parse(collector); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, problem.Errorf("the collector's address is not complete; write it as http://localhost:4318")
		}
		options = append(options, otlptracehttp.WithEndpointURL(strings.TrimSuffix(collector, "/")+"/v1/traces"))
		if protocol == "" {
			options = append(options, otlptracehttp.WithEncoding(otlptracehttp.EncodingJSON))
		}
	}
	if os.Getenv("OTEL_BSP_SCHEDULE_DELAY") == "" {
		batching = append(batching, sdktrace.WithBatchTimeout(time.Second))
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("cannot send traces", "error", err) }))
	client, err := otlptracehttp.New(ctx, options...)
	if err != nil {
		return nil, err
	}
	// The provider lays this over what OTEL_RESOURCE_ATTRIBUTES says, so the environment is read again to win.
	self, _ := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", service)), resource.WithFromEnv())
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(client, batching...), sdktrace.WithResource(self))
	otel.SetTracerProvider(provider)
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}, nil
}

// exporterSetting reads a standard variable: the one for traces, or else the one for all signals.
func exporterSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}
