package table

import (
	"cmp"
	"slices"
	"strings"

	"cairn/internal/problem"
)

// shape is how a declared table's rows differ from its file's.
type shape struct {
	// header names the table's columns.
	header []string
	// fillDown and keep are indexes of the file's columns.
	fillDown, keep []int
	periods        []periodColumns
	// measures are the words that stand beside the periods, or one empty text.
	measures []string
}

// periodColumns are the columns of one period, such as "Jan 2026 Budget" and "Jan 2026 Actual".
type periodColumns struct {
	date string
	// byMeasure has the index of a column for each of the words that stand beside a period.
	byMeasure map[string]int
}

// prepareShape finds the columns that the declaration names.
func (f *file) prepareShape() (err error) {
	d, s := f.declared, &f.shape
	s.header = slices.Clone(f.header.Cells)
	if d.HeadingColumn != "" {
		s.header = append(s.header, d.HeadingColumn)
	}
	if s.fillDown, err = f.indexes(s.header, d.FillDown); err != nil {
		return err
	}
	f.needsRewrite = f.needsRewrite || d.HeadingColumn != "" || d.FillDown != nil || d.Unpivot != nil
	if d.Unpivot == nil {
		return nil
	}
	if s.keep, err = f.indexes(s.header, d.Unpivot.Keep); err != nil {
		return err
	}
	var measures []string
	s.periods, measures, _ = periodsOf(f.header.Cells, cmp.Or(d.Unpivot.Year, f.namedYear()))
	if len(s.periods) == 0 || strings.HasPrefix(s.periods[0].date, "0") {
		return f.at(f.header.Line).Errorf("has no column that is named after a period and its year, as Jan 2026 is; " +
			"export it as before, or set the year of unpivot")
	}
	names, points := columnNames(s.header), map[int]bool{}
	s.header = nil
	for _, i := range s.keep {
		points[len(s.header)], s.header = f.decimalPoint[i], append(s.header, names[i])
	}
	s.header = append(s.header, d.Unpivot.Period)
	for _, measure := range measures {
		for _, p := range s.periods {
			i, ok := p.byMeasure[measure]
			points[len(s.header)] = points[len(s.header)] || ok && f.decimalPoint[i]
		}
		s.header = append(s.header, cmp.Or(measure, d.Unpivot.Value))
	}
	f.shape.measures, f.decimalPoint = measures, points
	return nil
}

func (f *file) indexes(header, wanted []string) (indexes []int, err error) {
	names := columnNames(header)
	for _, name := range wanted {
		i := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, ColumnName(name)) })
		if i < 0 {
			return nil, f.at(f.header.Line).Errorf("has no column %s, which cairn.toml names; %s",
				name, problem.Suggest(name, names))
		}
		indexes = append(indexes, i)
	}
	return indexes, nil
}

// periodsOf finds the columns that are named after periods. Only the shortest kind counts, since the others,
// such as quarters among months, are its totals. Months that name no year count on from the given one.
func periodsOf(header []string, year int) (periods []periodColumns, measures []string, grain string) {
	for _, grain := range []string{Day, Month, Quarter, Year} {
		previous := 0
		for i, name := range header {
			p, measure, ok := findPeriod(name)
			if isDate(name) {
				p, measure, ok = period{grain: Day}, "", true
			}
			if !ok || p.grain != grain || hasDigit(measure) || isSummary(measure) {
				continue
			}
			if p.year == 0 && p.month < previous {
				year++
			}
			p.year, previous = cmp.Or(p.year, year), p.month
			date := map[bool]string{true: name, false: p.String()}[grain == Day]
			at := slices.IndexFunc(periods, func(p periodColumns) bool { return p.date == date })
			if at < 0 {
				at, periods = len(periods), append(periods, periodColumns{date, map[string]int{}})
			}
			if _, taken := periods[at].byMeasure[measure]; taken {
				return nil, nil, ""
			}
			periods[at].byMeasure[measure] = i
			if !slices.Contains(measures, measure) {
				measures = append(measures, measure)
			}
		}
		if periods != nil {
			return periods, measures, grain
		}
	}
	return nil, nil, ""
}

// isSummary reports whether the words beside a period make it a sum of other columns, as in "Mar 2026 YTD".
func isSummary(words string) bool {
	return slices.ContainsFunc(Words(words), func(word string) bool {
		return word == "ytd" || word == "cumulative" || monthNamed(word) > 0
	})
}

// reshape wraps a visit, so that it sees the rows in the declared shape.
func (f *file) reshape(visit func(Row) error) func(Row) error {
	if f.shape.periods != nil {
		visit = f.unpivot(visit)
	}
	if f.shape.fillDown != nil {
		visit = f.fillDown(visit)
	}
	if f.declared.HeadingColumn != "" {
		visit = f.addHeadings(visit)
	}
	return visit
}

// addHeadings gives each row the heading above it. Of headings that nest it takes the outermost,
// which is open until the total that bears its name.
func (f *file) addHeadings(visit func(Row) error) func(Row) error {
	var heading string
	var cells []string
	until, totals := 0, f.totals
	return func(row Row) error {
		if !row.isHeading() {
			if until > 0 && row.Line > until {
				heading, until = "", 0
			}
			cells = append(append(cells[:0], row.Cells...), heading)
			return visit(Row{row.Line, cells})
		}
		if row.Line > until {
			heading, _ = row.first()
			for len(totals) > 0 && totals[0].Line < row.Line {
				totals = totals[1:]
			}
			until = 0
			for _, total := range totals[:min(len(totals), maxReach)] {
				if closes(total.Label, heading) {
					until = total.Line
					break
				}
			}
		}
		return nil
	}
}

// closes reports whether a label is that of a heading's total, as "Total for Income" is for "Income".
func closes(label, heading string) bool {
	words := slices.DeleteFunc(Words(label), func(word string) bool {
		return word == "for" || slices.Contains(totalWords, word)
	})
	return len(words) > 0 && slices.Equal(words,
		slices.DeleteFunc(Words(heading), func(word string) bool { return word == "for" || word == "less" }))
}

func (f *file) fillDown(visit func(Row) error) func(Row) error {
	var above, cells []string
	return func(row Row) error {
		cells = append(cells[:0], row.Cells...)
		if cells[f.shape.fillDown[0]] == "" && above != nil {
			for _, i := range f.shape.fillDown {
				cells[i] = cmp.Or(cells[i], above[i])
			}
		}
		above = append(above[:0], cells...)
		return visit(Row{row.Line, cells})
	}
}

func (f *file) unpivot(visit func(Row) error) func(Row) error {
	var cells []string
	return func(row Row) error {
		cells = cells[:0]
		for _, i := range f.shape.keep {
			cells = append(cells, row.Cells[i])
		}
		for _, p := range f.shape.periods {
			cells = append(cells[:len(f.shape.keep)], p.date)
			filled := false
			for _, measure := range f.shape.measures {
				value := ""
				if i, ok := p.byMeasure[measure]; ok {
					value = row.Cells[i]
				}
				cells, filled = append(cells, value), filled || value != ""
			}
			if filled {
				if err := visit(Row{row.Line, cells}); err != nil {
					return err
				}
			}
		}
		return nil
	}
}
