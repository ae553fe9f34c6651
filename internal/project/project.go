// Package project is the one place that wires Cairn's parts together.
package project

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"runtime/debug"
	"slices"

	"cairn/internal/access"
	"cairn/internal/audit"
	"cairn/internal/config"
	"cairn/internal/metrics"
	"cairn/internal/problem"
	"cairn/internal/server"
	"cairn/internal/tool"
	"cairn/internal/watch"
)

// Version is set when a release is built.
var Version = ""

// CurrentVersion names this build.
func CurrentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && Version == "" && info.Main.Version != "(devel)" {
		return cmp.Or(info.Main.Version, "dev")
	}
	return cmp.Or(Version, "dev")
}

// Options are what a project takes from the process that opens it.
type Options struct {
	Log *slog.Logger
	// AuditTo takes the audit log in place of the file in the state folder.
	AuditTo io.Writer
	// Observe, when set, sees each entry of the audit log once it is written.
	Observe func(*audit.Entry)
	// Unlimited lifts the rate limit, for a command that makes many calls for one person.
	Unlimited bool
}

// Project is an open project folder. Edits to its files take effect on the next call.
type Project struct {
	// Config is cairn.toml as it was at the start. The list of tools, TLS and [limits] keep to it.
	Config   *config.Config
	Registry *tool.Registry
	Log      *slog.Logger

	stateDir string
	audit    *audit.Log
	rules    watch.Value[*access.Rules]
	parts    watch.Value[*parts]
	// open is the parts that were loaded last; only parts.Load touches it.
	open *parts
}

// Open reads the project in dir, and reports the problems of all its files together.
// It does not touch the data yet.
func Open(dir string, o Options) (*Project, error) {
	c, err := config.Load(dir)
	if err != nil {
		return nil, err
	}
	p := &Project{Config: c, Log: cmp.Or(o.Log, slog.Default())}
	if p.stateDir, err = config.StateDir(); err != nil {
		return nil, err
	}
	rules := filepath.Join(c.Dir, access.FileName)
	p.rules.Paths = func() []string { return []string{rules, c.File.Path} }
	p.rules.Load = func() (*access.Rules, error) {
		loaded, err := access.Load(rules)
		if current, _ := p.parts.Get(); err == nil && current != nil { // a broken cairn.toml refuses calls by itself
			loaded.OpenToAnyone(current.anonymousRole)
		}
		return loaded, err
	}
	p.parts.Paths, p.parts.Load = func() []string { return []string{c.File.Path} }, p.loadParts

	var problems problem.List
	_, err = p.rules.Get()
	problems.Add(problem.Place{}, err)
	first, err := p.parts.Get()
	if problems.Add(problem.Place{}, err); len(problems) > 0 {
		return nil, errors.Join(problems.Err(), first.close())
	}
	if p.audit = audit.Open(p.stateDir, c.Name); o.AuditTo != nil {
		p.audit = audit.To(o.AuditTo, c.Name)
	}
	var tools []*tool.Tool
	for _, t := range first.tools {
		tools = append(tools, t.Following(func() (*tool.Tool, error) { return p.currentTool(t.Name) }))
	}
	limits := c.Limits
	if o.Unlimited {
		limits.CallsPerMinute = 0
	}
	p.Registry, err = tool.NewRegistry(tool.Options{
		Prefix: c.ToolPrefix, Limits: limits, Grant: p.Grant, Log: p.Log,
		Audit: func(entry *audit.Entry) error {
			err := p.audit.Write(entry)
			if err == nil && o.Observe != nil {
				o.Observe(entry)
			}
			return err
		},
	}, tools...)
	return p, err
}

// Close releases the project's databases and its audit log.
func (p *Project) Close() error {
	current, _ := p.parts.Get()
	return errors.Join(current.close(), p.audit.Close())
}

// mended logs why a file that was edited no longer loads, and returns what a caller may be told.
func (p *Project) mended(file string, err error) error {
	if err == nil {
		return nil
	}
	p.Log.Error(file+" has errors, so calls are refused until it is mended", "error", err)
	return problem.Errorf("%s was changed and now has errors, so nothing is answered; the project's owner can see the fix with cairn check", file)
}

// Rules returns roles.toml as it is now. A broken one grants nothing.
func (p *Project) Rules() (*access.Rules, error) {
	rules, err := p.rules.Get()
	if err != nil {
		return nil, p.mended(access.FileName, err)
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

func (p *Project) currentTool(name string) (*tool.Tool, error) {
	current, err := p.parts.Get()
	if err != nil {
		return nil, p.mended(config.FileName, err)
	}
	i := slices.IndexFunc(current.tools, func(t *tool.Tool) bool { return t.Name == name })
	if i < 0 {
		return nil, problem.Errorf("the project no longer offers %s; use another tool", name)
	}
	return current.tools[i], nil
}

// Metrics returns the project's metrics, for commands that go past the tools.
func (p *Project) Metrics() (*metrics.Service, error) {
	current, err := p.parts.Get()
	if err == nil && current.metrics == nil {
		err = p.Config.File.At("metrics").Errorf("the project has no metrics; set models under [metrics]")
	}
	if err != nil {
		return nil, err
	}
	return current.metrics, nil
}

// Prepare builds what a principal's first call would have to wait for. That call reports any failure.
func (p *Project) Prepare(ctx context.Context, principal access.Principal) {
	service, err := p.Metrics()
	if grant, refusal := p.Grant(principal); err == nil && refusal == nil {
		service.Prepare(ctx, grant)
	}
}

// Server returns the project's MCP server. With olderProtocol it serves only the revisions before 2026-07-28.
func (p *Project) Server(olderProtocol bool) *server.Server {
	instructions := ""
	if p.Config.HasMetrics() {
		instructions = p.Registry.Prefixed("Call list_metrics first, then answer with query_metric. Take every number from a tool's answer, and pass its notes on.")
	}
	return server.New(server.Options{
		Name: p.Config.Name, Version: CurrentVersion(), Instructions: instructions, OlderProtocol: olderProtocol, Log: p.Log,
	}, p.Registry)
}
