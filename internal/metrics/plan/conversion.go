package plan

import (
	"fmt"

	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// converted returns the events that follow a base event, each once, in the groups of the nearest
// base event before it.
func (p planner) converted(node *query.Node, base *block, r rows) rows {
	f, funnel := node.Fact, node.Fact.Funnel
	grain := max(f.Time.Element.Grain, funnel.Events.Time.Element.Grain)
	matched, bases := p.store(node.Name+"_base", r)
	exact := base.ownTime(*f.Time)
	started := p.export(bases, "started", p.cut(exact, grain).sql)

	event := p.open(funnel.Events, funnel.Events.Filters, false)
	events := &step{Select: event.sel, name: node.Name + "_events"}
	happened := moment{sql: p.export(events, "happened", p.cut(event.ownTime(*funnel.Events.Time), grain).sql)}
	on := []string{started + " <= " + happened.sql}
	if funnel.Within.Count != 0 {
		on = append(on, started+" > "+p.add(happened, funnel.Within.Times(-1)).sql)
	}
	for i, pair := range funnel.Keys {
		name := fmt.Sprint("key_", i+1)
		on = append(on, p.export(bases, name, base.field(pair[0]))+" = "+p.export(events, name, event.field(pair[1])))
	}
	matched.value = p.export(events, "amount", event.measured(&query.Node{Name: node.Name, Fact: funnel.Events}))
	matched.sel.Joins = []sqlgen.Join{{Kind: "JOIN", Relation: &sqlgen.Relation{Table: p.publish(events)}, On: on}}

	// Base events at one instant are told apart by their groups, so that the choice is always the same.
	instant := p.export(bases, "instant", exact.sql)
	each := []string{p.export(events, "event", "ROW_NUMBER() OVER ()")}
	nearest, st := p.store(node.Name+"_matches", matched)
	if len(f.Shifts) > 0 { // the event counts on every day that reads its base event
		nearest.sel.Where = []string{p.export(st, "is_nearest", instant+" = MAX("+instant+")"+over(each, nil))}
		each = append(each, p.export(bases, "shown", base.times[0].sql))
	}
	nearness := "ROW_NUMBER()" + over(each, append([]string{instant + " DESC"}, matched.groups...))
	nearest.sel.Where = append(nearest.sel.Where, p.export(st, "nearness", nearness)+" = 1")
	return nearest
}
