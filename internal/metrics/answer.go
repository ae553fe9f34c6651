package metrics

import (
	"cmp"
	"context"
	"errors"
	"math"
	"regexp"
	"slices"

	"cairn/internal/access"
	"cairn/internal/metrics/accel"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/plan"
	"cairn/internal/metrics/query"
	"cairn/internal/problem"
	"cairn/internal/tool"
	"cairn/internal/warehouse"
)

// Request is a query as the command line can put it.
type Request struct {
	query.Request
	// Saved names a saved query. The request's own filters add to it, and its order and limit replace its.
	Saved string
	// Explain gives the SQL and no rows.
	Explain bool
}

// Query answers a request whole, with no cap on its rows.
func (s *Service) Query(ctx context.Context, grant *access.Grant, request Request) (*Reply, error) {
	call, err := s.openSession(ctx, grant, request.Where...)
	if err != nil {
		return nil, err
	}
	defer call.close()
	return call.reply(ctx, "", func(ctx context.Context, s *session) (*Reply, error) {
		if request.Saved != "" {
			saved, err := s.resolver.Saved(request.Saved)
			if err != nil {
				return nil, err
			}
			request.Metrics = append(saved.Metrics, request.Metrics...)
			request.GroupBy = append(saved.GroupBy, request.GroupBy...)
			request.Definitions = saved.Definitions
			request.Limit = cmp.Or(request.Limit, saved.Limit)
			if len(request.OrderBy) == 0 {
				request.OrderBy = saved.OrderBy
			}
		}
		return s.answer(ctx, request, 0, math.MaxInt)
	})
}

// plan binds a request, resolves it against the role's data, and plans it.
func (s *session) plan(ctx context.Context, request query.Request) (*query.Query, *plan.Plan, error) {
	bound, err := s.resolver.Bind(request)
	if err != nil {
		return nil, nil, err
	}
	q, err := bound.Resolve(ctx, s.stats, s.now)
	if err != nil {
		return nil, nil, err
	}
	return q, plan.Build(q, s.stats.Options), nil
}

// answer runs a request. It keeps to maxRows, unless that is 0, and to maxBytes.
func (s *session) answer(ctx context.Context, request Request, maxRows, maxBytes int) (*Reply, error) {
	q, p, err := s.plan(ctx, request.Request)
	if err != nil {
		return nil, err
	}
	a := newAnswer("metric", s.grant.Role)
	a.Answered, a.Columns, a.Notes = true, q.Columns(), slices.Concat(s.notices, q.Notes)
	a.Provenance.SQL = s.provenanceSQL(ctx, p.Statement)
	describeColumns(a, q)
	if err = s.stats.CheckKeys(ctx, p.Keys); err == nil { // before the rows, so that data_as_of is never newer than they are
		err = s.addProvenance(ctx, a, q)
	}
	var rows *warehouse.Rows
	reply, isBlurred := &Reply{Answer: a, readsClock: q.ReadsClock}, len(p.Censuses) > 0
	switch {
	case err != nil || request.Explain:
	case isBlurred:
		rows, reply.fingerprints, err = s.readBlurred(ctx, p, maxRows)
	default:
		rows, err = s.read(ctx, p, maxRows)
	}
	if err != nil {
		return nil, s.explainFailure(ctx, err, q)
	} else if rows != nil {
		a.Rows, a.Truncated = cells(q, rows), rows.More
		if isBlurred {
			addMargins(a, q, rows)
		}
	}
	return reply, reply.fit(subject(q), maxBytes, &q.Offset)
}

func (s *session) read(ctx context.Context, p *plan.Plan, maxRows int) (*warehouse.Rows, error) {
	runner := accel.Runner{Stats: s.stats, Off: s.service.RulesOff, Applied: s.service.RuleApplied}
	rows, err := runner.Run(ctx, p, maxRows)
	if err == nil && s.stats.IsMutable { // where a call has no snapshot, a key may have begun to repeat since its check
		err = s.stats.CheckKeys(ctx, p.Keys)
	}
	return rows, err
}

var overflow = regexp.MustCompile(`(?i)overflow|out of range|max scale is|needed scale`)

// explainFailure names the definition or the formula that made a query fail, where it can tell.
// The engine's own message can quote data, so it goes only to the log.
func (s *session) explainFailure(ctx context.Context, failure error, q *query.Query) error {
	if problem.Is(failure) || ctx.Err() != nil {
		return failure
	}
	explained := func(err error) error {
		s.service.log.Warn("a query failed", "error", failure)
		return err
	}
	if broken, ok := errors.AsType[model.Broken](s.stats.Blame(ctx, failure, q.Exprs()...)); ok {
		return explained(query.Mistake(broken.At))
	}
	for _, metric := range q.ModelMetrics {
		if s.tryMetric(ctx, metric) != nil && s.stats.Responds(ctx) {
			return explained(query.Mistake(metric.At))
		}
	}
	if q.Formulas != nil && overflow.MatchString(failure.Error()) {
		return explained(problem.Errorf("a formula gives a number too large for its type; " +
			"divide a factor by 1 to compute in floating point, as in (price / 1) * quantity"))
	}
	return unreadable(failure)
}

// unreadable tells the caller that the fault lies with the data, and not with the request.
func unreadable(err error) error { return tool.Failure{What: "the data could not be read", Cause: err} }
