package query

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/filter"
	"cairn/internal/metrics/model"
	"cairn/internal/sqlgen"
)

// A table of more than hugeRows, whose new rows take longer than slowCheck to find, is not checked on every request.
const (
	hugeRows  = 100_000
	slowCheck = time.Second
)

// Coverage is how far the role's rows of a table reach.
type Coverage struct {
	// Dates runs from the first day with data through the last. It is empty when no row has a date.
	Dates calendar.Range
	// LoadedAt is the newest time at which a row was loaded, or zero when that is not known.
	LoadedAt time.Time
	HasRows  bool
	// MayLag is set when the Latest was asked for, but new rows cost too much to find.
	MayLag bool
}

// Freshness is how new a Coverage of live data must be.
type Freshness int

const (
	// Recent is as old as any hint may be.
	Recent Freshness = iota
	// Latest adds the rows that were loaded since, which an index or a file's statistics find cheaply.
	Latest
	// Exact reads the whole table again if it may have changed.
	Exact
)

// survey is one reading of a table's coverage.
type survey struct {
	Coverage
	state string
	rows  int64
	// oldest and newest are times of loading, as the table holds them.
	oldest, newest any
	// isBulk is set when the newest load is too large to read again and again.
	isBulk bool
	// latest is what a whole survey was last brought up to. One that isCostly stands until the whole is forgotten.
	latest   atomic.Pointer[survey]
	isCostly bool
}

// surveyor reads the coverage of one table. Either of dated and loaded may be nil.
type surveyor struct {
	*Resolver
	data   Data
	source *model.Source
	dated  *model.Element
	loaded *model.Expression
}

// Coverage looks at the table of a fact.
func (r *Resolver) Coverage(ctx context.Context, data Data, f *Fact, freshness Freshness) (Coverage, error) {
	s := surveyor{Resolver: r, data: data, source: f.Table.Source}
	if f.Measure != nil && f.Time != nil {
		s.dated = f.Time.Element
	}
	for _, column := range r.LoadedAt {
		if s.loaded == nil && f.Table.HasColumn(column) {
			s.loaded, _ = r.Read(s.source, column, s.source.At) // a hidden column says nothing
		}
	}
	known, err := s.whole(ctx, "")
	if err != nil {
		return Coverage{}, err
	}
	if freshness == Recent || freshness == Latest && s.loaded == nil {
		return known.Coverage, nil
	}
	state, err := data.State(ctx)
	switch {
	case err != nil || state == known.state:
	case freshness == Exact:
		known, err = s.whole(ctx, state)
	default:
		known, err = s.remember(ctx, "latest "+state, func(ctx context.Context) (*survey, error) { return s.catchUp(ctx, known, state) })
	}
	if err != nil {
		return Coverage{}, err
	}
	return known.Coverage, nil
}

func (s surveyor) remember(ctx context.Context, key string, read func(context.Context) (*survey, error)) (*survey, error) {
	value, err := s.data.Remember(ctx, fmt.Sprintf("coverage %p %p %s", s.source, s.dated, key), func(ctx context.Context) (any, int, error) {
		found, err := read(ctx)
		return found, 200, err
	})
	found, _ := value.(*survey)
	return found, err
}

// whole surveys all of the table, once for each state. With none, any recent survey will do.
func (s surveyor) whole(ctx context.Context, state string) (*survey, error) {
	return s.remember(ctx, state, func(ctx context.Context) (*survey, error) { return s.read(ctx, nil) })
}

// catchUp brings a whole survey up to date, from where it was last brought.
func (s surveyor) catchUp(ctx context.Context, whole *survey, state string) (*survey, error) {
	last, began := cmp.Or(whole.latest.Load(), whole), time.Now()
	if last.isCostly {
		lagging := &survey{Coverage: last.Coverage}
		lagging.MayLag = true
		return lagging, nil
	}
	found, err := s.read(ctx, last)
	if err == nil && (!found.HasRows || found.oldest != last.newest) { // that load was taken back, or the table rebuilt
		last = &survey{}
		found, err = s.whole(ctx, state)
	}
	if err != nil {
		return nil, err
	}
	latest := &survey{Coverage: found.Coverage, newest: found.newest, isCostly: whole.rows > hugeRows && time.Since(began) > slowCheck}
	latest.Dates = calendar.NewSet(last.Dates, found.Dates).Hull()
	latest.isBulk = found.isBulk || last.isBulk && found.newest == last.newest
	whole.latest.Store(latest)
	return latest, nil
}

// read surveys all of the table, or its rows from the newest load of an earlier survey on.
func (s surveyor) read(ctx context.Context, since *survey) (*survey, error) {
	state, err := s.data.State(ctx) // before the rows, so that no change falls between the two unseen
	if err != nil {
		return nil, err
	}
	q := &Query{}
	var filters []Filter
	first, last, oldest, newest := -1, -1, -1, -1
	if since != nil && since.isBulk { // one row shows that the load is still there
		filters, oldest = []Filter{s.loadedAt(">", since.newest)}, q.addAggregate(model.Min, s.loaded, s.loadedAt("=", since.newest))
		q.Metrics[oldest].Node.Fact.OneRow = true
	} else if since != nil {
		filters = []Filter{s.loadedAt(">=", since.newest)}
	}
	ask := func(agg model.Aggregation, sql string) int {
		value, err := s.Read(s.source, sql, s.source.At)
		if err != nil {
			return -1
		}
		return q.addAggregate(agg, value, filters...)
	}
	count := ask(model.Count, "1")
	if s.dated != nil {
		first, last = ask(model.Min, s.dated.Expr), ask(model.Max, s.dated.Expr)
	}
	if s.loaded != nil {
		if newest = q.addAggregate(model.Max, s.loaded, filters...); oldest < 0 {
			oldest = q.addAggregate(model.Min, s.loaded, filters...)
		}
	}
	rows, err := s.data.Run(ctx, q)
	if err != nil {
		return nil, err
	}
	at := func(i int) any {
		if i < 0 {
			return nil
		}
		return rows.Values[0][i]
	}
	found := &survey{state: state, oldest: at(oldest), newest: cmp.Or(at(newest), at(oldest))}
	found.rows, _ = strconv.ParseInt(filter.Text(at(count)), 10, 64)
	found.isBulk = found.rows > hugeRows && found.oldest == found.newest
	found.LoadedAt, found.HasRows = asTime(found.newest), found.rows > 0 || found.newest != nil
	if start := asTime(at(first)); !start.IsZero() {
		unit := max(calendar.Day, s.dated.Grain)
		found.Dates = unit.Period(start, s.WeekStart).Hull(unit.Period(asTime(at(last)), s.WeekStart))
	}
	return found, nil
}

// loadedAt compares the time at which a row was loaded with one that the table holds.
func (s surveyor) loadedAt(op string, with any) Filter {
	literal, column := sqlgen.Standard.Literal(with), s.loaded.Column
	if column.Kind().IsTime() { // only a comparison within one type reaches an index through a barrier
		literal = fmt.Sprintf("CAST(%s AS %s)", literal, column.Type)
	}
	field := model.Field{Name: column.Name, Element: &model.Element{}, Value: s.loaded}
	return onColumn(Column{Field: field}, func(value string) string { return value + " " + op + " " + literal })
}

// MetricCoverage gives the dates that a visible metric has data for, and the dimensions behind its metric_time.
func (r *Resolver) MetricCoverage(ctx context.Context, data Data, metric *model.Metric) (dates calendar.Range, times []model.Field, err error) {
	var covered []calendar.Range
	for _, f := range r.factsOf(metric) {
		if f.Time == nil {
			continue
		}
		coverage, err := r.Coverage(ctx, data, f, Recent)
		if err != nil {
			return dates, nil, err
		}
		covered, times = append(covered, coverage.Dates), append(times, *f.Time)
	}
	return calendar.NewSet(covered...).Hull(), times, nil
}
