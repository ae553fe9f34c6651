package query

import (
	"slices"
	"strings"

	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

// per is a metric for each value of some keys.
type per struct {
	value term
	// frame has the keys as its groups, and sample is one of the tables that bind it.
	frame  *frame
	sample *origin
}

// shallower starts a frame with the inherited filters that nest less deeply than a form.
func (b *binder) shallower(n *formula.Node, from *inherited, keys []*formula.Node) *frame {
	depth := b.depth(n, dimensionLevel)
	groups := make([]group, len(keys))
	for i, key := range keys {
		groups[i] = group{"key", key}
		if key.Kind <= formula.Quoted {
			groups[i].name = key.Text
		}
	}
	return newFrame(groups, slices.DeleteFunc(slices.Clone(from.filters), func(c condition) bool { return c.depth >= depth }))
}

// per computes a per form, or a total inside a dimension. It is nil after an error.
func (b *binder) per(n *formula.Node, under *inherited) *per {
	if known := under.pers[n]; known != nil {
		return known
	}
	if !b.countLookup(n) {
		return nil
	}
	before := b.failures
	p := &per{frame: b.shallower(n, under, n.Args[1:])}
	leave := b.enter(n.Args[0])
	p.value = b.withRows(n.Args[0], p.frame)
	if leave(); b.failures > before || p.value.failed {
		return nil
	}
	p.sample = b.originOf[rowsOf(p.value.expr)[0]]
	if under.pers == nil {
		under.pers = map[*formula.Node]*per{}
	}
	under.pers[n] = p
	return p
}

// enter has errors speak of what a per computes, until the returned function is called.
func (b *binder) enter(n *formula.Node) (leave func()) {
	owner := b.owner
	b.owner, b.perDepth = n.String(), b.perDepth+1
	return func() { b.owner, b.perDepth = owner, b.perDepth-1 }
}

func (b *binder) countLookup(n *formula.Node) bool {
	if b.lookups++; b.lookups > maxLookups*maxLookupUses {
		b.size = maxSize + 1
		b.failf(n, "the request computes per and ranks of rows too many times; ask for fewer at a time")
	}
	if b.depth(n, dimensionLevel) > maxPerDepth {
		b.failf(n, "per and ranks of rows nest deeper than the limit of %d; simplify it", maxPerDepth)
		return false
	}
	return b.size <= maxSize
}

// maxPerDepth bounds the lookups within lookups, since the time to plan them grows faster than their number.
const maxPerDepth = 8

// maxLookupUses allows for a per being computed again under other filters, as on the two sides of a comparison.
const maxLookupUses = 5

// lookUp reads a per for each row of a scope.
func (b *binder) lookUp(n *formula.Node, p *per, s scope) term {
	if p == nil {
		return standIn
	}
	var keys []LookupKey
	var present []*sqlgen.Expr
	for _, g := range p.frame.groups {
		t := b.groupTerm(g, s.inner())
		if t.failed {
			return standIn
		}
		key := LookupKey{Name: g.name, Value: t.expr, IsEntity: t.element != nil && t.element.IsEntity()}
		if keys = append(keys, key); key.IsEntity && s.origin.keys == nil {
			present = append(present, sqlgen.IsNotNull.Of(t.expr))
		}
	}
	value := distribute(p.value.expr, func(input *sqlgen.Expr) *sqlgen.Expr {
		return sqlgen.Slot(&Lookup{Input: input, Keys: keys, AdHoc: true})
	})
	if !isStrict(p.value.expr) && present != nil { // a row with no customer has no customer's count, not even 0
		value = sqlgen.Case(sqlgen.And(present...), value)
	}
	if len(Find[*Lookup](value)) > maxLookups {
		return b.failf(n, "it looks up more than %d values; ask for fewer at a time", maxLookups)
	}
	return p.value.computed(value)
}

// keyOrigin has one row for each key that a per had rows for.
type keyOrigin struct {
	*per
	rows *Keys
	// origins are the tables behind the keys. Filters that nest less deeply than depth were applied there.
	origins []*origin
	depth   int
}

// keyOrigin finds the per whose keys fix those of all the others. It is nil when there is none.
// Which keys had rows is decided under the frame's filters, even for a per that is read with ever.
func (b *binder) keyOrigin(n *formula.Node, pers []*formula.Node, f *frame) *origin {
	spelling := func(per *formula.Node) string {
		var names []string
		for _, key := range per.Args[1:] {
			names = append(names, key.String())
		}
		return strings.ToLower(strings.Join(names, ", "))
	}
	for _, finest := range pers {
		if len(finest.Args) == 1 {
			continue
		}
		keys := &keyOrigin{rows: &Keys{}, depth: b.depth(n, dimensionLevel) + 1}
		for _, other := range pers {
			if spelling(other) != spelling(finest) {
				continue
			}
			p := b.per(other, f.inherited)
			if p == nil {
				return nil
			}
			keys.per, keys.depth = p, min(keys.depth, b.depth(other, dimensionLevel))
			keys.rows.Inputs, keys.origins = append(keys.rows.Inputs, p.value.expr), append(keys.origins, b.originsOf(p.value.expr)...)
		}
		for i, t := range b.keyTerms(keys) {
			keys.rows.Names = append(keys.rows.Names, keys.frame.groups[i].name)
			keys.rows.IsEntity = append(keys.rows.IsEntity, t.element != nil && t.element.IsEntity())
		}
		o := &origin{keys: keys}
		if b.try(func() {
			for _, other := range pers {
				for _, key := range other.Args[1:] {
					b.groupTerm(group{key.Text, key}, scope{frame: f, origin: o})
				}
			}
		}) {
			return o
		}
	}
	return nil
}

// keyTerms binds the keys on the table behind them.
func (b *binder) keyTerms(k *keyOrigin) []term { return b.bind(k.frame, k.sample).terms }

// keyValue is one of the keys, as their own rows read it.
func keyValue(i int, key term) term {
	t := key.computed(sqlgen.Slot(KeyValue{Index: i}))
	t.name, t.element = key.name, key.element
	return t
}

// keyNamed finds the key that a name means, or a period that a key fixes, as a month fixes its year.
func (b *binder) keyNamed(n *formula.Node, s scope) (term, bool) {
	k := s.origin.keys
	terms := b.keyTerms(k)
	if i := slices.Index(k.rows.Names, n.Text); i >= 0 {
		return keyValue(i, terms[i]), true
	}
	var wanted term
	isFormula := !b.unalias(n).Is("any") && b.unalias(n).Kind > formula.Quoted
	if isFormula || !b.try(func() { wanted = b.groupTerm(group{n.Text, n}, scope{frame: k.frame, origin: k.sample}) }) {
		return term{}, false
	}
	for i, key := range terms {
		t := keyValue(i, key)
		switch {
		case key.expr.Key() == wanted.expr.Key():
			return t, true
		case key.time == nil || key.time.Key() != wanted.time.Key() || !key.kind.IsTime():
		case wanted.period.Suffix() == "" && s.isSubject: // a filter keeps whole keys
			return t, true
		case wanted.period.Suffix() != "" && (!b.looksAtData() || b.fixes(t, wanted.period)):
			return b.withPeriod(n, t, wanted.period), true
		}
	}
	return term{}, false
}

// fixes reports whether each value of a time lies in one period.
func (b *binder) fixes(t term, p Period) bool {
	if unit := b.unitOf(p); !unit.IsZero() {
		return b.unit(t.grain).NestsIn(unit)
	}
	return t.grain <= partGrains[p.Part]
}

// fixedByKeys reads a dimension of the table that one of the keys identifies.
func (b *binder) fixedByKeys(n *formula.Node, s scope) term {
	k := s.origin.keys
	for i, key := range b.keyTerms(k) {
		if key.element == nil || !key.element.IsEntity() {
			continue
		}
		name := n.Text
		if _, rest, found := strings.Cut("__"+name, "__"+key.element.Name+"__"); found { // the path to the key is no longer needed
			name = key.element.Name + "__" + rest
		}
		for _, source := range b.KeyedBy(key.element.Name) {
			if base, _ := b.splitPeriod(name); base == MetricTime || len(b.elementsFrom(source, name)) == 0 {
				continue
			}
			return b.throughKey(n, name, i, source, s)
		}
	}
	if len(b.FieldsNamed(strings.TrimSuffix(n.Text, "__"+suffixOf(b.Resolver, n.Text)))) == 0 && !strings.HasPrefix(n.Text, MetricTime) {
		return b.failAt(n, b.notReached(n))
	}
	return b.failf(n, "%s has several values for each %s, so an aggregate of per values cannot be grouped or filtered by it; "+
		"add it to the keys, as in per(METRIC, %[2]s, %[1]s)", echo(n.Text), strings.Join(k.rows.Names, ", "))
}

func suffixOf(r *Resolver, name string) string {
	_, suffix := r.splitPeriod(name)
	return suffix
}

func (b *binder) throughKey(n *formula.Node, name string, index int, source *model.Source, s scope) term {
	key := b.keyTerms(s.origin.keys)[index]
	o := b.originOn(n, source)
	if o == nil {
		return standIn
	}
	entity, err := b.Own(source, source.Element(key.element.Name))
	if err != nil || source.HasHistory() {
		return b.failf(n, "%s cannot be read from the key %s alone; add it to the keys of per", echo(n.Text), key.name)
	}
	from := entity
	if c := key.column(); c.Value != nil {
		from = c.Field
	}
	renamed := *n
	renamed.Text = name
	s.origin = o
	t := b.term(&renamed, s)
	via := func(e *sqlgen.Expr) *sqlgen.Expr {
		return e.Fill(func(c Column) *sqlgen.Expr {
			c.Via, c.IsMetricTime = &KeyJoin{index, from, entity}, false
			return sqlgen.Slot(c)
		})
	}
	if t.expr, t.time = via(t.expr), via(t.time); hasValidity(t.column().Field) {
		return b.failf(n, "%s changes over time, so the key %s does not fix it; add it to the keys of per", echo(n.Text), key.name)
	}
	return t
}

// rankOfRows orders the rows of a table, or the keys of some per values. Other tables look the result up by key.
func (b *binder) rankOfRows(n *formula.Node, s scope) term {
	p := s.frame.inherited.pers[n]
	if p == nil && b.countLookup(n) {
		before := b.failures
		if p = b.rankRows(n, s.frame.inherited); b.failures > before {
			return standIn
		}
		if s.frame.inherited.pers == nil {
			s.frame.inherited.pers = map[*formula.Node]*per{}
		}
		s.frame.inherited.pers[n] = p
	}
	return b.lookUp(n, p, s)
}

func (b *binder) rankRows(n *formula.Node, under *inherited) *per {
	w, value, within := b.window(n)
	f, read := b.shallower(n, under, nil), b.reads(value)
	var o *origin
	if read.isKeyed() {
		o = b.keyOrigin(value, read.pers, f)
	}
	if o != nil {
		f.groups = o.keys.frame.groups
	} else if o = b.originOn(n, b.coarsest(n, b.needs(b.reads(append([]*formula.Node{value}, within...)...)))); o == nil {
		return nil
	} else if key := o.table.Source.Key(); key != nil {
		f.groups = []group{{key.Name, formula.Reference(key.Name)}}
	} else {
		b.failAt(n, problem.Errorf("the rows of %s have no key, so they cannot be ranked; rank groups instead, as in rank(revenue)",
			o.table.Source.Name))
		return nil
	}
	defer b.enter(n)()
	rows, dates := b.rows(f, o, false)
	b.countInput(rows)
	b.resolveTimeline(rows, dates, false)
	each := func(t term) term {
		return t.computed(sqlgen.Slot(&Measure{Name: "each", Rows: rows, Func: EachRow, Value: t.expr, AdHoc: true}))
	}
	for _, key := range within {
		w.Partition = append(w.Partition, each(b.groupTerm(group{key.Text, key}, scope{frame: f, origin: o})).expr)
	}
	return &per{value: b.ordered(n, w, each(b.term(value, scope{frame: f, origin: o}))), frame: f, sample: o}
}
