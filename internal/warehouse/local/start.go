package local

import (
	"database/sql"
	"errors"
	"fmt"
	"sync"

	engine "github.com/duckdb/duckdb-go/v2"

	"cairn/internal/sqlgen"
)

type starting func() (*engine.Connector, error)

func (p *pool) newEngine() (*engine.Connector, error) {
	return engine.NewConnector(fmt.Sprintf("%s&threads=%d&memory_limit=%dB", options, threads(p.config), p.half), nil)
}

// startAhead begins the 15 ms that the next start would take. Every build is followed by one.
func (p *pool) startAhead() {
	next := starting(sync.OnceValues(p.newEngine))
	if p.ahead.CompareAndSwap(nil, &next) {
		go next() //nolint:errcheck // whoever takes it gets the error
	}
}

// dropAhead closes an engine that was started in vain.
func (p *pool) dropAhead() {
	if next := p.ahead.Swap(nil); next != nil {
		if connector, err := (*next)(); err == nil {
			connector.Close()
		}
	}
}

// start returns an empty instance that keeps to the project's limits, and spills into its own folder.
func (p *pool) start(spill string) (*sql.DB, *engine.Connector, error) {
	next := starting(p.newEngine)
	if ahead := p.ahead.Swap(nil); ahead != nil {
		next = *ahead
	}
	connector, err := next()
	if err != nil {
		return nil, nil, err
	}
	db := sql.OpenDB(connector)
	if _, err := db.Exec(engineSettings(spill, p.spillKB(), p.config.Metrics.TimeZone)); err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	return db, connector, nil
}

// spillKB is the disk that one engine may spill to.
func (p *pool) spillKB() int { return p.config.Limits.DiskMB << 10 / p.config.Limits.ConcurrentQueries }

// engineSettings returns the first statements of every engine. With no folder, the engine does not spill.
func engineSettings(folder string, kilobytes int, zone string) string {
	return fmt.Sprintf("SET temp_directory = %s; SET max_temp_directory_size = '%dKiB'; SET GLOBAL TimeZone = %s",
		sqlgen.DuckDB.Literal(folder), kilobytes, sqlgen.DuckDB.Literal(zone))
}
