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

// DuckDB's own optimizer loses every group of this query, unless the empty table is fenced.
func TestProvenanceRunsBesideAnEmptyTable(t *testing.T) {
	const data = `
		CREATE TABLE lines AS SELECT i AS line, i AS plan, 10 + 9 * i AS amount, 5 * i AS size, DATE '2024-01-01' AS day, 1 AS tenant
		FROM range(3) AS t(i);
		CREATE TABLE plans (plan BIGINT, tier VARCHAR, tenant INTEGER);`
	p := openFiles(t, "warehouse.path = 'world.duckdb'\nmetrics = {models = 'model.yml', sql = true}", `
tables = ['main.*']
roles.analyst.row_filter = 'own'
row_filters.own = {'main.lines' = 'tenant = 1', 'main.plans' = 'tenant = 1'}`, `
models:
  - name: lines
    semantic_model: true
    agg_time_dimension: day
    columns: [{name: line, entity: primary}, {name: plan, entity: foreign}, {name: day, granularity: day, dimension: time}]
    metrics: [{name: net, agg: sum, expr: amount - size}]
  - name: plans
    semantic_model: true
    columns: [{name: plan, entity: primary}, {name: tier, dimension: categorical}]
`, data)
	stock, err := sql.Open("duckdb", "")
	harness.Must(t, err)
	defer stock.Close()
	_, err = stock.ExecContext(t.Context(), data)
	harness.Must(t, err)

	result := p.call(`{"metrics": ["net"], "group_by": ["line"], "filters": {"plan__tier": null, "net": {"gt": 2}}}`)
	if result.IsError {
		t.Fatal(result.Text)
	}
	want := [][]any{{0.0, 10.0}, {1.0, 14.0}, {2.0, 18.0}}
	text := answerOf(result).Provenance.SQL
	if difference := differ(answerOf(runOn(t, stock, text)), want); difference != "" {
		t.Errorf("%s\n%s", difference, text)
	}
	if differ(answerOf(runOn(t, stock, strings.ReplaceAll(text, "OFFSET 0", ""))), want) == "" {
		t.Errorf("DuckDB no longer needs the fence:\n%s", text)
	}
}
