package duckdb

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"

	"cairn/internal/sqltext"
)

// mostPrepared bounds the statements that an instance keeps prepared.
const mostPrepared = 512

// smallQueries runs queries on summaries. Planning such a query costs ten times more than running
// it, so each shape is planned once for all its values, and without the optimizer.
type smallQueries struct {
	db *sql.DB

	mu       sync.Mutex
	prepared map[string]*sql.Stmt
}

func (s *smallQueries) query(ctx context.Context, query string) (*sql.Rows, error) {
	shape, values := parameterize(query)
	s.mu.Lock()
	statement := s.prepared[shape]
	s.mu.Unlock()
	if statement == nil {
		var err error
		if statement, err = s.db.PrepareContext(ctx, shape); err != nil {
			return nil, err
		}
		statement = s.keep(shape, statement)
	}
	return statement.QueryContext(ctx, values...)
}

// keep remembers a statement, unless another request was first. When there are too many, a random one goes.
func (s *smallQueries) keep(shape string, statement *sql.Stmt) *sql.Stmt {
	s.mu.Lock()
	defer s.mu.Unlock()
	if first := s.prepared[shape]; first != nil {
		statement.Close()
		return first
	}
	for other, surplus := range s.prepared {
		if len(s.prepared) < mostPrepared {
			break
		}
		delete(s.prepared, other)
		go surplus.Close() // which waits for a query that is under way
	}
	s.prepared[shape] = statement
	return statement
}

// parameterize takes out of a query the dates and texts that it compares with.
func parameterize(query string) (shape string, values []any) {
	e, err := sqltext.Scan(query)
	if err != nil {
		return query, nil
	}
	inList := false
	isValue := func(i int) bool { return i < len(e) && e[i].Kind == sqltext.String && e[i].Text[0] == '\'' }
	isDate := func(i int) bool { return e.Is(i, "date") && e.Is(i-1, "=", "<", "<=", ">", ">=") && isValue(i+1) }
	shape = e.Replace(func(i int) (string, bool) {
		inList = e.Is(i-1, "in") && e.Is(i, "(") || inList && (isValue(i) || e.Is(i, ","))
		switch {
		case isDate(i):
			return "", true
		case isDate(i - 1):
			date, err := time.Parse(time.DateOnly, e[i].Name())
			if err != nil {
				return "DATE " + e[i].Text, true
			}
			values = append(values, date)
			return fmt.Sprintf("$%d::DATE", len(values)), true
		case isValue(i) && (inList || e.Is(i-1, "=")):
			values = append(values, e[i].Name())
			return fmt.Sprintf("$%d", len(values)), true
		}
		return "", false
	}).String()
	return shape, values
}
