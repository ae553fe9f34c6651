package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"cairn/internal/audit"
	"cairn/internal/project"
	"cairn/internal/tool"
)

// largestArguments bounds what is read from standard input.
const largestArguments = 4 << 20

type callCommand struct {
	Identity
	Tool      string `arg:"" help:"The tool, such as list_metrics, query_metric or search_products."`
	Arguments string `arg:"" optional:"" default:"{}" name:"json" help:"Its arguments as a JSON object, or - to read them from standard input."`
}

func (*callCommand) Help() string {
	return `It prints the JSON that a host would get.

Example:

    cairn call --role analyst query_metric '{"metrics": ["orders"], "group_by": ["order__region"]}'`
}

func (c *callCommand) Run(ctx context.Context, g *Globals) error {
	p, principal, err := c.open(g, project.Options{})
	if err != nil {
		return err
	}
	defer p.Close()
	arguments := []byte(c.Arguments)
	if c.Arguments == "-" {
		if arguments, err = io.ReadAll(io.LimitReader(os.Stdin, largestArguments)); err != nil {
			return err
		}
	}
	stop := progress("Reading the data")
	result, err := p.Registry.Call(ctx, tool.Call{Principal: principal, Tool: c.Tool, Arguments: arguments, Client: "cairn call"})
	stop()
	switch {
	case err != nil:
		return usageError(err.Error())
	case result.IsError:
		return errors.New(result.Text)
	}
	if _, err := fmt.Println(result.Text); err != nil || result.Outcome == audit.Answered {
		return err
	}
	return exitStatus(exitDeclined)
}
