package local

import (
	"context"
	"database/sql/driver"
	"fmt"
	"strings"

	engine "github.com/duckdb/duckdb-go/v2"
)

// literalConnector makes connections that plan a SELECT as it is written, with no optimizer.
type literalConnector struct{ selectConnector }

func (c literalConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.selectConnector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &literalConn{conn.(selectConn), true}, nil
}

type literalConn struct {
	selectConn
	optimizing bool
}

func (c *literalConn) optimize(on bool) error {
	if on == c.optimizing {
		return nil
	}
	if _, err := c.Conn.(*engine.Conn).ExecContext(context.Background(), fmt.Sprint("SET SESSION enable_optimizer = ", on), nil); err != nil {
		return err
	}
	c.optimizing = on
	return nil
}

func (c *literalConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if err := c.optimize(false); err != nil {
		return nil, err
	}
	stmt, err := c.selectConn.PrepareContext(ctx, query)
	if err != nil || !strings.Contains(strings.ToLower(query), "over") {
		return stmt, err
	}
	return windowStmt{stmt.(*engine.Stmt), c}, nil
}

// windowStmt runs its plan with the optimizer on, or else DuckDB would read a window's rows again for each of them.
type windowStmt struct {
	*engine.Stmt
	conn *literalConn
}

func (s windowStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	if err := s.conn.optimize(true); err != nil {
		return nil, err
	}
	return s.Stmt.QueryContext(ctx, args)
}
