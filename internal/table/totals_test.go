package table

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var reportSeeds = flag.Int("seeds", 400, "how many random reports to read")

// report is a random report, with the facts that it was made from.
type report struct {
	*rand.Rand
	isDated, hasUnits, isEuropean bool
	facts                         []fact
}

type fact struct {
	region, product string
	day             int
	units, cents    int
}

func newReport(seed uint64, regions, perRegion int) *report {
	r := &report{Rand: rand.New(rand.NewPCG(seed, 1))}
	r.isDated, r.hasUnits, r.isEuropean = r.IntN(2) == 0, r.IntN(2) == 0, r.IntN(3) == 0
	products := []string{"Tent", "Mug", "Lamp", "Stove", "Total Gym", "All Weather Coat", "Net Bag"}
	for region := range regions {
		rows := 1 + r.IntN(perRegion)
		if region == 0 {
			rows += 2
		}
		for range rows {
			cents := 101 + r.IntN(90_000)
			if r.IntN(12) == 0 {
				cents = -cents // a refund
			}
			r.facts = append(r.facts, fact{fmt.Sprint("Area ", region), products[r.IntN(len(products))], 1 + r.IntN(28), 1 + r.IntN(9), cents})
		}
	}
	return r
}

// line writes the sum of some facts after these labels.
func (r *report) line(region, product, date string, facts ...fact) string {
	units, cents := 0, 0
	for _, f := range facts {
		units, cents = units+f.units, cents+f.cents
	}
	cells := []string{region, product, date, fmt.Sprint(units), fmt.Sprintf("%.2f", float64(cents)/100), fmt.Sprintf("%d%%", r.IntN(90))}
	if r.isEuropean {
		cells[4] = strings.Replace(cells[4], ".", ",", 1)
	}
	return r.join(cells)
}

func (r *report) join(cells []string) string {
	if !r.hasUnits {
		cells = slices.Delete(cells, 3, 4)
	}
	if !r.isDated {
		cells = slices.Delete(cells, 2, 3)
	}
	return strings.Join(cells, map[bool]string{true: ";", false: ","}[r.isEuropean]) + "\n"
}

// text writes the report with subtotals and a grand total, each above, below or absent, and labelled in some way or not.
func (r *report) text(hasTotals bool) string {
	const absent, above, below = 0, 1, 2
	subtotals, total := r.IntN(3), r.IntN(3)
	if !hasTotals {
		subtotals, total = absent, absent
	}
	label := [][2]string{{"%s Total", ""}, {"%s", "Subtotal"}, {"Total for %s", ""}, {"%s", ""}, {"%.0s", ""}, {"%s ogółem", ""}, {"%s", "All"}}[r.IntN(7)]
	grand := r.line([]string{"Total", "Grand Total", "Total: Account", "Total (all areas)", "", "Összesen"}[r.IntN(6)], "", "", r.facts...)
	var body strings.Builder
	for start := 0; start < len(r.facts); {
		end := start
		for end < len(r.facts) && r.facts[end].region == r.facts[start].region {
			end++
		}
		subtotal := r.line(fmt.Sprintf(label[0], r.facts[start].region), label[1], "", r.facts[start:end]...)
		body.WriteString(map[int]string{above: subtotal}[subtotals])
		for _, f := range r.facts[start:end] {
			body.WriteString(r.line(f.region, f.product, fmt.Sprintf("2026-03-%02d", f.day), f))
		}
		body.WriteString(map[int]string{below: subtotal}[subtotals])
		start = end
	}
	return r.join([]string{"Region", "Product", "Date", "Units", "Amount", "Margin"}) +
		map[int]string{above: grand}[total] + body.String() + map[int]string{below: grand}[total]
}

func (r *report) check(t *testing.T, text string) {
	t.Helper()
	sheet, err := Read(t.Context(), write(t, "r.csv", text), Options{})
	if err != nil {
		t.Errorf("%v\n%.1500s", err, text)
		return
	}
	same := slices.EqualFunc(sheet.Rows, r.facts, func(row Row, f fact) bool { return row.Cells[0] == f.region && row.Cells[1] == f.product })
	if !same {
		t.Errorf("%d rows for %d facts; left out %v\n%.1500s", len(sheet.Rows), len(r.facts), sheet.file.totals[max(0, len(sheet.file.totals)-12):], text)
	}
}

func TestOnlyFactsAreRows(t *testing.T) {
	for seed := range uint64(*reportSeeds) {
		r := newReport(seed, 2+int(seed%5), 6)
		if r.check(t, r.text(seed%4 > 0)); t.Failed() {
			t.Fatal("seed", seed)
		}
	}
}

func TestTotalsOfALongReport(t *testing.T) {
	for seed := range uint64(8) {
		r := newReport(seed, 300, 200)
		if len(r.facts) <= windowRows {
			t.Fatal("the report is too short to test what happens past the window")
		}
		r.check(t, r.text(true))
	}
}

func TestWhichRowsAreTotals(t *testing.T) {
	for content, want := range map[string]string{
		"area,n\nEMEA,100\nAMER,200\nAPAC,300\n":                                                                                            "[]",
		"day,note,n\n2026-01-01,a,19.99\n2026-01-02,b,35.50\n2026-01-03,c,12.25\n2026-01-04,,67.74\n":                                       "[]",
		"product,n\nTent,100\nStove,130\nTotal Gym,70\n":                                                                                    "[]",
		"rating,n\nGood,5\nAverage,7\nPoor,1\nTotal,13\n":                                                                                   "[{5 Total}]",
		"video,title,n\nTotal,,1000\na,One,600\nb,Two,300\n":                                                                                "[{2 Total}]",
		"channel,n,m\n,460,20.75,Grand total\nDirect,120,12.50\nEmail,340,8.25\n":                                                           "[{2 Grand total}]",
		"year,sex,n\n2024,F,120\n2025,F,131\n2024,M,99\n2025,M,104\n2024,All,219\n2025,All,235\n":                                           "[{6 All} {7 All}]",
		"area,n,m\nWorld,131,91.40\nEurope,71,50.15\nFrance,30,20.10\nItaly,41,30.05\nAsia,60,41.25\nJapan,25,19.00\nIndia,35,22.25\n":      "[{2 } {3 } {6 }]",
		"day,item,n\n2026-01-01,a,19.99\n2026-01-01,b,35.50\n2026-01-01,,55.49\n2026-01-02,c,12.25\n2026-01-02,a,1.50\n2026-01-02,,13.75\n": "[{4 } {7 }]",
		"day,n\n2026-01-01,0.33\n2026-01-02,0.33\n2026-01-03,0.33\n,1.00\nAverage,0.33\n":                                                   "[{5 } {6 Average}]",
	} {
		sheet, err := Read(t.Context(), write(t, "t.csv", content), Options{})
		if err != nil {
			t.Errorf("%q: %v", content, err)
		} else if got := fmt.Sprint(sheet.file.totals); got != want {
			t.Errorf("%q: got %s, want %s", content, got, want)
		}
	}
}
