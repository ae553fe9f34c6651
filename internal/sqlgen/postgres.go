package sqlgen

// Postgres is the dialect of PostgreSQL.
var Postgres = &Dialect{
	Name:        "postgres",
	Lexical:     Standard,
	NoCollation: "SELECT COUNT(*) WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_collation WHERE NOT collisdeterministic)",
	// A comparison between two types of time is not leakproof, so it would not pass a security barrier to an index.
	untypedDays: true,
	forms: withStandard(map[Form]string{
		Truncate:       "date_trunc('{0}', CAST({1} AS TIMESTAMP))", // of a date, it would give a zoned timestamp
		Add:            "({0} {1} INTERVAL '{2} {3}')",
		AddDays:        "({0} + {1} * INTERVAL '1 day')",
		DaysBetween:    "(CAST({1} AS DATE) - CAST({0} AS DATE))",
		SecondsBetween: "EXTRACT(EPOCH FROM CAST({1} AS TIMESTAMP) - CAST({0} AS TIMESTAMP))",
		DayOfWeek:      "CAST(EXTRACT(ISODOW FROM {0}) AS INTEGER)",
		DayOfYear:      "CAST(EXTRACT(DOY FROM {0}) AS INTEGER)",
		Series:         "generate_series({0}, {1}, INTERVAL '{2} {3}') AS series(moment)",
		Divisor:        "NULLIF(CAST({0} AS DOUBLE PRECISION), 0)",
		// A FULL JOIN needs a condition that can be hashed. Each CASE only gives both arrays one type.
		Same:        "ARRAY[CASE WHEN FALSE THEN {1} ELSE {0} END] = ARRAY[CASE WHEN FALSE THEN {0} ELSE {1} END]",
		Continuous:  "percentile_cont({1}) WITHIN GROUP (ORDER BY {0})",
		Discrete:    "percentile_disc({1}) WITHIN GROUP (ORDER BY {0})",
		Approximate: "percentile_cont({1}) WITHIN GROUP (ORDER BY {0})",
		ByBytes:     `{0} COLLATE "C"`,
		Hash:        "CAST(CAST('x' || substr(md5({0}), 1, 8) AS BIT(32)) AS BIGINT)",
		Unusual:     "({0} ~ '[^ -~]|.{200}')",
		Round:       "round(CAST({0} AS NUMERIC), {1})",
	}),
}
