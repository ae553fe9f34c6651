package local

import (
	"strings"
	"testing"

	"cairn/internal/schema"
)

// manyOrders makes the orders a large table. They are of no region, and add nothing to any sum.
const manyOrders = "INSERT INTO shop.orders (id) SELECT 0 FROM range(200000)"

func newClonedShop(t *testing.T) *shop {
	s := newShop(t)
	s.change(manyOrders)
	if s.source(); len(s.files("*/"+cloneFile)) != 1 {
		t.Fatal("the source was not cloned")
	}
	return s
}

func TestNoRoleReadsAClone(t *testing.T) {
	s := newClonedShop(t)
	s.expect("analyst", "", `SELECT sum(id), (SELECT string_agg(table_name, ' ' ORDER BY table_name) FROM duckdb_tables()),
		(SELECT count(*) FROM duckdb_views() WHERE NOT internal) FROM shop.orders`, "4498500 lines orders 0")
	holdsNothingElse(t, s)
}

func TestACloneAnswersWhileAWriterHoldsTheSource(t *testing.T) {
	s := newClonedShop(t)
	writer := s.spawn("writer", addOrder)
	if line := writer.line(); line != "holding" {
		t.Fatal(line)
	}
	s.expect("lead", "EMEA", sumOfIDs, emeaSum)
	if !strings.Contains(s.source().Note(), "copy made at") {
		t.Errorf("note: %q", s.source().Note())
	}
	writer.kill() // its change is now in the log alone, which a clone would lack
	s.restart().expect("lead", "EMEA", sumOfIDs, addedSum)
}

func TestADamagedCloneIsMadeAgain(t *testing.T) {
	s := newClonedShop(t)
	for name, harm := range harms {
		if name == "as new" { // a clone is never empty on its way
			continue
		}
		t.Log(name)
		must(t, harm(s.files("*/" + cloneFile)[0]))
		s.expect("lead", name, sumOfIDs, "<nil>")
		s.expect("lead", "EMEA", sumOfIDs, emeaSum)
	}
}

func TestASourceThatIsMostlyNotInUseIsNotCloned(t *testing.T) {
	s := newShop(t)
	s.change(manyOrders + "; CREATE TABLE shop.events AS SELECT hash(i) FROM range(1000000) AS t(i)")
	s.expect("lead", "EMEA", sumOfIDs, emeaSum)
	if files := s.files("*/" + cloneFile); len(files) > 0 {
		t.Errorf("copies: %v", files)
	}
}

func TestASchemaMayHaveTheNameOfItsFile(t *testing.T) {
	s := newShop(t)
	s.change(manyOrders + "; CREATE SCHEMA source.source; CREATE TABLE source.source.orders AS FROM shop.orders")
	source, err := s.Current(t.Context(), schema.UseAll(schema.ParseName("orders")))
	must(t, err)
	db, err := source.Whole(t.Context())
	must(t, err)
	defer db.Close()
	if got := show(db.Query(t.Context(), "SELECT sum(id) FROM source.orders", 0)); got != "4498500" || len(s.files("*/"+cloneFile)) != 1 {
		t.Errorf("got %s from %v", got, s.files("*/*"))
	}
}

func TestAConditionSeesOnlyTheTablesOwnColumns(t *testing.T) {
	files, _ := newShopOfFiles(t)
	for _, s := range []*shop{newShop(t), newClonedShop(t), files} {
		scope := s.scope("lead", "EMEA")
		scope.Table(schema.Name{Schema: "shop", Table: "lines"}).Condition = "(SELECT len(json_keys(to_json(orders))) FROM shop.orders LIMIT 1) = 7"
		db, err := s.source().Open(t.Context(), scope)
		must(t, err)
		defer db.Close()
		if got := show(db.Query(t.Context(), "SELECT count(*) FROM shop.lines", 0)); got != "6000" {
			t.Errorf("got %s", got)
		}
	}
}
