package table

import (
	"encoding/xml"
	"strconv"
	"strings"
)

// cellFormat is what a number format says of its cells' meaning.
type cellFormat struct {
	date, clock bool
	// digits is the length of a code that is shown with leading zeros.
	digits int
}

// readFormats finds the format of each cell style. A styles part defines its own formats first.
func (w *workbook) readFormats(part string) error {
	custom, inCellStyles := map[int]cellFormat{}, false
	return w.eachTag(part, func(tag xml.StartElement) {
		id, _ := strconv.Atoi(attribute(tag, "numFmtId")) // none is the general format, 0
		switch name := tag.Name.Local; {
		case name == "numFmt":
			custom[id] = parseFormat(attribute(tag, "formatCode"))
		case name == "cellXfs", name == "cellStyleXfs":
			inCellStyles = name == "cellXfs"
		case name == "xf" && inCellStyles:
			format, ok := custom[id]
			if !ok {
				format = builtInFormat(id)
			}
			w.formats = append(w.formats, format)
		}
	})
}

func builtInFormat(id int) cellFormat {
	return cellFormat{
		date:  id >= 14 && id <= 17 || id == 22 || id >= 27 && id <= 31 || id == 36 || id >= 50 && id <= 58,
		clock: id >= 18 && id <= 21 || id == 32 || id == 33 || id == 45 || id == 47,
	}
}

func parseFormat(code string) (format cellFormat) {
	if len(code) > 1 && len(code) <= 30 && strings.Trim(code, "0") == "" {
		return cellFormat{digits: len(code)}
	}
	var letters []byte
	for i := 0; i < len(code); i++ {
		switch code[i] {
		case '\\', '_', '*':
			i++
		case '"':
			quoted, _, _ := strings.Cut(code[i+1:], `"`)
			i += 1 + len(quoted)
		case '[':
			if strings.HasPrefix(code[i:], "[h") { // a duration stays a count of days
				return format
			}
			bracketed, _, _ := strings.Cut(code[i:], "]")
			i += len(bracketed)
		default:
			letters = append(letters, code[i])
		}
	}
	format.clock = strings.ContainsAny(string(letters), "hHsS")
	format.date = strings.ContainsAny(string(letters), "dDyY") || !format.clock && strings.ContainsAny(string(letters), "mM")
	return format
}
