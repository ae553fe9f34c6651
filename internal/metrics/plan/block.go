package plan

import (
	"fmt"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// block is a select over one fact's rows, filtered and shifted, and ready to be grouped.
type block struct {
	planner
	*clock
	// stage, when set, has summed the rows by the fields that the block reads, and the block reads it.
	stage   *stage
	lookups map[*query.Query]string
}

// open starts a block on a fact's table, directly or through a stage, and applies the filters.
func (p planner) open(f *query.Fact, filters []query.Filter, staged bool) *block {
	b := p.table(f)
	rows := b
	if staged {
		b = &block{planner: p, clock: &clock{joins: p.joins(&sqlgen.Select{}, model.Table{}), fact: f, customs: map[string]*scan{}}}
		b.stage = p.newStage(rows, b.sel)
	}
	if f.Window != nil {
		b.accumulate()
	} else if len(f.Shifts) > 0 {
		own := b.ownTime(*f.Time)
		b.shift(own, f.Shifts)
		if !f.Dates.HasStart() && !f.Dates.HasEnd() { // a row with no date is earlier than no other
			b.where(own.sql + " IS NOT NULL")
		}
	}
	moved := f.Window != nil || len(f.Shifts) > 0
	for _, filter := range filters {
		place := rows
		if moved && filter.ReadsTime() || staged && b.stage.leavesOut(filter) {
			place = b
		}
		place.where(place.condition(filter))
	}
	if f.Time != nil && f.Time.Value != nil && (moved || f.Time.Value.Column.Kind() == schema.Zoned && f.NeedsDate) {
		place, column := rows, rows.ownTime(*f.Time).sql
		if staged && b.stage.stored {
			place, column = b, b.ownTime(*f.Time).sql
		} else if f.Time.Value.Column.Kind() == schema.Zoned {
			column = rows.joins.field(*f.Time)
		}
		place.where(query.Bounds(p.Dialect, column, p.readDates(f))...)
	}
	return b
}

// table starts a block on a fact's table, with no filter yet.
func (p planner) table(f *query.Fact) *block {
	b := &block{planner: p, clock: &clock{joins: p.joins(&sqlgen.Select{}, f.Table), fact: f, customs: map[string]*scan{}}}
	b.when = func() (moment, bool) {
		if f.Time == nil {
			return moment{}, false
		}
		return b.ownTime(*f.Time), true
	}
	return b
}

func (b *block) where(conditions ...string) {
	for _, condition := range conditions {
		if !slices.Contains(b.sel.Where, condition) {
			b.sel.Where = append(b.sel.Where, condition)
		}
	}
}

// ownTime reads a time dimension of the rows, before any shift.
func (b *block) ownTime(field model.Field) moment {
	switch {
	case field.Value == nil: // a listing's metric_time is the spine's
		return b.times[0]
	case b.stage == nil:
		return b.time(field)
	}
	m := b.planner.cut(b.stage.rows.time(field), field.Element.Grain)
	return moment{b.stage.group(field.Name, m.sql), m.grain}
}

// value reads a column at a depth of shifting.
func (b *block) value(column query.Column, depth int) string {
	switch {
	case column.Axis && b.times != nil:
		return b.column(b.times[depth], column)
	case column.IsTime():
		return b.column(b.ownTime(column.Field), column)
	case b.stage != nil:
		b.stage.fields = append(b.stage.fields, column.Field)
		return b.stage.group(column.Name, b.stage.rows.field(column.Field))
	}
	return b.field(column.Field)
}

// group reads a column as the answer shows it.
func (b *block) group(column query.Column) string {
	if !column.IsTime() && column.Value.Column.Kind() == schema.Text && column.Value.Column.Type != schema.Enum {
		return fmt.Sprintf(b.planner.Dialect.Sort, b.value(column, 0))
	}
	return b.value(column, column.Depth)
}

func (b *block) groups() []string {
	groups := make([]string, len(b.fact.Groups))
	for i, column := range b.fact.Groups {
		groups[i] = b.group(column)
	}
	return groups
}

// condition writes a filter.
func (b *block) condition(filter query.Filter) string {
	operands := make([]string, len(filter.Operands))
	for i, operand := range filter.Operands {
		switch {
		case operand.Subquery != nil:
			operands[i] = operand.Subquery.Relocate(b.planner.Relation).String()
		case operand.Metric != nil:
			operands[i] = b.lookUp(operand.Metric, b.value(operand.Column, 0))
		case operand.Related != nil:
			operands[i] = b.value(operand.Column, 0) + " IN (SELECT * FROM " + b.matching(operand.Related) + ")"
		default:
			operands[i] = b.value(operand.Column, filter.Depth)
		}
	}
	return filter.Write(operands)
}

// lookUp joins a metric that is taken for each value of an entity, as Metric() in a filter asks.
func (b *block) lookUp(q *query.Query, entity string) string {
	if b.lookups[q] == "" {
		inner := planner{b.planner.statement, q}
		v := inner.values([]*query.Node{q.Metrics[0].Node})[0]
		v.step.name = v.name + "_by_" + strings.ReplaceAll(q.Groups[0].As, "__", "_")
		if b.lookups == nil {
			b.lookups = map[*query.Query]string{}
		}
		b.lookups[q] = inner.export(v.step, v.name, v.filled())
		b.sel.Joins = append(b.sel.Joins, sqlgen.Join{
			Kind: "LEFT JOIN", Relation: &sqlgen.Relation{Table: inner.publish(v.step)}, On: []string{inner.groupsOf(v.step)[0] + " = " + entity},
		})
	}
	return b.lookups[q]
}

// matching lists the entities that have a row on the many side that passes its filters, as "any" asks.
func (b *block) matching(many *query.Fact) string {
	p := b.planner
	return p.once(fmt.Sprint(many.Table.Source.Name, many.Groups[0].Key(), many.Filters[0].Key()), func() *step {
		rows := p.open(many, many.Filters, false)
		add(rows.sel, many.Groups[0].As, rows.value(many.Groups[0], 0))
		return &step{Select: rows.sel, name: "matching_" + many.Table.Source.Name}
	})
}
