package query

import (
	"cmp"
	"slices"
	"strings"

	"cairn/internal/problem"
	"cairn/internal/sqltext"
)

// call is one of MetricFlow's templates, such as Dimension('order__date').grain('month').
type call struct {
	// name has the entity path in front of it, and the grain or date part behind.
	name       string
	isMetric   bool
	groupBy    []string
	descending bool
}

// parameters lists what each function and method takes, in order.
var parameters = map[string][]string{
	"dimension":     {"name", "entity_path"},
	"timedimension": {"time_dimension_name", "time_granularity_name", "entity_path", "descending", "date_part_name"},
	"entity":        {"entity_name", "entity_path"},
	"metric":        {"metric_name", "group_by"},
	"grain":         {"time_granularity_name"},
	"date_part":     {"date_part_name"},
	"descending":    {"descending"},
}

// parseCall reads a template, with or without its braces.
func parseCall(text string) (call, error) {
	text = strings.Trim(text, "{} \t\r\n")
	malformed := problem.Errorf("cannot read the template %s; write Dimension('entity__name'), TimeDimension('metric_time', 'day'), "+
		"Entity('name') or Metric('name', group_by=['entity'])", echo(text))
	e, err := sqltext.Scan(text)
	if err != nil {
		return call{}, malformed
	}
	given := map[string][]string{}
	for i := 0; i < len(e); i += 2 {
		names := parameters[e[i].Name()]
		if names == nil || !e.Is(i+1, "(") || i > 0 && !e.Is(i-1, ".") {
			return call{}, malformed
		}
		position, keyword, inList := 0, "", false
		for i += 2; i < len(e) && !e.Is(i, ")"); i++ {
			switch {
			case e.Is(i+1, "="):
				keyword = e[i].Name()
			case e.Is(i, "[", "]"):
				inList = e.Is(i, "[")
			case e.Is(i, ",") && !inList:
				position, keyword = position+1, ""
			case e.Is(i, ",", "=", "none"):
			case position >= len(names) || keyword != "" && !slices.Contains(names, keyword),
				e[i].Kind != sqltext.String && e[i].Kind != sqltext.Quoted && !e.Is(i, "true", "false"):
				return call{}, malformed
			default:
				key := cmp.Or(keyword, names[position])
				given[key] = append(given[key], normal(e[i].Name()))
			}
		}
	}
	one := func(key string) string { return strings.Join(given[key], "__") }
	name := one(parameters[e[0].Name()][0])
	if name == "" || !e.Is(0, "dimension", "timedimension", "entity", "metric") {
		return call{}, malformed
	}
	if path := one("entity_path"); path != "" {
		name = path + "__" + name
	}
	if part, grain := one("date_part_name"), one("time_granularity_name"); part != "" {
		name += "__" + partPrefix + part
	} else if grain != "" && !strings.HasSuffix(name, "__"+grain) {
		name += "__" + grain
	}
	return call{name, e.Is(0, "metric"), given["group_by"], one("descending") == "true"}, nil
}

// Saved returns the request of a saved query, with the saved query's own SQL as Definitions.
func (r *Resolver) Saved(name string) (request Request, err error) {
	var names []string
	for _, saved := range r.SavedQueries {
		if saved.Name != normal(name) {
			if !slices.ContainsFunc(saved.Metrics, func(m string) bool { return r.Metric(m) == nil || r.Status(r.Metric(m)) != nil }) {
				names = append(names, saved.Name)
			}
			continue
		}
		plain := func(items []string) (names []string) {
			for _, item := range items {
				c := call{name: item}
				if strings.Contains(item, "(") && err == nil {
					c, err = parseCall(item)
				}
				if c.descending {
					c.name = "-" + c.name
				}
				names = append(names, c.name)
			}
			return names
		}
		request = Request{
			Metrics: plain(saved.Metrics), GroupBy: plain(saved.GroupBy), OrderBy: plain(saved.OrderBy),
			Definitions: saved.Where, Limit: saved.Limit,
		}
		return request, err
	}
	return request, problem.Errorf("unknown saved query %s; %s", echo(name), problem.Suggest(name, names))
}

// Spell writes a definition's filter with plain names in place of its templates.
func Spell(sql string) string {
	expr, _ := sqltext.Scan(sql)
	return expr.Replace(func(i int) (string, bool) {
		if expr[i].Kind != sqltext.Template {
			return "", false
		}
		c, err := parseCall(expr[i].Text)
		return strings.Join(append([]string{c.name}, c.groupBy...), " per "), err == nil
	}).Conjunct()
}
