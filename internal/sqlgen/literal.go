package sqlgen

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cairn/internal/schema"
)

var number = regexp.MustCompile(`^-?\d{1,60}(\.\d{1,60})?([eE][-+]?\d{1,3})?$`)

// IsNumber reports whether text is a number as JSON and SQL both write it.
func IsNumber(text string) bool { return number.MatchString(text) }

// Lexical is how an engine spells names and text.
type Lexical struct {
	// Quote encloses a name, and is doubled inside it.
	Quote string
	// Backslash is true when a backslash in a string starts an escape.
	Backslash bool
	// BackslashInNames is true when one does so in a quoted name too.
	BackslashInNames bool
	// AlwaysQuote is true when no name may be left bare, since the engine folds its case or reserves other words.
	AlwaysQuote bool
}

// Standard is the spelling of standard SQL, which DuckDB, PostgreSQL and Trino share.
var Standard = Lexical{Quote: `"`}

var backslashEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`, "\x00", `\0`)

// Literal writes a value as SQL. Every value from a request or a token reaches SQL through here.
func (l Lexical) Literal(value any) string {
	switch v := value.(type) {
	case nil:
		return "NULL"
	case bool:
		return strings.ToUpper(strconv.FormatBool(v))
	case int, int64:
		return fmt.Sprint(v)
	case float64:
		return l.Literal(json.Number(strconv.FormatFloat(v, 'e', -1, 64)))
	case json.Number:
		if IsNumber(string(v)) {
			return string(v)
		}
	case time.Time:
		if v.Equal(v.Truncate(24 * time.Hour)) {
			return v.Format("DATE '2006-01-02'")
		}
		return v.Format("TIMESTAMP '2006-01-02 15:04:05.999999999'")
	}
	if l.Backslash {
		return "'" + backslashEscapes.Replace(fmt.Sprint(value)) + "'"
	}
	quoted := "'" + strings.ReplaceAll(fmt.Sprint(value), "'", "''") + "'"
	if strings.Contains(quoted, "\x00") { // a NUL would end the statement inside the driver
		return "(" + strings.ReplaceAll(quoted, "\x00", "' || chr(0) || '") + ")"
	}
	return quoted
}

// Ident writes a name as SQL, in quotes only where an engine needs them.
func (l Lexical) Ident(name string) string {
	plain := !l.AlwaysQuote && name != "" && !reserved[name]
	for i, c := range []byte(name) {
		plain = plain && (c >= 'a' && c <= 'z' || c == '_' || c >= '0' && c <= '9' && i > 0)
	}
	if plain {
		return name
	}
	if l.BackslashInNames {
		return l.Quote + strings.NewReplacer(`\`, `\\`, l.Quote, `\`+l.Quote).Replace(name) + l.Quote
	}
	return l.Quote + strings.ReplaceAll(name, l.Quote, l.Quote+l.Quote) + l.Quote
}

// Table writes a table's name as SQL.
func (l Lexical) Table(n schema.Name) string {
	if n.Schema == "" {
		return l.Ident(n.Table)
	}
	return l.Ident(n.Schema) + "." + l.Ident(n.Table)
}

// reserved holds the words that DuckDB, PostgreSQL or Trino do not take as a bare name.
var reserved = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`all alter analyse analyze and anti any array as asc asof asymmetric at authorization
		between binary both by case cast check collate collation column columns concurrently constraint create cross cube
		current_catalog current_date current_path current_role current_schema current_time current_timestamp current_user
		day deallocate default deferrable delete desc describe distinct do drop else end escape except execute exists extract
		false fetch filter for foreign freeze from full generated glob grant group grouping having hour ilike in initially
		inner insert intersect interval into is isnull join json_array json_exists json_object json_query json_table json_value
		lambda lateral leading left like limit listagg localtime localtimestamp map minute month natural normalize not notnull
		null offset on only or order outer over overlaps pivot pivot_longer pivot_wider placing positional precision prepare
		primary qualify recursive references returning right rollup row second select semi session_user show similar skip some
		struct summarize symmetric system_user table tablesample then time timestamp to trailing trim true try_cast uescape
		union unique unnest unpack unpivot user using values variadic verbose when where window with within year`) {
		words[word] = true
	}
	return words
}()
