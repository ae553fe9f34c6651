package project

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cairn/internal/access"
	"cairn/internal/catalog"
	"cairn/internal/config"
	"cairn/internal/metrics"
	"cairn/internal/problem"
	"cairn/internal/tool"
	"cairn/internal/warehouse"
	"cairn/internal/watch"
)

// edition is the project under one text of cairn.toml. Its parts follow their own files.
type edition struct {
	text   []byte
	config *config.Config
	rules  watch.Value[*access.Rules]
	// These three are nil in a project with no metrics.
	warehouse   warehouse.Store
	metrics     *metrics.Service
	metricTools []*tool.Tool
	// catalog is read when it is first needed, so that metrics neither wait for it nor fail with it.
	catalog watch.Value[openCatalog]
}

// openCatalog is empty in a project with no catalog.
type openCatalog struct {
	*catalog.Catalog
	tools []*tool.Tool
}

// loadEdition builds the project anew, unless cairn.toml still says the same.
func (p *Project) loadEdition(dir string) (*edition, error) {
	text, _ := os.ReadFile(filepath.Join(dir, config.FileName)) // config.Load reports what cannot be read
	old := p.latest.Load()
	if old != nil && bytes.Equal(text, old.text) {
		return old, nil
	}
	c, err := config.Load(dir)
	if err != nil {
		return nil, err
	}
	next, err := newEdition(c, p.Log)
	if err != nil {
		return nil, err
	}
	next.text = text
	p.latest.Store(next)
	if old != nil {
		p.Log.Info(config.FileName + " was read anew")
		time.AfterFunc(2*old.longestCall(), func() { _ = old.close() }) // its calls have ended by then
	}
	return next, nil
}

// newEdition reports the problems of the rules and the model together.
func newEdition(c *config.Config, log *slog.Logger) (*edition, error) {
	stateDir, err := config.StateDir()
	if err != nil {
		return nil, err
	}
	e, rulesPath := &edition{config: c}, filepath.Join(c.Dir, access.FileName)
	e.rules.Paths, e.rules.Still = watch.Files(rulesPath), 100*time.Millisecond
	e.rules.Load = func() (*access.Rules, error) {
		rules, err := access.Load(rulesPath)
		if err == nil {
			rules.OpenToAnyone(c.HTTP.AnonymousRole)
		}
		return rules, err
	}
	e.catalog.Paths = watch.Files() // once open, it follows its file itself
	e.catalog.Load = func() (openCatalog, error) {
		if !c.HasCatalog() {
			return openCatalog{}, nil
		}
		open, err := catalog.Open(c, log)
		if err != nil {
			return openCatalog{}, err
		}
		return openCatalog{open, open.Tools()}, nil
	}

	var problems problem.List
	_, err = e.rules.Get()
	problems.Add(problem.Place{}, err)
	if c.HasMetrics() {
		if e.warehouse, err = OpenStore(c, stateDir, log); err == nil {
			e.metrics, err = metrics.Open(c, e.warehouse, log)
		}
		problems.Add(problem.Place{}, err)
	}
	if err := problems.Err(); err != nil {
		_ = e.close() // it holds nothing yet
		return nil, err
	}
	if e.metrics != nil {
		e.metricTools = e.metrics.Tools()
	}
	return e, nil
}

// tool returns nil when there is none of that name. Its error is the product file's.
func (e *edition) tool(name string) (*tool.Tool, error) {
	named := func(t *tool.Tool) bool { return t.Name == name }
	if i := slices.IndexFunc(e.metricTools, named); i >= 0 {
		return e.metricTools[i], nil
	}
	open, err := e.catalog.Get()
	if i := slices.IndexFunc(open.tools, named); i >= 0 {
		return open.tools[i], nil
	}
	return nil, err
}

func (e *edition) longestCall() time.Duration {
	return time.Duration(e.config.Limits.Seconds) * time.Second
}

func (e *edition) close() error {
	if e.warehouse == nil {
		return nil
	}
	return e.warehouse.Close()
}
