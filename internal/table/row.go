package table

import "slices"

// Row is one record of a file. Line is where it starts: a line of text, or a row's number.
type Row struct {
	Line  int
	Cells []string
}

func (r Row) clone() Row { return Row{r.Line, slices.Clone(r.Cells)} }

// pad adds empty cells, up to a width.
func (r *Row) pad(width int) {
	r.Cells = append(r.Cells, make([]string, max(0, width-len(r.Cells)))...)
}

func (r Row) filled() (n int) {
	for _, cell := range r.Cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// isHeading reports whether the row has one cell, and that is neither a number nor a date.
func (r Row) isHeading() bool {
	text, rest := r.first()
	return text != "" && Row{Cells: rest}.filled() == 0 && !isValue(text)
}

// extent counts the cells up to the last that is filled.
func (r Row) extent() int {
	n := len(r.Cells)
	for n > 0 && r.Cells[n-1] == "" {
		n--
	}
	return n
}

// first returns the first filled cell, and the cells after it.
func (r Row) first() (string, []string) {
	for i, cell := range r.Cells {
		if cell != "" {
			return cell, r.Cells[i+1:]
		}
	}
	return "", nil
}
