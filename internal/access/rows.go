package access

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
)

// condition returns the row filter's rule for a table. It is empty when the table is read whole.
func (g *Grant) condition(table schema.Name) rule {
	if g.role.filter != nil {
		for _, c := range g.role.filter.conditions {
			if table.Matches(c.table) {
				return c
			}
		}
	}
	return rule{}
}

// filterRows gives a table its condition, with the caller's attributes in place.
func (g *Grant) filterRows(table *Table, scope *Scope, schema *schema.Schema) error {
	r := g.condition(table.Name)
	condition := r.condition
	table.At = r.at
	if condition == nil {
		return nil
	}
	source, find := schema.Find(table.Name)[0], sqltext.In(schema)
	written, err := condition.Read(source, find)
	if err != nil {
		return err
	}
	var clauses []string
	for _, values := range g.combinations(condition) {
		clause := condition.Replace(func(i int) (string, bool) {
			if condition[i].Kind != sqltext.Parameter {
				return "", false
			}
			value, refusal := attributeValue(condition[i].Name(), values[condition[i].Name()], comparedKind(written, i))
			if refusal != nil {
				err = refusal
			}
			return sqlgen.Standard.Literal(value), true
		})
		clauses = append(clauses, clause.Conjunct())
	}
	if err != nil {
		return err
	}
	bound, err := sqltext.Scan(strings.Join(clauses, " OR "))
	if err != nil {
		return err
	}
	reading, err := bound.Read(source, find)
	if err != nil {
		return err
	}
	table.Condition, table.Pinned = reading.Relocate(sqlgen.Standard.Table).Conjunct(), g.pins(condition, source)
	if scope.Shows(written) && !slices.ContainsFunc(written.Tables, g.loses) {
		table.Recheck, table.Parent = reading, g.parent(written)
	}
	return nil
}

// parent reads a condition of the form: column IN (SELECT key FROM parent WHERE the parent's own condition).
func (g *Grant) parent(written *sqltext.Reading) *Parent {
	if len(written.Tables) == 0 || len(written.Columns) < 2 {
		return nil
	}
	e := written.Expr
	from := written.Tables[0]
	column := written.Columns[0]
	key := written.Columns[1]
	if column.From != 0 || !e.Is(column.To, "in") || !e.Is(column.To+2, "select") || key.From != column.To+3 || key.Table != from.Table ||
		from.From != key.To+1 || !e.Is(from.To, "where") || !slices.EqualFunc(e[from.To+1:len(e)-1], g.condition(from.Table.Name).condition, sameToken) {
		return nil
	}
	return &Parent{from.Table.Name, column.Column.Name, key.Column.Name}
}

func sameToken(a, b sqltext.Token) bool {
	return a.Name() == b.Name() && max(a.Kind, sqltext.Quoted) == max(b.Kind, sqltext.Quoted)
}

// combinations lists the ways to pick one value for each attribute of a condition.
func (g *Grant) combinations(condition sqltext.Expr) []map[string]string {
	picks := []map[string]string{{}}
	for _, token := range condition {
		if _, picked := picks[0][token.Name()]; token.Kind != sqltext.Parameter || picked {
			continue
		}
		var longer []map[string]string
		for _, pick := range picks {
			for _, value := range g.Attributes[token.Name()] {
				pick = maps.Clone(pick)
				pick[token.Name()] = value
				longer = append(longer, pick)
			}
		}
		picks = longer
	}
	return picks
}

// comparedKind is the kind of the column that the parameter at token i is compared with.
func comparedKind(reading *sqltext.Reading, i int) schema.Kind {
	e := reading.Expr
	compares := func(j int) bool { return e.Is(j, "=", "!=", "<>", "<", "<=", ">", ">=") }
	computes := func(j int) bool { return e.Is(j, "::", "+", "-", "*", "/", "%", "||") }
	for _, use := range reading.Columns {
		left := use.To == i-1 && compares(i-1) || use.To == i-2 && e.Is(i-2, "in")
		right := use.From == i+2 && compares(i+1)
		if left && !computes(use.From-1) && !computes(i+1) || right && !computes(use.To) && !computes(i-1) {
			return use.Column.Kind()
		}
	}
	return schema.Other
}

var (
	wholeNumber  = regexp.MustCompile(`^(0|-?[1-9]\d{0,37})$`)
	plainNumber  = regexp.MustCompile(`^-?\d{1,30}(\.\d{1,30})?$`)
	castToNumber = regexp.MustCompile(`(?i)^\s*[-+]?([\d_.]+(e[-+]?\d*)?|0[xb][\da-f_]+)\s*$`)
)

// attributeValue types an attribute for its column. Engines round when they cast text, so that
// "1.6" would match 2: a value that the column could not hold as it is written is refused.
func attributeValue(name, text string, kind schema.Kind) (value any, err error) {
	if text == anyValue {
		return nil, nil
	}
	var ok bool
	var want string
	switch kind {
	case schema.Integer:
		value = json.Number(text)
		ok = wholeNumber.MatchString(text)
		want = "a whole number"
	case schema.Decimal, schema.Float:
		value = json.Number(text)
		ok = plainNumber.MatchString(text)
		want = "a plain number"
	case schema.Boolean:
		value, err = strconv.ParseBool(text)
		ok, want = err == nil, "true or false"
	case schema.Date:
		value, err = time.Parse(time.DateOnly, text)
		ok, want = err == nil, "a date such as 2026-01-31"
	default:
		value, want = text, "text or a whole number"
		ok = kind == schema.Text || wholeNumber.MatchString(text) || !castToNumber.MatchString(text)
	}
	if !ok {
		return nil, problem.Errorf("the attribute %s is %q, but the row filter needs %s; correct the attribute", name, plaintext.Value(text), want)
	}
	return value, nil
}

// pins finds the parts of a condition that say column = value.
func (g *Grant) pins(condition sqltext.Expr, table *schema.Table) map[string][]string {
	pinned := map[string][]string{}
	for _, part := range condition.Conjuncts() {
		part = unqualified(part, sqltext.TableUse{Table: table})
		if len(part) == 3 && part.IsName(2) {
			part = sqltext.Expr{part[2], part[1], part[0]}
		}
		if len(part) < 3 {
			continue
		}
		column, ok := table.Column(part[0].Name())
		if !ok || !part.IsName(0) || !part.Is(1, "=", "in") {
			continue
		}
		var values []string
		for i, token := range part[2:] {
			switch token.Kind {
			case sqltext.Parameter:
				values = append(values, g.Attributes[token.Name()]...)
			case sqltext.String, sqltext.Number:
				values = append(values, token.Name())
			default:
				ok = ok && part.Is(i+2, "(", ",", ")")
			}
		}
		if ok {
			pinned[column.Name] = values
		}
	}
	return pinned
}

// loses reports whether a subquery might find fewer rows in the scope's table than in the warehouse's.
// It cannot when its own WHERE already says all that the table's condition says.
func (g *Grant) loses(use sqltext.TableUse) bool {
	condition := g.condition(use.Table.Name).condition
	if condition == nil {
		return false
	}
	return slices.ContainsFunc(condition.Conjuncts(), func(needed sqltext.Expr) bool {
		return !slices.ContainsFunc(use.Where.Conjuncts(), func(said sqltext.Expr) bool {
			return slices.EqualFunc(unqualified(needed, sqltext.TableUse{Table: use.Table}), unqualified(said, use), sameToken)
		})
	})
}

// unqualified drops a table's name, and its schema, from in front of its columns.
func unqualified(e sqltext.Expr, table sqltext.TableUse) (out sqltext.Expr) {
	for i := 0; i < len(e); i++ {
		if e.Is(i+1, ".") && (table.IsCalled(e[i].Name()) || e.Is(i+3, ".") && table.IsCalled(e[i+2].Name())) {
			i++
		} else {
			out = append(out, e[i])
		}
	}
	return out
}
