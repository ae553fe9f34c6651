package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"cairn/internal/problem"
)

const (
	deepestJSON = 16
	longestKey  = 1000
)

var errTooDeep = fmt.Errorf("is nested too deeply, past the limit of %d", deepestJSON)

// jsonReader turns objects into rows, with a column for each key in the order first met.
type jsonReader struct {
	*json.Decoder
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
	r := &jsonReader{Decoder: json.NewDecoder(strings.NewReader(text.String())), file: f, text: text.String(), columns: map[string]int{}, line: 1}
	r.UseNumber()
	if err := r.document(); problem.Is(err) {
		return err
	} else if err != nil {
		return f.at(r.currentLine()).Errorf(`%v; write a JSON array of objects, or one object on each line, as in [{"sku": "A-1"}]`, err)
	}
	f.header.Line = 1
	f.hold(r.rows)
	return nil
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
		_, _ = r.Token() // the brace and the key, which isWrapped has read
		_, _ = r.Token()
	}
	for depth := 0; ; {
		token, err := r.Token()
		switch {
		case errors.Is(err, io.EOF) && depth == 0 && len(r.rows) > 0:
			return nil
		case errors.Is(err, io.EOF) && depth == 0:
			return errors.New("holds no objects")
		case err != nil:
			return unfinished(err)
		case depth > deepestJSON:
			return errTooDeep
		case token == json.Delim('['):
			depth++
		case token == json.Delim(']'):
			depth--
		case token == json.Delim('}'): // the wrapper's
		case token == json.Delim('{'):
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

func unfinished(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// isWrapped reports whether the text starts as {"products": [{ does.
func isWrapped(text string) bool {
	decoder := json.NewDecoder(strings.NewReader(text))
	var tokens [4]json.Token
	for i := range tokens {
		tokens[i], _ = decoder.Token()
	}
	return tokens[0] == json.Delim('{') && tokens[2] == json.Delim('[') && tokens[3] == json.Delim('{')
}

// object reads members up to the closing brace.
func (r *jsonReader) object(prefix string, depth int) error {
	for r.More() {
		key, err := r.Token()
		if err != nil {
			return err
		}
		name, _ := key.(string)
		if err := r.value(prefix+tidy(name), depth); err != nil {
			return err
		}
	}
	_, err := r.Token()
	return err
}

func (r *jsonReader) value(name string, depth int) error {
	token, err := r.Token()
	switch {
	case err != nil:
		return err
	case depth > deepestJSON:
		return errTooDeep
	case len(name) > longestKey:
		return fmt.Errorf("has a key longer than the limit of %d characters", longestKey)
	case token == json.Delim('{'):
		return r.object(name+".", depth+1)
	case token != json.Delim('['):
		return r.set(name, r.scalar(name, token))
	}
	var items []string
	for r.More() {
		if token, err = r.Token(); err != nil {
			return err
		} else if _, nested := token.(json.Delim); nested {
			return errors.New("has a list of lists or objects in " + name + ", which no cell can hold")
		}
		items = append(items, r.scalar(name, token))
	}
	if _, err := r.Token(); err != nil {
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

func (r *jsonReader) scalar(name string, token json.Token) string {
	switch v := token.(type) {
	case string:
		return tidy(v)
	case json.Number:
		if strings.Contains(string(v), ".") {
			r.file.pointed[r.column(name)] = true
		}
		return string(v)
	case bool:
		return strconv.FormatBool(v)
	}
	return ""
}

func (r *jsonReader) set(name, text string) error {
	row, index := &r.rows[len(r.rows)-1], r.column(name)
	if index >= mostColumns {
		return fmt.Errorf("has more than the limit of %d different keys", mostColumns)
	}
	row.pad(len(r.columns))
	if row.Cells[index] != "" {
		return errors.New("has the key " + name + " twice")
	}
	row.Cells[index] = text
	return nil
}
