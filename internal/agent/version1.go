package agent

import (
	"maps"
	"slices"
	"strings"
)

// replyFromVersion1 replays a recording of version 1. The release that wrote those described its tools and worded
// its replies differently, so none of their prompts can come again exactly. A recorded prompt fits if it has the same
// question and the same turns of the model. Where several roles asked that question, the nearest in wording wins.
func (r *Recording) replyFromVersion1(parts, hashes []string) (said Message, ok bool) {
	if r.Version != 1 {
		return Message{}, false
	}
	best := -1.0
	for _, key := range slices.Sorted(maps.Keys(r.Replies)) {
		recorded := strings.Fields(key)
		// With the same tools, the recording is of this release, and a difference is the project's.
		if len(recorded) != len(hashes) || len(hashes) <= questionPart || recorded[0] == hashes[0] {
			continue
		}
		fits, likeness := true, 0.0
		for i := 1; i < len(parts) && fits; i++ {
			if i == questionPart || strings.HasPrefix(parts[i], "assistant ") {
				fits = recorded[i] == hashes[i]
			} else {
				likeness += sharedWords(r.Parts[recorded[i]], parts[i])
			}
		}
		if fits && likeness > best {
			best, said, ok = likeness, r.Replies[key], true
		}
	}
	if ok {
		r.Inexact++
	}
	return said, ok
}

// sharedWords returns the part of two texts' distinct words that both hold.
func sharedWords(a, b string) float64 {
	seen, shared := map[string]int{}, 0
	for bit, text := range []string{a, b} {
		for word := range strings.FieldsSeq(text) {
			seen[word] |= 1 << bit
		}
	}
	for _, in := range seen {
		if in == 0b11 {
			shared++
		}
	}
	return float64(shared) / float64(max(1, len(seen)))
}
