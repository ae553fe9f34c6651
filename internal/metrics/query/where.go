package query

import (
	"errors"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
)

// template binds a condition in MetricFlow's templated SQL to a table. Only the project's own
// definitions may hold subqueries. Every name is resolved here, so none is left to bind by chance.
func (u *unfolding) template(o *origin, sql string, isDefinition bool, above []*model.Metric) (*sqlgen.Expr, error) {
	e, err := sqltext.Scan(sql)
	if err != nil {
		return nil, err
	}
	operands := map[int]*sqlgen.Expr{}
	for i := 0; i < len(e) && err == nil; i++ {
		isStar := e.Is(i, "*") && e.Is(i-1, "(", ",", "[")
		switch token := e[i]; {
		case token.Kind == sqltext.Template:
			operands[i], err = u.call(o, token.Text, isDefinition, above)
		case e.OpensQuery(i + 1):
			operands[i], err = u.subquery(o, e[i:e.Skip(i)], isDefinition)
			i = e.Skip(i) - 1
		case e.Is(i, "columns", "#"), isStar, e.IsName(i) && e.Is(i+1, "."):
			err = problem.Errorf("the filter reads a table directly, at %s; "+
				"name each dimension as {{ Dimension('entity__name') }}", echo(token.Text))
		case e.IsName(i):
			operands[i], err = u.bare(o, token.Name(), isDefinition)
		}
	}
	if err != nil {
		return nil, err
	}
	return e.Tree(func(i int) (*sqlgen.Expr, int) { return operands[i], max(i+1, skipQuery(e, i)) }), nil
}

func skipQuery(e sqltext.Expr, i int) int {
	if e.OpensQuery(i + 1) {
		return e.Skip(i)
	}
	return 0
}

func (u *unfolding) subquery(o *origin, e sqltext.Expr, isDefinition bool) (*sqlgen.Expr, error) {
	if !isDefinition || o.table.Source == nil {
		return nil, problem.Errorf("the filter has a subquery; write one expression, " +
			"with {{ Metric('name', group_by=['entity']) }} to filter by a metric")
	}
	reading, err := u.Reading(o.table, e)
	switch {
	case err != nil:
		return nil, err
	case slices.ContainsFunc(e, func(t sqltext.Token) bool { return t.Kind == sqltext.Template }),
		slices.ContainsFunc(reading.Columns, func(use sqltext.ColumnUse) bool { return use.Outermost }):
		return nil, problem.Errorf("the filter's subquery reads the metric's own rows; " +
			"compare outside it, as in {{ Entity('name') }} IN (SELECT ...)")
	case !u.Shows(reading):
		return nil, model.ErrHidden
	}
	return reading.Tree(), nil
}

// bare resolves a name outside any template: a column of the table, or a dimension as MetricFlow spells it.
// Any other word is left to the engine, unless it could bind to a column.
func (u *unfolding) bare(o *origin, name string, isDefinition bool) (*sqlgen.Expr, error) {
	var c Column
	var err error
	switch source := o.table.Source; {
	case source != nil && source.Element(name) != nil:
		if c.Field, err = u.Own(source, source.Element(name)); err == nil {
			c, err = u.operand(o, c.Name, isDefinition)
		}
	case source != nil && o.table.HasColumn(name):
		c.Field, err = u.Own(source, &model.Element{Name: name, Type: model.Categorical, Expr: name})
	case strings.Contains(name, "__") || name == MetricTime || u.IsColumn(name) || len(u.Reaching(name)) > 0:
		c, err = u.operand(o, name, isDefinition)
	default:
		return nil, nil
	}
	return sqlgen.Slot(c), err
}

// operand resolves a dimension that templated SQL reads. SQL may pass missing values, so it may
// not read through a table whose hidden rows would look missing.
func (u *unfolding) operand(o *origin, name string, isDefinition bool) (Column, error) {
	find := u.Field
	if isDefinition {
		find = u.Exact
	}
	c, err := u.column(o, name, find)
	switch {
	case errors.Is(err, model.ErrUnknown):
		return Column{}, u.unknown(o, name)
	case err != nil:
		return Column{}, err
	case c.Value != nil && c.IsMasked() || o.leavesScope(c.Field):
		return Column{}, model.ErrHidden
	case name == MetricTime:
		c.Grain = max(u.grain, c.Element.Grain)
	case c.IsTime() && c.Suffix() == "":
		c.Grain = c.Element.Grain
	}
	return c, nil
}

var errNotForFilter = problem.Errorf("Metric() is taken for each value of an entity, over all time; " +
	"group it by an entity, and use a metric with no window or offset")

// call binds one template.
func (u *unfolding) call(o *origin, text string, isDefinition bool, above []*model.Metric) (*sqlgen.Expr, error) {
	c, err := parseCall(text)
	if err != nil {
		return nil, err
	}
	if !c.isMetric {
		column, err := u.operand(o, c.name, isDefinition)
		return sqlgen.Slot(column), err
	}
	metric := u.Metric(c.name)
	if metric == nil || len(c.groupBy) != 1 {
		return nil, problem.Errorf("Metric('%s') needs a known metric and one entity, "+
			"as in Metric('orders', group_by=['customer'])", echo(c.name))
	}
	links := strings.Split(c.groupBy[0], "__")
	name := links[len(links)-1]
	entity, err := u.operand(o, name, isDefinition)
	if err != nil {
		return nil, err
	}
	inner := &unfolding{
		binder: u.binder, frame: newFrame(nil, nil), grain: declaredGrain(metric), inFilter: true, entity: c.groupBy[0], count: u.count,
	}
	t, err := inner.metric(metric, lineage{metrics: above})
	if broken, ok := errors.AsType[model.Broken](err); ok && broken.At == metric.At {
		err = broken.Detail // the caller reports it at the filter, which is where the metric is grouped
	}
	if err != nil {
		return nil, err
	}
	if t.expr.Op() != sqlgen.OpSlot { // an entity with no rows has no value, whatever the metric's fill
		t.expr = sqlgen.Slot(&Derived{Name: metric.Name, Expr: t.expr})
	}
	return sqlgen.Slot(&Lookup{Input: t.expr, Keys: []LookupKey{{Name: name, Value: sqlgen.Slot(entity), IsEntity: true}}}), nil
}

// bindTemplated binds templated SQL of the request's, or of a saved query's.
func (b *binder) bindTemplated(t *templated, o *origin) *sqlgen.Expr {
	if o.keys != nil || !t.isDefinition && !b.GuardedSQL {
		return sqlgen.True // keys were already filtered by it, and without the right the request is refused
	}
	u := &unfolding{binder: b, frame: newFrame(nil, nil), grain: b.defaultGrain(), count: new(0)}
	condition, err := u.template(o, t.SQL, t.isDefinition, nil)
	if err == nil {
		own := &Rows{Table: o.table, Filters: []Filter{{Condition: condition}}}
		columns := slices.Collect(condition.Slots[Column]())
		if mixesScopes(sqlgen.Slot(own)) || slices.ContainsFunc(columns, func(c Column) bool { return b.identifies(c.Field) }) {
			err = model.ErrHidden
		}
	}
	switch hidden := errors.Is(err, model.ErrHidden); {
	case hidden && t.isDefinition: // its text may quote hidden values
		err = Forbidden("filter on what the saved query reads")
	case hidden:
		err = Forbidden("filter on what this reads: " + echo(t.SQL))
	case t.isDefinition:
		err = blame(t.At, err)
	}
	if b.fail(err) {
		return sqlgen.True
	}
	return condition.Fill(func(operand Operand) *sqlgen.Expr {
		if c, ok := operand.(Column); ok && c.IsMetricTime && partGrains[c.Part] != calendar.Day {
			c.Ahead = t.ahead
			operand = c
		}
		return sqlgen.Slot(operand)
	})
}
