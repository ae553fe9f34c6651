package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"cairn/internal/config"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/project"
	"cairn/internal/scaffold"
	"cairn/internal/table"
)

type initCommand struct {
	Sources     []string `arg:"" optional:"" name:"source" help:"CSV, TSV, xlsx or Parquet files, a folder of them, a DuckDB file, a warehouse's URL, a dbt project or a product export."`
	Catalog     string   `placeholder:"FILE" help:"A file to serve as the product catalog, if it is not recognised as one."`
	Encoding    string   `placeholder:"NAME" help:"The encoding of text files that are not UTF-8, such as windows-1252."`
	DateOrder   string   `placeholder:"ORDER" help:"How to read 01/02/2026 where no other date tells: dmy, mdy or ymd."`
	DecimalMark string   `placeholder:"MARK" help:"How to read 1,800 where no other number tells: . or ,"`
	TextColumns []string `placeholder:"NAME" help:"Columns to keep as written, whatever they look like."`
	Sheet       string   `placeholder:"NAME" help:"The one sheet to read of a workbook. By default each is a table."`
	SkipRows    []string `placeholder:"TEXT" sep:"none" help:"A cell of a row that is a total, whatever its numbers are."`
	KeepRows    []string `placeholder:"TEXT" sep:"none" help:"A cell of a row that is no total, whatever it looks like."`
	Combine     string   `placeholder:"yes|no" help:"Whether files with the same columns and unlike names are one table."`
	Overlap     string   `placeholder:"newest|all" help:"Which rows count where several files have the same record."`
	Year        int      `placeholder:"YEAR" help:"The year of months across the columns, where the file names none."`
	PerOrder    []string `placeholder:"NAME" help:"Columns that repeat an order's amount on each of its lines."`
	PerLine     []string `placeholder:"NAME" help:"Columns whose amount counts on every line of an order."`
}

func (*initCommand) Help() string {
	return `It writes cairn.toml, roles.toml and a semantic model. Run again, it adds new sources and keeps your edits. Examples:

    cairn init sales.csv customers.xlsx
    cairn init ../jaffle_shop ../jaffle_shop/dev.duckdb
    cairn init postgres://cairn@db.example.com/shop
    cairn init products_export.csv`
}

func (c *initCommand) Run(ctx context.Context, g *Globals) error {
	if len(c.Sources) == 0 && c.Catalog == "" {
		return usageError("name what to serve, as in cairn init sales.csv")
	}
	options := scaffold.Options{
		Sources: c.Sources, Catalog: c.Catalog, Log: slog.New(plainLog{}),
		Combine: c.Combine, Overlap: c.Overlap, Year: c.Year, PerOrder: c.PerOrder, PerLine: c.PerLine,
		Reading: config.Reading{
			Encoding: c.Encoding, DateOrder: c.DateOrder, DecimalMark: c.DecimalMark, TextColumns: c.TextColumns,
			Sheet: c.Sheet, SkipRows: c.SkipRows, KeepRows: c.KeepRows,
		},
	}
	stop := progress("Reading the data")
	if isTerminal(os.Stdin) && isTerminal(os.Stderr) {
		answers := bufio.NewScanner(os.Stdin)
		options.Ask = func(q table.Question) (table.Choice, bool) {
			stop()
			defer func() { stop = progress("Reading the data") }()
			return askUser(ctx, os.Stderr, answers, q)
		}
	}
	report, err := scaffold.Write(ctx, g.Project, options)
	stop()
	if err != nil {
		return err
	}
	printReport(report)
	if report.Files == nil {
		return nil
	}
	if err := checkQuietly(ctx, g); err != nil {
		return fmt.Errorf("%w\nThe project is written; mend this, then run cairn check", err)
	}
	printFirstSteps(report, g)
	return nil
}

// askUser puts a question, and reads the number of a choice or, where the choice has no value, the value.
func askUser(ctx context.Context, w io.Writer, answers *bufio.Scanner, q table.Question) (table.Choice, bool) {
	fmt.Fprintf(w, "%s: %s.\n", nearby(q.Place.String()), plaintext.Clean(q.Cause))
	prompt := "Type a number"
	for i, choice := range q.Choices {
		fmt.Fprintf(w, "  %d. %s: %s\n", i+1, plaintext.Clean(choice.Meaning), plaintext.Clean(choice.Flag()))
		if choice.Value == "" {
			prompt = "Type the " + choice.Key
		}
	}
	for {
		fmt.Fprint(w, prompt+", or nothing to stop: ")
		read := make(chan bool, 1)
		go func() { read <- answers.Scan() }()
		select {
		case <-ctx.Done():
			return table.Choice{}, false
		case ok := <-read:
			answer := strings.TrimSpace(answers.Text())
			if n, _ := strconv.Atoi(answer); !ok || answer == "" {
				return table.Choice{}, false
			} else if q.Choices[0].Value == "" {
				return table.Choice{Key: q.Choices[0].Key, Value: answer}, true
			} else if n >= 1 && n <= len(q.Choices) {
				return q.Choices[n-1], true
			}
		}
	}
}

func printReport(report *scaffold.Report) {
	if report.Files == nil {
		fmt.Println("Nothing is new, so nothing was changed.")
	} else {
		fmt.Printf("Wrote %s\n", problem.Few(report.Files, 6))
	}
	for _, t := range report.Tables {
		fmt.Printf("\n%s\n", bold(plaintext.Line(t.Title)))
		row := func(heading, text string) { fmt.Printf("  %-16s  %s\n", heading, plaintext.Line(text)) }
		for _, note := range t.Notes {
			row(note[0], note[1])
		}
		for i, total := range t.Totals {
			row(map[int]string{0: "Totals"}[i], fmt.Sprint(total.Metric, " ", thousands(total.Value), " ", total.Group))
		}
	}
	if report.Tables != nil && report.Findings != nil {
		fmt.Println()
	}
	for _, finding := range report.Findings {
		fmt.Println("  " + plaintext.Clean(finding))
	}
}

func checkQuietly(ctx context.Context, g *Globals) error {
	p, err := g.open(project.Options{NoCatalogTools: true})
	if err != nil {
		return err
	}
	defer p.Close()
	defer progress("Checking")()
	_, err = p.Check(ctx)
	return err
}

func printFirstSteps(report *scaffold.Report, g *Globals) {
	command := func(args ...string) string {
		if g.Project != "." {
			args = append(args, "--project", g.Project)
		}
		return "  cairn " + shellWords(args)
	}
	fmt.Printf("\n%s\n%s\n", bold("To use it from an assistant:"), command("connect", "claude-desktop", "--role", "analyst"))
	fmt.Printf("\n%s\n", bold("Try it:"))
	if report.HasCatalog {
		fmt.Println(command("call", "search_products", `{"limit": 3}`))
	}
	switch query := []string{"query", "--role", "analyst", "--metrics", report.Metric}; {
	case report.GroupBy != "":
		fmt.Println(command(append(query, "--group-by", report.GroupBy)...))
	case report.Metric != "":
		fmt.Println(command(query...))
	case !report.HasCatalog:
		fmt.Println(command("call", "list_metrics", "--role", "analyst"))
	}
}
