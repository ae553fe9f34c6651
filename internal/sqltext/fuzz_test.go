package sqltext

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

// fuzz checks a property of each input that is an expression. Any other must get a problem.
func fuzz(f *testing.F, check func(*testing.T, Expr)) {
	for _, cases := range []map[string]string{scanCases, readCases, divideCases} {
		for _, sql := range slices.Sorted(maps.Keys(cases)) {
			f.Add(sql)
		}
	}
	f.Fuzz(func(t *testing.T, sql string) {
		if e, err := Scan(sql); err == nil {
			check(t, e)
		} else if !problem.Is(err) {
			t.Fatal(err)
		}
	})
}

// What is written for the engine is what was read, and holds no comment that could hide the rest.
func FuzzScan(f *testing.F) {
	fuzz(f, func(t *testing.T, e Expr) {
		if again := scan(t, e.String()); !slices.Equal(again, e) {
			t.Fatalf("%q is read back as %q", texts(e), texts(again))
		}
		code := e.Replace(func(i int) (string, bool) { return "x", e.has(i, String, Quoted, Template) }).String()
		if strings.Contains(code, "--") || strings.Contains(code, "/*") {
			t.Fatalf("%s holds a comment", e)
		}
	})
}

// A column that is put beside any expression is never overlooked.
func FuzzRead(f *testing.F) {
	fuzz(f, func(t *testing.T, e Expr) {
		_, _, _ = e.Tables(), e.Conjuncts(), e.Enclosed()
		if reading, err := e.Read(orders, find); err == nil {
			_, _ = reading.Missing(orders), reading.Relocate(sqlgen.Standard.Table)
		}
		wider, err := Scan("(" + e.String() + ") + amount")
		if err != nil {
			return // past a limit
		}
		reading, err := wider.Read(orders, find)
		if err == nil && !slices.ContainsFunc(reading.Columns, func(use ColumnUse) bool { return use.Outermost && use.From == len(wider)-1 }) {
			t.Fatalf("%s does not read amount", wider)
		}
	})
}

// Guarding divisors only adds whole wrappers: each has one operand, and the tokens keep their order.
func FuzzDivide(f *testing.F) {
	fuzz(f, func(t *testing.T, e Expr) {
		divided, err := Scan(guarded(e))
		if text := divided.String(); err != nil || strings.Contains(e.String(), "NULLIF") || strings.Contains(text, "list_transform") {
			return
		}
		var kept Expr
		added := map[int]bool{}
		for i, token := range divided {
			if token.Text == "NULLIF" {
				end := divided.Skip(i + 1)
				for _, at := range []int{i, i + 1, end - 3, end - 2, end - 1} {
					added[at] = true
				}
			}
			if !added[i] {
				kept = append(kept, token)
			}
		}
		if !slices.Equal(texts(kept), texts(e)) {
			t.Fatalf("%s became %s", e, divided)
		}
	})
}
