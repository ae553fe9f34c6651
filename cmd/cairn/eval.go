package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cairn/internal/access"
	"cairn/internal/agent"
	"cairn/internal/golden"
	"cairn/internal/project"
)

type evalCommand struct {
	Questions string `placeholder:"FILE" help:"The questions; by default the project's questions.toml."`
	Split     string `placeholder:"dev|test" help:"Ask only one split."`
	ModelFlags
	Route
	Compare  string  `placeholder:"REPORT" help:"List the outcomes that differ from an earlier --format json report; one that is no longer correct fails the run."`
	MinScore float64 `default:"1" help:"Fail when less than this part of the questions is correct. A leak always fails."`
	Format   string  `enum:"table,json" default:"table" help:"One of table and json."`
}

func (*evalCommand) Help() string {
	return `With neither --model nor --replay, it runs each question's verified request.

Examples:

    cairn eval
    cairn eval --model qwen3:8b --split dev --record qwen.json --min-score 0.8
    cairn eval --replay qwen.json --split dev --compare before.json --min-score 0`
}

func (c *evalCommand) Run(ctx context.Context, g *Globals) error {
	if !(c.MinScore >= 0 && c.MinScore <= 1) {
		return usageError("--min-score is a part from 0 to 1, such as 0.8")
	}
	p, err := g.open(project.Options{Unlimited: true})
	if err != nil {
		return err
	}
	defer p.Close()
	var earlier *golden.Report
	if c.Compare != "" {
		if earlier, err = golden.ReadReport(c.Compare); err != nil {
			return err
		}
	}
	report, err := c.score(ctx, p)
	if err != nil {
		return err
	}
	if earlier != nil {
		report.Compare(earlier)
	}
	if c.Format == "json" {
		err = printJSON(os.Stdout, report)
	} else {
		err = report.Print(os.Stdout)
	}
	return cmp.Or(err, report.Verdict(c.MinScore))
}

func (c *evalCommand) score(ctx context.Context, p *project.Project) (*golden.Report, error) {
	file, err := golden.Read(cmp.Or(c.Questions, filepath.Join(p.Config.Dir, golden.FileName)))
	if err != nil {
		return nil, err
	}
	questions, err := file.Split(c.Split)
	if err != nil {
		return nil, err
	}
	model, err := c.start(p.Config.Metrics.Location, file.Today)
	if err != nil {
		return nil, err
	}
	runner := golden.Runner{
		Whole: p.Whole, User: person(), Steps: c.Steps,
		Connect: func(ctx context.Context, who access.Principal) (agent.Tools, error) { return c.connect(ctx, p, who) },
	}
	if model.Model != "" {
		runner.Model = model
	}
	if isTerminal(os.Stderr) {
		runner.Progress = progressBar
		defer fmt.Fprint(os.Stderr, "\x1b[K")
	}
	report, err := runner.Run(ctx, questions)
	if err := errors.Join(err, c.save(model)); err != nil {
		return nil, err
	}
	report.Model, report.Today = model.Model, model.Today
	return report, nil
}

func progressBar(done, total int) {
	const width = 30
	filled := width * done / total
	fmt.Fprintf(os.Stderr, "%s%s %d of %d\x1b[K\r", strings.Repeat("█", filled), strings.Repeat("░", width-filled), done, total)
}
