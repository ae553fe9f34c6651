package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

const (
	// detailedMetrics is how many of the listed metrics have their dimensions and dates looked up.
	detailedMetrics = 60
	// maxDimensions bounds those that are looked up for one metric, and maxValueLists those shown with values.
	maxDimensions = 300
	maxValueLists = 80
)

// page is text within a size in bytes, as JSON will hold it.
type page struct {
	strings.Builder
	room int
}

// line adds a line if it fits, and reports whether it did.
func (p *page) line(format string, args ...any) bool {
	text := fmt.Sprintf(format, args...) + "\n"
	size := len(text) + strings.Count(text, `"`) + strings.Count(text, `\`) + strings.Count(text, "\n")
	if size > p.room {
		return false
	}
	p.room -= size
	p.WriteString(text)
	return true
}

func (p *page) reply() *Reply { return &Reply{Text: strings.TrimSpace(p.String())} }

// list writes the role's catalog. Only a metric's line starts with a dash.
func (s *session) list(ctx context.Context, search string) (*Reply, error) {
	all := s.resolver.Visible()
	metrics := s.search(all, search)
	total := s.service.config.Limits.ReplyBytes - 200
	p := &page{room: total * 3 / 4}
	switch {
	case len(all) == 0:
		p.line("The %s role may see no metrics.", s.grant.Role)
	case len(metrics) == 0:
		p.line("No metric matches %q. There are %d; search with other words, or with none.", plaintext.Value(search), len(all))
	default:
		p.line("Metrics:")
	}
	longest := max(80, p.room/max(1, len(metrics))-40)
	listed := slices.IndexFunc(metrics, func(m *model.Metric) bool { return !p.line("- %s: %s", m.Name, plaintext.Cut(summary(m), longest)) })
	p.room += total / 4
	if listed >= 0 {
		p.line("The list was cut after %s, leaving out %d of %d metrics. Call list_metrics with search to find the others.",
			metrics[max(0, listed-1)].Name, len(metrics)-listed, len(metrics))
		metrics = metrics[:listed]
	}
	closing := &page{room: p.room / 2}
	dates, err := s.datesOf(ctx, metrics[:min(len(metrics), detailedMetrics)]...)
	if err != nil {
		return nil, err
	}
	closing.line("")
	if !dates.IsEmpty() {
		closing.line("Dates covered: %s.", dates)
	}
	closing.line("Today is %s.", s.now.Format(time.DateOnly))
	s.writeHouseRules(closing)
	p.room -= closing.Len() + 400
	if err := s.writeDimensions(ctx, p, metrics, dates); err != nil {
		return nil, err
	}
	if s.service.config.Metrics.SQL && s.resolver.GuardedSQL {
		s.writeTables(p)
	}
	p.WriteString(closing.String())
	return p.reply(), nil
}

func summary(m *model.Metric) string {
	text := plaintext.Line(cmp.Or(m.Description, m.Label, words(m.Name)))
	if len(m.Synonyms) > 0 {
		text += " (also called " + plaintext.Line(strings.Join(m.Synonyms, ", ")) + ")"
	}
	return text
}

func (s *session) writeHouseRules(p *page) {
	if s.resolver.RowFilter != "" {
		p.line("This role's rows: %s.", s.resolver.RowFilter)
	}
	if k := s.resolver.MinimumGroupSize; k > 0 {
		p.line(`A number that rests on fewer than %d values of %s reads "(under %[1]d)".`, k, s.resolver.Person)
	}
	if s.resolver.Blurs {
		p.line("Numbers are blurred: give them as approximate, and do not subtract answers to learn about a few people.")
	}
	for _, notice := range s.notices {
		p.line("Note: %s", notice)
	}
	if rules := plaintext.Line(s.service.config.Metrics.Context); rules != "" {
		p.line("House rules: %s", plaintext.Cut(rules, max(100, p.room/2)))
	}
}

// search keeps the metrics that a word of the search fits, the best fit first.
func (s *session) search(metrics []*model.Metric, search string) []*model.Metric {
	terms := strings.Fields(strings.ToLower(strings.NewReplacer(",", " ", "?", " ").Replace(search)))
	if len(terms) == 0 {
		return metrics
	}
	scores := map[*model.Metric]int{}
	for _, m := range metrics {
		names := strings.ToLower(strings.Join(append([]string{m.Name, m.Label}, m.Synonyms...), " "))
		for _, term := range terms {
			stem := cmp.Or(strings.TrimSuffix(term, "s"), term)
			switch {
			case m.Name == term || m.IsAlsoCalled(term):
				scores[m] += 100
			case strings.Contains(names, stem):
				scores[m] += 10
			case len(stem) > 2 && strings.Contains(strings.ToLower(m.Description), stem):
				scores[m]++
			}
		}
	}
	// With no such metric, the words may be a slip, or may name a dimension or one of its values.
	for i, widen := 0, len(scores) == 0; widen && i < min(len(metrics), maxDimensions); i++ {
		m := metrics[i]
		for _, term := range terms {
			if problem.Nearest(term, append(strings.Split(m.Name, "_"), m.Name), 1) != nil ||
				slices.ContainsFunc(s.resolver.Dimensions(m, maxDimensions), func(c query.Dimension) bool { return isCalled(c.Element, term) }) {
				scores[m]++
			}
		}
	}
	found := slices.DeleteFunc(slices.Clone(metrics), func(m *model.Metric) bool { return scores[m] == 0 })
	slices.SortStableFunc(found, func(a, b *model.Metric) int { return scores[b] - scores[a] })
	return found
}

func isCalled(e *model.Element, term string) bool {
	for value, synonyms := range e.ValueSynonyms {
		if strings.EqualFold(value, term) || (model.Meta{Synonyms: synonyms}).IsAlsoCalled(term) {
			return true
		}
	}
	return e.Name == term || e.IsAlsoCalled(term)
}

// datesOf gives the dates that some metrics have data for. A date that does not run costs only its own metrics theirs.
func (s *session) datesOf(ctx context.Context, metrics ...*model.Metric) (calendar.Range, error) {
	var covered []calendar.Range
	for _, m := range metrics {
		for _, field := range s.resolver.Times(m) {
			coverage, err := s.stats.Coverage(ctx, field.Value.Table, &field, query.Recent)
			if _, isBroken := errors.AsType[model.Broken](err); err != nil && !isBroken {
				return calendar.Range{}, err
			}
			covered = append(covered, coverage.Dates)
		}
	}
	return calendar.NewSet(covered...).Hull(), nil
}

// writeDimensions lists each dimension once, under the metrics that can use it.
func (s *session) writeDimensions(ctx context.Context, p *page, metrics []*model.Metric, dates calendar.Range) error {
	if len(metrics) == 0 {
		return nil
	}
	type dimension struct {
		column query.Dimension
		users  []string
	}
	detailed := metrics[:min(len(metrics), detailedMetrics)]
	var dimensions []*dimension
	byName := map[string]*dimension{}
	for _, m := range detailed {
		for _, c := range s.resolver.Dimensions(m, maxDimensions) {
			if byName[c.Name] == nil {
				byName[c.Name] = &dimension{column: c}
				dimensions = append(dimensions, byName[c.Name])
			}
			byName[c.Name].users = append(byName[c.Name].users, m.Name)
		}
	}
	slices.SortStableFunc(dimensions, func(a, b *dimension) int {
		return cmp.Or(len(b.users)-len(a.users), slices.Compare(a.users, b.users))
	})
	p.line("\nDimensions, for group_by and filters:")
	if err := s.writeTime(ctx, p, calendar.Day, dates); err != nil {
		return err
	}
	complete, heading := len(detailed) == len(metrics), ""
	for i, d := range dimensions {
		users := strings.Join(d.users, ", ")
		if len(d.users) == len(metrics) && len(metrics) > 1 {
			users = "every metric"
		}
		text, err := s.dimensionText(ctx, s.resolver.Metric(d.users[0]), d.column, i < maxValueLists)
		if err != nil {
			return err
		}
		if users != heading && !p.line("With %s:", users) || !p.line("  %s", text) {
			complete = false
			break
		}
		heading = users
	}
	if !complete {
		p.WriteString("Not every dimension is shown. describe_metric lists those of one metric.\n")
	}
	return nil
}

// writeTime says how metric_time can be cut, from a grain up. It shows the custom periods that have data.
func (s *session) writeTime(ctx context.Context, p *page, finest calendar.Grain, dates calendar.Range) error {
	p.line("  %s: each metric's own date; to group by it add __%s", query.MetricTime, strings.Join(calendar.GrainNames[finest-1:], ", __"))
	for _, name := range s.resolver.Customs() {
		custom, _ := s.resolver.Custom(name)
		periods, err := s.stats.Periods(ctx, custom)
		if err != nil {
			return err
		}
		text, first := "no periods with data", ""
		for i, period := range periods.Ranges {
			if !period.Within(dates).IsEmpty() {
				last := query.ValueText(periods.Values[i])
				first = cmp.Or(first, last)
				text = fmt.Sprintf("%s to %s; %[2]s is %s", first, last, period)
			}
		}
		p.line("  %s__%s: %s", query.MetricTime, name, text)
	}
	return nil
}

// dimensionText gives a dimension's name, what it is, and its values where they are few.
func (s *session) dimensionText(ctx context.Context, m *model.Metric, c query.Dimension, withValues bool) (string, error) {
	text, e := c.Name, c.Element
	var traits []string
	switch {
	case c.IsMasked():
		traits = append(traits, "masked")
	case c.IsTime():
		traits = append(traits, "time, by "+e.Grain.String())
	case e.IsEntity():
		traits = append(traits, "id")
	}
	if len(e.Synonyms) > 0 {
		traits = append(traits, "also called "+strings.Join(e.Synonyms, ", "))
	}
	if e.Description != "" {
		traits = append(traits, plaintext.Cut(strings.TrimSuffix(plaintext.Line(e.Description), "."), 200))
	}
	if traits != nil {
		text += " (" + plaintext.Line(strings.Join(traits, "; ")) + ")"
	}
	if !withValues {
		return text, nil
	}
	values, err := s.stats.FewValues(ctx, s.resolver.ValuesOf(m, c.Column))
	if err != nil { // one row that fails a cast must not cost the role its whole catalog
		s.service.log.Warn("a dimension is listed without its values", "dimension", c.Name, "error", err)
		err = ctx.Err()
	}
	separator := ": "
	for _, value := range values {
		text, separator = text+separator+query.ValueText(value), ", "
		if synonyms := e.ValueSynonyms[query.ValueText(value)]; synonyms != nil {
			text += " (" + plaintext.Line(strings.Join(synonyms, ", ")) + ")"
		}
	}
	return text, err
}

func (s *session) writeTables(p *page) {
	p.line("\nTables, for run_sql on %s:", s.stats.Dialect.Name)
	for _, table := range s.scope.Tables {
		var columns []string
		for _, column := range table.Columns {
			columns = append(columns, column.Name)
		}
		if !p.line("  %s: %s", s.stats.Dialect.Table(table.Name), plaintext.Line(strings.Join(columns, ", "))) {
			p.WriteString("Not every table is shown.\n")
			return
		}
	}
}
