package main

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"cairn/internal/agent"
	"cairn/internal/metrics"
	"cairn/internal/plaintext"
	"cairn/internal/project"
)

type askCommand struct {
	Question []string `arg:"" help:"The question, in plain words."`
	Identity
	ModelFlags
	Route
	URL    string `placeholder:"URL" help:"Use a remote Cairn instead of the project, as the caller whose token is in $CAIRN_TOKEN."`
	Trace  bool   `help:"Show each call of the model, and its result, on standard error."`
	Format string `enum:"table,csv,json" default:"table" help:"One of table, csv and json."`
}

func (*askCommand) Help() string {
	return `You see the tool's own answer, and never the model's retelling.

Example, with a local Ollama:

    OPENAI_BASE_URL=http://localhost:11434/v1 cairn ask --role finance --model qwen3:8b "Refund rate by region last year?"`
}

func (c *askCommand) Run(ctx context.Context, g *Globals) error {
	if strings.TrimSpace(strings.Join(c.Question, "")) == "" {
		return usageError("the question is empty; write it in plain words")
	}
	if c.Model == "" && c.Replay == "" {
		return usageError("name a --model, or a recording to --replay")
	}
	if c.URL == "" {
		return c.local(ctx, g)
	}
	if c.Role != "" || c.Attr != nil {
		return usageError("a remote Cairn takes the role from the token; leave out --role and --attr")
	}
	return c.ask(ctx, time.Local, func() (agent.Tools, error) { return agent.Remote(ctx, c.URL, os.Getenv("CAIRN_TOKEN")) })
}

func (c *askCommand) local(ctx context.Context, g *Globals) error {
	p, principal, err := c.open(g, project.Options{})
	if err != nil {
		return err
	}
	defer p.Close()
	return c.ask(ctx, p.Config.Metrics.Location, func() (agent.Tools, error) { return c.connect(ctx, p, principal) })
}

func (c *askCommand) ask(ctx context.Context, zone *time.Location, connect func() (agent.Tools, error)) error {
	model, err := c.start(zone, "")
	if err != nil {
		return err
	}
	tools, err := connect()
	if err != nil {
		return err
	}
	defer tools.Close()
	stop := progress("Asking " + model.Model)
	run, err := agent.Ask(ctx, model, tools, strings.Join(c.Question, " "), c.Steps)
	stop()
	if err := errors.Join(err, c.save(model)); err != nil {
		return err
	}
	if c.Trace || run.Final == nil {
		for _, step := range run.Steps {
			fmt.Fprint(os.Stderr, step)
		}
	}
	if run.Final == nil {
		return fmt.Errorf("the model reached no answer in %d steps; reword the question, raise --steps, or use a stronger model", c.Steps)
	}
	return printResult(run.Final.Result, c.Format)
}

// printResult shows any tool's reply: an answer, the list of metrics, products, or else its JSON.
func printResult(result, format string) error {
	var reply struct {
		Text     string           `json:"text"`
		Answer   *metrics.Answer  `json:"answer"`
		Products []map[string]any `json:"products"`
		Total    int              `json:"total"`
	}
	if err := decodeReply(result, &reply); err != nil {
		return fmt.Errorf("the tool's reply is not one of Cairn's: %w", err)
	}
	switch {
	case reply.Answer != nil:
		if format == "table" && reply.Answer.Answered {
			fmt.Println(reply.Text)
		}
		return printAnswer(os.Stdout, reply.Answer, format)
	case format == "json":
		fmt.Println(result)
	case reply.Products != nil:
		grid := [][]string{{"sku", "name", "category", "price", "currency"}}
		for _, product := range reply.Products {
			var row []string
			for _, field := range grid[0] {
				row = append(row, plaintext.Value(raw(product[field])))
			}
			grid = append(grid, row)
		}
		printGrid(os.Stdout, grid, []bool{3: true})
		fmt.Println(faint(fmt.Sprintf("%d of %d products", len(reply.Products), reply.Total)))
	default:
		indented := jsontext.Value(result)
		_ = indented.Indent(jsontext.WithIndent("  ")) // it was decoded above
		fmt.Println(cmp.Or(reply.Text, indented.String()))
	}
	return nil
}
