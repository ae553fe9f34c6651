package stats

import (
	"cmp"
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/filter"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/plan"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// A table of more than hugeRows, whose new rows take longer than slowRefresh to find, is not refreshed on every request.
const (
	hugeRows    = 100_000
	slowRefresh = time.Second
)

// tableStats is one reading of a table's coverage.
type tableStats struct {
	query.Coverage
	version string
	rows    int64
	// oldest and newest are times of loading, as the table holds them.
	oldest, newest any
	// isBulk is set when the newest load is too large to read again and again.
	isBulk bool
	// latest holds the result of the last incremental refresh. If that refresh was slow, there is no other
	// until the full scan expires from the cache.
	latest atomic.Pointer[tableStats]
	isSlow bool
}

// coverageProbe reads the coverage of one table. Either of time and loaded may be nil.
type coverageProbe struct {
	stats  *Stats
	table  model.Table
	time   *model.Field
	loaded *model.Expression
}

// Coverage looks at a table, and at one of its own time dimensions unless that is nil.
func (s *Stats) Coverage(ctx context.Context, table model.Table, field *model.Field, freshness query.Freshness) (query.Coverage, error) {
	c := coverageProbe{stats: s, table: table}
	if field != nil && field.Value != nil {
		c.time = field
	}
	for _, column := range s.LoadedAt {
		if c.loaded == nil && table.HasColumn(column) {
			c.loaded, _ = s.View.Read(table.Source, column, table.Source.At) // a hidden column says nothing
		}
	}
	known, err := c.fullScan(ctx, "")
	if err != nil && c.time != nil {
		err = s.Blame(ctx, err, sqlgen.Slot(query.Column{Field: *c.time}))
	}
	if err != nil {
		return query.Coverage{}, err
	}
	if !s.IsMutable || freshness == query.Recent || freshness == query.Latest && c.loaded == nil {
		return known.Coverage, nil
	}
	version, err := s.dataVersion(ctx)
	switch {
	case err != nil || version == known.version:
	case freshness == query.Exact:
		known, err = c.fullScan(ctx, version)
	default:
		known, err = c.cached(ctx, "latest "+version, func(ctx context.Context) (*tableStats, error) { return c.refresh(ctx, known, version) })
	}
	if err != nil {
		return query.Coverage{}, err
	}
	return known.Coverage, nil
}

func (c coverageProbe) cached(ctx context.Context, version string, read func(context.Context) (*tableStats, error)) (*tableStats, error) {
	var element *model.Element
	if c.time != nil {
		element = c.time.Element
	}
	return c.stats.cached(ctx, "coverage", sqlgen.KeyOf(c.table.Source, element, version), func(ctx context.Context) (*tableStats, int, error) {
		found, err := read(ctx)
		return found, 200, err
	})
}

// fullScan reads all of the table, once for each version. With none, any recent scan will do.
func (c coverageProbe) fullScan(ctx context.Context, version string) (*tableStats, error) {
	return c.cached(ctx, version, func(ctx context.Context) (*tableStats, error) { return c.read(ctx, nil) })
}

// refresh brings a full scan up to date, from where it was last brought.
func (c coverageProbe) refresh(ctx context.Context, full *tableStats, version string) (*tableStats, error) {
	last, began := cmp.Or(full.latest.Load(), full), time.Now()
	if last.isSlow {
		lagging := &tableStats{Coverage: last.Coverage}
		lagging.MayLag = true
		return lagging, nil
	}
	found, err := c.read(ctx, last)
	if err == nil && (!found.HasRows || found.oldest != last.newest) { // that load was taken back, or the table rebuilt
		last = &tableStats{}
		found, err = c.fullScan(ctx, version)
	}
	if err != nil {
		return nil, err
	}
	latest := &tableStats{Coverage: found.Coverage, newest: found.newest, isSlow: full.rows > hugeRows && time.Since(began) > slowRefresh}
	latest.Dates = calendar.NewSet(last.Dates, found.Dates).Hull()
	latest.isBulk = found.isBulk || last.isBulk && found.newest == last.newest
	full.latest.Store(latest)
	return latest, nil
}

// read scans all of the table, or its rows from the newest load of an earlier scan on.
func (c coverageProbe) read(ctx context.Context, since *tableStats) (*tableStats, error) {
	version, err := c.stats.dataVersion(ctx) // before the rows, so that no change falls between the two unseen
	if err != nil {
		return nil, err
	}
	rows, isAfterBulk := &query.Rows{Table: c.table}, since != nil && since.isBulk
	if isAfterBulk {
		rows.Filters = c.loadedAt(">", since.newest)
	} else if since != nil {
		rows.Filters = c.loadedAt(">=", since.newest)
	}
	columns := []*sqlgen.Expr{sqlgen.Aggregate(sqlgen.Count, sqlgen.One, nil), sqlgen.Null, sqlgen.Null, sqlgen.Null, sqlgen.Null}
	for i, function := range []sqlgen.Form{sqlgen.Min, sqlgen.Max} {
		if c.time != nil {
			columns[1+i] = sqlgen.Aggregate(function, operand(c.time.Value), nil)
		}
		if c.loaded != nil {
			columns[3+i] = sqlgen.Aggregate(function, operand(c.loaded), nil)
		}
	}
	p := plan.Probe(rows, 0, c.stats.Options, columns...)
	if isAfterBulk { // one row shows that the load is still there
		one := plan.Probe(&query.Rows{Table: c.table, Filters: c.loadedAt("=", since.newest)}, 0, c.stats.Options, operand(c.loaded)).Statement.Select
		one.Columns[0].Name, one.Limit = "loaded", 1
		p.Statement.Steps["last_load"], p.Statement.Select.Columns[3].Expr = one, sqlgen.FromStep("last_load", "loaded")
	}
	result, err := c.stats.run(ctx, p)
	if err != nil {
		return nil, err
	}
	row := result.Values[0]
	found := &tableStats{version: version, oldest: row[3], newest: cmp.Or(row[4], row[3])}
	found.rows, _ = strconv.ParseInt(filter.Text(row[0]), 10, 64)
	found.isBulk = found.rows > hugeRows && found.oldest == found.newest
	found.LoadedAt, found.HasRows = asTime(found.newest), found.rows > 0 || found.newest != nil
	if start := asTime(row[1]); !start.IsZero() {
		unit := calendar.Unit{Grain: max(calendar.Day, c.time.Element.Grain), WeekStart: c.stats.Options.WeekStart}
		found.Dates = unit.At(start).Hull(unit.At(asTime(row[2])))
	}
	return found, nil
}

// loadedAt compares the time at which a row was loaded with one that the table holds.
func (c coverageProbe) loadedAt(operator string, with any) []query.Filter {
	value := sqlgen.Literal(with)
	if column := c.loaded.Column; column.Kind().IsTime() { // only a comparison within one type reaches an index through a barrier
		value = sqlgen.Cast(value, column.Type)
	}
	return []query.Filter{{Condition: sqlgen.Infix(operand(c.loaded), operator, value)}}
}

// lastPeriods is how many of a table's last days LastTimes gives.
const lastPeriods = 32

// LastTimes gives the time of the last row on each of a table's last days before a moment, the latest first.
func (s *Stats) LastTimes(ctx context.Context, field model.Field, before time.Time) ([]time.Time, error) {
	version, err := s.dataVersion(ctx)
	if err != nil {
		return nil, err
	}
	coverage, err := s.Coverage(ctx, field.Value.Table, &field, query.Recent)
	if err != nil {
		return nil, err
	}
	grain, end := max(calendar.Day, field.Element.Grain), before
	if coverage.Dates.To.Before(before) {
		if end = coverage.Dates.To; !s.IsMutable {
			before = end // so that the hour changes nothing
		}
	}
	key := sqlgen.KeyOf(field.Value, grain, version, before)
	return s.cached(ctx, "last times", key, func(ctx context.Context) ([]time.Time, int, error) {
		// The last months nearly always hold enough days, and reading only those lets the engine skip the rest.
		recent := calendar.Span{Count: -4 * lastPeriods, Grain: grain}.After(grain.Start(end, s.Options.WeekStart))
		times, err := s.readLastTimes(ctx, field, grain, calendar.Range{From: recent, To: before})
		if err == nil && len(times) < 4 && coverage.Dates.From.Before(recent) {
			times, err = s.readLastTimes(ctx, field, grain, calendar.Range{To: before})
		}
		return times, 24 * len(times), err
	})
}

func (s *Stats) readLastTimes(ctx context.Context, field model.Field, grain calendar.Grain, dates calendar.Range) (times []time.Time, err error) {
	each := sqlgen.Slot(query.Column{Field: field})
	p := plan.Probe(&query.Rows{
		Table:   field.Value.Table,
		Groups:  []query.Group{{Name: "period", Value: sqlgen.Slot(query.Column{Field: field, Grain: grain})}},
		Filters: []query.Filter{{Condition: query.Within(each, calendar.Set{dates})}},
	}, 0, s.Options, sqlgen.Aggregate(sqlgen.Max, each, nil))
	p.Statement.Select.OrderBy, p.Statement.Select.Limit = []*sqlgen.Expr{sqlgen.Descending.Of(sqlgen.Column("", "period"))}, lastPeriods
	rows, err := s.run(ctx, p)
	if err != nil {
		return nil, err
	}
	for _, row := range rows.Values {
		times = append(times, asTime(row[1]))
	}
	return times, nil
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
