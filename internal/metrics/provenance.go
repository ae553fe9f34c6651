package metrics

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/metrics/query"
	"cairn/internal/plaintext"
)

const lagNote = "Rows loaded after data_as_of may be counted too: the table is too large to look for them on every request."

func (s *session) addProvenance(ctx context.Context, a *Answer, q *query.Query) error {
	p := &a.Provenance
	var names, times []string
	for _, o := range q.Metrics {
		if names = append(names, o.Name); o.Metric != nil {
			names[len(names)-1] = strings.TrimSuffix(o.Metric.Name+"__"+o.Comparison, "__")
		}
	}
	p.Metric, p.Filters, p.Define, p.Comparisons = strings.Join(names, ", "), maps.Clone(q.Filters), q.Formulas, q.Comparisons
	if q.IsScoped() {
		p.Filters["row filter"] = s.resolver.RowFilter
	}
	oldest := calendar.Always.To
	for _, rows := range q.Inputs() {
		if rows.Time != nil && rows.Time.Value != nil {
			times = append(times, fmt.Sprintf("%s.%s", rows.Table.Name, rows.Time.Element.Expr))
		}
		var coverage query.Coverage
		if len(s.stats.LoadedAt) > 0 && rows.Table.Source != nil {
			var err error
			if coverage, err = s.stats.Coverage(ctx, rows.Table, rows.Time, query.Latest); err != nil {
				return err
			}
		}
		if coverage.MayLag && !coverage.LoadedAt.IsZero() && !slices.Contains(a.Notes, lagNote) {
			a.Notes = append(a.Notes, lagNote)
		}
		if coverage.LoadedAt.Before(oldest) {
			oldest = coverage.LoadedAt
		}
	}
	p.MetricTime = strings.Join(slices.Compact(slices.Sorted(slices.Values(times))), ", ")
	if !oldest.IsZero() { // one table that does not say makes the whole unknown
		p.DataAsOf = new(oldest.Format(time.DateTime))
	}
	return nil
}

// subject says in a few words what was asked.
func subject(q *query.Query) string {
	columns := q.Columns()
	groups := strings.Join(columns[:len(q.Groups)], ", ")
	metrics := strings.Join(columns[len(q.Groups):], ", ")
	text := strings.TrimSuffix(metrics+" by "+groups, " by ")
	if metrics == "" {
		text = "values of " + groups
	}
	for _, name := range slices.Sorted(maps.Keys(q.Filters)) {
		value, _ := encode(q.Filters[name])
		if grain, isTime := strings.CutPrefix(name, query.MetricTime+"__"); isTime {
			name = strings.ReplaceAll(grain, "_", " ")
		}
		text += ", " + name + " " + plaintext.Cut(strings.Trim(string(value), `"`), 80)
	}
	return plaintext.Cut(plaintext.Clean(text), 600)
}
