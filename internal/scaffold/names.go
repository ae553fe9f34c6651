package scaffold

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"cairn/internal/schema"
	"cairn/internal/table"
)

// identifier turns any name into one that requests can spell.
func identifier(name string) string { return cmp.Or(strings.Join(table.Words(name), "_"), "unnamed") }

// label turns an identifier into words for a person.
func label(name string) string {
	letters := []rune(strings.ReplaceAll(name, "_", " "))
	letters[0] = unicode.ToUpper(letters[0])
	return string(letters)
}

// entityName names one row of a table: sale for sales, and customer for dim_customers.
func entityName(tableName string) string {
	words := table.Words(tableName)
	if len(words) > 1 && slices.Contains([]string{"dim", "fct", "fact", "stg", "raw", "tbl"}, words[0]) {
		words = words[1:]
	}
	if len(words) > 1 && slices.Contains([]string{"export", "download", "data"}, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	name := cmp.Or(strings.Join(words, "_"), "row")
	for _, ending := range [][2]string{
		{"series", "series"}, {"movies", "movie"}, {"ies", "y"}, {"sses", "ss"}, {"statuses", "status"}, {"xes", "x"},
		{"ches", "ch"}, {"shes", "sh"},
		{"people", "person"}, {"skus", "sku"}, {"ss", "ss"}, {"us", "us"}, {"is", "is"}, {"_s", "_s"}, {"s", ""},
	} {
		if start, ok := strings.CutSuffix(name, ending[0]); ok {
			return cmp.Or(start+ending[1], name)
		}
	}
	return name
}

// isStaging reports whether a table is named as a step on the way to other tables.
func isStaging(name schema.Name) bool {
	steps := []string{"raw", "stg", "staging", "int", "intermediate", "tmp"}
	prefix, _, found := strings.Cut(strings.ToLower(name.Table), "_")
	return found && slices.Contains(steps, prefix) ||
		slices.ContainsFunc(table.Words(name.Schema), func(word string) bool { return slices.Contains(steps, word) })
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// namer hands out each name once.
type namer map[string]bool

// take returns the first of the choices that is free, or else the last with a number.
func (n namer) take(choices ...string) string {
	for i := 0; ; i++ {
		name := choices[min(i, len(choices)-1)]
		if i >= len(choices) {
			name = fmt.Sprint(name, "_", i-len(choices)+2)
		}
		if !n[name] {
			n[name] = true
			return name
		}
	}
}
