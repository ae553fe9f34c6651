package model

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"cairn/internal/problem"
)

// ErrUnknown says that a name means nothing from a fact.
var ErrUnknown = errors.New("no such dimension")

// Field is a dimension or an entity, as a fact reaches it.
type Field struct {
	// Name spells out the whole path.
	Name    string
	Path    []Hop
	Element *Element
	Value   *Expression
}

// IsMasked reports whether the field shows a mask. It can then be grouped by, and nothing else.
func (f Field) IsMasked() bool { return f.Value.Column.Mask != "" }

// Hop is a join to the one side.
type Hop struct {
	// Matches holds the entity's key, then any partition columns.
	Matches []Match
	// ValidFrom and ValidTo bound the fact's time, when the joined table keeps history.
	ValidFrom, ValidTo *Field
}

// Table is the table that the hop joins.
func (h Hop) Table() Table { return h.Matches[0].Right.Value.Table }

// Entity names the entity that the hop joins on.
func (h Hop) Entity() string { return h.Matches[0].Right.Element.Name }

// Match is an equality between a field that the fact already reaches, and one of the joined table.
type Match struct {
	Left, Right Field
}

// Field resolves a name from a fact. The error is ErrUnknown, ErrHidden, Broken, or a problem that lists the paths.
// A name keeps its meaning whatever the role: a hidden path is never swapped for a longer one.
func (v *View) Field(fact *Source, name string) (Field, error) {
	return v.choose(name, v.lookup(fact, name))
}

// Exact is Field for a name in a definition, which is ambiguous for every role or for none.
func (v *View) Exact(fact *Source, name string) (Field, error) {
	routes := v.lookup(fact, name)
	if len(routes) > 1 {
		return Field{}, ambiguous(name, routes)
	}
	return v.choose(name, routes)
}

// Entity resolves an entity from a fact by the one shortest path.
func (v *View) Entity(fact *Source, name string) (Field, error) {
	routes := shortest(slices.DeleteFunc(v.lookup(fact, name), func(r *route) bool { return !r.element.IsEntity() }))
	if len(routes) > 1 {
		return Field{}, ambiguous(name, routes)
	}
	return v.choose(name, routes)
}

func (v *View) choose(name string, routes []*route) (chosen Field, err error) {
	var visible []*route
	err = ErrUnknown
	for _, r := range routes {
		var field Field
		if field, err = v.bind(r); err == nil {
			chosen, visible = field, append(visible, r)
		}
	}
	switch len(visible) {
	case 0:
		return Field{}, err
	case 1:
		return chosen, nil
	}
	return Field{}, ambiguous(name, visible)
}

func ambiguous(name string, routes []*route) error {
	var names []string
	for _, r := range routes {
		if slices.Contains(names, r.name()) {
			return problem.Errorf("%s is defined by more than one semantic model, %s among them; the project must rename it in one of them",
				r.name(), r.source.Name)
		}
		names = append(names, r.name())
	}
	return problem.Errorf("%s is ambiguous; use one of: %s", name, problem.Few(names, 8))
}

// bind checks a route against the role's scope: its keys, its windows, and the element at its end.
func (v *View) bind(r *route) (field Field, err error) {
	field = Field{Name: r.name(), Element: r.element}
	if field.Path, err = v.hops(r); err != nil {
		return Field{}, err
	}
	if field.Value, err = v.readOrMask(r.source, r.element.Expr, r.element.At); err != nil {
		return Field{}, err
	}
	if field.IsMasked() && r.element.IsEntity() {
		return Field{}, ErrHidden
	}
	return field, nil
}

func (v *View) hops(r *route) ([]Hop, error) {
	if r.from == nil {
		return nil, nil
	}
	path, err := v.hops(r.from)
	own := func(at *route, element *Element) Field {
		field, failure := v.Own(at.source, element)
		if err == nil {
			err = failure
		}
		if at != r && err == nil {
			field.Path = path[:at.hops:at.hops]
		}
		return field
	}
	hop := Hop{Matches: []Match{{own(r.from, named(r.from.source.Entities, r.entity)), own(r, named(r.source.Entities, r.entity))}}}
	for _, dimension := range r.source.Dimensions {
		switch {
		case dimension.ValidFrom:
			hop.ValidFrom = new(own(r, dimension))
		case dimension.ValidTo:
			hop.ValidTo = new(own(r, dimension))
		}
		for left := r.from; left != nil && dimension.Partition; left = left.from {
			if same := named(left.source.Dimensions, dimension.Name); same != nil && same.Partition {
				hop.Matches = append(hop.Matches, Match{own(left, same), own(r, dimension)})
				break
			}
		}
	}
	return append(path, hop), err
}

// Fields yields what the role may group a fact by, the nearest first, each under the shortest
// name that says whose it is.
func (v *View) Fields(fact *Source) iter.Seq2[string, Field] {
	return func(yield func(string, Field) bool) {
		for _, r := range v.routesFrom(fact) {
			for _, element := range r.source.Elements() {
				end := *r
				end.element = element
				field, err := v.bind(&end)
				if err != nil || element.IsEntity() && r.passes(element.Name, nil) {
					continue
				}
				for _, name := range slices.Compact([]string{shortName(field.Name), field.Name}) {
					if routes := v.lookup(fact, name); len(routes) == 1 && routes[0].name() == field.Name && routes[0].element == element {
						if !yield(name, field) {
							return
						}
						break
					}
				}
			}
		}
	}
}

func shortName(name string) string {
	parts := strings.Split(name, "__")
	return strings.Join(parts[max(0, len(parts)-2):], "__")
}

// HidesAll reports whether the model has elements that end as this name does, and the role sees none of them.
func (v *View) HidesAll(name string) bool {
	parts := strings.Split(name, "__")
	last := parts[len(parts)-1]
	return len(v.holders[last]) > 0 && !slices.ContainsFunc(v.holders[last], func(source *Source) bool {
		_, err := v.bind(&route{source: source, element: source.Element(last)})
		return !errors.Is(err, ErrHidden)
	})
}

// FieldsNamed lists the elements that the role sees and that end as this name does, each from its own source.
func (v *View) FieldsNamed(name string) (fields []Field) {
	parts := strings.Split(name, "__")
	last := parts[len(parts)-1]
	for _, source := range v.holders[last] {
		if field, err := v.bind(&route{source: source, element: source.Element(last)}); err == nil {
			fields = append(fields, field)
		}
	}
	return fields
}

// Ambiguities finds the dimensions that no name can reach, because two sources with one key both define them.
func (g *Graph) Ambiguities() (problems problem.List) {
	first := map[string]*Source{}
	for _, source := range g.Sources {
		for _, entity := range source.Entities {
			for _, dimension := range source.Dimensions {
				name := fmt.Sprintf("%s__%s", entity.Name, dimension.Name)
				switch other := first[name]; {
				case !entity.isKey() || dimension.Partition:
				case other == nil:
					first[name] = source
				default:
					problems.Addf(dimension.At, "%s is ambiguous, as the semantic models %s and %s both define it; rename it in one of them",
						name, other.Name, source.Name)
				}
			}
		}
	}
	return problems
}

// Keys lists each join that another source can make to this one.
func (v *View) Keys(source *Source) (hops []Hop) {
	for _, entity := range source.Entities {
		for _, other := range v.holders[entity.Name] {
			if !entity.isKey() || other == source || named(other.Entities, entity.Name) == nil {
				continue
			}
			if path, err := v.hops(&route{from: &route{source: other}, entity: entity.Name, source: source, hops: 1}); err == nil {
				hops = append(hops, path[0])
			}
		}
	}
	return hops
}
