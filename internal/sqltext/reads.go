package sqltext

import (
	"slices"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// Reading is what an expression reads.
type Reading struct {
	Expr    Expr
	Columns []ColumnUse
	Tables  []TableUse
	// Unknown lists the tokens that look like columns, but that no table in reach has.
	Unknown []int
}

// ColumnUse is a column, and the tokens [From, To) that name it.
type ColumnUse struct {
	Table    *schema.Table
	Column   schema.Column
	From, To int
	// Outermost is true when the column belongs to the expression's own table, not to a subquery's.
	Outermost bool
}

// TableUse is a table that a subquery reads, and the tokens [From, To) that name it.
type TableUse struct {
	Table    *schema.Table
	Alias    string
	From, To int
	// Where is the subquery's condition, when this table is all that it reads.
	Where Expr
}

// Finder looks up a table that an expression names.
type Finder func(schema.Name) (*schema.Table, error)

// In finds tables in a schema.
func In(known *schema.Schema) Finder {
	return func(name schema.Name) (*schema.Table, error) {
		tables := known.Find(name)
		if len(tables) == 0 {
			return nil, problem.Errorf("the warehouse has no table %s; %s", name, problem.Suggest(name.String(), known.Names()))
		}
		if len(tables) > 1 {
			return nil, problem.Errorf("%s could be %s or %s; name its schema", name, tables[0].Name, tables[1].Name)
		}
		return tables[0], nil
	}
}

// Tables lists the tables that the expression's subqueries name.
func (e Expr) Tables() (names []schema.Name) {
	_, _ = e.Read(&schema.Table{}, func(name schema.Name) (*schema.Table, error) {
		names = append(names, name)
		return &schema.Table{Name: name}, nil
	})
	return names
}

// Read finds the columns and tables that an expression over home reads.
// It errs toward too many: a whole row, a star or a natural join reads every column.
func (e Expr) Read(home *schema.Table, find Finder) (*Reading, error) {
	r := &reader{Expr: e, find: find}
	r.block(0, len(e), [][]TableUse{{{Table: home}}})
	return &r.Reading, r.problems.Err()
}

type reader struct {
	Reading
	find     Finder
	problems problem.List
}

// block reads the tokens [from, to). Scopes holds the tables in reach, the innermost last.
func (r *reader) block(from, to int, scopes [][]TableUse) {
	e := r.Expr
	for i := from; i < to; i++ {
		inner := scopes[len(scopes)-1]
		table := slices.IndexFunc(inner, func(t TableUse) bool { return t.From == i && t.To > i })
		switch {
		case e.OpensQuery(i + 1):
			end := min(e.Skip(i), to)
			r.query(i+1, max(i+1, end-1), scopes)
			i = max(i, end-1)
		case e.Is(i, "select") && !e.Is(i-1, "."):
			r.problems.Addf(problem.Place{}, "a SELECT has no brackets of its own; write it as (SELECT ...)")
		case table >= 0:
			i = inner[table].To - 1
			if use := inner[table]; use.Alias != "" {
				if i++; e.Is(i+1, "(") || e.Is(i, "as") && e.Is(i+2, "(") { // the alias names the columns by their place
					r.wholeRow(use, i, false)
				}
			}
		case e.Is(i, "*") && e.Is(i-1, "select", "distinct", "all", ",", "(", "[") && !e.Is(i-2, "count"),
			e.Is(i, "columns") && e.Is(i+1, "("), e.Is(i, "#", "natural"):
			for _, use := range inner {
				r.wholeRow(use, i, len(scopes) == 1)
			}
		case e.IsName(i):
			r.name(i, scopes)
		}
	}
}

// query reads a subquery, each side of a UNION by itself.
func (r *reader) query(from, to int, scopes [][]TableUse) {
	e := r.Expr
	if !e.Is(from, "select", "values") {
		r.problems.Addf(problem.Place{}, "a subquery starts with %s; write it as a plain SELECT", e[from].Text)
		return
	}
	for from < to {
		end := from + e[from:to].find("union", "intersect", "except")
		tables := r.tables(from, end)
		r.Tables = append(r.Tables, tables...)
		if first := from + e[from:end].find("select"); first < end {
			from = first + 1
		}
		r.block(from, end, append(slices.Clip(scopes), tables))
		from = end + 1
	}
}

// tables reads the FROM clause among the tokens [from, to).
func (r *reader) tables(from, to int) (tables []TableUse) {
	e, inFrom, relations := r.Expr, false, 0
	for i := from; i < to; i = e.Skip(i) {
		if e.Is(i, "from", "where", "group", "having", "order") && !e.Is(i-1, "distinct") {
			inFrom = e.Is(i, "from")
		}
		if !inFrom || !e.Is(i, "from", "join", ",") || e.Is(i-1, "distinct") {
			continue
		}
		relations++
		parts, end := e.dotted(i + 1)
		if e.OpensQuery(i+2) && e.Is(i+1, "(") || e.Is(i+1, "unnest") {
			continue
		}
		if len(parts) == 0 || e.Is(end, "(") {
			r.problems.Addf(problem.Place{}, "a subquery reads something other than a table; name a table as schema.table")
			continue
		}
		name := schema.Name{Table: parts[len(parts)-1]}
		if len(parts) > 1 {
			name.Schema = parts[len(parts)-2]
		}
		table, err := r.find(name)
		r.problems.Add(problem.Place{}, err)
		if err != nil {
			continue
		}
		use := TableUse{Table: table, From: i + 1, To: end}
		if e.Is(end, "as") {
			end++
		}
		if e.has(end, Word, Quoted) && !e.Is(end, keywords...) {
			use.Alias = e[end].Name()
		}
		tables = append(tables, use)
	}
	if where := from + e[from:to].find("where") + 1; relations == 1 && len(tables) == 1 && where < to {
		tables[0].Where = e[where : where+e[where:to].find("group", "having", "order", "limit")]
	}
	return tables
}

// dotted reads a name such as a.b.c.
func (e Expr) dotted(i int) (parts []string, end int) {
	for ; e.has(i, Word, Quoted); i += 2 {
		parts = append(parts, e[i].Name())
		if !e.Is(i+1, ".") {
			return parts, i + 1
		}
	}
	return parts, i
}

// name binds a name to the innermost table that has it, as SQL would.
func (r *reader) name(i int, scopes [][]TableUse) {
	parts, end := r.Expr.dotted(i)
	if len(parts) > 1 && r.Expr.Is(end, "(") { // x.f() is f(x)
		parts = parts[:len(parts)-1]
	}
	for depth, scope := range slices.Backward(scopes) {
		found := false
		for _, use := range scope {
			at := slices.IndexFunc(parts, use.IsCalled) + 1
			column, ok := use.Table.Column(parts[min(at, len(parts)-1)])
			if at == 0 || at == len(parts) {
				column, ok = use.Table.Column(parts[0])
				if !ok && at > 0 {
					r.wholeRow(use, i, depth == 0)
					found = true
				}
				at = 0
			}
			if !ok {
				continue
			}
			if at == 0 && depth < len(scopes)-1 {
				r.problems.Addf(problem.Place{}, "the subquery's tables have no column %s, so SQL would read it from %s and keep every row; "+
					"correct the name, or write %s.%[1]s if that is meant", column.Name, use.Table.Name, use.Table.Name.Table)
			}
			r.Columns = append(r.Columns, ColumnUse{use.Table, column, i, i + 2*at + 1, depth == 0})
			found = true
		}
		if found {
			return
		}
	}
	r.Unknown = append(r.Unknown, i)
}

// IsCalled reports whether name, in front of a column, means this table.
func (t TableUse) IsCalled(name string) bool {
	return name == t.Alias || t.Alias == "" && t.Table.Name.Matches(schema.Name{Table: name})
}

func (r *reader) wholeRow(use TableUse, at int, outermost bool) {
	for _, column := range use.Table.Columns {
		r.Columns = append(r.Columns, ColumnUse{use.Table, column, at, at, outermost})
	}
}

// Column returns the column, when the expression is exactly one.
func (r *Reading) Column() (schema.Column, bool) {
	if len(r.Columns) == 1 && r.Columns[0].From == 0 && r.Columns[0].To == len(r.Expr) {
		return r.Columns[0].Column, true
	}
	return schema.Column{}, false
}

// Missing is an error that names the first unknown column, or nil.
func (r *Reading) Missing(home *schema.Table) error {
	for _, i := range r.Unknown {
		parts, end := r.Expr.dotted(i)
		isAlias := func(j int) bool { return r.Expr.Is(j-1, "as", ")") && r.Expr[j].Name() == parts[0] }
		declared := r.Expr.Is(end, "->", "(") // a lambda's parameter, or a function in a schema
		for j := range r.Expr {
			declared = declared || isAlias(j)
		}
		if !declared {
			known := home.ColumnNames()
			for _, use := range r.Tables {
				known = append(known, use.Table.ColumnNames()...)
			}
			return problem.Errorf("%s has no column %s; %s", home.Name, r.Expr[i:end], problem.Suggest(parts[len(parts)-1], known))
		}
	}
	return nil
}

// Relocate returns the expression for a database that holds each table under the name that relation gives.
// Columns keep no more than their table's name in front of them.
func (r *Reading) Relocate(relation func(schema.Name) string) Expr {
	out := r.shortened()
	for _, use := range r.Tables {
		for i := use.From; i < use.To; i++ {
			out[i].Text = ""
		}
		out[use.From].Text = relation(use.Table.Name)
		if use.Alias == "" && out[use.From].Text != sqlgen.Standard.Table(use.Table.Name) {
			out[use.From].Text += " AS " + sqlgen.Standard.Ident(use.Table.Name.Table)
		}
	}
	return out
}
