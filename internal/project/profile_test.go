package project

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/config"
	"cairn/internal/metrics/dbt"
)

// dbtProject writes a project whose one target has these settings. These tests connect to nothing.
func dbtProject(t *testing.T, settings string) string {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"dbt_project.yml": "name: shop\nprofile: shop\n",
		"profiles.yml":    "shop:\n  target: prod\n  outputs:\n    prod: {" + settings + "}\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestEachAdaptersTargetGivesAURLAndItsSecret(t *testing.T) {
	t.Setenv("SHOP_SECRET", "hunter2")
	const secret = `"{{ env_var('SHOP_SECRET') }}"`
	for _, c := range []struct{ settings, url, variable, value string }{
		{
			"type: postgres, host: db.example.com, port: 5432, user: dbt, dbname: shop, sslmode: require, pass: " + secret,
			"postgres://dbt@db.example.com:5432/shop?sslmode=require", "PGPASSWORD", "hunter2",
		}, {
			"type: trino, method: ldap, host: t.example.com, port: 443, user: dbt, database: lake, password: hunter2",
			"https://dbt@t.example.com:443?catalog=lake", "TRINO_PASSWORD", "hunter2",
		}, {
			"type: mysql, server: db.example.com, username: dbt, schema: shop, password: hunter2",
			"mysql://dbt@db.example.com/shop", "MYSQL_PWD", "hunter2",
		}, {
			"type: clickhouse, host: c.example.com, port: 9440, secure: True, user: dbt, schema: shop, password: hunter2",
			"clickhouse://dbt@c.example.com/shop", "CLICKHOUSE_PASSWORD", "hunter2",
		}, {
			"type: snowflake, account: org-shop, user: dbt@example.com, database: ANALYTICS, role: READER, private_key_path: /k.p8",
			"snowflake://dbt%40example.com@org-shop/ANALYTICS?role=READER", "SNOWFLAKE_PRIVATE_KEY_PATH", "/k.p8",
		}, {
			"type: bigquery, project: shop-1, dataset: marts, location: EU, keyfile_json: {private_key: " + secret + "}",
			"bigquery://shop-1/marts?location=EU", "BIGQUERY_KEYFILE_JSON", `{"private_key":"hunter2"}`,
		}, {
			"type: databricks, host: 'https://d.example.com/', http_path: sql/1.0/warehouses/a1, catalog: main, token: " + secret,
			"databricks://d.example.com/sql/1.0/warehouses/a1?catalog=main", "DATABRICKS_TOKEN", "hunter2",
		},
	} {
		dir := dbtProject(t, c.settings)
		target, err := dbt.ReadTarget(dir)
		if err != nil {
			t.Fatal(err)
		}
		if address, err := URLOf(target); err != nil || address.String() != c.url {
			t.Errorf("got %v, %v, want %s", address, err, c.url)
		}
		t.Setenv(c.variable, "")
		settings := &config.Config{Warehouse: config.Warehouse{URL: c.url, DBTProject: dir}}
		if got, err := secretLookup(settings)(c.variable); got != c.value {
			t.Errorf("%s is %q: %v", c.variable, got, err)
		}
		settings.Warehouse.URL = strings.Replace(c.url, "://", "://other", 1)
		if got, err := secretLookup(settings)(c.variable); got != "" || err == nil {
			t.Errorf("%s would be sent %q", settings.Warehouse.URL, got)
		}
	}
}

func TestATargetThatCannotBeUsedSaysWhy(t *testing.T) {
	for settings, want := range map[string]string{
		"type: redshift, host: h":                               "the type redshift",
		`type: postgres, host: "{{ env_var('SHOP_NOWHERE') }}"`: "SHOP_NOWHERE",
		"type: snowflake, user: dbt":                            "names no host",
	} {
		target, err := dbt.ReadTarget(dbtProject(t, settings))
		if err == nil {
			_, err = URLOf(target)
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v", settings, err)
		}
	}
}
