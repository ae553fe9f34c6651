package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/schema"
)

// TableReport says what init took a table for.
type TableReport struct {
	// Title names the table, its size and its source.
	Title string
	// Notes pair a heading with a list, such as "Sums" with "amount, tax".
	Notes [][2]string
	// Totals are the main sums over all rows, to hold against the source.
	Totals []Total
}

// Total is the value of a metric, in decimal digits. Group names a currency, where there are several.
type Total struct {
	Metric, Group, Value string
}

func (r *TableReport) note(heading string, items ...string) {
	if len(items) > 0 && items[0] != "" {
		r.Notes = append(r.Notes, [2]string{heading, problem.Few(items, 12)})
	}
}

// report adds what a model holds, and what it leaves out, to the draft's report.
func (d *draft) report(ctx context.Context, m *semanticModel) error {
	r := TableReport{Title: m.name.Table + ": " + counted(m.rows, "row")}
	if m.key != nil {
		r.Title += ", one for each " + m.key.Name
	}
	if m.plan != nil {
		m.plan.explain(&r, m.isParent)
	}
	if err := m.reportTotals(ctx, &r); err != nil {
		return err
	}
	byHeading := map[string][]string{}
	list := func(heading, item string) { byHeading[heading] = append(byHeading[heading], item) }
	for _, j := range m.joins {
		list("Joins", j.from.Name+" to "+j.to.name.Table)
	}
	for _, e := range m.metrics {
		switch {
		case e.formula != "":
			r.note("Formula", e.name+" = "+e.formula)
		case e.agg == model.Sum:
			list("Summed", e.column.Name)
		case e.agg == model.Average:
			list("Averaged", e.column.Name)
		}
		if g := e.guard; g != nil && g.count != nil && !slices.Contains(byHeading["Not added across"], g.column.Name) {
			list("Not added across", g.column.Name)
		}
	}
	for _, e := range m.dimensions {
		if e.column != m.time {
			list("Dimensions", e.column.Name)
		}
		if c := e.column; c.Kind() == schema.Text && c.holdsDigits() &&
			slices.Contains([]string{"amount", "price", "revenue", "cost", "total", "quantity", "qty", "date"}, c.lastWord()) {
			d.findf("%s.%s is text, since not all its values are numbers or dates; it is not summed or used as a date.",
				m.name.Table, c.Name)
		}
	}
	for _, heading := range []string{"Summed", "Averaged", "Not added across", "Joins", "Dimensions"} {
		r.note(heading, byHeading[heading]...)
	}
	for _, reason := range slices.Sorted(maps.Keys(m.omitted)) {
		r.note("Left out", problem.Few(m.omitted[reason], 12)+" ("+reason+")")
	}
	d.Tables = append(d.Tables, r)
	return nil
}

// reportTotals adds the range of the main date, and the totals of the headline and of the sums that rank next.
func (m *semanticModel) reportTotals(ctx context.Context, r *TableReport) error {
	texts := func(columns []string, rest string) ([][]any, error) {
		for i, column := range columns {
			columns[i] = "CAST(" + column + " AS VARCHAR)"
		}
		rows, err := m.db.Query(ctx, "SELECT "+strings.Join(columns, ", ")+" FROM "+m.relation+rest, 6)
		if err != nil {
			return nil, err
		}
		return rows.Values, nil
	}
	if m.time != nil {
		day := "(CAST(" + m.time.sql() + " AS DATE))"
		rows, err := texts([]string{"min" + day, "max" + day}, "")
		if err != nil {
			return err
		} else if rows[0][0] != nil {
			r.note("Dated by", fmt.Sprintf("%s, from %s to %s", m.time.Name, rows[0][0], rows[0][1]))
		}
	}
	sums := slices.DeleteFunc(slices.Clone(m.metrics), func(e *metric) bool {
		return e.agg != model.Sum || e == m.headline()
	})
	slices.SortStableFunc(sums, func(a, b *metric) int { return cmp.Compare(b.rank, a.rank) })
	for _, e := range slices.Concat([]*metric{m.headline()}, sums[:min(len(sums), 3)]) {
		if e == nil {
			break
		}
		columns, rest := []string{"sum(" + e.expr + ")", "''"}, ""
		if e.guard != nil {
			columns[1], rest = e.guard.column.sql(), " GROUP BY 2 ORDER BY 2"
		}
		rows, err := texts(columns, rest)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if value, ok := row[0].(string); ok {
				group, _ := row[1].(string)
				r.Totals = append(r.Totals, Total{e.name, group, value})
			}
		}
	}
	return nil
}

// explain says where a declared table's rows come from, and what was done to them.
func (p *plan) explain(r *TableReport, isParent bool) {
	var sources []string
	for _, part := range p.parts {
		source := filepath.Base(part.Path)
		if p.Sheets != nil {
			source += "[" + part.Sheet + "]"
		}
		if p.Part > 0 {
			source += fmt.Sprintf(" (table %d)", p.Part)
		}
		sources = append(sources, source)
	}
	r.note("From", problem.Few(sources, 4))
	if isParent {
		r.note("Shape", "the orders of "+p.name.Table+", so that each amount counts once")
		return
	}
	if p.repeated > 0 {
		r.note("Overlap", fmt.Sprintf("%s are in more than one file, and each record counts once, from the newest",
			counted(p.repeated, "row")))
	}
	if u := p.Unpivot; u != nil {
		r.note("Shape", "each "+u.Period+" was a column, and is now a row")
	}
	if dropped := p.parts[0].Dropped; dropped != nil {
		r.note("Left out", problem.Few(dropped, 6)+" (would count again in each period)")
	}
	r.note("Filled down", p.FillDown...)
	for _, l := range p.Lookups {
		r.note("Looked up", strings.Join(l.Columns, ", ")+" from "+l.Table)
	}
	if p.LocalTimes {
		r.note("Times", "stay on the clock that they were written in")
	}
	if totals := p.totals(); totals != nil {
		r.note("Left out", problem.Few(totals, 4)+" (totals)")
	}
}

// totals describes the rows that were left out.
func (p *plan) totals() (rows []string) {
	for _, file := range slices.Sorted(maps.Keys(p.summary.Totals)) {
		for _, total := range p.summary.Totals[file] {
			row := fmt.Sprint("line ", total.Line)
			if len(p.parts) > 1 {
				row = fmt.Sprint(filepath.Base(file), ":", total.Line)
			}
			if total.Label != "" {
				row += " " + quote(plaintext.Cut(total.Label, 40))
			}
			rows = append(rows, row)
		}
	}
	return rows
}
