package table

import (
	"context"
	"errors"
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

var errReadAgain = errors.New("the totals were not the rows that they seemed")

// withFacts calls read with a function that visits the table's facts. Which rows are totals is known only at the end
// of the file, so read is called a second time if the first took a total for a fact, or a fact for a total.
func (f *file) withFacts(ctx context.Context, read func(each func(visit func(Row) error) error) error) error {
	each := func(visit func(Row) error) error { return f.facts(ctx, visit) }
	if f.framed {
		err := read(func(visit func(Row) error) error { return f.findTotals(ctx, visit) })
		if !errors.Is(err, errReadAgain) {
			return err
		}
	}
	return read(each)
}

// findTotals sets f.totals, and meanwhile visits the rows that seem to be facts.
func (f *file) findTotals(ctx context.Context, visit func(Row) error) error {
	head, err := f.firstRows(ctx, headRecords)
	if err != nil {
		return err
	}
	t, visit := f.newTally(head), f.reshape(visit)
	err = f.rows(ctx, func(row Row) error {
		if t.add(row) {
			return nil
		}
		return visit(row)
	})
	if err != nil {
		return err
	}
	if f.totals, err = t.findTotals(); err != nil {
		return err
	}
	f.needsRewrite = f.needsRewrite || f.totals != nil
	if f.declared.HeadingColumn != "" ||
		slices.ContainsFunc(t.entries, func(e entry) bool { return e.total != e.presumed }) {
		return errReadAgain
	}
	return nil
}

// facts visits the rows that are not totals, in the shape that the table is declared to have.
func (f *file) facts(ctx context.Context, visit func(Row) error) error {
	totals, visit := f.totals, f.reshape(visit)
	return f.rows(ctx, func(row Row) error {
		if len(totals) > 0 && totals[0].Line == row.Line {
			totals = totals[1:]
			return nil
		}
		return visit(row)
	})
}

func (f *file) firstRows(ctx context.Context, n int) (rows []Row, err error) {
	cells := 0
	err = f.rows(ctx, func(row Row) error {
		rows, cells = append(rows, row.clone()), cells+len(row.Cells)
		if len(rows) == n || cells > paddingAllowance/2 {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return rows, err
}

// rows visits the table's rows, totals included, each with a cell for every column.
func (f *file) rows(ctx context.Context, visit func(Row) error) error {
	b := &body{file: f, visit: visit, last: f.header.Line, splitter: splitter{blocks: []block{{header: f.header}}}}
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
	f.needsRewrite = f.needsRewrite || len(b.notes) > 0
	if f.unended && b.short == 1 && b.lastShort == b.last && len(b.notes) == 0 {
		return f.at(b.last).Errorf("ends in the middle of a row, as a file that was cut short does; " +
			"export it again, or complete the row")
	}
	return nil
}

// body passes rows on, and holds back those that are notes if no row follows.
type body struct {
	file     *file
	visit    func(Row) error
	splitter splitter
	notes    []Row
	// apart is true after a blank row, and last is the line of the latest row.
	apart bool
	last  int
	// padding is the cells that rows lack, less the allowance for those that they have.
	padding int
	// short counts the rows that lack cells, and lastShort is the line of the latest.
	short, lastShort int
}

func (b *body) add(record Row) error {
	f, width := b.file, len(b.file.header.Cells)
	if record.Line <= f.header.Line {
		return nil
	}
	if b.splitter.blocks[0].rows == 0 {
		b.splitter.apart = false // a blank line may follow the header
	}
	b.splitter.add(record)
	if blocks := b.splitter.blocks; len(blocks) > 1 {
		f.needsRewrite = true
		if second := blocks[len(blocks)-1]; second.isTable() ||
			!second.commented && second.header.filled() == width && width > 2 {
			return f.at(second.header.Line).Errorf("starts a second table; save each as a file of its own, " +
				"or declare each in cairn.toml with part = 1, 2 and so on, as cairn init does")
		}
		return nil
	}
	label, _ := record.first()
	if label == "" || width > 1 && slices.Equal(record.Cells, f.header.Cells) { // files joined end to end repeat it
		b.apart = label == ""
		// DuckDB skips an empty line, unless it could be a cell.
		f.needsRewrite = f.needsRewrite || len(record.Cells) > 1 || width == 1
		if !b.apart && f.declared.HeadingColumn == "" {
			b.notes = b.notes[:0] // the title of the next page
		}
		return nil
	}
	// Some reports write a total's label after its last cell.
	if len(record.Cells) == width+1 && record.Cells[0] == "" && kindOfLabel(record.Cells[width]) >= plainLabel {
		record.Cells, f.needsRewrite = append([]string{record.Cells[width]}, record.Cells[1:width]...), true
	}
	standsAlone := b.apart && (width > 2 || f.declared.Part > 0 || strings.HasPrefix(label, "#")) || len(b.notes) > 0 ||
		len(record.Cells) == 1
	b.apart = false
	if standsAlone && width > 1 && len(b.notes) < maxFooterRows && record.isHeading() {
		b.notes = append(b.notes, record.clone())
		return nil
	}
	for _, row := range b.notes {
		if err := b.emit(row); err != nil {
			return err
		}
	}
	b.notes = b.notes[:0]
	return b.emit(record)
}

func (b *body) emit(row Row) error {
	f, width := b.file, len(b.file.header.Cells)
	b.last = row.Line
	if f.separator != 0 { // other formats are held in memory, and bounded there
		b.padding += width - (1+paddingRatio)*len(row.Cells)
	}
	if b.padding > paddingAllowance {
		return f.at(row.Line).Errorf("has %d of the %d cells that line %d names, and rows may not lack %d times "+
			"what they have; remove the columns that are not used", len(row.Cells), width, f.header.Line, paddingRatio)
	}
	if len(row.Cells) != width {
		if row.extent() > width {
			return f.at(row.Line).Errorf("has %d cells, but line %d names %d columns; name every column, "+
				"and put quotes around a value that holds the separator", row.extent(), f.header.Line, width)
		}
		if first, _ := row.first(); len(row.Cells) < width && kindOfLabel(first) < plainLabel {
			b.short, b.lastShort = b.short+1, row.Line
		}
		cells := make([]string, width)
		copy(cells, row.Cells)
		row.Cells, f.needsRewrite = cells, true
	}
	return b.visit(row)
}
