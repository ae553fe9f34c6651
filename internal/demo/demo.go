// Package demo writes the example project: an outdoor-gear shop, generated from a seed at any scale.
package demo

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cairn/internal/problem"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse/local"
)

// The scale of a shop, in orders.
const (
	DefaultOrders = 15_000
	MostOrders    = 100_000_000
)

const dataFolder = "data"

//go:embed shop
var embedded embed.FS

//go:embed generate.sql
var generateSQL string

// Options say which shop to write. The same options always give the same rows.
type Options struct {
	// Orders is DefaultOrders when it is 0.
	Orders int
	Seed   int64
}

// Write creates the shop in dir. It refuses, and changes nothing, if that would replace anything.
func Write(ctx context.Context, dir string, o Options) error {
	o.Orders = cmp.Or(o.Orders, DefaultOrders)
	if o.Orders < 1 || o.Orders > MostOrders {
		return problem.Errorf("a shop cannot have %d orders; ask for 1 to %d", o.Orders, MostOrders)
	}
	project, err := fs.Sub(embedded, "shop")
	if err != nil {
		return err
	}
	names, err := fs.Glob(project, "*")
	if err != nil {
		return err
	}
	names = append(names, dataFolder)
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return problem.Place{File: dir}.Errorf("already holds %s, which the demo would replace; name a new folder", name)
		}
	}

	// The shop is built to one side, so that an interrupted run leaves no half of it behind.
	staging, err := newStaging(dir)
	if err != nil {
		return problem.Place{File: dir}.Errorf("cannot be written: %v; name another folder", err)
	}
	defer os.RemoveAll(staging)
	if err := os.CopyFS(staging, project); err != nil {
		return err
	}
	if err := generate(ctx, staging, o); err != nil {
		return fmt.Errorf("generating the shop's data: %w", err)
	}
	for _, name := range names {
		if err := os.Rename(filepath.Join(staging, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// IsIn reports whether dir holds a shop that Write made.
func IsIn(dir string) bool {
	ours, _ := embedded.ReadFile("shop/cairn.toml")
	heading, _, _ := bytes.Cut(ours, []byte("\n"))
	theirs, _ := os.ReadFile(filepath.Join(dir, "cairn.toml"))
	return bytes.HasPrefix(theirs, heading)
}

func newStaging(dir string) (string, error) {
	dir, err := filepath.Abs(dir) // DuckDB reads "~" and "s3://" in front of a path
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	return os.MkdirTemp(dir, ".demo-")
}

func generate(ctx context.Context, dir string, o Options) error {
	tables := filepath.Join(dir, dataFolder, "shop")
	if err := os.MkdirAll(tables, 0o777); err != nil {
		return err
	}
	db, err := local.Memory()
	if err != nil {
		return err
	}
	defer db.Close()
	var script strings.Builder
	fmt.Fprintf(&script, "SET temp_directory = %s; CREATE MACRO order_count() AS %d::BIGINT; CREATE MACRO seed() AS hash(%d);\n%s",
		sqlgen.DuckDB.Literal(filepath.Join(dir, "spill")), o.Orders, o.Seed, generateSQL)
	for _, table := range []string{"calendar", "products", "customers", "orders", "order_lines", "refunds"} {
		fmt.Fprintf(&script, "COPY (FROM %s) TO %s;\n", table, sqlgen.DuckDB.Literal(filepath.Join(tables, table+".parquet")))
	}
	_, err = db.ExecContext(ctx, script.String())
	return err
}
