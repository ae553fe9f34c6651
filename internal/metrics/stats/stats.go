// Package stats reads and remembers what planning needs to know of a role's data: its values, how far its dates
// reach, and whether its keys repeat. Each look is a probe: a small query on the role's own database.
package stats

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"

	"cairn/internal/memo"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/plan"
	"cairn/internal/metrics/query"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// Stats serves one call. It implements query.Stats.
type Stats struct {
	DB      warehouse.DB
	Dialect *sqlgen.Dialect
	View    *model.View
	Options plan.Options
	// LoadedAt lists the columns to try for the time at which a row was loaded.
	LoadedAt         []string
	MinimumGroupSize int

	// Cache is shared by all roles. Owner is part of every key, and names this view of this database.
	Cache *memo.Cache
	Owner any
	// Lifetime is how long a hint is trusted. IsMutable is true if the rows can change meanwhile.
	Lifetime  time.Duration
	IsMutable bool

	version string
}

// CanChange reports whether the data can change under what is remembered.
func (s *Stats) CanChange() bool { return s.IsMutable }

// Target is the role's database, as SQL is written for it.
func (s *Stats) Target() sqlgen.Target {
	return sqlgen.Target{Dialect: s.Dialect, Relation: s.DB.Relation}
}

// Query runs a statement, and reads at most limit rows (0 means all).
func (s *Stats) Query(ctx context.Context, statement *sqlgen.Statement, limit int) (*warehouse.Rows, error) {
	return Traced(ctx, s.Dialect, func(ctx context.Context) (*warehouse.Rows, error) {
		return s.DB.Query(ctx, s.Target().Render(statement), limit)
	})
}

// Traced runs a query in a span of its own. The span holds no SQL and no error text, since both can quote data.
func Traced(ctx context.Context, dialect *sqlgen.Dialect, run func(context.Context) (*warehouse.Rows, error)) (*warehouse.Rows, error) {
	ctx, span := otel.Tracer("cairn").Start(ctx, "query")
	defer span.End()
	rows, err := run(ctx)
	if err != nil {
		span.SetStatus(codes.Error, "")
	} else if span.IsRecording() {
		span.SetAttributes(attribute.String("db.system.name", dialect.Name), attribute.Int("db.response.returned_rows", len(rows.Values)))
	}
	return rows, err
}

// run runs a probe, once it is known that none of its joins would count a row twice.
func (s *Stats) run(ctx context.Context, p *plan.Plan) (*warehouse.Rows, error) {
	if err := s.CheckKeys(ctx, p.Keys); err != nil {
		return nil, err
	}
	return s.Query(ctx, p.Statement, 0)
}

type cacheKey struct {
	owner any
	probe string
	key   sqlgen.Key
}

// cached gives what a probe found, if that is no older than the lifetime. The size is in bytes.
func (s *Stats) cached[V any](ctx context.Context, probe string, key sqlgen.Key, read func(context.Context) (V, int, error)) (V, error) {
	return s.Cache.Get(ctx, cacheKey{s.Owner, probe, key}, s.Lifetime, read)
}

// dataVersion is the version of the data as this call first found it.
func (s *Stats) dataVersion(ctx context.Context) (_ string, err error) {
	if s.version == "" {
		s.version, err = s.DB.DataVersion(ctx)
	}
	return s.version, err
}

// operand reads an expression of a table's own.
func operand(e *model.Expression) *sqlgen.Expr {
	return sqlgen.Slot(query.Expression{Name: "value", Expression: e})
}

// Kind asks the engine for the kind of an expression's values. The error is the engine's if it cannot run it.
func (s *Stats) Kind(ctx context.Context, e *model.Expression) (schema.Kind, error) {
	return s.cached(ctx, "kind", sqlgen.KeyOf(e), func(ctx context.Context) (schema.Kind, int, error) {
		p := plan.Probe(&query.Rows{Table: e.Table}, 0, s.Options, operand(e))
		p.Statement.Select.Where = []*sqlgen.Expr{sqlgen.False}
		rows, err := s.run(ctx, p)
		if err != nil {
			return schema.Other, 0, err
		}
		return rows.Columns[0].Kind(), 0, nil
	})
}

// Aggregates looks at all of the role's rows of an expression's table. What it finds must shape only a plan, never a reply.
func (s *Stats) Aggregates(ctx context.Context, e *model.Expression, functions ...sqlgen.Form) ([]any, error) {
	columns := make([]*sqlgen.Expr, len(functions))
	for i, function := range functions {
		columns[i] = sqlgen.Aggregate(function, operand(e), nil)
	}
	return s.cached(ctx, "aggregates", sqlgen.KeyOf(columns), func(ctx context.Context) ([]any, int, error) {
		rows, err := s.run(ctx, plan.Probe(&query.Rows{Table: e.Table}, 0, s.Options, columns...))
		if err != nil {
			return nil, 0, err
		}
		return rows.Values[0], 0, nil
	})
}

// CountRows counts the rows of a relation that pass some conditions, as Count does.
func (s *Stats) CountRows(ctx context.Context, from *sqlgen.Relation, where ...*sqlgen.Expr) int64 {
	all := []sqlgen.Output{{Expr: sqlgen.Aggregate(sqlgen.Count, sqlgen.Raw("*"), nil)}}
	return s.Count(ctx, &sqlgen.Select{Columns: all, From: from, Where: where})
}

// Count runs a query that gives one whole number. It gives 0 on a failure, which the plan then meets for itself.
func (s *Stats) Count(ctx context.Context, sel *sqlgen.Select) int64 {
	statement := &sqlgen.Statement{Select: sel}
	count, _ := s.cached(ctx, "count", sqlgen.KeyOf(s.Target().Render(statement)), func(ctx context.Context) (int64, int, error) {
		rows, err := s.Query(ctx, statement, 1)
		if err != nil {
			return 0, 0, err
		}
		count, _ := rows.Values[0][0].(int64)
		return count, 0, nil
	})
	return count
}
