package main

import (
	"context"
	"fmt"

	"cairn/internal/project"
)

type grantsCommand struct{}

func (*grantsCommand) Help() string {
	return `For PostgreSQL it prints SQL, to be run with psql; for Trino, a file of access-control rules.
Each role gets a login, and a role with attributes one for each set of them under [people] in roles.toml.
Apply it again whenever those change. The steps are in docs/postgres.md and docs/trino.md.`
}

func (*grantsCommand) Run(ctx context.Context, g *Globals) error {
	p, err := g.open(project.Options{NoCatalogTools: true})
	if err != nil {
		return err
	}
	defer p.Close()
	text, err := p.Grants(ctx)
	if err == nil {
		_, err = fmt.Print(text)
	}
	return err
}
