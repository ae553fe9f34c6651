// Package servertest tests the engines against the servers that scripts/test-ENGINE starts, and lets other
// packages' tests run there too. Without one its tests are skipped.
package servertest

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	client "github.com/trinodb/trino-go-client/trino"

	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/local"
	"cairn/internal/warehouse/postgres"
)

var engine = os.Getenv("CAIRN_TEST_ENGINE")

// server is the administrator's side of a test.
type server struct {
	testing.TB
	// url is for cairn.toml. On PostgreSQL it is a new database, whose owner is no superuser.
	url string
	// admin has every right. It is nil for a server that takes its commands by post.
	admin *sql.DB
}

func newServer(t testing.TB, only ...string) *server {
	if engine == "" || len(only) > 0 && !slices.Contains(only, engine) {
		t.Skip("needs a server; see make test-postgres and the like")
	}
	s := &server{TB: t, url: os.Getenv("CAIRN_TEST_URL")}
	address, err := url.Parse(s.url)
	must(t, err)
	switch engine {
	default:
		s.openCopied(address)
	case "trino":
		connector, err := client.NewConnector(&client.Config{
			ServerURI: "https://admin:" + os.Getenv("TRINO_PASSWORD") + "@" + address.Host, Catalog: "lake", SSLCertPath: os.Getenv("CAIRN_TEST_CERTIFICATE"),
		})
		must(t, err)
		s.admin = sql.OpenDB(connector)
		s.apply()
		for _, table := range s.texts("SELECT table_schema || '.\"' || table_name || '\"', table_type FROM information_schema.tables WHERE table_schema <> 'information_schema'") {
			s.exec("DROP " + strings.TrimPrefix(table[1], "BASE ") + " " + table[0]) // an earlier test's
		}
	case "postgres":
		t.Setenv(postgres.SecretVariable, strings.Repeat("s3cret", 6))
		name := fmt.Sprint("shop", time.Now().UnixNano())
		psql(t, s.url, fmt.Sprintf("CREATE ROLE %s LOGIN CREATEROLE PASSWORD '%s'; CREATE DATABASE %[1]s OWNER %[1]s;", name, os.Getenv("PGPASSWORD")))
		address.Path = name
		s.admin, err = sql.Open("pgx", address.String())
		must(t, err)
		address.User = url.User(name)
		s.url = address.String()
	}
	if s.admin != nil {
		t.Cleanup(func() { s.admin.Close() })
	}
	return s
}

func psql(t testing.TB, address, script string) {
	t.Helper()
	must(t, tryPsql(address, script))
}

func tryPsql(address, script string) error {
	command := exec.Command("psql", "--quiet", "--no-psqlrc", "-v", "ON_ERROR_STOP=1", address)
	command.Stdin = strings.NewReader(script)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("psql: %w\n%s", err, output)
	}
	return nil
}

func (s *server) exec(statement string) {
	s.Helper()
	if s.admin == nil {
		s.post(statement)
		return
	}
	_, err := s.admin.Exec(statement)
	must(s, err)
}

func (s *server) texts(query string) [][]string {
	s.Helper()
	rows, err := s.admin.Query(query)
	must(s, err)
	texts, err := warehouse.Texts(rows)
	must(s, err)
	return texts
}

// apply does what the manual says with the output of cairn grants, for any number of projects.
func (s *server) apply(grants ...string) {
	s.Helper()
	if isCopied && engine != "trino" {
		return
	}
	if engine == "postgres" {
		psql(s, s.url, strings.Join(grants, "\n"))
		return
	}
	rules, closing := map[string][]map[string]any{}, map[string][]map[string]any{}
	for _, text := range grants {
		var own map[string][]map[string]any
		must(s, json.Unmarshal([]byte(cmp.Or(text, "{}")), &own))
		for section, list := range own {
			last := len(list) - 1
			rules[section] = append(rules[section], list[:last]...)
			closing[section] = append(closing[section], list[last])
		}
	}
	for section, list := range closing {
		rules[section] = append(rules[section], list...)
	}
	for section, rights := range map[string]map[string]any{
		"catalogs": {"allow": "all"}, "schemas": {"owner": true}, "queries": {"allow": []string{"execute", "view"}},
		"tables": {"privileges": []string{"SELECT", "INSERT", "OWNERSHIP", "GRANT_SELECT"}},
	} {
		rights["user"] = "admin|cairn"
		rules[section] = append(rules[section], rights)
	}
	text, err := json.Marshal(rules)
	must(s, err)
	path := os.Getenv("CAIRN_TEST_RULES")
	must(s, os.WriteFile(path+".new", text, 0o600))
	must(s, os.Rename(path+".new", path))
	time.Sleep(400 * time.Millisecond) // twice the time for which Trino keeps the rules
}

// load runs statements in DuckDB, and copies the tables that they make to the server.
func (s *server) load(statements string) {
	source, err := local.Memory()
	must(s, err)
	defer source.Close()
	_, err = source.Exec(statements)
	must(s, err)
	rows, err := source.Query(`SELECT schema_name, table_name, string_agg('"' || column_name || '" ' || data_type, ', ' ORDER BY column_index)
		FROM duckdb_columns() WHERE database_name = 'memory' AND NOT internal GROUP BY ALL`)
	must(s, err)
	tables, err := warehouse.Texts(rows)
	must(s, err)
	var script strings.Builder
	for _, table := range tables {
		name := schema.Name{Schema: table[0], Table: table[1]}
		dir := s.TempDir()
		format := cmp.Or(map[string]string{"postgres": "csv", "mysql": "csv, NULLSTR 'NULL'"}[engine], "parquet")
		_, err = source.Exec(fmt.Sprintf("COPY %s TO '%s' (FORMAT %s)", sqlgen.Standard.Table(name), filepath.Join(dir, "rows"), format))
		must(s, err)
		if engine == "trino" {
			s.createInHive(name, table[2], dir)
			continue
		} else if engine != "postgres" {
			s.createCopied(name, table[2], dir)
			continue
		}
		fmt.Fprintf(&script, "CREATE SCHEMA IF NOT EXISTS %s; CREATE TABLE %s (%s);\n\\copy %[2]s FROM '%[4]s/rows' CSV HEADER\nVACUUM ANALYZE %[2]s;\n",
			name.Schema, sqlgen.Standard.Table(name), postgresTypes.Replace(table[2]), dir)
	}
	if engine == "postgres" {
		psql(s, s.url, script.String())
	}
}

// createInHive makes a table of a folder. Hive has no zoned timestamps, so a table that has one is a view.
func (s *server) createInHive(name schema.Name, columns, dir string) {
	stored, view := name, ""
	for _, column := range regexp.MustCompile(`("[^"]+") (TIMESTAMP WITH TIME ZONE)?`).FindAllStringSubmatch(columns, -1) {
		if column[2] != "" {
			stored.Table = name.Table + "_in_utc"
			column[1] = fmt.Sprintf("with_timezone(%s, 'UTC') AS %[1]s", column[1])
		}
		view += ", " + column[1]
	}
	s.exec("CREATE SCHEMA IF NOT EXISTS " + name.Schema)
	s.exec(fmt.Sprintf("CREATE TABLE %s (%s) WITH (format = 'PARQUET', external_location = 'file://%s')", sqlgen.Standard.Table(stored), trinoTypes.Replace(columns), dir))
	if stored != name {
		s.exec(fmt.Sprintf("CREATE VIEW %s AS SELECT %s FROM %s", sqlgen.Standard.Table(name), view[2:], sqlgen.Standard.Table(stored)))
	}
}

var (
	postgresTypes = strings.NewReplacer(`" DOUBLE`, `" DOUBLE PRECISION`, `" TIMESTAMP_NS`, `" TIMESTAMP`, `" TINYINT`, `" SMALLINT`, `" VARCHAR`, `" TEXT`)
	trinoTypes    = strings.NewReplacer(`" TIMESTAMP_NS`, `" TIMESTAMP(9)`, `" TIMESTAMP WITH TIME ZONE`, `" TIMESTAMP(9)`, `" TIMESTAMP`, `" TIMESTAMP(9)`, `" FLOAT`, `" REAL`)
)

// section is the lines of [warehouse] that point a project at the server.
func (s *server) section() string {
	return fmt.Sprintf("engine = %q\nurl = %q\ncopy = %t\n", engine, s.url, isCopied)
}

// newLiveServer is newServer for a test of queries that run on the server.
func newLiveServer(t testing.TB, only ...string) *server {
	if isCopied {
		t.Skip("is not for copies")
	}
	return newServer(t, only...)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
