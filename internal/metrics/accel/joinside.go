package accel

import (
	"slices"

	"cairn/internal/metrics/plan"
	"cairn/internal/sqlgen"
)

// ManyRows is the size of a joined table from which it pays to count before joining. Tests lower it.
var ManyRows int64 = 200_000

// opaqueTrue is a test that any value passes, though the optimizer cannot tell.
const opaqueTrue sqlgen.Form = "(hash({0}) IS NOT NULL)"

// chooseBuildSide has the engine hash a large joined table, where more of the scanned table's rows pass its filters.
// DuckDB takes any filter to keep a fifth, and so would hash the larger side. A filter that keeps every key evens that out.
func (r *run) chooseBuildSide(scan *plan.Scan) *sqlgen.Select {
	sel := *scan.Select
	readsBeyond := func(e *sqlgen.Expr) bool {
		return e.Op() == sqlgen.OpStep || e.Op() == sqlgen.OpTable || e.Op() == sqlgen.OpColumn && e.Data() != sel.From.Name()
	}
	if scan.Rows.Table.Source == nil || len(sel.Joins) == 0 || len(sel.Where) == 0 || sqlgen.And(sel.Where...).Has(readsBeyond) {
		return nil
	}
	count := func(from *sqlgen.Relation, where ...*sqlgen.Expr) int64 {
		return r.Stats.CountRows(r.ctx, from, where...)
	}
	all, changed := count(&sqlgen.Relation{Table: sel.From.Table}), false
	sel.Joins = slices.Clone(sel.Joins)
	for i, join := range sel.Joins {
		if all < ManyRows || join.Relation.Table.Table == "" || scan.Calendar[join.Relation.Name()] {
			continue
		}
		if rows := count(&sqlgen.Relation{Table: join.Relation.Table}); rows >= ManyRows && all > rows && count(sel.From, sel.Where...) > rows {
			sel.Joins[i].On, changed = append(slices.Clip(join.On), opaqueTrue.Of(join.On[0].Arg(1))), true
		}
	}
	if !changed {
		return nil
	}
	return &sel
}
