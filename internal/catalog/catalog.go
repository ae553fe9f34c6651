// Package catalog serves a seller's products to assistants that the seller does not control.
//
// A view is the catalog as one set of visibilities sees it, with indexes of its own. An offer is what a buyer can
// order: a variant, or a product that has none. Filters are met by offers, and searches find products.
package catalog

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cairn/internal/access"
	"cairn/internal/catalog/products"
	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/tool"
	"cairn/internal/watch"
)

// Catalog is a project's product file, kept current. It is safe for concurrent use.
type Catalog struct {
	config *config.Config
	log    *slog.Logger
	// hasProtocols is as it was at the start, since hosts keep the list of tools.
	hasProtocols bool
	file         atomic.Pointer[watch.Value[*loadedFile]]
}

// loadedFile is one version of the file, with a view for each set of visibilities that has called.
type loadedFile struct {
	file     *products.File
	synonyms [][]string
	// views holds a func() *view under each set.
	views sync.Map
}

// Open reads and checks the product file. Indexes are built when a role first needs them.
func Open(c *config.Config, log *slog.Logger) (*Catalog, error) {
	catalog := &Catalog{config: c, log: log}
	catalog.file.Store(catalog.watchFile())
	current, err := catalog.current()
	if err != nil {
		return nil, err
	}
	catalog.hasProtocols = current.file.HasProtocols
	return catalog, nil
}

// Tools returns the tools that the file and the settings call for.
func (c *Catalog) Tools() []*tool.Tool {
	tools := []*tool.Tool{newTool(c, searchSpec, c.search), newTool(c, detailSpec, c.detail)}
	if c.hasProtocols {
		tools = append(tools, newTool(c, compatibilitySpec, checkCompatibility))
	}
	if c.config.Catalog.QuoteURL != "" {
		tools = append(tools, newTool(c, quoteSpec, c.quote))
	}
	return tools
}

// newTool is where a grant becomes a view. Past it, nothing asks who is calling.
func newTool[In, Out any](c *Catalog, spec tool.Spec, run func(*view, In) (Out, error)) *tool.Tool {
	return tool.New(spec, func(ctx context.Context, grant *access.Grant, in In) (out Out, err error) {
		current, err := c.current()
		if err != nil {
			// An earlier version might show what the change was meant to hide. The text goes to the log alone.
			return out, fmt.Errorf("the catalog is not served until its file is mended: %s", err.Error())
		}
		v := current.view(grant.Catalog)
		if spec.Name == searchSpec.Name {
			if err := v.refuseFieldNames(tool.Unknown(ctx)); err != nil {
				return out, err
			}
		}
		return run(v, in)
	})
}

// refuseFieldNames refuses an unknown argument that is named after a field or a spec, as in {"category": "Tents"}.
// To ignore it would search every category.
func (v *view) refuseFieldNames(unknown []string) error {
	var problems problem.List
	for _, name := range unknown {
		if c, err := v.fieldsBeside(false).column(name); err == nil {
			problems.Addf(problem.Place{}, "%s is not an argument; to filter on it, send %s as a key of filters", name,
				c.name)
		}
	}
	return problems.Err()
}

// current returns the file as it is now. Its error may quote hidden rows.
func (c *Catalog) current() (*loadedFile, error) {
	file := c.file.Load()
	e, err := file.Get()
	if err == nil && !e.file.Expires.IsZero() && time.Now().After(e.file.Expires) {
		c.file.CompareAndSwap(file, c.watchFile())
		return c.file.Load().Get()
	}
	return e, err
}

func (c *Catalog) watchFile() *watch.Value[*loadedFile] {
	return &watch.Value[*loadedFile]{
		Paths: func() []string { return []string{c.config.Catalog.Products} },
		Load: func() (*loadedFile, error) {
			// One caller's deadline is not to end a reading that all callers wait for.
			file, err := products.Read(context.Background(), c.config, time.Now())
			c.log.Debug("read the product file", "file", c.config.Catalog.Products, "error", err)
			return &loadedFile{file: file, synonyms: c.config.Catalog.Synonyms}, err
		},
	}
}

func (e *loadedFile) view(visibilities []string) *view {
	visibilities = normalised(visibilities)
	key := strings.Join(visibilities, "\x00")
	build, ok := e.views.Load(key)
	if !ok {
		build, _ = e.views.LoadOrStore(key, sync.OnceValue(func() *view { return newView(e.file, visibilities, e.synonyms) }))
	}
	return build.(func() *view)()
}

func normalised(visibilities []string) []string {
	lower := make([]string, len(visibilities))
	for i, visibility := range visibilities {
		lower[i] = strings.ToLower(visibility)
	}
	slices.Sort(lower)
	return slices.Compact(lower)
}
