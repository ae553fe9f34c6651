// Package tomlfile reads TOML strictly, and remembers the line of every key for later errors.
package tomlfile

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

const largestFile = 16 << 20

// File knows where each key of a TOML file stands.
type File struct {
	Path  string
	lines map[string]int
}

// Read decodes the file into target, a pointer to a struct with toml tags that holds the defaults.
// An unknown key or a value of the wrong type is an error.
func Read(path string, target any) (*File, error) {
	text, err := plaintext.ReadFile(path, largestFile)
	if err != nil {
		return nil, err
	}
	file, err := index(path, text)
	if err != nil {
		return nil, err
	}
	var document map[string]any
	if err := toml.Unmarshal(text, &document); err != nil {
		return nil, syntaxError(path, err)
	}
	var problems problem.List
	file.check(document, reflect.TypeOf(target), nil, &problems)
	if len(problems) > 0 {
		slices.SortFunc(problems, func(a, b problem.Problem) int { return a.Place.Line - b.Place.Line })
		return nil, problems
	}
	if err := toml.Unmarshal(text, target); err != nil {
		return nil, syntaxError(path, err)
	}
	return file, nil
}

func syntaxError(path string, err error) error {
	at := problem.Place{File: path}
	if decoding, ok := errors.AsType[*toml.DecodeError](err); ok {
		at.Line, _ = decoding.Position()
	}
	if strings.Contains(err.Error(), "U+00C2") { // the parser names the first byte of a no-break space
		return at.Errorf("there is a character here that TOML does not take, such as a no-break space; type the line anew")
	}
	return at.Errorf(`%s; write each setting once, as key = "value", with Windows paths in single quotes`,
		strings.TrimPrefix(err.Error(), "toml: "))
}

// At returns the place of a key, or of the nearest table that holds it.
// The entries of an array of tables are named by their index: At("questions", "3", "role").
func (f *File) At(key ...string) problem.Place {
	for ; len(key) > 0; key = key[:len(key)-1] {
		if line, ok := f.lines[joined(key)]; ok {
			return problem.Place{File: f.Path, Line: line}
		}
	}
	return problem.Place{File: f.Path, Line: 1}
}

// check compares a decoded value with the Go type that is to hold it.
func (f *File) check(value any, want reflect.Type, key []string, problems *problem.List) {
	for want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	if want.Kind() == reflect.Interface {
		return
	}
	if got := reflect.TypeOf(value); describe(got) != describe(want) && (!got.ConvertibleTo(want) || want.Kind() != reflect.Float64) {
		problems.Addf(f.At(key...), "%s is %s; make it %s", strings.Join(key, "."), describe(got), describe(want))
		return
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			f.check(item, want.Elem(), append(key, strconv.Itoa(i)), problems)
		}
	case map[string]any:
		for name, item := range value {
			if itemType, known := member(want, name); itemType != nil {
				f.check(item, itemType, append(key, name), problems)
			} else {
				problems.Addf(f.At(append(key, name)...), "unknown key %s; %s",
					strings.Join(append(key, name), "."), problem.Suggest(name, known))
			}
		}
	}
}

// member returns the type of a table's key, or else the keys that the table knows.
func member(table reflect.Type, name string) (reflect.Type, []string) {
	if table.Kind() == reflect.Map {
		return table.Elem(), nil
	}
	var known []string
	for _, field := range reflect.VisibleFields(table) {
		if tag, _, _ := strings.Cut(field.Tag.Get("toml"), ","); tag != "" && tag != "-" {
			if tag == name {
				return field.Type, nil
			}
			known = append(known, tag)
		}
	}
	return nil, known
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return `text in quotes`
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "a list in square brackets"
	}
	if t.Kind() == reflect.Struct && t.Implements(reflect.TypeFor[fmt.Stringer]()) {
		return "a date"
	}
	return "a table"
}

// Strings reads a setting that may be one text or a list of them. Numbers count as their text.
func Strings(value any) (texts []string, ok bool) {
	switch value := value.(type) {
	case nil:
	case string, int64, bool:
		texts = []string{fmt.Sprint(value)}
	case []any:
		for _, item := range value {
			one, ok := Strings(item)
			if !ok {
				return nil, false
			}
			texts = append(texts, one...)
		}
	default:
		return nil, false
	}
	return texts, true
}
