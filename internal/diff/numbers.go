package diff

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"cairn/internal/access"
	"cairn/internal/jsonopt"
	"cairn/internal/metrics/model"
	"cairn/internal/plaintext"
	"cairn/internal/project"
	"cairn/internal/schema"
	"cairn/internal/tool"
)

const (
	// The limits on one answer, in place of the project's.
	maxRows, maxReplyBytes = 10_000, 16 << 20
	// maxDimensions bounds the dimensions by which a changed metric is grouped.
	maxDimensions = 12
	// maxGroups leaves out dimensions with many values, which are more likely to name people than segments.
	maxGroups = 200
	// maxMoves is how many periods, and how many groups, are shown for a metric.
	maxMoves = 3

	byMonth = "metric_time__month"
)

// answer is what a call gave.
type answer struct {
	Answered   bool    `json:"answered"`
	Reason     string  `json:"reason"`
	Truncated  bool    `json:"truncated"`
	Rows       [][]any `json:"rows"`
	Provenance struct {
		SQL string `json:"sql"`
	} `json:"provenance"`
}

// call makes a tool call as a host would. An error becomes an answer's Reason.
func (c *comparison) call(ctx context.Context, s *side, who access.Principal, name string, arguments []byte) answer {
	who.User = c.Caller.User
	call := tool.Call{Principal: who, Tool: s.Registry.Prefixed(name), Arguments: arguments, Client: "cairn diff"}
	result, err := s.Registry.Call(ctx, call)
	var reply struct {
		Answer answer `json:"answer"`
	}
	if err == nil && !result.IsError {
		err = json.Unmarshal([]byte(result.Text), &reply, jsonopt.ExactNumbers)
	}
	if err != nil {
		return answer{Reason: err.Error()}
	} else if result.IsError {
		cause, _, _ := strings.Cut(result.Text, "; ") // the fix may list values from the data
		return answer{Reason: cause}
	}
	return reply.Answer
}

// answerPair is the answers of both sides to one request.
type answerPair struct{ old, now answer }

func (c *comparison) ask(ctx context.Context, who access.Principal, metric, groupBy string) answerPair {
	request := map[string]any{"metrics": []string{metric}, "group_by": strings.Fields(groupBy)}
	arguments, _ := json.Marshal(request, jsonopt.Stable) // text always encodes
	const name = "query_metric"
	return answerPair{c.call(ctx, c.old, who, name, arguments), c.call(ctx, c.now, who, name, arguments)}
}

func (p answerPair) differ() bool {
	return p.old.Provenance.SQL != p.now.Provenance.SQL || !sameRows(p.old, p.now)
}

func sameRows(a, b answer) bool {
	return a.Answered == b.Answered && slices.EqualFunc(a.Rows, b.Rows, sameRow)
}

func sameRow(a, b []any) bool { return slices.EqualFunc(a, b, sameValue) }

// sameValue forgives the last digits of a floating-point sum, which depend on the order of its rows.
func sameValue(a, b any) bool {
	x, y := fmt.Sprint(a), fmt.Sprint(b)
	isLong := func(digits string) bool { return len(digits) > 15 && strings.Contains(digits, ".") }
	return x == y || (isLong(x) || isLong(y)) && math.Abs(number(a)-number(b)) < 1e-12*math.Abs(number(a))
}

// number returns 0 for a value that is null or suppressed.
func number(value any) float64 {
	n, _ := strconv.ParseFloat(fmt.Sprint(value), 64)
	return n
}

func (c *comparison) compareNumbers(ctx context.Context) error {
	if c.old.tables == nil {
		return nil
	}
	viewers, regrouped := c.viewers(), c.regrouped()
	for _, metric := range c.now.model.Metrics {
		if was := c.old.model.Metric(metric.Name); was == nil || was.Private || metric.Private {
			continue
		}
		i := slices.IndexFunc(viewers, func(p access.Principal) bool {
			return slices.Contains(c.old.metrics[p.Role], metric.Name) &&
				slices.Contains(c.now.metrics[p.Role], metric.Name)
		})
		if i >= 0 {
			c.compareMetric(ctx, viewers[i], metric, regrouped)
		} else if c.Caller.Role == "" {
			c.note("%s was not compared, as no role can use it in both versions. "+
				"A role with attributes needs --role and --attr.", metric.Name)
		}
	}
	return c.compareQuestions(ctx)
}

// viewers returns the callers whose views may give numbers. The best comes first: one who sees whole tables
// and exact numbers, under rules that did not change.
func (c *comparison) viewers() []access.Principal {
	if c.Caller.Role != "" {
		if c.old.grantOf(c.Caller) == nil {
			c.note("The old version refuses the role %s, so no numbers are compared.", c.Caller.Role)
			return nil
		}
		return []access.Principal{c.Caller}
	}
	var all []access.Principal
	for _, role := range c.now.rules.Roles() {
		all = append(all, access.Principal{Role: role})
	}
	for _, name := range slices.Sorted(maps.Keys(c.now.rules.People)) {
		all = append(all, c.now.rules.People[name])
	}
	all = slices.DeleteFunc(all, func(p access.Principal) bool {
		return c.old.grantOf(p) == nil || c.now.grantOf(p) == nil
	})
	drawbacks := func(p access.Principal) (n int) {
		old, now := c.old.grantOf(p), c.now.grantOf(p)
		worstFirst := []bool{
			now.RowFilter()+old.RowFilter() != "", now.MinimumGroupSize+old.MinimumGroupSize > 0, old.Terms() != now.Terms(),
		}
		for _, has := range worstFirst {
			if n *= 2; has {
				n++
			}
		}
		return n
	}
	slices.SortStableFunc(all, func(a, b access.Principal) int { return drawbacks(a) - drawbacks(b) })
	return all
}

// regrouped returns the dimensions that may now put rows in other groups, which can move a metric's groups and
// leave its total. A changed entity can do that to any dimension that is joined through it.
func (c *comparison) regrouped() (names []string) {
	was := map[string]string{}
	definition := func(source *model.Source, e *model.Element) string {
		return fmt.Sprint(source.Table, e.Expr, e.Grain, e.Type)
	}
	for _, source := range c.old.model.Sources {
		for _, e := range source.Elements() {
			was[source.Name+"."+e.Name] = definition(source, e)
		}
	}
	rejoined := map[string]bool{}
	for _, source := range c.now.model.Sources {
		for _, e := range source.Elements() {
			if before, ok := was[source.Name+"."+e.Name]; ok && before != definition(source, e) {
				names, rejoined[e.Name] = append(names, elementName(source, e)), e.IsEntity()
			}
		}
	}
	for _, source := range c.now.model.Sources {
		if slices.ContainsFunc(source.Entities, func(e *model.Element) bool { return rejoined[e.Name] }) {
			names = append(names, segments(source)...)
		}
	}
	if c.old.Config.Metrics.FirstWeekday != c.now.Config.Metrics.FirstWeekday {
		names = append(names, "metric_time__week")
	}
	return sortedSet(names)
}

// segments returns a semantic model's categorical dimensions.
func segments(source *model.Source) (names []string) {
	for _, d := range source.Dimensions {
		if d.Type == model.Categorical {
			names = append(names, elementName(source, d))
		}
	}
	return names
}

// compareMetric adds the metric to the report if its SQL or its rows differ between the sides.
func (c *comparison) compareMetric(ctx context.Context, who access.Principal, metric *model.Metric, regrouped []string) {
	total := c.ask(ctx, who, metric.Name, "")
	answers := map[string]answerPair{}
	changed := total.differ()
	for _, by := range append([]string{byMonth}, regrouped...) {
		answers[by] = c.ask(ctx, who, metric.Name, by)
		changed = changed || answers[by].old.Answered && answers[by].now.Answered && answers[by].differ()
	}
	entry := Number{Metric: metric.Name, Role: who.Role}
	months := answers[byMonth]
	switch {
	case !total.old.Answered && !total.now.Answered && !months.old.Answered && !months.now.Answered:
		c.note("%s could not be compared: %s", metric.Name, total.now.Reason)
		return
	case !changed:
		return
	case total.old.Answered && !total.now.Answered:
		entry.Note = "It has no total now: " + total.now.Reason
	case !total.old.Answered && total.now.Answered:
		entry.Note = "It had no total before: " + total.old.Reason
	}
	if !c.NoNumbers {
		entry.Before, entry.After = firstValue(total.old), firstValue(total.now)
		for _, by := range c.dimensionsOf(metric) {
			if _, asked := answers[by]; !asked {
				answers[by] = c.ask(ctx, who, metric.Name, by)
			}
		}
		for _, by := range slices.Sorted(maps.Keys(answers)) {
			if strings.HasPrefix(by, "metric_time__") {
				entry.Periods = append(entry.Periods, moves(by, answers[by])...)
			} else if isFitToPrint(by, answers[by]) {
				entry.Groups = append(entry.Groups, moves(by, answers[by])...)
			}
		}
		entry.Periods, entry.Groups = largest(entry.Periods), largest(entry.Groups)
	}
	c.report.Numbers = append(c.report.Numbers, entry)
}

func firstValue(a answer) any {
	if len(a.Rows) == 0 {
		return nil
	}
	return a.Rows[0][0]
}

// dimensionsOf returns the categorical dimensions of the tables that a metric aggregates, and then of those that
// they join to.
func (c *comparison) dimensionsOf(metric *model.Metric) (names []string) {
	var sources []*model.Source
	for inputs := []*model.Metric{metric}; len(inputs) > 0 && len(sources) < maxDimensions; inputs = inputs[1:] {
		for _, measure := range inputs[0].Measures() {
			sources = append(sources, measure.Source)
		}
		for _, input := range inputs[0].Inputs { // a metric that a role can use has no cycle
			inputs = append(inputs, input.Metric)
		}
	}
	for _, source := range sources {
		for _, other := range c.now.model.Sources {
			isJoinKey := func(e *model.Element) bool { return e.Type != model.Foreign && source.Element(e.Name) != nil }
			if slices.ContainsFunc(other.Entities, isJoinKey) {
				sources = append(sources, other)
			}
		}
	}
	for _, source := range sources {
		names = append(names, missing(segments(source), names)...)
	}
	return names[:min(len(names), maxDimensions)]
}

// isFitToPrint keeps people's names and addresses out of a pull request.
func isFitToPrint(by string, p answerPair) bool {
	hasAddress := func(row []any) bool { return strings.Contains(fmt.Sprint(row[0]), "@") }
	rows := slices.Concat(p.old.Rows, p.now.Rows)
	return len(rows) <= 2*maxGroups && !slices.ContainsFunc(rows, hasAddress) &&
		!project.HasPersonalName(schema.Name{}, schema.Column{Name: strings.ReplaceAll(by, "__", "_")})
}

// moves lists the groups whose values differ, those on one side only included.
func moves(by string, p answerPair) (all []Move) {
	if !p.old.Answered || !p.now.Answered || p.old.Truncated || p.now.Truncated {
		return nil
	}
	index := map[string]int{}
	for _, row := range p.old.Rows {
		index[fmt.Sprintf("%#v", row[0])] = len(all)
		all = append(all, Move{By: by, Value: row[0], Before: row[1]})
	}
	for _, row := range p.now.Rows {
		if i, ok := index[fmt.Sprintf("%#v", row[0])]; ok {
			all[i].After = row[1]
		} else {
			all = append(all, Move{By: by, Value: row[0], After: row[1]})
		}
	}
	return slices.DeleteFunc(all, func(m Move) bool { return sameValue(m.Before, m.After) })
}

func largest(all []Move) []Move {
	size := func(m Move) float64 { return math.Abs(number(m.After) - number(m.Before)) }
	slices.SortStableFunc(all, func(a, b Move) int { return cmp.Compare(size(b), size(a)) })
	return all[:min(len(all), maxMoves)]
}

// gist words an answer in a line.
func (a answer) gist() string {
	if !a.Answered {
		return plaintext.Cut(a.Reason, 200)
	}
	rows, _ := json.Marshal(a.Rows, jsonopt.Stable) // they came from JSON
	return plaintext.Cut(string(rows), 200)
}
