package servertest

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/sqlsource"
)

// This file is the conformance suite for sources. Each engine has an entry in dialects.

// dialect is what the suite must know of an engine.
type dialect struct {
	source *sqlsource.Engine
	// secret is the variable that holds the login's secret.
	secret string
	// create takes a table's name and its columns.
	create string
	// values are of every type that can be copied, and uncopyable is a type that cannot.
	values     []value
	uncopyable string
	// computed holds expressions of the types that a test cannot store, and their text.
	computed map[string]string
	// blindText is a type of text that ignores case.
	blindText string
	// own is an expression in the engine's own dialect over a column "day" of 2026-01-05, which gives "Monday".
	own string
	// hasSnapshots and hasVersions say what the manual promises.
	hasSnapshots, hasVersions bool
}

// value is a type and a literal of the engine, and the copy type and the text that it must be copied as.
type value struct{ sourceType, literal, copyType, want string }

// awkward is text that each engine escapes in its own way.
const awkward = "it's \"C:\\new\" `%s` ? \\' é 🏔\n\t;-- /*"

type sourceTest struct {
	*server
	*dialect
	t *testing.T
}

func newSourceTest(t *testing.T) *sourceTest {
	s := newServer(t)
	return &sourceTest{s, dialects[engine], t}
}

func (s *sourceTest) tryBegin(ctx context.Context, tables ...string) (warehouse.Reading, error) {
	dir := s.TempDir()
	zone := "Asia/Tokyo"
	if engine == "mysql" { // which knows no zones until they are loaded
		zone = "UTC"
	}
	settings := fmt.Sprintf("name = 'shop'\n[metrics]\nmodels = '.'\ntime_zone = %q\n[warehouse]\n%s", zone, s.section())
	must(s, os.WriteFile(filepath.Join(dir, config.FileName), []byte(settings), 0o600))
	c, err := config.Load(dir)
	must(s, err)
	var inUse []schema.Name
	for _, table := range tables {
		inUse = append(inUse, schema.ParseName(table))
	}
	reading, err := sqlsource.New(s.source, c, sqlsource.Environment).Begin(ctx, inUse, nil)
	if err == nil {
		s.Cleanup(func() { reading.Close() })
	}
	return reading, err
}

// begin starts a reading, and returns the tables in use.
func (s *sourceTest) begin(tables ...string) (warehouse.Reading, []warehouse.SourceTable) {
	s.Helper()
	reading, err := s.tryBegin(s.Context(), tables...)
	must(s, err)
	var found []warehouse.SourceTable
	for _, name := range tables {
		listed := reading.Listing().Tables
		i := slices.IndexFunc(listed, func(t warehouse.SourceTable) bool { return t.Name.Matches(schema.ParseName(name)) })
		if i < 0 {
			s.Fatalf("%s is not among %v", name, listed)
		}
		found = append(found, listed[i])
	}
	return reading, found
}

// recorder is a loader that keeps each value's text.
type recorder struct {
	warehouse.Loader
	columns []warehouse.SourceColumn
	rows    [][]string
	// after is called after each row.
	after func() error
}

func (r *recorder) Append(row []driver.Value) error {
	texts := make([]string, len(row))
	for i, value := range row {
		texts[i] = textOf(value, r.columns[i].Type)
	}
	if r.rows = append(r.rows, texts); r.after != nil {
		return r.after()
	}
	return nil
}

// textOf spells a value, if it has a Go type that warehouse.Loader allows for the copy type.
func textOf(value driver.Value, copyType string) string {
	copyType, _, _ = strings.Cut(copyType, "(")
	text := sqlsource.Text(value)
	switch kind := fmt.Sprintf("%s %T", copyType, value); {
	case value == nil:
		return "NULL"
	case kind == "TIMESTAMPTZ time.Time":
		return value.(time.Time).UTC().Format(time.RFC3339Nano)
	case strings.HasSuffix(kind, "time.Time"):
		layouts := map[string]string{"DATE": time.DateOnly, "TIME": "15:04:05.999999999"}
		return value.(time.Time).Format(cmp.Or(layouts[copyType], "2006-01-02 15:04:05.999999999"))
	case copyType == "DECIMAL", copyType == "HUGEINT":
		return plainNumber(text)
	case kind == "BLOB []uint8":
		return fmt.Sprintf("%x", value)
	case kind == "BOOLEAN bool", kind == "DOUBLE float64", kind == "VARCHAR string", kind == "VARCHAR []uint8",
		strings.Contains(copyType, "INT") && strings.HasSuffix(kind, "int64"):
		return text
	}
	return fmt.Sprintf("%T for %s", value, copyType)
}

// plainNumber drops the zeros that end a fraction.
func plainNumber(text string) string {
	number, ok := new(big.Rat).SetString(text)
	if !ok {
		return text
	}
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}

func (s *sourceTest) read(reading warehouse.Reading, table schema.Name, columns ...warehouse.SourceColumn) [][]string {
	s.Helper()
	to := &recorder{columns: columns}
	must(s, reading.Read(s.Context(), table, columns, to))
	slices.SortFunc(to.rows, slices.Compare)
	return to.rows
}

func TestSourceCopiesEveryTypeExactly(t *testing.T) {
	s := newSourceTest(t)
	s.load("CREATE SCHEMA shop; CREATE TABLE shop.other AS SELECT 1 AS id")
	columns, literals, nulls := []string{"id INT"}, []string{"1"}, []string{"2"}
	for i, v := range s.values {
		columns, literals, nulls = append(columns, fmt.Sprintf("v%d %s", i, v.sourceType)), append(literals, v.literal), append(nulls, "NULL")
	}
	s.administer(s.create, "shop.every", strings.Join(columns, ", "))
	s.administer(s.create, "shop.nested", "id INT, nested "+s.uncopyable)
	for _, row := range [][]string{literals, nulls} {
		s.administer("INSERT INTO shop.every VALUES (%s)", strings.Join(row, ", "))
	}
	reading, tables := s.begin("shop.every", "shop.nested")
	every, nested := tables[0], tables[1]
	rows := s.read(reading, every.Name, every.Columns...)
	for i, v := range s.values {
		column := every.Columns[i+1]
		if got := []string{column.Type, rows[0][i+1], rows[1][i+1]}; !slices.Equal(got, []string{v.copyType, v.want, "NULL"}) {
			t.Errorf("%s %s: got %q, want %s %q", v.sourceType, v.literal, got, v.copyType, v.want)
		}
		// An expression's type is found in another way than a column's.
		computed, err := reading.(warehouse.Calculator).Describe(t.Context(), every.Name, fmt.Sprint("v", i))
		if err != nil || computed.Type == "" {
			t.Errorf("%s as an expression: %v, %v", v.sourceType, computed, err)
		} else if got := s.read(reading, every.Name, every.Columns[0], computed)[0][1]; got != v.want {
			t.Errorf("%s as an expression: got %q, want %q", v.sourceType, got, v.want)
		}
	}
	s.read(reading, nested.Name, nested.Columns[0])
	err := reading.Read(t.Context(), nested.Name, nested.Columns, &recorder{})
	if nested.Columns[1].Type != "" || !problem.Is(err) || !strings.Contains(strings.ToLower(err.Error()), "column nested of") {
		t.Errorf("%v gave %v", nested.Columns[1], err)
	}
}

func TestSourceReadsOddNamesAndAwkwardText(t *testing.T) {
	s := newSourceTest(t)
	s.load(`CREATE SCHEMA shop; CREATE TABLE shop."order" AS
		SELECT 1 AS "select", '` + strings.ReplaceAll(awkward, "'", "''") + `' AS "net amount", 'é' AS "größe"`)
	reading, tables := s.begin("shop.order")
	if got := s.read(reading, tables[0].Name, tables[0].Columns...); !slices.Equal(got[0], []string{"1", awkward, "é"}) {
		t.Errorf("got %q", got)
	}
	name := strings.NewReplacer("NAME", tables[0].Columns[1].Name)
	for expr, want := range map[string]string{
		"`NAME`":                   awkward,
		`concat('it''s ', "NAME")`: "it's " + awkward,
	} {
		column, err := reading.(warehouse.Calculator).Describe(t.Context(), tables[0].Name, name.Replace(expr))
		must(t, err)
		if got := s.read(reading, tables[0].Name, column)[0][0]; got != want {
			t.Errorf("%s gave %q", expr, got)
		}
	}
}

func TestSourceComputesInItsOwnDialect(t *testing.T) {
	s := newSourceTest(t)
	s.load("CREATE SCHEMA shop; CREATE TABLE shop.days AS SELECT DATE '2026-01-05' AS day, 1 AS one, 3 AS three, 0 AS zero")
	reading, tables := s.begin("shop.days")
	calculator, days := reading.(warehouse.Calculator), tables[0].Name
	cases := [][2]string{
		{"no_such_function(one)", "refuses"},
		{s.own, "Monday"},
		{"one / three -- a comment", "0.3333333333333333"},
		{"one / zero", "NULL"},
		{"CASE WHEN one = 1 THEN three END", "3"},
	}
	for expr, want := range s.computed {
		cases = append(cases, [2]string{expr, want})
	}
	for _, c := range cases {
		column, err := calculator.Describe(t.Context(), days, c[0])
		if problem.Is(err) && strings.Contains(err.Error(), c[1]) {
			continue
		}
		must(t, err)
		if got := s.read(reading, days, column)[0][0]; got != c[1] {
			t.Errorf("%s gave %s, want %s", c[0], got, c[1])
		}
	}
}

func TestSourceSaysWhichTextIgnoresCase(t *testing.T) {
	s := newSourceTest(t)
	if s.blindText == "" {
		t.Skip("this engine compares all text by its bytes")
	}
	s.load("CREATE SCHEMA shop; CREATE TABLE shop.exact AS SELECT 'a' AS code")
	if engine == "postgres" {
		s.administer("CREATE COLLATION shop.blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
	}
	s.administer(s.create, "shop.blind", "code "+s.blindText)
	reading, tables := s.begin("shop.exact", "shop.blind")
	for i, table := range tables {
		computed, err := reading.(warehouse.Calculator).Describe(t.Context(), table.Name, "coalesce(code, 'none')")
		must(t, err)
		for _, column := range []warehouse.SourceColumn{table.Columns[0], computed} {
			if column.IgnoresCase != (i == 1) || column.IgnoresAccents {
				t.Errorf("%s: %+v", table.Name, column)
			}
		}
	}
}

const manyRows = `CREATE SCHEMA shop; CREATE TABLE shop.many AS SELECT i AS id, 9000000000000000000 AS huge,
	CAST(i + 0.25 AS DECIMAL(12, 2)) AS amount, CAST(NULL AS BIGINT) AS unknown FROM range(30000) AS t(i)`

func TestSourceReadsEveryPageAndAddsUp(t *testing.T) {
	s := newSourceTest(t)
	s.load(manyRows)
	reading, tables := s.begin("shop.many")
	many := tables[0]
	ids := slices.Concat(s.read(reading, many.Name, many.Columns[0])...)
	if len(ids) != 30000 || len(slices.Compact(ids)) != 30000 || len(s.read(reading, many.Name)) != 30000 {
		t.Errorf("%d rows", len(ids))
	}
	totals, err := reading.(warehouse.Calculator).Totals(t.Context(), many.Name, many.Columns)
	must(t, err)
	for i, sum := range totals.Sums {
		totals.Sums[i] = plainNumber(sum)
	}
	// 29,999 × 30,000 / 2, then 30,000 × 9e18, then the first plus 30,000 quarters.
	if want := []string{"449985000", "270000000000000000000000", "449992500", ""}; totals.Rows != 30000 || !slices.Equal(totals.Sums, want) {
		t.Errorf("got %v", totals)
	}
}

func TestSourceStopsWhenItIsToldTo(t *testing.T) {
	s := newSourceTest(t)
	s.load(manyRows)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	full := errors.New("the disk is full")
	for want, after := range map[error]func() error{full: func() error { return full }, context.Canceled: func() error { cancel(); return nil }} {
		reading, tables := s.begin("shop.many")
		used := t.Context()
		if !errors.Is(want, full) {
			used = ctx
		}
		err := reading.Read(used, tables[0].Name, tables[0].Columns, &recorder{columns: tables[0].Columns, after: after})
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestSourceKeepsItsSnapshotAndItsVersionsFollowTheRows(t *testing.T) {
	s := newSourceTest(t)
	s.load("CREATE SCHEMA shop; CREATE TABLE shop.other AS SELECT 1 AS id")
	s.administer(s.create, "shop.ids", "id INT")
	s.administer("INSERT INTO shop.ids VALUES (1)")
	s.administer("CREATE VIEW shop.seen AS SELECT id FROM shop.ids")
	reading, before := s.begin("shop.ids", "shop.seen")
	s.administer("INSERT INTO shop.ids VALUES (2)")
	if rows := s.read(reading, before[0].Name, before[0].Columns...); s.hasSnapshots && len(rows) != 1 {
		t.Errorf("a reading saw a later row: %v", rows)
	}
	_, after := s.begin("shop.ids")
	if s.hasVersions == (before[0].Version == after[0].Version) || before[1].Version != "" {
		t.Errorf("the table had the versions %q and %q, and the view %q", before[0].Version, after[0].Version, before[1].Version)
	}
	// The server's own upkeep may count as a change, so a few tries are allowed.
	for try := 0; ; try++ {
		_, again := s.begin("shop.ids")
		if again[0].Version == after[0].Version {
			break
		} else if after = again; try == 3 {
			t.Fatal("the version changes though the rows do not")
		}
	}
}

func TestSourceVerifiesTheServerAndNeverShowsItsSecret(t *testing.T) {
	s := newSourceTest(t)
	right, address := os.Getenv(s.secret), s.url
	t.Setenv(s.secret, "wrong"+right)
	if _, err := s.tryBegin(t.Context()); !problem.Is(err) || strings.Contains(err.Error(), right) || !strings.Contains(err.Error(), "cairn.toml") {
		t.Errorf("a wrong secret gave %v", err)
	}
	t.Setenv(s.secret, right)
	s.url = strings.NewReplacer("sslrootcert=", "sslrootcert=&application_name=", "ca="+os.Getenv("CAIRN_TEST_CERTIFICATE"), "tls=on").Replace(s.url)
	if s.url == address {
		return // BigQuery's client trusts the system's authorities alone
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	if _, err := s.tryBegin(ctx); !problem.Is(err) || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("a server that nobody vouches for gave %v", err)
	}
}
