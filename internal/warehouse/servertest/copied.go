package servertest

import (
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	dbsql "github.com/databricks/databricks-sql-go"
	"github.com/go-sql-driver/mysql"

	"cairn/internal/schema"
)

// This file administers the engines that are only ever copied.

// hasLiveMode is true for an engine that can run a role's queries itself.
var hasLiveMode = engine == "postgres" || engine == "trino"

// isCopied is true when projects are served from a copy of the server.
var isCopied = !hasLiveMode || os.Getenv("CAIRN_TEST_COPY") != ""

// testSchemas are those that tests may make.
var testSchemas = []string{"shop", "main"}

// openCopied connects as the administrator, and drops what an earlier test made.
func (s *server) openCopied(address *url.URL) {
	if engine != "mysql" && engine != "clickhouse" {
		s.requireLoopback()
	}
	switch engine {
	case "mysql":
		settings := mysql.NewConfig()
		settings.User, settings.Passwd, settings.Addr = "admin", os.Getenv("MYSQL_PWD"), address.Host
		settings.TLS, settings.AllowAllFiles = s.transport().TLSClientConfig, true
		settings.Params = map[string]string{"sql_mode": "'STRICT_ALL_TABLES'", "time_zone": "'+00:00'"} // which allows zero dates
		connector, err := mysql.NewConnector(settings)
		must(s, err)
		s.admin = sql.OpenDB(connector)
	case "databricks":
		port, _ := strconv.Atoi(address.Port())
		connector, err := dbsql.NewConnector(dbsql.WithServerHostname(address.Hostname()), dbsql.WithPort(port),
			dbsql.WithHTTPPath(address.Path), dbsql.WithAccessToken(os.Getenv("SECRET")), dbsql.WithTransport(s.transport()),
			dbsql.WithUserAgentEntry("administrator"))
		must(s, err)
		s.admin = sql.OpenDB(connector)
	case "snowflake", "bigquery":
		s.exec("reset")
		return
	}
	for _, name := range testSchemas {
		s.exec("DROP DATABASE IF EXISTS " + name + map[string]string{"databricks": " CASCADE", "clickhouse": " SYNC"}[engine])
	}
}

// requireLoopback stops a test that could reach a real cloud.
func (s *server) requireLoopback() {
	interfaces, err := net.Interfaces()
	must(s, err)
	for _, each := range interfaces {
		if each.Flags&net.FlagUp != 0 && each.Flags&net.FlagLoopback == 0 {
			s.Fatalf("the network interface %s is up; run this through scripts/test-%s", each.Name, engine)
		}
	}
}

func (s *server) transport() *http.Transport {
	certificate, err := os.ReadFile(os.Getenv("CAIRN_TEST_CERTIFICATE"))
	must(s, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Second}
}

// post sends a command to the server of test/servers that stands in front of the engine.
func (s *server) post(command string) {
	s.Helper()
	client := http.Client{Transport: s.transport()}
	response, err := client.Post(os.Getenv("CAIRN_TEST_ADMIN"), "text/plain", strings.NewReader(command))
	must(s, err)
	defer response.Body.Close()
	if reply, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		s.Fatalf("%.300s: %s", command, reply)
	}
}

var mysqlTypes = strings.NewReplacer(`" TIMESTAMP WITH TIME ZONE`, "` TIMESTAMP(6)", `" TIMESTAMP`, "` DATETIME(6)",
	`" VARCHAR`, "` TEXT COLLATE utf8mb4_0900_bin", `"`, "`")

// createCopied makes a table of the file "rows" in a folder. That is CSV for MySQL, and else Parquet.
func (s *server) createCopied(name schema.Name, columns, dir string) {
	table := fmt.Sprintf("`%s`.`%s`", name.Schema, name.Table)
	switch engine {
	case "mysql":
		s.exec("CREATE DATABASE IF NOT EXISTS " + name.Schema)
		s.exec(fmt.Sprintf("CREATE TABLE %s (%s)", table, mysqlTypes.Replace(columns)))
		var targets, booleans []string
		for i, column := range regexp.MustCompile(`"([^"]+)" (BOOLEAN)?`).FindAllStringSubmatch(columns, -1) {
			if targets = append(targets, "`"+column[1]+"`"); column[2] != "" {
				booleans = append(booleans, fmt.Sprintf("%s = (@b%d = 'true')", targets[i], i))
				targets[i] = fmt.Sprint("@b", i)
			}
		}
		s.exec(strings.TrimSuffix(fmt.Sprintf(`LOAD DATA LOCAL INFILE '%s/rows' INTO TABLE %s CHARACTER SET utf8mb4
			FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' ESCAPED BY '' IGNORE 1 LINES (%s) SET %s`,
			dir, table, strings.Join(targets, ", "), strings.Join(booleans, ", ")), " SET "))
	case "clickhouse":
		s.exec("CREATE DATABASE IF NOT EXISTS " + name.Schema)
		s.exec(fmt.Sprintf("CREATE TABLE %s ENGINE = MergeTree ORDER BY () AS SELECT * FROM file('%s/rows', Parquet)", table, dir))
	case "databricks":
		s.exec("CREATE DATABASE IF NOT EXISTS " + name.Schema)
		s.exec(fmt.Sprintf("CREATE TABLE %s USING parquet LOCATION '%s'", table, dir))
	default:
		s.exec(fmt.Sprintf(`duckdb CREATE SCHEMA IF NOT EXISTS %s; CREATE TABLE %[1]s."%s" AS FROM read_parquet('%s/rows')`,
			name.Schema, name.Table, dir))
	}
}
