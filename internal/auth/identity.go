package auth

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"cairn/internal/access"
	"cairn/internal/config"
)

// identity is what a verified credential says, before roles.toml is consulted.
type identity struct {
	access.Principal
	// names are those by which [people] may list the user. The first that is listed counts.
	names []string
	// unverified marks a token with an address that was left out of names.
	unverified bool
	// claimed holds the values of the role claim, and claimedOne marks a lone string.
	claimed    []string
	claimedOne bool
}

// lowersToASCII holds the Kelvin sign and the dotted I. In lower case they are k and i, but an address that holds
// one is another person's.
const lowersToASCII = "\u212a\u0130"

// listed returns the user's entry under [people], which is empty when there is none.
func (who identity) listed(rules *access.Rules) access.Principal {
	for _, name := range who.names {
		if person, ok := rules.People[strings.ToLower(name)]; ok && !strings.ContainsAny(name, lowersToASCII) {
			return person
		}
	}
	return access.Principal{}
}

// withPerson takes from [people] the role and the attributes that the credential lacks.
func (who identity) withPerson(rules *access.Rules) access.Principal {
	p, person := who.Principal, who.listed(rules)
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

// resolve gives the identity its one role, if the rules grant it.
func (who identity) resolve(rules *access.Rules, settings *config.HTTP) (access.Principal, *Refusal) {
	p := who.withPerson(rules)
	roles := who.roles(rules, settings)
	first := slices.IndexFunc(settings.RolePrecedence, func(role string) bool { return slices.Contains(roles, role) })
	switch {
	case len(roles) == 1:
		p.Role = roles[0]
	case first >= 0:
		p.Role = settings.RolePrecedence[first]
	case len(roles) > 1:
		return p, forbidden("the token has several roles (%s); ask the server's operator to set role_precedence",
			strings.Join(roles, ", "))
	case p.Role == "" && who.unverified:
		return p, forbidden("the token has no role, and does not say that your address is verified; verify it at " +
			"your provider or, if the provider verifies every address, ask the server's operator to set emails_verified")
	case p.Role == "":
		return p, forbidden("you have no role on this server; ask its operator for one")
	}
	if _, err := rules.Grant(p); err != nil {
		// The error itself would list the other roles.
		return p, forbidden("the role %s does not exist, or needs an attribute that you were not given; "+
			"ask the server's operator", p.Role)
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
