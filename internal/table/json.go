package table

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strings"

	"cairn/internal/problem"
)

const (
	maxJSONDepth = 16
	maxKeyLength = 1000
)

var errTooDeep = fmt.Errorf("is nested too deeply, past the limit of %d", maxJSONDepth)

// jsonReader turns objects into rows, with a column for each key in the order first met.
type jsonReader struct {
	*jsontext.Decoder
	file    *file
	text    string
	columns map[string]int
	rows    []Row
	// line is that of the byte at offset.
	line, offset int
}

func (f *file) openJSON() error {
	source, closer, err := f.decoded()
	if err != nil {
		return err
	}
	defer closer.Close()
	var text strings.Builder
	if _, err := io.Copy(&text, source); err != nil {
		return f.unreadable(err)
	}
	if err := f.checkText(text.String(), 1); err != nil {
		return err
	}
	r := &jsonReader{Decoder: newDecoder(text.String()), file: f, text: text.String(), columns: map[string]int{}, line: 1}
	if err := r.document(); problem.Is(err) {
		return err
	} else if err != nil {
		return f.at(r.currentLine()).Errorf(`%v; `+
			`write a JSON array of objects, or one object on each line, as in [{"sku": "A-1"}]`, err)
	}
	f.header.Line = 1
	f.hold(r.rows)
	return nil
}

// newDecoder leaves repeated keys to set, which names them. Half a surrogate pair, as a cut emoji leaves, is U+FFFD.
func newDecoder(text string) *jsontext.Decoder {
	return jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true))
}

func (r *jsonReader) currentLine() int {
	offset := int(r.InputOffset())
	r.line, r.offset = r.line+strings.Count(r.text[r.offset:offset], "\n"), offset
	return r.line
}

// document reads the objects, inside whatever arrays hold them.
func (r *jsonReader) document() error {
	wrapped := isWrapped(r.text)
	if wrapped {
		_, _ = r.ReadToken() // the brace and the key, which isWrapped has read
		_, _ = r.ReadToken()
	}
	for depth := 0; ; {
		token, err := r.ReadToken()
		switch {
		case errors.Is(err, io.EOF) && depth == 0 && len(r.rows) > 0:
			return nil
		case errors.Is(err, io.EOF) && depth == 0:
			return errors.New("holds no objects")
		case err != nil:
			return unfinished(err)
		case depth > maxJSONDepth:
			return errTooDeep
		case token.Kind() == '[':
			depth++
		case token.Kind() == ']':
			depth--
		case token.Kind() == '}': // the wrapper's
		case token.Kind() == '{':
			r.rows = append(r.rows, Row{Line: r.currentLine()})
			if err := r.object("", 0); err != nil {
				return unfinished(err)
			}
			if err := r.file.checkSize(len(r.rows)*max(1, len(r.columns)), 0); err != nil {
				return err
			}
		default:
			return errors.New("has a value where an object should be")
		}
	}
}

// unfinished words a syntax error without the decoder's own name.
func unfinished(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return syntax.Err
	}
	return err
}

// isWrapped reports whether the text starts as {"products": [{ does.
func isWrapped(text string) bool {
	decoder := newDecoder(text)
	for _, kind := range []jsontext.Kind{'{', '"', '[', '{'} {
		if token, err := decoder.ReadToken(); err != nil || token.Kind() != kind {
			return false
		}
	}
	return true
}

// object reads members up to the closing brace.
func (r *jsonReader) object(prefix string, depth int) error {
	for r.PeekKind() != '}' {
		key, err := r.ReadToken()
		if err != nil {
			return err
		}
		if err := r.value(prefix+tidy(key.String()), depth); err != nil {
			return err
		}
	}
	_, err := r.ReadToken()
	return err
}

func (r *jsonReader) value(name string, depth int) error {
	token, err := r.ReadToken()
	switch {
	case err != nil:
		return err
	case depth > maxJSONDepth:
		return errTooDeep
	case len(name) > maxKeyLength:
		return fmt.Errorf("has a key longer than the limit of %d characters", maxKeyLength)
	case token.Kind() == '{':
		return r.object(name+".", depth+1)
	case token.Kind() != '[':
		return r.set(name, r.scalar(name, token))
	}
	var items []string
	for r.PeekKind() != ']' {
		if token, err = r.ReadToken(); err != nil {
			return err
		} else if token.Kind() == '[' || token.Kind() == '{' {
			return errors.New("has a list of lists or objects in " + name + ", which no cell can hold")
		}
		items = append(items, r.scalar(name, token))
	}
	if _, err := r.ReadToken(); err != nil {
		return err
	}
	return r.set(name, strings.Join(items, "|"))
}

func (r *jsonReader) column(name string) int {
	index, known := r.columns[name]
	if !known {
		index = len(r.columns)
		r.columns[name] = index
		r.file.header.Cells = append(r.file.header.Cells, name)
	}
	return index
}

// scalar gives a token's text. A number keeps its digits as they were written.
func (r *jsonReader) scalar(name string, token jsontext.Token) string {
	if token.Kind() == 'n' {
		return ""
	}
	text := token.String()
	if token.Kind() == '0' && strings.Contains(text, ".") {
		r.file.decimalPoint[r.column(name)] = true
	}
	return tidy(text)
}

func (r *jsonReader) set(name, text string) error {
	row, index := &r.rows[len(r.rows)-1], r.column(name)
	if index >= maxColumns {
		return fmt.Errorf("has more than the limit of %d different keys", maxColumns)
	}
	row.pad(len(r.columns))
	if row.Cells[index] != "" {
		return errors.New("has the key " + name + " twice")
	}
	row.Cells[index] = text
	return nil
}
