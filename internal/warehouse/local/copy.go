package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

const (
	// remoteRetention is how long the last copy of a server is kept, to answer while the server cannot.
	remoteRetention = 7 * 24 * time.Hour
	// maxSilence is how long a server may send no rows before the copy is given up.
	maxSilence = 15 * time.Minute
)

// copier takes one snapshot. It is the source's warehouse.Workspace.
type copier struct {
	store   *Store
	series  *series
	usage   *schema.Usage
	options warehouse.RefreshOptions
	// isForced has the source looked at even if the last snapshot is fresh.
	isForced bool

	// work is the builder's folder, in which the snapshot is made as draft.
	work, draft string
	// builder is nil until an engine is needed.
	builder *builder
	reading warehouse.Reading
	needs   map[schema.Name]*need
	// previous is the snapshot that gives the tables that have not changed. It may be nil.
	previous *snapshot
	next     *manifest
	// silence cancels the reading of a server that has stopped sending.
	silence *time.Timer

	reports []warehouse.TableReport
	totals  []sourceTotals
}

// run publishes a snapshot of the source as it is now, in place of its family's others. If it fails,
// they stay as they are.
func (c *copier) run(ctx context.Context) error {
	w, asked := c.store, c.store.now()
	l := w.labelFor(c.series, c.usage)
	lock := localLock
	if c.series.isRules {
		lock = rulesLock
	} else if w.source.IsRemote() {
		lock = remoteLock
	}
	return w.folder.exclusively(ctx, lock, l.family, func(work string) error {
		earlier := w.load(c.series, c.usage, func(other label) bool { return other.source == l.source })
		if i := slices.IndexFunc(earlier, func(s *snapshot) bool { return s.label.family == l.family }); i >= 0 {
			earlier = earlier[i:]
			last := earlier[0]
			if !c.isForced && !last.isDue(c.series.lifetime) && last.isFresh(asked) && last.covers(c.usage) {
				return nil // another process was first
			}
		}
		// A local copy expires because some changes leave no sign, so then nothing of it is kept.
		if len(earlier) > 0 && !c.options.All && (w.source.IsRemote() || earlier[0].isWithin(c.series.lifetime)) {
			c.previous = earlier[0]
		}
		c.work, c.draft = work, filepath.Join(work, "snapshot")
		if err := os.Mkdir(c.draft, 0o700); err != nil {
			return err
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		errSilent := problem.Errorf("the warehouse sent nothing for %v, so the copy was given up; "+
			"look for a lock or a slow view", maxSilence)
		if c.silence = time.AfterFunc(maxSilence, func() { cancel(errSilent) }); !w.source.IsRemote() {
			c.silence.Stop()
		}
		defer c.silence.Stop()
		defer func() { c.builder.close() }()
		if err := c.copy(ctx, l, len(earlier) > 0); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		return nil
	})
}

func (c *copier) copy(ctx context.Context, l label, isRenewal bool) (err error) {
	w := c.store
	c.next = &manifest{CopiedAt: w.now(), Day: w.today()}
	if c.next.Expires = c.next.CopiedAt.Add(c.series.lifetime); w.source.IsRemote() {
		c.next.Expires = c.next.Expires.Add(remoteRetention)
	}
	if c.reading, err = w.source.Begin(ctx, c.usage.Tables, c); err != nil {
		return err
	}
	defer c.reading.Close()
	listing := c.reading.Listing()
	c.next.Files, c.needs = listing.Files, needsOf(c.usage, listing.Tables)
	var changed []*copiedTable
	for _, listed := range listing.Tables {
		if !c.usage.Uses(listed.Name) {
			c.next.Others = append(c.next.Others, listed.Name)
			continue
		}
		t := &copiedTable{Source: listed}
		if c.next.Tables = append(c.next.Tables, t); !c.isUnchanged(listed) {
			changed = append(changed, t)
		}
	}

	err = cmp.Or(c.checkNothingIsLost(l), c.checkSize())
	if err == nil {
		err = awaitWholeFiles(ctx, changed, isRenewal)
	}
	if err == nil {
		err = c.read(ctx, changed)
	}
	isSame := err == nil && c.isSameAsPrevious(l, changed)
	if err == nil && !isSame {
		err = c.finishDraft(ctx, changed)
	}
	switch {
	case errors.Is(err, warehouse.ErrBusy), ctx.Err() != nil:
		return cmp.Or(err, ctx.Err())
	case err != nil && hasWriter(changed):
		return fmt.Errorf("the warehouse: %w", warehouse.ErrBusy)
	case !c.next.filesHold():
		return errChanged
	case err != nil:
		return err
	}
	if isSame {
		c.keepPrevious(changed)
	}
	if err := c.askTotals(ctx); err != nil {
		return err
	}
	if isSame {
		return c.renewPrevious()
	}
	l.id = rand.Text()
	return w.folder.publish(c.draft, c.next, l)
}

// isUnchanged reports whether the previous snapshot has a table as the source has it now.
func (c *copier) isUnchanged(now warehouse.SourceTable) bool {
	if c.previous == nil {
		return false
	}
	then, n := c.previous.table(now.Name), c.needs[now.Name]
	switch {
	case then == nil, n.isVolatile, !then.has(n), len(then.Refused) > 0 && c.isForced:
		return false
	case now.Clock == schema.Continuous, now.Clock == schema.Daily && c.previous.Day != c.next.Day:
		return false
	case len(now.Files) > 0:
		return slices.Equal(now.Files, then.Source.Files)
	}
	return now.Version != "" && now.Version == then.Source.Version && slices.Equal(now.Columns, then.Source.Columns)
}

// isSameAsPrevious reports whether the previous snapshot can stay, with its role files and all that is cached of them.
func (c *copier) isSameAsPrevious(l label, read []*copiedTable) bool {
	p := c.previous
	differs := func(t *copiedTable) bool {
		then := p.table(t.Source.Name)
		return then == nil || t.Checksum == "" || t.Checksum != then.Checksum ||
			!slices.Equal(t.Held, then.Held) || !slices.Equal(t.Source.Columns, then.Source.Columns)
	}
	return p != nil && p.label.family == l.family && p.covers(c.usage) &&
		len(p.Tables) == len(c.next.Tables) && slices.Equal(p.Others, c.next.Others) && !slices.ContainsFunc(read, differs) &&
		p.isWhole()
}

// isWhole reports whether the snapshot's file is still there.
func (s *snapshot) isWhole() bool { return sizeOf(s.store.folder.path(s.label, wholeFile)) > 0 }

// keepPrevious makes the next manifest describe the previous snapshot's file.
func (c *copier) keepPrevious(read []*copiedTable) {
	p := c.previous
	for _, t := range c.next.Tables {
		if !slices.Contains(read, t) {
			c.keep(t)
		}
	}
	c.next.HasMacros, c.next.Functions, c.next.Macros, c.next.HasClone = p.HasMacros, p.Functions, p.Macros, p.HasClone
}

// keep gives a table what the previous snapshot says of it.
func (c *copier) keep(t *copiedTable) {
	listed := t.Source
	*t = *c.previous.table(listed.Name)
	t.Source = listed
	c.report(warehouse.TableReport{Name: listed.Name, Rows: t.Rows, IsDone: true, IsUnchanged: true})
}

func (c *copier) renewPrevious() error {
	if !c.store.source.IsRemote() {
		c.next.Expires = c.previous.Expires
		if c.previous.clock != schema.Continuous || !c.series.isRules {
			c.next.CopiedAt = c.previous.CopiedAt // what leaves no sign is as old as before
		}
	}
	draft := filepath.Join(c.draft, manifestFile)
	if err := c.next.write(draft); err != nil {
		return err
	}
	return os.Rename(draft, c.previous.manifestPath)
}

// read loads some tables from the source. It reports the problems of a local source's tables together.
func (c *copier) read(ctx context.Context, tables []*copiedTable) error {
	var problems problem.List
	for _, t := range tables {
		name := t.Source.Name
		err := c.store.withoutData(c.readTable(ctx, t), name.String(),
			"mend it, or leave it out of roles.toml and the models")
		switch {
		case err == nil:
			c.report(warehouse.TableReport{Name: name, Rows: t.Rows, IsDone: true})
		case !problem.Is(err), c.store.source.IsRemote(): // each further table would cost its owner more
			return err
		case len(t.Source.Files) > 0:
			problems.Add(problem.Place{File: t.Source.Files[0].Path}, err)
		default:
			problems.Add(problem.Place{}, err)
		}
	}
	return problems.Err()
}

func (c *copier) readTable(ctx context.Context, t *copiedTable) error {
	name, n := t.Source.Name, c.needs[t.Source.Name]
	if n.problems != nil {
		return n.problems
	}
	conn, err := c.Conn(ctx)
	if err != nil {
		return err
	}
	if _, err := conn.ExecContext(ctx, createSchema(name)); err != nil {
		return err
	}
	t.Asked, t.HasNoRows = slices.Clone(n.columns), n.hasNoRows
	if err := c.describe(ctx, t, n.exprs); err != nil {
		return err
	}
	to := &loader{copier: c, table: t, conn: conn}
	if c.store.source.IsRemote() {
		err = to.appendAll(ctx)
	} else {
		err = c.reading.Read(ctx, name, t.Asked, to)
	}
	if bad, ok := errors.AsType[warehouse.BadCells](err); ok {
		t.BadCells, err = bad, nil
	}
	if err != nil {
		return err
	}
	relation := writeCatalog + "." + sqlgen.DuckDB.Table(name)
	if t.Held == nil {
		if t.Held, err = warehouse.DescribeDuckDB(ctx, conn, relation); err != nil {
			return err
		}
	}
	if t.BadCells != nil {
		t.Held = slices.DeleteFunc(t.Held, func(column schema.Column) bool { return column.Name == warehouse.BadCellsColumn })
	}
	changesUnseen := c.store.source.IsRemote() || t.Source.Clock != schema.NoClock
	if changesUnseen && slices.ContainsFunc(c.usage.RuleTables, name.Matches) {
		return conn.QueryRowContext(ctx, "SELECT concat(count(*), ' ', sum(md5_number_lower(to_json(cairn_row)))) FROM "+
			relation+" AS cairn_row").Scan(&t.Checksum)
	}
	return nil
}

// describe adds to a table the expressions that its source computes. One that it refuses breaks only
// the definitions that use it, unless it was in the last good copy.
func (c *copier) describe(ctx context.Context, t *copiedTable, exprs []string) error {
	name := t.Source.Name
	for _, expr := range exprs {
		calculator, ok := c.reading.(warehouse.Calculator)
		if !ok {
			return errors.New("the source lists columns, but computes no expressions")
		}
		column, err := calculator.Describe(ctx, name, expr)
		if err == nil && column.Type == "" {
			err = problem.Errorf("it gives the type %s, which cannot be copied; "+
				"cast it to text, a number or a time", column.SourceType)
		}
		switch {
		case err == nil:
			column.Name, column.Expr = columnNameFor(expr), expr
			t.Asked = append(t.Asked, column)
		case !problem.Is(err):
			return err
		case c.previous != nil && c.previous.table(name) != nil &&
			slices.ContainsFunc(c.previous.table(name).Asked, func(asked warehouse.SourceColumn) bool {
				return asked.Expr == expr
			}):
			return problem.Errorf("%s on %s no longer runs: %v", expr, name, err)
		default:
			t.Refused = append(t.Refused, schema.Computed{Expr: expr, Problem: err.Error()})
		}
	}
	return nil
}

// finishDraft adds the unchanged tables and the macros to those that were read, and closes the file.
func (c *copier) finishDraft(ctx context.Context, read []*copiedTable) error {
	conn, err := c.Conn(ctx)
	if err != nil {
		return err
	}
	var unread []*copiedTable
	for _, t := range c.next.Tables {
		if !slices.Contains(read, t) && !c.carryOver(ctx, t) {
			unread = append(unread, t)
		}
	}
	if err := c.read(ctx, unread); err != nil {
		return err
	}
	if source, ok := c.reading.(warehouse.MacroReader); ok {
		c.next.HasMacros, c.next.Functions = true, functionsOf(c.usage)
		macros, err := source.Macros(ctx, c.next.Functions)
		if err != nil {
			return c.store.withoutData(err, "the macros", "check that the database opens in DuckDB")
		}
		if _, err := conn.ExecContext(ctx, "USE "+writeCatalog); err != nil {
			return err
		}
		for _, macro := range macros {
			if _, err := conn.ExecContext(ctx, createMacro(macro)); err != nil { // then only its callers are broken
				c.store.log.Warn("cannot copy the macro "+macro.Name.String(), "error", warehouse.Headline(err))
			} else {
				c.next.Macros = append(c.next.Macros, macro)
			}
		}
	}
	return c.builder.finish(ctx)
}

// carryOver copies a table from the previous snapshot. If it cannot, the table is read from the source.
func (c *copier) carryOver(ctx context.Context, t *copiedTable) bool {
	name := t.Source.Name
	if c.previous.table(name).IsLink {
		return false
	}
	_, err := c.builder.conn.ExecContext(ctx, attach(c.store.folder.path(c.previous.label, wholeFile),
		previousCatalog, "READ_ONLY")+
		createSchema(name)+createTable(name, "FROM "+previousCatalog+"."+sqlgen.DuckDB.Table(name)))
	if err == nil {
		c.keep(t)
	}
	return err == nil
}

func (c *copier) report(r warehouse.TableReport) {
	if c.store.source.IsRemote() {
		c.silence.Reset(maxSilence)
	}
	if n := c.needs[r.Name]; n.hasNoRows {
		return
	}
	if r.IsDone {
		c.reports = append(c.reports, r)
	}
	if c.options.Progress != nil {
		c.options.Progress(r)
	}
}
