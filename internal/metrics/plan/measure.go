package plan

import (
	"slices"

	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// aggregation is a step that aggregates some rows. More measures of the same rows can be added to it.
type aggregation struct {
	from *factSelect
	step *step
}

// isOwn reports whether a filter can be given to one aggregate of a shared scan.
func isOwn(m *query.Measure, filter query.Filter) bool {
	return filter.Origin != query.FromRequest && !filter.ReadsTime() && !filter.NarrowsJoin &&
		m.Func != model.CountDistinct && m.Func != model.Percentile
}

// scanKey is the same for measures that can be computed in one block.
func scanKey(m *query.Measure) sqlgen.Key {
	// A running distinct count is far cheaper by itself.
	key := sqlgen.KeyOf(m.Rows.UnfilteredKey(), m.Func == query.EachRow, m.Func == model.CountDistinct && m.Rows.Window != nil)
	for _, filter := range m.Rows.Filters {
		if !isOwn(m, filter) {
			key = sqlgen.KeyOf(key, filter)
		}
	}
	return key
}

// lookupDepth counts how deeply an expression nests lookups.
func lookupDepth(exprs ...*sqlgen.Expr) (depth int) {
	query.Walk(func(node query.Node) bool {
		l, isLookup := node.(*query.Lookup)
		if isLookup {
			depth = max(depth, 1+lookupDepth(l.Input))
		}
		return !isLookup
	}, exprs...)
	return depth
}

// aggregate computes measures in one block. Filters that only some of them have go on their aggregates.
// Where the statement already has a block on the same rows, they are added to that.
func (p planner) aggregate(batch []*query.Measure) []value {
	hasFilter := func(filters []query.Filter, filter query.Filter) bool {
		return slices.ContainsFunc(filters, func(other query.Filter) bool { return other.Key() == filter.Key() })
	}
	rows := batch[0].Rows
	common := slices.DeleteFunc(slices.Clone(rows.Filters), func(filter query.Filter) bool {
		return slices.ContainsFunc(batch, func(m *query.Measure) bool { return !hasFilter(m.Rows.Filters, filter) })
	})
	own := make([]*sqlgen.Expr, len(batch))
	var alternatives, read []*sqlgen.Expr
	for i, m := range batch {
		for _, filter := range m.Rows.Filters {
			if !hasFilter(common, filter) {
				own[i] = sqlgen.And(own[i], filter.Condition)
			}
		}
		if read = append(read, m.Value, m.Where, own[i]); own[i] == nil || !contains(alternatives, own[i]) {
			alternatives = append(alternatives, own[i])
		}
	}
	if !slices.Contains(alternatives, nil) {
		common = append(common, query.Filter{Condition: sqlgen.Or(alternatives...)})
	}
	// A block cannot hold a measure that looks up another of its own, so the depth of lookups is part of the key.
	key := sqlgen.KeyOf(scanKey(batch[0]), sqlgen.KeyOfAll(common), lookupDepth(read...))
	if p.scans[key] == nil {
		p.scans[key] = p.startAggregation(batch[0], common)
	}
	a, values := p.scans[key], make([]value, len(batch))
	for i, m := range batch {
		values[i] = value{step: a.step, name: m.Name, expr: a.from.measure(m, a.from.value(own[i]))}
	}
	return values
}

func (p planner) startAggregation(m *query.Measure, filters []query.Filter) *aggregation {
	f := p.open(m.Rows, filters)
	st := p.newStep(m.Name, f.sel, f.groups())
	if m.Func != query.EachRow {
		st.GroupBy, p.plan.Scans = len(st.groups), append(p.plan.Scans, f.scan)
	} else if m.Rows.Keys == nil { // other rows will join to these by their key
		key := m.Rows.Groups[0].Column().Field
		p.requireKey(UniqueKey{Hop: model.Hop{Matches: []model.Match{{Left: key, Right: key}}}})
	}
	return &aggregation{f, st}
}

// measure aggregates the rows that pass the measure's own filters. A group with none has no value,
// as when the measure is asked for alone.
func (f *factSelect) measure(m *query.Measure, own *sqlgen.Expr) *sqlgen.Expr {
	e := reduce(m.Aggregate, f.value(m.Value), sqlgen.And(own, f.value(m.Where)))
	if own != nil && m.Counts() && len(m.Rows.Groups) > 0 {
		return sqlgen.Case(sqlgen.Aggregate(sqlgen.AnyTrue, own, nil), e)
	}
	return e
}

// reduce aggregates a value over the rows that pass a filter, which may be nil.
func reduce(a query.Aggregate, each, filter *sqlgen.Expr) *sqlgen.Expr {
	switch a.Func {
	case query.EachRow:
		return each
	case model.SumBoolean:
		return sqlgen.Aggregate(sqlgen.Sum, sqlgen.Case(sqlgen.Cast(each, "BOOLEAN"), sqlgen.One, sqlgen.Zero), filter)
	case model.Average:
		return average(each, filter)
	case model.Percentile:
		form := sqlgen.Continuous
		if a.Discrete {
			form = sqlgen.Discrete
		} else if a.Approximate {
			form = sqlgen.Approximate
		}
		return sqlgen.Aggregate(form, each, filter, sqlgen.Fraction(a.Percentile))
	}
	return sqlgen.Aggregate(aggregates[a.Func], each, filter)
}

var aggregates = map[model.Aggregation]sqlgen.Form{
	model.Sum: sqlgen.Sum, model.Count: sqlgen.Count, model.Min: sqlgen.Min, model.Max: sqlgen.Max,
	model.CountDistinct: sqlgen.CountDistinct, query.StdDev: sqlgen.StdDev,
}

// average is a sum over a count, since engines round AVG in different ways.
func average(each, filter *sqlgen.Expr) *sqlgen.Expr {
	return sqlgen.Divide(sqlgen.Aggregate(sqlgen.Sum, each, filter), sqlgen.Aggregate(sqlgen.Count, each, filter))
}
