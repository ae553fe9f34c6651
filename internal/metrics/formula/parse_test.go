package formula_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"cairn/internal/metrics/formula"
	"cairn/internal/problem"
)

var pieces = strings.Fields(`( ( ) ) , + - * / = <> <= ! && :: [ ] ' " 'a' "b" a b.c é 1 .5 1e9 00 -- and or not in between is null
	true case when then else end where asc desc distinct filter over partition by order rows within interval date
	sum( count( count(*) rank( row_number() ntile( per( if( total( year(`)

// parses checks that a text gives a problem with its place, or a tree in which each node can be pointed at.
func parses(t *testing.T, text string) bool {
	root, err := formula.Parse("x", text)
	if err != nil {
		if !problem.Is(err) || !strings.HasPrefix(err.Error(), "in the formula of x, at ") {
			t.Fatalf("%q gave %v", text, err)
		}
		return false
	}
	for n := range root.All() {
		if n.Kind == formula.Call && n.Example() == "" || !problem.Is(n.Errorf("%s", n)) {
			t.Fatalf("%q gave the node %s", text, n)
		}
	}
	return true
}

func FuzzParse(f *testing.F) {
	f.Add("revenue where not (a in ('x', 2) or b between -1 and 2e3)")
	f.Add(`case "a" when 1 then sum(b) filter (where c is not null) else row_number() over (partition by d order by e) end`)
	f.Fuzz(func(t *testing.T, text string) { parses(t, text) })
}

func TestRandomTokens(t *testing.T) {
	random, parsed := rand.New(rand.NewPCG(1, 0)), 0
	for range 50_000 {
		words := make([]string, 1+random.IntN(8))
		for i := range words {
			words[i] = pieces[random.IntN(len(pieces))]
		}
		if parses(t, strings.Join(words, " ")) {
			parsed++
		}
	}
	if parsed < 100 {
		t.Errorf("only %d parsed", parsed)
	}
}

func TestLimits(t *testing.T) {
	for _, step := range []string{"(", "-", "not ", "abs(", "a / ", "a where ", "case when a then "} {
		text := strings.Repeat(strings.Replace(step, "-", "- ", 1), formula.MaxDepth+1) + "a"
		if _, err := formula.Parse("x", text); err == nil || !strings.Contains(err.Error(), "deeper than the limit") {
			t.Errorf("%q, repeated, gave %v", step, err)
		}
	}
	if _, err := formula.Parse("x", strings.Repeat("a+", formula.MaxLength/2)+"a"); err == nil {
		t.Error("a formula past the limit of length was parsed")
	}
}
