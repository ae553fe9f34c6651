package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cairn/internal/access"
	"cairn/internal/metrics/model"
	"cairn/internal/sqlgen"
)

// scan is one table of a block. It is read directly until it needs a select of its own: for the
// role's row condition, a mask, or an expression, which must see no other table's columns.
type scan struct {
	*sqlgen.Relation
	own *sqlgen.Select
	// key is a column that a joined table is matched on.
	key string
}

func (s *statement) scan(table model.Table, alias string) *scan {
	from := &sqlgen.Relation{Table: s.Relation(table.Name)}
	if from.Table != sqlgen.Standard.Table(table.Name) {
		from.Alias = table.Name.Table
	}
	sc := &scan{Relation: &sqlgen.Relation{Table: from.Table, Alias: alias}, own: &sqlgen.Select{From: from}}
	if table.Recheck != nil {
		sc.Select, sc.own.Where = sc.own, []string{table.Recheck.Relocate(s.Relation).Conjunct()}
	}
	return sc
}

// evaluate returns how the block names an expression of a scanned table.
func (s *statement) evaluate(sc *scan, name string, e *model.Expression) string {
	sql := sqlgen.Standard.Ident(e.Column.Name)
	if e.Column.Name != "" {
		name = e.Column.Name
	}
	if e.Column.Name == "" || e.Column.Mask != "" {
		sc.Select, sql = sc.own, cmp.Or(e.Column.Mask, e.Reading.Relocate(s.Relation).Divide(s.Dialect.Divisor).String())
	}
	if e.Column.Name == "" && e.Table.HasColumn(name) {
		name += "_value"
	}
	if short := add(sc.own, name, sql); sc.Select != nil || short != name {
		sc.Select, name = sc.own, short
	}
	return sqlgen.Standard.Ident(sc.Alias) + "." + sqlgen.Standard.Ident(name)
}

// joins holds a block's table and those that it is joined to, each added when a field first needs it.
type joins struct {
	*statement
	sel   *sqlgen.Select
	scans map[string]*scan
	// kind is that of each join, and when the time that validity windows are tested against.
	kind string
	when func() (moment, bool)
	// counts is true when a repeated key would change the result.
	counts bool
}

func (s *statement) joins(sel *sqlgen.Select, table model.Table) *joins {
	j := &joins{statement: s, sel: sel, scans: map[string]*scan{}, kind: "LEFT JOIN", counts: true}
	if table.Source != nil {
		j.scans[""] = s.scan(table, table.Source.Name)
		sel.From = j.scans[""].Relation
	}
	return j
}

// field returns a field's SQL, and joins what it needs.
func (j *joins) field(f model.Field) string {
	return j.evaluate(j.reach(f.Path), f.Element.Name, f.Value)
}

// time returns a time dimension as wall-clock time, not yet cut to any grain.
func (j *joins) time(f model.Field) moment { return j.wallClock(j.field(f), f) }

func (j *joins) reach(path []model.Hop) *scan {
	var steps []string
	for _, hop := range path {
		steps = append(steps, hop.Entity(), hop.Table().Source.Name)
	}
	key := strings.Join(steps, " ")
	if sc := j.scans[key]; sc != nil {
		return sc
	}
	hop := path[len(path)-1]
	sc := j.scan(hop.Table(), j.alias(hop.Table().Source.Name, hop.Entity()))
	j.scans[key] = sc
	var on []string
	for _, match := range hop.Matches {
		left := j.field(match.Left)
		right := j.evaluate(sc, match.Right.Element.Name, match.Right.Value)
		if match.Right.Element.Type == model.Time {
			grain := max(match.Left.Element.Grain, match.Right.Element.Grain)
			left = j.cut(j.wallClock(left, match.Left), grain).sql
			right = j.cut(j.wallClock(right, match.Right), grain).sql
		}
		on, sc.key = append(on, left+" = "+right), right
	}
	if hop.ValidFrom != nil && hop.ValidTo != nil && j.when != nil {
		if when, ok := j.when(); ok {
			from, to := j.window(sc, hop)
			on = append(on, when.sql+" >= "+from, fmt.Sprintf("(%s < %s OR %[2]s IS NULL)", when.sql, to))
		}
	}
	kind := j.kind
	if len(path) == 1 && j.counts && impliesCondition(hop) {
		kind, j.scans[""].own.Where = "JOIN", nil
	}
	j.sel.Joins = append(j.sel.Joins, sqlgen.Join{Kind: kind, Relation: sc.Relation, On: on})
	if j.counts {
		j.requireKey(hop)
	}
	return sc
}

// impliesCondition reports whether an inner join keeps just the rows that the role's condition on its left
// table does. The joined table is then read once, and not again for that condition.
func impliesCondition(hop model.Hop) bool {
	left, right := hop.Matches[0].Left.Value, hop.Matches[0].Right.Value
	return len(hop.Matches) == 1 && hop.ValidFrom == nil && left.Table.Parent != nil && right.Table.Recheck != nil &&
		*left.Table.Parent == access.Parent{Table: right.Table.Name, Column: left.Column.Name, Key: right.Column.Name}
}

// window returns the two ends of a joined table's validity window.
func (s *statement) window(sc *scan, hop model.Hop) (from, to string) {
	end := func(f *model.Field) string {
		return s.wallClock(s.evaluate(sc, f.Element.Name, f.Value), *f).sql
	}
	return end(hop.ValidFrom), end(hop.ValidTo)
}

// alias names a table in the block: by its source, and when that is taken, by its entity too.
func (j *joins) alias(name, entity string) string {
	taken := func(name string) bool {
		return j.names[name] || j.sel.From != nil && j.sel.From.Alias == name ||
			slices.ContainsFunc(j.sel.Joins, func(join sqlgen.Join) bool { return join.Relation.Alias == name }) ||
			slices.ContainsFunc(slices.Collect(maps.Values(j.scans)), func(sc *scan) bool { return sc.Alias == name })
	}
	if taken(name) && entity != "" {
		name = entity + "_" + name
	}
	return unique(name, taken)
}
