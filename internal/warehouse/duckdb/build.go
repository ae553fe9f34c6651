package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	engine "github.com/duckdb/duckdb-go/v2"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// write makes a database file at path, in a builder's work folder, and has fill put tables in it.
func (w *Warehouse) write(ctx context.Context, path string, fill func(*sql.DB) error) error {
	if strings.Contains(path, "?") && !strings.Contains(os.TempDir(), "?") {
		return w.writeElsewhere(ctx, path, fill)
	}
	if err := w.pool.reserve.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.pool.reserve.Release(1)
	db, _, err := w.pool.start(path + ".spill")
	if err != nil {
		return err
	}
	defer db.Close()
	w.pool.startAhead()
	// An unfinished file is thrown away, and one that a power cut tore fails its checksums and is built again.
	if _, err := db.ExecContext(ctx, "SET fsync_mode = 'none';"+attach(path, writeCatalog, "RECOVERY_MODE no_wal_writes")); err != nil {
		return err
	}
	if err := fill(db); err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, createSchema(schema.Name{Schema: finished})+"CHECKPOINT "+writeCatalog); err != nil {
		return err
	}
	return os.Chmod(path, 0o600)
}

// writeElsewhere is for a path under which the engine can read but not write (see walOf).
func (w *Warehouse) writeElsewhere(ctx context.Context, path string, fill func(*sql.DB) error) error {
	dir, err := os.MkdirTemp("", "cairn")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := w.write(ctx, filepath.Join(dir, filepath.Base(path)), fill); err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Dir(path), os.DirFS(dir)); err != nil {
		return err
	}
	return os.Chmod(path, 0o600)
}

func createSchema(name schema.Name) string {
	return fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %s.%s;", writeCatalog, sqlgen.DuckDB.Ident(name.Schema))
}

func createTable(name schema.Name, query *sqlgen.Select) string {
	return fmt.Sprintf("CREATE TABLE %s.%s AS %s", writeCatalog, sqlgen.DuckDB.Table(name), query)
}

func createView(name schema.Name, query string) string {
	return fmt.Sprintf("CREATE VIEW %s.%s AS %s", writeCatalog, sqlgen.DuckDB.Table(name), query)
}

// withoutData words a failure to copy. The engine's message can quote a value from any row, so it
// goes to the log alone, unless it was raised before a row was read.
func (w *Warehouse) withoutData(err error, what, fix string) error {
	failure, ok := errors.AsType[*engine.Error](err)
	switch {
	case !ok, diskFull(err), failed(err, engine.ErrorTypeInterrupt):
		return err
	case failed(err, engine.ErrorTypeOutOfMemory):
		return problem.Errorf("there is not enough memory to copy %s; raise memory_mb under [limits]", what)
	case failed(err, engine.ErrorTypeParser, engine.ErrorTypeBinder, engine.ErrorTypeCatalog):
		return problem.Errorf("cannot copy %s: %s; %s", what, headline(err), fix)
	}
	w.log.Error("cannot copy "+what, "error", err)
	kind, _, _ := strings.Cut(failure.Msg, ":")
	return problem.Errorf("cannot copy %s: %s, given in full in the log; %s", what, kind, fix)
}
