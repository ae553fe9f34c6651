package project

import (
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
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

// parts is what one text of cairn.toml makes. The rules, the model and the catalog each follow their own files.
type parts struct {
	text   []byte
	config *config.Config
	rules  watch.Value[*access.Rules]
	// These three are nil in a project with no metrics.
	store       warehouse.Store
	metrics     *metrics.Service
	metricTools []*tool.Tool
	// catalog is read when it is first needed, so that metrics neither wait for it nor fail with it.
	catalog watch.Value[openCatalog]

	// users counts the calls under way, and one more for as long as these are the latest parts.
	users   atomic.Int64
	closing sync.Once
}

// openCatalog is empty in a project with no catalog.
type openCatalog struct {
	*catalog.Catalog
	tools []*tool.Tool
}

// openParts reports the problems of the rules and the model together.
func openParts(c *config.Config, log *slog.Logger) (*parts, error) {
	stateDir, err := config.StateDir()
	if err != nil {
		return nil, err
	}
	e, rulesPath := &parts{config: c}, filepath.Join(c.Dir, access.FileName)
	e.users.Store(1)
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
		if e.store, err = OpenStore(c, stateDir, log); err == nil {
			e.metrics, err = metrics.Open(c, e.store, log)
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
func (e *parts) tool(name string) (*tool.Tool, error) {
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

// hold counts one more use. It fails if the parts have been replaced, and their last use has ended.
func (e *parts) hold() bool {
	for {
		users := e.users.Load()
		if users == 0 || e.users.CompareAndSwap(users, users+1) {
			return users > 0
		}
	}
}

// release ends a use, and closes the parts after the last.
func (e *parts) release() error {
	if e.users.Add(-1) > 0 {
		return nil
	}
	return e.close()
}

func (e *parts) close() (err error) {
	if e.store != nil {
		e.closing.Do(func() { err = e.store.Close() })
	}
	return err
}
