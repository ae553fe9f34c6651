package access

import (
	"context"
	"log/slog"
	"path/filepath"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/metrics"
	"cairn/internal/schema"
	"cairn/internal/tool"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/duckdb"
	"cairn/internal/warehouse/files"
	"cairn/internal/warehouse/local"
	"cairn/test/harness"
)

// layers says which of the two layers of access are on. The product has no such switch: these
// tests wire its parts wrongly on purpose.
type layers struct{ database, model bool }

var (
	bothLayers   = layers{database: true, model: true}
	databaseOnly = layers{database: true}
	modelOnly    = layers{model: true}
	noLayer      = layers{}
)

// rewired is a warehouse that opens one grant's database, whichever it is asked for.
func rewired(w warehouse.Store, grant *access.Grant) warehouse.Store {
	return harness.Opening(w, func(ctx context.Context, source warehouse.Version, _ *access.Scope) (warehouse.DB, error) {
		scope, err := grant.Scope(source.Schema())
		if err != nil {
			return nil, err
		}
		return source.Open(ctx, scope)
	})
}

// grant decides what a principal may see.
func (s *shop) grant(who string) *access.Grant {
	rules, err := access.Load(filepath.Join(s.dir, access.FileName))
	harness.Must(s.t, err)
	grant, err := rules.Grant(access.Principal{Role: principal(who).Role, Attributes: principal(who).Attributes})
	harness.Must(s.t, err)
	return grant
}

func (s *shop) warehouse() (*config.Config, warehouse.Store) {
	c, err := config.Load(s.dir)
	harness.Must(s.t, err)
	w := local.New(sourceOf(c), c, filepath.Join(s.dir, "state"), slog.Default())
	s.t.Cleanup(func() { w.Close() })
	return c, w
}

// database opens a principal's own database, with nothing in front of it.
func (s *shop) database(who string) (warehouse.DB, *access.Scope) {
	grant := s.grant(who)
	_, w := s.warehouse()
	source, err := w.Current(s.t.Context(), grant.Rules.Usage(schema.Usage{}, true))
	harness.Must(s.t, err)
	scope, err := grant.Scope(source.Schema())
	harness.Must(s.t, err)
	db, err := source.Open(s.t.Context(), scope)
	harness.Must(s.t, err)
	s.t.Cleanup(db.Close)
	return db, scope
}

// through serves a principal with some layers on. A layer that is off is that of the role analyst, who sees everything.
func (s *shop) through(on layers, who string) host {
	grants := map[bool]*access.Grant{true: s.grant(who), false: s.grant("analyst")}
	c, w := s.warehouse()
	if on.database != on.model {
		w = rewired(w, grants[on.database])
	}
	return s.serve(c, w, grants[on.model])
}

func (s *shop) serve(c *config.Config, w warehouse.Store, grant *access.Grant) host {
	service, err := metrics.Open(c, w, slog.Default())
	harness.Must(s.t, err)
	registry, err := tool.NewRegistry(tool.Options{
		Limits: c.Limits, Grant: func(access.Principal) (*access.Grant, error) { return grant, nil },
	}, service.Tools()...)
	harness.Must(s.t, err)
	return func(name, arguments string) reply {
		result, err := registry.Call(s.t.Context(), tool.Call{Tool: name, Arguments: []byte(arguments)})
		harness.Must(s.t, err)
		return reply{result.Text, result.IsError}
	}
}

func sourceOf(c *config.Config) warehouse.Source {
	if c.Warehouse.Files != "" {
		return files.New(c)
	}
	return duckdb.New(c)
}
