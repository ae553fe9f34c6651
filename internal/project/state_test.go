package project

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/access"
)

const settings = "[warehouse]\nfiles = 'data'\n[metrics]\nmodels = 'models'\n"

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func newProject(t *testing.T, settings string) (*Project, string, error) {
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	dir := t.TempDir()
	write(t, dir, map[string]string{
		"cairn.toml": settings, "roles.toml": "tables = ['main.sales']\n[roles.analyst]\n", "data/sales.csv": "id,day\n1,2026-01-05\n",
		"models/sales.yml": `
models:
  - name: sales
    semantic_model: true
    agg_time_dimension: day
    columns: [{name: id, entity: {type: primary, name: sale}}, {name: day, granularity: day, dimension: time}]
    metrics: [{name: sales, agg: count, expr: id}]`,
	})
	p, err := Open(dir, Options{Log: slog.New(slog.DiscardHandler)})
	if err == nil {
		t.Cleanup(func() { p.Close() })
	}
	return p, dir, err
}

func TestACallKeepsItsStateUntilItEnds(t *testing.T) {
	p, dir, err := newProject(t, settings)
	if err != nil {
		t.Fatal(err)
	}
	analyst := access.Principal{Role: "analyst"}
	old := p.Acquire()
	write(t, dir, map[string]string{"cairn.toml": settings + "[limits]\nrows = 7\n", "roles.toml": "[roles.other]\n"})
	next := p.Acquire()
	defer next.Release()
	if _, err := next.Grant(analyst); err == nil || next.Limits().Rows != 7 {
		t.Errorf("the next call got %v, and %d rows", err, next.Limits().Rows)
	}
	if _, err := old.Grant(analyst); err != nil || old.Limits().Rows == 7 {
		t.Errorf("the call under way got %v, and %d rows", err, old.Limits().Rows)
	}
	version, err := old.Version(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	old.Release()
	if _, err := version.Whole(t.Context()); err == nil || !strings.Contains(err.Error(), "closed") {
		t.Errorf("after its last call, the old warehouse gave %v", err)
	}
	if _, err := next.Version(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAnEngineNeedsItsOwnKeys(t *testing.T) {
	for keys, says := range map[string]string{
		"engine = 'postgress'":                "did you mean postgres",
		"":                                    "needs one source",
		"url = 'postgres://db/shop'":          "url is for database servers",
		"engine = 'postgres'\nfiles = 'data'": "set url",
		"engine = 'trino'\nurl = 'postgres://db/shop'":                "not an address of trino",
		"engine = 'postgres'\nurl = 'postgres://me:hunter2@db/shop'":  "holds a secret",
		"engine = 'postgres'\nurl = 'postgres://db?password=hunter2'": "holds a secret",
	} {
		_, _, err := newProject(t, strings.Replace(settings, "files = 'data'", keys, 1))
		if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", keys, err, says)
		}
	}
}
