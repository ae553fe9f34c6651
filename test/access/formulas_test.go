package access

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cairn/internal/sqlgen"
)

// formulaRequest is a request with names of its own.
type formulaRequest struct {
	request
	Define map[string]string `json:"define"`
}

// grammar lists the forms of each sort of formula. A word after $ is filled in turn. The first form of each sort ends the descent.
var grammar = map[string][]string{
	"metric": {
		"$model", "$model", "($metric) / ($metric)", "($metric) - ($metric)", "coalesce($metric, 0)", "round($metric, 1)",
		"($metric where $condition)", "($model where $condition)", "case when $metric > 50 then $metric else 0 end",
		"sum($number)", "avg($condition)", "median($number)", "max($number)", "stddev($number)", "count($condition)",
		"count_distinct($dimension)", "count($key)", "avg(per($metric, $key))", "ever($metric)", "total($metric)",
		"rank($metric)", "ntile($metric, 2)", "pareto($metric)", "rolling($metric, 2)", "running($metric)",
	},
	"number": {
		"per($model, $key)", "per($metric, $key)", "per($metric, $plain)", "ever($number)", "($number) * 2", "total($model)",
		"order__placed - customer__joined", "refund__refunded - order__placed", "order__code_number", "rank($number)",
		"rank(order__placed asc, customer)", "ntile($number, 3, $plain)", "($number where $condition)",
	},
	"condition": {
		"$test", "$test", "$test", "not ($condition)", "($condition or $condition)", "($condition and $condition)", "$number > 1",
		"$number = 0", "($dimension) is null", "$plain = $plain", "any($test)", "contains($plain, 'e')", "metric_time = 2026",
	},
	"dimension": {
		"$plain", "coalesce($plain, 'none')", "split_part($plain, 'e', 1)", "case when $condition then $plain else 'other' end",
		"($plain where $condition)", "any($plain)", "$number", "$condition", "per(min(order__placed), $key)",
	},
}

var blank = regexp.MustCompile(`\$[a-z]+`)

// formula makes a random formula of one sort.
func (d dice) formula(sort string, depth int) string {
	switch sort {
	case "model":
		return d.name(pick(d, []string{"revenue", "orders", "buyers", "units", "refunds"}, everyMetric)...)
	case "plain":
		return d.name(dimensions...)
	case "key":
		return pick(d, "customer", "customer", "order", "order", "product")
	case "test":
		name := d.name(dimensions...)
		return name + pick(d, " = ", " = ", " != ") + spelled(d.valueOf(name))
	}
	form := grammar[sort][0]
	if depth > 0 {
		form = pick(d, grammar[sort]...)
	}
	return blank.ReplaceAllStringFunc(form, func(word string) string { return d.formula(word[1:], depth-1) })
}

func spelled(value any) string {
	if value == nil {
		return "null"
	}
	return sqlgen.Standard.Literal(value)
}

// formulaRequest shows, groups by or filters on random formulas.
func (d dice) formulaRequest() formulaRequest {
	r := formulaRequest{request{Metrics: []string{"mine"}, Filters: map[string]any{}}, map[string]string{}}
	depth := pick(d, 1, 1, 2, 2, 3)
	switch d.IntN(4) {
	case 0:
		r.Define["bucket"], r.GroupBy = d.formula("dimension", depth), []string{"bucket"}
		depth = d.IntN(2)
	case 1:
		r.Define["chosen"], r.Filters["chosen"] = d.formula("condition", depth), d.oneIn(2)
		depth = d.IntN(2)
	}
	r.Define["mine"] = d.formula("metric", depth)
	if d.oneIn(3) {
		r.GroupBy = append(r.GroupBy, d.name(dimensions...))
	}
	if mine := r.Define["mine"]; strings.Contains(mine, "rolling(") || strings.Contains(mine, "running(") || d.oneIn(6) {
		r.GroupBy = append(r.GroupBy, "metric_time__month")
		r.Metrics[0] += pick(d, "", "", "", "__"+pick(d, suffixes...))
	}
	switch name := d.name(dimensions...); d.IntN(8) {
	case 0:
		r.Filters[name] = d.valueOf(name)
	case 1:
		r.Filters["metric_time"] = 2026
	case 2:
		r.Filters["mine"] = map[string]any{pick(d, "gt", "top"): 2}
	}
	return r
}

func TestHiddenDataChangesNoReplyToAFormula(t *testing.T) {
	var answered, made int
	eachRole(t, 300, func(t *testing.T, d dice, calls int) int {
		w := newTwins(t, d)
		for _, on := range []layers{bothLayers, modelOnly} {
			if on == modelOnly && w.leftToTheDatabase() {
				continue
			}
			a, b := w.a.through(on, w.who()), w.b.through(on, w.who())
			d.offered = a("list_metrics", "{}").text
			for range calls / 2 {
				arguments := encode(d.formulaRequest())
				first, second := a.query(arguments), b.query(arguments)
				if first != second || failureID.MatchString(first.text) {
					t.Errorf("with %+v, for %s under\n%s\n%s\n%s\n%s", on, w.who(), w.toml(), arguments, first.text, second.text)
				}
				if made++; first.answer() != nil && first.answer().Answered {
					answered++
				}
			}
		}
		return calls
	})
	t.Logf("%d of %d were answered", answered, made)
	if answered <= made/10 {
		t.Error("too few calls were answered to show anything")
	}
}

func TestALeakThroughAFormulaWouldBeNoticed(t *testing.T) {
	d := seeded(1)
	w := newTwins(t, d)
	a, b := w.a.through(noLayer, w.who()), w.b.through(noLayer, w.who())
	differences := 0
	for range 40 {
		if arguments := encode(d.formulaRequest()); a.query(arguments) != b.query(arguments) {
			differences++
		}
	}
	if differences < 10 {
		t.Errorf("with no layer, only %d of 40 replies differ", differences)
	}
}

// A role that sees everything is refused nothing, so its formulas reach the planner and the engine.
func TestNoFormulaFailsInternally(t *testing.T) {
	eachRole(t, 180, func(t *testing.T, d dice, calls int) int {
		h := newShop(t, everyTable+"[roles.analyst]\n", d.world().sql()).onAnyEngine().as("analyst")
		d.offered = h("list_metrics", "{}").text
		for range calls {
			arguments := encode(d.formulaRequest())
			if got := h.query(arguments); failureID.MatchString(got.text) || got.isError && strings.Contains(got.text, "Error") {
				t.Errorf("%s\n%s", arguments, got.text)
			}
		}
		return calls
	})
}

// operand is a metric in a formula, with the plain request that gives its cells.
type operand struct {
	text, metric string
	alone        request
}

func (d dice) operand(r request) operand {
	metric := d.name("revenue", "orders", "buyers", "units", "refunds", "refund_rate", "returns", "average_order")
	o := operand{metric, metric, request{GroupBy: r.GroupBy, Filters: maps.Clone(r.Filters)}}
	if name := d.name(dimensions...); d.oneIn(2) && r.Filters[name] == nil {
		value := d.valueOf(name)
		o.text, o.alone.Filters[name] = fmt.Sprintf("(%s where %s = %s)", metric, name, spelled(value)), value
		if d.oneIn(3) {
			o.text, o.alone.Filters[name] = strings.Replace(o.text, " = ", " != ", 1), map[string]any{"not": value}
		}
	}
	if d.oneIn(4) {
		o.alone.GroupBy = r.GroupBy[:d.IntN(len(r.GroupBy)+1)]
		o.text = "total(" + strings.Join(append([]string{o.text}, o.alone.GroupBy...), ", ") + ")"
	}
	return o
}

// unprotected finds the forms that a minimum group size forbids.
var unprotected = regexp.MustCompile(`\b(per|ever|any|ntile|pareto|rolling|running|sum|avg|min|max|median|stddev|count\w*)\(`)

func TestNoFormulaRestsOnTooFewPeople(t *testing.T) {
	var counted int
	eachRole(t, 240, func(t *testing.T, d dice, calls int) int {
		role, w := d.role(), d.world()
		role.minimum = pick(d, 2, 3, 5)
		h := newShop(t, role.toml(), w.sql()).through(bothLayers, role.who())
		census, mark := takeCensus(w, role), fmt.Sprintf("(under %d)", role.minimum)
		rare := slices.DeleteFunc(census.rareValues(), func(value string) bool { return slices.Contains(role.regions, value) })
		d.offered = h("list_metrics", "{}").text
		for range calls {
			r := d.formulaRequest()
			var operands []operand
			if !d.oneIn(4) {
				r.request = request{Metrics: []string{"mine"}, Filters: map[string]any{}}
				for range d.IntN(3) {
					r.GroupBy = append(r.GroupBy, pick(d, d.name(dimensions...), d.name(dimensions...), "metric_time__month"))
				}
				r.GroupBy = slices.Compact(r.GroupBy)
				if name := d.name(dimensions...); d.oneIn(4) {
					r.Filters[name] = d.valueOf(name)
				}
				operands = []operand{d.operand(r.request), d.operand(r.request)}
				form := pick(d, "%s - %s", "%s / %s", "coalesce(%s, %s)", "case when %s > 20 then %s else 0 end", "rank(%s + %s)", "%s > %s")
				r.Define = map[string]string{"mine": fmt.Sprintf(form, operands[0].text, operands[1].text)}
			}
			arguments := encode(r)
			got := h.query(arguments)
			var faults []string
			for _, value := range rare {
				if strings.Contains(got.text, value) && !strings.Contains(strings.ToLower(arguments), strings.ToLower(value)) {
					faults = append(faults, "too few people hold "+value)
				}
			}
			if a := got.answer(); a != nil && a.Answered {
				if unprotected.MatchString(arguments) {
					faults = append(faults, "a forbidden form was answered")
				}
				for _, o := range operands {
					for _, in := range inputsOf[o.metric] {
						people := census.people(in, o.alone, 0)
						for _, cells := range a.Rows {
							label := o.alone.label(func(name string) string { return cellText(cells[slices.Index(a.Columns, name)]) })
							if cells[len(cells)-1] == mark {
								continue
							}
							if counted++; len(people[label]) < role.minimum {
								faults = append(faults, fmt.Sprintf("%d people are behind %s for %s", len(people[label]), o.text, label))
							}
						}
					}
				}
			}
			if faults != nil {
				t.Fatalf("%q for %s under\n%s\n%s\n%s", faults, role.who(), role.toml(), arguments, got.text)
			}
		}
		return calls
	})
	t.Logf("counted the people behind %d inputs", counted)
	if counted == 0 {
		t.Error("nothing was shown")
	}
}
