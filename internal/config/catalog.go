package config

import (
	"net/url"
	"slices"
	"strings"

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
	// PublishedWhen lists, for a status column, the values of the products that may be shown.
	PublishedWhen map[string][]string `toml:"published_when"`
	// Attributes names further attributes of a Magento export to serve as specs.
	Attributes []string `toml:"attributes"`
	// Synonyms lists groups of words or phrases that mean the same to a buyer.
	Synonyms [][]string `toml:"synonyms"`
	// URLPattern and ImagePattern give the links of products whose rows have none, as in "https://example.com/{sku}".
	URLPattern   string `toml:"url_pattern"`
	ImagePattern string `toml:"image_pattern"`
	Reading
}

// HasCatalog reports whether the project serves the catalog tools.
func (c *Config) HasCatalog() bool { return c.Catalog.Products != "" }

func (c *Config) validateCatalog(problems *problem.List) {
	c.locate(&c.Catalog.Products, problems, "catalog", "products")
	c.validateReading(&c.Catalog.Reading, problems, "catalog")
	for _, key := range [][2]string{{"url_pattern", c.Catalog.URLPattern}, {"image_pattern", c.Catalog.ImagePattern}} {
		start, _, _ := strings.Cut(key[1], "{") // the data may choose a path or a query, and never a host
		if page, err := url.Parse(start); key[1] != "" && (err != nil || !isWebPage(page) || page.Path+page.RawQuery == "") {
			problems.Addf(c.File.At("catalog", key[0]),
				`%s must start with a web address, as in "https://shop.example.com/products/{sku}"`, key[0])
		}
	}
	if slices.ContainsFunc(c.Catalog.Synonyms, func(group []string) bool { return len(group) < 2 }) {
		problems.Addf(c.File.At("catalog", "synonyms"), `each list of synonyms needs two or more, as in [["sofa", "couch"]]`)
	}
	if c.Catalog.QuoteURL == "" {
		return
	}
	if page, err := url.Parse(c.Catalog.QuoteURL); err != nil || !isWebPage(page) {
		problems.Addf(c.File.At("catalog", "quote_url"), `quote_url is not a page that a buyer can open; give an address with no password in it, as in "https://shop.example.com/quote"`)
	}
}

func isWebPage(page *url.URL) bool {
	return page.Host != "" && page.User == nil && (page.Scheme == "https" || page.Scheme == "http")
}
