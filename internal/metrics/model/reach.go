package model

import (
	"slices"
	"strings"
)

// These look at the model alone, so their answers are the same for every role.

// HasElement reports whether any dimension or entity is called as the last part of a name is, or has it as a synonym.
func (g *Graph) HasElement(name string) bool { return len(g.holders[lastPart(name)]) > 0 }

// NamesElement reports whether a name is that of a dimension or an entity, and not just a synonym.
func (g *Graph) NamesElement(name string) bool {
	return slices.ContainsFunc(g.holders[name], func(source *Source) bool { return source.Element(name).Name == name })
}

func lastPart(name string) string {
	if _, last, found := strings.CutLast(name, "__"); found {
		return last
	}
	return name
}

// ElementsFrom lists what a name can mean from a source.
func (g *Graph) ElementsFrom(source *Source, name string) (elements []*Element) {
	for _, r := range g.lookup(source, name) {
		elements = append(elements, r.element)
	}
	return elements
}

// Leads reports whether joins to the one side lead from a source to another.
func (g *Graph) Leads(from, to *Source) bool {
	return from != to && slices.ContainsFunc(g.routesFrom(from), func(r *route) bool { return r.source == to })
}

// KeyedBy lists the sources whose rows an entity identifies.
func (g *Graph) KeyedBy(entity string) []*Source { return g.keyed[entity] }

// Key returns the entity that identifies each row of the source, or nil.
func (s *Source) Key() *Element {
	for _, wanted := range []ElementType{Primary, Unique} {
		if i := slices.IndexFunc(s.Entities, func(e *Element) bool { return e.Type == wanted }); i >= 0 && !s.HasHistory() {
			return s.Entities[i]
		}
	}
	return nil
}

// HasHistory reports whether the source has several rows for a key, each valid for a time.
func (s *Source) HasHistory() bool {
	return slices.ContainsFunc(s.Dimensions, func(e *Element) bool { return e.ValidFrom })
}
