package products

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"

	"cairn/internal/config"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/table"
)

// mostProblems bounds a report, since one wrong column is wrong on every line.
const mostProblems = 50

// Read reads the project's product file, with the prices that hold at a time. Every bad row is a problem.
func Read(ctx context.Context, c *config.Config, now time.Time) (*File, error) {
	sheet, err := table.Read(ctx, c.Catalog.Products, table.Options{Reading: c.Catalog.Reading})
	if err != nil {
		return nil, err
	}
	r := &reader{config: c, sheet: sheet, now: now, used: make([]bool, len(sheet.Header)), file: &File{DecimalMark: c.Catalog.DecimalMark}}
	r.headers = lowered(sheet.Header)
	switch {
	case r.isShopify():
		r.readShopify()
	case r.isWooCommerce():
		r.readWooCommerce()
	default:
		r.readNative()
	}
	if r.problems == nil {
		r.checkCurrencies()
		r.checkDecimalMarks()
	}
	for i, header := range sheet.Header {
		if !r.used[i] && header != "" {
			r.file.Unserved = append(r.file.Unserved, plaintext.Value(header))
		}
	}
	slices.SortStableFunc(r.problems, func(a, b problem.Problem) int { return a.Place.Line - b.Place.Line })
	if more := len(r.problems) - mostProblems; more > 0 {
		r.problems = r.problems[:mostProblems]
		r.problems.Addf(problem.Place{File: c.Catalog.Products}, "has %d more problems; mend those above, and check again", more)
	}
	return r.file, r.problems.Err()
}

// IsExport reports whether a header is that of a Shopify or WooCommerce export.
func IsExport(header []string) bool {
	r := &reader{headers: lowered(header)}
	return r.isShopify() || r.isWooCommerce()
}

func (r *reader) isShopify() bool {
	return r.has("url handle") || r.has("handle") && r.has("variant sku", "variant price", "option1 name", "body (html)")
}

func (r *reader) isWooCommerce() bool {
	return r.has("regular price", "visibility in catalog", "in stock?") && r.has("name") && r.has("published", "type", "id")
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
	problems problem.List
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
	return slices.ContainsFunc(headers, func(header string) bool { return slices.Contains(r.headers, header) })
}

// take returns the index of the first of the headers that the sheet has, or -1.
func (r *reader) take(headers ...string) int {
	for _, header := range headers {
		if i := slices.Index(r.headers, header); i >= 0 {
			if slices.Contains(r.headers[i+1:], header) {
				r.problems.Addf(r.atHeader(), "has two columns named %q; remove or rename one", plaintext.Value(r.sheet.Header[i]))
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
	numbers, err := r.sheet.Numbers(index)
	if err != nil {
		r.problems.Add(r.atHeader(), err)
		return blank
	}
	r.prices = append(r.prices, index)
	for row, number := range numbers {
		if value, err := number.Float64(); number != "" && (err != nil || value < 0 || value > 1e15) {
			r.problems.Addf(r.at(row), "%s in %s is no price; write one from 0 up, or leave the cell empty", plaintext.Cut(string(number), 30), r.sheet.Header[index])
		}
	}
	return func(row int) string { return string(numbers[row]) }
}

func (r *reader) flag(index int) column {
	flags, err := r.sheet.Booleans(index)
	r.problems.Add(r.atHeader(), err)
	return func(row int) string {
		if flags[row] == nil {
			return ""
		}
		return strconv.FormatBool(*flags[row])
	}
}
