package local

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

	mu sync.Mutex
	// prepared has nil for a shape that was seen once.
	prepared map[string]*sql.Stmt
}

func (s *smallQueries) query(ctx context.Context, query string) (*sql.Rows, error) {
	shape, values := parameterize(query)
	statement, seen := s.find(shape)
	if !seen { // many a shape never comes again
		return s.db.QueryContext(ctx, shape, values...)
	}
	if statement == nil {
		var err error
		if statement, err = s.db.PrepareContext(ctx, shape); err != nil {
			return nil, err
		}
		if !s.keep(shape, statement) {
			defer statement.Close()
		}
	}
	return statement.QueryContext(ctx, values...)
}

// find notes that a shape was seen. When there are too many, a random one goes.
func (s *smallQueries) find(shape string) (statement *sql.Stmt, seen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if statement, seen = s.prepared[shape]; seen {
		return statement, true
	}
	for other, surplus := range s.prepared {
		if len(s.prepared) < mostPrepared {
			break
		}
		if delete(s.prepared, other); surplus != nil {
			go surplus.Close() // which waits for a query that is under way
		}
	}
	s.prepared[shape] = nil
	return nil, false
}

// keep is false if another request was first, or the shape has gone meanwhile.
func (s *smallQueries) keep(shape string, statement *sql.Stmt) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first, seen := s.prepared[shape]
	if seen && first == nil {
		s.prepared[shape] = statement
	}
	return seen && first == nil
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
