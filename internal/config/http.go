package config

import (
	"net/url"

	"cairn/internal/problem"
)

// HTTP says how callers are identified when the project is served over HTTP.
type HTTP struct {
	URL             string            `toml:"url"`
	Issuer          string            `toml:"issuer"`
	RoleClaim       string            `toml:"role_claim"`
	AttributeClaims map[string]string `toml:"attribute_claims"`
}

func (c *Config) settleHTTP(problems *problem.List) {
	if address, err := url.Parse(c.HTTP.URL); c.HTTP.URL != "" && (err != nil || address.Host == "") {
		problems.Addf(c.File.At("http", "url"), `url is not an address; write it in full, as "https://cairn.example.com/mcp"`)
	}
}
