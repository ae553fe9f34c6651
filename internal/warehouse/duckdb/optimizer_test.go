package duckdb

import "testing"

func TestAJoinToAnEmptyTableLosesNoGroup(t *testing.T) {
	db, err := Memory()
	must(t, err)
	defer db.Close()
	var groups int
	must(t, db.QueryRow(`
		CREATE TABLE lines AS SELECT i AS sale, 10 + i AS amount, i AS size, 1 AS tenant FROM range(3) AS t(i);
		CREATE TABLE sales AS SELECT i AS sale, i AS customer, 1 AS tenant FROM range(3) AS t(i);
		CREATE TABLE plans (customer BIGINT, tier VARCHAR, tenant INTEGER);
		SELECT count(*) FROM (
			SELECT sales.customer, sum(net) AS total
			FROM (SELECT sale, amount - size AS net FROM lines WHERE tenant = 1) AS lines
			LEFT JOIN (SELECT sale, customer FROM sales WHERE tenant = 1) AS sales ON lines.sale = sales.sale
			LEFT JOIN (SELECT customer, tier FROM plans WHERE tenant = 1) AS plans ON sales.customer = plans.customer
			WHERE plans.tier IS NULL GROUP BY 1
		) WHERE total > 2`).Scan(&groups))
	if groups != 3 {
		t.Errorf("%d groups of 3", groups)
	}
}
