package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
)

// facts aggregates the facts of some nodes. Those that read the same rows share one scan.
func (p planner) facts(nodes []*query.Node) map[*query.Node]value {
	var keys []string
	scans := map[string][]*query.Node{}
	for _, node := range nodes {
		key := p.scanKey(node.Fact)
		if scans[key] == nil {
			keys = append(keys, key)
		}
		scans[key] = append(scans[key], node)
	}
	values := map[*query.Node]value{}
	for _, key := range keys {
		nodes := scans[key]
		if !sharesScan(nodes[0].Fact) { // they are all the same fact
			v := p.single(nodes[0])
			for _, node := range nodes {
				values[node] = v
			}
			continue
		}
		for i, v := range p.aggregate(nodes...) {
			values[nodes[i]] = v
		}
	}
	return values
}

// isAggregate reports whether a fact's cells come from grouping its rows once.
func (s *statement) isAggregate(f *query.Fact) bool {
	return f.Snapshot == nil && !f.OneRow && (f.Person == nil || s.Sketches && s.minimum <= mostSketched) && (f.Funnel == nil || s.hasSoleBase(f))
}

// sharesScan reports whether a fact needs nothing but its aggregate.
func sharesScan(f *query.Fact) bool {
	return f.Window == nil && f.Snapshot == nil && f.Funnel == nil && f.Person == nil && !f.OneRow && !f.FillsPeriods()
}

// isOwn reports whether a filter can be given to one aggregate of a shared scan.
func isOwn(f *query.Fact, filter query.Filter) bool {
	return filter.Origin < query.FromRequest && !filter.ReadsTime() && f.Measure.Agg != model.CountDistinct && f.Measure.Agg != model.Percentile
}

// scanKey is the same for facts that can be computed in one select.
func (p planner) scanKey(f *query.Fact) string {
	var key strings.Builder
	fmt.Fprintf(&key, "%p %p %t %t", f.Table.Source, f.Measure.Time, p.needsStage(f), f.Measure.Agg == model.CountDistinct && p.needsStage(f))
	if !sharesScan(f) {
		fmt.Fprintf(&key, " %p %p %p", f.Measure, f.Window, f.Funnel)
	}
	for _, shift := range f.Shifts {
		fmt.Fprint(&key, " ", shift.Span, shift.ToStart, shift.Whole)
	}
	for _, filter := range f.Filters {
		if !sharesScan(f) || !isOwn(f, filter) {
			key.WriteString("\x00" + filter.Key())
		}
	}
	if f.Measure.Agg == model.CountDistinct || f.Measure.Agg == model.Percentile {
		key.WriteString(" with no filter of its own")
	}
	return key.String()
}

// single computes a fact that needs steps of its own.
func (p planner) single(node *query.Node) (v value) {
	f := node.Fact
	switch {
	case f.Window != nil:
		v = p.cumulative(node)
	case f.Person != nil:
		return p.suppress(node)
	default:
		v = p.total(node)
	}
	if f.FillsPeriods() {
		return p.fillPeriods(f, v)
	}
	return v
}

// total aggregates one fact by its groups.
func (p planner) total(node *query.Node) value {
	f := node.Fact
	if p.isAggregate(f) {
		return p.aggregate(node)[0]
	}
	r := p.rows(node)
	st := p.newStep(node.Name, r.sel, r.groups)
	st.GroupBy = len(r.groups)
	return value{step: st, name: node.Name, expr: p.reduceAll(f, r.value), fill: f.Measure.Fill}
}

// aggregate computes facts in one select. Filters that only some of them have go on their aggregates.
func (p planner) aggregate(nodes ...*query.Node) []value {
	first := nodes[0].Fact
	common := slices.DeleteFunc(slices.Clone(first.Filters), func(filter query.Filter) bool {
		return len(nodes) > 1 && isOwn(first, filter) && slices.ContainsFunc(nodes, func(n *query.Node) bool { return !hasFilter(n.Fact.Filters, filter) })
	})
	b := p.open(first, common, p.needsStage(first))
	rows := b
	if b.stage != nil {
		rows = b.stage.rows
	}
	st := p.newStep(nodes[0].Name, b.sel, b.groups())
	st.GroupBy = len(st.groups)
	values, alternatives := make([]value, len(nodes)), make([]string, len(nodes))
	for i, node := range nodes {
		var own []string
		for _, filter := range node.Fact.Filters {
			if len(nodes) > 1 && isOwn(node.Fact, filter) && !hasFilter(common, filter) {
				own = append(own, rows.condition(filter))
			}
		}
		alternatives[i] = strings.Join(own, " AND ")
		var each string
		if node.Fact.Funnel == nil {
			each = rows.measured(node)
		} else {
			each = rows.joinEvents(node, b.stage == nil || !b.stage.stored)
		}
		values[i] = value{step: st, name: node.Name, expr: b.measure(node, each, alternatives[i]), fill: node.Fact.Measure.Fill}
		if node.Fact.Person != nil {
			values[i].shown = b.surelyShown(rows.field(*node.Fact.Person), each)
		}
	}
	if !slices.Contains(alternatives, "") {
		rows.where(sqlgen.Or(slices.Compact(alternatives)))
	}
	rows.steer()
	if b.stage != nil {
		p.close(b.stage)
	}
	return values
}

func hasFilter(filters []query.Filter, filter query.Filter) bool {
	key := filter.Key()
	return slices.ContainsFunc(filters, func(other query.Filter) bool { return other.Key() == key })
}

// measured returns a fact's value for one row.
func (b *block) measured(node *query.Node) string {
	e := node.Fact.Value
	if expr := e.Reading.Expr; len(expr) == 1 && expr[0].Kind == sqltext.Number {
		return expr[0].Text
	}
	return b.evaluate(b.reach(nil), node.Name, e)
}

// measure aggregates the value of the rows that pass a condition, through the block's stage if it has one.
func (b *block) measure(node *query.Node, each, condition string) string {
	p, m := b.planner, node.Fact.Measure
	part := func(agg model.Aggregation) string {
		sql := p.reduce(&model.Measure{Agg: agg}, each, condition)
		if agg == model.Count && condition != "" { // a group with no such rows has no value, as when it is asked alone
			sql = "CASE WHEN bool_or(" + condition + ") THEN " + sql + " END"
		}
		if b.stage == nil {
			return sql
		}
		again := cmp.Or(map[model.Aggregation]string{model.Min: "MIN", model.Max: "MAX"}[agg], "SUM")
		return again + "(" + b.stage.sum(node.Name, sql) + ")"
	}
	switch {
	case p.countsArrivals(node.Fact):
		b.stage.arrivals = add(&b.stage.sums, node.Name+"_value", each)
		return "COALESCE(SUM(" + sqlgen.Standard.Ident(b.stage.relation.Alias) + "." + sqlgen.Standard.Ident(b.stage.arrivals) + "), 0)"
	case countsBases(node.Fact) && b.stage != nil:
		return "COALESCE(" + part(m.Agg) + ", 0)"
	case m.Agg == model.CountDistinct && b.stage != nil:
		return p.reduce(m, b.stage.group(node.Name+"_value", each), "")
	case m.Agg == model.CountDistinct, m.Agg == model.Percentile:
		return p.reduceAll(node.Fact, each)
	case m.Agg == model.Average:
		return p.divide(part(model.Sum), part(model.Count))
	case m.Agg == model.Count && len(node.Fact.Groups) == 0 && (b.stage != nil || condition != ""):
		return "COALESCE(" + part(m.Agg) + ", 0)"
	}
	return part(m.Agg)
}

// reduceAll writes a fact's aggregate of the values in all of its rows.
func (s *statement) reduceAll(f *query.Fact, each string) string {
	if f.Measure.Agg == model.CountDistinct {
		return s.countDistinct(each, f.Keys)
	}
	return s.reduce(f.Measure, each, "")
}

func (s *statement) countDistinct(each string, keys *query.Keys) string {
	if s.Tuned && keys != nil {
		return fmt.Sprintf(s.Dialect.Bitmap, each, keys.Low, keys.High)
	}
	return "COUNT(DISTINCT " + each + ")"
}

// reduce writes a measure's aggregate of the values in the rows that pass a condition.
func (s *statement) reduce(m *model.Measure, each, condition string) (sql string) {
	switch m.Agg {
	case model.SumBoolean:
		sql = "SUM(CASE WHEN CAST(" + each + " AS BOOLEAN) THEN 1 ELSE 0 END)"
	case model.CountDistinct:
		sql = s.countDistinct(each, nil)
	case model.Average:
		return s.divide("SUM("+each+")", "COUNT("+each+")")
	case model.Percentile:
		format, kind := s.Dialect.Continuous, "continuous"
		if m.Discrete {
			format, kind = s.Dialect.Discrete, "discrete"
		} else if m.Approximate && s.Dialect.Approximate != "" {
			format = s.Dialect.Approximate
		}
		if format == "" {
			s.problems.Addf(problem.Place{}, "%s cannot compute a %s percentile exactly; ask for another metric, or define this one as approximate", s.Dialect.Name, kind)
		}
		sql = fmt.Sprintf(format, each, m.Percentile)
	default:
		sql = strings.ToUpper(string(m.Agg)) + "(" + each + ")"
	}
	if condition != "" {
		sql += " FILTER (WHERE " + condition + ")"
	}
	return sql
}

func (s *statement) divide(numerator, denominator string) string {
	return "(" + numerator + " / " + fmt.Sprintf(s.Dialect.Divisor, denominator) + ")"
}
