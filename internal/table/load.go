package table

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"

	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// Load creates a typed DuckDB table from a text file or a spreadsheet, in a schema that exists. Its columns are named
// as ColumnName says. A fault in the file is a problem.List; an error of DuckDB's, which may quote any row, is
// returned as it is.
func Load(ctx context.Context, conn *sql.Conn, path string, into schema.Name, o Options) error {
	f, err := open(ctx, path, o)
	if err != nil {
		return err
	}
	columns, rows, err := f.profile(ctx)
	if err != nil {
		return err
	}
	if columns, err = f.setAside(ctx, columns, o.BadCells, conventions{}); err != nil {
		return err
	}
	if err := f.inferTypes(columns, conventions{}); err != nil {
		return err
	}
	o.BadCells.typeEmpty(columns)
	return f.create(ctx, conn, into, columns, rows, o.TempDir)
}

// profile shows the facts to their columns.
func (f *file) profile(ctx context.Context) (columns []*column, rows int64, err error) {
	err = f.withFacts(ctx, func(each func(func(Row) error) error) error {
		columns, rows, err = f.profileColumns(each)
		return err
	})
	return columns, rows, err
}

// create has DuckDB read the file, or else a tidy copy of it.
func (f *file) create(
	ctx context.Context, conn *sql.Conn, into schema.Name, columns []*column, rows int64, tempDir string,
) error {
	var types, kept []string
	for i, c := range columns {
		f.needsRewrite = f.needsRewrite || !c.castable()
		types = append(types, sqlgen.DuckDB.Literal(c.name)+": "+sqlgen.DuckDB.Literal(c.sqlType()))
		if !c.typedElsewhere && (f.shape.header[i] != "" || !c.empty()) {
			kept = append(kept, sqlgen.DuckDB.Ident(c.name))
		}
	}
	if f.filters != nil {
		f.needsRewrite, kept = true, append(kept, selectBadCells(f.badColumn))
		types = append(types, sqlgen.DuckDB.Literal(f.badColumn)+": 'VARCHAR'")
	}
	path, separator := f.path, string(f.separator)
	if f.needsRewrite {
		tidied, err := os.CreateTemp(tempDir, "cairn-*.csv")
		if err != nil {
			return err
		}
		defer os.Remove(tidied.Name())
		if err := errors.Join(f.rewrite(ctx, columns, bufio.NewWriterSize(tidied, blockSize)), tidied.Close()); err != nil {
			return err
		}
		path, separator = tidied.Name(), ","
	}
	result, err := conn.ExecContext(ctx, fmt.Sprintf(`%s AS SELECT %s FROM read_csv(%s, columns = {%s}, delim = %s,
		header = true, quote = '"', escape = '"', auto_detect = false, hive_partitioning = false, max_line_size = %d, buffer_size = %d)`,
		createTable(into), strings.Join(kept, ", "), pathLiteral(path), strings.Join(types, ", "),
		sqlgen.DuckDB.Literal(separator), 3*maxRecordBytes, 8*maxRecordBytes))
	if err != nil {
		return err
	}
	if loaded, err := result.RowsAffected(); err != nil || loaded != rows {
		return f.at(0).Errorf("had %d rows and then %d, so it changed while it was read; try again once it is saved",
			rows, loaded)
	}
	return nil
}

// rewrite writes the rows as a CSV file that can be read one way only. With filters, a last cell names the bad ones.
func (f *file) rewrite(ctx context.Context, columns []*column, w *bufio.Writer) error {
	_, _ = w.WriteString(strings.Repeat("name,",
		len(columns)-1+min(len(f.filters), 1)) + "name\n") // Flush reports a failure
	var line []byte
	err := f.goodRows(ctx, func(row Row, bad []string) error {
		line = line[:0]
		for i, c := range columns {
			line = append(append(append(line, '"'), strings.ReplaceAll(c.plain(row.Cells[i]), `"`, `""`)...), '"', ',')
		}
		if f.filters != nil {
			line = append(append(append(line, '"'), strings.ReplaceAll(strings.Join(bad, "\x1f"), `"`, `""`)...), '"', ',')
		}
		line[len(line)-1] = '\n'
		_, err := w.Write(line)
		return err
	})
	if err != nil {
		return err
	}
	return w.Flush()
}

// pathLiteral writes a path for DuckDB, which would otherwise take it as a pattern.
func pathLiteral(path string) string {
	return sqlgen.DuckDB.Literal(strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(path))
}
