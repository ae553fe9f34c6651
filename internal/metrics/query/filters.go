package query

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"cairn/internal/filter"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
	"cairn/internal/sqlgen"
)

// target is a filter's column from one fact. Through is set when the column is on the fact's many side.
type target struct {
	fact    *Fact
	column  Column
	through *Operand
}

func (b *binder) bindFilters(request Request) {
	for _, written := range slices.Sorted(maps.Keys(request.Filters)) {
		b.fail(b.bindFilter(normal(written), request.Filters[written]))
	}
	for _, sql := range request.Where {
		b.fail(b.bindWhere(sql, false))
	}
	for _, definition := range request.Definitions {
		b.fail(blame(definition.At, b.bindWhere(definition.SQL, true)))
	}
	b.fail(b.bindBounds(request.Start, request.End))
}

func (b *binder) bindFilter(name string, value any) error {
	if len(name) > longestName {
		return problem.Errorf("a filter's name is longer than %d characters; use the names that list_metrics gives", longestName)
	}
	condition, malformed := filter.Parse(name, value)
	if i := b.find(name) - len(b.Groups); i >= 0 {
		if malformed != nil {
			return malformed
		}
		return b.bindThreshold(&b.Query.Metrics[i], condition)
	}
	targets, err := b.targets(name, condition)
	if base, _ := b.splitComparison(name); (err != nil || len(targets) == 0) && len(b.MetricsCalled(base)) > 0 {
		if err := b.hides(name); err != nil {
			return err
		}
		return problem.Errorf("the filter on %s needs that metric in the request; add it to metrics", shown(name))
	}
	if err != nil || len(targets) == 0 {
		return cmp.Or(b.forbidsAnywhere(name, condition), err)
	}
	for _, t := range targets {
		if err := t.forbids(name, condition); err != nil {
			return err
		}
	}
	if malformed != nil {
		return malformed
	}
	b.later = append(b.later, func() error { return b.applyFilter(name, condition, targets) })
	return nil
}

// targets resolves a filter's name from each fact, through the many side where the filter says "any".
func (b *binder) targets(name string, condition *filter.Condition) (targets []target, err error) {
	for _, f := range b.Facts {
		t := target{fact: f}
		if t.column, err = b.requested(f, name); errors.Is(err, model.ErrUnknown) && quantified(condition) != nil {
			var through Operand
			through, t.column, err = b.related(f, name)
			t.through = &through
			if problem.Is(err) {
				return nil, err
			}
		}
		if err != nil {
			break
		}
		targets = append(targets, t)
	}
	if len(targets) == 0 || err != nil {
		_, err = b.columns(name)
		return nil, err
	}
	return targets, nil
}

// quantified returns the inner condition of {"any": ...} or {"not": {"any": ...}}, or else nil.
func quantified(c *filter.Condition) *filter.Condition {
	if c == nil || c.Values != nil || c.Bounds != nil || c.Contains != "" || c.Rank != nil || (c.Any == nil) == (c.Not == nil) {
		return nil
	}
	if c.Not != nil {
		return c.Not.Any
	}
	return c.Any
}

// forbids decides from the rules alone whether the role may not filter so.
func (t target) forbids(name string, c *filter.Condition) error {
	if t.column.Value == nil {
		return nil
	}
	if t.column.IsMasked() {
		return Forbidden("filter on " + shown(name))
	}
	if c == nil {
		return nil
	}
	pinned := t.column.Value.Table.Pinned[t.column.Value.Column.Name]
	if pinned != nil && !t.column.IsTime() && asksForOthers(c, pinned, t.column.Element) {
		return Forbidden("see other values of " + shown(name) + " than " + shown(strings.Join(pinned, ", ")))
	}
	leaves := t.fact.leavesScope(t.column.Field) && passesMissing(c)
	if t.through != nil {
		many := t.through.Related
		leaves = many.leavesScope(t.column.Field) && passesMissing(quantified(c)) ||
			c.Not != nil && !t.fact.Table.IsFiltered() && (many.Table.IsFiltered() || many.leavesScope(t.column.Field))
	}
	if leaves {
		return Forbidden("filter on what " + shown(name) + " is not, or on its being missing, since rows outside its own would count; name the values to keep")
	}
	return nil
}

// forbidsAnywhere refuses a filter that no mending of the rest of the request would make allowed.
func (b *binder) forbidsAnywhere(name string, c *filter.Condition) (err error) {
	for _, field := range b.Namesakes(name) {
		if err = (target{fact: &Fact{}, column: Column{Field: field}}).forbids(name, c); err == nil {
			return nil
		}
	}
	return err
}

func asksForOthers(c *filter.Condition, pinned []string, element *model.Element) bool {
	among := func(values []any) func(string) bool {
		return func(own string) bool {
			return slices.ContainsFunc(values, func(v any) bool { return v != nil && means(filter.Text(v), own, element) })
		}
	}
	for _, value := range c.Values {
		if value != nil && !slices.ContainsFunc(pinned, among([]any{value})) {
			return true
		}
	}
	return c.Any != nil && asksForOthers(c.Any, pinned, element) ||
		c.Not != nil && !slices.ContainsFunc(pinned, func(own string) bool { return !among(c.Not.Values)(own) })
}

// passesMissing reports whether a condition holds for a missing value.
func passesMissing(c *filter.Condition) bool {
	return c.Bounds == nil && c.Contains == "" && (c.Values == nil || slices.Contains(c.Values, nil)) &&
		(c.Not == nil || !passesMissing(c.Not)) && (c.Any == nil || passesMissing(c.Any))
}

// applyFilter checks a filter's values against the role's data, and adds it to each fact.
func (b *binder) applyFilter(name string, condition *filter.Condition, targets []target) error {
	test, err := b.test(name, condition, targets)
	if err != nil {
		return err
	}
	b.Filters[name] = understood(condition)
	for _, t := range targets {
		if t.column.IsTime() && t.column.Part == "" { // periods are ranges of the uncut time
			t.column.Grain, t.column.Custom = 0, nil
		}
		rows := onColumn(t.column, test)
		if t.through != nil {
			inner, err := b.test(name, quantified(condition), targets)
			if err != nil {
				return err
			}
			t.through.Related.Filters = []Filter{onColumn(t.column, inner)}
			rows.Operands, rows.Write = []Operand{*t.through}, func(found []string) string {
				if condition.Not != nil {
					return not(found[0])
				}
				return found[0]
			}
		}
		t.fact.Filters = append(t.fact.Filters, rows)
	}
	return nil
}

func onColumn(c Column, test predicate) Filter {
	return Filter{Origin: FromRequest, Operands: []Operand{{Column: c}}, Write: func(o []string) string { return test(o[0]) }}
}

func (b *binder) test(name string, c *filter.Condition, targets []target) (predicate, error) {
	switch column := targets[0].column; {
	case c.Rank != nil:
		return nil, problem.Errorf("top and bottom rank by a metric, and %s is a dimension; filter on the metric, as in {\"METRIC\": {\"top\": 3}}", shown(name))
	case column.Part != "":
		return compile(c, numbers{name})
	case column.IsTime():
		return b.timeTest(name, c, targets)
	}
	known, err := b.knownValues(name, targets)
	if err != nil {
		return nil, err
	}
	return compile(c, known)
}

// numbers is the domain of a metric or a date part.
type numbers struct{ name string }

func (n numbers) parse(value any) (any, error) {
	if text := strings.TrimSpace(filter.Text(value)); sqlgen.IsNumber(text) {
		return json.Number(text), nil
	}
	return nil, problem.Errorf("%s is a number, and %q is not; send a plain number, such as 1000 or 0.05", shown(n.name), shown(filter.Text(value)))
}

func (n numbers) equal(values []any) (_ predicate, err error) {
	parsed := make([]any, len(values))
	for i, value := range values {
		if value != nil && err == nil {
			parsed[i], err = n.parse(value)
		}
	}
	return oneOf(parsed), err
}

func (n numbers) bound(bound filter.Bound) (predicate, error) {
	value, err := n.parse(bound.Value)
	return compared(bound.Op, value), err
}

func (n numbers) contains(string) (predicate, error) {
	return nil, problem.Errorf(`contains is for text, and %s is not text; send a value, or a range such as {"gte": 1}`, shown(n.name))
}

// bindThreshold keeps the groups whose value of a metric passes, or the leading ones.
func (b *binder) bindThreshold(output *Output, c *filter.Condition) (err error) {
	b.Filters[output.Name] = understood(c)
	if c.Values != nil || c.Bounds != nil || c.Not != nil || c.Any != nil || c.Contains != "" {
		if output.Having, err = compile(c, numbers{output.Name}); err != nil {
			return err
		}
	}
	if c.Rank == nil {
		return nil
	}
	output.Rank = &Rank{Count: c.Rank.Count, Bottom: c.Rank.Bottom}
	for _, name := range c.Rank.Per {
		i := b.find(name)
		if err := b.hides(normal(name)); err != nil {
			return err
		} else if i < 0 || i >= len(b.Groups) {
			return problem.Errorf("per has %s, which is not grouped; add it to group_by", shown(name))
		}
		output.Rank.Per = append(output.Rank.Per, i)
	}
	if len(b.Groups) <= len(output.Rank.Per) && b.err() == nil {
		return problem.Errorf("the ranking by %s has nothing to rank; add the dimension to rank to group_by, beside any that per names", output.Name)
	}
	return nil
}
