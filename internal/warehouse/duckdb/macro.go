package duckdb

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
	"cairn/internal/warehouse"
)

// Macros returns the macros among some functions, each after those that it calls. A macro that reads
// a table is left out: in a role's database it would find other rows, and so mean something else.
func (r *reading) Macros(ctx context.Context, functions []schema.Name) (found []warehouse.Macro, err error) {
	if !slices.ContainsFunc(functions, func(name schema.Name) bool { return r.isMacro(ctx, name) }) {
		return nil, ctx.Err()
	}
	definitions, err := r.definitions(ctx)
	if err != nil {
		return nil, err
	}
	var add func(call schema.Name)
	add = func(call schema.Name) {
		for _, name := range candidates(call) {
			e, ok := definitions[name]
			if !ok {
				continue
			}
			delete(definitions, name)
			for _, inner := range e.Calls() {
				add(inner)
			}
			if !e.Is(e.Skip(0)+1, "table") && len(e.Tables()) == 0 {
				found = append(found, warehouse.Macro{Name: name, Definition: e.String(), Clock: e.Clock()})
			}
		}
	}
	for _, call := range functions {
		add(call)
	}
	return found, nil
}

// candidates lists what a call can name. In x.f(), x may be a schema, the database or f's first argument.
func candidates(call schema.Name) []schema.Name {
	return slices.Compact([]schema.Name{{Schema: cmp.Or(call.Schema, "main"), Table: call.Table}, {Schema: "main",
		Table: call.Table}})
}

// isMacro plans a call with no arguments. Listing the functions would take some 35 ms.
func (r *reading) isMacro(ctx context.Context, call schema.Name) bool {
	return slices.ContainsFunc(candidates(call), func(name schema.Name) bool {
		_, err := r.conn.ExecContext(ctx, "EXPLAIN SELECT "+sqlgen.DuckDB.Ident(r.catalog)+"."+sqlgen.DuckDB.Table(name)+"()")
		return err == nil || strings.Contains(err.Error(), "Macro ")
	})
}

// definitions returns what follows each macro's name. Only an export gives the defaults of its parameters.
func (r *reading) definitions(ctx context.Context) (map[schema.Name]sqltext.Expr, error) {
	dir := filepath.Join(r.workspace.TempDir(), "export")
	_, err := r.conn.ExecContext(ctx, fmt.Sprintf(`ATTACH ':memory:' AS cairn_export; COPY FROM DATABASE %s TO cairn_export (SCHEMA);
		EXPORT DATABASE cairn_export TO %s; DETACH cairn_export`, sqlgen.DuckDB.Ident(r.catalog), sqlgen.DuckDB.Literal(dir)))
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(dir, "schema.sql"))
	if err != nil {
		return nil, err
	}
	definitions := map[schema.Name]sqltext.Expr{}
	for statement := range strings.SplitSeq(string(text), ";\n") {
		e, err := sqltext.Scan(statement)
		open := slices.IndexFunc(e, func(t sqltext.Token) bool { return t.Text == "(" })
		if err != nil || !e.Is(0, "create") || !e.Is(1, "macro") || open < 3 {
			continue
		}
		name := schema.Name{Schema: "main", Table: e[open-1].Name()}
		if e.Is(open-2, ".") {
			name.Schema = e[open-3].Name()
		}
		definitions[name] = r.withoutDatabase(e[open:])
	}
	return definitions, nil
}

// withoutDatabase drops the database's name from calls such as shop.main.f(), since a copy has another.
func (r *reading) withoutDatabase(e sqltext.Expr) (out sqltext.Expr) {
	for i := 0; i < len(e); i++ {
		if strings.EqualFold(e[i].Name(), r.name) && e.Is(i+1, ".") && e.Is(i+3, ".") && e.Is(i+5, "(") {
			e[i+2].Spaced = e[i].Spaced
			i += 2
		}
		out = append(out, e[i])
	}
	return out
}
