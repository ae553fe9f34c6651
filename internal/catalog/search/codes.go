package search

import (
	"index/suffixarray"
	"slices"
)

// How well a text matches a part number, the worst first.
const (
	inside = iota + 1
	atStart
	butForZeros
	butForPunctuation
	asWritten
)

// codes finds part numbers by any part of them.
type codes struct {
	// text holds every form of every code, each between line breaks.
	text *suffixarray.Index
	// starts gives the place of each form in text, and then its end.
	starts []int
	forms  []form
}

type form struct {
	document int32
	written  string
	// exact is the match of a text that equals this form.
	exact uint8
}

func newCodes(documents []Document) *codes {
	c, text := &codes{}, []byte{'\n'}
	add := func(squashed string, f form) {
		c.starts, c.forms = append(c.starts, len(text)), append(c.forms, f)
		text = append(append(text, squashed...), '\n')
	}
	for i, document := range documents {
		for _, code := range document.Codes {
			squashed := Squash(code)
			add(squashed, form{int32(i), code, butForPunctuation})
			if short := withoutZeros(code); short != squashed {
				add(short, form{int32(i), code, butForZeros})
			}
		}
	}
	c.starts, c.text = append(c.starts, len(text)), suffixarray.New(text)
	return c
}

// find calls found for each code that matches the text at least as well as worst.
// A document may be found more than once.
func (c *codes) find(text string, worst uint8, found func(document int32, match uint8)) {
	squashed := Squash(text)
	if squashed == "" {
		return
	}
	c.scan(squashed, worst, func(f form, match uint8) {
		if match >= butForZeros && fold(f.written) == fold(text) {
			match = asWritten
		}
		found(f.document, match)
	})
	if short := withoutZeros(text); short != squashed {
		c.scan(short, butForZeros, func(f form, _ uint8) { found(f.document, butForZeros) })
	}
}

func (c *codes) scan(squashed string, worst uint8, found func(f form, match uint8)) {
	pattern, lead := squashed, 0
	if worst >= atStart {
		pattern, lead = "\n"+pattern, 1
	}
	if worst >= butForZeros {
		pattern += "\n"
	}
	for _, at := range c.text.Lookup([]byte(pattern), -1) {
		switch i, isStart := slices.BinarySearch(c.starts, at+lead); {
		case !isStart:
			found(c.forms[i-1], inside)
		case c.starts[i]+len(squashed)+1 == c.starts[i+1]:
			found(c.forms[i], c.forms[i].exact)
		default:
			found(c.forms[i], atStart)
		}
	}
}
