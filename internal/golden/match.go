package golden

import (
	"fmt"
	"math"
	"slices"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// A number matches when it is within half a cent of the golden one or, for a golden number below 1,
// within half of a rate's fourth decimal place. The error of floating point is allowed on top.
const (
	defaultAbsolute      = 0.005
	defaultAbsoluteSmall = 0.00005
	floatingError        = 1e-12
)

// mostTries bounds the search among columns that are alike, which is factorial at worst.
const mostTries = 2000

// table is a result, by column.
type table struct {
	names   []string
	columns []column
	rows    int
}

func newTable(names []string, rows [][]any) table {
	t := table{names, make([]column, len(names)), len(rows)}
	for _, row := range rows {
		for i := range names {
			t.columns[i] = append(t.columns[i], cellOf(row[i]))
		}
	}
	return t
}

// matcher looks for a different column of got for each column of want, such that the rows agree.
type matcher struct {
	*Question
	want, got table
	tries     int
}

// difference says how got differs from want. It is empty when got is right.
func (q *Question) difference(want, got table) string {
	if want.rows != got.rows {
		return fmt.Sprintf("%d rows, where %d were expected", got.rows, want.rows)
	}
	m := &matcher{Question: q, want: want, got: got}
	if want.rows == 0 || m.extend(nil, make([]bool, len(got.columns))) {
		return ""
	}
	for i, wanted := range want.columns {
		fits := false
		for j, c := range got.columns {
			fits = fits || slices.ContainsFunc(c.readings(got.names[j]), func(r column) bool { return q.agree([]column{wanted}, []column{r}, false) })
		}
		if !fits {
			return fmt.Sprintf("no column holds the expected %s: %s", want.names[i], sample(wanted))
		}
	}
	if q.OrderMatters {
		return "the expected values are there, but not in the expected rows or order"
	}
	return "the expected values are there, but not in the expected rows"
}

func (m *matcher) extend(chosen []column, used []bool) bool {
	if len(chosen) == len(m.want.columns) {
		return true
	}
	for j, c := range m.got.columns {
		for _, reading := range c.readings(m.got.names[j]) {
			next := append(chosen, reading)
			if m.tries++; used[j] || m.tries > mostTries || !m.agree(m.want.columns[:len(next)], next, m.OrderMatters) {
				continue
			}
			if used[j] = true; m.extend(next, used) {
				return true
			}
			used[j] = false
		}
	}
	return false
}

// agree reports whether two lists of columns hold the same rows.
func (q *Question) agree(want, got []column, inOrder bool) bool {
	wantRows, gotRows := rowOrder(want, inOrder), rowOrder(got, inOrder)
	for i := range want {
		for row := range wantRows {
			if !q.near(want[i][wantRows[row]], got[i][gotRows[row]]) {
				return false
			}
		}
	}
	return true
}

func rowOrder(columns []column, asGiven bool) []int {
	order := make([]int, len(columns[0]))
	for i := range order {
		order[i] = i
	}
	if asGiven {
		return order
	}
	keys := slices.Concat(
		slices.DeleteFunc(slices.Clone(columns), column.hasNumbers),
		slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return !c.hasNumbers() }))
	slices.SortFunc(order, func(a, b int) int {
		for _, key := range keys {
			if c := key[a].compare(key[b]); c != 0 {
				return c
			}
		}
		return 0
	})
	return order
}

func (q *Question) near(want, got cell) bool {
	if want.kind != numberCell || got.kind != numberCell {
		return want == got
	}
	size, absolute, relative := math.Abs(want.number), defaultAbsolute, 0.0
	switch {
	case q.Absolute != nil:
		absolute = *q.Absolute
	case size < 1:
		absolute = defaultAbsoluteSmall
	}
	if q.Relative != nil {
		relative = *q.Relative
	}
	return math.Abs(want.number-got.number) <= max(absolute, relative*size)+floatingError*size
}

func sample(c column) string {
	texts := make([]string, len(c))
	for i, value := range c {
		texts[i] = value.String()
	}
	return plaintext.Value(problem.Few(texts, 6))
}
