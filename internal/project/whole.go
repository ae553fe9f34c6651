package project

import (
	"context"
	"strings"

	"cairn/internal/schema"
	"cairn/internal/warehouse"
)

// Whole opens the unrestricted warehouse for the operator's own SQL, which may name any table.
func (p *Project) Whole(ctx context.Context, sql string) (warehouse.DB, error) {
	current, err := p.withMetrics()
	if err != nil {
		return nil, err
	}
	source, err := current.warehouse.Current(ctx, nil)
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
	if source, err = current.warehouse.Current(ctx, schema.UseAll(named...)); err != nil {
		return nil, err
	}
	return source.Whole(ctx)
}
