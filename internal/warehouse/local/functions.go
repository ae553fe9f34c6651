package local

import (
	"regexp"
	"strings"
	"sync"
)

// deniedFunctions may not be called in a caller's SQL. A name that ends in "_" is a prefix.
const deniedFunctions = `` +
	// These tell of the server, not of the data, or act on it.
	`pg_ duckdb_ has_ json_serialize_ json_deserialize_ __internal_ current_setting current_database current_catalog
	current_schema current_schemas current_query current_query_id current_connection_id current_transaction_id txid_current
	in_search_path getenv getvariable get_block_size format_type version stats vector_type index_key
	nextval currval setval setseed sleep_ms write_log ` +
	// These make a value of any size from a short call, and the engine's memory limit does not count it.
	`repeat range generate_series list_resize array_resize bitstring bitstring_agg equi_width_bins list_reduce array_reduce reduce`

// sizeArgument gives, for the functions that are safe within a size, the position of the argument that sets it.
var sizeArgument = map[string]int{"lpad": 1, "rpad": 1, "printf": 0, "format": 0}

// wide finds a large or computed width, in a number or a format.
var wide = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\d[\d_]{3}|^[\d._]*[eExXbB][-+\d]|%[^a-zA-Z]*\*|\{[^}]*\{`)
})

// checkFunction checks a function by its name and, if it is called with brackets, its node in the tree.
func (g *guard) checkFunction(name string, call map[string]any) {
	name = strings.ToLower(name)
	for denied := range strings.FieldsSeq(deniedFunctions) {
		if name == denied || strings.HasSuffix(denied, "_") && strings.HasPrefix(name, denied) {
			g.refuse("the function %s is not allowed; write the query without it", name)
		}
	}
	if g.isMacro(name) { // its body may call any of those, or hold a key
		g.refuse("the function %s is not allowed; write the query without it", name)
	}
	position, sized := sizeArgument[name]
	if !sized {
		return
	}
	size := ""
	// A qualified call can be a method, whose arguments are one place off.
	if arguments, _ := call["arguments"].([]any); position < len(arguments) && field(call, "schema") == "" && field(arguments[position], "name") == "" {
		size = field(child(child(arguments[position], "expression"), "literal"), "text")
	}
	if size == "" || wide().MatchString(size) {
		g.refuse("%s needs a constant width under 1000; write it as a literal, as in lpad(x, 2, '0')", name)
	}
}
