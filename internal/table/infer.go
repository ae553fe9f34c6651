package table

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"cairn/internal/problem"
	"cairn/internal/schema"
)

// profileColumns shows every cell of the rows that each visits to its column, and counts the rows.
// The columns take one batch side by side while the next is being read.
func (f *file) profileColumns(each func(visit func(Row) error) error) (columns []*column, rows int64, err error) {
	const batchBytes = 1 << 20
	columns = f.newColumns()
	var observing sync.WaitGroup
	var filling, full struct {
		lines []int
		cells []string
	}
	size := 0
	hand := func() {
		observing.Wait()
		full, filling = filling, full
		filling.lines, filling.cells, size = filling.lines[:0], filling.cells[:0], 0
		lines, cells := full.lines, full.cells
		for i, c := range columns {
			observing.Go(func() {
				for row, line := range lines {
					c.observe(line, cells[row*len(columns)+i])
				}
			})
		}
	}
	err = each(func(row Row) error {
		rows++
		filling.lines = append(filling.lines, row.Line)
		filling.cells = append(filling.cells, row.Cells...)
		for _, cell := range row.Cells {
			size += 16 + len(cell)
		}
		if size > batchBytes {
			hand()
		}
		return nil
	})
	hand()
	observing.Wait()
	return columns, rows, err
}

// inferTypes gives each column its kind and convention. What the table's other files show counts where this one shows
// nothing.
func (f *file) inferTypes(columns []*column, elsewhere conventions) error {
	var problems problem.List
	shown := conventionsOf(columns).or(elsewhere)
	for _, c := range columns {
		if len(problems) < maxProblems {
			problems.Add(f.at(0), f.inferType(c, shown))
		}
	}
	return problems.Err()
}

// conventions says which decimal marks and date orders a file's columns prove.
type conventions struct{ marks, orders [2]bool }

func (c conventions) or(other conventions) conventions {
	return conventions{cmp.Or(c.marks, other.marks), cmp.Or(c.orders, other.orders)}
}

func conventionsOf(columns []*column) (shown conventions) {
	for _, c := range columns {
		for i := range 2 {
			if !c.code && !c.keepText && !c.padded && c.strays == 0 {
				shown.marks[i] = shown.marks[i] || c.numbers.only[i].found()
				shown.orders[i] = shown.orders[i] || c.dates.only[i].found()
			}
		}
	}
	return shown
}

func (f *file) inferType(c *column, shown conventions) (err error) {
	c.kind = schema.Text
	numbers, dates := c.numbers.count, c.dates.count
	filled := c.filled()
	fractional := c.sizes[point].fractional || c.sizes[comma].fractional
	// A few odd cells among very many of one kind are slips. Reading all as text would hide them.
	nearly := func(n, toOne int) bool {
		return c.strays <= maxStrays && (filled-n == 1 && n > 1 || toOne*(filled-n) <= n)
	}
	switch {
	case c.keepText, filled == 0:
	case c.booleans == filled:
		c.kind = schema.Boolean
	case c.code && (c.formatted[0] || c.formatted[1] || fractional || numbers != filled && dates != filled):
	case dates == filled:
		c.kind = schema.Date
		c.localTimes = c.namedZone || c.localTimes && c.hasOffset
		if c.zoned && !c.localTimes {
			c.kind = schema.Zoned
		} else if c.hasTime {
			c.kind = schema.Timestamp
		}
		c.convention, err = f.dateOrder(c, shown)
	case nearly(dates, 4):
		return f.strayError(c, "date", c.stray, c.firstNumber)
	case c.padded, c.unit == "%" && strings.IndexAny(c.stray.text, "<>") == 0: // reports write "< 10%"
	case numbers == filled:
		c.convention, err = f.decimalMark(c, shown)
		c.kind = c.sizes[c.convention].kind()
	case nearly(numbers, 4) && (fractional || c.unit != ""),
		nearly(numbers, 100) && !c.lettered: // whole numbers may be codes or sizes
		return f.strayError(c, "number", c.stray, c.firstDate)
	}
	return err
}

func (s size) kind() schema.Kind {
	const maxExactScale = 12
	switch {
	case s.scale == 0 && s.whole > 18: // no quantity, but a card or a parcel
		return schema.Text
	case !s.fractional && s.whole <= 18:
		return schema.Integer
	case s.whole+s.scale > 38, s.scale > maxExactScale && !s.precise:
		return schema.Float
	}
	return schema.Decimal
}

// strayError refuses the first of the cells that was found. With none, the odd cell is a boolean, and the column stays
// text.
func (f *file) strayError(c *column, kind string, cells ...sample) error {
	for _, cell := range cells {
		if cell.found() {
			return f.ask(cell.line, fmt.Sprintf("%s in %s is not a %s, as the column's other values are", cell, c.name, kind),
				Choice{"correct or empty it, or to read the column as text", "text_columns", c.name})
		}
	}
	return nil
}

func (f *file) conflictError(c *column, what string, a, b sample) error {
	if a.line < b.line {
		a, b = b, a
	}
	return f.ask(a.line, fmt.Sprintf("%s in %s has another %s than %s on line %d", a, c.name, what, b, b.line),
		Choice{"write them alike, or to read the column as text", "text_columns", c.name})
}

func (e *evidence) dependsOnConvention() bool {
	return e.only[0].found() || e.only[1].found() || e.ambiguous.found()
}

// choose takes the convention that the column proves, or else the one that is set, or else the one that the other
// columns prove.
func (e *evidence) choose(set, shown [2]bool) (chosen convention, sure bool) {
	for _, witness := range [][2]bool{{e.only[0].found(), e.only[1].found()}, set, shown} {
		switch witness {
		case [2]bool{true, false}:
			return 0, true
		case [2]bool{false, true}:
			return 1, true
		}
	}
	return 0, !e.ambiguous.found()
}

func (f *file) decimalMark(c *column, shown conventions) (convention, error) {
	e, set := &c.numbers, f.reading.DecimalMark
	switch {
	case e.only[point].found() && e.only[comma].found():
		return point, f.conflictError(c, "decimal mark", e.only[point], e.only[comma])
	case c.otherUnit.found():
		return point, f.conflictError(c, "unit", c.withUnit, c.otherUnit)
	case c.unit == "%" && c.bare.found() && strings.Trim(c.bare.text, "0.,") != "":
		return point, f.conflictError(c, "unit", c.withUnit, c.bare)
	}
	mark, sure := e.choose([2]bool{set == ".", set == ","}, shown.marks)
	// Those who write decimal commas do not separate their cells with commas.
	if sure || f.separator == ',' && !c.formatted[point] && !shown.marks[comma] {
		return mark, nil
	}
	asPoint, _ := parseNumber(e.ambiguous.text, point)
	asComma, _ := parseNumber(e.ambiguous.text, comma)
	return point, f.ambiguityError(c, e.ambiguous, "decimal_mark", [2]string{".", ","}, asPoint, asComma)
}

func (f *file) dateOrder(c *column, shown conventions) (convention, error) {
	e, set := &c.dates, f.reading.DateOrder
	if e.only[dayFirst].found() && e.only[monthFirst].found() {
		return dayFirst, f.conflictError(c, "order of day and month", e.only[dayFirst], e.only[monthFirst])
	}
	order, sure := e.choose([2]bool{set == "dmy", set == "mdy"}, shown.orders)
	// Dates with dots have the day first wherever they are in use.
	if _, rest := leadingDigits(e.ambiguous.text); sure || rest[0] == '.' {
		return order, nil
	}
	asDay, _ := parseDate(e.ambiguous.text, dayFirst)
	asMonth, _ := parseDate(e.ambiguous.text, monthFirst)
	return dayFirst, f.ambiguityError(c, e.ambiguous, "date_order", [2]string{"dmy", "mdy"}, asDay, asMonth)
}

func (f *file) ambiguityError(c *column, cell sample, key string, values [2]string, first, second fmt.Stringer) error {
	return f.ask(cell.line, fmt.Sprintf("%s in %s is ambiguous, and no other value settles it", cell, c.name),
		Choice{"for " + first.String(), key, values[0]}, Choice{"for " + second.String(), key, values[1]})
}
