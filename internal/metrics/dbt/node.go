package dbt

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"cairn/internal/problem"
)

const (
	maxNesting = 100
	// A file's aliases may add aliasAllowance values, and aliasRatio more for each that is written out.
	aliasAllowance = 100_000
	aliasRatio     = 10
)

type kind uint8

const (
	null kind = iota
	scalar
	sequence
	mapping
)

// node is a value of a YAML or JSON file, with anchors and merge keys resolved. A nil node is null.
type node struct {
	// file and line are those of the node's key, if it has one. A large project has millions of nodes, so they are kept
	// small.
	file     *string
	line     int32
	kind     kind
	key      string
	text     string
	children []*node
}

// blank reports whether the node says nothing.
func (n *node) blank() bool {
	if n == nil {
		return true
	}
	return n.text == "" && !slices.ContainsFunc(n.children, func(c *node) bool { return !c.blank() })
}

func (n *node) is(k kind) bool { return n != nil && n.kind == k }

// find follows keys through mappings, and checks nothing: it is for keys that dbt validates itself.
func (n *node) find(keys ...string) *node {
	if len(keys) == 0 {
		return n
	}
	if n.is(mapping) {
		for _, child := range n.children {
			if child.key == keys[0] {
				return child.find(keys[1:]...)
			}
		}
	}
	return nil
}

// keys lists the keys of a mapping.
func (n *node) keys() (keys []string) {
	if n.is(mapping) {
		for _, child := range n.children {
			keys = append(keys, child.key)
		}
	}
	return keys
}

// place returns where the node is, and no place for nil.
func (n *node) place() problem.Place {
	if n == nil || n.file == nil {
		return problem.Place{}
	}
	return problem.Place{File: *n.file, Line: int(n.line)}
}

// String returns a scalar's text, and nothing for any other node.
func (n *node) String() string {
	if n == nil {
		return ""
	}
	return n.text
}

// items returns the members of a list. Any other value is a list of one.
func (n *node) items() []*node {
	switch {
	case n.blank():
		return nil
	case n.kind == sequence:
		return slices.DeleteFunc(slices.Clone(n.children), (*node).blank)
	}
	return []*node{n}
}

func (n *node) equal(other *node) bool {
	return n.key == other.key && n.text == other.text && slices.EqualFunc(n.children, other.children, (*node).equal)
}

var yamlError = pattern(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// parseYAML returns the documents of a file as one list.
func parseYAML(file string, text []byte) (*node, error) {
	if len(text) > 2*chunkBytes {
		if documents := parseChunks(file, splitYAML(text, chunkBytes)); documents != nil {
			return documents, nil
		}
	}
	return newExpander(file).parse(text)
}

func (e *expander) parse(text []byte) (*node, error) {
	documents := &node{kind: sequence}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			parts := yamlError().FindStringSubmatch(err.Error())
			line, _ := strconv.Atoi(parts[1])
			return nil, problem.Place{File: e.file, Line: max(line, 1)}.Errorf(
				"not valid YAML: %s; check the indentation, and quote any value that starts with {{ or holds a colon", parts[2])
		}
		root, err := e.expand(document.Content[0], 0)
		if err != nil {
			return nil, err
		}
		documents.children = append(documents.children, root)
	}
}

// expander copies YAML nodes, and stops anchors that multiply or hold themselves.
type expander struct {
	file string
	// budget is the values that aliases may still add, and aliases the number being expanded.
	budget, aliases int
	// lineOffset turns a line of a chunk into one of the file.
	lineOffset int
	texts      texts
}

func newExpander(file string) *expander {
	return &expander{file: file, budget: aliasAllowance, texts: texts{}}
}

// texts keeps one copy of the first keys and short values of a file, which mostly repeat.
type texts map[string]string

func (t texts) shared(text string) string {
	known, ok := t[text]
	if ok {
		return known
	}
	if len(t) < 4096 && len(text) < 64 {
		t[text] = text
	}
	return text
}

func (e *expander) expand(y *yaml.Node, depth int) (*node, error) {
	n := &node{file: &e.file, line: int32(y.Line + e.lineOffset)}
	if e.aliases == 0 {
		e.budget += aliasRatio
	} else {
		e.budget--
	}
	if e.budget < 0 {
		return nil, n.place().Errorf("anchors add more than the limit of %d values, and %d for each one written; use fewer aliases inside anchors", aliasAllowance, aliasRatio)
	}
	if depth > maxNesting {
		return nil, tooDeep(n.place())
	}
	if y.Tag != "" && !strings.HasPrefix(y.Tag, "!!") {
		return nil, n.place().Errorf("YAML takes a value that starts with ! for a tag; put it in quotes")
	}
	switch y.Kind {
	case yaml.AliasNode:
		e.aliases++
		defer func() { e.aliases-- }()
		return e.expand(y.Alias, depth+1)
	case yaml.MappingNode:
		return n, e.expandMapping(n, y, depth)
	case yaml.SequenceNode:
		n.kind, n.children = sequence, make([]*node, 0, len(y.Content))
		for _, item := range y.Content {
			child, err := e.expand(item, depth+1)
			if err != nil {
				return nil, err
			}
			n.children = append(n.children, child)
		}
	default:
		if y.Tag != "!!null" {
			n.kind, n.text = scalar, e.texts.shared(y.Value)
		}
	}
	return n, nil
}

func (e *expander) expandMapping(n *node, y *yaml.Node, depth int) error {
	n.kind, n.children = mapping, make([]*node, 0, len(y.Content)/2)
	var merged []*node
	for pair := range slices.Chunk(y.Content, 2) {
		if pair[0].Kind != yaml.ScalarNode {
			return problem.Place{File: e.file,
				Line: pair[0].Line}.Errorf("YAML takes a value that starts with {{ for a mapping; put it in quotes")
		}
		child, err := e.expand(pair[1], depth+1)
		if err != nil {
			return err
		}
		child.key, child.line = e.texts.shared(pair[0].Value), int32(pair[0].Line+e.lineOffset)
		if pair[0].Tag == "!!merge" {
			merged = append(merged, child.items()...)
		} else {
			n.children = append(n.children, child)
		}
	}
	if merged == nil {
		return nil
	}
	taken := map[string]bool{}
	for _, child := range n.children {
		taken[child.key] = true
	}
	for _, other := range merged {
		if other.kind != mapping {
			return other.place().Errorf("<< can only merge keys and values; point it at an anchor of a mapping")
		}
		for _, child := range other.children {
			if !taken[child.key] {
				taken[child.key] = true
				n.children = append(n.children, child)
			}
		}
	}
	return nil
}

func tooDeep(at problem.Place) error {
	return at.Errorf("values nest deeper than the limit of %d; flatten them, and let no anchor hold itself", maxNesting)
}
