package plan

import (
	"fmt"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/sqlgen"
)

// Key is a check that a joined table has at most one row for each row that joins to it.
type Key struct {
	// SQL returns a row when the key repeats, and Problem then says so.
	SQL, Problem string
	// Doubt, if set, is a far cheaper test to run first: when it returns no row, neither would SQL.
	Doubt string
}

func (s *statement) requireKey(hop model.Hop) {
	if key := KeyOf(hop, s.Options); !slices.Contains(s.Keys, key) {
		s.Keys = append(s.Keys, key)
	}
}

// KeyOf returns the check that a join needs.
func KeyOf(hop model.Hop, o Options) Key {
	s := &statement{Options: o}
	sc := s.scan(hop.Table(), hop.Table().Source.Name)
	check := &sqlgen.Select{From: sc.Relation, Limit: 1}
	var key, names []string
	for _, match := range hop.Matches {
		column := s.evaluate(sc, match.Right.Element.Name, match.Right.Value)
		if left := match.Left.Value.Column; left.Kind().IsNumber() && match.Right.Value.Column.Kind() == sqlgen.Text {
			column = "TRY_CAST(" + column + " AS " + left.Type + ")" // the join takes both '7' and '007' for 7
		}
		check.Where = append(check.Where, column+" IS NOT NULL")
		if match.Right.Element.Type == model.Time {
			column = s.cut(s.wallClock(column, match.Right), max(match.Left.Element.Grain, match.Right.Element.Grain)).sql
		}
		key = append(key, column)
		names = append(names, fmt.Sprintf("%s (%s)", match.Right.Element.Name, match.Right.Element.Expr))
	}
	fault, doubt := "repeats", ""
	if s.Dialect.MayRepeat != "" && len(key) == 1 && hop.Matches[0].Right.Value.Column.Kind() == sqlgen.Integer {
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
	return Key{check.String(), fmt.Sprintf("the key %s %s in %s, so joining to it would count rows twice; the table needs one row for each key, "+
		"and until then only requests that do not read %s can be answered", strings.Join(names, ", "), fault, hop.Table().Name, hop.Table().Source.Name), doubt}
}
