package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"cairn/internal/diff"
)

type diffCommand struct {
	Old string `arg:"" help:"The version to compare with: a folder, or a git revision such as origin/main."`
	Identity
	NoNumbers bool   `help:"Leave out every value from the data, and only name what changed."`
	Format    string `enum:"text,markdown,json" default:"text" help:"One of text, markdown and json."`
}

func (*diffCommand) Help() string {
	return `Both versions read today's data. The exit status is 3 when anyone may see more than before.
With --role, numbers come from that role's view alone. Changes to access are always shown for every role.

Examples:

    cairn diff HEAD
    cairn diff origin/main --role finance --format markdown`
}

func (c *diffCommand) Run(ctx context.Context, g *Globals) error {
	caller, err := c.principal()
	if err != nil {
		return err
	}
	stop := progress("Comparing")
	report, err := diff.Compare(ctx, diff.Options{Dir: g.Project, Old: c.Old, Caller: caller, NoNumbers: c.NoNumbers})
	stop()
	if err != nil {
		return err
	}
	switch c.Format {
	case "json":
		err = printJSON(os.Stdout, report)
	case "markdown":
		_, err = fmt.Print(report.Markdown())
	default:
		_, err = fmt.Print(report.Text())
	}
	if report.Widened {
		return cmp.Or[error](err, exitStatus(exitDeclined))
	}
	return err
}
