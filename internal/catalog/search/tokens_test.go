package search

import (
	"slices"
	"strings"
	"testing"
)

// Whatever a product is called, its own name finds it and lacks no word.
func FuzzANameFindsItsProduct(f *testing.F) {
	for _, name := range []string{
		`Aurel DVP-FX820/R 8" player w/ 2-in-1 dock`, "4–20 mA, -40...+85 °C, 24VDC", "8x10x2.5cm 1/2 in 1,200.50 2,5 m", "防水テント 2m", "5 °",
	} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		documents := []Document{{Codes: []string{"Q"}, Name: name}, {Codes: []string{"Z"}, Name: "other"}}
		x := New(Source{Documents: slices.Values(documents), Count: 2, Name: func(p int32) string { return documents[p].Name }})
		found := x.Find(name, func(int32, int32) bool { return true })
		isFound := slices.ContainsFunc(found.Hits, func(h Hit) bool { return h.Product == 0 && found.Missing(h) == nil })
		if !isFound && strings.Trim(Squash(name), "+") != "" {
			t.Errorf("%q gave %+v", name, found.Hits)
		}
	})
}
