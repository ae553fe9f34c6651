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

// RoleSummary is what one role sees of the metrics.
type RoleSummary struct {
	Metrics []string
	Tables  []*access.Table
}

// checker looks for every mistake in a model, on the whole warehouse.
type checker struct {
	session  *session
	resolver *query.Resolver
	ctx      context.Context
	problems problem.List
}

// Check validates the model and the rules against the warehouse, all in one run. It returns every
// metric's name, and what each grant sees.
func (s *Service) Check(ctx context.Context, rules *access.Rules, grants []*access.Grant) (names []string, summaries []RoleSummary, err error) {
	m, err := s.model.Get()
	if err != nil {
		return nil, nil, err
	}
	source, err := s.warehouse.Current(ctx, s.usage(m, rules))
	if err != nil {
		return nil, nil, err
	}
	tables, nobody := source.Schema(), &access.Grant{GuardedSQL: true}
	db, err := source.Whole(ctx)
	if err != nil {
		return nil, nil, err
	}
	whole := s.newSession(s.newView(m, tables, access.Everything(tables), nobody), nobody, db, time.Now().UTC())
	defer whole.close()
	c := &checker{session: whole, resolver: whole.resolver, ctx: ctx, problems: m.Ambiguities()}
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
		request, err := c.resolver.Saved(saved.Name)
		c.add(saved.At, err)
		if err == nil && len(c.problems) == 0 {
			c.add(saved.At, c.session.tryRequest(ctx, saved.Name, request))
		}
	}
	for _, grant := range grants {
		summaries = append(summaries, c.checkGrant(m, tables, grant))
	}
	return names, summaries, c.problems.Err()
}

func (c *checker) add(at problem.Place, err error) {
	if broken, ok := errors.AsType[model.Broken](err); ok {
		at, err = broken.At, broken.Detail
	}
	c.problems.Add(at, err)
}

// try asks the engine whether it can run a statement, without running it.
func (s *session) try(ctx context.Context, statement *sqlgen.Statement) error {
	_, err := s.stats.DB.Query(ctx, "SELECT * FROM (\n"+s.stats.Target().Render(statement)+"\n) AS checked LIMIT 0", 1)
	return err
}

// cannotRun words an engine's error for the operator.
func cannotRun(what string, err error) error {
	if err == nil {
		return nil
	}
	cause, _, _ := strings.Cut(err.Error(), "\n\n")
	return problem.Errorf("%s does not run: %s; correct its SQL", what, strings.Join(strings.Fields(cause), " "))
}

func (s *session) tryRequest(ctx context.Context, name string, request query.Request) error {
	_, p, err := s.plan(ctx, request)
	if err != nil {
		return err
	}
	return cannotRun(name, s.try(ctx, p.Statement))
}

// tryMetric tries a metric by itself or, if it needs a period, over one period of its data's grain.
func (s *session) tryMetric(ctx context.Context, m *model.Metric) error {
	request := query.Request{Metrics: []string{m.Name}}
	if _, _, err := s.plan(ctx, request); err != nil {
		request.GroupBy, request.Start, request.End = []string{query.MetricTime}, "2020-01-01T00:00:00", "2020-01-01T00:00:00"
	}
	return s.tryRequest(ctx, m.Name, request)
}

func (c *checker) checkSource(source *model.Source) {
	before := len(c.problems)
	elements := source.Elements()
	if source.Time != nil && !slices.Contains(elements, source.Time) {
		elements = append(elements, source.Time)
	}
	_, err := c.resolver.Table(source)
	for c.add(source.At, err); err == nil && len(elements) > 0; elements = elements[1:] {
		field, err := c.resolver.Own(source, elements[0])
		c.add(source.At, err)
		if err != nil {
			continue
		}
		kind := field.Value.Column.Kind()
		if column := (query.Column{Field: field, Grain: field.Element.Grain}); field.Value.Column.Name == "" || column.IsTime() && !kind.IsTime() {
			p := plan.Probe(&query.Rows{Table: field.Value.Table}, 0, c.session.stats.Options, sqlgen.Slot(column))
			p.Statement.Select.Columns[0].Name = "checked"
			c.add(field.Element.At, cannotRun(field.Element.Name, c.session.try(c.ctx, p.Statement)))
		}
		if field.Element.Type == model.Time && (kind.IsNumber() || kind == schema.Boolean) {
			c.problems.Addf(field.Element.At, "%s is a time dimension, but its column holds %s; give it an expr that makes a date", field.Element.Name, field.Value.Column.Type)
		}
	}
	if len(c.problems) == before {
		for _, hop := range c.resolver.Keys(source) {
			c.add(hop.Matches[0].Right.Element.At, c.session.stats.CheckKeys(c.ctx, []plan.UniqueKey{{Hop: hop}}))
		}
	}
}

func (c *checker) checkMetric(m *model.Metric) {
	if err := c.resolver.Status(m); err != nil {
		c.add(m.At, err)
		return
	}
	if !m.Private { // a private one is checked through the metrics that read it
		c.add(m.At, c.session.tryMetric(c.ctx, m))
	}
}

func (c *checker) checkGrant(m *loaded, schema *schema.Schema, grant *access.Grant) (summary RoleSummary) {
	err := c.session.service.checkRules(m, grant, schema)
	var scope *access.Scope
	if err == nil {
		scope, err = grant.Scope(schema)
	}
	c.add(problem.Place{}, err)
	if err != nil {
		return summary
	}
	for _, table := range scope.Tables {
		if table.Condition != "" {
			rows := &sqlgen.Select{From: &sqlgen.Relation{Item: sqlgen.Raw(sqlgen.Standard.Table(table.Name))}}
			rows.Where = []*sqlgen.Expr{sqlgen.Raw(table.Condition)}
			c.add(table.At, cannotRun("the row condition", c.session.try(c.ctx, &sqlgen.Statement{Select: rows})))
		}
	}
	for _, metric := range c.session.service.newView(m, schema, scope, grant).resolver.Visible() {
		summary.Metrics = append(summary.Metrics, metric.Name)
	}
	summary.Tables = scope.Tables
	return summary
}
