// Package catalog serves a seller's products to assistants that the seller does not control.
package catalog

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"cairn/internal/access"
	"cairn/internal/catalog/products"
	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/tool"
)

// Catalog is a project's product file, kept current. It is safe for concurrent use.
type Catalog struct {
	config *config.Config
	log    *slog.Logger
	// hasProtocols is as it was at the start, since hosts keep the list of tools.
	hasProtocols bool

	mutex   sync.Mutex
	edition *edition
}

// edition is one version of the file, with a view for each set of visibilities that has called.
type edition struct {
	info os.FileInfo
	file *products.File
	// err says why the file cannot be served. It may quote hidden rows, so it is not for callers.
	err   error
	views map[string]func() *view
}

// Open reads and checks the product file. Indexes are built when a role first needs them.
func Open(c *config.Config, log *slog.Logger) (*Catalog, error) {
	catalog := &Catalog{config: c, log: log}
	current := catalog.current()
	if current.err != nil {
		return nil, current.err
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
	return tool.New(spec, func(_ context.Context, grant *access.Grant, in In) (out Out, err error) {
		current := c.current()
		if current.err != nil {
			// An earlier edition might show what the change was meant to hide. The text goes to the log alone.
			return out, fmt.Errorf("the catalog is not served until its file is mended: %s", current.err.Error())
		}
		return run(c.view(current, grant.Catalog), in)
	})
}

// current returns the edition of the file as it is now, and reads the file if that is a new one.
func (c *Catalog) current() *edition {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	path := c.config.Catalog.Products
	info, err := os.Stat(path)
	if err != nil {
		return &edition{err: problem.Place{File: path}.Errorf("cannot be found; put it back, or correct products under [catalog]")}
	}
	if c.edition != nil && c.edition.is(info) {
		return c.edition
	}
	// One caller's deadline is not to end a reading that all callers wait for.
	file, err := products.Read(context.Background(), c.config, time.Now())
	if c.edition != nil && err == nil {
		c.log.Info("read the changed catalog", "file", path, "products", len(file.Rows))
	}
	c.edition = &edition{info: info, file: file, err: err, views: map[string]func() *view{}}
	return c.edition
}

func (e *edition) is(info os.FileInfo) bool {
	expired := e.file != nil && !e.file.Expires.IsZero() && time.Now().After(e.file.Expires)
	return !expired && os.SameFile(e.info, info) && e.info.ModTime().Equal(info.ModTime()) && e.info.Size() == info.Size() && e.info.Mode() == info.Mode()
}

func (c *Catalog) view(e *edition, visibilities []string) *view {
	visibilities = normalised(visibilities)
	key := strings.Join(visibilities, "\x00")
	c.mutex.Lock()
	build := e.views[key]
	if build == nil {
		build = sync.OnceValue(func() *view { return newView(e.file, visibilities) })
		e.views[key] = build
	}
	c.mutex.Unlock()
	return build()
}

func normalised(visibilities []string) []string {
	lower := make([]string, len(visibilities))
	for i, visibility := range visibilities {
		lower[i] = strings.ToLower(visibility)
	}
	slices.Sort(lower)
	return slices.Compact(lower)
}
