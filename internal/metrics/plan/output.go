package plan

import (
	"cmp"
	"slices"

	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// output plans the whole query: its values and thresholds, then suppression, order and limit.
func (p planner) output(q *query.Query) *sqlgen.Select {
	if q.Listing != nil {
		f := p.listing(q.Listing, 0)
		if q.Listing.Person != nil {
			f.sel.Having = sqlgen.Infix(sqlgen.Aggregate(sqlgen.CountDistinct, f.table.field(*q.Listing.Person), nil),
				">=", sqlgen.Literal(p.minimum))
		}
		return sorted(f.sel, q, nil, nil)
	}
	var exprs []*sqlgen.Expr
	for _, o := range q.Metrics {
		exprs = append(exprs, o.Value)
	}
	for _, order := range q.Order {
		if order.Hidden != nil {
			exprs = append(exprs, order.Hidden)
		}
	}
	l := p.layers(exprs, q.Thresholds)
	if l.step.isCTE { // others read it too
		l = p.above(l, "answer")
	}
	values, names := make([]value, len(exprs)), q.Columns()[len(q.Groups):]
	for i, e := range exprs {
		values[i] = p.evaluate(l, append(names, "sort_key")[min(i, len(names))], e)
	}
	if p.minimum > 0 {
		values = p.fold(values, len(q.Metrics))
	}
	last, shown := values[0].step.Select, values[:len(q.Metrics)]
	var flags []*sqlgen.Expr
	for _, v := range shown {
		last.Columns = append(last.Columns, sqlgen.Output{Expr: v.expr, Name: freeColumn(last, v.name)})
	}
	for _, v := range shown {
		if v.shown != nil {
			last.Columns = append(last.Columns, sqlgen.Output{Expr: v.shown, Name: freeColumn(last, v.name+"_shown")})
			flags = append(flags, v.shown)
		}
	}
	if p.blurs {
		for _, v := range shown {
			margin := cmp.Or(v.margin, sqlgen.Zero)
			last.Columns = append(last.Columns, sqlgen.Output{Expr: margin, Name: freeColumn(last, v.name+"_margin")})
		}
	}
	return sorted(last, q, flags, values[len(q.Metrics):])
}

// sorted orders and limits the last block. The folded row, whose flags are all false, comes last.
func sorted(last *sqlgen.Select, q *query.Query, flags []*sqlgen.Expr, hidden []value) *sqlgen.Select {
	if last.Offset = q.Offset; len(q.Groups) == 0 {
		return last
	}
	if flags != nil {
		last.OrderBy = []*sqlgen.Expr{sqlgen.Descending.Of(sqlgen.Or(flags...))}
	}
	for _, order := range q.Order {
		var key *sqlgen.Expr
		if order.Hidden != nil {
			key, hidden = hidden[0].expr, slices.Clone(hidden[1:])
		} else {
			key = sqlgen.Column("", last.Columns[order.Column].Name)
		}
		if order.Descending {
			key = sqlgen.Descending.Of(key)
		}
		if !slices.Contains([]sqlgen.Op{sqlgen.OpLiteral, sqlgen.OpParam}, key.Op()) { // a number here would mean a column
			last.OrderBy = append(last.OrderBy, key)
		}
	}
	last.Limit = q.Limit
	return last
}
