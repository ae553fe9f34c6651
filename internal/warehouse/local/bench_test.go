package local

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"cairn/internal/config"
)

// millionOrders is a shop of Parquet files, with 1,000,000 orders and twice as many lines.
func millionOrders(b *testing.B) (*shop, func(*config.Config)) {
	s := newShop(b)
	data := filepath.Join(s.dir, "data")
	must(b, os.MkdirAll(filepath.Join(data, "shop"), 0o700))
	s.change(fmt.Sprintf(`
		COPY (SELECT i AS id, ['EMEA', 'APAC', 'AMER'][CAST(hash(i) %% 3 AS INTEGER) + 1] AS region, CAST(hash(-i) %% 99999 / 100 AS DECIMAL(12, 2)) AS amount,
			DATE '2024-01-01' + CAST(i // 1000 AS INTEGER) AS placed, 'person' || hash(i) %% 300000 || '@example.com' AS email, 'card' || i AS card
			FROM range(1000000) AS t(i)) TO '%s/shop/orders.parquet';
		COPY (SELECT i AS id, i // 2 AS order_id, 'SKU-' || hash(i) %% 500 AS sku, CAST(hash(-i) %% 9999 / 100 AS DECIMAL(12, 2)) AS price
			FROM range(2000000) AS t(i)) TO '%[1]s/shop/lines.parquet'`, data))
	return s, func(c *config.Config) { c.Warehouse = config.Warehouse{Files: data} }
}

func BenchmarkWarehouse(b *testing.B) {
	s, files := millionOrders(b)
	b.Run("snapshot", func(b *testing.B) {
		for b.Loop() {
			must(b, os.RemoveAll(s.folder.dir))
			s = s.restart(files)
			s.source()
		}
	})
	b.Run("role file", func(b *testing.B) {
		for b.Loop() {
			s = s.restart(files)
			db := s.open("lead", "EMEA")
			must(b, os.Remove(db.(*database).instance().path))
			db.Close()
		}
	})
	s = s.restart(files)
	s.open("lead", "EMEA").Close()
	scope := s.scope("lead", "EMEA")
	request := func(b *testing.B) {
		db, err := s.source().Open(b.Context(), scope)
		must(b, err)
		defer db.Close()
		_, err = db.Query(b.Context(), "SELECT count(*) FROM shop.orders", 0)
		must(b, err)
	}
	b.Run("warm start", func(b *testing.B) {
		for b.Loop() {
			s = s.restart(files)
			request(b)
		}
	})
	b.Run("request", func(b *testing.B) {
		for b.Loop() {
			request(b)
		}
	})
	b.Run("the same query sent straight", func(b *testing.B) {
		var count int
		admin := s.open("lead", "EMEA").(*database).instance().admin
		for b.Loop() {
			must(b, admin.QueryRow("SELECT count(*) FROM "+readCatalog+".shop.orders").Scan(&count))
		}
	})
}
