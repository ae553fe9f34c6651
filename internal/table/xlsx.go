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

// A workbook is a zip of XML parts. These bound what it may expand to, in all.
const (
	largestWorkbook  = 512 << 20
	greatestSqueeze  = 200
	smallestWorkbook = 16 << 20 // what any may expand to, however well it is squeezed
)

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

type relationships struct {
	Items []struct {
		ID     string `xml:"Id,attr"`
		Type   string `xml:"Type,attr"`
		Target string `xml:"Target,attr"`
	} `xml:"Relationship"`
}

// part finds the part that a relationship names, by its id or by the end of its type.
func (r relationships) part(key string) string {
	for _, item := range r.Items {
		if item.ID != key && path.Base(item.Type) != key {
			continue
		}
		if absolute, ok := strings.CutPrefix(item.Target, "/"); ok {
			return absolute
		}
		return path.Join("xl", item.Target)
	}
	return ""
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
		largestWorkbook>>20, greatestSqueeze, mostCells/1_000_000)
}

func (w *workbook) read() error {
	var packed, expanded float64
	for _, part := range w.archive.File { // archive/zip holds each part to its stated size
		packed, expanded = packed+float64(part.CompressedSize64), expanded+float64(part.UncompressedSize64)
	}
	if expanded > min(largestWorkbook, max(smallestWorkbook, greatestSqueeze*packed)) {
		return w.tooLarge()
	}
	var book struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	var parts relationships
	if err := errors.Join(w.decode("xl/workbook.xml", &book), w.decode("xl/_rels/workbook.xml.rels", &parts)); err != nil {
		return errors.New("it has no list of sheets")
	}
	if book.Properties.Date1904 {
		w.epoch = 1462
	}
	if err := errors.Join(w.readStrings(parts.part("sharedStrings")), w.readFormats(parts.part("styles"))); err != nil {
		return err
	}
	var names []string
	var sheets []*worksheet
	read := map[string]bool{}
	for _, entry := range book.Sheets {
		part, chosen := parts.part(entry.ID), strings.EqualFold(entry.Name, w.file.reading.Sheet)
		if read[part] || !chosen && entry.State != "" && entry.State != "visible" {
			continue
		}
		read[part] = true
		sheet, err := w.readSheet(part)
		if err != nil {
			return err
		}
		sheet.name = entry.Name
		if chosen {
			return sheet.become(w.file)
		}
		sheets = append(sheets, sheet)
	}
	// Covers and notes are not tables.
	if tables := slices.DeleteFunc(slices.Clone(sheets), func(s *worksheet) bool { return !s.isTable() }); len(tables) > 0 {
		sheets = tables
	} else {
		sheets = slices.DeleteFunc(sheets, func(s *worksheet) bool { return len(s.rows) == 0 })
	}
	for _, sheet := range sheets {
		names = append(names, sheet.name)
	}
	if len(sheets) > 1 {
		return w.file.at(0).Errorf("has a table on each of the sheets %s; save each as a file of its own, or set %s", problem.Few(names, 10), setting("sheet", names[0]))
	}
	return append(sheets, &worksheet{})[0].become(w.file)
}

func (w *workbook) decode(part string, into any) error {
	content, err := w.archive.Open(part)
	if err != nil {
		return err
	}
	defer content.Close()
	return xml.NewDecoder(io.LimitReader(content, smallestWorkbook)).Decode(into)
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
		return nil
	})
}
