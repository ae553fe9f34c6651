// Package sqlgen writes SQL: the relational tree, its text, and the differences between engines.
package sqlgen

// Dialect is the table of differences between engines. Each entry is a format for fmt.Sprintf;
// an empty one means that the engine cannot compute the thing exactly.
type Dialect struct {
	Name string
	Lexical
	// Truncate takes a unit and a date or timestamp, and gives the start of its period, with no zone.
	Truncate string
	// Add takes a time, a sign ("+" or "-"), a count and a unit (millisecond to day, or month).
	Add string
	// AddDays takes a time and an expression that counts days; DaysBetween takes two dates, the earlier first.
	AddDays, DaysBetween string
	// DayOfWeek (1 is Monday) and DayOfYear take a time.
	DayOfWeek, DayOfYear string
	// Local takes a zoned timestamp and a zone's literal, and gives the wall-clock time there.
	Local string
	// Series takes two timestamp literals, a count and a unit. It is a FROM item with the one column "moment".
	Series string
	// Divisor wraps the right side of "/", so that the division neither truncates nor fails on zero.
	Divisor string
	// Same is an equality under which two NULLs match, fit for a FULL JOIN.
	Same string
	// Continuous, Discrete and Approximate take a value and a fraction, and give a percentile.
	Continuous, Discrete, Approximate string
	// Sort wraps a text expression so that it sorts and compares by its bytes.
	Sort string
	// Unusual is true for text that has a character outside printable ASCII, or more than 200 characters.
	Unusual string
	// MayRepeat is an aggregate over integers that is true when a value repeats, and seldom otherwise.
	MayRepeat string
	// Bitmap counts the distinct values of an integer, given with the lowest and the highest that it can be.
	Bitmap string
	// KeepsAll is a test that any value passes, though the optimizer cannot tell.
	KeepsAll string
	// NoCollation is a query that gives 1 when all the tables' text is equal only by its bytes, and else 0. It is empty where that always holds.
	NoCollation string
	// UntypedDays writes a day that bounds a time as bare text, which takes the time's own type.
	UntypedDays bool
}

// DuckDB is the dialect of the embedded engine.
var DuckDB = &Dialect{
	Name:        "duckdb",
	Lexical:     Standard,
	Truncate:    "date_trunc('%s', %s)",
	Add:         "(%s %s INTERVAL %d %s)",
	AddDays:     "(%s + to_days(CAST(%s AS INTEGER)))",
	DaysBetween: "date_diff('day', %s, %s)",
	DayOfWeek:   "isodow(%s)",
	DayOfYear:   "dayofyear(%s)",
	Local:       "(%s AT TIME ZONE %s)",
	Series:      "generate_series(%s, %s, INTERVAL %d %s) AS series(moment)",
	Divisor:     "NULLIF(%s, 0)",
	Same:        "%s IS NOT DISTINCT FROM %s",
	Continuous:  "quantile_cont(CAST(%s AS DOUBLE), %v)",
	Discrete:    "quantile_disc(%s, %v)",
	Approximate: "approx_quantile(%s, %v)",
	Sort:        "%s",
	Bitmap:      "COALESCE(bit_count(bitstring_agg(CAST(%s AS BIGINT), %d, %d)), 0)",
	KeepsAll:    "hash(%s) IS NOT NULL",
	NoCollation: "SELECT COUNT(*) WHERE NOT EXISTS (FROM duckdb_tables() WHERE sql ILIKE '%collate%')",
	MayRepeat:   "bit_count(bitstring_agg(CAST(%s & 16777215 AS INTEGER), 0, 16777215)) < COUNT(%[1]s)",
	Unusual:     "regexp_matches(%s, '[^ -~]|.{200}')",
}
