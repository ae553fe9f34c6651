package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"cairn/internal/access"
	"cairn/internal/metrics/query"
	"cairn/internal/plaintext"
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
	call, err := s.begin(ctx, grant, request.Where...)
	if err != nil {
		return nil, err
	}
	defer call.db.Close()
	return call.reply(ctx, "", func(ctx context.Context, s *session) (*Reply, error) {
		if request.Saved != "" {
			saved, err := s.Saved(request.Saved)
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

// within does a tool call's work in a session of its own.
func (s *Service) within(ctx context.Context, grant *access.Grant, key string, work func(context.Context, *session) (*Reply, error)) (*Reply, error) {
	s.calls.Add(1)
	s.running.Add(1)
	defer s.running.Add(-1)
	session, err := s.begin(ctx, grant)
	if err != nil {
		return nil, err
	}
	defer session.db.Close()
	return session.reply(ctx, key, work)
}

// reply does a call's work. With a key, the reply is remembered under it.
func (s *session) reply(ctx context.Context, key string, work func(context.Context, *session) (*Reply, error)) (*Reply, error) {
	compute := func(ctx context.Context) (any, int, error) {
		reply, err := work(ctx, s)
		if refusal, ok := errors.AsType[query.Forbidden](err); ok {
			reply, err = forbidden(s.grant.Role, refusal), nil
		}
		if err == nil {
			reply.encoded, err = reply.MarshalJSON()
		}
		if err != nil {
			return nil, 0, err
		}
		return reply, 4 * len(reply.encoded), nil
	}
	var reply any
	var err error
	if lifetime := s.lifetime(); key == "" || lifetime == 0 {
		reply, _, err = compute(ctx)
	} else {
		reply, err = s.keep(ctx, fmt.Sprint(s.today.Unix(), s.notices, key), lifetime, compute)
	}
	if err != nil {
		return nil, err
	}
	return reply.(*Reply), nil
}

// answer resolves, plans and runs a request. It keeps to mostRows, unless that is 0, and to mostBytes.
func (s *session) answer(ctx context.Context, request Request, mostRows, mostBytes int) (*Reply, error) {
	q, err := s.Resolve(ctx, s, s.today, request.Request)
	if err != nil {
		return nil, err
	}
	p, err := s.plan(ctx, q)
	if err != nil {
		return nil, err
	}
	a := newAnswer("metric", s.grant.Role)
	a.Answered, a.Columns, a.Notes, a.Provenance.SQL = true, q.Columns(), append(append(a.Notes, s.notices...), q.Notes...), p.SQL
	describeColumns(a, q)
	if err := s.addProvenance(ctx, a, q); err != nil { // before the rows, so that data_as_of is never newer than they are
		return nil, err
	}
	if !request.Explain {
		rows, err := s.read(ctx, q, p, mostRows)
		if err == nil && s.IsLive() { // where a call has no snapshot, a key may have begun to repeat since its check
			err = s.checkKeys(ctx, p.Keys)
		}
		if err != nil {
			return nil, err
		}
		a.Rows, a.Truncated = cells(q, rows), rows.More
	}
	reply := &Reply{Answer: a}
	return reply, reply.fit(subject(q), mostBytes)
}

// cells turns a result into an answer's rows, with the mark of the minimum group size in what it hides.
func cells(q *query.Query, rows *warehouse.Rows) [][]any {
	width := len(q.Groups) + len(q.Metrics)
	mark := fmt.Sprintf("(under %d)", q.MinimumGroupSize)
	out := make([][]any, len(rows.Values))
	all := make([]any, width*len(rows.Values))
	for r, values := range rows.Values {
		row, flags := all[r*width:(r+1)*width:(r+1)*width], values[width:]
		folded := len(flags) > 0 && !slices.Contains(flags, any(true))
		for i := range row {
			switch metric := i - len(q.Groups); {
			case folded, metric >= 0 && len(flags) > 0 && flags[metric] != true:
				row[i] = mark
			case metric < 0:
				row[i] = cell(values[i], q.Groups[i].Grain)
			default:
				row[i] = cell(values[i], 0)
			}
		}
		out[r] = row
	}
	return out
}

var comparisonLabels = map[string]string{
	"prior_period": "prior period", "prior_year": "prior year", "share": "share",
	"change_pop": "change on prior period", "change_yoy": "change on prior year",
	"growth_pop": "growth on prior period", "growth_yoy": "growth on prior year",
}

func describeColumns(a *Answer, q *query.Query) {
	for _, c := range q.Groups {
		info := ColumnInfo{Label: cmp.Or(c.Element.Label, words(c.Element.Name)), Role: "dimension", Format: c.Element.Format, Currency: c.Element.Currency}
		if c.IsTime() {
			cut := c.As[strings.LastIndex(c.As, "__")+2:]
			info = ColumnInfo{Label: words(strings.TrimPrefix(cut, "extract_")), Role: "time", Grain: cut}
			if !strings.HasPrefix(c.As, query.MetricTime) {
				info.Label = cmp.Or(c.Element.Label, words(c.Element.Name)) + " (" + strings.ToLower(info.Label) + ")"
			}
		}
		info.Label = plaintext.Line(info.Label)
		a.ColumnInfo[c.As] = info
	}
	for _, o := range q.Metrics {
		m := o.Metric
		info := ColumnInfo{Label: plaintext.Line(cmp.Or(m.Label, words(m.Name))), Role: "metric", Format: m.Format, Currency: m.Currency}
		if o.Comparison != "" {
			info.Label += ", " + comparisonLabels[o.Comparison]
		}
		if o.Comparison == "share" || strings.HasPrefix(o.Comparison, "growth") {
			info.Format, info.Currency = "percent", ""
		}
		a.ColumnInfo[o.Name] = info
	}
}

// words turns a name into a label.
func words(name string) string {
	if name == "" || name[0] >= 0x80 {
		return name
	}
	return strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], "_", " ")
}
