package search

import (
	"bytes"
	"hash/crc32"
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
	// text holds every part number, squashed and between line breaks. Each entry is that of one, and the last marks the
	// end.
	text    *suffixarray.Index
	entries []skuEntry
	// shortText holds in the same way the forms without leading zeros, and short lists them in order.
	shortText []byte
	short     []skuEntry
}

type skuEntry struct {
	start, document int32
	// written is a checksum of the part number as it is written, but for letter case.
	written uint32
}

func newSKUs(documents iter.Seq[Document], count int) *skus {
	s, text, document := &skus{entries: make([]skuEntry, 0, count+1)}, []byte{'\n'}, int32(0)
	for d := range documents {
		for _, sku := range d.Codes {
			squashed, written := Squash(sku), checksum(sku)
			s.entries = append(s.entries, skuEntry{int32(len(text)), document, written})
			text = append(append(text, squashed...), '\n')
			if short := withoutZeros(sku); short != squashed {
				s.short = append(s.short, skuEntry{int32(len(s.shortText)), document, written})
				s.shortText = append(append(s.shortText, short...), '\n')
			}
		}
		document++
	}
	slices.SortFunc(s.short, func(a, b skuEntry) int { return bytes.Compare(s.shortForm(a), s.shortForm(b)) })
	s.entries, s.text = append(s.entries, skuEntry{start: int32(len(text))}), suffixarray.New(text)
	return s
}

func (s *skus) shortForm(e skuEntry) []byte {
	form, _, _ := bytes.Cut(s.shortText[e.start:], []byte{'\n'})
	return form
}

func checksum(sku string) uint32 { return crc32.ChecksumIEEE([]byte(fold(sku))) }

// find calls found for each part number that matches the text at least as well as worst.
// A document may be found more than once.
func (s *skus) find(text string, worst uint8, found func(document int32, match uint8)) {
	squashed, written := Squash(text), checksum(text)
	if squashed == "" {
		return
	}
	s.scan(squashed, worst, func(e skuEntry, match uint8) {
		if match >= butForZeros && e.written == written {
			match = asWritten
		}
		found(e.document, match)
	})
	if short := withoutZeros(text); short != squashed {
		s.scan(short, butForZeros, func(e skuEntry, _ uint8) { found(e.document, butForZeros) })
	}
}

func (s *skus) scan(squashed string, worst uint8, found func(e skuEntry, match uint8)) {
	pattern, lead := squashed, 0
	if worst >= atStart {
		pattern, lead = "\n"+pattern, 1
	}
	if worst >= butForZeros {
		pattern += "\n"
	}
	for _, at := range s.text.Lookup([]byte(pattern), -1) {
		switch i, isStart := slices.BinarySearchFunc(s.entries, at+lead, func(e skuEntry, at int) int { return int(e.start) - at }); {
		case !isStart:
			found(s.entries[i-1], inside)
		case int(s.entries[i+1].start-s.entries[i].start) == len(squashed)+1:
			found(s.entries[i], butForPunctuation)
		default:
			found(s.entries[i], atStart)
		}
	}
	start := []byte(squashed)
	first, _ := slices.BinarySearchFunc(s.short, start, func(e skuEntry, start []byte) int { return bytes.Compare(s.shortForm(e), start) })
	for _, e := range s.short[first:] {
		switch form := s.shortForm(e); {
		case bytes.Equal(form, start):
			found(e, butForZeros)
		case bytes.HasPrefix(form, start) && worst <= atStart:
			found(e, atStart)
		default:
			return
		}
	}
}
