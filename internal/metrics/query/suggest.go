package query

import (
	"cmp"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/metrics/formula"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
)

// unknown words the error for a name that means nothing from an origin.
func (r *Resolver) unknown(o *origin, name string) error {
	var candidates, synonyms []string
	meant := map[string]string{}
	grains := slices.Concat(calendar.GrainNames[calendar.Day-1:], r.Customs())
	if o.time != nil {
		candidates = append(candidates, MetricTime)
		for _, grain := range grains {
			candidates = append(candidates, MetricTime+"__"+grain)
		}
	}
	if o.table.Source != nil {
		for candidate, field := range r.Fields(o.table.Source) {
			if len(candidates) > maxSuggested {
				break
			} else if r.identifies(field) {
				continue
			}
			if field.Element.Type == model.Time && strings.HasPrefix(name, candidate+"__") {
				return problem.Errorf("%s ends in an unknown grain; %s", echo(name), problem.Suggest(name[len(candidate)+2:], grains))
			}
			candidates = append(candidates, candidate)
			for _, synonym := range append([]string{field.Element.Name}, field.Element.Synonyms...) {
				synonyms = append(synonyms, synonym)
				meant[synonym] = cmp.Or(meant[synonym], candidate)
			}
		}
	}
	parts := strings.Split(name, "__")
	if near := problem.Nearest(parts[len(parts)-1], synonyms, 1); near != nil && problem.Nearest(name, candidates, 1) == nil {
		return problem.Errorf("unknown dimension %s; did you mean %s?", echo(name), meant[near[0]])
	}
	return problem.Errorf("unknown dimension %s; %s", echo(name), problem.Suggest(name, candidates))
}

// unreachable words the error for a name that an origin does not reach, though others may.
func (b *binder) unreachable(o *origin, n *formula.Node) error {
	name := n.Text
	base, _ := b.splitPeriod(name)
	reaching := b.Reaching(base)
	if slices.Index(reaching, o.table.Source) > model.MaxPath && !strings.Contains(base, "__") {
		return problem.Errorf("%s cannot be reached from %s within the limit of %d joins; use a nearer dimension",
			echo(name), b.owner, model.MaxPath)
	}
	cannot := func(other *origin) bool {
		if !slices.Contains(reaching, other.table.Source) {
			return true
		}
		_, err := b.requested(other, name)
		return err != nil
	}
	var able, fixes []string
	for i := 0; len(reaching) > 0 && len(able) <= 10 && i < len(b.Metrics); i++ {
		if m := b.Metrics[i]; !m.Private && b.Status(m) == nil && !slices.ContainsFunc(b.unfold(m).origins, cannot) {
			able = append(able, m.Name)
		}
	}
	if able != nil {
		fixes = append(fixes, "use a metric that has it: "+problem.Few(able, 10))
	}
	if _, err := b.findManySide(o, []*formula.Node{n}); err == nil {
		fixes = append(fixes, `keep the rows with at least one match, with the filter {"`+echo(name)+`": {"any": VALUE}}`)
		if b.MinimumGroupSize == 0 {
			fixes = append(fixes, `count each row under every value that it has, by grouping by "x" with {"define": {"x": "any(`+echo(name)+`)"}}`)
		}
	}
	if fixes == nil {
		return b.unknown(o, name)
	}
	if b.perDepth > 0 {
		fixes = append(fixes, "put ever(...) around the per or rank, to leave the request's filters out of it")
	}
	return problem.Errorf("%s cannot be used with %s, whose rows have no single value of it; %s",
		echo(name), b.owner, strings.Join(fixes, "; or "))
}

// offerFormula adds to the error for an unknown metric the formula that its name suggests, as avg_price does.
func (b *binder) offerFormula(name string, err error) error {
	if !problem.Is(err) || b.MinimumGroupSize > 0 || b.AllowsMetric != nil || len(b.MetricsCalled(name)) > 0 {
		return err
	}
	var text string
	prefix, rest, _ := strings.Cut(name, "_")
	function := map[string]string{"avg": "avg", "average": "avg", "median": "median", "min": "min", "max": "max",
		"sum": "sum", "total": "sum", "unique": "count_distinct", "distinct": "count_distinct"}[prefix]
	above, below, isRatio := strings.Cut(name, "_per_")
	isVisible := func(name string) bool { metric, _ := b.findCalled(name); return metric != nil }
	switch {
	case isRatio && isVisible(above) && len(b.FieldsNamed(below)) > 0:
		text = "avg(per(" + above + ", " + below + "))"
	case isRatio && isVisible(above) && isVisible(below):
		text = above + " / " + below
	case function != "" && len(b.FieldsNamed(rest)) > 0:
		text = function + "(" + rest + ")"
	default:
		return err
	}
	return problem.Errorf(`unknown metric %s; define it, with {"define": {"%[1]s": "%s"}}`, echo(name), echo(text))
}
