package table

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"sync"

	"cairn/internal/problem"
)

// Sheet is a table as text. Every row has a cell for each header; all are trimmed, and otherwise as written.
type Sheet struct {
	Header     []string
	HeaderLine int
	Rows       []Row

	file *file
	// columns has seen every cell.
	columns func() ([]*column, conventions)
}

// Read reads a CSV, TSV, xlsx, Parquet or JSON file into memory. JSON is an array of objects, or one on each line.
// There and in Parquet a list's items are joined by "|"; in JSON a nested key is named as in "specs.Weight".
func Read(ctx context.Context, path string, o Options) (*Sheet, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxTextBytes { // open reports a file that is not there
		return nil, problem.Place{File: path}.Errorf("is larger than the limit of %d MB; "+
			"remove the rows and columns that are not needed", maxTextBytes>>20)
	}
	f, err := open(ctx, path, o)
	if err != nil {
		return nil, err
	}
	s := &Sheet{Header: f.header.Cells, HeaderLine: f.header.Line, file: f}
	err = f.withFacts(ctx, func(each func(func(Row) error) error) error {
		s.Rows = nil
		return each(func(row Row) error {
			s.Rows = append(s.Rows, Row{row.Line, slices.Clone(row.Cells[:row.extent()])})
			return f.checkSize(len(s.Rows)*len(s.Header), 0)
		})
	})
	if err != nil {
		return nil, err
	}
	for i := range s.Rows { // only now, so that a wide and empty table is refused before it takes its room
		s.Rows[i].pad(len(s.Header))
	}
	f.hold(s.Rows) // in place of any other copy
	s.columns = sync.OnceValues(func() ([]*column, conventions) {
		columns, _, _ := f.profileColumns(f.scan) // rows in memory cannot fail
		return columns, conventionsOf(columns)
	})
	return s, nil
}

// maxProblems bounds the cells that one column complains of.
const maxProblems = 10

// Numbers reads a column as exact numbers, one for each row, by the column's own convention: 4,20 and
// $1,800.00 are 4.20 and 1800.00. A missing value is "". Any other text, or an ambiguous column, is a problem.
func (s *Sheet) Numbers(index int) ([]json.Number, error) {
	columns, shown := s.columns()
	c := columns[index]
	mark, err := s.file.decimalMark(c, shown)
	if err != nil {
		return nil, err
	}
	return convert(s, index, "a number; write one such as 12.50, or leave the cell empty",
		func(text string) (json.Number, bool) {
			n, ok := parseNumber(text, mark)
			return json.Number(n.String()), ok
		})
}

// CheckMark refuses a column of numbers that would be read another way, or not at all, from the public rows alone.
func (s *Sheet) CheckMark(index int, isPublic func(row int) bool) error {
	columns, shown := s.columns()
	c := columns[index]
	mark, err := s.file.decimalMark(c, shown)
	if err != nil || !c.numbers.ambiguous.found() {
		return err
	}
	witnesses, _, _ := s.file.profileColumns(func(visit func(Row) error) error {
		for i, row := range s.Rows {
			if isPublic(i) {
				_ = visit(row) // this visit cannot fail
			}
		}
		return nil
	})
	witnesses[index].numbers.ambiguous = c.numbers.ambiguous
	if proved, err := s.file.decimalMark(witnesses[index], conventionsOf(witnesses)); err != nil || proved != mark {
		return s.file.at(c.numbers.ambiguous.line).Errorf("%s in %s is ambiguous, and only rows that are not public settle it;%s",
			c.numbers.ambiguous, c.name, Choice{"", "decimal_mark", ".,"[mark : mark+1]})
	}
	return nil
}

// Booleans reads a column of true and false, yes and no, or 1 and 0, one for each row. A missing value is nil.
func (s *Sheet) Booleans(index int) ([]*bool, error) {
	return convert(s, index, "true or false; write one of those, yes or no, or 1 or 0", func(text string) (*bool, bool) {
		switch strings.ToLower(text) {
		case "true", "t", "yes", "y", "1", "1.0", "wahr", "ja", "vrai", "oui":
			return new(true), true
		case "false", "f", "no", "n", "0", "0.0", "falsch", "nein", "faux", "non":
			return new(false), true
		}
		return nil, false
	})
}

func convert[T any](s *Sheet, index int, want string, parse func(string) (T, bool)) ([]T, error) {
	values := make([]T, len(s.Rows))
	var problems problem.List
	for i, row := range s.Rows {
		cell := sample{row.Line, row.Cells[index]}
		if value, ok := parse(cell.text); ok {
			values[i] = value
		} else if !isMissing(cell.text) {
			problems.Addf(s.file.at(row.Line), "%s in %s is not %s", cell, s.Header[index], want)
			if len(problems) == maxProblems {
				break
			}
		}
	}
	return values, problems.Err()
}

// Header reads a file's column names, and of a text or Parquet file no more.
func Header(ctx context.Context, path string, o Options) ([]string, error) {
	f, err := open(ctx, path, o)
	if err != nil {
		return nil, err
	}
	return f.header.Cells, nil
}

// Numbers reads texts that are not a whole column by the decimal mark that they prove, or else by
// the one that is set. A text that is no number gives "", and so do all when the mark is in doubt.
func Numbers(texts []string, decimalMark string) []json.Number {
	var e evidence
	for _, text := range texts {
		if !isDigits(text) {
			weigh(&e, sample{text: text}, parseNumber, func(number, convention) {})
		}
	}
	numbers := make([]json.Number, len(texts))
	mark, sure := e.choose([2]bool{decimalMark == ".", decimalMark == ","}, [2]bool{})
	if !sure || e.only[point].found() && e.only[comma].found() {
		return numbers
	}
	for i, text := range texts {
		if n, ok := parseNumber(text, mark); ok {
			numbers[i] = json.Number(n.String())
		}
	}
	return numbers
}
