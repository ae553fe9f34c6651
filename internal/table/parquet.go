package table

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2" // the driver

	"cairn/internal/sqlgen"
)

// describeParquet returns the SQL that reads a Parquet file, and its columns.
func describeParquet(ctx context.Context, conn *sql.Conn, path string) (from string, header, types []string, err error) {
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

func loadParquet(ctx context.Context, conn *sql.Conn, path string, into sqlgen.Name) error {
	from, header, _, err := describeParquet(ctx, conn, path)
	if err != nil {
		return err
	}
	names := columnNames(header)
	for i, name := range names {
		names[i] = sqlgen.Ident(name)
	}
	_, err = conn.ExecContext(ctx, fmt.Sprintf("CREATE TABLE %s AS FROM %s AS file(%s)", into.SQL(), from, strings.Join(names, ", ")))
	return err
}

// openParquet reads a Parquet file as text. A list's items are joined by "|".
func (f *file) openParquet(ctx context.Context) error {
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
	from, header, types, err := describeParquet(ctx, conn, f.path)
	if err != nil {
		return err
	}
	texts := make([]string, len(header))
	for i, typeName := range types {
		value := fmt.Sprint("#", i+1)
		if strings.HasSuffix(typeName, "]") {
			value = "array_to_string(" + value + ", '|')"
		}
		texts[i] = "coalesce(CAST(" + value + " AS VARCHAR), '')"
		f.header.Cells, f.pointed[i] = append(f.header.Cells, tidy(header[i])), sqlgen.KindOf(typeName).IsNumber()
	}
	records, err := queryText(ctx, conn, "SELECT "+strings.Join(texts, ", ")+" FROM "+from, len(texts))
	if err != nil && ctx.Err() == nil {
		return f.at(0).Errorf("is damaged; export it again")
	}
	f.hold(records)
	return err
}

func queryText(ctx context.Context, conn *sql.Conn, query string, width int) ([]Row, error) {
	rows, err := conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var records []Row
	targets := make([]any, width)
	for rows.Next() {
		cells := make([]string, width)
		for i := range cells {
			targets[i] = &cells[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		for i, cell := range cells {
			cells[i] = tidy(cell)
		}
		records = append(records, Row{len(records) + 1, cells})
	}
	return records, rows.Err()
}
