package local

import "testing"

func TestAJoinToAnEmptyTableLosesNoGroup(t *testing.T) {
	db, err := Memory()
	must(t, err)
	defer db.Close()
	var groups int
	must(t, db.QueryRow(`
		CREATE TABLE lines AS SELECT i AS sale, 10 + 9 * i AS amount, 5 * i AS size, TIMESTAMP '2024-01-01' + to_days(i) AS happened, 1 AS tenant FROM range(3) AS t(i);
		CREATE TABLE sales AS SELECT i AS sale, i AS customer, 1 AS tenant FROM range(3) AS t(i);
		CREATE TABLE plans (customer BIGINT, starts DATE, ends DATE, tier VARCHAR, tenant INTEGER);
		SELECT count(*) FROM (
			SELECT sales.customer, sum(net) AS total
			FROM (SELECT sale, happened, amount - size AS net FROM lines WHERE tenant = 1) AS lines
			LEFT JOIN (SELECT sale, customer FROM sales WHERE tenant = 1) AS sales ON lines.sale = sales.sale
			LEFT JOIN (SELECT customer, starts, ends, tier FROM plans WHERE tenant = 1) AS plans ON sales.customer = plans.customer
				AND happened >= starts AND (happened < ends OR ends IS NULL)
			WHERE plans.tier IS NULL GROUP BY 1
		) WHERE total > 2`).Scan(&groups))
	if groups != 3 {
		t.Errorf("%d groups of 3", groups)
	}
}
