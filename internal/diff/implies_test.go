package diff

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"
)

func TestWhichConditionsAreShownToNarrow(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"(Region  =  :region)", "region = :region"}:        true,
		{"region = :region AND paid", "region = :region"}:   true,
		{"region = :region", "region = :region OR paid"}:    true,
		{"region = 'a'", "region IN ('a', 'b')"}:            true,
		{"region NOT IN ('a', 'b')", "region != 'a'"}:       true,
		{"amount > 20", "amount >= 10.5"}:                   true,
		{"day < '2026-01-01'", "day <= '2026-02-01'"}:       true,
		{"x BETWEEN 1 AND 2 AND paid", "x BETWEEN 1 AND 2"}: true,
		{"paid", ""}: true,
		{"", "paid"}: false,
		{"region = :region OR paid", "region = :region"}:                              false,
		{"region = 'A'", "region = 'a'"}:                                              false,
		{"region = :area", "region = :region"}:                                        false,
		{"name > 'b'", "name > 'a'"}:                                                  false, // that depends on the collation
		{"NOT (paid AND sent)", "NOT (paid)"}:                                         false,
		{"a OR b AND c", "c"}:                                                         false,
		{"id IN (SELECT id FROM t WHERE a OR b)", "id IN (SELECT id FROM t WHERE a)"}: false,
	} {
		if implies(pair[0], pair[1]) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}

// Whenever one random condition is said to imply another, DuckDB must find no row that passes only the first.
func TestImplicationsHoldOnEveryRow(t *testing.T) {
	db, err := sql.Open("duckdb", "")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices string) string { all := strings.Split(choices, "|"); return all[random.IntN(len(all))] }
	var generate func(depth int) string
	generate = func(depth int) string {
		if depth == 0 || random.IntN(3) == 0 {
			test := pick("= %d|<> %d|< %d|<= %d|> %d|>= %d|IN (1, %d)|NOT IN (1, %d)|BETWEEN 1 AND %d")
			return pick("x|x|y") + " " + fmt.Sprintf(test, random.IntN(4))
		}
		return fmt.Sprintf(pick("%s AND %s|%s OR %s|(%s OR %s)|(%s) AND (%s)|NOT %s AND %s|NOT (%s OR %s)"), generate(depth-1), generate(depth-1))
	}
	const rows = "(SELECT unnest([NULL, -1, 0, 0.5, 1, 1.5, 2, 2.5, 3, 4]) AS x), (SELECT unnest([NULL, -1, 0, 0.5, 1, 1.5, 2, 2.5, 3, 4]) AS y)"
	for checked := 0; checked < 400; {
		a, b := generate(2), generate(2)
		if !implies(a, b) {
			continue
		}
		checked++
		var entering int
		err := db.QueryRow(fmt.Sprintf("SELECT count(*) FROM %s WHERE (%s) AND (%s) IS NOT TRUE", rows, a, b)).Scan(&entering)
		if err != nil || entering > 0 {
			t.Fatalf("%s does not imply %s: %d rows, %v", a, b, entering, err)
		}
	}
}
