package servertest

import (
	"errors"
	"strings"
	"testing"

	"cairn/internal/warehouse"
)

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
