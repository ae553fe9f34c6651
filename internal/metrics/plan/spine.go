package plan

import (
	"fmt"
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// spine returns a relation with one row for each period of the fact's grain, and that period's start.
func (c *clock) spine() (*sqlgen.Relation, moment) {
	f := c.fact
	name := f.Grain.String() + "s"
	table := c.once(fmt.Sprint(name, f.Series), func() *step {
		sel := &sqlgen.Select{Distinct: true}
		m := moment{"series.moment", f.Grain}
		if f.Spine != nil {
			m = c.cut(c.statement.joins(sel, f.Spine.Value.Table).time(*f.Spine), f.Grain)
		} else {
			unit := calendar.Span{Count: 1, Grain: f.Grain}.Basic()
			last := f.Grain.Start(f.Series.To.Add(-1), c.WeekStart)
			bound := func(sql string) string { return "CAST(" + sql + " AS TIMESTAMP)" }
			sel.From = &sqlgen.Relation{Table: fmt.Sprintf(c.Dialect.Series, bound(sqlgen.Standard.Literal(f.Series.From)), bound(sqlgen.Standard.Literal(last)), unit.Count, unit.Grain)}
		}
		add(sel, "moment", m.sql)
		return &step{Select: sel, name: name}
	})
	relation := &sqlgen.Relation{Table: table, Alias: c.alias("spine", "")}
	return relation, moment{sqlgen.Standard.Ident(relation.Alias) + ".moment", f.Grain}
}

// periods starts a block on the spine alone, shifted as given, with the fact's filters that read only time.
func (p planner) periods(f *query.Fact, shifts []*query.Shift, keep func(query.Filter) bool) *block {
	sel := &sqlgen.Select{}
	b := &block{planner: p, clock: &clock{joins: p.joins(sel, model.Table{}), fact: f, customs: map[string]*scan{}}}
	var start moment
	sel.From, start = b.spine()
	b.shift(start, shifts)
	for _, filter := range f.Filters {
		if filter.ReadsOnlyTime() && keep(filter) {
			sel.Where = append(sel.Where, b.condition(filter))
		}
	}
	return b
}

// fillPeriods gives every period a row, as join_to_timespine asks. The other groups are NULL in the new rows.
func (p planner) fillPeriods(f *query.Fact, v value) value {
	return p.fillFrom(p.periods(f, nil, onOutput), v)
}

func onOutput(filter query.Filter) bool {
	return filter.Origin != query.FromMeasure && filter.Depth == 0
}

// fillFrom gives a row to each period of a block.
func (p planner) fillFrom(b *block, v value) value {
	f := b.fact
	b.sel.Distinct = true
	periods := &step{Select: b.sel, name: "periods"}
	groups := p.groupsOf(v.step)
	var on []string
	for i, column := range f.Groups {
		if column.Axis {
			period := p.export(periods, column.As, b.group(column))
			on, groups[i] = append(on, period+" = "+groups[i]), period
		}
	}
	filled := p.newStep(v.name+"_filled", &sqlgen.Select{
		From:  &sqlgen.Relation{Table: p.publish(periods)},
		Joins: []sqlgen.Join{{Kind: "LEFT JOIN", Relation: &sqlgen.Relation{Table: p.publish(v.step)}, On: on}},
	}, groups)
	// A filter on the groups holds for the new rows too.
	for _, filter := range f.Filters {
		var operands []string
		for _, operand := range filter.Operands {
			if i := slices.IndexFunc(f.Groups, func(c query.Column) bool { return c.Key() == operand.Column.Key() }); i >= 0 && operand.IsColumn() {
				operands = append(operands, groups[i])
			}
		}
		if onOutput(filter) && !filter.ReadsOnlyTime() && len(operands) == len(filter.Operands) {
			filled.Where = append(filled.Where, filter.Write(operands))
		}
	}
	return p.carry(v, filled)
}
