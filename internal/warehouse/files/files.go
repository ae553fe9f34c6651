// Package files is the source for a folder of table files.
//
// In the folder, T.csv is the table main.T, and S/T.csv is the table S.T. A dataset is a folder of Parquet
// files that together are one table, as Spark, Hive and DuckDB write them. It stands where a file would.
package files

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/table"
	"cairn/internal/warehouse"
	"cairn/internal/watch"
)

// New returns the project's folder of tables. It does no I/O.
func New(c *config.Config) warehouse.Source { return source{c.Warehouse} }

type source struct{ settings config.Warehouse }

func (source) IsRemote() bool   { return false }
func (source) Identity() string { return "" }
func (source) Close() error     { return nil }

// Begin lists the folder, and opens no file.
func (s source) Begin(_ context.Context, inUse []schema.Name, w warehouse.Workspace) (warehouse.Reading, error) {
	r := &reading{source: s, workspace: w, inUse: inUse, entries: map[schema.Name]entry{}}
	r.addDeclared()
	return r, r.list(s.settings.Files, "")
}

type reading struct {
	source
	workspace warehouse.Workspace
	inUse     []schema.Name
	listing   warehouse.Listing
	// entries holds the tables in use.
	entries map[schema.Name]entry
	// declared lists the tables that cairn.toml makes, and loader reads them.
	declared []table.Declared
	loader   table.Loader
}

// entry is a file or a dataset. A declared table has no path.
type entry struct {
	path string
	// parts lists the files of a dataset.
	parts []string
}

func (r *reading) Listing() warehouse.Listing { return r.listing }
func (r *reading) Close() error               { return nil }

// list finds the tables of a folder. The top one has no schema, and its other folders are schemas.
func (r *reading) list(dir, schemaName string) error {
	r.listing.Files = append(r.listing.Files, warehouse.File{Path: dir, Stamp: watch.StampOf(dir)})
	children, err := os.ReadDir(dir)
	if err != nil {
		return unreadable(dir, err)
	}
	for _, child := range children {
		path := filepath.Join(dir, child.Name())
		name := schema.Name{Schema: cmp.Or(schemaName, "main"), Table: child.Name()}
		switch info, unknown := os.Stat(path); {
		case unknown != nil, strings.HasPrefix(child.Name(), "."):
		case info.Mode().IsRegular() && table.Supported(path):
			name.Table = strings.TrimSuffix(name.Table, filepath.Ext(path))
			err = r.add(name, path, false)
		case !info.IsDir():
		case isDataset(path, schemaName == ""):
			if table.IsParquet(path) { // Spark's users often give the folder that ending
				name.Table = strings.TrimSuffix(name.Table, filepath.Ext(path))
			}
			err = r.add(name, path, true)
		case schemaName == "":
			err = r.list(path, child.Name())
		default: // it may be about to become a dataset
			r.listing.Files = append(r.listing.Files, warehouse.File{Path: path, Stamp: watch.StampOf(path)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addDeclared lists the declared tables. Each folder is stamped before it is listed, so that no new file is missed.
func (r *reading) addDeclared() {
	var folders []string
	for _, t := range table.List(r.settings) {
		folders = append(folders, t.Folders...)
	}
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(append(folders, r.settings.Files)))) {
		r.listing.Files = append(r.listing.Files, warehouse.File{Path: folder, Stamp: watch.StampOf(folder)})
	}
	r.declared = table.List(r.settings)
	for _, t := range r.declared {
		listed := warehouse.SourceTable{Name: t.Name, InfersTypes: true}
		if slices.ContainsFunc(r.inUse, t.Name.Matches) {
			r.entries[t.Name] = entry{}
			for _, path := range t.Sources {
				listed.Files = append(listed.Files, warehouse.FileAt(path))
			}
		}
		r.listing.Tables = append(r.listing.Tables, listed)
	}
}

// isDeclared reports whether a declared table takes a file's name or its rows. Such a file is a table by itself too
// only if a role or a model names it.
func (r *reading) isDeclared(name schema.Name, path string) bool {
	isNamed := slices.ContainsFunc(r.inUse, func(pattern schema.Name) bool {
		return pattern.Table != "*" && name.Matches(pattern)
	})
	return slices.ContainsFunc(r.declared, func(t table.Declared) bool {
		return t.Name.Matches(name) || !isNamed && slices.Contains(t.Files, path)
	})
}

func (r *reading) add(name schema.Name, path string, isDataset bool) (err error) {
	if r.isDeclared(name, path) {
		return nil
	}
	listed, e := warehouse.SourceTable{Name: name}, entry{path: path}
	if slices.ContainsFunc(r.inUse, name.Matches) {
		for otherName, other := range r.entries {
			if strings.EqualFold(otherName.Schema, name.Schema) && strings.EqualFold(otherName.Table, name.Table) {
				return problem.Place{File: path}.Errorf("is the table %s, and so is %s; remove or rename one", name, other.path)
			}
		}
		if isDataset {
			e.parts, listed.Files, err = listDataset(path)
		} else {
			listed.Files, listed.InfersTypes = []warehouse.File{warehouse.FileAt(path)}, !table.IsParquet(path)
		}
		r.entries[name] = e
	}
	r.listing.Tables = append(r.listing.Tables, listed)
	return err
}

// Read loads a text file or a workbook. Parquet is only linked: a role's database is built from it
// as quickly as from a copy, and nobody locks it.
func (r *reading) Read(
	ctx context.Context, name schema.Name, preferred []warehouse.SourceColumn, to warehouse.Loader,
) error {
	conn, err := r.workspace.Conn(ctx)
	if err != nil {
		return err
	}
	e := r.entries[name]
	var from string
	var columns []schema.Column
	switch {
	case e.parts != nil:
		from, err = table.FromParquetDataset(ctx, conn, e.path, e.parts)
	case table.IsParquet(e.path):
		from, columns, err = table.FromParquet(ctx, conn, e.path)
	default:
		return r.load(ctx, conn, name, preferred)
	}
	if err != nil {
		return err
	}
	return to.Link(ctx, "FROM "+from, columns)
}

// load sets bad cells aside, so that one tenant's slip stops only the roles that would read it.
func (r *reading) load(
	ctx context.Context, conn *sql.Conn, name schema.Name, preferred []warehouse.SourceColumn,
) error {
	bad := &table.BadCells{Column: warehouse.BadCellsColumn, Prefer: map[string]schema.Kind{}, Found: warehouse.BadCells{}}
	for _, column := range preferred {
		bad.Prefer[column.Name] = schema.KindOf(column.Type)
	}
	options := table.Options{Reading: r.settings.Reading, TempDir: r.workspace.TempDir(), BadCells: bad}
	var err error
	if path := r.entries[name].path; path != "" {
		err = table.Load(ctx, conn, path, name, options)
	} else {
		r.loader.Conn, r.loader.Warehouse, r.loader.Options = conn, r.settings, options
		err = r.loader.Load(ctx, name)
	}
	if err != nil || len(bad.Found) == 0 {
		return err
	}
	return warehouse.BadCells(bad.Found)
}

func unreadable(path string, err error) error {
	return problem.Place{File: path}.Errorf("cannot be read: %v; restore it, or correct [warehouse] in %s",
		cmp.Or(errors.Unwrap(err), err), config.FileName)
}
