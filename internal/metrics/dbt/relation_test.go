package dbt

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const twoTargets = `
shop:
  target: "{{ env_var('SHOP_TARGET', 'prod') }}"
  outputs:
    prod: &prod {type: postgres, schema: analytics, port: "{{ env_var('SHOP_PORT', 5432) | int }}", password: "{{ env_var('SHOP_SECRET') }}"}
    dev: {<<: *prod, schema: "dbt_{{ env_var('SHOP_USER') | lower }}"}
    local: {type: duckdb, extensions: [icu]}
`

// shop writes a dbt project whose one semantic model reads ref('orders'), with some files replaced.
func shop(t *testing.T, changes map[string]string) string {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	files := map[string]string{
		"dbt_project.yml":   "name: shop\nprofile: shop\nvars: {area: finance}\n",
		"profiles.yml":      twoTargets,
		"models/orders.sql": "select 1",
		"models/all.yml":    "semantic_models:\n" + source("orders", "ref('orders')"),
	}
	maps.Copy(files, changes)
	maps.DeleteFunc(files, func(_, text string) bool { return text == "" })
	return folder(t, files)
}

func TestRefResolvesAsInDbt(t *testing.T) {
	type files = map[string]string
	const (
		marts    = "{{ config(materialized='table', tags=['a', 'b'], schema='marts') }} select 1"
		ownRule  = "{% macro generate_schema_name(custom, node) -%}{{ custom or target.schema }}{%- endmacro %}"
		forEnv   = "{% macro generate_schema_name(custom, node) -%}\n {{ generate_schema_name_for_env(custom, node) }}\n{%- endmacro %}"
		semantic = `{"semantic_models": [{"node_relation": {"alias": "orders", "schema_name": "built"}}]}`
		full     = `{"nodes": {"model.shop.orders": {"name": "orders", "resource_type": "model", "schema": "built", "alias": "t_orders", "version": null}}}`
	)
	for name, c := range map[string]struct {
		files     files
		env, want string
	}{
		"the target's schema":                {nil, "", "analytics.orders"},
		"DuckDB's default":                   {nil, "SHOP_TARGET=local", "main.orders"},
		"a chosen target":                    {nil, "DBT_TARGET=dev SHOP_USER=Ana", "dbt_ana.orders"},
		"an unset variable":                  {nil, "DBT_ENGINE_TARGET=dev", "SHOP_USER is not set"},
		"an unknown target":                  {nil, "DBT_TARGET=prd", "did you mean prod?"},
		"another profiles folder":            {files{"ci/profiles.yml": "shop: {outputs: {default: {dataset: ci}}}"}, "DBT_PROFILES_DIR=ci", "ci.orders"},
		"a custom schema":                    {files{"models/orders.sql": marts}, "", "analytics_marts.orders"},
		"a computed schema":                  {files{"models/orders.sql": `{{ config(schema=var('area', 'x'), alias="o") }}`}, "", "analytics_finance.o"},
		"settings in a map":                  {files{"models/orders.sql": `{{ config({"alias": "o", "schema": "m"}) }}`}, "", "analytics_m.o"},
		"a schema that only dbt can compute": {files{"models/orders.sql": "{{ config(schema=pick()) }}"}, "", "run dbt parse"},
		"a Python model":                     {files{"models/orders.sql": "", "models/orders.py": "def model(dbt, s):\n  dbt.config(schema='py')"}, "", "analytics_py.orders"},
		"a seed": {files{"models/orders.sql": "", "seeds/orders.csv": "id", "dbt_project.yml": "name: shop\nprofile: shop\nseeds: {+schema: raw}"},
			"", "analytics_raw.orders"},
		"a snapshot": {files{"models/orders.sql": "", "snapshots/orders.sql": "{{ config(target_schema='history') }}"}, "", "history.orders"},
		"a schema that is set back": {files{"dbt_project.yml": "name: shop\nprofile: shop\nmodels: {+schema: x, shop: {+schema: null}}"},
			"", "analytics.orders"},
		"a developer's manifest":      {files{"target/semantic_manifest.json": semantic}, "", "analytics.orders"},
		"a manifest and no profile":   {files{"target/semantic_manifest.json": semantic, "profiles.yml": ""}, "", "built.orders"},
		"a macro and a manifest":      {files{"macros/m.sql": ownRule, "target/manifest.json": full}, "", "built.t_orders"},
		"a macro alone":               {files{"macros/m.sql": ownRule, "models/orders.sql": marts}, "", "orders in [marts analytics_marts] but []"},
		"dbt's other rule":            {files{"macros/m.sql": forEnv, "models/orders.sql": marts}, "", "marts.orders"},
		"dbt's other rule, elsewhere": {files{"macros/m.sql": forEnv, "models/orders.sql": marts}, "DBT_TARGET=local", "main.orders"},
		"a package's model":           {files{"models/orders.sql": "", "dbt_packages/p/models/orders.sql": "select 1"}, "", "orders in [analytics analytics_*] but []"},
		"a source of the same name": {files{"profiles.yml": "", "models/raw.yml": "sources: [{name: app, schema: raw, tables: [{name: orders}]}]"},
			"", "orders in [] but [raw]"},
	} {
		t.Run(name, func(t *testing.T) {
			for variable := range strings.FieldsSeq(c.env) {
				key, value, _ := strings.Cut(variable, "=")
				t.Setenv(key, value)
			}
			m, err := Load(shop(t, c.files), nil)
			if err != nil {
				if !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "all.yml:2") {
					t.Errorf("got %v, want %s", err, c.want)
				}
				return
			}
			s := m.Sources[0]
			got := s.Table.String()
			if s.Table.Schema == "" {
				got += fmt.Sprint(" in ", s.Schemas.Allowed, " but ", s.Schemas.Denied)
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestReadTarget(t *testing.T) {
	dir := shop(t, map[string]string{"profiles.yml": ""})
	if target, err := ReadTarget(dir); target != nil || err != nil {
		t.Errorf("with no profiles.yml: %v, %v", target, err)
	}
	home := folder(t, map[string]string{".dbt/profiles.yml": twoTargets})
	t.Setenv("HOME", home)
	target, err := ReadTarget(dir)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]any{"type": "postgres", "schema": "analytics", "port": "5432", "password": "{{ env_var('SHOP_SECRET') }}"}
	if target.Name != "prod" || !reflect.DeepEqual(target.Output, want) {
		t.Errorf("got %+v", target)
	}
	if _, err := target.Text("pass", "password"); err == nil || !strings.Contains(err.Error(), "SHOP_SECRET is not set") {
		t.Errorf("got %v", err)
	}
	if watched, _ := Watched(dir); !slices.Contains(watched, filepath.Join(home, ".dbt/profiles.yml")) {
		t.Errorf("the profile is not among %v", watched)
	}
}

func TestDbtIgnore(t *testing.T) {
	for rules, want := range map[string]string{
		"# none":                           "a b c d",
		"models/drafts/":                   "a d",
		"\ufeffdrafts\r\n":                 "a",
		"models/drafts/*":                  "a d",
		"/drafts":                          "a b c d",
		"*.yaml":                           "a b d",
		"models/*/[a-c].y?l":               "a c d",
		"models/**/deep/**":                "a b d",
		"**/drafts/*.yml":                  "a c",
		"drafts/\n!models/drafts/b.yml":    "a b",
		"models/drafts/**\n!*.yml\nb.yml/": "a b d",
	} {
		files := map[string]string{".dbtignore": rules}
		for _, path := range []string{"a.yml", "drafts/b.yml", "drafts/deep/c.yaml", "old/drafts/d.yml"} {
			files["models/"+path] = "semantic_models:\n" + source(filepath.Base(path)[:1], "ref('orders')")
		}
		var got []string
		for _, s := range mustLoad(t, shop(t, files)).Sources {
			got = append(got, s.Name)
		}
		if got := strings.TrimSuffix(strings.Join(got, " "), " orders"); got != want {
			t.Errorf("%q leaves %s, want %s", rules, got, want)
		}
	}
	m := mustLoad(t, shop(t, map[string]string{
		".dbtignore": "orders.sql", "models/more.yml": "semantic_models:\n" + source("kept", "ref('other')"),
	}))
	if len(m.Sources) != 1 || m.Sources[0].Name != "kept" {
		t.Errorf("a model that dbt ignores is still read: %v", m.Sources)
	}
}
