package dbt

import (
	"maps"
	"slices"
	"strings"
)

// definition is something that a file names. It is read when it is first needed.
type definition[T any] struct {
	report
	name string
	node *node
	// owner names the semantic model in which a measure or a metric is written, if it is.
	owner string
	// proxy marks a metric that stands for a measure with create_metric.
	proxy bool
	// size counts a metric and its inputs, and theirs.
	size int

	started, finished bool
	value             T
}

// index holds the definitions of one kind.
type index[T any] struct {
	what string
	live map[string]*definition[T]
	// gone holds the names that are excluded or disabled.
	gone map[string]bool
}

func newIndex[T any](what string) index[T] {
	return index[T]{what, map[string]*definition[T]{}, map[string]bool{}}
}

func nameOf(n *node) string { return strings.ToLower(strings.TrimSpace(n.find("name").String())) }

// add files a definition under its name, unless it is gone.
func (x index[T]) add(l *loader, d *definition[T], gone bool) {
	switch first := x.live[d.name]; {
	case gone:
		x.gone[d.name] = true
	case d.name == "":
		l.problems.Addf(d.node.place(), "this %s has no name; add name: and a name", x.what)
	case first != nil:
		l.problems.Addf(d.node.place(), "%s %s is also defined at %s; rename or remove one", x.what, d.name,
			first.node.place())
	default:
		x.live[d.name] = d
	}
}

// find returns the definition that n names for the reader f. When there is none it returns nil,
// and either drops the reader or gives it a problem.
func (x index[T]) find(l *loader, f *fields, n *node) *definition[T] {
	name := f.word(n)
	d := x.live[name]
	switch {
	case d != nil || name == "":
	case x.gone[name] || l.incomplete:
		f.dropped = f.dropped || x.gone[name]
	default:
		f.problems.Addf(n.place(), "%s reads the unknown %s %s; %s", f.what, x.what, quote(name),
			suggest(l, name, x.live))
	}
	return d
}

// read returns the definition's value, which it works out once.
func (d *definition[T]) read(reader func(*definition[T]) T) T {
	if !d.started {
		d.started = true
		d.value = reader(d)
		d.finished, d.node = true, nil // its memory is free for the values that follow
	}
	return d.value
}

// readAll returns the values that are not dropped, in name order, and collects their problems.
func (x index[T]) readAll(l *loader, reader func(*definition[T]) T) []T {
	var values []T
	for _, name := range slices.Sorted(maps.Keys(x.live)) {
		d := x.live[name]
		if value := d.read(reader); !d.dropped {
			values = append(values, value)
			l.problems = append(l.problems, d.problems...)
		}
	}
	return values
}
