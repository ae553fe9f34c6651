package local

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/duckdb"
	"cairn/internal/warehouse/files"
)

// Of the orders 0 to 2999, EMEA has those that divide by 3. Each order has two lines.
const shopSQL = `
CREATE SCHEMA shop;
CREATE TYPE area AS ENUM ('EMEA', 'APAC', 'it''s (AMER)');
CREATE TYPE route AS STRUCT(via area[], "ENUM('x')" INTEGER);
CREATE TABLE shop.orders AS SELECT i AS id, region, CAST({'via': [region], 'ENUM(''x'')': 1} AS route) AS route, MAP {region: 1} AS stops,
	CAST(i + 0.25 AS DECIMAL(12, 2)) AS amount, 'person' || i || '@example.com' AS email, 'card' || i AS card
	FROM (SELECT i, CAST(['EMEA', 'APAC', 'it''s (AMER)'][i % 3 + 1] AS area) AS region FROM range(3000) AS t(i));
CREATE TABLE shop.order_lines AS SELECT i AS id, i % 3000 AS order_id FROM range(6000) AS t(i);
CREATE VIEW shop.lines AS SELECT * FROM source.shop.order_lines;
CREATE TABLE shop.payroll AS SELECT 'secret' AS pay;`

const shopRoles = `
tables = ["shop.orders", "shop.lines"]
[row_filters.region]
"shop.orders" = "region = :region"
"shop.lines" = "order_id IN (SELECT id FROM shop.orders WHERE region = :region)"
[row_filters.card]
"shop.orders" = "CAST(card AS INTEGER) > 0"
[roles.analyst]
[roles.lead]
row_filter = "region"
deny = { "shop.orders" = ["card"] }
mask = { "shop.orders" = ["email"] }
[roles.broken]
row_filter = "card"
`

var inUse = schema.UseAll(schema.ParseName("shop.orders"), schema.ParseName("lines"))

type shop struct {
	testing.TB
	*Store
	dir string
}

func newShop(t testing.TB) *shop {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "roles.toml"), []byte(shopRoles), 0o600))
	s := openShop(t, dir)
	s.change(shopSQL)
	return s
}

func shopConfig(dir string) *config.Config {
	zone, _ := time.LoadLocation("Asia/Tokyo")
	return &config.Config{
		Dir: dir, Limits: config.DefaultLimits, Metrics: config.Metrics{TimeZone: zone.String(), Location: zone},
		Warehouse: config.Warehouse{Path: filepath.Join(dir, "source.duckdb")},
	}
}

func openShop(t testing.TB, dir string, settings ...func(*config.Config)) *shop {
	c := shopConfig(dir)
	for _, set := range settings {
		set(c)
	}
	w := New(sourceOf(c), c, filepath.Join(dir, "state"), slog.New(slog.DiscardHandler))
	t.Cleanup(func() { w.Close() })
	return &shop{t, w, dir}
}

func sourceOf(c *config.Config) warehouse.Source {
	if c.Warehouse.Files != "" {
		return files.New(c)
	}
	return duckdb.New(c)
}

// restart stands for a new process on the same folders.
func (s *shop) restart(settings ...func(*config.Config)) *shop {
	s.Close()
	return openShop(s.TB, s.dir, settings...)
}

func writer(path string) (*sql.DB, error) {
	db, err := Memory()
	if err == nil {
		db.SetMaxOpenConns(1)
		_, err = db.Exec(attach(path, "source", "READ_WRITE") + "USE source")
	}
	return db, err
}

func (s *shop) change(statements string) {
	db, err := writer(filepath.Join(s.dir, "source.duckdb"))
	must(s, err)
	defer db.Close()
	_, err = db.Exec(statements)
	must(s, err)
}

func (s *shop) source() warehouse.Version {
	s.Helper()
	source, err := s.Current(s.Context(), inUse)
	must(s, err)
	return source
}

func scopeOf(dir string, source warehouse.Version, role, region string) (*access.Scope, error) {
	rules, err := access.Load(filepath.Join(dir, "roles.toml"))
	if err != nil {
		return nil, err
	}
	grant, err := rules.Grant(access.Principal{Role: role, Attributes: map[string][]string{"region": {region}}})
	if err != nil {
		return nil, err
	}
	return grant.Scope(source.Schema())
}

func (s *shop) scope(role, region string) *access.Scope {
	s.Helper()
	scope, err := scopeOf(s.dir, s.source(), role, region)
	must(s, err)
	return scope
}

func (s *shop) open(role, region string) warehouse.DB {
	s.Helper()
	db, err := s.source().Open(s.Context(), s.scope(role, region))
	must(s, err)
	s.Cleanup(db.Close)
	return db
}

// expect is one whole request.
func (s *shop) expect(role, region, query, want string) {
	s.Helper()
	db := s.open(role, region)
	defer db.Close()
	if got := show(db.Query(s.Context(), query, 0)); got != want {
		s.Errorf("%s %s: %s\n got %s\nwant %s", role, region, query, got, want)
	}
}

func (s *shop) files(pattern string) []string {
	found, err := fs.Glob(os.DirFS(s.folder.dir), pattern)
	must(s, err)
	for i := range found {
		found[i] = filepath.Join(s.folder.dir, found[i])
	}
	return found
}

func show(rows *warehouse.Rows, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.Trim(fmt.Sprint(rows.Values), "[]")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// process is this test binary in one of the parts that TestMain plays. File locks bind only other processes.
type process struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Scanner
}

func (s *shop) spawn(part, argument string) *process {
	c := &process{Cmd: exec.Command(os.Args[0], s.dir, argument)}
	c.Env, c.Stderr = append(os.Environ(), "CAIRN_TEST_PART="+part), os.Stderr
	c.in, _ = c.StdinPipe()
	out, _ := c.StdoutPipe()
	c.out = bufio.NewScanner(out)
	must(s, c.Start())
	s.Cleanup(c.kill)
	return c
}

func (c *process) line() string { c.out.Scan(); return c.out.Text() }
func (c *process) kill()        { _ = c.Process.Kill(); _ = c.Wait() }

func TestMain(m *testing.M) {
	var err error
	switch os.Getenv("CAIRN_TEST_PART") {
	case "writer":
		err = playWriter(os.Args[1], os.Args[2])
	case "caller":
		err = playCaller(os.Args[1], os.Args[2])
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Println(err)
	}
}

// playWriter changes the source, and holds it until its input ends.
func playWriter(dir, statement string) error {
	db, err := writer(filepath.Join(dir, "source.duckdb"))
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(statement); err != nil {
		return err
	}
	fmt.Println("holding")
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// playCaller prints the snapshot's version, and the sum of a region's order numbers.
func playCaller(dir, region string) error {
	ctx := context.Background()
	c := shopConfig(dir)
	w := New(sourceOf(c), c, filepath.Join(dir, "state"), slog.New(slog.DiscardHandler))
	defer w.Close()
	fmt.Println("starting")
	source, err := w.Current(ctx, inUse)
	if err != nil {
		return err
	}
	scope, err := scopeOf(dir, source, "lead", region)
	if err != nil {
		return err
	}
	db, err := source.Open(ctx, scope)
	if err != nil {
		return err
	}
	defer db.Close()
	fmt.Println(source.ID(), show(db.Query(ctx, "SELECT sum(id) FROM shop.orders", 0)))
	return nil
}
