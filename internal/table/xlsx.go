package table

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"cairn/internal/problem"
)

// A workbook is a zip of XML parts. These and largestText bound what it may expand to, in all.
const (
	greatestSqueeze  = 200
	smallestWorkbook = 16 << 20 // what any may expand to, however well it is squeezed
)

var errNoSheets = errors.New("it has no list of sheets")

// workbook holds what the cells of an xlsx file refer to.
type workbook struct {
	ctx     context.Context
	file    *file
	archive *zip.Reader
	strings []string
	// formats has the number format of each cell style.
	formats []cellFormat
	// epoch is the days from 1900's count to this workbook's.
	epoch float64
	// cells and text count what has been read, since one shared string can fill many cells.
	cells, text int
}

func (f *file) openWorkbook(ctx context.Context) error {
	archive, err := zip.OpenReader(f.path)
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return f.unreadable(err)
	} else if err == nil {
		defer archive.Close()
		err = (&workbook{ctx: ctx, file: f, archive: &archive.Reader}).read()
	}
	if err != nil && !problem.Is(err) && ctx.Err() == nil {
		return f.at(0).Errorf("is not a whole xlsx workbook (%v); save it again as .xlsx, with no password", err)
	} else if err != nil {
		return err
	}
	f.framed = true
	return f.findHeader()
}

func (w *workbook) tooLarge() error {
	return w.file.at(0).Errorf("expands past the limits of a workbook (%d MB, %d times its size, %d million cells); save the sheet as CSV",
		largestText>>20, greatestSqueeze, mostCells/1_000_000)
}

func (w *workbook) read() error {
	var packed, expanded float64
	for _, part := range w.archive.File { // archive/zip holds each part to its stated size
		packed += float64(part.CompressedSize64)
		expanded += float64(part.UncompressedSize64)
	}
	if expanded > min(largestText, max(smallestWorkbook, greatestSqueeze*packed)) {
		return w.tooLarge()
	}
	parts, err := w.readRelationships()
	if err != nil {
		return errNoSheets
	}
	entries, err := w.readContents()
	if err != nil {
		return errNoSheets
	}
	if err := cmp.Or(w.readStrings(parts["sharedStrings"]), w.readFormats(parts["styles"])); err != nil {
		return err
	}
	var sheets []*worksheet
	read := map[string]bool{}
	for _, entry := range entries {
		part := parts[entry.id]
		chosen := strings.EqualFold(entry.name, w.file.reading.Sheet)
		if read[part] || !chosen && entry.hidden {
			continue
		}
		read[part] = true
		sheet, err := w.readSheet(part)
		if err != nil {
			return err
		}
		sheet.name = entry.name
		if chosen {
			return sheet.become(w.file)
		}
		sheets = append(sheets, sheet)
	}
	sheet, err := w.onlyTable(sheets)
	if err != nil {
		return err
	}
	return sheet.become(w.file)
}

// onlyTable picks the sheet that holds a table. Covers and notes are none, unless there is nothing else.
func (w *workbook) onlyTable(sheets []*worksheet) (*worksheet, error) {
	tables := slices.DeleteFunc(slices.Clone(sheets), func(s *worksheet) bool { return !s.isTable() })
	if len(tables) == 0 {
		tables = slices.DeleteFunc(sheets, func(s *worksheet) bool { return len(s.rows) == 0 })
	}
	switch len(tables) {
	case 0:
		return &worksheet{}, nil
	case 1:
		return tables[0], nil
	}
	var names []string
	for _, sheet := range tables {
		names = append(names, sheet.name)
	}
	return nil, w.file.at(0).Errorf("has a table on each of the sheets %s; save each as a file of its own, or set %s", problem.Few(names, 10), setting("sheet", names[0]))
}

// readRelationships returns the workbook's parts, each under its id and under the end of its type.
func (w *workbook) readRelationships() (map[string]string, error) {
	parts := map[string]string{}
	err := w.eachTag("xl/_rels/workbook.xml.rels", func(tag xml.StartElement) {
		if tag.Name.Local != "Relationship" {
			return
		}
		part, isAbsolute := strings.CutPrefix(attribute(tag, "Target"), "/")
		if !isAbsolute {
			part = path.Join("xl", part)
		}
		parts[attribute(tag, "Id")] = part
		parts[path.Base(attribute(tag, "Type"))] = part
	})
	return parts, err
}

type sheetEntry struct {
	name, id string
	hidden   bool
}

// readContents lists the sheets, and takes the workbook's epoch.
func (w *workbook) readContents() (entries []sheetEntry, err error) {
	err = w.eachTag("xl/workbook.xml", func(tag xml.StartElement) {
		switch tag.Name.Local {
		case "workbookPr":
			if is1904, _ := strconv.ParseBool(attribute(tag, "date1904")); is1904 {
				w.epoch = 1462
			}
		case "sheet":
			state := attribute(tag, "state")
			entries = append(entries, sheetEntry{attribute(tag, "name"), attribute(tag, "id"), state != "" && state != "visible"})
		}
	})
	return entries, err
}

// eachTag is walk for a part whose attributes say it all.
func (w *workbook) eachTag(part string, visit func(xml.StartElement)) error {
	return w.walk(part, func(tag xml.StartElement) error {
		visit(tag)
		return nil
	}, func(string, []byte) error { return nil })
}

// walk visits the tags of a part, each with the text that came before it. A part that is not named has none.
func (w *workbook) walk(part string, start func(xml.StartElement) error, end func(name string, text []byte) error) error {
	if part == "" {
		return nil
	}
	content, err := w.archive.Open(part)
	if err != nil {
		return err
	}
	defer content.Close()
	var text []byte
	for decoder := xml.NewDecoder(content); err == nil; {
		var token xml.Token
		if token, err = decoder.RawToken(); errors.Is(err, io.EOF) {
			return nil
		}
		switch token := token.(type) {
		case xml.StartElement:
			text, err = text[:0], start(token)
		case xml.CharData:
			text = append(text, token...)
		case xml.EndElement:
			err = cmp.Or(end(token.Name.Local, text), w.ctx.Err())
		}
	}
	return err
}

func attribute(tag xml.StartElement, name string) string {
	for _, a := range tag.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// richText gathers the runs of a string, without the readings that Japanese text carries.
type richText struct {
	runs     []byte
	phonetic bool
}

func (t *richText) start(name string) { t.phonetic = t.phonetic || name == "rPh" }

func (t *richText) end(name string, text []byte) {
	t.phonetic = t.phonetic && name != "rPh"
	if name == "t" && !t.phonetic {
		t.runs = append(t.runs, text...)
	}
}

// take returns the text so far, in which Excel writes a control character as _x000D_.
func (t *richText) take() string {
	pieces := strings.Split(string(t.runs), "_x")
	for i, piece := range pieces[1:] {
		pieces[i+1] = "_x" + piece
		if len(piece) >= 5 && piece[4] == '_' {
			if code, err := strconv.ParseUint(piece[:4], 16, 16); err == nil {
				pieces[i+1] = string(rune(code)) + piece[5:]
			}
		}
	}
	t.runs = t.runs[:0]
	return tidy(strings.ReplaceAll(strings.Join(pieces, ""), "\r\n", "\n"))
}

func (w *workbook) readStrings(part string) error {
	var t richText
	return w.walk(part, func(tag xml.StartElement) error {
		t.start(tag.Name.Local)
		return nil
	}, func(name string, text []byte) error {
		t.end(name, text)
		if name == "si" {
			w.strings = append(w.strings, t.take())
		}
		if len(w.strings) > mostCells {
			return w.tooLarge()
		}
		return nil
	})
}
