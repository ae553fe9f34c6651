package servertest

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"cairn/internal/access"
	"cairn/internal/project"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/postgres"
)

// rowsOf gives the rows of an answer as JSON, or else the whole reply.
func rowsOf(t *testing.T, p *project.Project, who access.Principal, request string) string {
	t.Helper()
	text := call(t, p, who, request).Text
	var reply struct {
		Answer struct {
			Rows jsontext.Value `json:"rows"`
		} `json:"answer"`
	}
	if json.Unmarshal([]byte(text), &reply) != nil || len(reply.Answer.Rows) < 3 {
		return text
	}
	return string(reply.Answer.Rows)
}

func expectRows(t *testing.T, p *project.Project, who access.Principal, request, want string) {
	t.Helper()
	if got := rowsOf(t, p, who, request); !strings.Contains(got, want) {
		t.Errorf("%s\n got %s\nwant %s", request, got, want)
	}
}

// tickets gives a server the tables of the project in testdata/tickets, and returns it with that project's files.
func tickets(s *server) (*server, map[string]string) {
	t, files := s.TB, map[string]string{}
	for _, name := range []string{"roles.toml", "model.yml", "tables.sql"} {
		text, err := os.ReadFile(filepath.Join("testdata", "tickets", name))
		must(t, err)
		files[name] = string(text)
	}
	psql(t, s.url, files["tables.sql"])
	return s, files
}

var lead = access.Principal{Role: "lead", Attributes: emea.Attributes}

func TestEnumsKeepTheirOrderAndRealsAndMoneyAddUp(t *testing.T) {
	s, files := tickets(newLiveServer(t, "postgres"))
	s.administer("INSERT INTO shop.tickets (id, weight) SELECT n, 100.25 FROM generate_series(10, 100009) AS n")
	p := s.serve("", files)
	s.administer("ALTER TABLE shop.tickets ADD COLUMN later INTEGER") // which the views lack
	p = openProject(t, p.Config.Dir)
	const fees = `{"metrics": ["fees"], "filters": {"ticket__priority": %s}}`
	for request, want := range map[string]string{
		`{"metrics": ["urgent_fees", "fees", "average_fee"]}`:     `[[4320,4321.5,1080.375]]`,
		`{"metrics": ["fees"], "group_by": ["ticket__priority"]}`: `[["low",1.5],["medium",20],["high",300],["dire",4000],`,
		`{"metrics": ["weight", "least_weight"]}`:                 `[[10025001,0.1]]`,
		fmt.Sprintf(fees, `{"gte": "Medium", "lt": "dire"}`):      `[[320]]`,
		fmt.Sprintf(fees, `{"contains": "IG"}`):                   `[[300]]`,
		fmt.Sprintf(fees, `{"not": "low"}`):                       `[[4320]]`,
	} {
		expectRows(t, p, analyst, request, want)
	}
	expectRows(t, p, lead, `{"metrics": ["urgent_fees"]}`, "[[320]]")
	for _, filter := range []string{`"LABEL"`, `{"gte": "LABEL"}`} {
		reply := func(label string) string {
			request := fmt.Sprintf(fees, strings.Replace(filter, "LABEL", label, 1))
			return strings.ReplaceAll(rowsOf(t, p, lead, request), label, "LABEL")
		}
		if hidden, unknown := reply("dire"), reply("dirt"); hidden != unknown || !strings.Contains(hidden, "use one of") {
			t.Errorf("another region's label gave %s, and no label gave %s", hidden, unknown)
		}
	}
}

const feesByTier = `{"metrics": ["fees"], "group_by": ["customer__tier"]}`

func TestAKeyThatStartsToRepeatIsRefusedAtOnce(t *testing.T) {
	s := newLiveServer(t)
	s.load(`CREATE SCHEMA shop; CREATE TABLE shop.ids AS SELECT i AS id FROM range(3) AS t(i);
		CREATE TABLE shop.tickets AS SELECT 1 AS id, 1 AS customer, 10 AS fee, DATE '2026-01-05' AS day,
			'EMEA' AS region, 'low' AS priority, 1 AS weight`)
	const view = "CREATE OR REPLACE VIEW shop.customers AS SELECT 1 AS id, 'gold' AS tier FROM shop.ids WHERE id < %d"
	s.administer(view, 1)
	model, err := os.ReadFile("testdata/tickets/model.yml")
	must(t, err)
	p := s.serve("", map[string]string{"roles.toml": "tables = ['shop.*']\n[roles.analyst]", "model.yml": string(model)})
	for rows, want := range []string{`[["gold",10]]`, "count rows twice", `[["gold",10]]`} {
		s.administer(view, 1+rows%2)
		expectRows(t, p, analyst, feesByTier, want)
	}
}

func TestOnlyAnIndexThatCoversEveryRowSparesTheKeyCheck(t *testing.T) {
	s, files := tickets(newLiveServer(t, "postgres"))
	p := s.serve("", files)
	for _, load := range []string{
		"CREATE TABLE shop.more () INHERITS (shop.customers); INSERT INTO shop.more VALUES (1, 'gold')",
		"DROP TABLE shop.more; ALTER TABLE shop.customers DROP CONSTRAINT customers_pkey;" +
			"INSERT INTO shop.customers VALUES (1, 'new')",
		"CREATE UNIQUE INDEX ON shop.customers (id) WHERE tier = 'gold'; CREATE UNIQUE INDEX ON shop.customers (id, tier)",
	} {
		s.administer("%s", load)
		expectRows(t, p, analyst, feesByTier, "count rows twice")
	}
	shop := newShop(t, "postgres")
	shop.administer("ALTER TABLE shop.orders ADD PRIMARY KEY (id)")
	db, err := shop.try("lead", "EMEA")
	must(t, err)
	defer db.Close()
	if found, err := db.(warehouse.Indexed).HasUniqueIndex(t.Context(), orders, "id"); !found {
		t.Errorf("a primary key proves nothing: %v", err)
	}
}

func TestOneCallSeesOneSnapshot(t *testing.T) {
	s := newShop(t, "postgres")
	db, err := s.try("analyst", "")
	must(t, err)
	defer db.Close()
	count := func(table string) string { return show(db.Query(t.Context(), "SELECT count(*) FROM "+table, 0)) }
	before, err := db.DataVersion(t.Context())
	must(t, err)
	s.exec("DELETE FROM shop.orders WHERE id < 100")
	if during, _ := db.DataVersion(t.Context()); count(db.Relation(orders)) != "300" || during != before {
		t.Errorf("a call saw a later commit, as %s", during)
	}
	// To an older snapshot, a table that was truncated and loaded again looks empty.
	s.administer("BEGIN; TRUNCATE shop.lines; INSERT INTO shop.lines VALUES (1, 'a'), (2, 'b'); COMMIT")
	got := count(db.Relation(lines))
	if after, _ := db.DataVersion(t.Context()); got != "2" || after == before {
		t.Errorf("a table that was loaded again has %s rows, as %s", got, after)
	}
}

func TestDatesDoNotLieOutsideDataThatHasThem(t *testing.T) {
	s, files := tickets(newLiveServer(t, "postgres"))
	p := s.serve("", files)
	const march = `{"metrics": ["fees"], "filters": {"metric_time": "2026-03"}}`
	if got := call(t, p, analyst, march).Text; !strings.Contains(got, "lie outside") {
		t.Errorf("before the load: %s", got)
	}
	s.administer("INSERT INTO shop.tickets (id, day, fee) VALUES (9, '2026-03-02', 7)")
	if got := call(t, p, analyst, march).Text; strings.Contains(got, "lie outside") || !strings.Contains(got, "[[7]]") {
		t.Errorf("after the load: %s", got)
	}
}

func TestATableSwappedByRenamingIsNotServedFromTheOldOne(t *testing.T) {
	for _, table := range []string{"orders", "lines"} {
		s := newShop(t, "postgres")
		db := s.open("lead", "EMEA")
		query := "SELECT count(*) FROM " + db.Relation(lines) // whose row filter reads orders
		if got := show(db.Query(t.Context(), query, 0)); got != "200" {
			t.Errorf("before the swap: %s", got)
		}
		s.administer(`CREATE TABLE shop.fresh (LIKE shop.%s);
			ALTER TABLE shop.%[1]s RENAME TO backup; ALTER TABLE shop.fresh RENAME TO %[1]s`, table)
		if got := show(db.Query(t.Context(), query, 0)); !strings.Contains(got, "cairn grants") {
			t.Errorf("after the swap of %s: %s", table, got)
		}
		s.expectRefusal(shopRoles, "EMEA", "reads shop.backup")
		s.apply(s.grants())
		if got := show(s.open("lead", "EMEA").Query(t.Context(), query, 0)); got != "0" {
			t.Errorf("with new grants: %s", got)
		}
	}
}

func TestATablesOwnRowSecurityIsNotBypassed(t *testing.T) {
	s := newShop(t, "postgres")
	count := func() string {
		db := s.open("analyst", "")
		return show(db.Query(t.Context(), "SELECT count(*) FROM "+db.Relation(orders), 0))
	}
	count()
	s.administer("ALTER TABLE shop.orders ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON shop.orders USING (id < 7)")
	if got := count(); !strings.Contains(got, "cairn grants") {
		t.Errorf("a login that was serving got %s", got)
	}
	s.expectRefusal(shopRoles, "EMEA", "bypass_row_security")
	if err := tryPsql(s.url, s.grants()); err == nil || !strings.Contains(err.Error(), "security of shop.orders") {
		t.Errorf("applying the grants gave %v", err)
	}

	s.administer("ALTER TABLE shop.orders FORCE ROW LEVEL SECURITY")
	s.apply(s.grants())
	if got := count(); got != "7" {
		t.Errorf("under the policy: %s", got)
	}

	s.administer("CREATE POLICY everything ON shop.orders TO CURRENT_USER USING (true)")
	s.expectRefusal(shopRoles, "EMEA", "bypass_row_security")
	s.settings = `bypass_row_security = ["shop.orders"]`
	s.restart(shopRoles)
	s.apply(s.grants())
	if got := count(); got != "300" {
		t.Errorf("when it is allowed: %s", got)
	}
}

// Hosted servers withhold the WAL functions, install definer functions, and may want passwords as they are.
func TestAHostedPostgres(t *testing.T) {
	s := newShop(t, "postgres")
	s.exec(`REVOKE EXECUTE ON FUNCTION pg_last_wal_replay_lsn, pg_last_wal_receive_lsn, pg_current_wal_lsn FROM PUBLIC;
		CREATE EXTENSION fuzzystrmatch; ALTER FUNCTION soundex SECURITY DEFINER`)
	t.Setenv(postgres.SecretVariable, strings.Repeat("another", 6))
	s.settings = "plain_passwords = true"
	s.restart(shopRoles)
	grants := s.grants()
	if strings.Contains(grants, "SCRAM") || strings.Contains(grants, "another") {
		t.Errorf("the grants hold a verifier, or the secret:\n%s", grants)
	}
	s.apply(grants)
	db := s.open("lead", "EMEA")
	if _, err := db.DataVersion(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestThroughPgBouncer(t *testing.T) {
	s, files := tickets(newLiveServer(t, "postgres"))
	s.serve("", files)
	address, err := url.Parse(s.url)
	must(t, err)
	// With the server's own verifiers, PgBouncer passes each SCRAM login on.
	logins := s.texts(`SELECT string_agg(format('"%s" "%s"', rolname, rolpassword), E'\n') FROM pg_authid WHERE rolcanlogin`)
	for _, mode := range []string{"session", "transaction"} {
		dir, port := publicDir(t), freePort(t)
		must(t, os.WriteFile(filepath.Join(dir, "logins"), []byte(logins[0][0]+"\n"), 0o644))
		settings := fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"+
			"listen_port = %d\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = logins\npool_mode = %s\n",
			address.Port(), port, mode)
		if os.Geteuid() == 0 {
			settings += "user = nobody\n"
		}
		must(t, os.WriteFile(filepath.Join(dir, "settings"), []byte(settings), 0o644))
		pooler := exec.Command("pgbouncer", "-q", "settings")
		pooler.Dir = dir
		must(t, pooler.Start())
		t.Cleanup(func() { _, _ = pooler.Process.Kill(), pooler.Wait() })
		s.url = fmt.Sprintf("postgres://%s@127.0.0.1:%d%s?sslmode=disable", address.User, port, address.Path)
		for try := 0; try < 100 && tryPsql(s.url, "SELECT") != nil; try++ {
			time.Sleep(50 * time.Millisecond)
		}
		p := s.serve("", files)
		for range 3 {
			expectRows(t, p, lead, feesByTier, `[["gold",301.5],["plain",20]]`)
		}
	}
}

// The file holds what the first release printed for this project, in a database called first_release.
func TestTheFirstReleasesGrantsStillServe(t *testing.T) {
	s, files := tickets(newLiveServer(t, "postgres"))
	s.url = s.rename("first_release")
	grants, err := os.ReadFile("testdata/tickets/first-release.sql")
	must(t, err)
	s.apply(string(grants))
	dir := s.write("", files)
	p := openProject(t, dir)
	if _, err := p.Check(t.Context()); err != nil {
		t.Error(err)
	}
	expectRows(t, p, lead, feesByTier, `[["gold",301.5],["plain",20]]`)
	expectRows(t, p, analyst, `{"metrics": ["fees", "weight"]}`, "[[4321.5,1]]")
	// Those views hold enums as text. The logins may name the type of region, but not that of priority.
	expectRows(t, p, analyst, `{"metrics": ["fees"], "group_by": ["ticket__region"]}`, `[["EMEA",321.5],["APAC",4000]]`)
	expectRows(t, p, analyst, `{"metrics": ["urgent_fees"]}`, "apply the output of cairn grants")
	s.apply(s.point(dir))
	expectRows(t, p, analyst, `{"metrics": ["urgent_fees"]}`, "[[4320]]")
}

// rename gives the test's database another name, and returns its new url.
func (s *server) rename(name string) string {
	address, err := url.Parse(s.url)
	must(s, err)
	psql(s, os.Getenv("CAIRN_TEST_URL"), fmt.Sprintf(`DROP DATABASE IF EXISTS %s;
		SELECT format('DROP ROLE %%I', rolname) FROM pg_roles WHERE rolname ~ '^cairn_'
			AND NOT EXISTS (SELECT FROM pg_shdepend WHERE refobjid = oid) \gexec
		ALTER DATABASE %s RENAME TO %[1]s`, name, address.Path[1:]))
	address.Path = name
	return address.String()
}

// publicDir is a folder that a server's own user can read.
func publicDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "cairn")
	must(t, err)
	must(t, os.Chmod(dir, 0o755))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func freePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// dbt rebuilds a table with these statements, and sends a hook as one query within a transaction of its own.
func TestTheManualsDBTHookKeepsTheGrantsAcrossARebuild(t *testing.T) {
	s, files := tickets(newLiveServer(t, "postgres"))
	p := s.serve("", files)
	const fees = `{"metrics": ["fees"]}`
	expectRows(t, p, lead, fees, "[[321.5]]")
	t.Setenv(postgres.SecretVariable, "")
	hook := s.point(p.Config.Dir)
	if strings.Contains(hook, "PASSWORD") || strings.Contains(hook, "endraw") {
		t.Errorf("this cannot be kept in a macro:\n%s", hook)
	}
	s.administer(`BEGIN; CREATE TABLE shop.tickets__dbt_tmp AS SELECT * FROM shop.tickets WHERE id > 1;
		ALTER TABLE shop.tickets RENAME TO tickets__dbt_backup; ALTER TABLE shop.tickets__dbt_tmp RENAME TO tickets; COMMIT;
		DROP TABLE IF EXISTS shop.tickets__dbt_backup CASCADE`)
	expectRows(t, p, lead, fees, "cairn grants")

	owner, err := pgconn.Connect(t.Context(), s.url)
	must(t, err)
	defer owner.Close(t.Context())
	for _, query := range []string{"BEGIN", hook, "COMMIT"} {
		must(t, owner.Exec(t.Context(), query).Close())
	}
	t.Setenv(postgres.SecretVariable, strings.Repeat("s3cret", 6))
	for _, served := range []*project.Project{p, openProject(t, p.Config.Dir)} { // the second must sign in again
		expectRows(t, served, lead, fees, "[[320]]")
	}
}
