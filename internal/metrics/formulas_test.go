package metrics_test

import (
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"cairn/internal/project"
)

func formulaArchive(t testing.TB) *txtar.Archive {
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	t.Setenv("CAIRN_TODAY", "2026-07-15")
	archive, err := txtar.ParseFile("testdata/formulas.txtar")
	if err != nil {
		t.Fatal(err)
	}
	return archive
}

func defining(formulas map[string]string) string {
	text, _ := json.Marshal(map[string]any{"define": formulas, "metrics": []string{"x"}})
	return string(text)
}

// Revenue is 400, and there are 8 orders.
func TestLargeFormulas(t *testing.T) {
	sum := "revenue" + strings.Repeat(" + revenue - orders", 505) // 9,602 characters
	divided := func(times int) string {
		return strings.Repeat("revenue / (", times) + "orders" + strings.Repeat(")", times)
	}
	archive := formulaArchive(t)
	model := &archive.Files[slices.IndexFunc(archive.Files, func(f txtar.File) bool { return f.Name == "model.yml" })]
	model.Data = append(slices.Clip(model.Data), "metrics:\n"...)
	for name, expr := range map[string]string{"long_sum": sum, "divided_12": divided(12), "divided_30": divided(30)} {
		model.Data = fmt.Appendf(model.Data, "  - {name: %s, type: derived, expr: %q, input_metrics: [revenue, orders]}\n", name, expr)
	}
	p := openProject(t, archive)
	if problem := compare(run(t, p, `{"metrics": ["long_sum", "divided_12", "divided_30"]}`), []string{"198360 | 8 | 8", "note: cut for length"}); problem != "" {
		t.Error(problem)
	}
	// chained gives 20 names, of which each reads the one before.
	chained := func(first, form string) map[string]string {
		formulas := map[string]string{"n0": first}
		for i := 1; i < 19; i++ {
			formulas[fmt.Sprint("n", i)] = strings.ReplaceAll(form, "$", fmt.Sprint("n", i-1))
		}
		formulas["x"] = "n18"
		return formulas
	}
	var many []string
	for i := range 301 {
		many = append(many, fmt.Sprintf("sum(amount + %d)", i))
	}
	for name, c := range map[string]struct {
		formulas map[string]string
		want     string
	}{
		"a long sum":          {map[string]string{"x": sum}, "198360"},
		"12 divisions":        {map[string]string{"x": divided(12)}, "8"},
		"30 divisions":        {map[string]string{"x": divided(30)}, "8"},
		"30 in a row":         {map[string]string{"x": "revenue" + strings.Repeat(" / 1", 30)}, "400"},
		"a long or":           {map[string]string{"x": "orders where amount = 50" + strings.Repeat(" or amount = 20", 600)}, "3"},
		"a long case":         {map[string]string{"x": "sum(case" + strings.Repeat(" when amount = 50 then 1", 400) + " end)"}, "2"},
		"nested nullif":       {map[string]string{"x": strings.Repeat("nullif(", 40) + "orders" + strings.Repeat(", 0)", 40)}, "error: more than 50000 parts"},
		"nested between":      {map[string]string{"x": strings.Repeat("(1 * ", 25) + "orders" + strings.Repeat(" between 1 and 9)", 25)}, "error: more than 50000 parts"},
		"names that double":   {chained("orders", "$ + $"), "error: more than 50000 parts"},
		"names that deepen":   {chained("orders", strings.Repeat("abs(", 58)+"$"+strings.Repeat(")", 58)), "error: nest"},
		"totals that double":  {chained("orders", "total($) + ever($)"), "error: more than"},
		"wheres that double":  {chained("orders", "($ where amount > 1) + ($ where amount > 2)"), "error: "},
		"per in per":          {chained("orders", "sum(per($, order))"), "error: limit of 8"},
		"8 per in per":        {map[string]string{"x": strings.Repeat("sum(per(", 8) + "orders" + strings.Repeat(", order))", 8)}, "8"},
		"case of case":        {map[string]string{"x": strings.Repeat("case ", 40) + "orders" + strings.Repeat(" when 1 then 1 when 2 then 2 end", 40)}, "error: subject"},
		"divisions by name":   {chained("orders", strings.Repeat("revenue / (", 10)+"$"+strings.Repeat(")", 10)), "8"},
		"too many aggregates": {map[string]string{"x": strings.Join(many, " + ")}, "error: 300"},
		"too long":            {map[string]string{"x": sum + " + " + sum}, "error: 10000"},
	} {
		t.Run(name, func(t *testing.T) {
			want := []string{c.want}
			if !strings.HasPrefix(c.want, "error: ") {
				want = append(want, "note: Defined in this request")
			}
			if problem := compare(run(t, p, defining(c.formulas)), append(want, "lacks: under the id")); problem != "" {
				t.Errorf("%.1000s", problem)
			}
		})
	}
}

func formulaCalls(archive *txtar.Archive) (calls []string) {
	for line := range strings.Lines(string(archive.Comment)) {
		if strings.HasPrefix(line, `> {"define"`) {
			calls = append(calls, line[2:])
		}
	}
	return calls
}

var engineError = regexp.MustCompile(`under the id|\w Error: `)

// answersOrExplains fails when a mistake gets as far as the engine.
func answersOrExplains(t *testing.T, p *project.Project, arguments string) {
	if got := run(t, p, "query_metric "+arguments); engineError.MatchString(got.failure) && !engineError.MatchString(arguments) {
		t.Errorf("%s gave %s", arguments, got.failure)
	}
}

func FuzzDefine(f *testing.F) {
	archive := formulaArchive(f)
	p := openProject(f, archive)
	for _, call := range formulaCalls(archive)[:5] {
		f.Add(call)
	}
	f.Fuzz(func(t *testing.T, arguments string) { answersOrExplains(t, p, arguments) })
}

// Words are swapped for others of their sort, so that most requests still parse and many mean something odd.
func TestMutatedFormulas(t *testing.T) {
	archive := formulaArchive(t)
	p, calls := openProject(t, archive), formulaCalls(archive)
	functions := strings.Fields("sum avg min max count count_distinct median stddev abs round floor ever total rank pareto running any per " +
		"coalesce nullif ntile rolling percentile contains")
	operands := strings.Fields("revenue orders buyers refunds revenue__share orders__prior_period amount placed shipped__month region " +
		"channel customer order quantity product__category customer__segment metric_time metric_time__month 0 1 2 3 0.5 null true 'web' " +
		"'2026-01-05' (amount>1) max(placed) min(region) total(orders) rank(placed) any(quantity) per(orders,customer) (orders>1)")
	word, random := regexp.MustCompile(`'[^']*'|[\w.]+`), rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		answersOrExplains(t, p, word.ReplaceAllStringFunc(calls[random.IntN(len(calls))], func(old string) string {
			for _, sort := range [][]string{functions, operands} {
				if slices.Contains(sort, old) && random.IntN(5) == 0 {
					return sort[random.IntN(len(sort))]
				}
			}
			return old
		}))
	}
}
