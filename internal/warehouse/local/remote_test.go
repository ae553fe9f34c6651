package local

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/tomlfile"
	"cairn/internal/warehouse"
)

// server stands for a remote source that a test can stall, break and overhear. The drivers' own tests use real ones.
type server struct {
	mu     sync.Mutex
	tables map[string]*serverTable
	// log lists what was asked of it, such as "orders(id amount)".
	log []string
	// midway, if set, happens after the first row of each table.
	midway func(ctx context.Context, table string) error
	// skew is added to each count of rows.
	skew int64
}

type serverTable struct {
	warehouse.SourceTable
	rows [][]driver.Value
}

// set makes a table from columns such as "id BIGINT; name VARCHAR". A type in lower case cannot be copied.
func (s *server) set(name, version, columns string, rows ...[]driver.Value) *serverTable {
	t := &serverTable{Name: schema.Name{Schema: "shop", Table: name}, Version: version, rows: rows}
	for column := range strings.SplitSeq(columns, "; ") {
		name, kind, _ := strings.Cut(column, " ")
		c := warehouse.SourceColumn{Name: name, SourceType: kind, Type: kind}
		if kind == strings.ToLower(kind) {
			c.Type = ""
		}
		t.Columns = append(t.Columns, c)
	}
	s.change(func() { s.tables[name] = t })
	return t
}

func (s *server) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// heard returns and forgets the log.
func (s *server) heard() (text string) {
	s.change(func() { text, s.log = strings.Join(s.log, " "), nil })
	return text
}

func (s *server) IsRemote() bool   { return true }
func (s *server) Identity() string { return "" }
func (s *server) Close() error     { return nil }

func (s *server) Begin(context.Context, []schema.Name, warehouse.Workspace) (warehouse.Reading, error) {
	r := &serverReading{server: s}
	s.change(func() {
		s.log, r.midway = append(s.log, "begin"), s.midway
		for _, t := range s.tables {
			r.tables = append(r.tables, t)
		}
	})
	slices.SortFunc(r.tables, func(a, b *serverTable) int { return strings.Compare(a.Name.Table, b.Name.Table) })
	return r, nil
}

type serverReading struct {
	*server
	tables []*serverTable
	midway func(context.Context, string) error
}

func (r *serverReading) Listing() (l warehouse.Listing) {
	for _, t := range r.tables {
		l.Tables = append(l.Tables, t.SourceTable)
	}
	return l
}

func (r *serverReading) table(name schema.Name) *serverTable {
	return r.tables[slices.IndexFunc(r.tables, func(t *serverTable) bool { return t.Name == name })]
}

// Describe knows the one function shout, which DuckDB lacks.
func (r *serverReading) Describe(_ context.Context, _ schema.Name, expr string) (warehouse.SourceColumn, error) {
	if !strings.HasPrefix(expr, "shout(") {
		return warehouse.SourceColumn{}, problem.Errorf("no such function")
	}
	return warehouse.SourceColumn{Expr: expr, Type: "VARCHAR"}, nil
}

func (r *serverReading) Read(ctx context.Context, name schema.Name, columns []warehouse.SourceColumn, to warehouse.Loader) error {
	t := r.table(name)
	var asked []string
	var places []int
	for _, c := range columns {
		stored := c.Name
		if asked = append(asked, cmp.Or(c.Expr, c.Name)); c.Expr != "" {
			stored = strings.TrimSuffix(strings.TrimPrefix(c.Expr, "shout("), ")")
		}
		places = append(places, slices.IndexFunc(t.Columns, func(c warehouse.SourceColumn) bool { return c.Name == stored }))
	}
	r.change(func() { r.log = append(r.log, fmt.Sprintf("%s(%s)", name.Table, strings.Join(asked, " "))) })
	for n, stored := range t.rows {
		row := make([]driver.Value, len(columns))
		for i, place := range places {
			if row[i] = stored[place]; columns[i].Expr != "" {
				row[i] = strings.ToUpper(fmt.Sprint(row[i]))
			}
		}
		if err := to.Append(row); err != nil {
			return err
		}
		if n == 0 && r.midway != nil {
			if err := r.midway(ctx, name.Table); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *serverReading) Totals(_ context.Context, name schema.Name, columns []warehouse.SourceColumn) (warehouse.Totals, error) {
	t := r.table(name)
	totals := warehouse.Totals{Rows: int64(len(t.rows)) + r.skew}
	for _, c := range columns {
		var sum int64
		for _, row := range t.rows {
			sum += row[slices.Index(t.Columns, c)].(int64)
		}
		totals.Sums = append(totals.Sums, fmt.Sprint(sum, ".00"))
	}
	return totals, nil
}

const (
	orderColumns = "note VARCHAR; region VARCHAR; city VARCHAR; amount BIGINT; shape geometry"
	copiedRoles  = `
tables = ["shop.orders"]
[row_filters.granted]
"shop.orders" = "region IN (SELECT region FROM shop.grants WHERE person = :region)"
[roles.analyst]
[roles.lead]
row_filter = "granted"
[roles.support]
mask = { "shop.orders" = ["city"], "shop.staff" = ["name"] }
`
	sumOfAmounts = "SELECT sum(amount) FROM shop.orders"
)

func order(region string, amount int64) []driver.Value {
	return []driver.Value{"private", region, "lyon", amount, nil}
}

func grantTo(person, region string) []driver.Value { return []driver.Value{person, region} }

// copied is a store on a server, with a clock that the test moves.
type copied struct {
	*testing.T
	*Store
	server *server
	dir    string
	rules  *access.Rules
	usage  *schema.Usage
	ahead  *atomic.Int64
}

func newCopied(t *testing.T) *copied {
	c := &copied{T: t, server: &server{tables: map[string]*serverTable{}}, dir: t.TempDir(), ahead: new(atomic.Int64)}
	c.server.set("orders", "1", orderColumns, order("north", 1), order("south", 10))
	c.server.set("grants", "", "person VARCHAR; region VARCHAR", grantTo("ana", "north"))
	c.server.set("staff", "1", "name VARCHAR", []driver.Value{"bo"})
	c.server.set("payroll", "1", "pay BIGINT", []driver.Value{int64(5)})
	path := filepath.Join(c.dir, "roles.toml")
	must(t, os.WriteFile(path, []byte(copiedRoles), 0o600))
	var err error
	c.rules, err = access.Load(path)
	must(t, err)
	c.model("amount", "shout(city)")
	return c.another()
}

// model says which expressions the model has on the orders.
func (c *copied) model(exprs ...string) {
	usage := schema.Usage{Tables: []schema.Name{{Table: "orders"}}}
	for _, expr := range exprs {
		usage.SQL = append(usage.SQL, schema.SQL{Table: usage.Tables[0], Text: expr, RowLevel: true})
	}
	c.usage = c.rules.Usage(usage, false)
}

// another stands for one more process on the same folders.
func (c *copied) another() *copied {
	next, settings := *c, shopConfig(c.dir)
	settings.Warehouse, settings.File = config.Warehouse{URL: "test://server"}, &tomlfile.File{}
	next.Store = New(c.server, settings, filepath.Join(c.dir, "state"), slog.New(slog.DiscardHandler))
	next.now = func() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }
	c.Cleanup(func() { next.Close() })
	return &next
}

func (c *copied) pass(d time.Duration) { c.ahead.Add(int64(d)) }

func (c *copied) ask(role, query string) (answer string, version warehouse.Version) {
	c.Helper()
	version, err := c.Current(c.Context(), c.usage)
	if err != nil {
		return show(nil, err), nil
	}
	scope, err := scopeOf(c.dir, version, role, "ana")
	must(c, err)
	db, err := version.Open(c.Context(), scope)
	if err != nil {
		return show(nil, err), version
	}
	defer db.Close()
	return show(db.Query(c.Context(), query, 0)), version
}

// expect checks a role's sum of the amounts, and a part of the note.
func (c *copied) expect(role, want, note string) warehouse.Version {
	c.Helper()
	got, version := c.ask(role, sumOfAmounts)
	if !strings.HasPrefix(got, want) || len(got) > len(want) && !strings.HasPrefix(want, "error") {
		c.Fatalf("%s got %s, want %s", role, got, want)
	}
	if version != nil && (!strings.Contains(version.Note(), note) || note == "" && version.Note() != "") {
		c.Errorf("the note is %q, want %q", version.Note(), note)
	}
	return version
}

// expectHeard waits for any work in the background, and checks what the server was asked.
func (c *copied) expectHeard(want string) {
	c.Helper()
	c.tasks.Wait()
	if got := c.server.heard(); got != want {
		c.Errorf("the server was asked %q, want %q", got, want)
	}
}

func TestACopyHoldsOnlyWhatIsInUse(t *testing.T) {
	c := newCopied(t)
	version := c.expect("analyst", "11", "")
	c.expectHeard("begin grants(person region) orders(region amount shout(city))")
	computed := version.Schema().Find(schema.ParseName("orders"))[0].Computed[0].Name
	query := "SELECT max(" + computed + ") FROM shop.orders"
	if got, _ := c.ask("lead", query); got != "LYON" {
		t.Errorf("got %s", got)
	}
	if got, _ := c.ask("support", query); !strings.Contains(got, "not found") {
		t.Errorf("a role whose cities are masked got %s", got)
	}

	// A model that reads less needs no new copy. One that reads more does.
	c.model("amount")
	c.expect("analyst", "11", "")
	c.expectHeard("")
	c.model("amount", "note", "whisper(city)")
	version = c.expect("analyst", "11", "")
	c.expectHeard("begin grants(person region) orders(note region amount)")
	if refused := version.Schema().Find(schema.ParseName("orders"))[0].Computed[0]; refused.Problem != "no such function" {
		t.Errorf("got %+v", refused)
	}
	c.model("amount", "shape")
	c.expect("analyst", "error: shop.orders.shape has the type geometry", "")
}

func TestACopyIsRenewedAheadAndOnlyWhileItIsUsed(t *testing.T) {
	c := newCopied(t)
	first := c.expect("analyst", "11", "")
	c.server.heard()
	c.pass(40 * time.Minute)
	c.expect("analyst", "11", "")
	c.expectHeard("")

	// Nothing has changed, so the copy and all that is cached of it stay.
	c.pass(10 * time.Minute)
	c.expect("analyst", "11", "")
	c.expectHeard("begin grants(person region)")
	if c.pass(30 * time.Minute); c.expect("analyst", "11", "").ID() != first.ID() || time.Until(c.CopiedAt()) < 49*time.Minute {
		t.Error("the copy was replaced, or not renewed")
	}

	c.server.set("orders", "2", orderColumns, order("north", 100))
	c.pass(20 * time.Minute)
	c.expect("analyst", "11", "")
	c.expectHeard("begin grants(person region) orders(region amount shout(city))")
	c.expect("analyst", "100", "")

	c.server.set("grants", "", "person VARCHAR; region VARCHAR", grantTo("ana", "south"))
	c.pass(48 * time.Hour)
	if c.IsReady(c.usage) {
		t.Error("working ahead would read the server")
	}
	c.expectHeard("")
	c.expect("analyst", "100", "")
	c.expectHeard("begin grants(person region)")
}

func TestTheLastCopyAnswersWhileASlowOneIsMade(t *testing.T) {
	c := newCopied(t)
	c.expect("analyst", "11", "")
	c.server.set("orders", "2", orderColumns, order("north", 100), order("south", 1000))
	resume := make(chan struct{})
	c.server.midway = func(_ context.Context, table string) error {
		if table == "orders" {
			<-resume
		}
		return nil
	}
	c.maxWait = 50 * time.Millisecond
	c.pass(2 * time.Hour)
	c.expect("analyst", "11", "copy made at")
	c.expect("lead", "1", "being made") // its rule table is read, and its file built, beside the copy
	close(resume)
	c.tasks.Wait()
	c.expect("analyst", "1100", "")
}

func TestAFailureLeavesTheLastCopyWhole(t *testing.T) {
	newOrders := [][]driver.Value{order("north", 100), order("south", 1000)}
	for says, harm := range map[string]func(*copied){
		"connection reset": func(c *copied) {
			c.server.midway = func(context.Context, string) error { return errors.New("connection reset") }
		},
		"disk is full": func(c *copied) {
			c.server.midway = func(context.Context, string) error { return syscall.ENOSPC }
		},
		"no longer has shop.orders": func(c *copied) { delete(c.server.tables, "orders") },
		"no longer has the column amount": func(c *copied) {
			c.server.set("orders", "2", strings.Replace(orderColumns, "amount", "total", 1), newOrders...)
		},
		"is now VARCHAR": func(c *copied) { c.server.set("orders", "2", strings.Replace(orderColumns, "BIGINT", "VARCHAR", 1)) },
		"not UTF-8":      func(c *copied) { c.server.set("orders", "2", orderColumns, order("\xff", 1)) },
		"disk_mb":        func(c *copied) { c.server.tables["orders"].Bytes = 1 << 40 },
	} {
		t.Run(says, func(t *testing.T) {
			c := newCopied(t)
			c.expect("analyst", "11", "")
			c.server.set("orders", "2", orderColumns, newOrders...)
			harm(c)
			if _, err := c.Refresh(t.Context(), c.usage, warehouse.RefreshOptions{}); !strings.Contains(fmt.Sprint(err), says) {
				t.Errorf("refresh gave %v", err)
			}
			c.pass(2 * time.Hour)
			c = c.another()
			c.expect("support", "11", "could not be copied")
			c.server.heard()
			c.expect("analyst", "11", "could not be copied")
			c.expectHeard("") // not at each call

			c.server.midway = nil
			c.server.set("orders", "3", orderColumns, newOrders...)
			c.pass(remoteRetry)
			c.expect("analyst", "1100", "")
		})
	}
}

func TestASourceThatIsTooLargeIsNotRead(t *testing.T) {
	c := newCopied(t)
	c.server.tables["payroll"].Bytes, c.server.tables["staff"].Bytes = 1<<40, 1<<40 // their rows are not in use
	c.expect("analyst", "11", "")
	c = newCopied(t)
	c.server.tables["orders"].Rows = 1 << 32
	if got, _ := c.ask("analyst", sumOfAmounts); !strings.Contains(got, "disk_mb") || !strings.Contains(got, "Trino") {
		t.Errorf("got %s", got)
	}
	c.expectHeard("begin")
}

func TestARemoteRuleTableIsAtMostAMinuteOld(t *testing.T) {
	c := newCopied(t)
	c.expect("lead", "1", "")
	c.server.heard()
	c.pass(time.Minute)
	c.expect("analyst", "11", "")
	c.expectHeard("")
	c.expect("lead", "1", "")
	c.expectHeard("begin grants(person region)")
	if files, _ := filepath.Glob(filepath.Join(c.folder.dir, "*", "*.duckdb")); len(files) != 4 {
		t.Errorf("want two snapshots and two role files, got %v", files)
	}

	c.server.set("grants", "", "person VARCHAR; region VARCHAR", grantTo("ana", "south"))
	c.pass(time.Minute)
	c.expect("lead", "10", "")
	c.expectHeard("begin grants(person region)")

	c.server.midway = func(context.Context, string) error { return errors.New("connection reset") }
	c.pass(time.Minute)
	c.expect("lead", "error: the role's row filter looks in shop.grants", "")
	c.expect("analyst", "11", "")
}

func TestARunningServerUsesARefreshedCopy(t *testing.T) {
	c := newCopied(t)
	c.expect("lead", "1", "")
	c.server.set("orders", "2", orderColumns, order("north", 100))
	command := c.another()
	reports, err := command.Refresh(t.Context(), c.usage, warehouse.RefreshOptions{Compare: true})
	if err != nil || len(reports) != 2 || reports[1].Rows != 1 || reports[1].Sums != 1 {
		t.Errorf("got %+v, %v", reports, err)
	}
	c.server.heard()
	c.expect("lead", "100", "")
	c.expectHeard("")

	_, err = command.Refresh(t.Context(), c.usage, warehouse.RefreshOptions{All: true})
	must(t, err)
	c.expectHeard("begin grants(person region) orders(region amount shout(city))")
	c.server.skew = 1
	if _, err = command.Refresh(t.Context(), c.usage, warehouse.RefreshOptions{Compare: true}); !strings.Contains(fmt.Sprint(err), "2 in the warehouse and 1") {
		t.Errorf("got %v", err)
	}
}

func TestCopiedValuesAreExact(t *testing.T) {
	berlin, _ := time.LoadLocation("Europe/Berlin")
	night := time.Date(2026, 6, 1, 0, 30, 0, 123456000, berlin)
	const unfit = "cannot be copied exactly"
	c := newCopied(t)
	for _, v := range []struct {
		kind   string
		values []driver.Value
		want   string
	}{
		{"DECIMAL(38, 2)", []driver.Value{"9007199254740993.01", []byte("-123456789012345678901234567890123456.5"), "-0.07", int64(3), nil},
			"9007199254740993.01|-123456789012345678901234567890123456.50|-0.07|3.00|NULL"},
		{"DECIMAL(4, 2)", []driver.Value{"12.300", "-.5", "1.5E1"}, "12.30|-0.50|15.00"},
		{"DECIMAL(4, 2)", []driver.Value{"123"}, unfit},
		{"DECIMAL(4, 2)", []driver.Value{"1.234"}, unfit},
		{"DECIMAL", []driver.Value{"1.5", "-20.12500", uint64(7), "1e-3"}, "1.500|-20.125|7.000|0.001"},
		{"DECIMAL", []driver.Value{"1" + strings.Repeat("0", 30), "0.0000000001"}, unfit},
		{"DECIMAL", []driver.Value{"NaN"}, unfit},
		{"UBIGINT", []driver.Value{uint64(1<<64 - 1)}, "18446744073709551615"},
		{"BIGINT", []driver.Value{uint64(1 << 63)}, unfit},
		{"TINYINT", []driver.Value{int64(200)}, unfit},
		{"HUGEINT", []driver.Value{"-170141183460469231731687303715884105727", int64(1)}, "-170141183460469231731687303715884105727|1"},
		{"DOUBLE", []driver.Value{float32(0.1), 1e300}, "0.1|1e+300"},
		{"BOOLEAN", []driver.Value{true, nil, false}, "true|NULL|false"},
		{"VARCHAR", []driver.Value{"a\x00\\'\"", []byte("é"), ""}, "a\x00\\'\"|é|"},
		{"DATE", []driver.Value{night, time.Date(1, 1, 2, 0, 0, 0, 0, time.UTC)}, "2026-06-01|0001-01-02"},
		{"TIME", []driver.Value{night}, "00:30:00.123456"},
		{"TIMESTAMP", []driver.Value{night}, "2026-06-01 00:30:00.123456"},
		{"TIMESTAMP_NS", []driver.Value{night.Add(789)}, "2026-06-01 00:30:00.123456789"},
		{"TIMESTAMPTZ", []driver.Value{night}, "2026-06-01 07:30:00.123456+09"},
	} {
		var rows [][]driver.Value
		for _, value := range v.values {
			rows = append(rows, []driver.Value{"north", "lyon", value})
		}
		c.server.set("orders", "", "region VARCHAR; city VARCHAR; amount "+v.kind, rows...)
		c.model("amount")
		_, err := c.Refresh(t.Context(), c.usage, warehouse.RefreshOptions{All: true})
		got, _ := c.ask("analyst", "SELECT string_agg(coalesce(CAST(amount AS VARCHAR), 'NULL'), '|' ORDER BY rowid) FROM shop.orders")
		if err != nil && (v.want != unfit || !strings.Contains(err.Error(), unfit)) || err == nil && got != v.want {
			t.Errorf("%s %v: got %q, %v", v.kind, v.values, got, err)
		}
	}
}

func TestTextThatIgnoresCaseDoesSoOnTheCopy(t *testing.T) {
	c := newCopied(t)
	orders := c.server.set("orders", "1", orderColumns, order("North", 1), order("nórth", 10), order("south", 100))
	orders.Columns[1].IgnoresCase, orders.Columns[1].IgnoresAccents = true, true
	c.expect("lead", "11", "")
	c.server.set("grants", "", "person VARCHAR; region VARCHAR", grantTo("ana", "NORTH"), grantTo("ana", "south"))
	c.pass(2 * time.Hour) // the orders are carried over
	if got, _ := c.ask("lead", "SELECT list(n ORDER BY n) FROM (SELECT sum(amount) AS n FROM shop.orders GROUP BY region)"); got != "11, 100" {
		t.Errorf("got %s", got)
	}
}

// Long and short text, NULLs and each width of number must keep their rows from one batch to the next.
func TestManyRowsKeepTheirValues(t *testing.T) {
	const count = 5*batchRows + 7
	rows := make([][]driver.Value, count)
	for i := range int64(count) {
		rows[i] = []driver.Value{i, strings.Repeat("é", int(i%10)), strings.Repeat("x", int(i%1500)), fmt.Sprint(-i, ".5"),
			fmt.Sprint(-i, "000000000000000000.25"), i%200 - 100, time.Unix((5000-i)*86400+60, 0).UTC()}
		if i%7 == 0 {
			rows[i][1+i%6] = nil
		}
	}
	c := newCopied(t)
	c.server.set("orders", "", "id BIGINT; region VARCHAR; city VARCHAR; a DECIMAL(9,1); b DECIMAL(30,2); c TINYINT; d DATE", rows...)
	c.model("id", "region", "city", "a", "b", "c", "d")
	var tests []string
	for i, test := range []string{
		"region = repeat('é', id % 10)", "city = repeat('x', id % 1500)", "(a = -id - 0.5 OR id = 0)",
		"(b = -id::DECIMAL(30, 2) * 1000000000000000000 - 0.25 OR id = 0)", "c = id % 200 - 100", "d = DATE '1970-01-01' + (5000 - id)::INTEGER",
	} {
		tests = append(tests, fmt.Sprintf("(%s) IS NOT DISTINCT FROM CASE WHEN id %% 7 > 0 OR id %% 6 <> %d THEN TRUE END", test, i))
	}
	if got, _ := c.ask("analyst", "SELECT count(DISTINCT id) FROM shop.orders WHERE "+strings.Join(tests, " AND ")); got != fmt.Sprint(count) {
		t.Errorf("%s of %d rows are right", got, count)
	}
}
