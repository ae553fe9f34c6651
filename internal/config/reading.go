package config

import (
	"cmp"
	"slices"

	"golang.org/x/text/encoding/htmlindex"

	"cairn/internal/problem"
)

// Reading settles what a table file leaves ambiguous. [warehouse] and [catalog] both take these
// keys, and cairn init has a flag for each.
type Reading struct {
	// Encoding is that of text files with no byte order mark; empty means UTF-8.
	Encoding string `toml:"encoding,omitempty"`
	// DateOrder is "dmy", "mdy" or "ymd", for columns whose own dates do not tell.
	DateOrder string `toml:"date_order,omitempty"`
	// DecimalMark is "." or ",", for columns whose own numbers do not tell.
	DecimalMark string `toml:"decimal_mark,omitempty"`
	// TextColumns are kept as written, whatever they look like.
	TextColumns []string `toml:"text_columns,omitempty"`
	// Sheet is the one to read of a workbook that holds several tables.
	Sheet string `toml:"sheet,omitempty"`
	// SkipRows and KeepRows say that a row with such a cell is a total, or is none, whatever its numbers are.
	SkipRows []string `toml:"skip_rows,omitempty"`
	KeepRows []string `toml:"keep_rows,omitempty"`
}

// With returns the settings as a table's own change them.
func (r Reading) With(own Reading) Reading {
	return Reading{
		Encoding: cmp.Or(own.Encoding, r.Encoding), Sheet: cmp.Or(own.Sheet, r.Sheet),
		DateOrder: cmp.Or(own.DateOrder, r.DateOrder), DecimalMark: cmp.Or(own.DecimalMark, r.DecimalMark),
		TextColumns: slices.Concat(r.TextColumns, own.TextColumns),
		SkipRows:    slices.Concat(r.SkipRows, own.SkipRows), KeepRows: slices.Concat(r.KeepRows, own.KeepRows),
	}
}

// Check reports the settings that have no meaning, each at the place that at gives for its key.
func (r Reading) Check(at func(key string) problem.Place) error {
	var problems problem.List
	if _, err := htmlindex.Get(r.Encoding); err != nil && r.Encoding != "" {
		problems.Addf(at("encoding"), `unknown encoding %q; use its standard name, as docs/files.md lists them`, r.Encoding)
	}
	if !slices.Contains([]string{"", "dmy", "mdy", "ymd"}, r.DateOrder) {
		problems.Addf(at("date_order"), `unknown date order %q; use "dmy" (31/01/2026), "mdy" (01/31/2026) or "ymd" (26/01/31)`, r.DateOrder)
	}
	if !slices.Contains([]string{"", ".", ","}, r.DecimalMark) {
		problems.Addf(at("decimal_mark"), `unknown decimal mark %q; use "." (1,234.50) or "," (1.234,50)`, r.DecimalMark)
	}
	return problems.Err()
}

func (c *Config) validateReading(r *Reading, problems *problem.List, section string) {
	problems.Add(c.File.At(section), r.Check(func(key string) problem.Place { return c.File.At(section, key) }))
}
