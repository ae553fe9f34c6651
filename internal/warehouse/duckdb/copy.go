package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cairn/internal/problem"
	"cairn/internal/sqlgen"
	"cairn/internal/table"
	"cairn/internal/warehouse"
)

// errHeld means that a writer has the source open.
var errHeld = errors.New("another program is writing to the warehouse")

// copySource fills a snapshot with the tables in use, and returns all of the source's tables.
func (w *Warehouse) copySource(ctx context.Context, db *sql.DB, s *survey, work string) ([]*sqlgen.Table, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, "USE "+writeCatalog); err != nil {
		return nil, err
	}
	if w.config.Warehouse.Path != "" {
		return w.copyDatabase(ctx, conn, s)
	}
	return w.loadFiles(ctx, conn, s, work)
}

// loadFiles loads a folder's tables that are in use, and returns all of its tables.
func (w *Warehouse) loadFiles(ctx context.Context, conn *sql.Conn, s *survey, work string) ([]*sqlgen.Table, error) {
	var tables []*sqlgen.Table
	var problems problem.List
	for _, file := range s.files {
		loaded := &sqlgen.Table{Name: file.name}
		tables = append(tables, loaded)
		if !s.uses(file.name) {
			continue
		}
		var err error
		loaded.Columns, err = w.loadFile(ctx, conn, file, work)
		if err = w.withoutData(err, file.name.String(), "check that the file is whole"); err != nil && !problem.Is(err) {
			return nil, err
		}
		problems.Add(problem.Place{File: file.path}, err)
	}
	return tables, problems.Err()
}

// loadFile makes a table of a file. A Parquet file gets only a view: it is as quick to cut from as a
// copy would be, and nobody locks it.
func (w *Warehouse) loadFile(ctx context.Context, conn *sql.Conn, file tableFile, work string) ([]sqlgen.Column, error) {
	if _, err := conn.ExecContext(ctx, createSchema(file.name)); err != nil {
		return nil, err
	}
	if !table.IsParquet(file.path) {
		if err := table.Load(ctx, conn, file.path, file.name, table.Options{Reading: w.config.Warehouse.Reading, TempDir: work}); err != nil {
			return nil, err
		}
		return describe(ctx, conn, file.name.SQL())
	}
	from, columns, err := table.FromParquet(ctx, conn, file.path)
	if err != nil {
		return nil, err
	}
	_, err = conn.ExecContext(ctx, fmt.Sprintf("CREATE VIEW %s AS SELECT *, file_row_number AS rowid FROM %s", file.name.SQL(), from))
	return columns, err
}

// copyDatabase copies a DuckDB file's tables and views that are in use, and returns all of them.
func (w *Warehouse) copyDatabase(ctx context.Context, conn *sql.Conn, s *survey) ([]*sqlgen.Table, error) {
	at := problem.Place{File: w.config.Warehouse.Path}
	path, err := filepath.EvalSymlinks(at.File)
	if err != nil {
		return nil, unreadable(at.File, err)
	}
	// Views name their database, so it keeps the name that DuckDB gives it when it is opened alone.
	catalog, _, _ := strings.Cut(strings.TrimLeft(filepath.Base(path), "."), ".")
	if slices.Contains([]string{"main", "temp", "system"}, strings.ToLower(catalog)) {
		catalog += "_db"
	}
	if _, err := conn.ExecContext(ctx, "DETACH memory;"+attach(path, catalog, "READ_ONLY")+
		"SET file_search_path = "+sqlgen.Literal(filepath.Dir(path)+","+w.config.Dir)); err != nil {
		if message := err.Error(); strings.Contains(message, "Could not set lock") || strings.Contains(message, "already open") {
			return nil, errHeld
		}
		return nil, at.Errorf("cannot be opened: %s; check that it is a DuckDB database", headline(err))
	}
	if log := path + ".wal"; log != walOf(path) && stampOf(log) != (stamp{}) {
		return nil, at.Errorf("has a log that DuckDB cannot read under a path with a question mark; open and close the database once, or rename its folder")
	}
	names, err := queryTexts(ctx, conn, `SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = $1
		UNION ALL SELECT schema_name, view_name FROM duckdb_views() WHERE database_name = $1 AND NOT internal`, catalog)
	if err != nil {
		return nil, err
	}
	var tables []*sqlgen.Table
	var problems problem.List
	for _, name := range names {
		copied := &sqlgen.Table{Name: sqlgen.Name{Schema: name[0], Table: name[1]}}
		tables = append(tables, copied)
		if !s.uses(copied.Name) {
			continue
		}
		copied.Columns, err = copyTable(ctx, conn, sqlgen.Ident(catalog)+"."+copied.Name.SQL(), copied.Name)
		if err = w.withoutData(err, copied.Name.String(), "mend it, or leave it out of roles.toml and the models"); err != nil && !problem.Is(err) {
			return nil, err
		}
		problems.Add(at, err)
	}
	return tables, problems.Err()
}

// enumOrName finds the ENUMs in a type, stepping over quoted field names.
var enumOrName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"[^"]*"|\bENUM\((?:'[^']*'|[, ])*\)`)
})

// copyTable turns ENUMs into text at any depth, since their type lists the labels of every row.
func copyTable(ctx context.Context, conn *sql.Conn, from string, into sqlgen.Name) ([]sqlgen.Column, error) {
	columns, err := describe(ctx, conn, from)
	if err != nil {
		return nil, err
	}
	query := &sqlgen.Select{From: &sqlgen.Relation{Table: from}}
	for i, column := range columns {
		columns[i].Type = enumOrName().ReplaceAllStringFunc(column.Type, func(found string) string {
			if found[0] == '"' {
				return found
			}
			return "VARCHAR"
		})
		value := sqlgen.Ident(column.Name)
		if columns[i].Type != column.Type {
			value = fmt.Sprintf("CAST(%s AS %s)", value, columns[i].Type)
		}
		query.Columns = append(query.Columns, sqlgen.Output{Expr: value, Name: column.Name})
	}
	_, err = conn.ExecContext(ctx, createSchema(into)+createTable(into, query))
	return columns, err
}

func describe(ctx context.Context, conn *sql.Conn, relation string) ([]sqlgen.Column, error) {
	rows, err := queryTexts(ctx, conn, "DESCRIBE SELECT * FROM "+relation)
	columns := make([]sqlgen.Column, len(rows))
	for i, row := range rows {
		columns[i] = sqlgen.Column{Name: row[0], Type: row[1]}
	}
	return columns, err
}

func queryTexts(ctx context.Context, conn *sql.Conn, query string, args ...any) ([][]string, error) {
	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	return warehouse.Texts(rows)
}
