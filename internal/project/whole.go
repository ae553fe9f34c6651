package project

import (
	"context"
	"strings"

	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// Whole opens the unrestricted warehouse for the operator's own SQL, which may name any table.
func (p *Project) Whole(ctx context.Context, sql string) (warehouse.DB, error) {
	s := p.Acquire()
	defer s.Release()
	if err := s.needMetrics(); err != nil {
		return nil, err
	}
	source, err := s.parts.store.Current(ctx, nil)
	if err != nil {
		return nil, err
	}
	var named []schema.Name
	sql = strings.ToLower(sql)
	for _, table := range source.Schema().Tables {
		if strings.Contains(sql, strings.ToLower(table.Name.Table)) { // one table too many only costs time
			named = append(named, table.Name)
		}
	}
	if source, err = s.parts.store.Current(ctx, schema.UseAll(named...)); err != nil {
		return nil, err
	}
	return source.Whole(ctx)
}

// Version returns the warehouse as it is now, and the dialect of its databases. It has the tables that the model and
// the rules need and, with granted, every table that a role may read.
func (p *Project) Version(ctx context.Context, rules *access.Rules, granted bool) (warehouse.Version, *sqlgen.Dialect, error) {
	s := p.Acquire()
	defer s.Release()
	if err := s.needMetrics(); err != nil {
		return nil, nil, err
	}
	usage, err := s.parts.metrics.Usage(rules)
	if err != nil {
		return nil, nil, err
	}
	if granted {
		usage = rules.Usage(*usage, true)
	}
	version, err := s.parts.store.Current(ctx, usage)
	return version, s.parts.store.Dialect(), err
}
