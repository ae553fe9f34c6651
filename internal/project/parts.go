package project

import (
	"bytes"
	"log/slog"
	"os"
	"time"

	"cairn/internal/catalog"
	"cairn/internal/config"
	"cairn/internal/metrics"
	"cairn/internal/tool"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/duckdb"
	"cairn/internal/warehouse/postgres"
	"cairn/internal/warehouse/trino"
)

// parts is what one reading of cairn.toml gives.
type parts struct {
	text          []byte
	anonymousRole string
	warehouse     warehouse.Warehouse
	metrics       *metrics.Service
	catalog       *catalog.Catalog
	tools         []*tool.Tool
}

// loadParts builds the parts anew, unless cairn.toml still says the same.
func (p *Project) loadParts() (*parts, error) {
	text, _ := os.ReadFile(p.Config.File.Path) // config.Load reports what cannot be read
	if p.open != nil && bytes.Equal(text, p.open.text) {
		return p.open, nil
	}
	c, err := config.Load(p.Config.Dir)
	if err != nil {
		return nil, err
	}
	next := &parts{text: text, anonymousRole: c.HTTP.AnonymousRole}
	if c.HasCatalog() {
		if next.catalog, err = catalog.Open(c, p.Log); err != nil {
			return nil, err
		}
		next.tools = next.catalog.Tools()
	}
	if c.HasMetrics() {
		next.warehouse = OpenWarehouse(c, p.stateDir, p.Log)
		if next.metrics, err = metrics.Open(c, next.warehouse, p.Log); err != nil {
			_ = next.close() // nothing was opened yet
			return nil, err
		}
		next.tools = append(next.tools, next.metrics.Tools()...)
	}
	if old := p.open; old != nil {
		p.Log.Info(config.FileName + " was read anew; a change to the list of tools, to TLS or to the rate limits needs a restart")
		time.AfterFunc(2*time.Duration(p.Config.Limits.Seconds)*time.Second, func() { _ = old.close() }) // its calls have ended by then
	}
	p.open = next
	return next, nil
}

// OpenWarehouse returns the engine that a configuration names.
func OpenWarehouse(c *config.Config, stateDir string, log *slog.Logger) warehouse.Warehouse {
	switch c.Warehouse.Engine {
	case "postgres":
		return postgres.New(c, log)
	case "trino":
		return trino.New(c, log)
	}
	return duckdb.New(c, stateDir, log)
}

func (p *parts) close() error {
	if p == nil || p.warehouse == nil {
		return nil
	}
	return p.warehouse.Close()
}
