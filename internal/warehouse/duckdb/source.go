// Package duckdb is the source for a DuckDB database file, such as dbt-duckdb builds.
//
// The file is attached read-only to the store's workspace, which keeps writers out until the reading ends.
package duckdb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
	"cairn/internal/watch"
)

const (
	// largeTable is the number of values from which a table is slow to write.
	largeTable = 1_000_000
	// bytesPerValue is about the most that a compressed value takes. A file with more holds much that is not in use.
	bytesPerValue = 4
)

// New returns the project's database file. It does no I/O.
func New(c *config.Config) warehouse.Source { return source{path: c.Warehouse.Path, projectDir: c.Dir} }

type source struct{ path, projectDir string }

func (source) IsRemote() bool   { return false }
func (source) Identity() string { return "" }
func (source) Close() error     { return nil }

type reading struct {
	source
	workspace warehouse.Workspace
	conn      *sql.Conn
	// file stays open to the end, since closing any descriptor of a file ends the process's lock on it.
	file *os.File
	// name is what the database's views call it. Its objects are in catalog, and its views are read from viewCatalog.
	name, catalog, viewCatalog string

	listing warehouse.Listing
	objects []*object
	// clone makes the clone at its first call, and returns its catalog. That is empty if no clone would pay.
	clone func() (string, error)
}

// object is a table or a view.
type object struct {
	name schema.Name
	// values is the size of a table, in rows times columns.
	values int64
	// view is nil for a table.
	view *view
}

func (s source) Begin(ctx context.Context, inUse []schema.Name, w warehouse.Workspace) (warehouse.Reading, error) {
	path, err := filepath.EvalSymlinks(s.path)
	if err != nil {
		return nil, s.unreadable(err)
	}
	r := &reading{source: s, workspace: w}
	files := []warehouse.File{warehouse.FileAt(s.path), warehouse.FileAt(path + ".wal"), warehouse.FileAt(walOf(path))}
	if err := r.attach(ctx, path); err != nil {
		return nil, err
	}
	if err := r.list(ctx, filepath.Dir(path), inUse, files); err != nil {
		return nil, err
	}
	if r.file, err = os.Open(path); err != nil {
		return nil, s.unreadable(err)
	}
	r.clone = sync.OnceValues(func() (string, error) {
		var values int64
		for _, o := range r.objects {
			if o.values >= largeTable && slices.ContainsFunc(inUse, o.name.Matches) {
				values += o.values
			}
		}
		if watch.StampOf(path).Size > values*bytesPerValue || watch.StampOf(walOf(path)).Size > 0 {
			return "", nil
		}
		return w.Clone(ctx, r.file)
	})
	return r, nil
}

func (r *reading) Listing() warehouse.Listing { return r.listing }
func (r *reading) Close() error               { return r.file.Close() }

func (s source) unreadable(err error) error {
	return problem.Place{File: s.path}.Errorf("cannot be read: %v; restore it, or correct [warehouse] in %s",
		cmp.Or(errors.Unwrap(err), err), config.FileName)
}

// walOf is where the engine looks for a database's log. It takes a "?" to begin options, as in a URL.
func walOf(path string) string {
	before, _, _ := strings.Cut(path, "?")
	return before + ".wal" + path[len(before):]
}

func (r *reading) attach(ctx context.Context, path string) (err error) {
	at := problem.Place{File: r.path}
	if r.conn, err = r.workspace.Conn(ctx); err != nil {
		return err
	}
	// Views may name their database, so it keeps the name that DuckDB gives it when it is opened alone.
	r.name, _, _ = strings.Cut(strings.TrimLeft(filepath.Base(path), "."), ".")
	if slices.Contains([]string{"main", "temp", "system"}, strings.ToLower(r.name)) {
		r.name += "_db"
	}
	r.catalog, r.viewCatalog = r.name, r.name
	_, err = r.conn.ExecContext(ctx, fmt.Sprintf("DETACH memory; ATTACH %s AS %s (TYPE duckdb, READ_ONLY); SET file_search_path = %s",
		sqlgen.DuckDB.Literal(path), sqlgen.DuckDB.Ident(r.name), sqlgen.DuckDB.Literal(filepath.Dir(path))))
	switch log := path + ".wal"; {
	case err != nil && (strings.Contains(err.Error(), "Could not set lock") || strings.Contains(err.Error(),
		"already open")):
		return fmt.Errorf("%s: %w", r.path, warehouse.ErrBusy)
	case err != nil:
		return cmp.Or(ctx.Err(), at.Errorf("cannot be opened: %s; "+
			"check that it is a DuckDB database", warehouse.Headline(err)))
	case log != walOf(path) && watch.StampOf(log).Exists():
		return at.Errorf("has a log that DuckDB cannot read under a path with a question mark; " +
			"open and close the database once, or rename its folder")
	}
	return nil
}

// list finds the tables and views. Each one in use depends on the database's own files, and a view on those that it reads.
func (r *reading) list(ctx context.Context, dir string, inUse []schema.Name, own []warehouse.File) error {
	rows, err := r.conn.QueryContext(ctx, `
		SELECT schema_name, table_name, CAST(estimated_size * column_count AS VARCHAR), '' FROM duckdb_tables() WHERE database_name = $1
		UNION ALL SELECT schema_name, view_name, '0', sql FROM duckdb_views() WHERE database_name = $1 AND NOT internal
		ORDER BY 1, 2`, r.name)
	if err != nil {
		return err
	}
	listed, err := warehouse.Texts(rows)
	if err != nil {
		return err
	}
	for _, row := range listed {
		o := &object{name: schema.Name{Schema: row[0], Table: row[1]}}
		o.values, _ = strconv.ParseInt(row[2], 10, 64)
		if row[3] != "" {
			o.view = &view{sql: row[3]}
		}
		r.objects = append(r.objects, o)
	}
	r.listing.Files = own
	var needed []*object
	for _, o := range r.objects {
		table := warehouse.SourceTable{Name: o.name}
		if slices.ContainsFunc(inUse, o.name.Matches) {
			table.Files = slices.Clone(own)
			for _, read := range r.dependencies(o, []string{dir, r.projectDir}, nil) {
				if !slices.Contains(needed, read) {
					needed = append(needed, read)
				}
				if read.view != nil {
					table.Files, table.Clock = append(table.Files, read.view.files...), max(table.Clock, read.view.clock)
				}
			}
		}
		r.listing.Tables = append(r.listing.Tables, table)
	}
	return r.relocateViews(ctx, needed)
}

// enumOrName finds the ENUMs in a type, stepping over quoted field names.
var enumOrName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"[^"]*"|\bENUM\((?:'[^']*'|[, ])*\)`)
})

// Read copies a table or view. Where large tables make up most of the file, it is cloned, which is about
// fifteen times quicker, and they are linked. ENUMs become text, since their type lists the labels of every row.
func (r *reading) Read(ctx context.Context, name schema.Name, _ []warehouse.SourceColumn, to warehouse.Loader) error {
	o := r.objects[slices.IndexFunc(r.objects, func(o *object) bool { return o.name == name })]
	catalog, isCloned := r.catalog, false
	if o.view != nil {
		if o.view.err != nil {
			return o.view.err
		}
		catalog = r.viewCatalog
	} else if o.values >= largeTable {
		clone, err := r.clone()
		if err != nil {
			return err
		} else if clone != "" {
			catalog, isCloned = clone, true
		}
	}
	from := sqlgen.DuckDB.Ident(catalog) + "." + sqlgen.DuckDB.Table(name)
	columns, err := warehouse.DescribeDuckDB(ctx, r.conn, from)
	if err != nil {
		return err
	}
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = sqlgen.DuckDB.Ident(column.Name)
		plain := enumOrName().ReplaceAllStringFunc(column.Type, func(found string) string {
			if found[0] == '"' {
				return found
			}
			return "VARCHAR"
		})
		if plain != column.Type {
			values[i], columns[i].Type = fmt.Sprintf("CAST(%s AS %s) AS %[1]s", values[i], plain), plain
		}
	}
	query := "SELECT " + strings.Join(values, ", ") + " FROM " + from
	if isCloned {
		return to.Link(ctx, query, columns)
	}
	return to.Copy(ctx, query)
}
