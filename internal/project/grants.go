package project

import (
	"context"
	"maps"
	"slices"

	"cairn/internal/access"
	"cairn/internal/problem"
	"cairn/internal/warehouse"
)

// Grants writes what makes a database server enforce roles.toml.
func (p *Project) Grants(ctx context.Context) (string, error) {
	s := p.Acquire()
	defer s.Release()
	if err := s.needMetrics(); err != nil {
		return "", err
	}
	if !s.parts.store.Traits().FullScopes {
		return "", p.Config.File.At("warehouse").Errorf("the project needs no grants, as each role reads a local copy of its own; " +
			"this command is for postgres and trino without copy")
	}
	source, scopes, err := s.knownScopes(ctx)
	if err != nil {
		return "", err
	}
	return source.(warehouse.Granter).Grants(scopes)
}

// checkLogins verifies the login of every known grant on a database server.
func (s *State) checkLogins(ctx context.Context) error {
	source, scopes, err := s.knownScopes(ctx)
	var problems problem.List
	problems.Add(problem.Place{}, err)
	for _, scope := range scopes {
		db, err := source.Open(ctx, scope)
		problems.Add(problem.Place{}, err)
		if err == nil {
			db.Close()
		}
	}
	return problems.Err()
}

// knownScopes lists the grants that roles.toml gives in full: each role with no attributes, and each person.
func (s *State) knownScopes(ctx context.Context) (warehouse.Version, []*access.Scope, error) {
	rules := s.rules
	source, err := s.Version(ctx)
	if err != nil {
		return nil, nil, err
	}
	var principals []access.Principal
	for _, name := range slices.Sorted(maps.Keys(rules.People)) {
		principals = append(principals, rules.People[name])
	}
	for _, role := range rules.Roles() {
		if _, needs := rules.Describe(role); len(needs) == 0 {
			principals = append(principals, access.Principal{Role: role})
		} else if !slices.ContainsFunc(principals, func(person access.Principal) bool { return person.Role == role }) {
			s.project.Log.Warn("the role "+role+" has no login, as nobody under [people] in "+access.FileName+" has it", "needs", needs)
		}
	}
	var scopes []*access.Scope
	seen := map[string]bool{}
	for _, principal := range principals {
		grant, err := rules.Grant(principal)
		if err != nil {
			return nil, nil, err
		}
		if seen[grant.Key] {
			continue
		}
		scope, err := grant.Scope(source.Schema())
		if err != nil {
			return nil, nil, err
		}
		seen[grant.Key], scopes = true, append(scopes, scope)
	}
	return source, scopes, nil
}
