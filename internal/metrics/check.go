package metrics

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"cairn/internal/access"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/plan"
	"cairn/internal/metrics/query"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// Sight is what one role sees of the metrics.
type Sight struct {
	Metrics []string
	Tables  []*access.Table
}

// checker looks for every mistake in a model, on the whole warehouse.
type checker struct {
	*session
	ctx      context.Context
	problems problem.List
}

// Check validates the model and the rules against the warehouse, all in one run. It returns every
// metric's name, and what each grant sees.
func (s *Service) Check(ctx context.Context, rules *access.Rules, grants []*access.Grant) (names []string, sights []Sight, err error) {
	m, err := s.model.Get()
	if err != nil {
		return nil, nil, err
	}
	source, err := s.warehouse.Current(ctx, s.usage(m, rules))
	if err != nil {
		return nil, nil, err
	}
	schema, nobody := source.Schema(), &access.Grant{GuardedSQL: true}
	whole := &session{Service: s, view: s.newView(m, schema, access.Everything(schema), nobody), grant: nobody, today: time.Now().UTC()}
	if whole.db, err = source.Whole(ctx); err != nil {
		return nil, nil, err
	}
	defer whole.db.Close()
	c := &checker{session: whole, ctx: ctx, problems: m.Ambiguities()}
	for _, source := range slices.Concat(m.Sources, m.SpineSources()) {
		c.checkSource(source)
	}
	for _, metric := range m.Metrics {
		c.checkMetric(metric)
		if !metric.Private {
			names = append(names, metric.Name)
		}
	}
	for _, saved := range m.SavedQueries {
		request, err := c.Saved(saved.Name)
		c.add(saved.At, err)
		if err == nil && len(c.problems) == 0 {
			c.checkRequest(saved.At, saved.Name, request)
		}
	}
	for _, grant := range grants {
		sights = append(sights, c.checkGrant(m, schema, grant))
	}
	return names, sights, c.problems.Err()
}

func (c *checker) add(at problem.Place, err error) {
	if broken, ok := errors.AsType[model.Broken](err); ok {
		at, err = broken.At, broken.Detail
	}
	c.problems.Add(at, err)
}

// binds asks the engine whether it can run a query, without running it.
func (c *checker) binds(at problem.Place, what, sql string) {
	_, err := c.db.Query(c.ctx, "SELECT * FROM (\n"+sql+"\n) AS checked LIMIT 0", 1)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n\n")
		c.problems.Addf(at, "%s does not run: %s; correct its SQL", what, strings.Join(strings.Fields(cause), " "))
	}
}

func (c *checker) checkSource(source *model.Source) {
	before := len(c.problems)
	elements := source.Elements()
	if source.Time != nil && !slices.Contains(elements, source.Time) {
		elements = append(elements, source.Time)
	}
	_, err := c.Table(source)
	for c.add(source.At, err); err == nil && len(elements) > 0; elements = elements[1:] {
		field, err := c.Own(source, elements[0])
		c.add(source.At, err)
		if err != nil {
			continue
		}
		kind := field.Value.Column.Kind()
		if column := (query.Column{Field: field, As: "checked", Grain: field.Element.Grain}); field.Value.Column.Name == "" || column.IsTime() && !kind.IsTime() {
			listing := &query.Fact{Table: field.Value.Table, Groups: []query.Column{column}}
			p, _ := plan.Build(&query.Query{Groups: listing.Groups, Listing: listing}, c.planOptions())
			c.binds(field.Element.At, field.Element.Name, p.SQL)
		}
		if field.Element.Type == model.Time && (kind.IsNumber() || kind == schema.Boolean) {
			c.problems.Addf(field.Element.At, "%s is a time dimension, but its column holds %s; give it an expr that makes a date", field.Element.Name, field.Value.Column.Type)
		}
	}
	if len(c.problems) == before {
		for _, hop := range c.Keys(source) {
			c.add(hop.Matches[0].Right.Element.At, c.checkKeys(c.ctx, plan.KeysOf(hop, c.planOptions())))
		}
	}
}

func (c *checker) checkMetric(m *model.Metric) {
	if err := c.Status(m); err != nil {
		c.add(m.At, err)
		return
	}
	if m.Private { // it is checked through the metrics that read it
		return
	}
	request := query.Request{Metrics: []string{m.Name}}
	if _, err := c.Resolve(c.ctx, c, c.today, request); err != nil { // it may need a period
		request.GroupBy = []string{query.MetricTime}
	}
	c.checkRequest(m.At, m.Name, request)
}

func (c *checker) checkRequest(at problem.Place, name string, request query.Request) {
	q, err := c.Resolve(c.ctx, c, c.today, request)
	var p plan.Plan
	if err == nil {
		p, err = plan.Build(q, c.planOptions())
	}
	c.add(at, err)
	if err == nil {
		c.binds(at, name, p.SQL)
	}
}

func (c *checker) checkGrant(m *loaded, schema *schema.Schema, grant *access.Grant) (sight Sight) {
	err := c.checkRules(m, grant, schema)
	var scope *access.Scope
	if err == nil {
		scope, err = grant.Scope(schema)
	}
	c.add(problem.Place{}, err)
	if err != nil {
		return sight
	}
	for _, table := range scope.Tables {
		if table.Condition != "" {
			c.binds(table.At, "the row condition", "SELECT 1 AS one FROM "+sqlgen.Standard.Table(table.Name)+" WHERE "+table.Condition)
		}
	}
	for _, metric := range c.newView(m, schema, scope, grant).Visible() {
		sight.Metrics = append(sight.Metrics, metric.Name)
	}
	sight.Tables = scope.Tables
	return sight
}
