package plan

import (
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// This file joins a block's rows to other steps: the results of per, and the rows of a many side.

// joinStep joins a step once for each key, and returns its alias.
func (f *factSelect) joinStep(key sqlgen.Key, kind sqlgen.JoinKind, st *step, on func(alias string) []*sqlgen.Expr) string {
	if f.joined[key] == "" {
		relation := f.relation(st)
		f.joined[key] = relation.Step
		if f.joined[sqlgen.KeyOf(st)] != "" {
			relation.Alias = f.alias(relation.Step, "")
			f.joined[key] = relation.Alias
		}
		f.joined[sqlgen.KeyOf(st)] = f.joined[key]
		addJoin(f.sel, kind, relation, on(f.joined[key])...)
	}
	return f.joined[key]
}

// lookUp joins a calculation that is taken for each value of some keys. Those values only choose and group
// rows, so no minimum group size applies to them.
func (f *factSelect) lookUp(l *query.Lookup) *sqlgen.Expr {
	inner := planner{statement: f.statement}
	keys := make([]*sqlgen.Expr, len(l.Keys))
	for i, key := range l.Keys {
		inner.groups, keys[i] = append(inner.groups, key.Name), f.value(key.Value)
	}
	v := inner.value("value", l.Input)
	if !v.step.isCTE && len(keys) > 0 {
		v.step.name += "_by_" + strings.ReplaceAll(inner.groups[0], "__", "_")
	}
	alias := f.joinStep(sqlgen.KeyOf(v.step, keys), sqlgen.LeftJoin, v.step, func(alias string) []*sqlgen.Expr {
		on := same(groupsAs(v.step, alias), keys)
		for i, group := range groupsAs(v.step, alias) {
			if l.Keys[i].IsEntity {
				on[i] = equal(group, keys[i])
			}
		}
		return on
	})
	f.requireSameKeys(l)
	return sqlgen.Column(alias, addColumn(v.step.Select, v.name, v.expr))
}

// requireSameKeys has it checked that no cast or collation takes two of a lookup's keys for one.
func (f *factSelect) requireSameKeys(l *query.Lookup) {
	for _, m := range query.Find[*query.Measure](l.Input)[:1] {
		for i, key := range l.Keys {
			left, _ := key.Value.Data().(query.Column)
			if i < len(m.Rows.Groups) && key.IsEntity && left.Value != nil && m.Rows.Groups[i].Column().Value != nil {
				match := model.Match{Left: left.Field, Right: m.Rows.Groups[i].Column().Field}
				f.requireKey(UniqueKey{Hop: model.Hop{Matches: []model.Match{match}}, IsGrouped: true})
			}
		}
	}
}

// readKeys starts the block from the groups of some calculations. A missing entity is no key.
func (f *factSelect) readKeys() {
	keys := f.rows.Keys
	st := planner{statement: f.statement, groups: keys.Names}.layers(keys.Inputs, nil).step
	f.sel.From, f.keys = f.relation(st), f.groupsOf(st)
	f.joined[sqlgen.KeyOf(st, f.keys)], f.joined[sqlgen.KeyOf(st)] = st.name, st.name
	for i, key := range f.keys {
		if keys.IsEntity[i] {
			f.where(sqlgen.IsNotNull.Of(key))
		}
	}
}

// viaKey joins the table that one of the keys identifies.
func (f *factSelect) viaKey(via *query.KeyJoin) *joins {
	table := via.Entity.Value.Table
	if f.keyed[table.Source] == nil {
		j := f.newJoins(table)
		f.keyed[table.Source] = j
		addJoin(f.sel, sqlgen.LeftJoin, j.root.relation, equal(f.keys[via.Index], j.field(via.Entity)))
		f.requireKey(UniqueKey{Hop: model.Hop{Matches: []model.Match{{Left: via.From, Right: via.Entity}}}})
	}
	return f.keyed[table.Source]
}

// manySide lists the groups of the rows on a many side that pass their filters. With a value among the groups, each is listed once.
func (s *statement) manySide(rows *query.Rows) *step {
	return s.once(sqlgen.KeyOf("many", rows), func() *step {
		f, p := s.open(rows, rows.Filters), planner{statement: s}
		for _, g := range rows.Groups {
			p.groups = append(p.groups, g.Name)
		}
		f.sel.Distinct = len(rows.Groups) > 1
		return p.newStep("matching_"+rows.Table.Source.Name, f.sel, f.groups())
	})
}

// member repeats each row for the values on its many side. A row with none stays, under NULL.
func (f *factSelect) member(m *query.Member) *sqlgen.Expr {
	st, entity := f.manySide(m.Many), f.column(m.Entity, 0)
	alias := f.joinStep(m.Key(), sqlgen.LeftJoin, st, func(alias string) []*sqlgen.Expr {
		return []*sqlgen.Expr{equal(groupsAs(st, alias)[0], entity)}
	})
	match := model.Match{Left: m.Entity.Field, Right: m.Many.Groups[0].Column().Field}
	f.requireKey(UniqueKey{Hop: model.Hop{Matches: []model.Match{match}}, IsGrouped: true})
	return groupsAs(st, alias)[1]
}
