package metrics_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"cairn/internal/access"
	"cairn/internal/metrics"
	"cairn/internal/project"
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
		t.Run(filepath.Base(file), func(t *testing.T) {
			archive, err := txtar.ParseFile(file)
			if err != nil {
				t.Fatal(err)
			}
			p := openProject(t, archive)
			for block := range strings.SplitSeq(strings.TrimSpace(string(archive.Comment)), "\n\n") {
				title, rest, _ := strings.Cut("\n"+block, "\n> ")
				call, want, _ := strings.Cut(rest, "\n")
				if problem := compare(run(t, p, call), strings.Split(want, "\n")); problem != "" {
					t.Errorf("%s\n> %s\n%s", title, call, problem)
				}
			}
		})
	}
}

func openProject(t testing.TB, archive *txtar.Archive) *project.Project {
	dir := t.TempDir()
	files := map[string]string{"roles.toml": "tables = [\"main.*\"]\n[roles.analyst]\n"}
	for _, file := range archive.Files {
		files[file.Name] = string(file.Data)
	}
	files["cairn.toml"] = "[warehouse]\npath = \"data.duckdb\"\nloaded_at = \"loaded\"\n[metrics]\nmodels = \"model.yml\"\n" + files["settings"]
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
	servertest.Move(t, dir)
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
