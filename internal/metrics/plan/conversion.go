package plan

import (
	"fmt"
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// exporter makes a value of one side of a join readable in the join's condition.
type exporter func(name string, e *sqlgen.Expr) *sqlgen.Expr

// converted returns the events that follow a base event, each once, in the groups of the nearest base event before it.
func (p planner) converted(c *query.Conversion, base *factSelect, r contributions) contributions {
	r.name, r.Aggregate = c.Events.Name, c.Events.Aggregate
	matched, bases := p.store(r.name+"_base", r)
	event := p.open(c.Events.Rows, c.Events.Rows.Filters)
	event.where(p.followsDates(c, event))
	events := &step{Select: event.sel, name: r.name + "_events"}
	ofBase := func(name string, e *sqlgen.Expr) *sqlgen.Expr { return p.export(bases, name, e) }
	ofEvent := func(name string, e *sqlgen.Expr) *sqlgen.Expr { return p.export(events, name, e) }
	addJoin(matched.sel, sqlgen.InnerJoin, p.relation(events), follows(c, base, event, ofBase, ofEvent)...)
	matched.value = ofEvent("amount", event.value(c.Events.Value))

	// Base events at one instant are told apart by their groups, so that the choice is always the same.
	instant := ofBase("instant", base.instant(*c.Base.Time, calendar.Nanosecond))
	each := []*sqlgen.Expr{ofEvent("event", sqlgen.Over(sqlgen.Call("ROW_NUMBER"), nil, nil))}
	nearest, st := p.store(r.name+"_matches", matched)
	if len(c.Base.Offsets) > 0 { // the event counts on every day that reads its base event
		isNearest := equal(instant, sqlgen.Over(sqlgen.Call("MAX", instant), each, nil))
		nearest.sel.Where = []*sqlgen.Expr{p.export(st, "is_nearest", isNearest)}
		each = append(each, ofBase("shown", base.times[0].expr))
	}
	nearness := sqlgen.Over(sqlgen.Call("ROW_NUMBER"), each, append([]*sqlgen.Expr{sqlgen.Descending.Of(instant)}, matched.groups...))
	nearest.sel.Where = append(nearest.sel.Where, equal(p.export(st, "nearness", nearness), sqlgen.One))
	return nearest
}

// conversionGrain is the grain at which a conversion's two times are compared.
func conversionGrain(c *query.Conversion) calendar.Grain {
	return max(c.Base.Time.Element.Grain, c.Events.Rows.Time.Element.Grain)
}

// followsDates lets the engine skip the events that follow no date of the request. It is nil when there is no such bound.
func (p planner) followsDates(c *query.Conversion, event *factSelect) *sqlgen.Expr {
	dates := p.readDates(c.Base)
	if dates.HasStart() {
		dates.From = conversionGrain(c).Start(dates.From, p.WeekStart)
	}
	if c.Within.Count == 0 {
		dates.To = calendar.Always.To
	} else if dates.HasEnd() { // a month's last days are clamped
		dates.To = c.Within.After(dates.To).AddDate(0, 0, 4)
	}
	if !dates.HasStart() && !dates.HasEnd() {
		return nil
	}
	return query.Within(p.truncate(timeExpr{expr: event.rowTime()}, conversionGrain(c)).expr, calendar.Set{dates})
}

// follows is true of a base event and an event that counts toward it.
func follows(c *query.Conversion, base, event *factSelect, ofBase, ofEvent exporter) []*sqlgen.Expr {
	grain := conversionGrain(c)
	at := func(f *factSelect) *sqlgen.Expr {
		if isZoned(*c.Base.Time) && isZoned(*c.Events.Rows.Time) {
			return f.instant(*f.rows.Time, grain)
		}
		return f.truncate(f.wallClock(f.table.field(*f.rows.Time), *f.rows.Time), grain).expr
	}
	started, happened := ofBase("started", at(base)), ofEvent("happened", at(event))
	on := []*sqlgen.Expr{sqlgen.Infix(started, "<=", happened)}
	if c.Within.Count != 0 {
		on = append(on, sqlgen.Infix(started, ">", add(timeExpr{expr: happened}, c.Within.Times(-1)).expr))
	}
	for i, pair := range c.Match {
		name := fmt.Sprint("key_", i+1)
		on = append(on, equal(ofBase(name, base.field(pair[0])), ofEvent(name, event.field(pair[1]))))
	}
	return on
}

// offerJoin adds a shortcut for a base that has one row for each entity, as sign-ups do. No event can then
// follow two base events, so the conversion is no more than an aggregate over a join.
func (p planner) offerJoin(c *query.Conversion, v value) value {
	entity, eventEntity := c.Match[0][0], c.Match[0][1]
	isKey := len(entity.Path) == 0 && (entity.Element.Type == model.Primary || entity.Element.Type == model.Unique)
	if !isKey || len(c.Base.Offsets) > 0 {
		return v
	}
	base, event := p.open(c.Base, c.Base.Filters), p.open(c.Events.Rows, c.Events.Rows.Filters)
	relation := &sqlgen.Relation{Select: event.sel, Alias: base.alias("conversion_events", "")}
	ofEvent := func(name string, e *sqlgen.Expr) *sqlgen.Expr {
		return sqlgen.Column(relation.Alias, addColumn(event.sel, name, e))
	}
	joined := p.newStep(v.name, base.sel, base.groups())
	joined.GroupBy = len(joined.groups)
	addJoin(base.sel, sqlgen.InnerJoin, relation, follows(c, base, event, func(_ string, e *sqlgen.Expr) *sqlgen.Expr { return e }, ofEvent)...)
	addColumn(base.sel, v.name, reduce(c.Events.Aggregate, ofEvent("amount", event.value(c.Events.Value)), nil))

	counted, _ := c.Events.Value.Data().(query.Expression)
	base.scan.Disjoint = counted.Expression != nil && counted.Column.Name != "" && len(eventEntity.Path) == 0 &&
		counted.Column.Name == eventEntity.Value.Column.Name
	hop := model.Hop{Matches: []model.Match{{Left: eventEntity.Field, Right: entity.Field}}}
	result := p.passThrough(v, p.read(v.name, v.step))
	if slices.EqualFunc(joined.Columns, v.step.Columns, func(a, b sqlgen.Output) bool { return a.Name == b.Name }) {
		p.plan.Shortcuts = append(p.plan.Shortcuts, Shortcut{Step: v.step.name, Scan: base.scan, Unique: &hop})
	}
	return result
}

func isZoned(field model.Field) bool { return field.Value.Column.Kind() == schema.Zoned }
