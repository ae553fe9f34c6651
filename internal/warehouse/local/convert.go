package local

import (
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"cairn/internal/warehouse"
)

const (
	// maxPrecision is the most digits that a DuckDB decimal holds, and narrowPrecision the most that fit 64 bits.
	maxPrecision    = 38
	narrowPrecision = 18
	// sumDigits is the room left in front of a rounded quotient, so that its sum does not overflow.
	sumDigits = 10
)

var errOutOfRange = errors.New("a value outside the range of its type")

// columnWriter lays one column's values out as DuckDB holds them. It refuses any that would not be exact.
type columnWriter struct {
	warehouse.SourceColumn
	// loadType is the column's type while rows are appended.
	loadType string
	// width is the bytes that a value takes, or 0 for text.
	width int
	// encode appends a value that is not nil.
	encode func(data []byte, value driver.Value) ([]byte, error)
	// whole and scale count the most digits, before and after the point, of a bare DECIMAL's values.
	whole, scale int
}

// integerTypes holds the width of each type, and whether it is signed.
var integerTypes = map[string]struct {
	width    int
	isSigned bool
}{
	"TINYINT": {1, true}, "SMALLINT": {2, true}, "INTEGER": {4, true}, "BIGINT": {8, true},
	"UTINYINT": {1, false}, "USMALLINT": {2, false}, "UINTEGER": {4, false}, "UBIGINT": {8, false},
}

func newColumnWriter(column warehouse.SourceColumn) (*columnWriter, error) {
	w := &columnWriter{SourceColumn: column, loadType: column.Type}
	var precision, scale int
	if _, err := fmt.Sscanf(strings.ReplaceAll(column.Type, " ", ""), "DECIMAL(%d,%d)", &precision, &scale); err == nil {
		w.width = decimalWidth(precision)
		w.encode = decimalEncoder(w.width, precision, scale)
		return w, nil
	}
	if integer, ok := integerTypes[column.Type]; ok {
		w.width, w.encode = integer.width, integerEncoder(integer.width, integer.isSigned)
		return w, nil
	}
	switch column.Type {
	case "HUGEINT":
		w.width, w.encode = 16, decimalEncoder(16, maxPrecision+1, 0)
	case "DECIMAL":
		w.loadType, w.encode = "VARCHAR", w.measureDecimal
	case "VARCHAR":
		w.loadType, w.encode = "VARCHAR"+collation(column), encodeText
	case "BLOB":
		w.encode = encodeBytes
	case "BOOLEAN":
		w.width, w.encode = 1, encodeBoolean
	case "FLOAT", "DOUBLE": // a sum of floats would lose digits
		w.loadType, w.width, w.encode = "DOUBLE", 8, encodeFloat
	case "DATE":
		w.width, w.encode = 4, timeEncoder(column.Type)
	case "TIME", "TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMPTZ":
		w.width, w.encode = 8, timeEncoder(column.Type)
	default:
		return nil, fmt.Errorf("the source gives %s the unknown type %q", column.Name, column.Type)
	}
	return w, nil
}

// write adds the value of one row to a vector.
func (w *columnWriter) write(v *vector, row int, value driver.Value) (err error) {
	if value == nil {
		v.data, v.nulls = append(v.data, make([]byte, w.width)...), append(v.nulls, row)
	} else if v.data, err = w.encode(v.data, value); err != nil {
		return err
	}
	if w.width == 0 {
		v.ends = append(v.ends, len(v.data))
	}
	return nil
}

func collation(column warehouse.SourceColumn) string {
	switch {
	case column.IgnoresCase && column.IgnoresAccents:
		return " COLLATE nocase.noaccent"
	case column.IgnoresCase:
		return " COLLATE nocase"
	case column.IgnoresAccents:
		return " COLLATE noaccent"
	}
	return ""
}

func wrongType(value driver.Value) error { return fmt.Errorf("a value of the Go type %T", value) }

// appendInteger lays out a number that fits the width.
func appendInteger(data []byte, width int, n int64) []byte {
	switch width {
	case 1:
		return append(data, byte(n))
	case 2:
		return binary.NativeEndian.AppendUint16(data, uint16(n))
	case 4:
		return binary.NativeEndian.AppendUint32(data, uint32(n))
	case 8:
		return binary.NativeEndian.AppendUint64(data, uint64(n))
	}
	return appendInteger(appendInteger(data, 8, n), 8, n>>63) // the lower half comes first
}

func integerEncoder(width int, isSigned bool) func([]byte, driver.Value) ([]byte, error) {
	lowest, highest := int64(0), uint64(math.MaxUint64)>>(64-8*width)
	if isSigned {
		highest >>= 1
		lowest = -int64(highest) - 1
	}
	return func(data []byte, value driver.Value) ([]byte, error) {
		switch v := value.(type) {
		case int64:
			if v >= lowest && (v < 0 || uint64(v) <= highest) {
				return appendInteger(data, width, v), nil
			}
		case uint64:
			if v <= highest {
				return appendInteger(data, width, int64(v)), nil
			}
		default:
			return nil, wrongType(value)
		}
		return nil, errOutOfRange
	}
}

func encodeBoolean(data []byte, value driver.Value) ([]byte, error) {
	switch isTrue, ok := value.(bool); {
	case !ok:
		return nil, wrongType(value)
	case isTrue:
		return append(data, 1), nil
	}
	return append(data, 0), nil
}

func encodeFloat(data []byte, value driver.Value) ([]byte, error) {
	switch v := value.(type) {
	case float64:
		return binary.NativeEndian.AppendUint64(data, math.Float64bits(v)), nil
	case float32:
		return encodeFloat(data, warehouse.Widen(v))
	}
	return nil, wrongType(value)
}

func encodeBytes(data []byte, value driver.Value) ([]byte, error) {
	switch v := value.(type) {
	case string:
		return append(data, v...), nil
	case []byte:
		return append(data, v...), nil
	}
	return nil, wrongType(value)
}

func encodeText(data []byte, value driver.Value) ([]byte, error) {
	longer, err := encodeBytes(data, value)
	if err == nil && !utf8.Valid(longer[len(data):]) {
		return nil, errors.New("text that is not UTF-8")
	}
	return longer, err
}

// timeEncoder counts from 1970 to a time's wall clock or, for TIMESTAMPTZ, to its instant.
func timeEncoder(kind string) func([]byte, driver.Value) ([]byte, error) {
	const day = 24 * 60 * 60
	maxSeconds := math.MaxInt64/int64(1e6) - 1
	if kind == "TIMESTAMP_NS" {
		maxSeconds = math.MaxInt64/int64(1e9) - 1
	}
	return func(data []byte, value driver.Value) ([]byte, error) {
		t, ok := value.(time.Time)
		if !ok {
			return nil, wrongType(value)
		}
		seconds, nanoseconds := t.Unix(), int64(t.Nanosecond())
		if _, offset := t.Zone(); kind != "TIMESTAMPTZ" {
			seconds += int64(offset)
		}
		sinceMidnight := (seconds%day + day) % day
		switch {
		case seconds > maxSeconds || seconds < -maxSeconds:
			return nil, errOutOfRange
		case kind == "DATE":
			return appendInteger(data, 4, (seconds-sinceMidnight)/day), nil
		case kind == "TIME":
			seconds = sinceMidnight
		case kind == "TIMESTAMP_NS":
			return appendInteger(data, 8, seconds*1e9+nanoseconds), nil
		}
		return appendInteger(data, 8, seconds*1e6+nanoseconds/1e3), nil
	}
}

// digitsOf returns a number's text, which is good only as long as the value is.
func digitsOf(value driver.Value) string {
	switch v := value.(type) {
	case string:
		return v
	case []byte:
		return unsafe.String(unsafe.SliceData(v), len(v))
	}
	return fmt.Sprint(value)
}

// splitDecimal returns a number's digits before and after the point, without the zeros that add nothing.
func splitDecimal(text string) (isNegative bool, whole, fraction string, err error) {
	digits, isNegative := strings.CutPrefix(text, "-")
	whole, fraction, _ = strings.Cut(digits, ".")
	if len(whole)+len(fraction) == 0 || !isDigits(whole) || !isDigits(fraction) {
		if i := strings.IndexAny(text, "eE"); i > 0 && len(text)-i <= len("e-999") {
			if number, ok := new(big.Rat).SetString(text); ok {
				places, _ := number.FloatPrec()
				return splitDecimal(number.FloatString(places))
			}
		}
		return false, "", "", errors.New("a value that is no finite number")
	}
	return isNegative, strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0"), nil
}

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return true
}

func decimalWidth(precision int) int {
	switch {
	case precision <= 4:
		return 2
	case precision <= 9:
		return 4
	case precision <= narrowPrecision:
		return 8
	}
	return 16
}

// decimalEncoder lays a decimal out as the integer of its digits.
func decimalEncoder(width, precision, scale int) func([]byte, driver.Value) ([]byte, error) {
	var wide, half big.Int
	lowerHalf := new(big.Int).SetUint64(math.MaxUint64)
	return func(data []byte, value driver.Value) ([]byte, error) {
		isNegative, whole, fraction, err := splitDecimal(digitsOf(value))
		if err != nil {
			return nil, err
		} else if len(whole) > precision-scale || len(fraction) > scale {
			return nil, errOutOfRange
		}
		if len(whole)+scale > narrowPrecision {
			if wide.SetString(whole+fraction+strings.Repeat("0", scale-len(fraction)), 10); wide.BitLen() > 127 {
				return nil, errOutOfRange
			} else if isNegative {
				wide.Neg(&wide)
			}
			data = appendInteger(data, 8, int64(half.And(&wide, lowerHalf).Uint64()))
			return appendInteger(data, 8, half.Rsh(&wide, 64).Int64()), nil
		}
		var unscaled int64
		for i := range len(whole) + scale {
			if unscaled *= 10; i < len(whole) {
				unscaled += int64(whole[i] - '0')
			} else if i-len(whole) < len(fraction) {
				unscaled += int64(fraction[i-len(whole)] - '0')
			}
		}
		if isNegative {
			unscaled = -unscaled
		}
		return appendInteger(data, width, unscaled), nil
	}
}

// measureDecimal keeps a bare DECIMAL as text, and notes the room that it needs.
func (w *columnWriter) measureDecimal(data []byte, value driver.Value) ([]byte, error) {
	text := digitsOf(value)
	_, whole, fraction, err := splitDecimal(text)
	w.whole, w.scale = max(w.whole, len(whole)), max(w.scale, len(fraction))
	return append(data, text...), err
}

// finalType returns the type that the column takes once all its values are known, or "" if it has that already.
// A stored value is never rounded. A computed one is if it must be, as a quotient has no last digit.
func (w *columnWriter) finalType() (string, error) {
	if w.Type != "DECIMAL" {
		return "", nil
	}
	scale, precision := w.scale, maxPrecision
	if room := maxPrecision - w.whole - sumDigits; w.Expr != "" && scale > room && room >= sumDigits {
		scale = room
	}
	if w.whole+scale > maxPrecision {
		return "", fmt.Errorf("numbers that need more than %d digits", maxPrecision)
	} else if w.whole+scale <= narrowPrecision {
		precision = narrowPrecision
	}
	return "DECIMAL(" + strconv.Itoa(precision) + ", " + strconv.Itoa(scale) + ")", nil
}
