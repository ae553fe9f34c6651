package dbt

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"

	"cairn/internal/problem"
)

// manifestParser reads JSON, which a YAML parser cannot: it refuses the way dbt escapes an emoji.
type manifestParser struct {
	*jsontext.Decoder
	text  []byte
	file  *string
	texts texts
	// at is the place of the byte at offset.
	at     problem.Place
	offset int64
}

// parseManifest returns a semantic_manifest.json as a list of one document.
func parseManifest(file string, text []byte) (*node, error) {
	// A key that is written twice is reported where it is read, as in YAML.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true))
	p := manifestParser{Decoder: decoder, text: text, file: &file, texts: texts{},
		at: problem.Place{File: file, Line: 1}}
	root, err := p.value(0)
	if err != nil {
		return nil, err
	}
	if _, err := p.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, p.invalid(errors.New("more text follows the end"))
	}
	if root.find("nodes") != nil {
		return nil, root.place().Errorf("this is dbt's manifest.json; use the semantic_manifest.json beside it")
	}
	return &node{kind: sequence, children: []*node{root}}, nil
}

func (p *manifestParser) next() (jsontext.Token, error) {
	token, err := p.ReadToken()
	end := max(p.offset, p.InputOffset())
	p.at.Line += bytes.Count(p.text[p.offset:end], []byte("\n"))
	p.offset = end
	if err != nil {
		return token, p.invalid(err)
	}
	return token, nil
}

func (p *manifestParser) invalid(err error) error {
	return p.at.Errorf("not valid JSON: %v; run dbt parse to write the manifest again", err)
}

func (p *manifestParser) value(depth int) (*node, error) {
	token, err := p.next()
	if err != nil {
		return nil, err
	}
	n := &node{file: p.file, line: int32(p.at.Line)}
	switch token.Kind() {
	case 'n', 'f': // a manifest spells out every key that was never set, as one of these
		return n, nil
	case '{':
		n.kind = mapping
	case '[':
		n.kind = sequence
	default:
		n.kind, n.text = scalar, p.texts.shared(token.String())
		return n, nil
	}
	if depth > maxNesting {
		return nil, tooDeep(n.place())
	}
	for p.PeekKind() != '}' && p.PeekKind() != ']' {
		var key string
		if n.kind == mapping {
			if token, err = p.next(); err != nil {
				return nil, err
			}
			key = token.String()
		}
		child, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		if child.kind != null {
			child.key, n.children = p.texts.shared(key), append(n.children, child)
		}
	}
	_, err = p.next()
	return n, err
}
