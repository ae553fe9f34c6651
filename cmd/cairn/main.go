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
	Diff    diffCommand    `cmd:"" help:"Show what a change does to access and to numbers."`
	Serve   serveCommand   `cmd:"" help:"Serve MCP on stdio, or over HTTP."`
	Query   queryCommand   `cmd:"" help:"Ask for metrics, with MetricFlow's flags."`
	Call    callCommand    `cmd:"" help:"Call a tool as a host would."`
	Ask     askCommand     `cmd:"" help:"Put a question to a language model that uses the tools."`
	Eval    evalCommand    `cmd:"" help:"Score a model, or the verified requests, on golden questions."`
	Refresh refreshCommand `cmd:"" help:"Copy the warehouse now, with progress. Running servers use the new copy."`
	Grants  grantsCommand  `cmd:"" help:"Print what makes PostgreSQL or Trino enforce roles.toml."`
	Audit   auditCommand   `cmd:"" help:"Summarise the audit log, and flag what looks wrong."`
	Key     keyCommand     `cmd:"" help:"Make, list and revoke API keys for HTTP."`

	Completion completionCommand `cmd:"" help:"Print a script that completes commands and flags in your shell."`
}

const description = `Cairn lets an AI assistant answer from governed metrics and a product catalog, with each caller seeing only what their role allows.

Start with "cairn demo". Exit status: 0 answered, 1 failed, 2 usage, 3 declined.`

func main() { os.Exit(run(os.Args[1:])) }

// interruptible is the context of each command that asks for one. A first signal ends the context, and a
// second the process. Any other command ends at the first.
func interruptible() (context.Context, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, nil
}

func run(args []string) int {
	var cli commands
	parser := kong.Must(&cli, kong.Name("cairn"), kong.Description(description),
		kong.Vars{"version": "cairn " + project.CurrentVersion()}, kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}),
		kong.BindToProvider(interruptible), kong.Bind(&cli.Globals))
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(1, len(args)):], "--help")
	}
	command, err := parser.Parse(args)
	if failure, ok := errors.AsType[*kong.ParseError](err); ok {
		command = failure.Context
	}
	if err != nil {
		err = usageError(err.Error())
	} else {
		err = command.Run()
	}
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintf(os.Stderr, "cairn: %v\nSee %s --help.\n", err, commandName(command))
		return exitUsage
	}
	fmt.Fprintln(os.Stderr, nearby(err.Error()))
	return exitFailed
}

// commandName is as much of the command's name as was understood, such as "cairn key add".
func commandName(command *kong.Context) string {
	if command == nil || command.Selected() == nil {
		return "cairn"
	}
	return command.Selected().FullPath()
}
