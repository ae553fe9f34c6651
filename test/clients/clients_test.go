//go:build clients

// Package clients drives the real binary with the official MCP clients. Start it with ./run.
package clients

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"cairn/test/harness"
)

const products = `sku,name,category,price,currency,in_stock,protocols,spec:Weight (g)
A-1,Trail sensor,Sensors,19.90,EUR,true,Zigbee,40
B-2,Camp lamp,Lamps,,EUR,false,,
`

// calls reach every tool and every outcome.
var calls = []struct{ tool, arguments, want string }{
	{"list_metrics", `{}`, `- revenue`},
	{"describe_metric", `{"metric":"revenue"}`, `sale__region`},
	{"query_metric", harness.Revenue, `"rows":[["R2",30]]`},
	{"query_metric", `{"metrics":["revenue__growth_pop"],"group_by":["metric_time__month"],"filters":{"sale__region":["R2"]}}`, `"rows":[["2026-01-01",null]`},
	{"query_metric", `{"metrics":["revenue"],"filters":{"sale__region":"R3"}}`, `"reason":"forbidden`},
	{"query_metric", `{"metrics":["revenu"]}`, `did you mean revenue?`},
	{"ask_back", `{"question":"Which year?","options":["2025","2026"]}`, `"answered":false`},
	{"cannot_answer", `{"reason":"There are no costs."}`, `"answered":false`},
	{"run_sql", `{"sql":"SELECT count(*) FROM sales"}`, `"rows":[[10]]`},
	{"search_products", `{}`, `"total":2`},
	{"search_products", `{"query":"zzzzzz"}`, `"total":0`},
	{"get_product_spec", `{"sku":"B-2"}`, `"name":"Camp lamp"`},
	{"check_compatibility", `{"sku":"A-1","protocol":"zigbee"}`, `"supported":true`},
	{"prepare_quote_request", `{"items":[{"sku":"A-1","quantity":2}]}`, `https://shop.example.com/quote`},
}

func TestClients(t *testing.T) {
	binary := harness.Build(t)
	p := harness.Sales(t, binary, 10, "")
	p.Write("cairn.toml", `warehouse = { files = "data" }
metrics = { models = "models", sql = true }
catalog = { products = "products.csv", quote_url = "https://shop.example.com/quote" }
http = { anonymous_role = "public" }`)
	p.Write("roles.toml", harness.Roles+"[roles.public]")
	p.Write("products.csv", products)
	key := strings.TrimSpace(p.Run(binary, "key", "add", "ana", "--role", "lead", "--attr", "region=R2"))
	url := p.HTTP().URL
	run := func(t *testing.T, command ...string) string {
		t.Parallel()
		return p.For(t).Run(command[0], command[1:]...)
	}

	var requests []string
	for _, call := range calls {
		requests = append(requests, fmt.Sprintf(`{"name":%q,"arguments":%s}`, call.tool, call.arguments))
	}
	script := "[" + strings.Join(requests, ",") + "]"
	for transport, target := range map[string][]string{"stdio": {binary, "serve", "--role", "lead", "--attr", "region=R2"}, "http": {url, key}} {
		for _, client := range []string{"node client.ts sdk", "node client.ts legacy", "node client.ts auto", "python client.py"} {
			t.Run(transport+"/"+client, func(t *testing.T) {
				checkResults(t, run(t, append(append(strings.Fields(client), script), target...)...))
			})
		}
	}

	for transport, target := range map[string][]string{"stdio": {binary, "serve", "-e", "CAIRN_PROJECT=" + p.Dir, "-e", "CAIRN_STATE_DIR=" + p.State}, "http": {url}} {
		for _, era := range []string{"legacy", "modern"} {
			t.Run(transport+"/inspector "+era, func(t *testing.T) {
				t.Parallel()
				inspector := p.Command("mcp-inspector", append(append([]string{"--cli"}, target...), "--method", "tools/list", "--strict", "--protocol-era", era)...)
				inspector.Env = append(inspector.Env, "HOME="+t.TempDir())
				var complaints strings.Builder
				inspector.Stderr = &complaints
				out, err := inspector.Output()
				if err != nil || strings.Count(string(out), `"outputSchema"`) != 10 || complaints.Len() > 0 {
					t.Errorf("%v\n%s\n%.500s", err, &complaints, out)
				}
			})
		}
	}

	for revision, scenarios := range map[string][]string{
		"2026-07-28": {"server-stateless", "tools-list", "caching", "http-header-validation", "dns-rebinding-protection"},
		"2025-11-25": {"server-initialize", "ping", "tools-list", "dns-rebinding-protection"},
	} {
		for _, scenario := range scenarios {
			t.Run("conformance/"+revision+"/"+scenario, func(t *testing.T) {
				out := run(t, "conformance", "server", "--url", url, "--spec-version", revision, "--scenario", scenario,
					"--expected-failures", "expected-failures.yml", "--output-dir", filepath.Join(t.TempDir(), "results"))
				_, tally, ok := strings.Cut(out, "Passed: ")
				tally, _, _ = strings.Cut(tally, "\n")
				if !ok || strings.HasPrefix(tally, "0/") {
					t.Error(out)
				}
				t.Log(tally)
			})
		}
	}
}

// checkResults takes a client's line for each call.
func checkResults(t *testing.T, out string) {
	lines := strings.Split(strings.TrimSpace(out), "\n")
	if len(lines) != len(calls) {
		t.Fatal(out)
	}
	for i, call := range calls {
		var result struct {
			Content           []struct{ Text string }
			StructuredContent any
		}
		harness.Must(t, json.Unmarshal([]byte(lines[i]), &result))
		var fromText any
		_ = json.Unmarshal([]byte(result.Content[0].Text), &fromText) // an error has only words
		if !strings.Contains(result.Content[0].Text, call.want) || !reflect.DeepEqual(fromText, result.StructuredContent) {
			t.Errorf("%s %s: want %s, got %s", call.tool, call.arguments, call.want, lines[i])
		}
	}
}
