package config

import (
	"cmp"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"

	"cairn/internal/problem"
)

// DefaultAPIKeys is the file of API keys in a project that names no other.
const DefaultAPIKeys = "api-keys.toml"

// HTTP says how the project is reached over HTTP, and how its callers are identified.
type HTTP struct {
	// URL is this resource as its callers know it.
	URL string `toml:"url"`

	// Issuer is the authorization server whose tokens are accepted, if they are for Audience and hold all Scopes.
	Issuer   string   `toml:"issuer"`
	Audience string   `toml:"audience"`
	Scopes   []string `toml:"scopes"`
	// A claim is named in full, or by a path with dots. UserClaim may be empty: the email, or else the subject.
	UserClaim       string            `toml:"user_claim"`
	RoleClaim       string            `toml:"role_claim"`
	AttributeClaims map[string]string `toml:"attribute_claims"`
	// EmailsVerified declares that the issuer verifies every address, so that tokens need not say so.
	EmailsVerified bool `toml:"emails_verified"`
	// RoleMap turns values of the role claim into roles. With it, no other value names one.
	RoleMap map[string]string `toml:"role_map"`
	// RolePrecedence picks among a token's roles: the first listed wins.
	RolePrecedence []string `toml:"role_precedence"`

	// APIKeys is the file that cairn key writes. It need not exist.
	APIKeys string `toml:"api_keys"`
	// AnonymousRole is that of a request with no credentials.
	AnonymousRole string `toml:"anonymous_role"`

	AllowedOrigins []string `toml:"allowed_origins"`
	AllowedHosts   []string `toml:"allowed_hosts"`
	// TrustedProxies are the networks whose X-Forwarded-For is believed.
	TrustedProxies []string `toml:"trusted_proxies"`
	TLSCert        string   `toml:"tls_cert"`
	TLSKey         string   `toml:"tls_key"`
}

// IsLoopback reports whether a host name or address can only be this machine.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || address.IsLoopback()
}

// IsProtected reports whether nobody on the way can alter what comes from an address.
func IsProtected(address string) bool {
	u := webAddress(address)
	return u != nil && (u.Scheme == "https" || IsLoopback(u.Hostname()))
}

// webAddress returns nil unless text is a full http or https address.
func webAddress(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.User != nil || u.Fragment != "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil
	}
	return u
}

func (c *Config) validateHTTP(problems *problem.List) {
	h := &c.HTTP
	complain := func(key, format string, args ...any) { problems.Addf(c.File.At("http", key), format, args...) }
	h.Audience = cmp.Or(h.Audience, h.URL)
	h.RoleClaim = cmp.Or(h.RoleClaim, "role")
	h.APIKeys = cmp.Or(h.APIKeys, DefaultAPIKeys)
	// These files may be on the server alone, so only serving looks for them.
	for _, path := range []*string{&h.APIKeys, &h.TLSCert, &h.TLSKey} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(c.Dir, *path)
		}
	}
	switch {
	case h.URL != "" && webAddress(h.URL) == nil:
		complain("url", `url is not an address; write it in full, as "https://cairn.example.com/mcp"`)
	case h.Issuer != "" && h.URL == "":
		complain("issuer", `tokens must be made out to this server; set url, as "https://cairn.example.com/mcp"`)
	}
	if h.Issuer != "" && !IsProtected(h.Issuer) {
		complain("issuer", `issuer must be an https address, or one on this machine; write it as in its tokens, as "https://login.example.com"`)
	}
	if (h.TLSCert == "") != (h.TLSKey == "") {
		complain("tls_cert", "tls_cert and tls_key go together; set both, or neither")
	}
	for _, scope := range h.Scopes {
		if scope == "" || strings.ContainsFunc(scope, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }) {
			complain("scopes", "%q is not a scope; list each by itself, with no spaces or quotes", scope)
		}
	}
	for _, origin := range h.AllowedOrigins {
		if u := webAddress(origin); u == nil || origin != u.Scheme+"://"+u.Host {
			complain("allowed_origins", `%q is not an origin; write a scheme and host with no path, as "https://app.example.com"`, origin)
		}
	}
	for _, host := range h.AllowedHosts {
		if u := webAddress("http://" + host); u == nil || u.Host != host || strings.Contains(host, "*") {
			complain("allowed_hosts", `%q is not a host; write one name, as "cairn.internal"`, host)
		}
	}
	for _, network := range h.TrustedProxies {
		if _, err := netip.ParsePrefix(network); err != nil {
			complain("trusted_proxies", `%q is not a network; write it as "10.0.0.0/8", or one address as "10.0.0.7/32"`, network)
		}
	}
}
