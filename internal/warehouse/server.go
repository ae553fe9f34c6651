package warehouse

import (
	"net"
	"strings"

	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// IsLocal reports whether a host is this machine, where a connection needs no TLS.
func IsLocal(host string) bool {
	return host == "localhost" || strings.HasPrefix(host, "/") || net.ParseIP(host).IsLoopback()
}

// InUse is a SQL condition that at least the tables in use pass. It takes the SQL for a catalog's schema
// and table, both in lower case.
func InUse(l sqlgen.Lexical, schema, table string, inUse []schema.Name) string {
	conditions := []string{"FALSE"}
	for _, pattern := range inUse {
		parts := []string{"TRUE"}
		for _, part := range [][2]string{{schema, pattern.Schema}, {table, pattern.Table}} {
			if want := part[1]; want != "" && want != "*" {
				parts = append(parts, part[0]+" = "+l.Literal(strings.ToLower(want)))
			}
		}
		conditions = append(conditions, strings.Join(parts, " AND "))
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}
