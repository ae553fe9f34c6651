package access

import (
	"context"
	"strings"
	"testing"

	"cairn/internal/warehouse"
	"cairn/internal/warehouse/local"
	"cairn/test/harness"
)

// traced notes the last SQL that it ran.
type traced struct {
	warehouse.DB
	warehouse.RollupStore
	last *string
}

func (d traced) Query(ctx context.Context, sql string, limit int) (*warehouse.Rows, error) {
	*d.last = sql
	return d.DB.Query(ctx, sql, limit)
}

func (d traced) QueryRollups(ctx context.Context, sql string, params []any, limit int, literal func() string) (*warehouse.Rows, error) {
	*d.last = sql
	return d.RollupStore.QueryRollups(ctx, sql, params, limit, literal)
}

// A database that offers no rollups runs provenance's own SQL, which counts each cell's people exactly.
func TestSketchesAndRollupsHideTheSameCells(t *testing.T) {
	var last string
	var sketched, rolledUp int
	eachRole(t, 120, func(t *testing.T, d dice, calls int) int {
		r := d.role()
		r.minimum = pick(d, 2, 2, 3, 5, 10)
		s := newShop(t, r.toml(), d.world().sql())
		c, w := s.warehouse()
		exact := s.serve(c, harness.Wrapping(w, func(db warehouse.DB) warehouse.DB { return struct{ warehouse.DB }{db} }), s.grant(r.who()))
		tuned := harness.Wrapping(w, func(db warehouse.DB) warehouse.DB { return traced{db, db.(warehouse.RollupStore), &last} })
		hosts := []host{s.serve(c, tuned, s.grant(r.who())), s.serve(c, tuned, s.grant(r.who()))} // each has its own cache
		d.offered = exact("list_metrics", "{}").text
		for range calls {
			arguments := encode(d.plainRequest())
			want := exact("query_metric", arguments)
			for _, h := range hosts {
				last = ""
				if got := h("query_metric", arguments); got != want {
					t.Fatalf("for %s under\n%s\n%s\n got %s\nwant %s", r.who(), r.toml(), arguments, got.text, want.text)
				}
				if strings.Contains(last, "bit_or(") {
					sketched++
					rolledUp += min(1, strings.Count(last, "cairn_rollup_"))
				}
				w.(*local.Store).WaitForRollups()
			}
		}
		return calls
	})
	t.Logf("sketches vouched for %d answers, %d of them on rollups", sketched, rolledUp)
	if rolledUp < 5 {
		t.Error("too few to show that those are right")
	}
}
