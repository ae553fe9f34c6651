package search

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"cairn/internal/catalog/units"
)

// measure is a number or a range, with or without a unit.
type measure struct {
	low, high float64
	isRange   bool
	// unit is zero for none. Symbol is how it was written.
	unit   units.Unit
	symbol string
}

// rangeMarks stand between the ends of a range.
var rangeMarks = []string{"...", "..", "-", "~", "to ", "bis "}

// parseMeasure reads what starts folded text, such as "24v", "1/2 in" or "4 ma to 20 ma". Its length is 0 for none.
func parseMeasure(text string, isNegative bool) (m measure, length int) {
	m, length = parseEnd(text)
	if length == 0 {
		return m, 0
	}
	for _, mark := range rangeMarks {
		rest, ok := strings.CutPrefix(strings.TrimPrefix(text[length:], " "), mark)
		if !ok {
			continue
		}
		rest = strings.TrimLeft(rest, " +")
		end, endLength := parseEnd(rest)
		low := m.low
		if isNegative {
			low = -low
		}
		if m.unit.Kind == end.unit.Kind {
			low = m.unit.Convert(low, end.unit)
		}
		if endLength > 0 && (m.unit.Kind == "" || m.unit.Kind == end.unit.Kind) && low < end.low &&
			!continues(rest[endLength:]) {
			end.low, end.isRange = low, true
			return end, len(text) - len(rest) + endLength
		}
		break
	}
	if continues(text[length:]) {
		return measure{}, 0
	}
	if isNegative && m.unit.Kind == "°c" { // before any other unit, a dash is seldom a sign
		m.low, m.high = -m.low, -m.high
	}
	return m, length
}

// continues reports whether what follows a measure makes it part of a code, as in "12v-300".
func continues(rest string) bool {
	if len(rest) > 1 && (rest[0] == '-' || rest[0] == '.') && isDigit(rune(rest[1])) {
		m, length := parseEnd(rest[1:])
		return length == 0 || m.unit.Kind == ""
	}
	letters := leadingLetters(rest)
	return letters != "" && rest[0] < utf8.RuneSelf && letters != "x" && letters != "dc" && letters != "ac"
}

// parseEnd reads one number, and the unit after it if there is one.
func parseEnd(text string) (m measure, length int) {
	digits := leadingNumber(text)
	if digits == "" || len(digits) > 12 || len(digits) > 1 && digits[0] == '0' && isDigit(rune(digits[1])) {
		return m, 0
	}
	m.low, _ = strconv.ParseFloat(numberKey(digits), 64) // it is digits and a point
	length = len(digits)
	if rest, ok := strings.CutPrefix(text[length:], "/"); ok {
		end := digitsEnd(rest, 0)
		below, _ := strconv.ParseFloat(rest[:end], 64)
		if unit, symbol, n := parseUnit(rest[end:]); unit.Kind == "m" && m.low < below && below <= 64 {
			return measure{m.low / below, m.low / below, false, unit, symbol}, length + 1 + end + n
		}
	}
	unit, symbol, n := parseUnit(text[length:])
	return measure{m.low, m.low, false, unit, symbol}, length + n
}

// parseUnit reads the unit that follows a number.
func parseUnit(text string) (unit units.Unit, symbol string, length int) {
	if text != "" && (text[0] == ' ' || text[0] == '-') {
		length = 1
	}
	rest := text[length:]
	switch degrees, isDegrees := strings.CutPrefix(rest, "°"); {
	case isDegrees:
		scale := leadingLetters(strings.TrimPrefix(degrees, " "))
		unit, _ = units.Folded("°" + scale)
		symbol = rest[:strings.Index(rest, scale)+len(scale)]
	case length == 0 && strings.HasPrefix(rest, `"`):
		symbol = `"`
		unit, _ = units.Folded(symbol)
	default:
		symbol = leadingLetters(rest)
		unit, _ = units.Folded(symbol)
	}
	after := strings.TrimLeft(rest[len(symbol):], " -")
	isProse := symbol == "in" && (digitsEnd(after, 0) > 0 || strings.HasPrefix(after, "stock")) || // "2 in 1"
		symbol == "w" && length > 0 && strings.HasPrefix(after, "/") || // "w/" is "with"
		symbol == "v" && length > 0 && strings.HasPrefix(after, ".") // "v." is "version"
	if unit.Kind == "" || isProse || digitsEnd(rest, len(symbol)) > len(symbol) {
		return units.Unit{}, "", 0
	}
	if unit.Kind == "v" && (symbol == "vdc" || symbol == "vac") {
		symbol = "v" // the rest is a word of its own, as in "24 V DC"
	}
	return unit, symbol, length + len(symbol)
}

// key is the same for equal measures in any units of one kind. No word or code starts as it does.
func (m measure) key() string {
	key := append(make([]byte, 0, 32), '#')
	for i, value := range [2]float64{m.low, m.high} {
		if m.unit.Kind != "" {
			value = m.unit.Base(value)
		}
		if i == 0 || m.isRange {
			key = append(strconv.AppendFloat(key, value, 'g', 6, 64), ' ')
		}
	}
	return string(append(key, m.unit.Kind...))
}

// parts yields the keys of the bare numbers, of each end of a range, and of the unit as a word.
func (m measure) parts(yield func(string) bool) {
	keys := []string{strconv.FormatFloat(max(m.high, -m.high), 'f', -1, 64)}
	if m.isRange {
		keys = append(keys, measure{low: m.low, high: m.high, isRange: true}.key(),
			measure{low: m.high, unit: m.unit}.key(), measure{low: m.low, unit: m.unit}.key(),
			strconv.FormatFloat(max(m.low, -m.low), 'f', -1, 64))
	}
	if isWord(m.symbol) {
		keys = append(keys, m.symbol)
	}
	for _, key := range keys {
		if !yield(key) {
			return
		}
	}
}

// MeasureKey returns a text that is the same for equal quantities or ranges, such as "0-10 bar" and "0…1 MPa".
// It returns "" when the text is anything more or else.
func MeasureKey(text string) string {
	text, isNegative := strings.CutPrefix(strings.TrimSpace(fold(text)), "-")
	m, length := parseMeasure(text, isNegative)
	if length == 0 || length < len(text) || m.unit.Kind == "" && !m.isRange || isNegative && m.low >= 0 {
		return ""
	}
	return m.key()
}

// StartsWithUnit reports whether the text after a number makes it a quantity.
func StartsWithUnit(text string) bool {
	unit, _, _ := parseUnit(fold(text))
	return unit.Kind != ""
}
