package table

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"cairn/internal/plaintext"
)

// headRecords is how far the header is looked for, below whatever titles people put above it.
const headRecords = 100

var errEnough = errors.New("enough records")

// head returns the first records that hold anything.
func (f *file) head() ([]Row, error) {
	var head []Row
	err := f.scan(func(record Row) error {
		if record.filled() > 0 {
			head = append(head, record.clone())
		}
		if len(head) == headRecords {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return head, err
}

// usualWidth is the commonest number of cells, and the larger of two as common.
func usualWidth(records []Row) (usual int) {
	counts := map[int]int{}
	for _, record := range records {
		width := len(record.Cells)
		counts[width]++
		if counts[width] > counts[usual] || counts[width] == counts[usual] && width > usual {
			usual = width
		}
	}
	return usual
}

func isNumber(cell string) bool {
	_, withPoint := parseNumber(cell, point)
	_, withComma := parseNumber(cell, comma)
	return withPoint || withComma
}

func isValue(cell string) bool { return isDate(cell) || isNumber(cell) }

func isDate(cell string) bool {
	_, asDay := parseDate(cell, dayFirst)
	_, asMonth := parseDate(cell, monthFirst)
	return asDay || asMonth
}

// findHeader takes the first record that names most of the columns, unless a fuller row of names follows.
func (f *file) findHeader() error {
	if f.declared.Part > 0 {
		starts, err := f.findParts()
		if err := cmp.Or(err, f.narrow(starts, f.declared.Part)); err != nil {
			return err
		}
	}
	head, err := f.head()
	switch {
	case err != nil:
		return err
	case len(head) == 0:
		return f.at(0).Errorf("is empty; export it again, with a row of column names and the rows below it")
	case strings.Contains(strings.Join(head[0].Cells, ""), "\x00"),
		len(head) > 1 && strings.Contains(strings.Join(head[1].Cells, ""), "\x00\x00"):
		return f.ask(head[0].Line, "is not plain text",
			Choice{"save it as UTF-8 CSV, or if it is UTF-16,", "encoding", "utf-16le"})
	}
	width, fullest := usualWidth(head), 0
	for _, record := range head {
		fullest = max(fullest, min(record.filled(), width))
	}
	for i, record := range head {
		outranks := func(later Row) bool {
			return len(later.Cells) == width && later.extent() > record.extent() && later.filled() > record.filled() &&
				!slices.ContainsFunc(later.Cells, isValue)
		}
		f.header = record
		below := head[i+1:]
		isOutranked := slices.ContainsFunc(below[:min(5, len(below))], outranks) || standsAboveMonths(record, below)
		if 2*record.filled() > fullest && !isOutranked || width == 2 && headsStatement(record, below) {
			break
		}
	}
	for i, cell := range f.header.Cells { // years and dates can be names, but not the first
		if n, ok := parseNumber(cell, point); ok && n.fraction != "" || i == 0 && isValue(cell) {
			return f.at(f.header.Line).Errorf("has the value %q where a column's name should be; "+
				"add a row of column names above it", plaintext.Value(cell))
		}
	}
	f.needsRewrite = f.needsRewrite || f.header.Line != 1
	return f.prepareShape()
}

// standsAboveMonths reports whether a record holds only years, and a fuller row of names follows.
func standsAboveMonths(record Row, below []Row) bool {
	isOther := func(cell string) bool { return cell != "" && small(cell, 4) < 1900 }
	return record.Cells[0] == "" && !slices.ContainsFunc(record.Cells, isOther) &&
		len(below) > 0 && below[0].filled() > record.filled() && !slices.ContainsFunc(below[0].Cells, isValue)
}

// headsStatement reports whether a record names a column of amounts, and leaves the cell above their labels empty.
func headsStatement(record Row, below []Row) bool {
	isNames := func(r Row) bool { return r.filled() == 2 && !slices.ContainsFunc(r.Cells, isNumber) }
	return record.Cells[0] == "" && !slices.ContainsFunc(record.Cells, isNumber) &&
		slices.ContainsFunc(below, func(r Row) bool { return r.filled() == 2 }) && !slices.ContainsFunc(below, isNames)
}
