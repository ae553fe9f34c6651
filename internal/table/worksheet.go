package table

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
	"golang.org/x/sync/errgroup"
)

// worksheet is the cells of one sheet, as text.
type worksheet struct {
	name         string
	rows         []Row
	width        int
	decimalPoint map[int]bool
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

// find returns the index of the first row at or after a line.
func (s *worksheet) find(line int) (index int, found bool) {
	return slices.BinarySearchFunc(s.rows, line, func(row Row, line int) int { return cmp.Compare(row.Line, line) })
}

// cell returns a cell's place, or nil if it is empty.
func (s *worksheet) cell(line, column int) *string {
	if i, found := s.find(line); found && column >= 0 && column < len(s.rows[i].Cells) && s.rows[i].Cells[column] != "" {
		return &s.rows[i].Cells[column]
	}
	return nil
}

// useSheet makes a sheet the file's table.
func (f *file) useSheet(s *worksheet) error {
	var records []Row
	for i, row := range s.rows {
		row.pad(s.width)
		if i > 0 && row.Line > s.rows[i-1].Line+1 {
			records = append(records, Row{Line: row.Line - 1})
		}
		records = append(records, row)
	}
	f.hold(records)
	f.sheet, f.decimalPoint, f.framed = s.name, s.decimalPoint, true
	return cmp.Or(s.fault, f.findHeader())
}

func (w *workbook) readSheet(ctx context.Context, name string, content []byte) (*worksheet, error) {
	s := &worksheet{name: name, decimalPoint: map[int]bool{}}
	var m markup
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.readValues(ctx, s) })
	group.Go(func() error { return m.read(ctx, content) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, c := range m.typed {
		switch text := s.cell(int(c.line), int(c.column)); {
		case text == nil && c.isFormula:
			s.fault = cmp.Or(s.fault, w.file.at(int(c.line)).Errorf(
				"has a formula that was never calculated; open the workbook in a spreadsheet program and save it"))
		case text == nil:
		case c.isBoolean:
			*text = strconv.FormatBool(*text != "0")
		default:
			*text = w.numberText(*text, int(c.style))
			if whole, fraction, _ := strings.Cut(*text, "."); fraction != "" && !strings.Contains(whole, ":") {
				s.decimalPoint[int(c.column)] = true
			}
		}
	}
	for _, span := range m.merged {
		if err := w.fillDown(s, span); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// readValues takes each cell's value as it is stored.
func (w *workbook) readValues(ctx context.Context, s *worksheet) error {
	rows, err := w.Rows(s.name)
	if err != nil {
		return err
	}
	for line := 1; rows.Next(); line++ {
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		for i, cell := range cells {
			w.text += len(cell)
			cells[i] = tidy(strings.ReplaceAll(cell, "\r\n", "\n"))
		}
		if len(cells) > 0 {
			s.rows, s.width = append(s.rows, Row{line, cells}), max(s.width, len(cells))
		}
		if w.cells+len(s.rows)*s.width > maxCells || s.width > maxColumns || w.text > maxTextBytes {
			return w.tooLarge()
		}
	}
	w.cells += len(s.rows) * s.width
	return rows.Close()
}

// markup is what excelize's row iterator does not report: cell types, merged ranges, and XML that is broken.
// Its other calls do, but they hold the whole sheet at some 200 bytes a cell, with no bound on the empty ones.
type markup struct {
	typed  []typedCell
	merged []string
}

// typedCell is a cell that holds a number or a boolean.
type typedCell struct {
	line, column, style  int32
	isBoolean, isFormula bool
}

func (m *markup) read(ctx context.Context, content []byte) error {
	decoder := xml.NewDecoder(bytes.NewReader(content))
	line, column, isTyped := 0, 0, false
	for ctx.Err() == nil {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch tag, _ := token.(xml.StartElement); tag.Name.Local {
		case "row":
			stated, _ := strconv.Atoi(attribute(tag, "r"))
			line, column = max(stated, line+1), 0
		case "c":
			column++
			if stated, _, err := excelize.CellNameToCoordinates(attribute(tag, "r")); err == nil {
				column = stated
			}
			kind := attribute(tag, "t")
			if isTyped = kind == "" || kind == "n" || kind == "b"; isTyped {
				style, _ := strconv.Atoi(attribute(tag, "s"))
				m.typed = append(m.typed, typedCell{int32(line), int32(column - 1), int32(style), kind == "b", false})
			}
		case "f":
			if isTyped {
				m.typed[len(m.typed)-1].isFormula = true
			}
		case "mergeCell":
			m.merged = append(m.merged, attribute(tag, "ref"))
		case "extLst": // its formulas belong to no cell
			isTyped = false
		}
	}
	return ctx.Err()
}

func attribute(tag xml.StartElement, name string) string {
	for _, a := range tag.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// fillDown repeats a label that is merged over several rows. An amount stays in the first, so that it counts once.
func (w *workbook) fillDown(s *worksheet, span string) error {
	from, to, _ := strings.Cut(span, ":")
	column, first, _ := excelize.CellNameToCoordinates(from) // a bad name finds no cell
	_, last, _ := excelize.CellNameToCoordinates(to)
	label := s.cell(first, column-1)
	if label == nil || isNumber(*label) {
		return nil
	}
	for i, _ := s.find(first + 1); i < len(s.rows) && s.rows[i].Line <= last; i++ {
		s.rows[i].pad(column)
		s.rows[i].Cells[column-1] = *label
		if w.text += 1 + len(*label); w.text > maxTextBytes {
			return w.tooLarge()
		}
	}
	return nil
}
