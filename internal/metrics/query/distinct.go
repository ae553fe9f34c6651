package query

import (
	"context"
	"fmt"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/sqlgen"
)

// mostBits bounds the bitmaps of all of a request's groups together.
const mostBits = 64 << 20

// Keys is the range of the whole numbers that a distinct count reads.
type Keys struct {
	Low, High int64
}

// findKeys notes the range of each distinct count that can be taken with one bit for each key in each
// group. That is exact, and several times faster than hashing, as long as there are few groups.
func (b *binder) findKeys() error {
	for _, f := range b.Facts {
		if b.Dialect.Bitmap == "" || f.Measure == nil || f.Measure.Agg != model.CountDistinct || f.Value.Column.Kind() != sqlgen.Integer ||
			f.Window != nil || f.Funnel != nil || f.Person != nil {
			continue
		}
		known, err := b.data.Remember(b.ctx, fmt.Sprintf("keys %p", f.Value), true, func(ctx context.Context) (any, int, error) {
			q := &Query{}
			q.addAggregate(model.Min, f.Value)
			q.addAggregate(model.Max, f.Value)
			rows, err := b.data.Run(ctx, q)
			if err != nil {
				return nil, 0, err
			}
			low, hasLow := rows.Values[0][0].(int64)
			high, hasHigh := rows.Values[0][1].(int64)
			if !hasLow || !hasHigh {
				return (*Keys)(nil), 0, nil
			}
			return &Keys{low, high}, 0, nil
		})
		if err != nil {
			return err
		}
		if keys := known.(*Keys); keys != nil && (float64(keys.High)-float64(keys.Low)+1)*b.mostGroups(f) <= mostBits {
			f.Keys = keys
		}
	}
	return nil
}

// mostGroups bounds the number of a fact's groups from above. What is not known counts as too many.
func (b *binder) mostGroups(f *Fact) float64 {
	groups := 1.0
	for _, c := range f.Groups {
		count := mostBits
		if c.Axis && (c.Custom != nil || c.Grain >= calendar.Day) {
			if coverage, err := b.Coverage(b.ctx, b.data, f, false); err == nil {
				if count = coverage.Dates.Days() + 2; c.Grain >= calendar.Month {
					count = count/28 + 2
				}
			}
		} else if !c.IsTime() && !c.Element.IsEntity() {
			if list, err := b.rememberValues(b.ctx, b.data, target{fact: f, column: c}); err == nil && !list.partial {
				count = len(list.values) + 1
			}
		}
		groups *= float64(count)
	}
	return groups
}
