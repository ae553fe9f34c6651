// Package scaffold writes a first project for data that has none.
package scaffold

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/project"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
)

// The folders that a new project may get.
const (
	modelsFolder = "semantic"
	linksFolder  = "data"
)

// Options say what to make a project of.
type Options struct {
	// Sources are table files, folders of them, a DuckDB file, a PostgreSQL URL, a dbt project or a product export.
	Sources []string
	// Catalog is a file to serve as products, whatever it looks like.
	Catalog string
	Reading config.Reading
	Log     *slog.Logger
}

// Report says what was written.
type Report struct {
	// Files are relative to the project's folder.
	Files []string
	// Findings are sentences about the data, for a person to review.
	Findings []string
	// Metric and GroupBy make a first query. Either may be empty.
	Metric, GroupBy string
	// NeedsGrants is true when the warehouse needs cairn grants before it answers.
	NeedsGrants, HasCatalog bool
}

// draft is a project while it is being written.
type draft struct {
	Report
	dir     string
	options Options
	sources
	// created lists the files and folders to take back after a failure.
	created []string
	// granted are the analyst's tables, and personal their columns that look personal.
	granted  []schema.Name
	personal map[schema.Name][]string
	loadedAt []string
}

// Write makes dir a project. It replaces nothing, and when it fails it leaves nothing.
func Write(ctx context.Context, dir string, o Options) (_ *Report, err error) {
	d := &draft{options: o, personal: map[schema.Name][]string{}}
	if d.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			for _, path := range slices.Backward(d.created) {
				_ = os.Remove(path) // the first error is the one to report
			}
		}
	}()
	if err := o.Reading.Check(func(string) problem.Place { return problem.Place{} }); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(d.dir, 0o777); err != nil {
		return nil, err
	}
	// Claiming these first stops a second run before it reads any data.
	if err := errors.Join(d.create(config.FileName, ""), d.create(access.FileName, "")); err != nil {
		return nil, err
	}
	if err := d.gather(ctx); err != nil {
		return nil, err
	}
	d.NeedsGrants, d.HasCatalog = d.url != "", d.products != ""
	if d.models != "" {
		if err := d.study(ctx); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(d.fill(config.FileName, d.configText()), d.fill(access.FileName, d.rolesText())); err != nil {
		return nil, err
	}
	if d.HasCatalog {
		if err := d.finishCatalog(ctx); err != nil {
			return nil, err
		}
	}
	return &d.Report, nil
}

// study reads the warehouse through the same engine that will serve it.
func (d *draft) study(ctx context.Context) error {
	if d.existing == nil {
		if err := d.makeFolder(modelsFolder); err != nil {
			return err
		}
	}
	if err := d.fill(config.FileName, d.configText()); err != nil {
		return err
	}
	c, err := config.Load(d.dir)
	if err != nil {
		return err
	}
	stateDir, err := config.StateDir()
	if err != nil {
		return err
	}
	w, err := project.OpenStore(c, stateDir, d.options.Log)
	if err != nil {
		return err
	}
	defer w.Close()
	source, err := w.Current(ctx, nil)
	if err != nil {
		return err
	}
	for _, t := range source.Schema().Tables {
		switch {
		case d.wanted != nil && !slices.ContainsFunc(d.wanted, t.Name.Matches):
		case schema.ParseName(t.Name.String()) != t.Name || t.Name.Table == "*":
			d.findf("%s is left out, as roles.toml cannot spell its name; rename it.", t.Name)
		default:
			d.granted = append(d.granted, t.Name)
		}
	}
	if finished := slices.DeleteFunc(slices.Clone(d.granted), isStaging); d.wanted == nil && len(finished) > 0 && len(finished) < len(d.granted) {
		d.findf("Left out as raw or staging data: %s.", counted(int64(len(d.granted)-len(finished)), "table"))
		d.granted = finished
	}
	if len(d.granted) == 0 {
		return problem.Errorf("the warehouse holds no table to serve; load it, or for a dbt project run dbt build")
	}
	if source, err = w.Current(ctx, schema.UseAll(d.granted...)); err != nil {
		return err
	}
	db, err := source.Whole(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	return d.describe(ctx, db, source.Schema())
}

func (d *draft) describe(ctx context.Context, db warehouse.DB, schema *schema.Schema) error {
	var profiles []*profile
	for _, name := range d.granted {
		p, err := takeProfile(ctx, db, schema.Find(name)[0])
		if err != nil {
			return err
		}
		profiles = append(profiles, p)
		for _, c := range p.columns {
			if c.personal {
				d.personal[name] = append(d.personal[name], c.Name)
			}
			if c.isLoadTime() && !slices.Contains(d.loadedAt, c.Name) {
				d.loadedAt = append(d.loadedAt, c.Name)
			}
		}
	}
	if d.existing != nil {
		d.suggestFrom(d.existing)
	} else if err := d.writeModels(ctx, db, profiles); err != nil {
		return err
	}
	for _, name := range d.granted {
		if columns := d.personal[name]; columns != nil {
			d.findf("%s has columns that look personal: %s. To mask them, see %s.", name, problem.Few(columns, 10), access.FileName)
		}
	}
	return nil
}

// suggestFrom picks a first query from a model that someone else wrote.
func (d *draft) suggestFrom(m *model.Model) {
	d.findf("%s defines %s and %s.", d.relative(d.models), counted(int64(len(m.Sources)), "semantic model"), counted(int64(len(m.Metrics)), "metric"))
	for _, metric := range m.Metrics {
		if metric.Type == model.Simple && !metric.Private {
			d.Metric = metric.Name
			if metric.Measure.Time != nil {
				d.GroupBy = "metric_time__year"
			}
			return
		}
	}
}

func (d *draft) findf(format string, args ...any) {
	d.Findings = append(d.Findings, fmt.Sprintf(format, args...))
}

// claim records a path that was just made, or words the failure to make it.
func (d *draft) claim(name string, err error) error {
	path := filepath.Join(d.dir, name)
	if errors.Is(err, os.ErrExist) {
		return problem.Place{File: path}.Errorf("is already there, and init replaces nothing; run it in an empty folder, or move this away")
	} else if err != nil {
		return problem.Place{File: path}.Errorf("cannot be written: %v; run init in a folder that you may write to", errors.Unwrap(err))
	}
	d.created = append(d.created, path)
	return nil
}

func (d *draft) makeFolder(name string) error {
	return d.claim(name, os.Mkdir(filepath.Join(d.dir, name), 0o777))
}

func (d *draft) create(name, text string) error {
	file, err := os.OpenFile(filepath.Join(d.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err := d.claim(name, err); err != nil {
		return err
	}
	d.Files = append(d.Files, name)
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// fill writes a file that create has made.
func (d *draft) fill(name, text string) error {
	return os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o666)
}

// relative writes a path within the project so that the folder can move, and any other in full.
func (d *draft) relative(path string) string {
	if inside, err := filepath.Rel(d.dir, path); err == nil && filepath.IsLocal(inside) {
		return filepath.ToSlash(inside)
	}
	return path
}
