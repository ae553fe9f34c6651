package plan

import (
	"fmt"

	"cairn/internal/access"
	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// converted returns the events that follow a base event, each once, in the groups of the nearest
// base event before it.
func (p planner) converted(node *query.Node, base *block, r rows) rows {
	f := node.Fact
	matched, bases := p.store(node.Name+"_base", r)
	event := p.events(f, true)
	events := &step{Select: event.sel, name: node.Name + "_events"}
	ofBase := func(name, expr string) string { return p.export(bases, name, expr) }
	ofEvent := func(name, expr string) string { return p.export(events, name, expr) }
	on := p.follows(base, event, ofBase, ofEvent)
	matched.value = ofEvent("amount", event.measured(&query.Node{Name: node.Name, Fact: event.fact}))
	matched.sel.Joins = []sqlgen.Join{{Kind: "JOIN", Relation: &sqlgen.Relation{Table: p.publish(events)}, On: on}}

	// Base events at one instant are told apart by their groups, so that the choice is always the same.
	instant := ofBase("instant", base.ownTime(*f.Time).sql)
	each := []string{ofEvent("event", event.identity())}
	nearest, st := p.store(node.Name+"_matches", matched)
	if len(f.Shifts) > 0 { // the event counts on every day that reads its base event
		nearest.sel.Where = []string{p.export(st, "is_nearest", instant+" = MAX("+instant+")"+over(each, nil))}
		each = append(each, ofBase("shown", base.times[0].sql))
	}
	nearness := "ROW_NUMBER()" + over(each, append([]string{instant + " DESC"}, matched.groups...))
	nearest.sel.Where = append(nearest.sel.Where, p.export(st, "nearness", nearness)+" = 1")
	return nearest
}

// funnelGrain is the grain at which a conversion's two times are compared.
func funnelGrain(f *query.Fact) calendar.Grain {
	return max(f.Time.Element.Grain, f.Funnel.Events.Time.Element.Grain)
}

// events starts a block on a conversion's events. If bounded, it skips those that follow no date of the request.
func (p planner) events(f *query.Fact, bounded bool) *block {
	b := p.open(f.Funnel.Events, f.Funnel.Events.Filters, false)
	if !bounded {
		return b
	}
	dates := p.readDates(f)
	if dates.HasStart() {
		dates.From = funnelGrain(f).Start(dates.From, p.WeekStart)
	}
	if within := f.Funnel.Within; within.Count == 0 {
		dates.To = calendar.Always.To
	} else if dates.HasEnd() { // a month's last days are clamped
		dates.To = within.After(dates.To).AddDate(0, 0, 4)
	}
	b.where(query.Bounds(p.Dialect, p.cut(b.ownTime(*b.fact.Time), funnelGrain(f)).sql, dates)...)
	return b
}

// follows is true of a base event and an event that counts toward it. Each side's values pass through its function.
func (p planner) follows(base, event *block, ofBase, ofEvent func(name, expr string) string) []string {
	f := base.fact
	started := ofBase("started", p.cut(base.ownTime(*f.Time), funnelGrain(f)).sql)
	happened := moment{sql: ofEvent("happened", p.cut(event.ownTime(*event.fact.Time), funnelGrain(f)).sql)}
	on := []string{started + " <= " + happened.sql}
	if within := f.Funnel.Within; within.Count != 0 {
		on = append(on, started+" > "+p.add(happened, within.Times(-1)).sql)
	}
	for i, pair := range f.Funnel.Keys {
		name := fmt.Sprint("key_", i+1)
		on = append(on, ofBase(name, base.field(pair[0]))+" = "+ofEvent(name, event.field(pair[1])))
	}
	return on
}

// identity tells a block's rows apart. Numbering them would leave the engine one core.
func (b *block) identity() string {
	if !b.Tuned || b.fact.Table.HasColumn("rowid") {
		return "ROW_NUMBER() OVER ()"
	}
	return b.evaluate(b.reach(nil), "rowid", &model.Expression{Column: access.Column{Column: schema.Column{Name: "rowid"}}})
}

// hasSoleBase reports whether no event can follow two base events, as no order can follow two
// sign-ups. The conversion is then no more than an aggregate over a join, whatever the request's filters.
func (s *statement) hasSoleBase(f *query.Fact) bool {
	sole, known := s.soleBases[f.Funnel]
	if base, event := f.Funnel.Keys[0][0], f.Funnel.Keys[0][1]; !known {
		sole = s.IsUnique != nil && len(base.Path) == 0 && (base.Element.Type == model.Primary || base.Element.Type == model.Unique) &&
			!readsSteps(f.Funnel.Events) && s.compareAlike(base.Value.Column.Column, event.Value.Column.Column) &&
			s.IsUnique(s.uniqueKey(model.Hop{Matches: []model.Match{{Left: event, Right: base}}}))
		s.soleBases[f.Funnel] = sole
	}
	return sole && len(f.Shifts) == 0
}

// compareAlike reports whether values of one column that differ there also differ in a join to the other.
func (s *statement) compareAlike(a, b schema.Column) bool {
	return sameType(a, b) && (a.Kind() != schema.Text || s.Count(s.Dialect.NoCollation) == 1)
}

// joinEvents joins a sole base to its events, and returns their value.
func (b *block) joinEvents(node *query.Node, bounded bool) string {
	p := b.planner
	event := p.events(b.fact, bounded)
	relation := &sqlgen.Relation{Select: event.sel, Alias: b.alias("conversion_events", "")}
	ofEvent := func(name, expr string) string {
		return relation.Alias + "." + sqlgen.Standard.Ident(add(event.sel, name, expr))
	}
	on := p.follows(b, event, func(_, expr string) string { return expr }, ofEvent)
	b.sel.Joins = append(b.sel.Joins, sqlgen.Join{Kind: "JOIN", Relation: relation, On: on})
	return ofEvent("amount", event.measured(&query.Node{Name: node.Name, Fact: event.fact}))
}

// countsBases reports whether a conversion counts the entities that convert. Under a sole base each
// is in one row of it, so that counts of them add up.
func countsBases(f *query.Fact) bool {
	if f.Funnel == nil || f.Measure.Agg != model.CountDistinct {
		return false
	}
	key, counted := f.Funnel.Keys[0][1], f.Funnel.Events.Value.Column.Name
	return counted != "" && len(key.Path) == 0 && key.Value.Column.Name == counted
}
