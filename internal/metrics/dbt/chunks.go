package dbt

import "bytes"

// chunkBytes is about how much YAML is parsed at once. The library's own tree takes 30 times the room of its text.
const chunkBytes = 256 << 10

// chunk is a part of a YAML file that can be parsed by itself.
type chunk struct {
	// key is the line, such as "metrics:", whose list the text goes on with. The first chunk has none.
	key, text []byte
	// line is the number of lines before the text.
	line int
}

var (
	listKey   = pattern(`^[\w-]+: *(#.*)?\r?\n`)
	itemStart = pattern(`^ *-[ \r\n]`)
)

// splitYAML cuts a file before items of its top-level lists.
func splitYAML(text []byte, size int) []chunk {
	chunks, start, at, number := []chunk{{}}, 0, 0, 0
	var key, dash []byte
	for line := range bytes.Lines(text) {
		switch content := bytes.TrimSpace(line); {
		case len(content) == 0 || content[0] == '#':
		case line[0] != ' ' && line[0] != '-' || bytes.HasPrefix(line, []byte("---")):
			key, dash = listKey().Find(line), nil
		case key != nil && dash == nil:
			if dash = itemStart().Find(line); dash == nil {
				key = nil
			}
		case key != nil && at-start >= size && bytes.HasPrefix(line, dash):
			chunks[len(chunks)-1].text = text[start:at]
			chunks, start = append(chunks, chunk{key: key, line: number}), at
		}
		at, number = at+len(line), number+1
	}
	chunks[len(chunks)-1].text = text[start:]
	return chunks
}

// parseChunks returns the documents of a file, or nil if its chunks do not each stand alone. That happens
// when one uses another's anchor, or was cut inside a quoted text.
func parseChunks(file string, chunks []chunk) *node {
	e, documents := newExpander(file), &node{kind: sequence}
	for _, c := range chunks {
		if c.key != nil {
			e.lineOffset = c.line - 1
		}
		parsed, err := e.parse(append(bytes.Clone(c.key), c.text...))
		if err != nil {
			return nil
		}
		rest := parsed.children
		if c.key != nil {
			document := documents.last()
			list, more := document.last(), rest[0].children[0]
			if !document.is(mapping) || !list.is(sequence) || list.key != more.key {
				return nil
			}
			list.children = append(list.children, more.children...)
			document.children, rest = append(document.children, rest[0].children[1:]...), rest[1:]
		}
		documents.children = append(documents.children, rest...)
	}
	return documents
}

func (n *node) last() *node {
	if n == nil || len(n.children) == 0 {
		return nil
	}
	return n.children[len(n.children)-1]
}
