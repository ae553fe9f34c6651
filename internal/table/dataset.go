package table

import (
	"cmp"
	"context"
	"database/sql"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

// FromParquetDataset returns what reads the Parquet files of a folder as one table, after FROM. Columns are
// matched by name. A folder such as year=2026 beneath it adds the column year, unless the files have it.
//
// DuckDB could find those columns itself, but it would also take them from the folders above the table.
func FromParquetDataset(ctx context.Context, conn *sql.Conn, dir string, parts []string) (string, error) {
	at := problem.Place{File: dir}
	patterns := make([]string, len(parts))
	for i, part := range parts {
		patterns[i] = pathLiteral(part)
	}
	const fileColumn = "cairn_file"
	from := "read_parquet([" + strings.Join(patterns, ", ") + "], union_by_name = true, hive_partitioning = false, " +
		"filename = '" + fileColumn + "')"
	var joined string
	err := conn.QueryRowContext(ctx, "SELECT string_agg(column_name, chr(31)) FROM (DESCRIBE FROM "+from+")").Scan(&joined)
	if err != nil {
		return "", cmp.Or(ctx.Err(), at.Errorf("holds a file that is not a whole Parquet file; export it again"))
	}
	header := slices.DeleteFunc(strings.Split(joined, "\x1f"), func(name string) bool { return name == fileColumn })
	var values []string
	for _, name := range header {
		values = append(values, "file."+sqlgen.DuckDB.Ident(name))
	}
	keys, partitions := partitionsOf(dir, parts)
	for i, key := range keys {
		if !slices.ContainsFunc(header, func(name string) bool { return strings.EqualFold(name, key) }) {
			header, values = append(header, key), append(values, partitionValue(parts, partitions[i], fileColumn))
		}
	}
	for i, name := range columnNames(header) {
		values[i] += " AS " + sqlgen.DuckDB.Ident(name)
	}
	return "(SELECT " + strings.Join(values, ", ") + " FROM " + from + " AS file)", nil
}

// partitionsOf returns the keys in the parts' folders, and each key's value for each part. A missing value is empty.
func partitionsOf(dir string, parts []string) (keys []string, values [][]string) {
	decode := func(text string) string {
		decoded, _ := url.PathUnescape(text) // a lone % stands for itself
		return cmp.Or(decoded, text)
	}
	for i, part := range parts {
		for folder := range strings.SplitSeq(strings.TrimPrefix(filepath.Dir(part), dir), string(filepath.Separator)) {
			key, value, isPartition := strings.Cut(folder, "=")
			if !isPartition {
				continue
			}
			if key = decode(key); !slices.Contains(keys, key) {
				keys, values = append(keys, key), append(values, make([]string, len(parts)))
			}
			if value != "__HIVE_DEFAULT_PARTITION__" && value != "NULL" {
				values[slices.Index(keys, key)][i] = decode(value)
			}
		}
	}
	return keys, values
}

// partitionValue is SQL for a key's value in the file that a row comes from. The values decide its type.
func partitionValue(parts, values []string, fileColumn string) string {
	all := func(fits func(string) bool) bool {
		return !slices.ContainsFunc(values, func(value string) bool { return value != "" && !fits(value) })
	}
	parses := func(layout string) func(string) bool {
		return func(value string) bool { _, err := time.Parse(layout, value); return err == nil }
	}
	sqlType := "VARCHAR"
	switch {
	case all(regexp.MustCompile(`^(0|-?[1-9]\d{0,17})$`).MatchString): // 007 is a code
		sqlType = "BIGINT"
	case all(parses(time.DateOnly)):
		sqlType = "DATE"
	case all(parses(time.DateTime)):
		sqlType = "TIMESTAMP"
	case all(func(value string) bool { return value == "true" || value == "false" }):
		sqlType = "BOOLEAN"
	}
	pairs := make([]string, len(parts))
	for i, part := range parts {
		pairs[i] = sqlgen.DuckDB.Literal(part) + ": " + sqlgen.DuckDB.Literal(values[i])
	}
	return "CAST(nullif(MAP {" + strings.Join(pairs, ", ") + "}[" + fileColumn + "], '') AS " + sqlType + ")"
}
