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
	Metrics []string       `json:"metrics" doc:"Names from list_metrics, each with a comparison suffix if wanted. [] lists the values of group_by."`
	GroupBy []string       `json:"group_by,omitempty" doc:"Dimensions, or a time grain: metric_time__day, __week, __month, __quarter, __year."`
	Filters map[string]any `json:"filters,omitempty" doc:"Maps a dimension, metric_time or a requested metric to a value, a list of values, or an object with not, gt, gte, lt, lte, contains, any, top, bottom or per. All must hold."`
	OrderBy []string       `json:"order_by,omitempty" doc:"Columns of the answer; \"-name\" descends."`
	Limit   int            `json:"limit,omitempty" min:"1" doc:"The most rows to return."`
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

const queryDescription = `Answers with governed metrics. Use the names that list_metrics gives; never write SQL, do arithmetic or work out dates.

Filters: "DE", ["DE","FR"], null, {"not":"web"}, {"gte":10,"lt":20}, {"contains":"tent"}.
Dates, on metric_time: 2025, "2026-Q2", "2026-06", "2026-06-01", {"gte":"2026-01","lte":"2026-03"}, "yesterday", "last month", "last 30 days", "year to date", "last fiscal_quarter". A fiscal period by its value: {"metric_time__fiscal_year":2026}.
Add a suffix to any metric to compare: __prior_period, __prior_year, __change_pop, __change_yoy, __growth_pop, __growth_yoy (0.18 is +18%), __share (of the total).

Examples, with made-up names:
Revenue by month in 2025: {"metrics":["revenue"],"group_by":["metric_time__month"],"filters":{"metric_time":2025}}
This year against last: {"metrics":["revenue","revenue__growth_yoy"],"filters":{"metric_time":"this year"}}
The 5 biggest countries: {"metrics":["revenue"],"group_by":["order__country"],"order_by":["-revenue"],"limit":5}
Top 3 products per region: {"metrics":["units"],"group_by":["order__region","product__name"],"filters":{"units":{"top":3,"per":["order__region"]}}}
Countries with over 100 orders: {"metrics":["orders"],"group_by":["order__country"],"filters":{"orders":{"gt":100}}}
Orders that held a tent: {"metrics":["orders"],"filters":{"product__category":{"any":"Tents"}}}
Which channels exist: {"metrics":[],"group_by":["order__channel"]}

An error says what to send instead. "forbidden" is final. Pass the answer's notes on to the person.`

// Tools returns the metric tools.
func (s *Service) Tools() []*tool.Tool {
	tools := []*tool.Tool{
		tool.New(tool.Spec{
			Name: "list_metrics", Title: "List metrics",
			Description: "Lists the metrics that you may query, their dimensions and values, the dates covered, today's date and the house rules. Call it first.",
		}, func(ctx context.Context, grant *access.Grant, in listArguments) (*Reply, error) {
			return s.within(ctx, grant, "list "+in.Search, func(ctx context.Context, s *session) (*Reply, error) { return s.list(ctx, in.Search) })
		}),
		tool.New(tool.Spec{
			Name: "describe_metric", Title: "Describe a metric",
			Description: "Gives one metric's definition, its filters, its time dimension, and the dimensions that it can be grouped and filtered by, with their values.",
		}, func(ctx context.Context, grant *access.Grant, in describeArguments) (*Reply, error) {
			return s.within(ctx, grant, "describe "+in.Metric, func(ctx context.Context, s *session) (*Reply, error) { return s.describe(ctx, in.Metric) })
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
	return s.within(ctx, grant, string(key), func(ctx context.Context, s *session) (*Reply, error) {
		request := query.Request{Metrics: in.Metrics, GroupBy: in.GroupBy, Filters: in.Filters, OrderBy: in.OrderBy, Limit: in.Limit}
		return s.answer(ctx, Request{Request: request}, s.config.Limits.Rows, s.config.Limits.ReplyBytes)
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
	return s.within(ctx, grant, "", func(ctx context.Context, s *session) (*Reply, error) {
		if !s.GuardedSQL {
			return nil, query.Forbidden("run SQL")
		}
		rows, err := s.db.Guarded(ctx, in.SQL, s.config.Limits.Rows)
		if err != nil {
			return nil, err
		}
		a := newAnswer("sql", s.grant.Role)
		a.Answered, a.Truncated, a.Provenance.SQL = true, rows.More, in.SQL
		a.Notes = append(s.notices, "This comes from SQL that the assistant wrote. It is not a governed metric.")
		if s.RowFilter != "" {
			a.Provenance.Filters["row filter"] = s.RowFilter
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
		return reply, reply.fit("SQL, not a governed metric", s.config.Limits.ReplyBytes)
	})
}
