// Package project is the one place that wires Cairn's parts together, and holds the table of drivers.
//
// A Project is an open folder. Its parts are what one text of cairn.toml makes: the store, the metrics and
// the catalog. A State is those parts with one reading of roles.toml; each call takes one, and keeps to it.
package project

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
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
	"cairn/internal/warehouse"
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
	// ShortLived is for a command that ends after its calls. They wait longer for a new copy of the warehouse.
	ShortLived bool
	// Adjust, when set, may change cairn.toml's settings before they are validated.
	Adjust func(*config.Config)
}

// Project is an open project folder. Edits to its files take effect on the next call.
type Project struct {
	// Config is cairn.toml as it was at the start. The name, the list of tools and the use of TLS keep to it.
	Config   *config.Config
	Registry *tool.Registry
	Log      *slog.Logger

	options Options
	audit   *audit.Log
	// settings looks at cairn.toml on each Get. latest is the last that it loaded.
	settings watch.Value[*parts]
	latest   atomic.Pointer[parts]
	closed   atomic.Bool
}

// Open reads the project in dir. It does not touch the warehouse yet.
func Open(dir string, o Options) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	p := &Project{Log: cmp.Or(o.Log, slog.Default()), options: o}
	p.settings.Paths = watch.Files(filepath.Join(dir, config.FileName))
	p.settings.Load = func() (*parts, error) { return p.reload(dir) }
	first, err := p.settings.Get()
	if err != nil {
		return nil, err
	}
	p.Config = first.config
	if err := p.openRegistry(first); err != nil {
		_ = first.release() // it holds nothing yet
		return nil, err
	}
	return p, nil
}

// reload builds the project's parts anew, unless cairn.toml still says the same.
func (p *Project) reload(dir string) (*parts, error) {
	text, _ := os.ReadFile(filepath.Join(dir, config.FileName)) // config.Load reports what cannot be read
	old := p.latest.Load()
	if old != nil && (bytes.Equal(text, old.text) || p.closed.Load()) {
		return old, nil
	}
	c, err := config.LoadAdjusted(dir, p.options.Adjust)
	if err != nil {
		return nil, err
	}
	next, err := openParts(c, p.Log)
	if err != nil {
		return nil, err
	}
	if copier, ok := next.store.(warehouse.Copier); ok && p.options.ShortLived {
		copier.WaitLonger()
	}
	next.text = text
	p.latest.Store(next)
	if old != nil {
		p.Log.Info(config.FileName + " was read anew")
		p.release(old)
	}
	return next, nil
}

// release ends one use of some parts.
func (p *Project) release(used *parts) {
	if err := used.release(); err != nil {
		p.Log.Warn("cannot close the warehouse", "error", err)
	}
}

// openRegistry sets up the audit log and the registry.
func (p *Project) openRegistry(first *parts) error {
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
	p.Registry, err = tool.NewRegistry(tool.Options{
		Prefix: p.Config.ToolPrefix, Acquire: func() tool.State { return p.Acquire() }, Audit: p.record, Log: p.Log,
	}, tools...)
	return err
}

// Close closes the project's databases, which stops any copy, and its audit log.
func (p *Project) Close() error {
	p.closed.Store(true)
	return errors.Join(p.latest.Load().close(), p.audit.Close())
}

// LongestCall returns the limit on one call's time, as it was at the last call.
func (p *Project) LongestCall() time.Duration {
	return time.Duration(p.latest.Load().config.Limits.Seconds) * time.Second
}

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
	return problem.Errorf("%s was changed and now has errors, so nothing is answered; "+
		"the project's owner can see the fix with cairn check", file)
}

// Rules returns roles.toml as it is now. Nothing is granted while it or cairn.toml is broken.
func (p *Project) Rules() (*access.Rules, error) {
	s := p.Acquire()
	defer s.Release()
	return s.Rules()
}

// Grant decides what a principal may see, under the rules as they are now.
func (p *Project) Grant(principal access.Principal) (*access.Grant, error) {
	s := p.Acquire()
	defer s.Release()
	return s.Grant(principal)
}

// Metrics returns the project's metrics, for a command that goes past the tools. They serve until cairn.toml changes.
func (p *Project) Metrics() (*metrics.Service, error) {
	s := p.Acquire()
	defer s.Release()
	return s.parts.metrics, s.needMetrics()
}

// Prepare builds what a principal's first call would have to wait for. That call reports any failure.
func (p *Project) Prepare(ctx context.Context, principal access.Principal) {
	s := p.Acquire()
	defer s.Release()
	if s.needMetrics() != nil {
		return
	}
	if copier, ok := s.parts.store.(warehouse.Copier); ok { // a project that nobody asks must cost its warehouse nothing
		if usage, _ := s.parts.metrics.Usage(s.rules); !copier.IsReady(usage) {
			return
		}
	}
	if grant, err := s.Grant(principal); err == nil {
		s.parts.metrics.Prepare(ctx, grant)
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
