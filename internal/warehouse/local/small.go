package local

import (
	"context"
	"database/sql"
	"sync"
)

// maxPrepared bounds the statements that an instance keeps prepared.
const maxPrepared = 512

// smallQueries runs queries on rollups. Planning such a query costs ten times more than running
// it, so each shape is planned once for all its values, and without the optimizer.
type smallQueries struct {
	db *sql.DB

	mu sync.Mutex
	// prepared has nil for a shape that was seen once.
	prepared map[string]*sql.Stmt
}

func (s *smallQueries) query(ctx context.Context, shape string, values []any) (*sql.Rows, error) {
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
		if len(s.prepared) < maxPrepared {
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
