package query

import (
	"errors"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/schema"
)

// MetricTime is the name of every metric's own date.
const MetricTime = "metric_time"

const partPrefix = "extract_"

// partGrains gives the grain that a time needs for each date part to be read from it.
var partGrains = map[string]calendar.Grain{
	"year": calendar.Year, "quarter": calendar.Quarter, "month": calendar.Month,
	"day": calendar.Day, "dow": calendar.Day, "doy": calendar.Day, "hour": calendar.Hour, "minute": calendar.Minute,
}

// origin is what names are looked up from: a table and its metric_time, or the keys of a per.
type origin struct {
	table model.Table
	time  *model.Field
	// hidesTime is true when the table has a metric_time that the role may not see.
	hidesTime bool
	// isListing is true when the rows are only listed, so that a validity window needs no date.
	isListing bool
	keys      *keyOrigin
}

type originKey struct {
	source *model.Source
	time   *model.Element
}

// origin returns the one origin for a source and the dimension behind its metric_time, which may be nil.
func (r *Resolver) origin(source *model.Source, time *model.Element) (*origin, error) {
	if known, ok := r.origins.Load(originKey{source, time}); ok {
		return known.(*origin), nil
	}
	table, err := r.Table(source)
	if err != nil {
		return nil, err
	}
	o := &origin{table: table}
	if time != nil {
		field, err := r.Own(source, time)
		if o.hidesTime = errors.Is(err, model.ErrHidden); err == nil {
			o.time = &field
		} else if !o.hidesTime {
			return nil, err
		}
	}
	known, _ := r.origins.LoadOrStore(originKey{source, time}, o)
	return known.(*origin), nil
}

// metricTime returns the origin's own date.
func (o *origin) metricTime() (Column, error) {
	switch {
	case o.time != nil:
		return Column{Field: *o.time, IsMetricTime: true}, nil
	case o.hidesTime:
		return Column{}, model.ErrHidden
	}
	return Column{}, problem.Errorf("%s has no date, so metric_time cannot be used with it; leave out the dates",
		o.table.Source.Name)
}

// leavesScope reports whether a table that the role sees whole reaches a field through one that
// it sees in part. The rows behind the hidden part then look as if they had no value.
func (o *origin) leavesScope(field model.Field) bool {
	return o.table.Table != nil && !o.table.IsFiltered() && crossesFilter(field)
}

func crossesFilter(field model.Field) bool {
	return slices.ContainsFunc(field.Path, func(h model.Hop) bool { return h.Table().IsFiltered() })
}

func hasValidity(field model.Field) bool {
	return slices.ContainsFunc(field.Path, func(h model.Hop) bool { return h.ValidFrom != nil })
}

// splitPeriod parts a name from the grain, custom grain or date part that ends it, if one does.
func (r *Resolver) splitPeriod(name string) (base, suffix string) {
	base, suffix, found := strings.CutLast(name, "__")
	part, isPart := strings.CutPrefix(suffix, partPrefix)
	if !found {
		return name, ""
	} else if slices.Contains(calendar.GrainNames, suffix) || isPart && partGrains[part] != 0 {
		return base, suffix
	} else if _, err := r.Custom(suffix); !errors.Is(err, model.ErrUnknown) {
		return base, suffix
	}
	return name, ""
}

// finder looks a field up from a source.
type finder func(*model.Source, string) (model.Field, error)

// column resolves a name from an origin. A time that the name gives no period has none yet.
// The errors are those of View.Field.
func (r *Resolver) column(o *origin, name string, find finder) (Column, error) {
	base, suffix := r.splitPeriod(name)
	c, err := r.field(o, base, find)
	switch {
	case suffix == "":
		return c, err
	case err == nil && c.IsTime():
		c.Period, err = r.period(name, suffix, c.Element.Grain)
		return c, err
	case err != nil && !errors.Is(err, model.ErrUnknown):
		return Column{}, err
	}
	return r.field(o, name, find) // a dimension may itself be called "month"
}

func (r *Resolver) field(o *origin, name string, find finder) (Column, error) {
	if name == MetricTime {
		return o.metricTime()
	}
	if o.table.Source == nil {
		return Column{}, model.ErrUnknown
	}
	field, err := find(o.table.Source, name)
	if err == nil && !o.isListing && hasValidity(field) {
		_, err = o.metricTime() // the join needs the row's date
	}
	if err != nil {
		return Column{}, err
	}
	return Column{Field: field, IsMetricTime: o.time != nil && len(field.Path) == 0 && field.Element == o.time.Element}, nil
}

// period reads the suffix of a name, for a time that has a grain of its own.
// Whether a custom grain fits is known only from its boundaries, so that is checked later.
func (r *Resolver) period(name, suffix string, own calendar.Grain) (p Period, err error) {
	needed := calendar.ParseGrain(suffix)
	switch part, isPart := strings.CutPrefix(suffix, partPrefix); {
	case needed != 0:
		p.Grain = needed
	case isPart && partGrains[part] != 0:
		p.Part, needed = part, partGrains[part]
	default:
		p.Custom, err = r.Custom(suffix)
		return p, err
	}
	if needed < own {
		return p, tooFine(name, suffix, own)
	}
	return p, nil
}

func tooFine(name, suffix string, own calendar.Grain) error {
	return problem.Errorf("%s is finer than the data, which has one date for each %s; use %s__%[2]s or a coarser grain",
		echo(name), own, echo(strings.TrimSuffix(name, "__"+suffix)))
}

func (c Column) isEnum() bool { return c.Value.Column.Type == schema.Enum && c.Value.Column.Mask == "" }

// Fineness is the grain that a time needs for this column to be read from it.
func (c Column) Fineness() calendar.Grain {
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
func (r *Resolver) requested(o *origin, name string) (Column, error) {
	c, err := r.column(o, name, r.Field)
	if err == nil && r.identifies(c.Field) {
		return Column{}, model.ErrHidden
	}
	return c, err
}

// Dimension is a field under the name that a caller would send.
type Dimension struct {
	Name string
	Column
}

// Dimensions lists the names that a metric can be grouped by, the nearest first, up to a limit.
func (r *Resolver) Dimensions(metric *model.Metric, limit int) (dimensions []Dimension) {
	origins := r.unfold(metric).origins
	if len(origins) == 0 {
		return nil
	}
	for name := range r.Fields(origins[0].table.Source) {
		c, err := r.requested(origins[0], name)
		for _, other := range origins[1:] {
			if err == nil {
				_, err = r.requested(other, name)
			}
		}
		if err == nil {
			dimensions = append(dimensions, Dimension{name, c})
		}
		if limit--; limit == 0 {
			break
		}
	}
	return dimensions
}

// Times lists the fields behind a visible metric's metric_time.
func (r *Resolver) Times(metric *model.Metric) (times []model.Field) {
	for _, o := range r.unfold(metric).origins {
		if o.time != nil {
			times = append(times, *o.time)
		}
	}
	return times
}
