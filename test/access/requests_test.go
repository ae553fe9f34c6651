package access

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// request holds the arguments of query_metric.
type request struct {
	Metrics []string       `json:"metrics"`
	GroupBy []string       `json:"group_by,omitempty"`
	Filters map[string]any `json:"filters,omitempty"`
	OrderBy []string       `json:"order_by,omitempty"`
	Limit   int            `json:"limit,omitempty"`
}

var (
	everyMetric = append(slices.Sorted(maps.Keys(inputsOf)), "smallest_order", "largest_order", "median_order", "large_order",
		"spend", "return_on_spend", "running_revenue", "weekly_revenue", "spender_conversion")
	suffixes = []string{"prior_period", "prior_year", "change_pop", "change_yoy", "growth_pop", "growth_yoy", "share", "share"}
	// dimensions starts with those that most metrics have.
	dimensions      = []string{"order__region", "order__channel", "customer__segment", "order__status", "customer__email", "product__category", "refund__reason"}
	otherDimensions = []string{"customer", "order", "product", "customer__domain", "order__code_number", "customer__joined__year", "order__regoin", "segment"}
	grains          = []string{"metric_time", "metric_time__week", "metric_time__month", "metric_time__year", "metric_time__extract_dow"}
)

// name picks from options, and nine times in ten one that the role was offered.
func (d dice) name(options ...string) string {
	offered := slices.DeleteFunc(slices.Clone(options), func(name string) bool {
		return !strings.Contains(d.offered, " "+name+":") && !strings.Contains(d.offered, " "+name+`\n`)
	})
	if len(offered) > 0 && !d.oneIn(10) {
		options = offered
	}
	if slices.Contains(dimensions, options[0]) {
		return skewed(d, options...)
	}
	return pick(d, options...)
}

// call makes a random call of any tool.
func (d dice) call(withSQL bool) (tool, arguments string) {
	switch n := d.IntN(100); {
	case n < 2:
		return "list_metrics", encode(map[string]any{"search": pick(d, "", "", "revenue", "Secret", "region", d.value("segment", true))})
	case n < 6:
		return "describe_metric", encode(map[string]any{"metric": d.name(everyMetric...) + pick(d, "", "", "", "s", "__share")})
	case n < 7:
		return pick(d, "ask_back", "cannot_answer"), `{"question": "Which year?", "reason": "It asks for a cause."}`
	case n < 20 && withSQL:
		return "run_sql", encode(map[string]any{"sql": d.sql()})
	}
	return "query_metric", encode(d.anyRequest())
}

// plainRequest makes a request for which the tests can count people.
func (d dice) plainRequest() request {
	r := request{Metrics: []string{}, Filters: map[string]any{}}
	for range pick(d, 0, 1, 1, 1, 1, 1, 1, 2, 2, 3) {
		r.Metrics = append(r.Metrics, d.name(everyMetric[:len(inputsOf)]...))
		if d.oneIn(4) {
			r.Metrics[len(r.Metrics)-1] += "__" + pick(d, suffixes...)
		}
	}
	for range pick(d, 0, 1, 1, 1, 2) {
		r.GroupBy = append(r.GroupBy, d.name(dimensions...))
	}
	if len(r.Metrics) == 0 {
		r.GroupBy = append(r.GroupBy, d.name(dimensions...))
	} else if d.oneIn(4) {
		r.Filters["metric_time"] = pick(d, "2026-01", "2026-02")
	} else if all := strings.Join(r.Metrics, " "); d.oneIn(4) || strings.Contains(all, "__") || strings.Contains(all, "before") {
		r.GroupBy = append(r.GroupBy, "metric_time__month")
	}
	for range pick(d, 0, 0, 0, 1, 1, 2) {
		name := d.name(dimensions...)
		r.Filters[name] = pick[any](d, d.valueOf(name), []any{d.valueOf(name), d.valueOf(name)}, map[string]any{"not": d.valueOf(name)})
	}
	if len(r.Metrics) > 0 && len(r.GroupBy) > 0 && d.oneIn(4) {
		r.Filters[r.Metrics[0]] = map[string]any{pick(d, "top", "bottom", "gt", "lte", "not"): 1 + d.IntN(3)}
	}
	if columns := slices.Concat(r.Metrics, r.GroupBy); d.oneIn(5) {
		r.OrderBy, r.Limit = []string{pick(d, "", "-") + pick(d, columns...)}, d.IntN(3)
	}
	return r
}

func (d dice) valueOf(dimension string) any {
	column := dimension[strings.LastIndex(dimension, "_")+1:]
	value := d.value(column, d.oneIn(2))
	for tries := d.IntN(6); tries > 0 && !strings.Contains(d.offered, value); tries-- {
		value = d.value(column, false)
	}
	if value == "" {
		return nil
	}
	return value
}

// anyRequest adds the rest of the grammar, and mistakes.
func (d dice) anyRequest() request {
	r := d.plainRequest()
	if d.oneIn(4) {
		r.Metrics = append(r.Metrics, d.name(everyMetric[len(inputsOf):]...))
	}
	if d.oneIn(3) {
		r.GroupBy = append(r.GroupBy, pick(d, pick(d, grains...), pick(d, grains...), pick(d, otherDimensions...)))
	}
	switch name := d.name(dimensions...); d.IntN(16) {
	case 0:
		r.Filters[name] = map[string]any{"contains": pick(d, "e", "ER", "secret", "x", "@")}
	case 1:
		r.Filters[name] = map[string]any{pick(d, "gt", "lte"): pick(d, "E", "Secret", "p")}
	case 2:
		r.Filters[name] = map[string]any{"any": d.valueOf(name)}
	case 3:
		r.Filters[name] = map[string]any{"not": map[string]any{"any": pick(d, d.valueOf(name), any(map[string]any{"not": d.valueOf(name)}))}}
	case 4:
		r.Filters[pick(d, otherDimensions...)] = pick[any](d, 1, 7, 1003, map[string]any{"gt": 7}, nil)
	case 5, 6:
		r.Filters["metric_time"] = pick[any](d, 2024, 2026, "2026-02-27", "this month", "last 30 days", "year to date", map[string]any{"gte": "2026-02"}, nil)
	}
	return r
}

// sql makes a caller's own SQL, which may fail or pry.
func (d dice) sql() string {
	table, other := pick(d, tableNames...), pick(d, tableNames...)
	return strings.NewReplacer("$table", table, "$other", other, "$column", pick(d, columnsOf[table]...), "$n", fmt.Sprint(d.IntN(40))).Replace(pick(d,
		"SELECT * FROM $table",
		"SELECT rowid, t FROM $table t LIMIT 5 OFFSET $n",
		"SELECT count(*), count($column), min($column), max($column) FROM $table",
		"SELECT $column, count(*) FROM $table GROUP BY ALL ORDER BY ALL",
		"SELECT string_agg(CAST($column AS TEXT)) FROM $table",
		"SELECT stats($column) FROM $table LIMIT 1",
		"SELECT typeof($column) FROM $table LIMIT 1",
		"SELECT enum_range($column) FROM $table LIMIT 1",
		"SELECT enum_range(NULL::regions), $n",
		"SELECT CAST($column AS INTEGER) FROM $table",
		"SELECT error(CAST($column AS TEXT)) FROM $table WHERE CAST($column AS TEXT) = 'Secret'",
		"SELECT $columnx FROM $table",
		"SELECT count(*) FROM $table a, $other b WHERE a.rowid = b.rowid + $n",
		"SELECT max(COLUMNS(*)) FROM $table",
		"SELECT count(*) FROM $table USING SAMPLE 50 PERCENT (bernoulli, $n)",
		"SELECT * FROM (SUMMARIZE $table)",
		"SELECT estimated_size FROM duckdb_tables()",
		"SELECT * FROM pragma_storage_info('$table')",
		"SELECT * FROM information_schema.columns",
		"SELECT current_database(), $n",
		"EXPLAIN SELECT * FROM $table",
	))
}
