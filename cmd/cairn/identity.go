package main

import (
	"cmp"
	"encoding/json/v2"
	"os"
	"os/user"
	"strings"

	"cairn/internal/access"
	"cairn/internal/project"
)

// Identity are the flags that say who is calling, on stdio and the command line.
type Identity struct {
	Role string   `env:"CAIRN_ROLE" placeholder:"ROLE" help:"The role to answer as; with none, the role public."`
	Attr []string `sep:"none" placeholder:"NAME=VALUE" help:"An attribute of the caller, such as region=EMEA; repeat it for several values ($CAIRN_ATTR_NAME, which may be a JSON list)."`
}

// open opens the project for a command that answers as this caller.
func (i Identity) open(g *Globals, o project.Options) (*project.Project, access.Principal, error) {
	principal, err := i.principal()
	if err != nil {
		return nil, principal, err
	}
	p, err := g.open(o)
	return p, principal, err
}

// principal takes each attribute from the flags or, where they are silent, from the environment.
func (i Identity) principal() (access.Principal, error) {
	attributes, err := parseAttributes(i.Attr)
	if err != nil {
		return access.Principal{}, err
	}
	for _, variable := range os.Environ() {
		rest, ok := strings.CutPrefix(variable, "CAIRN_ATTR_")
		name, value, _ := strings.Cut(rest, "=")
		if !ok || attributes[strings.ToLower(name)] != nil {
			continue
		}
		var values []string
		if json.Unmarshal([]byte(value), &values) != nil { // several values are a JSON list, since one may hold a comma
			values = []string{value}
		}
		attributes[strings.ToLower(name)] = values
	}
	return access.Principal{User: person(), Role: i.Role, Attributes: attributes}, nil
}

func parseAttributes(flags []string) (map[string][]string, error) {
	attributes := map[string][]string{}
	for _, attribute := range flags {
		name, value, ok := strings.Cut(attribute, "=")
		if !ok || name == "" {
			return nil, usageError("--attr takes a name and a value, as in --attr region=EMEA")
		}
		name = strings.ToLower(name)
		attributes[name] = append(attributes[name], value)
	}
	return attributes, nil
}

// person names the caller for the audit log.
func person() string {
	if name := os.Getenv("CAIRN_USER"); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), "unknown")
}
