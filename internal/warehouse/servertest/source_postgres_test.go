package servertest

import (
	"errors"
	"strings"
	"testing"

	"cairn/internal/warehouse"
	"cairn/internal/warehouse/postgres"
)

func init() {
	dialects["postgres"] = &dialect{
		source: postgres.Source, secret: "PGPASSWORD", create: "CREATE TABLE %s (%s)", own: "to_char(day, 'FMDay')",
		uncopyable: "INT[]", blindText: "TEXT COLLATE shop.blind", hasSnapshots: true, hasVersions: true,
		values: []value{
			{"BOOLEAN", "false", "BOOLEAN", "false"},
			{"SMALLINT", "-32768", "SMALLINT", "-32768"},
			{"BIGINT", "-9223372036854775808", "BIGINT", "-9223372036854775808"},
			{"NUMERIC(38, 10)", "1234567890123456789012345678.0123456789", "DECIMAL(38, 10)", "1234567890123456789012345678.0123456789"},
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
			{"TIMESTAMP", "'1969-12-31 23:59:59.999999'", "TIMESTAMP", "1969-12-31 23:59:59.999999"},
			{"TIMESTAMPTZ", "'2026-06-01 23:30:00.25-04'", "TIMESTAMPTZ", "2026-06-02T03:30:00.25Z"},
		},
	}
}

func TestSourceOnPostgresDoesNotCopyATableThatLooksEmpty(t *testing.T) {
	newServer(t, "postgres")
	s := newSourceTest(t)
	s.load(manyRows)
	reading, tables := s.begin("shop.many")
	if many := tables[0]; many.Rows != 30000 || many.Bytes < 30000*20 {
		t.Errorf("the estimate is %d rows of %d bytes", many.Rows, many.Bytes)
	}
	s.administer("BEGIN; TRUNCATE shop.many; INSERT INTO shop.many VALUES (1); COMMIT")
	if err := reading.Read(t.Context(), tables[0].Name, nil, &recorder{}); !errors.Is(err, warehouse.ErrBusy) {
		t.Errorf("got %v", err)
	}
}

func TestSourceOnPostgresDoesNotBypassRowSecurity(t *testing.T) {
	newServer(t, "postgres")
	s := newSourceTest(t)
	s.load(manyRows)
	s.administer("ALTER TABLE shop.many ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON shop.many USING (id < 7)")
	reading, tables := s.begin("shop.many")
	if err := reading.Read(t.Context(), tables[0].Name, nil, &recorder{}); err == nil || !strings.Contains(err.Error(), "bypass_row_security") {
		t.Errorf("the owner got %v", err)
	}
	must(t, reading.Close())
	s.administer("ALTER TABLE shop.many FORCE ROW LEVEL SECURITY")
	reading, _ = s.begin("shop.many")
	if rows := s.read(reading, tables[0].Name); len(rows) != 7 {
		t.Errorf("under the policy there are %d rows", len(rows))
	}
}
