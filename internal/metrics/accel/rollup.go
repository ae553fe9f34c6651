package accel

import (
	"slices"

	"cairn/internal/metrics/plan"
	"cairn/internal/sqlgen"
)

// maxDistinctRange is how many whole numbers a rollup may keep apart for a distinct count, and still be small.
const maxDistinctRange = 1000

// rollup reads a scan's partial sums from a table in memory. Without the request's own filters those sums are
// the same for every request of its shape, so the store builds them once, after the first such request.
func (r *run) rollup(scan *plan.Scan) *sqlgen.Select {
	s := newSplit(scan, func(condition *sqlgen.Expr) bool { return scan.Fixed[condition.Key()] })
	if s == nil || len(s.inner.StepsRead()) > 0 || slices.ContainsFunc(s.outer.Where, readsStepByRow) {
		return nil
	}
	for _, value := range s.distinct {
		if low, high, ok := r.intRange(scan, value); !ok || high-low > maxDistinctRange {
			return nil
		}
	}
	render := func(sel *sqlgen.Select) string { return r.Stats.Target().Render(&sqlgen.Statement{Select: sel}) }
	relation, ok := r.rollups.Rollup(render(s.inner), func() (checks []string) {
		for _, check := range s.sizeChecks() {
			checks = append(checks, render(check))
		}
		return checks
	})
	if !ok {
		return nil
	}
	s.outer.From = &sqlgen.Relation{Item: sqlgen.Raw(relation), Alias: alias}
	return s.outer
}

// readsStepByRow reports whether a condition looks each row up in a step, as "any" does. Its key is too fine to keep.
func readsStepByRow(condition *sqlgen.Expr) bool {
	return condition.Has(func(e *sqlgen.Expr) bool {
		return e.Op() == sqlgen.OpIn && e.Arg(1).Op() == sqlgen.OpStep && e.Arg(0).Op() == sqlgen.OpColumn && e.Arg(0).Data() == alias
	})
}

const hasManyValues sqlgen.Form = "approx_count_distinct({0}) > 50000"

// sizeChecks are cheap queries that run before the rollup is built. One returns a row if a key has so many values,
// as customers and their emails do, that the rollup would be nearly as large as the table.
func (s *split) sizeChecks() (checks []*sqlgen.Select) {
	for relation := range s.inner.Relations() {
		for _, key := range s.keys {
			if key.Expr.Op() == sqlgen.OpColumn && key.Expr.Data() == relation.Name() {
				first := &sqlgen.Select{Columns: []sqlgen.Output{{Expr: key.Expr, Name: "each_value"}}, From: relation, Limit: 100_000}
				checks = append(checks, &sqlgen.Select{
					From: &sqlgen.Relation{Select: first, Alias: "first_rows"}, Having: hasManyValues.Of(sqlgen.Column("", "each_value")),
				})
			}
		}
	}
	return checks
}

// readsOnlyRollups reports whether the statement is small enough to run as it is written: it reads rollups,
// and joins only by equality.
func (r *run) readsOnlyRollups() bool {
	hasRollup, isSmall := false, true
	isRange := func(e *sqlgen.Expr) bool { return e.Is("<") || e.Is("<=") || e.Is(">") || e.Is(">=") }
	check := func(sel *sqlgen.Select) {
		isRollup := sel.From != nil && sel.From.Alias == alias && sel.From.Item != nil
		hasRollup = hasRollup || isRollup
		isSmall = isSmall && (isRollup || sel.From == nil || sel.From.Step != "")
		for _, join := range sel.Joins {
			isSmall = isSmall && !slices.ContainsFunc(join.On, isRange) && (!isRollup || join.Relation.Step == "")
		}
	}
	for _, name := range r.statement.StepsInOrder() {
		check(r.statement.Steps[name])
	}
	check(r.statement.Select)
	return hasRollup && isSmall
}
