package query

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/filter"
	"cairn/internal/metrics/model"
	"cairn/internal/plaintext"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

const (
	// FewValues is how many values are listed in full, in an error or a description.
	FewValues = 30
	// mostRemembered is how many of a dimension's values are held. Past it, each value is looked up.
	mostRemembered = 10_000
	// rowsPerPerson times the minimum group size is how many rows make the start of a table.
	rowsPerPerson = 1000
)

// valueList holds values of one dimension that the role's rows have, in order.
type valueList struct {
	values []any
	// byText indexes the values by how they are shown, in lower case.
	byText  map[string][]any
	kind    schema.Kind
	partial bool
}

// ValueText is how a value of a dimension is shown.
func ValueText(value any) string {
	if t, ok := value.(time.Time); ok {
		return strings.TrimSuffix(t.Format("2006-01-02T15:04:05.999999999"), "T00:00:00")
	}
	return plaintext.Value(filter.Text(value))
}

// listValues reads the values that pass some filters. Under a minimum group size, only those that
// enough people hold: in the dimension's own table if it leads to them, or else through the fact.
func (r *Resolver) listValues(ctx context.Context, data Data, t target, limit int, tests ...predicate) (*valueList, error) {
	column := Column{Field: t.column.Field, As: "value"}
	listing := &Fact{Table: column.Value.Table, Dates: calendar.Always}
	if r.protect(listing, nil) == nil {
		column.Path = nil
	} else {
		listing.Table = t.fact.Table
		if t.through != nil {
			listing.Table = t.through.Related.Table
		}
		if errors.Is(r.protect(listing, nil), model.ErrHidden) { // nobody can be counted, so no value is known
			return &valueList{}, nil
		}
	}
	listing.Groups = []Column{column}
	for _, test := range append(tests, func(value string) string { return value + " IS NOT NULL" }) {
		listing.Filters = append(listing.Filters, onColumn(column, test))
	}
	rows, err := r.runListing(ctx, data, *listing, limit+1)
	if err != nil {
		return nil, err
	}
	list := &valueList{byText: map[string][]any{}, kind: rows.Columns[0].Kind(), partial: len(rows.Values) > limit}
	for _, row := range rows.Values[:min(limit, len(rows.Values))] {
		key := list.key(row[0])
		list.values = append(list.values, row[0])
		list.byText[key] = append(list.byText[key], row[0])
	}
	return list, nil
}

// runListing reads a listing of one column, in order. Counting the people behind every value is slow,
// and most values have enough of them in a table's first rows. So only the others are counted in all of it.
func (r *Resolver) runListing(ctx context.Context, data Data, listing Fact, limit int) (*warehouse.Rows, error) {
	run := func(f Fact) (*warehouse.Rows, error) {
		return data.Run(ctx, &Query{Groups: f.Groups, Listing: &f, Order: []Order{{}}, Limit: limit, MinimumGroupSize: r.MinimumGroupSize})
	}
	if r.MinimumGroupSize == 0 || data.IsLive() {
		return run(listing)
	}
	first := listing
	first.FirstRows = rowsPerPerson * r.MinimumGroupSize
	early, err := run(first)
	if err != nil {
		return nil, err
	}
	if kind := early.Columns[0].Kind(); kind != schema.Text && kind != schema.Boolean || len(early.Values) == 0 {
		return run(listing)
	}
	common := oneOf(slices.Concat(early.Values...))
	listing.Filters = append(slices.Clip(listing.Filters), onColumn(listing.Groups[0], func(value string) string { return "NOT " + common(value) }))
	late, err := run(listing)
	if err != nil || len(late.Values) == 0 {
		return early, err
	}
	values := slices.Concat(early.Values, late.Values)
	slices.SortFunc(values, func(a, b []any) int { return strings.Compare(filter.Text(a[0]), filter.Text(b[0])) })
	return &warehouse.Rows{Columns: early.Columns, Values: values}, nil
}

// key is the same for a value of the data and for each way in which a caller may spell it.
func (l *valueList) key(value any) string {
	text := ValueText(value)
	if l.kind.IsNumber() && sqlgen.IsNumber(text) {
		if number, ok := new(big.Rat).SetString(text); ok {
			return number.RatString()
		}
	}
	return strings.ToLower(strings.TrimSpace(text))
}

func (r *Resolver) rememberValues(ctx context.Context, data Data, t target) (*valueList, error) {
	key := fmt.Sprintf("values %p", t.column.Element)
	if r.MinimumGroupSize > 0 {
		key += fmt.Sprintf(" %p %s", t.fact.Table.Source, t.column.Name)
	}
	value, err := data.Remember(ctx, key, func(ctx context.Context) (any, int, error) {
		list, err := r.listValues(ctx, data, t, mostRemembered)
		if err != nil {
			return nil, 0, err
		}
		size := 0
		for _, value := range list.values {
			size += 120 + 2*len(filter.Text(value))
		}
		return list, size, nil
	})
	list, _ := value.(*valueList)
	return list, err
}

// FewValuesOf lists the values of one of a metric's dimensions, unless there are more than FewValues.
func (r *Resolver) FewValuesOf(ctx context.Context, data Data, metric *model.Metric, c Column) ([]any, error) {
	if c.IsTime() || c.Element.IsEntity() || c.IsMasked() {
		return nil, nil
	}
	// The first rows give most long lists away, which spares reading millions of names to show none.
	many, err := data.Remember(ctx, fmt.Sprintf("many %p", c.Element), func(ctx context.Context) (any, int, error) {
		groups := []Column{{Element: c.Element, Value: c.Value, As: "value"}}
		rows, err := data.Run(ctx, &Query{Groups: groups, Listing: &Fact{Table: c.Value.Table, Groups: groups, FirstRows: 2000}})
		return err == nil && len(rows.Values) > 10*FewValues, 0, err
	})
	if err != nil || many.(bool) {
		return nil, err
	}
	list, err := r.rememberValues(ctx, data, target{fact: r.factsOf(metric)[0], column: c})
	if err != nil || len(list.values) > FewValues {
		return nil, err
	}
	return list.values, nil
}
