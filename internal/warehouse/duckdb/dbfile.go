package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/watch"
)

const (
	// largeTable is the number of values from which a table is slow to write.
	largeTable = 1_000_000
	// bytesPerValue is about the most that a compressed value takes. A file with more holds much that is not in use.
	bytesPerValue = 4
)

// errHeld means that a writer has the source open.
var errHeld = errors.New("another program is writing to the warehouse")

// copyDatabase copies a DuckDB file's tables and views that are in use. Where its large tables make up
// most of it, the file is cloned, which is about fifteen times quicker, and they become views of the clone.
func (w *Warehouse) copyDatabase(ctx context.Context, conn *sql.Conn, s *survey, draft string) (c contents, err error) {
	at := problem.Place{File: w.config.Warehouse.Path}
	path, err := filepath.EvalSymlinks(at.File)
	if err != nil {
		return c, unreadable(at.File, err)
	}
	catalog, err := w.attachSource(ctx, conn, path)
	if err != nil {
		return c, err
	}
	listed, err := queryTexts(ctx, conn, `SELECT schema_name, table_name, CAST(estimated_size * column_count AS VARCHAR) FROM duckdb_tables() WHERE database_name = $1
		UNION ALL SELECT schema_name, view_name, '0' FROM duckdb_views() WHERE database_name = $1 AND NOT internal`, catalog)
	if err != nil {
		return c, err
	}
	large, values := map[schema.Name]bool{}, int64(0)
	for _, row := range listed {
		name := schema.Name{Schema: row[0], Table: row[1]}
		c.Tables = append(c.Tables, &schema.Table{Name: name})
		if n, _ := strconv.ParseInt(row[2], 10, 64); n >= largeTable && s.uses(name) {
			large[name], values = true, values+n
		}
	}
	// Closing any descriptor of a file ends the process's lock on it, so this one stays open to the end.
	file, err := os.Open(path)
	if err != nil {
		return c, unreadable(at.File, err)
	}
	defer file.Close()
	c.HasClone = sizeOf(path) <= min(values*bytesPerValue, w.store.bytes/4) && sizeOf(walOf(path)) == 0
	if c.HasClone {
		if err := clone(ctx, conn, file, filepath.Join(draft, cloneFile)); err != nil {
			return c, err
		}
	}
	var problems problem.List
	for _, table := range c.Tables {
		if !s.uses(table.Name) {
			continue
		}
		from := catalog
		if c.HasClone && large[table.Name] {
			from = cloneCatalog
		}
		table.Columns, err = copyTable(ctx, conn, from, table.Name)
		if err = w.withoutData(err, table.Name.String(), "mend it, or leave it out of roles.toml and the models"); err != nil && !problem.Is(err) {
			return c, err
		}
		problems.Add(at, err)
	}
	return c, problems.Err()
}

// attachSource opens the source to read, which keeps writers out, and returns its catalog.
func (w *Warehouse) attachSource(ctx context.Context, conn *sql.Conn, path string) (catalog string, err error) {
	at := problem.Place{File: w.config.Warehouse.Path}
	// Views name their database, so it keeps the name that DuckDB gives it when it is opened alone.
	catalog, _, _ = strings.Cut(strings.TrimLeft(filepath.Base(path), "."), ".")
	if slices.Contains([]string{"main", "temp", "system"}, strings.ToLower(catalog)) {
		catalog += "_db"
	}
	if _, err := conn.ExecContext(ctx, "DETACH memory;"+attach(path, catalog, "READ_ONLY")+
		"SET file_search_path = "+sqlgen.DuckDB.Literal(filepath.Dir(path)+","+w.config.Dir)); err != nil {
		if message := err.Error(); strings.Contains(message, "Could not set lock") || strings.Contains(message, "already open") {
			return "", errHeld
		}
		return "", at.Errorf("cannot be opened: %s; check that it is a DuckDB database", headline(err))
	}
	if log := path + ".wal"; log != walOf(path) && watch.StampOf(log) != (watch.Stamp{}) {
		return "", at.Errorf("has a log that DuckDB cannot read under a path with a question mark; open and close the database once, or rename its folder")
	}
	return catalog, nil
}

// clone copies a database's bytes to path, and attaches that.
func clone(ctx context.Context, conn *sql.Conn, source *os.File, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	if err = errors.Join(err, file.Close()); err == nil {
		_, err = conn.ExecContext(ctx, attach(path, cloneCatalog, "READ_ONLY"))
	}
	return err
}

// enumOrName finds the ENUMs in a type, stepping over quoted field names.
var enumOrName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"[^"]*"|\bENUM\((?:'[^']*'|[, ])*\)`)
})

// copyTable turns ENUMs into text at any depth, since their type lists the labels of every row.
func copyTable(ctx context.Context, conn *sql.Conn, catalog string, name schema.Name) ([]schema.Column, error) {
	query := &sqlgen.Select{From: &sqlgen.Relation{Table: sqlgen.DuckDB.Ident(catalog) + "." + sqlgen.DuckDB.Table(name)}}
	columns, err := describe(ctx, conn, query.From.Table)
	if err != nil {
		return nil, err
	}
	for i, column := range columns {
		columns[i].Type = enumOrName().ReplaceAllStringFunc(column.Type, func(found string) string {
			if found[0] == '"' {
				return found
			}
			return "VARCHAR"
		})
		value := sqlgen.DuckDB.Ident(column.Name)
		if columns[i].Type != column.Type {
			value = fmt.Sprintf("CAST(%s AS %s)", value, columns[i].Type)
		}
		query.Columns = append(query.Columns, sqlgen.Output{Expr: value, Name: column.Name})
	}
	create := createTable(name, query)
	if catalog == cloneCatalog {
		create = createView(name, query.String())
	}
	_, err = conn.ExecContext(ctx, createSchema(name)+create)
	return columns, err
}
