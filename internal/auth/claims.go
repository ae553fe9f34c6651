package auth

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"cairn/internal/access"
	"cairn/internal/config"
)

// identity is what a verified credential says, before roles.toml is consulted.
type identity struct {
	access.Principal
	// subject is a second name by which [people] may know the user.
	subject string
	// claimed holds the values of the role claim, and claimedOne marks a lone string.
	claimed    []string
	claimedOne bool
}

// claims is the payload of a verified token.
type claims map[string]any

func (c claims) identity(settings *config.HTTP) (identity, *Refusal) {
	var who identity
	if settings.UserClaim != "" {
		who.User, _ = c.find(settings.UserClaim).(string)
	} else {
		who.subject, _ = c["sub"].(string)
		email, _ := c["email"].(string)
		if fmt.Sprint(c["email_verified"]) == "false" { // some providers send it as text
			email = "" // anyone may have typed it
		}
		who.User = cmp.Or(email, who.subject)
	}
	if who.User == "" {
		return who, badToken("the token names nobody")
	}
	if len(settings.Scopes) > 0 {
		held := strings.Fields(strings.Join(append(texts(c["scope"]), texts(c["scp"])...), " "))
		if slices.ContainsFunc(settings.Scopes, func(scope string) bool { return !slices.Contains(held, scope) }) {
			return who, &Refusal{Status: http.StatusForbidden, Code: "insufficient_scope", Reason: "the token lacks a scope; ask for " + strings.Join(settings.Scopes, " ")}
		}
	}
	role := c.find(settings.RoleClaim)
	_, who.claimedOne = role.(string)
	who.claimed, who.Attributes = texts(role), map[string][]string{}
	for attribute, claim := range settings.AttributeClaims {
		if value := c.find(claim); value != nil {
			who.Attributes[strings.ToLower(attribute)] = texts(value)
		}
	}
	return who, nil
}

// find returns a claim by its full name, which may hold dots as an address does, or else by its path.
func (c claims) find(name string) any {
	if value, ok := c[name]; ok {
		return value
	}
	for i := range name {
		if inner, ok := c[name[:i]].(map[string]any); ok && name[i] == '.' {
			return claims(inner).find(name[i+1:])
		}
	}
	return nil
}

// texts reads a claim that is one value or a list of them.
func texts(value any) (all []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case json.Number, bool:
		return []string{fmt.Sprint(value)}
	case []any:
		for _, item := range value {
			all = append(all, texts(item)...)
		}
	}
	return all
}

// withPerson takes from [people] the role and the attributes that the credential lacks.
func (who identity) withPerson(rules *access.Rules) access.Principal {
	p := who.Principal
	if p.Anonymous {
		return p
	}
	person, listed := rules.People[strings.ToLower(who.User)]
	if !listed && who.subject != "" {
		person = rules.People[strings.ToLower(who.subject)]
	}
	if !who.claimedOne { // a token that names one role, unknown here, is not given another
		p.Role = cmp.Or(p.Role, person.Role)
	}
	if len(person.Attributes) > 0 {
		p.Attributes = lowered(person.Attributes)
		maps.Copy(p.Attributes, who.Attributes)
	}
	return p
}

// lowered spells attributes' names one way, so that one source replaces another and never adds to it.
func lowered(attributes map[string][]string) map[string][]string {
	lower := make(map[string][]string, len(attributes))
	for name, values := range attributes {
		lower[strings.ToLower(name)] = values
	}
	return lower
}

// settle gives the identity its one role, if the rules grant it.
func (who identity) settle(rules *access.Rules, settings *config.HTTP) (access.Principal, *Refusal) {
	p := who.withPerson(rules)
	roles := who.roles(rules, settings)
	first := slices.IndexFunc(settings.RolePrecedence, func(role string) bool { return slices.Contains(roles, role) })
	switch {
	case len(roles) == 1:
		p.Role = roles[0]
	case first >= 0:
		p.Role = settings.RolePrecedence[first]
	case len(roles) > 1:
		return p, forbidden("the token has several roles (%s); ask the server's operator to set role_precedence", strings.Join(roles, ", "))
	case p.Role == "":
		return p, forbidden("you have no role on this server; ask its operator for one")
	}
	if _, err := rules.Grant(p); err != nil {
		// The error itself would list the other roles.
		return p, forbidden("the role %s does not exist, or needs an attribute that you were not given; ask the server's operator", p.Role)
	}
	return p, nil
}

// roles returns the distinct roles that the role claim names.
func (who identity) roles(rules *access.Rules, settings *config.HTTP) (roles []string) {
	known := rules.Roles()
	for _, role := range who.claimed {
		if len(settings.RoleMap) > 0 {
			role = settings.RoleMap[role]
		}
		if slices.Contains(known, role) && !slices.Contains(roles, role) {
			roles = append(roles, role)
		}
	}
	return roles
}
