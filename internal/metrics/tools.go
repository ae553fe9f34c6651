package metrics

import (
	"context"
	"strings"

	"cairn/internal/access"
	"cairn/internal/metrics/query"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/tool"
)

type listArguments struct {
	Search string `json:"search,omitempty" maxLength:"300" doc:"Words to look for in names, synonyms and descriptions. Leave it out to list everything."`
}

type describeArguments struct {
	Metric string `json:"metric" maxLength:"300" doc:"A name from list_metrics."`
}

type queryArguments struct {
	Metrics []string          `json:"metrics" doc:"Names from list_metrics, each with a comparison suffix if wanted. [] lists the values of group_by."`
	Define  map[string]string `json:"define,omitempty" doc:"Your own names, each with a formula. Use them like the model's, in metrics, group_by, filters and order_by."`
	GroupBy []string          `json:"group_by,omitempty" doc:"Dimensions, or a time grain: metric_time__day, __week, __month, __quarter, __year."`
	Filters map[string]any    `json:"filters,omitempty" doc:"Maps a dimension, metric_time or a metric to a value, a list of values, or an object with not, gt, gte, lt, lte, contains, any, top, bottom or per. All must hold."`
	OrderBy []string          `json:"order_by,omitempty" doc:"Columns of the answer, or other metrics; \"-name\" descends."`
	Limit   int               `json:"limit,omitempty" min:"1" doc:"The most rows to return."`
	Offset  int               `json:"offset,omitempty" min:"0" doc:"How many rows to skip, to go on after a cut reply."`
}

type askArguments struct {
	Question string   `json:"question" maxLength:"2000" doc:"What the person must clarify."`
	Options  []string `json:"options,omitempty" maxItems:"20" maxLength:"300" doc:"Answers that they can choose from."`
}

type declineArguments struct {
	Reason string `json:"reason" maxLength:"2000" doc:"Why no metric answers the question."`
}

type sqlArguments struct {
	SQL string `json:"sql" maxLength:"65536" doc:"One SELECT."`
}

// queryDescription stays under 2,000 characters, where some hosts cut it.
const queryDescription = `Answers with governed metrics. Use names from list_metrics; never write SQL, do arithmetic or work out dates.

Filters: "DE", ["DE","FR"], null, {"not":"web"}, {"gte":10,"lt":20}, {"contains":"tent"}, {"any":"Tents"} (orders that held one). On a metric: {"gt":100}, {"top":3,"per":["region"]}.
Dates, on metric_time: 2025, "2026-Q2", "2026-06", {"gte":"2026-01-15"}, "last month", "last 30 days", "year to date", "last fiscal_quarter"; or {"metric_time__fiscal_year":2026}.
Suffixes for any metric: __prior_period, __prior_year, __change_pop, __change_yoy, __growth_pop, __growth_yoy (0.18 is +18%), __share.

With made-up names:
{"metrics":["revenue","revenue__growth_yoy"],"group_by":["metric_time__month"],"filters":{"metric_time":2025}}
{"metrics":["revenue"],"group_by":["country"],"order_by":["-revenue"],"limit":5}
{"metrics":[],"group_by":["channel"]} lists values.
{"define":{"web":"revenue where channel = 'web'","part":"web / revenue"},"metrics":["part"]}

Formulas for metrics:
avg(ship_date - order_date), avg(price > 50), count_distinct(customer); also sum, min, max, count, median, stddev, percentile(price, 0.9)
avg(per(revenue, customer)): for each customer, then the average
revenue / total(revenue, region); rank(revenue, region); ntile(revenue, 4); pareto(revenue)
rolling(revenue, 3), running(revenue, 'year'): group by one period
Formulas for group_by or filters (true, false):
country = 'DE' or channel = 'web'
case when per(revenue, order) >= 200 then 'large' else 'small' end
per(orders where metric_time = 2025, customer) = 0
ever(per(min(order_date), customer)): ignores the filters; as "start", group by start__year
rank(order_date asc, customer): each customer's nth order
any(category): an order counts under each of its values

An error says what to send instead. "forbidden" is final. Pass the answer's notes on to the person.`

// Tools returns the metric tools.
func (s *Service) Tools() []*tool.Tool {
	tools := []*tool.Tool{
		tool.New(tool.Spec{
			Name: "list_metrics", Title: "List metrics",
			Description: "Lists the metrics that you may query, their dimensions and values, the dates covered, today's date and the house rules. Call it first.",
		}, func(ctx context.Context, grant *access.Grant, in listArguments) (*Reply, error) {
			return s.withSession(ctx, grant, "list "+in.Search, func(ctx context.Context, s *session) (*Reply, error) { return s.list(ctx, in.Search) })
		}),
		tool.New(tool.Spec{
			Name: "describe_metric", Title: "Describe a metric",
			Description: "Gives one metric's definition, its filters, its time dimension, and the dimensions that it can be grouped and filtered by, with their values.",
		}, func(ctx context.Context, grant *access.Grant, in describeArguments) (*Reply, error) {
			return s.withSession(ctx, grant, "describe "+in.Metric, func(ctx context.Context, s *session) (*Reply, error) { return s.describe(ctx, in.Metric) })
		}),
		tool.New(tool.Spec{Name: "query_metric", Title: "Query metrics", Description: queryDescription}, s.queryMetric),
		tool.New(tool.Spec{
			Name: "ask_back", Title: "Ask back",
			Description: "Declines with a question for the person. Use it when theirs could mean several metrics or periods, and the house rules do not say which.",
		}, func(_ context.Context, grant *access.Grant, in askArguments) (*Reply, error) {
			if len(in.Options) > 0 {
				in.Question += " Options: " + strings.Join(in.Options, "; ")
			}
			return decline(grant.Role, in.Question), nil
		}),
		tool.New(tool.Spec{
			Name: "cannot_answer", Title: "Cannot answer",
			Description: "Declines, with the reason. Use it when no listed metric answers the question, as for forecasts and causes. Never guess a number.",
		}, func(_ context.Context, grant *access.Grant, in declineArguments) (*Reply, error) {
			return decline(grant.Role, in.Reason), nil
		}),
	}
	if s.config.Metrics.SQL {
		tools = append(tools, tool.New(tool.Spec{
			Name: "run_sql", Title: "Run SQL",
			Description: "Runs one SELECT on the tables that list_metrics names. Its numbers are not governed, so use query_metric whenever a metric fits.",
		}, s.runSQL))
	}
	return tools
}

func (s *Service) queryMetric(ctx context.Context, grant *access.Grant, in queryArguments) (*Reply, error) {
	if err := s.refuseModelNames(tool.Unknown(ctx)); err != nil {
		return nil, err
	}
	key, err := encode(in)
	if err != nil {
		return nil, err
	}
	return s.withSession(ctx, grant, string(key), func(ctx context.Context, s *session) (*Reply, error) {
		request := query.Request{
			Metrics: in.Metrics, Define: in.Define, GroupBy: in.GroupBy, Filters: in.Filters, OrderBy: in.OrderBy, Limit: in.Limit, Offset: in.Offset,
		}
		return s.answer(ctx, Request{Request: request}, s.service.config.Limits.Rows, s.service.config.Limits.ReplyBytes)
	})
}

// refuseModelNames refuses an unknown argument that is named after a metric, a dimension or an entity, as in
// {"metrics": ["revenue"], "region": "north"}. To ignore it would answer for every region.
func (s *Service) refuseModelNames(unknown []string) error {
	var problems problem.List
	for _, name := range unknown {
		if m, _ := s.model.Get(); m.HasName(strings.ToLower(name)) {
			problems.Addf(problem.Place{}, "%s is not an argument; to filter on it, send it as a key of filters", name)
		}
	}
	return problems.Err()
}

func (s *Service) runSQL(ctx context.Context, grant *access.Grant, in sqlArguments) (*Reply, error) {
	return s.withSession(ctx, grant, "", func(ctx context.Context, s *session) (*Reply, error) {
		if !s.resolver.GuardedSQL {
			return nil, query.Forbidden("run SQL")
		}
		rows, err := s.stats.DB.Guarded(ctx, in.SQL, s.service.config.Limits.Rows)
		if err != nil {
			return nil, err
		}
		a := newAnswer("sql", s.grant.Role)
		a.Answered, a.Truncated, a.Provenance.SQL = true, rows.More, in.SQL
		a.Notes = append(s.notices, "This comes from SQL that the assistant wrote. It is not a governed metric.")
		if s.resolver.RowFilter != "" {
			a.Provenance.Filters["row filter"] = s.resolver.RowFilter
		}
		for _, column := range rows.Columns {
			a.Columns = append(a.Columns, plaintext.Value(column.Name))
		}
		for _, values := range rows.Values {
			row := make([]any, len(values))
			for i, value := range values {
				row[i] = cell(value, 0)
			}
			a.Rows = append(a.Rows, row)
		}
		reply := &Reply{Answer: a}
		return reply, reply.fit("SQL, not a governed metric", s.service.config.Limits.ReplyBytes, nil)
	})
}
