package oracle

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"cairn/internal/warehouse"
	"cairn/test/harness"
)

// mostRows is the project's limit on rows, which no answer reaches.
const mostRows = 1_000_000

// In all worlds, these count the queries that read a summary, that steer a join, and that join a conversion to its sole base.
var onSummaries, steered, onSoleBases atomic.Int64

// watched is a warehouse that runs each text of SQL once, since the ways to ask a request often come to the same.
func watched(w warehouse.Store) warehouse.Store {
	results := map[string]*warehouse.Rows{}
	return harness.Wrapping(w, func(db warehouse.DB) warehouse.DB { return watchedDB{db, db.(warehouse.Summarizer), results} })
}

type watchedDB struct {
	warehouse.DB
	warehouse.Summarizer
	results map[string]*warehouse.Rows
}

func (d watchedDB) Query(ctx context.Context, sql string, limit int) (rows *warehouse.Rows, err error) {
	for mark, count := range map[string]*atomic.Int64{"cairn_summary_": &onSummaries, "AND hash(": &steered, "AS conversion_events": &onSoleBases} {
		if strings.Contains(sql, mark) {
			count.Add(1)
		}
	}
	if strings.HasPrefix(sql, "SELECT COUNT(*)\n") { // the planner is to take the tables for large ones
		sql = strings.Replace(sql, "\n", " * 1000000\n", 1)
	}
	key := strings.TrimSuffix(sql, fmt.Sprint("\nLIMIT ", mostRows+1))
	if d.results[key] == nil {
		d.results[key], err = d.DB.Query(ctx, sql, limit)
	}
	return d.results[key], err
}

func (d watchedDB) QuerySummaries(ctx context.Context, sql string, limit int) (*warehouse.Rows, error) {
	onSummaries.Add(1)
	return d.Summarizer.QuerySummaries(ctx, sql, limit)
}
