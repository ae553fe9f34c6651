package server

import (
	"bufio"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cairn/internal/access"
	"cairn/internal/audit"
	"cairn/internal/config"
	"cairn/internal/tool"
)

const modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":{"name":"host","version":"2"}}`

type saying struct {
	Say string `json:"say"`
}

type echo struct {
	Role string `json:"role"`
	Said string `json:"said"`
}

func (e echo) Summary() tool.Summary {
	return tool.Summary{Declined: e.Said == "secret" && e.Role == "public", Reason: "forbidden: not for the public"}
}

// fixture serves one tool, which repeats what it is told along with the caller's role, or waits to be cancelled.
type fixture struct {
	*Server
	waiting, cancelled chan struct{}

	mu      sync.Mutex
	entries []audit.Entry
}

func newFixture(t testing.TB, o Options) *fixture {
	f := &fixture{waiting: make(chan struct{}, 1), cancelled: make(chan struct{}, 1)}
	limits := config.DefaultLimits
	limits.CallsPerMinute = 0
	registry, err := tool.NewRegistry(tool.Options{
		Limits: limits, Log: slog.New(slog.DiscardHandler),
		Grant: func(p access.Principal) (*access.Grant, error) { return &access.Grant{Role: p.Role}, nil },
		Audit: func(e *audit.Entry) error {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.entries = append(f.entries[max(0, len(f.entries)-100):], *e)
			return nil
		},
	}, tool.New(tool.Spec{Name: "echo", Title: "Echo"}, func(ctx context.Context, grant *access.Grant, in saying) (echo, error) {
		if in.Say == "wait" {
			f.waiting <- struct{}{}
			<-ctx.Done()
			f.cancelled <- struct{}{}
		}
		return echo{grant.Role, in.Say}, ctx.Err()
	}))
	if err != nil {
		t.Fatal(err)
	}
	o.Name, o.Version = "test", "1"
	f.Server = New(o, registry)
	return f
}

func (f *fixture) last() audit.Entry {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.entries[len(f.entries)-1]
}

func callLine(id any, say string, params ...string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%#v,"method":"tools/call","params":{%s}}`, id,
		strings.Join(append(params, `"name":"echo","arguments":{"say":"`+say+`"}`), ","))
}

// converse sends lines and then the end of input at once, and returns what came back.
func (f *fixture) converse(t *testing.T, lines ...string) string {
	var out strings.Builder
	if err := f.ServeStdio(t.Context(), access.Principal{Role: "clerk"}, strings.NewReader(strings.Join(lines, "\n")), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func contains(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in\n%.2000s", want, got)
		}
	}
}

func TestTheSDKsClient(t *testing.T) {
	for _, older := range []bool{false, true} {
		f := newFixture(t, Options{OlderProtocol: older})
		serverIn, clientOut := io.Pipe()
		clientIn, serverOut := io.Pipe()
		go f.ServeStdio(t.Context(), access.Principal{Role: "clerk"}, serverIn, serverOut) //nolint:errcheck // the client would fail
		near, far := mcp.NewInMemoryTransports()
		if _, err := f.MCP(access.Principal{Role: "clerk"}).Connect(t.Context(), far, nil); err != nil {
			t.Fatal(err)
		}
		for _, transport := range []mcp.Transport{&mcp.IOTransport{Reader: clientIn, Writer: clientOut}, near} {
			session, err := mcp.NewClient(&mcp.Implementation{Name: "host", Version: "2"}, nil).Connect(t.Context(), transport, nil)
			if err != nil {
				t.Fatal(err)
			}
			if revision := session.InitializeResult().ProtocolVersion; (revision < modernRevision) != older {
				t.Errorf("revision %s, older %v", revision, older)
			}
			list, err := session.ListTools(t.Context(), nil)
			if err != nil || !list.Tools[0].Annotations.ReadOnlyHint || list.Tools[0].OutputSchema == nil || list.CacheScope != "private" {
				t.Fatal(list, err)
			}
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: saying{"hi"}})
			if err != nil || !reflect.DeepEqual(result.StructuredContent, map[string]any{"role": "clerk", "said": "hi"}) || f.last().Client != "host/2" {
				t.Error(result, err, f.last())
			}
			session.Close()
		}
	}
}

func TestStdioSurvivesWhatHostsSend(t *testing.T) {
	f := newFixture(t, Options{})
	out := f.converse(t,
		"\ufeff"+`{"jsonrpc":"2.0","id":1,"method":"server/discover","params":{`+modernMeta+`}}`+"\r",
		`{"jsonrpc":"2.0","id":2,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"a","version":"1"}}}`,
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`,
		"", "not JSON", "{}", "[]", strings.Repeat("[", 500_000), strings.Repeat("x", 3*maxMessageBytes),
		`{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"other"}}`,
		"["+callLine(4, "a")+","+callLine(5, "b")+"]",
		callLine("last", "bye"),
	)
	contains(t, out, `"supportedVersions"`, `"protocolVersion":"2025-06-18"`, `"code":-32700`, tooLargeMessage, wrongBatchSize,
		`"id":3,"error":{"code":-32602`, `[{"jsonrpc":"2.0","id":4,`, `"id":"last","result"`)
	if strings.Count(out, "\n") != 10 || len(f.entries) != 4 || strings.Contains(out, "logging") {
		t.Errorf("%d audit entries, and\n%s", len(f.entries), out)
	}
}

func TestStdioCancelsOneCallAndAnswersOthers(t *testing.T) {
	f := newFixture(t, Options{})
	out := f.converse(t, callLine(1, "wait"), callLine(2, "hi"), `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	if strings.Count(out, "\n") != 1 || !strings.Contains(out, `"id":2`) {
		t.Error(out)
	}
}

// The direct way is only a short cut: it must give what the SDK gives.
func FuzzDirectCallsMatchTheSDK(f *testing.F) {
	f.Add(callLine(1, `<\"é\u2028\n>`))
	f.Add(callLine("a", "x", modernMeta))
	f.Add(`{"jsonrpc":"2.0","id":-7,"method":"tools/call","params":{"name":"echo",` + modernMeta + `}}`)
	server := newFixture(f, Options{})
	f.Fuzz(func(t *testing.T, line string) {
		call := server.readDirect([]byte(line))
		if call == nil || strings.Contains(line, "wait") {
			return
		}
		request, err := jsonrpc.DecodeMessage([]byte(line))
		if err != nil {
			t.Fatal(err)
		}
		var direct, bySDK map[string]any
		if err := json.Unmarshal(server.answer(t.Context(), &caller{}, call), &direct); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(server.exchange(caller{}.in(t.Context()), request.(*jsonrpc.Request), nil), &bySDK); err != nil {
			t.Fatal(err)
		}
		// The SDK also refuses a malformed field that no tool reads.
		if bySDK["error"] == nil && !reflect.DeepEqual(direct, bySDK) {
			t.Errorf("direct %v\nby the SDK %v", direct, bySDK)
		}
	})
}

func BenchmarkCall(b *testing.B) {
	line := []byte(callLine(1, "hi", modernMeta) + "\n")
	for _, way := range []string{"direct", "sdk"} {
		b.Run(way, func(b *testing.B) {
			f := newFixture(b, Options{})
			serverIn, clientOut := io.Pipe()
			clientIn, serverOut := io.Pipe()
			defer clientOut.Close()
			if way == "direct" {
				go f.ServeStdio(b.Context(), access.Principal{}, serverIn, serverOut) //nolint:errcheck // the reads would fail
			} else {
				go f.MCP(access.Principal{}).Run(b.Context(), &mcp.IOTransport{Reader: serverIn, Writer: serverOut}) //nolint:errcheck // likewise
			}
			replies := bufio.NewReader(clientIn)
			for b.Loop() {
				if _, err := clientOut.Write(line); err != nil {
					b.Fatal(err)
				}
				if _, err := replies.ReadSlice('\n'); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestStdioEndsWithItsInputThoughAHostListens(t *testing.T) {
	registry, err := tool.NewRegistry(tool.Options{}, tool.New(tool.Spec{Name: chartTool},
		func(context.Context, *access.Grant, saying) (echo, error) { return echo{}, nil }))
	must(t, err)
	synctest.Test(t, func(t *testing.T) { // which fails if the server waits for ever
		f := &fixture{Server: New(Options{}, registry)}
		contains(t, f.converse(t, `{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{"notifications":`+
			`{"toolsListChanged":true,"resourcesListChanged":true,"resourceSubscriptions":["`+chartURI+`"]},`+modernMeta+`}}`),
			`"id":1,"result"`)
	})
}
