package main

import (
	"bufio"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"cairn/internal/audit"
	"cairn/internal/config"
	"cairn/internal/plaintext"
)

// maxTallies is how many rows of each kind the summary prints. JSON has them all.
const maxTallies = 20

type auditCommand struct {
	Files     []string `arg:"" optional:"" type:"existingfile" name:"file" help:"Logs to read, or - for standard input; with none, those of the state folder."`
	All       bool     `help:"Read every project's entries, even within a project's folder."`
	Principal string   `aliases:"user" placeholder:"PERSON" help:"Only this person's calls."`
	Role      string   `placeholder:"ROLE" help:"Only this role's calls."`
	Tool      string   `placeholder:"TOOL" help:"Only calls to this tool."`
	Outcome   string   `enum:",answered,declined,error,limited,cancelled,refused,failed" default:"" placeholder:"OUTCOME" help:"Only answered, declined, error, limited, cancelled, refused or failed."`
	Trace     string   `placeholder:"ID" help:"Only the calls of this trace."`
	Since     timeFlag `placeholder:"WHEN" help:"From this time: a date in UTC, a full time, or an age such as 24h or 7d."`
	Until     timeFlag `placeholder:"WHEN" help:"Before this time."`
	List      bool     `help:"Print the entries instead of a summary."`
	Format    string   `enum:"table,json" default:"table" help:"One of table and json."`
}

// timeFlag is a time as a flag gives it.
type timeFlag time.Time

func (m *timeFlag) UnmarshalText(text []byte) error {
	at, notTime := time.Parse(time.RFC3339, string(text))
	day, notDate := time.Parse(time.DateOnly, string(text))
	age, notAge := time.ParseDuration(string(text))
	count, inDays := strings.CutSuffix(string(text), "d")
	switch days, notCount := strconv.Atoi(count); {
	case notTime == nil:
	case notDate == nil:
		at = day
	case notAge == nil && age >= 0:
		at = time.Now().Add(-age)
	case inDays && notCount == nil && days >= 0:
		at = time.Now().AddDate(0, 0, -days)
	default:
		return errors.New("write a date such as 2026-06-01, a time such as 2026-06-01T10:00:00Z, or an age such as 24h or 7d")
	}
	*m = timeFlag(at)
	return nil
}

func (c *auditCommand) Run(g *Globals) error {
	filter := audit.Filter{
		User: c.Principal, Role: c.Role, Tool: c.Tool, TraceID: c.Trace, Outcome: audit.Outcome(c.Outcome), Since: time.Time(c.Since), Until: time.Time(c.Until),
	}
	if c.Files == nil {
		dir, err := config.StateDir()
		if err != nil {
			return err
		}
		if c.Files, err = audit.Files(dir); err != nil {
			return err
		}
		settings, err := config.Load(g.Project)
		switch {
		case c.All:
		case err == nil:
			filter.Project = settings.Name
		case g.Project != ".": // with no project named and none here, every project's entries are read
			return err
		}
	}
	out := bufio.NewWriter(os.Stdout)
	var reviewer audit.Reviewer
	for _, path := range c.Files {
		err := readLog(path, func(e *audit.Entry) {
			switch {
			case !filter.Keeps(e):
			case !c.List:
				reviewer.Add(e)
			case c.Format == "json":
				_ = printJSON(out, e, jsontext.AllowDuplicateNames(true)) // the buffer keeps any error for its Flush
			default:
				fmt.Fprintln(out, plaintext.Line(fmt.Sprintf("%s %s %s %s %s %s %s",
					e.Time.Format(time.RFC3339), cmp.Or(e.User, e.Address, "-"), cmp.Or(e.Role, "-"), cmp.Or(e.Tool, "-"), e.Outcome, e.Arguments, e.Reason)))
			}
		})
		if err != nil {
			return err
		}
	}
	if !c.List && c.Format == "json" {
		_ = printJSON(out, reviewer.Report()) // as above
	} else if !c.List {
		printAuditReport(out, reviewer.Report(), cmp.Or(filter.Project, "all projects"))
	}
	return out.Flush()
}

func readLog(path string, visit func(*audit.Entry)) (err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close()
	}
	skipped, err := audit.Read(file, visit)
	if skipped > 0 {
		fmt.Fprintf(os.Stderr, "%s: lines that are not audit entries: %d\n", path, skipped)
	}
	return err
}

func printAuditReport(w io.Writer, r audit.Report, scope string) {
	if r.Calls == 0 {
		fmt.Fprintf(w, "No calls, for %s.\n", scope)
		return
	}
	fmt.Fprintf(w, "%d calls, for %s, from %s to %s UTC.\n", r.Calls, scope, r.First.Format(time.DateTime), r.Last.Format(time.DateTime))
	printTallies(w, "outcome", r.Outcomes)
	printTallies(w, "tool", r.Tools)
	printTallies(w, "role", r.Roles)
	printTallies(w, "principal", r.Principals)
	printTallies(w, "asked for, and no metric answers", r.Unanswered)
	if len(r.Flags) == 0 {
		fmt.Fprintln(w, "\nNothing is flagged.")
		return
	}
	grid := [][]string{{"flag", "principal", "times", "first", "detail"}}
	for _, flag := range r.Flags {
		grid = append(grid, []string{flag.Kind, flag.Principal, strconv.Itoa(flag.Count), flag.Time.Format(time.DateTime), flag.Detail})
	}
	fmt.Fprintln(w)
	printGrid(w, grid, []bool{2: true})
}

func printTallies(w io.Writer, heading string, tallies []audit.Tally) {
	if len(tallies) == 0 {
		return
	}
	grid := [][]string{{"calls", heading}}
	for _, tally := range tallies[:min(len(tallies), maxTallies)] {
		grid = append(grid, []string{strconv.Itoa(tally.Count), tally.Name})
	}
	if more := len(tallies) - maxTallies; more > 0 {
		grid = append(grid, []string{"", fmt.Sprintf("and %d more, which --format json lists", more)})
	}
	fmt.Fprintln(w)
	printGrid(w, grid, []bool{true})
}
