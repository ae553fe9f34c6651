package products

import (
	"encoding/binary"
	"strings"
)

// Cell is one field's value: clean text, an exact number for Price, "true" or "false" for a flag.
type Cell struct {
	Field, Text string
}

// Cells hold each field at most once, and none that is empty. They never change, so they can be shared.
type Cells struct {
	// packed holds the number of each cell's target, the length of its text, and the text. That takes a
	// third of the memory of a slice of cells, and holds no pointer for the garbage collector to follow.
	packed  string
	targets *targets
	// under holds the cells that these are laid over, or nil.
	under *Cells
}

// targets numbers the fields of one file, and its overlays.
type targets struct {
	list    []target
	numbers map[target]int
}

// appendCell packs a cell.
func (t *targets) appendCell(packed []byte, to target, text string) []byte {
	number, ok := t.numbers[to]
	if !ok {
		number = len(t.list)
		to = target{strings.Clone(to.field), to.visibility}
		t.list, t.numbers[to] = append(t.list, to), number
	}
	return append(binary.AppendUvarint(binary.AppendUvarint(packed, uint64(number)), uint64(len(text))), text...)
}

// next unpacks the first cell.
func (t *targets) next(packed string) (to *target, text, rest string) {
	number, packed := cutNumber(packed)
	length, packed := cutNumber(packed)
	return &t.list[number], packed[:length], packed[length:]
}

func cutNumber(packed string) (number int, rest string) {
	for i := 0; ; i++ {
		if number |= int(packed[i]&0x7f) << (7 * i); packed[i] < 0x80 {
			return number, packed[i+1:]
		}
	}
}

// keep returns the packed cells whose targets pass a test.
func (t *targets) keep(packed string, passes func(*target) bool) string {
	for rest := packed; rest != ""; {
		to, _, after := t.next(rest)
		if !passes(to) {
			packed = packed[:len(packed)-len(rest)] + after
		}
		rest = after
	}
	return packed
}

// Get returns the text of a field, or "".
func (c *Cells) Get(field string) string {
	for ; c != nil; c = c.under {
		for rest := c.packed; rest != ""; {
			to, text, after := c.targets.next(rest)
			if to.field == field {
				return text
			}
			rest = after
		}
	}
	return ""
}

// All yields each cell.
func (c *Cells) All(yield func(Cell) bool) {
	if c.under != nil {
		own := Cells{packed: c.packed, targets: c.targets}
		for cell := range c.under.All {
			if own.Get(cell.Field) == "" && !yield(cell) {
				return
			}
		}
	}
	for rest := c.packed; rest != ""; {
		to, text, after := c.targets.next(rest)
		if !yield(Cell{to.field, text}) {
			return
		}
		rest = after
	}
}

// With returns the cells with others laid over them.
func (c *Cells) With(others *Cells) *Cells {
	if others.under != nil {
		c = c.With(others.under)
	}
	return &Cells{others.packed, others.targets, c}
}

// set returns the cells with one more, in place of any for the same target.
func (c *Cells) set(to target, text string) Cells {
	packed := c.targets.keep(c.packed, func(other *target) bool { return *other != to })
	return Cells{packed: string(c.targets.appendCell([]byte(packed), to, text)), targets: c.targets}
}
