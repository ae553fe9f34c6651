package agent_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cairn/internal/access"
	"cairn/internal/agent"
	"cairn/internal/agent/agenttest"
	"cairn/internal/auth"
	"cairn/internal/auth/authtest"
	"cairn/internal/demo"
	"cairn/internal/problem"
	"cairn/internal/project"
)

const (
	countOrders = `query_metric {"metrics": ["orders"]}`
	listRegions = `query_metric {"metrics": [], "group_by": ["order__region"]}`
	key         = "sk-not-a-real-key"
)

var analyst = access.Principal{User: "test", Role: "analyst"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func shop(t *testing.T, settings string) *project.Project {
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	t.Setenv("CAIRN_TODAY", "2026-07-01")
	dir := t.TempDir()
	if err := demo.Write(t.Context(), dir, demo.Options{Orders: 300}); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(dir, "cairn.toml")
	if err := os.WriteFile(file, append([]byte(settings), must(os.ReadFile(file))...), 0o600); err != nil {
		t.Fatal(err)
	}
	p := must(project.Open(dir, project.Options{Log: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { p.Close() })
	return p
}

func provider(url string) agent.Provider {
	return agent.Provider{Model: "scripted", BaseURL: url, Key: key, Timeout: time.Minute}
}

func TestHowARunEnds(t *testing.T) {
	tools := agent.Direct(shop(t, "").Registry, analyst)
	for name, c := range map[string]struct {
		turns []string
		// heard is in the last message that the model read, and shown in what the person gets.
		heard, shown string
	}{
		"an answer":             {[]string{countOrders, "say It is 7."}, "an answer", `"rows":[[300]]`},
		"a decline":             {[]string{`cannot_answer {"reason": "No forecasts."}`}, "a decline", `"reason":"No forecasts."`},
		"a tool error":          {[]string{`query_metric {"metrics": ["ordrs"]}`, countOrders}, "orders", "[[300]]"},
		"an unknown tool":       {[]string{"sql {}", countOrders}, `there is no tool "sql"; use one of: ask_back`, "[[300]]"},
		"malformed arguments":   {[]string{"query_metric {metrics: [orders", countOrders}, "not one JSON object", "[[300]]"},
		"words alone":           {[]string{"say About 9,000.", countOrders}, "cannot see that text", "[[300]]"},
		"a lookup first":        {[]string{listRegions, countOrders}, `["APAC"]`, "[[300]]"},
		"a lookup alone":        {[]string{listRegions, "say done"}, `["APAC"]`, `["EMEA"]`},
		"what can I ask":        {[]string{"list_metrics ", "say Lots."}, "- orders:", "- net_revenue:"},
		"giving up after a try": {[]string{listRegions, "query_metric {}", "say It is 7."}, "cannot see that text", ""},
		"going round":           {[]string{listRegions}, `["APAC"]`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			server := agenttest.Serve(t, agenttest.Script{name: c.turns})
			run := must(agent.Ask(t.Context(), provider(server.URL), tools, name, 5))
			requests := server.Requests()
			last := requests[len(requests)-1]
			if heard := last.Messages[len(last.Messages)-1].Content; !strings.Contains(heard, c.heard) {
				t.Errorf("the model last read %s", heard)
			}
			if c.shown == "" && (run.Final != nil || len(requests) != 5) || c.shown != "" && (run.Final == nil || !strings.Contains(run.Final.Result, c.shown)) {
				t.Errorf("after %d steps the person got %v", len(requests), run.Final)
			}
			for i, m := range last.Messages {
				if m.Role == "tool" {
					if call := last.Messages[i-1].ToolCalls[0]; call.ID == "" || call.ID != m.ToolCallID || !strings.HasSuffix(call.Function.Arguments, "}") {
						t.Errorf("a strict provider would refuse %+v", call)
					}
				}
			}
			if last.Stream || last.Model != "scripted" || last.Authorization != "Bearer "+key {
				t.Errorf("sent %+v", last)
			}
		})
	}
}

func TestTheModelReadsTheSameOnEveryRoute(t *testing.T) {
	p := shop(t, "tool_prefix = \"shop_\"\n")
	support := access.Principal{User: "test", Role: "support"}
	token := must(auth.AddKey(p.Config.HTTP.APIKeys, must(p.Rules()), &auth.Key{Person: "test", Role: "support"}))
	remote := httptest.NewServer(p.Server(false).Handler(p.Config.HTTP, must(auth.New(p.Config, p.Rules, p.Log))))
	defer remote.Close()
	server := agenttest.Serve(t, agenttest.Script{"q": {
		"nothing {}", `shop_query_metric {"metrics": ["ordrs"]}`, "shop_" + listRegions, `shop_describe_metric {"metric": "refunds"}`, "shop_" + countOrders,
	}})
	var first []any
	for route, tools := range []agent.Tools{
		agent.Direct(p.Registry, support),
		must(agent.InMemory(t.Context(), p.Server(false).MCP(support))),
		must(agent.Remote(t.Context(), remote.URL+"/mcp", token)),
	} {
		run := must(agent.Ask(t.Context(), provider(server.URL), tools, "q", 8))
		tools.Close()
		requests := server.Requests()
		if system := requests[0].Messages[0].Content; len(requests) != 5 || !strings.Contains(system, "- refunds:") || strings.Contains(system, "- net_revenue:") {
			t.Errorf("route %d took %d steps, from the prompt %s", route, len(requests), system)
		}
		if first == nil {
			first = []any{requests, run}
		} else if !reflect.DeepEqual(first, []any{requests, run}) {
			t.Errorf("route %d differs from the direct one: %v", route, run.Steps)
		}
	}
	if _, err := agent.Remote(t.Context(), remote.URL+"/mcp", "wrong"); err == nil || !strings.Contains(err.Error(), "CAIRN_TOKEN") {
		t.Errorf("a wrong token gave %v", err)
	}
}

func TestProviderFailuresAreExplained(t *testing.T) {
	for want, c := range map[string]struct {
		status int
		body   string
		tries  int32
	}{
		"set OPENAI_API_KEY":     {401, `{"error": {"message": "Bad key ` + key + `"}}`, 1},
		"rate limit or quota":    {429, `{"error": {"message": "Slow down"}}`, 3},
		"check the model's name": {404, "no such page", 1},
		"out of memory":          {500, `{"error": "out of memory"}`, 3},
		"holds no message":       {200, `{"choices": []}`, 1},
		"OpenAI-compatible":      {200, "<html>", 1},
	} {
		var tries atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			tries.Add(1)
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Retry-After-Ms", "1")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		_, err := provider(server.URL).Reply(t.Context(), agent.Prompt{})
		server.Close()
		if !problem.Is(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key) || tries.Load() != c.tries {
			t.Errorf("want %q, got %v after %d tries", want, err, tries.Load())
		}
	}
}

func TestASilentProviderTimesOut(t *testing.T) {
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer server.Close()
	defer close(release)
	slow := provider(server.URL)
	slow.Timeout = 20 * time.Millisecond
	if _, err := slow.Reply(t.Context(), agent.Prompt{}); err == nil || !strings.Contains(err.Error(), "raise --timeout") {
		t.Errorf("got %v", err)
	}
}

func TestNoProviderIsRefused(t *testing.T) {
	if _, err := (agent.Provider{Model: "m"}).Reply(t.Context(), agent.Prompt{}); err == nil || !strings.Contains(err.Error(), "no model provider is set") {
		t.Errorf("got %v", err)
	}
}

func TestARecordingRepeatsOnlyWhatItSaw(t *testing.T) {
	tools := agent.Direct(shop(t, "").Registry, analyst)
	server := agenttest.Serve(t, agenttest.Script{"q": {listRegions, countOrders}})
	recording := agent.NewRecording("scripted", "2026-07-01")
	file := filepath.Join(t.TempDir(), "r.json")
	recording.Live = provider(server.URL)
	live := must(agent.Ask(t.Context(), recording, tools, "q", 8))
	if err := recording.Save(file); err != nil || strings.Contains(string(must(os.ReadFile(file))), key) {
		t.Fatalf("the file holds the key, or %v", err)
	}

	replay := must(agent.ReadRecording(file))
	if again := must(agent.Ask(t.Context(), replay, tools, "q", 8)); !reflect.DeepEqual(live, again) || len(server.Requests()) != 2 {
		t.Errorf("the replay gave %v", again)
	}
	if _, err := agent.Ask(t.Context(), replay, tools, "another", 8); err == nil || !strings.Contains(err.Error(), "the question is new") {
		t.Errorf("got %v", err)
	}
	t.Setenv("CAIRN_TODAY", "2026-07-02")
	_, err := agent.Ask(t.Context(), replay, tools, "q", 8)
	for _, want := range []string{"the metric list differ", "2026-07-01", "2026-07-02", "--model scripted"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in %v", want, err)
		}
	}
	replay.Live = provider(server.URL)
	must(agent.Ask(t.Context(), replay, tools, "q", 8))
	if replay.Added != 2 || len(replay.Replies) != 4 {
		t.Errorf("added %d replies", replay.Added)
	}

	for text, want := range map[string]string{`{"version": 3}`: "upgrade Cairn", "[]": "is not a recording"} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := agent.ReadRecording(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

// canned is a provider that always sends one reply. It returns its URL, and the body of the last request.
func canned(t *testing.T, reply string) (string, *atomic.Value) {
	var last atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		last.Store(string(must(io.ReadAll(r.Body))))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, reply)
	}))
	t.Cleanup(server.Close)
	return server.URL, &last
}

func TestAProvidersOwnFieldsGoBack(t *testing.T) {
	fields := []string{`"reasoning_details":[{"id":9007199254740993}]`, `"extra_content":{"google":{"thought_signature":"c2ln"}}`, `"a.b":"c"`}
	url, last := canned(t, `{"choices":[{"message":{"role":"assistant",`+fields[0]+`,"tool_calls":[{"id":"1","type":"function",`+
		fields[1]+`,"function":{"name":"t","arguments":"{}",`+fields[2]+`}}]}}]}`)
	recording, file := agent.NewRecording("m", ""), filepath.Join(t.TempDir(), "r.json")
	recording.Live = provider(url)
	must(recording.Reply(t.Context(), agent.Prompt{}))
	if err := recording.Save(file); err != nil {
		t.Fatal(err)
	}
	said := must(must(agent.ReadRecording(file)).Reply(t.Context(), agent.Prompt{})) // a recording keeps them too
	must(provider(url).Reply(t.Context(), agent.Prompt{Messages: []agent.Message{said}}))
	for _, field := range fields {
		if sent := last.Load().(string); !strings.Contains(sent, field) {
			t.Errorf("no %s in %s", field, sent)
		}
	}
}

func TestAPromptThatMayNotFitIsNamed(t *testing.T) {
	for _, c := range []struct {
		words, counted int
		warned         bool
	}{{500, 500, false}, {6000, 0, true}, {6000, 4096, true}, {6000, 6000, false}, {30_000, 8192, true}} {
		url, _ := canned(t, fmt.Sprintf(`{"choices":[{"message":{"content":"ok"}}],"usage":{"prompt_tokens":%d}}`, c.counted))
		p, warned := provider(url), false
		p.Warn = func(message string) { warned = strings.Contains(message, "OLLAMA_CONTEXT_LENGTH") }
		must(p.Reply(t.Context(), agent.Prompt{Messages: []agent.Message{{Role: "user", Text: strings.Repeat("word ", c.words)}}}))
		if warned != c.warned {
			t.Errorf("%+v: warned %v", c, warned)
		}
	}
}

func TestARemoteDeclineNeedsNoLogin(t *testing.T) {
	issuer := authtest.Start(t)
	p := shop(t, fmt.Sprintf("http = { url = %q, issuer = %q, anonymous_role = 'public' }\n", authtest.Audience, issuer.URL))
	remote := httptest.NewServer(must(p.Handler(false)))
	defer remote.Close()
	tools := must(agent.Remote(t.Context(), remote.URL+"/mcp", ""))
	defer tools.Close()
	if run := must(agent.Request(t.Context(), tools, "query_metric", `{"metrics":["orders"]}`)); !strings.Contains(run.Final.Result, "forbidden") {
		t.Error(run.Final)
	}
}
