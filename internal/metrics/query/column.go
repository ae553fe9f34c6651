package query

import (
	"errors"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/sqltext"
)

// MetricTime is the name of every metric's own date.
const MetricTime = "metric_time"

const partPrefix = "extract_"

// partGrains gives the grain that a time needs for each date part to be read from it.
var partGrains = map[string]calendar.Grain{
	"year": calendar.Year, "quarter": calendar.Quarter, "month": calendar.Month,
	"day": calendar.Day, "dow": calendar.Day, "doy": calendar.Day, "hour": calendar.Hour, "minute": calendar.Minute,
}

// splitGrain parts a name from the grain, custom grain or date part that ends it, if one does.
func (r *Resolver) splitGrain(name string) (base, suffix string) {
	i := strings.LastIndex(name, "__")
	if i < 0 {
		return name, ""
	}
	base, suffix = name[:i], name[i+2:]
	part, isPart := strings.CutPrefix(suffix, partPrefix)
	if _, err := r.Custom(suffix); slices.Contains(calendar.GrainNames, suffix) || isPart && partGrains[part] != 0 || !errors.Is(err, model.ErrUnknown) {
		return base, suffix
	}
	return name, ""
}

// column resolves a name from a fact, with find. A time that the name gives no grain has none yet.
// The errors are those of View.Field.
func (r *Resolver) column(f *Fact, name string, find func(*model.Source, string) (model.Field, error)) (Column, error) {
	base, suffix := r.splitGrain(name)
	c, err := r.uncut(f, base, find)
	if suffix == "" || err == nil && c.IsTime() || err != nil && !errors.Is(err, model.ErrUnknown) {
		if err != nil {
			return Column{}, err
		}
		return r.cut(c, name, suffix)
	}
	return r.uncut(f, name, find) // a dimension may itself be called "month"
}

func (r *Resolver) uncut(f *Fact, name string, find func(*model.Source, string) (model.Field, error)) (Column, error) {
	if name == MetricTime {
		return f.axis()
	}
	if f.Table.Source == nil {
		return Column{}, model.ErrUnknown
	}
	field, err := find(f.Table.Source, name)
	if err != nil {
		return Column{}, err
	}
	if f.Measure != nil && slices.ContainsFunc(field.Path, func(h model.Hop) bool { return h.ValidFrom != nil }) {
		if _, err := f.axis(); err != nil { // the join needs the fact's date
			return Column{}, err
		}
	}
	return Column{Field: field, Axis: f.Time != nil && len(field.Path) == 0 && field.Element == f.Time.Element}, nil
}

// axis returns the fact's metric_time.
func (f *Fact) axis() (Column, error) {
	switch {
	case f.Time != nil:
		return Column{Field: *f.Time, Axis: true}, nil
	case f.Measure != nil && f.Measure.Time != nil:
		return Column{}, model.ErrHidden
	}
	return Column{}, problem.Errorf("%s has no date, so metric_time cannot be used with it; leave out the dates", f.Table.Source.Name)
}

// cut applies the grain, custom grain or date part that ends a name.
func (r *Resolver) cut(c Column, name, suffix string) (_ Column, err error) {
	needed := calendar.ParseGrain(suffix)
	switch part, isPart := strings.CutPrefix(suffix, partPrefix); {
	case suffix == "":
		return c, nil
	case needed != 0:
		c.Grain = needed
	case isPart && partGrains[part] != 0:
		c.Part, needed = part, partGrains[part]
	default:
		if c.Custom, err = r.Custom(suffix); err != nil {
			return Column{}, err
		}
		needed = c.Custom.Time.Element.Grain
	}
	if needed < c.Element.Grain {
		return Column{}, problem.Errorf("%s is finer than the data, which has one date for each %s; use %s__%[2]s or a coarser grain",
			shown(name), c.Element.Grain, shown(strings.TrimSuffix(name, "__"+suffix)))
	}
	return c, nil
}

// fineness is the grain that a time needs for this column to be read from it.
func (c Column) fineness() calendar.Grain {
	switch {
	case c.Custom != nil:
		return c.Custom.Time.Element.Grain
	case c.Part != "":
		return partGrains[c.Part]
	case c.Grain > calendar.Day:
		return max(calendar.Day, c.Element.Grain)
	}
	return max(c.Grain, c.Element.Grain)
}

// requested resolves a name that a caller sent. Under a minimum group size, what identifies a person is hidden.
func (r *Resolver) requested(f *Fact, name string) (Column, error) {
	c, err := r.column(f, name, r.Field)
	if err == nil && r.identifies(c.Field) {
		return Column{}, model.ErrHidden
	}
	return c, err
}

// identifies reports whether a field reads the key of the entity that a minimum group size counts.
func (r *Resolver) identifies(field model.Field) bool {
	if r.MinimumGroupSize == 0 || field.Value == nil {
		return false
	}
	source := field.Value.Table.Source
	key := slices.IndexFunc(source.Entities, func(e *model.Element) bool { return e.Name == r.Person })
	if key < 0 {
		return false
	}
	person, err := r.Own(source, source.Entities[key])
	return err == nil && !slices.ContainsFunc(person.Value.Reading.Columns, func(needed sqltext.ColumnUse) bool {
		return !slices.ContainsFunc(field.Value.Reading.Columns, func(read sqltext.ColumnUse) bool { return read.Column == needed.Column })
	})
}

// leavesScope reports whether a fact that the role sees whole reaches a field through a table that
// it sees in part. The rows behind the hidden part then look as if they had no value.
func (f *Fact) leavesScope(field model.Field) bool {
	return f.Table.Table != nil && !f.Table.IsFiltered() && slices.ContainsFunc(field.Path, func(h model.Hop) bool { return h.Table().IsFiltered() })
}

// Dimensions lists the names that a metric can be grouped by, the nearest first, up to a limit.
func (r *Resolver) Dimensions(metric *model.Metric, limit int) (columns []Column) {
	facts := r.factsOf(metric)
	if len(facts) == 0 {
		return nil
	}
	for name := range r.Fields(facts[0].Table.Source) {
		c, err := r.requested(facts[0], name)
		for _, other := range facts[1:] {
			if err == nil {
				_, err = r.requested(other, name)
			}
		}
		c.As = name
		if err == nil {
			columns = append(columns, c)
		}
		limit--
		if limit == 0 {
			break
		}
	}
	return columns
}
