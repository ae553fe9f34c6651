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
	rows := &sqlgen.Select{From: sc.Relation}
	var key, names, others []string
	for i, match := range hop.Matches {
		column := s.evaluate(sc, match.Right.Element.Name, match.Right.Value)
		if left := match.Left.Value.Column; left.Kind().IsNumber() && match.Right.Value.Column.Kind() == sqlgen.Text {
			column = "TRY_CAST(" + column + " AS " + left.Type + ")" // the join takes both '7' and '007' for 7
		}
		rows.Where = append(rows.Where, column+" IS NOT NULL")
		if match.Right.Element.Type == model.Time {
			column = s.cut(s.wallClock(column, match.Right), max(match.Left.Element.Grain, match.Right.Element.Grain)).sql
		}
		key, others = append(key, fmt.Sprint("key_", i)), append(others, s.otherSide(match))
		rows.Columns = append(rows.Columns, sqlgen.Output{Expr: column, Name: key[i]})
		names = append(names, fmt.Sprintf("%s (%s)", match.Right.Element.Name, match.Right.Element.Expr))
	}
	widens := slices.ContainsFunc(others, func(other string) bool { return other != "NULL" })
	check := &sqlgen.Select{From: &sqlgen.Relation{Select: rows, Alias: "joined"}, Limit: 1}
	keys, fault, doubt := check.From, "repeats", ""
	if s.Dialect.MayRepeat != "" && len(key) == 1 && !widens && hop.Matches[0].Right.Value.Column.Kind() == sqlgen.Integer {
		doubt = (&sqlgen.Select{From: sc.Relation, Having: fmt.Sprintf(s.Dialect.MayRepeat, rows.Columns[0].Expr)}).String()
	}
	if hop.ValidFrom != nil && hop.ValidTo != nil {
		from, to := s.window(sc, hop)
		rows.Columns = append(rows.Columns, sqlgen.Output{Expr: from, Name: "valid_from"}, sqlgen.Output{Expr: to, Name: "valid_to"})
		rows.Where, others = append(rows.Where, fmt.Sprintf("(%s < %s OR %[2]s IS NULL)", from, to)), append(others, "NULL", "NULL")
		next := "LEAD(valid_from)" + over(key, []string{"valid_from"})
		versions := &sqlgen.Select{From: keys, Columns: []sqlgen.Output{{Expr: "valid_to"}, {Expr: next, Name: "next_from"}}}
		fault, check.From = "has validity windows that overlap", &sqlgen.Relation{Select: versions, Alias: "versions"}
		check.Where = []string{"next_from < valid_to OR next_from IS NOT NULL AND valid_to IS NULL"}
	} else {
		for _, column := range key {
			check.Columns = append(check.Columns, sqlgen.Output{Expr: column})
		}
		check.GroupBy, check.Having = len(key), "COUNT(*) > 1"
	}
	if widens {
		keys.Select, keys.Table = nil, fmt.Sprintf("(%s\nUNION ALL SELECT %s WHERE FALSE)", rows, strings.Join(others, ", "))
	}
	return Key{check.String(), fmt.Sprintf("the key %s %s in %s, so joining to it would count rows twice; the table needs one row for each key, "+
		"and until then only requests that do not read %s can be answered", strings.Join(names, ", "), fault, hop.Table().Name, hop.Table().Source.Name), doubt}
}

// otherSide is a value with the type and collation of a match's left side, or NULL where those change nothing.
// In a union with it keys compare as in the join, which may take 'ann' and 'Ann' for one.
func (s *statement) otherSide(match model.Match) string {
	left, right := match.Left.Value, match.Right.Value
	if left == right || match.Right.Element.Type == model.Time || left.Column.Kind() == sqlgen.Integer && right.Column.Kind() == sqlgen.Integer {
		return "NULL"
	}
	sc := s.scan(left.Table, left.Table.Source.Name)
	value := s.evaluate(sc, match.Left.Element.Name, left)
	return fmt.Sprintf("(%s)", &sqlgen.Select{From: sc.Relation, Columns: []sqlgen.Output{{Expr: value}}, Where: []string{"FALSE"}})
}
