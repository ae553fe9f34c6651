package metrics_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"cairn/internal/project"
)

// DuckDB can take two keys for one in a join, though they differ in their own column.
func TestKeysThatOnlyAJoinTakesForEqual(t *testing.T) {
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	archive, err := txtar.ParseFile("testdata/conversions.txtar")
	if err != nil {
		t.Fatal(err)
	}
	with := func(signups, buyer string, edits ...string) *txtar.Archive {
		model := txtar.File{Name: "model.yml", Data: []byte(strings.NewReplacer(edits...).Replace(string(archive.Files[0].Data)))}
		data := fmt.Sprintf(`CREATE TABLE signups AS SELECT unnest(%s) AS id, DATE '2026-01-01' AS day;
			CREATE TABLE purchases AS SELECT 1 AS rowid, %s AS buyer, DATE '2026-01-02' AS day`, signups, buyer)
		return &txtar.Archive{Files: []txtar.File{model, {Name: "data.sql", Data: []byte(data)}}}
	}
	numbers := open(t, writeProject(t, with("['7', '007']", "7"), false))
	cased := open(t, writeProject(t, with("['ann', 'Ann']", "'ann' COLLATE nocase"), false))
	plain := open(t, writeProject(t, with("['ann', 'Ann']", "'ann'"), false))
	for _, got := range []outcome{run(t, numbers, `{"metrics": ["converted"]}`), run(t, cased, `{"metrics": ["converted"]}`), run(t, plain, `{"metrics": ["converted"]}`)} {
		if problem := compare(got, []string{"1"}); problem != "" {
			t.Error(problem)
		}
	}
	const joined, uuid = `{"metrics": ["purchases"], "group_by": ["user__day"]}`, "'00000000-0000-0000-0000-00000000000"
	for name, p := range map[string]*project.Project{
		"numbers": numbers, "cased": cased,
		"floats":     open(t, writeProject(t, with("[16777216, 16777217]", "16777216::FLOAT"), false)),
		"expression": open(t, writeProject(t, with("['7', '007']", "'u7'", "{name: buyer, entity: {", "{name: buyer, entity: {expr: 'CAST(substr(buyer, 2) AS INTEGER)', "), false)),
		"dates":      open(t, writeProject(t, with("['2026-01-01', '2026-1-1']", "DATE '2026-01-01'"), false)),
		"uuids":      open(t, writeProject(t, with("["+uuid+"a', "+uuid+"A']", uuid+"a'::UUID"), false)),
	} {
		for _, call := range []string{joined, "check"} {
			if got := run(t, p, call); !strings.Contains(got.failure, "in main.purchases equals several of the key user (id) in main.signups") {
				t.Errorf("%s, %s: got %+v", name, call, got)
			}
		}
	}
	for _, p := range []*project.Project{plain, open(t, writeProject(t, with("['7', '8']", "7"), false))} {
		if problem := compare(run(t, p, joined), []string{"2026-01-01 | 1"}); problem != "" {
			t.Error(problem)
		}
	}
}
