package products

import (
	"encoding/xml"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/net/html/charset"

	"cairn/internal/problem"
	"cairn/internal/table"
)

// The limits of an XML feed are those of any other product file.
const (
	maxFeedBytes = 512 << 20
	maxFeedCells = 30_000_000
)

// feedItem is an RSS item or an Atom entry.
type feedItem struct {
	Attributes []struct {
		XMLName  xml.Name
		Text     string `xml:",chardata"`
		Href     string `xml:"href,attr"`
		Relation string `xml:"rel,attr"`
		// These two are the parts of a product_detail.
		Name  string `xml:"attribute_name"`
		Value string `xml:"attribute_value"`
	} `xml:",any"`
}

// readFeed reads a Google Merchant feed in XML as the table that it would be in text.
func readFeed(path string) (*table.Sheet, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, problem.Place{File: path}.Errorf("cannot be read: %v; check its path and permissions",
			errors.Unwrap(err))
	}
	defer file.Close()
	decoder := xml.NewDecoder(io.LimitReader(file, maxFeedBytes))
	decoder.CharsetReader, decoder.Entity = charset.NewReaderLabel, xml.HTMLEntity
	sheet, columns := &table.Sheet{HeaderLine: 1}, map[string]int{}
	for {
		token, err := decoder.Token()
		line, _ := decoder.InputPos()
		if start, ok := token.(xml.StartElement); ok && (start.Name.Local == "item" || start.Name.Local == "entry") {
			var item feedItem
			err = decoder.DecodeElement(&item, &start)
			sheet.Rows = append(sheet.Rows, table.Row{Line: line, Cells: item.cells(sheet, columns)})
		}
		switch at := (problem.Place{File: path, Line: line}); {
		case decoder.InputOffset() >= maxFeedBytes || len(sheet.Rows)*len(sheet.Header) > maxFeedCells:
			return nil, at.Errorf("is past the limit of %d MB and %d million cells; remove the items that are not needed",
				maxFeedBytes>>20, maxFeedCells/1_000_000)
		case errors.Is(err, io.EOF) && sheet.Rows == nil:
			return nil, at.Errorf("has no item or entry; name a Google Merchant feed in RSS or Atom")
		case errors.Is(err, io.EOF):
			for i, row := range sheet.Rows {
				sheet.Rows[i].Cells = append(row.Cells, make([]string, len(sheet.Header)-len(row.Cells))...)
			}
			return sheet, nil
		case err != nil:
			return nil, at.Errorf("is not valid XML: %v; export the feed again", err)
		}
	}
}

// cells lays out the item's attributes under the sheet's header, to which it adds those that are new.
func (item feedItem) cells(sheet *table.Sheet, columns map[string]int) []string {
	cells := make([]string, len(sheet.Header))
	for _, a := range item.Attributes {
		name, text := a.XMLName.Local, strings.TrimSpace(a.Text+a.Href)
		switch {
		case a.Relation != "" && a.Relation != "alternate":
			continue
		case name == "summary":
			name = "description"
		case name == "product_detail":
			text = ":" + strings.TrimSpace(a.Name) + ":" + strings.TrimSpace(a.Value)
		}
		index, ok := columns[name]
		if !ok {
			index = len(cells)
			columns[name], sheet.Header, cells = index, append(sheet.Header, name), append(cells, "")
		}
		isList := name == "product_detail" || name == "product_type" || name == "excluded_destination"
		if isList && cells[index] != "" {
			cells[index] += "," + text
		} else if cells[index] == "" || strings.Contains(a.XMLName.Space, "base.google.com") { // g:id outranks Atom's own id
			cells[index] = text
		}
	}
	return cells
}
