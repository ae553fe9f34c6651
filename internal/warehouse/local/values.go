package local

import (
	"database/sql"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	engine "github.com/duckdb/duckdb-go/v2"

	"cairn/internal/schema"
	"cairn/internal/warehouse"
)

// Read reads at most limit rows (0 means all) of a DuckDB result, and closes it.
// Zoned timestamps become the wall clock of zone.
func Read(rows *sql.Rows, limit int, zone *time.Location) (*warehouse.Rows, error) {
	return warehouse.Reader{Zone: zone, Convert: convert}.Read(rows, limit)
}

func convert(value any, column schema.Column) any {
	if column.Type == "JSON" { // the driver has decoded it
		encoded, _ := jsonv2.Marshal(value, jsonv2.Deterministic(true))
		return string(encoded)
	}
	switch v := value.(type) {
	case string, int64, float64, bool:
		return value
	case engine.Decimal:
		return json.Number(v.String())
	case int32:
		return int64(v)
	case *big.Int:
		if v.IsInt64() {
			return v.Int64()
		}
		return json.Number(v.String())
	case int8, int16, uint8, uint16, uint32, uint64:
		whole, _ := new(big.Int).SetString(fmt.Sprint(v), 10)
		return convert(whole, column)
	case float32:
		return warehouse.Widen(v)
	case time.Time:
		if column.Type == "DATE" || strings.HasPrefix(column.Type, "TIMESTAMP") {
			return value
		}
		return v.Format("15:04:05.999999999")
	case []byte:
		if column.Type == "UUID" {
			return (*engine.UUID)(v).String()
		}
	}
	return text(value)
}

// text writes a value of any type for a reader, much as DuckDB's own shell does.
func text(value any) string {
	var parts []string
	switch v := value.(type) {
	case nil:
		return "NULL"
	case []byte:
		return fmt.Sprintf(`\x%x`, v)
	case engine.UUID:
		return v.String()
	case time.Time:
		return strings.TrimSuffix(v.Format("2006-01-02 15:04:05.999999999"), " 00:00:00")
	case engine.Union:
		return text(v.Value)
	case engine.Interval:
		if v.Months != 0 {
			parts = append(parts, fmt.Sprint(v.Months, " months"))
		}
		if v.Days != 0 {
			parts = append(parts, fmt.Sprint(v.Days, " days"))
		}
		if v.Micros != 0 || parts == nil {
			parts = append(parts, (time.Duration(v.Micros) * time.Microsecond).String())
		}
		return strings.Join(parts, " ")
	case []any:
		for _, item := range v {
			parts = append(parts, text(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, key+": "+text(v[key]))
		}
	case engine.OrderedMap:
		values := v.Values()
		for i, key := range v.Keys() {
			parts = append(parts, text(key)+": "+text(values[i]))
		}
	default:
		return fmt.Sprint(value)
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
