package dbt

import (
	"slices"
	"strings"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// report holds what reading one definition found. Its problems count unless it is dropped.
type report struct {
	problems problem.List
	// dropped marks a definition that reads one which is excluded or disabled.
	dropped bool
}

// fields reads a mapping, and remembers the keys it was asked for, so that done can refuse the rest.
// A key is thus accepted only where some code honours it, or says that it changes no number.
type fields struct {
	*report
	at      problem.Place
	what    string
	entries []*node
	known   []string
}

// open starts to read n, which messages call what.
func (r *report) open(n *node, what string) *fields {
	f := &fields{report: r, what: what, known: make([]string, 0, 24)}
	if n != nil {
		f.at = n.place()
		f.add(n)
	}
	return f
}

// openOr is open for a mapping that may be written as the value of its main key alone.
func (r *report) openOr(n *node, what, mainKey string) *fields {
	if n.is(scalar) {
		value := *n
		value.key = mainKey
		n = &node{kind: mapping, file: n.file, line: n.line, children: []*node{&value}}
	}
	return r.open(n, what)
}

func (f *fields) add(n *node) {
	if n.is(mapping) {
		f.entries = append(slices.Clip(f.entries), n.children...)
	} else if !n.blank() {
		f.problems.Addf(n.place(), "%s needs keys and values here; write each as key: value", f.what)
	}
}

// flatten reads the mappings under these keys as if their keys stood here. dbt's formats differ
// mostly in how deep they nest the same keys.
func (f *fields) flatten(keys ...string) {
	for _, key := range keys {
		f.add(f.get(key))
	}
}

// get returns the value of a key, under any of its spellings, or nil.
func (f *fields) get(spellings ...string) *node {
	f.accept(spellings...)
	var found *node
	for _, entry := range f.entries {
		switch {
		case !slices.Contains(spellings, entry.key) || entry.blank():
		case found == nil:
			found = entry
		case found.text != entry.text || !slices.EqualFunc(found.children, entry.children, (*node).equal):
			f.problems.Addf(entry.place(), "%s has both this %s and a different %s on line %d; keep one", f.what,
				entry.key, found.key, found.place().Line)
		}
	}
	return found
}

// need is get for a key that must be there.
func (f *fields) need(spellings ...string) *node {
	n := f.get(spellings...)
	if n == nil {
		f.problems.Addf(f.at, "%s has no %s; add it", f.what, spellings[0])
	}
	return n
}

// accept allows keys that change no number.
func (f *fields) accept(keys ...string) { f.known = append(f.known, keys...) }

// acceptRest allows every key, when another problem leaves it unknown which ones apply.
func (f *fields) acceptRest() { f.entries = nil }

// done refuses the keys that nothing asked for.
func (f *fields) done() {
	for _, entry := range f.entries {
		if !slices.Contains(f.known, entry.key) && !entry.blank() {
			f.refuse(entry)
		}
	}
}

// doneShared is done for a mapping that dbt has other uses for: it refuses only slips for our keys.
func (f *fields) doneShared() {
	for _, entry := range f.entries {
		isSlip := func(key string) bool {
			return len(entry.key) <= len(key)+2 && problem.Distance(strings.ToLower(entry.key), key) <= len(key)/5
		}
		if !slices.Contains(f.known, entry.key) && slices.ContainsFunc(f.known, isSlip) {
			f.refuse(entry)
		}
	}
}

func (f *fields) refuse(entry *node) {
	f.problems.Addf(entry.place(), "%s cannot have the key %s; %s", f.what, quote(entry.key),
		problem.Suggest(entry.key, f.known))
}

// text returns a single value, or "" for nil.
func (r *report) text(n *node) string {
	if n != nil && n.kind != scalar {
		r.problems.Addf(n.place(), "%s must be a single value; write it as text, in quotes if it starts with a bracket",
			keyOf(n))
	}
	return strings.TrimSpace(n.String())
}

// word returns a single value in lower case.
func (r *report) word(n *node) string { return strings.ToLower(r.text(n)) }

func (r *report) texts(n *node) []string {
	var texts []string
	for _, item := range n.items() {
		texts = append(texts, r.text(item))
	}
	return texts
}

// choice returns one of the options, or "" for nil and for any other word.
func (r *report) choice(n *node, options ...string) string {
	word := r.word(n)
	if word != "" && !slices.Contains(options, word) {
		r.problems.Addf(n.place(), "%s cannot be %s; %s", keyOf(n), quote(word), problem.Suggest(word, options))
		return ""
	}
	return word
}

// dbt reads YAML 1.1, which has all of these.
var trueWords, falseWords = []string{"true", "yes", "on"}, []string{"false", "no", "off"}

func (r *report) flag(n *node) bool {
	word := r.word(n)
	if word != "" && !slices.Contains(trueWords, word) && !slices.Contains(falseWords, word) {
		r.problems.Addf(n.place(), "%s cannot be %s; write true or false", keyOf(n), quote(word))
	}
	return slices.Contains(trueWords, word)
}

func isFalse(n *node) bool { return slices.Contains(falseWords, strings.ToLower(n.String())) }

func keyOf(n *node) string {
	if n.key == "" {
		return "each item"
	}
	return n.key
}

func quote(text string) string { return `"` + plaintext.Cut(plaintext.Line(text), 80) + `"` }
