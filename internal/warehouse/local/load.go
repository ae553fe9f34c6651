package local

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"

	engine "github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// reportEvery is the number of rows between two looks at the progress and the size of a copy.
const reportEvery = 1 << 16

// loader takes one table's rows into the draft. It implements warehouse.Loader.
type loader struct {
	copier *copier
	table  *copiedTable
	conn   *sql.Conn

	appender *appender
	columns  []*columnWriter
}

func (l *loader) Copy(ctx context.Context, query string) error {
	_, err := l.conn.ExecContext(ctx, createTable(l.table.Source.Name, query))
	return err
}

func (l *loader) Link(ctx context.Context, query string, columns []schema.Column) error {
	l.table.IsLink, l.table.Held = true, columns
	_, err := l.conn.ExecContext(ctx, "CREATE VIEW "+l.relation()+" AS "+query)
	return err
}

func (l *loader) relation() string {
	return writeCatalog + "." + sqlgen.DuckDB.Table(l.table.Source.Name)
}

// appendAll has a server send the table's rows. They go in within one transaction, in which DuckDB
// compresses each full group of rows and writes it out, so memory stays bounded.
func (l *loader) appendAll(ctx context.Context) error {
	name := l.table.Source.Name
	if len(l.table.Asked) == 0 {
		return problem.Errorf("%s has no column that can be copied; leave it out of roles.toml and the models", name)
	}
	var definitions []string
	for _, column := range l.table.Asked {
		writer, err := newColumnWriter(column)
		if err != nil {
			return err
		}
		l.columns, definitions = append(l.columns, writer), append(definitions, sqlgen.DuckDB.Ident(column.Name)+" "+
			writer.loadType)
	}
	if _, err := l.conn.ExecContext(ctx, "CREATE TABLE "+l.relation()+" ("+strings.Join(definitions,
		", ")+")"); err != nil || l.table.HasNoRows {
		return err
	}
	if _, err := l.conn.ExecContext(ctx, "BEGIN"); err != nil {
		return err
	}
	l.report()
	err := l.conn.Raw(func(conn any) error {
		return engine.WithNativeConnection(conn.(driver.Conn), func(native mapping.Connection) (err error) {
			if l.appender, err = newAppender(native, name); err != nil {
				return err
			}
			err = l.copier.reading.Read(ctx, name, l.table.Asked, l)
			return cmp.Or(l.appender.close(err == nil), err)
		})
	})
	if err != nil {
		return err
	}
	if _, err := l.conn.ExecContext(ctx, "COMMIT"); err != nil {
		return err
	}
	for _, column := range l.columns {
		change, err := column.finalType()
		if err != nil {
			return l.unfit(column, err)
		}
		if change != "" {
			if _, err := l.conn.ExecContext(ctx, "ALTER TABLE "+l.relation()+" ALTER "+
				sqlgen.DuckDB.Ident(column.Name)+" TYPE "+change); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *loader) Append(row []driver.Value) error {
	if l.appender == nil || len(row) != len(l.columns) {
		return fmt.Errorf("a row of %d values was sent for %d columns", len(row), len(l.columns))
	}
	b := l.appender.filling
	for i, value := range row {
		if err := l.columns[i].write(&b.vectors[i], b.rows, value); err != nil {
			return l.unfit(l.columns[i], err)
		}
	}
	if err := l.appender.endRow(); err != nil {
		return err
	}
	if l.table.Rows++; l.table.Rows%reportEvery == 0 {
		l.report()
		if sizeOf(l.copier.builder.written) > l.copier.store.folder.maxBytes { // a view has no estimate
			return l.copier.tooLarge(fmt.Sprintf("at row %d of %s the copy is still growing", l.table.Rows, l.table.Source.Name))
		}
	}
	return nil
}

func (l *loader) report() {
	l.copier.report(warehouse.TableReport{Name: l.table.Source.Name, Rows: l.table.Rows, Estimate: l.table.Source.Rows})
}

// unfit words a value that cannot be copied exactly, and does not quote it.
func (l *loader) unfit(column *columnWriter, cause error) error {
	what := l.table.Source.Name.String() + "." + column.Name
	if column.Expr != "" {
		what = column.Expr + " on " + l.table.Source.Name.String()
	}
	return problem.Errorf("%s has %v, which cannot be copied exactly; "+
		"correct the value, or round or cast it in the model's expression",
		what, cause)
}
