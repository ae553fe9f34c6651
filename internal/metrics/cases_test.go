package metrics_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"cairn/internal/access"
	"cairn/internal/metrics"
	"cairn/internal/project"
	"cairn/internal/sqlgen"
	"cairn/internal/tool"
	"cairn/internal/warehouse/servertest"
)

// TestCases runs the files in testdata. Each is a small project, and a list of calls with their
// replies, worked out by hand:
//
//	# what the case shows
//	> {"metrics": ["revenue"]}      query_metric, or "> TOOL {...}", or "> check"
//	EMEA | 30                       a row, or "error: TEXT", "note: TEXT", "has: TEXT", "lacks: TEXT"
//
// Rows and notes must be all there are. Of a note or an error, a part is enough.
func TestCases(t *testing.T) {
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	t.Setenv("CAIRN_TODAY", "2026-07-15")
	files, _ := filepath.Glob("testdata/*.txtar")
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(file), func(t *testing.T) { runCases(t, openProject(t, archive), archive) })
		if !servertest.IsOn() { // from Parquet, even a role that sees everything has a file cut for it
			t.Run(filepath.Base(file)+" on Parquet", func(t *testing.T) { runCases(t, open(t, writeProject(t, archive, true)), archive) })
		}
	}
}

func runCases(t *testing.T, p *project.Project, archive *txtar.Archive) {
	for block := range strings.SplitSeq(strings.TrimSpace(string(archive.Comment)), "\n\n") {
		title, rest, found := strings.Cut("\n"+block, "\n> ")
		if !found {
			continue
		}
		call, want, _ := strings.Cut(rest, "\n")
		if problem := compare(run(t, p, call), strings.Split(want, "\n")); problem != "" {
			t.Errorf("%s\n> %s\n%s", title, call, problem)
		}
	}
}

func TestARolesFileHoldsOnlyTheColumnsInUse(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/columns.txtar")
	if err != nil {
		t.Fatal(err)
	}
	// A natural join, which Trino lacks, matches on tier without naming it: only the buyer 1 agrees on id and tier.
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	if problem := compare(run(t, open(t, writeProject(t, archive, true)), `{"metrics": ["agreed_takings"]}`), []string{"140"}); problem != "" {
		t.Error(problem)
	}
	for _, c := range []struct {
		settings, where, want string
		holds                 bool
	}{{want: "160"}, {where: "units > 1", want: "140"}, {where: "remark = 'b'", want: "20", holds: true}, {settings: "sql = true", want: "160", holds: true}} {
		state := t.TempDir()
		t.Setenv("CAIRN_STATE_DIR", state)
		files := append(slices.Clone(archive.Files), txtar.File{Name: "settings", Data: []byte(c.settings)})
		request := metrics.Request{Metrics: []string{"takings"}}
		if c.where != "" {
			request.Where = []string{c.where}
		}
		p := open(t, writeProject(t, &txtar.Archive{Files: files}, true))
		service, _ := p.Metrics()
		grant, _ := p.Grant(access.Principal{Role: "analyst"})
		reply, err := service.Query(t.Context(), grant, request)
		if err != nil || fmt.Sprint(reply.Answer.Rows[0][0]) != c.want {
			t.Fatalf("%+v: %v, %v", c, reply, err)
		}
		roleFiles, _ := filepath.Glob(filepath.Join(state, "copies", "*", "[0-9a-f][0-9a-f]*.duckdb"))
		if file, err := os.ReadFile(roleFiles[0]); err != nil || bytes.Contains(file, []byte("remark")) != c.holds {
			t.Errorf("%+v: the file has the column: %v, %v", c, !c.holds, err)
		}
	}
}

func openProject(t testing.TB, archive *txtar.Archive) *project.Project {
	dir := writeProject(t, archive, false)
	servertest.Move(t, dir)
	return open(t, dir)
}

func writeProject(t testing.TB, archive *txtar.Archive, parquet bool) (dir string) {
	dir = t.TempDir()
	files := map[string]string{"roles.toml": "tables = [\"main.*\"]\n[roles.analyst]\n"}
	for _, file := range archive.Files {
		files[file.Name] = string(file.Data)
	}
	data := `path = "data.duckdb"`
	if parquet {
		data = `files = "data"`
		files["data.sql"] += ";EXPORT DATABASE " + sqlgen.Standard.Literal(filepath.Join(dir, "data")) + " (FORMAT parquet)"
	}
	files["cairn.toml"] = "[warehouse]\n" + data + "\nloaded_at = \"loaded\"\n[metrics]\nmodels = \"model.yml\"\n" + files["settings"]
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	db, err := sql.Open("duckdb", filepath.Join(dir, "data.duckdb"))
	if err == nil {
		_, err = db.Exec(files["data.sql"])
		db.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func open(t testing.TB, dir string) *project.Project {
	p, err := project.Open(dir, project.Options{Unlimited: true, Log: slog.New(slog.NewTextHandler(os.Stderr, nil))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

type outcome struct {
	text, failure string
	rows, notes   []string
}

func run(t testing.TB, p *project.Project, call string) (got outcome) {
	if call == "check" {
		if _, err := p.Check(t.Context()); err != nil {
			got.failure = err.Error()
		}
		return got
	}
	name, arguments := "query_metric", call
	if !strings.HasPrefix(call, "{") {
		name, arguments, _ = strings.Cut(call, " ")
	}
	result, err := p.Registry.Call(t.Context(), tool.Call{Principal: access.Principal{Role: "analyst"}, Tool: name, Arguments: []byte(arguments)})
	if err != nil {
		t.Fatal(err)
	}
	got.text = result.Text
	if result.IsError {
		return outcome{text: result.Text, failure: result.Text}
	}
	var reply metrics.Reply
	decoder := json.NewDecoder(strings.NewReader(result.Text))
	decoder.UseNumber()
	if err := decoder.Decode(&reply); err != nil {
		t.Fatal(err)
	}
	if reply.Answer == nil {
		return outcome{text: reply.Text}
	}
	for _, row := range reply.Answer.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = strings.Replace(fmt.Sprint(cell), "<nil>", "null", 1)
		}
		got.rows = append(got.rows, strings.Join(cells, " | "))
	}
	got.notes = reply.Answer.Notes
	return got
}

func compare(got outcome, want []string) string {
	var rows []string
	notes, failed, ok := 0, false, true
	for _, line := range want {
		switch kind, text, _ := strings.Cut(line, ": "); kind {
		case "error":
			failed, ok = true, ok && strings.Contains(got.failure, text)
		case "note":
			notes++
			ok = ok && strings.Contains(strings.Join(got.notes, "\n"), text)
		case "has", "lacks":
			ok = ok && strings.Contains(got.text, text) == (kind == "has")
		default:
			rows = append(rows, line)
		}
	}
	if ok && failed == (got.failure != "") && notes == len(got.notes) && strings.Join(rows, "\n") == strings.Join(got.rows, "\n") {
		return ""
	}
	return fmt.Sprintf("want:\n%s\ngot:\n%s\nnotes: %q\n%s\n%.3000s", strings.Join(want, "\n"), strings.Join(got.rows, "\n"), got.notes, got.failure, got.text)
}
