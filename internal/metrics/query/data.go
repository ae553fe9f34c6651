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
	// On live data a remembered value may be a little old, unless its key holds the State.
	Remember(ctx context.Context, key string, compute func(context.Context) (value any, size int, err error)) (any, error)
	// IsLive reports whether the data can change under what is remembered.
	IsLive() bool
	// State names the data as this call finds it. Calls that get the same name have the same data.
	State(ctx context.Context) (string, error)
}

// addAggregate asks for an aggregate of a table's rows that pass the filters, and returns its column's index.
func (q *Query) addAggregate(agg model.Aggregation, value *model.Expression, filters ...Filter) int {
	name := fmt.Sprint(agg, "_", len(q.Metrics))
	fact := &Fact{Measure: &model.Measure{Agg: agg}, Table: value.Table, Value: value, Filters: filters, Dates: calendar.Always}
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

// Periods are those of a custom grain, in order: each a run of the spine's rows with one value.
type Periods struct {
	Values []any
	Ranges []calendar.Range
}

// Periods reads a custom grain from its spine.
func (r *Resolver) Periods(ctx context.Context, data Data, custom *model.Custom) (Periods, error) {
	value, err := data.Remember(ctx, "periods "+custom.Name, func(ctx context.Context) (any, int, error) {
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
