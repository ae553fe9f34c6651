package plan

import (
	"fmt"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// accumulate joins each period of the spine to the rows in its window, and shifts the period.
func (b *block) accumulate() {
	p, f := b.planner, b.fact
	own := p.cut(b.ownTime(*f.Time), f.Grain).sql
	spine, period := b.spine()
	on := []string{own + " <= " + period.sql}
	if f.Window.Span.Count != 0 {
		on = append(on, own+" > "+p.add(period, f.Window.Span.Times(-1)).sql)
	}
	if f.Window.ToDate != 0 {
		on = append(on, own+" >= "+p.cut(period, f.Window.ToDate).sql)
	}
	b.sel.Joins = append(b.sel.Joins, sqlgen.Join{Kind: "JOIN", Relation: spine, On: on})
	b.shift(period, f.Shifts)
	if len(f.TimeGroups()) > 0 {
		return
	}
	// A filtered range has the value of its last day, and of the last day that this one reads.
	last := p.periods(f, f.Shifts, func(query.Filter) bool { return true })
	day := &step{Select: last.sel, name: "as_of"}
	for depth := range len(f.Shifts) + 1 {
		column := add(day.Select, "moment", "MAX("+last.times[depth].sql+")")
		b.where(b.times[depth].sql + " = (SELECT " + column + " FROM " + p.publish(day) + ")")
	}
}

// cumulative computes a running value for each period of the data's own grain. A longer period
// then takes the first, the last or the average of those.
func (p planner) cumulative(node *query.Node) value {
	f := *node.Fact
	coarse := len(f.TimeGroups()) > 0 && !slices.ContainsFunc(f.Groups, func(c query.Column) bool { return c.Axis && c.Grain == f.Grain })
	fine := p
	if coarse {
		f.Groups = slices.Clip(f.Groups)
		for depth := range len(f.Shifts) + 1 { // at each offset several days may read one, whose value must not be added up
			name := strings.TrimSuffix(fmt.Sprint("running_", f.Grain, "_", depth), "_0")
			f.Groups = append(f.Groups, query.Column{Field: *f.Time, As: name, Axis: true, Grain: f.Grain, Depth: depth})
		}
		fine.query = &query.Query{Groups: f.Groups}
	}
	v := fine.total(&query.Node{Name: node.Name, Fact: &f})
	if !coarse {
		return v
	}
	if f.FillsPeriods() {
		v = fine.fillFrom(p.periods(&f, f.Shifts, func(query.Filter) bool { return true }), v)
	}
	groups, each := fine.groupsOf(v.step), p.export(v.step, v.name, v.filled())
	day, groups := groups[len(groups)-1], groups[:len(node.Fact.Groups)]
	periods := p.newStep(node.Name+"_"+f.Window.PeriodAgg, &sqlgen.Select{From: &sqlgen.Relation{Table: p.publish(v.step)}}, groups)
	v.step = periods
	if f.Window.PeriodAgg == "average" {
		periods.GroupBy, v.expr = len(groups), p.divide("SUM("+each+")", "COUNT("+each+")")
	} else {
		if f.Window.PeriodAgg == "last" {
			day += " DESC"
		}
		periods.Distinct, v.expr = true, "FIRST_VALUE("+each+")"+over(groups, []string{day})
		v = p.carry(v, p.read(node.Name, periods))
	}
	return v
}

// countsArrivals reports whether a distinct count over all time can be a running sum of the values
// that each day sees for the first time. That spares pairing every day with every earlier row.
// The stage must then keep nothing apart but the date and the request's own groups.
func (s *statement) countsArrivals(f *query.Fact) bool {
	return f.Measure.Agg == model.CountDistinct && f.Window != nil && f.Window.IsAllTime() && s.canStage(f) &&
		!slices.ContainsFunc(f.Groups, func(c query.Column) bool { return c.IsTime() && !c.Axis }) &&
		!slices.ContainsFunc(f.Filters, func(filter query.Filter) bool { return filter.ReadsTime() && !filter.ReadsOnlyTime() })
}

// byArrival turns a stage whose first column is the date, and whose last is the value, into the
// count of the values that are new on each date.
func (s *stage) byArrival(sel *sqlgen.Select) *sqlgen.Select {
	counted := &sqlgen.Select{From: &sqlgen.Relation{Select: sel, Alias: "first_seen"}, GroupBy: sel.GroupBy}
	for _, column := range sel.Columns {
		counted.Columns = append(counted.Columns, sqlgen.Output{Expr: sqlgen.Standard.Ident(column.Name), Name: column.Name})
	}
	counted.Columns[sel.GroupBy].Expr = "COUNT(" + sqlgen.Standard.Ident(s.arrivals) + ")"
	sel.Columns = append(sel.Columns[1:], sqlgen.Output{Expr: "MIN(" + sel.Columns[0].Expr + ")", Name: sel.Columns[0].Name})
	return counted
}
