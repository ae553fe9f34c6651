package config

import "cairn/internal/problem"

// Catalog says where the products are.
type Catalog struct {
	Products string `toml:"products"`
	QuoteURL string `toml:"quote_url"`
	Reading
}

// HasCatalog reports whether the project serves the catalog tools.
func (c *Config) HasCatalog() bool { return c.Catalog.Products != "" }

func (c *Config) settleCatalog(problems *problem.List) {
	c.locate(&c.Catalog.Products, problems, "catalog", "products")
	c.settleReading(&c.Catalog.Reading, problems, "catalog")
}
