package plan

import (
	"fmt"
	"slices"
	"strings"

	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// output plans the whole query: its values, then suppression, thresholds, ranks, order and limit.
func (p planner) output() *step {
	q := p.query
	if q.Listing != nil {
		return p.sorted(p.listing(), nil)
	}
	nodes := make([]*query.Node, len(q.Metrics))
	for i, o := range q.Metrics {
		nodes[i] = o.Node
	}
	values := p.values(nodes)
	for i, o := range q.Metrics {
		values[i].name = o.Name
	}
	if q.MinimumGroupSize > 0 {
		values = p.fold(values)
	}
	values = p.rank(p.keep(values))
	last := values[0].step
	var flags []string
	for _, v := range values {
		last.Columns = append(last.Columns, sqlgen.Output{Expr: v.filled(), Name: v.name})
	}
	for _, v := range values {
		if v.shown != "" {
			last.Columns = append(last.Columns, sqlgen.Output{Expr: v.shown, Name: v.name + "_shown"})
			flags = append(flags, v.shown)
		}
	}
	return p.sorted(last, flags)
}

// keep applies the thresholds.
func (p planner) keep(values []value) []value {
	if !slices.ContainsFunc(p.query.Metrics, func(o query.Output) bool { return o.Having != nil }) {
		return values
	}
	values = p.seal("kept", values)
	for i, o := range p.query.Metrics {
		if v := values[i]; o.Having != nil {
			v.step.Where = append(v.step.Where, o.Having(v.filled()))
			if v.shown != "" {
				v.step.Where = append(v.step.Where, v.shown)
			}
		}
	}
	return values
}

// rank keeps the leading rows. Ties fall to the groups that sort first.
func (p planner) rank(values []value) []value {
	if !slices.ContainsFunc(p.query.Metrics, func(o query.Output) bool { return o.Rank != nil }) {
		return values
	}
	values = p.seal("ranked", values)
	ranked, numbers := values[0].step, slices.Clone(values)
	values = p.seal("leading", values)
	for i, o := range p.query.Metrics {
		if o.Rank == nil {
			continue
		}
		order := []string{ordered(numbers[i].filled(), !o.Rank.Bottom)}
		var per []string
		for g, group := range ranked.groups {
			order = append(order, ordered(group, false))
			if slices.Contains(o.Rank.Per, g) {
				per = append(per, group)
			}
		}
		place := p.export(ranked, o.Name+"_rank", "ROW_NUMBER()"+over(per, order))
		values[i].step.Where = append(values[i].step.Where, fmt.Sprintf("%s <= %d", place, o.Rank.Count), values[i].filled()+" IS NOT NULL")
	}
	return values
}

// sorted orders and limits the last step. The folded row, whose flags are all false, comes last.
func (p planner) sorted(last *step, flags []string) *step {
	if len(last.groups) == 0 {
		return last
	}
	if flags != nil {
		last.OrderBy = []string{"(" + strings.Join(flags, " OR ") + ") DESC"}
	}
	for _, order := range p.query.Order {
		last.OrderBy = append(last.OrderBy, ordered(sqlgen.Standard.Ident(last.Columns[order.Column].Name), order.Descending))
	}
	last.Limit = p.query.Limit
	return last
}

func ordered(sql string, descending bool) string {
	if descending {
		return sql + " DESC NULLS LAST"
	}
	return sql // every engine puts NULL last when ascending
}

// listing lists the values of the groups. Full joins keep the values that nothing refers to.
// Under a minimum group size, it lists only what enough people hold.
func (p planner) listing() *step {
	f := p.query.Listing
	b := p.table(f)
	b.counts = false
	if f.Person == nil {
		b.kind = "FULL JOIN"
	}
	if sc := b.scans[""]; f.FirstRows > 0 {
		sc.Select, sc.own.Limit = sc.own, f.FirstRows
	}
	if f.Time != nil {
		spine, period := b.spine()
		b.times = []moment{period}
		if b.sel.From == nil {
			b.sel.From = spine
		} else {
			b.sel.Joins = append(b.sel.Joins, sqlgen.Join{Kind: "CROSS JOIN", Relation: spine})
		}
	}
	st := p.newStep("listed", b.sel, b.groups())
	for _, filter := range f.Filters {
		b.where(b.condition(filter))
	}
	st.GroupBy = len(st.groups)
	if f.Person != nil {
		st.Having = fmt.Sprintf("COUNT(DISTINCT %s) >= %d", b.field(*f.Person), p.query.MinimumGroupSize)
	}
	return st
}
