package servertest

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cairn/internal/access"
	"cairn/internal/demo"
	"cairn/internal/project"
	"cairn/internal/tool"
)

var emea = access.Principal{Role: "regional_lead", Attributes: map[string][]string{"region": {"EMEA"}}}

// writeDemo writes the demo shop, with run_sql on.
func writeDemo(t testing.TB, orders int) string {
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	t.Setenv("CAIRN_TODAY", "2026-07-01")
	dir := t.TempDir()
	must(t, demo.Write(t.Context(), dir, demo.Options{Orders: orders}))
	settings := filepath.Join(dir, "cairn.toml")
	text, err := os.ReadFile(settings)
	must(t, err)
	must(t, os.WriteFile(settings, []byte(strings.Replace(string(text), "[metrics]\n", "[metrics]\nsql = true\n", 1)), 0o600))
	return dir
}

func openProject(t testing.TB, dir string) *project.Project {
	p, err := project.Open(dir, project.Options{Unlimited: true, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	must(t, err)
	t.Cleanup(func() { p.Close() })
	return p
}

// call takes "TOOL JSON", or the JSON of query_metric alone.
func call(t testing.TB, p *project.Project, who access.Principal, request string) tool.Result {
	name, arguments := "query_metric", request
	if !strings.HasPrefix(request, "{") {
		name, arguments, _ = strings.Cut(request, " ")
	}
	result, err := p.Registry.Call(t.Context(), tool.Call{Principal: who, Tool: name, Arguments: []byte(arguments)})
	must(t, err)
	return result
}

var demoCalls = []string{
	`list_metrics {}`,
	`describe_metric {"metric": "net_revenue"}`,
	`{"metrics": ["net_revenue", "refund_rate"], "group_by": ["order__region"], "filters": {"metric_time__fiscal_year": 2026}}`,
	`{"metrics": ["orders", "average_order_value"], "group_by": ["metric_time__month"], "filters": {"order__country": ["de", "FR"]}}`,
	`{"metrics": ["net_revenue__growth_yoy", "net_revenue__prior_period"], "group_by": ["metric_time__quarter"]}`,
	`{"metrics": ["orders__change_pop"], "group_by": ["metric_time__fiscal_quarter"]}`,
	`{"metrics": ["line_revenue__share"], "group_by": ["product__category"], "order_by": ["-line_revenue__share"], "limit": 3}`,
	`{"metrics": ["orders"], "group_by": ["order__region", "order__country"], "filters": {"orders": {"top": 2, "per": ["order__region"]}}}`,
	`{"metrics": ["orders"], "group_by": ["metric_time__day", "order__country"], "filters": {"metric_time": "last 30 days"}}`,
	`{"metrics": ["orders"], "group_by": ["metric_time__extract_dow"], "filters": {"order__channel": {"not": "web"}}}`,
	`{"metrics": ["orders"], "filters": {"product__category": {"any": {"contains": "tent"}}}}`,
	`{"metrics": ["orders"], "filters": {"order__country": "Atlantis"}}`,
	`{"metrics": ["orders"], "filters": {"order__region": "APAC"}}`,
	`{"metrics": [], "group_by": ["order__region", "order__channel"]}`,
	`{"metrics": [], "group_by": ["customer__region", "order__channel"]}`,
	`run_sql {"sql": "SELECT o.region, max(email) AS email, count(*) AS n FROM shop.orders o JOIN shop.customers USING (customer_id) GROUP BY 1 ORDER BY 1"}`,
}

func TestEveryRoleGetsTheSameRepliesAsOnDuckDB(t *testing.T) {
	newServer(t)
	embedded, moved := openProject(t, writeDemo(t, 3000)), writeDemo(t, 3000)
	Move(t, moved)
	served := openProject(t, moved)
	report, err := served.Check(t.Context())
	must(t, err)
	requests := demoCalls
	for _, metric := range report.Metrics {
		requests = append(requests, fmt.Sprintf(`{"metrics": [%q], "group_by": ["metric_time__month"]}`, metric))
	}
	for _, who := range []access.Principal{{Role: "analyst"}, {Role: "marketing"}, {Role: "support"}, {Role: "public"}, emea} {
		for _, request := range requests {
			if got, want := essence(call(t, served, who, request)), essence(call(t, embedded, who, request)); !same(got, want) {
				t.Errorf("%s: %s\n got %.1500v\nwant %.1500v", who.Role, request, fmt.Sprint(got), fmt.Sprint(want))
			}
		}
	}
}

func buildCairn(t *testing.T) string {
	binary := filepath.Join(t.TempDir(), "cairn")
	must(t, exec.Command("go", "build", "-o", binary, "cairn/cmd/cairn").Run())
	return binary
}

func TestTheDemosGoldenQuestionsPass(t *testing.T) {
	newServer(t)
	dir := writeDemo(t, 3000)
	Move(t, dir)
	command := exec.Command(buildCairn(t), "eval", "--project", dir, "--format", "json")
	command.Stderr = t.Output()
	output, err := command.Output()
	if correct := strings.Count(string(output), `"outcome":"correct"`); err != nil || correct < 40 || correct != strings.Count(string(output), `"outcome"`) {
		t.Errorf("%v, with %d correct: %s", err, correct, output)
	}
}

func TestInitWritesAProjectForPostgres(t *testing.T) {
	s, binary, dir := newShop(t, "postgres"), buildCairn(t), t.TempDir()
	cairn := func(args ...string) string {
		command := exec.Command(binary, args...)
		command.Dir, command.Env, command.Stderr = dir, append(os.Environ(), "CAIRN_STATE_DIR="+t.TempDir()), t.Output()
		output, err := command.Output()
		must(t, err)
		return string(output)
	}
	cairn("init", s.url)
	s.apply(cairn("grants"))
	// 0.25 + 1.25 + ... + 299.25
	if got := cairn("query", "--role", "analyst", "--metrics", "total_amount", "--format", "csv"); got != "total_amount\n44925\n" {
		t.Errorf("got %q", got)
	}
}

// essence is a reply without what may differ between engines: its SQL, and the engine's name.
func essence(result tool.Result) any {
	var reply struct {
		Text   string
		Answer map[string]any
	}
	if json.Unmarshal([]byte(result.Text), &reply) != nil {
		return result.Text
	}
	if reply.Answer == nil {
		return strings.Replace(reply.Text, "run_sql on "+engine, "run_sql on duckdb", 1)
	}
	delete(reply.Answer["provenance"].(map[string]any), "sql")
	return reply.Answer
}

// same allows for the order in which an engine adds floats.
func same(a, b any) bool {
	switch a := a.(type) {
	case float64:
		b, ok := b.(float64)
		return ok && math.Abs(a-b) <= 1e-12*max(1, math.Abs(a))
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, same)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, same)
	}
	return a == b
}
