package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	engine "github.com/duckdb/duckdb-go/v2"

	"cairn/internal/problem"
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
	db, _, err := start(w.config, w.pool.half, path+".spill")
	if err != nil {
		return err
	}
	defer db.Close()
	// An unfinished file is thrown away, so it needs no log to recover from.
	if _, err := db.ExecContext(ctx, attach(path, writeCatalog, "RECOVERY_MODE no_wal_writes")); err != nil {
		return err
	}
	filling, filled := context.WithCancel(ctx)
	go flushMeanwhile(filling, path)
	err = fill(db)
	filled()
	if err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, "CHECKPOINT "+writeCatalog); err != nil {
		return err
	}
	return os.Chmod(path, 0o600)
}

// flushMeanwhile sends a growing file to the disk, so that its checkpoint has little left to wait for.
func flushMeanwhile(ctx context.Context, path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	for ticks := time.Tick(50 * time.Millisecond); ; {
		select {
		case <-ticks:
			_ = file.Sync() // the checkpoint reports a failure
		case <-ctx.Done():
			return
		}
	}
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

func createSchema(name sqlgen.Name) string {
	return fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %s.%s;", writeCatalog, sqlgen.Ident(name.Schema))
}

func createTable(name sqlgen.Name, query *sqlgen.Select) string {
	return fmt.Sprintf("CREATE TABLE %s.%s AS %s", writeCatalog, name.SQL(), query)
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
