package main

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"time"

	"cairn/internal/config"
	"cairn/internal/project"
	"cairn/internal/server"
	"cairn/internal/telemetry"
)

type serveCommand struct {
	Identity
	HTTP          string     `placeholder:"ADDR" help:"Serve Streamable HTTP at /mcp on this address, such as 127.0.0.1:8080. Each request's token gives its role."`
	Audit         string     `enum:"file,stderr" default:"file" env:"CAIRN_AUDIT" help:"Where the audit log goes: the state folder's file, or stderr."`
	Prometheus    string     `placeholder:"ADDR" help:"Serve Prometheus metrics at /metrics on this address."`
	OTLP          string     `name:"otlp" placeholder:"URL" env:"CAIRN_OTLP" help:"Send traces to this OpenTelemetry collector, over HTTP. The standard OTEL_ variables work too."`
	OlderProtocol bool       `help:"Serve only the revisions before 2026-07-28, for a host that mixes the two."`
	LogLevel      slog.Level `default:"info" env:"CAIRN_LOG_LEVEL" placeholder:"LEVEL" help:"The least that is logged: debug, info, warn or error."`
}

func (*serveCommand) Help() string {
	return `On stdio it answers one person, as --role. Over HTTP it answers many, identified as [http] in cairn.toml says. Logs are JSON, on stderr.

Examples:

    cairn serve --role regional_lead --attr region=EMEA
    cairn serve --http 127.0.0.1:8080`
}

func (c *serveCommand) Run(ctx context.Context, g *Globals) error {
	log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: c.LogLevel}))
	options := project.Options{Log: log}
	var metrics *telemetry.Metrics
	if c.Prometheus != "" {
		metrics = telemetry.NewMetrics()
		options.Observe = metrics.Observe
	}
	if c.Audit == "stderr" {
		options.AuditTo = os.Stderr
	}
	p, err := project.Open(g.Project, options)
	if err != nil {
		return err
	}
	defer p.Close()
	stopTraces, err := telemetry.StartTraces(ctx, c.OTLP, "cairn "+p.Config.Name, log)
	if err != nil {
		return err
	}
	defer stopTraces()
	if metrics != nil {
		metrics.WatchCopy(p.CopiedAt)
		if err := c.servePrometheus(ctx, metrics, log); err != nil {
			return err
		}
	}
	if c.HTTP != "" {
		return c.serveHTTP(ctx, p)
	}
	return c.serveStdio(ctx, p)
}

func (c *serveCommand) serveStdio(ctx context.Context, p *project.Project) error {
	principal, err := c.principal()
	if err != nil {
		return err
	}
	if _, err := p.Grant(principal); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop() // the end of input ends the preparation too
	go p.Prepare(ctx, principal)
	return p.Server(c.OlderProtocol).ServeStdio(ctx, principal, os.Stdin, os.Stdout)
}

func (c *serveCommand) serveHTTP(ctx context.Context, p *project.Project) error {
	handler, err := p.Handler(c.OlderProtocol)
	if err != nil {
		return err
	}
	listener, err := server.Listen(c.HTTP, p.Config.HTTP)
	if err != nil {
		return err
	}
	if c.Role != "" || c.Attr != nil {
		p.Log.Warn("--role and --attr are ignored over HTTP, where each request's token gives them")
	}
	p.Log.Info("serving MCP", "address", listener.Addr().String(), "path", server.Path, "tls", p.Config.HTTP.TLSCert != "")
	return server.ServeHTTP(ctx, listener, handler, p.LongestCall, p.Log)
}

// servePrometheus uses an address of its own, so that callers of MCP need not be able to reach it.
func (c *serveCommand) servePrometheus(ctx context.Context, metrics http.Handler, log *slog.Logger) error {
	listener, err := server.Listen(c.Prometheus, config.HTTP{})
	if err != nil {
		return err
	}
	log.Info("serving Prometheus metrics", "address", listener.Addr().String())
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	go func() {
		if err := server.ServeHTTP(ctx, listener, mux, func() time.Duration { return 0 }, log); err != nil {
			log.Error("Prometheus metrics are no longer served", "error", err)
		}
	}()
	return nil
}
