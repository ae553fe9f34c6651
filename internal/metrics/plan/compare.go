package plan

import (
	"fmt"
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// compare computes some calculations over their earlier dates, and gives each result row the labels of the
// period that it stands beside. No row of a table is moved.
func (p planner) compare(batch []*query.Compare) []value {
	inputs := make([]*sqlgen.Expr, len(batch))
	for i, c := range batch {
		inputs[i] = c.Input
	}
	earlier := p.layers(inputs, nil)
	if !earlier.step.isCTE {
		earlier.step.name += "_earlier"
	}
	f := p.newSelect(&query.Rows{})
	f.sel.From = p.relation(earlier.step)
	own := p.groupsOf(earlier.step)
	st := p.newStep("compared", f.sel, f.relabel(slices.Clone(own), batch[0].Relabel))
	values := make([]value, len(batch))
	for i, c := range batch {
		values[i] = p.passThrough(p.evaluate(earlier, "earlier", c.Input), st)
		if c.Plain == nil {
			continue
		}
		plain := p.value("plain", c.Plain)
		plain = p.passThrough(plain, p.read("plain", plain.step))
		addJoin(f.sel, sqlgen.LeftJoin, p.relation(plain.step), same(own, p.groupsOf(plain.step))...)
		values[i].shown = sqlgen.And(values[i].shown, sqlgen.Coalesce(p.export(plain.step, "shown", plain.shown), sqlgen.True))
	}
	return values
}

func (f *factSelect) relabel(groups []*sqlgen.Expr, r *query.Relabel) []*sqlgen.Expr {
	if r.Periods[0].Grain == 0 {
		pairs := &sqlgen.Relation{Alias: f.alias("pairs", "")}
		for _, labels := range r.Labels {
			pairs.Rows = append(pairs.Rows, literals(labels...))
		}
		var on []*sqlgen.Expr
		for _, side := range []string{"then_", "now_"} {
			for i, index := range r.Groups {
				pairs.Columns = append(pairs.Columns, fmt.Sprint(side, i+1))
				if label := sqlgen.Column(pairs.Alias, fmt.Sprint(side, i+1)); side == "then_" {
					on = append(on, sqlgen.Same.Of(groups[index], label))
				} else {
					groups[index] = label
				}
			}
		}
		addJoin(f.sel, sqlgen.InnerJoin, pairs, on...)
		return groups
	}
	then := timeExpr{groups[r.Groups[0]], r.Periods[0].Grain}
	now := add(then, r.Pairs[0].Shift)
	if slices.ContainsFunc(r.Pairs, func(pair calendar.Pair) bool { return pair.Shift != r.Pairs[0].Shift }) { // across a leap day
		pairs := &sqlgen.Relation{Alias: f.alias("pairs", ""), Columns: []string{"starts", "ends", "days"}}
		for _, pair := range r.Pairs {
			pairs.Rows = append(pairs.Rows, []*sqlgen.Expr{
				timestamp(then.grain.Start(pair.Then.From, f.WeekStart)), timestamp(pair.Then.To), sqlgen.Literal(pair.Shift.Count),
			})
		}
		at := func(column string) *sqlgen.Expr { return sqlgen.Column(pairs.Alias, column) }
		addJoin(f.sel, sqlgen.InnerJoin, pairs, sqlgen.Infix(then.expr, ">=", at("starts")), sqlgen.Infix(then.expr, "<", at("ends")))
		now.expr = sqlgen.AddDays.Of(then.expr, at("days"))
	}
	for i, index := range r.Groups {
		groups[index] = f.period(timeExpr{now.expr, then.grain}, r.Periods[i])
	}
	return groups
}

func literals(values ...any) []*sqlgen.Expr {
	exprs := make([]*sqlgen.Expr, len(values))
	for i, v := range values {
		exprs[i] = sqlgen.Literal(v)
	}
	return exprs
}
