package servertest

import (
	"fmt"
	"testing"
	"time"

	"cairn/internal/access"
)

func TestAServerBarsEveryValueAndReadsTheClock(t *testing.T) {
	s := newShop(t)
	count := func(condition string) func() string {
		s.restart(fmt.Sprintf(`
			tables = ["shop.orders"]
			[row_filters.own]
			"shop.orders" = %q
			[roles.analyst]
			[roles.outsider]
			row_filter = "own"
			[people.ana]
			role = "outsider"
			region = ["EMEA", "APAC"]`, condition))
		s.apply(s.grants())
		return func() string {
			scope := s.scope(access.Principal{Role: "outsider", Attributes: s.rules.People["ana"].Attributes})
			db, err := s.source().Open(t.Context(), scope)
			must(t, err)
			defer db.Close()
			return show(db.Query(t.Context(), "SELECT count(*), min(region) FROM "+db.Relation(scope.Tables[0].Name), 0))
		}
	}
	const onlyOHare = "100 O'Hare $$"
	for _, condition := range []string{"region <> :region", "id NOT IN (SELECT id FROM shop.orders WHERE region = :region)"} {
		if got := count(condition)(); got != onlyOHare {
			t.Errorf("%s: got %s", condition, got)
		}
	}

	ends := time.Now().Add(8 * time.Second)
	rows := count("region NOT IN (:region) AND now() < TIMESTAMP '" + ends.In(time.FixedZone("Tokyo", 9*60*60)).Format(time.DateTime) + "'")
	if got := rows(); got != onlyOHare && time.Until(ends) > time.Second {
		t.Errorf("before access ended, got %s", got)
	}
	if time.Sleep(time.Until(ends)); rows() != "0 <nil>" {
		t.Errorf("after access ended, got %s", rows())
	}
}
