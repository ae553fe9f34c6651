package dbt

import (
	"strconv"

	"cairn/internal/metrics/model"
)

func (l *loader) readSavedQuery(d *definition[*model.SavedQuery]) *model.SavedQuery {
	f := d.open(d.node, "saved query")
	defer f.done()
	q := &model.SavedQuery{Info: l.readInfo(f, nil)}
	f.accept("exports")
	f.flatten("query_params")
	for _, n := range f.get("metrics").items() {
		if metric := l.metrics.find(l, f, n); metric != nil {
			q.Metrics = append(q.Metrics, metric.name)
			d.dropped = d.dropped || metric.dropped
		}
	}
	q.GroupBy, q.OrderBy = f.texts(f.get("group_by")), f.texts(f.get("order_by"))
	q.Where = f.addFilters(nil, f.get("where"))
	if n := f.get("limit"); n != nil {
		var err error
		if q.Limit, err = strconv.Atoi(f.text(n)); err != nil || q.Limit < 1 {
			f.problems.Addf(n.place(), "limit cannot be %s; write a whole number of 1 or more", quote(n.text))
		}
	}
	return q
}
