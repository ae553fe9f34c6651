package table

import (
	"slices"
	"strings"
)

// block is a header and the rows below it. A file that holds several tables has a block for each.
type block struct {
	header Row
	rows   int
	// isValue marks the numbers and dates of the first row.
	isValue []bool
	// hasNumber is true if that row has a number.
	hasNumber bool
	// commented is true when a line that starts with # stands above.
	commented bool
}

func (b *block) isTable() bool { return b.rows > 1 || slices.Contains(b.isValue, true) }

// splitter finds where each block starts.
type splitter struct {
	blocks []block
	// apart is true after a blank line or a comment, and commented after a comment.
	apart, commented bool
}

func (s *splitter) add(record Row) {
	first, rest := record.first()
	isComment := strings.HasPrefix(first, "# ") || first == "#" && record.filled() == 1
	if first == "" || isComment || s.apart && (Row{Cells: rest}).filled() == 0 {
		s.apart, s.commented = true, s.commented || isComment
		return
	}
	if len(s.blocks) == 0 || s.apart && s.startsTable(record) {
		s.blocks = append(s.blocks, block{header: record.clone(), commented: s.commented})
	} else if b := &s.blocks[len(s.blocks)-1]; b.rows > 0 {
		b.rows++
	} else if record.filled() > 1 {
		b.rows, b.hasNumber = 1, slices.ContainsFunc(record.Cells, isNumber)
		for _, cell := range record.Cells {
			b.isValue = append(b.isValue, isValue(cell))
		}
	}
	s.apart, s.commented = false, false
}

// startsTable reports whether a record has names alone, and one of them where the rows above have a number or a date.
// The same header again goes on with the same table, as it does in files that were joined end to end.
func (s *splitter) startsTable(record Row) bool {
	b := &s.blocks[len(s.blocks)-1]
	if slices.ContainsFunc(record.Cells, isValue) {
		return false
	}
	if s.commented || b.rows == 0 || record.extent() > len(b.header.Cells) {
		return true
	}
	for i, cell := range record.Cells[:min(len(record.Cells), len(b.isValue))] {
		if b.isValue[i] && !isMissing(cell) && (i >= len(b.header.Cells) || !IsCode(b.header.Cells[i])) {
			return !slices.Equal(record.Cells, b.header.Cells)
		}
	}
	return false
}

// findParts returns the line of each table's header. Export details above the widest table are not a table.
func (f *file) findParts() ([]int, error) {
	s := splitter{apart: true}
	if err := f.scan(func(record Row) error { s.add(record); return nil }); err != nil {
		return nil, err
	}
	widest := 0
	for _, b := range s.blocks {
		widest = max(widest, b.header.extent())
	}
	var starts []int
	for _, b := range s.blocks {
		width := b.header.extent()
		isDetails := starts == nil && !b.commented && width < widest && (width <= 2 && !b.hasNumber || b.rows < 2)
		if b.isTable() && !isDetails && !slices.ContainsFunc(b.header.Cells, isNumber) {
			starts = append(starts, b.header.Line)
		}
	}
	return starts, nil
}

// narrow makes the nth of the tables that start at these lines the file's only one. It hasNumber from 1.
func (f *file) narrow(starts []int, n int) error {
	if n > len(starts) {
		return f.at(0).Errorf("has no table number %d, as it holds %d; export it as before, or correct part", n, len(starts))
	}
	whole := f.scan
	f.needsRewrite = true
	f.scan = func(visit func(Row) error) error {
		width := 0
		return whole(func(record Row) error {
			if record.Line < starts[n-1] || n < len(starts) && record.Line >= starts[n] {
				return nil
			}
			if width == 0 {
				width = record.extent()
			}
			// Rows are padded to the widest table, and a title may stand before the next one.
			record.Cells = record.Cells[:min(len(record.Cells), max(width, record.extent()))]
			return visit(record)
		})
	}
	return nil
}
