package metrics

import (
	"context"
	"fmt"
	"slices"

	"cairn/internal/metrics/plan"
	"cairn/internal/metrics/query"
	"cairn/internal/warehouse"
)

// read runs a plan or, on the embedded engine, the fastest one that gives the same rows.
func (s *session) read(ctx context.Context, q *query.Query, p plan.Plan, mostRows int) (*warehouse.Rows, error) {
	summarizer, ok := s.db.(warehouse.Summarizer)
	if !ok {
		return s.readTables(ctx, q, p, mostRows)
	}
	for sketches := true; ; sketches = false {
		p, err := s.tune(ctx, q, summarizer, sketches)
		if err != nil {
			return nil, err
		}
		var rows *warehouse.Rows
		if p.Small {
			rows, err = summarizer.QuerySummaries(ctx, p.SQL, mostRows)
		} else {
			rows, err = s.readTables(ctx, q, p, mostRows)
		}
		if err != nil || !p.Sketched || showsEveryMetric(q, rows) {
			return rows, err
		}
	}
}

func (s *session) readTables(ctx context.Context, q *query.Query, p plan.Plan, mostRows int) (*warehouse.Rows, error) {
	if mostRows > 0 && q.Limit == 0 && len(q.Groups) > 0 { // lets the engine keep only the leading rows as it sorts
		p.SQL += fmt.Sprintf("\nLIMIT %d", mostRows+1)
	}
	return s.db.Query(ctx, p.SQL, mostRows)
}

// tune plans a query for the embedded engine: on summaries, if all that it could use are there.
func (s *session) tune(ctx context.Context, q *query.Query, summarizer warehouse.Summarizer, sketches bool) (plan.Plan, error) {
	options := s.planOptions()
	options.Summary, options.Tuned, options.Sketches = summarizer.Summary, true, sketches
	options.Count = func(sql string) int64 { return s.count(ctx, sql) }
	options.IsUnique = func(key plan.Key) bool { return s.checkKey(ctx, key) == nil }
	p, err := plan.Build(q, options)
	if p.Missing == 0 {
		return p, err
	}
	options.Summary = nil
	return plan.Build(q, options)
}

// count gives 0 on a failure, which the query that it is planning then meets for itself.
func (s *session) count(ctx context.Context, sql string) int64 {
	known, _ := s.Remember(ctx, sql, func(ctx context.Context) (any, int, error) {
		rows, err := s.db.Query(ctx, sql, 1)
		if err != nil {
			return nil, 0, err
		}
		return rows.Values[0][0], 0, nil
	})
	count, _ := known.(int64)
	return count
}

// showsEveryMetric reports whether each metric has a cell that the minimum group size lets be seen.
func showsEveryMetric(q *query.Query, rows *warehouse.Rows) bool {
	for i := range q.Metrics {
		flag := len(q.Groups) + len(q.Metrics) + i
		if !slices.ContainsFunc(rows.Values, func(row []any) bool { return row[flag] == true }) {
			return false
		}
	}
	return true
}
