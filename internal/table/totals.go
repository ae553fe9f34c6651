package table

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"cairn/internal/plaintext"
)

// This file finds totals. A total is a row whose numbers are the sums of a run of facts above or below it. Facts do
// that by chance too, as in 100, 200, 300, so the more a row looks like a fact, the more evidence it takes.

const (
	// maxDepth is how deep subtotals may nest, and maxReach how many other totals a run may span.
	maxDepth = 8
	maxReach = 64
	// strongEvidence is what a row needs when nothing but its numbers marks it as a total.
	strongEvidence = 6
)

// Total is a row that was left out.
type Total struct {
	Line int
	// Label is empty for a total that has none.
	Label string
}

// search is one round of the search for totals.
type search struct {
	*tally
	// usual is the gaps of most rows.
	usual uint64
	// sums holds the values of the facts before each entry, and facts their number.
	sums  []float64
	facts []int
	// edges are the entries at which a run may start or end: headings, and rows that may be totals.
	edges []int
}

// match is how well a row agrees with a run of facts. The zero match is none.
type match struct {
	// terms is the most numbers that went into one sum, and digits the significant digits of the sums that agree.
	terms, digits int
}

func (m match) found() bool { return m.terms > 0 }

// findTotals returns the totals in order. It refuses a row that may be one, but that the numbers do not explain.
func (t *tally) findTotals() ([]Total, error) {
	s := &search{tally: t}
	most := 0
	rows := map[uint64]int{}
	for _, c := range t.ordered {
		if c.label > weakLabel || c.heading {
			continue
		}
		if rows[c.gaps] += c.rows; rows[c.gaps] > most || rows[c.gaps] == most && c.gaps&^s.usual == 0 {
			s.usual, most = c.gaps, rows[c.gaps]
		}
	}
	if most == 0 {
		return s.totals(), nil
	}
	for i, e := range t.entries {
		if e.rows == 1 {
			e.class.members = append(e.class.members, i)
		}
	}
	for range maxDepth {
		if !s.round() {
			break
		}
	}
	s.markFooter()
	return s.totals(), s.checkDoubtful()
}

func (s *search) totals() (totals []Total) {
	for _, e := range s.entries {
		if e.total {
			totals = append(totals, Total{e.line, e.label})
		}
	}
	return totals
}

func (s *search) hasGap(l look) bool { return l.gaps&^s.usual != 0 }

// round marks the totals that the ones known so far explain, and reports whether it found any.
func (s *search) round() bool {
	width := 2 * len(s.summed)
	s.sums, s.facts, s.edges = append(s.sums[:0], make([]float64, width)...), append(s.facts[:0], 0), []int{-1}
	hasTotals := false
	for i, e := range s.entries {
		s.sums, s.facts = append(s.sums, s.sums[i*width:]...), append(s.facts, s.facts[i])
		if !e.total && !e.class.heading {
			s.facts[i+1] += e.rows
			for j, value := range s.valuesOf(i) {
				s.sums[(i+1)*width+j] += value
			}
		}
		if e.total || e.class.heading || e.class.label != noLabel || e.bare || i == 0 || i == len(s.entries)-1 {
			s.edges = append(s.edges, i)
		}
		hasTotals = hasTotals || e.total
	}
	s.edges = append(s.edges, len(s.entries))
	var found []int
	for _, c := range s.ordered {
		if open := s.open(c.members); len(open) > 0 && c.label != noLabel {
			found = append(found, s.labelled(c, open, hasTotals)...)
		}
	}
	if found == nil {
		found = s.unlabelled()
	}
	for _, i := range found {
		s.entries[i].total = true
	}
	return found != nil
}

// open returns the entries that are yet to be decided.
func (s *search) open(entries []int) []int {
	return slices.DeleteFunc(slices.Clone(entries), func(i int) bool {
		e := s.entries[i]
		return e.total || e.kept || e.rows > 1 || e.class.heading && e.class.label < plainLabel
	})
}

// compare holds an entry against the facts in entries[from:to].
func (s *search) compare(entry, from, to int) (m match) {
	if from >= to || s.facts[to] == s.facts[from] {
		return m
	}
	width, values := 2*len(s.summed), s.valuesOf(entry)
	differs, last := false, 0.0
	for j := 0; j < width; j += 2 {
		sum, terms := s.sums[to*width+j]-s.sums[from*width+j], s.sums[to*width+j+1]-s.sums[from*width+j+1]
		// Each term may have been rounded for show, and the total made from the exact ones.
		slack := min(s.step[j/2], 0.01)*min(terms/2, 1+math.Sqrt(terms)) + 1e-11*math.Abs(s.sums[to*width+j])
		switch value := values[j]; {
		case value == 0:
		case math.Abs(value-sum) > slack:
			differs = true
		case value != last:
			m.terms, m.digits, last = max(m.terms, int(terms)), m.digits+significantDigits(value), value
		}
	}
	// The total of one row is that row. And where a row looks like a fact, a small count agrees by chance.
	if c := s.entries[entry].class; differs &&
		(m.terms == 1 || m.digits < 3 && c.label < plainLabel && !s.hasGap(c.look)) {
		return match{}
	}
	return m
}

// bestRun finds the run that ends just above an entry, or starts just below it, and that agrees with it best.
func (s *search) bestRun(entry int) (best match) {
	at, _ := slices.BinarySearch(s.edges, entry)
	try := func(from, to int) {
		if m := s.compare(entry, from, to); m.terms > best.terms {
			best = m
		}
	}
	try(0, entry)
	try(entry+1, len(s.entries))
	alike := s.entries[entry].class.members
	nth, _ := slices.BinarySearch(alike, entry)
	for _, edge := range slices.Concat(alike[max(0, nth-1):min(len(alike), nth+2)],
		s.edges[max(0, at-maxReach):min(len(s.edges), at+maxReach)]) {
		if best.terms > 1 {
			break
		}
		try(edge+1, entry)
		try(entry+1, edge)
	}
	return best
}

// labelled returns the totals among the open rows of a class with a label.
func (s *search) labelled(c *class, open []int, hasTotals bool) []int {
	gap := s.hasGap(c.look)
	switch {
	case c.label == qualifiedLabel && (gap || !c.identified), c.label == plainLabel && gap && !c.identified:
		return open
	case c.label == resultLabel && !c.identified && (hasTotals || len(s.identity) > 0):
		return open
	case c.label == plainLabel && !c.identified && c.rows == 1 && s.standsApart(open[0]):
		return open
	case c.rows > 1 && len(open) == c.rows && s.sumsTheRest(open):
		return open
	}
	var matched []int
	terms, digits := 0, 0
	for n, i := range open {
		if n == 4*maxReach && 10*len(matched) < n { // it is the name of a product or a firm
			return nil
		}
		if m := s.bestRun(i); m.found() {
			matched, terms, digits = append(matched, i), max(terms, m.terms), digits+m.digits
		}
	}
	known := len(c.members) - len(open)
	switch agreeing := len(matched) + known; {
	case terms < 2 && known == 0 && (!gap || c.identified):
		return nil
	case c.identified && (10*agreeing < 9*c.rows || c.label < plainLabel && !gap && known+digits+terms < strongEvidence):
		return nil
	case (c.label >= plainLabel || gap && !c.identified) && 10*agreeing >= 9*c.rows:
		return open
	case c.label < plainLabel && 3*agreeing >= c.rows:
		return matched
	}
	return nil
}

// standsApart reports whether a row is the last, or is the first and has a number that no fact below it passes.
// Such a total need not equal the rows: a report may list only the largest of them.
func (s *search) standsApart(entry int) bool {
	if s.facts[len(s.entries)] == s.facts[entry+1] {
		return s.facts[entry] > 0
	}
	for j := 0; j < 2*len(s.summed) && s.facts[entry] == 0; j += 2 {
		passed := false
		for i := entry + 1; i < len(s.entries); i++ {
			passed = passed || s.valuesOf(i)[j] >= s.valuesOf(entry)[j]*float64(s.entries[i].rows)
		}
		if !passed {
			return true
		}
	}
	return false
}

// sumsTheRest reports whether some rows together equal all the others, wherever they stand.
// Statistics are published so, with "Total" or "All" as one more category.
func (s *search) sumsTheRest(entries []int) bool {
	all := s.sums[len(s.sums)-2*len(s.summed):]
	digits, differs := 0, false
	for j := 0; j < len(all); j += 2 {
		sum := 0.0
		for _, i := range entries {
			sum += s.valuesOf(i)[j]
		}
		if math.Abs(all[j]-2*sum) <= 1e-9*math.Abs(sum) {
			digits += significantDigits(sum)
		} else {
			differs = true
		}
	}
	return s.facts[len(s.entries)] >= 3*len(entries) && (digits >= 3 || digits > 0 && !differs && len(s.summed) > 1)
}

// unlabelled returns one level of totals that have no label. Their runs must take in the whole table.
func (s *search) unlabelled() []int {
	var all []int
	for i := range s.entries {
		all = append(all, i)
	}
	if all = s.open(all); len(all) < 3 {
		return nil
	}
	for _, c := range s.ordered {
		if s.hasGap(c.look) && !c.heading {
			if found := s.tile(s.open(c.members), true); found != nil {
				return found
			}
		}
	}
	for _, candidates := range [][]int{all, all[len(all)-1:], all[:1]} {
		if found := s.tile(candidates, false); found != nil {
			return found
		}
	}
	return nil
}

// tile looks among candidates for rows that each sum the facts since the one before, or up to the one after.
// If they are a class that has gaps, every one of them must.
func (s *search) tile(candidates []int, isClass bool) []int {
	if found := s.tileFrom(-1, slices.All(candidates), isClass); found != nil {
		return found
	}
	return s.tileFrom(len(s.entries), slices.Backward(candidates), isClass)
}

// tileFrom works inward from one edge of the table.
func (s *search) tileFrom(edge int, candidates iter.Seq2[int, int], isClass bool) (found []int) {
	var all match
	covered := 0
	for _, i := range candidates {
		m, facts := s.compareUpTo(i, edge, isClass)
		isZero := facts > 0 && !slices.ContainsFunc(s.valuesOf(i), func(v float64) bool { return v != 0 })
		switch {
		case m.terms > 1, isClass && (m.found() || isZero):
			found, edge, covered = append(found, i), i, covered+facts+1
			all = match{max(all.terms, m.terms), all.digits + m.digits}
		case isClass && facts > 0:
			return nil
		case isClass: // it follows a subtotal, so it is of a higher level
			edge = i
		}
	}
	if found == nil || !s.isConvincing(found, all, covered, isClass) {
		return nil
	}
	return found
}

// compareUpTo holds an entry against the facts between it and an edge, and counts them. The totals of a higher
// level stand next to the edge, so it may pass over rows with gaps there.
func (s *search) compareUpTo(entry, edge int, mayPass bool) (m match, facts int) {
	inward := cmp.Compare(entry, edge)
	for passed := 0; ; passed++ {
		from, to := min(entry, edge)+1, max(entry, edge)
		m, facts = s.compare(entry, from, to), s.facts[to]-s.facts[from]
		if m.found() || !mayPass || from == to || passed == maxDepth || !s.hasGap(s.entries[edge+inward].class.look) {
			return m, facts
		}
		edge += inward
	}
}

func (s *search) isConvincing(found []int, m match, covered int, isClass bool) bool {
	c, facts := s.entries[found[0]].class, s.facts[len(s.entries)]
	left := facts - covered
	for _, other := range s.ordered {
		if isClass && other != c && s.hasGap(other.look) && !other.identified && !other.heading && left > 0 {
			left -= len(s.open(other.members)) // they may be totals of another level
		}
	}
	switch {
	case m.terms < 2 || left > max(min(1, len(found)-1), facts/10) || !isClass && left > 1:
		return false
	case c.identified:
		if isClass {
			return m.terms >= 8 || m.digits+2*len(found) > 2+strongEvidence
		}
		return m.terms >= 8 || len(found) >= 3 && m.digits >= strongEvidence
	case isClass && (len(s.identity) > 0 || len(found) > 1 || c.gaps&1 != 0):
		return true
	}
	return (m.terms > 2 || len(found) > 1 || isClass) && m.digits+m.terms-2 >= strongEvidence
}

// markFooter leaves out what follows the last total and is no fact: averages, tax, notes.
func (s *search) markFooter() {
	start := len(s.entries)
	for ; start > 0 && !s.entries[start-1].total; start-- {
		e := s.entries[start-1]
		l := e.class.look
		isExtra := l.heading || l.label > weakLabel || l.wording.isOnly ||
			s.hasGap(l) && (l.label != noLabel || len(s.identity) > 0)
		if e.kept || l.identified || !isExtra || len(s.entries)-start == maxFooterRows {
			return
		}
	}
	for i := start; i < len(s.entries) && start > s.firstFact(); i++ {
		s.entries[i].total = true
	}
}

func (s *search) firstFact() int {
	return slices.IndexFunc(s.entries, func(e entry) bool { return !e.total && !e.class.heading })
}

// checkDoubtful refuses a row that has only a total's label and numbers, and lacks a cell that all the facts have.
func (s *search) checkDoubtful() error {
	var gaps uint64
	for _, c := range s.ordered {
		if c.label == noLabel && !c.heading && (c.rows > 1 || !s.entries[len(s.entries)-1].bare ||
			c != s.entries[len(s.entries)-1].class) && (len(c.members) < c.rows || len(s.open(c.members)) > 0) {
			gaps |= c.gaps
		}
	}
	for i, e := range s.entries {
		switch isOdd := e.bare && e.class.gaps&^gaps != 0; {
		case e.total || e.kept:
		case e.label != "" && (isOdd || e.class.label >= plainLabel && !e.class.identified && s.bestRun(i).terms > 1):
			return s.file.ask(e.line, `"`+plaintext.Value(e.label)+`" looks like a total, but not every such row is the sum of others`,
				Choice{"to leave it out", "skip_rows", e.label}, Choice{"to count it", "keep_rows", e.label})
		case isOdd && i == len(s.entries)-1 && i > 1 && e.class.gaps&1 != 0:
			return s.file.at(e.line).Errorf(`looks like a total with no label, but is not the sum of the rows; ` +
				`write "Total" in its first cell, or if it is a row like the others, its value`)
		}
	}
	return nil
}
