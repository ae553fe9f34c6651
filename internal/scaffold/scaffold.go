// Package scaffold writes a project for data that has none, and adds new data to a project.
//
// It works in two steps. A plan says which files make a table and how they are read, and becomes a section of
// cairn.toml. A semantic model then says what each column of a table is. A profile is what a sample of a table's
// rows shows. The headline is the sum that the table's owner would ask for first. A parent is the table of orders
// that is taken out of a file of their lines.
package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/project"
	"cairn/internal/schema"
	"cairn/internal/table"
	"cairn/internal/warehouse"
)

// modelsFolder is where a new project's models go.
const modelsFolder = "semantic"

// Options say what to make a project of.
type Options struct {
	// Sources are table files, folders of them, a DuckDB file, a warehouse's URL, a dbt project or a product export.
	Sources []string
	// Catalog is a file to serve as products, whatever it looks like.
	Catalog string
	Reading config.Reading
	// Combine is "yes" or "no": whether files of one shape and unlike names are one table.
	Combine string
	// Overlap is "newest" or "all": which rows count, where several files have the same record.
	Overlap string
	// Year is that of months across the columns, where the file names none.
	Year int
	// PerOrder and PerLine name columns that count once for each order, or on each of its lines.
	PerOrder, PerLine []string
	// Ask, if it is set, puts a question to the user. Without an answer, the question is the error.
	Ask func(table.Question) (table.Choice, bool)
	Log *slog.Logger
}

// Report says what was written.
type Report struct {
	// Files are relative to the project's folder. There are none if nothing was new.
	Files  []string
	Tables []TableReport
	// Findings are sentences about the data, for a person to review.
	Findings []string
	// Metric and GroupBy make a first query. Either may be empty, and Metric may list two.
	Metric, GroupBy string
	HasCatalog      bool
}

// draft is a project while it is being written.
type draft struct {
	Report
	dir     string
	options Options
	sources
	// old is nil unless the folder was a project already.
	old       *oldProject
	plans     []*plan
	workbooks table.Workbooks
	// question is the first that a setting would answer.
	question *table.Question
	// created lists the files and folders to remove after a failure, and replaced the texts to put back.
	created  []string
	replaced map[string][]byte
	// granted are the analyst's new tables, and personal their columns that look personal.
	granted  []schema.Name
	personal map[schema.Name][]string
	loadedAt []string
}

// Write makes dir a project, or adds to the one that is there. It removes no line, and when it fails it changes nothing.
func Write(ctx context.Context, dir string, o Options) (*Report, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	for {
		d := &draft{dir: dir, options: o, personal: map[schema.Name][]string{}, replaced: map[string][]byte{}, workbooks: table.Workbooks{}}
		err := d.write(ctx)
		if err == nil {
			return &d.Report, nil
		}
		d.undo()
		if d.question == nil || o.Ask == nil {
			return nil, err
		}
		choice, ok := o.Ask(*d.question)
		if !ok || !o.apply(choice) {
			return nil, err
		}
	}
}

func (d *draft) write(ctx context.Context) error {
	if err := cmp.Or(d.options.check(), os.MkdirAll(d.dir, 0o777), d.openOld()); err != nil {
		return err
	}
	if d.old == nil { // claiming these first stops a second run before it reads any data
		if err := errors.Join(d.create(config.FileName, ""), d.create(access.FileName, "")); err != nil {
			return err
		}
	}
	if err := d.gather(ctx); err != nil {
		return err
	}
	if d.old != nil {
		if err := d.fitOld(); err != nil {
			return err
		}
	}
	d.HasCatalog = d.products != ""
	if len(d.paths) > 0 && d.existing == nil {
		if err := d.planTables(ctx); err != nil {
			return err
		}
	}
	d.workbooks = nil
	if err := d.writeConfig(); err != nil {
		return err
	}
	if d.models != "" {
		if err := d.study(ctx); err != nil {
			return err
		}
	}
	if err := d.writeRoles(); err != nil || !d.HasCatalog {
		return err
	}
	return d.finishCatalog(ctx)
}

func (d *draft) writeConfig() error {
	if d.models != "" && d.existing == nil && (d.old == nil || !d.old.config.HasMetrics()) {
		if err := d.makeFolder(modelsFolder); err != nil {
			return err
		}
	}
	if d.old != nil {
		return d.extendConfig()
	}
	return d.fill(config.FileName, d.configText())
}

// writeRoles also writes a new cairn.toml again, since the columns that tell freshness are known now.
func (d *draft) writeRoles() error {
	if d.old != nil {
		return d.extendRoles()
	}
	return errors.Join(d.fill(config.FileName, d.configText()), d.fill(access.FileName, d.rolesText()))
}

// undo puts the folder back as it was. The error that led here is the one to report.
func (d *draft) undo() {
	for path, text := range d.replaced {
		_ = os.WriteFile(path, text, 0o666)
	}
	for _, path := range slices.Backward(d.created) {
		_ = os.Remove(path)
	}
}

// study reads the warehouse through the same engine that will serve it.
func (d *draft) study(ctx context.Context) error {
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
	used, err := d.chooseTables(source.Schema())
	if err != nil || used == nil {
		return err
	}
	if source, err = w.Current(ctx, schema.UseAll(used...)); err != nil {
		return err
	}
	db, err := source.Whole(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	return d.describe(ctx, db, source.Schema(), used)
}

// chooseTables sets the tables to grant. It returns them with the old project's, to which they may join.
func (d *draft) chooseTables(listed *schema.Schema) (used []schema.Name, err error) {
	taken := d.takenTables()
	for _, t := range listed.Tables {
		p, _ := d.planOf(t.Name)
		switch isNew := !taken[strings.ToLower(t.Name.String())]; {
		case d.oldSource(t.Name) != nil:
			used = append(used, t.Name)
		case !isNew, p == nil && d.files != "" && !d.isFolder && d.existing == nil:
		case d.wanted != nil && !slices.ContainsFunc(d.wanted, t.Name.Matches):
		case schema.ParseName(t.Name.String()) != t.Name || t.Name.Table == "*":
			d.findf("%s is left out, as roles.toml cannot spell its name; rename it.", t.Name)
		default:
			d.granted = append(d.granted, t.Name)
		}
	}
	finished := slices.DeleteFunc(slices.Clone(d.granted), isStaging)
	if isChosen := d.wanted != nil || d.files != "" && !d.isFolder; !isChosen && len(finished)+len(used) > 0 && len(finished) < len(d.granted) {
		d.findf("Left out as raw or staging data: %s.", counted(int64(len(d.granted)-len(finished)), "table"))
		d.granted = finished
	}
	switch {
	case len(d.granted) > 0:
		return append(used, d.granted...), nil
	case d.old == nil:
		return nil, problem.Errorf("the warehouse holds no table to serve; load it, or for a dbt project run dbt build")
	}
	return nil, nil
}

func (d *draft) describe(ctx context.Context, db warehouse.DB, schema *schema.Schema, used []schema.Name) error {
	var profiles []*profile
	for _, name := range used {
		var said map[string]table.ColumnInfo
		if p, _ := d.planOf(name); p != nil && p.summary != nil {
			said = p.summary.Columns
		}
		p, err := takeProfile(ctx, db, schema.Find(name)[0], db.Relation(name), said)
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
	} else if err := d.writeModels(ctx, profiles); err != nil {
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

// fill writes a file that is there already. If create did not make it, its old text is kept for undo.
func (d *draft) fill(name, text string) error {
	path := filepath.Join(d.dir, name)
	if !slices.Contains(d.Files, name) {
		old, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		d.replaced[path], d.Files = old, append(d.Files, name)
	}
	return os.WriteFile(path, []byte(text), 0o666)
}

// relative writes a path within the project so that the folder can move, and any other in full.
func (d *draft) relative(path string) string {
	if inside, err := filepath.Rel(d.dir, path); err == nil && filepath.IsLocal(inside) {
		return filepath.ToSlash(inside)
	}
	return path
}
