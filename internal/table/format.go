package table

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

// cellFormat is what a number format says of its cells' meaning.
type cellFormat struct {
	date, clock bool
	// digits is the length of a code that is shown with leading zeros.
	digits int
}

// readFormats finds the format of each cell style.
func (w *workbook) readFormats() {
	if w.Styles == nil || w.Styles.CellXfs == nil {
		return
	}
	custom := map[int]cellFormat{}
	if w.Styles.NumFmts != nil {
		for _, format := range w.Styles.NumFmts.NumFmt {
			custom[format.NumFmtID] = parseFormat(format.FormatCode)
		}
	}
	for _, style := range w.Styles.CellXfs.Xf {
		id := *cmp.Or(style.NumFmtID, new(0))
		format, ok := custom[id]
		if !ok {
			format = builtInFormat(id)
		}
		w.formats = append(w.formats, format)
	}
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
			bracketed, _, _ := strings.Cut(code[i:], "]")
			if len(bracketed) > 1 && strings.Trim(bracketed, "hHmMsS") == "[" { // a duration stays a count of days
				return format
			}
			i += len(bracketed)
		default:
			letters = append(letters, code[i])
		}
	}
	format.clock = strings.ContainsAny(string(letters), "hHsS")
	format.date = strings.ContainsAny(string(letters), "dDyY") ||
		!format.clock && strings.ContainsAny(string(letters), "mM")
	return format
}

// numberText writes a stored number as what it stands for: a date, a time, a code or a number of 15 digits.
func (w *workbook) numberText(stored string, style int) string {
	value, err := strconv.ParseFloat(stored, 64)
	if err != nil {
		return stored
	}
	var format cellFormat
	if style >= 0 && style < len(w.formats) {
		format = w.formats[style]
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
