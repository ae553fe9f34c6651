package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"cairn/internal/plaintext"
	"cairn/internal/project"
)

type checkCommand struct {
	// These are taken so that one command line serves for every command; check shows all roles.
	Role string   `hidden:""`
	Attr []string `hidden:"" sep:"none"`
}

func (*checkCommand) Help() string {
	return `It reports every problem with its file, line and fix: expressions that do not run, keys that repeat,
names that are ambiguous, and rules that name what the data lacks. Where a server is copied, it renews
the copy, and compares row counts and a few sums with the server's.`
}

func (*checkCommand) Run(ctx context.Context, g *Globals) error {
	p, err := g.open(project.Options{NoCatalogTools: true})
	if err != nil {
		return err
	}
	defer p.Close()
	stop := progress("Checking")
	report, err := p.Check(ctx)
	stop()
	if err != nil {
		return err
	}
	if len(report.Metrics) > 0 {
		printMatrix(report)
	}
	for _, table := range report.Compared {
		fmt.Printf("%s: the copy agrees with the warehouse (rows: %d, columns added up: %d).\n",
			plaintext.Line(table.Name.String()), table.Rows, table.Sums)
	}
	if len(report.Compared) > 0 {
		fmt.Println()
	}
	if report.Catalog != "" {
		fmt.Printf("Catalog: %s.\n\n", report.Catalog)
	}
	for _, role := range report.Roles {
		printRole(role, p.Config.HasMetrics())
	}
	_, err = fmt.Printf("%s: no problems found.\n", plaintext.Line(p.Config.Name))
	return err
}

// printMatrix shows which role may ask for which metric.
func printMatrix(report *project.Report) {
	grid := [][]string{{"metric"}}
	for _, role := range report.Roles {
		grid[0] = append(grid[0], plaintext.Line(role.Role))
	}
	for _, metric := range report.Metrics {
		row := []string{metric}
		for _, role := range report.Roles {
			mark := "-"
			if _, sees := slices.BinarySearch(role.Metrics, metric); sees {
				mark = "yes"
			}
			row = append(row, mark)
		}
		grid = append(grid, row)
	}
	printGrid(os.Stdout, grid, nil)
	fmt.Println()
}

func printRole(role project.RoleReport, hasMetrics bool) {
	fmt.Println(strings.TrimSuffix(bold(plaintext.Line(role.Role))+": "+plaintext.Line(role.Description), ": "))
	line := func(label string, items ...string) {
		if text := strings.Join(items, ", "); text != "" {
			fmt.Printf("  %-11s %s\n", label, plaintext.Line(text))
		}
	}
	var whole, filtered, unchecked, masked, denied []string
	for _, table := range role.Tables {
		if table.Condition == "" {
			whole = append(whole, table.Name.String())
		} else {
			filtered = append(filtered, table.Name.String())
		}
		if table.Condition != "" && table.Recheck == nil {
			unchecked = append(unchecked, table.Name.String())
		}
		for _, column := range table.Columns {
			if column.Mask != "" {
				masked = append(masked, table.Name.Table+"."+column.Name)
			}
		}
		for _, column := range table.Denied {
			denied = append(denied, table.Name.Table+"."+column)
		}
	}
	if hasMetrics && len(role.Tables) == 0 {
		line("tables", "none")
	}
	line("needs", role.Needs...)
	line("all rows", whole...)
	line("some rows", filtered...)
	for _, table := range role.Tables {
		if condition := role.WrittenCondition(table.Name); condition != "" {
			line("", table.Name.Table+" where "+condition)
		}
	}
	if unchecked != nil {
		line("note", "the row condition on "+strings.Join(unchecked, ", ")+" reads what the role cannot, so it is left to the database alone")
	}
	line("masked", masked...)
	line("denied", denied...)
	if role.MinimumGroupSize > 0 {
		numbers := "exact"
		if role.Blurs {
			numbers = "blurred"
		}
		line("groups", fmt.Sprintf("of at least %d, with %s numbers", role.MinimumGroupSize, numbers))
	}
	line("catalog", role.Products)
	if role.Personal != nil {
		line("warning", "can read what looks like personal data: "+strings.Join(role.Personal, ", ")+
			"; unless it should, use columns, deny or mask")
	}
	fmt.Println()
}
