package table

import (
	"context"
	"slices"
	"strings"
)

// This file tells a table's rows from what people put among and below them: blanks, totals and notes.

const (
	maxFooterRows = 20
	// Short rows may lack paddingAllowance cells in all, and paddingRatio more for each that they have.
	paddingAllowance = 1_000_000
	paddingRatio     = 100
)

var totalWords = []string{
	"total", "totals", "grand total", "subtotal", "sub-total", "sum", "summe", "gesamt", "gesamtsumme", "gesamtergebnis", "zwischensumme",
	"totaal", "totale", "total général", "sous-total", "razem", "celkem", "toplam", "yhteensä", "合計", "合计", "总计", "小計", "小计", "합계", "итого",
}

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
	b := &body{file: f, visit: visit, last: f.header.Line, hasGap: make([]bool, len(f.header.Cells))}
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
	// subtotal is the first row with gaps that looks like a total and is not in the foot.
	subtotal Row
	// hasGap marks the columns that some other row leaves empty.
	hasGap []bool
	// padding is the cells that rows lack, less the allowance for those that they have.
	padding int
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
		b.apart = label == ""
		f.needsRewrite = f.needsRewrite || len(record.Cells) > 1 || width == 1 // DuckDB skips an empty line, unless it could be a cell
		return nil
	}
	whole, partial := record.totals()
	filled := record.filled()
	isNote := filled == 1 && width > 1 && (b.apart && width > 2 || len(b.foot) > 0 || len(record.Cells) == 1 && f.separator != 0) && !isValue(label)
	b.totalIsName = b.totalIsName || whole && slices.ContainsFunc(b.foot, func(row Row) bool { return row.filled() == width && row.Cells[0] == label })
	isTotal := filled > 1 && (whole && (filled < width || !b.totalIsName) || partial && filled < width && (b.apart || b.subtotal.Line > 0))
	b.apart = false
	if (isNote || isTotal) && len(b.foot) < maxFooterRows {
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
		for i := range min(len(b.hasGap), len(row.Cells)) {
			b.hasGap[i] = b.hasGap[i] || row.Cells[i] == ""
		}
	case row.filled() == len(b.file.header.Cells):
		b.totalIsName = true
	case b.subtotal.Line == 0:
		b.subtotal = row.clone()
	}
	return b.emit(row)
}

func (b *body) emit(row Row) error {
	f, width := b.file, len(b.file.header.Cells)
	b.last = row.Line
	if f.separator != 0 { // other formats are held in memory, and bounded there
		b.padding += width - (1+paddingRatio)*len(row.Cells)
	}
	if b.padding > paddingAllowance {
		return f.at(row.Line).Errorf("has %d of the %d cells that line %d names, and rows may not lack %d times what they have; remove the columns that are not used",
			len(row.Cells), width, f.header.Line, paddingRatio)
	}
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
		row.Cells, f.needsRewrite = cells, true
	}
	b.kept++
	return b.visit(row)
}

// hasSubtotal reports whether a row that looks like a total is one: a total follows it, or it lacks what all other rows have.
func (b *body) hasSubtotal() bool {
	for i, cell := range b.subtotal.Cells {
		if cell == "" && i < len(b.hasGap) && !b.hasGap[i] {
			return true
		}
	}
	return b.subtotal.Line > 0 && slices.ContainsFunc(b.foot, func(row Row) bool { return row.filled() > 1 })
}

func (b *body) finish() error {
	f := b.file
	f.needsRewrite = f.needsRewrite || len(b.foot) > 0
	if b.hasSubtotal() {
		return f.at(b.subtotal.Line).Errorf("looks like a subtotal, which would be counted twice; remove the rows of totals, or if it is a row like the others, fill its empty cells")
	}
	if last := b.lastUnlabelled; b.unlabelled == 1 && b.kept > 2 && last.Line == b.last && last.onlyNumbers() {
		return f.at(b.last).Errorf(`looks like a total with no label; write "Total" in its first cell, or if it is a row like the others, its value`)
	}
	if f.unended && b.short == 1 && b.lastShort == b.last && len(b.foot) == 0 {
		return f.at(b.last).Errorf("ends in the middle of a row, as a file that was cut short does; export it again, or complete the row")
	}
	return nil
}
