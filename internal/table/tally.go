package table

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxSummed bounds the columns whose sums are compared.
	maxSummed = 12
	// The first windowRows rows are each an entry. After them, only rows that stand out are, up to maxEntries.
	windowRows = 20_000
	maxEntries = 200_000
)

// tally records what it takes to find a file's totals: the numbers of each row, and how the row looks.
type tally struct {
	file *file
	// summed are the columns of numbers, and mark their decimal mark.
	summed   []int
	isSummed []bool
	mark     convention
	// step is the last decimal place that each summed column shows, or 0 for whole numbers.
	step []float64
	// identity holds the columns whose values tell a record: a date and an id, if the table has them.
	identity []int

	entries []entry
	// values has two numbers for each entry and summed column: the sum, and how many of its terms are not zero.
	values  []float64
	classes map[look]*class
	// ordered has the classes in the order first met.
	ordered []*class

	mustKeep, mustSkip func(string) bool
}

// look is what a row shows, apart from its numbers.
type look struct {
	// gaps has a bit for each empty cell outside the summed columns, among the first 64.
	gaps  uint64
	label labelKind
	// wording tells "EMEA Total" from "Total Gym" and from "All", and says in which column it stands.
	wording wording
	// identified is true for a row with a date or an id, and heading for one with a text and nothing else.
	identified, heading bool
}

type wording struct {
	column int
	// isLast is true when a total's word ends the label, and isOnly when the label has one word.
	isLast, isOnly bool
}

// class is the rows of one look.
type class struct {
	look
	rows int
	// members are indexes of entries. There are fewer than rows if some were merged.
	members []int
}

// entry is one row or, past the window, a run of ordinary rows.
type entry struct {
	line, rows int
	class      *class
	label      string
	// bare is true for a row that has only numbers beside its label.
	bare, ordinary bool
	// presumed is true for a row that was held back at first sight, and kept for one that the settings keep.
	presumed, kept, total bool
}

// newTally picks the columns to add up from the first rows.
func (f *file) newTally(head []Row) *tally {
	t := &tally{file: f, classes: map[look]*class{}, isSummed: make([]bool, len(f.header.Cells))}
	if len(f.reading.KeepRows)+len(f.reading.SkipRows) > 0 {
		t.mustKeep, t.mustSkip = Matcher(f.reading.KeepRows...), Matcher(f.reading.SkipRows...)
	}
	var marks evidence
	date, id := -1, -1
	for i, name := range f.header.Cells {
		filled, numbers, dates := 0, 0, 0
		var column evidence
		isCode, isDated := IsCode(name), namesDate(name)
		for _, row := range head {
			if i >= len(row.Cells) || isMissing(row.Cells[i]) {
				continue
			}
			filled++
			cell := row.Cells[i]
			if _, grain := expandPeriod(cell); isDate(cell) || grain != "" && !isCode && (isDated || !isDigits(cell)) {
				dates++
			} else if weigh(&column, sample{row.Line, cell}, parseNumber, func(number, convention) {}) || isID(name, cell) {
				numbers++
			}
		}
		switch {
		case 2*dates > filled && 2*dates >= len(head) && date < 0:
			date = i
		case 2*numbers > filled && isCode:
			if id < 0 && 2*numbers >= len(head) && isID(name, "1") {
				id = i
			}
		case 2*numbers > filled && len(t.summed) < maxSummed && !strings.Contains(name, "%"):
			t.summed, t.isSummed[i] = append(t.summed, i), true
			marks.only[point].keepFirst(column.only[point])
			marks.only[comma].keepFirst(column.only[comma])
		}
	}
	t.identity = slices.DeleteFunc([]int{date, id}, func(i int) bool { return i < 0 })
	set := f.reading.DecimalMark
	t.mark, _ = marks.choose([2]bool{set == ".", set == ","}, [2]bool{false, f.separator == ';'})
	t.step = make([]float64, len(t.summed))
	return t
}

func hasDigit(text string) bool {
	for i := range len(text) {
		if text[i]-'0' <= 9 {
			return true
		}
	}
	return false
}

// isID reports whether a cell is like a record's id. A currency code is not.
func isID(name, cell string) bool {
	words := Words(name)
	return hasDigit(cell) && len(words) > 0 &&
		slices.Contains([]string{"id", "sku", "no", "nr", "number"}, words[len(words)-1])
}

// add records a row, and reports whether it is so plainly a total that it should be held back.
func (t *tally) add(row Row) (presumed bool) {
	t.mergeOrdinary()
	e := entry{line: row.Line, rows: 1}
	var l look
	numbers, texts, labelAt := 0, 0, -1
	for i, cell := range row.Cells {
		if t.isSummed[i] {
			value, ok := t.number(cell, numbers)
			if t.values = append(t.values, value, 0); value != 0 {
				t.values[len(t.values)-1] = 1
			}
			if numbers++; ok {
				continue
			}
		}
		if cell == "" || cell == "-" || cell == "--" {
			if !t.isSummed[i] {
				l.gaps |= 1 << i
			}
			continue
		}
		texts++
		if cell[0]-'0' > 9 || cell[len(cell)-1]-'0' > 9 {
			if kind := kindOfLabel(cell); kind > l.label {
				l.label, labelAt = kind, i
			}
		}
	}
	for _, i := range t.identity {
		l.identified = l.identified || i != labelAt && hasDigit(row.Cells[i])
		if i == labelAt { // a label in place of a date leaves a gap too
			l.gaps |= 1 << i
		}
	}
	l.heading = texts == 1 && len(t.summed) > 0 && row.isHeading()
	if labelAt >= 0 {
		e.label = strings.Clone(row.Cells[labelAt])
		if _, last, hasMore := strings.CutLast(e.label, " "); l.label == weakLabel {
			l.wording = wording{labelAt, hasMore && kindOfLabel(last) == plainLabel, !hasMore}
		}
	}
	if !l.identified {
		e.bare = texts <= 1 && !l.heading && (texts == 0 || labelAt >= 0)
	}
	if t.mustKeep != nil {
		e.kept = slices.ContainsFunc(row.Cells, t.mustKeep)
		e.total = !e.kept && slices.ContainsFunc(row.Cells, t.mustSkip)
	}
	if e.total && e.label == "" {
		label, _ := row.first()
		e.label = strings.Clone(label)
	}
	e.presumed = e.total || l.label >= plainLabel && !l.identified && !e.kept
	e.class = t.classOf(l)
	standsOut := (l.label != noLabel || !l.identified && 3*e.class.rows < row.Line) && len(t.entries) < maxEntries
	e.ordinary = len(t.entries) >= windowRows && !standsOut && l.label < plainLabel && !e.total
	t.entries = append(t.entries, e)
	return e.presumed
}

func (t *tally) classOf(l look) *class {
	var c *class
	if n := len(t.entries); n > 0 && t.entries[n-1].class.look == l {
		c = t.entries[n-1].class
	} else if c = t.classes[l]; c == nil {
		if len(t.classes) >= windowRows { // so many looks say nothing
			l.gaps = 0
		}
		if c = t.classes[l]; c == nil {
			c = &class{look: l}
			t.classes[l], t.ordered = c, append(t.ordered, c)
		}
	}
	c.rows++
	return c
}

// mergeOrdinary folds the last entry into the one before, if both are ordinary. The file's last row stays apart.
func (t *tally) mergeOrdinary() {
	n := len(t.entries)
	if n < 2 || !t.entries[n-1].ordinary || !t.entries[n-2].ordinary {
		return
	}
	into := t.valuesOf(n - 2)
	for i, value := range t.valuesOf(n - 1) {
		into[i] += value
	}
	t.entries[n-2].rows++
	t.entries, t.values = t.entries[:n-1], t.values[:len(t.values)-len(into)]
}

func (t *tally) valuesOf(entry int) []float64 {
	width := 2 * len(t.summed)
	return t.values[entry*width : (entry+1)*width]
}

// number reads a cell of the nth summed column. A percentage counts as nothing, since percentages do not add up.
func (t *tally) number(cell string, nth int) (value float64, ok bool) {
	if whole := small(cell, 15); whole >= 0 {
		return float64(whole), true
	}
	n, ok := parseNumber(cell, t.mark)
	if !ok || n.unit == "%" {
		return 0, ok
	}
	for _, digit := range []byte(n.whole) {
		value = 10*value + float64(digit-'0')
	}
	if n.fraction != "" {
		place := 1.0
		for _, digit := range []byte(n.fraction) {
			place /= 10
			value += place * float64(digit-'0')
		}
		if t.step[nth] == 0 || place < t.step[nth] {
			t.step[nth] = place
		}
	}
	if n.negative {
		value = -value
	}
	return value, true
}

// significantDigits counts a number's digits, without the zeros at either end.
func significantDigits(value float64) int {
	digits := strings.Replace(strconv.FormatFloat(math.Abs(value), 'f', 2, 64), ".", "", 1)
	return len(strings.Trim(digits, "0"))
}
