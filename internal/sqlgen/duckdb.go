package sqlgen

// DuckDB is the dialect of the embedded engine.
var DuckDB = &Dialect{
	Name:        "duckdb",
	Lexical:     Standard,
	NoCollation: "SELECT COUNT(*) WHERE NOT EXISTS (FROM duckdb_tables() WHERE sql ILIKE '%collate%')",
	forms: withStandard(map[Form]string{
		Truncate:       "date_trunc('{0}', {1})",
		Add:            "({0} {1} INTERVAL {2} {3})",
		AddDays:        "({0} + to_days(CAST({1} AS INTEGER)))",
		DaysBetween:    "date_diff('day', {0}, {1})",
		SecondsBetween: "date_diff('second', {0}, {1})",
		DayOfWeek:      "isodow({0})",
		DayOfYear:      "dayofyear({0})",
		Series:         "generate_series({0}, {1}, INTERVAL {2} {3}) AS series(moment)",
		Divisor:        "NULLIF({0}, 0)",
		// NULLIF is a macro that repeats its operand, so nested divisions would double in size at each level.
		nestedDivisor: "list_transform([{0}], lambda divisor: NULLIF(divisor, 0))[1]",
		Continuous:    "quantile_cont(CAST({0} AS DOUBLE), {1})",
		Discrete:      "quantile_disc({0}, {1})",
		Approximate:   "approx_quantile({0}, {1})",
		Hash:          "CAST('0x' || substr(md5({0}), 1, 8) AS BIGINT)",
		Unusual:       "regexp_matches({0}, '[^ -~]|.{200}')",
	}),
}
