package query

import (
	"errors"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/problem"
)

// mostSuggested bounds the names among which a suggestion is sought.
const mostSuggested = 500

// FindMetric looks a metric up by its name, or else by its label or a synonym.
// The error is Forbidden, model.Broken or a problem.
func (r *Resolver) FindMetric(name string) (*model.Metric, error) {
	matches := r.MetricsCalled(normal(name))
	visible := slices.DeleteFunc(slices.Clone(matches), func(m *model.Metric) bool { return r.Status(m) != nil })
	switch {
	case len(visible) == 1:
		return visible[0], nil
	case len(visible) > 1:
		return nil, problem.Errorf("%s is ambiguous; use one of: %s", shown(name), problem.Few(metricNames(visible), 10))
	case len(matches) > 0 && errors.Is(r.Status(matches[0]), model.ErrHidden):
		return nil, Forbidden("see " + shown(name))
	case len(matches) > 0:
		return nil, r.Status(matches[0])
	}
	candidates := metricNames(r.Visible())
	if i := strings.LastIndex(name, "__"); i > 0 && slices.Contains(candidates, name[:i]) {
		return nil, problem.Errorf("unknown metric %s; a metric may end in __%s", shown(name), strings.Join(Comparisons, ", __"))
	}
	misspelled := problem.Nearest(name, candidates, 1) != nil
	for _, m := range r.Visible() {
		if !misspelled && problem.Nearest(name, append([]string{m.Label}, m.Synonyms...), 1) != nil {
			return nil, problem.Errorf("unknown metric %s; did you mean %s?", shown(name), m.Name)
		}
	}
	return nil, problem.Errorf("unknown metric %s; %s", shown(name), problem.Suggest(name, candidates))
}

func metricNames(metrics []*model.Metric) (names []string) {
	for _, m := range metrics {
		names = append(names, m.Name)
	}
	return names
}

// splitComparison parts a metric's name from the comparison that ends it, if one does.
func (r *Resolver) splitComparison(name string) (base, comparison string) {
	if i := strings.LastIndex(name, "__"); i > 0 && r.Metric(name) == nil && slices.Contains(Comparisons, name[i+2:]) {
		return name[:i], name[i+2:]
	}
	return name, ""
}

// Describe finds the metric that a name means, with or without a comparison. The error is Forbidden or a problem.
func (r *Resolver) Describe(name string) (*model.Metric, error) {
	b := &binder{Resolver: r}
	base, _ := r.splitComparison(normal(name))
	metric, err := r.FindMetric(base)
	b.fail(err)
	return metric, b.err()
}
