package query

import (
	"cmp"
	"slices"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/problem"
)

// unknown words the error for a name that means nothing from a fact.
func (r *Resolver) unknown(f *Fact, name string) error {
	var candidates, synonyms []string
	meant := map[string]string{}
	grains := slices.Concat(calendar.GrainNames[calendar.Day-1:], r.Customs())
	if f.Time != nil {
		candidates = append(candidates, MetricTime)
		for _, grain := range grains {
			candidates = append(candidates, MetricTime+"__"+grain)
		}
	}
	if f.Table.Source != nil {
		for candidate, field := range r.Fields(f.Table.Source) {
			if len(candidates) > mostSuggested {
				break
			} else if r.identifies(field) {
				continue
			}
			if field.Element.Type == model.Time && strings.HasPrefix(name, candidate+"__") {
				return problem.Errorf("%s ends in an unknown grain; %s", shown(name), problem.Suggest(name[len(candidate)+2:], grains))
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
		return problem.Errorf("unknown dimension %s; did you mean %s?", shown(name), meant[near[0]])
	}
	return problem.Errorf("unknown dimension %s; %s", shown(name), problem.Suggest(name, candidates))
}

// unreachable words the error for a name that a fact does not reach, though other facts may.
func (b *binder) unreachable(f *Fact, name string) error {
	base, _ := b.splitGrain(name)
	var able []string
	reaching := b.Reaching(base)
	if slices.Index(reaching, f.Table.Source) > model.LongestPath && !strings.Contains(base, "__") {
		return problem.Errorf("%s cannot be reached from %s within the limit of %d joins; use a nearer dimension", shown(name), b.owner(f), model.LongestPath)
	}
	if len(reaching) > 0 {
		for _, metric := range b.Visible() {
			cannot := func(other *Fact) bool {
				if !slices.Contains(reaching, other.Table.Source) {
					return true
				}
				_, err := b.requested(other, name)
				return err != nil
			}
			if len(able) <= 10 && !slices.ContainsFunc(b.factsOf(metric), cannot) {
				able = append(able, metric.Name)
			}
		}
	}
	var fixes []string
	if able != nil {
		fixes = append(fixes, "use a metric that has it: "+problem.Few(able, 10))
	}
	if _, _, err := b.related(f, name); err == nil {
		fixes = append(fixes, `keep the rows with at least one match, with the filter {"`+shown(name)+`": {"any": VALUE}}`)
	}
	if fixes == nil {
		return b.unknown(f, name)
	}
	return problem.Errorf("%s cannot be used with %s, whose rows have no single value of it; %s", shown(name), b.owner(f), strings.Join(fixes, "; or "))
}

// owner names the requested metric that reads a fact.
func (b *binder) owner(f *Fact) string {
	for _, o := range b.Query.Metrics {
		if slices.Contains(o.Node.facts(), f) {
			return o.Name
		}
	}
	return "the other dimensions"
}
