package main

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"cairn/internal/access"
	"cairn/internal/demo"
	"cairn/internal/metrics"
	"cairn/internal/project"
	"cairn/internal/tool"
)

const (
	demoQuestion = "What were net revenue and the refund rate in each region in fiscal year 2026?"
	demoRequest  = `{"metrics": ["net_revenue", "refund_rate"], "group_by": ["order__region"], "filters": {"metric_time__fiscal_year": 2026}}`
)

type demoCommand struct {
	Dir    string `arg:"" optional:"" default:"cairn-demo" help:"The folder to write. Nothing in it is ever replaced."`
	Orders int    `placeholder:"N" help:"The size of the shop; 15000 orders unless given."`
	Seed   int64  `placeholder:"N" help:"Another seed gives other rows."`
}

func (c *demoCommand) Run(ctx context.Context) error {
	if o := (demo.Options{Orders: c.Orders, Seed: c.Seed}); o == (demo.Options{}) && demo.IsIn(c.Dir) {
		fmt.Printf("Using the example shop that is already in %s.\n", c.Dir)
	} else {
		stop := progress("Generating the shop")
		err := demo.Write(ctx, c.Dir, o)
		stop()
		if err != nil {
			return err
		}
		fmt.Printf("Wrote an example outdoor-gear shop to %s.\n", c.Dir)
	}
	p, err := (&Globals{Project: c.Dir}).open(project.Options{})
	if err != nil {
		return err
	}
	defer p.Close()
	fmt.Printf("\n%s\nAn assistant sends the same query_metric call for everyone:\n%s\n", bold(demoQuestion), faint(demoRequest))
	for _, caller := range []struct {
		heading string
		access.Principal
	}{
		{"Finance sees every region", access.Principal{Role: "finance"}},
		{"EMEA's regional lead sees only EMEA", access.Principal{Role: "regional_lead", Attributes: map[string][]string{"region": {"EMEA"}}}},
		{"Support sees no revenue", access.Principal{Role: "support"}},
	} {
		caller.User = person()
		fmt.Printf("\n%s\n", bold(caller.heading+":"))
		if err := showDemoAnswer(ctx, p, caller.Principal); err != nil {
			return err
		}
	}
	return c.printNextSteps()
}

func showDemoAnswer(ctx context.Context, p *project.Project, who access.Principal) error {
	stop := progress("Reading the data")
	result, err := p.Registry.Call(ctx, tool.Call{Principal: who, Tool: p.Registry.Prefixed("query_metric"), Arguments: []byte(demoRequest), Client: "cairn demo"})
	stop()
	if err != nil || result.IsError {
		return cmp.Or(err, errors.New(result.Text))
	}
	var reply metrics.Reply
	if err := decodeReply(result.Text, &reply); err != nil {
		return err
	}
	if !reply.Answer.Answered {
		fmt.Println(reply.Answer.Reason)
		return nil
	}
	return printAnswer(os.Stdout, reply.Answer, "table")
}

func (c *demoCommand) printNextSteps() error {
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return err
	}
	server, err := json.Marshal(launch{Command: program(), Args: []string{"serve", "--project", dir, "--role", "analyst"}})
	if err != nil {
		return err
	}
	fmt.Printf("\n%s\n{\"mcpServers\": {\"shop\": %s}}\n", bold("To connect an MCP host, add this to its configuration:"), server)
	fmt.Printf(`
%s
  cairn check
  cairn connect claude-desktop --role analyst
  cairn query --role analyst --metrics net_revenue,net_revenue__growth_yoy --group-by order__country --filter metric_time=2026
  cairn call search_products '{"query": "tent"}'
  cairn eval
`, bold("Or, inside "+c.Dir+", try:"))
	return nil
}
