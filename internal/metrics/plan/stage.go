package plan

import (
	"cmp"
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// stage sums a fact's rows by day and by the fields that a request reads, so that the work on
// dates is done on few rows. A stored stage leaves out the request's filters: it is then the same
// for every request of its shape, and the warehouse can keep it as a summary.
type stage struct {
	rows     *block
	relation *sqlgen.Relation
	stored   bool
	// arrivals names the column whose values are counted on the day that they are first seen, if any.
	arrivals string
	// groups and sums are the stage's columns. They are kept apart until it is closed.
	groups, sums sqlgen.Select
	// fields are those of the groups that are not times.
	fields []model.Field
}

// fewKeys is how many distinct values a stored stage may keep apart and still be small.
const fewKeys = 1000

// canStage reports whether the measure of sums of rows is provably that of the rows.
func (s *statement) canStage(f *query.Fact) bool {
	return s.isAggregate(f) && f.Measure.Agg != model.Percentile &&
		!slices.ContainsFunc(f.Filters, func(filter query.Filter) bool {
			return filter.ReadsTime() && slices.ContainsFunc(filter.Operands, func(o query.Operand) bool { return !o.IsColumn() })
		})
}

// canStore reports whether a stage would be small, and read only tables, not other steps of the plan.
func (s *statement) canStore(f *query.Fact) bool {
	if f.Measure.Agg == model.CountDistinct && !countsBases(f) && (f.Keys == nil || f.Keys.High-f.Keys.Low > fewKeys) {
		return false
	}
	return s.Summary != nil && !readsSteps(f) && s.canStage(f)
}

func readsSteps(f *query.Fact) bool {
	return slices.ContainsFunc(f.Filters, func(filter query.Filter) bool {
		return slices.ContainsFunc(filter.Operands, func(o query.Operand) bool { return o.Metric != nil || o.Related != nil })
	})
}

// needsStage reports whether a fact is best summed in two steps.
func (s *statement) needsStage(f *query.Fact) bool {
	if f.Measure.Agg == model.CountDistinct {
		return s.canStore(f) || s.canStage(f) && f.Window != nil
	}
	return s.canStore(f) || s.canStage(f) && (f.Window != nil || len(f.Shifts) > 0 || slices.ContainsFunc(f.Groups, func(c query.Column) bool {
		return c.IsTime() && c.Grain != c.Element.Grain && c.Element.Grain >= calendar.Day
	}))
}

func (p planner) newStage(rows *block, reader *sqlgen.Select) *stage {
	name := unique(rows.fact.Table.Source.Name+"_sums", func(name string) bool { return p.names[name] })
	p.names[name] = true
	reader.From = &sqlgen.Relation{Table: sqlgen.Standard.Ident(name), Alias: name}
	return &stage{rows: rows, relation: reader.From, stored: p.canStore(rows.fact)}
}

// leavesOut reports whether a filter applies to the stage's result rather than to its rows.
func (s *stage) leavesOut(filter query.Filter) bool {
	return s.stored && filter.Origin >= query.FromRequest
}

// group makes the stage keep an expression of the rows apart, and returns how its reader names it.
func (s *stage) group(name, expr string) string {
	return sqlgen.Standard.Ident(s.relation.Alias) + "." + sqlgen.Standard.Ident(add(&s.groups, name, expr))
}

// sum makes the stage compute an aggregate, and returns how its reader names it.
func (s *stage) sum(name, aggregate string) string {
	return sqlgen.Standard.Ident(s.relation.Alias) + "." + sqlgen.Standard.Ident(add(&s.sums, name+"_part", aggregate))
}

// manyValues gives queries that return a row if a field has so many values, as customers and their
// emails do, that a summary by it would be nearly as large as the table.
func (s *statement) manyValues(fields []model.Field) (tests []string) {
	for _, f := range fields {
		sc := s.scan(f.Value.Table, "sampled")
		first := &sqlgen.Select{From: sc.Relation, Limit: 100_000}
		add(first, "each_value", s.evaluate(sc, f.Element.Name, f.Value))
		tests = append(tests, (&sqlgen.Select{
			From: &sqlgen.Relation{Select: first, Alias: "first_rows"}, Having: "approx_count_distinct(each_value) > 50000",
		}).String())
	}
	return tests
}

// close puts the stage in the plan, or in its place the summary that holds its result.
func (p planner) close(s *stage) {
	sel := s.rows.sel
	sel.Columns = slices.Concat(s.groups.Columns, s.sums.Columns)
	sel.GroupBy = len(s.groups.Columns)
	if s.arrivals != "" {
		sel = s.byArrival(sel)
	}
	if s.stored {
		slices.SortFunc(sel.Columns[:sel.GroupBy], func(a, b sqlgen.Output) int { return cmp.Compare(a.Name, b.Name) })
		if summary, ok := p.Summary(sel.String(), p.manyValues(s.fields)...); ok {
			s.relation.Table = summary
			return
		}
		p.Missing++
	}
	p.steps = append(p.steps, sqlgen.Step{Name: s.relation.Alias, Select: sel})
}
