package sqlgen

// Postgres is the dialect of PostgreSQL.
var Postgres = &Dialect{
	Name:        "postgres",
	Lexical:     Standard,
	Truncate:    "date_trunc('%s', CAST(%s AS TIMESTAMP))", // of a date, it would give a zoned timestamp
	Add:         "(%s %s INTERVAL '%d %s')",
	AddDays:     "(%s + (%s) * INTERVAL '1 day')",
	DaysBetween: "(CAST(%[2]s AS DATE) - CAST(%[1]s AS DATE))",
	DayOfWeek:   "CAST(EXTRACT(ISODOW FROM %s) AS INTEGER)",
	DayOfYear:   "CAST(EXTRACT(DOY FROM %s) AS INTEGER)",
	Local:       "(%s AT TIME ZONE %s)",
	Series:      "generate_series(CAST(%s AS TIMESTAMP), CAST(%s AS TIMESTAMP), INTERVAL '%d %s') AS series(moment)",
	Divisor:     "NULLIF(CAST(%s AS DOUBLE PRECISION), 0)",
	Same:        "ARRAY[%s] = ARRAY[%s]", // a FULL JOIN needs a condition that can be hashed
	Continuous:  "percentile_cont(%[2]v) WITHIN GROUP (ORDER BY %[1]s)",
	Discrete:    "percentile_disc(%[2]v) WITHIN GROUP (ORDER BY %[1]s)",
	Approximate: "percentile_cont(%[2]v) WITHIN GROUP (ORDER BY %[1]s)",
	Sort:        `%s COLLATE "C"`,
	Unusual:     "(%s ~ '[^ -~]|.{200}')",
	NoCollation: "SELECT COUNT(*) WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_collation WHERE NOT collisdeterministic)",
	// A comparison between two types of time is not leakproof, so it would not pass a security barrier to an index.
	UntypedDays: true,
}
