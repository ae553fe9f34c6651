package scaffold

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cairn/internal/config"
	"cairn/internal/metrics/dbt"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/table"
)

// sources is what the arguments turned out to be. Its paths are absolute.
type sources struct {
	// At most one of these three is the warehouse.
	files, database, url string
	// dbtProject is set when the url came from its profile.
	dbtProject string
	// paths are the table files, and isFolder is true if they were found in a folder.
	paths    []string
	isFolder bool
	// wanted narrows the warehouse to some tables.
	wanted []schema.Name
	// models is where the semantic model is, or will be; existing is that model, if there is one already.
	models   string
	existing *model.Model
	products string
}

// gather sorts the arguments by what they are.
func (d *draft) gather(ctx context.Context) error {
	found := map[string][]string{}
	if d.options.Catalog != "" {
		path, err := filepath.Abs(d.options.Catalog)
		if err != nil {
			return err
		}
		found["catalog"] = []string{path}
	}
	for _, source := range d.options.Sources {
		kind, place, err := d.classify(ctx, source)
		if err != nil {
			return err
		}
		if !slices.Contains(found[kind], place) {
			found[kind] = append(found[kind], place)
		}
	}
	only := func(kind string) string { return append(found[kind], "")[0] }
	d.files, d.database, d.url, d.models, d.products = only("folder"), only("database"), only("url"), only("models"), only("catalog")
	switch warehouses := len(found["folder"]) + len(found["database"]) + len(found["url"]) + min(1, len(found["table"])); {
	case warehouses > 1:
		return problem.Errorf("a project has one warehouse; name table files, or one folder, or one DuckDB file, or one URL")
	case len(found["models"]) > 1 || len(found["catalog"]) > 1:
		return problem.Errorf("a project has one dbt project and one product file at most; make a project for each")
	case warehouses == 0 && d.models == "":
		return nil
	case warehouses == 0:
		if err := d.findDatabase(); err != nil {
			return err
		}
	case d.url != "":
		d.narrowToURL()
	case found["table"] != nil:
		d.files, d.paths = filepath.Dir(only("table")), found["table"]
	case d.files != "":
		d.isFolder, d.paths = true, filesIn(d.files)
	}
	return d.readModels()
}

func (d *draft) classify(ctx context.Context, source string) (kind, place string, err error) {
	if strings.Contains(source, "://") {
		return classifyURL(source)
	}
	path, err := filepath.Abs(source)
	if err != nil {
		return "", "", err
	}
	at, name := problem.Place{File: source}, strings.ToLower(filepath.Base(path))
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", "", at.Errorf("cannot be found; name a table file, a folder, a DuckDB file, a dbt project or a warehouse's URL")
	case name == "dbt_project.yml":
		return "models", filepath.Dir(path), nil
	case name == "semantic_manifest.json", info.IsDir() && holdsModels(path):
		return "models", path, nil
	case info.IsDir():
		return "folder", path, nil
	case d.isCatalog(ctx, path):
		return "catalog", path, nil
	case table.Supported(path), filepath.Ext(name) == ".txt":
		return "table", path, nil
	case info.Mode().IsRegular() && isDuckDB(path):
		return "database", path, nil
	}
	return "", "", at.Errorf("is not a kind of source that Cairn reads; save it as .csv, .tsv, .xlsx or .parquet")
}

func holdsModels(dir string) bool {
	entries, _ := os.ReadDir(dir) // the warehouse reports a folder that it cannot list
	has := func(is func(name string) bool) bool {
		return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return is(e.Name()) })
	}
	return has(func(name string) bool { return name == "dbt_project.yml" }) ||
		!has(table.Supported) && has(func(name string) bool { return filepath.Ext(name) == ".yml" || filepath.Ext(name) == ".yaml" })
}

func isDuckDB(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var start [12]byte // a checksum, then the mark
	_, err = io.ReadFull(file, start[:])
	return err == nil && string(start[8:]) == "DUCK"
}

// findDatabase looks for the server of a dbt project, or else for the file that dbt-duckdb has built.
func (d *draft) findDatabase() error {
	dir := d.models
	if filepath.Ext(dir) == ".json" {
		dir = filepath.Dir(filepath.Dir(dir))
	}
	if _, err := os.Stat(filepath.Join(dir, "dbt_project.yml")); err == nil {
		if err := d.findServer(dir); err != nil || d.url != "" {
			return err
		}
	}
	top, _ := fs.Glob(os.DirFS(dir), "*.duckdb") // the patterns are well formed
	deeper, _ := fs.Glob(os.DirFS(dir), "*/*.duckdb")
	if found := append(top, deeper...); len(found) == 1 {
		d.database = filepath.Join(dir, found[0])
		return nil
	}
	return problem.Place{File: d.models}.Errorf("does not tell which warehouse it is built in; name the DuckDB file or the warehouse's URL after it")
}

// filesIn lists the table files of a folder and of its subfolders, without those that are named as raw or staging
// data if there are others. Parquet files in a subfolder are left to the warehouse, as they may be one table already.
func filesIn(dir string) []string {
	var finished, staging []string
	var list func(dir, schemaName string)
	list = func(dir, schemaName string) {
		entries, _ := os.ReadDir(dir) // the warehouse reports a folder that it cannot list
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			switch info, err := os.Stat(path); {
			case err != nil, strings.HasPrefix(entry.Name(), "."):
			case info.IsDir() && schemaName == "":
				list(path, entry.Name())
			case !info.Mode().IsRegular() || !table.Supported(path) || schemaName != "" && table.IsParquet(path):
			case isStaging(schema.Name{Schema: schemaName, Table: table.Stem(path)}):
				staging = append(staging, path)
			default:
				finished = append(finished, path)
			}
		}
	}
	list(dir, "")
	if finished == nil {
		return staging
	}
	return finished
}

// readModels takes up a dbt project's semantic models. If there are none, the project will get its own.
func (d *draft) readModels() error {
	if d.models != "" {
		m, err := dbt.Load(d.models, nil)
		if problems, _ := errors.AsType[problem.List](err); err == nil {
			d.existing = m
		} else if len(problems) != 1 || problems[0].Message != dbt.NoModels {
			return err
		}
	}
	if d.existing == nil {
		d.models = filepath.Join(d.dir, modelsFolder)
		return nil
	}
	for _, path := range d.paths { // the models know each file by its own name
		if filepath.Dir(path) != d.files && !d.isFolder {
			d.plans = append(d.plans, &plan{Files: []string{path}, name: config.TableName(table.Stem(path))})
		}
	}
	for _, source := range d.existing.Sources {
		d.wanted = append(d.wanted, source.Table)
	}
	for _, spine := range d.existing.Spines {
		d.wanted = append(d.wanted, spine.Table)
	}
	return nil
}
