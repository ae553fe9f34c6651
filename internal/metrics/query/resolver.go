package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// The limits of one request.
const (
	maxMetrics    = 50
	maxGroups     = 20
	maxFilters    = 50
	maxFormulas   = 20
	maxNameLength = 2000
	// maxInputs bounds the measures that a request reads, and maxLookups its uses of per and of ranks of rows.
	maxInputs  = 300
	maxLookups = 40
	// maxSize bounds the parts of a request's formulas, with each defined name written out where it is used.
	maxSize = 50_000
)

// Settings are the project's and the role's, as far as they shape a query.
type Settings struct {
	WeekStart time.Weekday
	Zone      *time.Location
	// MinimumGroupSize counts the values of the entity Person.
	MinimumGroupSize int
	Person           string
	Blurs            bool
	GuardedSQL       bool
	// AllowsMetric is nil for a role that may use every metric that it can read.
	AllowsMetric func(name string) bool
	// RowFilter describes the role's row filter, for notes.
	RowFilter string
}

// Resolver resolves the requests of one role. It is safe for concurrent use.
type Resolver struct {
	*model.View
	Settings
	unfolded sync.Map // *model.Metric to *unfolded
	origins  sync.Map // originKey to *origin
}

// NewResolver returns a resolver on a role's view of the model.
func NewResolver(view *model.View, settings Settings) *Resolver {
	return &Resolver{View: view, Settings: settings}
}

// Bound is a request that asks for nothing that is forbidden. Only a Bound can read data.
type Bound struct {
	resolver *Resolver
	request  Request
	defined  definitions
	// uses holds what each name was found to mean, from every table that reads it.
	uses *uses
}

// Bind checks a request against the role's view, and reads no data. The error is Forbidden, or the problems
// of a request that cannot be read at all. Resolve reports the others, together with those of its values.
func (r *Resolver) Bind(request Request) (*Bound, error) {
	if err := request.checkSize(); err != nil {
		return nil, err
	}
	defined, malformed := r.parseDefinitions(request.Define)
	bound := &Bound{resolver: r, request: request, defined: defined, uses: newUses()}
	b := bound.newBinder()
	if b.screen(); malformed == nil {
		b.bindRequest()
	}
	return bound, cmp.Or(b.refusal, malformed)
}

// Resolve binds the request again, with the role's values and dates. Now is the project's wall-clock time.
// The error is Forbidden, a problem.List, or an internal failure.
func (bound *Bound) Resolve(ctx context.Context, stats Stats, now time.Time) (*Query, error) {
	b := bound.newBinder()
	b.ctx, b.stats, b.now = ctx, stats, now
	if b.bindRequest(); b.err() == nil {
		b.addNotes()
	}
	if err := b.err(); err != nil {
		return nil, err
	}
	return b.query, nil
}

// binder makes one pass over a request. The first pass has no stats: it only learns what each name means.
// A step that fails files its error and goes on with a stand-in, so that all problems are reported together.
type binder struct {
	*Resolver
	ctx   context.Context
	stats Stats
	now   time.Time

	request Request
	defined definitions
	uses    *uses
	query   *Query
	// top is the request's own frame.
	top *frame
	// owner names the requested metric that is being bound, for errors.
	owner string
	// originOf remembers where the names of some rows were looked up.
	originOf map[*Rows]*origin
	tests    map[testKey]*test
	inputs   map[*Rows]bool
	// lookups and size count the work so far, and perDepth the per forms around what is being bound.
	lookups, size, perDepth int
	// anyTies holds, for each "any", the entities through which tables read it, each with a metric that does.
	anyTies map[string]map[string]string
	// notedEnds names the data whose end a note has given.
	notedEnds map[string]bool

	outcome
}

// outcome holds what went wrong. A refusal or an internal failure outranks problems.
type outcome struct {
	refusal, failure error
	problems         problem.List
	// failures counts all three kinds, and unresolved holds the names whose error was filed.
	failures   int
	unresolved map[string]bool
}

func (bound *Bound) newBinder() *binder {
	r, request := bound.resolver, bound.request
	return &binder{
		Resolver: r, request: request, defined: bound.defined, uses: bound.uses,
		query: &Query{
			Limit: request.Limit, Offset: request.Offset, MinimumGroupSize: r.MinimumGroupSize, Filters: map[string]any{},
			Blurs: r.Blurs,
		},
		originOf: map[*Rows]*origin{}, tests: map[testKey]*test{}, inputs: map[*Rows]bool{},
		unresolved: map[string]bool{}, anyTies: map[string]map[string]string{},
		notedEnds: map[string]bool{},
	}
}

// looksAtData is false in the first pass, and once the request is refused.
func (b *binder) looksAtData() bool { return b.stats != nil && b.refusal == nil && b.failure == nil }

func (r Request) checkSize() error {
	var problems problem.List
	atMost := func(name string, count, limit int) {
		if count > limit {
			problems.Addf(problem.Place{}, "%s has %d entries, and the limit is %d; ask for fewer at a time", name, count, limit)
		}
	}
	atMost("metrics", len(r.Metrics), maxMetrics)
	atMost("group_by", len(r.GroupBy), maxGroups)
	atMost("order_by", len(r.OrderBy), maxMetrics+maxGroups)
	atMost("filters", len(r.Filters)+len(r.Where), maxFilters)
	atMost("define", len(r.Define), maxFormulas)
	names := slices.Concat(r.Metrics, r.GroupBy, r.OrderBy, slices.Collect(maps.Keys(r.Filters)))
	if slices.ContainsFunc(names, func(name string) bool { return len(name) > maxNameLength }) {
		problems.Addf(problem.Place{}, "a name is longer than %d characters; use the names that list_metrics gives", maxNameLength)
	}
	if r.Limit < 0 {
		problems.Addf(problem.Place{}, "limit is %d; give a number of rows above 0, or leave it out", r.Limit)
	}
	if r.Offset < 0 {
		problems.Addf(problem.Place{}, "offset is %d; give the number of rows to skip, or leave it out", r.Offset)
	}
	if len(r.Metrics)+len(r.GroupBy) == 0 {
		problems.Addf(problem.Place{}, "the request names no metric; put one from list_metrics in metrics, "+
			"or a dimension in group_by to list its values")
	}
	return problems.Err()
}

// fail files an error under its outcome, and reports whether there was one.
func (b *binder) fail(err error) bool {
	if err == nil {
		return false
	}
	b.failures++
	broken, isBroken := errors.AsType[model.Broken](err)
	_, isForbidden := errors.AsType[Forbidden](err)
	switch {
	case isForbidden:
		b.refusal = cmp.Or(b.refusal, err)
	case isBroken:
		b.problems.Add(problem.Place{}, Mistake(broken.At))
	case problem.Is(err):
		b.problems.Add(problem.Place{}, err)
	default:
		b.failure = cmp.Or(b.failure, err)
	}
	return true
}

// Mistake is what a caller is told of a definition that cannot be used. The detail may name what they cannot see.
func Mistake(at problem.Place) error {
	return problem.Errorf("the definition at %s:%d has a mistake, so this cannot be answered; "+
		"the project's owner can see the fix with cairn check", filepath.Base(at.File), at.Line)
}

// failAt files an error, and has a problem point at a part of a formula. It returns a stand-in.
func (b *binder) failAt(n *formula.Node, err error) term {
	if list, ok := errors.AsType[problem.List](err); ok && n.InFormula() {
		for _, p := range list {
			b.fail(n.Errorf("%s", p.Message))
		}
	} else {
		b.fail(err)
	}
	return standIn
}

// failf files a problem at a part of a formula, and returns a stand-in.
func (b *binder) failf(n *formula.Node, format string, args ...any) term {
	b.fail(n.Errorf(format, args...))
	return standIn
}

// try reports whether some work goes through. If it does not, its errors are forgotten.
func (b *binder) try(work func()) bool {
	before := b.outcome
	b.unresolved = maps.Clone(b.unresolved)
	if work(); b.failures == before.failures {
		return true
	}
	before.failure = b.failure
	b.outcome = before
	return false
}

func (b *binder) err() error {
	return cmp.Or(b.refusal, b.failure, b.problems.Err())
}

func (b *binder) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(b.query.Notes, text) {
		b.query.Notes = append(b.query.Notes, text)
	}
}

// normal is a name as it is looked up.
func normal(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// echo is a caller's own text as an error repeats it.
func echo(text string) string { return plaintext.Cut(plaintext.Clean(text), 120) }
