package scaffold

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/metrics/dbt"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/table"
	"cairn/internal/tomlfile"
)

// This file adds to a project that exists. It only inserts lines, so every edit and comment stays.

// oldProject is the project as init found it.
type oldProject struct {
	config *config.Config
	// model is empty if the project has no metrics.
	model *model.Model
}

// oldTable is a table of files that the project had before.
type oldTable struct {
	name       schema.Name
	files      []string
	section    string
	declared   config.Table
	isDeclared bool
}

// openOld loads the project in the folder, if there is one.
func (d *draft) openOld() error {
	if _, err := os.Stat(filepath.Join(d.dir, config.FileName)); err != nil {
		return nil //nolint:nilerr // creating the file reports any other cause
	}
	c, err := config.Load(d.dir)
	if err != nil {
		return err
	}
	d.old = &oldProject{c, &model.Model{}}
	if c.HasMetrics() {
		d.old.model, err = dbt.Load(c.Metrics.Models, nil)
	}
	return err
}

// fitOld points the sources at the old project's warehouse, and drops those that it serves already.
func (d *draft) fitOld() error {
	c := d.old.config
	if d.products != "" && c.HasCatalog() {
		if d.products != c.Catalog.Products {
			return c.File.At("catalog").Errorf("the project has a product file already, and takes only one; " +
				"change products, or make another project")
		}
		d.products = ""
	}
	if d.models == "" || !c.HasMetrics() {
		return nil
	}
	if (d.files == "") != (c.Warehouse.Files == "") || d.database != c.Warehouse.Path || d.url != c.Warehouse.URL {
		return c.File.At("warehouse").Errorf("the project has another warehouse, and takes only one; " +
			"make another project for this source")
	}
	if d.existing != nil {
		d.models = "" // the models are dbt's, and there is nothing to add
		return nil
	}
	if d.models = c.Metrics.Models; d.relative(d.models) == d.models {
		return c.File.At("metrics", "models").Errorf("the models lie outside the project, so init cannot add to them; " +
			"write the new table's model there")
	}
	d.isFolder, d.files = d.isFolder && d.files == c.Warehouse.Files, c.Warehouse.Files
	for _, old := range d.oldTables() {
		d.paths = slices.DeleteFunc(d.paths, func(path string) bool {
			isServed := slices.ContainsFunc(old.files, func(file string) bool { return isSameFile(file, path) })
			if isServed && d.options.Reading.Sheet != "" && !table.Matcher(old.declared.Sheets...)(d.options.Reading.Sheet) {
				return strings.EqualFold(c.Warehouse.Sheet, d.options.Reading.Sheet)
			}
			if isServed && !d.isFolder {
				d.findf("%s is in the table %s already.", filepath.Base(path), old.name.Table)
				if old.declared.Sheets != nil {
					d.findf("To add another of its sheets, name it with --sheet.")
				}
			}
			return isServed
		})
	}
	return nil
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// oldTables lists the declared tables, and the plain files that a model reads.
func (d *draft) oldTables() (tables []*oldTable) {
	if d.old == nil || d.old.config.Warehouse.Files == "" {
		return nil
	}
	w := d.old.config.Warehouse
	declared := table.List(w)
	for _, t := range declared {
		for section, own := range w.Tables {
			if t.Name == config.TableName(section) && len(t.Files) > 0 {
				tables = append(tables, &oldTable{t.Name, t.Files, section, own, true})
			}
		}
	}
	for _, source := range d.old.model.Sources {
		pattern := filepath.Join(strings.TrimPrefix(source.Table.Schema, "main"), source.Table.Table+".*")
		files, _ := table.FindFiles(w.Files, []string{pattern})
		files = slices.DeleteFunc(files, func(path string) bool {
			return !table.Supported(path) || !strings.EqualFold(table.Stem(path), source.Table.Table)
		})
		if len(files) == 1 && !slices.ContainsFunc(declared, func(t table.Declared) bool {
			return t.Name.Matches(source.Table)
		}) {
			tables = append(tables, &oldTable{name: config.TableName(source.Table.String()), files: files})
		}
	}
	return tables
}

// holds reports whether a part of the table's file is the table's.
func (t *oldTable) holds(part table.Part) bool {
	return part.Declaration.Part == t.declared.Part &&
		(t.declared.Sheets == nil || table.Matcher(t.declared.Sheets...)(part.Sheet))
}

// keepShape leaves a plan that adds files to an old table only what the table's model can rely on.
func (t *oldTable) keepShape(p *plan) {
	p.Table = config.Table{Files: p.Files, Sheets: p.Sheets, Reading: p.Reading}
}

// takenTables returns the names of the old project's tables.
func (d *draft) takenTables() namer {
	names := namer{}
	if d.old != nil {
		for _, t := range table.List(d.old.config.Warehouse) {
			names[strings.ToLower(t.Name.String())] = true
		}
		for _, source := range d.old.model.Sources {
			names[strings.ToLower(config.TableName(source.Table.String()).String())] = true
		}
	}
	return names
}

func (d *draft) oldSource(name schema.Name) *model.Source {
	if d.old != nil {
		for _, source := range d.old.model.Sources {
			if name.Matches(source.Table) {
				return source
			}
		}
	}
	return nil
}

// adopt gives a model the entity and the key that the old project has for its table, and reports whether it has any.
func (d *draft) adopt(m *semanticModel) bool {
	if m.source = d.oldSource(m.name); m.source == nil {
		return false
	}
	m.entity = m.source.PrimaryEntity
	for _, e := range m.source.Entities {
		if c := m.column(strings.Trim(e.Expr, `"`)); e.Type == model.Primary {
			m.entity, m.key = e.Name, c
		} else {
			m.joins = append(m.joins, join{from: c})
		}
	}
	return true
}

func (d *draft) reserveNames(ids, entities, metrics namer) {
	if d.old == nil {
		return
	}
	for _, source := range d.old.model.Sources {
		ids[source.Name], entities[source.PrimaryEntity] = true, true
		for _, e := range source.Entities {
			entities[e.Name] = entities[e.Name] || e.Type == model.Primary
		}
	}
	for _, metric := range d.old.model.Metrics {
		metrics[metric.Name] = true
	}
	files, _ := filepath.Glob(filepath.Join(d.models, "*.yml")) // at worst, creating a file is refused
	for _, file := range files {
		ids[table.Stem(file)] = true
	}
}

var (
	entitiesLine = regexp.MustCompile(`^ +entities:\s*(#.*)?\s*$`)
	listLine     = regexp.MustCompile(`^( +)(dimensions|measures):`)
	itemStart    = regexp.MustCompile(`^ *- `)
)

// joinOld adds to an old model the entities that lead to new tables.
func (d *draft) joinOld(ctx context.Context, m *semanticModel, fresh []*semanticModel, entities namer) error {
	known := len(m.joins)
	if err := d.findJoins(ctx, m, fresh, entities); err != nil {
		return err
	}
	for _, j := range m.joins[known:] {
		item := "- " + element{j.to.entity, model.Foreign, j.from}.text() + "\n"
		isTaken := func(e *model.Element) bool { return e.Name == j.to.entity }
		name, lines := d.relative(m.source.At.File), d.linesOf(m.source.At.File)
		rest := lines[min(len(lines), m.source.At.Line):]
		at, list := slices.IndexFunc(rest, entitiesLine.MatchString), slices.IndexFunc(rest, listLine.MatchString)
		switch {
		case slices.ContainsFunc(m.source.Entities, isTaken):
			continue
		case slices.ContainsFunc(m.source.Dimensions, isTaken):
			at = -1
		case len(m.source.Entities) == 0 && list >= 0:
			indent := listLine.FindStringSubmatch(rest[list])[1]
			at, item = list-1, indent+"entities:\n"+indent+"  "+item
			m.source.Entities = append(m.source.Entities, &model.Element{Name: j.to.entity})
		case at >= 0 && at+1 < len(rest) && itemStart.MatchString(rest[at+1]):
			item = strings.TrimSuffix(itemStart.FindString(rest[at+1]), "- ") + item
		default:
			at = -1
		}
		if at < 0 {
			d.findf("%s.%s could join to %s. To have it so, give %s the entity %s.",
				m.name.Table, j.from.Name, j.to.name.Table, name, j.to.entity)
			continue
		}
		d.findf("%s.%s now joins to %s.", m.name.Table, j.from.Name, j.to.name.Table)
		if err := d.fill(name, strings.Join(slices.Insert(lines, m.source.At.Line+at+1, item), "")); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) linesOf(path string) []string {
	text, _ := os.ReadFile(path) // it was loaded a moment ago, and no line is then found
	return slices.Collect(strings.Lines(string(text)))
}

// extendList puts items first in the TOML list that starts at a place, and reports whether one does.
func (d *draft) extendList(at problem.Place, key string, items []string) (bool, error) {
	lines := d.linesOf(at.File)
	if at.Line > len(lines) {
		return false, nil
	}
	line := lines[at.Line-1]
	start := regexp.MustCompile(`^\s*` + key + `\s*=\s*\[`).FindString(line)
	if start == "" {
		return false, nil
	}
	format := "%s, "
	if strings.TrimSpace(line[len(start):]) == "" {
		format = "\n  %s,"
	}
	var added strings.Builder
	for _, item := range items {
		fmt.Fprintf(&added, format, quote(item))
	}
	lines[at.Line-1] = start + added.String() + line[len(start):]
	return true, d.fill(d.relative(at.File), strings.Join(lines, ""))
}

// extendConfig adds new files to the old sections, and new sections at the end.
func (d *draft) extendConfig() error {
	c := d.old.config
	for _, p := range d.plans {
		if p.old == nil {
			continue
		}
		d.findf("%s now has the rows of %s too.", p.name.Table, describePart(p.parts[len(p.parts)-1]))
		if !p.old.isDeclared {
			continue
		}
		var files []string
		for _, part := range p.parts[1:] {
			files = union(files, d.inFiles(part.Path))
		}
		now, err := config.Load(d.dir) // an earlier insertion may have moved the line
		if err != nil {
			return err
		}
		at := now.File.At("warehouse", "tables", p.old.section, "files")
		if ok, err := d.extendList(at, "files", files); err != nil {
			return err
		} else if !ok {
			return at.Errorf("init cannot add to this list; add %s to it", quoteAll(files))
		}
	}
	var l lines
	if d.models != "" && !c.HasMetrics() {
		d.writeWarehouse(&l)
	} else {
		d.writeSections(&l)
	}
	d.writeCatalog(&l)
	if l.Len() == 0 {
		return nil
	}
	return d.fill(config.FileName, strings.TrimRight(strings.Join(d.linesOf(c.File.Path), ""), "\n")+"\n"+l.String())
}

// extendRoles lets the analyst read the tables of new files. A database's other tables may have been left out on
// purpose.
func (d *draft) extendRoles() error {
	var tables []string
	for _, name := range d.granted {
		tables = append(tables, name.String())
	}
	if tables == nil {
		return nil
	}
	var anything map[string]any
	file, err := tomlfile.Read(filepath.Join(d.dir, access.FileName), &anything)
	if err != nil {
		return err
	}
	if d.files != "" {
		at := file.At("roles", "analyst", "tables")
		if ok, err := d.extendList(at, "tables", tables); ok || err != nil {
			return err
		}
		// A project of products alone has an analyst with no list yet.
		if lines := d.linesOf(at.File); !d.old.config.HasMetrics() &&
			strings.TrimSpace(lines[at.Line-1]) == "[roles.analyst]" {
			return d.fill(access.FileName, strings.Join(slices.Insert(lines, at.Line, "tables = "+quoteAll(tables)+"\n"), ""))
		}
	}
	d.Metric, d.GroupBy = "", ""
	d.findf("No role reads the new tables yet. To grant them, add to a role's tables in %s: %s",
		access.FileName, quoteAll(tables))
	return nil
}
