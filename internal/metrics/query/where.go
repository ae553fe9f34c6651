package query

import (
	"errors"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/sqltext"
)

// template binds a condition in MetricFlow's templated SQL to a fact. Only the project's own
// definitions may hold subqueries. Every name is resolved here, so none is left to bind by chance.
func (e *expansion) template(f *Fact, sql string, isDefinition bool) (Filter, error) {
	expr, err := sqltext.Scan(sql)
	if err != nil {
		return Filter{}, err
	}
	var filter Filter
	var flat sqltext.Expr
	positions := map[int]int{} // from a token of flat to its operand
	for i := 0; i < len(expr); i++ {
		token, operand := expr[i], Operand{}
		switch {
		case token.Kind == sqltext.Template:
			operand, err = e.call(f, token.Text, isDefinition)
		case expr.OpensQuery(i + 1):
			end := expr.Skip(i)
			operand.Subquery, err = e.subquery(f, expr[i:end], isDefinition)
			i = end - 1
		case expr.Is(i, "columns", "#"), expr.Is(i, "*") && expr.Is(i-1, "(", ",", "["), expr.IsName(i) && expr.Is(i+1, "."):
			err = problem.Errorf("the filter reads a table directly, at %s; name each dimension as {{ Dimension('entity__name') }}", shown(token.Text))
		case expr.IsName(i):
			operand.Column, err = e.bare(f, token.Name(), isDefinition)
		}
		if err != nil {
			return Filter{}, err
		}
		if operand.Column.Element != nil || operand.Subquery != nil {
			positions[len(flat)] = len(filter.Operands)
			token.Kind = sqltext.Template
			token.Text = "{{}}"
			filter.Operands = append(filter.Operands, operand)
		}
		flat = append(flat, token)
	}
	filter.Write = func(operands []string) string {
		return flat.Replace(func(i int) (string, bool) {
			if n, ok := positions[i]; ok {
				return operands[n], true
			}
			return "", false
		}).Divide(e.Dialect.Divisor).Conjunct()
	}
	return filter, nil
}

func (e *expansion) subquery(f *Fact, expr sqltext.Expr, isDefinition bool) (*sqltext.Reading, error) {
	if !isDefinition || f.Table.Source == nil {
		return nil, problem.Errorf("the filter has a subquery; write one expression, with {{ Metric('name', group_by=['entity']) }} to filter by a metric")
	}
	reading, err := e.Reading(f.Table, expr)
	switch {
	case err != nil:
		return nil, err
	case slices.ContainsFunc(expr, func(t sqltext.Token) bool { return t.Kind == sqltext.Template }),
		slices.ContainsFunc(reading.Columns, func(use sqltext.ColumnUse) bool { return use.Outermost }):
		return nil, problem.Errorf("the filter's subquery reads the metric's own rows; compare outside it, as in {{ Entity('name') }} IN (SELECT ...)")
	case !e.Shows(reading):
		return nil, model.ErrHidden
	}
	return reading, nil
}

// bare resolves a name outside any template: a column of the fact's table, or a dimension as
// MetricFlow spells it. Any other word is left to the engine, unless it could bind to a column.
func (e *expansion) bare(f *Fact, name string, isDefinition bool) (Column, error) {
	if source := f.Table.Source; source != nil && source.Element(name) != nil {
		field, err := e.Own(source, source.Element(name))
		if err != nil {
			return Column{}, err
		}
		return e.operand(f, field.Name, isDefinition)
	} else if source != nil && f.Table.HasColumn(name) {
		field, err := e.Own(source, &model.Element{Name: name, Type: model.Categorical, Expr: name})
		return Column{Field: field}, err
	}
	if strings.Contains(name, "__") || name == MetricTime || e.IsColumn(name) || len(e.Reaching(name)) > 0 {
		return e.operand(f, name, isDefinition)
	}
	return Column{}, nil
}

// operand resolves a dimension that templated SQL reads. SQL may pass missing values, so it may
// not read through a table whose hidden rows would look missing.
func (e *expansion) operand(f *Fact, name string, isDefinition bool) (Column, error) {
	find := e.Field
	if isDefinition {
		find = e.Exact
	}
	c, err := e.column(f, name, find)
	switch {
	case errors.Is(err, model.ErrUnknown):
		return Column{}, e.unknown(f, name)
	case err != nil:
		return Column{}, err
	case c.Value != nil && c.IsMasked() || f.leavesScope(c.Field):
		return Column{}, model.ErrHidden
	case name == MetricTime:
		c.Grain = max(e.grain, c.Element.Grain)
	case c.IsTime() && c.Grain == 0 && c.Custom == nil && c.Part == "":
		c.Grain = c.Element.Grain
	}
	return c, nil
}

func (e *expansion) call(f *Fact, text string, isDefinition bool) (operand Operand, err error) {
	c, err := parseCall(text)
	if err != nil {
		return operand, err
	}
	if !c.isMetric {
		operand.Column, err = e.operand(f, c.name, isDefinition)
		return operand, err
	}
	metric := e.Metric(c.name)
	if metric == nil || len(c.groupBy) != 1 {
		return operand, problem.Errorf("Metric('%s') needs a known metric and one entity, as in Metric('orders', group_by=['customer'])", shown(c.name))
	}
	links := strings.Split(c.groupBy[0], "__")
	if operand.Column, err = e.operand(f, links[len(links)-1], isDefinition); err != nil {
		return operand, err
	}
	inner := &expansion{Resolver: e.Resolver, grain: defaultGrain(metric), shared: e.shared}
	node, err := inner.metric(metric, frame{})
	if err != nil {
		return operand, err
	}
	for _, fact := range inner.facts {
		entity, err := inner.operand(fact, c.groupBy[0], isDefinition)
		if err != nil {
			return operand, err
		}
		if !entity.Element.IsEntity() || len(fact.Shifts) > 0 || fact.Window != nil && !fact.Window.IsAllTime() {
			return operand, problem.Errorf("Metric('%s') is taken for each value of an entity, over all time; group it by an entity, and use a metric with no window or offset", metric.Name)
		}
		entity.As = links[len(links)-1]
		// The inner values only choose rows, and are never shown.
		fact.Groups, fact.Window, fact.Person = []Column{entity}, nil, nil
	}
	operand.Metric = &Query{Groups: inner.facts[0].Groups, Metrics: []Output{{Name: metric.Name, Metric: metric, Node: node}}}
	return operand, nil
}

// bindWhere applies templated SQL of the request's, or of a saved query's, to every fact.
func (b *binder) bindWhere(sql string, isDefinition bool) error {
	if !isDefinition && !b.GuardedSQL {
		return Forbidden("send SQL in a filter")
	}
	for _, f := range b.Facts {
		e := &expansion{Resolver: b.Resolver, grain: b.grain, shared: &shared{}}
		filter, err := e.template(f, sql, isDefinition)
		if err == nil && f.Table.Table != nil && (e.shared.whole && f.Table.IsFiltered() || e.shared.filtered && !f.Table.IsFiltered()) ||
			slices.ContainsFunc(filter.Operands, func(o Operand) bool { return o.IsColumn() && b.identifies(o.Column.Field) }) {
			err = model.ErrHidden
		}
		switch hidden := errors.Is(err, model.ErrHidden); {
		case hidden && isDefinition: // its text may quote hidden values
			return Forbidden("filter on what the saved query reads")
		case hidden:
			return Forbidden("filter on what this reads: " + shown(sql))
		case err != nil:
			return err
		}
		filter.Origin = FromRequest
		f.Filters = append(f.Filters, filter)
	}
	written, _ := b.Filters["where"].([]string)
	b.Filters["where"] = append(written, sql)
	return nil
}
