package golden

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// Unless a question says otherwise, a number may be off by what rounding explains: half a cent, half
// of a rate's fourth decimal place, or the cents that a long sum of rounded amounts gathers.
const (
	halfCent      = 0.005
	halfRateDigit = 0.00005
	roundingDrift = 1e-5
	floatingError = 1e-12
)

// maxTries bounds the search among columns that are alike, which is factorial at worst.
const maxTries = 2000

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

// withMargins gives the cells a reply's margins, which are shaped like its rows.
func (t table) withMargins(margins [][]any) table {
	for r, row := range margins {
		for i, margin := range row {
			t.columns[i][r].margin = cellOf(margin).number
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
			m.tries++
			if used[j] || m.tries > maxTries || !m.agree(m.want.columns[:len(next)], next, m.OrderMatters) {
				continue
			}
			used[j] = true
			if m.extend(next, used) {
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
	size, slack := math.Abs(want.number), 0.0
	switch {
	case got.margin > 0 && math.Abs(want.number-got.number) <= got.margin:
		return true
	case q.Absolute != nil || q.Relative != nil:
		slack = max(*cmp.Or(q.Absolute, &slack), *cmp.Or(q.Relative, &slack)*size)
	case want.number == math.Trunc(want.number) && got.number == math.Trunc(got.number):
		return want == got // counts are never rounded
	case size < 1:
		slack = halfRateDigit
	default:
		slack = max(halfCent, roundingDrift*size)
	}
	return math.Abs(want.number-got.number) <= slack+floatingError*size
}

func sample(c column) string {
	texts := make([]string, len(c))
	for i, value := range c {
		texts[i] = value.String()
	}
	return plaintext.Value(problem.Few(texts, 6))
}
