// Package sqlsource reads the tables of a database server, so that the local store can copy them.
//
// It does what is the same for every server: it writes the queries, respells the model's expressions,
// converts values, and keeps secrets out of errors. An Engine adds the connection, the names, the types and
// the quoting. A source type is the server's name for a type, and a copy type is DuckDB's.
package sqlsource

import (
	"context"
	"crypto/sha256"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
	"cairn/internal/warehouse"
)

// Engine is one kind of server. Each format takes one value's SQL.
type Engine struct {
	Lexical sqlgen.Lexical
	// Divisor is a format for the right side of "/", so that the division neither truncates nor fails on zero.
	Divisor string
	// SumOfWhole and SumOfDecimal are formats that add up numbers exactly, and give text.
	SumOfWhole, SumOfDecimal string
	// LoginVariables are those that say who signs in, or where, beside the url. None is a password.
	LoginVariables []string
	// Connect opens the connection for one reading, with a snapshot if the server has them.
	Connect func(ctx context.Context, c *config.Config, secrets *Secrets) (Conn, error)
	// Type says how a source type is copied. It is zero for one that cannot be.
	Type func(sourceType string) Type
}

// Conn is a connection for one reading.
type Conn interface {
	Querier
	// Tables lists every table. Those in use have their columns, each with a Name and a SourceType.
	Tables(ctx context.Context, inUse []schema.Name) ([]warehouse.SourceTable, error)
	// From returns the FROM item that reads a table of the list.
	From(table schema.Name) (string, error)
	// TypeOf returns the source type of an expression over a FROM item, and reads no rows.
	// The connection stays usable if the server refuses the expression.
	TypeOf(ctx context.Context, expr, from string) (string, error)
	Close() error
}

// Querier runs a query.
type Querier interface {
	// Query calls each with every row, which it may change and must not keep.
	// It returns the first error of each as it is.
	Query(ctx context.Context, sql string, each func(row []driver.Value) error) error
}

// New returns the project's server as a source. It does no I/O.
func New(engine *Engine, c *config.Config, lookup Lookup) warehouse.Source {
	return &source{engine, c, lookup}
}

// source holds no connection between readings, so an idle project costs the server nothing.
type source struct {
	engine *Engine
	config *config.Config
	lookup Lookup
}

func (s *source) IsRemote() bool { return true }
func (s *source) Close() error   { return nil }

// Identity is a digest, since a token may be all that names a login.
func (s *source) Identity() string {
	digest := sha256.New()
	for _, variable := range s.engine.LoginVariables {
		value, _ := s.lookup(variable) // Begin reports it
		fmt.Fprintf(digest, "%q", value)
	}
	return hex.EncodeToString(digest.Sum(nil))
}

func (s *source) Begin(ctx context.Context, inUse []schema.Name, _ warehouse.Workspace) (warehouse.Reading, error) {
	r := &reading{engine: s.engine, config: s.config, secrets: &Secrets{lookup: s.lookup}}
	var err error
	if r.conn, err = s.engine.Connect(ctx, s.config, r.secrets); err != nil {
		return nil, r.explain(ctx, err, "connect to the warehouse", "check url, the login and its secret")
	}
	if r.tables, err = r.conn.Tables(ctx, inUse); err != nil {
		_ = r.conn.Close()
		return nil, r.explain(ctx, err, "list the warehouse's tables", "check url, the login and its rights")
	}
	for _, table := range r.tables {
		for i := range table.Columns {
			r.addType(&table.Columns[i])
		}
	}
	return r, nil
}

// reading implements warehouse.Reading and warehouse.Calculator.
type reading struct {
	engine  *Engine
	config  *config.Config
	secrets *Secrets
	conn    Conn
	tables  []warehouse.SourceTable
}

func (r *reading) Listing() warehouse.Listing { return warehouse.Listing{Tables: r.tables} }
func (r *reading) Close() error               { return r.conn.Close() }

func (r *reading) addType(column *warehouse.SourceColumn) {
	t := r.engine.Type(column.SourceType)
	column.Type, column.IgnoresCase, column.IgnoresAccents = t.Copy, t.IgnoresCase, t.IgnoresAccents
}

// value returns the SQL of a column or an expression. The server is sent the tokens that decided access.
func (r *reading) value(column warehouse.SourceColumn) (string, error) {
	if column.Expr == "" {
		return r.engine.Lexical.Ident(column.Name), nil
	}
	expr, err := sqltext.Scan(column.Expr)
	if err != nil {
		return "", err
	}
	text, err := expr.Divide(r.engine.Divisor).Spell(r.engine.Lexical)
	return "(" + text + ")", err
}

func (r *reading) Describe(ctx context.Context, table schema.Name, expr string) (warehouse.SourceColumn, error) {
	column := warehouse.SourceColumn{Expr: expr}
	value, err := r.value(column)
	if err != nil {
		return column, err
	}
	from, err := r.conn.From(table)
	if err != nil {
		return column, errors.New(r.secrets.redact(err))
	}
	if column.SourceType, err = r.conn.TypeOf(ctx, value, from); err == nil {
		r.addType(&column)
		return column, nil
	}
	// The expression is at fault only if the server takes a plain one.
	if _, other := r.conn.TypeOf(ctx, "1", from); other != nil {
		if ctx.Err() != nil {
			return column, ctx.Err()
		}
		return column, fmt.Errorf("cannot read %s: %s", table, r.secrets.redact(other))
	}
	return column, problem.Errorf("the warehouse refuses this SQL: %s; correct it", r.secrets.redact(err))
}

func (r *reading) Read(
	ctx context.Context, table schema.Name, columns []warehouse.SourceColumn, to warehouse.Loader,
) error {
	formats, converters := make([]string, len(columns)), make([]converter, len(columns))
	for i, column := range columns {
		t := r.engine.Type(column.SourceType)
		if t.Copy == "" {
			return problem.Errorf("%s of %s has the type %s, which cannot be copied; cast it in an expr or a view",
				nameOf(column), table, column.SourceType)
		}
		formats[i], converters[i] = t.Format, t.converter()
	}
	var own error // of a value or of the loader, and so not the server's
	err := r.selectFrom(ctx, table, "", columns, formats, func(row []driver.Value) error {
		for i, convert := range converters {
			if convert == nil || row[i] == nil {
				continue
			}
			if row[i], own = convert(row[i]); own != nil {
				own = problem.Errorf("%s of %s holds a value that cannot be copied: %v; correct it, or replace it in an expr",
					nameOf(columns[i]), table, own)
				return own
			}
		}
		own = to.Append(row[:len(columns)])
		return own
	})
	if own != nil {
		return own
	}
	return r.explain(ctx, err, "read "+table.String(), "check the server and the login's rights, then run cairn refresh")
}

func nameOf(column warehouse.SourceColumn) string {
	if column.Expr != "" {
		return "the expression " + column.Expr
	}
	return "the column " + column.Name
}

func (r *reading) Totals(
	ctx context.Context, table schema.Name, columns []warehouse.SourceColumn,
) (warehouse.Totals, error) {
	formats := make([]string, len(columns))
	for i, column := range columns {
		formats[i] = r.engine.SumOfWhole
		if strings.HasPrefix(column.Type, "DECIMAL") {
			formats[i] = r.engine.SumOfDecimal
		}
	}
	var totals warehouse.Totals
	err := r.selectFrom(ctx, table, "COUNT(*)", columns, formats, func(row []driver.Value) (err error) {
		for _, sum := range row[:len(columns)] {
			totals.Sums = append(totals.Sums, Text(sum))
		}
		totals.Rows, err = strconv.ParseInt(Text(row[len(columns)]), 10, 64)
		return err
	})
	return totals, r.explain(ctx, err, "add up "+table.String(), "check the server and the login's rights")
}

// selectFrom reads each column in its format, and then the extra value, if there is one.
func (r *reading) selectFrom(
	ctx context.Context, table schema.Name, extra string, columns []warehouse.SourceColumn, formats []string,
	each func([]driver.Value) error,
) error {
	var items []string
	for i, column := range columns {
		value, err := r.value(column)
		if err != nil {
			return err
		}
		if formats[i] != "" {
			value = strings.ReplaceAll(formats[i], "%s", value)
		}
		items = append(items, fmt.Sprintf("%s AS cairn_column_%d", value, i))
	}
	if extra == "" && items == nil {
		extra = "1"
	}
	from, err := r.conn.From(table)
	if err != nil {
		return err
	}
	items = slices.DeleteFunc(append(items, extra), func(item string) bool { return item == "" })
	if err := r.conn.Query(ctx, "SELECT "+strings.Join(items, ", ")+" FROM "+from, each); err != nil {
		return err
	}
	return ctx.Err() // a driver may take a cancelled query's last page for its end
}

// explain words a failure for the operator.
func (r *reading) explain(ctx context.Context, err error, action, fix string) error {
	at := r.config.File.At("warehouse", "url")
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, warehouse.ErrBusy):
		return err
	case problem.Is(err):
		return at.Errorf("%s", r.secrets.redact(err))
	}
	return at.Errorf("cannot %s: %s; %s", action, r.secrets.redact(err), fix)
}
