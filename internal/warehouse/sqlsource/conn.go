package sqlsource

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"strconv"

	"cairn/internal/schema"
	"cairn/internal/warehouse"
)

// SQL is one connection of a database/sql driver. An engine's Conn embeds it.
type SQL struct {
	pool *sql.DB
	conn *sql.Conn
}

// Open connects, and runs some statements that set the session up.
func Open(ctx context.Context, connector driver.Connector, statements ...string) (*SQL, error) {
	pool := sql.OpenDB(connector)
	conn, err := pool.Conn(ctx)
	if err != nil {
		_ = pool.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	s := &SQL{pool, conn}
	for _, statement := range statements {
		if err := s.Exec(ctx, statement); err != nil {
			_ = s.Close()
			return nil, err
		}
	}
	return s, nil
}

// Close ends the connection, and any transaction with it.
func (s *SQL) Close() error {
	_ = s.conn.Close() // it is closed already after a cancelled query
	return s.pool.Close()
}

// Exec runs a statement that gives no rows.
func (s *SQL) Exec(ctx context.Context, statement string) error {
	_, err := s.conn.ExecContext(ctx, statement)
	return err
}

// Query implements Querier.
func (s *SQL) Query(ctx context.Context, query string, each func([]driver.Value) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	row, targets := make([]driver.Value, len(names)), make([]any, len(names))
	for i := range row {
		targets[i] = (*any)(&row[i])
	}
	for rows.Next() {
		if err = rows.Scan(targets...); err == nil {
			err = each(row)
		}
		if err != nil {
			cancel() // or closing the rows would read the rest of them
			return err
		}
	}
	return rows.Err()
}

// ColumnType describes the first column of a query's result.
func (s *SQL) ColumnType(ctx context.Context, query string) (*sql.ColumnType, error) {
	rows, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	return types[0], rows.Err()
}

// Texts returns a query's rows as text. A NULL becomes the empty text.
func Texts(ctx context.Context, q Querier, query string) (rows [][]string, err error) {
	err = q.Query(ctx, query, func(row []driver.Value) error {
		texts := make([]string, len(row))
		for i, value := range row {
			texts[i] = Text(value)
		}
		rows = append(rows, texts)
		return nil
	})
	return rows, err
}

// FirstRow returns the first row of a query as text.
func FirstRow(ctx context.Context, q Querier, query string) ([]string, error) {
	rows, err := Texts(ctx, q, query)
	if err != nil {
		return nil, err
	}
	if rows == nil {
		return nil, errors.New("the server gave no rows for a query that must have one")
	}
	return rows[0], nil
}

// List builds the list of tables from a server's catalog. A row of tables has a schema, a table, a version,
// and estimates of rows and bytes. A row of columns has a schema, a table, a column and a source type, and a
// table's columns come in order.
func List(tables, columns [][]string, inUse []schema.Name) []warehouse.SourceTable {
	list, places := make([]warehouse.SourceTable, len(tables)), map[schema.Name]int{}
	for i, row := range tables {
		name := schema.Name{Schema: row[0], Table: row[1]}
		list[i] = warehouse.SourceTable{Name: name, Version: row[2], Rows: Estimate(row[3]), Bytes: Estimate(row[4])}
		if slices.ContainsFunc(inUse, name.Matches) {
			places[name] = i
		}
	}
	for _, row := range columns {
		if i, ok := places[schema.Name{Schema: row[0], Table: row[1]}]; ok {
			list[i].Columns = append(list[i].Columns, warehouse.SourceColumn{Name: row[2], SourceType: row[3]})
		}
	}
	return list
}

// Estimate reads a server's estimate of a size. Anything but a positive number is zero, which means unknown.
func Estimate(text string) int64 {
	number, _ := strconv.ParseFloat(text, 64)
	return max(0, int64(number))
}
