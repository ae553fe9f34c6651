package metrics

import (
	"context"
	"slices"

	"cairn/internal/sqlgen"
)

// provenanceSQL writes a statement for a reader to run again.
// A stock DuckDB's projection_pullup optimizer can drop every row where a query joins to a filtered subquery that
// is empty. Cairn runs with it off, but a reader does not, so such a subquery is fenced.
func (s *session) provenanceSQL(ctx context.Context, statement *sqlgen.Statement) string {
	target := s.stats.Target()
	if target.Dialect != sqlgen.DuckDB {
		return target.Render(statement)
	}
	fenced := &sqlgen.Statement{Select: s.fenceEmptyJoins(ctx, statement.Select), Steps: map[string]*sqlgen.Select{}}
	for name, step := range statement.Steps {
		fenced.Steps[name] = s.fenceEmptyJoins(ctx, step)
	}
	return target.Render(fenced)
}

// fenceEmptyJoins returns a copy of the block, in which each joined subquery that filters an empty table is fenced.
func (s *session) fenceEmptyJoins(ctx context.Context, block *sqlgen.Select) *sqlgen.Select {
	visit := func(r *sqlgen.Relation) *sqlgen.Relation {
		if r == nil || r.Select == nil {
			return r
		}
		c := *r
		c.Select = s.fenceEmptyJoins(ctx, r.Select)
		return &c
	}
	c := *block
	c.From, c.Joins = visit(c.From), slices.Clone(c.Joins)
	for i := range c.Joins {
		r := visit(c.Joins[i].Relation)
		if c.Joins[i].Relation = r; r.Select != nil && r.Table.Table != "" && len(r.Select.Where) > 0 {
			r.Select.Fenced = s.stats.CountRows(ctx, &sqlgen.Relation{Table: r.Table}) == 0
		}
	}
	return &c
}
