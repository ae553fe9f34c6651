// Package access tests what roles can and cannot see, through the tools.
package access

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cairn"
	"cairn/internal/metrics"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse/local"
	"cairn/internal/warehouse/servertest"
	"cairn/test/harness"
)

var (
	//go:embed testdata/tables.sql
	tablesSQL string
	//go:embed testdata/model.yml
	model string
)

const settings = `[warehouse]
path = "shop.duckdb"
loaded_at = "loaded"
[privacy]
entity = "customer"
[limits]
calls_per_minute = 0
[metrics]
models = "models"
sql = true
`

const everyTable = `tables = ["main.customers", "main.orders", "main.lines", "main.refunds", "main.products", "main.spend"]` + "\n"

func TestMain(m *testing.M) {
	state, err := os.MkdirTemp("", "cairn-state")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(state)
	os.Setenv("CAIRN_STATE_DIR", state)
	os.Setenv("CAIRN_TODAY", "2026-03-10")
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

// shop is a project folder.
type shop struct {
	t       *testing.T
	dir     string
	project *cairn.Project
}

// newShop writes a project with the test model, these roles, and the rows that this SQL inserts.
func newShop(t *testing.T, roles, rows string) *shop {
	s := &shop{t: t, dir: t.TempDir()}
	s.write("cairn.toml", settings)
	s.write("roles.toml", roles)
	s.write("models/model.yml", model)
	s.change(tablesSQL + rows)
	return s
}

// onAnyEngine moves the shop to the database server under test, if there is one.
func (s *shop) onAnyEngine() *shop {
	servertest.Move(s.t, s.dir)
	return s
}

func (s *shop) write(name, text string) {
	path := filepath.Join(s.dir, name)
	harness.Must(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	harness.Must(s.t, os.WriteFile(path, []byte(text), 0o600))
}

// change runs SQL on the warehouse.
func (s *shop) change(sql string) {
	db, err := local.Memory()
	harness.Must(s.t, err)
	defer db.Close()
	_, err = db.Exec("ATTACH " + sqlgen.Standard.Literal(filepath.Join(s.dir, "shop.duckdb")) + " AS shop; USE shop; BEGIN;" + sql + "; COMMIT")
	harness.Must(s.t, err)
}

// principal reads "role" or "role attribute=value,value".
func principal(who string) cairn.Principal {
	role, attribute, _ := strings.Cut(who, " ")
	name, values, _ := strings.Cut(attribute, "=")
	return cairn.Principal{Role: role, Attributes: map[string][]string{name: strings.Split(values, ",")}}
}

// host calls tools for one principal.
type host func(tool, arguments string) reply

// as connects an in-memory client to the project's one running server.
func (s *shop) as(who string) host { return s.asPrincipal(principal(who)) }

func (s *shop) asPrincipal(who cairn.Principal) host {
	t := s.t
	if s.project == nil {
		var err error
		s.project, err = cairn.Open(s.dir)
		harness.Must(t, err)
		t.Cleanup(func() { s.project.Close() })
	}
	server, err := s.project.Server(who)
	harness.Must(t, err)
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	_, err = server.Connect(t.Context(), serverEnd, nil)
	harness.Must(t, err)
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), clientEnd, nil)
	harness.Must(t, err)
	t.Cleanup(func() { client.Close() })
	return func(tool, arguments string) reply {
		result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		harness.Must(t, err)
		return reply{result.Content[0].(*mcp.TextContent).Text, result.IsError}
	}
}

func (h host) query(arguments string) reply { return h("query_metric", arguments) }
func (h host) sql(sql string) reply         { return h("run_sql", encode(map[string]any{"sql": sql})) }

func encode(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// reply is every byte that a tool gave.
type reply struct {
	text    string
	isError bool
}

// answer is nil for an error, and for a tool that gives only text.
func (r reply) answer() *metrics.Answer {
	var decoded metrics.Reply
	decoder := json.NewDecoder(strings.NewReader(r.text))
	decoder.UseNumber()
	if r.isError || decoder.Decode(&decoded) != nil {
		return nil
	}
	return decoded.Answer
}

// String is the gist of a reply: its rows as "EMEA 10; APAC 20", its reason, or its text.
func (r reply) String() string {
	a := r.answer()
	switch {
	case r.isError:
		return "error: " + r.text
	case a == nil:
		return r.text
	case !a.Answered:
		return a.Reason
	}
	return gist(a.Rows)
}

func gist[T any](rows [][]T) string {
	var lines []string
	for _, row := range rows {
		lines = append(lines, strings.Trim(fmt.Sprint(row), "[]"))
	}
	return strings.ReplaceAll(strings.Join(lines, "; "), "<nil>", "null")
}

const forbidden = "forbidden: …"

// is compares a reply's gist. A want that ends in … is only its start.
func (r reply) is(want string) bool {
	start, open := strings.CutSuffix(want, "…")
	return r.String() == want || open && strings.HasPrefix(r.String(), start)
}

func is(t *testing.T, got reply, want string) {
	t.Helper()
	if !got.is(want) {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

// expect puts each query to a host.
func expect(t *testing.T, h host, cases map[string]string) {
	t.Helper()
	for arguments, want := range cases {
		t.Run(arguments, func(t *testing.T) { is(t, h.query(arguments), want) })
	}
}

// omits checks that no byte of a reply spells any of the secrets.
func omits(t *testing.T, got reply, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(got.text, secret) {
			t.Errorf("%q shows in %s", secret, got.text)
		}
	}
}

func shows(t *testing.T, got reply, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got.text, text) {
			t.Errorf("%q does not show in %s", text, got.text)
		}
	}
}
