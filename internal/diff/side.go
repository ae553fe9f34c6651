package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"cairn/internal/access"
	"cairn/internal/auth"
	"cairn/internal/config"
	"cairn/internal/metrics/dbt"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/project"
	"cairn/internal/schema"
)

// side is one version of the project.
type side struct {
	*project.Project
	// source is [warehouse] as it was written.
	source config.Warehouse
	rules  *access.Rules
	keys   []auth.Key

	// The rest is empty in a project with no metrics.
	model  *model.Graph
	tables *schema.Schema
	// metrics maps each role to the metrics that it may use.
	metrics map[string][]string
	// broken says why the old rules cannot be laid over today's data, if they cannot.
	broken error
}

// open opens both sides. Call release even after an error.
func (c *comparison) open(ctx context.Context) (release func(), err error) {
	scratch, err := os.MkdirTemp("", "cairn-diff-")
	if err != nil {
		return func() {}, err
	}
	c.old, c.now = new(side), new(side)
	release = func() {
		for _, s := range []*side{c.old, c.now} {
			if s.Project != nil {
				s.Close()
			}
		}
		os.RemoveAll(scratch)
	}
	if err := cmp.Or(c.now.open(ctx, c.Dir, func(*config.Config) {}), c.now.broken); err != nil {
		return release, err
	}
	if err := c.openOld(ctx, scratch); err != nil {
		cause := strings.ReplaceAll(err.Error(), filepath.Join(scratch, "tree")+string(filepath.Separator), c.Old+":")
		return release, problem.Errorf("the old version cannot be opened, so nothing is compared: %s", cause)
	}
	return release, nil
}

func (c *comparison) openOld(ctx context.Context, scratch string) error {
	if info, err := os.Stat(c.Old); err == nil && info.IsDir() {
		return c.old.open(ctx, c.Old, c.useTodaysData)
	}
	r, err := openRevision(ctx, c.now.Config.Dir, c.Old, scratch)
	if err != nil {
		return err
	}
	if err := errors.Join(r.write(ctx, config.FileName), r.write(ctx, access.FileName)); err != nil {
		return err
	}
	var failed error
	err = c.old.open(ctx, r.project, func(old *config.Config) {
		keys := cmp.Or(old.HTTP.APIKeys, config.DefaultAPIKeys)
		for _, path := range []*string{&old.Metrics.Models, &old.Catalog.Products, &keys} {
			if *path != "" && r.inRepository(*path) == "" && !filepath.IsAbs(*path) {
				*path = filepath.Join(c.now.Config.Dir, *path)
				c.note("%s lies outside the repository, so both versions read it as it is today.", *path)
			} else if *path != "" {
				failed = errors.Join(failed, r.write(ctx, *path))
			}
		}
		if !exists(old.Dir, keys) && !r.isTracked(ctx, keys) { // keys that git never holds are not the change's
			keys = c.now.Config.HTTP.APIKeys
		}
		old.HTTP.APIKeys = keys
		c.useTodaysData(old)
	})
	return cmp.Or(failed, err)
}

// useTodaysData points the old settings at the data of the new ones.
func (c *comparison) useTodaysData(old *config.Config) {
	now := c.now.Config
	old.Name = now.Name // a database server's logins are named after it
	if now.HasMetrics() {
		if old.Warehouse.Engine != now.Warehouse.Engine || old.Warehouse.URL != now.Warehouse.URL {
			old.Warehouse = now.Warehouse
		}
		old.Warehouse.Files, old.Warehouse.Path = now.Warehouse.Files, now.Warehouse.Path
	}
	if old.HasCatalog() && now.HasCatalog() && !exists(old.Dir, old.Catalog.Products) {
		old.Catalog.Products = now.Catalog.Products
		c.note("The old version has no product file of its own, so both read today's.")
	}
}

func exists(dir, path string) bool {
	_, err := os.Stat(absolute(dir, path))
	return err == nil
}

func absolute(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func (s *side) open(ctx context.Context, dir string, adjust func(*config.Config)) (err error) {
	s.Project, err = project.Open(dir, project.Options{
		Log: slog.New(slog.DiscardHandler), Unlimited: true, ShortLived: true,
		Adjust: func(c *config.Config) {
			s.source = c.Warehouse
			c.Limits.Rows, c.Limits.ReplyBytes = maxRows, maxReplyBytes
			adjust(c)
		},
	})
	if err != nil {
		return err
	}
	if s.rules, err = s.Rules(); err != nil {
		return err
	}
	if s.keys, err = auth.ReadKeys(s.Config.HTTP.APIKeys); err != nil || !s.Config.HasMetrics() {
		return err
	}
	loaded, err := dbt.Load(s.Config.Metrics.Models, s.Config.Metrics.Exclude)
	if err != nil {
		return err
	}
	s.model, s.broken = model.NewGraph(loaded), s.readData(ctx)
	return ctx.Err()
}

// readData lays the model and the rules over the warehouse.
func (s *side) readData(ctx context.Context) error {
	service, err := s.Metrics()
	if err != nil {
		return err
	}
	// A mistake in one metric is cairn check's to report. Here it only hides that metric.
	samples := s.rules.Samples()
	_, sights, err := service.Check(ctx, s.rules, samples)
	if len(sights) != len(samples) {
		return fmt.Errorf("cannot read the model: %w", err)
	}
	s.metrics = map[string][]string{}
	for i, sample := range samples {
		s.metrics[sample.Role] = sights[i].Metrics
	}
	version, _, err := s.Version(ctx, s.rules, true)
	if err != nil {
		return err
	}
	s.tables = version.Schema()
	return s.rules.Check(s.tables)
}
