package sqlgen

// trinoSorted opens an expression in which "sorted" is a group's values in order. Trino's own percentiles are approximate.
const trinoSorted = "transform(ARRAY[array_sort(array_agg({0}) FILTER (WHERE {0} IS NOT NULL))], sorted -> "

// Trino is the dialect of Trino.
var Trino = &Dialect{
	Name:    "trino",
	Lexical: Standard,
	forms: withStandard(map[Form]string{
		Truncate:       "date_trunc('{0}', CAST({1} AS TIMESTAMP(9)))", // a lower precision would round first
		Add:            "date_add('{3}', {1}{2}, CAST({0} AS TIMESTAMP(9)))",
		AddDays:        "date_add('day', {1}, {0})",
		DaysBetween:    "date_diff('day', CAST({0} AS DATE), CAST({1} AS DATE))",
		SecondsBetween: "date_diff('second', CAST({0} AS TIMESTAMP(9)), CAST({1} AS TIMESTAMP(9)))",
		DayOfWeek:      "day_of_week({0})",
		DayOfYear:      "day_of_year({0})",
		Local:          "CAST({0} AT TIME ZONE {1} AS TIMESTAMP(9))",
		Zoned:          "with_timezone({0}, {1})",
		// One sequence holds 10,000 values at most, so two are multiplied.
		Series: "(SELECT date_add('{3}', {2} * step, CAST({0} AS TIMESTAMP(9))) AS moment" +
			" FROM (VALUES greatest(0, date_diff('{3}', CAST({0} AS TIMESTAMP(9)), {1}) / {2})) AS steps(total)," +
			" UNNEST(sequence(0, total, 10000)) AS blocks(block)," +
			" UNNEST(sequence(block, least(block + 9999, total))) AS series(step)) AS series",
		Divisor: "NULLIF(CAST({0} AS DOUBLE), 0)",
		Continuous: trinoSorted + "transform(ARRAY[1 + CAST({1} AS DOUBLE) * (cardinality(sorted) - 1)], place ->" +
			" sorted[CAST(floor(place) AS BIGINT)] + (place - floor(place)) *" +
			" (sorted[CAST(ceil(place) AS BIGINT)] - sorted[CAST(floor(place) AS BIGINT)]))[1])[1]",
		Discrete:    trinoSorted + "sorted[greatest(1, CAST(ceil({1} * cardinality(sorted)) AS BIGINT))])[1]",
		Approximate: "approx_percentile(CAST({0} AS DOUBLE), {1})",
		Hash:        "from_base(substr(to_hex(md5(to_utf8({0}))), 1, 8), 16)",
		Unusual:     "regexp_like({0}, '[^ -~]|.{200}')",
		SplitPart:   "COALESCE(split_part({0}, {1}, {2}), substr({0}, 1, 0))", // Trino gives NULL past the last part
	}),
}
