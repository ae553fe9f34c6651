package config

import (
	"net/url"

	"cairn/internal/problem"
)

// Catalog says where the products are, and how to read them.
type Catalog struct {
	Products string `toml:"products"`
	// QuoteURL is the seller's own page for approving a request for a quote.
	QuoteURL string `toml:"quote_url"`
	// Currency is that of products whose row names none.
	Currency string `toml:"currency"`
	// Columns maps a native column's name to the file's header for it. An empty header leaves it out.
	Columns map[string]string `toml:"columns"`
	Reading
}

// HasCatalog reports whether the project serves the catalog tools.
func (c *Config) HasCatalog() bool { return c.Catalog.Products != "" }

func (c *Config) validateCatalog(problems *problem.List) {
	c.locate(&c.Catalog.Products, problems, "catalog", "products")
	c.validateReading(&c.Catalog.Reading, problems, "catalog")
	if c.Catalog.QuoteURL == "" {
		return
	}
	if page, err := url.Parse(c.Catalog.QuoteURL); err != nil || page.Host == "" || page.User != nil || page.Scheme != "https" && page.Scheme != "http" {
		problems.Addf(c.File.At("catalog", "quote_url"), `quote_url is not a page that a buyer can open; give an address with no password in it, as in "https://shop.example.com/quote"`)
	}
}
