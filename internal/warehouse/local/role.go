package local

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cairn/internal/access"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// role is what decides the rows of one role file.
type role struct {
	snapshot *snapshot
	scope    *access.Scope
	// rules has the rule tables, when they are newer than the snapshot's.
	rules *snapshot
	// timed lists the tables whose conditions read the time.
	timed []*access.Table
	// variant tells apart the files of one scope and snapshot, as rule tables and the date change.
	variant string
}

// acquire returns the open instance of a scope's file, which it builds and opens if need be.
func (s *snapshot) acquire(ctx context.Context, scope *access.Scope) (*instance, error) {
	w := s.store
	r, err := s.roleOf(ctx, scope)
	if err != nil {
		return nil, err
	}
	fingerprint, err := r.probe(ctx)
	if err != nil {
		return nil, err
	}
	for file := r.fileName(fingerprint); ; {
		if in := w.pool.acquire(s.id + "/" + file); in != nil {
			return in, nil
		}
		j := w.start(s.id+"/"+file, func(ctx context.Context, j *job) (err error) {
			defer w.pool.retireDeleted()
			j.file = file
			err = w.pool.open(s.id+"/"+file, w.folder.path(s.label, file))
			if damaged(err) && file != wholeFile {
				_ = os.Remove(w.folder.path(s.label, file)) // most often it was never there
				if j.file, err = r.build(ctx, file); err == nil {
					err = w.pool.open(s.id+"/"+j.file, w.folder.path(s.label, j.file))
				}
			}
			return err
		})
		if err := j.wait(ctx); err != nil {
			if damaged(err) && !errors.Is(err, errChanged) && r.rules != nil { // either snapshot may be the damaged one
				r.rules.discard()
			}
			return nil, err
		}
		file = j.file
	}
}

// roleOf finds what a scope's rows depend on beside the snapshot: the clock, and newer rule tables.
func (s *snapshot) roleOf(ctx context.Context, scope *access.Scope) (r *role, err error) {
	r = &role{snapshot: s, scope: scope}
	var ruleTables []schema.Name
	for _, table := range scope.Tables {
		if table.Bound == nil {
			continue
		}
		for _, use := range table.Bound.Tables {
			if name := use.Table.Name; slices.ContainsFunc(s.usage.RuleTables, name.Matches) && s.table(name) != nil {
				ruleTables = append(ruleTables, name)
			}
		}
		switch max(table.Clock, s.macroClock(table)) {
		case schema.Continuous:
			r.timed = append(r.timed, table)
		case schema.Daily:
			r.variant = s.store.today()
		}
	}
	if r.rules, err = s.newerRules(ctx, ruleTables); r.rules != nil {
		r.variant += r.rules.id
	}
	return r, err
}

// macroClock gives a condition that calls any macro the fastest clock of them all, as one may call another.
func (s *snapshot) macroClock(table *access.Table) (clock schema.Clock) {
	if len(s.Macros) == 0 || !slices.ContainsFunc(table.Bound.Expr.Calls(), func(call schema.Name) bool {
		return s.isMacro(call.Table)
	}) {
		return schema.NoClock
	}
	for _, macro := range s.Macros {
		clock = max(clock, macro.Clock)
	}
	return clock
}

func (s *snapshot) isMacro(name string) bool {
	return slices.ContainsFunc(s.Macros, func(m warehouse.Macro) bool { return strings.EqualFold(m.Name.Table, name) })
}

// fileName names the role's file. A scope that restricts nothing reads the snapshot itself, unless that
// points to other files or marks bad cells.
func (r *role) fileName(fingerprint string) string {
	isMoreThanRows := func(t *copiedTable) bool { return t.IsLink || len(t.BadCells) > 0 }
	if r.scope.Whole && !slices.ContainsFunc(r.snapshot.Tables, isMoreThanRows) {
		return wholeFile
	}
	if r.variant == "" && fingerprint == "" {
		return r.scope.Key + ".duckdb"
	}
	return r.scope.Key + "-" + digest(r.variant, fingerprint) + ".duckdb"
}

// probe stands for the rows that pass now, if a condition reads the time. A file answers for as long as
// those stay the same. Otherwise it gives "".
func (r *role) probe(ctx context.Context) (fingerprint string, err error) {
	if r.timed == nil {
		return "", nil
	}
	pool := r.snapshot.store.pool
	if err := pool.reserve.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer pool.reserve.Release(1)
	db, _, err := pool.start(r.snapshot.store.folder.path(r.snapshot.label, "probe.spill"+digest(os.Getpid())))
	if err != nil {
		return "", err
	}
	defer db.Close()
	pool.startAhead()
	if err := r.attach(ctx, db); err != nil {
		return "", err
	}
	return r.fingerprint(ctx, db, r.selectRows)
}

// fingerprint sums up the rows that a query gives of each timed table.
func (r *role) fingerprint(ctx context.Context, db *sql.DB, rowsOf func(*access.Table) string) (all string, err error) {
	for _, table := range r.timed {
		var sum string
		err := db.QueryRowContext(ctx, "USE "+readCatalog+"; SELECT concat(count(*), ' ', sum(hash(*COLUMNS(*))), ';') FROM ("+
			rowsOf(table)+")").Scan(&sum)
		if err != nil {
			return "", r.explain(err, table)
		}
		all += sum
	}
	return all, nil
}

// build publishes the role's file. It has another name than the one wanted if the time has let other rows pass since.
func (r *role) build(ctx context.Context, wanted string) (file string, err error) {
	s, w := r.snapshot, r.snapshot.store
	file = wanted
	err = w.folder.exclusively(ctx, roleLock, s.label.family, func(work string) error {
		if _, err := os.Stat(w.folder.path(s.label, wanted)); err == nil {
			return nil // another process was first
		}
		draft := filepath.Join(work, "role.duckdb")
		fingerprint, err := r.write(ctx, draft)
		if !s.linksHold() || r.rules != nil && !r.rules.linksHold() {
			return fmt.Errorf("%w: %w", errDamaged, errChanged)
		}
		if err != nil {
			return err
		}
		file = r.fileName(fingerprint)
		return w.folder.publishRole(draft, s.label, file, r.scope.Key)
	})
	return file, err
}

// write copies several tables at a time, since a sort or a small table leaves cores idle.
func (r *role) write(ctx context.Context, path string) (fingerprint string, err error) {
	w := r.snapshot.store
	b, err := w.startBuilder(ctx, path, false)
	defer b.close()
	if err == nil {
		err = r.attach(ctx, b.db)
	}
	if err != nil {
		return "", err
	}
	setUp := []string{"USE " + writeCatalog + ";"}
	for _, macro := range r.snapshot.Macros {
		setUp = append(setUp, createMacro(macro))
	}
	for _, table := range r.scope.Tables {
		setUp = append(setUp, createSchema(table.Name))
	}
	if _, err := b.db.ExecContext(ctx, strings.Join(setUp, "")); err != nil {
		return "", err
	}
	b.db.SetMaxOpenConns(threads(w.config))
	var copies sync.WaitGroup
	failures := make([]error, len(r.scope.Tables))
	for i, table := range r.scope.Tables {
		copies.Go(func() { failures[i] = r.explain(r.writeTable(ctx, b.db, table), table) })
	}
	copies.Wait()
	if err := cmp.Or(failures...); err != nil {
		return "", err
	}
	fingerprint, err = r.fingerprint(ctx, b.db, func(table *access.Table) string {
		return "FROM " + writeCatalog + "." + sqlgen.DuckDB.Table(table.Name)
	})
	if err != nil {
		return "", err
	}
	return fingerprint, b.finish(ctx)
}

// attach gives an engine the snapshots to read.
func (r *role) attach(ctx context.Context, db *sql.DB) error {
	s, folder := r.snapshot, r.snapshot.store.folder
	setUp, readsFiles := attachCopy(folder.path(s.label, wholeFile)), s.hasLinks() && !s.HasClone
	if s.HasClone {
		setUp += attach(folder.path(s.label, cloneFile), cloneCatalog, "READ_ONLY")
	}
	if r.rules != nil {
		setUp += attach(folder.path(r.rules.label, wholeFile), rulesCatalog, "READ_ONLY")
		readsFiles = readsFiles || r.rules.hasLinks()
	}
	if !readsFiles { // nothing else has cause to read outside the snapshot
		setUp += "SET enable_external_access = false"
	}
	if _, err := db.ExecContext(ctx, setUp); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", errDamaged, err))
	}
	return nil
}

func (r *role) explain(err error, table *access.Table) error {
	if damaged(err) {
		return err
	}
	return r.snapshot.store.withoutData(err, "the role's rows of "+table.Name.String(),
		"check that its data is whole, and its condition or mask in roles.toml")
}

func (r *role) writeTable(ctx context.Context, db *sql.DB, table *access.Table) error {
	if err := r.checkCells(ctx, db, table); err != nil {
		return err
	}
	query, columns := r.selectRows(table), r.columns(table)
	// Sorting all of the data would slow the first answer too much.
	hasDate := slices.ContainsFunc(columns, func(c access.Column) bool { return c.Name == table.SortBy })
	byDate := hasDate && !r.scope.Whole && !r.isSorted(ctx, db, table)
	// Neither a sort nor a subquery, which runs as a join, keeps the order of rows. Theirs would depend on
	// the rows that are left out, so ties go by what the role sees.
	if byDate || strings.Contains(strings.ToLower(table.Condition), "from") {
		var order, names []string
		if byDate {
			order = []string{sqlgen.DuckDB.Ident(table.SortBy)}
		}
		for _, column := range columns {
			names = append(names, sqlgen.DuckDB.Ident(column.Name))
		}
		order = append(order, names[0], "hash("+strings.Join(names, ", ")+")")
		query = "SELECT * FROM (" + query + ") AS scoped ORDER BY " + strings.Join(order, ", ")
	}
	_, err := db.ExecContext(ctx, "USE "+readCatalog+";"+createTable(table.Name, query))
	return err
}

// isSorted reports whether a table that is read whole is in the order of its dates already.
func (r *role) isSorted(ctx context.Context, db *sql.DB, table *access.Table) (sorted bool) {
	if table.Condition == "" { // if this fails, so will the copy
		_ = db.QueryRowContext(ctx, fmt.Sprintf(`USE %s; SELECT bool_and(rises IS TRUE)
			FROM (SELECT %s >= lag(%[2]s, 1, %[2]s) OVER () AS rises FROM (%s))`,
			readCatalog, sqlgen.DuckDB.Ident(table.SortBy), r.selectRows(table))).Scan(&sorted)
	}
	return sorted
}

// checkCells refuses a role whose rows depend on a cell that could not be read. Other roles are not affected by it.
func (r *role) checkCells(ctx context.Context, db *sql.DB, table *access.Table) error {
	var problems problem.List
	if table.Bound != nil { // whose row it is cannot be known
		for _, use := range table.Bound.Columns {
			problems = append(problems, r.copied(use.Table.Name).BadCells[use.Column.Name]...)
		}
	}
	for _, column := range table.Columns {
		bad := r.copied(table.Name).BadCells[column.Name]
		if bad == nil || column.Mask != "" || problems != nil && !r.scope.Whole {
			continue
		}
		var isInRows bool
		err := db.QueryRowContext(ctx, fmt.Sprintf("USE %s; SELECT EXISTS (SELECT 1 FROM (SELECT %s %s) WHERE list_contains(%[2]s, %[4]s))",
			readCatalog, warehouse.BadCellsColumn, r.fromWhere(table), sqlgen.DuckDB.Literal(column.Name))).Scan(&isInRows)
		if err != nil {
			return err
		} else if isInRows {
			problems = append(problems, bad...)
		}
	}
	return problems.Err()
}

// copied returns a table in use, from the newer snapshot that has it.
func (r *role) copied(name schema.Name) *copiedTable {
	if r.rules != nil && r.rules.table(name) != nil {
		return r.rules.table(name)
	}
	return cmp.Or(r.snapshot.table(name), &copiedTable{})
}

func (r *role) relation(name schema.Name) string {
	if r.rules != nil && r.rules.table(name) != nil {
		return rulesCatalog + "." + sqlgen.DuckDB.Table(name)
	}
	return sqlgen.DuckDB.Table(name)
}

// columns lists the columns of a scope's table that were copied. There is at least one, so that rows can be counted.
func (r *role) columns(table *access.Table) []access.Column {
	columns := slices.Clone(table.Columns)
	for _, computed := range table.Computed {
		columns = append(columns, access.Column{Column: computed.Column})
	}
	columns = slices.DeleteFunc(columns, func(c access.Column) bool {
		_, isHeld := r.copied(table.Name).held(c.Name)
		return !isHeld
	})
	if len(columns) == 0 {
		return []access.Column{{Name: "cairn_row", Mask: "TRUE"}}
	}
	return columns
}

// selectRows selects what a scope holds of a table.
func (r *role) selectRows(table *access.Table) string {
	var values []string
	for _, column := range r.columns(table) {
		value := sqlgen.DuckDB.Ident(column.Name)
		if column.Mask != "" && column.Kind() == schema.Text {
			value = "CAST(" + column.Mask + " AS VARCHAR) AS " + value
		} else if column.Mask != "" {
			value = column.Mask + " AS " + value
		}
		values = append(values, value)
	}
	return "SELECT " + strings.Join(values, ", ") + " " + r.fromWhere(table)
}

func (r *role) fromWhere(table *access.Table) string {
	from := "FROM " + r.relation(table.Name)
	switch {
	case table.Condition == "":
		return from
	case r.rules != nil:
		return from + " WHERE " + table.Bound.Relocate(r.relation).Conjunct()
	}
	return from + " WHERE " + table.Condition
}
