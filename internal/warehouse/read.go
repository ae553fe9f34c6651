package warehouse

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
	"time"

	"cairn/internal/problem"
	"cairn/internal/schema"
)

// Reader turns a driver's rows into Rows.
type Reader struct {
	// Zone is the project's time zone.
	Zone *time.Location
	// Convert turns what the driver gives for a column, never nil, into a value that Rows may hold.
	Convert func(value any, column schema.Column) any
	// MaxBytes bounds the text in a result; 0 lifts it.
	MaxBytes int
}

// Read reads at most limit rows (0 means all), and closes them.
func (r Reader) Read(rows *sql.Rows, limit int) (*Rows, error) {
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	result := &Rows{Columns: make([]schema.Column, len(types))}
	zoned, targets := make([]bool, len(types)), make([]any, len(types))
	for i, column := range types {
		result.Columns[i] = schema.Column{Name: column.Name(), Type: column.DatabaseTypeName()}
		zoned[i] = result.Columns[i].Kind() == schema.Zoned
	}
	for bytes := 0; rows.Next(); {
		result.More = limit > 0 && len(result.Values) == limit
		if result.More {
			break
		}
		row := make([]any, len(types))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		for i, value := range row {
			if value != nil {
				row[i] = r.Convert(value, result.Columns[i])
			}
			switch v := row[i].(type) {
			case string:
				bytes += len(v)
			case time.Time:
				if zoned[i] {
					v = v.In(r.Zone)
				}
				row[i] = wallClock(v)
			}
		}
		if r.MaxBytes > 0 && bytes > r.MaxBytes {
			return nil, problem.Errorf("the result holds more than %d MB of text; select fewer or shorter values", r.MaxBytes>>20)
		}
		result.Values = append(result.Values, row)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return result, nil
}

// Widen converts a 32-bit float by way of its text, so that 0.1 does not become 0.10000000149.
func Widen(narrow float32) float64 {
	wide, _ := strconv.ParseFloat(strconv.FormatFloat(float64(narrow), 'g', -1, 32), 64)
	return wide
}

func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.Add(time.Duration(offset) * time.Second).UTC()
}

// Texts reads rows whose columns are all text, and closes them. A NULL becomes the empty text.
func Texts(rows *sql.Rows) ([][]string, error) {
	result, err := Reader{Zone: time.UTC, Convert: func(value any, _ schema.Column) any { return value }}.Read(rows, 0)
	if err != nil {
		return nil, err
	}
	texts := make([][]string, len(result.Values))
	for i, row := range result.Values {
		texts[i] = make([]string, len(row))
		for j, value := range row {
			texts[i][j], _ = value.(string)
		}
	}
	return texts, nil
}

// DescribeDuckDB returns the columns of a DuckDB table or view.
func DescribeDuckDB(ctx context.Context, conn *sql.Conn, relation string) ([]schema.Column, error) {
	rows, err := conn.QueryContext(ctx, "DESCRIBE SELECT * FROM "+relation)
	if err != nil {
		return nil, err
	}
	described, err := Texts(rows)
	columns := make([]schema.Column, len(described))
	for i, row := range described {
		columns[i] = schema.Column{Name: row[0], Type: row[1]}
	}
	return columns, err
}

// Headline is DuckDB's error on one line, without the excerpt of SQL that follows it.
func Headline(err error) string {
	message, _, _ := strings.Cut(err.Error(), "\n\nLINE ")
	return strings.Join(strings.Fields(message), " ")
}
