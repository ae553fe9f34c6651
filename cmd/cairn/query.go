package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"cairn/internal/access"
	"cairn/internal/filter"
	"cairn/internal/metrics"
	"cairn/internal/project"
	"cairn/internal/tool"
)

type queryCommand struct {
	Identity   `json:"-"`
	Metrics    []string `json:"metrics" placeholder:"NAME" help:"The metrics, separated by commas. Leave it out to list the values of --group-by."`
	Define     []string `json:"-" sep:"none" placeholder:"NAME=FORMULA" help:"A name of your own, such as 'part=refunds / revenue'. Repeat it for more."`
	GroupBy    []string `json:"group_by,omitempty" placeholder:"NAME" help:"Dimensions and grains, such as order__region,metric_time__month."`
	Filter     []string `json:"-" sep:"none" placeholder:"NAME=VALUE" help:"A filter in query_metric's grammar, such as order__country=DE or 'orders={\"gt\":100}', or a JSON object of them. Repeat it for more."`
	Where      []string `json:"where,omitempty" sep:"none" placeholder:"SQL" help:"One expression of MetricFlow's templated SQL. The role needs guarded_sql."`
	StartTime  string   `json:"start_time,omitempty" placeholder:"TIME" help:"The first time to include, widened to a whole period."`
	EndTime    string   `json:"end_time,omitempty" placeholder:"TIME" help:"The last time to include, widened to a whole period."`
	Order      sortKeys `json:"order_by,omitempty" aliases:"order-by" placeholder:"NAME" help:"The columns to sort by; -name descends."`
	Limit      int      `json:"limit,omitempty" placeholder:"N" help:"The most rows to print."`
	Offset     int      `json:"offset,omitempty" placeholder:"N" help:"How many rows to skip."`
	SavedQuery string   `json:"saved_query,omitempty" placeholder:"NAME" help:"Start from one of the project's saved queries."`
	Explain    bool     `json:"explain,omitempty" help:"Print the SQL, and do not run it."`
	Format     string   `json:"-" enum:"table,csv,json" default:"table" help:"One of table, csv and json."`
}

// sortKeys is a list whose items may start with a minus, which kong's own lists take for flags.
type sortKeys []string

func (k *sortKeys) Decode(ctx *kong.DecodeContext) error {
	token := ctx.Scan.Pop()
	if token.IsEOL() || strings.HasPrefix(token.String(), "--") {
		return errors.New("name the columns, as in --order -orders")
	}
	*k = append(*k, strings.Split(token.String(), ",")...)
	return nil
}

func (*queryCommand) Help() string {
	return `Examples:

    cairn query --role analyst --metrics net_revenue --group-by metric_time__month --filter metric_time=2025
    cairn query --role regional_lead --attr region=EMEA --metrics orders,orders__growth_yoy --filter metric_time=2026`
}

func (c *queryCommand) Run(ctx context.Context, g *Globals) error {
	if len(c.Metrics)+len(c.GroupBy) == 0 && c.SavedQuery == "" {
		return usageError("name --metrics, --group-by or --saved-query")
	}
	filters, err := c.filters()
	if err != nil {
		return err
	}
	formulas, err := c.formulas()
	if err != nil {
		return err
	}
	p, principal, err := c.open(g, project.Options{NoCatalogTools: true})
	if err != nil {
		return err
	}
	defer p.Close()
	service, err := p.Metrics()
	if err != nil {
		return err
	}
	request := metrics.Request{Saved: c.SavedQuery, Explain: c.Explain, Define: formulas, Offset: c.Offset,
		Metrics: c.Metrics, GroupBy: c.GroupBy, Filters: filters, Where: c.Where, Start: c.StartTime, End: c.EndTime, OrderBy: c.Order, Limit: c.Limit}
	arguments, err := json.Marshal(struct {
		*queryCommand
		Filters  map[string]any    `json:"filters,omitempty"`
		Formulas map[string]string `json:"define,omitempty"`
	}{c, filters, formulas})
	if err != nil {
		return err
	}
	stop := progress("Reading the data")
	reply, err := p.Registry.Run(ctx, tool.Call{Principal: principal, Tool: "query_metric", Arguments: arguments, Client: "cairn query"},
		func(ctx context.Context, grant *access.Grant) (any, error) { return service.Query(ctx, grant, request) })
	stop()
	if err != nil {
		return err
	}
	answer := reply.(*metrics.Reply).Answer
	if c.Explain && answer.Answered && c.Format != "json" {
		_, err = fmt.Println(answer.Provenance.SQL)
		return err
	}
	return printAnswer(os.Stdout, answer, c.Format)
}

// formulas reads each --define.
func (c *queryCommand) formulas() (map[string]string, error) {
	formulas := map[string]string{}
	for _, text := range c.Define {
		name, formula, ok := strings.Cut(text, "=")
		if name = strings.TrimSpace(name); !ok || formulas[name] != "" {
			return nil, usageError(`--define takes NAME=FORMULA, once for each name, as in 'part=refunds / revenue'`)
		}
		formulas[name] = formula
	}
	return formulas, nil
}

// filters reads each --filter. A value that is not JSON is text.
func (c *queryCommand) filters() (map[string]any, error) {
	filters := map[string]any{}
	for _, text := range c.Filter {
		decoded, _ := filter.Decode(text)
		more, isObject := decoded.(map[string]any)
		if !isObject {
			name, written, ok := strings.Cut(text, "=")
			if !ok || strings.ContainsAny(name, "<>!{") {
				return nil, usageError(`--filter takes NAME=VALUE, as in order__country=DE or 'orders={"gte":100}'`)
			}
			value, isJSON := filter.Decode(written)
			if !isJSON {
				value = written
			}
			more = map[string]any{name: value}
		}
		before := len(filters)
		maps.Copy(filters, more)
		if len(filters) != before+len(more) {
			return nil, usageError(`two filters have one name; join them, as in 'NAME=["a","b"]' or 'NAME={"gte":1,"lte":9}'`)
		}
	}
	return filters, nil
}
