package table

import (
	"cmp"
	"encoding/xml"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// worksheet is the cells of one sheet, as text.
type worksheet struct {
	name    string
	rows    []Row
	width   int
	pointed map[int]bool
	// fault matters only if this is the sheet that is used.
	fault error
}

func (s *worksheet) isTable() bool {
	wide := 0
	for _, row := range s.rows[:min(headRecords, len(s.rows))] {
		if row.filled() > 1 {
			wide++
		}
	}
	return wide > 1
}

// become makes the sheet the file's table.
func (s *worksheet) become(f *file) error {
	var records []Row
	for i, row := range s.rows {
		row.pad(s.width)
		if i > 0 && row.Line > s.rows[i-1].Line+1 {
			records = append(records, Row{Line: row.Line - 1})
		}
		records = append(records, row)
	}
	f.hold(records)
	f.pointed = s.pointed
	return s.fault
}

// reference reads a cell's name, such as B7, as a column from 0 and a line from 1.
func reference(name string) (column, line int) {
	digits := strings.TrimLeft(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	for _, letter := range name[:min(4, len(name)-len(digits))] {
		column = 26*column + int(letter-'A') + 1
	}
	line, _ = strconv.Atoi(digits)
	return column - 1, line
}

// cell is a <c> tag as it is being read.
type cell struct {
	column             int
	kind, style, value string
	formula            bool
	inline             richText
}

func (w *workbook) readSheet(part string) (*worksheet, error) {
	s := &worksheet{pointed: map[int]bool{}}
	var row Row
	var c cell
	start := func(tag xml.StartElement) error {
		c.inline.start(tag.Name.Local)
		switch tag.Name.Local {
		case "row":
			_, line := reference(attribute(tag, "r"))
			row, c.column = Row{Line: max(line, row.Line+1)}, -1
		case "c":
			column, _ := reference(attribute(tag, "r"))
			c = cell{column: max(column, c.column+1), kind: attribute(tag, "t"), style: attribute(tag, "s")}
		case "f":
			c.formula = true
		case "mergeCell":
			return w.fillDown(s, attribute(tag, "ref"))
		}
		return nil
	}
	end := func(name string, text []byte) error {
		c.inline.end(name, text)
		switch name {
		case "v":
			c.value = string(text)
		case "c":
			return w.place(s, &row, &c)
		case "row":
			if len(row.Cells) > 0 {
				s.rows, s.width = append(s.rows, row), max(s.width, len(row.Cells))
				row.Cells = nil
			}
			if w.cells+len(s.rows)*s.width > mostCells {
				return w.tooLarge()
			}
		}
		return nil
	}
	err := w.walk(part, start, end)
	w.cells += len(s.rows) * s.width
	return s, err
}

// place writes a cell's text into its row.
func (w *workbook) place(s *worksheet, row *Row, c *cell) error {
	text := tidy(c.value)
	switch {
	case c.kind == "inlineStr":
		text = c.inline.take()
	case text == "" && c.formula && c.kind != "str":
		s.fault = cmp.Or(s.fault, w.file.at(row.Line).Errorf("has a formula that was never calculated; open the workbook in a spreadsheet program and save it"))
	case text == "":
	case c.kind == "s":
		index, err := strconv.Atoi(text)
		if err != nil || index < 0 || index >= len(w.strings) {
			return errors.New("a cell's text is missing")
		}
		text = w.strings[index]
	case c.kind == "b":
		text = strconv.FormatBool(text != "0")
	case c.kind == "" || c.kind == "n":
		text = w.numberText(text, c.style)
		if whole, fraction, _ := strings.Cut(text, "."); fraction != "" && !strings.Contains(whole, ":") {
			s.pointed[c.column] = true
		}
	}
	if text == "" {
		return nil
	}
	w.text += len(text)
	if c.column >= mostColumns || c.column < len(row.Cells) || w.text > largestText {
		return w.tooLarge()
	}
	row.pad(c.column)
	row.Cells = append(row.Cells, text)
	return nil
}

// numberText writes a stored number as what it stands for: a date, a time, a code or a number of 15 digits.
func (w *workbook) numberText(stored, style string) string {
	value, err := strconv.ParseFloat(stored, 64)
	if err != nil {
		return stored
	}
	var format cellFormat
	if index, _ := strconv.Atoi(style); index >= 0 && index < len(w.formats) {
		format = w.formats[index]
	}
	const year10000 = 2958466
	switch {
	case format.clock && !format.date && value >= 0 && value < 1:
		_, clock, _ := strings.Cut(serialTime(value), " ")
		return cmp.Or(clock, "00:00:00")
	case format.date && value >= 0 && value < year10000:
		return serialTime(value + w.epoch)
	case isDigits(stored):
		return strings.Repeat("0", max(0, format.digits-len(stored))) + stored
	case value != math.Trunc(value):
		value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'e', sureDigits-1, 64), 64)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// fillDown repeats a label that is merged over several rows. An amount stays in the first, so that it counts once.
func (w *workbook) fillDown(s *worksheet, span string) error {
	from, to, _ := strings.Cut(span, ":")
	column, first := reference(from)
	_, last := reference(to)
	top, found := slices.BinarySearchFunc(s.rows, first, func(row Row, line int) int { return cmp.Compare(row.Line, line) })
	if !found || column < 0 || column >= len(s.rows[top].Cells) || isNumber(s.rows[top].Cells[column]) {
		return nil
	}
	label := s.rows[top].Cells[column]
	for i := top + 1; i < len(s.rows) && s.rows[i].Line <= last; i++ {
		row := &s.rows[i]
		row.pad(column + 1)
		row.Cells[column] = label
		w.text += 1 + len(label)
		if w.text > largestText {
			return w.tooLarge()
		}
	}
	return nil
}
