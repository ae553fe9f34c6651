// Package project is the one place that wires Cairn's parts together.
package project

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"cairn/internal/access"
	"cairn/internal/audit"
	"cairn/internal/config"
	"cairn/internal/metrics"
	"cairn/internal/problem"
	"cairn/internal/server"
	"cairn/internal/tool"
	"cairn/internal/watch"
)

// Options are what a project takes from the process that opens it.
type Options struct {
	Log *slog.Logger
	// AuditTo takes the audit log in place of the file in the state folder.
	AuditTo io.Writer
	// Observe, when set, sees each entry of the audit log once it is written.
	Observe func(*audit.Entry)
	// Unlimited lifts the rate limit, for a command that makes many calls for one person.
	Unlimited bool
	// NoCatalogTools spares a command that calls none of them the reading of the product file.
	NoCatalogTools bool
}

// Project is an open project folder. Edits to its files take effect on the next call.
type Project struct {
	// Config is cairn.toml as it was at the start. The name, the list of tools and the use of TLS keep to it.
	Config   *config.Config
	Registry *tool.Registry
	Log      *slog.Logger

	options Options
	audit   *audit.Log
	// current looks at cairn.toml on each Get. latest is the last edition that it gave.
	current watch.Value[*edition]
	latest  atomic.Pointer[edition]
}

// Open reads the project in dir. It does not touch the warehouse yet.
func Open(dir string, o Options) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	p := &Project{Log: cmp.Or(o.Log, slog.Default()), options: o}
	p.current.Paths = watch.Files(filepath.Join(dir, config.FileName))
	p.current.Load = func() (*edition, error) { return p.loadEdition(dir) }
	first, err := p.current.Get()
	if err != nil {
		return nil, err
	}
	p.Config = first.config
	if err := p.openDoor(first); err != nil {
		_ = first.close() // it holds nothing yet
		return nil, err
	}
	return p, nil
}

// openDoor sets up the audit log and the registry.
func (p *Project) openDoor(first *edition) error {
	stateDir, err := config.StateDir()
	if err != nil {
		return err
	}
	p.audit = audit.Open(stateDir, p.Config.Name)
	if p.options.AuditTo != nil {
		p.audit = audit.To(p.options.AuditTo, p.Config.Name)
	}
	tools := first.metricTools
	if !p.options.NoCatalogTools {
		open, err := first.catalog.Get()
		if err != nil && !p.Config.HasMetrics() {
			return err
		} else if err != nil {
			p.Log.Error("the product file has errors, so only the metrics are served; mend it and start again", "error", err)
		}
		tools = slices.Concat(tools, open.tools)
	}
	var followers []*tool.Tool
	for _, t := range tools {
		followers = append(followers, t.Following(p.latestTool))
	}
	p.Registry, err = tool.NewRegistry(tool.Options{
		Prefix: p.Config.ToolPrefix, LimitsNow: p.limits, Grant: p.Grant, Audit: p.record, Log: p.Log,
	}, followers...)
	return err
}

// Close releases the project's databases and its audit log.
func (p *Project) Close() error {
	return errors.Join(p.latest.Load().close(), p.audit.Close())
}

func (p *Project) limits() config.Limits {
	e, _ := p.current.Get() // while cairn.toml is broken the last limits hold, and nothing is granted
	limits := e.config.Limits
	if p.options.Unlimited {
		limits.CallsPerMinute = 0
	}
	return limits
}

// LongestCall returns the limit on one call's time, as it was at the last call.
func (p *Project) LongestCall() time.Duration { return p.latest.Load().longestCall() }

func (p *Project) record(entry *audit.Entry) error {
	err := p.audit.Write(entry)
	if err == nil && p.options.Observe != nil {
		p.options.Observe(entry)
	}
	return err
}

// broken logs why a file that was edited no longer loads, and returns what a caller may be told.
func (p *Project) broken(file string, err error) error {
	p.Log.Error(file+" has errors, so calls are refused until it is mended", "error", err)
	return problem.Errorf("%s was changed and now has errors, so nothing is answered; the project's owner can see the fix with cairn check", file)
}

// Rules returns roles.toml as it is now. Nothing is granted while it or cairn.toml is broken.
func (p *Project) Rules() (*access.Rules, error) {
	e, err := p.current.Get()
	if err != nil {
		return nil, p.broken(config.FileName, err)
	}
	rules, err := e.rules.Get()
	if err != nil {
		return nil, p.broken(access.FileName, err)
	}
	return rules, nil
}

// Grant decides what a principal may see, under the rules as they are now.
func (p *Project) Grant(principal access.Principal) (*access.Grant, error) {
	rules, err := p.Rules()
	if err != nil {
		return nil, err
	}
	return rules.Grant(principal)
}

// latestTool need not look at cairn.toml, as the call's Grant has just done so.
func (p *Project) latestTool(name string) (*tool.Tool, error) {
	t, err := p.latest.Load().tool(name)
	switch {
	case err != nil:
		return nil, p.broken("the product file", err)
	case t == nil:
		return nil, problem.Errorf("the project no longer offers %s; use another tool", name)
	}
	return t, nil
}

// Metrics returns the project's metrics, for commands that go past the tools.
func (p *Project) Metrics() (*metrics.Service, error) {
	e, err := p.withMetrics()
	if err != nil {
		return nil, err
	}
	return e.metrics, nil
}

func (p *Project) withMetrics() (*edition, error) {
	e, err := p.current.Get()
	if err == nil && e.metrics == nil {
		err = e.config.File.At("metrics").Errorf("the project has no metrics; set models under [metrics]")
	}
	return e, err
}

// Prepare builds what a principal's first call would have to wait for. That call reports any failure.
func (p *Project) Prepare(ctx context.Context, principal access.Principal) {
	service, err := p.Metrics()
	if err != nil {
		return
	}
	if grant, err := p.Grant(principal); err == nil {
		service.Prepare(ctx, grant)
	}
}

// Server returns the project's MCP server. With olderProtocol it serves only the revisions before 2026-07-28.
func (p *Project) Server(olderProtocol bool) *server.Server {
	instructions := ""
	if p.Config.HasMetrics() {
		instructions = "Call list_metrics first, then answer with query_metric. Take every number from a tool's answer, and pass its notes on."
	}
	return server.New(server.Options{
		Name: p.Config.Name, Version: CurrentVersion(), Instructions: instructions, OlderProtocol: olderProtocol, Log: p.Log,
	}, p.Registry)
}
