package query

import (
	"context"
	"fmt"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/warehouse"
)

// Data is the role's database, as far as resolving a request needs it.
type Data interface {
	Run(ctx context.Context, q *Query) (*warehouse.Rows, error)
	// Remember returns what compute gave for this key, or else calls it. The size is in bytes.
	// On live data a remembered value may be a little old, unless exact is set.
	Remember(ctx context.Context, key string, exact bool, compute func(context.Context) (value any, size int, err error)) (any, error)
	// IsLive reports whether the data can change under what is remembered.
	IsLive() bool
}

// Coverage is how far the role's rows of a table reach.
type Coverage struct {
	// Dates runs from the first day with data through the last. It is empty when no row has a date.
	Dates calendar.Range
	// LoadedAt is the newest time at which a row was loaded, or zero when that is not known.
	LoadedAt time.Time
	HasRows  bool
}

// Coverage looks at the table of a fact.
func (r *Resolver) Coverage(ctx context.Context, data Data, f *Fact, exact bool) (Coverage, error) {
	var dated *model.Element
	if f.Measure != nil && f.Time != nil {
		dated = f.Time.Element
	}
	key := fmt.Sprintf("coverage %p %p", f.Table.Source, dated)
	value, err := data.Remember(ctx, key, exact, func(ctx context.Context) (any, int, error) {
		q := &Query{}
		ask := func(agg model.Aggregation, sql string) int {
			value, err := r.Read(f.Table.Source, sql, f.Table.Source.At)
			if err != nil {
				return -1
			}
			return q.addAggregate(agg, value)
		}
		count, first, last, loaded := ask(model.Count, "1"), -1, -1, -1
		if dated != nil {
			first, last = ask(model.Min, dated.Expr), ask(model.Max, dated.Expr)
		}
		for _, column := range r.LoadedAt {
			if loaded < 0 && f.Table.HasColumn(column) {
				loaded = ask(model.Max, column)
			}
		}
		rows, err := data.Run(ctx, q)
		if err != nil {
			return nil, 0, err
		}
		at := func(i int) time.Time {
			if i < 0 {
				return time.Time{}
			}
			return asTime(rows.Values[0][i])
		}
		c := Coverage{LoadedAt: at(loaded), HasRows: fmt.Sprint(rows.Values[0][count]) != "0"}
		if !at(first).IsZero() {
			unit := max(calendar.Day, dated.Grain)
			c.Dates = unit.Period(at(first), r.WeekStart).Hull(unit.Period(at(last), r.WeekStart))
		}
		return c, 200, nil
	})
	coverage, _ := value.(Coverage)
	return coverage, err
}

// addAggregate asks for an aggregate of a whole table, and returns its column's index.
func (q *Query) addAggregate(agg model.Aggregation, value *model.Expression) int {
	name := fmt.Sprint(agg, "_", len(q.Metrics))
	fact := &Fact{Measure: &model.Measure{Agg: agg}, Table: value.Table, Value: value, Dates: calendar.Always}
	q.Metrics = append(q.Metrics, Output{Name: name, Node: &Node{Name: name, Fact: fact}})
	return len(q.Metrics) - 1
}

// asTime reads a time that the warehouse may hold as text. It is zero for anything else.
func asTime(value any) time.Time {
	if text, ok := value.(string); ok {
		if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
			return t.UTC()
		}
		t, _ := calendar.ParsePeriod(text)
		return t
	}
	t, _ := value.(time.Time)
	return t
}

// MetricCoverage gives the dates that a visible metric has data for, and the dimensions behind its metric_time.
func (r *Resolver) MetricCoverage(ctx context.Context, data Data, metric *model.Metric) (dates calendar.Range, times []model.Field, err error) {
	var covered []calendar.Range
	for _, f := range r.factsOf(metric) {
		if f.Time == nil {
			continue
		}
		coverage, err := r.Coverage(ctx, data, f, false)
		if err != nil {
			return dates, nil, err
		}
		covered, times = append(covered, coverage.Dates), append(times, *f.Time)
	}
	return calendar.NewSet(covered...).Hull(), times, nil
}

// Periods are those of a custom grain, in order: each a run of the spine's rows with one value.
type Periods struct {
	Values []any
	Ranges []calendar.Range
}

// Periods reads a custom grain from its spine.
func (r *Resolver) Periods(ctx context.Context, data Data, custom *model.Custom) (Periods, error) {
	value, err := data.Remember(ctx, "periods "+custom.Name, false, func(ctx context.Context) (any, int, error) {
		grain := custom.Time.Element.Grain
		groups := []Column{{Field: custom.Time, As: "moment", Grain: grain}, {Field: custom.Value, As: "period"}}
		listing := &Fact{Table: custom.Time.Value.Table, Groups: groups, Dates: calendar.Always}
		rows, err := data.Run(ctx, &Query{Groups: groups, Listing: listing, Order: []Order{{Column: 0}, {Column: 1}}})
		if err != nil {
			return nil, 0, err
		}
		var p Periods
		for _, row := range rows.Values {
			moment, last := asTime(row[0]), len(p.Values)-1
			switch {
			case row[0] == nil || row[1] == nil:
			case last >= 0 && p.Values[last] == row[1] && p.Ranges[last].To.Equal(moment):
				p.Ranges[last].To = grain.Next(moment)
			default:
				p.Values, p.Ranges = append(p.Values, row[1]), append(p.Ranges, calendar.Range{From: moment, To: grain.Next(moment)})
			}
		}
		return p, 100 * len(p.Values), nil
	})
	periods, _ := value.(Periods)
	return periods, err
}
