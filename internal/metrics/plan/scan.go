package plan

import (
	"slices"
	"strings"

	"cairn/internal/access"
	"cairn/internal/metrics/model"
	"cairn/internal/sqlgen"
)

// tableScan is one table of a block. It is read directly until it needs a select of its own: for the
// role's row condition, a mask, or an expression, which must see no other table's columns.
type tableScan struct {
	relation *sqlgen.Relation
	own      *sqlgen.Select
}

func scanTable(table model.Table, alias string) *tableScan {
	t := &tableScan{&sqlgen.Relation{Table: table.Name, Alias: alias}, &sqlgen.Select{From: &sqlgen.Relation{Table: table.Name}}}
	if table.Recheck != nil {
		t.relation.Select, t.own.Where = t.own, []*sqlgen.Expr{table.Recheck.Condition()}
	}
	return t
}

// read returns how the block names an expression of the table.
func (t *tableScan) read(name string, e *model.Expression) *sqlgen.Expr {
	value := sqlgen.Column("", e.Column.Name)
	switch {
	case e.Column.Name == "":
		if t.relation.Select, value = t.own, e.Reading.Tree(); e.Table.HasColumn(name) {
			name += "_value"
		}
	case e.Column.Mask != "":
		t.relation.Select, name, value = t.own, e.Column.Name, sqlgen.Raw(e.Column.Mask)
	default:
		name = e.Column.Name
	}
	if short := addColumn(t.own, name, value); t.relation.Select != nil || short != name {
		t.relation.Select, name = t.own, short
	}
	return sqlgen.Column(t.relation.Alias, name)
}

// joins holds a table of a block and those that it is joined to, each added when a field first needs it.
type joins struct {
	owner  *factSelect
	root   *tableScan
	joined map[string]*tableScan
}

func (f *factSelect) newJoins(table model.Table) *joins {
	return &joins{owner: f, root: scanTable(table, f.alias(table.Source.Name, "")), joined: map[string]*tableScan{}}
}

// field returns a field's value, and joins what it needs.
func (j *joins) field(f model.Field) *sqlgen.Expr {
	e := j.reach(f.Path).read(f.Element.Name, f.Value)
	j.owner.scan.Values[e.Key()] = f.Value
	return e
}

func pathKey(path []model.Hop) string {
	var steps []string
	for _, hop := range path {
		steps = append(steps, hop.Entity(), hop.Table().Source.Name)
	}
	return strings.Join(steps, " ")
}

func (j *joins) reach(path []model.Hop) *tableScan {
	if len(path) == 0 {
		return j.root
	} else if known := j.joined[pathKey(path)]; known != nil {
		return known
	}
	f, hop := j.owner, path[len(path)-1]
	t := scanTable(hop.Table(), f.alias(hop.Table().Source.Name, hop.Entity()))
	j.joined[pathKey(path)] = t
	var on []*sqlgen.Expr
	for _, match := range hop.Matches {
		on = append(on, equal(f.keyOf(j.field(match.Left), match.Left, match), f.keyOf(t.readField(match.Right), match.Right, match)))
	}
	if hop.ValidFrom != nil && hop.ValidTo != nil && f.rows.Time != nil {
		when := f.rowTime()
		from, to := f.validity(t, hop)
		on = append(on, sqlgen.Infix(when, ">=", from), sqlgen.Or(sqlgen.Infix(when, "<", to), sqlgen.IsNull.Of(to)))
	}
	kind := f.joinKind
	if len(path) == 1 && f.countsRows && j == f.table && impliesCondition(hop) {
		kind, j.root.own.Where = sqlgen.InnerJoin, nil
	}
	addJoin(f.sel, kind, t.relation, on...)
	if f.countsRows {
		f.requireKey(UniqueKey{Hop: hop, Among: f.conditionsOn(path, j)})
	}
	return t
}

func (t *tableScan) readField(f model.Field) *sqlgen.Expr { return t.read(f.Element.Name, f.Value) }

// keyOf is one side of a match, as the join compares it. Dates of partitions match at the coarser of their grains.
func (s *statement) keyOf(e *sqlgen.Expr, side model.Field, match model.Match) *sqlgen.Expr {
	if match.Right.Element.Type != model.Time {
		return e
	}
	return s.truncate(s.wallClock(e, side), max(match.Left.Element.Grain, match.Right.Element.Grain)).expr
}

// impliesCondition reports whether an inner join keeps just the rows that the role's condition on its left
// table does. The joined table is then read once, and not again for that condition.
func impliesCondition(hop model.Hop) bool {
	left, right := hop.Matches[0].Left.Value, hop.Matches[0].Right.Value
	return len(hop.Matches) == 1 && hop.ValidFrom == nil && left.Table.Parent != nil && right.Table.Recheck != nil &&
		*left.Table.Parent == access.Parent{Table: right.Table.Name, Column: left.Column.Name, Key: right.Column.Name}
}

// validity returns the two ends of a joined table's validity window.
func (s *statement) validity(t *tableScan, hop model.Hop) (from, to *sqlgen.Expr) {
	end := func(f *model.Field) *sqlgen.Expr { return s.wallClock(t.readField(*f), *f).expr }
	return end(hop.ValidFrom), end(hop.ValidTo)
}

// alias names a relation in the block: as it is called, and when that is taken, with its entity in front.
func (f *factSelect) alias(name, entity string) string {
	taken := func(name string) bool {
		return slices.Contains(f.aliasesUsed, name) || f.plan.Statement.Steps[name] != nil
	}
	if taken(name) && entity != "" {
		name = entity + "_" + name
	}
	name = unique(name, taken)
	f.aliasesUsed, f.aliases[name] = append(f.aliasesUsed, name), true
	return name
}
