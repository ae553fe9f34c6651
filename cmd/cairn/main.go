// Command cairn serves a company's metrics and product catalog over MCP.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"cairn/internal/project"
)

// The exit statuses.
const (
	exitFailed   = 1
	exitUsage    = 2
	exitDeclined = 3
)

// exitStatus ends a command that has already said why.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a mistake in the command line.
type usageError string

func (e usageError) Error() string { return string(e) }

// Globals are the flags that every command takes.
type Globals struct {
	Project string           `env:"CAIRN_PROJECT" default:"." placeholder:"DIR" help:"The project's folder."`
	Version kong.VersionFlag `help:"Print the version."`
}

type commands struct {
	Globals

	Demo    demoCommand    `cmd:"" help:"Write an example shop, and show one question answered for several roles."`
	Init    initCommand    `cmd:"" help:"Write a project for your own files, database, dbt project or product export."`
	Connect connectCommand `cmd:"" help:"Print the configuration that connects an assistant to the project."`
	Check   checkCommand   `cmd:"" help:"Validate the project against its data, and show what each role sees."`
	Serve   serveCommand   `cmd:"" help:"Serve MCP on stdio, or over HTTP."`
	Query   queryCommand   `cmd:"" help:"Ask for metrics, with MetricFlow's flags."`
	Call    callCommand    `cmd:"" help:"Call a tool as a host would."`
	Ask     askCommand     `cmd:"" help:"Put a question to a language model that uses the tools."`
	Eval    evalCommand    `cmd:"" help:"Score a model, or the verified requests, on golden questions."`
	Grants  grantsCommand  `cmd:"" help:"Print what makes PostgreSQL or Trino enforce roles.toml."`
	Audit   auditCommand   `cmd:"" help:"Summarise the audit log, and flag what looks wrong."`
	Key     keyCommand     `cmd:"" help:"Make, list and revoke API keys for HTTP."`

	Completion completionCommand `cmd:"" help:"Print a script that completes commands and flags in your shell."`
}

const description = `Cairn lets an AI assistant answer from governed metrics and a product catalog, with each caller seeing only what their role allows.

Start with "cairn demo". Exit status: 0 answered, 1 failed, 2 usage, 3 declined.`

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var cli commands
	parser := kong.Must(&cli, kong.Name("cairn"), kong.Description(description), kong.WithHyphenPrefixedParameters(true),
		kong.Vars{"version": "cairn " + project.CurrentVersion()}, kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(&cli.Globals))
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(1, len(args)):], "--help")
	}
	command, err := parser.Parse(args)
	if err != nil {
		err = usageError(err.Error())
	} else {
		err = command.Run()
	}
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintf(os.Stderr, "cairn: %v; see cairn --help\n", err)
		return exitUsage
	}
	fmt.Fprintln(os.Stderr, nearby(err.Error()))
	return exitFailed
}
