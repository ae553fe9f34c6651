package plan

import (
	"fmt"
	"slices"
	"strings"

	"cairn/internal/sqlgen"
)

// manyRows is the size of a joined table from which it pays to count before joining.
const manyRows = 200_000

// steer has the engine hash a large joined table, where more of the fact's rows pass its filters. DuckDB
// takes any filter to keep a fifth, and so would hash the fact. A filter that keeps every key evens that out.
func (j *joins) steer() {
	if j.Count == nil || len(j.sel.Joins) == 0 || len(j.sel.Where) == 0 || slices.ContainsFunc(j.sel.Where, j.readsBeyond) {
		return
	}
	all := j.count(&sqlgen.Select{From: j.scans[""].own.From})
	if all < manyRows {
		return
	}
	for _, sc := range j.scans {
		i := slices.IndexFunc(j.sel.Joins, func(join sqlgen.Join) bool { return join.Relation == sc.Relation })
		if i < 0 {
			continue
		}
		rows := j.count(&sqlgen.Select{From: sc.own.From})
		if rows >= manyRows && all > rows && j.count(&sqlgen.Select{From: j.sel.From, Where: j.sel.Where}) > rows {
			j.sel.Joins[i].On = append(j.sel.Joins[i].On, fmt.Sprintf(j.Dialect.KeepsAll, sc.key))
		}
	}
}

func (j *joins) count(rows *sqlgen.Select) int64 {
	rows.Columns = []sqlgen.Output{{Expr: "COUNT(*)"}}
	return j.Count(rows.String())
}

// readsBeyond reports whether a condition may read more than the block's own table.
func (j *joins) readsBeyond(condition string) bool {
	return strings.Contains(condition, "SELECT") || slices.ContainsFunc(j.sel.Joins, func(join sqlgen.Join) bool {
		return join.Relation.Alias == "" || strings.Contains(condition, sqlgen.Standard.Ident(join.Relation.Alias)+".")
	})
}
