package table

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var database = sync.OnceValue(func() *sql.DB {
	db := must(sql.Open("duckdb", ":memory:?autoinstall_known_extensions=false"))
	must(db.Exec("SET GLOBAL TimeZone = 'UTC'"))
	return db
})

func write(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// loaded gives a file's table as "name TYPE, ..." and then its rows, or else the problem with it.
func loaded(t *testing.T, path string, reading config.Reading) string {
	conn := must(database().Conn(t.Context()))
	defer conn.Close()
	must(conn.ExecContext(t.Context(), "DROP TABLE IF EXISTS t"))
	if err := Load(t.Context(), conn, path, schema.Name{Schema: "main", Table: "t"}, Options{Reading: reading, TempDir: t.TempDir()}); problem.Is(err) {
		return strings.ReplaceAll(err.Error(), filepath.Dir(path)+"/", "")
	} else if err != nil {
		t.Fatalf("%q: %v", must(os.ReadFile(path)), err)
	}
	var columns, rows string
	if err := conn.QueryRowContext(t.Context(), `SELECT
		(SELECT string_agg(lower(column_name) || ' ' || column_type, ', ') FROM (DESCRIBE t)),
		(SELECT coalesce(string_agg(line, chr(10)), '') FROM (SELECT concat_ws('|', *COLUMNS(*)) AS line FROM (SELECT coalesce(CAST(COLUMNS(*) AS VARCHAR), 'NULL') FROM t)))`,
	).Scan(&columns, &rows); err != nil {
		t.Fatal(err)
	}
	return columns + "\n" + rows
}

const (
	header = "order_id,order_date,city,amount\n"
	rows   = "1,2026-01-31,Köln,1234.50\n2,2026-02-01,\"Paris, TX\",-20.00\n3,2026-02-02,Oslo,5.25\n"
	sales  = header + rows
)

func TestEverySavingGivesTheSameTable(t *testing.T) {
	const want = "order_id BIGINT, order_date DATE, city VARCHAR, amount DECIMAL(18,2)\n" +
		"1|2026-01-31|Köln|1234.50\n2|2026-02-01|Paris, TX|-20.00\n3|2026-02-02|Oslo|5.25"
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sales) }
	dates := func(a, b, c string) string { return swap("2026-01-31", a, "2026-02-01", b, "2026-02-02", c) }
	for name, content := range map[string]string{
		"clean":               sales,
		"windows":             swap("\n", "\r\n"),
		"old mac":             swap("\n", "\r"),
		"mixed line ends":     header + strings.ReplaceAll(rows, "\n", "\r\n"),
		"no last line end":    strings.TrimSpace(sales),
		"byte order mark":     "\ufeff" + sales,
		"utf-16":              must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sales)),
		"decomposed accents":  swap("ö", "o\u0308"),
		"tabs":                swap(", ", ", ", ",", "\t"),
		"bars":                swap(", ", ", ", ",", "|"),
		"european":            swap(", ", ", ", ",", ";", "1234.50", "1.234,50 €", "0.00", "0,00 €", "5.25", "5,25 €"),
		"spaced thousands":    swap(", ", ", ", ",", ";", "1234.50", "1\u00a0234,50", ".", ","),
		"accountant":          swap("1234.50", `"$1,234.50"`, "-20.00", "($20.00)"),
		"other minus signs":   swap("-20.00", "20.00-", "5.25", "５.２５"),
		"exponent":            swap("1234.50", "1.2345e3", "-20.00", "−2.0E+01"),
		"float noise":         swap("5.25", "5.250000000000001"),
		"ids with a point":    swap("\n1,", "\n1.0,", "\n2,", "\n2.0,"),
		"padding":             swap(", ", ", ", ",", " , "),
		"worded header":       "Order ID,Order Date , City,AMOUNT\n" + rows,
		"separator line":      "sep=;\n" + swap(", ", ", ", ",", ";"),
		"title":               "Sales report,,,\n,,,\n" + sales,
		"export details":      "Exported:,2026-02-03\n# Source: shop, online\n\n" + sales,
		"group names":         "Order,,Where,\n" + sales,
		"blank rows":          swap("\n2", "\n\n,,,\n  \n2") + "\n,,,\n",
		"trailing separators": swap("\n", ",\n"),
		"total and note":      sales + "Total,,,1219.75\n\nFigures are net,,,\n",
		"code fence":          "```csv\n" + sales + "```\n",
		"repeated header":     swap("\n3", "\n"+header+"3"),
		"day first":           dates("31/01/2026", "01/02/2026", "2/2/26"),
		"month first":         dates("1/31/2026", "2/1/2026", "2/2/2026"),
		"dots":                dates("31.01.2026", "01.02.2026", "02.02.26"),
		"month names":         dates("31 Jan 2026", `"February 1, 2026"`, "02-FEB-26"),
		"year first":          dates("2026/01/31", "2026/2/1", "20260202"),
		"serial dates":        dates("46053", "46054", "46055"),
	} {
		if got := loaded(t, write(t, "sales [1]?.CSV", content), config.Reading{}); got != want {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestColumnTypes(t *testing.T) {
	for _, c := range []struct{ name, cells, want string }{
		{"x", "007;12", "VARCHAR 007 12"},
		{"x", "+4930123456;+4930123457", "VARCHAR +4930123456 +4930123457"},
		{"x", "12345678901234567890;1", "VARCHAR 12345678901234567890 1"},
		{"x", "536365;536366;C536379", "VARCHAR 536365 536366 C536379"},
		{"x", "12E3;14E2", "VARCHAR 12E3 14E2"},
		{"sku", "90.750;1.2", "VARCHAR 90.750 1.2"},
		{"x", "NO;NO", "VARCHAR NO NO"},
		{"x", "NA;EMEA", "VARCHAR NA EMEA"},
		{"x", `12" pipe;"Best" tent`, `VARCHAR 12" pipe "Best" tent`},
		{"x", "TRUE;false;n/a", "BOOLEAN true false NULL"},
		{"x", "1;n/a;;NaN", "BIGINT 1 NULL NULL NULL"},
		{"x", "9007199254740993.01;1", "DECIMAL(18,2) 9007199254740993.01 1.00"},
		{"x", "0.123456789012345678901", "DECIMAL(38,21) 0.123456789012345678901"},
		{"x", "0.3333333333333333;1", "DOUBLE 0.3333333333333333 1.0"},
		{"x", "12.5%;0;100%", "DECIMAL(18,3) 0.125 0.000 1.000"},
		{"x", "1,800;4,20", "DECIMAL(18,3) 1.800 4.200"},
		{"x", "1,800;1,200,000", "BIGINT 1800 1200000"},
		{"x", "12,34,567.50;1'000.25;.5", "DECIMAL(18,2) 1234567.50 1000.25 0.50"},
		{"x", "EUR 5;7 EUR", "BIGINT 5 7"},
		{"x", "01.02.2026;01.03.2026", "DATE 2026-02-01 2026-03-01"},
		{"x", "13/01/26", "DATE 2026-01-13"},
		{"x", "1.2.10;1.3.11", "VARCHAR 1.2.10 1.3.11"},
		{"x", "2026-01-31T10:00:00.5;2026-02-01", "TIMESTAMP 2026-01-31 10:00:00.5 2026-02-01 00:00:00"},
		{"x", "1/31/2026 2:30 PM;1/31/2026 0:05", "TIMESTAMP 2026-01-31 14:30:00 2026-01-31 00:05:00"},
		{"x", "2026-01-31 23:30:00 -0500;2026-01-31T10:00:00Z", "TIMESTAMP WITH TIME ZONE 2026-02-01 04:30:00+00 2026-01-31 10:00:00+00"},
	} {
		content := "k;" + c.name + "\nk;" + strings.ReplaceAll(c.cells, ";", "\nk;") + "\n"
		content = strings.Replace(content, "k;", "key;", 1)
		got := strings.ReplaceAll(loaded(t, write(t, "t.csv", content), config.Reading{}), "\nk|", " ")
		if got != "key VARCHAR, "+c.name+" "+c.want {
			t.Errorf("%s: got %s, want %s", c.cells, got, c.want)
		}
	}
}

func TestRefusalsAndTheirSettings(t *testing.T) {
	for _, c := range []struct {
		content, refusal string
		setting          config.Reading
		then             string
	}{
		{"d,n\n01/02/2026,1\n", `t.csv:2: "01/02/2026" in d is ambiguous, and no other value settles it; for 2026-02-01 set date_order = "dmy" in cairn.toml (cairn init --date-order dmy), and for 2026-01-02`, config.Reading{DateOrder: "mdy"}, "2026-01-02|1"},
		{"d,n\n01/02/03,1\n", "date_order", config.Reading{DateOrder: "ymd"}, "2001-02-03|1"},
		{"a,n\nx,\"1,800\"\n", `t.csv:2: "1,800" in n is ambiguous, and no other value settles it; for 1800 set decimal_mark = "."`, config.Reading{DecimalMark: "."}, "x|1800"},
		{"a;n\nx;12.500\n", "--decimal-mark ,", config.Reading{DecimalMark: ","}, "x|12500"},
		{must(charmap.Windows1252.NewEncoder().String(sales)), `t.csv:2: is not utf-8 text; save the file as UTF-8, or find the encoding that it was saved in (docs/files.md lists them) and set encoding = "NAME" in cairn.toml (cairn init --encoding NAME)`, config.Reading{Encoding: "windows-1252"}, "Köln"},
		{must(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String("name,n\nx,1\n")), "utf-16le", config.Reading{Encoding: "utf-16le"}, "x|1"},
		{sales + "4,2026-02-03,Rome,about 5\n", `t.csv:5: "about 5" in amount is not a number`, config.Reading{TextColumns: []string{"Amount"}}, "about 5"},
		{content: sales + rows + rows + "4,,,TBD\n5,,,TBD\n", refusal: `t.csv:11: "TBD" in amount is not a number`},
		{content: sales + "4,2026-02-30,Rome,5\n", refusal: `t.csv:5: "2026-02-30" in order_date is not a date`},
		{content: sales + "4,2026-02-03,Rome,\"4,20\"\n", refusal: `t.csv:5: "4,20" in amount has another decimal mark than "1234.50" on line 2`},
		{content: "a,n\nx,$5\ny,€5\n", refusal: `t.csv:3: "€5" in n has another unit`},
		{content: "a,n\nx,5%\ny,5\n", refusal: `t.csv:3: "5" in n has another unit`},
		{content: "d,n\n13/01/2026,1\n01/13/2026,1\n", refusal: "t.csv:3: \"01/13/2026\" in d has another order"},
		{content: sales + "4,2026-02-03,Paris, TX,5\n", refusal: "t.csv:5: has 5 cells, but line 1 names 4 columns"},
		{content: header + "1,2026-01-01,\"two\nlines\",5\n2,2026-01-01,\"Rome,5\n" + rows, refusal: "t.csv:4: has a quote that is never closed"},
		{content: sales + "4,2026-02-03,Ro", refusal: "t.csv:5: ends in the middle of a row"},
		{sales + "EMEA Total,,,5\n" + rows + "Grand Total,,,10\n", `t.csv:5: "EMEA Total" looks like a total`, config.Reading{SkipRows: []string{"emea total"}}, "5.25\n1|2026-01-31"},
		{sales + "EMEA Total,,,5\n" + rows, "--keep-rows 'EMEA Total'", config.Reading{KeepRows: []string{"EMEA Total"}}, "EMEA Total|NULL|NULL|5.00"},
		{content: sales + ",,,1200.75\n", refusal: "t.csv:5: looks like a total with no label"},
		{content: rows, refusal: `t.csv:1: has the value "1" where a column's name should be`},
		{content: "\n", refusal: "t.csv: is empty"},
		{content: "a,b\n1,\"" + strings.Repeat("x", 3<<20), refusal: "t.csv:2: starts a row longer than the limit"},
	} {
		path := write(t, "t.csv", c.content)
		if got := loaded(t, path, config.Reading{}); !strings.Contains(got, c.refusal) {
			t.Errorf("got %.300s\nwant %s", got, c.refusal)
		}
		if got := loaded(t, path, c.setting); c.then != "" && (!strings.Contains(got, c.then) || strings.HasPrefix(got, "t.csv")) {
			t.Errorf("with %+v got %s\nwant %s", c.setting, got, c.then)
		}
	}
}

func TestSmallTables(t *testing.T) {
	for content, want := range map[string]string{
		"n;price\n1.800;4,20\n":                  "n BIGINT, price DECIMAL(18,2)\n1800|4.20",
		"a,weight\nx,12.500\n":                   "a VARCHAR, weight DECIMAL(18,3)\nx|12.500",
		",a,A,Margin %,2026\n0,x,y,1,2\n":        "column_1 BIGINT, a VARCHAR, a_2 VARCHAR, margin_percent BIGINT, column_2026 BIGINT\n0|x|y|1|2",
		"name\nAna\nBo\n":                        "name VARCHAR\nAna\nBo",
		"a,b\n":                                  "a VARCHAR, b VARCHAR\n",
		"a,b,c\nx,y\nz,w,1\n":                    "a VARCHAR, b VARCHAR, c BIGINT\nx|y|NULL\nz|w|1",
		"a,tags\nx,p|q|r\ny,p|q|r\n":             "a VARCHAR, tags VARCHAR\nx|p|q|r\ny|p|q|r",
		"firm,n\nTotal,5\nShell,6\n":             "firm VARCHAR, n BIGINT\nTotal|5\nShell|6",
		"firm,m,n\nTotal Gym,,5\nShell,,6\n":     "firm VARCHAR, m VARCHAR, n BIGINT\nTotal Gym|NULL|5\nShell|NULL|6",
		"name\nAna\n\nBo\n\n":                    "name VARCHAR\nAna\nBo",
		"a,b\nx,1\n\ny,\n":                       "a VARCHAR, b BIGINT\nx|1\ny|NULL",
		"sex,y,n\nF,7,5\nTotal,7,5\nTotal,8,6\n": "sex VARCHAR, y BIGINT, n BIGINT\nF|7|5\nTotal|7|5\nTotal|8|6",
	} {
		if got := loaded(t, write(t, "t.csv", content), config.Reading{}); got != want {
			t.Errorf("%q:\n%s", content, got)
		}
	}
}

func TestEveryRowCounts(t *testing.T) {
	var content strings.Builder
	content.WriteString("note,quantity,day\n")
	for i := range 30_000 {
		fmt.Fprintf(&content, "\"é \"\"%d\"\"\r\nmore\",2,01/02/2026\r\n", i)
	}
	got := loaded(t, write(t, "t.csv", content.String()+"last,1.6,01/13/2026\r\n"), config.Reading{})
	if !strings.HasSuffix(got, "é \"29999\"\nmore|2.0|2026-01-02\nlast|1.6|2026-01-13") || strings.Count(got, "|2.0|") != 30_000 {
		t.Error(got[max(0, len(got)-200):])
	}
	if got := loaded(t, write(t, "t.csv", content.String()+"last,two,01/13/2026\r\n"), config.Reading{}); !strings.HasPrefix(got, `t.csv:60002: "two"`) {
		t.Errorf("%.200s", got)
	}
}

func TestACleanFileIsNotCopied(t *testing.T) {
	conn := must(database().Conn(t.Context()))
	defer conn.Close()
	clean := header + strings.Repeat("1,2026-01-31,\"a b c d é f g h\",1.50\n2,2026-01-31,a b c d e f g h i j k l m n o p,2\n", 30_000)
	for name, content := range map[string]string{
		"as it is":    clean,
		"blank lines": strings.ReplaceAll(clean, "\n1", "\n\n1") + "\n\n",
		"windows":     "\ufeff" + strings.ReplaceAll(clean+"\n", "\n", "\r\n"),
	} {
		// A copy could not be written to this folder.
		if err := Load(t.Context(), conn, write(t, "t.csv", content), schema.Name{Table: "clean"}, Options{TempDir: filepath.Join(t.TempDir(), "absent")}); err != nil {
			t.Fatal(name, err)
		}
		var sum float64
		must(0, conn.QueryRowContext(t.Context(), "SELECT CAST(sum(amount) AS DOUBLE) FROM clean").Scan(&sum))
		if sum != 30_000*3.5 {
			t.Error(name, sum)
		}
		must(conn.ExecContext(t.Context(), "DROP TABLE clean"))
	}
}

func TestParquet(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.parquet")
	must(database().Exec(`COPY (SELECT DATE '2026-01-31' AS "Order Date", 1.250 AS price, ['a', 'b'] AS tags) TO ` + sqlgen.DuckDB.Literal(path)))
	conn := must(database().Conn(t.Context()))
	defer conn.Close()
	from, columns, err := FromParquet(t.Context(), conn, path)
	if got := fmt.Sprint(columns); err != nil || got != "[{order_date DATE} {price DECIMAL(4,3)} {tags VARCHAR[]}]" {
		t.Error(got, err)
	}
	var row string
	err = conn.QueryRowContext(t.Context(), "SELECT CAST(file AS VARCHAR) FROM "+from).Scan(&row)
	if err != nil || row != "{'order_date': 2026-01-31, 'price': 1.250, 'tags': [a, b]}" {
		t.Error(row, err)
	}
	sheet := must(Read(t.Context(), path, Options{Reading: config.Reading{DecimalMark: ","}}))
	if got := fmt.Sprint(sheet.Header, sheet.Rows, must(sheet.Numbers(1))); got != "[Order Date price tags] [{1 [2026-01-31 1.250 a|b]}] [1.250]" {
		t.Error(got)
	}
	if _, _, err := FromParquet(t.Context(), conn, write(t, "t.parquet", sales)); !problem.Is(err) || !strings.Contains(err.Error(), "is not a whole Parquet file") {
		t.Error(err)
	}
}

func TestSheet(t *testing.T) {
	sheet := must(Read(t.Context(), write(t, "p.csv", "Prices\n SKU ;Price;In stock\n007;4,20 €;Yes\n\n90.750;1.800;0\nx;;\n"), Options{}))
	stock := must(sheet.Booleans(2))
	got := fmt.Sprint(sheet.Header, sheet.HeaderLine, sheet.Rows[1], must(sheet.Numbers(1)), *stock[0], *stock[1], stock[2])
	if got != "[SKU Price In stock] 2 {5 [90.750 1.800 0]} [4.20 1800 ] true false <nil>" {
		t.Error(got)
	}
	if _, err := sheet.Booleans(1); !strings.Contains(fmt.Sprint(err), `p.csv:3: "4,20 €" in Price is not true or false`) {
		t.Error(err)
	}
}

func TestJSON(t *testing.T) {
	const a, b = `{"sku": "A", "price": 1.250, "protocols": ["x", "y"]}`, `{"specs": {"Weight": 2}, "sku": "B", "price": null}`
	const table = "[sku price protocols specs.Weight] [{2 [A 1.250 x|y ]} {3 [B   2]}]"
	for content, want := range map[string]string{
		"[\n" + a + ",\n" + b + "]":                 table,
		"\ufeff\n" + a + "\r\n" + b + "\r\n":        table,
		"{\"products\": [\n" + a + ",\n" + b + "]}": table,
		"[\n" + a + ",\n":                           "p.json:2: unexpected EOF",
		"[1]":                                       "p.json:1: has a value where an object should be",
		`{"sku": "A", "sku": "B"}`:                  "has the key sku twice",
		`{"sku": "A", "parts": [{}]}`:               "list of lists or objects in parts",
		strings.Repeat(`{"a":`, 100):                "nested too deeply",
	} {
		sheet, err := Read(t.Context(), write(t, "p.json", content), Options{})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(sheet.Header, sheet.Rows)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s", content, got)
		}
	}
}

func TestSupported(t *testing.T) {
	for path, want := range map[string]bool{"a/b.CSV": true, "b.xlsx": true, "a/~$b.xlsx": false, "a/._b.csv": false, "b.xls": false} {
		if Supported(path) != want {
			t.Error(path)
		}
	}
}

// FuzzText checks that DuckDB, given a file as it is, reads what it reads from the tidied copy.
func FuzzText(f *testing.F) {
	for _, seed := range []string{sales, "a;b\n\"x\"\"\";1,5\r\n", "a\n\"\"\n2026-01-01 10:00:00Z\n", "a,b\n-0.0,1e-3\n(5),TRUE\n", "a,b\n#x,\\N\n", "a,b\n\n1,2\n\"\"\n", "a,b\r\n1,2\r\n\n"} {
		f.Add(seed)
	}
	random := rand.New(rand.NewPCG(1, 2))
	pieces := strings.Fields(`x é 1 -2 0.5 007 TRUE n/a # \ ' " "" "a,b" "q""" "1" 2026-01-31 2026-01-31T10:00:00.123456789 2026-01-31T23:00:00Z`)
	pieces = append(pieces, "", "", " ", "\t", "\x00", "\"a\nb\"", "\"a\rb\"")
	for range 100 {
		end := []string{"\n", "\r\n"}[random.IntN(2)]
		piece := func() string { return pieces[random.IntN(len(pieces))] }
		f.Add("a,b" + end + piece() + "," + piece() + end + piece() + "," + piece() + piece() + end[:len(end)*random.IntN(2)])
	}
	f.Fuzz(func(t *testing.T, content string) {
		direct := loaded(t, write(t, "t.csv", content), config.Reading{})
		if strings.Contains(direct, "changed while") {
			t.Fatal(direct)
		}
		if !strings.HasPrefix(direct, "t.csv") {
			wide := must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(strings.TrimPrefix(content, "\ufeff")))
			if tidied := loaded(t, write(t, "t.csv", wide), config.Reading{}); tidied != direct && !strings.HasPrefix(content, "\xff\xfe") && !strings.HasPrefix(content, "\xfe\xff") {
				t.Fatalf("%q\n%q", direct, tidied)
			}
		}
	})
}

func FuzzCell(f *testing.F) {
	for _, seed := range []string{"1.234,50 €", "($5)", "1e-3", "12%", "Jan 31, 2026 2:30 PM", "31/01/26", "46053.5"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for c := range convention(2) {
			if n, ok := parseNumber(text, c); ok {
				if again, ok := parseNumber(n.String(), point); !ok || again.negative != n.negative {
					t.Fatalf("%q became %q", text, n)
				}
			}
			if m, ok := parseDate(expandNumericDate(text), c); ok {
				if again, ok := parseDate(m.String(), c); !ok || again.String() != m.String() {
					t.Fatalf("%q became %q", text, m)
				}
			}
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(`[{"a": 1.5, "b": {"c": [true, null]}}, {"d": "x"}]`)
	f.Fuzz(func(t *testing.T, content string) { checkRead(t, write(t, "p.json", content)) })
}

func checkRead(t *testing.T, path string) {
	sheet, err := Read(t.Context(), path, Options{})
	if err != nil {
		if !problem.Is(err) {
			t.Fatal(err)
		}
		return
	}
	for _, row := range sheet.Rows {
		if len(row.Cells) != len(sheet.Header) {
			t.Fatal(sheet.Header, row)
		}
	}
}
