package query

import (
	"errors"
	"maps"
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/sqltext"
)

// mostRoots bounds the sources that are tried as the start of a listing, or as the many side of an "any".
const mostRoots = 100

// bindListing finds the table to start from when a request lists values: the one that reaches
// every name in the fewest joins. Its metric_time is the time spine's.
func (b *binder) bindListing(request Request) error {
	var names []string
	finest, dated := calendar.Day, request.Start+request.End != ""
	for _, name := range slices.Concat(request.GroupBy, slices.Sorted(maps.Keys(request.Filters)), templateNames(request)) {
		if base, grain := b.splitGrain(normal(name)); base != MetricTime {
			names = append(names, normal(name))
		} else if dated = true; calendar.ParseGrain(grain) != 0 {
			finest = min(finest, calendar.ParseGrain(grain))
		}
	}
	f := &Fact{Dates: calendar.Always}
	if len(names) > 0 {
		var err error
		if f, err = b.root(names); err != nil {
			return err
		}
	}
	if dated {
		f.Time = &model.Field{Name: MetricTime, Element: &model.Element{Type: model.Time, Grain: finest}}
	}
	b.Listing, b.Facts = f, []*Fact{f}
	return nil
}

// templateNames lists the dimensions and entities that the request's templated SQL reads.
func templateNames(request Request) (names []string) {
	conditions := slices.Clone(request.Where)
	for _, definition := range request.Definitions {
		conditions = append(conditions, definition.SQL)
	}
	for _, sql := range conditions {
		expr, _ := sqltext.Scan(sql) // a mistake is reported when the filter is bound
		for _, token := range expr {
			if token.Kind != sqltext.Template {
				continue
			}
			if c, err := parseCall(token.Text); err == nil && !c.isMetric {
				names = append(names, c.name)
			}
		}
	}
	return names
}

func (b *binder) root(names []string) (best *Fact, err error) {
	base, _ := b.splitGrain(names[0])
	sources := slices.Concat(b.Reaching(base), b.Reaching(names[0]))
	lowest, hidden := 0, false
	for _, source := range sources[:min(len(sources), mostRoots)] {
		f := &Fact{Dates: calendar.Always}
		if f.Table, err = b.Table(source); err == nil {
			err = b.protect(f, nil)
		}
		if err != nil {
			hidden = hidden || errors.Is(err, model.ErrHidden)
			continue
		}
		cost := 0
		for _, name := range names {
			switch c, err := b.requested(f, name); {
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
			best, lowest = f, cost
		}
	}
	switch {
	case best != nil:
		return best, nil
	case hidden:
		return nil, Forbidden("see " + shown(names[0]))
	}
	var known []string
	for _, metric := range b.Visible() {
		if len(known) < mostSuggested {
			for _, c := range b.Dimensions(metric, mostSuggested) {
				known = append(known, c.As)
			}
		}
	}
	return nil, problem.Errorf("unknown dimension %s; %s", shown(names[0]), problem.Suggest(names[0], known))
}

// related finds the rows on the many side of a fact that have a dimension: an order's lines, for
// a product's category. It returns them grouped by the entity that ties them to the fact, and the dimension.
func (b *binder) related(f *Fact, name string) (operand Operand, dimension Column, err error) {
	if f.Table.Source == nil {
		return operand, dimension, model.ErrUnknown
	}
	base, _ := b.splitGrain(name)
	sources := b.Reaching(base)
	var lowest int
	var rivals []string
	for _, source := range sources[:min(len(sources), mostRoots)] {
		many := &Fact{Dates: calendar.Always}
		if many.Table, err = b.Table(source); err != nil {
			continue
		}
		c, err := b.requested(many, name)
		if err != nil || slices.ContainsFunc(c.Path, func(h model.Hop) bool { return h.ValidFrom != nil }) {
			continue
		}
		for _, entity := range f.Table.Source.Entities {
			one, err := b.Own(f.Table.Source, entity)
			tie, failure := b.Entity(source, entity.Name)
			if err != nil || failure != nil {
				continue
			}
			cost := len(c.Path) + len(tie.Path)
			if entity.Type == model.Foreign { // the fact's own key is the closest tie
				cost += model.LongestPath * 2
			}
			if rivals == nil || cost < lowest {
				rows := *many
				rows.Groups = []Column{{Field: tie, As: entity.Name}}
				operand = Operand{Column: Column{Field: one}, Related: &rows}
				dimension = c
				lowest = cost
				rivals = nil
			}
			if cost == lowest {
				rivals = append(rivals, source.Name+" by "+entity.Name)
			}
		}
	}
	switch len(rivals) {
	case 0:
		return operand, dimension, model.ErrUnknown
	case 1:
		return operand, dimension, nil
	}
	return operand, dimension, problem.Errorf(`"any" on %s is ambiguous, as it could look through %s; put the entity of the rows that you mean in front of the name`,
		shown(name), problem.Few(rivals, 4))
}
