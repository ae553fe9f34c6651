package table

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"os"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2" // the driver

	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// describeParquet returns the SQL that reads a Parquet file, and its columns.
func describeParquet(
	ctx context.Context, conn *sql.Conn, path string,
) (from string, header, types []string, err error) {
	f := &file{path: path}
	if _, err := os.Stat(path); err != nil {
		return "", nil, nil, f.unreadable(err)
	}
	from = "read_parquet(" + pathLiteral(path) + ", hive_partitioning = false)"
	rows, err := conn.QueryContext(ctx, "SELECT column_name, column_type FROM (DESCRIBE FROM "+from+")")
	if ctx.Err() != nil {
		return "", nil, nil, ctx.Err()
	} else if err != nil {
		return "", nil, nil, f.at(0).Errorf("is not a whole Parquet file; export it again")
	}
	defer rows.Close()
	for rows.Next() {
		var name, typeName string
		if err := rows.Scan(&name, &typeName); err != nil {
			return "", nil, nil, err
		}
		header, types = append(header, name), append(types, typeName)
	}
	return from, header, types, rows.Err()
}

// IsParquet reports whether DuckDB can read a file as it is, with no need to Load it.
func IsParquet(path string) bool { return extension(path) == ".parquet" }

// FromParquet returns what reads a Parquet file after FROM, and its columns, named as ColumnName says.
func FromParquet(ctx context.Context, conn *sql.Conn, path string) (from string, columns []schema.Column, err error) {
	from, header, types, err := describeParquet(ctx, conn, path)
	names := columnNames(header)
	for i, name := range names {
		columns = append(columns, schema.Column{Name: name, Type: types[i]})
		names[i] = sqlgen.DuckDB.Ident(name)
	}
	return from + " AS file(" + strings.Join(names, ", ") + ")", columns, err
}

// WithDuckDB lends a connection to an empty database.
func WithDuckDB(ctx context.Context, use func(*sql.Conn) error) error {
	db, err := sql.Open("duckdb", ":memory:?autoload_known_extensions=false&autoinstall_known_extensions=false")
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

// openParquet reads a Parquet file as text. A list's items are joined by "|".
func (f *file) openParquet(ctx context.Context) error {
	return WithDuckDB(ctx, func(conn *sql.Conn) error {
		from, header, types, err := describeParquet(ctx, conn, f.path)
		texts := make([]string, len(header))
		for i, typeName := range types {
			value := fmt.Sprint("#", i+1)
			if strings.HasSuffix(typeName, "]") {
				value = "array_to_string(" + value + ", '|')"
			}
			texts[i] = "coalesce(CAST(" + value + " AS VARCHAR), '')"
			f.header.Cells, f.decimalPoint[i] = append(f.header.Cells, tidy(header[i])), schema.KindOf(typeName).IsNumber()
		}
		f.scan = func(visit func(Row) error) error {
			return WithDuckDB(ctx, func(conn *sql.Conn) error {
				if err := f.measure(ctx, conn, texts, from); err != nil {
					return err
				}
				return f.scanQuery(ctx, conn, "SELECT "+strings.Join(texts, ", ")+" FROM "+from, visit)
			})
		}
		return err
	})
}

// measure checks the size of a query's result before it is made, since a small file can hold any amount.
func (f *file) measure(ctx context.Context, conn *sql.Conn, texts []string, from string) error {
	var rows, text int
	lengths := "list_sum([strlen(" + strings.Join(texts, "), strlen(") + ")])"
	if err := conn.QueryRowContext(ctx, "SELECT count(*) FROM "+from).Scan(&rows); err != nil {
		return f.damaged(ctx)
	}
	if err := f.checkSize(rows*len(texts), 0); err != nil {
		return err
	}
	if err := conn.QueryRowContext(ctx, "SELECT CAST(coalesce(sum("+lengths+"), 0) AS BIGINT) FROM "+from).Scan(&text); err != nil {
		return f.damaged(ctx)
	}
	return f.checkSize(0, text)
}

func (f *file) damaged(ctx context.Context) error {
	return cmp.Or(ctx.Err(), f.at(0).Errorf("is damaged; export it again"))
}

func (f *file) scanQuery(ctx context.Context, conn *sql.Conn, query string, visit func(Row) error) error {
	rows, err := conn.QueryContext(ctx, query)
	if err != nil {
		return f.damaged(ctx)
	}
	defer rows.Close()
	row := Row{Cells: make([]string, len(f.header.Cells))}
	targets := make([]any, len(f.header.Cells))
	for i := range targets {
		targets[i] = &row.Cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, cell := range row.Cells {
			row.Cells[i] = tidy(cell)
		}
		row.Line++
		if err := visit(row); err != nil {
			return err
		}
	}
	return rows.Err()
}
