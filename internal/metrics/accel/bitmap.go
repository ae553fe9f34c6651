package accel

import (
	"cairn/internal/calendar"
	"cairn/internal/metrics/plan"
	"cairn/internal/metrics/query"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// maxBits bounds the bitmaps of all of a scan's groups together.
const maxBits = 128 << 20

const countBits sqlgen.Form = "COALESCE(bit_count(bitstring_agg(CAST({0} AS BIGINT), {1}, {2})), 0)"

// bitmap counts distinct whole numbers with one bit for each in each group. That is exact, and several
// times faster than hashing, as long as there are few groups.
func (r *run) bitmap(scan *plan.Scan) *sqlgen.Select {
	changed := false
	sel := scan.Select.Rewritten(func(e *sqlgen.Expr) *sqlgen.Expr {
		if e.Op() != sqlgen.OpAggregate || !e.Is(string(sqlgen.CountDistinct)) {
			return nil
		}
		low, high, ok := r.intRange(scan, e.Arg(0))
		if !ok || (float64(high)-float64(low)+1)*r.maxGroups(scan.Rows) > maxBits {
			return e
		}
		changed = true
		return sqlgen.Aggregate(countBits, e.Arg(0), e.Arg(1), sqlgen.Literal(low), sqlgen.Literal(high))
	})
	if !changed {
		return nil
	}
	return sel
}

// intRange gives the lowest and highest value of a column of whole numbers.
func (r *run) intRange(scan *plan.Scan, value *sqlgen.Expr) (low, high int64, ok bool) {
	e := scan.Values[value.Key()]
	if e == nil || e.Column.Kind() != schema.Integer {
		return 0, 0, false
	}
	ends, err := r.Stats.Aggregates(r.ctx, e, sqlgen.Min, sqlgen.Max)
	if err != nil {
		return 0, 0, false
	}
	low, hasLow := ends[0].(int64)
	high, hasHigh := ends[1].(int64)
	return low, high, hasLow && hasHigh && high-low >= 0
}

// maxGroups bounds the number of some rows' groups from above. What is not known counts as too many.
func (r *run) maxGroups(rows *query.Rows) float64 {
	groups := 1.0
	for _, g := range rows.Groups {
		count := int64(maxBits)
		switch c := g.Column(); {
		case c.Element == nil || c.Element.IsEntity() || rows.Window != nil:
		case !c.IsTime():
			if distinct, err := r.Stats.Aggregates(r.ctx, c.Value, sqlgen.CountDistinct); err == nil {
				count = distinct[0].(int64) + 1
			}
		case c.Custom != nil || c.Grain >= calendar.Day:
			if coverage, err := r.Stats.Coverage(r.ctx, c.Value.Table, &c.Field, query.Recent); err == nil {
				if count = int64(coverage.Dates.Days()) + 2; c.Grain >= calendar.Month {
					count = count/28 + 2
				}
			}
		}
		groups *= float64(count)
	}
	return groups
}
