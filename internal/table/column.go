package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cairn/internal/plaintext"
	"cairn/internal/schema"
)

// sample is a cell that a message can point at. The zero sample is none.
type sample struct {
	line int
	text string
}

func (s sample) found() bool    { return s.text != "" }
func (s sample) String() string { return fmt.Sprintf("%q", plaintext.Cut(s.text, 60)) }

func (s *sample) keepFirst(cell sample) {
	if !s.found() {
		*s = sample{cell.line, strings.Clone(cell.text)}
	}
}

// evidence is what a column's cells say of the convention that they follow.
type evidence struct {
	count int
	// only holds a cell that fits one convention alone, and ambiguous one that each reads differently.
	only      [2]sample
	ambiguous sample
}

// weigh reads a cell under each convention that is still in question, and has note record each reading.
func weigh[T comparable](
	e *evidence, cell sample, parse func(string, convention) (T, bool), note func(T, convention),
) bool {
	var values [2]T
	var fits [2]bool
	for _, c := range [2]convention{0, 1} {
		if c == 1 && fits[0] && e.only[0].found() {
			break
		}
		values[c], fits[c] = parse(cell.text, c)
		if fits[c] {
			note(values[c], c)
		}
	}
	switch {
	case !fits[0] && !fits[1]:
		return false
	case !fits[1]:
		e.only[0].keepFirst(cell)
	case !fits[0]:
		e.only[1].keepFirst(cell)
	case values[0] != values[1]:
		e.ambiguous.keepFirst(cell)
	}
	e.count++
	return true
}

// size is the room that a column's numbers need.
type size struct {
	whole, scale int
	// fractional is true once a fraction is other than the ".0" that programs add to whole numbers.
	fractional bool
	// precise is true once a number has more digits than floating point holds.
	precise bool
}

// maxStrays is how many cells may be neither numbers nor dates before a column is plainly text.
const maxStrays = 100

// column is what every cell of a column has shown, and then what was inferred from that.
type column struct {
	name string
	// code and dated say what its name suggests; keepText and yearFirst what the settings demand.
	code, dated, keepText, yearFirst bool
	// periods and localTimes come from the table's declaration, and grain is the length of the periods.
	periods, localTimes bool
	grain               string
	// typedElsewhere is true if it is empty here and not in another file.
	typedElsewhere bool

	numbers, dates     evidence
	sizes              [2]size
	booleans, missing  int
	strays             int
	firstNumber, stray sample
	firstDate          sample
	// unit is that of the first number that has one, at withUnit; otherUnit is a cell with another.
	unit                string
	withUnit, otherUnit sample
	bare                sample
	// padded is true once digits are written as only codes are: 007, +4930123456.
	padded bool
	// lettered is true once a stray looks like a code: C536379.
	lettered       bool
	hasTime, zoned bool
	// hasOffset and namedZone are true once a time is on another clock than UTC's: -0800, PST.
	hasOffset, namedZone bool
	// formatted is true once a value, read under that convention, is not written as SQL writes it.
	formatted [2]bool

	kind       schema.Kind
	convention convention
}

func (f *file) newColumns() []*column {
	var columns []*column
	for i, name := range columnNames(f.shape.header) {
		words := Words(name)
		c := &column{name: name, code: IsCode(name), yearFirst: f.reading.DateOrder == "ymd"}
		c.dated = !c.code && len(words) > 0 && slices.Contains([]string{"date", "datum", "at", "on"}, words[len(words)-1])
		isThis := func(text string) bool { return strings.EqualFold(ColumnName(text), name) }
		c.keepText, c.periods = slices.ContainsFunc(f.reading.TextColumns, isThis),
			slices.ContainsFunc(f.declared.DateColumns, isThis)
		c.localTimes = f.declared.LocalTimes
		if f.decimalPoint[i] {
			c.numbers.only[point] = sample{f.header.Line, "a number"}
		}
		columns = append(columns, c)
	}
	return columns
}

// isMissing reports whether a cell among numbers or dates says that there is no value.
func isMissing(text string) bool {
	switch strings.ToLower(text) {
	case "", "-", "--", "\u2013", "\u2014", "n/a", "#n/a", "na", "n.a.", "nan", "nat", "null", "none", `\n`:
		return true
	}
	return false
}

// observe takes in one cell.
func (c *column) observe(line int, text string) {
	if text == "" || c.strays > maxStrays {
		return
	}
	cell := sample{line, text}
	switch {
	case c.dates.count > 0 || c.dated || c.periods:
		if c.observeDate(cell) || c.observeNumber(cell) {
			return
		}
	case c.observeNumber(cell) || c.observeDate(cell):
		return
	}
	switch {
	case strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		c.booleans++
	case isMissing(text):
		c.missing++
	default:
		c.strays++
		c.stray.keepFirst(cell)
		c.lettered = c.lettered || strings.ContainsAny(text, "0123456789") && !strings.ContainsAny(text, " #")
	}
}

func (c *column) observeNumber(cell sample) bool {
	if isDigits(cell.text) { // the commonest cell, and the same under both conventions
		c.numbers.count++
		c.sizes[point].whole = max(c.sizes[point].whole, len(cell.text))
		c.sizes[comma].whole = max(c.sizes[comma].whole, len(cell.text))
		c.padded = c.padded || cell.text[0] == '0' && len(cell.text) > 1
		c.firstNumber.keepFirst(cell)
		c.bare.keepFirst(cell)
		return true
	}
	return weigh(&c.numbers, cell, parseNumber, func(n number, mark convention) {
		s := &c.sizes[mark]
		s.whole, s.scale = max(s.whole, len(n.whole)), max(s.scale, len(n.fraction))
		s.fractional = s.fractional || n.fraction != "" && n.fraction != "0"
		s.precise = s.precise || len(n.whole)+len(n.fraction) > floatDigits && n.significant() > floatDigits
		c.padded = c.padded || len(n.whole) > 1 && n.whole[0] == '0' ||
			cell.text[0] == '+' && len(n.whole) >= 7 && n.fraction == ""
		c.formatted[mark] = c.formatted[mark] || !n.plain
		c.firstNumber.keepFirst(cell)
		switch {
		case n.unit == "":
			c.bare.keepFirst(cell)
		case c.unit == "":
			c.unit = strings.Clone(n.unit)
			c.withUnit.keepFirst(cell)
		case n.unit != c.unit:
			c.otherUnit.keepFirst(cell)
		}
	})
}

func (c *column) observeDate(cell sample) bool {
	if c.firstDate.found() && !c.periods && isPlainDate(cell.text) {
		c.dates.count, c.hasTime = c.dates.count+1, c.hasTime || len(cell.text) > len(time.DateOnly)
		return true
	}
	note := func(m dateTime, order convention) {
		c.hasTime, c.zoned = c.hasTime || m.clock != "", c.zoned || m.zoned
		c.hasOffset, c.namedZone = c.hasOffset || m.zoned && !strings.HasSuffix(m.clock, "Z"), c.namedZone || m.namedZone
		c.formatted[order] = c.formatted[order] || !m.plain
		c.firstDate.keepFirst(cell)
	}
	if m, ok := c.parseDate(cell.text, dayFirst); ok && m.plain {
		note(m, dayFirst)
		c.dates.count++
		return true
	}
	return weigh(&c.dates, cell, c.parseDate, note)
}

func (c *column) parseDate(text string, order convention) (dateTime, bool) {
	spelled := text
	if c.periods {
		var grain string
		spelled, grain = expandPeriod(text)
		c.grain = cmp.Or(c.grain, grain)
	}
	if c.dated {
		spelled = expandNumericDate(spelled)
	}
	if c.yearFirst {
		order = yearFirst
	}
	m, ok := parseDate(spelled, order)
	m.plain = m.plain && spelled == text
	return m, ok
}

// sqlType names the inferred type.
func (c *column) sqlType() string {
	if s := c.sizes[c.convention]; c.kind == schema.Decimal && s.whole+s.scale <= 18 {
		return fmt.Sprintf("DECIMAL(18, %d)", s.scale)
	} else if c.kind == schema.Decimal {
		return fmt.Sprintf("DECIMAL(38, %d)", s.scale)
	}
	return map[schema.Kind]string{
		schema.Text: "VARCHAR", schema.Boolean: "BOOLEAN", schema.Integer: "BIGINT", schema.Float: "DOUBLE",
		schema.Date: "DATE", schema.Timestamp: "TIMESTAMP", schema.Zoned: "TIMESTAMPTZ",
	}[c.kind]
}

// castable reports whether SQL can cast every cell as it was written.
func (c *column) castable() bool {
	return c.kind == schema.Text || !c.formatted[c.convention] && (!c.zoned || !c.localTimes) &&
		c.missing == 0 && (c.kind != schema.Integer || c.sizes[c.convention].scale == 0)
}

// plain writes a cell as SQL does, or returns "" for a missing value.
func (c *column) plain(text string) string {
	switch {
	case c.castable():
		return text
	case c.kind.IsNumber():
		if n, ok := parseNumber(text, c.convention); ok {
			if c.kind == schema.Integer {
				n.fraction = ""
			}
			return n.String()
		}
		if isDash(text) && c.formatted[c.convention] && c.unit != "%" { // as accountants write zero
			return "0"
		}
	case c.kind.IsTime():
		if m, ok := c.parseDate(text, c.convention); ok {
			if c.localTimes && m.zoned {
				m.clock = m.clock[:strings.IndexAny(m.clock, "Z+-")]
			}
			return m.String()
		}
	}
	if isMissing(text) {
		return ""
	}
	return text
}

func (c *column) filled() int { return c.numbers.count + c.dates.count + c.booleans + c.strays }

func (c *column) empty() bool {
	return c.filled()+c.missing == 0
}
