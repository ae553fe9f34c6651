package stats

import (
	"context"
	"math"
	"time"

	"cairn/internal/metrics/model"
	"cairn/internal/metrics/plan"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// CheckKeys returns a problem if a join would count rows twice. What it finds holds for one version of the data only.
func (s *Stats) CheckKeys(ctx context.Context, keys []plan.UniqueKey) error {
	if len(keys) == 0 {
		return nil
	}
	version, err := s.DB.DataVersion(ctx)
	for _, key := range keys {
		var fault string
		if err == nil {
			fault, err = s.keyFault(ctx, plan.UniqueKey{Hop: key.Hop, IsGrouped: key.IsGrouped}, version)
		}
		if err == nil && fault != "" && key.Among != nil {
			fault, err = s.keyFault(ctx, key, version)
		}
		if err != nil {
			return err
		} else if fault != "" {
			return problem.Errorf("%s", fault)
		}
	}
	return err
}

// KeyRepeats reports whether a joined table was last seen with several rows for one key.
func (s *Stats) KeyRepeats(ctx context.Context, hop model.Hop) (bool, error) {
	key := plan.UniqueKey{Hop: hop}
	return s.cached(ctx, "repeats", key.Key(), func(ctx context.Context) (bool, int, error) {
		err := s.CheckKeys(ctx, []plan.UniqueKey{key})
		if problem.Is(err) {
			return true, 0, nil
		}
		return false, 0, err
	})
}

// keyFault says why a key is not unique. It is empty when it is.
func (s *Stats) keyFault(ctx context.Context, key plan.UniqueKey, version string) (string, error) {
	full := cacheKey{s.Owner, "key", sqlgen.KeyOf(key, version)}
	return s.Cache.Get(ctx, full, time.Duration(math.MaxInt64), func(ctx context.Context) (string, int, error) {
		for _, check := range key.Checks(s.Options) {
			if fails, err := s.fails(ctx, check, version); fails || err != nil {
				return check.Problem, 0, err
			}
		}
		return "", 0, nil
	})
}

// mayRepeat is true when a whole number repeats, and seldom otherwise. It is far cheaper than grouping.
const mayRepeat sqlgen.Form = "(bit_count(bitstring_agg(CAST({0} & 16777215 AS INTEGER), 0, 16777215)) < COUNT({0}))"

func (s *Stats) fails(ctx context.Context, check plan.KeyCheck, version string) (bool, error) {
	if check.IsOfCollation && s.ComparesBytes(ctx) {
		return false, nil
	}
	if indexed, ok := s.DB.(warehouse.Indexed); ok && check.Column.Name != "" {
		if unique, err := indexed.HasUniqueIndex(ctx, check.Table, check.Column.Name); unique || err != nil {
			return false, err
		}
	}
	queries := []*sqlgen.Select{check.Select}
	if s.Dialect == sqlgen.DuckDB && check.Column.Kind() == schema.Integer {
		queries = []*sqlgen.Select{{From: check.Rows, Having: mayRepeat.Of(check.Value)}, check.Select}
	}
	// Several joins lead to one table, and all of them ask the same of it.
	full := cacheKey{s.Owner, "check", sqlgen.KeyOf(s.Target().Render(&sqlgen.Statement{Select: check.Select}), version)}
	return s.Cache.Get(ctx, full, time.Duration(math.MaxInt64), func(ctx context.Context) (bool, int, error) {
		for _, sel := range queries {
			if rows, err := s.Query(ctx, &sqlgen.Statement{Select: sel}, 1); err != nil || len(rows.Values) == 0 {
				return false, 0, err
			}
		}
		return true, 0, nil
	})
}

// ComparesBytes reports whether all of the database's text is equal only by its bytes.
func (s *Stats) ComparesBytes(ctx context.Context) bool {
	if s.Dialect.NoCollation == "" {
		return true
	}
	return s.Count(ctx, &sqlgen.Select{Columns: []sqlgen.Output{{Expr: sqlgen.Raw("(" + s.Dialect.NoCollation + ")")}}}) == 1
}
