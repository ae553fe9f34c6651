//go:build linux

// Package limits gives the real binary an input past each limit in docs/limits.md.
package limits

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"cairn/test/harness"
)

// The bounds on a refusal. They leave room for a busy machine, and none for work without end.
const (
	mostCPU = 5 * time.Second
	mostMB  = 400
	// A table in memory is refused once it has reached its limit, at 16 bytes to a cell.
	mostMBForCells = 1200
)

var cases = []struct {
	// limit is the first cell of its row in the manual.
	limit string
	input input
	// want is in the refusal, and its figures are in that row.
	want string
}{
	{"A TOML file", check(gigabyte("roles.toml")), "roles.toml: is larger than the limit of 16 MB"},
	{"A TOML file", check(file("roles.toml", numbered("[people.p#]\n", 200_000))), "more than the limit of 30000 keys"},
	{"A TOML file", check(file("roles.toml", strings.Repeat("a.", 200_000)+"a = 1")), "nest deeper than the limit of 16"},
	{"A YAML file or manifest", check(gigabyte("models/more.yml")), "more.yml: is larger than the limit of 64 MB"},
	{"A YAML file or manifest", check(file("models/more.yml", "a: &a [*a]")), "nest deeper than the limit of 100"},
	{"A YAML file or manifest", check(file("models/semantic_manifest.json", strings.Repeat("[", 1<<20))), "nest deeper than the limit of 100"},
	{"Values that YAML aliases add", check(file("models/more.yml", "#"+strings.Repeat(" ", 8<<20)+"\na0: &a0 [x]\n"+numbered("a#: &a# [*a@, *a@]\n", 40))),
		"anchors add more than the limit of 100000 values, and 10 for each"},
	{"Text that `doc()` calls add", check(
		file("models/docs.md", "{% docs d %}"+strings.Repeat("x", 100_000)+"{% enddocs %}"),
		metrics(`{name: m, type_params: {measure: revenue}, description: "`+strings.Repeat("{{ doc('d') }}", 20_000)+`"}`)),
		"more than the limit of 64 MB"},

	{"A SQL expression", check(summing(strings.Repeat("1+", 100_000) + "1")), "longer than the limit of 100000 characters"},
	{"A SQL expression", check(summing(strings.Repeat("(", 10_000) + "1" + strings.Repeat(")", 10_000))), "nests deeper than the limit of 100"},
	{"A cycle of metrics", check(metrics("{name: a, type: derived, expr: b, input_metrics: [b]}, {name: b, type: derived, expr: a, input_metrics: [a]}")), "a -> b -> a"},
	{"One metric", check(metrics(m0 + numbered("{name: m#, type: derived, expr: m@, input_metrics: [m@]},", 60))), "more than 300 inputs or 50 levels"},
	{"One metric", check(metrics(m0 + numbered("{name: m#, type: ratio, numerator: m@, denominator: m@},", 60))), "more than the limit of 1000 metrics"},
	{"A window or an offset", check(metrics("{name: m, type: cumulative, input_metric: revenue, window: 999999999 days}")), "to 100000 and a grain"},
	{"Joins in one name", query(`{"metrics": ["revenue"], "group_by": ["d64", "d65"]}`, chainOfJoins(65)), "d65 cannot be reached from revenue within the limit of 64 joins"},

	{"A row of a table", check(gigabyte("data/sales.csv")), "a row longer than the limit of 2 MB"},
	{"A row of a table", check(file("data/sales.csv", strings.Repeat("a,", 500_000))), "more than the limit of 16384 columns"},
	{"Cells that a CSV file's rows lack", check(file("data/sales.csv", numbered("c#,", 1000)+"id\n"+strings.Repeat("1,1\n", 1_000_000))), "may not lack 100 times"},
	{"A workbook's expansion", check(workbook("", strings.Repeat(" ", 20<<20))), "200 times its size"},
	{cellsInMemory, check(gigabyte("products.json")), "is larger than the limit of 512 MB"},
	{cellsInMemory, check(workbook(strings.Repeat("x", 1<<20), strings.Repeat(`<row><c t="s"><v>0</v></c></row>`, 10_000))), "512 MB"},
	{cellsInMemory, check(workbook("", strings.Repeat(`<row><c r="XFD1"><v>1</v></c></row>`, 100_000))), "30 million cells"},
	{cellsInMemory, check(file("products.csv", numbered("c#,", 16_000)+"sku\n"+strings.Repeat(strings.Repeat("1,", 200)+"1\n", 10_000))), "30 million cells"},
	{cellsInMemory, check(file("products.json", numbered(`{"k#": 1}`, 16_000))), "30 million cells"},
	{cellsInMemory, check(parquet("SELECT 1 AS a, 1 AS b, 1 AS c, 1 AS d, 1 AS e, 1 AS f, 1 AS g, 1 AS h FROM range(4000000)")), "30 million cells"},
	{cellsInMemory, check(parquet("SELECT repeat('x', 100000) AS sku FROM range(6000)")), "512 MB of text"},
	{"A JSON product file", check(file("products.json", strings.Repeat("[", 1<<20))), "nested too deeply, past the limit of 16"},
	{"A JSON product file", check(file("products.json", "{"+numbered(`"k#": 1,`, 200_000))), "more than the limit of 16384 different keys"},
	{"One product", check(file("products.csv", numbered("spec:s#,", 2000)+"sku,name\n"+strings.Repeat("1,", 2000)+"A,a\n")), "more than the limit of 1000 fields"},
	{"One product", check(file("products.csv", "sku,name\n"+strings.Repeat("x", 1<<20)+",a\n")), "the SKU is longer than 128 characters"},

	{"One message", serve(strings.Repeat("[", 4<<20)), "over the limit of 1 MB"},
	{"One batch", serve("[" + strings.Repeat(ping+",", 5000) + ping + "]"), "to 50 messages"},
	{"One call's arguments", query(`{"metrics": ["` + strings.Repeat("x", 1<<20) + `"]}`), "over the limit of 256 KB"},
	{"One call's arguments", filtered(nested(`{"not":`, "}", 1000)), "nested more than 16 deep"},
	{"A metric request", query(`{"metrics": [` + numbered(`"m#",`, 10_000) + `"m"]}`), "the limit is 50"},
	{"A metric request", query(`{"metrics": ["revenue"], "group_by": [` + numbered(`"g#",`, 10_000) + `"g"]}`), "the limit is 20"},
	{"A metric request", query(`{"metrics": ["revenue"], "filters": {` + numbered(`"f#": 1,`, 10_000) + `"f": 1}}`), "the limit is 50"},
	{"A metric request", query(`{"metrics": ["` + strings.Repeat("a__", 50_000) + `"]}`), "longer than 2000 characters"},
	{"One filter", filtered("[" + numbered("#,", 30_000) + "0]"), "more than the limit of 1000"},
	{"One filter", filtered(nested(`{"not":`, "}", 12)), "nested more than 8 deep"},
	{"Periods made without a time spine", query(`{"metrics": [], "group_by": ["metric_time__day"], "filters": {"metric_time": {"gte": "1000-01-01", "lte": "9000-01-01"}}}`),
		"more than 500000 periods"},
	{"`run_sql`", call("run_sql", `{"sql": "SELECT `+strings.Repeat("1+", 40_000)+`1"}`), "sql is too long"},
	{"A caller's attributes", input{args: strings.Fields("call list_metrics --role lead" + numbered(" --attr region=R#", 600))}, "more than 500 combinations"},
	{"A search", call("search_products", `{"query": "`+strings.Repeat("x", 100_000)+`"}`), "at most 300 characters"},
	{"A search", call("search_products", `{"limit": 1000000}`), "at most 50"},
}

const (
	cellsInMemory = "A product file or workbook"
	m0            = "{name: m0, type_params: {measure: revenue}},"
	ping          = `{"jsonrpc": "2.0", "id": 1, "method": "ping"}`
)

var figure = regexp.MustCompile(`\b\d+\b`)

func TestEachLimitIsRefusedCheaply(t *testing.T) {
	binary := harness.Build(t)
	manual, err := os.ReadFile("../../docs/limits.md")
	harness.Must(t, err)
	for _, c := range cases {
		t.Run(c.limit, func(t *testing.T) {
			_, row, _ := strings.Cut(string(manual), "\n| "+c.limit+" |")
			row, _, _ = strings.Cut(strings.ReplaceAll(row, ",", ""), "\n")
			for _, number := range figure.FindAllString(c.want, -1) {
				if !strings.Contains(row, " "+number+" ") {
					t.Errorf("the manual does not give the figure %s", number)
				}
			}

			out, process := c.input.run(t, binary)
			if !strings.Contains(out, c.want) || process.Success() && c.input.args[0] != "serve" {
				t.Errorf("%v, and not %q:\n%.600s", process, c.want, out)
			}
			cpu := process.UserTime() + process.SystemTime()
			megabytes := process.SysUsage().(*syscall.Rusage).Maxrss >> 10
			t.Logf("%v, %d MB: %s", cpu.Round(time.Millisecond), megabytes, c.want)
			if cpu > mostCPU || megabytes > mostMBForCells || megabytes > mostMB && c.limit != cellsInMemory {
				t.Error("the refusal cost too much")
			}
		})
	}
}
