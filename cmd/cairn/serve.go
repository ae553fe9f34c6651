package main

import (
	"context"
	"log/slog"
	"os"

	"cairn/internal/project"
)

type serveCommand struct {
	Identity
}

func (c *serveCommand) Run(ctx context.Context, g *Globals) error {
	principal, err := c.principal()
	if err != nil {
		return err
	}
	p, err := project.Open(g.Project, project.Options{Log: slog.New(slog.NewJSONHandler(os.Stderr, nil))})
	if err != nil {
		return err
	}
	defer p.Close()
	if _, err := p.Grant(principal); err != nil {
		return err
	}
	go p.Prepare(ctx, principal)
	return p.Server(false).ServeStdio(ctx, principal, os.Stdin, os.Stdout)
}
