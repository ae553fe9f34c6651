package metrics

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cairn/internal/metrics/query"
	"cairn/internal/plaintext"
	"cairn/internal/warehouse"
)

// cells turns a result into an answer's rows, with the mark of the minimum group size in what it hides.
func cells(q *query.Query, rows *warehouse.Rows) [][]any {
	width := len(q.Groups) + len(q.Metrics)
	mark := fmt.Sprintf("(under %d)", q.MinimumGroupSize)
	out := make([][]any, len(rows.Values))
	all := make([]any, width*len(rows.Values))
	for r, values := range rows.Values {
		row, flags := all[r*width:(r+1)*width:(r+1)*width], values[width:]
		folded := len(flags) > 0 && !slices.Contains(flags, any(true))
		for i := range row {
			switch metric := i - len(q.Groups); {
			case folded, metric >= 0 && len(flags) > 0 && flags[metric] != true:
				row[i] = mark
			case metric < 0:
				row[i] = label(cell(values[i], q.Groups[i].Grain))
			default:
				row[i] = cell(values[i], 0)
			}
		}
		out[r] = row
	}
	return out
}

// maxExactDouble is the first whole number that a client which reads JSON numbers as doubles cannot tell from the next.
const maxExactDouble = 1 << 53

// label writes a very large id as text, so that every client keeps all of its digits.
func label(value any) any {
	switch v := value.(type) {
	case int64:
		if v >= maxExactDouble || v <= -maxExactDouble {
			return strconv.FormatInt(v, 10)
		}
	case json.Number:
		if number, _ := v.Float64(); number >= maxExactDouble || number <= -maxExactDouble {
			return string(v)
		}
	}
	return value
}

var comparisonLabels = map[string]string{
	"prior_period": "prior period", "prior_year": "prior year", "share": "share",
	"change_pop": "change on prior period", "change_yoy": "change on prior year",
	"growth_pop": "growth on prior period", "growth_yoy": "growth on prior year",
}

func describeColumns(a *Answer, q *query.Query) {
	for _, g := range q.Groups {
		a.ColumnInfo[g.Name] = describeGroup(g)
	}
	for _, o := range q.Metrics {
		name := strings.TrimSuffix(o.Name, "__"+o.Comparison)
		info := ColumnInfo{Label: words(name), Role: "metric"}
		if m := o.Metric; m != nil {
			info.Label, info.Format, info.Currency = plaintext.Line(cmp.Or(m.Label, words(m.Name))), m.Format, m.Currency
		}
		if o.Comparison != "" {
			info.Label += ", " + comparisonLabels[o.Comparison]
			info.Of, info.Comparison = name, o.Comparison
		}
		if o.Comparison == "share" || strings.HasPrefix(o.Comparison, "growth") {
			info.Format, info.Currency = "percent", ""
		}
		a.ColumnInfo[o.Name] = info
	}
}

func describeGroup(g query.Heading) ColumnInfo {
	info := ColumnInfo{Label: words(strings.TrimSuffix(g.Name, "__"+g.Suffix())), Role: "dimension"}
	if e := g.Element; e != nil {
		info.Label, info.Format, info.Currency = cmp.Or(e.Label, words(e.Name)), e.Format, e.Currency
	}
	if g.IsTime {
		period := strings.ReplaceAll(strings.TrimPrefix(cmp.Or(g.Suffix(), "day"), "extract_"), "_", " ")
		info = ColumnInfo{Label: info.Label + " (" + period + ")", Role: "time", Grain: cmp.Or(g.Suffix(), "day")}
		if strings.HasPrefix(g.Name, query.MetricTime) {
			info.Label = words(period)
		}
		for _, partial := range g.Partial {
			info.Partial = append(info.Partial, cell(partial, g.Grain))
		}
		if !g.DataEnd.IsZero() {
			info.NoDataFrom = query.ValueText(g.DataEnd)
		}
	}
	info.Label = plaintext.Line(info.Label)
	return info
}

// words turns a name into a label.
func words(name string) string {
	if name == "" || name[0] >= 0x80 {
		return name
	}
	return strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], "_", " ")
}
