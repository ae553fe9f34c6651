package servertest

import (
	"strings"
	"testing"
)

func TestKeysThatOnlyAJoinTakesForEqual(t *testing.T) {
	for _, c := range []struct{ key, values, other, want string }{
		{"TEXT", "('a'), ('A')", "TEXT", `"rows":[["x",1]]`},
		{"TEXT", "('a'), ('A')", "VARCHAR(5)", `"rows":[["x",1]]`},
		{"TEXT", "('a'), ('A')", "TEXT COLLATE shop.blind", "equals several"},
		{"VARCHAR(5)", "('a'), ('a ')", "CHAR(5)", "equals several"},
	} {
		t.Run(c.other, func(t *testing.T) {
			s := newLiveServer(t, "postgres")
			s.administer(`CREATE SCHEMA shop; CREATE COLLATION shop.blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
				CREATE TABLE shop.users (id %s, tier TEXT DEFAULT 'x'); INSERT INTO shop.users (id) VALUES %s;
				CREATE TABLE shop.buys (buyer %s, day DATE); INSERT INTO shop.buys VALUES ('a', '2026-01-01')`, c.key, c.values, c.other)
			p := s.serve("", map[string]string{"roles.toml": "tables = ['shop.*']\n[roles.analyst]", "model.yml": `models:
  - name: users
    semantic_model: true
    columns:
      - { name: id, entity: { type: primary, name: user } }
      - { name: tier, dimension: categorical }
  - name: buys
    semantic_model: true
    agg_time_dimension: day
    primary_entity: buy
    columns:
      - { name: buyer, entity: { type: foreign, name: user } }
      - { name: day, granularity: day, dimension: time }
    metrics: [{ name: buys, agg: count, expr: 1 }]`})
			if got := call(t, p, analyst, `{"metrics": ["buys"], "group_by": ["user__tier"]}`).Text; !strings.Contains(got, c.want) {
				t.Errorf("got %s", got)
			}
		})
	}
}
