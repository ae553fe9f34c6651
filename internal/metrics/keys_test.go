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
	with := func(signups, buyer string) *txtar.Archive {
		data := fmt.Sprintf(`CREATE TABLE signups AS SELECT unnest(%s) AS id, DATE '2026-01-01' AS day;
			CREATE TABLE purchases AS SELECT 1 AS rowid, %s AS buyer, DATE '2026-01-02' AS day`, signups, buyer)
		return &txtar.Archive{Files: []txtar.File{archive.Files[0], {Name: "data.sql", Data: []byte(data)}}}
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
		"floats": open(t, writeProject(t, with("[16777216, 16777217]", "16777216::FLOAT"), false)),
		"uuids":  open(t, writeProject(t, with("["+uuid+"a', "+uuid+"A']", uuid+"a'::UUID"), false)),
	} {
		if got := run(t, p, joined); !strings.Contains(got.failure, "repeats in main.signups") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	if problem := compare(run(t, plain, joined), []string{"2026-01-01 | 1"}); problem != "" {
		t.Error(problem)
	}
}
