package tomlfile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"cairn/internal/problem"
)

// The decoder compares each key with those before it, so both are bounded before it runs.
const (
	mostKeys   = 30_000
	deepestKey = 16
)

// indexer finds the line of every key.
type indexer struct {
	*File
	// breaks holds the offset of each line's end.
	breaks []int
	// entries counts the tables so far in each array of tables.
	entries map[string]int
	// at is the place of the latest key.
	at problem.Place
}

func joined(key []string) string { return strings.Join(key, "\x00") }

// index reads up to the first error of syntax, which it leaves for the decoder to report.
func index(path string, text []byte) (*File, error) {
	x := indexer{File: &File{path, map[string]int{}}, entries: map[string]int{}, at: problem.Place{File: path}}
	for i, b := range text {
		if b == '\n' {
			x.breaks = append(x.breaks, i)
		}
	}
	var parser unstable.Parser
	var table []string
	parser.Reset(text)
	for parser.NextExpression() {
		var err error
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			err = x.value(table, node)
		} else {
			table, err = x.key(nil, node)
		}
		if err != nil {
			return nil, err
		}
	}
	return x.File, nil
}

// key records the key of a setting or of a table's heading, and returns it in full.
func (x *indexer) key(table []string, node *unstable.Node) ([]string, error) {
	key := slices.Clone(table)
	for parts := node.Key(); parts.Next(); {
		if n := x.entries[joined(key)]; n > 0 {
			key = append(key, strconv.Itoa(n-1))
		}
		before, _ := slices.BinarySearch(x.breaks, int(parts.Node().Raw.Offset))
		x.at.Line = before + 1
		key = append(key, string(parts.Node().Data))
		if err := x.record(key); err != nil {
			return nil, err
		}
	}
	if node.Kind != unstable.ArrayTable {
		return key, nil
	}
	entry := append(key, strconv.Itoa(x.entries[joined(key)]))
	x.entries[joined(key)]++
	return entry, x.record(entry)
}

// value records a setting, and the keys inside its tables and lists.
func (x *indexer) value(key []string, node *unstable.Node) error {
	if node.Kind == unstable.KeyValue {
		key, err := x.key(key, node)
		if err != nil {
			return err
		}
		return x.value(key, node.Value())
	}
	if err := x.checkDepth(key); err != nil {
		return err
	}
	for i, children := 0, node.Children(); children.Next(); i++ {
		child, inner := children.Node(), key
		if child.Kind == unstable.Array || child.Kind == unstable.InlineTable {
			inner = append(slices.Clip(key), strconv.Itoa(i))
		}
		if err := x.value(inner, child); err != nil {
			return err
		}
	}
	return nil
}

func (x *indexer) record(key []string) error {
	if x.lines[joined(key)] == 0 {
		x.lines[joined(key)] = x.at.Line
	}
	if len(x.lines) > mostKeys {
		return x.at.Errorf("the file has more than the limit of %d keys; remove what is not needed", mostKeys)
	}
	return x.checkDepth(key)
}

func (x *indexer) checkDepth(key []string) error {
	if len(key) > deepestKey {
		return x.at.Errorf("keys and lists nest deeper than the limit of %d; flatten them", deepestKey)
	}
	return nil
}
