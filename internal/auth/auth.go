// Package auth establishes who sent an HTTP request.
//
// A credential is an access token (a JWT that the issuer signed) or an API key. A request with neither is
// anonymous. An identity is what a verified credential says. A principal is that identity with its one role,
// after [people] in roles.toml has filled in what the credential lacks.
package auth

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/problem"
)

// Refusal says why a request is not let in.
type Refusal struct {
	Status int
	// Code is OAuth's word for it, if a challenge has one.
	Code string
	// Reason is fit for the caller and for the audit log. It never quotes a credential.
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

func badToken(reason string) *Refusal {
	return &Refusal{Status: http.StatusUnauthorized, Code: "invalid_token", Reason: reason}
}

func forbidden(format string, args ...any) *Refusal {
	return &Refusal{Status: http.StatusForbidden, Reason: fmt.Sprintf(format, args...)}
}

func unavailable(reason string) *Refusal {
	return &Refusal{Status: http.StatusServiceUnavailable, Reason: reason}
}

// Authenticator identifies callers. It is safe for concurrent use.
type Authenticator struct {
	settings config.HTTP
	rules    func() (*access.Rules, error)
	issuer   *issuer // nil without one
	keys     *keyring
}

// New checks that callers can be identified. rules is asked on every request, for the current ones.
// The issuer is not contacted until it is needed, so the server starts while it is away.
func New(c *config.Config, rules func() (*access.Rules, error), log *slog.Logger) (*Authenticator, error) {
	a := &Authenticator{settings: c.HTTP, rules: rules, keys: newKeyring(c.HTTP.APIKeys, log)}
	if c.HTTP.Issuer != "" {
		a.issuer = newIssuer(c.HTTP.Issuer, c.HTTP.Audience, log)
	}
	current, err := rules()
	if err != nil {
		return nil, err
	}
	if err := Check(c, current); err != nil {
		return nil, err
	}
	if keys, _ := a.keys.Get(); a.issuer == nil && len(keys) == 0 && c.HTTP.AnonymousRole == "" {
		return nil, c.File.At("http").Errorf("there is no way to tell who is calling over HTTP; " +
			"set issuer or anonymous_role under [http], or make an API key with cairn key add")
	}
	return a, nil
}

// Check reports what is wrong with the file of API keys, and the roles under [http] that the rules lack.
func Check(c *config.Config, rules *access.Rules) error {
	var problems problem.List
	_, err := ReadKeys(c.HTTP.APIKeys)
	problems.Add(problem.Place{}, err)
	if c.HTTP.AnonymousRole != "" {
		_, err := rules.Grant(anonymous(&c.HTTP))
		problems.Add(c.File.At("http", "anonymous_role"), err)
	}
	checkRoles := func(key string, roles []string) {
		for _, role := range roles {
			if !slices.Contains(rules.Roles(), role) {
				problems.Addf(c.File.At("http", key), "%s has no role %q; %s", access.FileName, role, problem.Suggest(role, rules.Roles()))
			}
		}
	}
	checkRoles("role_map", slices.Sorted(maps.Values(c.HTTP.RoleMap)))
	checkRoles("role_precedence", c.HTTP.RolePrecedence)
	return problems.Err()
}

func anonymous(settings *config.HTTP) access.Principal {
	return access.Principal{Role: settings.AnonymousRole, Anonymous: true}
}

// Identify returns the principal behind a request's Authorization headers. With a refusal, it
// returns as much of the principal as was established, for the audit log.
func (a *Authenticator) Identify(ctx context.Context, authorization []string) (access.Principal, *Refusal) {
	who, refusal := a.verify(ctx, authorization)
	if refusal != nil {
		return who.Principal, refusal
	}
	rules, err := a.rules()
	if err != nil {
		return who.Principal, unavailable("the access rules cannot be loaded; calls are refused until " + access.FileName + " is mended")
	}
	return who.resolve(rules, &a.settings)
}

// verify checks the credential, if there is one. A bad one is never taken for none.
func (a *Authenticator) verify(ctx context.Context, authorization []string) (identity, *Refusal) {
	var scheme, credential string
	if len(authorization) == 1 {
		scheme, credential, _ = strings.Cut(authorization[0], " ")
		credential = strings.TrimSpace(credential)
	}
	switch {
	case len(authorization) == 0 && a.settings.AnonymousRole != "":
		return identity{Principal: anonymous(&a.settings)}, nil
	case !strings.EqualFold(scheme, "Bearer"):
		return identity{}, &Refusal{Status: http.StatusUnauthorized, Reason: "there is no token; send one header Authorization: Bearer TOKEN"}
	case a.issuer == nil || strings.HasPrefix(credential, keyPrefix):
		return a.keys.verify(credential)
	}
	claims, refusal := a.issuer.verify(ctx, credential)
	if refusal != nil {
		return identity{}, refusal
	}
	return claims.identity(&a.settings)
}

// Ready reports whether callers can be identified just now.
func (a *Authenticator) Ready(ctx context.Context) bool {
	if _, err := a.rules(); err != nil {
		return false
	}
	return a.issuer == nil || a.issuer.current(ctx) != nil
}
