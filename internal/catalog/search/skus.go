package search

import (
	"index/suffixarray"
	"iter"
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

// skus finds the catalog's own part numbers by any part of them.
type skus struct {
	// text holds every form of every part number, each between line breaks.
	text *suffixarray.Index
	// starts gives the place of each form in text, and then its end.
	starts []int32
	forms  []form
}

type form struct {
	written  string
	document int32
	// exact is the match of a text that equals this form.
	exact uint8
}

// newSKUs also counts the trigrams of names, since that can be done beside the main work too.
func newSKUs(documents iter.Seq[Document], names *trigrams) *skus {
	c, text, document := &skus{}, []byte{'\n'}, int32(0)
	add := func(squashed string, f form) {
		c.starts, c.forms = append(c.starts, int32(len(text))), append(c.forms, f)
		text = append(append(text, squashed...), '\n')
	}
	for d := range documents {
		for _, sku := range d.Codes {
			squashed := Squash(sku)
			add(squashed, form{sku, document, butForPunctuation})
			if short := withoutZeros(sku); short != squashed {
				add(short, form{sku, document, butForZeros})
			}
		}
		names.count(d.Name)
		document++
	}
	names.weigh(int(document))
	c.starts, c.text = append(c.starts, int32(len(text))), suffixarray.New(text)
	return c
}

// find calls found for each part number that matches the text at least as well as worst.
// A document may be found more than once.
func (c *skus) find(text string, worst uint8, found func(document int32, match uint8)) {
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

func (c *skus) scan(squashed string, worst uint8, found func(f form, match uint8)) {
	pattern, lead := squashed, 0
	if worst >= atStart {
		pattern, lead = "\n"+pattern, 1
	}
	if worst >= butForZeros {
		pattern += "\n"
	}
	for _, at := range c.text.Lookup([]byte(pattern), -1) {
		switch i, isStart := slices.BinarySearch(c.starts, int32(at+lead)); {
		case !isStart:
			found(c.forms[i-1], inside)
		case c.starts[i]+int32(len(squashed))+1 == c.starts[i+1]:
			found(c.forms[i], c.forms[i].exact)
		default:
			found(c.forms[i], atStart)
		}
	}
}
