package model

import (
	"slices"
	"strings"
	"sync"
)

const (
	// MaxPath bounds the joins of one name.
	MaxPath = 64
	// routesKept is how many ways to each source are remembered: enough to know that a short name
	// is ambiguous and to show examples, while densely joined models stay linear.
	routesKept = 4
)

// Graph knows how a model's sources join. Joins only ever lead to the one side, so they never fan out.
type Graph struct {
	*Model
	metrics map[string]*Metric
	// called lists the public metrics that have a label or a synonym, in lower case.
	called map[string][]*Metric
	// keyed lists the sources that an entity identifies, and holders those that have an element of a name.
	keyed, holders map[string][]*Source
	spines         []*Source
	routes         sync.Map // *Source to []*route
}

// NewGraph indexes a model.
func NewGraph(m *Model) *Graph {
	g := &Graph{Model: m, metrics: map[string]*Metric{}, called: map[string][]*Metric{}, keyed: map[string][]*Source{}, holders: map[string][]*Source{}}
	for _, metric := range m.Metrics {
		g.metrics[metric.Name] = metric
		for _, name := range append([]string{metric.Label}, metric.Synonyms...) {
			name = spoken(name)
			if name != "" && !metric.Private && !slices.Contains(g.called[name], metric) {
				g.called[name] = append(g.called[name], metric)
			}
		}
	}
	for _, spine := range m.Spines {
		g.spines = append(g.spines, spine.source())
	}
	for _, source := range m.Sources {
		for _, element := range source.Elements() {
			if element.isKey() {
				g.keyed[element.Name] = append(g.keyed[element.Name], source)
			}
			for _, name := range append([]string{element.Name}, element.Synonyms...) {
				g.holders[strings.ToLower(name)] = append(g.holders[strings.ToLower(name)], source)
			}
		}
	}
	return g
}

// Metric returns the metric of this name, or nil.
func (g *Graph) Metric(name string) *Metric { return g.metrics[name] }

// HasName reports whether a metric, a dimension or an entity has this name.
func (g *Graph) HasName(name string) bool {
	return len(g.MetricsCalled(name)) > 0 || len(g.holders[name]) > 0
}

// MetricsCalled returns the public metric of this name, or else those with it as a label or a synonym.
func (g *Graph) MetricsCalled(name string) []*Metric {
	if m := g.metrics[name]; m != nil && !m.Private {
		return []*Metric{m}
	}
	return g.called[spoken(name)]
}

func spoken(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", " ")) }

// Elements lists the source's dimensions, then its entities.
func (s *Source) Elements() []*Element { return slices.Concat(s.Dimensions, s.Entities) }

// IsEntity tells an entity from a dimension.
func (e *Element) IsEntity() bool { return e.Type != Categorical && e.Type != Time }

func (e *Element) isKey() bool { return e.IsEntity() && e.Type != Foreign }

func named(elements []*Element, name string) *Element {
	for _, element := range elements {
		if element.Name == name {
			return element
		}
	}
	return nil
}

// Element finds a dimension or an entity by its name, or else by a synonym.
func (s *Source) Element(name string) *Element {
	for _, elements := range [][]*Element{s.Dimensions, s.Entities} {
		if element := named(elements, name); element != nil {
			return element
		}
	}
	for _, element := range s.Elements() {
		if element.IsAlsoCalled(name) {
			return element
		}
	}
	return nil
}

// IsAlsoCalled reports whether name is one of the synonyms.
func (m Meta) IsAlsoCalled(name string) bool {
	return slices.ContainsFunc(m.Synonyms, func(s string) bool { return strings.EqualFold(s, name) })
}

// IsKey reports whether an entity identifies the source's rows.
func (s *Source) IsKey(entity string) bool {
	element := named(s.Entities, entity)
	return entity == s.PrimaryEntity || element != nil && element.isKey()
}

// Prefix is the entity that stands before the source's own dimensions.
func (s *Source) Prefix() string {
	prefix := s.PrimaryEntity
	for _, entity := range s.Entities {
		if entity.Type == Primary || prefix == "" && entity.isKey() {
			prefix = entity.Name
		}
	}
	return prefix
}

// route is a way from a fact to a source, and perhaps on to one of its elements.
type route struct {
	from    *route
	entity  string
	source  *Source
	hops    int
	element *Element
}

func (r *route) passes(entity string, source *Source) bool {
	for ; r != nil; r = r.from {
		if r.entity == entity || r.source == source {
			return true
		}
	}
	return false
}

// name spells the route out in full.
func (r *route) name() string {
	name := r.element.Name
	if r.from == nil && !r.element.IsEntity() && r.source.Prefix() != "" {
		return r.source.Prefix() + "__" + name
	}
	for ; r.from != nil; r = r.from {
		name = r.entity + "__" + name
	}
	return name
}

// onward extends a route by each join on an entity, while fewer than routesKept lead to that source.
func (g *Graph) onward(routes []*route, r *route, entity string, arrivals map[*Source]int) []*route {
	for _, to := range g.keyed[entity] {
		if arrivals[to] < routesKept && r.hops < MaxPath && !r.passes(entity, to) {
			arrivals[to]++
			routes = append(routes, &route{from: r, entity: entity, source: to, hops: r.hops + 1})
		}
	}
	return routes
}

// routesFrom lists the shortest few routes from a fact to each source, the nearest first.
func (g *Graph) routesFrom(fact *Source) []*route {
	if known, ok := g.routes.Load(fact); ok {
		return known.([]*route)
	}
	routes, arrivals := []*route{{source: fact}}, map[*Source]int{}
	for i := 0; i < len(routes); i++ {
		for _, entity := range routes[i].source.Entities {
			routes = g.onward(routes, routes[i], entity.Name, arrivals)
		}
	}
	g.routes.Store(fact, routes)
	return routes
}

// follow walks from start along the links to an element.
func (g *Graph) follow(start *route, links []string, name string) (found []*route) {
	routes := []*route{start}
	for _, link := range links {
		var next []*route
		arrivals := map[*Source]int{}
		for _, r := range routes {
			if r.source.IsKey(link) && r.entity != link {
				next = append(next, r)
			}
			if named(r.source.Entities, link) != nil {
				next = g.onward(next, r, link, arrivals)
			}
		}
		routes = next
	}
	for _, r := range routes {
		// An entity is read where it first appears, not from the table that it leads to.
		if element := r.source.Element(name); element != nil && (!element.IsEntity() || !r.passes(element.Name, nil)) {
			end := *r
			end.element = element
			found = append(found, &end)
		}
	}
	return found
}

// lookup returns the routes that a name may mean from a fact: one, when its meaning is settled.
func (g *Graph) lookup(fact *Source, name string) []*route {
	links := strings.Split(name, "__")
	links, name = links[:len(links)-1], links[len(links)-1]
	if len(g.holders[name]) == 0 {
		return nil
	}
	start := &route{source: fact}
	start.element = named(fact.Entities, name)
	if start.element != nil && len(links) == 0 {
		return []*route{start}
	}
	if found := g.follow(start, links, name); len(found) > 0 && len(links) > 0 {
		return shortest(found)
	}
	var found []*route
	seen := map[string]bool{}
	for _, r := range g.routesFrom(fact) {
		if len(links) > 0 && !r.source.IsKey(links[0]) && named(r.source.Entities, links[0]) == nil {
			continue
		}
		for _, end := range g.follow(r, links, name) {
			if key := end.name() + " " + end.source.Name; !seen[key] {
				seen[key], found = true, append(found, end)
			}
		}
	}
	if nearest := shortest(found); len(nearest) == 1 {
		return nearest
	}
	return found
}

func shortest(routes []*route) (nearest []*route) {
	for _, r := range routes {
		if len(nearest) > 0 && r.hops < nearest[0].hops {
			nearest = nil
		}
		if len(nearest) == 0 || r.hops == nearest[0].hops {
			nearest = append(nearest, r)
		}
	}
	return nearest
}

// Reaching lists the sources from which joins lead to an element with the last part of this name, the nearest first.
func (g *Graph) Reaching(name string) []*Source {
	parts := strings.Split(name, "__")
	var sources []*Source
	seen, followed := map[*Source]bool{}, map[string]bool{}
	add := func(more []*Source) {
		for _, source := range more {
			if !seen[source] {
				seen[source], sources = true, append(sources, source)
			}
		}
	}
	add(g.holders[parts[len(parts)-1]])
	for i := 0; i < len(sources); i++ {
		for _, entity := range sources[i].Entities {
			if entity.isKey() && !followed[entity.Name] {
				followed[entity.Name] = true
				add(g.holders[entity.Name])
			}
		}
	}
	return sources
}
