package plan

import (
	"fmt"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// UniqueKey says that a join must find at most one row.
type UniqueKey struct {
	Hop model.Hop
	// Among holds the query's conditions on the joined table. It is enough that the key is unique among the rows that pass.
	Among []*sqlgen.Expr
	// IsGrouped is true when the joined rows are grouped by the key, so that only a cast or a collation could repeat it.
	IsGrouped bool
}

// Key is equal for the same check.
func (k UniqueKey) Key() sqlgen.Key {
	key := sqlgen.KeyOf(k.Among, k.IsGrouped, k.Hop.ValidFrom != nil)
	for _, match := range k.Hop.Matches {
		key = sqlgen.KeyOf(key, match.Left.Value, match.Right.Value)
	}
	return key
}

func (s *statement) requireKey(key UniqueKey) {
	if !slices.ContainsFunc(s.plan.Keys, func(other UniqueKey) bool { return other.Key() == key.Key() }) {
		s.plan.Keys = append(s.plan.Keys, key)
	}
}

// KeyCheck is a query that returns a row when a join would count rows twice. Problem then says so.
type KeyCheck struct {
	Select  *sqlgen.Select
	Problem string
	// Column is set when the check is that this one column has no repeat. Rows then reads the table, and Value that column.
	Column schema.Column
	Table  schema.Name
	Rows   *sqlgen.Relation
	Value  *sqlgen.Expr
	// IsOfCollation is true when only a collation could make the check fail.
	IsOfCollation bool
}

// Checks returns the queries that prove the key.
func (k UniqueKey) Checks(o Options) (checks []KeyCheck) {
	if !k.IsGrouped {
		checks = append(checks, newStatement(o).noRepeats(k))
	}
	for _, match := range k.Hop.Matches {
		left, right := match.Left.Value, match.Right.Value
		switch {
		case left == right || match.Right.Element.Type == model.Time:
		case left.Column.Kind() == schema.Text && right.Column.Kind().IsNumber(): // it is not the key that is cast
		case !sameType(left.Column.Column, right.Column.Column):
			checks = append(checks, singleMatch(match))
		case left.Column.Kind() == schema.Text:
			checks = append(checks, singleMatch(match))
			checks[len(checks)-1].IsOfCollation = true
		}
	}
	return checks
}

// sameType reports whether a join compares two columns with no cast that loses anything. An expression's type is not known.
func sameType(a, b schema.Column) bool {
	return a.Type != "" && a.Type == b.Type || a.Kind() == schema.Integer && b.Kind() == schema.Integer
}

var repeats = sqlgen.Infix(sqlgen.Aggregate(sqlgen.Count, sqlgen.One, nil), ">", sqlgen.One)

// singleMatch checks, by making the join, that no cast or collation takes two keys for one, as '7' and '007' or 'ann' and 'Ann'.
func singleMatch(match model.Match) KeyCheck {
	values := func(f model.Field, alias string) *sqlgen.Relation {
		t := scanTable(f.Value.Table, f.Value.Table.Source.Name)
		sel := &sqlgen.Select{Distinct: true, From: t.relation}
		addColumn(sel, "each_key", t.readField(f))
		return &sqlgen.Relation{Select: sel, Alias: alias}
	}
	many, left, right := sqlgen.Column("many_side", "each_key"), match.Left, match.Right
	check := &sqlgen.Select{Columns: []sqlgen.Output{{Expr: many}}, From: values(left, "many_side"), GroupBy: 1, Having: repeats, Limit: 1}
	addJoin(check, sqlgen.InnerJoin, values(right, "one_side"), equal(many, sqlgen.Column("one_side", "each_key")))
	return KeyCheck{Select: check, Problem: fmt.Sprintf("one value of %s in %s equals several of the key %s (%s) in %s, "+
		"so joining to it would count rows twice; give both sides one type and collation",
		left.Element.Expr, left.Value.Table.Name, right.Element.Name, right.Element.Expr, right.Value.Table.Name)}
}

// noRepeats checks that the joined table has one row for each key.
func (s *statement) noRepeats(k UniqueKey) KeyCheck {
	hop := k.Hop
	f := s.newSelect(&query.Rows{Table: hop.Table()})
	for _, condition := range k.Among {
		f.where(f.value(condition.Fill(func(c query.Column) *sqlgen.Expr {
			c.Path = nil
			return sqlgen.Slot(c)
		})))
	}
	var key []*sqlgen.Expr
	var names []string
	for _, match := range hop.Matches {
		column := f.table.root.readField(match.Right)
		f.where(sqlgen.IsNotNull.Of(column))
		key = append(key, s.keyOf(column, match.Right, match))
		names = append(names, fmt.Sprintf("%s (%s)", match.Right.Element.Name, match.Right.Element.Expr))
	}
	check, fault := KeyCheck{Select: f.sel}, "repeats"
	if right := hop.Matches[0].Right; hop.ValidFrom != nil && hop.ValidTo != nil {
		check.Select, fault = s.overlaps(f, hop, key), "has validity windows that overlap"
	} else {
		for _, column := range key {
			f.sel.Columns = append(f.sel.Columns, sqlgen.Output{Expr: column})
		}
		f.sel.GroupBy, f.sel.Having, f.sel.Limit = len(key), repeats, 1
		if len(key) == 1 && right.Element.Type != model.Time && right.Value.Column.Mask == "" && k.Among == nil {
			check.Column, check.Table, check.Rows, check.Value = right.Value.Column.Column, hop.Table().Name, f.sel.From, key[0]
		}
	}
	among, fix := "", "filter that table to one row for each key, or give it only one"
	if k.Among != nil {
		among = " among the rows that the filters keep"
	}
	check.Problem = fmt.Sprintf("the key %s %s in %s%s, so joining to it would count rows twice; %s; "+
		"until then only requests that do not read %s can be answered",
		strings.Join(names, ", "), fault, hop.Table().Name, among, fix, hop.Table().Source.Name)
	return check
}

func (s *statement) overlaps(f *factSelect, hop model.Hop, key []*sqlgen.Expr) *sqlgen.Select {
	from, to := s.validity(f.table.root, hop)
	next, end := sqlgen.Column("", "next_from"), sqlgen.Column("", "valid_to")
	f.sel.Columns = []sqlgen.Output{
		{Expr: to, Name: "valid_to"}, {Expr: sqlgen.Over(sqlgen.Call("LEAD", from), key, []*sqlgen.Expr{from}), Name: "next_from"},
	}
	f.where(sqlgen.Or(sqlgen.Infix(from, "<", to), sqlgen.IsNull.Of(to)))
	overlap := sqlgen.Or(sqlgen.Infix(next, "<", end), sqlgen.And(sqlgen.IsNotNull.Of(next), sqlgen.IsNull.Of(end)))
	return &sqlgen.Select{From: &sqlgen.Relation{Select: f.sel, Alias: "versions"}, Where: []*sqlgen.Expr{overlap}, Limit: 1}
}
