package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// table prints its rows in columns, once it is complete.
type table struct {
	title string
	rows  [][]string
}

func newTable(title string, header ...string) *table { return &table{title, [][]string{header}} }

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) print() {
	fmt.Printf("\n%s\n", t.title)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range t.rows {
		fmt.Fprintln(w, "  "+strings.Join(row, "\t")+strings.Repeat("\t", len(t.rows[0])-len(row)))
	}
	check(w.Flush())
}

// times are the durations of several tries.
type times []time.Duration

func (t times) median() time.Duration { return slices.Sorted(slices.Values(t))[len(t)/2] }

func ms(d time.Duration) string {
	value := d.Seconds() * 1000
	if math.Abs(value) >= 100 {
		return fmt.Sprintf("%.0f ms", value)
	}
	return fmt.Sprintf("%.3g ms", value)
}

func mb(megabytes float64) string { return fmt.Sprintf("%.0f MB", megabytes) }

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }

func factor(ratio float64) string { return fmt.Sprintf("%.2fx", ratio) }

func target(what string, isMet bool) string {
	if isMet {
		return what + ": met"
	}
	return what + ": MISSED"
}

func atLeast(bound, ratio float64) string {
	return target(fmt.Sprintf(">= %.3gx", bound), ratio >= bound)
}

func atMost(bound, ratio float64) string {
	return target(fmt.Sprintf("<= %.3gx", bound), ratio <= bound)
}

func geometricMean(ratios []float64) float64 {
	var sum float64
	for _, r := range ratios {
		sum += math.Log(r)
	}
	return math.Exp(sum / float64(len(ratios)))
}
