package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

// The limits of one request.
const (
	mostMetrics = 50
	mostGroups  = 20
	mostFilters = 50
	mostFacts   = 300
	longestName = 2000
)

// Settings are the project's and the role's, as far as they shape a query.
type Settings struct {
	Dialect   *sqlgen.Dialect
	WeekStart time.Weekday
	// LoadedAt lists the columns to try for the time at which a row was loaded.
	LoadedAt []string
	// MinimumGroupSize counts the values of the entity Person.
	MinimumGroupSize int
	Person           string
	GuardedSQL       bool
	// RowFilter describes the role's row filter, for notes.
	RowFilter string
}

// Resolver resolves the requests of one role. It is safe for concurrent use.
type Resolver struct {
	*model.View
	Settings
	status sync.Map // *model.Metric to error
}

// NewResolver returns a resolver on a role's view of the model.
func NewResolver(view *model.View, settings Settings) *Resolver {
	return &Resolver{View: view, Settings: settings}
}

// binder holds one request on its way to being a Query.
type binder struct {
	*Resolver
	*Query
	ctx      context.Context
	data     Data
	today    time.Time
	problems problem.List
	// refusal is the first thing forbidden, and failure the first internal error. Each outranks problems.
	refusal, failure error
	// grain is what metric_time is cut to when the request does not say.
	grain calendar.Grain
	// dates holds the output times that the filters on metric_time let through,
	// and step their length, when they were given as a period with a name.
	dates calendar.Set
	step  calendar.Span
	// later holds the work that reads data. It waits until nothing is forbidden or misnamed.
	later []func() error
	// needsDate is true once a filter on metric_time drops the rows that have none.
	needsDate bool
}

// Resolve checks a request against the role's view, and then against its data.
// The error is Forbidden, a problem.List, or an internal failure.
func (r *Resolver) Resolve(ctx context.Context, data Data, today time.Time, request Request) (*Query, error) {
	if err := request.checkSize(); err != nil {
		return nil, err
	}
	b := &binder{
		Resolver: r, ctx: ctx, data: data, today: today, dates: calendar.Set{calendar.Always},
		Query: &Query{Limit: request.Limit, MinimumGroupSize: r.MinimumGroupSize, Filters: map[string]any{}},
	}
	b.bindMetrics(request)
	b.bindGroups(request.GroupBy)
	b.bindFilters(request)
	b.bindOrder(request.OrderBy)
	for _, work := range b.later {
		if b.refusal == nil {
			b.fail(work())
		}
	}
	for _, stage := range []func() error{b.bindComparisons, b.settleTime, b.findKeys, b.addNotes} {
		if b.err() == nil {
			b.fail(stage())
		}
	}
	if err := b.err(); err != nil {
		return nil, err
	}
	return b.Query, nil
}

func (r Request) checkSize() error {
	var problems problem.List
	atMost := func(name string, count, limit int) {
		if count > limit {
			problems.Addf(problem.Place{}, "%s has %d entries, and the limit is %d; ask for fewer at a time", name, count, limit)
		}
	}
	atMost("metrics", len(r.Metrics), mostMetrics)
	atMost("group_by", len(r.GroupBy), mostGroups)
	atMost("order_by", len(r.OrderBy), mostMetrics+mostGroups)
	atMost("filters", len(r.Filters)+len(r.Where), mostFilters)
	if slices.ContainsFunc(slices.Concat(r.Metrics, r.GroupBy, r.OrderBy), func(name string) bool { return len(name) > longestName }) {
		problems.Addf(problem.Place{}, "a name is longer than %d characters; use the names that list_metrics gives", longestName)
	}
	if r.Limit < 0 {
		problems.Addf(problem.Place{}, "limit is %d; give a number of rows above 0, or leave it out", r.Limit)
	}
	if len(r.Metrics)+len(r.GroupBy) == 0 {
		problems.Addf(problem.Place{}, "the request names no metric; put one from list_metrics in metrics, or a dimension in group_by to list its values")
	}
	return problems.Err()
}

// fail files an error under its outcome, and reports whether there was one.
func (b *binder) fail(err error) bool {
	broken, isBroken := errors.AsType[model.Broken](err)
	_, isForbidden := errors.AsType[Forbidden](err)
	switch {
	case err == nil:
		return false
	case isForbidden:
		b.refusal = cmp.Or(b.refusal, err)
	case isBroken:
		b.problems.Addf(problem.Place{}, "the definition at %s:%d has a mistake, so this cannot be answered; the project's owner can see the fix with cairn check",
			filepath.Base(broken.At.File), broken.At.Line)
	case problem.Is(err):
		b.problems.Add(problem.Place{}, err)
	default:
		b.failure = cmp.Or(b.failure, err)
	}
	return true
}

func (b *binder) err() error {
	return cmp.Or(b.refusal, b.failure, b.problems.Err())
}

func (b *binder) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(b.Notes, text) {
		b.Notes = append(b.Notes, text)
	}
}

// normal is a name as it is looked up.
func normal(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// shown is a caller's own text as an error repeats it.
func shown(text string) string { return plaintext.Cut(plaintext.Clean(text), 120) }
