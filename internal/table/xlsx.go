package table

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"cairn/internal/problem"
)

// A workbook is a zip of XML parts. These and maxTextBytes bound what it may expand to, in all.
const (
	maxCompressionRatio = 200
	minExpansionLimit   = 16 << 20
)

// workbook is an open xlsx file.
type workbook struct {
	*excelize.File
	file *file
	// formats has the number format of each cell style.
	formats []cellFormat
	// epoch is the days from 1900's count to this workbook's.
	epoch float64
	// cells and text count what has been read, since one shared string can fill many cells.
	cells, text int
}

// openWorkbook takes the sheet that the options name, or else the only one that holds a table.
func (f *file) openWorkbook(ctx context.Context) error {
	sheets, err := f.sheets(ctx)
	switch {
	case err != nil:
		return err
	case len(sheets) > 1:
		var names []string
		for _, sheet := range sheets {
			names = append(names, sheet.name)
		}
		return f.ask(0, "has a table on each of the sheets "+problem.Few(names, 10),
			Choice{"save each as a file of its own, or", "sheet", names[0]})
	case len(sheets) == 0:
		return f.useSheet(&worksheet{})
	}
	return f.useSheet(sheets[0])
}

// sheets returns the sheet that the options name, or else all that hold tables.
func (f *file) sheets(ctx context.Context) ([]*worksheet, error) {
	if sheets, ok := f.workbooks[f.path]; ok {
		return sheets, nil
	}
	sheets, err := f.readWorkbook(ctx, func(name string) bool { return strings.EqualFold(name, f.reading.Sheet) })
	if err == nil && f.workbooks != nil {
		f.workbooks[f.path] = sheets
	}
	return sheets, err
}

// readWorkbook returns the chosen sheets or, if there is none, the visible sheets that hold tables.
func (f *file) readWorkbook(ctx context.Context, isChosen func(name string) bool) (sheets []*worksheet, err error) {
	info, err := os.Stat(f.path)
	if err != nil {
		return nil, f.unreadable(err)
	}
	// With equal limits, excelize writes no part to a temporary file.
	limit := min(maxTextBytes, max(minExpansionLimit, maxCompressionRatio*info.Size()))
	w := &workbook{file: f}
	w.File, err = excelize.OpenFile(f.path,
		excelize.Options{RawCellValue: true, UnzipSizeLimit: limit, UnzipXMLSizeLimit: limit})
	if err == nil {
		defer w.Close()
		sheets, err = w.readSheets(ctx, isChosen)
	}
	_, isPathError := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil, problem.Is(err), ctx.Err() != nil:
		return sheets, err
	case isPathError:
		return nil, f.unreadable(err)
	case strings.Contains(err.Error(), "unzip size exceeds"): // excelize has no value for this error
		return nil, w.tooLarge()
	}
	return nil, f.at(0).Errorf("is not a whole xlsx workbook (%v); save it again as .xlsx, with no password", err)
}

func (w *workbook) tooLarge() error {
	return w.file.at(0).Errorf("expands past the limits of a workbook (%d MB, %d times its size, %d million cells); "+
		"save the sheet as CSV", maxTextBytes>>20, maxCompressionRatio, maxCells/1_000_000)
}

func (w *workbook) readSheets(ctx context.Context, isChosen func(name string) bool) (sheets []*worksheet, err error) {
	properties, err := w.GetWorkbookProps()
	if err != nil {
		return nil, err
	}
	if properties.Date1904 != nil && *properties.Date1904 {
		w.epoch = 1462
	}
	w.readFormats()
	parts, err := w.partsByID()
	if err != nil {
		return nil, errors.New("it has no list of sheets")
	}
	// The chosen sheets that are visible come first, then those that are hidden, then any that is visible.
	rank := func(name, state string) (rank int) {
		if isChosen(name) {
			rank = 2
		}
		if cmp.Or(state, "visible") == "visible" {
			rank++
		}
		return rank
	}
	best := 1
	for _, entry := range w.WorkBook.Sheets.Sheet {
		best = max(best, rank(entry.Name, entry.State))
	}
	read := map[string]bool{}
	for _, entry := range w.WorkBook.Sheets.Sheet {
		part := parts[entry.ID]
		if read[part] || rank(entry.Name, entry.State) < best {
			continue
		}
		read[part] = true
		sheet, err := w.readSheet(ctx, entry.Name, w.part(part))
		if err != nil {
			return nil, err
		}
		if len(sheet.rows) > 0 {
			sheets = append(sheets, sheet)
		}
	}
	if slices.ContainsFunc(sheets, (*worksheet).isTable) { // the others are covers and notes
		sheets = slices.DeleteFunc(sheets, func(s *worksheet) bool { return !s.isTable() })
	}
	return sheets, nil
}

func (w *workbook) part(name string) []byte {
	stored, _ := w.Pkg.Load(name)
	content, _ := stored.([]byte)
	return content
}

// partsByID names the part behind each of the workbook's relationships.
func (w *workbook) partsByID() (map[string]string, error) {
	var list struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Target string `xml:",attr"`
		}
	}
	err := xml.Unmarshal(w.part("xl/_rels/workbook.xml.rels"), &list)
	parts := map[string]string{}
	for _, r := range list.Relationship {
		part, isAbsolute := strings.CutPrefix(r.Target, "/")
		if !isAbsolute {
			part = path.Join("xl", part)
		}
		parts[r.ID] = part
	}
	return parts, err
}
