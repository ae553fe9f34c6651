package local

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	engine "github.com/duckdb/duckdb-go/v2"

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

// columnWriter turns one column's values into those that DuckDB's appender takes. The appender itself
// would wrap an integer around, take a decimal for its unscaled digits, and move a time to UTC.
type columnWriter struct {
	warehouse.SourceColumn
	// loadType is the column's type while rows are appended.
	loadType string
	convert  func(driver.Value) (driver.Value, error)
	// whole and scale count the most digits, before and after the point, of a bare DECIMAL's values.
	whole, scale int
}

// integerRanges holds the lowest and the highest value of each type.
var integerRanges = map[string]struct {
	min int64
	max uint64
}{
	"TINYINT": {math.MinInt8, math.MaxInt8}, "SMALLINT": {math.MinInt16, math.MaxInt16},
	"INTEGER": {math.MinInt32, math.MaxInt32}, "BIGINT": {math.MinInt64, math.MaxInt64},
	"UTINYINT": {0, math.MaxUint8}, "USMALLINT": {0, math.MaxUint16},
	"UINTEGER": {0, math.MaxUint32}, "UBIGINT": {0, math.MaxUint64},
}

func newColumnWriter(column warehouse.SourceColumn) (*columnWriter, error) {
	w := &columnWriter{SourceColumn: column, loadType: column.Type}
	var precision, scale int
	_, notDecimal := fmt.Sscanf(strings.ReplaceAll(column.Type, " ", ""), "DECIMAL(%d,%d)", &precision, &scale)
	limits, isInteger := integerRanges[column.Type]
	switch {
	case isInteger:
		w.convert = func(value driver.Value) (driver.Value, error) { return toInteger(value, limits.min, limits.max) }
	case notDecimal == nil:
		w.convert = decimalConverter(precision, scale)
	case column.Type == "HUGEINT":
		w.convert = func(value driver.Value) (driver.Value, error) {
			number, ok := new(big.Int).SetString(digitsOf(value), 10)
			if !ok || number.BitLen() > 127 {
				return nil, errOutOfRange
			}
			return number, nil
		}
	case column.Type == "DECIMAL":
		w.loadType, w.convert = "VARCHAR", w.measureDecimal
	case column.Type == "VARCHAR":
		w.loadType, w.convert = "VARCHAR"+collation(column), toText
	case column.Type == "DATE", column.Type == "TIME", column.Type == "TIMESTAMP", column.Type == "TIMESTAMP_NS":
		w.convert = toWallClock
	case column.Type == "DOUBLE":
		w.convert = func(value driver.Value) (driver.Value, error) {
			if narrow, ok := value.(float32); ok {
				return warehouse.Widen(narrow), nil
			}
			return value, nil
		}
	case column.Type == "BOOLEAN", column.Type == "FLOAT", column.Type == "BLOB", column.Type == "TIMESTAMPTZ":
		w.convert = func(value driver.Value) (driver.Value, error) { return value, nil }
	default:
		return nil, fmt.Errorf("the source gives %s the unknown type %q", column.Name, column.Type)
	}
	return w, nil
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

func toInteger(value driver.Value, lowest int64, highest uint64) (driver.Value, error) {
	switch v := value.(type) {
	case int64:
		if v >= lowest && (v < 0 || uint64(v) <= highest) {
			return value, nil
		}
	case uint64:
		if v <= highest {
			return value, nil
		}
	default:
		return nil, fmt.Errorf("a value of the Go type %T", value)
	}
	return nil, errOutOfRange
}

func toText(value driver.Value) (driver.Value, error) {
	text, isText := value.(string)
	bytes, isBytes := value.([]byte)
	if isText && !utf8.ValidString(text) || isBytes && !utf8.Valid(bytes) {
		return nil, errors.New("text that is not UTF-8")
	}
	return value, nil
}

func toWallClock(value driver.Value) (driver.Value, error) {
	t, ok := value.(time.Time)
	if !ok {
		return nil, errors.New("a value that is no date or time")
	}
	if _, offset := t.Zone(); offset != 0 {
		return t.Add(time.Duration(offset) * time.Second).UTC(), nil
	}
	return value, nil
}

func digitsOf(value driver.Value) string {
	switch v := value.(type) {
	case string:
		return v
	case []byte:
		return string(v)
	}
	return fmt.Sprint(value)
}

// splitDecimal returns a number's digits before and after the point, without the zeros that add nothing.
func splitDecimal(text string) (isNegative bool, whole, fraction string, err error) {
	if i := strings.IndexAny(text, "eE"); i > 0 && len(text)-i <= len("e-999") { // rare, so it may be slow
		if number, ok := new(big.Rat).SetString(text); ok {
			places, _ := number.FloatPrec()
			text = number.FloatString(places)
		}
	}
	text, isNegative = strings.CutPrefix(text, "-")
	whole, fraction, _ = strings.Cut(text, ".")
	if len(whole)+len(fraction) == 0 || !isDigits(whole) || !isDigits(fraction) {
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

// decimalConverter gives a decimal's unscaled digits.
func decimalConverter(precision, scale int) func(driver.Value) (driver.Value, error) {
	wide := engine.Decimal{Width: uint8(precision), Scale: uint8(scale), Value: new(big.Int)}
	return func(value driver.Value) (driver.Value, error) {
		isNegative, whole, fraction, err := splitDecimal(digitsOf(value))
		if err != nil {
			return nil, err
		} else if len(whole) > precision-scale || len(fraction) > scale {
			return nil, errOutOfRange
		}
		if len(whole)+scale > narrowPrecision {
			if wide.Value.SetString(whole+fraction+strings.Repeat("0", scale-len(fraction)), 10); isNegative {
				wide.Value.Neg(wide.Value)
			}
			return wide, nil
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
		return unscaled, nil
	}
}

// measureDecimal keeps a bare DECIMAL as text, and notes the room that it needs.
func (w *columnWriter) measureDecimal(value driver.Value) (driver.Value, error) {
	text := digitsOf(value)
	_, whole, fraction, err := splitDecimal(text)
	w.whole, w.scale = max(w.whole, len(whole)), max(w.scale, len(fraction))
	return text, err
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
