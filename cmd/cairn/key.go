package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cairn/internal/access"
	"cairn/internal/auth"
	"cairn/internal/config"
)

type keyCommand struct {
	Add    keyAddCommand    `cmd:"" help:"Make a key for a person, and print it once."`
	List   keyListCommand   `cmd:"" help:"List the keys."`
	Revoke keyRevokeCommand `cmd:"" help:"Remove a key, or all of a person's."`
}

// keyAddCommand reads no CAIRN_ROLE: the role of whoever makes a key must not slip into it.
type keyAddCommand struct {
	Person  string   `arg:"" help:"Who will hold it, as the audit log will name them."`
	Role    string   `placeholder:"ROLE" help:"Its role; with none, the person's under [people] in roles.toml."`
	Attr    []string `sep:"none" placeholder:"NAME=VALUE" help:"An attribute, such as region=EMEA; repeat it for several values."`
	Expires string   `placeholder:"DATE" help:"The last day on which it works, such as 2030-12-31."`
}

func (c *keyAddCommand) Run(g *Globals) error {
	attributes, err := parseAttributes(c.Attr)
	if err != nil {
		return err
	}
	settings, err := config.Load(g.Project)
	if err != nil {
		return err
	}
	rules, err := access.Load(filepath.Join(settings.Dir, access.FileName))
	if err != nil {
		return err
	}
	key := auth.Key{Person: c.Person, Role: c.Role, Attributes: attributes, Expires: c.Expires}
	if last, err := time.Parse(time.DateOnly, c.Expires); err == nil && time.Since(last) > 24*time.Hour {
		return usageError("--expires is in the past, so the key would never work; give a later date")
	}
	secret, err := auth.AddKey(settings.HTTP.APIKeys, rules, &key)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Key %s is shown only now; its hash is in %s. Send it as Authorization: Bearer KEY.\n", key.ID(), nearby(settings.HTTP.APIKeys))
	_, err = fmt.Println(secret)
	return err
}

type keyListCommand struct{}

func (keyListCommand) Run(g *Globals) error {
	settings, err := config.Load(g.Project)
	if err != nil {
		return err
	}
	keys, err := auth.ReadKeys(settings.HTTP.APIKeys)
	if err != nil {
		return err
	}
	grid := [][]string{{"id", "person", "role", "expires", "attributes"}}
	for _, key := range keys {
		var attributes []string
		for _, name := range slices.Sorted(maps.Keys(key.Attributes)) {
			attributes = append(attributes, name+"="+strings.Join(key.Attributes[name], ","))
		}
		grid = append(grid, []string{key.ID(), key.Person, cmp.Or(key.Role, "(from [people])"), cmp.Or(key.Expires, "never"), strings.Join(attributes, " ")})
	}
	printGrid(os.Stdout, grid, nil)
	return nil
}

type keyRevokeCommand struct {
	Key string `arg:"" name:"id-or-person" help:"A key's id, or a person."`
}

func (c *keyRevokeCommand) Run(g *Globals) error {
	settings, err := config.Load(g.Project)
	if err != nil {
		return err
	}
	removed, err := auth.RevokeKeys(settings.HTTP.APIKeys, c.Key)
	if err == nil {
		_, err = fmt.Printf("Revoked: %d\n", removed)
	}
	return err
}
