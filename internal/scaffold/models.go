package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cairn/internal/metrics/model"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
)

// semanticModel is what init makes of one table.
type semanticModel struct {
	*profile
	id, entity string
	// key is nil when no column identifies a row.
	key   *column
	joins []join
	// currency is the column that names each row's currency, if there are several, and currencies the measure that counts them.
	currency   *column
	currencies string

	entities, dimensions, measures []element
	// time names the dimension behind metric_time, if there is one.
	time string
}

// element is an entity or a dimension with its type, or a measure with its aggregation.
type element struct {
	name, kind string
	column     *column
	// A measure has a description. One that would mix currencies is private, and a metric named guard stands for it.
	description, guard string
}

func (d *draft) writeModels(ctx context.Context, db warehouse.DB, profiles []*profile) error {
	// The largest table is the likeliest subject of questions, so it gets the plainest names.
	slices.SortStableFunc(profiles, func(a, b *profile) int { return cmp.Compare(b.rows, a.rows) })
	var all []*semanticModel
	ids, entities, metrics := namer{}, namer{"metric_time": true}, namer{}
	for _, p := range profiles {
		id := identifier(p.name.Table)
		entity := entityName(p.name.Table)
		schema := identifier(p.name.Schema)
		m := &semanticModel{profile: p, id: ids.take(id, schema+"_"+id), entity: entities.take(entity, id, schema+"_"+entity)}
		if err := m.findKey(ctx, db); err != nil {
			return err
		}
		if err := m.findCurrency(ctx, db); err != nil {
			return err
		}
		all = append(all, m)
	}
	for _, m := range all {
		if m.key != nil {
			d.findf("%s has %s, one for each %s.", m.name.Table, counted(m.rows, "row"), m.key.Name)
		} else {
			d.findf("%s has %s and no key, so nothing joins to it.", m.name.Table, counted(m.rows, "row"))
		}
		if err := d.findJoins(ctx, db, m, all, entities); err != nil {
			return err
		}
		for _, c := range m.columns {
			if c.Kind() == schema.Text && c.filled > 0 && slices.Contains([]string{"amount", "price", "revenue", "cost", "total", "quantity", "qty", "date"}, c.lastWord()) {
				d.findf("%s.%s is text, since not all its values are numbers or dates; it is not summed or used as a date.", m.name.Table, c.Name)
			}
		}
		if m.currency != nil {
			d.findf("%s is in several currencies, so its amounts need a group or a filter on %s.", m.name.Table, m.currency.Name)
		}
		m.assign(entities, metrics)
		if err := d.create(filepath.Join(modelsFolder, m.id+".yml"), m.text()); err != nil {
			return err
		}
	}
	first := all[0]
	if i := slices.IndexFunc(all, func(m *semanticModel) bool { return m.time != "" && m.headline() != "" }); i >= 0 {
		first = all[i]
	}
	d.Metric, d.GroupBy = cmp.Or(first.headline(), first.measures[0].name), first.firstGroup()
	return nil
}

// assign makes each column an entity, a dimension, a measure or nothing.
func (m *semanticModel) assign(entities, metrics namer) {
	names := namer{"metric_time": true, m.entity: true}
	used := map[*column]bool{}
	addEntity := func(name string, kind model.ElementType, c *column) {
		names[name], used[c] = true, true
		m.entities = append(m.entities, element{name: name, kind: string(kind), column: c})
	}
	if m.key != nil {
		addEntity(m.entity, model.Primary, m.key)
	}
	for _, j := range m.joins {
		addEntity(j.to.entity, model.Foreign, j.from)
	}
	m.measures = []element{{name: metrics.take(m.entity + "_count"), kind: string(model.Count), description: "The number of rows in " + m.name.Table + "."}}
	addMeasure := func(before, name, after string, agg model.Aggregation, c *column, what string) {
		e := element{name: metrics.take(before+name+after, before+m.entity+"_"+name+after), kind: string(agg), column: c}
		e.description = fmt.Sprintf("The %s %s in %s.", what, c.Name, m.name.Table)
		if m.currency != nil && agg != model.CountDistinct && c.isMoney() {
			e.guard, e.name = e.name, metrics.take(e.name+"_mixed")
		}
		m.measures = append(m.measures, e)
	}
	if m.currency != nil {
		addMeasure("", m.currency.id, "_count", model.CountDistinct, m.currency, "number of different values of")
		m.currencies = m.measures[len(m.measures)-1].name
	}
	for _, c := range m.columns {
		addDimension := func(kind model.ElementType) {
			m.dimensions = append(m.dimensions, element{name: names.take(c.id, c.id+"_value"), kind: string(kind), column: c})
		}
		switch kind := c.Kind(); {
		case c.personal, c.isLoadTime(), c.filled == 0 && m.rows == m.sampled, c.says("lat", "latitude", "lon", "lng", "longitude"):
		case used[c]:
			if kind == schema.Text && c.subject() == "" && !names[c.id] && c.id != "id" { // a SKU is worth reading too
				addDimension(model.Categorical)
			}
		case kind.IsTime():
			addDimension(model.Time)
		case c.subject() != "" && c.canBeKey():
			addDimension(model.Categorical)
			if !entities[c.subject()] {
				addMeasure("", c.subject(), "_count", model.CountDistinct, c, "number of different values of")
			}
		case !kind.IsNumber() || c.isCode || kind == schema.Integer && c.isPeriod():
			if kind != schema.Other && c.longest <= 120 { // longer text is prose
				addDimension(model.Categorical)
			}
		case strings.HasPrefix(c.id, "column_") && c == m.columns[0]: // a row number with no name
		case m.addsUp(c):
			addMeasure("total_", strings.TrimPrefix(c.id, "total_"), "", model.Sum, c, "sum of")
		default:
			addMeasure("average_", c.id, "", model.Average, c, "average of")
		}
	}
	m.time = m.mainTime()
}

// findCurrency looks at every row for a second currency.
func (m *semanticModel) findCurrency(ctx context.Context, db warehouse.DB) error {
	i := slices.IndexFunc(m.columns, func(c *column) bool { return c.says("currency") && (c.Kind() == schema.Text || c.isCode) })
	if i < 0 {
		return nil
	}
	distinct, err := counts(ctx, db, "SELECT count(DISTINCT %s) FROM %s", m.columns[i].sql(), m.relation)
	if err == nil && distinct[0] > 1 {
		m.currency = m.columns[i]
	}
	return err
}

// isMoney is false for amount_usd, which names its own currency.
func (c *column) isMoney() bool {
	return c.says("amount", "price", "revenue", "cost", "total", "subtotal", "sales", "tax", "fee", "shipping", "discount", "profit") &&
		!c.says("usd", "eur", "gbp", "base", "percent", "pct", "rate", "quantity", "qty", "count")
}

func (c *column) isPeriod() bool {
	return slices.Contains([]string{"year", "quarter", "month", "week", "day", "weekday", "hour"}, c.lastWord()) && !c.says("per")
}

// addsUp reports whether the sum of a column means anything, as far as its name tells.
func (m *semanticModel) addsUp(c *column) bool {
	if c.says("price") && !c.says("total", "unit", "list") { // what was paid, unless it is the price of each
		return slices.ContainsFunc(m.columns, func(c *column) bool { return c.Kind().IsTime() && !c.isLoadTime() }) &&
			!slices.ContainsFunc(m.columns, func(c *column) bool { return c.says("quantity", "qty", "units") })
	}
	return !c.says("unit", "list", "per", "rate", "ratio", "percent", "percentage", "pct", "average", "avg", "mean", "score", "rating", "rank", "age", "temperature", "balance")
}

// mainTime prefers the date on which a row happened to later ones, and to those of its upkeep.
func (m *semanticModel) mainTime() (name string) {
	best := -1
	for _, e := range m.dimensions {
		score := 1
		switch {
		case e.kind != string(model.Time):
			continue
		case e.column.says("updated", "modified", "deleted", "due", "end", "ship", "shipped", "delivery", "delivered"):
			score = 0
		case e.column.says(m.entity, "order", "ordered", "created") || e.column.id == "date":
			score = 2
		}
		if score > best {
			best, name = score, e.name
		}
	}
	return name
}

// headline names the sum that people most likely came for, if the table has a sum.
func (m *semanticModel) headline() (name string) {
	for _, e := range m.measures {
		if e.kind == string(model.Sum) {
			if e.column.says("amount", "revenue", "sales", "total") {
				return cmp.Or(e.guard, e.name)
			}
			name = cmp.Or(name, e.guard, e.name)
		}
	}
	return name
}

// firstGroup names a dimension with few enough values to read at a glance.
func (m *semanticModel) firstGroup() string {
	for _, e := range m.dimensions {
		isFew := e.column.Kind() == schema.Text && e.column.distinct > 1 && e.column.distinct <= 12 && !e.column.isCode
		if e.column == m.currency || m.currency == nil && isFew {
			return m.entity + "__" + e.name
		}
	}
	if m.time != "" {
		return "metric_time__month"
	}
	return ""
}
