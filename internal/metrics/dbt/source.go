package dbt

import (
	"cmp"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

func (l *loader) readSource(d *definition[*model.Source]) *model.Source {
	if d.node.find("semantic_model") != nil {
		return l.readModelSource(d)
	}
	f := d.open(d.node, "semantic model")
	s := &model.Source{Info: l.readInfo(f, nil)}
	s.Table, s.Schemas = l.readRelation(f)
	l.readElements(s, f)
	f.accept("measures")
	f.flatten("defaults")
	validateSource(s, f)
	f.done()
	return s
}

// readModelSource reads dbt 1.12's form, in which a model and its columns carry the semantics.
func (l *loader) readModelSource(d *definition[*model.Source]) *model.Source {
	f := d.open(d.node, "model "+nameOf(d.node))
	semantic := d.openOr(f.get("semantic_model"), "semantic model", "enabled")
	semantic.at = f.at
	s := &model.Source{Info: l.readInfo(semantic, d.node)}
	d.flag(semantic.get("enabled"))
	semantic.done()
	s.Table, s.Schemas = l.modelTable(f, nameOf(d.node), "")
	for _, n := range f.get("columns").items() {
		l.readColumn(s, d.open(n, "column "+nameOf(n)), n)
	}
	derived := d.open(f.get("derived_semantics"), "derived_semantics")
	l.readElements(s, derived)
	derived.done()
	f.accept("metrics", "time_spine")
	validateSource(s, f)
	f.doneShared()
	return s
}

func (l *loader) readElements(s *model.Source, f *fields) {
	for _, n := range f.get("entities").items() {
		s.Entities = append(s.Entities, l.readEntity(f.open(n, "entity"), nil))
	}
	for _, n := range f.get("dimensions").items() {
		s.Dimensions = append(s.Dimensions, l.readDimension(f.open(n, "dimension"), nil))
	}
}

func (l *loader) readColumn(s *model.Source, f *fields, column *node) {
	if n := f.get("entity"); n != nil {
		s.Entities = append(s.Entities, l.readEntity(f.openOr(n, "entity", "type"), column))
	}
	if n := f.get("dimension"); n != nil {
		s.Dimensions = append(s.Dimensions, l.readDimension(f.openOr(n, "dimension", "type"), column))
	}
	f.accept("granularity")
	f.doneShared()
}

func (l *loader) readElement(f *fields, column *node, types ...string) *model.Element {
	e := &model.Element{Info: l.readInfo(f, column)}
	e.Type = model.ElementType(f.choice(f.need("type"), types...))
	name := cmp.Or(column.find("name").String(), e.Name)
	if !f.flag(column.find("quote")) {
		name = strings.ToLower(name)
	}
	e.Expr = cmp.Or(f.text(f.get("expr")), sqlgen.Standard.Ident(name))
	return e
}

func (l *loader) readEntity(f *fields, column *node) *model.Element {
	defer f.done()
	f.accept("role")
	return l.readElement(f, column, "primary", "unique", "natural", "foreign")
}

func (l *loader) readDimension(f *fields, column *node) *model.Element {
	defer f.done()
	e := l.readElement(f, column, "categorical", "time")
	e.Partition = f.flag(f.get("is_partition"))
	f.flatten("type_params")
	grain := cmp.Or(f.get("time_granularity", "granularity"), column.find("granularity"))
	if e.Type == model.Categorical {
		return e
	}
	e.Grain = f.grain(grain)
	if grain == nil && e.Type == model.Time {
		f.problems.Addf(f.at, "%s has no granularity; add one, such as day", f.what)
	}
	f.flatten("validity_params")
	e.ValidFrom, e.ValidTo = f.flag(f.get("is_start")), f.flag(f.get("is_end"))
	return e
}

// validateSource reads what refers to a source's elements, and checks them as a whole.
func validateSource(s *model.Source, f *fields) {
	for _, elements := range [][]*model.Element{s.Entities, s.Dimensions} {
		slices.SortStableFunc(elements, func(a, b *model.Element) int { return cmp.Compare(a.Name, b.Name) })
	}
	s.PrimaryEntity = f.name(f.get("primary_entity"))
	s.Time = f.timeDimension(s, f.get("agg_time_dimension"))

	seen, counts := map[string]*model.Element{}, map[model.ElementType]int{}
	var starts, ends []*model.Element
	for _, e := range slices.Concat(s.Entities, s.Dimensions) {
		if first := seen[e.Name]; first != nil {
			f.problems.Addf(e.At, "%s also has a %s on line %d; rename or remove one", f.what, e.Name, first.At.Line)
		}
		if e.Name == "metric_time" {
			f.problems.Addf(e.At, "metric_time stands for each metric's own time dimension; choose another name")
		}
		seen[e.Name] = e
		counts[e.Type]++
		if e.Type == model.Primary && counts[e.Type] > 1 {
			f.problems.Addf(e.At, "%s has more than one primary entity; make %s unique or foreign", f.what, e.Name)
		}
		if e.ValidFrom {
			starts = append(starts, e)
		}
		if e.ValidTo {
			ends = append(ends, e)
		}
	}
	if len(starts)+len(ends) > 0 && (len(starts) != 1 || len(ends) != 1 || starts[0] == ends[0]) {
		f.problems.Addf(slices.Concat(starts, ends)[0].At,
			"%s has a broken validity window; set is_start on one time dimension and is_end on another", f.what)
	}
	if keys := counts[model.Primary] + counts[model.Unique] + counts[model.Natural] + counts[""]; keys == 0 &&
		s.PrimaryEntity == "" && s.Dimensions != nil {
		f.problems.Addf(f.at, "%s has dimensions but no entity to name them by; add a primary entity, or primary_entity: and a name", f.what)
	}
}

func (f *fields) timeDimension(s *model.Source, n *node) *model.Element {
	e := f.element(s, n, "dimension", s.Dimensions)
	if e != nil && e.Type == model.Categorical {
		f.problems.Addf(n.place(), "%s needs a time dimension, and %s is categorical; name one of type time", f.what,
			e.Name)
	}
	return e
}

// element finds the entity or dimension that n names in lists that are in name order.
func (f *fields) element(s *model.Source, n *node, what string, lists ...[]*model.Element) *model.Element {
	name := f.word(n)
	if name == "" {
		return nil
	}
	for _, list := range lists {
		if i, ok := slices.BinarySearchFunc(list, name, func(e *model.Element, name string) int { return cmp.Compare(e.Name, name) }); ok {
			return list[i]
		}
	}
	var names []string
	for _, e := range slices.Concat(lists...) {
		names = append(names, e.Name)
	}
	f.problems.Addf(n.place(), "semantic model %s has no %s %s; %s", s.Name, what, quote(name),
		problem.Suggest(name, names))
	return nil
}
