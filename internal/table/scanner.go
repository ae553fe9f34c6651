package table

import (
	"cmp"
	"errors"
	"io"
	"strings"
	"unicode/utf8"
)

const (
	blockSize      = 256 << 10
	maxRecordBytes = 2 << 20
)

// scanText visits the records of a CSV file. Unlike encoding/csv it takes every kind of line end,
// allows a quote inside a cell without allowing one that never closes, and allocates nothing per record.
func (f *file) scanText(visit func(Row) error) error {
	source, closer, err := f.decoded()
	if err != nil {
		return err
	}
	defer closer.Close()
	s := &scanner{file: f, line: 1}
	for b := range s.special {
		s.special[b] = b < ' ' || b >= utf8.RuneSelf || b == '"' || b == int(f.separator)
	}
	block := make([]byte, blockSize)
	for !s.atEnd {
		n, err := io.ReadFull(source, block)
		s.atEnd = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !s.atEnd {
			return f.unreadable(err)
		}
		s.text += string(block[:n])
		for s.text != "" {
			record, err := s.record()
			if errors.Is(err, errShort) {
				break
			} else if err != nil {
				return err
			}
			if err := visit(record); err != nil {
				return err
			}
		}
		if len(s.text) > maxRecordBytes {
			return f.at(s.line).Errorf("starts a row longer than the limit of %d MB; close its quote, or shorten it",
				maxRecordBytes>>20)
		}
	}
	return nil
}

var errShort = errors.New("the record goes on in the next block")

// scanner cuts records off the front of text.
type scanner struct {
	file  *file
	text  string
	atEnd bool
	line  int
	cells []string
	// special marks the bytes that end a cell or need a second look.
	special [256]bool
	// needsRewrite is the record's. It counts once the record is whole, since a block may end inside a cell.
	needsRewrite bool
	// lineEnd is the first kind met.
	lineEnd string
}

func (s *scanner) record() (Row, error) {
	f, text := s.file, s.text
	s.cells, s.needsRewrite = s.cells[:0], false
	end, simple := 0, true
	for {
		start := end
		for end < len(text) && !s.special[text[end]] {
			end++
		}
		cell := text[start:end]
		if !s.endsCell(end) || cell != "" && (cell[0] == ' ' || cell[len(cell)-1] == ' ') {
			var err error
			if cell, end, err = s.cell(start); err != nil {
				return Row{}, err
			}
			simple = false
		}
		s.cells = append(s.cells, cell)
		if len(s.cells) > maxColumns {
			return Row{}, f.at(s.line).Errorf("has more than the limit of %d columns; remove some", maxColumns)
		}
		if end == len(text) || text[end] != f.separator {
			break
		}
		end++
	}
	if end+1 >= len(text) && !s.atEnd {
		return Row{}, errShort
	}
	record := Row{s.line, s.cells}
	if !simple {
		if err := f.checkText(text[:end], s.line); err != nil {
			return Row{}, err
		}
		s.line += lineEnds(text[:end])
		s.needsRewrite = s.needsRewrite || text[:end] == `""` // a blank line to us, and a short row to DuckDB
	}
	lineEnd := text[end:min(end+1, len(text))]
	if strings.HasPrefix(text[end:], "\r\n") {
		lineEnd = "\r\n"
	}
	s.lineEnd = cmp.Or(s.lineEnd, lineEnd)
	f.unended = lineEnd == ""
	f.needsRewrite = f.needsRewrite || s.needsRewrite || lineEnd == "\r" || lineEnd != s.lineEnd && lineEnd != ""
	s.text, s.line = text[end+len(lineEnd):], s.line+1
	return record, nil
}

func (s *scanner) endsCell(i int) bool {
	return i == len(s.text) || s.text[i] == s.file.separator || s.text[i] == '\n' || s.text[i] == '\r'
}

// cell reads a cell that has quotes, padding or more than ASCII, and returns where it ends.
func (s *scanner) cell(start int) (cell string, end int, err error) {
	text := s.text
	if opening := s.afterSpaces(start); opening < len(text) && text[opening] == '"' {
		closing := closingQuote(text, opening)
		if closing < 0 && !s.atEnd {
			return "", 0, errShort
		}
		end = s.afterSpaces(closing + 1)
		switch {
		case closing >= 0 && s.endsCell(end):
			cell = strings.ReplaceAll(text[opening+1:closing], `""`, `"`)
			return s.tidied(cell, opening == start && end == closing+1), end, nil
		case closing < 0 || strings.ContainsAny(text[opening:closing], "\r\n"):
			return "", 0, s.file.at(s.line + lineEnds(text[:opening])).Errorf(`has a quote that is never closed; ` +
				`close it, and write a quote inside a quoted cell as ""`)
		}
	}
	end = start
	for !s.endsCell(end) {
		end++
	}
	cell = text[start:end]
	return s.tidied(cell, !strings.Contains(cell, `"`)), end, nil
}

func (s *scanner) tidied(cell string, regular bool) string {
	tidied := tidy(strings.ReplaceAll(cell, "\r\n", "\n"))
	s.needsRewrite = s.needsRewrite || !regular || tidied != cell
	return tidied
}

func (s *scanner) afterSpaces(i int) int { return len(s.text) - len(strings.TrimLeft(s.text[i:], " ")) }

// closingQuote finds the first quote after the opening one that is not doubled, or returns -1.
func closingQuote(text string, opening int) int {
	for i := opening + 1; ; i += 2 {
		ahead := strings.IndexByte(text[i:], '"')
		if ahead < 0 {
			return -1
		}
		i += ahead
		if !strings.HasPrefix(text[i:], `""`) {
			return i
		}
	}
}
