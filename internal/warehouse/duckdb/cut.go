package duckdb

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"cairn/internal/access"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// cut publishes a role's file, with the scope's rows and columns of the snapshot.
func (s *snapshot) cut(ctx context.Context, scope *access.Scope, path string) error {
	w := s.warehouse
	return w.store.exclusively(ctx, s.label.family, func(work string) error {
		if _, err := os.Stat(path); err == nil {
			return nil // another process was first
		}
		draft := filepath.Join(work, "role.duckdb")
		err := w.write(ctx, draft, func(db *sql.DB) error { return s.copyScope(ctx, db, scope) })
		if s.survey.hasParquet() && s.survey.isOutdated(w.config.Warehouse) {
			return fmt.Errorf("%w: the source changed while it was read", errDamaged)
		}
		if err != nil {
			return err
		}
		if err := w.store.makeRoom(sizeOf(draft), s.label); err != nil {
			return err
		}
		if err := os.Rename(draft, path); err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err) // the snapshot's folder was removed meanwhile
		}
		return nil
	})
}

// copyScope copies several tables at a time, since a sort or a small table leaves cores idle.
func (s *snapshot) copyScope(ctx context.Context, db *sql.DB, scope *access.Scope) error {
	w := s.warehouse
	setUp := attachCopy(w.store.path(s.label, wholeFile))
	if s.hasClone {
		setUp += attach(w.store.path(s.label, cloneFile), cloneCatalog, "READ_ONLY")
	}
	if !s.survey.hasParquet() { // nothing else has cause to read outside the snapshot
		setUp += "SET enable_external_access = false"
	}
	if _, err := db.ExecContext(ctx, setUp); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	for _, table := range scope.Tables {
		if _, err := db.ExecContext(ctx, createSchema(table.Name)); err != nil {
			return err
		}
	}
	db.SetMaxOpenConns(threads(w.config))
	var copies sync.WaitGroup
	failures := make([]error, len(scope.Tables))
	for i, table := range scope.Tables {
		copies.Go(func() {
			// Sorting all of the data would slow the first answer too much.
			byDate := table.SortBy != "" && !scope.Whole && !isSorted(ctx, db, table)
			_, err := db.ExecContext(ctx, "USE "+readCatalog+";"+createTable(table.Name, inOrder(table, byDate)))
			failures[i] = err
			if !damaged(err) {
				failures[i] = w.withoutData(err, "the role's rows of "+table.Name.String(), "check that its data is whole, and its condition or mask in roles.toml")
			}
		})
	}
	copies.Wait()
	return cmp.Or(failures...)
}

// isSorted reports whether a table that is read whole is in the order of its dates already.
func isSorted(ctx context.Context, db *sql.DB, table *access.Table) (sorted bool) {
	if table.Condition == "" { // if this fails, so will the copy
		_ = db.QueryRowContext(ctx, fmt.Sprintf("USE %s; SELECT bool_and(rises IS TRUE) FROM (SELECT %s >= lag(%[2]s, 1, %[2]s) OVER () AS rises FROM (%s))",
			readCatalog, sqlgen.DuckDB.Ident(table.SortBy), warehouse.Scoped(table))).Scan(&sorted)
	}
	return sorted
}

// inOrder selects what a scope holds of a table.
func inOrder(table *access.Table, byDate bool) *sqlgen.Select {
	query := warehouse.Scoped(table)
	var order, columns []string
	if byDate {
		order = []string{sqlgen.DuckDB.Ident(table.SortBy)}
	} else if !strings.Contains(strings.ToLower(table.Condition), "from") {
		return query
	}
	// Neither a sort nor a subquery, which runs as a join, keeps the order of rows. Theirs would depend on
	// the rows that are left out, so ties go by what the role sees.
	for _, column := range table.Columns {
		columns = append(columns, sqlgen.DuckDB.Ident(column.Name))
	}
	return &sqlgen.Select{
		Columns: []sqlgen.Output{{Expr: "*"}}, From: &sqlgen.Relation{Select: query, Alias: "scoped"},
		OrderBy: append(order, columns[0], "hash("+strings.Join(columns, ", ")+")"),
	}
}
