package products

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"

	"cairn/internal/config"
	"cairn/internal/frugal"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/table"
)

// maxProblems bounds a report, since one wrong column is wrong on every line.
const maxProblems = 50

// maxPrice is far above any real price, and within what floating point compares exactly.
const maxPrice = 1e15

// Read reads the project's product file, with the prices that hold at a time. Every bad row is a problem.
func Read(ctx context.Context, c *config.Config, now time.Time) (*File, error) {
	var size int64
	if info, err := os.Stat(c.Catalog.Products); err == nil { // reading it reports one that is not there
		size = info.Size()
	}
	defer frugal.Begin(size)()
	r, err := newReader(ctx, c)
	if err != nil {
		return nil, err
	}
	r.now, r.file.Bytes = now, size
	if read := r.format(); read != nil {
		read()
	} else {
		r.readNative()
	}
	r.addLinks()
	if r.problems == nil {
		r.checkCurrencies()
		r.checkDecimalMarks()
	}
	for i, header := range r.sheet.Header {
		if !r.used[i] && header != "" {
			r.file.Unserved = append(r.file.Unserved, plaintext.Value(header))
		}
	}
	slices.SortStableFunc(r.problems, func(a, b problem.Problem) int { return a.Place.Line - b.Place.Line })
	if more := len(r.problems) - maxProblems; more > 0 {
		r.problems = r.problems[:maxProblems]
		r.problems.Addf(problem.Place{File: c.Catalog.Products},
			"has %d more problems; mend those above, and check again", more)
	}
	return r.file, r.problems.Err()
}

func newReader(ctx context.Context, c *config.Config) (r *reader, err error) {
	r = &reader{config: c, file: &File{DecimalMark: c.Catalog.DecimalMark},
		targets: &targets{numbers: map[target]int{}}}
	if isFeed(c.Catalog.Products) {
		r.sheet, err = readFeed(c.Catalog.Products)
	} else {
		r.sheet, err = table.Read(ctx, c.Catalog.Products, table.Options{Reading: c.Catalog.Reading})
	}
	if err != nil {
		return nil, err
	}
	r.headers, r.used = lowered(r.sheet.Header), make([]bool, len(r.sheet.Header))
	return r, nil
}

func isFeed(path string) bool { return strings.EqualFold(filepath.Ext(path), ".xml") }

// format returns the reader of the shop's export that the header shows, or nil for any other table.
func (r *reader) format() (read func()) {
	switch {
	case r.isShopify():
		return r.readShopify
	case r.isWooCommerce():
		return r.readWooCommerce
	case r.config != nil && r.config.Catalog.Columns[SKU] != "": // the seller has said how to read it
		return nil
	case r.isMagento():
		return r.readMagento
	case r.isMerchant():
		return r.readMerchant
	}
	return nil
}

func (r *reader) isShopify() bool {
	return r.has("url handle") || r.has("handle") &&
		r.has("variant sku", "variant price", "option1 name", "body (html)")
}

func (r *reader) isWooCommerce() bool {
	return r.has("regular price", "visibility in catalog", "in stock?") && r.has("name") &&
		r.has("published", "type", "id")
}

func lowered(header []string) (headers []string) {
	for _, text := range header {
		headers = append(headers, headerKey(text))
	}
	return headers
}

// headerKey is the same for headers that differ in case, spacing or the width of their characters.
func headerKey(text string) string { return strings.ToLower(plaintext.Line(width.Fold.String(text))) }

// reader hands out a sheet's columns. One that no importer asks for is never served.
type reader struct {
	config *config.Config
	sheet  *table.Sheet
	now    time.Time
	// headers holds the headerKey of each column.
	headers []string
	used    []bool
	// prices lists the columns that were read as prices.
	prices   []int
	file     *File
	targets  *targets
	problems problem.List
}

// newRow copies its texts, so that the sheet's memory can be given back.
func (r *reader) newRow(sku, handle string) *Row {
	return &Row{SKU: strings.Clone(sku), Handle: strings.Clone(handle), Cells: Cells{targets: r.targets}}
}

// column gives a column's text for each row of the sheet.
type column func(row int) string

func blank(int) string { return "" }

func (r *reader) at(row int) problem.Place {
	return problem.Place{File: r.config.Catalog.Products, Line: r.sheet.Rows[row].Line}
}

func (r *reader) atHeader() problem.Place {
	return problem.Place{File: r.config.Catalog.Products, Line: r.sheet.HeaderLine}
}

func (r *reader) has(headers ...string) bool {
	return slices.ContainsFunc(headers, func(header string) bool { return r.find(header) >= 0 })
}

// find returns the index of a header, in which a space may stand for an underscore, or -1.
func (r *reader) find(header string) int {
	if i := slices.Index(r.headers, header); i >= 0 {
		return i
	}
	return slices.Index(r.headers, strings.ReplaceAll(header, "_", " "))
}

// take returns the index of the first of the headers that the sheet has, or -1.
func (r *reader) take(headers ...string) int {
	for _, header := range headers {
		if i := r.find(header); i >= 0 {
			if slices.Contains(r.headers[i+1:], r.headers[i]) {
				r.problems.Addf(r.atHeader(), "has two columns named %q; remove or rename one",
					plaintext.Value(r.sheet.Header[i]))
			}
			r.used[i] = true
			return i
		}
	}
	return -1
}

func (r *reader) text(index int) column {
	if index < 0 {
		return blank
	}
	return func(row int) string { return strings.TrimSpace(plaintext.Clean(r.sheet.Rows[row].Cells[index])) }
}

// exported reads a column of a shop's export, where an apostrophe guards a cell from spreadsheets.
func (r *reader) exported(headers ...string) column {
	text := r.text(r.take(headers...))
	return func(row int) string { return strings.TrimPrefix(text(row), "'") }
}

func (r *reader) price(index int) column {
	if index < 0 {
		return blank
	}
	if isFeed(r.config.Catalog.Products) {
		return func(row int) string {
			price, _ := r.feedPrice(row, r.text(index)(row))
			return price
		}
	}
	numbers, err := r.sheet.Numbers(index)
	if err != nil {
		r.problems.Add(r.atHeader(), err)
		return blank
	}
	r.prices = append(r.prices, index)
	for row, number := range numbers {
		if value, err := number.Float64(); number != "" && (err != nil || value < 0 || value > maxPrice) {
			r.problems.Addf(r.at(row), "%s in %s is no price; write one from 0 up, or leave the cell empty",
				plaintext.Cut(string(number), 30), r.sheet.Header[index])
		}
	}
	return func(row int) string { return string(numbers[row]) }
}

// coded reads a column of ids or of 1 and 0, which other programs save again as 1.0 or TRUE.
func (r *reader) coded(header string) column {
	text := r.exported(header)
	return func(row int) string {
		if strings.EqualFold(text(row), "true") {
			return "1"
		}
		return strings.TrimSuffix(text(row), ".0")
	}
}

// flag reads a column as "true" and "false".
func (r *reader) flag(index int, parse func(string) (value, ok bool)) column {
	text := r.text(index)
	return func(row int) string {
		value, ok := parse(text(row))
		if ok {
			return strconv.FormatBool(value)
		}
		if !isMissing(text(row)) {
			r.problems.Addf(r.at(row), "%q in %s is not true or false; write one of those, yes or no, or 1 or 0",
				plaintext.Cut(text(row), 60), r.sheet.Header[index])
		}
		return ""
	}
}
