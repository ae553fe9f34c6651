package servertest

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/url"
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

func buildCairn(t testing.TB) string {
	if binary := os.Getenv("CAIRN_BINARY"); binary != "" {
		return binary
	}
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

// runIn returns a function that runs the binary in a new folder, and gives its output.
func runIn(t *testing.T, binary string) func(args ...string) string {
	dir, state := t.TempDir(), t.TempDir()
	return func(args ...string) string {
		t.Helper()
		command := exec.Command(binary, args...)
		command.Dir, command.Env, command.Stderr = dir, append(os.Environ(), "CAIRN_STATE_DIR="+state), t.Output()
		output, err := command.Output()
		must(t, err)
		return string(output)
	}
}

func TestInitWritesAProjectForAURL(t *testing.T) {
	s := newServer(t)
	s.load(shopSQL)
	cairn := runIn(t, buildCairn(t))
	cairn("init", s.url)
	// 0.25 + 1.25 + ... + 299.25
	if got := cairn("query", "--role", "analyst", "--metrics", "total_amount", "--format", "csv"); got != "total_amount\n44925\n" {
		t.Errorf("got %q", got)
	}
}

func TestInitTakesTheWarehouseAndItsSecretFromDBT(t *testing.T) {
	s, files := tickets(newServer(t, "postgres"))
	address, err := url.Parse(s.url)
	must(t, err)
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "models"), 0o700))
	for name, text := range map[string]string{
		"dbt_project.yml": "name: shop\nprofile: shop\n", "models/shop.yml": files["model.yml"],
		"profiles.yml": fmt.Sprintf(`shop: {target: prod, outputs: {prod: {type: postgres, host: 127.0.0.1, port: %s, user: %s,
  dbname: %[2]s, schema: shop, password: "{{ env_var('SHOP_PASSWORD') }}"}}}`, address.Port(), address.User),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	t.Setenv("SHOP_PASSWORD", os.Getenv("PGPASSWORD"))
	t.Setenv("PGPASSWORD", "")
	cairn := runIn(t, buildCairn(t))
	cairn("init", dir)
	if got := cairn("query", "--role", "analyst", "--metrics", "urgent_fees", "--format", "csv"); got != "urgent_fees\n4320\n" {
		t.Errorf("got %q", got)
	}
}

// The join and the groups are what the server itself would give, whatever the letter case.
func TestACopyJoinsAndGroupsTextAsItsServerDoes(t *testing.T) {
	s := newServer(t, "mysql")
	s.exec("CREATE DATABASE shop")
	s.exec("CREATE TABLE shop.customers (id VARCHAR(9), tier VARCHAR(9))")
	s.exec("INSERT INTO shop.customers VALUES ('zoe', 'gold'), ('bo', 'GOLD')")
	s.exec("CREATE TABLE shop.tickets (id INT, customer VARCHAR(9), day DATE, region TEXT, priority TEXT, fee INT, weight INT)")
	s.exec("INSERT INTO shop.tickets (id, customer, fee) VALUES (1, 'Zoë', 1), (2, 'BO', 20), (3, 'zoe', 300)")
	model, err := os.ReadFile("testdata/tickets/model.yml")
	must(t, err)
	p := s.serve("", map[string]string{"roles.toml": "tables = ['shop.*']\n[roles.analyst]", "model.yml": string(model)})
	if got := rowsOf(t, p, analyst, feesByTier); !strings.EqualFold(got, `[["gold",321]]`) {
		t.Errorf("got %s", got)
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
		text, _, _ := strings.Cut(reply.Text, "Tables, for run_sql on ") // whose types and letter case are the engine's
		if engine == "mysql" {                                           // whose booleans are numbers
			text = strings.ReplaceAll(text, "0, 1", "false, true")
		}
		return text
	}
	delete(reply.Answer["provenance"].(map[string]any), "sql")
	notes, _ := reply.Answer["notes"].([]any)
	reply.Answer["notes"] = slices.DeleteFunc(notes, func(note any) bool { // one engine's SQL may be longer than another's
		return strings.HasPrefix(note.(string), "The SQL in provenance was cut for length")
	})
	if engine == "snowflake" { // whose names sort in another order
		delete(reply.Answer["provenance"].(map[string]any), "metric_time")
	}
	return reply.Answer
}

// same allows for the order in which an engine adds floats.
func same(a, b any) bool {
	switch a := a.(type) {
	case string: // Snowflake's names are in upper case
		b, ok := b.(string)
		return ok && (a == b || engine == "snowflake" && strings.EqualFold(a, b))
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
