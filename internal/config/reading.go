package config

import (
	"golang.org/x/text/encoding/htmlindex"

	"cairn/internal/problem"
)

// Reading settles what a table file leaves ambiguous. [warehouse] and [catalog] both take these keys.
type Reading struct {
	// Encoding is that of text files with no byte order mark; empty means UTF-8.
	Encoding string `toml:"encoding"`
}

func (c *Config) settleReading(r *Reading, problems *problem.List, section string) {
	if _, err := htmlindex.Get(r.Encoding); err != nil && r.Encoding != "" {
		problems.Addf(c.File.At(section, "encoding"), `unknown encoding %q; use a name such as "utf-8" or "windows-1252"`, r.Encoding)
	}
}
