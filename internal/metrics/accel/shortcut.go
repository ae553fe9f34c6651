package accel

import (
	"slices"

	"cairn/internal/metrics/plan"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// takeShortcut returns the scan that can stand in for a step, or nil.
func (r *run) takeShortcut(s plan.Shortcut) (scan *plan.Scan) {
	name, take := "sketch", r.sketch
	if s.Unique != nil {
		name, take = "conversion", r.joinConversion
	}
	if r.allows(name, false) {
		if scan = take(s); scan != nil {
			r.applied(name)
		}
	}
	return scan
}

// joinConversion computes a conversion as a plain join, when its base has one row for each entity.
func (r *run) joinConversion(s plan.Shortcut) *plan.Scan {
	event, base := s.Unique.Matches[0].Left.Value.Column, s.Unique.Matches[0].Right.Value.Column
	// Values that differ in the base must also differ in the join.
	isAlike := event.Type != "" && event.Type == base.Type || event.Kind() == schema.Integer && base.Kind() == schema.Integer
	if !isAlike || base.Kind() == schema.Text && !r.Stats.ComparesBytes(r.ctx) {
		return nil
	}
	if repeats, err := r.Stats.KeyRepeats(r.ctx, *s.Unique); repeats || err != nil {
		return nil
	}
	return s.Scan
}

// A sketch has 64 bits, and each person sets one of them. So a cell has at least as many people as
// its sketch has bits, and unlike distinct counts, sketches of days merge into that of a month.
const (
	bitOr     sqlgen.Form = "bit_or"
	personBit sqlgen.Form = "CASE WHEN {0} IS NOT NULL THEN CAST(1 AS UBIGINT) << (hash({0}) & 63) END"
	// maxSketched is the largest minimum group size that sketches can often vouch for.
	maxSketched = 50
	smallCell   = "a cell may be small"
)

// sketch skips counting people when a lower bound shows every cell to be large enough. Where it does not,
// the statement fails, and the plan is run again without this rule.
func (r *run) sketch(s plan.Shortcut) *plan.Scan {
	if r.Stats.MinimumGroupSize > maxSketched {
		return nil
	}
	bits := sqlgen.Coalesce(sqlgen.Call("bit_count", sqlgen.Aggregate(bitOr, personBit.Of(s.Person), nil)), sqlgen.Zero)
	allLarge := sqlgen.Over(sqlgen.Call("bool_and", sqlgen.Infix(bits, ">=", sqlgen.Literal(r.Stats.MinimumGroupSize))), nil, nil)
	exact, scan, sel := r.statement.Steps[s.Step], *s.Scan, *s.Scan.Select
	sel.Columns = append(slices.Clone(sel.Columns), sqlgen.Output{Expr: sqlgen.Case(allLarge, sqlgen.True, sqlgen.Call("error", sqlgen.Literal(smallCell)))})
	for i := range sel.Columns {
		sel.Columns[i].Name = exact.Columns[i].Name
	}
	scan.Select, r.sketched = &sel, true
	return &scan
}
