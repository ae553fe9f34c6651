package query

import (
	"errors"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/problem"
)

// maxSuggested bounds the names among which a suggestion is sought.
const maxSuggested = 500

// findCalled looks a metric up by its name, or else by its label or a synonym. It gives nothing for an unknown name.
func (r *Resolver) findCalled(name string) (*model.Metric, error) {
	matches := r.MetricsCalled(normal(name))
	visible := slices.DeleteFunc(slices.Clone(matches), func(m *model.Metric) bool { return r.Status(m) != nil })
	switch {
	case len(visible) == 1:
		return visible[0], nil
	case len(visible) > 1:
		return nil, problem.Errorf("%s is ambiguous; use one of: %s", echo(name), problem.Few(metricNames(visible), 10))
	case len(matches) > 0 && errors.Is(r.Status(matches[0]), model.ErrHidden):
		return nil, Forbidden("see " + echo(name))
	case len(matches) > 0:
		return nil, r.Status(matches[0])
	}
	return nil, nil
}

// FindMetric is findCalled with suggestions. The error is Forbidden, model.Broken or a problem.
func (r *Resolver) FindMetric(name string) (*model.Metric, error) {
	if metric, err := r.findCalled(name); metric != nil || err != nil {
		return metric, err
	}
	if strings.ContainsAny(name, "(/*+") || strings.Contains(name, " - ") || strings.Contains(name, " where ") {
		return nil, problem.Errorf(`%s is a formula, which needs a name; send {"define": {"x": %[1]q}, "metrics": ["x"]}`, echo(name))
	}
	candidates := metricNames(r.Visible())
	if base, _, found := strings.CutLast(name, "__"); found && slices.Contains(candidates, base) {
		return nil, problem.Errorf(`unknown metric %s; a metric may end in __%s; for more, use define, as in "running(%s)" `+
			`or "rolling(%[3]s, 3)"`, echo(name), strings.Join(Comparisons, ", __"), base)
	}
	misspelled := problem.Nearest(name, candidates, 1) != nil
	for _, m := range r.Visible() {
		if !misspelled && problem.Nearest(name, append([]string{m.Label}, m.Synonyms...), 1) != nil {
			return nil, problem.Errorf("unknown metric %s; did you mean %s?", echo(name), m.Name)
		}
	}
	return nil, problem.Errorf("unknown metric %s; %s", echo(name), problem.Suggest(name, candidates))
}

func metricNames(metrics []*model.Metric) (names []string) {
	for _, m := range metrics {
		names = append(names, m.Name)
	}
	return names
}

// splitComparison parts a metric's name from the comparison that ends it, if one does.
func (r *Resolver) splitComparison(name string) (base, comparison string) {
	if base, suffix, _ := strings.CutLast(name, "__"); base != "" && r.Metric(name) == nil && slices.Contains(Comparisons, suffix) {
		return base, suffix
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
