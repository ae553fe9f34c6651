package servertest

import (
	"cairn/internal/warehouse/bigquery"
	"cairn/internal/warehouse/clickhouse"
	"cairn/internal/warehouse/databricks"
	"cairn/internal/warehouse/mysql"
	"cairn/internal/warehouse/postgres"
	"cairn/internal/warehouse/snowflake"
	"cairn/internal/warehouse/trino"
)

const (
	wide   = "1234567890123456789012345678.0123456789"
	lowest = "-9223372036854775808"
	// An hour that New York has twice, and an instant before 1970.
	twice, early = "2026-11-01T05:30:00.25Z", "1969-12-31 23:59:59.999999"
	plainTable   = "CREATE TABLE %s (%s)"
)

var dialects = map[string]*dialect{
	"postgres": {
		source: postgres.Source, secret: "PGPASSWORD", create: plainTable, own: "to_char(day, 'FMDay')",
		uncopyable: "INT[]", blindText: "TEXT COLLATE shop.blind", hasSnapshots: true, hasVersions: true,
		values: []value{
			{"BOOLEAN", "false", "BOOLEAN", "false"},
			{"SMALLINT", "-32768", "SMALLINT", "-32768"},
			{"BIGINT", lowest, "BIGINT", lowest},
			{"NUMERIC(38, 10)", wide, "DECIMAL(38, 10)", wide},
			{"NUMERIC", "9007199254740993.01", "DECIMAL", "9007199254740993.01"},
			{"MONEY", "1200.5", "DECIMAL", "1200.5"},
			{"REAL", "0.1", "DOUBLE", "0.1"},
			{"DOUBLE PRECISION", "0.30000000000000004", "DOUBLE", "0.30000000000000004"},
			{"CHAR(5)", "'ab'", "VARCHAR", "ab"},
			{"TEXT", "''", "VARCHAR", ""},
			{"UUID", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "VARCHAR", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
			{"JSONB", `'{"a":1}'`, "VARCHAR", `{"a": 1}`},
			{"BYTEA", `'\x00ff'`, "BLOB", "00ff"},
			{"DATE", "'1899-12-31'", "DATE", "1899-12-31"},
			{"DATE", "'infinity'", "DATE", "9999-12-31"},
			{"TIME", "'23:59:59.5'", "TIME", "23:59:59.5"},
			{"TIMESTAMP", "'" + early + "'", "TIMESTAMP", early},
			{"TIMESTAMPTZ", "'2026-11-01 01:30:00.25-04'", "TIMESTAMPTZ", twice},
		},
	},
	"trino": {
		source: trino.Source, secret: "TRINO_PASSWORD", create: plainTable, own: "format_datetime(day, 'EEEE')", uncopyable: "ARRAY(INT)",
		values: []value{
			{"BOOLEAN", "false", "BOOLEAN", "false"},
			{"BIGINT", lowest, "BIGINT", lowest},
			{"DECIMAL(38, 10)", wide, "DECIMAL(38, 10)", wide},
			{"REAL", "0.1", "DOUBLE", "0.1"},
			{"DOUBLE", "0.30000000000000004e0", "DOUBLE", "0.30000000000000004"},
			{"CHAR(5)", "'ab'", "VARCHAR", "ab"},
			{"VARCHAR", "'a' || chr(0)", "VARCHAR", "a\x00"},
			{"VARBINARY", "X'00ff'", "BLOB", "00ff"},
			{"DATE", "DATE '1899-12-31'", "DATE", "1899-12-31"},
			{"TIMESTAMP(9)", "TIMESTAMP '2026-01-31 23:59:59.123456789'", "TIMESTAMP_NS", "2026-01-31 23:59:59.123456789"},
		},
		computed: map[string]string{"TIMESTAMP '2026-11-01 01:30:00.25 -04:00'": twice, "TIME '23:59:59.5'": "23:59:59.5"},
	},
	"mysql": {
		source: mysql.Source, secret: "MYSQL_PWD", create: plainTable, own: "dayname(day)",
		uncopyable: "POINT", blindText: "VARCHAR(9) COLLATE utf8mb4_0900_as_ci", hasSnapshots: true,
		values: []value{
			{"BOOLEAN", "2", "INTEGER", "2"},
			{"INT(6) ZEROFILL", "4294967295", "BIGINT", "4294967295"},
			{"BIGINT", lowest, "BIGINT", lowest},
			{"BIGINT UNSIGNED", "18446744073709551615", "UBIGINT", "18446744073709551615"},
			{"BIT(9)", "257", "UBIGINT", "257"},
			{"YEAR", "2026", "INTEGER", "2026"},
			{"DECIMAL(38, 10)", wide, "DECIMAL(38, 10)", wide},
			{"DECIMAL(65, 30)", "0.5", "DECIMAL", "0.5"},
			{"FLOAT", "1234567.5", "DOUBLE", "1.2345675e+06"},
			{"FLOAT", "0.1", "DOUBLE", "0.1"},
			{"DOUBLE", "0.30000000000000004", "DOUBLE", "0.30000000000000004"},
			{"TEXT COLLATE utf8mb4_0900_bin", `'a\0 '`, "VARCHAR", "a\x00 "},
			{"TEXT COLLATE utf8mb4_bin", `'a '`, "VARCHAR", "a"}, // which ignores trailing spaces
			{"VARCHAR(5) CHARACTER SET latin1", "'é '", "VARCHAR", "é"},
			{"ENUM('low', 'it''s (high)')", "2", "VARCHAR", "it's (high)"},
			{"JSON", `'{"a":1}'`, "VARCHAR", `{"a": 1}`},
			{"BINARY(2)", "X'00ff'", "BLOB", "00ff"},
			{"DATE", "'1000-01-01'", "DATE", "1000-01-01"},
			{"DATE", "'0000-00-00'", "DATE", "NULL"},
			{"TIME", "'838:00:00'", "VARCHAR", "838:00:00"},
			{"DATETIME(6)", "'" + early + "'", "TIMESTAMP", early},
			{"TIMESTAMP(6)", "'2026-11-01 01:30:00.25-04:00'", "TIMESTAMPTZ", twice},
		},
	},
	"clickhouse": {
		source: clickhouse.Source, secret: "CLICKHOUSE_PASSWORD", own: "dateName('weekday', day)", uncopyable: "Array(Int32)", hasVersions: true,
		create: "CREATE TABLE %s (%s) ENGINE = MergeTree ORDER BY ()",
		values: []value{
			{"Nullable(Bool)", "false", "BOOLEAN", "false"},
			{"Nullable(UInt32)", "4294967295", "BIGINT", "4294967295"},
			{"Nullable(Int64)", lowest, "BIGINT", lowest},
			{"Nullable(UInt64)", "18446744073709551615", "UBIGINT", "18446744073709551615"},
			{"Nullable(Int128)", "'-170141183460469231731687303715884105727'", "HUGEINT", "-170141183460469231731687303715884105727"},
			{"Nullable(Decimal(38, 10))", "'" + wide + "'", "DECIMAL(38, 10)", wide},
			{"Nullable(Float32)", "0.1", "DOUBLE", "0.1"},
			{"Nullable(Float64)", "0.1 + 0.2", "DOUBLE", "0.30000000000000004"},
			{"LowCardinality(Nullable(String))", `'a\0'`, "VARCHAR", "a\x00"},
			{"Nullable(FixedString(5))", "'ab'", "VARCHAR", "ab"},
			{"Nullable(Enum8('low' = 1, 'high' = 2))", "'high'", "VARCHAR", "high"},
			{"Nullable(Date32)", "'1900-01-01'", "DATE", "1900-01-01"},
			{"Nullable(DateTime64(3, 'America/New_York'))", "toDateTime64('2026-11-01 05:30:00.25', 3, 'UTC')", "TIMESTAMPTZ", twice},
			{"Nullable(DateTime('Asia/Tokyo'))", "'2026-01-01 09:00:00'", "TIMESTAMPTZ", "2026-01-01T00:00:00Z"},
		},
	},
	"databricks": {
		source: databricks.Source, secret: "DATABRICKS_TOKEN", create: plainTable, own: "date_format(day, 'EEEE')",
		uncopyable: "ARRAY<INT>", blindText: "STRING COLLATE UTF8_LCASE",
		values: []value{
			{"BOOLEAN", "false", "BOOLEAN", "false"},
			{"BIGINT", lowest, "BIGINT", lowest},
			{"DECIMAL(38, 10)", wide, "DECIMAL(38, 10)", wide},
			{"FLOAT", "0.1", "DOUBLE", "0.1"},
			{"DOUBLE", "0.30000000000000004", "DOUBLE", "0.30000000000000004"},
			{"STRING", `'a\0'`, "VARCHAR", "a\x00"},
			{"BINARY", "X'00ff'", "BLOB", "00ff"},
			{"DATE", "DATE '1899-12-31'", "DATE", "1899-12-31"},
			{"TIMESTAMP_NTZ", "TIMESTAMP_NTZ '" + early + "'", "TIMESTAMP", early},
			{"TIMESTAMP", "TIMESTAMP '2026-11-01 01:30:00.25-04:00'", "TIMESTAMPTZ", twice},
		},
	},
	"snowflake": {
		source: snowflake.Source, secret: "SNOWFLAKE_TOKEN", create: plainTable, own: "IFF(DAYOFWEEKISO(day) = 1, 'Monday', '')",
		uncopyable: "ARRAY(INT)", hasSnapshots: true, hasVersions: true,
		values: []value{
			{"BOOLEAN", "false", "BOOLEAN", "false"},
			{"NUMBER(38, 0)", "'18446744073709551616'", "HUGEINT", "18446744073709551616"},
			{"NUMBER(9, 0)", "-7", "BIGINT", "-7"},
			{"NUMBER(38, 10)", "'" + wide + "'", "DECIMAL(38, 10)", wide},
			{"DOUBLE", "'0.30000000000000004'", "DOUBLE", "0.30000000000000004"},
			{"VARCHAR", "'a' || CHR(0)", "VARCHAR", "a\x00"},
			{"BINARY", "X'00ff'", "BLOB", "00ff"},
			{"DATE", "'1899-12-31'", "DATE", "1899-12-31"},
			{"TIME", "'23:59:59.5'", "TIME", "23:59:59.5"},
			{"TIMESTAMP_NTZ", "'9999-12-31 23:59:59.999999'", "TIMESTAMP", "9999-12-31 23:59:59.999999"},
			{"TIMESTAMP_TZ", "'2026-11-01 01:30:00.25-04:00'", "TIMESTAMPTZ", twice},
		},
	},
	"bigquery": {
		source: bigquery.Source, secret: "BIGQUERY_KEYFILE_JSON", create: plainTable, own: "FORMAT_DATE('%A', day)",
		uncopyable: "ARRAY<INT64>", hasSnapshots: true, hasVersions: true,
		values: []value{
			{"BOOL", "false", "BOOLEAN", "false"},
			{"INT64", lowest, "BIGINT", lowest},
			{"NUMERIC(38, 9)", "'12345678901234567890123456789.123456789'", "DECIMAL", "12345678901234567890123456789.123456789"},
			{"FLOAT64", "'0.30000000000000004'", "DOUBLE", "0.30000000000000004"},
			{"STRING", "'a' || CHR(0)", "VARCHAR", "a\x00"},
			{"BYTES", "FROM_HEX('00ff')", "BLOB", "00ff"},
			{"DATE", "'0001-01-01'", "DATE", "0001-01-01"},
			{"TIME", "'23:59:59.5'", "TIME", "23:59:59.5"},
			{"DATETIME", "'" + early + "'", "TIMESTAMP", early},
			{"TIMESTAMP", "'2026-11-01 01:30:00.25-04:00'", "TIMESTAMPTZ", twice},
		},
	},
}
