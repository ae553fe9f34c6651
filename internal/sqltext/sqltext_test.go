package sqltext

import (
	"slices"
	"strings"
	"testing"

	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

func table(name string, columns string) *schema.Table {
	t := &schema.Table{Name: schema.ParseName(name)}
	for column := range strings.FieldsSeq(columns) {
		t.Columns = append(t.Columns, schema.Column{Name: column, Type: "VARCHAR"})
	}
	return t
}

var (
	orders = table("shop.orders", "id buyer amount day at filter")
	find   = In(schema.NewSchema([]*schema.Table{orders, table("shop.people", "id region"), table("shop.twin", "id"), table("raw.twin", "id")}))
)

func scan(t *testing.T, sql string) Expr {
	t.Helper()
	e, err := Scan(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return e
}

func texts(e Expr) (out []string) {
	for _, token := range e {
		out = append(out, token.Text)
	}
	return out
}

// scanCases maps SQL to its tokens, with bars between them.
var scanCases = map[string]string{
	`a<=1.5e3`:                      `a|<=|1.5e3`,
	`'it''s' = "a ""b"""`:           `'it''s'|=|"a ""b"""`,
	`e'\'' 'a\'`:                    `e'\''|'a\'`,
	"a -- or b\n+ /* ' */ c":        `a|+|c`,
	`'--;$' = x`:                    `'--;$'|=|x`,
	`a::int = :Region`:              `a|::|int|=|:Region`,
	`{'k':amount}, l[1:amount]`:     `{|'k'|:|amount|}|,|l|[|1|:|amount|]`,
	`{{ Dimension('a__b') }} > 1`:   `{{ Dimension('a__b') }}|>|1`,
	"größe\u00a0+\u2003b\u3000+c":   `größe|+|b|+|c`,
	`a // b //* ' */ c`:             `a|//|b|/|c`,
	`DATE :day + INTERVAL :n MONTH`: `DATE|:day|+|INTERVAL|:n|MONTH`,
}

func TestScan(t *testing.T) {
	for sql, want := range scanCases {
		if got := strings.Join(texts(scan(t, sql)), "|"); got != want {
			t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		}
	}
}

func TestScanRefusesAllButOneExpression(t *testing.T) {
	for sql, want := range map[string]string{
		" -- nothing":                   "empty",
		"a = 'b":                        "never closed",
		`"a`:                            "never closed",
		"a /* b":                        "never closed",
		"{{ a":                          "never closed",
		"(a":                            "never closed",
		"'a\x00'":                       "never closed",
		"a) OR (b":                      "closes nothing",
		"(a]":                           "closes nothing",
		"a; DROP TABLE b":               "no place",
		"a = $$b$$":                     "no place",
		strings.Repeat("(", 101):        "nests deeper",
		strings.Repeat("1/CASE ", 101):  "nests deeper",
		strings.Repeat("a+", 50_000+10): "longer than",
	} {
		if _, err := Scan(sql); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", sql, err, want)
		}
	}
}

const wholeOrder = "orders.amount orders.at orders.buyer orders.day orders.filter orders.id"

// readCases maps an expression over orders to the columns that it reads.
var readCases = map[string]string{
	`AMOUNT * 2`:                          "orders.amount",
	`"Amount" + shop.orders.id`:           "orders.amount orders.id",
	`'amount' /* amount */`:               "",
	`amount(1) + CAST(1 AS day) + 1::day`: "",
	`amount.abs() + buyer.name`:           "orders.amount orders.buyer",
	`extract(day FROM at)`:                "orders.at",
	`at + INTERVAL 3 DAY`:                 "orders.at",
	`day AT TIME ZONE 'UTC'`:              "orders.day",
	`upper(filter)`:                       "orders.filter",
	`sum(id) FILTER (WHERE day > 1)`:      "orders.day orders.id",
	`{'k':amount}.k + [1][1:id]`:          "orders.amount orders.id",
	"1 +\u2003amount":                     "orders.amount",
	`count(*) * 2`:                        "",
	`to_json(orders)`:                     wholeOrder,
	`greatest(*COLUMNS('a.*'))`:           wholeOrder,
	`orders.hash()`:                       wholeOrder,
	`#3`:                                  wholeOrder,

	`buyer IN (SELECT id FROM shop.people WHERE region = :region)`:        "orders.buyer people.id people.region",
	`EXISTS (SELECT 1 FROM people AS p WHERE p.id = orders.buyer)`:        "orders.buyer people.id",
	`EXISTS (SELECT 1 FROM people NATURAL JOIN raw.twin)`:                 "people.id people.region twin.id",
	`1 IN (SELECT k FROM people AS p(k))`:                                 "people.id people.region",
	`1 IN (SELECT k FROM people p(k))`:                                    "people.id people.region",
	`EXISTS (SELECT ALL * FROM people)`:                                   "people.id people.region",
	`EXISTS (SELECT * FROM people)`:                                       "people.id people.region",
	`id IN (SELECT id FROM people UNION ALL SELECT id FROM raw.twin)`:     "orders.id people.id twin.id",
	`id IN ((SELECT id FROM people) UNION (SELECT id FROM raw.twin))`:     "orders.id people.id twin.id",
	`(SELECT max(region) FROM people JOIN raw.twin t ON t.id = region)`:   "people.region twin.id",
	`(SELECT 1 FROM (SELECT region FROM people) AS inner_one ORDER BY 1)`: "people.region",
}

func TestRead(t *testing.T) {
	for sql, want := range readCases {
		reading, err := scan(t, sql).Read(orders, find)
		var got []string
		for _, use := range reading.Columns {
			got = append(got, use.Table.Name.Table+"."+use.Column.Name)
		}
		slices.Sort(got)
		if err != nil || strings.Join(slices.Compact(got), " ") != want {
			t.Errorf("%s reads %v (%v), want %s", sql, got, err, want)
		}
	}
}

func TestReadRefusesWhatItCannotFollow(t *testing.T) {
	for sql, want := range map[string]string{
		`amout > 1`:                             "no column amout; did you mean amount",
		`id IN (SELECT id FROM peple)`:          "no table peple",
		`id IN (SELECT id FROM twin)`:           "name its schema",
		`buyer IN (SELECT buyer FROM people)`:   "keep every row",
		`id IN (SELECT id FROM 'people.csv')`:   "other than a table",
		`id IN (SELECT id FROM read_csv('x'))`:  "other than a table",
		`id IN (FROM people)`:                   "plain SELECT",
		`id IN (WITH p AS (SELECT 1) SELECT 1)`: "plain SELECT",
		`SELECT region FROM people`:             "no brackets of its own",

		`id IN ((SELECT 1) UNION SELECT id FROM people)`: "no brackets of its own",
	} {
		reading, err := scan(t, sql).Read(orders, find)
		if err == nil {
			err = reading.Missing(orders)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", sql, err, want)
		}
	}
}

func TestRelocate(t *testing.T) {
	reading, _ := scan(t, `shop.orders.buyer IN (SELECT people.id FROM db.shop.people JOIN raw.twin t ON TRUE)`).Read(orders, find)
	got := reading.Relocate(func(name schema.Name) string { return "lead." + name.Schema + "_" + name.Table }).String()
	if want := `orders.buyer IN (SELECT people.id FROM lead.shop_people AS people JOIN lead.raw_twin t ON TRUE)`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

var divideCases = map[string]string{
	`a / b * c`:                        `a / NULLIF(b, 0) * c`,
	`a/b/c`:                            `a/ NULLIF(b, 0)/ NULLIF(c, 0)`,
	`a / (b / c)`:                      `a / NULLIF((b / NULLIF(c, 0)), 0)`,
	`a / -t.b::decimal(9, 2) + 1`:      `a / NULLIF(-t.b::decimal(9, 2), 0) + 1`,
	`a / b ^ 2`:                        `a / NULLIF(b ^ 2, 0)`,
	`a / CASE WHEN b THEN t.end END`:   `a / NULLIF(CASE WHEN b THEN t.end END, 0)`,
	`a / sum(b) FILTER (WHERE c) - 1`:  `a / NULLIF(sum(b) FILTER (WHERE c), 0) - 1`,
	`'a/b' || a // b`:                  `'a/b' || a // b`,
	`a / DOUBLE '4' + b / ~c`:          `a / NULLIF(DOUBLE '4', 0) + b / NULLIF(~c, 0)`,
	`a / 0x10 + b / 1.000_5`:           `a / NULLIF(0x10, 0) + b / NULLIF(1.000_5, 0)`,
	`a / INTERVAL '1' DAY`:             `a / INTERVAL '1' DAY`,
	`(a / ) OR (b / CASE) OR (c / d.)`: `(a / ) OR (b / NULLIF(CASE, 0)) OR (c / NULLIF(d., 0))`,
}

// guarded writes an expression as DuckDB gets it.
func guarded(e Expr) string {
	tree := e.Tree(func(int) (*sqlgen.Expr, int) { return nil, 0 })
	return strings.TrimPrefix(sqlgen.DuckDB.Render(&sqlgen.Select{Columns: []sqlgen.Output{{Expr: tree}}}), "SELECT ")
}

func TestDivide(t *testing.T) {
	for sql, want := range divideCases {
		if got := guarded(scan(t, sql)); got != want {
			t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		}
	}
}

func TestConditionsJoinSafely(t *testing.T) {
	for _, c := range []struct{ sql, conjunct, parts string }{
		{`a AND (b AND c)`, `a AND (b AND c)`, `a|b|c`},
		{`a AND b OR c`, `(a AND b OR c)`, `a AND b OR c`},
		{`a AND (b OR c)`, `a AND (b OR c)`, `a|b OR c`},
		{`a BETWEEN 1 AND 2 AND b`, `a BETWEEN 1 AND 2 AND b`, `a BETWEEN 1 AND 2|b`},
		{`CASE WHEN a OR b THEN c AND d END`, `CASE WHEN a OR b THEN c AND d END`, `CASE WHEN a OR b THEN c AND d END`},
		{`t.case = 1 OR b`, `(t.case = 1 OR b)`, `t.case = 1 OR b`},
		{`a OR b -- why`, `(a OR b)`, `a OR b`},
	} {
		e := scan(t, c.sql)
		var parts []string
		for _, part := range e.Conjuncts() {
			parts = append(parts, part.String())
		}
		if e.Conjunct() != c.conjunct || strings.Join(parts, "|") != c.parts {
			t.Errorf("%s: got %s in the parts %q", c.sql, e.Conjunct(), parts)
		}
	}
}

func TestReplaceMakesNoComment(t *testing.T) {
	e := scan(t, "a -:n")
	if got := e.Replace(func(i int) (string, bool) { return "-1", e[i].Kind == Parameter }).String(); got != "a - -1" {
		t.Errorf("got %s", got)
	}
}
