package duckdb

import (
	"context"
	"database/sql"
	"path/filepath"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/table"
	"cairn/internal/warehouse"
)

// contents is what a snapshot says of itself, so that a start need not open it.
type contents struct {
	// Tables lists all of the source's tables.
	Tables []*schema.Table
	// HasClone is true when some tables are views of a clone of the source's file.
	HasClone bool
}

// copySource fills the snapshot in the folder draft with the tables in use.
func (w *Warehouse) copySource(ctx context.Context, db *sql.DB, s *survey, draft string) (c contents, err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return c, err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, "USE "+writeCatalog); err != nil {
		return c, err
	}
	if w.config.Warehouse.Path != "" {
		return w.copyDatabase(ctx, conn, s, draft)
	}
	c.Tables, err = w.loadFiles(ctx, conn, s, filepath.Dir(draft))
	return c, err
}

// loadFiles loads a folder's tables that are in use, and returns all of its tables.
func (w *Warehouse) loadFiles(ctx context.Context, conn *sql.Conn, s *survey, work string) ([]*schema.Table, error) {
	var tables []*schema.Table
	var problems problem.List
	for _, file := range s.files {
		loaded := &schema.Table{Name: file.name}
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
func (w *Warehouse) loadFile(ctx context.Context, conn *sql.Conn, file tableFile, work string) ([]schema.Column, error) {
	if _, err := conn.ExecContext(ctx, createSchema(file.name)); err != nil {
		return nil, err
	}
	if !table.IsParquet(file.path) {
		if err := table.Load(ctx, conn, file.path, file.name, table.Options{Reading: w.config.Warehouse.Reading, TempDir: work}); err != nil {
			return nil, err
		}
		return describe(ctx, conn, sqlgen.DuckDB.Table(file.name))
	}
	from, columns, err := table.FromParquet(ctx, conn, file.path)
	if err != nil {
		return nil, err
	}
	_, err = conn.ExecContext(ctx, createView(file.name, "FROM "+from))
	return columns, err
}

func describe(ctx context.Context, conn *sql.Conn, relation string) ([]schema.Column, error) {
	rows, err := queryTexts(ctx, conn, "DESCRIBE SELECT * FROM "+relation)
	columns := make([]schema.Column, len(rows))
	for i, row := range rows {
		columns[i] = schema.Column{Name: row[0], Type: row[1]}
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
