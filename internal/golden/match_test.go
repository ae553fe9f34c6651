package golden

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func rows(text, names string) table {
	var values [][]any
	decoder := json.NewDecoder(strings.NewReader("[" + text + "]"))
	decoder.UseNumber()
	if err := decoder.Decode(&values); err != nil {
		panic(err)
	}
	columns := strings.Fields(names + " a b c")
	if len(values) > 0 {
		columns = columns[:len(values[0])]
	}
	return newTable(columns, values)
}

func TestGrading(t *testing.T) {
	for _, c := range []struct {
		q                Question
		want, got, names string
		right            bool
	}{
		{want: `["a",1],["b",2]`, got: `[2,"x","b"],[1,"y","a"]`, right: true},
		{want: `["a",1],["b",2]`, got: `["a",2],["b",1]`},
		{want: `["a",1]`, got: `["a",1],["b",2]`},
		{want: `["a"],["a"],["b"]`, got: `["a"],["b"],["b"]`},
		{want: `[1,1]`, got: `[1,2]`},
		{want: `[1,2,"a"],[2,1,"b"]`, got: `[2,1,"a"],[1,2,"b"]`, right: true},
		{want: `[null]`, got: `[0]`},
		{want: `[4]`, got: `["(under 10)"]`},
		{want: `["007"]`, got: `[7]`},
		{right: true},
		{q: Question{OrderMatters: true}, want: `["a"],["b"]`, got: `["b"],["a"]`},
		{want: `[10.00]`, got: `[10.005]`, right: true},
		{want: `[250000.25]`, got: `[250001.50]`, right: true},
		{want: `[250000.25]`, got: `[250003.50]`},
		{want: `[1000000]`, got: `[1000001]`},
		{want: `[0.0711]`, got: `[0.07114]`, right: true},
		{want: `[0.0711]`, got: `[0.0712]`},
		{q: Question{Absolute: new(0.0)}, want: `[10]`, got: `[10.001]`},
		{q: Question{Relative: new(0.01)}, want: `[1000]`, got: `[1009]`, right: true},
		{want: `[2025]`, got: `["2025-01-01"]`, names: "metric_time__year", right: true},
		{want: `[2025]`, got: `["2025-01-01"]`, names: "metric_time__month"},
		{want: `["2026-Q2"]`, got: `["2026-04-01"]`, names: "metric_time__quarter", right: true},
		{want: `["2026-Q2"]`, got: `["2026-04-01"]`, names: "metric_time__day"},
		{want: `[3],[null]`, got: `[null],["2026-03-01"]`, names: "order__order_date__month", right: true},
		{want: `["Sunday"]`, got: `[7]`, names: "metric_time__extract_dow", right: true},
	} {
		if difference := c.q.difference(rows(c.want, ""), rows(c.got, c.names)); (difference == "") != c.right {
			t.Errorf("%s against %s %s: %q", c.want, c.names, c.got, difference)
		}
	}
	midnight := newTable([]string{"day"}, [][]any{{time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}})
	if difference := new(Question).difference(midnight, rows(`["2026-03-01"]`, "")); difference != "" {
		t.Error(difference)
	}
}

func TestShufflingNeverMattersAndAChangeAlwaysDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "b", "c", "d"}
	for range 300 {
		want := make([][]any, 1+random.IntN(8))
		got := make([][]any, len(want))
		columns := random.Perm(len(names))
		order := random.Perm(len(want))
		for r := range want {
			want[r], got[order[r]] = make([]any, len(names)), make([]any, len(names))
			for c := range names {
				want[r][c] = []any{nil, "x", "y", 1, 2.5}[random.IntN(5)]
				got[order[r]][columns[c]] = want[r][c]
			}
		}
		if difference := new(Question).difference(newTable(names, want), newTable(names, got)); difference != "" {
			t.Fatalf("%v against %v: %s", want, got, difference)
		}
		got[0][0] = 9
		if new(Question).difference(newTable(names, want), newTable(names, got)) == "" {
			t.Fatalf("%v passed for %v", got, want)
		}
	}
}

func TestProblemsInQuestions(t *testing.T) {
	file := filepath.Join(t.TempDir(), FileName)
	text := `[[questions]]
question_id = "a"
question = "?"
role = "r"
kind = "answer"
[[questions]]
question_id = "a"
question = "?"
kind = "denied"
request = "orders"
`
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Read(file)
	for _, want := range []string{":5: a question of the kind answer needs golden_sql", ":7: two questions", ":6: this question has no role", ":9: unknown kind", ":10: request is not"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in %v", want, err)
		}
	}
}

func TestABlurredNumberIsGradedWithinItsMargin(t *testing.T) {
	got := rows(`["b",200],["a",100]`, "").withMargins([][]any{{nil, 20}, {nil, 8}})
	for want, isRight := range map[string]bool{`["a",92],["b",215.5]`: true, `["a",91],["b",200]`: false} {
		if difference := new(Question).difference(rows(want, ""), got); (difference == "") != isRight {
			t.Errorf("%s: %q", want, difference)
		}
	}
}
