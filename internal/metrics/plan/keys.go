package plan

import (
	"fmt"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// Key is a check that a joined table has at most one row for each row that joins to it.
type Key struct {
	// SQL returns a row when the key repeats, and Problem then says so.
	SQL, Problem string
	// Doubt, if set, is a far cheaper test to run first: when it returns no row, neither would SQL.
	Doubt string
	// Column is set if the key is one plain column of Table, so that a unique index can prove it.
	Table  schema.Name
	Column string
}

func (s *statement) requireKey(hop model.Hop) {
	for _, key := range KeysOf(hop, s.Options) {
		if !slices.Contains(s.Keys, key) {
			s.Keys = append(s.Keys, key)
		}
	}
}

// KeysOf returns the checks that a join needs.
func KeysOf(hop model.Hop, o Options) []Key {
	s := &statement{Options: o}
	keys := []Key{s.uniqueKey(hop)}
	for _, match := range hop.Matches {
		left, right := match.Left.Value, match.Right.Value
		switch {
		case left == right || match.Right.Element.Type == model.Time:
		case left.Column.Kind() == schema.Text && right.Column.Kind().IsNumber(): // it is not the key that is cast
		case !sameType(left.Column.Column, right.Column.Column):
			keys = append(keys, s.singleMatch(match))
		case left.Column.Kind() == schema.Text && s.Dialect.NoCollation != "":
			key := s.singleMatch(match)
			key.Doubt = "SELECT 1 WHERE (" + s.Dialect.NoCollation + ") = 0"
			keys = append(keys, key)
		}
	}
	return keys
}

// sameType reports whether a join compares two columns with no cast that loses anything. An expression's type is not known.
func sameType(a, b schema.Column) bool {
	return a.Type != "" && a.Type == b.Type || a.Kind() == schema.Integer && b.Kind() == schema.Integer
}

// singleMatch checks, by making the join, that no cast or collation takes two keys for one, as '7' and '007' or 'ann' and 'Ann'.
func (s *statement) singleMatch(match model.Match) Key {
	values := func(f model.Field, alias string) *sqlgen.Relation {
		sc := s.scan(f.Value.Table, f.Value.Table.Source.Name)
		sel := &sqlgen.Select{Distinct: true, From: sc.Relation}
		add(sel, "each_key", s.evaluate(sc, f.Element.Name, f.Value))
		return &sqlgen.Relation{Select: sel, Alias: alias}
	}
	check := &sqlgen.Select{
		Columns: []sqlgen.Output{{Expr: "many_side.each_key"}}, From: values(match.Left, "many_side"), GroupBy: 1, Having: "COUNT(*) > 1", Limit: 1,
		Joins: []sqlgen.Join{{Kind: "JOIN", Relation: values(match.Right, "one_side"), On: []string{"many_side.each_key = one_side.each_key"}}},
	}
	return Key{SQL: check.String(), Problem: fmt.Sprintf("one value of %s in %s equals several of the key %s (%s) in %s, so joining to it would count rows twice; "+
		"give both sides one type and collation", match.Left.Element.Expr, match.Left.Value.Table.Name, match.Right.Element.Name, match.Right.Element.Expr, match.Right.Value.Table.Name)}
}

// uniqueKey checks that the joined table has one row for each key.
func (s *statement) uniqueKey(hop model.Hop) Key {
	sc := s.scan(hop.Table(), hop.Table().Source.Name)
	check := &sqlgen.Select{From: sc.Relation, Limit: 1}
	var key, names []string
	for _, match := range hop.Matches {
		column := s.evaluate(sc, match.Right.Element.Name, match.Right.Value)
		check.Where = append(check.Where, column+" IS NOT NULL")
		if match.Right.Element.Type == model.Time {
			column = s.cut(s.wallClock(column, match.Right), max(match.Left.Element.Grain, match.Right.Element.Grain)).sql
		}
		key = append(key, column)
		names = append(names, fmt.Sprintf("%s (%s)", match.Right.Element.Name, match.Right.Element.Expr))
	}
	fault, doubt := "repeats", ""
	if s.Dialect.MayRepeat != "" && len(key) == 1 && hop.Matches[0].Right.Value.Column.Kind() == schema.Integer {
		doubt = (&sqlgen.Select{From: sc.Relation, Having: fmt.Sprintf(s.Dialect.MayRepeat, key[0])}).String()
	}
	if hop.ValidFrom != nil && hop.ValidTo != nil {
		from, to := s.window(sc, hop)
		fault, check.Limit = "has validity windows that overlap", 0
		check.Columns = []sqlgen.Output{{Expr: to, Name: "valid_to"}, {Expr: "LEAD(" + from + ")" + over(key, []string{from}), Name: "next_from"}}
		check.Where = append(check.Where, fmt.Sprintf("(%s < %s OR %[2]s IS NULL)", from, to))
		check = &sqlgen.Select{
			Columns: []sqlgen.Output{{Expr: "1"}}, From: &sqlgen.Relation{Select: check, Alias: "versions"},
			Where: []string{"next_from < valid_to OR next_from IS NOT NULL AND valid_to IS NULL"}, Limit: 1,
		}
	} else {
		for _, column := range key {
			check.Columns = append(check.Columns, sqlgen.Output{Expr: column})
		}
		check.GroupBy, check.Having = len(key), "COUNT(*) > 1"
	}
	column := ""
	if right := hop.Matches[0].Right; len(key) == 1 && right.Element.Type != model.Time && right.Value.Column.Mask == "" {
		column = right.Value.Column.Name
	}
	return Key{check.String(), fmt.Sprintf("the key %s %s in %s, so joining to it would count rows twice; the table needs one row for each key, "+
		"and until then only requests that do not read %s can be answered", strings.Join(names, ", "), fault, hop.Table().Name, hop.Table().Source.Name), doubt, hop.Table().Name, column}
}
