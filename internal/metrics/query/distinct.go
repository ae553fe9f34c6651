package query

import (
	"context"
	"fmt"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/schema"
)

// mostBits bounds the bitmaps of all of a request's groups together.
const mostBits = 128 << 20

// Keys is the range of the whole numbers that a distinct count reads.
type Keys struct {
	Low, High int64
}

// findKeys notes the range of each distinct count that can be taken with one bit for each key in each
// group. That is exact, and several times faster than hashing, as long as there are few groups.
func (b *binder) findKeys() (err error) {
	for _, f := range b.Facts {
		if b.Dialect.Bitmap == "" || f.Measure == nil || f.Window != nil || f.Funnel != nil {
			continue
		}
		if f.Measure.Agg == model.CountDistinct {
			if f.Keys, err = b.keysOf(f, f.Value); err != nil {
				return err
			}
		}
		if f.Person != nil {
			if f.People, err = b.keysOf(f, f.Person.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

// keysOf is nil for values that do not fit in bitmaps, one for each of the fact's groups.
func (b *binder) keysOf(f *Fact, value *model.Expression) (*Keys, error) {
	if value.Column.Kind() != schema.Integer {
		return nil, nil
	}
	ends, err := b.aggregates(value, model.Min, model.Max)
	if err != nil {
		return nil, err
	}
	low, hasLow := ends[0].(int64)
	high, hasHigh := ends[1].(int64)
	if !hasLow || !hasHigh || (float64(high)-float64(low)+1)*b.mostGroups(f) > mostBits {
		return nil, nil
	}
	return &Keys{low, high}, nil
}

// aggregates looks at all of the role's rows of a value's table. What it finds must shape only the plan, never a reply.
func (b *binder) aggregates(value *model.Expression, kinds ...model.Aggregation) ([]any, error) {
	known, err := b.data.Remember(b.ctx, fmt.Sprintf("%v %p", kinds, value), func(ctx context.Context) (any, int, error) {
		q := &Query{}
		for _, kind := range kinds {
			q.addAggregate(kind, value)
		}
		rows, err := b.data.Run(ctx, q)
		if err != nil {
			return nil, 0, err
		}
		return rows.Values[0], 0, nil
	})
	values, _ := known.([]any)
	return values, err
}

// mostGroups bounds the number of a fact's groups from above. What is not known counts as too many.
func (b *binder) mostGroups(f *Fact) float64 {
	groups := 1.0
	for _, c := range f.Groups {
		count := int64(mostBits)
		if c.Axis && (c.Custom != nil || c.Grain >= calendar.Day) {
			if coverage, err := b.Coverage(b.ctx, b.data, f, Recent); err == nil {
				count = int64(coverage.Dates.Days()) + 2
				if c.Grain >= calendar.Month {
					count = count/28 + 2
				}
			}
		} else if !c.IsTime() && !c.Element.IsEntity() {
			if distinct, err := b.aggregates(c.Value, model.CountDistinct); err == nil {
				count = distinct[0].(int64) + 1
			}
		}
		groups *= float64(count)
	}
	return groups
}
