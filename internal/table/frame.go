package table

import (
	"context"
	"errors"
	"slices"
	"strings"

	"cairn/internal/plaintext"
)

// This file tells a table's rows from what people put around them: titles, totals and notes.

const (
	headRecords = 100
	longestFoot = 20
)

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

func (r Row) filled() (n int) {
	for _, cell := range r.Cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// extent counts the cells up to the last that is filled.
func (r Row) extent() int {
	n := len(r.Cells)
	for n > 0 && r.Cells[n-1] == "" {
		n--
	}
	return n
}

// first returns the first filled cell, and the cells after it.
func (r Row) first() (string, []string) {
	for i, cell := range r.Cells {
		if cell != "" {
			return cell, r.Cells[i+1:]
		}
	}
	return "", nil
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

func isValue(cell string) bool {
	_, asDay := parseMoment(cell, dayFirst)
	_, asMonth := parseMoment(cell, monthFirst)
	return asDay || asMonth || isNumber(cell)
}

// findHeader takes the first record that names most of the columns, unless a fuller row of names follows.
func (f *file) findHeader() error {
	head, err := f.head()
	switch {
	case err != nil:
		return err
	case len(head) == 0:
		return f.at(0).Errorf("is empty; export it again, with a row of column names and the rows below it")
	case strings.Contains(strings.Join(head[0].Cells, ""), "\x00"), len(head) > 1 && strings.Contains(strings.Join(head[1].Cells, ""), "\x00\x00"):
		return f.at(head[0].Line).Errorf("is not plain text; save it as UTF-8 CSV, or if it is UTF-16, set %s", setting("encoding", "utf-16le"))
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
		if 2*record.filled() > fullest && !slices.ContainsFunc(head[i+1:min(i+6, len(head))], outranks) {
			break
		}
	}
	for i, cell := range f.header.Cells { // years and dates can be names, but not the first
		if n, ok := parseNumber(cell, point); ok && n.fraction != "" || i == 0 && isValue(cell) {
			return f.at(f.header.Line).Errorf("has the value %q where a column's name should be; add a row of column names above it", plaintext.Value(cell))
		}
	}
	f.untidy = f.untidy || f.header.Line != 1
	return nil
}

var totalWords = []string{"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "gesamtergebnis", "totaal", "totale", "total général", "合計", "合计", "итого"}

// totals reports whether the row is a label such as "Total" followed by numbers alone.
// A partial label, such as "EMEA Total", could also be a name.
func (r Row) totals() (whole, partial bool) {
	label, rest := r.first()
	if label == "" || label[0] <= '9' || len(label) > 100 {
		return false, false
	}
	label = strings.TrimRight(label, ": ")
	whole = slices.ContainsFunc(totalWords, func(word string) bool { return len(word) == len(label) && strings.EqualFold(word, label) })
	n := len("total ")
	partial = len(label) > n && (strings.EqualFold(label[:n], "total ") || strings.EqualFold(label[len(label)-n:], " total"))
	if (whole || partial) && (Row{Cells: rest}).onlyNumbers() {
		return whole, partial && !whole
	}
	return false, false
}

func (r Row) onlyNumbers() bool {
	return !slices.ContainsFunc(r.Cells, func(cell string) bool { return !isMissing(cell) && !isNumber(cell) })
}

// rows visits the table's rows, each with a cell for every column.
func (f *file) rows(ctx context.Context, visit func(Row) error) error {
	b := &body{file: f, visit: visit, last: f.header.Line}
	records := 0
	err := f.scan(func(record Row) error {
		records++
		if records%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if !f.framed {
			return b.emit(record)
		}
		return b.add(record)
	})
	if err != nil {
		return err
	}
	return b.finish()
}

// body passes rows on, and holds back those that would be the table's foot if no row followed.
type body struct {
	file  *file
	visit func(Row) error
	foot  []Row
	// apart is true after a blank row, and last is the line of the latest row.
	apart bool
	last  int
	// subtotal is the line of the first row with gaps that looks like a total and is not in the foot.
	subtotal int
	// totalIsName is true once a full row has gone by such a label.
	totalIsName bool
	// short counts the rows that lack cells, and lastShort is the line of the latest.
	short, lastShort int
	// unlabelled counts the rows whose first cell is empty.
	unlabelled     int
	lastUnlabelled Row
	kept           int
}

func (b *body) add(record Row) error {
	f, width := b.file, len(b.file.header.Cells)
	if record.Line <= f.header.Line {
		return nil
	}
	label, _ := record.first()
	if label == "" || width > 1 && slices.Equal(record.Cells, f.header.Cells) { // files joined end to end repeat it
		b.apart, f.untidy = label == "", true
		return nil
	}
	whole, partial := record.totals()
	filled := record.filled()
	isNote := filled == 1 && width > 1 && (b.apart && width > 2 || len(b.foot) > 0 || len(record.Cells) == 1 && f.separator != 0) && !isValue(label)
	b.totalIsName = b.totalIsName || whole && slices.ContainsFunc(b.foot, func(row Row) bool { return row.filled() == width && row.Cells[0] == label })
	isTotal := filled > 1 && (whole && (filled < width || !b.totalIsName) || partial && filled < width && (b.apart || b.subtotal > 0))
	b.apart = false
	if (isNote || isTotal) && len(b.foot) < longestFoot {
		b.foot = append(b.foot, record.clone())
		return nil
	}
	for _, row := range b.foot {
		whole, partial := row.totals()
		if err := b.keep(row, whole || partial); err != nil {
			return err
		}
	}
	b.foot = b.foot[:0]
	return b.keep(record, whole || partial)
}

func (b *body) keep(row Row, likeTotal bool) error {
	if row.Cells[0] == "" {
		b.unlabelled, b.lastUnlabelled = b.unlabelled+1, row.clone()
	}
	switch {
	case !likeTotal:
	case row.filled() == len(b.file.header.Cells):
		b.totalIsName = true
	case b.subtotal == 0:
		b.subtotal = row.Line
	}
	return b.emit(row)
}

func (b *body) emit(row Row) error {
	f, width := b.file, len(b.file.header.Cells)
	b.last = row.Line
	if len(row.Cells) != width {
		if row.extent() > width {
			return f.at(row.Line).Errorf("has %d cells, but line %d names %d columns; name every column, and put quotes around a value that holds the separator",
				row.extent(), f.header.Line, width)
		}
		if len(row.Cells) < width {
			b.short, b.lastShort = b.short+1, row.Line
		}
		cells := make([]string, width)
		copy(cells, row.Cells)
		row.Cells, f.untidy = cells, true
	}
	b.kept++
	return b.visit(row)
}

func (b *body) finish() error {
	f := b.file
	f.untidy = f.untidy || len(b.foot) > 0
	if b.subtotal > 0 && slices.ContainsFunc(b.foot, func(row Row) bool { return row.filled() > 1 }) {
		return f.at(b.subtotal).Errorf("looks like a subtotal, which would be counted twice; remove the rows of totals")
	}
	if last := b.lastUnlabelled; b.unlabelled == 1 && b.kept > 2 && last.Line == b.last && last.onlyNumbers() {
		return f.at(b.last).Errorf(`looks like a total with no label; write "Total" in its first cell, or if it is a row like the others, its value`)
	}
	if f.unended && b.short == 1 && b.lastShort == b.last && len(b.foot) == 0 {
		return f.at(b.last).Errorf("ends in the middle of a row, as a file that was cut short does; export it again, or complete the row")
	}
	return nil
}
