// Package sources asks whole projects, on files and DuckDB databases as people keep them, for totals that are known.
package sources

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cairn/internal/access"
	"cairn/internal/project"
	"cairn/internal/sqlgen"
	"cairn/internal/tool"
	"cairn/internal/warehouse/local"
)

const (
	onFiles    = `files = "data"`
	onDatabase = `path = "db/shop.duckdb"`
	analyst    = "tables = ['main.orders']\n[roles.analyst]\n"
	header     = "id,day,region,amount\n"
	// refused is how total gives a call that is not answered.
	refused = "refused"
)

const model = `
models:
  - name: orders
    semantic_model: true
    agg_time_dimension: day
    columns:
      - {name: id, entity: {type: primary, name: order}}
      - {name: day, granularity: day, dimension: time}
      - {name: region, dimension: categorical}
    metrics:
      - {name: revenue, agg: sum, expr: amount}
`

// filtered is rules in which the role lead has a condition on the orders.
func filtered(condition string) string {
	return analyst + "[roles.lead]\nrow_filter = 'own'\n[row_filters.own]\n'main.orders' = \"" + condition + "\"\n"
}

type shop struct {
	*testing.T
	dir  string
	open *project.Project
	log  bytes.Buffer
}

func newShop(t *testing.T, warehouse, roles string) *shop {
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	s := &shop{T: t, dir: t.TempDir()}
	s.write("cairn.toml", "[warehouse]\n"+warehouse+"\n[metrics]\nmodels = 'models'\nsql = true\n[limits]\ncalls_per_minute = 0\n")
	s.write("roles.toml", roles)
	s.write("models/orders.yml", model)
	s.must(os.Mkdir(s.path("data"), 0o700))
	s.must(os.Mkdir(s.path("db"), 0o700))
	return s
}

func (s *shop) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shop) path(name string) string { return filepath.Join(s.dir, name) }

// write saves a file as one that was finished a while ago.
func (s *shop) write(name, text string) {
	s.Helper()
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.must(os.WriteFile(s.path(name), []byte(text), 0o600))
	earlier := time.Now().Add(-time.Minute)
	s.must(os.Chtimes(s.path(name), earlier, earlier))
}

// sql runs statements on the project's database. In them, $DIR is the project's folder.
func (s *shop) sql(statements string) {
	s.Helper()
	db, err := local.Memory()
	s.must(err)
	defer db.Close()
	_, err = db.Exec("ATTACH " + sqlgen.DuckDB.Literal(s.path("db/shop.duckdb")) + "; USE shop;" +
		strings.ReplaceAll(statements, "$DIR", s.dir))
	s.must(err)
}

func (s *shop) project() *project.Project {
	if s.open == nil {
		p, err := project.Open(s.dir, project.Options{Log: slog.New(slog.NewTextHandler(io.MultiWriter(s.Output(), &s.log), nil))})
		s.must(err)
		s.Cleanup(func() { p.Close() })
		s.open = p
	}
	return s.open
}

// call calls a tool as the analyst or, with values for the attribute a, as the lead.
func (s *shop) call(name, arguments string, values ...string) tool.Result {
	s.Helper()
	who := access.Principal{Role: "analyst"}
	if values != nil {
		who = access.Principal{Role: "lead", Attributes: map[string][]string{"a": values}}
	}
	result, err := s.project().Registry.Call(s.Context(), tool.Call{Principal: who, Tool: name, Arguments: []byte(arguments)})
	s.must(err)
	return result
}

// rows returns a request's rows as JSON, and its notes.
func (s *shop) rows(request string, values ...string) (rows, notes string) {
	s.Helper()
	result := s.call("query_metric", request, values...)
	if result.IsError {
		s.Log(result.Text)
		return refused, result.Text
	}
	var reply struct {
		Answer struct {
			Rows  jsontext.Value `json:"rows"`
			Notes []string       `json:"notes"`
		} `json:"answer"`
	}
	s.must(json.Unmarshal([]byte(result.Text), &reply))
	return string(reply.Answer.Rows), strings.Join(reply.Answer.Notes, " ")
}

func (s *shop) total(values ...string) string {
	s.Helper()
	rows, _ := s.rows(`{"metrics": ["revenue"]}`, values...)
	return strings.Trim(rows, "[]")
}

func (s *shop) expect(want string, values ...string) {
	s.Helper()
	if got := s.total(values...); got != want {
		s.Errorf("the revenue for %q is %s, want %s", values, got, want)
	}
}

// expectProblem checks what cairn check says.
func (s *shop) expectProblem(says string) {
	s.Helper()
	if _, err := s.project().Check(s.Context()); err == nil || !strings.Contains(err.Error(), says) {
		s.Errorf("check gave %v, want %q", err, says)
	}
}
