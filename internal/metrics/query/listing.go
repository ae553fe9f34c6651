package query

import (
	"errors"
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
)

// bindListing starts from the table that reaches every name in the fewest joins. Its metric_time is the time spine's.
func (b *binder) bindListing() {
	var nodes []*formula.Node
	for _, g := range b.top.groups {
		nodes = append(nodes, g.node)
	}
	for _, c := range b.top.filters {
		if c.sql != nil {
			nodes = append(nodes, templateNames(c.sql.SQL)...)
		} else {
			nodes = append(nodes, c.node)
		}
	}
	var names []*formula.Node
	var finest calendar.Grain
	for _, n := range b.needs(b.reads(nodes...)) {
		if base, suffix := b.splitPeriod(n.Text); base != MetricTime {
			names = append(names, n)
		} else if grain := calendar.ParseGrain(suffix); grain != 0 && grain < calendar.Day && (finest == 0 || grain < finest) {
			finest = grain
		} else if finest == 0 {
			finest = calendar.Day
		}
	}
	b.owner = "the other dimensions"
	o, person := &origin{isListing: true}, (*model.Field)(nil)
	if len(names) > 0 {
		if o, person = b.listingRoot(names); o == nil {
			return
		}
	}
	if finest != 0 {
		o.time = &model.Field{Name: MetricTime, Element: &model.Element{Type: model.Time, Grain: finest}}
	}
	rows, dates := b.rows(b.top, o, false)
	rows.Person, b.query.Listing = person, rows
	b.resolveTimeline(rows, dates, false)
	b.checkScopes("these values", sqlgen.Slot(rows))
}

// templateNames lists the dimensions and entities that templated SQL reads.
func templateNames(sql string) (names []*formula.Node) {
	e, _ := sqltext.Scan(sql) // a mistake is reported when the filter is bound
	for _, token := range e {
		if token.Kind != sqltext.Template {
			continue
		}
		if c, err := parseCall(token.Text); err == nil && !c.isMetric {
			names = append(names, formula.Reference(c.name))
		}
	}
	return names
}

// listingOrigin reads a table only to list its values. Under a minimum group size it must lead to the people.
func (r *Resolver) listingOrigin(source *model.Source) (*origin, *model.Field, error) {
	table, err := r.Table(source)
	if err != nil {
		return nil, nil, err
	}
	o := &origin{table: table, isListing: true}
	person, err := r.person(o)
	return o, person, err
}

func (b *binder) listingRoot(names []*formula.Node) (best *origin, person *model.Field) {
	base, _ := b.splitPeriod(names[0].Text)
	sources := slices.Concat(b.Reaching(base), b.Reaching(names[0].Text))
	lowest, hidden := 0, false
	for _, source := range sources[:min(len(sources), maxRoots)] {
		o, its, err := b.listingOrigin(source)
		if err != nil {
			hidden = hidden || errors.Is(err, model.ErrHidden)
			continue
		}
		cost := 0
		for _, name := range names {
			switch c, err := b.requested(o, name.Text); {
			case errors.Is(err, model.ErrUnknown):
				cost += 1 << 20
			case err != nil:
				cost += 1 << 10
			case c.Element.Type == model.Foreign: // an entity's own table has all its values
				cost += 2*len(c.Path) + 1
			default:
				cost += 2 * len(c.Path)
			}
		}
		if best == nil || cost < lowest {
			best, person, lowest = o, its, cost
		}
	}
	if best == nil && hidden {
		b.fail(Forbidden("see " + names[0].String()))
	} else if best == nil {
		b.failAt(names[0], b.notReached(names[0]))
	}
	return best, person
}
