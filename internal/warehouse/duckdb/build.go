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

	"cairn/internal/access"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// write makes a database file at path, in a builder's work folder, and has fill put tables in it.
func (w *Warehouse) write(ctx context.Context, path string, fill func(*sql.Conn) error) error {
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
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// An unfinished file is thrown away, so it needs no log to recover from.
	if _, err := conn.ExecContext(ctx, attach(path, writeCatalog, "RECOVERY_MODE no_wal_writes")+"USE "+writeCatalog); err != nil {
		return err
	}
	if err := fill(conn); err != nil {
		return err
	}
	if _, err := conn.ExecContext(ctx, "CHECKPOINT "+writeCatalog); err != nil {
		return err
	}
	return os.Chmod(path, 0o600)
}

// writeElsewhere is for a path under which the engine can read but not write (see walOf).
func (w *Warehouse) writeElsewhere(ctx context.Context, path string, fill func(*sql.Conn) error) error {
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

func createTable(name sqlgen.Name, query string) string {
	return fmt.Sprintf("%s CREATE TABLE %s.%s AS %s", createSchema(name), writeCatalog, name.SQL(), query)
}

// cut publishes a role's file, with the scope's rows and columns of the snapshot.
func (s *snapshot) cut(ctx context.Context, scope *access.Scope, path string) error {
	w := s.warehouse
	return w.store.exclusively(ctx, s.label.family, func(work string) error {
		if _, err := os.Stat(path); err == nil {
			return nil // another process was first
		}
		draft := filepath.Join(work, "role.duckdb")
		err := w.write(ctx, draft, func(conn *sql.Conn) error {
			if _, err := conn.ExecContext(ctx, attach(w.store.path(s.label, wholeFile), readCatalog, "READ_ONLY")+
				"USE "+readCatalog+"; SET enable_external_access = false"); err != nil {
				return fmt.Errorf("%w: %w", errDamaged, err)
			}
			for _, table := range scope.Tables {
				if _, err := conn.ExecContext(ctx, createTable(table.Name, scoped(table))); damaged(err) {
					return err
				} else if err != nil {
					return w.withoutData(err, "the role's rows of "+table.Name.String(), "correct its condition or mask in roles.toml")
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		if err := w.store.makeRoom(draft, s.label); err != nil {
			return err
		}
		if err := os.Rename(draft, path); err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err) // the snapshot's folder was removed meanwhile
		}
		return nil
	})
}

// scoped selects what a scope holds of a table.
func scoped(table *access.Table) string {
	query := warehouse.Scoped(table)
	if table.SortBy != "" {
		query.OrderBy = []string{sqlgen.Ident(table.SortBy), "rowid"}
	} else if strings.Contains(strings.ToLower(table.Condition), "from") {
		// A subquery runs as a join, whose order of rows would depend on the rows that are left out.
		query.OrderBy = []string{"rowid"}
	}
	return query.String()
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
