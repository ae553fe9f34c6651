package sqlgen

// trinoSorted opens an expression in which "sorted" is a group's values in order. Trino's own percentiles are approximate.
const trinoSorted = "transform(ARRAY[array_sort(array_agg(%[1]s) FILTER (WHERE %[1]s IS NOT NULL))], sorted -> "

// Trino is the dialect of Trino.
var Trino = &Dialect{
	Name:        "trino",
	Lexical:     Standard,
	Truncate:    "date_trunc('%s', CAST(%s AS TIMESTAMP(9)))", // a lower precision would round first
	Add:         "date_add('%[4]s', %[2]s%[3]d, CAST(%[1]s AS TIMESTAMP(9)))",
	AddDays:     "date_add('day', %[2]s, %[1]s)",
	DaysBetween: "date_diff('day', CAST(%s AS DATE), CAST(%s AS DATE))",
	DayOfWeek:   "day_of_week(%s)",
	DayOfYear:   "day_of_year(%s)",
	Local:       "CAST(%s AT TIME ZONE %s AS TIMESTAMP(9))",
	// One sequence holds 10,000 values at most, so two are multiplied.
	Series: "(SELECT date_add('%[4]s', %[3]d * step, CAST(%[1]s AS TIMESTAMP(9))) AS moment" +
		" FROM (VALUES greatest(0, date_diff('%[4]s', CAST(%[1]s AS TIMESTAMP(9)), %[2]s) / %[3]d)) AS steps(total)," +
		" UNNEST(sequence(0, total, 10000)) AS blocks(block), UNNEST(sequence(block, least(block + 9999, total))) AS series(step)) AS series",
	Divisor: "NULLIF(CAST(%s AS DOUBLE), 0)",
	Same:    "%s IS NOT DISTINCT FROM %s",
	Continuous: trinoSorted + "transform(ARRAY[1 + DOUBLE '%[2]v' * (cardinality(sorted) - 1)], place ->" +
		" sorted[CAST(floor(place) AS BIGINT)] + (place - floor(place)) * (sorted[CAST(ceil(place) AS BIGINT)] - sorted[CAST(floor(place) AS BIGINT)]))[1])[1]",
	Discrete:    trinoSorted + "sorted[greatest(1, CAST(ceil(%[2]v * cardinality(sorted)) AS BIGINT))])[1]",
	Approximate: "approx_percentile(CAST(%s AS DOUBLE), %v)",
	Sort:        "%s",
	Unusual:     "regexp_like(%s, '[^ -~]|.{200}')",
}
