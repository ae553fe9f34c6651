package local

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	engine "github.com/duckdb/duckdb-go/v2"

	"cairn/internal/access"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

func (d *database) Guarded(ctx context.Context, sql string, limit int) (*warehouse.Rows, error) {
	if len(d.scope.Tables) == 0 {
		return nil, warehouse.ErrNoTables
	}
	if err := warehouse.CheckGuardedText(sql); err != nil {
		return nil, err
	}
	parsed, err := d.Query(ctx, "SELECT CAST(json_serialize_sql("+sqlgen.DuckDB.Literal(sql)+") AS VARCHAR)", 0)
	if err != nil {
		return nil, err
	}
	if err := checkSelect(parsed.Values[0][0].(string), d.scope, d.isMacro); err != nil {
		return nil, err
	}
	bounded := "FROM query(" + sqlgen.DuckDB.Literal(sql) + ")"
	if limit > 0 {
		bounded += fmt.Sprint(" LIMIT ", limit+1)
	}
	rows, err := d.read(ctx, func(in *instance) (*warehouse.Rows, error) {
		return d.warehouse.pool.runUntrusted(ctx, in, bounded, limit)
	})
	if _, ok := errors.AsType[*engine.Error](err); ok && !damaged(err) && !diskFull(err) && !failed(err, engine.ErrorTypeInternal) {
		// The message can quote only what this database holds, which the caller may see.
		return nil, problem.Errorf("%s; correct the SQL", strings.TrimRight(warehouse.Headline(err), "."))
	}
	return rows, err
}

// checkSelect reads the engine's own parse of a caller's SQL, and refuses all but one SELECT over the scope's tables.
func checkSelect(tree string, scope *access.Scope, isMacro func(string) bool) error {
	var parsed struct {
		Type       string `json:"error_type"`
		Message    string `json:"error_message"`
		Statements []any  `json:"statements"`
	}
	switch err := json.Unmarshal([]byte(tree), &parsed, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); {
	case err != nil:
		return problem.Errorf("the SQL is nested too deeply; simplify it")
	case parsed.Type == "parser":
		return problem.Errorf("%s; correct the SQL", parsed.Message)
	case len(parsed.Statements) != 1:
		return warehouse.ErrNotOneSelect
	}
	g := guard{scope: scope, isMacro: isMacro}
	g.walk(parsed.Statements[0], nil)
	return g.problems.Err()
}

type guard struct {
	scope    *access.Scope
	isMacro  func(name string) bool
	problems problem.List
}

func (g *guard) refuse(format string, args ...any) {
	g.problems.Addf(problem.Place{}, format, args...)
}

// walk checks a part of the tree, in which the named steps of WITH clauses are in view.
func (g *guard) walk(part any, steps []string) {
	switch part := part.(type) {
	case []any:
		for _, item := range part {
			g.walk(item, steps)
		}
	case map[string]any:
		// A step sees only those before it. Any other use of its name would reach the catalog.
		entries, _ := child(part["cte_map"], "map").([]any)
		for _, entry := range entries {
			g.walk(entry, steps)
			steps = append(slices.Clip(steps), field(entry, "key"))
		}
		g.check(part, steps)
		for _, key := range slices.Sorted(maps.Keys(part)) {
			switch {
			case key == "cte_map":
			case key == "right" && field(part, "type") == "RECURSIVE_CTE_NODE":
				g.walk(part[key], append(slices.Clip(steps), field(part, "cte_name")))
			default:
				g.walk(part[key], steps)
			}
		}
	}
}

func child(node any, key string) any {
	fields, _ := node.(map[string]any)
	return fields[key]
}

func field(node any, key string) string {
	text, _ := child(node, key).(string)
	return text
}

func (g *guard) check(node map[string]any, steps []string) {
	kind := field(node, "type")
	_, samples := node["sample"]
	switch {
	case strings.HasSuffix(kind, "_NODE"):
		if !slices.Contains([]string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}, kind) {
			g.problems.Add(problem.Place{}, warehouse.ErrNotOneSelect)
		}
	case kind == "BASE_TABLE":
		g.checkTable(node, steps)
	case samples: // as only queries and the items of FROM can
		if !slices.Contains([]string{"JOIN", "SUBQUERY", "EXPRESSION_LIST", "EMPTY", "PIVOT"}, kind) {
			g.refuse("table functions, DESCRIBE and SHOW are not allowed; read from tables, subqueries or VALUES")
		}
	case kind == "COLUMN_REF": // a bare name that is no column can call a function, as current_catalog does
		if names, _ := node["column_names"].([]any); len(names) > 0 {
			if name, _ := names[len(names)-1].(string); slices.Contains([]string{"current_catalog", "current_schema"}, strings.ToLower(name)) {
				g.checkFunction(name, nil)
			}
		}
	default:
		g.checkFunction(field(node, "function_name"), node)
	}
}

func (g *guard) checkTable(node map[string]any, steps []string) {
	name := schema.Name{Schema: field(node, "schema_name"), Table: field(node, "table_name")}
	path, _ := child(node["qualified_name"], "path").([]any)
	if len(path) == 1 && slices.ContainsFunc(steps, func(step string) bool { return sameName(step, name.Table) }) {
		return
	}
	var readable []string
	for _, table := range g.scope.Tables {
		if len(path) <= 2 && sameName(table.Name.Schema, cmp.Or(name.Schema, "main")) && sameName(table.Name.Table, name.Table) {
			return
		}
		readable = append(readable, table.Name.String())
	}
	g.refuse("there is no table %s; %s", strings.TrimPrefix(field(node, "catalog_name")+"."+name.String(), "."), problem.Suggest(name.String(), readable))
}

// sameName compares as the engine does, which folds only ASCII letters.
func sameName(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }
