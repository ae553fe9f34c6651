package local

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
	"cairn/internal/watch"
)

// quietPeriod is how long a text file must be left alone before it counts as whole.
const quietPeriod = 2 * time.Second

// awaitWholeFiles gives ErrBusy if one of the tables' files may be half written.
//
// A file that some program has open for writing is. So is one that changes again within the quiet
// period, as when a program opens it anew for each batch. The first copy of a source waits for that only
// where the system cannot tell who is writing, since its files were often made just now for this very run.
func awaitWholeFiles(ctx context.Context, tables []*copiedTable, isRenewal bool) error {
	var wait time.Duration
	var waitedFor []warehouse.File
	for _, t := range tables {
		for _, file := range t.Source.Files {
			if !file.MayBePartial || !file.Stamp.Exists() {
				continue
			}
			open, known := watch.HasWriter(file.Path)
			if open && !isOpenInEditor(file.Path) {
				return fmt.Errorf("%s: %w", file.Path, warehouse.ErrBusy)
			}
			wasMovedIn := file.Stamp.Changed > file.Stamp.Modified
			if age := time.Since(time.Unix(0, file.Stamp.Modified)); (isRenewal || !known) && !wasMovedIn &&
				age.Abs() < quietPeriod {
				wait, waitedFor = max(wait, quietPeriod-max(age, 0)), append(waitedFor, file)
			}
		}
	}
	const poll = 50 * time.Millisecond
	for end := time.Now().Add(wait); time.Now().Before(end); {
		select {
		case <-time.After(min(poll, time.Until(end))):
		case <-ctx.Done():
			return ctx.Err()
		}
		if !hold(waitedFor) {
			return errChanged
		}
	}
	return nil
}

// isOpenInEditor reports whether LibreOffice has a file, which it holds open for writing for as long as it shows it.
func isOpenInEditor(path string) bool {
	return watch.StampOf(filepath.Join(filepath.Dir(path), ".~lock."+filepath.Base(path)+"#")).Exists()
}

// hasWriter reports whether some program has one of the tables' files open for writing.
func hasWriter(tables []*copiedTable) bool {
	return slices.ContainsFunc(tables, func(t *copiedTable) bool {
		return slices.ContainsFunc(t.Source.Files, func(file warehouse.File) bool {
			open, _ := watch.HasWriter(file.Path)
			return open && !isOpenInEditor(file.Path)
		})
	})
}

// checkSize refuses, before it is read, a source whose own estimate is past disk_mb.
func (c *copier) checkSize() error {
	const bytesPerValue = 8
	var bytes int64
	for _, t := range c.next.Tables {
		n := c.needs[t.Source.Name]
		columns, all := int64(len(n.columns)+len(n.exprs)), int64(len(t.Source.Columns))
		switch {
		case n.hasNoRows:
		case t.Source.Bytes > 0 && all > 0:
			bytes += t.Source.Bytes / all * min(columns, all)
		default:
			bytes += t.Source.Rows * columns * bytesPerValue
		}
	}
	if bytes > c.store.folder.maxBytes {
		return c.tooLarge(fmt.Sprintf("the tables in use hold about %d MB", bytes>>20+1))
	}
	return nil
}

func (c *copier) tooLarge(finding string) error {
	return c.store.config.File.At("limits", "disk_mb").Errorf("%s, past the %d MB that disk_mb allows; "+
		"raise disk_mb under [limits], or leave the data where it is and query it live, through PostgreSQL or Trino without copy",
		finding, c.store.config.Limits.DiskMB)
}

// checkNothingIsLost refuses to replace a good copy of a server with one that lacks a table or column that
// the project reads, or in which a number or a time has become something else.
func (c *copier) checkNothingIsLost(l label) error {
	if c.previous == nil || c.previous.label.family != l.family || !c.store.source.IsRemote() {
		return nil
	}
	var problems problem.List
	const fix = "restore it, or change the project to match and run cairn refresh --all"
	needed := needsOf(c.usage, c.previous.listing())
	for _, then := range c.previous.Tables {
		name := then.Source.Name
		now := c.next.table(name)
		if now == nil {
			isNamed := func(pattern schema.Name) bool { return pattern.Table != "*" && name.Matches(pattern) }
			if slices.ContainsFunc(c.usage.Tables, isNamed) {
				problems.Addf(problem.Place{}, "the warehouse no longer has %s, or the login may no longer read it; %s", name, fix)
			}
			continue
		}
		for _, old := range then.Source.Columns {
			i := slices.IndexFunc(now.Source.Columns, func(c warehouse.SourceColumn) bool {
				return strings.EqualFold(c.Name, old.Name)
			})
			switch {
			case !needed[name].named[strings.ToLower(old.Name)]:
			case i < 0:
				problems.Addf(problem.Place{}, "%s no longer has the column %s; %s", name, old.Name, fix)
			case !isAlike(schema.KindOf(old.Type), schema.KindOf(now.Source.Columns[i].Type)):
				problems.Addf(problem.Place{}, "%s.%s was of the type %s, and is now %s; %s",
					name, old.Name, old.SourceType, now.Source.Columns[i].SourceType, fix)
			}
		}
	}
	return problems.Err()
}

func isAlike(then, now schema.Kind) bool {
	return (!then.IsNumber() || now.IsNumber()) && (!then.IsTime() || now.IsTime())
}
