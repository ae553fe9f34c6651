package live

import (
	"slices"
	"strings"

	"cairn/internal/access"
	"cairn/internal/problem"
	"cairn/internal/sqltext"
	"cairn/internal/warehouse"
)

// A server confines a caller's SQL by the login's own rights. What is left to refuse is the catalog,
// which every login may read, and it can be known by name.
var serverNames = strings.Fields(`information_schema current_catalog current_schema current_path regclass regcollation regconfig
	regdictionary regnamespace regoper regoperator regproc regprocedure regrole regtype aclitem`)

// scanSelect reads a caller's SQL. The server is sent these tokens rather than the text, and any
// that a server might split differently are refused, so it reads what was checked.
func scanSelect(sql string) (sqltext.Expr, error) {
	if err := warehouse.CheckGuardedText(sql); err != nil {
		return nil, err
	}
	query, err := sqltext.Scan(strings.TrimRight(sql, "; \t\r\n"))
	if err != nil && strings.HasPrefix(err.Error(), "';'") || err == nil && !query.Is(0, "select", "with", "values", "(") {
		return nil, warehouse.ErrNotOneSelect
	}
	var problems problem.List
	problems.Add(problem.Place{}, err)
	for i, token := range query {
		name := token.Name()
		switch {
		case token.Kind == sqltext.Template, token.Kind == sqltext.Parameter, token.Kind == sqltext.String && token.Text[0] != '\'',
			query.Is(i, "u") && query.Is(i+1, "&"):
			problems.Addf(problem.Place{}, "the SQL at %.20q is not plain; use no parameters, and no escapes in text or names", token.Text)
		case query.Is(i, "table") && query.Is(i+1, "("), query.Is(i, "with") && query.Is(i+1, "function", "session") && !query.Is(i+2, "as"):
			problems.Addf(problem.Place{}, "table functions and settings are not allowed; read from tables, subqueries or VALUES")
		case !IsName(token):
		case slices.Contains(serverNames, strings.TrimPrefix(name, "_")), strings.HasPrefix(strings.TrimPrefix(name, "_"), "pg_"),
			strings.Contains(name, "$"), name == "system" && query.Is(i+1, "."):
			problems.Addf(problem.Place{}, "%.63s is not allowed, as it tells of the server; read only the role's tables", name)
		}
	}
	return query, problems.Err()
}

// IsName reports whether a token is a word or a quoted name.
func IsName(token sqltext.Token) bool {
	return token.Kind == sqltext.Word || token.Kind == sqltext.Quoted
}

// afterTable holds the words that can follow a table in FROM, and are not its alias.
var afterTable = strings.Fields(`cross except fetch for full group having inner intersect join left limit natural offset on order
	right tablesample union using where window`)

// Relocate writes a caller's query with each "schema.table" of the scope replaced by its relation.
func Relocate(query sqltext.Expr, scope *access.Scope, relations Relations) string {
	var out sqltext.Expr
	for i := 0; i < len(query); i++ {
		found := -1
		if i+2 < len(query) && IsName(query[i]) && query.Is(i+1, ".") && IsName(query[i+2]) {
			found = slices.IndexFunc(scope.Tables, func(t *access.Table) bool {
				return strings.EqualFold(t.Name.Schema, query[i].Name()) && strings.EqualFold(t.Name.Table, query[i+2].Name())
			})
		}
		if found < 0 {
			out = append(out, query[i])
			continue
		}
		i += 2
		text := query[i].Text // before a column, the table's name is enough
		if !query.Is(i+1, ".") {
			text = relations[scope.Tables[found].Name].Guarded
			if i+1 == len(query) || !IsName(query[i+1]) || query.Is(i+1, afterTable...) {
				text += " AS " + query[i].Text
			}
		}
		out = append(out, sqltext.Token{Text: text + " ", Spaced: true})
	}
	return out.String()
}
