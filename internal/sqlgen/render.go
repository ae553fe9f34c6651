package sqlgen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"cairn/internal/schema"
)

// Target is a database that SQL is written for.
type Target struct {
	*Dialect
	// Relation gives the SQL name under which the database holds a warehouse table. Nil keeps the table's own.
	Relation func(schema.Name) string
}

// Render writes a statement, with every value as a literal.
func (t Target) Render(s *Statement) string {
	w := &writer{target: t}
	w.statement(s)
	return w.String()
}

// RenderWithParams writes a statement with $1, $2 and so on for its texts and dates from a request, and returns those.
func (t Target) RenderWithParams(s *Statement) (sql string, params []any) {
	w := &writer{target: t, numbersParams: true}
	w.statement(s)
	return w.String(), w.params
}

// Render writes one block for a database that holds each table under its own name.
func (d *Dialect) Render(s *Select) string { return Target{Dialect: d}.Render(&Statement{Select: s}) }

type writer struct {
	strings.Builder
	target        Target
	numbersParams bool
	params        []any
}

func (w *writer) text(parts ...string) {
	for _, part := range parts {
		w.WriteString(part)
	}
}

func (w *writer) statement(s *Statement) {
	opening := "WITH "
	for _, name := range s.StepsInOrder() {
		w.text(opening, w.target.Ident(name), " AS (\n  ")
		w.block(s.Steps[name], "\n  ")
		w.text("\n)")
		opening = ",\n"
	}
	if w.Len() > 0 {
		w.text("\n")
	}
	w.block(s.Select, "\n")
}

// block indents as it goes, since indenting finished text would change literals that span lines.
func (w *writer) block(s *Select, newline string) {
	w.text("SELECT")
	if s.Distinct {
		w.text(" DISTINCT")
	}
	w.columns(s.Columns, newline)
	if s.From != nil {
		w.text(newline, "FROM ")
		w.relation(s.From, newline)
	}
	for _, join := range s.Joins {
		if len(join.On) == 0 {
			join.Kind = CrossJoin
		}
		w.text(newline, string(join.Kind), " ")
		w.relation(join.Relation, newline)
		w.list(" ON ", join.On, newline+"  AND ", Conjunct)
	}
	w.list(newline+"WHERE ", s.Where, newline+"  AND ", Conjunct)
	separator := newline + "GROUP BY "
	for i, column := range s.Columns[:s.GroupBy] {
		isRepeat := func(earlier Output) bool { return earlier.Expr.key == column.Expr.key }
		if !slices.ContainsFunc(s.Columns[:i], isRepeat) { // DuckDB's optimizer can fail on a repeat
			w.text(separator, strconv.Itoa(i+1))
			separator = ", "
		}
	}
	if s.Having != nil {
		w.list(newline+"HAVING ", []*Expr{s.Having}, "", AnyText)
	}
	w.list(newline+"ORDER BY ", s.OrderBy, ", ", AnyText)
	if s.Offset > 0 || s.Fenced { // Trino wants it before LIMIT
		w.text(newline, "OFFSET ", strconv.Itoa(s.Offset))
	}
	if s.Limit > 0 {
		w.text(newline, "LIMIT ", strconv.Itoa(s.Limit))
	}
}

func (w *writer) columns(columns []Output, newline string) {
	if len(columns) == 0 { // only the block's rows are read
		w.text(" 1 AS one")
	}
	gap := " "
	if len(columns) > 1 {
		gap = newline + "  "
	}
	for i, column := range columns {
		if i > 0 {
			w.text(",")
		}
		w.text(gap)
		w.expr(column.Expr, AnyText)
		if e := column.Expr; column.Name != "" && (e.op != OpColumn || e.name != column.Name) {
			w.text(" AS ", w.target.Ident(column.Name))
		}
	}
}

func (w *writer) relation(r *Relation, newline string) {
	name := ""
	switch {
	case r.Select != nil:
		w.text("(", newline, "  ")
		w.block(r.Select, newline+"  ")
		w.text(newline, ")")
	case r.Step != "":
		name = w.target.Ident(r.Step)
	case r.Rows != nil:
		opening := "(VALUES"
		for _, row := range r.Rows {
			w.list(opening+newline+"  (", row, ", ", AnyText)
			opening = "),"
		}
		w.text("))")
	case r.Item != nil:
		w.expr(r.Item, AnyText)
	default:
		name = w.table(r.Table)
		if r.Alias == "" && name != w.target.Table(r.Table) { // expressions may call the table by its own name
			r = &Relation{Alias: r.Table.Table}
		}
	}
	w.text(name)
	if alias := w.target.Ident(r.Alias); r.Alias != "" && alias != name {
		w.text(" AS ", alias)
	}
	if r.Columns != nil {
		names := make([]string, len(r.Columns))
		for i, column := range r.Columns {
			names[i] = w.target.Ident(column)
		}
		w.text("(", strings.Join(names, ", "), ")")
	}
}

func (w *writer) table(name schema.Name) string {
	if w.target.Relation == nil {
		return w.target.Table(name)
	}
	return w.target.Relation(name)
}

func (w *writer) list(opening string, exprs []*Expr, separator string, needed Precedence) {
	for _, e := range exprs {
		w.text(opening)
		w.expr(e, needed)
		opening = separator
	}
}

var operators = map[string]Precedence{
	"OR": AnyText, "AND": Conjunct, "+": addition, "-": addition, "*": multiplication, "/": multiplication,
}

func (e *Expr) precedence() Precedence {
	switch e.op {
	case OpInfix:
		if level, ok := operators[e.name]; ok {
			return level
		}
		return comparison
	case OpIn:
		return comparison
	case OpForm:
		if level, ok := conditionForms[Form(e.name)]; ok {
			return level
		}
	case OpTemplate:
		return e.data.(Precedence)
	case OpEither:
		return e.args[0].precedence()
	case OpLiteral, OpParam:
		if _, isText := e.data.(string); !isText && strings.HasPrefix(fmt.Sprint(e.data), "-") {
			return addition // two minus signs in a row would start a comment
		}
	}
	return Operand
}

// expr writes an expression, in brackets if it holds together less tightly than is needed.
func (w *writer) expr(e *Expr, needed Precedence) {
	level := e.precedence()
	if level < needed {
		w.text("(")
		defer w.text(")")
	}
	switch e.op {
	case OpColumn:
		if table := e.data.(string); table != "" {
			w.text(w.target.Ident(table), ".")
		}
		w.text(w.target.Ident(e.name))
	case OpLiteral, OpParam:
		w.value(e)
	case OpInfix:
		w.expr(e.args[0], level+boolLevel(level == comparison))
		w.list(" "+e.name+" ", e.args[1:], " "+e.name+" ", level+boolLevel(level >= comparison))
	case OpCall:
		w.text(e.name, "(")
		w.list("", e.args, ", ", AnyText)
		w.text(")")
	case OpForm:
		w.form(Form(e.name), e.args)
	case OpAggregate:
		w.aggregate(e)
	case OpWindow:
		w.window(e.args[0], e.args[1:1+e.data.(int)], e.args[1+e.data.(int):])
	case OpCase:
		w.caseOf(e.args)
	case OpIn:
		w.expr(e.args[0], addition)
		if e.args[1].op == OpStep {
			w.list(" IN ", e.args[1:], "", AnyText)
		} else {
			w.list(" IN (", e.args[1:], ", ", AnyText)
			w.text(")")
		}
	case OpTemplate:
		for i, part := range strings.Split(e.name, "\x00") {
			if w.text(part); i < len(e.args) {
				w.expr(e.args[i], Operand)
			}
		}
	case OpTable:
		w.relation(&Relation{Table: e.data.(schema.Name), Alias: e.name}, "")
	case OpStep:
		w.text("(SELECT ", w.target.Ident(e.data.(string)), " FROM ", w.target.Ident(e.name), ")")
	case OpEither:
		w.expr(e.args[0], AnyText)
	default:
		panic("a slot was left unfilled")
	}
}

func boolLevel(higher bool) Precedence {
	if higher {
		return 1
	}
	return 0
}

func (w *writer) value(e *Expr) {
	literal := w.target.Literal(e.data)
	_, isText := e.data.(string)
	isDate := strings.HasPrefix(literal, "DATE ")
	if e.op == OpLiteral || !w.numbersParams || !isText && !isDate {
		w.text(literal)
		return
	}
	if !slices.Contains(w.params, e.data) { // a value in both SELECT and GROUP BY must be the same parameter
		w.params = append(w.params, e.data)
	}
	w.text("$", strconv.Itoa(slices.Index(w.params, e.data)+1))
	if isDate {
		w.text("::DATE")
	}
}

func (w *writer) form(form Form, args []*Expr) {
	format, known := w.target.forms[form]
	switch {
	case !known:
		format = string(form) // the embedded engine's own rewrites spell their forms out
	case form == Bound && w.target.untypedDays:
		if day, ok := args[0].data.(time.Time); ok {
			format = strings.TrimPrefix(w.target.Literal(day), "DATE ")
		}
	case form == Divisor && w.target.forms[nestedDivisor] != "" && dividesTwice(args[0]):
		format = w.target.forms[nestedDivisor]
	}
	for i := 0; i < len(format); i++ {
		if format[i] != '{' || i+2 >= len(format) || format[i+2] != '}' {
			_ = w.WriteByte(format[i]) // it never fails
			continue
		}
		before, after := strings.TrimRight(format[:i], " "), format[i+3:]
		needed := Operand
		switch {
		case form == Descending,
			hasSuffix(before, "(", "[", ",", "DISTINCT", "BY") && hasPrefix(after, ")", "]", ",", " AS "):
			needed = AnyText
		case form == ByBytes && format == "{0}":
			needed = addition
		}
		w.expr(args[format[i+1]-'0'], needed)
		i += 2
	}
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func hasSuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

// dividesTwice reports whether an expression has a divisor that itself divides.
func dividesTwice(e *Expr) bool {
	isDivisor := func(e *Expr) bool { return e.Is(string(Divisor)) }
	return e.Has(func(e *Expr) bool { return isDivisor(e) && e.args[0].Has(isDivisor) })
}

func (w *writer) aggregate(e *Expr) {
	value, filter := e.args[0], e.args[1]
	if _, isForm := w.target.forms[Form(e.name)]; isForm || strings.Contains(e.name, "{") {
		if filter != nil { // not every spelling can take a FILTER clause, and all of them skip NULL
			value = Case(filter, value)
		}
		w.form(Form(e.name), append([]*Expr{value}, e.args[2:]...))
		return
	}
	w.list(e.name+"(", []*Expr{value}, "", AnyText)
	if filter != nil {
		w.list(") FILTER (WHERE ", []*Expr{filter}, "", AnyText)
	}
	w.text(")")
}

func (w *writer) window(function *Expr, partition, order []*Expr) {
	w.expr(function, AnyText)
	w.text(" OVER (")
	w.list("PARTITION BY ", partition, ", ", AnyText)
	if len(partition) > 0 && len(order) > 0 {
		w.text(" ")
	}
	w.list("ORDER BY ", order, ", ", AnyText)
	w.text(")")
}

func (w *writer) caseOf(parts []*Expr) {
	w.text("CASE")
	for ; len(parts) > 1; parts = parts[2:] {
		w.list(" WHEN ", parts[:2], " THEN ", AnyText)
	}
	w.list(" ELSE ", parts, "", AnyText)
	w.text(" END")
}
