package metrics

import (
	"context"
	"fmt"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/plaintext"
)

// describe writes all that a role may know of one metric.
func (s *session) describe(ctx context.Context, name string) (*Reply, error) {
	m, err := s.resolver.Describe(name)
	if err != nil {
		return nil, err
	}
	p := &page{room: s.service.config.Limits.ReplyBytes - 400}
	p.line("%s: %s", m.Name, plaintext.Cut(summary(m), 5000))
	p.line("Definition: %s.", plaintext.Cut(plaintext.Line(definition(m)), 5000))
	for _, trait := range [][2]string{{"Label", m.Label}, {"Format", strings.TrimSpace(m.Format + " " + m.Currency)}, {"Caveat", m.Caveat}} {
		if trait[1] != "" {
			p.line("%s: %s", trait[0], plaintext.Line(trait[1]))
		}
	}
	dates, err := s.datesOf(ctx, m)
	if err != nil {
		return nil, err
	}
	var names []string
	finest := calendar.Nanosecond
	for _, field := range s.resolver.Times(m) {
		names, finest = append(names, field.Name), max(finest, field.Element.Grain)
	}
	if !dates.IsEmpty() {
		p.line("Dates covered: %s.", dates)
	}
	s.writeHouseRules(p)
	if names != nil {
		p.line("Time dimension: %s, which is its %s.", strings.Join(names, " and "), query.MetricTime)
	}
	p.line("Dimensions:")
	if names != nil {
		if err := s.writeTime(ctx, p, finest, dates); err != nil {
			return nil, err
		}
	}
	dimensions := s.resolver.Dimensions(m, maxDimensions)
	for i, c := range dimensions {
		text, err := s.dimensionText(ctx, m, c, i < maxValueLists)
		if err != nil {
			return nil, err
		}
		if !p.line("  %s", text) || i == maxDimensions-1 {
			fmt.Fprintf(p, "The list was cut at %s; dimensions that are more joins away work too.", c.Name)
			break
		}
	}
	return p.reply(), nil
}

// definition says in words how a metric is computed.
func definition(m *model.Metric) (text string) {
	var inputs []string
	for _, input := range m.Inputs {
		text := input.Metric.Name + where(input.Filters)
		if input.Offset.Count != 0 {
			text += ", " + input.Offset.String() + " earlier"
		} else if input.OffsetToGrain.Count != 0 {
			text += ", at the start of the " + input.OffsetToGrain.Grain.String() + input.OffsetToGrain.Custom
		}
		if m.Type == model.Derived && text != input.Alias {
			text = input.Alias + " is " + text
		} else if m.Type == model.Derived {
			continue
		}
		inputs = append(inputs, text)
	}
	switch m.Type {
	case model.Ratio:
		text = inputs[0] + ", divided by " + inputs[1]
	case model.Derived:
		text = strings.Join(append([]string{m.Expr}, inputs...), "; ")
	case model.Cumulative:
		span := "all time"
		if m.Window.Span.Count != 0 {
			span = "the last " + m.Window.Span.String()
		} else if m.Window.ToDate != 0 {
			span = "the " + m.Window.ToDate.String() + " to date"
		}
		text = fmt.Sprintf("%s, over %s; a longer period shows its %s value", measured(m.Measure), span, m.Window.PeriodAgg)
	case model.Conversion:
		text = fmt.Sprintf("%s that follow %s for the same %s", measured(m.Funnel.Converted), measured(m.Measure), m.Funnel.Entity)
		if m.Funnel.Within.Count != 0 {
			text += " within " + m.Funnel.Within.String()
		}
		if m.Funnel.Rate {
			text += ", divided by the latter"
		}
	default:
		text = measured(m.Measure)
	}
	return text + where(m.Filters)
}

func measured(m *model.Measure) string {
	text := fmt.Sprintf("%s(%s) of %s", m.Agg, m.Expr, m.Source.Name)
	if m.Agg == model.Percentile {
		text = fmt.Sprintf("percentile %v of %s in %s", m.Percentile, m.Expr, m.Source.Name)
	}
	if snapshot := m.NonAdditive; snapshot != nil {
		text += fmt.Sprintf(" on the %s %s of each period", map[bool]string{false: "first", true: "last"}[snapshot.Last], snapshot.Dimension.Name)
	}
	text += where(m.Filters)
	if m.Fill != "" {
		text += ", or " + m.Fill + " where there is none"
	}
	return text
}

func where(filters []model.Filter) (text string) {
	joint := " where "
	for _, filter := range filters {
		text, joint = text+joint+query.Spell(filter.SQL), " and "
	}
	return text
}
