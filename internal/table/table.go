// Package table reads table files as people save them. It infers a file's separator, header and column types
// from every row, and refuses what is ambiguous with the setting that resolves it.
//
// A record is a line of a file, or a row of a sheet. The header is the record that names the columns, and the rows
// are the records below it that hold data. A convention is one of two ways to read a value: the decimal mark of a
// number, or the order of day and month. A stray is a cell that does not fit the type of its column.
// A total is a row that sums other rows, and every other row is a fact.
//
// A declared table has a section in cairn.toml, which may join several files and change their shape. A Loader
// applies such a section, and suggests one to cairn init.
package table

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"cairn/internal/config"
	"cairn/internal/problem"
)

// Options say how to read a file.
type Options struct {
	Reading config.Reading
	// TempDir is where Load writes a tidy copy of an untidy file; empty means the system's folder.
	TempDir string
	// OnQuestion, if it is set, hears of each refusal that a setting would resolve.
	OnQuestion func(Question)
	// BadCells, if set, has the cells that do not fit their column set aside.
	BadCells *BadCells
	// Workbooks, if it is not nil, keeps each workbook that is read, for the next call with the same settings.
	Workbooks Workbooks
}

// Workbooks holds the sheets that were read, by the path of their file.
type Workbooks map[string][]*worksheet

const (
	// maxColumns is the limit of Excel too.
	maxColumns = 16384
	// These bound a table that is held in memory: its cells, empty ones included, and its text.
	maxCells     = 30_000_000
	maxTextBytes = 512 << 20
)

// Supported reports whether Load reads this kind of file. Hidden files and Excel's lock files are no tables.
func Supported(path string) bool {
	return slices.Contains([]string{".parquet", ".csv", ".tsv", ".xlsx"}, extension(path)) &&
		!isHidden(filepath.Base(path))
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") }

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// file is a table file of any format, as records of text.
type file struct {
	// filters say which cells are set aside, and badColumn names the column that marks them.
	filters   []*cellFilter
	badColumn string

	// sheet is empty unless the file is a workbook.
	path, sheet string
	reading     config.Reading
	declared    config.Table
	onQuestion  func(Question)
	workbooks   Workbooks
	header      Row
	shape       shape
	// totals are known once the rows have been read.
	totals []Total
	// scan visits the records in order. A record's Cells are good until the visit returns.
	scan func(visit func(Row) error) error
	// separator is that of a text file.
	separator byte
	// framed is true where titles, totals and notes may surround the rows.
	framed bool
	// decimalPoint holds the columns in which the format itself, not a person, wrote a decimal point.
	decimalPoint map[int]bool
	// needsRewrite is set by a scan that meets anything which DuckDB would read another way.
	needsRewrite bool
	// unended is set by a scan whose last line has no line end.
	unended bool
}

func open(ctx context.Context, path string, o Options) (*file, error) {
	f := newFile(path, o, config.Table{})
	return f, f.open(ctx)
}

func newFile(path string, o Options, declared config.Table) *file {
	return &file{
		path: path, reading: o.Reading, declared: declared, onQuestion: o.OnQuestion, workbooks: o.Workbooks,
		decimalPoint: map[int]bool{},
	}
}

// open finds the file's header.
func (f *file) open(ctx context.Context) error {
	switch extension(f.path) {
	case ".csv", ".tsv", ".txt":
		return f.openText()
	case ".xlsx":
		return f.openWorkbook(ctx)
	case ".json", ".jsonl", ".ndjson":
		return cmp.Or(f.openJSON(), f.prepareShape())
	case ".parquet":
		return cmp.Or(f.openParquet(ctx), f.prepareShape())
	}
	return f.at(0).Errorf("is not a kind of table that Cairn reads; save it as .csv, .tsv, .xlsx or .parquet")
}

// at names the sheet too, where a declaration chose it.
func (f *file) at(line int) problem.Place {
	if f.sheet != "" && f.declared.Sheets != nil {
		return problem.Place{File: f.path + "[" + f.sheet + "]", Line: line}
	}
	return problem.Place{File: f.path, Line: line}
}

func (f *file) unreadable(err error) error {
	return f.at(0).Errorf("cannot be read: %v; check its path and permissions", cmp.Or(errors.Unwrap(err), err))
}

// checkSize refuses a table that is too large to hold in memory.
func (f *file) checkSize(cells, text int) error {
	switch {
	case cells > maxCells:
		return f.at(0).Errorf("has more than the limit of %d million cells, empty ones included; "+
			"remove the rows and columns that are not needed", maxCells/1_000_000)
	case text > maxTextBytes:
		return f.at(0).Errorf("holds more than the limit of %d MB of text; remove the rows and columns that are not needed",
			maxTextBytes>>20)
	}
	return nil
}

// hold makes rows in memory the file's records.
func (f *file) hold(rows []Row) {
	f.needsRewrite = true
	f.scan = func(visit func(Row) error) error {
		for _, row := range rows {
			if err := visit(row); err != nil {
				return err
			}
		}
		return nil
	}
}

// tidy removes the padding around a cell, and composes its accents, so that equal text compares equal.
func tidy(cell string) string {
	return norm.NFC.String(strings.TrimFunc(cell, func(r rune) bool {
		return r == 0 || r == '\ufeff' || unicode.IsSpace(r)
	}))
}
