package local

import (
	"slices"
	"strings"
	"unicode"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
	"cairn/internal/warehouse"
)

// need is what a usage asks of one table.
type need struct {
	// columns are the stored ones to copy. For a file whose types are inferred, they are the types to prefer.
	columns []warehouse.SourceColumn
	// exprs are those for the source to compute.
	exprs []string
	// named holds the columns that some SQL surely reads, and words what may be columns, in lower case.
	named, words map[string]bool
	// isVolatile is true if an expression reads the clock or another table, and so can change while this table does not.
	isVolatile bool
	// hasNoRows is true for a table that rules name and nothing reads.
	hasNoRows bool
	problems  problem.List
}

// needsOf works out what to read of each table in use. A local source lists no columns, and loads them all.
func needsOf(usage *schema.Usage, listed []warehouse.SourceTable) map[schema.Name]*need {
	needs := map[schema.Name]*need{}
	var tables []*schema.Table
	for _, t := range listed {
		table := &schema.Table{Name: t.Name}
		for _, column := range t.Columns {
			table.Columns = append(table.Columns, schema.Column{Name: column.Name, Type: column.Type})
		}
		tables = append(tables, table)
		needs[t.Name] = &need{named: map[string]bool{}, words: map[string]bool{}}
	}
	known := schema.NewSchema(tables)
	anyTable := map[string]bool{}
	if slices.ContainsFunc(tables, func(t *schema.Table) bool { return len(t.Columns) > 0 }) {
		for _, sql := range usage.SQL {
			noteSQL(sql, known, needs, anyTable)
		}
	}
	for _, t := range listed {
		if t.InfersTypes {
			needs[t.Name].columns = preferredTypes(usage, t.Name)
		} else if len(t.Columns) > 0 && usage.Uses(t.Name) {
			needs[t.Name].hasNoRows = slices.ContainsFunc(usage.NoRows, t.Name.Matches)
			needs[t.Name].choose(t, anyTable, slices.ContainsFunc(usage.AllColumns, t.Name.Matches))
		}
	}
	return needs
}

// noteSQL adds what some SQL reads to the needs. It errs toward copying: any word that could be a column counts.
func noteSQL(sql schema.SQL, known *schema.Schema, needs map[schema.Name]*need, anyTable map[string]bool) {
	expr, _ := sqltext.Scan(sql.Text) // the model reports its own mistakes
	homes := known.Find(sql.Table)
	if sql.Table == (schema.Name{}) {
		homes = []*schema.Table{{}}
		anyTable[strings.ToLower(sql.Text)] = true
		for _, token := range expr {
			anyTable[token.Name()] = true
		}
	}
	for _, home := range homes {
		if _, isColumn := home.Column(sql.Text); isColumn && !sqlgen.IsNumber(sql.Text) { // a bare name needs no quotes
			needs[home.Name].named[strings.ToLower(sql.Text)] = true
			continue
		}
		reading, _ := expr.Read(home, sqltext.In(known))
		if _, isColumn := reading.Column(); sql.RowLevel && !isColumn && isComputable(expr) && len(home.Columns) > 0 {
			n := needs[home.Name]
			if !slices.Contains(n.exprs, sql.Text) {
				n.exprs = append(n.exprs, sql.Text)
			}
			n.isVolatile = n.isVolatile || len(reading.Tables) > 0 || expr.Clock() != schema.NoClock
			continue
		}
		for _, use := range reading.Columns {
			needs[use.Table.Name].named[strings.ToLower(use.Column.Name)] = true
		}
		for _, use := range append(reading.Tables, sqltext.TableUse{Table: home}) {
			for _, token := range expr {
				if n := needs[use.Table.Name]; n != nil {
					n.words[token.Name()] = true
				}
			}
		}
	}
}

// isComputable is false for a constant, and for a window function: on the server that would read
// rows that a role may not see, so it runs on the role's own.
func isComputable(e sqltext.Expr) bool {
	for i := range e {
		if e.Is(i, "over") && e.Is(i-1, ")", "nulls") {
			return false
		}
	}
	return len(e) > 1
}

// choose picks the stored columns to copy.
func (n *need) choose(table warehouse.SourceTable, anyTable map[string]bool, all bool) {
	for _, column := range table.Columns {
		switch name := strings.ToLower(column.Name); {
		case column.Type == "" && n.named[name]:
			n.problems.Addf(problem.Place{}, "%s.%s has the type %s, which cannot be copied; "+
				"cast it in the expression that reads it",
				table.Name, column.Name, column.SourceType)
		case column.Type != "" && (all || n.named[name] || n.words[name] || anyTable[name]):
			n.columns = append(n.columns, column)
		}
	}
	// Its rows can be counted, and a table needs a column.
	first := slices.IndexFunc(table.Columns, func(c warehouse.SourceColumn) bool { return c.Type != "" })
	if n.columns == nil && first >= 0 {
		n.columns = append(n.columns, table.Columns[first])
	}
}

// preferredTypes lists the columns that the model adds up, multiplies or divides, and those that it takes as dates.
func preferredTypes(usage *schema.Usage, table schema.Name) (columns []warehouse.SourceColumn) {
	for _, sql := range usage.SQL {
		if sql.Kind == schema.Other || !table.Matches(sql.Table) {
			continue
		}
		e, _ := sqltext.Scan(sql.Text)
		for i, token := range e {
			column := warehouse.SourceColumn{Name: token.Name(), Type: "DECIMAL"}
			if sql.Kind.IsTime() {
				column.Type = "TIMESTAMP"
			}
			isFactor := sql.Kind.IsNumber() && e.IsName(i) && (e.Is(i-1, "*", "/") || e.Is(i+1, "*", "/")) && !e.Is(i+1, "::")
			if (len(e) == 1 && token.Kind != sqltext.Number || isFactor) && !slices.Contains(columns, column) {
				columns = append(columns, column)
			}
		}
	}
	return columns
}

// functionsOf lists the functions that a usage's SQL calls.
func functionsOf(usage *schema.Usage) (names []schema.Name) {
	for _, sql := range usage.SQL {
		if !strings.Contains(sql.Text, "(") {
			continue
		}
		expr, _ := sqltext.Scan(sql.Text)
		for _, name := range expr.Calls() {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// columnNameFor names a computed column so that a reader of provenance can tell what it is: initcap_city_3fa29c01.
// The words in its strings are left out, lest a name grow odd.
func columnNameFor(expr string) string {
	e, _ := sqltext.Scan(expr)
	words := []string{"expr"}
	for _, token := range e {
		isPlain := !strings.ContainsFunc(token.Name(), func(r rune) bool { return r > unicode.MaxASCII })
		if token.Kind == sqltext.Word && isPlain && len(words) < 4 {
			words = append(words, token.Name())
		}
	}
	return strings.Join(append(words, digest(expr)[:10]), "_")
}
