package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

var signsAsWords = strings.NewReplacer("%", " percent ", "#", " number ")

// ColumnName is the name under which SQL finds a header: "Order Date" is order_date, and a header
// that SQL can already spell stays as it is.
func ColumnName(header string) string {
	words := strings.FieldsFunc(signsAsWords.Replace(header), func(r rune) bool {
		return r != '_' && !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
	})
	name := strings.Join(words, "_")
	if name != header {
		name = strings.ToLower(name)
	}
	if name != "" && name[0] >= '0' && name[0] <= '9' {
		return "column_" + name
	}
	return name
}

// columnNames gives every header a name of its own.
func columnNames(header []string) []string {
	names, uses := make([]string, len(header)), map[string]int{}
	for i, text := range header {
		name := cmp.Or(ColumnName(text), fmt.Sprint("column_", i+1))
		for {
			key := strings.ToLower(name)
			uses[key]++
			if uses[key] == 1 {
				break
			}
			name = fmt.Sprint(name, "_", uses[key])
		}
		names[i] = name
	}
	return names
}

// Words splits a name such as "Order ID", order_id or orderId into its lower-case words.
func Words(name string) []string {
	var spaced strings.Builder
	var previous rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(r)
		previous = r
	}
	return strings.FieldsFunc(strings.ToLower(ColumnName(spaced.String())), func(r rune) bool { return r == '_' })
}

// namesDate reports whether a column's name says that it holds dates or periods, however its words are run together.
func namesDate(name string) bool {
	lower := strings.ToLower(name)
	return slices.ContainsFunc([]string{"date", "datum", "fecha", "month", "monat", "period", "time", "created"},
		func(word string) bool { return strings.Contains(lower, word) }) ||
		slices.ContainsFunc(Words(name), func(word string) bool {
			return slices.Contains([]string{"day", "week", "hour", "quarter", "at", "on"}, word)
		})
}

// IsCode reports whether a column's name says that it holds identifiers rather than quantities.
func IsCode(name string) bool {
	words := Words(name)
	return len(words) > 0 && slices.Contains([]string{
		"id", "key", "uuid", "code", "sku", "no", "nr", "number", "ref", "reference", "zip", "zipcode", "postcode", "plz",
		"phone", "mobile", "fax", "ean", "upc", "gtin", "isbn", "iban", "barcode", "mpn", "version", "ip",
	}, words[len(words)-1])
}
