package stats

import (
	"context"

	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

// Blame explains why a query over some expressions failed. It returns model.Broken if one of the model's
// expressions does not run even on no rows, and otherwise the failure as it is.
func (s *Stats) Blame(ctx context.Context, failure error, exprs ...*sqlgen.Expr) error {
	if failure == nil || problem.Is(failure) || ctx.Err() != nil {
		return failure
	}
	probe := func(e *model.Expression, at problem.Place) bool {
		if e == nil || e.Column.Name != "" {
			return true
		}
		_, err := s.Kind(ctx, e)
		if err != nil && s.Responds(ctx) {
			failure = model.Broken{At: at, Detail: err}
		}
		return err == nil
	}
	isSound := true
	query.Walk(func(node query.Node) bool {
		switch node := node.(type) {
		case query.Expression:
			isSound = isSound && probe(node.Expression, node.At)
		case query.Column:
			isSound = isSound && probe(node.Value, node.Element.At)
			for _, hop := range node.Path {
				for _, key := range []model.Field{hop.Matches[0].Left, hop.Matches[0].Right} {
					isSound = isSound && probe(key.Value, key.Element.At)
				}
			}
		}
		return isSound
	}, exprs...)
	return failure
}

// Responds reports whether the database still answers, so that a failure was the query's own.
func (s *Stats) Responds(ctx context.Context) bool {
	_, err := s.Query(ctx, &sqlgen.Statement{Select: &sqlgen.Select{}}, 1)
	return err == nil
}
