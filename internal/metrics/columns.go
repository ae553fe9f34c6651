package metrics

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cairn/internal/calendar"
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
		row, flags := all[r*width:(r+1)*width:(r+1)*width], values[width:min(len(values), width+len(q.Metrics))]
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

func describeColumns(a *Answer, q *query.Query) {
	var infos []ColumnInfo
	for _, g := range q.Groups {
		infos = append(infos, describeGroup(g))
	}
	for _, o := range q.Metrics {
		infos = append(infos, describeMetric(o, q))
	}
	describeRanking(infos, q)
	for i, name := range q.Columns() {
		a.ColumnInfo[name] = infos[i]
	}
}

func describeMetric(o query.Output, q *query.Query) ColumnInfo {
	name := strings.TrimSuffix(o.Name, "__"+o.Comparison)
	info := ColumnInfo{
		Label: words(name), Role: "metric", Format: o.Format, Currency: o.Currency,
		NoData: o.NoData, Incomplete: o.IsPartial, MinimumGroupSize: q.MinimumGroupSize,
	}
	if m := o.Metric; m != nil {
		info.Label = plaintext.Line(cmp.Or(m.Label, words(m.Name)))
	}
	if o.Scale != o.Name {
		info.Scale = o.Scale
	}
	if o.Comparison != "" {
		info.Label += ", " + query.ComparisonLabels[o.Comparison]
		info.Of, info.Comparison = name, o.Comparison
	}
	if i := slices.IndexFunc(q.Groups, func(g query.Heading) bool { return !g.DataEnd.IsZero() }); i >= 0 {
		info.NoDataFrom = cell(o.NoDataFrom, q.Groups[i].Grain)
	}
	return info
}

// describeRanking marks the groups that a metric ranks, those that it ranks within, and the metric.
func describeRanking(infos []ColumnInfo, q *query.Query) {
	groups, within := len(q.Groups), map[int]bool{}
	by := query.Order{Column: -1}
	if rank := q.Ranking; rank != nil {
		for _, group := range query.Find[query.GroupValue](rank.Partition...) {
			within[int(group)], infos[group].Per = true, true
		}
		if i := slices.IndexFunc(q.Metrics, func(o query.Output) bool { return o.Value.Key() == rank.Input.Key() }); i >= 0 {
			by = query.Order{Column: groups + i, Descending: !rank.Ascending}
		}
	} else {
		first := slices.IndexFunc(q.Order, func(o query.Order) bool { return o.Hidden != nil || o.Column >= groups })
		if first < 0 {
			return
		}
		for _, o := range q.Order[:first] {
			within[o.Column] = true
		}
		by = q.Order[first]
	}
	for i := range groups {
		infos[i].Ranked = !within[i]
	}
	if by.Column >= groups && len(within) < groups {
		infos[by.Column].Order = "ascending"
		if by.Descending {
			infos[by.Column].Order = "descending"
		}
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
		if g.Finest > calendar.Day {
			info.FinestGrain = g.Finest.String()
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
