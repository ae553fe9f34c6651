package servertest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/postgres"
	"cairn/internal/warehouse/trino"
)

// Of the orders 0 to 299, EMEA has those that divide by 3. Only EMEA's codes are numbers.
const shopSQL = `
CREATE SCHEMA shop;
CREATE TABLE shop.orders AS SELECT i AS id, ['EMEA', 'APAC', 'O''Hare $$'][i % 3 + 1] AS region, CAST(i + 0.25 AS DECIMAL(12, 2)) AS amount,
	'person' || i || '@example.com' AS email, 'card' || i AS card FROM range(300) AS t(i);
CREATE TABLE shop.lines AS SELECT i % 300 AS order_id, if(i % 3 = 0, '7', 'hidden' || i) AS code FROM range(600) AS t(i);
CREATE TABLE shop.payroll AS SELECT 'secret' AS pay;`

const shopRoles = `
tables = ["shop.orders", "shop.lines"]
[row_filters.region]
"shop.orders" = "region = :region AND id != -1"
"shop.lines" = "order_id IN (SELECT id FROM shop.orders WHERE region = :region)"
[roles.public]
[roles.analyst]
[roles.lead]
row_filter = "region"
deny = { "shop.orders" = ["card"] }
mask = { "shop.orders" = ["email", "amount"] }
[people."emea@example.com"]
role = "lead"
region = "EMEA"
[people."ohare@example.com"]
role = "lead"
region = "O'Hare $$"
`

// shop is a project on the server, with its grants applied.
type shop struct {
	*server
	rules     *access.Rules
	warehouse warehouse.Store
	dir       string
	// settings are further lines of [warehouse].
	settings string
	log      strings.Builder
}

func newShop(t *testing.T, only ...string) *shop {
	s := &shop{server: newLiveServer(t, only...), dir: t.TempDir()}
	s.load(shopSQL)
	s.restart(shopRoles)
	s.apply(s.grants())
	return s
}

// restart stands for a new process, with these rules.
func (s *shop) restart(roles string) {
	settings := "name = 'shop'\n[metrics]\nmodels = '.'\ntime_zone = 'Asia/Tokyo'\n[warehouse]\n" + s.section() + s.settings
	must(s, os.WriteFile(filepath.Join(s.dir, config.FileName), []byte(settings), 0o600))
	must(s, os.WriteFile(filepath.Join(s.dir, access.FileName), []byte(roles), 0o600))
	c, err := config.Load(s.dir)
	must(s, err)
	s.rules, err = access.Load(filepath.Join(s.dir, access.FileName))
	must(s, err)
	connect := postgres.New
	if engine == "trino" {
		connect = trino.New
	}
	w := connect(c, slog.New(slog.NewTextHandler(&s.log, nil)))
	s.Cleanup(func() { w.Close() })
	s.warehouse = w
}

func (s *shop) source() warehouse.Version {
	s.Helper()
	source, err := s.warehouse.Current(s.Context(), s.rules.Usage(schema.Usage{}, true))
	must(s, err)
	return source
}

func (s *shop) scope(p access.Principal) *access.Scope {
	grant, err := s.rules.Grant(p)
	must(s, err)
	scope, err := grant.Scope(s.source().Schema())
	must(s, err)
	return scope
}

func (s *shop) grants() string {
	scopes := []*access.Scope{s.scope(access.Principal{Role: "analyst"})}
	for _, person := range s.rules.People {
		scopes = append(scopes, s.scope(person))
	}
	text, err := s.source().(warehouse.Granter).Grants(scopes)
	must(s, err)
	return text
}

func (s *shop) try(role, region string) (warehouse.DB, error) {
	return s.source().Open(s.Context(), s.scope(access.Principal{Role: role, Attributes: map[string][]string{"region": {region}}}))
}

func (s *shop) open(role, region string) warehouse.DB {
	s.Helper()
	db, err := s.try(role, region)
	must(s, err)
	return calls{db}
}

// calls makes each statement a call of its own, so that it sees what the test changed and holds no locks.
type calls struct{ warehouse.DB }

func (c calls) DataVersion(ctx context.Context) (string, error) {
	defer c.Close()
	return c.DB.DataVersion(ctx)
}

func (c calls) Query(ctx context.Context, sql string, limit int) (*warehouse.Rows, error) {
	defer c.Close()
	return c.DB.Query(ctx, sql, limit)
}

func (c calls) Guarded(ctx context.Context, sql string, limit int) (*warehouse.Rows, error) {
	defer c.Close()
	return c.DB.Guarded(ctx, sql, limit)
}

// login is the name of the identity behind a database.
func login(db warehouse.DB) string { return strings.Fields(db.ID())[0] }

func show(rows *warehouse.Rows, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.Trim(fmt.Sprint(rows.Values), "[]")
}
