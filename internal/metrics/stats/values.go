package stats

import (
	"context"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/filter"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/plan"
	"cairn/internal/metrics/query"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// rowsPerPerson times the minimum group size is how many rows make the start of a table.
const rowsPerPerson = 1000

// Values lists the values of a listing's one group, in order. They may be remembered from an earlier call.
func (s *Stats) Values(ctx context.Context, listing *query.Rows) (*query.ValueList, error) {
	return s.cached(ctx, "values", listing.Key(), func(ctx context.Context) (*query.ValueList, int, error) {
		list, err := s.FreshValues(ctx, listing)
		if err != nil {
			return nil, 0, err
		}
		size := 0
		for _, value := range list.Values {
			size += 120 + 2*len(filter.Text(value))
		}
		return list, size, nil
	})
}

// FreshValues is Values as of this call. Under a minimum group size, it lists only those that enough people hold.
func (s *Stats) FreshValues(ctx context.Context, listing *query.Rows) (*query.ValueList, error) {
	read := s.list
	if listing.Person != nil && !s.IsMutable {
		read = s.listCommonFirst
	}
	rows, err := read(ctx, listing, 0)
	if err != nil {
		return nil, s.Blame(ctx, err, sqlgen.Slot(listing))
	}
	values := slices.Concat(rows.Values[:min(len(rows.Values), query.MaxValues)]...)
	return query.NewValueList(values, rows.Columns[0].Kind(), len(rows.Values) > query.MaxValues), nil
}

func (s *Stats) list(ctx context.Context, listing *query.Rows, sample int) (*warehouse.Rows, error) {
	var people []*sqlgen.Expr
	if listing.Person != nil {
		people = append(people, sqlgen.Aggregate(sqlgen.CountDistinct, sqlgen.Slot(query.Column{Field: *listing.Person}), nil))
	}
	p := plan.Probe(listing, sample, s.Options, people...)
	sel := p.Statement.Select
	if people != nil {
		sel.Having = sqlgen.Infix(sel.Columns[1].Expr, ">=", sqlgen.Literal(s.MinimumGroupSize))
	}
	sel.Columns, sel.OrderBy, sel.Limit = sel.Columns[:1], []*sqlgen.Expr{sel.Columns[0].Expr}, query.MaxValues+1
	return s.run(ctx, p)
}

// listCommonFirst spares counting the people behind every value: most values have enough of them in
// a table's first rows, so only the others are counted in all of it.
func (s *Stats) listCommonFirst(ctx context.Context, listing *query.Rows, _ int) (*warehouse.Rows, error) {
	early, err := s.list(ctx, listing, rowsPerPerson*s.MinimumGroupSize)
	if err != nil {
		return nil, err
	}
	if kind := early.Columns[0].Kind(); kind != schema.Text && kind != schema.Boolean || len(early.Values) == 0 {
		return s.list(ctx, listing, 0)
	}
	var common []*sqlgen.Expr
	for _, row := range early.Values {
		common = append(common, sqlgen.Literal(row[0]))
	}
	rest := *listing
	rest.Filters = append(slices.Clip(rest.Filters), query.Filter{Condition: sqlgen.Not(sqlgen.In(rest.Groups[0].Value, common...))})
	late, err := s.list(ctx, &rest, 0)
	if err != nil || len(late.Values) == 0 {
		return early, err
	}
	values := slices.Concat(early.Values, late.Values)
	slices.SortFunc(values, func(a, b []any) int { return strings.Compare(filter.Text(a[0]), filter.Text(b[0])) })
	return &warehouse.Rows{Columns: early.Columns, Values: values}, nil
}

// FewValues gives a listing's values, unless there are more than query.FewValues. The listing may be nil.
func (s *Stats) FewValues(ctx context.Context, listing *query.Rows) ([]any, error) {
	if listing == nil {
		return nil, nil
	}
	// The first rows give most long lists away, which spares reading millions of names to show none.
	c := listing.Groups[0].Column()
	c.Path = nil
	hasMany, err := s.cached(ctx, "many", sqlgen.KeyOf(c.Value), func(ctx context.Context) (bool, int, error) {
		rows, err := s.list(ctx, &query.Rows{Table: c.Value.Table, Groups: []query.Group{{Name: "value", Value: sqlgen.Slot(c)}}}, 2000)
		return err == nil && len(rows.Values) > 10*query.FewValues, 0, err
	})
	if err != nil || hasMany {
		return nil, err
	}
	list, err := s.Values(ctx, listing)
	if err != nil || len(list.Values) > query.FewValues {
		return nil, err
	}
	return list.Values, nil
}

// Periods reads a custom grain from its spine. Each period is a run of the spine's rows with one value.
func (s *Stats) Periods(ctx context.Context, custom *model.Custom) (*calendar.Periods, error) {
	return s.cached(ctx, "periods", sqlgen.KeyOf(custom.Name), func(ctx context.Context) (*calendar.Periods, int, error) {
		periods, err := s.readPeriods(ctx, custom)
		for _, name := range s.View.Customs() {
			if err != nil || periods.Years != nil {
				break
			}
			other, _ := s.View.Custom(name)
			var years *calendar.Periods
			if years, err = s.readPeriods(ctx, other); err == nil && years.AreYears() && (calendar.Unit{Custom: periods}).NestsIn(calendar.Unit{Custom: years}) {
				periods = &calendar.Periods{Name: periods.Name, Values: periods.Values, Ranges: periods.Ranges, Years: years.Ranges}
			}
		}
		return periods, 0, err
	})
}

func (s *Stats) readPeriods(ctx context.Context, custom *model.Custom) (*calendar.Periods, error) {
	return s.cached(ctx, "runs", sqlgen.KeyOf(custom.Name), func(ctx context.Context) (*calendar.Periods, int, error) {
		grain := custom.Time.Element.Grain
		p := plan.Probe(&query.Rows{Table: custom.Time.Value.Table, Groups: []query.Group{
			{Name: "moment", Value: sqlgen.Slot(query.Column{Field: custom.Time, Grain: grain})},
			{Name: "period", Value: sqlgen.Slot(query.Column{Field: custom.Value})},
		}}, 0, s.Options)
		p.Statement.Select.OrderBy = []*sqlgen.Expr{sqlgen.Column("", "moment"), sqlgen.Column("", "period")}
		rows, err := s.run(ctx, p)
		if err != nil {
			return nil, 0, err
		}
		periods := &calendar.Periods{Name: custom.Name}
		for _, row := range rows.Values {
			start, last := asTime(row[0]), len(periods.Values)-1
			switch {
			case row[0] == nil || row[1] == nil:
			case last >= 0 && periods.Values[last] == row[1] && periods.Ranges[last].To.Equal(start):
				periods.Ranges[last].To = grain.Next(start)
			default:
				periods.Values = append(periods.Values, row[1])
				periods.Ranges = append(periods.Ranges, calendar.Range{From: start, To: grain.Next(start)})
			}
		}
		return periods, 100 * len(periods.Values), nil
	})
}
