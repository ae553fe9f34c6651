package table

import (
	"context"
	"maps"
	"slices"
	"strings"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// BadCells has Load set aside the cells that do not fit their column, where it would refuse the file or read
// the column as text. Those cells become NULL, and the table gains a column that names them in each row.
type BadCells struct {
	// Column names that further column, a list of text.
	Column string
	// Prefer gives the columns that must hold numbers or dates to be of any use.
	Prefer map[string]schema.Kind
	// Found is filled in by Load with the problem of each column that has bad cells.
	Found map[string]problem.List
}

// cellFilter says which cells of one column are good.
type cellFilter struct {
	column *column
	index  int
	isDate bool
	// err is why the column could not be typed as it is.
	err error

	// The first pass counts the cells that fit only one convention, and those of each unit.
	only  [2]int
	units map[string]int
	// The rest is decided from those counts. Unless isSure, a cell that each convention reads differently is bad.
	convention convention
	isSure     bool
	unit       string
	firstBad   sample
}

// setAside returns the columns as they are without their bad cells, if bad is set.
func (f *file) setAside(
	ctx context.Context, columns []*column, bad *BadCells, elsewhere conventions,
) ([]*column, error) {
	if bad == nil {
		return columns, nil
	}
	shown := conventionsOf(columns).or(elsewhere)
	var filters []*cellFilter
	for i, c := range columns {
		err, preferred := f.inferType(c, shown), bad.Prefer[c.name]
		isDate := preferred.IsTime() || !preferred.IsNumber() && c.dates.count > c.numbers.count
		isUseless := c.kind == schema.Text && !c.keepText && (preferred.IsNumber() || preferred.IsTime() && c.strays > 0)
		if err != nil || isUseless {
			filters = append(filters, &cellFilter{column: c, index: i, isDate: isDate, err: err, units: map[string]int{}})
		}
	}
	if filters == nil {
		return columns, nil
	}
	err := f.facts(ctx, func(row Row) error {
		for _, filter := range filters {
			filter.count(row.Cells[filter.index])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// A column with no good cell is plain text, which the model may yet cast.
	filters = slices.DeleteFunc(filters, func(filter *cellFilter) bool {
		return len(filter.units) == 0 && filter.err == nil
	})
	if len(filters) == 0 {
		return columns, nil
	}
	for _, filter := range filters {
		filter.decide(f)
	}
	f.filters, f.badColumn = filters, bad.Column
	columns, _, err = f.profileColumns(func(visit func(Row) error) error {
		return f.goodRows(ctx, func(row Row, _ []string) error { return visit(row) })
	})
	if err != nil {
		return nil, err
	}
	for _, filter := range filters {
		var problems problem.List
		kind := map[bool]string{false: "number", true: "date"}[filter.isDate]
		if problems.Add(f.at(0), filter.err); problems == nil {
			problems.Add(f.at(0), f.strayError(filter.column, kind, filter.firstBad))
		}
		if filter.firstBad.found() {
			bad.Found[filter.column.name] = append(bad.Found[filter.column.name], problems...)
		}
	}
	return columns, nil
}

// typeEmpty gives the preferred types to columns that have no value, which would otherwise be text.
func (bad *BadCells) typeEmpty(columns []*column) {
	for _, c := range columns {
		switch {
		case bad == nil, c.keepText, c.filled() > 0:
		case bad.Prefer[c.name].IsNumber():
			c.kind = schema.Integer
		case bad.Prefer[c.name].IsTime():
			c.kind = schema.Date
		}
	}
}

// read returns a cell's value and unit under a convention. A number that looks like a code does not fit.
func (c *cellFilter) read(text string, under convention) (value, unit string, fits bool) {
	if c.isDate {
		date, ok := c.column.parseDate(text, under)
		return date.String(), "", ok
	}
	n, ok := parseNumber(text, under)
	isCode := len(n.whole) > 1 && n.whole[0] == '0' || n.fraction == "" && (len(n.whole) > 18 || text[0] == '+' &&
		len(n.whole) >= 7)
	return n.String(), n.unit, ok && !isCode
}

func (c *cellFilter) count(text string) {
	if isMissing(text) {
		return
	}
	_, unit, first := c.read(text, 0)
	_, otherUnit, second := c.read(text, 1)
	switch {
	case first && !second:
		c.only[0]++
	case second && !first:
		c.only[1]++
		unit = otherUnit
	case !first:
		return
	}
	c.units[strings.Clone(unit)]++
}

// decide takes the convention that is set, or else that of most cells, and the unit of most.
func (c *cellFilter) decide(f *file) {
	const overwhelming = 4
	set := []string{".", ","}
	setting := f.reading.DecimalMark
	if c.isDate {
		set, setting = []string{"dmy", "mdy"}, f.reading.DateOrder
	}
	if c.only[1] > c.only[0] {
		c.convention = 1
	}
	most, fewest := c.only[c.convention], c.only[1-c.convention]
	c.isSure = most > overwhelming*fewest
	if i := slices.Index(set, setting); i >= 0 && (most == 0 || fewest > 0) {
		c.convention, c.isSure = convention(i), true
	}
	// Where nothing speaks for either, and the trouble lay elsewhere, the column is typed as any other would be.
	c.isSure = c.isSure || most == 0 && (c.err == nil || c.column.strays > 0)
	if c.units["%"] == 0 { // a bare number goes with any currency
		delete(c.units, "")
	}
	for _, unit := range slices.Sorted(maps.Keys(c.units)) {
		if c.units[unit] > c.units[c.unit] {
			c.unit = unit
		}
	}
}

func (c *cellFilter) isGood(text string) bool {
	if isMissing(text) {
		return true
	}
	value, unit, fits := c.read(text, c.convention)
	if other, _, alsoFits := c.read(text, 1-c.convention); !c.isSure && alsoFits && other != value {
		return false
	}
	return fits && (unit == c.unit || unit == "" && (c.unit != "%" || strings.Trim(text, "0.,") == ""))
}

// goodRows visits the rows with their bad cells emptied, and with the names of those cells' columns.
func (f *file) goodRows(ctx context.Context, visit func(row Row, bad []string) error) error {
	var cells, bad []string
	return f.facts(ctx, func(row Row) error {
		bad = bad[:0]
		for _, filter := range f.filters {
			if text := row.Cells[filter.index]; !filter.isGood(text) {
				if len(bad) == 0 { // the row's own cells may be read again
					cells = append(cells[:0], row.Cells...)
					row.Cells = cells
				}
				filter.firstBad.keepFirst(sample{row.Line, text})
				row.Cells[filter.index], bad = "", append(bad, filter.column.name)
			}
		}
		return visit(row, bad)
	})
}

// selectBadCells turns the names that rewrite joined into a list.
func selectBadCells(column string) string {
	return "string_split(" + sqlgen.DuckDB.Ident(column) + ", chr(31)) AS " + sqlgen.DuckDB.Ident(column)
}
