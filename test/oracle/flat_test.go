package oracle

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"cairn/test/harness"
)

const flatModel = `
models:
  - name: sales
    semantic_model: true
    agg_time_dimension: sold
    columns:
      - {name: id, entity: {type: primary, name: sale}}
      - {name: sold, granularity: %s, dimension: time}
      - {name: shop, dimension: categorical}
    metrics:
      - {name: revenue, agg: sum, expr: amount}
      - {name: sales, agg: count, expr: id}
      - {name: largest, agg: max, expr: amount}
      - {name: shops, agg: count_distinct, expr: shop}
      - {name: closing, agg: sum, expr: amount, non_additive_dimension: {name: sold, window_agg: max}}
  - name: calendar
    time_spine: {standard_granularity_column: day, custom_granularities: [{name: retail_quarter}, {name: retail_year}]}
    columns: [{name: day, granularity: day}]
metrics:
  - {name: basket, type: ratio, numerator: revenue, denominator: sales}
  - {name: rolling, type: cumulative, input_metric: revenue, window: 28 days}
  - {name: week_before, type: derived, expr: revenue, input_metrics: [{name: revenue, offset_window: 7 days}]}
  - {name: repeats, type: conversion, base_metric: sales, conversion_metric: sales, entity: sale, window: 1 day}
`

// Two shops sell 10 in every hour or day, up to a random moment, and one row is dated decades ahead.
// Wherever the two sides of a comparison are equally long, nothing has grown.
func TestFlatDataHasNoGrowth(t *testing.T) {
	compared := 0
	for seed := range setting(t, "CAIRN_FLAT_WORLDS", 4) {
		r := random{rand.New(rand.NewPCG(uint64(seed), 1))}
		grain, zone := []string{"day", "hour"}[seed%2], pick(r, "UTC", "Asia/Kolkata", "Asia/Tokyo")
		end := time.Date(2026, time.Month(3+r.IntN(8)), 2+r.IntN(26), r.IntN(24), 0, 0, 0, time.UTC)
		t.Setenv("CAIRN_TODAY", end.AddDate(0, 0, r.IntN(3)).Format(time.DateOnly))
		sold := map[string]string{"day": "t::DATE", "hour": fmt.Sprintf("t AT TIME ZONE '%s'", zone)}[grain]
		p := openFiles(t, fmt.Sprintf("[warehouse]\npath = \"world.duckdb\"\n[metrics]\nmodels = \"model.yml\"\ntime_zone = %q\n", zone),
			"tables = [\"main.*\"]\n[roles.analyst]\n", fmt.Sprintf(flatModel, grain), fmt.Sprintf(`
			CREATE TABLE sales AS SELECT row_number() OVER () AS id, %s AS sold, shop, 10 AS amount
			FROM (FROM range(TIMESTAMP '2024-03-04', TIMESTAMP '%s', INTERVAL 1 %s) UNION ALL SELECT TIMESTAMP '2062-03-01') AS times(t),
				(VALUES ('a'), ('b')) AS shops(shop);
			CREATE TABLE calendar AS SELECT DATE '2024-03-04' + i::INTEGER AS day, 2024 + i // 364 AS retail_year, 1 + i %% 364 // 91 AS retail_quarter
			FROM range(4 * 364) AS days(i);`, sold, end.Format(time.DateTime), grain))
		for _, request := range []struct {
			suffix, period string
			groups         []string
		}{
			{"yoy", "this year", nil}, {"yoy", "this year", []string{"metric_time__month", "shop"}}, {"pop", "this month", nil},
			{"pop", "last 3 weeks", []string{"metric_time__week"}}, {"yoy", "this week", nil}, {"pop", "last 5 days", []string{"metric_time__day"}},
			{"pop", "this retail_quarter", nil}, {"yoy", "this retail_quarter", []string{"metric_time__retail_quarter"}},
		} {
			for _, name := range []string{"revenue", "largest", "shops", "closing", "basket", "rolling", "week_before", "repeats"} {
				arguments := encode(object{
					"metrics": []string{name + "__growth_" + request.suffix}, "group_by": request.groups, "filters": object{"metric_time": request.period},
				})
				result := p.call(arguments)
				if result.IsError {
					harness.Must(t, fmt.Errorf("%s: %s", arguments, result.Text))
				}
				for _, row := range answerOf(result).Rows {
					if growth, ok := row[len(row)-1].(float64); ok && math.Abs(growth) > 1e-9 {
						t.Errorf("by the %s up to %s in %s, %s gives %v", grain, end, zone, arguments, row)
					} else if ok {
						compared++
					}
				}
			}
		}
	}
	if compared < 500 {
		t.Errorf("only %d growths were not null", compared)
	}
}
