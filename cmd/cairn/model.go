package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"cairn/internal/access"
	"cairn/internal/agent"
	"cairn/internal/metrics"
	"cairn/internal/project"
)

// ModelFlags choose the language model, or the recording that stands in for it.
type ModelFlags struct {
	Model   string        `placeholder:"NAME" help:"The model, at the provider that $OPENAI_BASE_URL and $OPENAI_API_KEY pick."`
	Record  string        `placeholder:"FILE" help:"Keep the model's replies in a file."`
	Replay  string        `placeholder:"FILE" help:"Take the replies from a recording; with --model, add those that it lacks."`
	Steps   int           `default:"8" help:"How many times the model may reply to one question."`
	Timeout time.Duration `default:"5m" help:"How long to wait for one reply."`
}

// start returns the model behind a recording, whose date it makes today's for the whole run.
// A new one is dated by $CAIRN_TODAY, or else by today, if that is given, or else by the clock.
func (m ModelFlags) start(zone *time.Location, today string) (*agent.Recording, error) {
	switch {
	case m.Steps < 1 || m.Timeout <= 0:
		return nil, usageError("--steps and --timeout must be above 0")
	case m.Record != "" && m.Model == "":
		return nil, usageError("--record needs --model")
	}
	recording := agent.NewRecording(m.Model, cmp.Or(os.Getenv("CAIRN_TODAY"), today))
	if m.Replay != "" {
		var err error
		if recording, err = agent.ReadRecording(m.Replay); err != nil {
			return nil, err
		}
		if m.Model != "" && m.Model != recording.Model {
			return nil, usageError(m.Replay + " holds the replies of " + recording.Model + "; name that model, or use --record for a new file")
		}
	}
	if m.Model != "" {
		var once sync.Once
		recording.Live = agent.Provider{
			Model: m.Model, BaseURL: os.Getenv("OPENAI_BASE_URL"), Key: os.Getenv("OPENAI_API_KEY"), Timeout: m.Timeout,
			Warn: func(message string) { once.Do(func() { fmt.Fprintln(os.Stderr, "warning:", message) }) },
		}
	}
	recording.Today = cmp.Or(recording.Today, time.Now().In(zone).Format(time.DateOnly))
	if err := os.Setenv("CAIRN_TODAY", recording.Today); err != nil {
		return nil, err
	}
	_, err := metrics.Now(zone)
	return recording, err
}

// save keeps new replies, even those of a run that failed, since they were paid for.
func (m ModelFlags) save(recording *agent.Recording) error {
	if recording.Inexact > 0 {
		fmt.Fprintf(os.Stderr, "warning: %s was made with an earlier release, so the model read other wording than "+
			"today's; add --model %s to record it afresh\n", m.Replay, recording.Model)
	}
	path := cmp.Or(m.Record, m.Replay)
	if path == "" || recording.Added == 0 && (m.Record == "" || m.Replay == "") {
		return nil
	}
	return recording.Save(path)
}

// Route is the flag that says how a model's calls reach the project's tools.
type Route struct {
	Via string `enum:"direct,mcp" default:"direct" help:"Call the tools directly, or through an in-memory MCP client: direct or mcp."`
}

func (r Route) connect(ctx context.Context, p *project.Project, principal access.Principal) (agent.Tools, error) {
	if _, err := p.Grant(principal); err != nil {
		return nil, err
	}
	if r.Via == "mcp" {
		return agent.InMemory(ctx, p.Server(false).MCP(principal))
	}
	return agent.Direct(p.Registry, principal), nil
}
