package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"cairn/internal/plaintext"
	"cairn/internal/project"
	"cairn/internal/warehouse"
)

type refreshCommand struct {
	All bool `help:"Read every table again, and accept changes in their columns."`
}

func (*refreshCommand) Help() string {
	return `Run it at the end of a dbt job. It skips the tables that the warehouse shows to be unchanged.
Servers that use the same state folder answer from the new copy at their next call.
If it fails, the last copy stays as it is.`
}

func (c *refreshCommand) Run(ctx context.Context, g *Globals) error {
	p, err := g.open(project.Options{NoCatalogTools: true})
	if err != nil {
		return err
	}
	defer p.Close()
	began := time.Now()
	tables, err := p.Refresh(ctx, warehouse.RefreshOptions{All: c.All, Progress: copyProgress()})
	if err != nil {
		return err
	}
	unchanged := 0
	for _, table := range tables {
		if table.IsUnchanged {
			unchanged++
		}
	}
	_, err = fmt.Printf("The copy is up to date. Tables read: %d, unchanged: %d, in %.1f s.\n",
		len(tables)-unchanged, unchanged, time.Since(began).Seconds())
	return err
}

// copyProgress prints a line for each table, and its rows so far: in place on a terminal, and every ten seconds in a log.
func copyProgress() func(warehouse.TableReport) {
	every, erase, end := 10*time.Second, "", "\n"
	if isTerminal(os.Stderr) {
		every, erase, end = 100*time.Millisecond, "\x1b[K", "\r"
	}
	last := time.Now()
	return func(table warehouse.TableReport) {
		name := erase + plaintext.Line(table.Name.String())
		switch {
		case table.IsUnchanged:
			fmt.Fprintf(os.Stderr, "%s: unchanged\n", name)
		case table.IsDone && table.Rows == 0:
			fmt.Fprintf(os.Stderr, "%s: copied\n", name)
		case table.IsDone:
			fmt.Fprintf(os.Stderr, "%s: copied (rows: %d)\n", name, table.Rows)
		case time.Since(last) < every:
			return
		case table.Estimate > table.Rows:
			fmt.Fprintf(os.Stderr, "%s: %d of about %d rows%s", name, table.Rows, table.Estimate, end)
		default:
			fmt.Fprintf(os.Stderr, "%s: %d rows so far%s", name, table.Rows, end)
		}
		last = time.Now()
	}
}
