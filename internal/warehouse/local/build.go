package local

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	engine "github.com/duckdb/duckdb-go/v2"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// streamMemory bounds the engine that takes a server's rows. A copy can last for hours, so it does
// not hold the pool's reserve.
const streamMemory = 192 << 20

// builder is an engine that writes one database file, as the catalog writeCatalog.
type builder struct {
	db *sql.DB
	// conn is the connection of a snapshot's source.
	conn *sql.Conn
	// The engine writes to written, and finish brings the file to path.
	path, written string
	cleanUp       []func()
}

// startBuilder begins a file in a work folder. Close the builder, whether or not it fails.
func (w *Store) startBuilder(ctx context.Context, path string, isStream bool) (b *builder, err error) {
	b = &builder{path: path, written: path}
	// The engine can read under a path with a question mark, but it would write its log elsewhere.
	if strings.Contains(path, "?") && !strings.Contains(os.TempDir(), "?") {
		dir, err := os.MkdirTemp("", "cairn")
		if err != nil {
			return b, err
		}
		b.written, b.cleanUp = filepath.Join(dir, filepath.Base(path)), append(b.cleanUp, func() { _ = os.RemoveAll(dir) })
	}
	// An unfinished file is thrown away, and one that a power cut tore fails its checksums and is built again.
	setUp := "SET fsync_mode = 'none';" + attach(b.written, writeCatalog, "RECOVERY_MODE no_wal_writes")
	if isStream {
		setUp += fmt.Sprintf("SET memory_limit = '%dB'", min(streamMemory, w.pool.half))
	} else {
		if err := w.pool.reserve.Acquire(ctx, 1); err != nil {
			return b, err
		}
		b.cleanUp = append(b.cleanUp, func() { w.pool.reserve.Release(1) })
	}
	if b.db, _, err = w.pool.start(b.written + ".spill"); err != nil {
		return b, err
	}
	b.cleanUp = append(b.cleanUp, func() { b.db.Close() })
	w.pool.startAhead()
	_, err = b.db.ExecContext(ctx, setUp)
	return b, err
}

// finish makes the file whole, at its path.
func (b *builder) finish(ctx context.Context) error {
	if _, err := b.db.ExecContext(ctx, createSchema(schema.Name{Schema: finished})+"CHECKPOINT "+
		writeCatalog); err != nil {
		return err
	}
	if b.written == b.path {
		return os.Chmod(b.path, 0o600)
	}
	file, err := os.Open(b.written)
	if err != nil {
		return err
	}
	defer file.Close()
	return copyFile(file, b.path)
}

// close does nothing to a nil or closed builder.
func (b *builder) close() {
	for b != nil && len(b.cleanUp) > 0 {
		last := len(b.cleanUp) - 1
		b.cleanUp[last]()
		b.cleanUp = b.cleanUp[:last]
	}
}

func copyFile(from *os.File, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}

// Conn implements warehouse.Workspace.
func (c *copier) Conn(ctx context.Context) (conn *sql.Conn, err error) {
	if c.builder != nil {
		return c.builder.conn, nil
	}
	b, err := c.store.startBuilder(ctx, filepath.Join(c.draft, wholeFile), c.store.source.IsRemote())
	if err == nil {
		b.conn, err = b.db.Conn(ctx)
	}
	if err == nil {
		b.cleanUp = append(b.cleanUp, func() { b.conn.Close() })
		_, err = b.conn.ExecContext(ctx, "USE "+writeCatalog)
	}
	if err != nil {
		b.close()
		return nil, err
	}
	c.builder = b
	return b.conn, nil
}

// TempDir implements warehouse.Workspace.
func (c *copier) TempDir() string { return c.work }

// Clone implements warehouse.Workspace.
func (c *copier) Clone(ctx context.Context, file *os.File) (catalog string, err error) {
	if info, err := file.Stat(); err != nil || info.Size() > c.store.folder.maxBytes/4 || c.series.isRules {
		return "", err
	}
	path := filepath.Join(c.draft, cloneFile)
	if err := copyFile(file, path); err != nil {
		return "", err
	}
	c.next.HasClone = true
	_, err = c.builder.conn.ExecContext(ctx, attach(path, cloneCatalog, "READ_ONLY"))
	return cloneCatalog, err
}

func createSchema(name schema.Name) string {
	return fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %s.%s;", writeCatalog, sqlgen.DuckDB.Ident(name.Schema))
}

func createTable(name schema.Name, query string) string {
	return fmt.Sprintf("CREATE TABLE %s.%s AS %s", writeCatalog, sqlgen.DuckDB.Table(name), query)
}

func createMacro(m warehouse.Macro) string {
	return fmt.Sprintf("%sCREATE MACRO %s.%s%s;", createSchema(m.Name), writeCatalog, sqlgen.DuckDB.Table(m.Name),
		m.Definition)
}

// withoutData words a failure to copy. The engine's message can quote a value from any row, so it
// goes to the log alone, unless it was raised before a row was read.
func (w *Store) withoutData(err error, what, fix string) error {
	failure, ok := errors.AsType[*engine.Error](err)
	switch {
	case !ok, diskFull(err), failed(err, engine.ErrorTypeInterrupt):
		return err
	case failed(err, engine.ErrorTypeOutOfMemory):
		return problem.Errorf("there is not enough memory to copy %s; raise memory_mb under [limits]", what)
	case failed(err, engine.ErrorTypeParser, engine.ErrorTypeBinder, engine.ErrorTypeCatalog),
		strings.HasPrefix(failure.Msg, "IO Error: No files found"):
		return problem.Errorf("cannot copy %s: %s; %s", what, warehouse.Headline(err), fix)
	}
	w.log.Error("cannot copy "+what, "error", err)
	kind, _, _ := strings.Cut(failure.Msg, ":")
	return problem.Errorf("cannot copy %s: %s, given in full in the log; %s", what, kind, fix)
}
