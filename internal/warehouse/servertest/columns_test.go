package servertest

import (
	"strings"
	"testing"
)

func TestAColumnAddedLaterIsClosedToARoleThatListsItsColumns(t *testing.T) {
	s := newShop(t)
	roles := strings.Replace(shopRoles, `deny = { "shop.orders" = ["card"] }`, `columns = { "shop.orders" = ["id", "region"] }`, 1)
	s.restart(roles)
	s.apply(s.grants())
	s.exec("ALTER TABLE shop.orders ADD COLUMN salary INTEGER")
	if engine == "trino" { // whose rules can only deny
		s.expectRefusal(roles, "EMEA", "can read shop.orders.salary")
		s.apply(s.grants())
	}
	s.restart(roles)
	db := s.open("lead", "EMEA")
	if got := show(db.Query(t.Context(), "SELECT * FROM "+db.Relation(orders)+" AS o ORDER BY id LIMIT 1", 0)); got != "0 EMEA" {
		t.Errorf("got %s", got)
	}
	for _, column := range []string{"salary", "card", "email"} {
		for _, from := range []string{"shop.orders", db.Relation(orders)} {
			if rows, err := db.Query(t.Context(), "SELECT "+column+" FROM "+from+" AS o", 1); err == nil {
				t.Errorf("%s of %s gave %v", column, from, rows.Values)
			}
		}
	}
}
