package sqlsource

import (
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cairn/internal/warehouse"
)

// Type is how the values of a source type are copied.
type Type struct {
	// Copy is the copy type, as warehouse.Loader lists them.
	Copy string
	// Format is the SQL that is read for the value "%s", or empty for the value itself. It gives a Go value
	// of the copy type or else text: digits, "2026-01-31 23:59:59.5", or hexadecimal for a BLOB. A zoned time
	// is such text in UTC, or the microseconds since 1970.
	Format string
	// Single marks a 32-bit float. It is copied as the DOUBLE with the same digits, so that 0.1 stays 0.1.
	Single                      bool
	IgnoresCase, IgnoresAccents bool
}

var typePattern = regexp.MustCompile(`^([^(]*)(?:\( *(\d+)(?: *, *(-?\d+))? *\))?(.*)$`)

// ParseType splits a name such as "timestamp(3) with time zone" into its words, in lower case, and its
// precision and scale. The precision is -1 if there is none.
func ParseType(sourceType string) (name string, precision, scale int) {
	parts := typePattern.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(sourceType), " ")))
	precision, err := strconv.Atoi(parts[2])
	if err != nil {
		precision = -1
	}
	scale, _ = strconv.Atoi(parts[3])
	return parts[1] + parts[4], precision, scale
}

// Decimal is the copy type for decimals. A precision of -1 is unknown.
func Decimal(precision, scale int) string {
	if precision < 1 || precision > 38 || scale < 0 || scale > precision {
		return "DECIMAL"
	}
	return fmt.Sprintf("DECIMAL(%d, %d)", precision, scale)
}

// A converter turns what a driver gives, never nil, into what a loader takes.
type converter func(driver.Value) (driver.Value, error)

func (t Type) converter() converter {
	switch name, _, _ := strings.Cut(t.Copy, "("); name {
	case "BOOLEAN":
		return keeping[bool](func(text string) (driver.Value, error) { return strconv.ParseBool(text) })
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT":
		return keeping[int64](func(text string) (driver.Value, error) { return strconv.ParseInt(text, 10, 64) })
	case "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT":
		return keeping[uint64](func(text string) (driver.Value, error) { return strconv.ParseUint(text, 10, 64) })
	case "DOUBLE":
		if t.Single {
			return widen
		}
		return keeping[float64](func(text string) (driver.Value, error) { return strconv.ParseFloat(text, 64) })
	case "DATE":
		return timeIn(time.DateOnly)
	case "TIME":
		return timeIn(time.TimeOnly)
	case "TIMESTAMP", "TIMESTAMP_NS":
		return timeIn(time.DateTime)
	case "TIMESTAMPTZ":
		return keeping[time.Time](parseInstant)
	case "BLOB":
		return func(value driver.Value) (driver.Value, error) { return hex.DecodeString(Text(value)) }
	}
	return nil // text and decimal digits are loaded as they are
}

// keeping passes a value of the type T on, and parses the text of any other.
func keeping[T any](parse func(string) (driver.Value, error)) converter {
	return func(value driver.Value) (driver.Value, error) {
		if _, ok := value.(T); ok {
			return value, nil
		}
		return parse(Text(value))
	}
}

func timeIn(layout string) converter {
	return keeping[time.Time](func(text string) (driver.Value, error) { return time.Parse(layout, text) })
}

func parseInstant(text string) (driver.Value, error) {
	if strings.Contains(text, ":") {
		return time.Parse(time.DateTime, text)
	}
	micros, err := strconv.ParseInt(text, 10, 64)
	return time.UnixMicro(micros).UTC(), err
}

func widen(value driver.Value) (driver.Value, error) {
	number, err := strconv.ParseFloat(Text(value), 32)
	return warehouse.Widen(float32(number)), err
}

// Text returns a value's text. That of NULL is empty.
func Text(value driver.Value) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case []byte:
		return string(v)
	}
	return fmt.Sprint(value)
}
