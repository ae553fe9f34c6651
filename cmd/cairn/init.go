package main

import (
	"context"
	"fmt"
	"log/slog"

	"cairn/internal/config"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/project"
	"cairn/internal/scaffold"
)

type initCommand struct {
	Sources     []string `arg:"" optional:"" name:"source" help:"CSV, TSV, xlsx or Parquet files, a folder of them, a DuckDB file, a PostgreSQL URL, a dbt project or a product export."`
	Catalog     string   `placeholder:"FILE" help:"A file to serve as the product catalog, if it is not recognised as one."`
	Encoding    string   `placeholder:"NAME" help:"The encoding of text files that are not UTF-8, such as windows-1252."`
	DateOrder   string   `placeholder:"ORDER" help:"How to read 01/02/2026 where no other date tells: dmy, mdy or ymd."`
	DecimalMark string   `placeholder:"MARK" help:"How to read 1,800 where no other number tells: . or ,"`
	TextColumns []string `placeholder:"NAME" help:"Columns to keep as written, whatever they look like."`
	Sheet       string   `placeholder:"NAME" help:"The sheet to read of a workbook that holds several tables."`
}

func (*initCommand) Help() string {
	return `It writes cairn.toml, roles.toml and a semantic model, and replaces nothing. Examples:

    cairn init sales.csv customers.xlsx
    cairn init ../jaffle_shop ../jaffle_shop/dev.duckdb
    cairn init postgres://cairn@db.example.com/shop
    cairn init products_export.csv`
}

func (c *initCommand) Run(ctx context.Context, g *Globals) error {
	if len(c.Sources) == 0 && c.Catalog == "" {
		return usageError("name what to serve, as in cairn init sales.csv")
	}
	stop := progress("Reading the data")
	report, err := scaffold.Write(ctx, g.Project, scaffold.Options{
		Sources: c.Sources, Catalog: c.Catalog, Log: slog.New(plainLog{}),
		Reading: config.Reading{Encoding: c.Encoding, DateOrder: c.DateOrder, DecimalMark: c.DecimalMark, TextColumns: c.TextColumns, Sheet: c.Sheet},
	})
	stop()
	if err != nil {
		return err
	}
	fmt.Printf("Wrote %s\n", problem.Few(report.Files, 6))
	for _, finding := range report.Findings {
		fmt.Println("  " + plaintext.Clean(finding))
	}
	if !report.NeedsGrants {
		if err := checkQuietly(ctx, g); err != nil {
			return fmt.Errorf("%w\nThe project is written; mend this, then run cairn check", err)
		}
	}
	printFirstSteps(report, g)
	return nil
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
	if report.NeedsGrants {
		fmt.Printf("\n%s\n  export CAIRN_WAREHOUSE_SECRET=$(openssl rand -hex 32)  # keep it: serving needs the same one\n%s | psql -v ON_ERROR_STOP=1 OWNER_URL\n",
			bold("Each role reads through a login of its own. As the tables' owner, create them:"), command("grants"))
	}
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
