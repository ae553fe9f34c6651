package oracle

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	driver "github.com/duckdb/duckdb-go/v2"

	"cairn/internal/metrics"
	"cairn/internal/tool"
	"cairn/test/harness"
)

// stockDuckDB holds the role's rows in a DuckDB with its default settings, where a reader would rerun an answer's SQL.
func stockDuckDB(t *testing.T, w *world) *sql.DB {
	db, err := sql.Open("duckdb", "")
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, db.Close()) })
	script := fmt.Sprintf("SET GLOBAL TimeZone = '%s';", w.zone) + w.sql()
	for table := range w.types {
		script += fmt.Sprintf("CREATE OR REPLACE TABLE %[1]ss AS FROM %[1]ss WHERE tenant = 1;", table)
	}
	_, err = db.ExecContext(t.Context(), script)
	harness.Must(t, err)
	return db
}

// runOn gives the rows of some SQL as an answer.
func runOn(t *testing.T, db *sql.DB, text string) tool.Result {
	rows, err := db.QueryContext(t.Context(), text)
	if err != nil {
		return tool.Result{Text: err.Error(), IsError: true}
	}
	defer rows.Close()
	columns, err := rows.Columns()
	harness.Must(t, err)
	answer := &metrics.Answer{Answered: true}
	for rows.Next() {
		values, targets := make([]any, len(columns)), make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		harness.Must(t, rows.Scan(targets...))
		for i, value := range values {
			if exact, ok := value.(driver.Decimal); ok {
				values[i] = exact.Float64()
			}
		}
		answer.Rows = append(answer.Rows, values)
	}
	harness.Must(t, rows.Err())
	return tool.Result{Text: strings.ReplaceAll(encode(metrics.Reply{Answer: answer}), "T00:00:00Z", "")}
}
